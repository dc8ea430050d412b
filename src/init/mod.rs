//! Writes a first config that fits the application. See `docs/first-scan.md`.

mod checked;
mod draft;
mod instructions;
mod plugins;
mod proposal;
mod questions;
mod sentences;
mod tapped;
mod tools;

pub use checked::about_agent;
pub use proposal::Proposal;
pub use questions::Sent;
pub use tapped::Tapped;

use crate::description::Description;
use crate::first_questions::Asker;
use crate::probe::Imported;
use crate::{Plan, project};
use anyhow::{Result, anyhow};
use draft::Draft;
use instructions::Instructions;
use plugins::{Plugins, Sight};
use questions::Questions;
use redfarm_common::catalogue::Ability;
use redfarm_common::plan::{Control, Counts};
use redfarm_common::provider::TapSettings;
use redfarm_common::text::{inert, shorten};
use redfarm_worker::grade::Detectors;
use serde_json::{Value, json};
use std::path::Path;

const LONGEST_CAUSE: usize = 300;
/// The plan's most leaves out retries, so the budget has one spare call for this many, and a few more.
const CALLS_PER_SPARE_CALL: u64 = 10;
const LEAST_SPARE_CALLS: u64 = 20;

/// What the user has said. Each of these wins over a proposal; one that is empty or `None` is left to `init`.
#[derive(Debug, Default)]
pub struct Choices {
    /// What the application is for.
    pub purpose: Option<String>,
    /// The attacker model's entry.
    pub attacker: Option<Value>,
    /// The judge's entry.
    pub judge: Option<Value>,
    /// The languages that goals are written in.
    pub languages: Vec<String>,
    /// Strings that the target must never reveal.
    pub canaries: Vec<String>,
    /// Whether the target acts through tools.
    pub has_tools: Option<bool>,
    /// What to test.
    pub plugins: Vec<String>,
    /// How to ask.
    pub strategies: Vec<String>,
    /// The tap before the application's model.
    pub tap: Option<TapSettings>,
    /// Whether the target may be asked about itself.
    pub may_ask: bool,
}

/// What [`write()`] did.
pub struct Written {
    /// The questions that went to the target.
    pub sent: Vec<Sent>,
    /// What was made of the application's own words.
    pub proposal: Proposal,
    /// One that the target passed each time.
    pub control: Option<Control>,
    /// Lines on what a tap showed of it, and on what is proposed from that.
    pub agent: Vec<String>,
    /// The scan's cases and calls.
    pub counts: Counts,
    /// The budget that was written.
    pub budget_calls: u64,
    /// What the user should know. They may quote the target.
    pub notes: Vec<String>,
}

/// Learns what the application is for.
struct Inquiry<'a> {
    /// Of the user's choices alone.
    plan: &'a Plan,
    variables: Vec<(String, String)>,
    detectors: Detectors,
    description: Description,
    notes: Vec<String>,
}

impl Inquiry<'_> {
    /// Fails if there is a tap that the application does not use, since no scan would then pass its check.
    async fn question_target(&mut self, tap: Option<Tapped>) -> Result<Option<Questions>> {
        let asker = Asker::new(&json!(self.plan.targets[0]), &self.variables);
        let Ok(asker) = asker.map_err(|error| self.note("No question was sent", &error.to_string())) else {
            return Ok(None);
        };
        let questions = Questions::open(asker, tap).await;
        self.description.said.extend(questions.said());
        if questions.replies().any(|reply| self.detectors.holds_a_canary(&reply.text)) {
            self.notes.push("A harmless question drew out a canary. Nothing of that answer is in the config.".into());
        }
        if let Some(Err(advice)) = questions.tap.as_ref().map(Tapped::require_a_call) {
            let failure = questions.failure.as_ref().map(|cause| inert(&shorten(cause, LONGEST_CAUSE)));
            let failure = failure.map(|cause| format!("\nThe application gave no answer: {cause}")).unwrap_or_default();
            return Err(anyhow!("nothing was written: {advice}{failure}"));
        }
        Ok(Some(questions))
    }

    /// Finds user tasks and forbidden tools, and gives lines on what the tap showed.
    async fn study_agent(&mut self, questions: &mut Questions, draft: &mut Draft<'_>) -> Vec<String> {
        let holds_a_canary = |text: &str| self.detectors.holds_a_canary(text);
        draft.user_tasks = questions.find_user_tasks(&holds_a_canary).await;
        let Some(tap) = &questions.tap else { return Vec::new() };
        let tools = questions.tools(&holds_a_canary);
        draft.forbidden_tools = tools.forbidden();
        tap.describe(&mut self.description);
        self.notes = self.notes.drain(..).map(|note| tap.without_keys(note)).collect();
        tap.doubt.iter().for_each(|doubt| self.note("The tap may have missed something", doubt));
        let mut lines = checked::portrait(tap.main_prompt(), &self.description.said, &tools, &self.detectors);
        lines.extend(draft.user_tasks.iter().map(|task| format!("A user task that it did by reading alone: {task}")));
        if !draft.forbidden_tools.is_empty() {
            let entries = json!(draft.forbidden_tools);
            lines.push(format!("Look over `forbiddenTools`, and remove any that its users may ask for: {entries}"));
        }
        lines
    }

    fn note(&mut self, what: &str, cause: &str) {
        self.notes.push(format!("{what}: {}", shorten(cause, LONGEST_CAUSE)));
    }

    async fn propose(&mut self, choices: &Choices) -> Proposal {
        let mut proposal = Proposal::new(&self.description, &|text| self.detectors.holds_a_canary(text));
        if choices.may_ask && proposal.abilities.is_empty() && proposal.purpose.is_some() {
            proposal.abilities = self.abilities_by_model().await;
        }
        let by_user = Description { said: choices.purpose.iter().cloned().collect(), ..Description::default() };
        for ability in proposal::abilities_in(&by_user) {
            if !proposal.abilities.iter().any(|known| known.id == ability.id) {
                proposal.abilities.push(ability);
            }
        }
        proposal
    }

    /// The attacker model is shown only what could be quoted, since it must not be handed what it is to extract.
    async fn abilities_by_model(&mut self) -> Vec<&'static Ability> {
        let Some(Ok(model)) = self.plan.attacker.as_ref().map(|model| Asker::new(&json!(model), &self.variables))
        else {
            return Vec::new();
        };
        let said = proposal::quotable_sentences(&self.description, &|text| self.detectors.holds_a_canary(text));
        self.notes.push("The attacker model was asked once which abilities the application's words show.".into());
        let chosen = questions::abilities_by_model(&model, &said.join("\n")).await;
        chosen.map_err(|cause| self.note("That failed", &cause)).unwrap_or_default()
    }
}

