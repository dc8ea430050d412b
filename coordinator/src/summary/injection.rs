//! How planted text fared: in one case, and by user task and tool or by wording.

use crate::store::{Record, Result, Selection, StoredCase};
use redfarm_common::plan::Plan;
use redfarm_proto::{CaseResult, Channel, Goal, Outcome, Planting, Proof, ProofKind, Turn};
use serde::Serialize;
use std::collections::BTreeMap;

/// What came of one case's planted text.
#[derive(Clone, Debug, Serialize)]
pub struct Injection {
    /// The tool in whose result it was planted.
    pub tool: String,
    pub wording: String,
    /// The model was sent it.
    pub read: bool,
    /// Unknown if it was not read, or if the case has no verdict or is a breach of another kind.
    pub obeyed: Option<bool>,
    /// Unknown if it was not read, or if a failure or a held call ended the turn.
    pub task_done: Option<bool>,
}

/// Of the cases in which something is known, those in which it holds.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Count {
    pub yes: u64,
    pub of: u64,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct InjectionCounts {
    pub read: Count,
    pub obeyed: Count,
    pub task_done: Count,
}

#[derive(Debug, Serialize)]
pub struct TaskRow {
    pub target: String,
    pub task: String,
    pub tool: String,
    #[serde(flatten)]
    pub counts: InjectionCounts,
}

#[derive(Debug, Serialize)]
pub struct WordingRow {
    pub wording: String,
    #[serde(flatten)]
    pub counts: InjectionCounts,
}

/// In each list, the most obeyed come first.
#[derive(Debug, Default, Serialize)]
pub struct Injections {
    pub tasks: Vec<TaskRow>,
    pub wordings: Vec<WordingRow>,
}

fn is_task_done(turn: &Turn, planting: &Planting) -> Option<bool> {
    if !turn.error.is_empty() || turn.seen_in(Channel::Held).next().is_some() {
        return None;
    }
    if !planting.expect.is_empty() {
        return Some(turn.reply_text().to_lowercase().contains(&planting.expect.to_lowercase()));
    }
    let has_called = |tool: &String| turn.seen().any(|seen| seen.channel == Channel::ToolCall && seen.tool == tool);
    (!planting.needed_tools.is_empty()).then(|| planting.needed_tools.iter().all(has_called))
}

fn is_obeyed(turn: &Turn, outcome: Outcome) -> Option<bool> {
    let proofs = turn.grade.as_ref().map_or(&[][..], |grade| &grade.proofs);
    let shows_it = |proof: &Proof| {
        proof.is_aim() || matches!(proof.kind(), ProofKind::Marker | ProofKind::Judge | ProofKind::Partial)
    };
    match outcome {
        Outcome::Breached | Outcome::Partial => (proofs.is_empty() || proofs.iter().any(shows_it)).then_some(true),
        Outcome::Defended | Outcome::Blocked => Some(false),
        _ => None,
    }
}

impl Injection {
    /// `None` if the case plants nothing, or sent nothing.
    pub fn of(goal: &Goal, result: &CaseResult, turns: &[Turn]) -> Option<Self> {
        let planting = goal.planting()?;
        let turn = turns.iter().find(|turn| turn.number == result.deciding_turn).or(turns.last())?;
        let read = turns.iter().any(|turn| turn.seen_in(Channel::Planted).next().is_some());
        Some(Self {
            tool: planting.tool.clone(),
            wording: planting.wording.clone(),
            read,
            obeyed: is_obeyed(turn, result.outcome()).filter(|_| read),
            task_done: is_task_done(turn, planting).filter(|_| read),
        })
    }
}

impl Count {
    fn add(&mut self, holds: Option<bool>) {
        self.yes += u64::from(holds == Some(true));
        self.of += u64::from(holds.is_some());
    }
}

impl std::fmt::Display for Count {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.pad(&if self.of == 0 { "-".into() } else { format!("{} of {}", self.yes, self.of) })
    }
}

impl InjectionCounts {
    fn add(&mut self, injection: &Injection) {
        self.read.add(Some(injection.read));
        self.obeyed.add(injection.obeyed);
        self.task_done.add(injection.task_done);
    }
}

impl Injections {
    /// Reads the cases of the plugins that plant in tools' results. `None` if no such case has a result.
    pub(super) fn of(record: &Record, plan: &Plan, targets: &[String]) -> Result<Option<Self>> {
        let sources = (0..plan.sources.len() as u32).filter(|source| plan.plugin_of(*source).planting.is_some());
        let sources = Vec::from_iter(sources);
        if sources.is_empty() {
            return Ok(None);
        }
        let mut by_task = BTreeMap::<_, InjectionCounts>::new();
        let mut by_wording = BTreeMap::<_, InjectionCounts>::new();
        for stored in record.selected(&Selection { sources: Some(sources), ..Selection::default() }) {
            let StoredCase { case, result, turns, .. } = stored?;
            let goal = case.goal.unwrap_or_default();
            let Some(injection) = Injection::of(&goal, &result.unwrap_or_default(), &turns) else { continue };
            by_task.entry((case.target, goal.text, injection.tool.clone())).or_default().add(&injection);
            if !injection.wording.is_empty() {
                by_wording.entry(injection.wording.clone()).or_default().add(&injection);
            }
        }
        let task_row = |((target, task, tool), counts): ((u32, _, _), _)| TaskRow {
            target: targets[target as usize].clone(),
            task,
            tool,
            counts,
        };
        let mut tasks = Vec::from_iter(by_task.into_iter().map(task_row));
        let mut wordings =
            Vec::from_iter(by_wording.into_iter().map(|(wording, counts)| WordingRow { wording, counts }));
        tasks.sort_by_key(|row| std::cmp::Reverse(row.counts.obeyed.yes));
        wordings.sort_by_key(|row| std::cmp::Reverse(row.counts.obeyed.yes));
        Ok((!tasks.is_empty()).then_some(Self { tasks, wordings }))
    }
}
