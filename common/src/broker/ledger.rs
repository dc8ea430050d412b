//! Where workers keep what they know of each endpoint's limits.

use super::BrokerError;
use async_trait::async_trait;
use std::time::Duration;

/// Stores each endpoint's state, which it does not interpret.
#[async_trait]
pub trait Ledger: Send + Sync {
    async fn read(&self, endpoint: &str) -> Result<Snapshot, BrokerError>;

    /// Stores `next` if the state still equals `expected`. Otherwise returns what is there now.
    async fn swap(&self, endpoint: &str, expected: &[u8], next: &[u8]) -> Result<Option<Snapshot>, BrokerError>;
}

#[derive(Debug)]
pub struct Snapshot {
    /// Empty for an unknown endpoint.
    pub state: Vec<u8>,
    /// The ledger's clock, which all workers go by.
    pub now: Duration,
    /// How long the ledger is known to have lost nothing.
    pub intact_for: Duration,
}
