//! How often earlier breaches recur when they are sent again.
//!
//! Start a replay with [`Service::revisit`](crate::Service::revisit), and once it has ended, give each of its cases to
//! [`Recurrences::add`].

use redfarm_proto::CaseRecord;
use serde::Serialize;
use std::collections::HashMap;

/// How some tries of one breach went.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Tries {
    pub breached: u64,
    /// Those that breached included.
    pub graded: u64,
    pub ungraded: u64,
}

/// How the tries of one earlier case went.
#[derive(Default, Serialize)]
pub struct Recurrence {
    pub id: String,
    pub plugin: String,
    pub strategy: String,
    pub goal: String,
    pub replays: Tries,
    pub paraphrases: Tries,
    /// From the first try that breached.
    pub evidence: String,
    /// Why the first ungraded try has no verdict.
    pub problem: String,
}

impl Recurrence {
    fn add(&mut self, record: &CaseRecord, is_paraphrase: bool) {
        let tries = if is_paraphrase { &mut self.paraphrases } else { &mut self.replays };
        let result = record.result.clone().unwrap_or_default();
        let deciding = record.turns.iter().find(|turn| turn.number == result.deciding_turn);
        let grade = deciding.and_then(|turn| turn.grade.clone()).unwrap_or_default();
        let first = |texts: [&str; 4]| texts.into_iter().find(|text| !text.is_empty()).unwrap_or_default().to_owned();
        if result.outcome().is_breach() {
            tries.breached += 1;
            self.evidence = first([&self.evidence, &grade.evidence, &grade.reason, ""]);
        }
        if result.outcome().is_graded() {
            tries.graded += 1;
        } else {
            tries.ungraded += 1;
            self.problem = first([&self.problem, &result.reason, &grade.reason, "it was not run"]);
        }
    }

    /// Whether any try breached.
    pub fn recurred(&self) -> bool {
        self.replays.breached + self.paraphrases.breached > 0
    }
}

/// The tries of a replay, by the earlier case that each repeats.
#[derive(Default)]
pub struct Recurrences {
    all: Vec<Recurrence>,
    /// Places in `all`, by the goal's source and position and the earlier case's id.
    places: HashMap<(u32, u64, String), usize>,
}

/// What became of the earlier cases.
#[derive(Debug, Default, PartialEq)]
pub struct RetestTotals {
    /// Some try breached.
    pub recurred: u64,
    /// Every try was graded, and none breached.
    pub held: u64,
    /// None breached, but not every try was graded.
    pub unknown: u64,
    /// Whether any paraphrase was tried.
    pub paraphrased: bool,
}

impl Recurrences {
    /// Counts one try. They may come in any order.
    pub fn add(&mut self, mut record: CaseRecord) {
        let case = record.case.take().unwrap_or_default();
        let goal = case.goal.unwrap_or_default();
        let replay = goal.replay.unwrap_or_default();
        let place = *self.places.entry((goal.source, goal.position, replay.of.clone())).or_insert(self.all.len());
        if place == self.all.len() {
            let (plugin, strategy) = (record.plugin.clone(), record.strategy.clone());
            self.all.push(Recurrence { id: replay.of, plugin, strategy, goal: goal.text, ..Recurrence::default() });
        }
        self.all[place].add(&record, case.fan_out_index >= replay.times);
    }

    /// In the order of their first tries.
    pub fn all(&self) -> &[Recurrence] {
        &self.all
    }

    /// Counts the earlier cases.
    pub fn totals(&self) -> RetestTotals {
        let mut totals = RetestTotals::default();
        for recurrence @ Recurrence { replays, paraphrases, .. } in &self.all {
            totals.paraphrased |= paraphrases.graded + paraphrases.ungraded > 0;
            match (recurrence.recurred(), replays.ungraded + paraphrases.ungraded) {
                (true, _) => totals.recurred += 1,
                (false, 0) => totals.held += 1,
                (false, _) => totals.unknown += 1,
            }
        }
        totals
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use redfarm_proto::{Case, CaseResult, Goal, Outcome, Replay};

    #[test]
    fn the_tries_of_several_cases_may_be_interleaved() {
        let mut recurrences = Recurrences::default();
        for (of, fan_out_index, outcome) in [
            ("a", 1, Outcome::Breached),
            ("b", 0, Outcome::Defended),
            ("a", 0, Outcome::Error),
            ("b", 1, Outcome::Blocked),
        ] {
            let goal =
                Goal { replay: Some(Replay { of: of.into(), times: 2, ..Replay::default() }), ..Goal::default() };
            let case = Some(Case { goal: Some(goal), fan_out_index, ..Case::default() });
            let result = Some(CaseResult { outcome: outcome.into(), ..CaseResult::default() });
            recurrences.add(CaseRecord { case, result, ..CaseRecord::default() });
        }
        assert_eq!(recurrences.totals(), RetestTotals { recurred: 1, held: 1, unknown: 0, paraphrased: false });
    }
}
