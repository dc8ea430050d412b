//! The broker of a run in one process.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    time::Duration,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{Instant, timeout},
};

use super::{
    BATCH_BYTES, BATCHES_PER_DELIVERY, Batch, Broker, BrokerError, Delivery, EXPIRED_PER_SURVEY, EntryId, Lane,
    Payload, Receipt, Survey, into_batches,
};
use super::{Ledger, Mail, Snapshot, mail::MOST_LETTERS};

/// Publishers wait while a run has this much that is unacknowledged.
const BACKLOG_BATCHES: usize = 8 * BATCHES_PER_DELIVERY;
const BACKLOG_BYTES: usize = BATCH_BYTES * BATCHES_PER_DELIVERY;

pub struct MemoryBroker<T, E> {
    queues: Mutex<Queues<T, E>>,
    pushed: Notify,
    published: Notify,
    backlog_shrank: Notify,
    posted: Notify,
    endpoints: Mutex<HashMap<String, Vec<u8>>>,
    started: Instant,
}

struct Queues<T, E> {
    runs: HashMap<String, Run<T, E>>,
    mailboxes: HashMap<String, VecDeque<Vec<u8>>>,
    /// Shared by all runs, so that one that is closed and opened again repeats no id.
    last_id: u64,
}

struct Run<T, E> {
    lanes: Vec<Tasks<T>>,
    backlog: VecDeque<(EntryId, Batch<E>)>,
    backlog_bytes: usize,
}

#[derive(Default)]
struct Tasks<T> {
    queued: BTreeMap<EntryId, T>,
    leased: BTreeMap<EntryId, Lease<T>>,
}

struct Lease<T> {
    task: T,
    renewed: Instant,
}

impl<T, E> Queues<T, E> {
    fn tasks(&mut self, lane: &Lane) -> Option<&mut Tasks<T>> {
        self.runs.get_mut(&*lane.run)?.lanes.get_mut(lane.index as usize)
    }

    fn new_ids(&mut self, count: usize) -> Vec<EntryId> {
        let first = self.last_id + 1;
        self.last_id += count as u64;
        (first..=self.last_id).map(|number| EntryId(0, number)).collect()
    }
}

impl<T, E> MemoryBroker<T, E> {
    pub fn new() -> Self {
        Self {
            queues: Mutex::new(Queues { runs: HashMap::new(), mailboxes: HashMap::new(), last_id: 0 }),
            pushed: Notify::new(),
            published: Notify::new(),
            backlog_shrank: Notify::new(),
            posted: Notify::new(),
            endpoints: Mutex::default(),
            started: Instant::now(),
        }
    }

    /// Makes the attempt now and after each signal, until it gives something.
    async fn once<R>(&self, signal: &Notify, mut attempt: impl FnMut(&mut Queues<T, E>) -> Option<R>) -> R {
        loop {
            let signalled = signal.notified();
            if let Some(found) = attempt(&mut self.queues.lock()) {
                return found;
            }
            signalled.await;
        }
    }

    fn snapshot(&self, state: Vec<u8>) -> Snapshot {
        // This ledger lives as long as its users, so it cannot have forgotten any of them.
        Snapshot { state, now: self.started.elapsed(), intact_for: Duration::MAX }
    }
}

impl<T, E> Default for MemoryBroker<T, E> {
    fn default() -> Self {
        Self::new()
    }
}

#[async_trait]
impl<T: Payload, E: Payload> Broker<T, E> for MemoryBroker<T, E> {
    async fn open(&self, run: &str, lanes: u32) -> Result<(), BrokerError> {
        let mut queues = self.queues.lock();
        let empty = Run { lanes: Vec::new(), backlog: VecDeque::new(), backlog_bytes: 0 };
        let run = queues.runs.entry(run.to_owned()).or_insert(empty);
        run.lanes.resize_with(run.lanes.len().max(lanes as usize), Tasks::default);
        Ok(())
    }

    async fn push(&self, lane: &Lane, tasks: Vec<T>) -> Result<Vec<EntryId>, BrokerError> {
        let mut queues = self.queues.lock();
        let ids = queues.new_ids(tasks.len());
        let stream = queues.tasks(lane).ok_or_else(|| BrokerError::NotOpen(lane.run.clone()))?;
        stream.queued.extend(ids.iter().copied().zip(tasks));
        drop(queues);
        self.pushed.notify_waiters();
        Ok(ids)
    }

    async fn remove(&self, lane: &Lane, entries: &[EntryId]) -> Result<(), BrokerError> {
        if let Some(tasks) = self.queues.lock().tasks(lane) {
            for entry in entries {
                tasks.leased.remove(entry);
                tasks.queued.remove(entry);
            }
        }
        Ok(())
    }

    async fn survey(&self, lane: &Lane, lease: Duration) -> Result<Survey, BrokerError> {
        let now = Instant::now();
        let mut queues = self.queues.lock();
        let Some(tasks) = queues.tasks(lane) else { return Ok(Survey::default()) };
        let expired = tasks.leased.iter().filter(|(_, held)| now - held.renewed >= lease);
        Ok(Survey {
            queued_or_leased: (tasks.queued.len() + tasks.leased.len()) as u64,
            leased: tasks.leased.len() as u64,
            expired: expired.map(|(id, _)| *id).take(EXPIRED_PER_SURVEY).collect(),
        })
    }

