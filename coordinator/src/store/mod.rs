//! The record: one SQLite database for each run, in a folder with the lock that says who owns the run.
//! All SQL is in this module.

mod budget;
mod change;
mod commit;
mod dispatch;
mod marks;
mod open;
mod read;
mod revisit;
mod select;
mod sources;
#[cfg(test)]
mod tests;
mod trials;
mod writer;

pub(crate) use budget::is_budget_refusal;
pub use change::Change;
pub use dispatch::{AFTER_ALL_ATTEMPTS, first_token};
pub(crate) use marks::{MarkTable, Whose};
pub use read::{Depth, PAGE_CASES, Record, StoredCase, Tally};
pub use select::{BREACHES, Selection};
pub(crate) use select::{Breach, Lead};
pub use sources::Generation;
pub use writer::Writer;

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("there is no run `{0}`; `redfarm runs` lists them")]
    NoSuchRun(String),
    #[error("there are no runs yet")]
    NoRuns,
    #[error("run {0} is still running")]
    Owned(String),
    #[error("the record was written by a newer redfarm (format {0}); upgrade to read it")]
    Newer(usize),
    #[error("the record cannot be read or written: {0}")]
    Sqlite(#[from] rusqlite::Error),
    #[error("the record cannot be upgraded: {0}")]
    Migration(#[from] rusqlite_migration::Error),
    #[error("the record is damaged: {0}")]
    Message(#[from] prost::DecodeError),
    #[error("the record is damaged: {0}")]
    Json(#[from] serde_json::Error),
    #[error("the state folder cannot be used: {0}")]
    Io(#[from] io::Error),
    #[error("the marks in {} cannot be used: {cause}. Restore the file, or move it away and `triage import` them", path.display())]
    Marks { path: PathBuf, cause: String },
    #[error("the record's writer has stopped")]
    WriterGone,
}

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

/// The state folder.
#[derive(Clone, Debug)]
pub struct Store {
    home: PathBuf,
}

/// Held by the one process that may write a run. The system frees it when that process dies.
#[derive(Debug)]
pub struct Ownership {
    _lock: File,
}

impl Store {
    pub fn open(home: &Path) -> Result<Self> {
        let store = Self { home: home.into() };
        let mut folder = fs::DirBuilder::new();
        // Records hold whatever the target leaked.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.recursive(true).create(store.runs())?;
        Ok(store)
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    fn runs(&self) -> PathBuf {
        self.home.join("runs")
    }

    fn folder(&self, id: &str) -> Result<PathBuf> {
        let well_formed = !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        let folder = self.runs().join(id);
        if well_formed && folder.is_dir() { Ok(folder) } else { Err(StoreError::NoSuchRun(id.into())) }
    }

    /// How the id of a run that is made at this time starts.
    pub fn id_prefix(time: jiff::Timestamp) -> String {
        format!("{}-{:03}", time.strftime("%Y%m%d-%H%M%S"), time.subsec_millisecond())
    }

    /// Makes the folder of a new run. Ids sort by time.
    pub fn create(&self) -> Result<(String, Ownership)> {
        let id = format!("{}{:03x}", Self::id_prefix(jiff::Timestamp::now()), fastrand::u16(..0x1000));
        fs::create_dir(self.runs().join(&id))?;
        let ownership = self.own(&id)?;
        Ok((id, ownership))
    }

    /// The runs that were submitted whole, latest first.
    pub fn ids(&self) -> Result<Vec<String>> {
        let mut ids = Vec::new();
        for entry in fs::read_dir(self.runs())? {
            let entry = entry?;
            if entry.path().join(SUBMITTED).exists() {
                ids.extend(entry.file_name().into_string());
            }
        }
        ids.sort_by(|a, b| b.cmp(a));
        Ok(ids)
    }

    pub fn mark_submitted(&self, id: &str) -> Result<()> {
        let folder = self.folder(id)?;
        File::create(folder.join(SUBMITTED))?;
        #[cfg(unix)]
        File::open(folder)?.sync_all()?;
        Ok(())
    }

    /// The run that `id` names; the latest if it is empty.
    pub fn resolve(&self, id: &str) -> Result<String> {
        match id {
            "" => self.ids()?.into_iter().next().ok_or(StoreError::NoRuns),
            id if self.folder(id)?.join(SUBMITTED).exists() => Ok(id.into()),
            id => Err(StoreError::NoSuchRun(id.into())),
        }
    }

    pub fn own(&self, id: &str) -> Result<Ownership> {
        let lock = File::create(self.folder(id)?.join("lock"))?;
        // A reader that asks whether the run is owned holds the lock for an instant.
        for _ in 0..20 {
            match lock.try_lock() {
                Ok(()) => return Ok(Ownership { _lock: lock }),
                Err(TryLockError::WouldBlock) => std::thread::sleep(std::time::Duration::from_millis(5)),
                Err(TryLockError::Error(error)) => return Err(error.into()),
            }
        }
        Err(StoreError::Owned(id.into()))
    }

    /// Opens a run's record; an empty `id` means the latest run.
    pub fn record(&self, id: &str) -> Result<Record> {
        let id = if id.is_empty() { &self.resolve(id)? } else { id };
        Record::open(&self.folder(id)?)
    }

    /// Reads a run's record off the async threads.
    pub async fn read<T, F>(&self, id: &str, job: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnOnce(&Record) -> Result<T> + Send + 'static,
    {
        let (store, id) = (self.clone(), id.to_owned());
        let reading = tokio::task::spawn_blocking(move || job(&store.record(&store.resolve(&id)?)?));
        reading.await.map_err(io::Error::other)?
    }

    pub fn delete(&self, id: &str, _: Ownership) -> Result<()> {
        Ok(fs::remove_dir_all(self.folder(id)?)?)
    }
}

const SUBMITTED: &str = "submitted";
