//! The worker: claims tasks, and generates, attacks and grades.
//!
//! The way from a task to a verdict goes down this list, and a module imports only from those below it.
//!
//! | module | job |
//! |---|---|
//! | `queue` | enlists with the coordinator, claims tasks and keeps their leases |
//! | `tasks` | what each kind of task does |
//! | `attack` | runs an attacker's search, which chooses the next message, or replays recorded turns |
//! | `steps` | changes a message: transforms, rewrites, scripts and speech |
//! | `conversation` | sends a turn, records it and has it graded |
//! | `run` | what is prepared once for a run, and one attempt at a task within its limits and budget |
//! | `watch` | the tap and the receiver of traces, and a worker's talk with them |
//! | `grade` | detectors, the judge and the proof of a pass |
//! | `ask` | asks a model for JSON |
//! | `client` | calls targets and models |
//! | `transform`, `script`, `text`, `recall`, `settings` | text transforms, the JavaScript engine, reading a model's text, the questions that try a second turn, a worker's settings |

pub mod ask;
mod attack;
pub mod client;
mod conversation;
pub mod grade;
mod queue;
pub mod recall;
mod run;
pub mod script;
mod settings;
mod steps;
mod tasks;
mod text;
pub mod transform;
pub mod watch;

pub use queue::Worker;
pub use settings::Settings;
pub use text::{reasoning::without_reasoning, refusal::looks_like_refusal};
