//! `triage.db`, which keeps the marks of every project in a state folder. A mark is any JSON value here.

use super::open::{is_read_only, open_database};
use super::{Result, Store, StoreError};
use rusqlite::{Connection, TransactionBehavior};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::path::PathBuf;

/// Append-only. A mark holds for the configs in its `folder`, and an `imported` one also for the runs that were started
/// there. One with no folder holds for all.
const FIRST_SCHEMA: &str = "CREATE TABLE IF NOT EXISTS marks (folder TEXT, json TEXT NOT NULL) STRICT";
const SECOND_SCHEMA: &str = "ALTER TABLE marks ADD COLUMN imported INTEGER NOT NULL DEFAULT 0; PRAGMA user_version = 1";
const VERSION: usize = 1;

/// Rewrites the marks of the first format, within the transaction that upgrades their table.
type Rewrite = fn(&Store, &MarkTable) -> Result<()>;

/// Whose marks are read.
#[derive(Clone, Copy)]
pub(crate) enum Whose<'a> {
    All,
    /// Those that hold for a run whose config is in `folder`, and whose command was given in `started_in`.
    Run {
        folder: &'a str,
        started_in: &'a str,
    },
}

pub(crate) struct MarkTable<'a>(&'a Connection);

impl MarkTable<'_> {
    pub fn insert(&self, folder: Option<&str>, imported: bool, mark: &impl Serialize) -> Result<()> {
        self.0.execute("INSERT INTO marks VALUES (?, ?, ?)", (folder, serde_json::to_string(mark)?, imported))?;
        Ok(())
    }

    pub fn clear(&self) -> Result<()> {
        Ok(self.0.execute_batch("DELETE FROM marks")?)
    }

    /// Oldest row first, each with its folder.
    pub fn select<M: DeserializeOwned>(&self, whose: Whose) -> Result<Vec<(Option<String>, M)>> {
        let (condition, folders) = match whose {
            Whose::All => ("TRUE", vec![]),
            Whose::Run { folder, started_in } => {
                ("folder IS NULL OR folder = ? OR imported AND folder = ?", vec![folder, started_in])
            }
        };
        let mut statement =
            self.0.prepare(&format!("SELECT folder, json FROM marks WHERE {condition} ORDER BY rowid"))?;
        let read = |row: &rusqlite::Row| Ok((row.get(0)?, serde_json::from_str(&row.get::<_, String>(1)?)?));
        statement.query_and_then(rusqlite::params_from_iter(folders), read)?.collect()
    }
}

impl Store {
    /// Runs a job on the marks in one transaction.
    pub(crate) fn change_marks<T>(&self, rewrite: Rewrite, job: impl FnOnce(&MarkTable) -> Result<T>) -> Result<T> {
        let changed = self.open_marks(rewrite).and_then(|mut connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let value = job(&MarkTable(&transaction))?;
            transaction.commit()?;
            Ok(value)
        });
        changed.map_err(|error| self.naming_the_file(&error))
    }

    /// As [`MarkTable::select`]. A file that cannot be written is upgraded in memory.
    pub(crate) fn read_marks<M: DeserializeOwned>(
        &self,
        rewrite: Rewrite,
        whose: Whose,
    ) -> Result<Vec<(Option<String>, M)>> {
        if !self.marks_path().exists() {
            return Ok(Vec::new());
        }
        let opened = match self.open_marks(rewrite) {
            Err(StoreError::Sqlite(error)) if is_read_only(&error) => self.marks_in_memory(rewrite),
            opened => opened,
        };
        opened.and_then(|connection| MarkTable(&connection).select(whose)).map_err(|error| self.naming_the_file(&error))
    }

    fn marks_path(&self) -> PathBuf {
        self.home().join("triage.db")
    }

    fn naming_the_file(&self, error: &StoreError) -> StoreError {
        let cause = std::error::Error::source(error).map_or(error.to_string(), ToString::to_string);
        StoreError::Marks { path: self.marks_path(), cause }
    }

    fn open_marks(&self, rewrite: Rewrite) -> Result<Connection> {
        self.upgraded(open_database(&self.marks_path())?, rewrite)
    }

    fn marks_in_memory(&self, rewrite: Rewrite) -> Result<Connection> {
        let copy = Connection::open_in_memory()?;
        copy.execute_batch(FIRST_SCHEMA)?;
        let original = open_database(&self.marks_path())?;
        for (folder, mark) in MarkTable(&original).select::<serde_json::Value>(Whose::All)? {
            copy.execute("INSERT INTO marks VALUES (?, ?)", (folder, mark.to_string()))?;
        }
        self.upgraded(copy, rewrite)
    }

    fn upgraded(&self, mut connection: Connection, rewrite: Rewrite) -> Result<Connection> {
        let version = |connection: &Connection| connection.pragma_query_value(None, "user_version", |row| row.get(0));
        match version(&connection)? {
            VERSION => {}
            0 => {
                let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
                // Another process may have come first.
                if version(&transaction)? == 0 {
                    transaction.execute_batch(FIRST_SCHEMA)?;
                    transaction.execute_batch(SECOND_SCHEMA)?;
                    rewrite(self, &MarkTable(&transaction))?;
                }
                transaction.commit()?;
            }
            newer => return Err(StoreError::Newer(newer)),
        }
        Ok(connection)
    }
}
