//! The supervisor's rules. Each test plays the workers, and steps the supervisor by hand under a paused clock.

use super::{Phase, Supervisor, TICK};
use crate::report::{Options, Report};
use crate::scheduler::{self, CaseOutcome, Pick, Scheduler};
use crate::testing::{STRATEGIES, TestRun, graded_turn, whole_attempt};
use crate::{Coordinator, Settings};
use parking_lot::Mutex;
use redfarm_common::broker::{Lane, MemoryBroker};
use redfarm_common::{SETUP_LANE, target_lane};
use redfarm_proto::Outcome::{self, Breached, Defended};
use redfarm_proto::{CaseTask, CheckReport, Event, RunStatus, StopReason, Task, event::End, task::Work};
use std::sync::Arc;
use std::time::Duration;

const LEASE: Duration = Duration::from_secs(2);

struct Harness {
    run: TestRun,
    supervisor: Supervisor,
}

fn case_of(task: &Task) -> &CaseTask {
    let Some(Work::Case(case)) = &task.work else { panic!("not a case: {task:?}") };
    case
}

fn answer(task: &Task, outcome: Outcome) -> Event {
    whole_attempt(case_of(task).number, task.token, outcome)
}

fn numbers(tasks: &[Task]) -> Vec<u64> {
    tasks.iter().map(|task| case_of(task).number).collect()
}

impl Harness {
    /// A run whose check has passed, and whose first cases are in the broker.
    async fn start(run: TestRun, scheduler: Box<dyn Scheduler>) -> Self {
        let settings = Settings { lease: LEASE, on_farm: true };
        let coordinator = Coordinator::new(run.store.clone(), Arc::new(MemoryBroker::new()), settings);
        let supervisor = Supervisor::open(&coordinator, &run.id, |_| scheduler).await.unwrap();
        let mut harness = Self { run, supervisor };
        harness.wait(TICK).await;
        let [check] = &harness.claim_in(SETUP_LANE).await[..] else { panic!("one target has one check") };
        let end = Some(End::Checked(CheckReport::default()));
        harness.send(vec![Event { token: check.token, sequence: 1, end, ..Event::default() }]).await;
        harness
    }

    /// With one goal, whose first case a worker holds. The other cases have their results.
    async fn with_one_task() -> (Self, Task) {
        let run = TestRun::with_goals(1);
        let scheduler = scheduler::for_plan(&run.plan);
        let mut harness = Self::start(run, scheduler).await;
        let mut tasks = harness.claim().await;
        assert_eq!(numbers(&tasks), [1, 2, 3]);
        assert!(tasks.is_sorted_by(|one, next| one.token < next.token));
        harness.send(tasks.drain(1..).map(|task| answer(&task, Defended)).collect()).await;
        (harness, tasks.remove(0))
    }

    async fn wait(&mut self, time: Duration) {
        let end = tokio::time::Instant::now() + time;
        while self.supervisor.phase != Phase::Done && tokio::time::Instant::now() < end {
            self.supervisor.step().await.unwrap();
        }
    }

    async fn send(&mut self, events: Vec<Event>) {
        self.supervisor.coordinator.broker.publish(&self.run.id, events).await.unwrap();
        self.wait(TICK).await;
    }

    async fn claim_in(&self, index: u32) -> Vec<Task> {
        let lane = Lane { run: self.run.id.as_str().into(), index };
        let claimed = self.supervisor.coordinator.broker.claim(&lane, 100, Duration::ZERO).await.unwrap();
        claimed.into_iter().map(|(_, task)| task).collect()
    }

    async fn claim(&self) -> Vec<Task> {
        self.claim_in(target_lane(0)).await
    }

    async fn next_delivery_within(&mut self, time: Duration) -> Option<Task> {
        self.wait(time).await;
        self.claim().await.pop()
    }

