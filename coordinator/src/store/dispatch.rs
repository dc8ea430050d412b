//! What dispatch reads: the cases that a scheduler picks, and the results that it learns from.

use super::read::{CASES, case_of, decode, outcome_of, paged};
use super::{Change, Record, Result};
use crate::scheduler::{CaseOutcome, Pick};
use prost::Message;
use redfarm_proto::{CaseTask, UsageByRole};

/// Stands for a token later than any attempt's. It is the greatest that SQLite can hold.
pub const AFTER_ALL_ATTEMPTS: u64 = i64::MAX as u64;

const PAGE_OUTCOMES: usize = 1024;

/// Tokens rise within an epoch and from one to the next, so they put a case's attempts in order.
pub fn first_token(epoch: u32) -> u64 {
    u64::from(epoch) << 40
}

impl Record {
    /// The cases that a pick asks for, up to about `bytes` of them.
    pub fn open_cases(&self, pick: &Pick, mut bytes: usize) -> Result<Vec<CaseTask>> {
        let mut sql = format!("{CASES} WHERE cases.number > ? AND target = ? AND results.token IS NULL");
        if let Some(source) = pick.source {
            sql += &format!(" AND cases.source = {source}");
        }
        if let Some(strategy) = pick.strategy {
            sql += &format!(" AND strategy = {strategy}");
        }
        sql += " ORDER BY cases.number";
        // A case with a higher number than these needs no look-up in their tables.
        let attempted: u64 =
            self.connection.query_row("SELECT ifnull(max(case_number), 0) FROM turns", [], |row| row.get(0))?;
        let regraded: u64 =
            self.connection.query_row("SELECT ifnull(max(case_number), 0) FROM regrades", [], |row| row.get(0))?;
        let mut statement = self.connection.prepare_cached(&sql)?;
        let mut rows = statement.query((pick.after, pick.target))?;
        let mut tasks = Vec::new();
        while tasks.len() < pick.most
            && bytes > 0
            && let Some(row) = rows.next()?
        {
            let number = row.get(0)?;
            let turns = if number <= attempted { self.turns(number, None)? } else { Vec::new() };
            let regrades = if number <= regraded { self.regraded_result(number)? } else { None };
            let task = CaseTask { number, case: Some(case_of(row)?), turns, regrades, waived: Vec::new() };
            bytes = bytes.saturating_sub(task.encoded_len());
            tasks.push(task);
        }
        Ok(tasks)
    }

    /// One of a target's cases, unless it has a result.
    pub fn open_case(&self, target: u32, number: u64) -> Result<Option<CaseTask>> {
        let pick = Pick { target, after: number - 1, most: 1, ..Pick::default() };
        Ok(self.open_cases(&pick, usize::MAX)?.pop().filter(|task| task.number == number))
    }

    /// Every result, in the order of the cases.
    pub fn outcomes(&self) -> impl Iterator<Item = Result<CaseOutcome>> {
        paged(|after| {
            Ok(self.outcomes_after(after, PAGE_OUTCOMES)?.into_iter().map(|each| (each.case, each)).collect())
        })
    }

    fn outcomes_after(&self, after: u64, limit: usize) -> Result<Vec<CaseOutcome>> {
        let sql = "SELECT number, goal, source, target, strategy, outcome
            FROM results CROSS JOIN cases ON number = case_number WHERE case_number > ? ORDER BY case_number LIMIT ?";
        self.rows(sql, (after, limit), |row| {
            let case = row.get(0)?;
            Ok(CaseOutcome {
                case,
                goal: row.get(1)?,
                source: row.get(2)?,
                target: row.get(3)?,
                strategy: row.get(4)?,
                outcome: outcome_of(row, 5)?,
                calls: self.usage_of(case)?.total().calls,
            })
        })
    }

    /// Over all of a case's attempts.
    pub(super) fn usage_of(&self, case: u64) -> Result<UsageByRole> {
        let mut usage = UsageByRole::default();
        for attempt in self.rows("SELECT usage FROM attempts WHERE case_number = ?", [case], |row| decode(row, 0))? {
            usage += attempt.unwrap_or_default();
        }
        Ok(usage)
    }
}

impl Change<'_> {
    /// The results that this change has stored.
    pub fn new_outcomes(&self) -> Result<Vec<CaseOutcome>> {
        let mut outcomes = Vec::new();
        for case in &self.decided {
            outcomes.append(&mut self.record.outcomes_after(case - 1, 1)?);
        }
        Ok(outcomes)
    }
}
