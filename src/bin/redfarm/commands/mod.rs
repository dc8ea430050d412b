//! What each command does.

pub mod agents;
pub mod diff;
pub mod farm;
pub mod init;
pub mod judge_eval;
pub mod list;
pub mod plan;
pub mod replay;
pub mod report;
pub mod revisit;
pub mod runs;
pub mod scan;
pub mod schema;
pub mod show;
pub mod triage;
pub mod view;
