//! What both brokers must do. Every check runs against each.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::future::join_all;
use redfarm_common::{
    broker::Ledger,
    broker::{Broker, BrokerError, EntryId, Lane, MemoryBroker, Survey},
};
use tokio::time::{Instant, sleep, timeout};

use crate::redis_server::RedisServer;

/// Tasks are numbers and events are text. Zero and the empty string encode to no bytes at all.
pub type Queues = dyn Broker<u64, String>;

pub const RUN: &str = "run";
pub const NO_WAIT: Duration = Duration::ZERO;
pub const BRIEF: Duration = Duration::from_millis(50);
pub const LONG: Duration = Duration::from_secs(60);

pub fn lane(index: u32) -> Lane {
    Lane { run: RUN.into(), index }
}

pub fn texts(texts: &[&str]) -> Vec<String> {
    texts.iter().map(ToString::to_string).collect()
}

macro_rules! against_both {
    ($($check:ident),* $(,)?) => {$(
        mod $check {
            use super::*;

            #[tokio::test(start_paused = true)]
            async fn memory() {
                let broker = MemoryBroker::<u64, String>::new();
                broker.open(RUN, 2).await.unwrap();
                super::$check(&broker).await;
            }

            #[tokio::test]
            async fn redis() {
                let server = RedisServer::start();
                let broker = server.broker().await;
                Queues::open(&broker, RUN, 2).await.unwrap();
                super::$check(&broker).await;
            }
        }
    )*};
}

against_both!(
    tasks_come_in_order_and_once,
    lanes_and_runs_are_apart,
    waiting_readers_wake,
    racing_workers_never_share_a_task,
    only_unrenewed_leases_expire,
    a_closed_run_is_empty_and_stays_closed,
    empty_requests_do_nothing,
    letters_come_in_order_once_and_to_their_own_mailbox,
    events_repeat_until_acknowledged,
    a_cancelled_read_loses_no_event,
    a_large_backlog_comes_in_bounded_parts,
    random_steps_match_a_model,
    a_swap_needs_the_current_state,
    racing_swaps_lose_no_update,
);

async fn tasks_come_in_order_and_once(broker: &Queues) {
    let ids = broker.push(&lane(0), vec![0, 1, 2]).await.unwrap();
    broker.open(RUN, 2).await.unwrap();
    assert_eq!(broker.claim(&lane(0), 2, BRIEF).await.unwrap(), [(ids[0], 0), (ids[1], 1)]);
    broker.open(RUN, 2).await.unwrap();
    assert_eq!(broker.claim(&lane(0), usize::MAX, BRIEF).await.unwrap(), [(ids[2], 2)]);
    assert_eq!(broker.claim(&lane(0), 2, BRIEF).await.unwrap(), []);
}

async fn lanes_and_runs_are_apart(broker: &Queues) {
    let other = Lane { run: "other".into(), index: 0 };
    broker.open(&other.run, 1).await.unwrap();
    let ids = broker.push(&other, vec![7]).await.unwrap();
    broker.push(&lane(1), vec![8]).await.unwrap();
    broker.publish(&other.run, texts(&["theirs"])).await.unwrap();
    assert_eq!(broker.claim(&lane(0), 9, NO_WAIT).await.unwrap(), []);
    assert!(broker.events(RUN, NO_WAIT).await.unwrap().events.is_empty());

    broker.close(RUN, 2).await.unwrap();
    assert_eq!(broker.claim(&other, 9, NO_WAIT).await.unwrap(), [(ids[0], 7)]);
    assert_eq!(broker.events(&other.run, NO_WAIT).await.unwrap().events, ["theirs"]);
}

async fn waiting_readers_wake(broker: &Queues) {
    let lane = lane(0);
    let (claimed, delivery, ()) = tokio::join!(broker.claim(&lane, 9, LONG), broker.events(RUN, LONG), async {
        // Longer than the Redis client waits for a reply by default.
        sleep(Duration::from_millis(700)).await;
        broker.push(&lane, vec![1, 2, 3]).await.unwrap();
        broker.publish(RUN, texts(&["a", "b"])).await.unwrap();
    });
    assert_eq!(claimed.unwrap().len(), 3);
    assert_eq!(delivery.unwrap().events, ["a", "b"]);
}

async fn racing_workers_never_share_a_task(broker: &Queues) {
    broker.push(&lane(0), (0..2000).collect()).await.unwrap();
    let workers = (1..=20).map(|most| async move {
        let mut tasks = Vec::new();
        loop {
            match broker.claim(&lane(0), most, BRIEF).await.unwrap() {
                claimed if claimed.is_empty() => return tasks,
                claimed => tasks.extend(claimed.into_iter().map(|(_, task)| task)),
            }
            tokio::task::yield_now().await;
        }
    });
    let mut tasks = join_all(workers).await.concat();
    tasks.sort_unstable();
    assert_eq!(tasks, (0..2000).collect::<Vec<_>>());
}

