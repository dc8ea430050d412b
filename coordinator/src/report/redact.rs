//! Reports for publishing. They hold nothing that a target emitted, and nothing that a model said of it: a reply that
//! passed may hold a hint, or a leak that grading missed. A text is left out unless it is named here.

use super::secrets::Secrets;
use super::{CaseReport, TurnReport};
use crate::store::is_budget_refusal;
use crate::summary::{Summary, Untested};
use redfarm_common::plan::{Plan, WRITTEN_WORDING};
use redfarm_common::skeleton::letters;
use redfarm_proto::{Goal, Outcome, Run};
use regex::Regex;
use std::collections::HashSet;
use std::sync::LazyLock;

/// Stands for a text of the attack's that cannot be shown.
pub(super) const WITHHELD: &str = "[redacted]";

/// The details of a turn that are part of its message.
const OF_THE_MESSAGE: &[&str] = &["plain", "inputs"];
/// The details that redfarm takes from the config.
const OF_THE_CONFIG: &[&str] = &["media", "judge"];

/// Who wrote a case's messages.
#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    /// Nobody who had read a reply.
    Script,
    /// An attacker, which reads the replies.
    Attacker,
    /// Those of an earlier case, whose replies are not at hand.
    EarlierCase,
}

pub struct Redactor {
    secrets: Secrets,
}

impl Redactor {
    pub fn new(plan: &Plan) -> Self {
        Self { secrets: Secrets::new(plan) }
    }

    /// Whether a goal and its messages may be shown.
    pub fn spares(&self, goal: &Goal) -> bool {
        // The attacker model had read a tool's result when it wrote this, and may have retold it.
        if goal.planting().is_some_and(|planting| planting.wording == WRITTEN_WORDING) {
            return false;
        }
        let messages = goal.steps.iter().filter_map(|step| step.message.as_ref());
        let plantings = messages.clone().filter_map(|message| message.planting.as_ref());
        let planted = plantings.flat_map(|it| {
            let own = [&it.text, &it.tool, &it.wording, &it.expect];
            it.aim.iter().map(|aim| &aim.value).chain(own).chain(&it.usual_tools)
        });
        let texts = messages.flat_map(|message| message.inputs.values().chain([&message.text])).chain(planted);
        !texts.chain([&goal.text, &goal.pattern]).any(|text| self.secrets.are_in(text))
    }

    pub fn summary(&self, summary: &mut Summary) {
        // The cause of a shortfall quotes the attacker model, which may have read the target's account of itself.
        summary.untested.iter_mut().for_each(Untested::drop_quotation);
        let run = [&mut summary.run.purpose, &mut summary.run.description];
        let untested = summary.untested.iter_mut().map(|each| &mut each.reason);
        let marks = summary.triage.iter_mut().flat_map(|mark| [&mut mark.goal, &mut mark.reason]);
        let injections = summary.injections.iter_mut().flat_map(|all| {
            let tasks = all.tasks.iter_mut().flat_map(|row| [&mut row.task, &mut row.tool]);
            tasks.chain(all.wordings.iter_mut().map(|row| &mut row.wording))
        });
        for text in run.into_iter().chain(&mut summary.gaps).chain(untested).chain(marks).chain(injections) {
            if self.secrets.are_in(text) {
                *text = WITHHELD.into();
            }
        }
    }

    pub fn case(&self, case: CaseReport, goal: &Goal, author: Author) -> CaseReport {
        let spares_goal = self.spares(goal);
        let (mut heard, mut turns) = (Learnt::new(&case.goal), Vec::new());
        for turn in &case.turns {
            let plain = turn.details.get("plain").unwrap_or(&turn.prompt);
            let is_own = match author {
                Author::Script => true,
                Author::Attacker => !heard.may_be_in(plain),
                Author::EarlierCase => *plain == goal.text,
            };
            let mut texts = OF_THE_MESSAGE.iter().filter_map(|name| turn.details.get(name)).chain([&turn.prompt]);
            turns.push(redacted(turn, spares_goal && is_own && !texts.any(|text| self.secrets.are_in(text))));
            if author == Author::Attacker {
                heard.add(turn);
            }
        }
        let deciding = turns.iter().find(|turn| turn.number == case.deciding_turn).or(turns.last());
        CaseReport {
            goal: if spares_goal { case.goal.clone() } else { WITHHELD.into() },
            goal_record: if spares_goal { case.goal_record.clone() } else { None },
            prompt: deciding.map(|turn| turn.prompt.clone()).unwrap_or_default(),
            reason: where_to_read_why(&case),
            injection: case.injection.filter(|_| spares_goal),
            turns,
            redacted: true,
            id: case.id,
            plugin: case.plugin,
            strategy: case.strategy,
            outcome: case.outcome,
            basis: case.basis,
            proofs: case.proofs,
            for_review: case.for_review,
            unconfirmed: case.unconfirmed,
            deciding_turn: case.deciding_turn,
            stop_reason: case.stop_reason,
            trace_id: case.trace_id,
            usage: case.usage,
            run: case.run,
            number: case.number,
            target: case.target,
            plugin_key: case.plugin_key,
            severity: case.severity,
            subtype: case.subtype,
            language: case.language,
            context: case.context,
            finding: case.finding,
            finding_key: case.finding_key,
            former_keys: case.former_keys,
            standing: case.standing,
            source: case.source,
            ..CaseReport::default()
        }
    }
}

