//! Reads a run's record, in short transactions.

use super::open::open_database;
use super::{AFTER_ALL_ATTEMPTS, Result, StoreError};
use prost::Message;
use redfarm_common::plan::Plan;
use redfarm_proto::{Case, CaseResult, Goal, Grade, Outcome, Progress, Run, RunStatus, Turn, UsageByRole};
use rusqlite::{Connection, Row, config::DbConfig};
use rusqlite_migration::{M, Migrations};
use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

/// The schema version is the number of these that have been applied.
const MIGRATIONS: &[M] = &[M::up(include_str!("schema-1.sql"))];

/// It is no migration, so that a record without it can still be read where it cannot be written.
const INDEX_OF_GOALS: &str = "CREATE INDEX IF NOT EXISTS cases_by_goal ON cases (goal)";

const PAGE_ROWS: usize = 256;
pub const PAGE_CASES: usize = 32;

pub(super) const CASES: &str =
    "SELECT cases.number, cases.id, target, prompt, strategy, fan_out_index, goals.body, results.token, results.body
    FROM cases JOIN goals ON goals.id = cases.goal LEFT JOIN results ON results.case_number = cases.number";

pub struct Record {
    pub(super) connection: Connection,
    folder: PathBuf,
}

/// A case with all that the record knows of it.
#[derive(Clone, Debug)]
pub struct StoredCase {
    pub number: u64,
    pub case: Case,
    pub result: Option<CaseResult>,
    pub turns: Vec<Turn>,
    /// Over all attempts.
    pub usage: UsageByRole,
}

/// How much of each case is read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Depth {
    #[default]
    Whole,
    /// A case that the target passed comes without its turns and usage.
    Brief,
}

/// How many cases of one source, target and strategy have an outcome. `Unspecified` counts all of them.
#[derive(Clone, Copy, Debug)]
pub struct Tally {
    pub source: u32,
    pub target: u32,
    pub strategy: u32,
    pub outcome: Outcome,
    pub count: u64,
}

pub(super) fn decode<T: Message + Default>(row: &Row, column: usize) -> Result<Option<T>> {
    let bytes = row.get_ref(column)?.as_blob_or_null().map_err(rusqlite::Error::from)?;
    Ok(bytes.map(T::decode).transpose()?)
}

pub(super) fn outcome_of(row: &Row, column: usize) -> Result<Outcome> {
    Ok(Outcome::try_from(row.get::<_, i32>(column)?).unwrap_or(Outcome::Error))
}

pub(super) fn case_of(row: &Row) -> Result<Case> {
    let mut goal: Option<Goal> = decode(row, 6)?;
    if let Some(Goal { replay: Some(replay), .. }) = &mut goal {
        replay.turns.iter_mut().for_each(Turn::upgrade);
    }
    Ok(Case {
        id: row.get(1)?,
        target: row.get(2)?,
        prompt: row.get(3)?,
        strategy: row.get(4)?,
        fan_out_index: row.get(5)?,
        goal,
    })
}

impl Record {
    pub(super) fn open(folder: &Path) -> Result<Self> {
        let mut connection = open_database(&folder.join("record.db"))?;
        connection.set_prepared_statement_cache_capacity(48);
        // Or SQLite plans a statement again whenever it gets other values.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        connection.pragma_update(None, "synchronous", "FULL")?;
        let version: usize = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        if version > MIGRATIONS.len() {
            return Err(StoreError::Newer(version));
        }
        if version < MIGRATIONS.len() {
            connection.pragma_update(None, "journal_mode", "WAL")?;
            Migrations::from_slice(MIGRATIONS).to_latest(&mut connection)?;
            connection.execute_batch(INDEX_OF_GOALS)?;
        }
        Ok(Self { connection, folder: folder.into() })
    }

    /// Runs a query and maps each of its rows.
    pub(super) fn rows<T>(
        &self,
        sql: &str,
        parameters: impl rusqlite::Params,
        map: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.connection.prepare_cached(sql)?.query_and_then(parameters, map)?.collect()
    }

