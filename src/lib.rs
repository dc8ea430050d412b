//! Tests an LLM application for weaknesses before it ships. Use it only on systems that you may test.
//!
//! The `redfarm` command is built on this library. A scan takes four steps:
//!
//! 1. [`load::load`] reads a config and the files that it names. Its [`Plan`] says what a run would do.
//! 2. [`Service::start`] starts the run, in this process or on a farm.
//! 3. [`Service::events`] follows it until it ends.
//! 4. [`Service::findings`], [`Service::gate`] and [`Service::render`] read the results.
//!
//! `examples/scan.rs` does all four. The library prints nothing and never exits: warnings are values, in
//! [`Loaded::warnings`], [`RunEvent::Warning`] and [`Notice`]. It needs a Tokio runtime.

pub mod demo;
pub mod description;
pub mod environment;
mod events;
pub mod files;
pub mod first_questions;
pub mod init;
pub mod judge_eval;
pub mod load;
pub mod marks_file;
pub mod probe;
pub mod project;
mod results;
pub mod resume;
pub mod retest;
pub mod revisit;
mod scan;
pub mod service;

pub use events::RunEvent;
pub use load::{Loaded, Overrides};
pub use redfarm_common::catalogue::Severity;
pub use redfarm_common::plan::Plan;
pub use redfarm_coordinator::report::{Diff, Sighting};
pub use redfarm_coordinator::store::Store;
pub use redfarm_proto::{GateReply, Outcome, Progress, RenderRequest, Run, RunStatus, Scope};
pub use results::require_checked;
pub use scan::StartOptions;
pub use service::{Notice, Service};