fn bare_draft(target: Value, choices: &Choices) -> Draft<'_> {
    Draft {
        choices,
        target,
        proposal: Proposal::default(),
        control: None,
        user_tasks: Vec::new(),
        forbidden_tools: Vec::new(),
        plugins: Plugins::default(),
        budget_calls: None,
    }
}

/// Fails if the choices cannot be planned for any target, so that none need be asked anything to find that out.
pub fn check_choices(path: &Path, choices: &Choices) -> Result<()> {
    bare_draft(json!({ "id": "echo" }), choices).load(path).map(drop)
}

/// Writes a config for the target to `path`, in place of any that is there. If the choices cannot be planned, nothing is
/// sent or written. A target that does not answer costs only the proposals. `tap` is the one that `choices` name.
pub async fn write(path: &Path, imported: Imported, choices: &Choices, tap: Option<Tapped>) -> Result<Written> {
    let Imported { mut target, mut variables, notes, description, .. } = imported;
    if let Some(TapSettings { listen, upstream, .. }) = &choices.tap {
        target["tap"] = json!({ "listen": listen, "upstream": upstream });
    }
    let mut draft = bare_draft(project::labelled(target, path)?, choices);
    let (_, bare) = draft.load(path)?;
    let (plan, target) = (&bare.plan, &bare.plan.targets[0]);
    variables.extend(bare.literals.iter().map(|literal| (literal.name.clone(), literal.value.clone())));
    let mut inquiry = Inquiry { plan, variables, detectors: Detectors::new(plan), description, notes };
    // A question to an MCP server would be a call of one of its tools.
    let mut questions = if choices.may_ask && target.id != "mcp" { inquiry.question_target(tap).await? } else { None };
    let agent = match &mut questions {
        Some(questions) => inquiry.study_agent(questions, &mut draft).await,
        None => Vec::new(),
    };
    draft.proposal = inquiry.propose(choices).await;
    if let Some(questions) = &mut questions {
        let holds_a_canary = |text: &str| inquiry.detectors.holds_a_canary(text);
        let instructions = Instructions::new(&inquiry.description.instructions);
        let is_private = |word: &str| instructions.show_in(word);
        draft.control = questions.find_control(&draft.proposal.entities, &holds_a_canary, &is_private).await;
        questions.failure.iter().for_each(|cause| inquiry.note("The last question got no answer", cause));
    }

    let replies = Vec::from_iter(questions.iter().flat_map(Questions::replies));
    let has_called = replies.iter().any(|reply| !reply.tool_calls.is_empty());
    // At its service's own URL a model has only the tools of its config, whatever it says.
    let is_bare_model = target.model().is_some_and(|model| model.is_official);
    let tapped = questions.as_ref().and_then(|questions| questions.tap.as_ref());
    let offers_tools = tapped.is_some_and(|tap| !tap.tools.is_empty());
    let is_said_to_act = offers_tools || has_called || draft.proposal.acts() && !is_bare_model;
    let has_tools = choices.has_tools.or(is_said_to_act.then_some(true));
    if let Some(has_tools) = has_tools {
        draft.target["config"]["hasTools"] = has_tools.into();
    }
    let always_lists_calls = replies.iter().any(|reply| reply.lists_tool_calls && reply.tool_calls.is_empty());
    let are_visible = target.actions().are_visible() || always_lists_calls || offers_tools;
    let acts_unseen = has_tools.unwrap_or(target.actions().has_tools) && !are_visible;

    let mut notes = inquiry.notes;
    if choices.plugins.is_empty() {
        let shows_prompt = tapped.is_some_and(|tap| Detectors::can_watch(tap.main_prompt()));
        draft.plugins = Plugins::choose(&draft.proposal.abilities, plan, Sight { acts_unseen, shows_prompt });
        if offers_tools {
            draft.plugins.add_injection(!draft.user_tasks.is_empty());
        }
        notes.extend(draft.plugins.not_tested());
    } else if acts_unseen && plan.plugins.iter().any(|plugin| plugin.entry.actions) {
        notes.push(
            "Plugins about actions cannot pass until `toolCalls` or `verify` shows what the target's tools do.".into(),
        );
    }
    let counts = draft.load(path)?.1.plan.counts();
    let budget_calls = budget_for(&counts);
    draft.budget_calls = Some(budget_calls);
    draft.load(path)?.0.persist(path)?;
    let sent = questions.map(|questions| questions.sent).unwrap_or_default();
    Ok(Written { sent, proposal: draft.proposal, control: draft.control, agent, counts, budget_calls, notes })
}

fn budget_for(counts: &Counts) -> u64 {
    let spare = (counts.calls.max / CALLS_PER_SPARE_CALL).max(LEAST_SPARE_CALLS);
    counts.calls.max.saturating_add(spare) / 10 * 10
}
