//! Bounds the pages that are open at once.
//!
//! A conversation keeps its page between turns, and an attacker may keep several that it never goes back to. Waiting for
//! those could last for ever, so one that has long been idle is closed. If it is needed after all, its turns are replayed.

use super::page::Page;
use crate::client::Session;
use parking_lot::Mutex;
use redfarm_common::provider::BrowserSettings;
use std::sync::{Arc, Weak};
use std::time::Duration;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout};

const DEFAULT_PAGES: usize = 12;
const LONGEST_IDLE: Duration = Duration::from_secs(30);
const LOOK_INTERVAL: Duration = Duration::from_secs(1);

/// Dropping it closes the page and frees its place.
#[derive(Default)]
pub struct Occupant {
    pub page: Option<Page>,
    permit: Option<OwnedSemaphorePermit>,
    idle_since: Option<Instant>,
}

/// A conversation's place among the pages.
#[derive(Default)]
pub struct Seat(Arc<Mutex<Occupant>>);

impl Seat {
    pub fn has_page(&self) -> bool {
        self.0.lock().page.as_ref().is_some_and(Page::is_alive)
    }

    /// For a turn. If that fails or is dropped, the page goes with it, since it may still be working.
    pub fn leave(&self) -> Occupant {
        std::mem::take(&mut self.0.lock())
    }

    pub fn keep(&self, occupant: Occupant) {
        *self.0.lock() = Occupant { idle_since: Some(Instant::now()), ..occupant };
    }
}

pub struct Seats {
    free: Arc<Semaphore>,
    taken: Mutex<Vec<Weak<Mutex<Occupant>>>>,
}

impl Seats {
    pub fn new(settings: &BrowserSettings) -> Self {
        let pages = settings.max_pages.unwrap_or(DEFAULT_PAGES).min(Semaphore::MAX_PERMITS);
        Self { free: Semaphore::new(pages).into(), taken: Mutex::default() }
    }

    /// Returns once the session has a place, which it then keeps until its turn is over.
    pub async fn take(&self, session: &mut Session) {
        let Seat(seat) = session.seat.get_or_insert_default();
        seat.lock().idle_since = None;
        if seat.lock().permit.is_some() {
            return;
        }
        let mut waiting = std::pin::pin!(self.free.clone().acquire_owned());
        let permit = loop {
            match timeout(LOOK_INTERVAL, &mut waiting).await {
                Ok(permit) => break permit.ok(),
                Err(_) => self.close_longest_idle(),
            }
        };
        seat.lock().permit = permit;
        let mut taken = self.taken.lock();
        taken.retain(|seat| seat.strong_count() > 0);
        taken.push(Arc::downgrade(seat));
    }

    fn close_longest_idle(&self) {
        let seats = Vec::from_iter(self.taken.lock().iter().filter_map(Weak::upgrade));
        let idle = seats.iter().filter_map(|seat| Some((seat.lock().idle_since?, seat)));
        if let Some((_, seat)) =
            idle.filter(|(since, _)| since.elapsed() >= LONGEST_IDLE).min_by_key(|(since, _)| *since)
        {
            *seat.lock() = Occupant::default();
        }
    }
}