async fn only_unrenewed_leases_expire(broker: &Queues) {
    let lease = Duration::from_secs(1);
    let ids = broker.push(&lane(0), vec![1, 2, 3]).await.unwrap();
    broker.claim(&lane(0), 2, NO_WAIT).await.unwrap();
    sleep(lease + BRIEF).await;
    assert_eq!(broker.renew(&lane(0), &ids[..1]).await.unwrap(), []);
    let survey = broker.survey(&lane(0), lease).await.unwrap();
    assert_eq!(survey, Survey { queued_or_leased: 3, leased: 2, expired: vec![ids[1]] });
    assert_eq!(broker.claim(&lane(0), 9, NO_WAIT).await.unwrap(), [(ids[2], 3)]);

    broker.remove(&lane(0), &survey.expired).await.unwrap();
    assert_eq!(broker.renew(&lane(0), &ids).await.unwrap(), [ids[1]]);
}

async fn a_closed_run_is_empty_and_stays_closed(broker: &Queues) {
    let lane = lane(0);
    let ids = broker.push(&lane, vec![1]).await.unwrap();
    broker.claim(&lane, 1, NO_WAIT).await.unwrap();
    broker.publish(RUN, texts(&["before"])).await.unwrap();
    let receipt = broker.events(RUN, NO_WAIT).await.unwrap().receipt;
    let (interrupted, ()) = tokio::join!(broker.claim(&lane, 1, BRIEF * 4), async {
        sleep(BRIEF).await;
        broker.close(RUN, 2).await.unwrap();
    });
    assert_eq!(interrupted.unwrap(), []);

    assert!(matches!(broker.push(&lane, vec![2]).await, Err(BrokerError::NotOpen(_))));
    assert_eq!(broker.renew(&lane, &ids).await.unwrap(), ids);
    assert_eq!(broker.survey(&lane, NO_WAIT).await.unwrap(), Survey::default());
    assert_eq!(broker.entries(&lane).await.unwrap(), []);
    broker.remove(&lane, &ids).await.unwrap();
    broker.acknowledge(RUN, receipt).await.unwrap();
    assert!(matches!(broker.publish(RUN, texts(&["after"])).await, Err(BrokerError::NotOpen(_))));
    let started = Instant::now();
    assert_eq!(broker.claim(&lane, 1, BRIEF).await.unwrap(), []);
    assert!(started.elapsed() >= BRIEF, "a worker would spin on a missing lane");

    broker.open(RUN, 2).await.unwrap();
    assert!(broker.events(RUN, BRIEF).await.unwrap().events.is_empty());
    assert!(broker.push(&lane, vec![3]).await.unwrap()[0] > ids[0]);
}

async fn empty_requests_do_nothing(broker: &Queues) {
    broker.push(&lane(0), vec![1]).await.unwrap();
    assert_eq!(broker.push(&lane(0), vec![]).await.unwrap(), []);
    assert_eq!(broker.claim(&lane(0), 0, BRIEF).await.unwrap(), []);
    assert_eq!(broker.renew(&lane(0), &[]).await.unwrap(), []);
    broker.remove(&lane(0), &[]).await.unwrap();
    assert_eq!(broker.survey(&lane(0), NO_WAIT).await.unwrap(), Survey { queued_or_leased: 1, ..Survey::default() });

    broker.publish(RUN, vec![]).await.unwrap();
    let nothing = broker.events(RUN, Duration::from_micros(10)).await.unwrap();
    broker.publish(RUN, texts(&[""])).await.unwrap();
    broker.acknowledge(RUN, nothing.receipt).await.unwrap();
    assert_eq!(broker.events(RUN, NO_WAIT).await.unwrap().events, [""]);
}

async fn events_repeat_until_acknowledged(broker: &Queues) {
    broker.publish(RUN, texts(&["a", "", "b"])).await.unwrap();
    assert_eq!(broker.events(RUN, BRIEF).await.unwrap().events, ["a", "", "b"]);
    broker.publish(RUN, texts(&["c"])).await.unwrap();
    let delivery = broker.events(RUN, BRIEF).await.unwrap();
    assert_eq!(delivery.events, ["a", "", "b", "c"]);

    broker.publish(RUN, texts(&["d"])).await.unwrap();
    broker.acknowledge(RUN, delivery.receipt).await.unwrap();
    broker.acknowledge(RUN, delivery.receipt).await.unwrap();
    assert_eq!(broker.events(RUN, BRIEF).await.unwrap().events, ["d"]);
}

async fn a_cancelled_read_loses_no_event(broker: &Queues) {
    timeout(BRIEF, broker.events("quiet", LONG)).await.unwrap_err();
    timeout(BRIEF, broker.events(RUN, LONG)).await.unwrap_err();
    broker.publish(RUN, texts(&["kept"])).await.unwrap();
    for _ in 0..3 {
        assert_eq!(broker.events(RUN, BRIEF).await.unwrap().events, ["kept"]);
    }
}

async fn a_large_backlog_comes_in_bounded_parts(broker: &Queues) {
    let events: Vec<_> = (0..200).map(|number| format!("{number:03}").repeat(33_000)).collect();
    broker.publish(RUN, events.clone()).await.unwrap();
    let mut received = Vec::new();
    while received.len() < events.len() {
        let delivery = broker.events(RUN, NO_WAIT).await.unwrap();
        assert!((1..=16 << 20).contains(&delivery.events.iter().map(String::len).sum::<usize>()));
        received.extend(delivery.events);
        broker.acknowledge(RUN, delivery.receipt).await.unwrap();
    }
    assert!(received == events);
}

