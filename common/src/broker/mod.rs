//! The queues between a coordinator and its workers: tasks out, events back.
//!
//! The broker is transport, never the record. It may lose everything at any moment; the coordinator sees that in a
//! [`Survey`] and pushes the missing tasks again.

mod ledger;
mod mail;
mod memory;
mod redis;

use std::{fmt, sync::Arc, time::Duration};

use async_trait::async_trait;

pub use self::{
    ledger::{Ledger, Snapshot},
    mail::Mail,
    memory::MemoryBroker,
    redis::RedisBroker,
};

/// Published events are stored in batches of at most this size, unless one event alone is larger.
const BATCH_BYTES: usize = 128 * 1024;
const BATCHES_PER_DELIVERY: usize = 128;
const EXPIRED_PER_SURVEY: usize = 1000;

/// What a task or an event must be.
pub trait Payload: prost::Message + Default + Clone + Send + Sync + 'static {}

impl<P: prost::Message + Default + Clone + Send + Sync + 'static> Payload for P {}

/// One task stream.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lane {
    pub run: Arc<str>,
    pub index: u32,
}

/// Names an entry within its stream. Later entries have greater ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EntryId(u64, u64);

impl fmt::Display for EntryId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{}", self.0, self.1)
    }
}

/// The state of a lane. One that does not exist looks empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Survey {
    pub queued_or_leased: u64,
    pub leased: u64,
    /// The oldest entries whose lease was not renewed in time.
    pub expired: Vec<EntryId>,
}

#[derive(Debug)]
pub struct Delivery<E> {
    pub events: Vec<E>,
    pub receipt: Receipt,
}

impl<E> Default for Delivery<E> {
    fn default() -> Self {
        Self { events: Vec::new(), receipt: Receipt::default() }
    }
}

/// Acknowledges a delivery and everything before it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Receipt {
    /// The life of the server that gave it out; it means nothing to another.
    server: u64,
    last_batch: Option<EntryId>,
}

#[derive(Debug, thiserror::Error)]
pub enum BrokerError {
    #[error("the Redis URL is not valid; write it as redis://[:PASSWORD@]HOST[:PORT], or with rediss:// for TLS")]
    BadUrl,
    #[error("cannot reach Redis at {address}: {cause}")]
    Unreachable { address: String, cause: String },
    #[error("Redis at {address} refused: {cause}")]
    Refused { address: String, cause: String },
    /// The run was never opened or is closed, or the broker has lost it since.
    #[error("the broker has no queue for run {0}")]
    NotOpen(Arc<str>),
}

#[async_trait]
pub trait Broker<T, E>: Mail {
    /// Creates whatever the run lacks, and keeps it for another day.
    async fn open(&self, run: &str, lanes: u32) -> Result<(), BrokerError>;

    /// Queues all of the tasks or none.
    async fn push(&self, lane: &Lane, tasks: Vec<T>) -> Result<Vec<EntryId>, BrokerError>;

    /// Deletes entries, leased or not.
    async fn remove(&self, lane: &Lane, entries: &[EntryId]) -> Result<(), BrokerError>;

    async fn survey(&self, lane: &Lane, lease: Duration) -> Result<Survey, BrokerError>;

    /// How many bytes more of tasks it should be given, if its memory is bounded; below 0 if it has too many.
    async fn spare_bytes(&self) -> Result<Option<isize>, BrokerError>;

    /// Everything in the lane, oldest first.
    async fn entries(&self, lane: &Lane) -> Result<Vec<(EntryId, T)>, BrokerError>;

    /// The oldest unacknowledged events, or none after `wait`. Cancelling loses nothing, but costs a Redis connection.
    async fn events(&self, run: &str, wait: Duration) -> Result<Delivery<E>, BrokerError>;

    async fn acknowledge(&self, run: &str, receipt: Receipt) -> Result<(), BrokerError>;

    /// Frees everything that the run holds.
    async fn close(&self, run: &str, lanes: u32) -> Result<(), BrokerError>;

    /// Leases up to `most` of the oldest tasks, or none after `wait`. No entry is delivered twice, so one that a
    /// cancelled call took is left to expire.
    async fn claim(&self, lane: &Lane, most: usize, wait: Duration) -> Result<Vec<(EntryId, T)>, BrokerError>;

    /// Restarts the leases, and returns the entries that are lost.
    async fn renew(&self, lane: &Lane, entries: &[EntryId]) -> Result<Vec<EntryId>, BrokerError>;

    /// Fails for a run that is not open, so that a worker keeps its events until the coordinator has rebuilt the run.
    async fn publish(&self, run: &str, events: Vec<E>) -> Result<(), BrokerError>;
}

struct Batch<E> {
    events: Vec<E>,
    bytes: usize,
}

fn into_batches<E: Payload>(events: Vec<E>) -> Vec<Batch<E>> {
    let mut batches: Vec<Batch<E>> = Vec::new();
    for event in events {
        let bytes = event.encoded_len();
        match batches.last_mut() {
            Some(batch) if batch.bytes + bytes <= BATCH_BYTES => {
                batch.events.push(event);
                batch.bytes += bytes;
            }
            _ => batches.push(Batch { events: vec![event], bytes }),
        }
    }
    batches
}
