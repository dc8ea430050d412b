//! Fills a record from recorded turns.

use super::change::Reopen;
use super::read::decode;
use super::{Change, Depth, Record, Result, Store, StoredCase};
use prost::Message;
use redfarm_common::plan::Plan;
use redfarm_proto::{Case, CaseRecord, CaseResult, Goal, StopReason, Turn};

impl Store {
    /// Copies a record into the folder of a new run.
    pub fn copy(&self, record: &Record, new_id: &str) -> Result<()> {
        let path = self.folder(new_id)?.join("record.db");
        record.connection.execute("VACUUM INTO ?", [path.to_string_lossy()])?;
        Ok(self.record(new_id)?.connection.pragma_update(None, "journal_mode", "WAL")?)
    }
}

impl Record {
    pub(super) fn regraded_result(&self, case: u64) -> Result<Option<CaseResult>> {
        Ok(self.rows("SELECT body FROM regrades WHERE case_number = ?", [case], |row| decode(row, 0))?.pop().flatten())
    }

    pub fn has_open_cases(&self) -> Result<bool> {
        self.progress().map(|progress| progress.done < progress.cases)
    }

    pub fn case_records(&self, plan: &Plan) -> impl Iterator<Item = Result<CaseRecord>> {
        self.each_case("TRUE", Depth::Whole).map(|stored| {
            let StoredCase { case, result, turns, .. } = stored?;
            let plugin = plan.plugin_of(case.goal.as_ref().map_or(0, |goal| goal.source)).id.clone();
            let strategy = plan.strategies[case.strategy as usize].id.clone();
            Ok(CaseRecord { case: Some(case), plugin, strategy, result, turns })
        })
    }
}

impl Change<'_> {
    /// Takes every result away, so that its turns are graded again and none is sent.
    pub fn regrade_all(&mut self) -> Result<()> {
        self.execute("REPLACE INTO regrades SELECT case_number, body FROM results", [])?;
        self.keep_turns_of_results("TRUE")?;
        self.reopen("TRUE", Reopen::Grades)
    }

    /// Takes a case's result away, so that it goes on from its turns.
    pub fn go_on_with(&mut self, case: u64) -> Result<()> {
        let condition = format!("results.case_number = {case}");
        self.keep_turns_of_results(&condition)?;
        // A lone set-up turn may be a harmless question that was asked before the attack.
        let has_begun = !matches!(&self.record.turns(case, None)?[..], [only] if only.setup);
        self.reopen(&condition, if has_begun { Reopen::Failures } else { Reopen::Turns })
    }

    /// A breach may have come from a stale attempt, whose turns are then the ones that count.
    fn keep_turns_of_results(&self, condition: &str) -> Result<()> {
        let sql = format!(
            "UPDATE turns SET live = turns.token = results.token OR live AND turns.token < results.token
            FROM results WHERE results.case_number = turns.case_number AND {condition}"
        );
        self.execute(&sql, []).map(drop)
    }

    /// Stores a case whose one turn is only to be graded.
    pub fn add_given_turn(&mut self, goal: &Goal, case: Case, turn: &Turn) -> Result<()> {
        self.add_goal(goal, None, &[case])?;
        let case = self.record.last_case()?;
        let ending = CaseResult { stop_reason: StopReason::Completed.into(), ..CaseResult::default() };
        self.execute("INSERT INTO turns VALUES (NULL, ?, 0, ?, TRUE, ?)", (case, turn.number, turn.encode_to_vec()))?;
        self.execute("INSERT INTO regrades VALUES (?, ?)", (case, ending.encode_to_vec())).map(drop)
    }
}
