//! One worker's side of an endpoint's limits: who waits, what is in flight, and what the shared state has granted.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::{Notify, oneshot},
    time::Instant,
};

use super::{
    Answer, CallEnd, Rule,
    policy::{Allocation, Nanos, News, Report, Shared},
    queue::Queue,
};
use crate::broker::Snapshot;

/// How soon the next step comes: while slots change hands, while there are calls, and with none.
const STEP_UNSETTLED: Duration = Duration::from_millis(50);
const STEP_BUSY: Duration = Duration::from_millis(250);
const STEP_IDLE: Duration = Duration::from_secs(1);
/// A worker that cannot renew its share for this long starts no call.
const SHARE_LIFE: Duration = Duration::from_millis(1500);
/// After the ledger has lost its data no share grows for this long, so that all can report their calls in flight.
const RECOVERY: Duration = Duration::from_secs(2);
/// A start time missed by more than this is given up; using it would bunch calls together.
const MOST_LATE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

pub(super) struct LocalLimit {
    local: Mutex<Local>,
    /// Wakes the actor for a step before its time.
    pub step_wanted: Notify,
    /// Wakes the actor to look at the start times again.
    pub starts_changed: Notify,
}

struct Local {
    member: u64,
    last_number: u64,
    rules: Vec<(u64, Rule)>,
    /// Goes up with each change of the rules and each throttled call. Nothing starts until a step has covered it.
    revision: u64,
    granted_revision: u64,
    closed: bool,

    waiters: VecDeque<Waiter>,
    in_flight: u32,
    /// The most calls in flight or waiting at once, since `peak_since`.
    peak_demand: u32,
    peak_since: Instant,
    news: News,
    throttled_until: Option<Instant>,
    queue: Queue,
    /// The calls worth having in flight, if an answer since the last step has shown a queue at the server.
    worth_in_flight: Option<u32>,

    share: u32,
    share_expires: Instant,
    /// The share covers all that was asked for, so asking for more may get more.
    satisfied: bool,
    /// `None` while calls need no start time.
    starts: Option<VecDeque<Start>>,
    /// The last step had no start time to give, so asking again at once is no use.
    starts_refused: bool,
    known_pause: Nanos,
}

struct Waiter {
    place: u64,
    tokens: u64,
    admit: oneshot::Sender<()>,
}

struct Start {
    at: Instant,
    tokens: u64,
}

/// A step that has been worked out but is not yet in the ledger.
pub(super) struct Proposal {
    report: Report,
    allocation: Allocation,
    revision: u64,
    /// One moment on both clocks.
    read_at: (Instant, Nanos),
}

fn signed(tokens: u64) -> i64 {
    tokens.min(u32::MAX.into()) as i64
}

impl LocalLimit {
    /// Also returns the number of the first declaration.
    pub fn new(rule: Rule) -> (Arc<Self>, u64) {
        let now = Instant::now();
        let local = Local {
            member: fastrand::u64(..),
            last_number: 0,
            rules: vec![(0, rule)],
            revision: 1,
            granted_revision: 0,
            closed: false,
            waiters: VecDeque::new(),
            in_flight: 0,
            peak_demand: 0,
            peak_since: now,
            news: News::default(),
            throttled_until: None,
            queue: Queue::default(),
            worth_in_flight: None,
            share: 0,
            share_expires: now,
            satisfied: true,
            starts: None,
            starts_refused: false,
            known_pause: 0,
        };
        (Arc::new(Self { local: Mutex::new(local), step_wanted: Notify::new(), starts_changed: Notify::new() }), 0)
    }

    /// Makes a change, then admits whoever can start and calls on the actor if it is needed.
    fn update<R>(&self, change: impl FnOnce(&mut Local, Instant) -> R) -> R {
        let mut local = self.local.lock();
        let now = Instant::now();
        let result = change(&mut local, now);
        local.admit_waiters(now);
        if local.wants_step() {
            self.step_wanted.notify_one();
        }
        result
    }

    /// `None` if the actor has already ended.
    pub fn declare(&self, rule: Rule) -> Option<u64> {
        self.update(|local, _| {
            (!local.closed).then(|| {
                local.last_number += 1;
                local.rules.push((local.last_number, rule));
                local.revision += 1;
                local.last_number
            })
        })
    }

