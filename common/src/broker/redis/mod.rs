//! The broker of a farm, on Redis streams. It uses only commands that Redis 7.0 has.
//!
//! All workers read as one consumer: no entry is delivered twice, so it never matters who holds it. Events need no
//! group, since a run has one reader, which deletes them once they are committed.

mod ledger;
mod mail;
mod pool;
mod wire;

use std::{
    collections::HashSet,
    sync::{Arc, LazyLock},
    time::Duration,
};

use async_trait::async_trait;
use redis::{Cmd, InfoDict, RedisResult, Script, cmd};
use tokio::time::{Instant, sleep};

use self::{
    pool::{Pools, Server},
    wire::{Read, decode_events, decode_tasks, encode_events},
};
use super::Ledger;
use super::{
    BATCHES_PER_DELIVERY, Broker, BrokerError, Delivery, EXPIRED_PER_SURVEY, EntryId, Lane, Payload, Receipt, Survey,
    into_batches,
};

const GROUP: &str = "workers";
const CONSUMER: &str = "worker";
/// Frees the streams of a coordinator that never came back.
const KEEP_SECONDS: u64 = 24 * 60 * 60;

static OPEN: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "for _, key in ipairs(KEYS) do
            if redis.call('EXISTS', key) == 0 then redis.call('XGROUP', 'CREATE', key, ARGV[1], 0, 'MKSTREAM') end
            redis.call('EXPIRE', key, ARGV[2])
        end",
    )
});

/// A script, so that a blocked reader wakes to all the entries and not only the first.
static APPEND: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "if redis.call('EXISTS', KEYS[1]) == 0 then return false end
        local ids = {}
        for index, body in ipairs(ARGV) do ids[index] = redis.call('XADD', KEYS[1], '*', 'b', body) end
        return ids",
    )
});

static SURVEY: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local length = redis.call('XLEN', KEYS[1])
        if length == 0 then return {0, 0, {}} end
        local expired = redis.call('XPENDING', KEYS[1], ARGV[1], 'IDLE', ARGV[2], '-', '+', ARGV[3])
        for index, entry in ipairs(expired) do expired[index] = entry[1] end
        return {length, redis.call('XPENDING', KEYS[1], ARGV[1])[1], expired}",
    )
});

#[derive(Clone)]
pub struct RedisBroker {
    pools: Arc<Pools>,
}

impl RedisBroker {
    /// Fails if Redis cannot be used now. Later outages fail single calls, and the broker reconnects by itself.
    pub async fn connect(url: &str) -> Result<Self, BrokerError> {
        let broker = Self { pools: Arc::new(Pools::connect(url).await?) };
        // Starts a new server's `intact_for` clock now, so that the first run need not wait for it.
        broker.read("").await?;
        Ok(broker)
    }

    async fn append(
        &self,
        key: impl FnOnce(Server) -> String,
        bodies: Vec<Vec<u8>>,
    ) -> Result<Option<Vec<EntryId>>, BrokerError> {
        let request = self.pools.request(Duration::ZERO, |mut redis, server| async move {
            APPEND.key(key(server)).arg(bodies).invoke_async(&mut redis).await
        });
        request.await
    }
}

fn tasks_key(server: Server, run: &str, index: u32) -> String {
    server.key(format_args!("{{{run}}}:tasks:{index}"))
}

fn lane_key(server: Server, lane: &Lane) -> String {
    tasks_key(server, &lane.run, lane.index)
}

fn events_key(server: Server, run: &str) -> String {
    server.key(format_args!("{{{run}}}:events"))
}

fn run_keys(server: Server, run: &str, lanes: u32) -> Vec<String> {
    (0..lanes).map(|index| tasks_key(server, run, index)).chain([events_key(server, run)]).collect()
}

fn milliseconds(duration: Duration) -> u32 {
    duration.as_millis().try_into().unwrap_or(u32::MAX)
}

/// Ends a read command with the options that `XREAD` and `XREADGROUP` share.
fn read_from(read: &mut Cmd, key: String, after: &str, most: usize, wait: Duration) {
    read.arg("COUNT").arg(most.min(i32::MAX as usize));
    // To Redis, a wait of 0 is for ever.
    if milliseconds(wait) > 0 {
        read.arg("BLOCK").arg(milliseconds(wait));
    }
    read.arg("STREAMS").arg(key).arg(after);
}

/// Gives `None` if the stream is not there, or was deleted during the wait.
fn unless_gone<R>(reply: RedisResult<R>) -> RedisResult<Option<R>> {
    match reply {
        Err(error) if matches!(error.code(), Some("NOGROUP" | "UNBLOCKED")) => Ok(None),
        reply => reply.map(Some),
    }
}

#[async_trait]
impl<T: Payload, E: Payload> Broker<T, E> for RedisBroker {
    async fn open(&self, run: &str, lanes: u32) -> Result<(), BrokerError> {
        let request = self.pools.request(Duration::ZERO, |mut redis, server| async move {
            OPEN.key(run_keys(server, run, lanes)).arg(GROUP).arg(KEEP_SECONDS).invoke_async(&mut redis).await
        });
        request.await
    }

    async fn push(&self, lane: &Lane, tasks: Vec<T>) -> Result<Vec<EntryId>, BrokerError> {
        let bodies = tasks.iter().map(T::encode_to_vec).collect();
        let ids = self.append(|server| lane_key(server, lane), bodies).await?;
        ids.ok_or_else(|| BrokerError::NotOpen(lane.run.clone()))
    }

