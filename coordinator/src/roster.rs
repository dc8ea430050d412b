//! The runs that are under way and the workers that are connected.

use crate::store::Writer;
use parking_lot::Mutex;
use redfarm_common::plan::Plan;
use redfarm_common::provider::{Allowance, FarmServices, Needs};
use redfarm_proto::Assignment;
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use tokio::sync::watch;

/// A worker reports its waits every second, for as long as they last.
const WAIT_STANDS_FOR: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct LiveRun {
    pub plan: Arc<Plan>,
    pub needs: Arc<[Needs]>,
    pub writer: Writer,
    /// How often the run has been resumed.
    pub resumes: u32,
    pub draining: bool,
    /// What workers last said of each slow provider, and when.
    pub waits: Arc<Mutex<BTreeMap<u32, (Instant, String)>>>,
}

impl LiveRun {
    pub fn note_waits(&self, waits: BTreeMap<u32, String>) {
        let known = waits.into_iter().filter(|(provider, _)| (*provider as usize) < self.plan.providers().count());
        self.waits.lock().extend(known.map(|(provider, words)| (provider, (Instant::now(), words))));
    }

    pub fn waiting_for(&self) -> Vec<String> {
        let waits = self.waits.lock();
        waits.values().filter(|(heard, _)| heard.elapsed() < WAIT_STANDS_FOR).map(|(_, words)| words.clone()).collect()
    }
}

#[derive(Default)]
pub struct Roster {
    pub runs: watch::Sender<BTreeMap<String, LiveRun>>,
    pub services: FarmServices,
    /// Each worker's stream holds its allowance, so a worker leaves when its connection does.
    workers: Mutex<Vec<Weak<Allowance>>>,
}

impl Roster {
    pub fn enlist(&self, allowance: Allowance) -> Arc<Allowance> {
        if self.services.add(allowance.services.all()) {
            // The other workers hear of them with their assignments.
            self.runs.send_modify(|_| {});
        }
        let allowance = Arc::new(Allowance { services: self.services.clone(), ..allowance });
        self.workers.lock().push(Arc::downgrade(&allowance));
        allowance
    }

    pub fn workers(&self) -> Vec<Arc<Allowance>> {
        let mut workers = self.workers.lock();
        workers.retain(|worker| worker.strong_count() > 0);
        workers.iter().filter_map(Weak::upgrade).collect()
    }

    /// Why none of the connected workers may run a plan. With none connected there is no refusal: one may yet start.
    pub fn refusal(&self, needs: &[Needs]) -> Option<String> {
        if let Some(refusal) = needs.iter().find_map(|needs| needs.refusal(&self.services)) {
            return Some(refusal);
        }
        let flags: Option<Vec<_>> = self.workers().iter().map(|worker| worker.first_missing_flag(needs)).collect();
        flags?.pop().map(|flag| format!("no worker may run this config; start one with `{flag}`"))
    }

    pub fn assignments(&self, worker: &Allowance) -> Vec<Assignment> {
        let runs = self.runs.borrow();
        runs.iter()
            .filter(|(_, run)| worker.first_missing_flag(&run.needs).is_none())
            .map(|(id, run)| Assignment { run: id.clone(), resumes: run.resumes, draining: run.draining })
            .collect()
    }
}
