//! The tasks of one run that are in the broker, and their reconciliation with it.

use crate::store::first_token;
use prost::Message;
use redfarm_common::broker::{BrokerError, EntryId, Lane};
use redfarm_common::{TaskBroker, target_lane, telemetry};
use redfarm_proto::{CaseTask, Run, Task, task::Work};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;
use tracing::Span;

/// What a run's targets have waiting between them, before any worker takes a task.
const LEAST_TASKS: usize = 1024;
const LEAST_BYTES: usize = 2 << 20;
const LEAST_TASKS_OF_A_LANE: usize = 128;
const MOST_TASKS_OF_A_LANE: usize = 32_768;
const MOST_BYTES_OF_A_LANE: usize = 16 << 20;
const MOST_BYTES_OF_A_RUN: usize = 48 << 20;
/// What a run keeps in a broker that has no memory to spare, so that it still goes on.
const BYTES_IN_A_CROWDED_BROKER: usize = 256 << 10;
/// A task that has lost this many leases runs alone from then on.
const SUSPECT_LOSSES: u32 = 2;

/// Work for one lane, with what has befallen it so far.
pub struct Job {
    pub lane: usize,
    pub work: Work,
    lost_leases: u32,
    /// Workers that died while running nothing else.
    pub kills: u32,
    /// Its first dispatch, if spans are exported; later ones join that trace.
    traceparent: Option<String>,
}

impl Job {
    pub fn new(lane: usize, work: Work) -> Self {
        Self { lane, work, lost_leases: 0, kills: 0, traceparent: None }
    }
}

struct Dispatched {
    job: Job,
    /// `None` once the broker has lost it.
    entry: Option<EntryId>,
    bytes: usize,
    /// Of the attempt's last event.
    sequence: u32,
    _span: Span,
}

struct LaneState {
    lane: Lane,
    tasks: usize,
    bytes: usize,
    leased: usize,
    /// What the broker had room for at the last reconciliation.
    most_bytes: usize,
    /// Ended, but still to be taken out of the broker.
    ended: Vec<EntryId>,
}

pub struct Window {
    broker: Arc<TaskBroker>,
    lanes: Vec<LaneState>,
    by_token: HashMap<u64, Dispatched>,
    /// Tasks that the broker has lost. Their workers get a while to finish them or hand them back.
    orphans: Vec<(Instant, u64)>,
    next_token: u64,
    targets: usize,
    /// For each lane.
    least_tasks: usize,
    run_span: Span,
    /// Jobs to dispatch again. A case here holds only its number.
    pub returned: Vec<Job>,
}

/// What the window keeps of a task: the record has the rest of a case.
fn remembered(work: &Work) -> Work {
    match work {
        Work::Case(task) => case_numbered(task.number),
        other => other.clone(),
    }
}

fn case_numbered(number: u64) -> Work {
    Work::Case(CaseTask { number, ..CaseTask::default() }.into())
}

