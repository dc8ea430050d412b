//! One worker's part in one run: claims its tasks, renews their leases and publishes their events.

use super::resources::Resources;
use crate::attack::{self, PreparedStrategies};
use crate::run::PreparedRun;
use crate::run::attempt::TaskAttempt;
use crate::run::outbox::Outbox;
use crate::run::{RETRY_PAUSE, signals::Signals};
use crate::tasks;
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

const CLAIM_WAIT: Duration = Duration::from_millis(500);

pub async fn work(worker: Arc<Resources>, id: String, lease: Duration, signals: Signals) {
    let Some(plan) = signals.claim_nothing.run_until_cancelled(fetch_plan(&worker, &id)).await else { return };
    let lanes = target_lane(plan.targets.len() as u32);
    let Resources { coordinator, limiters, switchboard, settings, .. } = &*worker;
    let run = Arc::new(PreparedRun::new(&id, plan, coordinator.clone(), limiters, switchboard, settings, signals));
    let strategies = attack::prepare(&run.plan);
    let (outbox, publishing) = Outbox::open(&*worker.broker, &id);
    let lanes: Vec<_> = (0..lanes)
        .map(|index| {
            let lane = Lane { run: id.as_str().into(), index };
            Claimer {
                worker: worker.clone(),
                run: run.clone(),
                strategies: strategies.clone(),
                lane,
                outbox: outbox.clone(),
                lease,
                held: Arc::default(),
            }
            .work()
        })
        .collect();
    drop(outbox);
    tokio::select! {
        _ = futures::future::join(join_all(lanes), publishing) => {}
        () = crate::run::waits::report(&run) => {}
    }
}

async fn fetch_plan(worker: &Resources, run: &str) -> Plan {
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
    worker: Arc<Resources>,
    run: Arc<PreparedRun>,
    strategies: Arc<PreparedStrategies>,
    lane: Lane,
    outbox: Outbox,
    lease: Duration,
    held: Arc<Mutex<HashMap<EntryId, Arc<TaskAttempt>>>>,
}

/// Counts a lane among the worker's busy ones for as long as it lives.
struct Busy(Arc<Resources>);

impl Busy {
    fn new(worker: &Arc<Resources>) -> Self {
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
        let worker = &self.worker;
        let share = (worker.settings.slots as usize).div_ceil(worker.busy_lanes.load(Relaxed).max(1));
        // A lane with nothing in hand always asks, or it could never show that it has work.
        let slots = share.saturating_sub(in_hand).min(worker.slots.available_permits()).max(usize::from(in_hand == 0));
        // A few wait at the endpoints' limits, so that claims come in batches and no limit goes unused.
        let useful = self.run.most_in_flight(self.lane.index);
        if in_hand > useful { 0 } else { slots.min(useful + useful.div_ceil(4) - in_hand) }
    }

    async fn claim_and_run(&self) {
        let (worker, mut tasks, mut busy) = (&self.worker, JoinSet::new(), None);
        let mut has_tasks_waiting = false;
        while !self.run.signals.claim_nothing.is_cancelled() {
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
                if has_tasks_waiting { worker.slots.clone().try_acquire_many_owned(room as u32).ok() } else { None };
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
        let attempt = Arc::new(TaskAttempt::new(self.run.clone(), task, work.as_ref(), self.outbox.clone()));
        attempt.lease_until(Instant::now() + self.lease);
        held.lock().insert(entry, attempt.clone());
        let worker = self.worker.clone();
        let strategies = self.strategies.clone();
        async move {
            let signals = &attempt.run.signals;
            let slots = async {
                match slot {
                    Some(slot) if !alone => Ok(slot),
                    set_aside => {
                        // A task that runs alone waits for every slot, its own among them.
                        drop(set_aside);
                        worker.slots.clone().acquire_many_owned(if alone { worker.settings.slots } else { 1 }).await
                    }
                }
            };
            let slots = signals.claim_nothing.run_until_cancelled(slots).await;
            let end = match slots {
                Some(_) => {
                    signals
                        .drop_calls
                        .run_until_cancelled(Box::pin(tasks::perform(&attempt, &strategies, work, alone)))
                        .await
                }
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
                && let Ok(lost) = self.worker.broker.renew(&self.lane, &entries).await
            {
                let held = self.held.lock();
                for (entries, end) in [(&entries, asked + self.lease), (&lost, asked)] {
                    entries.iter().filter_map(|entry| held.get(entry)).for_each(|attempt| attempt.lease_until(end));
                }
            }
        }
    }
}
