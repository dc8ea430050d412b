//! The actor that owns one run from its start until it finishes or stops.

mod agenda;
mod events;
mod generation;
#[cfg(test)]
mod tests;
mod window;

use crate::Coordinator;
use crate::roster::LiveRun;
use crate::scheduler::{self, Scheduler};
use crate::store::{Ownership, StoreError, Writer, first_token};
use crate::targets::Targets;
use crate::triage::Waivers;
use agenda::Phase;
use generation::Generator;
use redfarm_common::broker::BrokerError;
use redfarm_common::plan::Plan;
use redfarm_common::provider::Needs;
use redfarm_common::target_lane;
use redfarm_proto::{Run, RunStatus, Scope};
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;
use window::Window;

/// How often the supervisor looks for a request to stop, and reconciles its window.
const TICK: Duration = Duration::from_millis(200);

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Broker(#[from] BrokerError),
}

type Result<T> = std::result::Result<T, Fault>;

struct Stop {
    status: RunStatus,
    reason: String,
    /// Open calls have until then to bring in what has been paid for.
    deadline: Instant,
}

struct Supervisor {
    coordinator: Coordinator,
    plan: Arc<Plan>,
    needs: Arc<[Needs]>,
    targets: Targets,
    /// As they were when the run was started or resumed.
    waivers: Waivers,
    /// As of the last commit.
    run: Run,
    writer: Writer,
    window: Window,
    /// Whether the broker has been searched for an earlier coordinator's tasks.
    has_adopted: bool,
    phase: Phase,
    /// Checks, controls and purpose tasks that have not ended.
    open_setup: usize,
    generator: Generator,
    scheduler: Box<dyn Scheduler>,
    /// Cases that an earlier coordinator dispatched, which are passed over when the scheduler picks them.
    adopted: HashSet<u64>,
    /// The serial number at which controls are next due.
    next_control: u64,
    /// Until when a run that the user is stopping waits for its last controls.
    last_controls: Option<Instant>,
    stop: Option<Stop>,
    /// When the broker last failed or stalled. Workers could not renew then, so no lease expires soon after.
    last_outage: Instant,
    last_tick: Instant,
    last_allowed: Instant,
}

/// Takes a run on, in a new epoch.
pub async fn start(coordinator: &Coordinator, id: &str, ownership: Ownership) -> std::result::Result<(), StoreError> {
    let supervisor = Supervisor::open(coordinator, id, scheduler::for_plan).await?;
    tokio::spawn(supervisor.supervise(ownership));
    Ok(())
}

impl Supervisor {
    async fn open(
        coordinator: &Coordinator,
        id: &str,
        policy: impl FnOnce(&Plan) -> Box<dyn Scheduler> + Send + 'static,
    ) -> std::result::Result<Self, StoreError> {
        let writer = Writer::start(coordinator.store.record(id)?)?;
        let (on_farm, store) = (coordinator.settings.on_farm, coordinator.store.clone());
        let opening = writer.change(move |change| {
            change.run = Run { epoch: change.run.epoch + 1, ended: 0, on_farm, ..change.run.clone() };
            change.run.set_status(RunStatus::Running);
            let (record, plan) = (change.record, change.record.plan()?);
            let draining = record.stop_requested()?.is_some();
            let waivers = Waivers::of_run(&store, &change.run, &plan)?;
            let mut scheduler = policy(&plan);
            scheduler.cases_stored(record.last_case()?);
            if scheduler.learns() {
                for outcome in record.outcomes() {
                    scheduler.observe(&outcome?);
                }
            }
            Ok((
                change.run.clone(),
                Generator::load(&plan, &change.run, record)?,
                scheduler,
                Arc::new(plan),
                waivers,
                draining,
            ))
        });
        let (run, generator, scheduler, plan, waivers, draining) = opening.await?;
        let needs: Arc<[Needs]> = plan.needs().into();
        let live = LiveRun {
            plan: plan.clone(),
            needs: needs.clone(),
            writer: writer.clone(),
            resumes: run.resumes(),
            draining,
            waits: Arc::default(),
        };
        coordinator.roster.runs.send_modify(|runs| {
            runs.insert(id.into(), live);
        });
        let lanes = target_lane(plan.targets.len() as u32);
        Ok(Self {
            coordinator: coordinator.clone(),
            window: Window::new(
                coordinator.broker.clone(),
                id,
                lanes,
                run.epoch,
                plan.concurrency.unwrap_or(0) as usize,
            ),
            scheduler,
            targets: Targets::new(&plan, &run.config_path),
            waivers,
            plan,
            needs,
            run,
            writer,
            has_adopted: false,
            phase: Phase::Starting,
            open_setup: 0,
            generator,
            adopted: HashSet::new(),
            next_control: 0,
            last_controls: None,
            stop: None,
            last_outage: Instant::now(),
            last_tick: Instant::now(),
            last_allowed: Instant::now(),
        })
    }

    fn lanes(&self) -> u32 {
        target_lane(self.plan.targets.len() as u32)
    }