    pub fn withdraw(&self, declaration: u64) {
        self.update(|local, _| {
            local.rules.retain(|(number, _)| *number != declaration);
            local.revision += 1;
        });
    }

    /// `None` if the call may start now; otherwise its place in the queue and the signal to start.
    pub fn enter(&self, tokens: u64) -> Option<(u64, oneshot::Receiver<()>)> {
        self.update(|local, now| {
            local.peak_demand = local.peak_demand.max(local.demand() + 1);
            if local.waiters.is_empty() && local.try_start(tokens, now) {
                return None;
            }
            local.last_number += 1;
            let (admit, admitted) = oneshot::channel();
            local.waiters.push_back(Waiter { place: local.last_number, tokens, admit });
            Some((local.last_number, admitted))
        })
    }

    pub fn start_call(&self) -> u64 {
        self.local.lock().queue.start(Instant::now())
    }

    pub fn queue_moved_at(&self, call: u64) -> Option<Instant> {
        self.local.lock().queue.moved_at(call)
    }

    pub fn end_call(&self, call: u64, answer: Option<Answer>) {
        let mut local = self.local.lock();
        if let Some(worth) = local.queue.end(call, answer, Instant::now()) {
            local.worth_in_flight = Some(worth);
            local.share = local.share.min(worth);
        }
    }

    pub fn leave(&self, place: Option<u64>, tokens: u64, end: Option<CallEnd>) {
        self.update(|local, now| {
            if let Some(place) = place
                && let Ok(index) = local.waiters.binary_search_by_key(&place, |waiter| waiter.place)
            {
                local.waiters.remove(index);
                return;
            }
            local.in_flight -= 1;
            match end {
                Some(CallEnd::Answered { tokens_used }) => {
                    local.news.answered = local.news.answered.saturating_add(1);
                    if tokens_used > 0 {
                        local.news.tokens_owed += signed(tokens_used) - signed(tokens);
                    }
                }
                Some(CallEnd::Throttled(pause)) => {
                    local.news.admitted -= 1;
                    local.news.tokens_owed -= signed(tokens);
                    local.throttled_until = local.throttled_until.max(Some(now + pause.min(LONGEST_PAUSE)));
                    local.revision += 1;
                }
                None => {}
            }
        });
    }

    /// Admits the calls whose time has come, and says when to do so again.
    pub fn tick(&self) -> Option<Instant> {
        self.update(|_, _| ());
        let local = self.local.lock();
        let next = local.starts.as_ref()?.front()?.at;
        // A start time that nobody could use still has to be cleared away.
        Some(if next > Instant::now() { next } else { next + MOST_LATE })
    }

    pub fn wants_step(&self) -> bool {
        self.local.lock().wants_step()
    }

    /// Closes the limit if it has no more use, and then gives the member to take out of the shared state.
    pub fn close_if_unused(&self) -> Option<u64> {
        let mut local = self.local.lock();
        local.closed = local.is_unused();
        local.closed.then_some(local.member)
    }

    /// Applies this worker's next step to `shared`.
    pub fn propose(&self, shared: &mut Shared, snapshot: &Snapshot) -> Proposal {
        let mut local = self.local.lock();
        let read_at @ (now, ledger_now) = (Instant::now(), snapshot.now.as_nanos() as Nanos);
        let live_share = if now < local.share_expires { local.share } else { 0 };
        let needs_starts = local.starts.as_ref().is_none_or(VecDeque::is_empty);
        let report = Report {
            member: local.member,
            rule: Rule::strictest(local.rules.iter().map(|(_, rule)| *rule)),
            demand: local.peak_demand,
            in_flight: local.in_flight,
            most_share: if snapshot.intact_for < RECOVERY { live_share } else { u32::MAX },
            news: local.news,
            worth_in_flight: local.worth_in_flight,
            pause: local.throttled_until.map(|until| (until - now).as_nanos() as Nanos),
            waiting: local.waiters.iter().take_while(|_| needs_starts).map(|waiter| waiter.tokens).collect(),
        };
        let allocation = shared.step(ledger_now, &report);
        // Slots are given up before the others can hear of it, and taken only after.
        local.share = local.share.min(allocation.share);
        Proposal { report, allocation, revision: local.revision, read_at }
    }

