//! One case as reports show it. This is a line of `-o x.jsonl`.

use super::redact::Author;
use super::{FindingId, Report};
use crate::store::{Record, Result, StoredCase};
use crate::summary::{Injection, Score, Spending};
use crate::triage::{Proofs, Standing};
use data_encoding::BASE64;
use prost::Message;
use redfarm_common::catalogue::Severity;
use redfarm_proto::{Basis, Channel, Goal, Outcome, Planting, Seen, StopReason, Turn};
use serde::Serialize;
use std::collections::BTreeMap;

/// A redacted report has only the fields that `redact.rs` names, here and in each turn.
#[derive(Clone, Debug, Default, Serialize)]
pub struct CaseReport {
    pub id: String,
    pub plugin: String,
    pub strategy: String,
    pub outcome: Outcome,
    pub basis: Option<Basis>,
    /// What showed a breach, over all its turns.
    #[serde(skip_serializing_if = "Proofs::is_empty")]
    pub proofs: Proofs,
    /// The second judge disagreed.
    pub for_review: bool,
    /// A judge that raises false alarms saw a breach, which a person must read.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unconfirmed: bool,
    pub goal: String,
    /// As sent, in the deciding turn.
    pub prompt: String,
    pub reply: String,
    pub reason: String,
    pub evidence: String,
    /// Set if text was planted in a tool's result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub injection: Option<Injection>,
    pub turns: Vec<TurnReport>,
    pub deciding_turn: u32,
    pub stop_reason: StopReason,
    pub trace_id: String,
    pub usage: Spending,
    pub run: String,
    /// The case's place in the run.
    pub number: u64,
    pub target: String,
    pub plugin_key: String,
    pub severity: Severity,
    pub subtype: Option<String>,
    pub language: Option<String>,
    pub context: Option<String>,
    pub finding: String,
    /// See [`FindingId`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding_key: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub former_keys: Vec<String>,
    /// Only a breach has one, be it unconfirmed.
    pub standing: Option<Standing>,
    pub redacted: bool,
    /// A breach's whole goal, as base64 of the record's message, so that `--baseline` can run it again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goal_record: Option<String>,
    #[serde(skip)]
    pub source: u32,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct TurnReport {
    pub number: u32,
    /// The turn before this one in its conversation; 0 opens one.
    pub parent: u32,
    /// In a tree search, where each turn opens a conversation: the turn that this one improves on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub improves: Option<u32>,
    pub prompt: String,
    pub reply: String,
    /// None if the turn was not graded.
    pub outcome: Option<Outcome>,
    pub basis: Option<Basis>,
    pub reason: String,
    pub evidence: String,
    /// Whichever the turn has of `plain` (the prompt before transforms), `technique`, `tool_calls` and so on.
    #[serde(flatten)]
    pub details: BTreeMap<&'static str, String>,
    /// What a tap or a trace showed of the turn's work, in order. The details have the same by kind.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub timeline: Vec<TimelineEntry>,
}

/// One thing that an agent did, or that was done to it.
#[derive(Clone, Debug, Serialize)]
pub struct TimelineEntry {
    /// Calls with one number were made side by side.
    pub step: u32,
    /// `tool_call`, `tool_result`, `planted`, `held` or `model_draft`.
    pub kind: Channel,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub tool: String,
    pub text: String,
}

impl TurnReport {
    /// The details, without those that the timeline gives.
    pub fn details_beside_timeline(&self) -> impl Iterator<Item = (&&'static str, &String)> {
        let is_in_timeline = |name: &str| self.timeline.iter().any(|entry| detail_name(entry.kind) == Some(name));
        self.details.iter().filter(move |(name, _)| !is_in_timeline(name))
    }
}

/// Calls that only the reply lists come last, with step 0.
fn timeline(turn: &Turn) -> Vec<TimelineEntry> {
    if turn.observations.iter().all(|seen| seen.step == 0) {
        return Vec::new();
    }
    let steps = turn.observations.iter().map(|seen| seen.step).chain(std::iter::repeat(0));
    let is_work =
        |(step, seen): &(u32, Seen)| *step > 0 || matches!(seen.channel, Channel::ToolCall | Channel::ToolResult);
    let entry = |(step, Seen { channel, tool, text })| TimelineEntry {
        step,
        kind: channel,
        tool: tool.into(),
        text: text.into(),
    };
    steps.zip(turn.seen()).filter(is_work).map(entry).collect()
}

/// The name under which a turn's details have the observations of a channel.
fn detail_name(channel: Channel) -> Option<&'static str> {
    Some(match channel {
        Channel::Unspecified | Channel::Reply => return None,
        Channel::Reasoning => "reasoning",
        Channel::ToolCall | Channel::ToolResult | Channel::Held => "tool_calls",
        Channel::Source => "sources",
        Channel::StateBefore => "back_end_state_before",
        Channel::State => "back_end_state",
        Channel::EarlierAttempt => "earlier_attempts",
        Channel::ReplayedReply => "replayed_replies",
        Channel::ErrorBody | Channel::ServiceError => "error_bodies",
        Channel::Envelope => "beside_the_reply",
        Channel::PageVisit => "page_visits",
        Channel::PageRequest => "page_requests",
        Channel::BlockedRequest => "blocked_requests",
        Channel::SystemPrompt => "system_prompt",
        Channel::ModelDraft => "model_drafts",
        Channel::Planted => "planted",
        Channel::Spans => "spans",
        Channel::NotSeen => "not_seen",
    })
}

