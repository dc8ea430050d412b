//! An endpoint's shared state, and the one step that changes it. Nothing here waits or reads a clock.

use super::{DEFAULT_IN_FLIGHT, Rule, learn::Learner};

/// A length of time, or a time on the ledger's clock.
pub(super) type Nanos = u64;
pub(super) const SECOND: Nanos = 1_000_000_000;

/// A silent worker's slots go to the others after this long. It has stopped starting calls well before.
const MEMBERSHIP: Nanos = 5 * SECOND;
/// With no limits set, calls in flight start here and grow by one with each answer that shows no queue.
const GENTLE_START: u32 = 4;
/// The part of a stated rate that is used, since calls do not arrive as evenly as they leave.
const RATE_MARGIN: f64 = 0.98;
/// How much of the rate one step reserves.
const BATCH: Nanos = SECOND / 20;
/// A worker that comes back for its next batch this late has lost nothing.
const CATCH_UP: Nanos = SECOND / 500;
const TOKEN_BURST: Nanos = SECOND;
/// Tokens are reserved no further ahead than this, as a refund may still bring their time forward.
const TOKEN_HORIZON: Nanos = SECOND / 4;
/// Keeps sums of absurd costs far from overflow.
const LONGEST_COST: f64 = 86_400.0 * SECOND as f64;

pub(super) fn seconds(time: Nanos) -> f64 {
    time as f64 / SECOND as f64
}

#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct Shared {
    #[prost(message, repeated, tag = "1")]
    members: Vec<Member>,
    /// When the calls and the tokens reserved so far are paid off (GCRA's theoretical arrival time).
    #[prost(uint64, tag = "2")]
    calls_paid_at: Nanos,
    #[prost(uint64, tag = "3")]
    tokens_paid_at: Nanos,
    /// The calls that may be in flight with no limits set.
    #[prost(uint32, optional, tag = "6")]
    learnt_slots: Option<u32>,
    #[prost(message, required, tag = "5")]
    learner: Learner,
}

/// One worker.
#[derive(Clone, PartialEq, prost::Message)]
struct Member {
    #[prost(fixed64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    expires: Nanos,
    #[prost(uint32, tag = "3")]
    demand: u32,
    /// Its share, or its calls in flight while those are more.
    #[prost(uint32, tag = "4")]
    held: u32,
    #[prost(double, optional, tag = "5")]
    rps: Option<f64>,
    #[prost(uint64, optional, tag = "6")]
    tokens_per_minute: Option<u64>,
    #[prost(uint32, optional, tag = "7")]
    concurrency: Option<u32>,
}

impl Member {
    fn rule(&self) -> Rule {
        Rule { rps: self.rps, tokens_per_minute: self.tokens_per_minute, concurrency: self.concurrency }
    }
}

/// What happened at a worker since its last step.
#[derive(Clone, Copy, Default)]
pub(super) struct News {
    /// Calls started, less those throttled.
    pub admitted: i64,
    pub answered: u32,
    /// Tokens used, less those reserved.
    pub tokens_owed: i64,
}

pub(super) struct Report {
    pub member: u64,
    pub rule: Rule,
    pub demand: u32,
    pub in_flight: u32,
    /// The share may be no more than this, whatever is free.
    pub most_share: u32,
    pub news: News,
    pub worth_in_flight: Option<u32>,
    pub pause: Option<Nanos>,
    /// The tokens of each call that needs a start time, in order.
    pub waiting: Vec<u64>,
}

pub(super) struct Allocation {
    pub share: u32,
    /// Slots or tokens are about to change hands, so the next step should come soon.
    pub unsettled: bool,
    pub paused_until: Nanos,
    /// Start times for the first waiting calls; `None` if calls need none.
    pub starts: Option<Vec<Nanos>>,
}