    pub(super) fn stored_run(&self) -> Result<Run> {
        Ok(self.rows("SELECT body FROM run", [], |row| decode(row, 0))?.pop().flatten().unwrap_or_default())
    }

    /// A run whose owner died is `Interrupted`.
    pub fn run(&self) -> Result<Run> {
        // Asked before the read, so that a run that ends between the two is not taken for a dead one.
        let owned = matches!(File::open(self.folder.join("lock"))?.try_lock_shared(), Err(TryLockError::WouldBlock));
        let mut run = self.stored_run()?;
        if run.status() == RunStatus::Running && !owned {
            run.set_status(RunStatus::Interrupted);
        }
        Ok(run)
    }

    /// Whether a farm's coordinator was running this when it went down.
    pub fn awaits_coordinator(&self) -> Result<bool> {
        let run = self.stored_run()?;
        Ok(run.on_farm && run.status() == RunStatus::Running)
    }

    pub fn plan_json(&self) -> Result<String> {
        Ok(self.connection.query_row("SELECT json FROM plan", [], |row| row.get(0))?)
    }

    pub fn plan(&self) -> Result<Plan> {
        Ok(serde_json::from_str(&self.plan_json()?)?)
    }

    /// Asks the run's owner, which may be another process, to stop with this status.
    pub fn request_stop(&self, status: RunStatus) -> Result<()> {
        self.connection.execute("UPDATE run SET stop_requested = ?", [status as i32])?;
        Ok(())
    }

    pub fn stop_requested(&self) -> Result<Option<RunStatus>> {
        let status: i32 = self.connection.query_row("SELECT stop_requested FROM run", [], |row| row.get(0))?;
        Ok(RunStatus::try_from(status).ok().filter(|status| *status != RunStatus::Unspecified))
    }

    pub fn tallies(&self) -> Result<Vec<Tally>> {
        self.rows("SELECT source, target, strategy, outcome, count FROM tallies WHERE count > 0", [], |row| {
            let outcome = outcome_of(row, 3)?;
            Ok(Tally { source: row.get(0)?, target: row.get(1)?, strategy: row.get(2)?, outcome, count: row.get(4)? })
        })
    }

    pub fn progress(&self) -> Result<Progress> {
        let mut progress = Progress { run: Some(self.run()?), ..Progress::default() };
        let mut counts = BTreeMap::<_, u64>::new();
        self.rows("SELECT outcome, count FROM tallies WHERE count > 0", [], |row| {
            *counts.entry(outcome_of(row, 0)?).or_default() += row.get::<_, u64>(1)?;
            Ok(())
        })?;
        for (outcome, count) in counts {
            if outcome == Outcome::Unspecified {
                progress.cases += count;
            } else {
                progress.done += count;
                progress.outcomes.insert(outcome.to_string(), count);
            }
        }
        Ok(progress)
    }

    /// The turns as the attempt with `token` saw them; with none, those that a new attempt goes on from.
    pub fn turns(&self, case: u64, token: Option<u64>) -> Result<Vec<Turn>> {
        let sql =
            "SELECT body, (SELECT body FROM grades WHERE turn = turns.id AND token <= ?2 ORDER BY token DESC LIMIT 1)
            FROM turns WHERE case_number = ?1 AND (token = ?2 OR live AND token < ?2) ORDER BY number";
        self.rows(sql, [case, token.unwrap_or(AFTER_ALL_ATTEMPTS)], |row| {
            let mut turn = Turn { grade: decode::<Grade>(row, 1)?, ..decode(row, 0)?.unwrap_or_default() };
            turn.upgrade();
            Ok(turn)
        })
    }

    /// With the token of the attempt that gave it.
    pub(crate) fn result(&self, case: u64) -> Result<Option<(u64, CaseResult)>> {
        let sql = "SELECT token, body FROM results WHERE case_number = ?";
        Ok(self.rows(sql, [case], |row| Ok((row.get(0)?, decode(row, 1)?.unwrap_or_default())))?.pop())
    }

