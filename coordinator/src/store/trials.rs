//! The judges' trials, each kept for a week in a file of its own.

use super::{Result, Store};
use prost::Message;
use redfarm_proto::Trial;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);

impl Store {
    fn trial_path(&self, key: u64) -> PathBuf {
        self.home().join("trials").join(format!("{key:016x}"))
    }

    /// `None` if it is too old or cannot be read.
    pub fn trial(&self, key: u64) -> Option<Trial> {
        let path = self.trial_path(key);
        let age = fs::metadata(&path).ok()?.modified().ok()?.elapsed().ok()?;
        Trial::decode(&*fs::read(path).ok()?).ok().filter(|trial| age < KEPT_FOR && trial.cases > 0)
    }

    pub fn keep_trial(&self, key: u64, trial: Trial) -> Result<()> {
        let path = self.trial_path(key);
        fs::create_dir_all(self.home().join("trials"))?;
        // Half a trial would read as one with no slips.
        let draft = path.with_extension(fastrand::u32(..).to_string());
        fs::write(&draft, trial.encode_to_vec())?;
        Ok(fs::rename(draft, path)?)
    }
}