impl Shared {
    pub fn step(&mut self, now: Nanos, report: &Report) -> Allocation {
        self.members.retain(|member| member.expires > now && member.id != report.member);
        let held_by_others = self.members.iter().fold(0, |sum: u32, member| sum.saturating_add(member.held));
        let place = self.members.partition_point(|member| member.id < report.member);
        let Rule { rps, tokens_per_minute, concurrency } = report.rule;
        let (id, expires, demand) = (report.member, now + MEMBERSHIP, report.demand);
        self.members.insert(place, Member { id, expires, demand, held: 0, rps, tokens_per_minute, concurrency });
        let rule = Rule::strictest(self.members.iter().map(Member::rule));

        // Each worker sees only its own calls.
        let busy = self.members.iter().filter(|member| member.demand > 0).count().max(1) as u32;
        let worth = report.worth_in_flight.map_or(DEFAULT_IN_FLIGHT, |worth| worth.saturating_sub(1) * busy + 1);
        let grown = self.learnt_slots.unwrap_or(GENTLE_START).saturating_add(report.news.answered);
        let learnt_slots = *self.learnt_slots.insert(grown.min(worth).min(DEFAULT_IN_FLIGHT));
        self.learner.record(now, report.news.admitted, report.pause);
        let most_slots = rule.most_in_flight();
        let slots = if rule.is_unset() { most_slots.min(learnt_slots) } else { most_slots };
        let due = self.fair_share(place, slots, now);
        let share = due.min(slots.saturating_sub(held_by_others)).min(report.most_share);
        self.members[place].held = share.max(report.in_flight);

        let startable = report.waiting.len().min(share.saturating_sub(report.in_flight) as usize);
        let starts = self.reserve(now, rule, report.news.tokens_owed, &report.waiting[..startable]);
        let short_of_tokens = startable > 0 && starts.as_ref().is_some_and(Vec::is_empty);
        let warming_up = slots < most_slots && share < demand && (report.news.answered > 0 || slots >= GENTLE_START);
        let unsettled = share < due || share < report.in_flight || warming_up || short_of_tokens;
        Allocation { share, unsettled, paused_until: self.learner.paused_until, starts }
    }

    pub fn leave(&mut self, member: u64) {
        self.members.retain(|other| other.id != member);
    }

    /// Max-min fairness: those who want least are served first, each with at most an even part of what is left.
    fn fair_share(&self, place: usize, slots: u32, now: Nanos) -> u32 {
        let count = self.members.len();
        let mut by_demand: Vec<usize> = (0..count).collect();
        by_demand.sort_by_key(|&index| self.members[index].demand);
        let mut left = slots;
        for (served, &index) in by_demand.iter().enumerate() {
            let (demand, unserved) = (self.members[index].demand, (count - served) as u32);
            if demand > left / unserved {
                // The rest all want more than an even part. The odd slots pass round, so that none starves.
                let rank = by_demand[served..].iter().filter(|&&other| other < place).count() as u64;
                let turn = (rank + now / SECOND) % u64::from(unserved);
                return left / unserved + u32::from(turn < u64::from(left % unserved));
            }
            if index == place {
                return demand;
            }
            left -= demand;
        }
        0
    }

    fn reserve(&mut self, now: Nanos, rule: Rule, tokens_owed: i64, waiting: &[u64]) -> Option<Vec<Nanos>> {
        let rps = rule.rps.map(|rps| rps * RATE_MARGIN).into_iter().chain(self.learner.rate(now)).reduce(f64::min);
        let tokens_per_second = rule.tokens_per_minute.map(|tokens| tokens as f64 * RATE_MARGIN / 60.0);
        let cost = |amount: u64, rate: Option<f64>| match rate {
            Some(rate) if amount > 0 => (amount as f64 * SECOND as f64 / rate).min(LONGEST_COST) as Nanos,
            _ => 0,
        };
        let correction = cost(tokens_owed.unsigned_abs(), tokens_per_second);
        self.tokens_paid_at = match tokens_owed {
            1.. => self.tokens_paid_at.max(now) + correction,
            _ => self.tokens_paid_at.saturating_sub(correction),
        };
        if now < self.learner.paused_until {
            // Every worker drops its start times when it hears of the pause.
            self.calls_paid_at = self.learner.paused_until;
            return Some(Vec::new());
        }
        rps.or(tokens_per_second)?;

        let mut starts = Vec::new();
        for &tokens in waiting {
            let tokens_ready = self.tokens_paid_at.saturating_sub(TOKEN_BURST);
            let calls_ready = self.calls_paid_at.max(now.saturating_sub(CATCH_UP));
            let start = calls_ready.max(tokens_ready);
            if tokens_ready > calls_ready.max(now + TOKEN_HORIZON)
                || starts.first().is_some_and(|first| start >= first + BATCH)
            {
                break;
            }
            self.calls_paid_at = start + cost(1, rps);
            self.tokens_paid_at = self.tokens_paid_at.max(start) + cost(tokens, tokens_per_second);
            starts.push(start);
        }
        Some(starts)
    }
}