async fn random_steps_match_a_model(broker: &Queues) {
    let mut random = fastrand::Rng::with_seed(7);
    let lane = lane(1);
    let mut model: BTreeMap<EntryId, (u64, bool)> = BTreeMap::new();
    let mut known: Vec<EntryId> = Vec::new();
    for _ in 0..600 {
        let count = random.usize(1..8);
        let some = random.choose_multiple(known.iter().rev().take(20).copied(), count);
        match random.u8(..4) {
            0 => {
                let tasks: Vec<_> = (0..count).map(|_| random.u64(..)).collect();
                let ids = broker.push(&lane, tasks.clone()).await.unwrap();
                known.extend(&ids);
                model.extend(ids.into_iter().zip(tasks.into_iter().map(|task| (task, false))));
            }
            1 => {
                let queued = model.iter_mut().filter(|(_, (_, leased))| !leased).take(count);
                let expected: Vec<_> = queued.map(|(id, entry)| (entry.1 = true, (*id, entry.0)).1).collect();
                assert_eq!(broker.claim(&lane, count, NO_WAIT).await.unwrap(), expected);
            }
            2 => {
                broker.remove(&lane, &some).await.unwrap();
                model.retain(|id, _| !some.contains(id));
            }
            _ => {
                let lost = some.iter().copied().filter(|id| !model.get(id).is_some_and(|(_, leased)| *leased));
                assert_eq!(broker.renew(&lane, &some).await.unwrap(), lost.collect::<Vec<_>>());
            }
        }
        let leased = model.values().filter(|(_, leased)| *leased).count() as u64;
        let expected = Survey { queued_or_leased: model.len() as u64, leased, expired: Vec::new() };
        assert_eq!(broker.survey(&lane, LONG).await.unwrap(), expected);
    }
    assert!(known.is_sorted());
    let expected: Vec<_> = model.into_iter().map(|(id, (task, _))| (id, task)).collect();
    assert_eq!(broker.entries(&lane).await.unwrap(), expected);
}

async fn a_swap_needs_the_current_state(ledger: &dyn Ledger) {
    let first = ledger.read("one").await.unwrap();
    assert_eq!(first.state, b"");
    assert!(ledger.swap("one", b"stale", b"x").await.unwrap().is_some());
    assert!(ledger.swap("one", b"", b"\0\xff").await.unwrap().is_none());
    sleep(BRIEF).await;
    let conflict = ledger.swap("one", b"", b"x").await.unwrap().unwrap();
    assert_eq!(conflict.state, b"\0\xff");
    assert!((BRIEF..LONG).contains(&(conflict.now - first.now)));
    assert_eq!(ledger.read("two").await.unwrap().state, b"");
}

async fn racing_swaps_lose_no_update(ledger: &dyn Ledger) {
    join_all((0..30).map(|number| async move {
        let mut state = ledger.read("one").await.unwrap().state;
        tokio::task::yield_now().await;
        while let Some(newer) = ledger.swap("one", &state, &[&state[..], &[number]].concat()).await.unwrap() {
            state = newer.state;
        }
    }))
    .await;
    let mut state = ledger.read("one").await.unwrap().state;
    state.sort_unstable();
    assert_eq!(state, (0..30).collect::<Vec<_>>());
}

#[tokio::test(start_paused = true)]
async fn in_memory_a_full_backlog_holds_publishers_until_it_is_read_or_closed() {
    let broker: Arc<Queues> = Arc::new(MemoryBroker::new());
    broker.open(RUN, 1).await.unwrap();
    let publish = || broker.publish(RUN, vec!["x".repeat(20 << 20)]);
    publish().await.unwrap();
    timeout(LONG, publish()).await.unwrap_err();

    let receipt = broker.events(RUN, NO_WAIT).await.unwrap().receipt;
    timeout(LONG, async { tokio::try_join!(publish(), broker.acknowledge(RUN, receipt)) }).await.unwrap().unwrap();
    let (published, closed) = timeout(LONG, async { tokio::join!(publish(), broker.close(RUN, 1)) }).await.unwrap();
    assert!(matches!((published, closed), (Err(BrokerError::NotOpen(_)), Ok(()))));
}

async fn letters_come_in_order_once_and_to_their_own_mailbox(broker: &Queues) {
    for (mailbox, letter) in [("one", vec![]), ("other", vec![1]), ("one", vec![255])] {
        broker.post(mailbox, letter).await.unwrap();
    }
    assert_eq!(broker.collect("one", BRIEF).await.unwrap(), [vec![], vec![255]]);
    assert!(broker.collect("one", NO_WAIT).await.unwrap().is_empty());
    let late = async {
        sleep(BRIEF).await;
        broker.post("one", vec![2]).await.unwrap();
    };
    assert_eq!(tokio::join!(broker.collect("one", LONG), late).0.unwrap(), [[2]]);
}
