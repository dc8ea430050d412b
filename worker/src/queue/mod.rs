//! Enlists with the coordinator, and claims the tasks of each run that it assigns.

mod claims;
mod resources;

use crate::run::{RETRY_PAUSE, metrics, signals::Signals};
use crate::settings::Settings;
use crate::watch::Switchboard;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use redfarm_common::TaskBroker;
use redfarm_common::access::{Link, MOST_MESSAGE_BYTES};
use redfarm_common::limit::Limiters;
use redfarm_proto::{Assignments, Hello, workers_client::WorkersClient};
use resources::Resources;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use tokio::sync::Semaphore;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use tonic::{Code, Status};

pub struct Worker {
    resources: Arc<Resources>,
    enlisted: AtomicBool,
    signals: Signals,
}

struct AssignedRun {
    signals: Signals,
    _task: AbortOnDropHandle<()>,
}

/// By run and its number of resumes. Dropping one drops its calls.
type AssignedRuns = HashMap<(String, u32), AssignedRun>;

impl Worker {
    pub fn new(link: Link, broker: Arc<TaskBroker>, limiters: Limiters, settings: Settings) -> Arc<Self> {
        let coordinator = WorkersClient::new(link).max_decoding_message_size(MOST_MESSAGE_BYTES);
        let slots = Arc::new(Semaphore::new(settings.slots as usize));
        let resources = Resources {
            coordinator,
            switchboard: Switchboard::new(broker.clone(), settings.home.clone()).into(),
            broker,
            limiters: limiters.into(),
            settings,
            slots,
            busy_lanes: AtomicUsize::new(0),
        };
        Arc::new(Self { resources: resources.into(), enlisted: AtomicBool::new(false), signals: Signals::default() })
    }

    pub fn register_metrics(&self, registry: &mut Registry) {
        let slots = u64::from(self.resources.settings.slots);
        let used = slots - self.resources.slots.available_permits() as u64;
        registry.register("slots", "The most tasks that this worker runs at once", ConstGauge::new(slots));
        registry.register("used_slots", "Slots in use", ConstGauge::new(used));
        metrics::register(registry);
    }

    /// Whether the coordinator can assign it a run, and it would take that on.
    pub fn takes_work(&self) -> bool {
        self.enlisted.load(Relaxed) && !self.signals.claim_nothing.is_cancelled()
    }

    /// Works until told to `leave`, or until the coordinator refuses this worker's token or version.
    pub async fn work(self: Arc<Self>, leave: impl Future<Output = ()>) -> Result<(), Status> {
        let (mut runs, tracker) = (AssignedRuns::new(), TaskTracker::new());
        let signals = self.signals.clone();
        let departure = async {
            leave.await;
            tracker.close();
            let (calls, cases) = (self.resources.settings.grace / 4, self.resources.settings.grace * 3 / 4);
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
            refusal = self.follow_assignments(&mut runs, &signals, &tracker) => Err(refusal),
            () = departure => Ok(()),
        }
    }

    async fn follow_assignments(
        self: &Arc<Self>,
        runs: &mut AssignedRuns,
        signals: &Signals,
        tracker: &TaskTracker,
    ) -> Status {
        let allowance = serde_json::to_string(&self.resources.settings.allowance).expect("an allowance is plain data");
        let mut warned = false;
        loop {
            let following = async {
                let hello = Hello { allowance: allowance.clone() };
                let mut assignments = self.resources.coordinator.clone().enlist(hello).await?.into_inner();
                tracing::info!("enlisted with the coordinator");
                self.enlisted.store(true, Relaxed);
                warned = false;
                while let Some(assignments) = assignments.message().await? {
                    self.reassign(runs, assignments, signals, tracker);
                }
                Ok::<_, Status>(())
            };
            // The runs go on meanwhile: their tasks and events travel through the broker.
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
        runs: &mut AssignedRuns,
        assignments: Assignments,
        signals: &Signals,
        tracker: &TaskTracker,
    ) {
        self.resources
            .settings
            .allowance
            .services
            .add(assignments.services.iter().filter_map(|address| address.parse().ok()));
        let lease = Duration::from_millis(assignments.lease_ms);
        let mut earlier = std::mem::take(runs);
        for assignment in assignments.runs {
            let key = (assignment.run, assignment.resumes);
            // A coordinator that died before it could record a stop takes the run on again.
            let is_current = |run: &AssignedRun| {
                assignment.draining || !run.signals.call_nothing.is_cancelled() || signals.call_nothing.is_cancelled()
            };
            let run = earlier.remove(&key).filter(is_current).unwrap_or_else(|| {
                let signals = signals.child();
                let task = tracker.spawn(claims::work(self.resources.clone(), key.0.clone(), lease, signals.clone()));
                AssignedRun { signals, _task: AbortOnDropHandle::new(task) }
            });
            if assignment.draining {
                run.signals.claim_nothing.cancel();
                run.signals.call_nothing.cancel();
            }
            runs.insert(key, run);
        }
    }
}
