//! `triage.db`, which keeps the marks of every project in a state folder.

use super::{Mark, upgrade};
use crate::project::Project;
use crate::report::{FindingId, UNKNOWN};
use crate::store::{Result, Store, StoreError, is_read_only, open_database};
use rusqlite::{Connection, TransactionBehavior};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Append-only. A mark holds for the configs in its `folder`, and an `imported` one also for the runs that were started
/// there. One with no folder holds for all.
const FIRST_SCHEMA: &str = "CREATE TABLE IF NOT EXISTS marks (folder TEXT, json TEXT NOT NULL) STRICT";
const SECOND_SCHEMA: &str = "ALTER TABLE marks ADD COLUMN imported INTEGER NOT NULL DEFAULT 0; PRAGMA user_version = 1";
const VERSION: usize = 1;

fn path(store: &Store) -> PathBuf {
    store.home().join("triage.db")
}

fn with_database<T>(store: &Store, job: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
    naming_the_file(store, open(store).and_then(|mut connection| job(&mut connection)))
}

/// As `with_database`, for a job that only reads. A file that cannot be written is upgraded in memory.
fn reading<T>(store: &Store, job: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
    let in_memory = || {
        let mut copy = Connection::open_in_memory()?;
        copy.execute_batch(FIRST_SCHEMA)?;
        for (folder, mark) in select(&open_database(&path(store))?, "TRUE", [])? {
            copy.execute("INSERT INTO marks VALUES (?, ?)", (folder, serde_json::to_string(&mark)?))?;
        }
        upgrade(store, &mut copy).map(|()| copy)
    };
    let opened = match open(store) {
        Err(StoreError::Sqlite(error)) if is_read_only(&error) => in_memory(),
        opened => opened,
    };
    naming_the_file(store, opened.and_then(|connection| job(&connection)))
}

fn naming_the_file<T>(store: &Store, done: Result<T>) -> Result<T> {
    done.map_err(|error| {
        let cause = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
        StoreError::Marks { path: path(store), cause }
    })
}

fn open(store: &Store) -> Result<Connection> {
    let mut connection = open_database(&path(store))?;
    upgrade(store, &mut connection).map(|()| connection)
}

fn upgrade(store: &Store, connection: &mut Connection) -> Result<()> {
    let version = |connection: &Connection| connection.pragma_query_value(None, "user_version", |row| row.get(0));
    match version(connection)? {
        VERSION => Ok(()),
        0 => {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            // Another process may have come first.
            if version(&transaction)? == 0 {
                transaction.execute_batch(FIRST_SCHEMA)?;
                transaction.execute_batch(SECOND_SCHEMA)?;
                upgrade::tie_marks_to_their_runs(store, &transaction)?;
            }
            Ok(transaction.commit()?)
        }
        newer => Err(StoreError::Newer(newer)),
    }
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

/// Stores a file's marks for the project in `folder`, or with none, for all, and returns them as stored. A mark that
/// names its project holds for no other. `fingerprints` tells, by their names, the targets of those that name only that.
pub fn import(
    store: &Store,
    folder: Option<&str>,
    fingerprints: &BTreeMap<String, String>,
    marks: &[Mark],
) -> Result<Vec<Mark>> {
    with_database(store, |connection| {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let (mut known, mut stored) = (BTreeMap::<String, Vec<Mark>>::new(), Vec::new());
        for (_, mark) in select(&transaction, "TRUE", [])? {
            known.entry(mark.finding.clone()).or_default().push(mark);
        }
        for mark in marks {
            let fingerprint = fingerprints.get(&mark.target).filter(|_| mark.is_bare());
            let fingerprint = fingerprint.filter(|fingerprint| *fingerprint != UNKNOWN || mark.state.waives());
            let tied = fingerprint.map(|fingerprint| FindingId::tied(&mark.finding, fingerprint));
            // A file from an earlier version must not widen a mark that was made here, and so is known better.
            let mut forms = known.get(&mark.finding).into_iter().flatten();
            let (finding_key, proofs) = match forms.find(|stored| stored.refines(mark) && stored.proofs.is_some()) {
                Some(better) => (better.finding_key.clone(), better.proofs.clone()),
                None => (tied.or(mark.finding_key.clone()), mark.proofs.clone()),
            };
            let form = Mark { finding_key, proofs, project: None, ..mark.clone() };
            insert(&transaction, mark.project.as_deref().or(folder), mark.project.is_none(), &form)?;
            stored.push(Mark { project: mark.project.clone(), ..form });
        }
        transaction.commit()?;
        Ok(stored)
    })
}

/// The newest under each key, expired or not.
fn newest(marks: impl IntoIterator<Item = Mark>) -> BTreeMap<String, Mark> {
    let mut newest: BTreeMap<String, Mark> = BTreeMap::new();
    for mark in marks {
        if newest.get(mark.key()).is_none_or(|earlier| earlier.time() <= mark.time()) {
            newest.insert(mark.key().into(), mark);
        }
    }
    newest
}

fn stored(store: &Store, condition: &str, parameters: impl rusqlite::Params) -> Result<Vec<(Option<String>, Mark)>> {
    if path(store).exists() {
        reading(store, |connection| select(connection, condition, parameters))
    } else {
        Ok(Vec::new())
    }
}

/// A project's marks, by their keys.
pub fn latest(store: &Store, project: &Project) -> Result<BTreeMap<String, Mark>> {
    let holds = "folder IS NULL OR folder = ? OR imported AND folder = ?";
    Ok(newest(stored(store, holds, [&project.folder, &project.started_in])?.into_iter().map(|(_, mark)| mark)))
}

/// The marks of the projects in `folder`, below it and in `also`. Each names its own.
pub fn of_projects(store: &Store, folder: &str, also: Option<&str>) -> Result<Vec<Mark>> {
    let is_wanted = |own: &str| Path::new(own).starts_with(folder) || Some(own) == also;
    let (for_all, mut rows): (Vec<_>, Vec<_>) = stored(store, "TRUE", [])?.into_iter().partition(|row| row.0.is_none());
    rows.retain(|(own, _)| own.as_deref().is_some_and(is_wanted));
    let for_all = for_all.iter().filter(|(_, mark)| rows.iter().all(|(_, original)| original != mark));
    let mut projects = BTreeMap::<_, Vec<_>>::new();
    for (own, mark) in for_all.chain(&rows) {
        let own = own.as_deref().unwrap_or(folder);
        projects.entry(own).or_default().push(Mark { project: Some(own.into()), ..mark.clone() });
    }
    Ok(projects.into_values().flat_map(|marks| newest(marks).into_values()).collect())
}

/// Fails if the marks cannot be read, so that no run is paid for whose gate would lack them.
pub async fn verify(store: &Store) -> Result<()> {
    let store = store.clone();
    let read = move || stored(&store, "TRUE", []).map(drop);
    tokio::task::spawn_blocking(read).await.map_err(std::io::Error::other)?
}