    async fn spare_bytes(&self) -> Result<Option<isize>, BrokerError> {
        Ok(None)
    }

    async fn entries(&self, lane: &Lane) -> Result<Vec<(EntryId, T)>, BrokerError> {
        let mut queues = self.queues.lock();
        let Some(tasks) = queues.tasks(lane) else { return Ok(Vec::new()) };
        let leased = tasks.leased.iter().map(|(id, held)| (id, &held.task));
        Ok(leased.chain(&tasks.queued).map(|(id, task)| (*id, task.clone())).collect())
    }

    async fn events(&self, run: &str, wait: Duration) -> Result<Delivery<E>, BrokerError> {
        let delivery = self.once(&self.published, |queues| {
            let mut delivery = Delivery::default();
            for (id, batch) in queues.runs.get(run)?.backlog.iter().take(BATCHES_PER_DELIVERY) {
                delivery.events.extend_from_slice(&batch.events);
                delivery.receipt.last_batch = Some(*id);
            }
            (!delivery.events.is_empty()).then_some(delivery)
        });
        Ok(timeout(wait, delivery).await.unwrap_or_default())
    }

    async fn acknowledge(&self, run: &str, receipt: Receipt) -> Result<(), BrokerError> {
        if let Some(run) = self.queues.lock().runs.get_mut(run) {
            while let Some((_, batch)) = run.backlog.pop_front_if(|(id, _)| Some(*id) <= receipt.last_batch) {
                run.backlog_bytes -= batch.bytes;
            }
        }
        self.backlog_shrank.notify_waiters();
        Ok(())
    }

    async fn close(&self, run: &str, _lanes: u32) -> Result<(), BrokerError> {
        self.queues.lock().runs.remove(run);
        self.backlog_shrank.notify_waiters();
        Ok(())
    }

    async fn claim(&self, lane: &Lane, most: usize, wait: Duration) -> Result<Vec<(EntryId, T)>, BrokerError> {
        let claimed = self.once(&self.pushed, |queues| {
            if most == 0 {
                return Some(Vec::new());
            }
            let Tasks { queued, leased } = queues.tasks(lane)?;
            let claimed: Vec<_> = std::iter::from_fn(|| queued.pop_first()).take(most).collect();
            let renewed = Instant::now();
            leased.extend(claimed.iter().map(|(id, task)| (*id, Lease { task: task.clone(), renewed })));
            (!claimed.is_empty()).then_some(claimed)
        });
        Ok(timeout(wait, claimed).await.unwrap_or_default())
    }

    async fn renew(&self, lane: &Lane, entries: &[EntryId]) -> Result<Vec<EntryId>, BrokerError> {
        let now = Instant::now();
        let mut queues = self.queues.lock();
        let Some(tasks) = queues.tasks(lane) else { return Ok(entries.to_vec()) };
        let mut lost = Vec::new();
        for entry in entries {
            match tasks.leased.get_mut(entry) {
                Some(held) => held.renewed = now,
                None => lost.push(*entry),
            }
        }
        Ok(lost)
    }

    async fn publish(&self, run: &str, events: Vec<E>) -> Result<(), BrokerError> {
        let mut batches = into_batches(events);
        self.once(&self.backlog_shrank, |queues| {
            let ids = queues.new_ids(batches.len());
            let Some(run) = queues.runs.get_mut(run) else { return Some(Err(BrokerError::NotOpen(run.into()))) };
            (run.backlog.len() < BACKLOG_BATCHES && run.backlog_bytes < BACKLOG_BYTES).then(|| {
                run.backlog_bytes += batches.iter().map(|batch| batch.bytes).sum::<usize>();
                run.backlog.extend(ids.into_iter().zip(batches.drain(..)));
                Ok(())
            })
        })
        .await?;
        self.published.notify_waiters();
        Ok(())
    }
}

#[async_trait]
impl<T: Payload, E: Payload> Ledger for MemoryBroker<T, E> {
    async fn read(&self, endpoint: &str) -> Result<Snapshot, BrokerError> {
        Ok(self.snapshot(self.endpoints.lock().get(endpoint).cloned().unwrap_or_default()))
    }

    async fn swap(&self, endpoint: &str, expected: &[u8], next: &[u8]) -> Result<Option<Snapshot>, BrokerError> {
        let mut endpoints = self.endpoints.lock();
        let state = endpoints.entry(endpoint.to_owned()).or_default();
        if state != expected {
            return Ok(Some(self.snapshot(state.clone())));
        }
        next.clone_into(state);
        Ok(None)
    }
}

#[async_trait]
impl<T: Payload, E: Payload> Mail for MemoryBroker<T, E> {
    async fn post(&self, mailbox: &str, letter: Vec<u8>) -> Result<(), BrokerError> {
        let mut queues = self.queues.lock();
        let letters = queues.mailboxes.entry(mailbox.to_owned()).or_default();
        letters.push_back(letter);
        if letters.len() > MOST_LETTERS {
            letters.pop_front();
        }
        drop(queues);
        self.posted.notify_waiters();
        Ok(())
    }

    async fn collect(&self, mailbox: &str, wait: Duration) -> Result<Vec<Vec<u8>>, BrokerError> {
        let letters = self.once(&self.posted, |queues| queues.mailboxes.remove(mailbox));
        Ok(timeout(wait, letters).await.unwrap_or_default().into())
    }
}
