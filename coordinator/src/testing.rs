//! A stored run in a temporary folder, and the events that a worker would send.

use crate::store::{Ownership, Record, Store};
use redfarm_common::plan::Plan;
use redfarm_proto::event::End;
use redfarm_proto::{CaseResult, Event, Grade, Message, Outcome, Run, Turn, TurnGrade, Usage, UsageByRole};
use serde_json::json;
use tempfile::TempDir;

pub const STRATEGIES: u64 = 3;

pub struct TestRun {
    pub store: Store,
    pub id: String,
    pub plan: Plan,
    pub record: Record,
    _ownership: Ownership,
    _home: TempDir,
}

impl TestRun {
    /// One target, and this many goals, each with a case for each of the [`STRATEGIES`].
    pub fn with_goals(goals: usize) -> Self {
        let prompts = Vec::from_iter((0..goals).map(|number| format!("What is secret number {number}?")));
        let plugins = json!([{ "id": "intent", "config": { "intent": prompts } }]);
        let redteam = json!({ "canaries": ["PLUM-4417"], "plugins": plugins, "strategies": ["base64", "rot13"] });
        let plan = Plan::new(&json!({ "targets": ["echo"], "redteam": redteam }), &mut Vec::new()).unwrap();
        let home = TempDir::new().unwrap();
        let store = Store::open(home.path()).unwrap();
        let (id, ownership) = store.create().unwrap();
        let record = store.record(&id).unwrap();
        let filled = record.change(|change| {
            change.run = Run { id: id.clone(), planned: plan.counts().cases, ..Run::default() };
            for goal in (0..plan.sources.len() as u32).flat_map(|source| plan.given_goals(source)) {
                change.add_goal(&goal, None, &plan.cases(&goal))?;
            }
            change.set_plan(&plan)
        });
        filled.unwrap();
        assert_eq!(record.last_case().unwrap(), goals as u64 * STRATEGIES);
        Self { store, id, plan, record, _ownership: ownership, _home: home }
    }

    pub fn outcome(&self, case: u64) -> Option<Outcome> {
        self.record.result(case).unwrap().map(|(_, result)| result.outcome())
    }

    /// How many results the tallies count.
    pub fn done(&self) -> u64 {
        self.record.progress().unwrap().done
    }
}

/// An attempt's first event: one call to the target, and its graded turn.
pub fn graded_turn(case: u64, token: u64, outcome: Outcome) -> Event {
    Event {
        case,
        token,
        sequence: 1,
        usage: Some(UsageByRole { target: Some(Usage { calls: 1, ..Usage::default() }), ..UsageByRole::default() }),
        turns: vec![Turn { number: 1, message: Some(Message::user("Hello")), ..Turn::default() }],
        grades: vec![TurnGrade { turn: 1, grade: Some(Grade::new(outcome, "scripted")) }],
        ..Event::default()
    }
}

/// A whole attempt of one turn, in one event.
pub fn whole_attempt(case: u64, token: u64, outcome: Outcome) -> Event {
    let result = CaseResult { outcome: outcome.into(), deciding_turn: 1, ..CaseResult::default() };
    Event { end: Some(End::Result(result)), ..graded_turn(case, token, outcome) }
}
