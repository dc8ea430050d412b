//! One worker's part in one run: claims its tasks, renews their leases and publishes their events.

use crate::attempt::Attempt;
use crate::outbox::Outbox;
use crate::scan::Scan;
use crate::worker::{RETRY_PAUSE, Worker};
use futures::future::join_all;
use parking_lot::Mutex;
use redfarm_common::broker::{EntryId, Lane};
use redfarm_common::plan::Plan;
use redfarm_common::target_lane;
use redfarm_proto::{RunRef, Task, event::End};
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

const CLAIM_WAIT: Duration = Duration::from_millis(500);

/// The stages of winding down, in order.
#[derive(Clone, Default)]
pub struct Signals {
    pub claim_nothing: CancellationToken,
    pub call_nothing: CancellationToken,
    pub drop_calls: CancellationToken,
}

impl Signals {
    pub fn child(&self) -> Self {
        Self {
            claim_nothing: self.claim_nothing.child_token(),
            call_nothing: self.call_nothing.child_token(),
            drop_calls: self.drop_calls.child_token(),
        }
    }
}

pub async fn work(worker: Arc<Worker>, run: String, lease: Duration, signals: Signals) {
    let Some(plan) = signals.claim_nothing.run_until_cancelled(fetch_plan(&worker, &run)).await else { return };
    let lanes = target_lane(plan.targets.len() as u32);
    let scan = Arc::new(Scan::new(worker.clone(), &run, plan, signals));
    let (outbox, publishing) = Outbox::open(&*worker.broker, &run);
    let lanes: Vec<_> = (0..lanes)
        .map(|index| {
            let lane = Lane { run: run.as_str().into(), index };
            Claimer { scan: scan.clone(), lane, outbox: outbox.clone(), lease, held: Arc::default() }.work()
        })
        .collect();
    drop(outbox);
    tokio::select! {
        _ = futures::future::join(join_all(lanes), publishing) => {}
        () = crate::waits::report(&scan) => {}
    }
}

async fn fetch_plan(worker: &Worker, run: &str) -> Plan {
    loop {
        if let Ok(reply) = worker.coordinator.clone().fetch_plan(RunRef { id: run.into() }).await {
            match serde_json::from_str(&reply.get_ref().plan) {
                Ok(plan) => return plan,
                Err(error) => tracing::error!(run, "cannot read the plan: {error}"),
            }
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}

struct Claimer {
    scan: Arc<Scan>,
    lane: Lane,
    outbox: Outbox,
    lease: Duration,
    held: Arc<Mutex<HashMap<EntryId, Arc<Attempt>>>>,
}

/// Counts a lane among the worker's busy ones for as long as it lives.
struct Busy(Arc<Worker>);

impl Busy {
    fn new(worker: &Arc<Worker>) -> Self {
        worker.busy_lanes.fetch_add(1, Relaxed);
        Self(worker.clone())
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.busy_lanes.fetch_sub(1, Relaxed);
    }
}

impl Claimer {
    async fn work(self) {
        tokio::select! {
            () = self.claim_and_run() => {}
            () = self.renew() => {}
        }
    }

    /// How many tasks to claim: only what can start, and no more than this lane's share of the slots.
    fn room(&self, in_hand: usize) -> usize {
        let worker = &self.scan.worker;
        let share = (worker.settings.slots as usize).div_ceil(worker.busy_lanes.load(Relaxed).max(1));
        // A lane with nothing in hand always asks, or it could never show that it has work.
        let slots = share.saturating_sub(in_hand).min(worker.slots.available_permits()).max(usize::from(in_hand == 0));
        // A few wait at the endpoints' limits, so that claims come in batches and no limit goes unused.
        let useful = self.scan.most_in_flight(self.lane.index);
        if in_hand > useful { 0 } else { slots.min(useful + useful.div_ceil(4) - in_hand) }
    }

    async fn claim_and_run(&self) {
        let (worker, mut tasks, mut busy) = (&self.scan.worker, JoinSet::new(), None);
        let mut has_tasks_waiting = false;
        while !self.scan.signals.claim_nothing.is_cancelled() {
            while tasks.try_join_next().is_some() {}
            busy = if tasks.is_empty() { None } else { busy.or_else(|| Some(Busy::new(worker))) };
            let room = self.room(tasks.len());
            if room == 0 {
                // Another lane's task may be the one that frees a slot.
                tokio::time::timeout(Duration::from_millis(50), tasks.join_next()).await.ok();
                continue;
            }
            // Slots are set aside first, or every lane would count the same free ones. A lane that must wait for
            // tasks keeps none from the others, and so asks for one task only.
            let mut slots =
                has_tasks_waiting.then(|| worker.slots.clone().try_acquire_many_owned(room as u32).ok()).flatten();
            let (most, wait) = if slots.is_some() { (room, Duration::ZERO) } else { (1, CLAIM_WAIT) };
            match worker.broker.claim(&self.lane, most, wait).await {
                Ok(claimed) => {
                    has_tasks_waiting = !claimed.is_empty();
                    for (entry, task) in claimed {
                        tasks.spawn(self.run(entry, task, slots.as_mut().and_then(|slots| slots.split(1))));
                    }
                }
                Err(error) => {
                    tracing::debug!("cannot claim: {error}");
                    drop(slots);
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
            }
        }
        while tasks.join_next().await.is_some() {}
    }

    fn run(
        &self,
        entry: EntryId,
        mut task: Task,
        slot: Option<OwnedSemaphorePermit>,
    ) -> impl Future<Output = ()> + use<> {
        let (work, alone, held) = (task.work.take(), task.alone, self.held.clone());
        let attempt = Arc::new(Attempt::new(self.scan.clone(), task, work.as_ref(), self.outbox.clone()));
        attempt.lease_until(Instant::now() + self.lease);
        held.lock().insert(entry, attempt.clone());
        async move {
            let Scan { worker, signals, .. } = &*attempt.scan;
            let slots = async {
                match slot.filter(|_| !alone) {
                    Some(slot) => Ok(slot),
                    None => {
                        worker.slots.clone().acquire_many_owned(if alone { worker.settings.slots } else { 1 }).await
                    }
                }
            };
            let slots = signals.claim_nothing.run_until_cancelled(slots).await;
            let end = match slots {
                Some(_) => signals.drop_calls.run_until_cancelled(Box::pin(attempt.perform(work, alone))).await,
                None => None,
            };
            attempt.report(Some(end.unwrap_or(End::HandedBack(true)))).await;
            // The slot and the lease are kept until then, so a worker that is cut off has no more to lose than its slots.
            attempt.published().await;
            held.lock().remove(&entry);
        }
    }

    async fn renew(&self) {
        loop {
            tokio::time::sleep(self.lease / 4).await;
            let asked = Instant::now();
            let entries: Vec<_> = self.held.lock().keys().copied().collect();
            if !entries.is_empty()
                && let Ok(lost) = self.scan.worker.broker.renew(&self.lane, &entries).await
            {
                let held = self.held.lock();
                for (entries, end) in [(&entries, asked + self.lease), (&lost, asked)] {
                    entries.iter().filter_map(|entry| held.get(entry)).for_each(|attempt| attempt.lease_until(end));
                }
            }
        }
    }
}
