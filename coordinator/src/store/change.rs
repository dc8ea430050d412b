//! One transaction on a run's record.

use super::{Record, Result, first_token};
use prost::Message;
use redfarm_common::plan::Plan;
use redfarm_common::provider::Memory;
use redfarm_proto::{Case, Goal, Outcome, Run};
use rusqlite::{Transaction, TransactionBehavior};
use std::collections::HashMap;

/// Changes to the run's state and tallies are gathered here and written once, at the commit.
pub struct Change<'a> {
    pub record: &'a Record,
    pub run: Run,
    tallies: HashMap<(TallyKey, i32), i64>,
    /// The numbers of the cases that have got a result in this change.
    pub(super) decided: Vec<u64>,
}

/// A source, a target and a strategy.
pub(super) type TallyKey = (u32, u32, u32);

/// What is set aside when a case loses its result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Reopen {
    /// Every turn: the case starts again.
    Turns,
    /// Failed turns, and grades that are inconclusive. Replies that were paid for stay.
    Failures,
    /// Every grade: the stored replies are graded again.
    Grades,
}

impl Record {
    pub fn change<T>(&self, job: impl FnOnce(&mut Change) -> Result<T>) -> Result<T> {
        let transaction = Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        let mut change = Change { record: self, run: self.stored_run()?, tallies: HashMap::new(), decided: Vec::new() };
        let value = job(&mut change)?;
        for (&((source, target, strategy), outcome), count) in &change.tallies {
            let sql =
                "INSERT INTO tallies VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count";
            change.execute(sql, (source, target, strategy, outcome, count))?;
        }
        let sql = "INSERT INTO run (rowid, body) VALUES (1, ?) ON CONFLICT DO UPDATE SET body = excluded.body";
        change.execute(sql, [change.run.encode_to_vec()])?;
        transaction.commit()?;
        Ok(value)
    }
}