impl Window {
    pub fn new(broker: Arc<TaskBroker>, run: &str, lanes: u32, epoch: u32, concurrency: usize) -> Self {
        let lane = |index| LaneState {
            lane: Lane { run: run.into(), index },
            tasks: 0,
            bytes: 0,
            leased: 0,
            most_bytes: BYTES_IN_A_CROWDED_BROKER,
            ended: Vec::new(),
        };
        let targets = (lanes - target_lane(0)).max(1) as usize;
        Self {
            broker,
            lanes: (0..lanes).map(lane).collect(),
            by_token: HashMap::new(),
            orphans: Vec::new(),
            next_token: first_token(epoch),
            least_tasks: (LEAST_TASKS / targets).max(LEAST_TASKS_OF_A_LANE).max(4 * concurrency),
            targets,
            run_span: tracing::info_span!(parent: None, "run", redfarm.run.id = run),
            returned: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.by_token.is_empty() && self.returned.is_empty()
    }

    /// Tasks with workers, as of the last reconciliation.
    pub fn leased(&self) -> usize {
        self.lanes.iter().map(|lane| lane.leased).sum()
    }

    /// The tasks and bytes that a lane can take, once that is enough to be worth a read. It grows with the workers.
    pub fn room(&self, lane: usize) -> Option<(usize, usize)> {
        let lane = &self.lanes[lane];
        let tasks = (self.least_tasks + 2 * lane.leased).min(MOST_TASKS_OF_A_LANE).saturating_sub(lane.tasks);
        let leased_bytes = lane.leased * lane.bytes.checked_div(lane.tasks).unwrap_or(0);
        let bytes = (LEAST_BYTES / self.targets + 2 * leased_bytes).min(lane.most_bytes).saturating_sub(lane.bytes);
        (tasks >= self.least_tasks.min(LEAST_TASKS) / 4 && bytes > 0).then_some((tasks, bytes))
    }

    /// Dispatches jobs of one lane. If the broker fails they are kept in `returned`.
    pub async fn push(&mut self, jobs: Vec<Job>, run: &Run) -> Result<(), BrokerError> {
        let Some(lane) = jobs.first().map(|job| job.lane) else { return Ok(()) };
        let (mut tasks, mut kept) = (Vec::with_capacity(jobs.len()), Vec::with_capacity(jobs.len()));
        for mut job in jobs {
            let span = tracing::info_span!(parent: None, "dispatch", redfarm.run.id = &*self.lanes[lane].lane.run);
            if let Some(first) = &job.traceparent {
                telemetry::set_parent(&span, first);
            }
            span.follows_from(&self.run_span);
            let traceparent = telemetry::traceparent_of(&span);
            job.traceparent = job.traceparent.or_else(|| traceparent.clone());
            let stub = remembered(&job.work);
            self.next_token += 1;
            let task = Task {
                token: self.next_token,
                traceparent: traceparent.unwrap_or_else(telemetry::new_traceparent),
                alone: job.lost_leases >= SUSPECT_LOSSES,
                purpose: run.purpose().into(),
                trial: run.trial(),
                work: Some(std::mem::replace(&mut job.work, stub)),
            };
            kept.push((task.token, job, task.encoded_len(), span));
            tasks.push(task);
        }
        match self.broker.push(&self.lanes[lane].lane, tasks).await {
            Ok(entries) => {
                for ((token, job, bytes, span), entry) in kept.into_iter().zip(entries) {
                    self.insert(token, Dispatched { job, entry: Some(entry), bytes, sequence: 0, _span: span });
                }
                Ok(())
            }
            Err(error) => {
                self.returned.extend(kept.into_iter().map(|(_, job, ..)| job));
                Err(error)
            }
        }
    }

    fn insert(&mut self, token: u64, dispatched: Dispatched) {
        let lane = &mut self.lanes[dispatched.job.lane];
        lane.tasks += 1;
        lane.bytes += dispatched.bytes;
        self.by_token.insert(token, dispatched);
    }

    /// Whether an event belongs to a live attempt. One whose earlier events were lost is no longer live.
    pub fn hear(&mut self, token: u64, sequence: u32) -> bool {
        let Some(task) = self.by_token.get_mut(&token) else { return false };
        if sequence > task.sequence + 1 {
            self.take_back(token);
            return false;
        }
        task.sequence = sequence.max(task.sequence);
        true
    }

    /// Fences a token off. Its entry leaves the broker with the next `sweep`.
    pub fn end(&mut self, token: u64) -> Option<Job> {
        self.vacate(token);
        Some(self.by_token.remove(&token)?.job)
    }

    fn vacate(&mut self, token: u64) {
        let Some(task) = self.by_token.get_mut(&token) else { return };
        let Some(entry) = task.entry.take() else { return };
        let lane = &mut self.lanes[task.job.lane];
        lane.tasks -= 1;
        lane.bytes -= task.bytes;
        lane.ended.push(entry);
    }

    fn take_back(&mut self, token: u64) {
        if let Some(job) = self.end(token) {
            self.returned.push(job);
        }
    }

    pub async fn sweep(&mut self) -> Result<(), BrokerError> {
        for lane in self.lanes.iter_mut().filter(|lane| !lane.ended.is_empty()) {
            self.broker.remove(&lane.lane, &lane.ended).await?;
            lane.ended.clear();
        }
        Ok(())
    }

    /// Returns the tasks that the broker has lost, and, if `expire`, those whose workers have gone silent.
    pub async fn reconcile(&mut self, lease: Duration, expire: bool) -> Result<(), BrokerError> {
        let began = Instant::now();
        self.sweep().await?;
        self.fit_to_broker().await?;
        for lane in 0..self.lanes.len() {
            let survey = self.broker.survey(&self.lanes[lane].lane, lease).await?;
            // If the broker stalled just now, workers could not renew either.
            let expire = expire && began.elapsed() < lease / 3;
            self.lanes[lane].leased = survey.leased as usize;
            if survey.queued_or_leased as usize != self.lanes[lane].tasks {
                self.rebuild(lane).await?;
            } else if expire && !survey.expired.is_empty() {
                self.expire(lane, survey.expired);
            }
        }
        let waited_for: Vec<_> =
            self.orphans.extract_if(.., |(since, _)| expire && since.elapsed() > lease / 2).collect();
        waited_for.into_iter().for_each(|(_, token)| self.take_back(token));
        self.sweep().await
    }

    async fn fit_to_broker(&mut self) -> Result<(), BrokerError> {
        let most = MOST_BYTES_OF_A_LANE.min(MOST_BYTES_OF_A_RUN / self.targets);
        // Other runs see the same spare bytes, so each takes only a part before it looks again.
        let share = self.broker.spare_bytes().await?.map(|spare| spare / 4 / self.targets as isize);
        for lane in &mut self.lanes {
            let fitting = share.map_or(most, |share| lane.bytes.saturating_add_signed(share));
            lane.most_bytes = fitting.clamp(BYTES_IN_A_CROWDED_BROKER / self.targets, most);
        }
        Ok(())
    }

    fn tokens(&self, lane: usize, keep: impl Fn(u64, EntryId) -> bool) -> Vec<u64> {
        let tasks = self
            .by_token
            .iter()
            .filter(|(token, task)| task.job.lane == lane && task.entry.is_some_and(|entry| keep(**token, entry)));
        tasks.map(|(token, _)| *token).collect()
    }

    fn expire(&mut self, lane: usize, mut expired: Vec<EntryId>) {
        tracing::warn!("a worker has gone silent; dispatching its {} tasks again", expired.len());
        crate::metrics::EXPIRED_LEASES.inc_by(expired.len() as u64);
        expired.sort();
        for token in self.tokens(lane, |_, entry| expired.binary_search(&entry).is_ok()) {
            // A task that runs alone reports as it starts.
            let Dispatched { job, sequence, .. } = &self.by_token[&token];
            let killed = job.lost_leases >= SUSPECT_LOSSES && *sequence > 0;
            if let Some(mut job) = self.end(token) {
                job.lost_leases += 1;
                job.kills += u32::from(killed);
                self.returned.push(job);
            }
        }
    }

    async fn rebuild(&mut self, lane: usize) -> Result<(), BrokerError> {
        let entries = self.broker.entries(&self.lanes[lane].lane).await?;
        let found: HashMap<_, _> = entries.iter().map(|(entry, task)| (task.token, *entry)).collect();
        for token in self.tokens(lane, |token, _| !found.contains_key(&token)) {
            self.vacate(token);
            self.orphans.push((Instant::now(), token));
        }
        self.lanes[lane].ended = found
            .into_iter()
            .filter(|(token, _)| self.by_token.get(token).is_none_or(|task| task.entry.is_none()))
            .map(|(_, entry)| entry)
            .collect();
        Ok(())
    }

    /// The cases that an earlier coordinator left in the broker.
    pub async fn leftovers(&self) -> Result<Vec<Leftover>, BrokerError> {
        let mut leftovers = Vec::new();
        for (lane, state) in self.lanes.iter().enumerate() {
            for (entry, task) in self.broker.entries(&state.lane).await? {
                if let Some(Work::Case(case)) = &task.work {
                    leftovers.push(Leftover {
                        case: case.number,
                        token: task.token,
                        lane,
                        entry,
                        bytes: task.encoded_len(),
                    });
                }
            }
        }
        Ok(leftovers)
    }

    /// Keeps a leftover's lease alive, so that work done while the coordinator was down counts.
    pub fn adopt(&mut self, Leftover { case, token, lane, entry, bytes }: Leftover, sequence: u32) {
        let job = Job::new(lane, case_numbered(case));
        self.insert(token, Dispatched { job, entry: Some(entry), bytes, sequence, _span: Span::none() });
    }
}

pub struct Leftover {
    pub case: u64,
    pub token: u64,
    lane: usize,
    entry: EntryId,
    bytes: usize,
}
