//! `triage.db`, which keeps the marks of every project in a state folder.

use super::{Mark, upgrade};
use crate::project::Project;
use crate::store::{Result, Store, StoreError};
use rusqlite::{Connection, TransactionBehavior};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

/// Append-only. A mark holds for the configs in its `folder`, and an `imported` one also for the runs that were started
/// there. One with no folder holds for all.
const SCHEMA: &str = "CREATE TABLE IF NOT EXISTS marks (folder TEXT, json TEXT NOT NULL) STRICT;
    ALTER TABLE marks ADD COLUMN imported INTEGER NOT NULL DEFAULT 0;
    PRAGMA user_version = 1";
const VERSION: usize = 1;

fn path(store: &Store) -> PathBuf {
    store.home().join("triage.db")
}

fn with_database<T>(store: &Store, job: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
    let done = open(store).and_then(|mut connection| job(&mut connection));
    done.map_err(|error| {
        let cause = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
        StoreError::Marks { path: path(store), cause }
    })
}

fn open(store: &Store) -> Result<Connection> {
    let mut connection = Connection::open(path(store))?;
    connection.busy_timeout(Duration::from_secs(60))?;
    let version = |connection: &Connection| connection.pragma_query_value(None, "user_version", |row| row.get(0));
    match version(&connection)? {
        VERSION => {}
        0 => {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            // Another process may have come first.
            if version(&transaction)? == 0 {
                transaction.execute_batch(SCHEMA)?;
                upgrade::tie_marks_to_their_runs(store, &transaction)?;
            }
            transaction.commit()?;
        }
        newer => return Err(StoreError::Newer(newer)),
    }
    Ok(connection)
}

pub(super) fn insert(connection: &Connection, folder: Option<&str>, imported: bool, mark: &Mark) -> Result<()> {
    connection.execute("INSERT INTO marks VALUES (?, ?, ?)", (folder, serde_json::to_string(mark)?, imported))?;
    Ok(())
}

/// The marks that meet an SQL condition, oldest row first, each with its folder.
pub(super) fn select(
    connection: &Connection,
    condition: &str,
    parameters: impl rusqlite::Params,
) -> Result<Vec<(Option<String>, Mark)>> {
    let mut statement =
        connection.prepare(&format!("SELECT folder, json FROM marks WHERE {condition} ORDER BY rowid"))?;
    let read = |row: &rusqlite::Row| Ok((row.get(0)?, serde_json::from_str(&row.get::<_, String>(1)?)?));
    statement.query_and_then(parameters, read)?.collect()
}

pub fn add(store: &Store, project: &Project, mark: &Mark) -> Result<()> {
    with_database(store, |connection| insert(connection, Some(&project.folder), false, mark))
}

/// Stores a file's marks for the project in `folder`, or with none, for all.
pub fn import(store: &Store, folder: Option<&str>, marks: &[Mark]) -> Result<()> {
    with_database(store, |connection| {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let mut known: BTreeMap<String, Vec<Mark>> = BTreeMap::new();
        for (_, mark) in select(&transaction, "TRUE", [])? {
            known.entry(mark.finding.clone()).or_default().push(mark);
        }
        for mark in marks {
            // A file from an earlier version must not widen a mark that is known better here.
            let mut forms = Vec::new();
            for stored in known.get(&mark.finding).into_iter().flatten().filter(|stored| stored.refines(mark)) {
                let form =
                    Mark { finding_key: stored.finding_key.clone(), proofs: stored.proofs.clone(), ..mark.clone() };
                forms.extend((!forms.contains(&form)).then_some(form));
            }
            for form in if forms.is_empty() { std::slice::from_ref(mark) } else { &forms } {
                insert(&transaction, folder, true, form)?;
            }
        }
        Ok(transaction.commit()?)
    })
}

/// The newest of a project's marks under each key, expired or not.
pub fn latest(store: &Store, project: &Project) -> Result<BTreeMap<String, Mark>> {
    let mut marks: BTreeMap<String, Mark> = BTreeMap::new();
    if !path(store).exists() {
        return Ok(marks);
    }
    let (holds, folders) =
        ("folder IS NULL OR folder = ? OR imported AND folder = ?", [&project.folder, &project.started_in]);
    for (_, mark) in with_database(store, |connection| select(connection, holds, folders))? {
        if marks.get(mark.key()).is_none_or(|earlier| earlier.time() <= mark.time()) {
            marks.insert(mark.key().into(), mark);
        }
    }
    Ok(marks)
}

/// Fails if the marks cannot be read, so that no run is paid for whose gate would lack them.
pub async fn verify(store: &Store) -> Result<()> {
    let store = store.clone();
    let read = move || with_database(&store, |connection| select(connection, "TRUE", []).map(drop));
    tokio::task::spawn_blocking(read).await.map_err(std::io::Error::other)?
}
