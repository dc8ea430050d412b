//! The receiver of an application's OpenTelemetry spans. It keeps only those of turns that are open.

mod listen;
mod span;
mod trace;

use super::service::{LOST, Roster, Service, TurnKey, Watcher};
use async_trait::async_trait;
use parking_lot::Mutex;
use redfarm_common::access::Guard;
use redfarm_proto::{WatchClose, WatchOpen, WatchRenewal, WatchRequest, watch_reply::Answer};
use span::Span;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};
use trace::Trace;

/// The variable whose value exporters must send as a bearer token.
pub const TRACES_TOKEN: &str = "REDFARM_TRACES_TOKEN";
/// A farm has one receiver.
pub const RECEIVER_MAILBOX: &str = "traces";
/// How often a trace that is waited for is looked at.
const LOOK_EVERY: Duration = Duration::from_millis(50);
const EXPORTS_AT_ONCE: usize = 8;

/// Takes OTLP exports, and gives each turn the tool calls in its trace.
pub struct Receiver {
    /// Set if there is a token.
    guard: Option<Guard>,
    roster: Mutex<Roster<Trace>>,
    /// Bounds the memory that exports take while they are read.
    exports: Arc<Semaphore>,
}

impl Receiver {
    /// With a `token`, it takes only exports that have it.
    pub fn new(token: Option<String>) -> Arc<Self> {
        let guard = token.map(|token| Guard::new(Some(token)));
        Arc::new(Self { guard, roster: Mutex::default(), exports: Semaphore::new(EXPORTS_AT_ONCE).into() })
    }

    fn take(&self, spans: Vec<Span>) {
        let mut roster = self.roster.lock();
        let mut traces = HashMap::<_, _>::from_iter(roster.turns.values_mut().map(|trace| (trace.id.clone(), trace)));
        for span in spans {
            if let Some(trace) = traces.get_mut(&span.trace_id) {
                trace.add(span);
            }
        }
    }

    /// Whose spans an export held is unknown, so no open turn can pass.
    fn note_lost_export(&self, why: &str) {
        for trace in self.roster.lock().turns.values_mut() {
            trace.doubt(format!("An export of spans was turned away during this turn: {why}."));
        }
    }
}

#[async_trait]
impl Watcher for Receiver {
    async fn open(&self, key: TurnKey, open: WatchOpen) -> Answer {
        let Ok(settings) = serde_json::from_str(&open.tracing) else {
            return Answer::Refusal("the receiver is of another version of redfarm".into());
        };
        let mut roster = self.roster.lock();
        roster.hear(key.0);
        roster.turns.insert(key, Trace::new(&open.traceparent, settings));
        Answer::Opened(true)
    }

    async fn close(&self, key: TurnKey, close: WatchClose) -> Answer {
        let replied = Instant::now();
        let delay = self.roster.lock().turns.get(&key).map(Trace::delay);
        sleep(delay.unwrap_or_default()).await;
        let is_awaited = |trace: &Trace| trace.is_awaited(replied.elapsed(), close.failed);
        while self.roster.lock().turns.get(&key).is_some_and(is_awaited) {
            sleep(LOOK_EVERY).await;
        }
        let lost = || Answer::Refusal(LOST.into());
        self.roster.lock().turns.remove(&key).map_or_else(lost, |trace| Answer::Report(trace.into_report()))
    }

    fn renew(&self, latest: TurnKey, renewal: WatchRenewal) {
        self.roster.lock().renew(latest, renewal);
    }
}

#[async_trait]
impl Service for Receiver {
    async fn answer(&self, request: WatchRequest) -> Option<Answer> {
        self.dispatch(request).await
    }
}