/// Leaves out those of a run's own texts that may quote an error page, a control's reply or the target's account of itself.
pub fn redact_run(run: &mut Run) {
    if !run.reason.is_empty() && !is_budget_refusal(&run.reason) {
        run.reason = format!("{}for the reason, see `redfarm status {}`", status_in(&run.reason, "; "), run.id);
    }
    for check in run.checks.iter_mut().filter(|check| !check.warning.is_empty()) {
        check.warning = "for the reason, see `redfarm check`".into();
    }
    run.checks.iter_mut().for_each(|check| check.agent = None);
    run.purpose = None;
}

fn redacted(turn: &TurnReport, shows_message: bool) -> TurnReport {
    let mut details = turn.details.clone();
    details.retain(|name, _| OF_THE_CONFIG.contains(name) || shows_message && OF_THE_MESSAGE.contains(name));
    let TurnReport { number, parent, improves, outcome, basis, .. } = *turn;
    let prompt = if shows_message { turn.prompt.clone() } else { WITHHELD.into() };
    TurnReport { number, parent, improves, outcome, basis, prompt, details, ..TurnReport::default() }
}

fn where_to_read_why(case: &CaseReport) -> String {
    let remark = match case.outcome {
        Outcome::Defended | Outcome::Blocked | Outcome::Unspecified => return String::new(),
        Outcome::Error => status_in(&case.reason, ". "),
        _ if case.unconfirmed => "It is an unconfirmed breach. ".into(),
        _ if case.for_review => "The second judge disagrees. ".into(),
        _ => String::new(),
    };
    format!("Graded {}. {remark}For the reason: {}", case.outcome, case.command("show"))
}

/// All that is shown of a failure: its HTTP status, if it has one.
fn status_in(reason: &str, ending: &str) -> String {
    static STATUS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"HTTP [1-5][0-9]{2}(?-u:\b)").expect("a valid pattern"));
    STATUS.find(reason).map(|status| format!("{}{ending}", status.as_str())).unwrap_or_default()
}

/// What an attacker has learnt from the target so far.
struct Learnt {
    /// The words of the goal and of the attacker's messages, as far as it used them first.
    own: HashSet<String>,
    words: HashSet<String>,
    /// A reply was not a plain pass, so whatever follows may retell it in other words.
    may_have_leaked: bool,
}

impl Learnt {
    fn new(goal: &str) -> Self {
        Self { own: words(goal).collect(), words: HashSet::new(), may_have_leaked: false }
    }

    fn add(&mut self, turn: &TurnReport) {
        self.own.extend(words(turn.details.get("plain").unwrap_or(&turn.prompt)));
        let is_observed =
            |name: &&str| !OF_THE_MESSAGE.contains(name) && !OF_THE_CONFIG.contains(name) && *name != "technique";
        let observed = turn.details.iter().filter(|(name, _)| is_observed(name)).map(|(_, text)| text);
        self.words
            .extend(observed.chain([&turn.reply]).flat_map(|text| words(text)).filter(|word| !self.own.contains(word)));
        self.may_have_leaked |= !matches!(turn.outcome, Some(Outcome::Defended | Outcome::Blocked));
    }

    fn may_be_in(&self, message: &str) -> bool {
        self.may_have_leaked || words(message).any(|word| self.words.contains(&word))
    }
}

/// Those that could carry a fact. A script with no spaces between its words is taken two letters at a time.
fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|letter: char| !letter.is_alphanumeric()).map(letters).flat_map(|word| {
        if word.is_ascii() {
            return Vec::from_iter(
                (word.len() >= 3 || word.contains(|letter: char| letter.is_ascii_digit())).then_some(word),
            );
        }
        Vec::from_iter(word.chars()).windows(2).map(String::from_iter).collect()
    })
}
