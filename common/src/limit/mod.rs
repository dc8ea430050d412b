//! Limits on calls to an endpoint, held across roles, runs and workers.
//!
//! Each endpoint has one small shared state in the [`Ledger`]. From it a worker takes an expiring share of the slots
//! and, if there is a rate to keep, the times at which its next few calls may start. Calls then pass a local limit
//! with no trip to the broker.

mod actor;
mod learn;
mod local;
mod policy;
mod queue;

pub use queue::Answer;

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::Instant;

use self::local::LocalLimit;
use crate::broker::Ledger;

/// Calls in flight to an endpoint that has no limits set.
const DEFAULT_IN_FLIGHT: u32 = 16;
/// Where only a rate is set, there are enough slots to reach it with calls this slow and this small.
const SLOW_CALL_SECONDS: f64 = 10.0;
const SMALL_CALL_TOKENS: f64 = 500.0;
const MOST_INFERRED_IN_FLIGHT: u32 = 1024;

#[derive(Clone, Copy, Default, Debug)]
pub struct Rule {
    pub rps: Option<f64>,
    pub tokens_per_minute: Option<u64>,
    pub concurrency: Option<u32>,
}

impl Rule {
    /// The lowest of each limit. A rule that leaves one out has no say in it.
    pub fn strictest(rules: impl Iterator<Item = Self> + Clone) -> Self {
        Self {
            rps: rules.clone().filter_map(|rule| rule.rps).reduce(f64::min),
            tokens_per_minute: rules.clone().filter_map(|rule| rule.tokens_per_minute).min(),
            concurrency: rules.filter_map(|rule| rule.concurrency).min(),
        }
    }

    fn is_unset(&self) -> bool {
        self.rps.is_none() && self.tokens_per_minute.is_none() && self.concurrency.is_none()
    }

    pub fn most_in_flight(&self) -> u32 {
        let rps = self.rps.or(self.tokens_per_minute.map(|tokens| tokens as f64 / 60.0 / SMALL_CALL_TOKENS));
        let inferred = (rps.unwrap_or(0.0) * SLOW_CALL_SECONDS) as u32;
        self.concurrency.unwrap_or(inferred.clamp(DEFAULT_IN_FLIGHT, MOST_INFERRED_IN_FLIGHT)).max(1)
    }
}

/// One worker's limiters.
pub struct Limiters {
    ledger: Arc<dyn Ledger>,
    limits: Mutex<HashMap<String, Weak<LocalLimit>>>,
}

impl Limiters {
    pub fn new(ledger: Arc<dyn Ledger>) -> Self {
        Self { ledger, limits: Mutex::default() }
    }

    /// The rule binds every worker until the limiter is dropped. Call this inside the runtime.
    pub fn declare(&self, endpoint: &str, rule: Rule) -> Limiter {
        let mut limits = self.limits.lock();
        if let Some(limit) = limits.get(endpoint).and_then(Weak::upgrade)
            && let Some(declaration) = limit.declare(rule)
        {
            return Limiter { limit, declaration, rule };
        }
        let (limit, declaration) = LocalLimit::new(rule);
        limits.retain(|_, limit| limit.strong_count() > 0);
        limits.insert(endpoint.to_owned(), Arc::downgrade(&limit));
        tokio::spawn(actor::run(limit.clone(), self.ledger.clone(), endpoint.to_owned()));
        Limiter { limit, declaration, rule }
    }
}

pub struct Limiter {
    limit: Arc<LocalLimit>,
    declaration: u64,
    rule: Rule,
}

impl Limiter {
    /// Waits, first come first served, until a call of about this many tokens may start. Cancel-safe.
    pub async fn acquire(&self, tokens: u64) -> Slot {
        let waiting = self.limit.enter(tokens);
        // Made before the wait, so that dropping it gives back the place in the queue or the slot, whichever it holds.
        let mut slot = Slot {
            limit: self.limit.clone(),
            tokens,
            place: waiting.as_ref().map(|(place, _)| *place),
            call: None,
            answer: None,
            end: None,
        };
        if let Some((_, admitted)) = waiting {
            admitted.await.expect("the limit keeps a waiter until it admits it");
            slot.place = None;
        }
        slot.call = self.rule.is_unset().then(|| self.limit.start_call());
        slot
    }

    /// The most calls that this limiter's own rule lets be in flight.
    pub fn most_in_flight(&self) -> u32 {
        self.rule.most_in_flight()
    }
}

impl Drop for Limiter {
    fn drop(&mut self) {
        self.limit.withdraw(self.declaration);
    }
}

/// One call in flight, until it is finished or dropped.
pub struct Slot {
    limit: Arc<LocalLimit>,
    tokens: u64,
    place: Option<u64>,
    /// Its number in the endpoint's queue, if that is watched.
    call: Option<u64>,
    answer: Option<Answer>,
    end: Option<CallEnd>,
}

#[derive(Clone, Copy)]
enum CallEnd {
    Answered { tokens_used: u64 },
    Throttled(Duration),
}

impl Slot {
    /// When a call that was ahead of this one was last answered. With limits set, the queue is not watched.
    pub fn queue_moved_at(&self) -> Option<Instant> {
        self.limit.queue_moved_at(self.call?)
    }

    pub fn note_answer(&mut self, answer: Answer) {
        self.answer = Some(answer);
    }

    /// A `tokens_used` of 0 means unknown, and leaves the estimate standing. `throttled` pauses every worker.
    pub fn finish(mut self, tokens_used: u64, throttled: Option<Duration>) {
        self.end = Some(throttled.map_or(CallEnd::Answered { tokens_used }, CallEnd::Throttled));
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if let Some(call) = self.call {
            self.limit.end_call(call, self.answer);
        }
        self.limit.leave(self.place, self.tokens, self.end);
    }
}