    async fn supervise(mut self, ownership: Ownership) {
        let mut failing = false;
        while self.phase != Phase::Done && self.stop.as_ref().is_none_or(|stop| Instant::now() < stop.deadline) {
            match self.step().await {
                Ok(()) => failing = false,
                Err(Fault::Broker(error)) => {
                    if !std::mem::replace(&mut failing, true) {
                        tracing::warn!(run = self.run.id, "waiting for the broker: {error}");
                    }
                    self.last_outage = Instant::now();
                    tokio::time::sleep(TICK).await;
                }
                Err(Fault::Store(error)) => {
                    tracing::error!(run = self.run.id, "{error}");
                    self.begin_stop(RunStatus::Stopped, error.to_string());
                    break;
                }
            }
        }
        let (roster, id) = (self.coordinator.roster.clone(), self.run.id.clone());
        roster.runs.send_modify(|runs| {
            runs.remove(&id);
        });
        if let Err(error) = self.finish().await {
            tracing::error!(run = id, "{error}");
        }
        drop(ownership);
        // Wakes those who watch the run.
        roster.runs.send_modify(|_| ());
    }

    async fn step(&mut self) -> Result<()> {
        if !self.has_adopted || self.last_tick.elapsed() >= TICK {
            self.heed_stop_request().await?;
            self.coordinator.broker.open(&self.run.id, self.lanes()).await?;
            if !self.has_adopted {
                self.adopt().await?;
                self.has_adopted = true;
            }
            self.reconcile().await?;
        }
        // A broker that is too full for more tasks gets room only once events are taken out of it.
        let dispatched = if self.stop.is_none() { self.dispatch().await } else { Ok(()) };
        if self.phase == Phase::Done || matches!(dispatched, Err(Fault::Store(_))) {
            return dispatched;
        }
        let broker = self.coordinator.broker.clone();
        let delivery = broker.events(&self.run.id, if self.stop.is_some() { TICK / 8 } else { TICK }).await?;
        if !delivery.events.is_empty() {
            self.commit(delivery.events).await?;
            broker.acknowledge(&self.run.id, delivery.receipt).await?;
        } else if self.stop.is_some() {
            self.reconcile().await?;
            if self.window.leased() == 0 {
                self.phase = Phase::Done;
            }
        }
        dispatched
    }

    async fn adopt(&mut self) -> Result<()> {
        let mut leftovers = self.window.leftovers().await?;
        // Of two deliveries of one case, the later is the live one.
        leftovers.sort_by_key(|leftover| (leftover.case, std::cmp::Reverse(leftover.token)));
        leftovers.dedup_by_key(|leftover| leftover.case);
        let first_token = first_token(self.run.first_epoch);
        let unfinished = self.writer.read(move |record| {
            let mut unfinished = Vec::new();
            for leftover in leftovers {
                let (sequence, ended) = record.attempt(leftover.case, leftover.token)?;
                if leftover.token >= first_token && !ended {
                    unfinished.push((leftover, sequence));
                }
            }
            Ok(unfinished)
        });
        for (leftover, sequence) in unfinished.await? {
            self.adopted.insert(leftover.case);
            self.window.adopt(leftover, sequence);
        }
        Ok(())
    }

    async fn heed_stop_request(&mut self) -> Result<()> {
        if let Some(status) = self.writer.read(|record| record.stop_requested()).await? {
            // The user may be stopping the run because the target has broken, so its passes are vouched for first.
            let wait = self.phase == Phase::Attacking && self.stop.is_none() && self.awaits_last_controls(status);
            if !wait {
                self.begin_stop(status, self.run.reason.clone());
            }
        }
        match self.coordinator.roster.refusal(&self.needs) {
            // The one worker that may run it could be starting again.
            Some(refusal) if self.last_allowed.elapsed() > self.coordinator.settings.lease => {
                self.begin_stop(RunStatus::Stopped, refusal)
            }
            Some(_) => {}
            None => self.last_allowed = Instant::now(),
        }
        Ok(())
    }

    async fn reconcile(&mut self) -> Result<()> {
        let lease = self.coordinator.settings.lease;
        let has_stalled = |since: Instant| since.elapsed() > TICK + lease / 3;
        self.window.reconcile(lease, !has_stalled(self.last_tick) && self.last_outage.elapsed() > lease).await?;
        if has_stalled(self.last_tick) {
            self.last_outage = Instant::now();
        }
        self.last_tick = Instant::now();
        Ok(())
    }

    /// The first reason to stop stands, though a later one may shorten the wait.
    fn begin_stop(&mut self, status: RunStatus, reason: String) {
        let grace = match status {
            RunStatus::Cancelled => Duration::from_millis(1000),
            RunStatus::Interrupted => Duration::from_secs(10),
            _ => Duration::from_secs(120),
        };
        let deadline = Instant::now() + grace;
        if let Some(stop) = &mut self.stop {
            stop.deadline = stop.deadline.min(deadline);
            return;
        }
        self.stop = Some(Stop { status, reason, deadline });
        self.coordinator.roster.runs.send_modify(|runs| {
            if let Some(run) = runs.get_mut(&self.run.id) {
                run.draining = true;
            }
        });
    }

    async fn finish(self) -> Result<()> {
        if let Err(error) = self.coordinator.broker.close(&self.run.id, self.lanes()).await {
            tracing::warn!(run = self.run.id, "the run's streams are left to expire: {error}");
        }
        let (status, reason) =
            self.stop.map_or((RunStatus::Finished, String::new()), |stop| (stop.status, stop.reason));
        let ending = self.writer.change(move |change| {
            change.void_doubted_passes()?;
            change.run.set_status(status);
            change.run.reason = reason;
            if status == RunStatus::Finished && change.run.scope() == Scope::Grade && change.record.has_open_cases()? {
                change.run.set_status(RunStatus::Stopped);
                change.run.reason =
                    "the run that it grades again was unfinished; `resume` sends the other cases".into();
            }
            change.run.ended = jiff::Timestamp::now().as_millisecond();
            Ok(())
        });
        Ok(ending.await?)
    }
}
