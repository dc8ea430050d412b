//! Slots, order and stated limits, on a paused clock. Each `Link` is one worker's connection to a shared ledger.

use std::{
    cell::{Cell, RefCell},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use async_trait::async_trait;
use futures::{FutureExt, future::join_all};
use redfarm_common::broker::{Ledger, Snapshot};
use redfarm_common::{
    broker::{BrokerError, MemoryBroker},
    limit::{Limiter, Limiters, Rule, Slot},
};
use tokio::time::{Instant, sleep, timeout};

pub const ENDPOINT: &str = "http://127.0.0.1/v1 model";
pub const SECOND: Duration = Duration::from_secs(1);
const MILLISECOND: Duration = Duration::from_millis(1);

pub fn concurrency(most: u32) -> Rule {
    Rule { concurrency: Some(most), ..Rule::default() }
}

pub fn rps(rate: f64) -> Rule {
    Rule { rps: Some(rate), ..Rule::default() }
}

/// Takes a millisecond a call, so that workers' steps overlap.
pub struct Link {
    ledger: Arc<dyn Ledger>,
    cut: AtomicBool,
    calls: AtomicU64,
}

impl Link {
    async fn cross(&self) -> Result<&dyn Ledger, BrokerError> {
        self.calls.fetch_add(1, Relaxed);
        sleep(MILLISECOND).await;
        if self.cut.load(Relaxed) {
            return Err(BrokerError::Unreachable { address: "test".into(), cause: "cut".into() });
        }
        Ok(&*self.ledger)
    }
}

#[async_trait]
impl Ledger for Link {
    async fn read(&self, endpoint: &str) -> Result<Snapshot, BrokerError> {
        self.cross().await?.read(endpoint).await
    }

    async fn swap(&self, endpoint: &str, expected: &[u8], next: &[u8]) -> Result<Option<Snapshot>, BrokerError> {
        self.cross().await?.swap(endpoint, expected, next).await
    }
}

pub fn farm(rules: &[Rule]) -> (Vec<Limiter>, Vec<Arc<Link>>) {
    fastrand::seed(1);
    let ledger: Arc<dyn Ledger> = Arc::new(MemoryBroker::<u64, u64>::new());
    let worker = |rule: &Rule| {
        let link = Arc::new(Link { ledger: ledger.clone(), cut: false.into(), calls: 0.into() });
        (Limiters::new(link.clone()).declare(ENDPOINT, *rule), link)
    };
    rules.iter().map(worker).unzip()
}

/// Keeps `callers` waiting at every worker for `length`. Returns the calls that each worker started.
pub async fn load(
    workers: &[Limiter],
    (callers, tokens): (usize, u64),
    length: Duration,
    call: impl AsyncFn(Slot),
) -> Vec<u64> {
    let started = vec![Cell::new(0); workers.len()];
    let callers = workers.iter().zip(&started).flat_map(|worker| vec![worker; callers]);
    let callers = join_all(callers.map(async |(limiter, started)| {
        loop {
            let slot = limiter.acquire(tokens).await;
            started.set(started.get() + 1);
            call(slot).await;
        }
    }));
    let _ = timeout(length, callers).await;
    started.into_iter().map(Cell::into_inner).collect()
}

#[derive(Default)]
struct Gauge {
    open: Cell<u32>,
    peak: Cell<u32>,
}

impl Gauge {
    async fn call(&self, slot: Slot, latency: Duration) {
        self.open.set(self.open.get() + 1);
        self.peak.set(self.peak.get().max(self.open.get()));
        sleep(latency).await;
        self.open.set(self.open.get() - 1);
        slot.finish(0, None);
    }
}

async fn peak_in_flight(workers: &[Limiter], latency: Duration, length: Duration) -> u32 {
    let gauge = Gauge::default();
    load(workers, (100, 0), length, async |slot| gauge.call(slot, latency).await).await;
    gauge.peak.get()
}

#[tokio::test(start_paused = true)]
async fn slots_are_filled_shared_fairly_and_never_exceeded() {
    for (workers, slots) in [(1, 1), (8, 1), (8, 3), (3, 10), (8, 64)] {
        let (workers, _) = farm(&vec![concurrency(slots); workers]);
        let gauge = Gauge::default();
        let call = async |slot| gauge.call(slot, MILLISECOND * fastrand::u32(50..150)).await;
        let started = load(&workers, (32, 0), SECOND * 48, call).await;
        assert_eq!(gauge.peak.get(), slots);
        let even_part = f64::from(slots) * 480.0 / workers.len() as f64;
        assert!(started.iter().all(|calls| *calls as f64 > 0.7 * even_part), "{slots} slots: {started:?}");
        assert!(started.iter().sum::<u64>() as f64 > 0.9 * f64::from(slots) * 480.0, "{slots} slots: {started:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn idle_workers_hand_their_slots_back() {
    let (workers, _) = farm(&[concurrency(8); 2]);
    assert_eq!(peak_in_flight(&workers[..1], SECOND, SECOND * 3).await, 8);
    assert_eq!(peak_in_flight(&workers[1..], SECOND, SECOND).await, 8);
}

#[tokio::test(start_paused = true)]
async fn calls_within_a_share_cost_no_trip_to_the_ledger() {
    let (workers, links) = farm(&[concurrency(16)]);
    let started = load(&workers, (32, 0), SECOND * 2, async |_slot| sleep(MILLISECOND).await).await;
    assert!(started[0] > 20_000 && links[0].calls.load(Relaxed) < 30, "{started:?} {:?}", links[0].calls);
}

#[tokio::test(start_paused = true)]
async fn a_cut_off_worker_stops_and_the_others_take_its_slots() {
    let (workers, links) = farm(&[concurrency(6); 3]);
    let gauge = Gauge::default();
    let call = async |slot| gauge.call(slot, SECOND / 10).await;
    let phases = async {
        sleep(SECOND * 2).await;
        links[0].cut.store(true, Relaxed);
        sleep(SECOND * 2).await;
        assert!(timeout(SECOND * 5, workers[0].acquire(0)).await.is_err());
        assert_eq!(gauge.open.get(), 6);
        links[0].cut.store(false, Relaxed);
        timeout(SECOND * 3, workers[0].acquire(0)).await.unwrap();
    };
    tokio::join!(load(&workers, (8, 0), SECOND * 15, call), phases);
    assert_eq!(gauge.peak.get(), 6);
}

#[tokio::test(start_paused = true)]
async fn the_strictest_live_rule_wins() {
    let (mut workers, _) = farm(&[concurrency(40), Rule::default(), concurrency(2)]);
    sleep(SECOND).await;
    assert_eq!(peak_in_flight(&workers[..1], SECOND, SECOND * 3).await, 2);
    workers.pop();
    assert_eq!(peak_in_flight(&workers[..1], SECOND, SECOND * 3).await, 40);
}

#[tokio::test(start_paused = true)]
async fn a_stricter_rule_in_the_same_worker_binds_at_once_and_other_endpoints_not_at_all() {
    let limiters = Limiters::new(Arc::new(MemoryBroker::<u64, u64>::new()));
    let loose = limiters.declare(ENDPOINT, concurrency(4));
    let mut slots = join_all((0..4).map(|_| loose.acquire(0))).await;
    slots.truncate(1);
    let strict = limiters.declare(ENDPOINT, concurrency(1));
    assert!(timeout(SECOND * 9, loose.acquire(0)).await.is_err());
    timeout(SECOND, limiters.declare("elsewhere", concurrency(1)).acquire(0)).await.unwrap();

    // An open call keeps its slot after every declaration has gone.
    drop((loose, strict));
    sleep(SECOND * 9).await;
    let again = limiters.declare(ENDPOINT, concurrency(1));
    assert!(timeout(SECOND * 9, again.acquire(0)).await.is_err());
    drop((slots, again));
    sleep(SECOND).await;
    assert_eq!(tokio::runtime::Handle::current().metrics().num_alive_tasks(), 0);
    timeout(SECOND, limiters.declare(ENDPOINT, concurrency(1)).acquire(0)).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn waiters_go_in_order_and_cancelled_ones_leak_nothing() {
    let (workers, _) = farm(&[concurrency(1)]);
    let held = workers[0].acquire(0).await;
    let mut waiters: Vec<_> = (0..6).map(|number| (number, Box::pin(workers[0].acquire(0)))).collect();
    assert!(waiters.iter_mut().all(|(_, waiter)| waiter.now_or_never().is_none()));
    drop(held);
    // The first has been given the slot but has not woken; the other is still in the queue.
    waiters.retain(|(number, _)| ![0, 3].contains(number));
    let order = RefCell::new(Vec::new());
    let in_reverse = waiters.into_iter().rev().map(async |(number, waiter)| {
        let _slot = waiter.await;
        order.borrow_mut().push(number);
    });
    timeout(SECOND, join_all(in_reverse)).await.unwrap();
    assert_eq!(order.into_inner(), [1, 2, 4, 5]);
}

#[tokio::test(start_paused = true)]
async fn with_no_limits_it_starts_gently_and_stops_at_sixteen() {
    let (workers, _) = farm(&[Rule::default(); 3]);
    assert_eq!(peak_in_flight(&workers, SECOND * 9, SECOND * 5).await, 4);
    assert_eq!(peak_in_flight(&workers, SECOND, SECOND * 9).await, 16);
    assert_eq!(workers[0].most_in_flight(), 16);
}

#[tokio::test(start_paused = true)]
async fn a_stated_rate_is_reached_and_kept_however_slow_the_calls() {
    for (rate, latency) in [(0.5, 10), (20.0, 5000), (1000.0, 20)] {
        let (workers, _) = farm(&[rps(rate); 2]);
        let started = load(&workers, (64, 0), SECOND * 20, async |_slot| sleep(MILLISECOND * latency).await).await;
        let used = started.iter().sum::<u64>() as f64 / (rate * 20.0);
        assert!((0.95..=1.0).contains(&used), "{rate} a second: {used}");
    }
}

#[tokio::test(start_paused = true)]
async fn tokens_are_charged_as_used_whatever_the_estimate() {
    for (estimate, used) in [(500, 500), (500, 0), (100, 500), (2000, 500)] {
        let (workers, _) = farm(&[Rule { tokens_per_minute: Some(60_000), ..Rule::default() }; 4]);
        let call = async |slot: Slot| {
            sleep(SECOND / 5).await;
            slot.finish(used, None);
        };
        let calls: u64 = load(&workers, (8, estimate), SECOND * 300, call).await.iter().sum();
        assert!((560..=612).contains(&calls), "{estimate} estimated, {used} used: {calls} calls of 600");
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_larger_than_a_minutes_tokens_passes_and_is_paid_for() {
    let (workers, _) = farm(&[Rule { tokens_per_minute: Some(1000), ..Rule::default() }]);
    timeout(SECOND, workers[0].acquire(3000)).await.unwrap();
    assert!(timeout(SECOND * 175, workers[0].acquire(1)).await.is_err());
    timeout(SECOND * 15, workers[0].acquire(1)).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_throttled_call_pauses_every_worker() {
    let (workers, _) = farm(&[concurrency(8); 2]);
    drop(workers[1].acquire(0).await);
    workers[0].acquire(0).await.finish(0, Some(SECOND * 10));
    let throttled = Instant::now();
    assert!(timeout(SECOND / 3, workers[0].acquire(0)).await.is_err());
    for worker in workers.iter().rev() {
        worker.acquire(0).await;
        assert!((SECOND * 10..SECOND * 11).contains(&throttled.elapsed()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_stray_refusal_is_soon_forgotten() {
    let (workers, _) = farm(&[Rule::default()]);
    for _ in 0..2 {
        workers[0].acquire(0).await.finish(0, Some(SECOND));
    }
    let started = load(&workers, (16, 0), SECOND * 15, async |_slot| sleep(SECOND / 100).await).await;
    assert!(started[0] > 1000, "{started:?}");
}
