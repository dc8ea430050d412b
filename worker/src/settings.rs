//! What a worker is started with.

use redfarm_common::provider::Allowance;
use std::path::PathBuf;
use std::time::Duration;

pub struct Settings {
    /// The most tasks in flight.
    pub slots: u32,
    pub allowance: Allowance,
    /// Values for variables, ahead of the process's own.
    pub literals: Vec<(String, String)>,
    /// Variables that child processes get besides the process's own.
    pub inherited: Vec<(String, String)>,
    /// How long a worker that is told to leave goes on with its cases.
    pub grace: Duration,
    /// The user's `REDFARM_HOME`, if the worker is to start taps and receivers itself, or join that user's standing tap.
    pub home: Option<PathBuf>,
}