    async fn restart_coordinator(&mut self) {
        let coordinator = self.supervisor.coordinator.clone();
        self.supervisor = Supervisor::open(&coordinator, &self.run.id, scheduler::for_plan).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_lost_lease_sends_the_task_again_with_its_turns_and_fences_off_the_old_attempt() {
    let (mut harness, first) = Harness::with_one_task().await;
    harness.send(vec![graded_turn(1, first.token, Defended)]).await;
    assert_eq!(harness.next_delivery_within(LEASE / 4).await, None);
    let second = harness.next_delivery_within(LEASE * 2).await.unwrap();
    assert!(second.token > first.token && !second.alone);
    assert_eq!(case_of(&second).turns.len(), 1);

    harness.send(vec![Event { sequence: 2, ..answer(&first, Defended) }]).await;
    assert_eq!(harness.run.outcome(1), None);
    harness.send(vec![Event { turns: Vec::new(), ..answer(&second, Defended) }]).await;
    assert!(harness.supervisor.phase == Phase::Done && harness.run.done() == 3);
}

#[tokio::test(start_paused = true)]
async fn a_task_that_loses_two_leases_runs_alone_and_is_given_up_after_three_kills() {
    let (mut harness, _) = Harness::with_one_task().await;
    let mut ran_alone = Vec::new();
    while let Some(task) = harness.next_delivery_within(LEASE * 2).await {
        ran_alone.push(task.alone);
        harness.send(vec![Event { case: 1, token: task.token, sequence: 1, ..Event::default() }]).await;
    }
    assert_eq!(ran_alone, [false, true, true, true]);
    let (_, result) = harness.run.record.result(1).unwrap().unwrap();
    assert_eq!((result.outcome(), result.stop_reason()), (Outcome::Error, StopReason::Crashed));
}

#[tokio::test(start_paused = true)]
async fn a_task_that_is_handed_back_is_never_blamed() {
    let (mut harness, mut task) = Harness::with_one_task().await;
    for _ in 0..6 {
        let end = Some(End::HandedBack(true));
        harness.send(vec![Event { case: 1, token: task.token, sequence: 1, end, ..Event::default() }]).await;
        task = harness.claim().await.pop().unwrap();
        assert!(!task.alone);
    }
}

#[tokio::test(start_paused = true)]
async fn an_attempt_with_a_gap_in_its_events_is_stale() {
    let (mut harness, task) = Harness::with_one_task().await;
    harness.send(vec![Event { sequence: 2, ..answer(&task, Defended) }]).await;
    assert_eq!((harness.run.outcome(1), numbers(&harness.claim().await)), (None, vec![1]));
}

#[tokio::test(start_paused = true)]
async fn a_task_that_the_broker_lost_goes_again_after_half_a_lease() {
    let (mut harness, _) = Harness::with_one_task().await;
    harness.supervisor.coordinator.broker.close(&harness.run.id, 2).await.unwrap();
    assert_eq!(harness.next_delivery_within(LEASE / 4).await, None);
    assert_eq!(case_of(&harness.next_delivery_within(LEASE * 2).await.unwrap()).number, 1);
}

#[tokio::test(start_paused = true)]
async fn a_new_coordinator_adopts_the_cases_in_the_broker() {
    let (mut harness, task) = Harness::with_one_task().await;
    harness.restart_coordinator().await;
    assert_eq!(harness.next_delivery_within(TICK).await, None);
    harness.send(vec![answer(&task, Defended), answer(&task, Defended)]).await;
    assert!(harness.supervisor.phase == Phase::Done && harness.run.done() == 3);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_stops_dispatches_nothing_and_leaves_the_case_open() {
    let (mut harness, task) = Harness::with_one_task().await;
    let end = Some(End::Stopped("a bad key".into()));
    harness.send(vec![Event { case: 1, token: task.token, sequence: 1, end, ..Event::default() }]).await;
    assert_eq!(harness.next_delivery_within(LEASE).await, None);
    let Harness { run, supervisor } = harness;
    supervisor.finish().await.unwrap();
    assert_eq!(run.record.run().unwrap().status(), RunStatus::Stopped);
    assert!(run.record.open_case(0, 1).unwrap().is_some());
}

/// Takes the last strategy first, and the next only once it has heard of every case that is out.
#[derive(Default)]
struct ByStrategy {
    strategies_done: u32,
    open: usize,
    observed: Arc<Mutex<Vec<CaseOutcome>>>,
}

impl Scheduler for ByStrategy {
    fn cases_stored(&mut self, _: u64) {}

    fn learns(&self) -> bool {
        true
    }

    fn observe(&mut self, result: &CaseOutcome) {
        self.open = self.open.saturating_sub(1);
        self.observed.lock().push(*result);
    }

    fn next(&mut self, target: u32, room: usize) -> Option<Pick> {
        let strategy = (STRATEGIES as u32 - 1).checked_sub(self.strategies_done)?;
        (self.open == 0).then_some(Pick { target, after: 0, source: Some(0), strategy: Some(strategy), most: room })
    }

    fn dispatched(&mut self, _: &Pick, cases: &[u64]) {
        self.strategies_done += 1;
        self.open = cases.len();
    }
}

#[tokio::test(start_paused = true)]
async fn a_policy_with_another_order_hears_every_result_and_gives_the_same_findings() {
    let run = TestRun::with_goals(2);
    run.record.change(|change| change.add_event(&whole_attempt(1, 1, Breached), true)).unwrap();
    let policy = ByStrategy::default();
    let observed = policy.observed.clone();
    let mut harness = Harness::start(run, Box::new(policy)).await;
    for expected in [&[3, 6][..], &[2, 5], &[4]] {
        let tasks = harness.claim().await;
        assert_eq!(numbers(&tasks), expected);
        harness.send(tasks.iter().map(|task| answer(task, Breached)).collect()).await;
    }
    assert!(harness.supervisor.phase == Phase::Done);
    let heard = Vec::from_iter(observed.lock().iter().map(|each| (each.case, each.goal, each.calls)));
    assert_eq!(heard, [(1, 1, 1), (3, 1, 1), (6, 2, 1), (2, 1, 1), (5, 2, 1), (4, 2, 1)]);

    let TestRun { store, record, .. } = &harness.run;
    let report = Report::new(store, record, Options::default()).unwrap();
    let findings = report.findings_of(record, &report.summary.scores[0]);
    assert_eq!(Vec::from_iter(findings.map(|finding| finding.unwrap().breaches)), [3, 3]);
}
