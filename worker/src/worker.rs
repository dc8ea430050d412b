//! Enlists with the coordinator, and works a shift for each run that it assigns.

use crate::shift::{self, Signals};
use redfarm_common::TaskBroker;
use redfarm_common::access::{Link, MOST_MESSAGE_BYTES};
use redfarm_common::limit::Limiters;
use redfarm_common::provider::Allowance;
use redfarm_proto::{Assignments, Hello, workers_client::WorkersClient};
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use tokio::sync::Semaphore;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use tonic::{Code, Status};

pub(crate) const RETRY_PAUSE: Duration = Duration::from_millis(250);

pub struct Settings {
    /// The most tasks in flight.
    pub slots: u32,
    pub allowance: Allowance,
    /// Values for variables, ahead of the process's own.
    pub literals: Vec<(String, String)>,
    /// Variables that child processes get besides the process's own.
    pub inherited: Vec<(String, String)>,
    /// How long a worker that is told to leave goes on with its cases.
    pub grace: Duration,
}

pub struct Worker {
    pub(crate) coordinator: WorkersClient<Link>,
    pub(crate) broker: Arc<TaskBroker>,
    pub(crate) limiters: Limiters,
    pub(crate) settings: Settings,
    pub(crate) slots: Arc<Semaphore>,
    /// Lanes with tasks in hand, which share the slots equally.
    pub(crate) busy_lanes: AtomicUsize,
    enlisted: AtomicBool,
    signals: Signals,
}

struct Shift {
    signals: Signals,
    _task: AbortOnDropHandle<()>,
}

/// By run and sitting. Dropping a shift drops its calls.
type Shifts = HashMap<(String, u32), Shift>;

impl Worker {
    pub fn new(link: Link, broker: Arc<TaskBroker>, limiters: Limiters, settings: Settings) -> Arc<Self> {
        let coordinator = WorkersClient::new(link).max_decoding_message_size(MOST_MESSAGE_BYTES);
        let slots = Arc::new(Semaphore::new(settings.slots as usize));
        Arc::new(Self {
            coordinator,
            broker,
            limiters,
            settings,
            slots,
            busy_lanes: AtomicUsize::new(0),
            enlisted: AtomicBool::new(false),
            signals: Signals::default(),
        })
    }

    /// Whether the coordinator can assign it a run, and it would take that on.
    pub fn takes_work(&self) -> bool {
        self.enlisted.load(Relaxed) && !self.signals.claim_nothing.is_cancelled()
    }

    /// Works until told to `leave`, or until the coordinator refuses this worker's token or version.
    pub async fn work(self: Arc<Self>, leave: impl Future<Output = ()>) -> Result<(), Status> {
        let (mut shifts, tracker) = (Shifts::new(), TaskTracker::new());
        let signals = self.signals.clone();
        let departure = async {
            leave.await;
            tracker.close();
            let (calls, cases) = (self.settings.grace / 4, self.settings.grace * 3 / 4);
            let stages = [
                (&signals.claim_nothing, cases),
                (&signals.call_nothing, calls),
                (&signals.drop_calls, Duration::from_secs(2)),
            ];
            for (signal, wait) in stages {
                signal.cancel();
                if tokio::time::timeout(wait, tracker.wait()).await.is_ok() {
                    return;
                }
            }
        };
        tokio::select! {
            refusal = self.follow_assignments(&mut shifts, &signals, &tracker) => Err(refusal),
            () = departure => Ok(()),
        }
    }

    async fn follow_assignments(
        self: &Arc<Self>,
        shifts: &mut Shifts,
        signals: &Signals,
        tracker: &TaskTracker,
    ) -> Status {
        let allowance = serde_json::to_string(&self.settings.allowance).expect("an allowance is plain data");
        let mut warned = false;
        loop {
            let following = async {
                let hello = Hello { allowance: allowance.clone() };
                let mut assignments = self.coordinator.clone().enlist(hello).await?.into_inner();
                tracing::info!("enlisted with the coordinator");
                self.enlisted.store(true, Relaxed);
                warned = false;
                while let Some(assignments) = assignments.message().await? {
                    self.reassign(shifts, assignments, signals, tracker);
                }
                Ok::<_, Status>(())
            };
            // Shifts go on meanwhile: their tasks and events travel through the broker.
            let parting = following.await;
            self.enlisted.store(false, Relaxed);
            match parting {
                Err(status) if matches!(status.code(), Code::Unauthenticated | Code::FailedPrecondition) => {
                    return status;
                }
                Err(status) if !std::mem::replace(&mut warned, true) => {
                    tracing::warn!("waiting for the coordinator: {}", status.message())
                }
                _ => {}
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    fn reassign(
        self: &Arc<Self>,
        shifts: &mut Shifts,
        assignments: Assignments,
        signals: &Signals,
        tracker: &TaskTracker,
    ) {
        self.settings.allowance.services.add(assignments.services.iter().filter_map(|address| address.parse().ok()));
        let lease = Duration::from_millis(assignments.lease_ms);
        let mut earlier = std::mem::take(shifts);
        for assignment in assignments.runs {
            let key = (assignment.run, assignment.sitting);
            // A coordinator that died before it could record a stop takes the run on again.
            let is_current = |shift: &Shift| {
                assignment.draining || !shift.signals.call_nothing.is_cancelled() || signals.call_nothing.is_cancelled()
            };
            let shift = earlier.remove(&key).filter(is_current).unwrap_or_else(|| {
                let signals = signals.child();
                let task = tracker.spawn(shift::work(self.clone(), key.0.clone(), lease, signals.clone()));
                Shift { signals, _task: AbortOnDropHandle::new(task) }
            });
            if assignment.draining {
                shift.signals.claim_nothing.cancel();
                shift.signals.call_nothing.cancel();
            }
            shifts.insert(key, shift);
        }
    }
}
