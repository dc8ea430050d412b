//! Mailboxes as Redis lists.

use std::time::Duration;

use async_trait::async_trait;
use redis::cmd;

use super::{RedisBroker, pool::Server};
use crate::broker::{BrokerError, Mail, mail::MOST_LETTERS};

/// Frees a mailbox whose owner is gone.
const KEEP_SECONDS: u64 = 60;
const LETTERS_PER_COLLECTION: usize = 256;

fn key(server: Server, mailbox: &str) -> String {
    server.key(format_args!("mail:{mailbox}"))
}

#[async_trait]
impl Mail for RedisBroker {
    async fn post(&self, mailbox: &str, letter: Vec<u8>) -> Result<(), BrokerError> {
        let request = self.pools.request(Duration::ZERO, |mut redis, server| async move {
            let (key, mut all) = (key(server, mailbox), redis::pipe());
            all.cmd("RPUSH").arg(&key).arg(letter);
            all.cmd("LTRIM").arg(&key).arg(-(MOST_LETTERS as i64)).arg(-1);
            all.cmd("EXPIRE").arg(&key).arg(KEEP_SECONDS).exec_async(&mut redis).await
        });
        request.await
    }

    async fn collect(&self, mailbox: &str, wait: Duration) -> Result<Vec<Vec<u8>>, BrokerError> {
        // To Redis, a wait of 0 is for ever.
        let wait = wait.max(Duration::from_millis(10));
        let request = self.pools.request(wait, |mut redis, server| async move {
            let mut pop = cmd("BLMPOP");
            pop.arg(wait.as_secs_f64()).arg(1).arg(key(server, mailbox));
            pop.arg("LEFT").arg("COUNT").arg(LETTERS_PER_COLLECTION).query_async(&mut redis).await
        });
        let popped: Option<(String, Vec<Vec<u8>>)> = request.await?;
        Ok(popped.map(|(_, letters)| letters).unwrap_or_default())
    }
}