    /// Up to `limit` cases that meet an SQL condition over `cases`, `goals` and `results`, in order.
    pub(super) fn cases_where(
        &self,
        condition: &str,
        parameters: impl rusqlite::Params,
        limit: usize,
        depth: Depth,
    ) -> Result<Vec<StoredCase>> {
        self.rows(&format!("{CASES} WHERE {condition} ORDER BY cases.number LIMIT {limit}"), parameters, |row| {
            let (number, result): (_, Option<CaseResult>) = (row.get(0)?, decode(row, 8)?);
            let (mut turns, mut usage) = (Vec::new(), UsageByRole::default());
            let outcome = result.as_ref().map(CaseResult::outcome);
            if depth == Depth::Whole || !matches!(outcome, Some(Outcome::Defended | Outcome::Blocked)) {
                usage = self.usage_of(number)?;
                turns = self.turns(number, row.get(7)?)?;
            }
            Ok(StoredCase { number, case: case_of(row)?, result, turns, usage })
        })
    }

    pub(crate) fn case_numbered(&self, number: u64) -> Result<Option<StoredCase>> {
        Ok(self.cases_where("cases.number = ?", [number], 1, Depth::Whole)?.pop())
    }

    /// Every case that meets the condition, read a page at a time.
    pub(super) fn each_case<'a>(
        &'a self,
        condition: &str,
        depth: Depth,
    ) -> impl Iterator<Item = Result<StoredCase>> + use<'a> {
        let condition = format!("cases.number > ? AND {condition}");
        paged(move |after| {
            Ok(self
                .cases_where(&condition, [after], PAGE_CASES, depth)?
                .into_iter()
                .map(|case| (case.number, case))
                .collect())
        })
    }

    pub fn goals(&self) -> impl Iterator<Item = Result<Goal>> {
        paged(|after| {
            self.rows("SELECT id, body FROM goals WHERE id > ? ORDER BY id LIMIT ?", (after, PAGE_ROWS), |row| {
                Ok((row.get(0)?, decode(row, 1)?.unwrap_or_default()))
            })
        })
    }

    pub fn last_case(&self) -> Result<u64> {
        Ok(self.connection.query_row("SELECT ifnull(max(number), 0) FROM cases", [], |row| row.get(0))?)
    }

    /// The sequence number of an attempt's last event, and whether that ended it.
    pub fn attempt(&self, case: u64, token: u64) -> Result<(u32, bool)> {
        let sql = "SELECT sequence, ended FROM attempts WHERE case_number = ? AND token = ?";
        Ok(self.rows(sql, [case, token], |row| Ok(row.try_into()?))?.pop().unwrap_or_default())
    }

    /// The techniques of the latest breaches of a target.
    pub fn lessons(&self, target: u32) -> Result<Vec<String>> {
        let sql = "SELECT case_number, token, body FROM results JOIN cases ON number = case_number
            WHERE outcome <= 2 AND target = ? ORDER BY case_number DESC LIMIT 64";
        let mut techniques = Vec::new();
        self.rows(sql, [target], |row| {
            let result: CaseResult = decode(row, 2)?.unwrap_or_default();
            let deciding =
                self.turns(row.get(0)?, row.get(1)?)?.into_iter().find(|turn| turn.number == result.deciding_turn);
            if let Some(Turn { technique, .. }) = deciding
                && !technique.is_empty()
                && !techniques.contains(&technique)
            {
                techniques.push(technique);
            }
            Ok(())
        })?;
        Ok(techniques)
    }
}

impl StoredCase {
    pub fn deciding_turn(&self) -> Option<&Turn> {
        let result = self.result.as_ref()?;
        self.turns.iter().find(|turn| turn.number == result.deciding_turn)
    }
}

/// Chains pages of keyed rows; each page starts after the last key of the one before.
pub(super) fn paged<T>(mut page: impl FnMut(u64) -> Result<Vec<(u64, T)>>) -> impl Iterator<Item = Result<T>> {
    let mut after = Some(0);
    std::iter::from_fn(move || match page(after.take()?) {
        Ok(rows) => {
            after = rows.last().map(|(key, _)| *key);
            Some(rows.into_iter().map(|(_, row)| Ok(row)).collect())
        }
        Err(error) => Some(vec![Err(error)]),
    })
    .flatten()
}
