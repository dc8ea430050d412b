//! Carries a run's events to the broker, in order and in batches.

use crate::run::RETRY_PAUSE;
use redfarm_common::TaskBroker;
use redfarm_proto::Event;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use tokio::sync::{mpsc, watch};

const CAPACITY: usize = 512;

#[derive(Clone)]
pub struct Outbox {
    events: mpsc::Sender<Event>,
    posted: Arc<AtomicU64>,
    published: watch::Receiver<u64>,
}

impl Outbox {
    /// The future publishes until every clone of the outbox is gone.
    pub fn open(broker: &TaskBroker, run: &str) -> (Self, impl Future<Output = ()>) {
        let (events, mut waiting) = mpsc::channel(CAPACITY);
        let (count, published) = watch::channel(0);
        let publishing = async move {
            let mut batch = Vec::new();
            while waiting.recv_many(&mut batch, CAPACITY).await > 0 {
                // A batch that did arrive after all is dropped at the record.
                while broker.publish(run, batch.clone()).await.is_err() {
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
                count.send_modify(|count| *count += batch.len() as u64);
                batch.clear();
            }
        };
        (Self { events, posted: Arc::default(), published }, publishing)
    }

    /// The event is made only once it has its place, so that events are numbered in order. Returns that place.
    pub async fn post(&self, event: impl FnOnce() -> Event) -> u64 {
        let Ok(place) = self.events.reserve().await else { return 0 };
        place.send(event());
        self.posted.fetch_add(1, Relaxed) + 1
    }

    /// Waits until the broker has the event at this place.
    pub async fn published(&self, place: u64) {
        if *self.published.borrow() < place {
            self.published.clone().wait_for(|count| *count >= place).await.ok();
        }
    }
}