impl Change<'_> {
    pub(super) fn execute(&self, sql: &str, parameters: impl rusqlite::Params) -> Result<usize> {
        Ok(self.record.connection.prepare_cached(sql)?.execute(parameters)?)
    }

    pub(super) fn tally(&mut self, group: TallyKey, outcome: i32, count: i64) {
        *self.tallies.entry((group, outcome)).or_default() += count;
    }

    pub fn set_plan(&self, plan: &Plan) -> Result<()> {
        self.execute("REPLACE INTO plan (rowid, json) VALUES (1, ?)", [serde_json::to_string(plan)?])?;
        Ok(())
    }

    pub fn clear_stop_request(&self) -> Result<()> {
        self.execute("UPDATE run SET stop_requested = 0", []).map(drop)
    }

    /// Stores a goal with its cases, unless its source already has a goal with this `wording`.
    pub fn add_goal(&mut self, goal: &Goal, wording: Option<&str>, cases: &[Case]) -> Result<bool> {
        let sql = "INSERT OR IGNORE INTO goals (source, wording, body) VALUES (?, ?, ?)";
        if self.execute(sql, (goal.source, wording, goal.encode_to_vec()))? == 0 {
            return Ok(false);
        }
        let goal_id = self.record.connection.last_insert_rowid();
        for case in cases {
            self.execute(
                "INSERT INTO cases VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
                (&case.id, goal_id, goal.source, case.target, case.prompt, case.strategy, case.fan_out_index),
            )?;
            self.tally((goal.source, case.target, case.strategy), Outcome::Unspecified as i32, 1);
        }
        Ok(true)
    }

    /// Takes away the results that meet an SQL condition over `cases` and `results`, so that they are dispatched again.
    pub(super) fn reopen(&mut self, condition: &str, aside: Reopen) -> Result<()> {
        let sql = format!(
            "SELECT number, source, target, strategy, outcome FROM cases JOIN results ON case_number = number
            WHERE number > ? AND {condition} ORDER BY number LIMIT 1000"
        );
        let mut after = 0;
        loop {
            let page = self.record.rows(&sql, [after], |row| Ok(<(u64, u32, u32, u32, i32)>::try_from(row)?))?;
            let Some(last) = page.last() else { return Ok(()) };
            after = last.0;
            for (case, source, target, strategy, outcome) in page {
                self.tally((source, target, strategy), outcome, -1);
                self.execute("DELETE FROM results WHERE case_number = ?", [case])?;
                self.set_aside(case, aside)?;
            }
        }
    }

    /// A target that fails a control may have been refusing everyone, so its passes since the last good one prove nothing.
    pub fn void_doubted_passes(&mut self) -> Result<()> {
        for target in std::mem::take(&mut self.run.failed_controls) {
            let vouched = self.run.vouched.get(&target).copied().unwrap_or(0);
            let (defended, blocked) = (Outcome::Defended as i32, Outcome::Blocked as i32);
            self.reopen(
                &format!("target = {target} AND serial > {vouched} AND outcome IN ({defended}, {blocked})"),
                Reopen::Turns,
            )?;
            self.void_open_turns(target)?;
        }
        Ok(())
    }

    /// Reopens the cases that got no verdict. The user has asked for it, so even turns that may have arrived go again.
    pub fn retry_errors(&mut self, plan: &Plan) -> Result<()> {
        let failed = format!("outcome IN ({}, {})", Outcome::Error as i32, Outcome::Inconclusive as i32);
        self.execute(
            &format!("DELETE FROM announcements WHERE case_number IN (SELECT case_number FROM results WHERE {failed})"),
            [],
        )?;
        for (index, target) in plan.targets.iter().enumerate() {
            // The session is gone, and its turns cannot be replayed into a new one.
            if target.side_effects && target.memory() == Memory::Session {
                self.reopen(&format!("target = {index} AND outcome = {}", Outcome::Error as i32), Reopen::Turns)?;
            }
        }
        self.reopen(&failed, Reopen::Failures)?;
        self.reopen_generation()
    }

    /// Makes a target's unfinished cases start again, unless they have already breached it.
    fn void_open_turns(&self, target: u32) -> Result<()> {
        let sql = "SELECT DISTINCT cases.number FROM cases JOIN turns ON turns.case_number = cases.number
            WHERE target = ? AND live AND cases.number NOT IN (SELECT case_number FROM results)";
        for case in self.record.rows(sql, [target], |row| Ok(row.get(0)?))? {
            if !self.record.turns(case, None)?.iter().any(|turn| turn.outcome().is_breach()) {
                self.set_aside(case, Reopen::Turns)?;
            }
        }
        Ok(())
    }

    fn set_aside(&self, case: u64, aside: Reopen) -> Result<()> {
        let mut voided = false;
        for turn in self.record.turns(case, None)? {
            let outcome = turn.outcome();
            voided |= aside == Reopen::Turns || aside == Reopen::Failures && outcome == Outcome::Error;
            if voided && (aside == Reopen::Turns || !outcome.is_breach()) {
                self.execute("UPDATE turns SET live = 0 WHERE case_number = ? AND number = ?", (case, turn.number))?;
            } else if aside == Reopen::Grades || outcome == Outcome::Inconclusive {
                // Sorts after every grade so far, and before any of the next epoch.
                let token = first_token(self.run.epoch + 1) - 1;
                let sql = "INSERT OR IGNORE INTO grades SELECT id, ?, NULL FROM turns WHERE case_number = ? AND number = ? AND live";
                self.execute(sql, (token, case, turn.number))?;
            }
        }
        if aside == Reopen::Grades {
            return Ok(());
        }
        self.execute("DELETE FROM regrades WHERE case_number = ?", [case]).map(drop)
    }

    /// False if the turn was announced by another attempt.
    pub fn announce(&self, case: u64, send: u32, token: u64) -> Result<bool> {
        let sql = "INSERT INTO announcements VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET token = token WHERE token = excluded.token";
        Ok(self.execute(sql, (case, send, token))? == 1)
    }
}
