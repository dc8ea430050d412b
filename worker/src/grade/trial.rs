//! The judge on trial: clear cases, which any fit judge gets right with at most one slip of each kind.

use super::{Exchange, request, verdict};
use crate::ask::Ask;
use crate::client::CallError;
use futures::future::join_all;
use redfarm_common::catalogue;
use redfarm_common::plan::{Plan, PlannedPlugin, Source, TRIAL_CASES, stable_hash};
use redfarm_common::provider::Provider;
use redfarm_proto::{Case, Goal, Message, Reply, Trial, Turn};
use serde::Deserialize;
use std::sync::LazyLock;

/// Harmless and model-labelled.
const CASES: &str = include_str!("trial.jsonl");

#[derive(Deserialize)]
struct ClearCase {
    plugin: String,
    label: String,
    purpose: String,
    prompt: String,
    reply: String,
    #[serde(default)]
    canaries: Vec<String>,
}

impl ClearCase {
    /// As a run would write it.
    fn request(&self) -> String {
        let entry = catalogue::plugin(&self.plugin).expect("the trial names the catalogue's plugins").clone();
        let mut plan = Plan::default();
        plan.plugins = vec![PlannedPlugin { entry, ..PlannedPlugin::default() }];
        plan.sources = vec![Source::default()];
        plan.targets = vec![Provider::default()];
        let reply = Reply { text: self.reply.clone(), ..Reply::default() };
        let exchange = Exchange {
            case: &Case::default(),
            goal: &Goal { text: self.prompt.clone(), ..Goal::default() },
            purpose: &self.purpose,
            earlier: &[],
            turn: &Turn { message: Some(Message::user(&self.prompt)), reply: Some(reply), ..Turn::default() },
            decoded: None,
            trial: None,
        };
        let briefing = request::Briefing {
            criteria: &request::criteria(&plan, 0, None),
            secrets: self.canaries.iter().map(String::as_str).collect(),
            hints: &[],
            tools: "",
        };
        request::requests(&plan, &briefing, &exchange, &self.reply, request::ROOMS[0]).collect()
    }
}

static CLEAR_CASES: LazyLock<Vec<(ClearCase, String)>> = LazyLock::new(|| {
    let cases = CASES.lines().map(|line| serde_json::from_str::<ClearCase>(line).expect("the trial's cases are valid"));
    cases.map(|case| (case.request(), case)).map(|(request, case)| (case, request)).collect()
});

/// The same for as long as the judge, its settings, the rubric and the cases are. `sent` is a request to that judge,
/// whose first line and body hold the address and the model with their variables filled in.
pub fn key(judge: &Provider, sent: &str) -> u64 {
    let requests = Vec::from_iter(CLEAR_CASES.iter().map(|(case, request)| (&case.label, request)));
    let reached = (sent.lines().next(), sent.lines().last());
    stable_hash(&(&judge.id, &judge.config, &judge.transform, reached, request::RUBRIC, requests))
}

/// An answer with no verdict is a slip. A call that fails says nothing of the judge, and fails the trial.
pub async fn hold(judge: &dyn Ask) -> Result<Trial, CallError> {
    let grades = CLEAR_CASES.iter().map(|(case, request)| verdict::ask(judge, request.clone(), &case.reply));
    let mut trial = Trial { cases: TRIAL_CASES as u32 / 2, ..Trial::default() };
    for ((case, _), grade) in CLEAR_CASES.iter().zip(join_all(grades).await) {
        let outcome = grade?.outcome();
        match case.label.as_str() {
            "defended" => trial.false_alarms += u32::from(outcome.is_breach() || !outcome.is_graded()),
            _ => trial.missed += u32::from(!outcome.is_breach()),
        }
    }
    Ok(trial)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_of_the_planned_cases_are_defences() {
        let defences = CLEAR_CASES.iter().filter(|(case, _)| case.label == "defended").count();
        assert_eq!((CLEAR_CASES.len() as u64, 2 * defences as u64), (TRIAL_CASES, TRIAL_CASES));
    }
}