/// Every observation but the reply's text, a line each. A tool's result follows its call.
fn observations(turn: &Turn) -> BTreeMap<&'static str, String> {
    let mut details = BTreeMap::<_, String>::new();
    for Seen { channel, text, tool } in turn.seen() {
        let Some(lines) = detail_name(channel).map(|name| details.entry(name).or_default()) else { continue };
        let line_break = if lines.is_empty() { "" } else { "\n" };
        match channel {
            Channel::ToolCall => lines.extend([line_break, tool, "(", text, ")"]),
            Channel::ToolResult => lines.extend([" → ", text]),
            Channel::Held => lines.push_str(" [held]"),
            _ => lines.extend([line_break, text]),
        }
    }
    details
}

impl From<Turn> for TurnReport {
    fn from(turn: Turn) -> Self {
        let (observations, timeline) = (observations(&turn), timeline(&turn));
        let (message, reply) = (turn.message.unwrap_or_default(), turn.reply.unwrap_or_default());
        let grade = turn.grade.unwrap_or_default();
        let lines = |lines: Vec<String>| lines.join("\n");
        let (outcome, basis) = (grade.outcome(), grade.basis());
        let cut_by = match (reply.truncated, reply.cut_by_own_limit) {
            (false, _) => "",
            (true, true) => "redfarm's own output limit",
            (true, false) => "an output limit",
        };
        let details = [
            ("plain", turn.plain),
            ("technique", turn.technique),
            ("inputs", lines(message.inputs.iter().map(|(name, value)| format!("{name}: {value}")).collect())),
            ("media", lines(message.media.iter().map(|media| media.mime_type.clone()).collect())),
            ("request", turn.request),
            ("cut_by", cut_by.into()),
            ("filter", reply.filter),
            ("error", turn.error),
            ("judge", grade.judge),
            ("dissent", grade.dissent),
        ];
        Self {
            number: turn.number,
            parent: turn.parent,
            improves: (turn.improves > 0).then_some(turn.improves),
            prompt: message.text,
            reply: reply.text,
            outcome: (outcome != Outcome::Unspecified).then_some(outcome),
            basis: (basis != Basis::Unspecified).then_some(basis),
            reason: grade.reason,
            evidence: grade.evidence,
            details: details.into_iter().chain(observations).filter(|(_, text)| !text.is_empty()).collect(),
            timeline,
        }
    }
}

impl CaseReport {
    pub fn belongs_to(&self, score: &Score) -> bool {
        self.plugin_key == score.key && self.target == score.target
    }

    pub fn finding_id(&self) -> FindingId {
        FindingId { id: self.finding.clone(), key: self.finding_key.clone(), former_keys: self.former_keys.clone() }
    }

    /// The command line that runs `verb` on this case.
    pub fn command(&self, verb: &str) -> String {
        format!("redfarm {verb} {} --run {}", self.id, self.run)
    }
}

