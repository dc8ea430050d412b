//! The worker: claims tasks, and generates, attacks and grades.

pub mod answer;
mod attack;
mod attempt;
mod case;
mod check;
pub mod client;
mod conversation;
mod evidence;
mod generate;
pub mod grade;
mod metrics;
mod outbox;
mod prompt;
mod purse;
mod scan;
pub mod script;
mod setup;
mod shift;
mod trace;
pub mod transform;
mod waits;
mod worker;

pub use worker::{Settings, Worker};