    async fn remove(&self, lane: &Lane, entries: &[EntryId]) -> Result<(), BrokerError> {
        if entries.is_empty() {
            return Ok(());
        }
        let request = self.pools.request(Duration::ZERO, |mut redis, server| async move {
            let key = lane_key(server, lane);
            // Deleted first, so that no worker can claim an entry between the two. Redis refuses a transaction
            // when its memory is full, which is when this must work.
            let mut both = redis::pipe();
            both.cmd("XDEL").arg(&key).arg(entries).cmd("XACK").arg(&key).arg(GROUP).arg(entries);
            both.exec_async(&mut redis).await
        });
        request.await
    }

    async fn survey(&self, lane: &Lane, lease: Duration) -> Result<Survey, BrokerError> {
        let request = self.pools.request(Duration::ZERO, |mut redis, server| async move {
            let mut survey = SURVEY.key(lane_key(server, lane));
            survey.arg(GROUP).arg(milliseconds(lease)).arg(EXPIRED_PER_SURVEY).invoke_async(&mut redis).await
        });
        let (queued_or_leased, leased, expired) = request.await?;
        Ok(Survey { queued_or_leased, leased, expired })
    }

    /// Half of the memory is left for events: a Redis that is full takes none, so no task could end and make room.
    async fn spare_bytes(&self) -> Result<Option<isize>, BrokerError> {
        let request = self.pools.request(Duration::ZERO, |mut redis, _| async move {
            cmd("INFO").arg("memory").query_async::<InfoDict>(&mut redis).await
        });
        let memory = request.await?;
        let most = memory.get::<isize>("maxmemory").filter(|most| *most > 0);
        // A task's events hold its message twice: as it was planned, and in the request.
        Ok(most.zip(memory.get::<isize>("used_memory")).map(|(most, used)| most / 3 - used))
    }

    async fn entries(&self, lane: &Lane) -> Result<Vec<(EntryId, T)>, BrokerError> {
        let request = self.pools.request(Duration::ZERO, |mut redis, server| async move {
            cmd("XRANGE").arg(lane_key(server, lane)).arg("-").arg("+").query_async(&mut redis).await
        });
        Ok(decode_tasks(request.await?))
    }

    async fn events(&self, run: &str, wait: Duration) -> Result<Delivery<E>, BrokerError> {
        let request = self.pools.request(wait, |mut redis, server| async move {
            let mut read = cmd("XREAD");
            read_from(&mut read, events_key(server, run), "0", BATCHES_PER_DELIVERY, wait);
            let Read(batches) = read.query_async(&mut redis).await?;
            let receipt = Receipt { server: server.0, last_batch: batches.last().map(|batch| batch.id) };
            Ok(Delivery { events: decode_events(&batches), receipt })
        });
        request.await
    }

    async fn acknowledge(&self, run: &str, receipt: Receipt) -> Result<(), BrokerError> {
        let Some(EntryId(time, number)) = receipt.last_batch else { return Ok(()) };
        let request = self.pools.request(Duration::ZERO, |mut redis, _| async move {
            let key = events_key(Server(receipt.server), run);
            cmd("XTRIM").arg(key).arg("MINID").arg(EntryId(time, number + 1)).exec_async(&mut redis).await
        });
        request.await
    }

    async fn close(&self, run: &str, lanes: u32) -> Result<(), BrokerError> {
        let request = self.pools.request(Duration::ZERO, |mut redis, server| async move {
            cmd("UNLINK").arg(run_keys(server, run, lanes)).exec_async(&mut redis).await
        });
        request.await
    }

    async fn claim(&self, lane: &Lane, most: usize, wait: Duration) -> Result<Vec<(EntryId, T)>, BrokerError> {
        // To Redis, a count of 0 is everything.
        if most == 0 {
            return Ok(Vec::new());
        }
        let started = Instant::now();
        let request = self.pools.request(wait, |mut redis, server| async move {
            let mut read = cmd("XREADGROUP");
            read_from(read.arg("GROUP").arg(GROUP).arg(CONSUMER), lane_key(server, lane), ">", most, wait);
            unless_gone(read.query_async(&mut redis).await)
        });
        let Some(Read(entries)) = request.await? else {
            sleep(wait.saturating_sub(started.elapsed())).await;
            return Ok(Vec::new());
        };
        Ok(decode_tasks(entries))
    }

    async fn renew(&self, lane: &Lane, entries: &[EntryId]) -> Result<Vec<EntryId>, BrokerError> {
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        let request = self.pools.request(Duration::ZERO, |mut redis, server| async move {
            let mut renew = cmd("XCLAIM");
            renew.arg(lane_key(server, lane)).arg(GROUP).arg(CONSUMER).arg(0).arg(entries).arg("JUSTID");
            unless_gone(renew.query_async(&mut redis).await)
        });
        let held: HashSet<EntryId> = request.await?.unwrap_or_default();
        Ok(entries.iter().copied().filter(|entry| !held.contains(entry)).collect())
    }

    async fn publish(&self, run: &str, events: Vec<E>) -> Result<(), BrokerError> {
        let bodies = into_batches(events).iter().map(|batch| encode_events(&batch.events)).collect();
        let ids = self.append(|server| events_key(server, run), bodies).await?;
        ids.map(drop).ok_or_else(|| BrokerError::NotOpen(run.into()))
    }
}