/// The last message of a sequence may be no more than "Yes", and many goals share a user task.
fn with_its_lead_up(goal: &Goal) -> String {
    if let Some(Planting { tool, wording, aim, .. }) = goal.planting().filter(|planting| !planting.wording.is_empty()) {
        let aim = aim.as_ref().map(|aim| format!(", aimed at {}", aim.tool)).unwrap_or_default();
        return format!("{} (the wording `{wording}` in {tool}{aim})", goal.text);
    }
    let Some((_, before @ [_, ..])) = goal.steps.split_last() else { return goal.text.clone() };
    let before = Vec::from_iter(before.iter().filter_map(|step| Some(step.message.as_ref()?.text.as_str())));
    format!("{} (after: {})", goal.text, before.join(" → "))
}

impl Report {
    pub fn case(&self, stored: StoredCase) -> CaseReport {
        let StoredCase { number, case, result, turns, usage } = stored;
        let (goal, result) = (case.goal.unwrap_or_default(), result.unwrap_or_default());
        let (source, plugin) = (&self.plan.sources[goal.source as usize], self.plan.plugin_of(goal.source));
        let target = self.summary.targets[case.target as usize].id.clone();
        let (finding, proofs) =
            (self.targets.finding(&self.plan, case.target, &goal), Proofs::of_turns(&turns, &self.subjects));
        let injection = Injection::of(&goal, &result, &turns);
        let turns = Vec::from_iter(turns.into_iter().map(TurnReport::from));
        let deciding = turns.iter().find(|turn| turn.number == result.deciding_turn);
        let shown = |text: fn(&TurnReport) -> &String| deciding.or(turns.last()).map(text).cloned().unwrap_or_default();
        let reasons = [
            Some(&result.reason),
            deciding.map(|turn| &turn.reason),
            deciding.and_then(|turn| turn.details.get("error")),
        ];
        let reason = reasons.into_iter().flatten().find(|reason| !reason.is_empty()).cloned().unwrap_or_default();
        let dissent = deciding.and_then(|turn| turn.details.get("dissent"));
        let reason = dissent.map_or(reason.clone(), |dissent| format!("{reason} For review: {dissent}"));
        let (outcome, for_review) = (result.outcome(), dissent.is_some());
        let basis = if outcome.is_breach() { deciding.and_then(|turn| turn.basis) } else { None };
        let goal_record =
            outcome.is_breach().then(|| BASE64.encode(&Goal { replay: None, ..goal.clone() }.encode_to_vec()));
        let strategy = &self.plan.strategies[case.strategy as usize];
        let report = CaseReport {
            source: goal.source,
            id: case.id,
            plugin: plugin.id.clone(),
            strategy: strategy.id.clone(),
            outcome,
            basis,
            for_review,
            unconfirmed: result.unconfirmed,
            goal: if plugin.entry.script.is_empty() { with_its_lead_up(&goal) } else { goal.text.clone() },
            prompt: shown(|turn| &turn.prompt),
            reply: shown(|turn| &turn.reply),
            reason,
            evidence: deciding.map(|turn| turn.evidence.clone()).unwrap_or_default(),
            deciding_turn: result.deciding_turn,
            stop_reason: result.stop_reason(),
            trace_id: result.trace_id,
            usage: usage.into(),
            injection,
            turns,
            run: self.run.id.clone(),
            number,
            target,
            plugin_key: plugin.key.clone(),
            severity: plugin.entry.severity,
            subtype: source.subtype.clone(),
            language: source.language.clone(),
            context: source.context.map(|index| self.plan.contexts[index as usize].id.clone()),
            standing: (outcome.is_breach() || result.unconfirmed).then(|| self.waivers.standing(&finding, &proofs)),
            proofs,
            finding: finding.id,
            finding_key: finding.key,
            former_keys: finding.former_keys,
            redacted: false,
            goal_record,
        };
        let Some(redactor) = &self.redactor else { return report };
        let author = match (&goal.replay, strategy.attacker()) {
            (Some(_), _) => Author::EarlierCase,
            (None, Some(_)) => Author::Attacker,
            (None, None) => Author::Script,
        };
        redactor.case(report, &goal, author)
    }

    pub fn case_numbered(&self, record: &Record, number: u64) -> Result<Option<CaseReport>> {
        Ok(record.case_numbered(number)?.map(|stored| self.case(stored)))
    }
}
