//! Endpoints' limit state in Redis.

use std::{sync::LazyLock, time::Duration};

use async_trait::async_trait;
use data_encoding::HEXLOWER;
use redis::Script;
use sha2::{Digest, Sha256};

use super::RedisBroker;
use crate::{
    broker::BrokerError,
    broker::{Ledger, Snapshot},
};

/// With no arguments it only reads. The second key records since when this server has kept its data.
static EXCHANGE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local state = redis.call('GET', KEYS[1]) or ''
        if state == ARGV[1] then
            redis.call('SET', KEYS[1], ARGV[2], 'EX', 60)
            return false
        end
        local time = redis.call('TIME')
        local now = time[1] .. string.format('%06d', time[2])
        local since = redis.call('GETEX', KEYS[2], 'EX', 86400)
        if not since then
            since = now
            redis.call('SET', KEYS[2], now, 'EX', 86400)
        end
        return {state, now, since}",
    )
});

impl RedisBroker {
    async fn exchange(&self, endpoint: &str, swap: &[&[u8]]) -> Result<Option<Snapshot>, BrokerError> {
        // An endpoint's URL can hold a credential.
        let name = HEXLOWER.encode(&Sha256::digest(endpoint)[..16]);
        let reply = self.pools.request(Duration::ZERO, |mut redis, server| async move {
            let mut script = EXCHANGE.key(server.key(format_args!("{{limits}}:{name}")));
            script.key(server.key(format_args!("{{limits}}:since"))).arg(swap).invoke_async(&mut redis).await
        });
        let reply: Option<(Vec<u8>, u64, u64)> = reply.await?;
        Ok(reply.map(|(state, now, since)| Snapshot {
            state,
            now: Duration::from_micros(now),
            intact_for: Duration::from_micros(now.saturating_sub(since)),
        }))
    }
}

#[async_trait]
impl Ledger for RedisBroker {
    async fn read(&self, endpoint: &str) -> Result<Snapshot, BrokerError> {
        Ok(self.exchange(endpoint, &[]).await?.expect("the script gives a snapshot whenever it does not swap"))
    }

    async fn swap(&self, endpoint: &str, expected: &[u8], next: &[u8]) -> Result<Option<Snapshot>, BrokerError> {
        self.exchange(endpoint, &[expected, next]).await
    }
}
