//! Sees what an agent does: through a tap before its model, or in the spans that it exports.
//!
//! A tap and a receiver are services with a mailbox in the broker. A worker opens a turn there before it sends the
//! message, and closes it after the reply, which gives it all that was seen. On a laptop the worker starts the services
//! itself; on a farm they are processes of their own.

mod guard;
mod keys;
mod line;
mod local;
mod merge;
mod onlooker;
mod service;
mod tap;
mod traces;

pub(crate) use keys::{KEY_NAME, keys_in};
pub(crate) use line::{Line, Switchboard, WatchedTurn, unknown};
pub(crate) mod untied;

pub use local::{admit_scans, start_tap};
pub(crate) use merge::{add_calls_in_state, add_sightings};
pub use onlooker::Onlooker;
pub use service::{Service, serve_mailbox};
pub use tap::{TAP_TOKEN, Tap, how_to_reach, tap_mailbox};
pub(crate) use tap::{fixed_sentences, terms};
pub use traces::{RECEIVER_MAILBOX, Receiver, TRACES_TOKEN};
