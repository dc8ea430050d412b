//! Mailboxes, through which workers talk to taps and to receivers of traces.

use super::BrokerError;
use async_trait::async_trait;
use std::time::Duration;

/// A mailbox that nobody empties keeps only its latest letters.
pub(super) const MOST_LETTERS: usize = 20_000;

/// Carries letters, which it does not interpret. It may lose them, so a sender waits only so long for a reply.
#[async_trait]
pub trait Mail: Send + Sync {
    /// Adds a letter to a mailbox, which need not exist.
    async fn post(&self, mailbox: &str, letter: Vec<u8>) -> Result<(), BrokerError>;

    /// Takes the oldest letters out, or none after `wait`.
    async fn collect(&self, mailbox: &str, wait: Duration) -> Result<Vec<Vec<u8>>, BrokerError>;
}