    /// Takes up a step that the ledger has stored, and says how soon the next is due.
    pub fn commit(&self, proposal: Proposal) -> Duration {
        let Proposal { report, allocation, revision, read_at: (read_at, ledger_now) } = proposal;
        let local_time = |time: Nanos| read_at + Duration::from_nanos(time.saturating_sub(ledger_now));
        let next_step = self.update(|local, now| {
            local.news.admitted -= report.news.admitted;
            local.news.answered -= report.news.answered;
            local.news.tokens_owed -= report.news.tokens_owed;
            local.worth_in_flight.take_if(|worth| Some(*worth) == report.worth_in_flight);
            local.granted_revision = revision;
            if revision == local.revision {
                local.throttled_until = None;
            }
            if now - local.peak_since >= STEP_BUSY {
                local.peak_demand = local.demand();
                local.peak_since = now;
            }
            (local.share, local.share_expires) =
                (allocation.share.min(local.worth_in_flight.unwrap_or(u32::MAX)), read_at + SHARE_LIFE);
            local.satisfied = allocation.share >= report.demand;

            if std::mem::replace(&mut local.known_pause, allocation.paused_until) != allocation.paused_until {
                local.give_up_starts(|_| true);
            }
            let paused = allocation.paused_until > ledger_now;
            let asked = !report.waiting.is_empty() && allocation.share > report.in_flight;
            local.starts_refused = paused || (asked && allocation.starts.as_ref().is_some_and(Vec::is_empty));
            local.starts = allocation.starts.map(|times| {
                let mut starts = local.starts.take().unwrap_or_default();
                let reserved = times.into_iter().zip(report.waiting);
                starts.extend(reserved.map(|(time, tokens)| Start { at: local_time(time).max(now), tokens }));
                starts
            });

            if paused {
                STEP_BUSY.min(local_time(allocation.paused_until) - now)
            } else if allocation.unsettled {
                STEP_UNSETTLED
            } else if report.demand > 0 {
                STEP_BUSY
            } else {
                STEP_IDLE
            }
        });
        self.starts_changed.notify_one();
        next_step
    }
}

impl Local {
    fn demand(&self) -> u32 {
        self.in_flight + self.waiters.len() as u32
    }

    fn is_unused(&self) -> bool {
        self.rules.is_empty() && self.in_flight == 0 && self.throttled_until.is_none()
    }

    fn wants_step(&self) -> bool {
        let has_slot = self.in_flight < self.share;
        let lacks_start = !self.starts_refused && self.starts.as_ref().is_some_and(VecDeque::is_empty);
        self.revision != self.granted_revision
            || self.is_unused()
            || (self.satisfied && self.demand() > self.share)
            || (has_slot && lacks_start && !self.waiters.is_empty())
    }

    fn give_up_starts(&mut self, unwanted: impl Fn(&Start) -> bool) {
        while let Some(start) = self.starts.as_mut().and_then(|starts| starts.pop_front_if(|start| unwanted(start))) {
            self.news.tokens_owed -= signed(start.tokens);
        }
    }

    fn admit_waiters(&mut self, now: Instant) {
        self.give_up_starts(|start| start.at + MOST_LATE <= now);
        while let Some(tokens) = self.waiters.front().map(|waiter| waiter.tokens)
            && self.try_start(tokens, now)
            && let Some(waiter) = self.waiters.pop_front()
        {
            // A waiter that is being cancelled finds itself out of the queue, and gives the slot back.
            let _ = waiter.admit.send(());
        }
    }

    fn try_start(&mut self, tokens: u64, now: Instant) -> bool {
        if self.in_flight >= self.share || now >= self.share_expires || self.revision != self.granted_revision {
            return false;
        }
        if let Some(starts) = &mut self.starts {
            let Some(start) = starts.pop_front_if(|start| (start.at..start.at + MOST_LATE).contains(&now)) else {
                return false;
            };
            self.news.tokens_owed += signed(tokens) - signed(start.tokens);
        }
        self.in_flight += 1;
        self.news.admitted += 1;
        true
    }
}
