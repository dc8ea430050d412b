//! Learns the quota of an endpoint that throttles: what it admitted just before, tried again a little lower.

use super::policy::{Nanos, SECOND, seconds};

/// Long enough for every worker to hear of the pause, and to report its calls, before the rate is worked out.
const SHORTEST_PAUSE: Nanos = SECOND * 3 / 10;
/// Calls are counted over the last one or two periods, each of at least a second and this many calls.
const CALLS_PER_PERIOD: i64 = 20;
/// The rate restarts this far under the ceiling and is back at it after `REGROW_SECONDS`, then rises ever faster.
/// Each try at the ceiling costs a pause, so tries are rare.
const HEADROOM: f64 = 0.05;
const REGROW_SECONDS: f64 = 25.0;
/// Throttled again this soon, a guess was no underestimate, and any other ceiling was well off and is cut by more.
const RELAPSE: Nanos = SECOND * 17 / 10;
const RELAPSE_CUT: f64 = 0.93;
/// A refusal right after a pause may only mean that the endpoint's window is still full, so the few calls before it
/// do not show its rate.
const STEEPEST_CUT: f64 = 0.5;
/// A ceiling that is passed with no refusal was too low, and the rate then grows by this factor every second.
const ESCAPE_GROWTH: f64 = 1.1;
const LOWEST_CEILING: f64 = 1.0;
/// A first ceiling drawn from few calls or one burst is a guess: it may show a stray refusal, or a bucket's depth
/// and not its rate. It starts no lower than this, and grows by this factor every second.
const LOWEST_GUESS: f64 = 4.0;
const GUESS_GROWTH: f64 = 1.5;
/// A growing guess passes the quota about this long before it is refused.
const REFUSAL_LAG_SECONDS: f64 = 1.3;
/// A rate that has grown this far no longer holds anything back.
const FORGET_ABOVE: f64 = 20_000.0;

#[derive(Clone, Copy, PartialEq, prost::Message)]
pub(super) struct Learner {
    #[prost(uint64, tag = "1")]
    pub paused_until: Nanos,
    /// When the pause began, until its lesson has been drawn.
    #[prost(uint64, optional, tag = "2")]
    throttled_at: Option<Nanos>,
    #[prost(uint64, tag = "3")]
    resumed_at: Nanos,
    /// Calls a second.
    #[prost(double, optional, tag = "4")]
    ceiling: Option<f64>,
    #[prost(bool, tag = "5")]
    guessed: bool,
    #[prost(message, required, tag = "6")]
    earlier: Period,
    #[prost(message, required, tag = "7")]
    current: Period,
}

#[derive(Clone, Copy, PartialEq, prost::Message)]
struct Period {
    #[prost(uint64, tag = "1")]
    began: Nanos,
    /// Calls started, less those throttled.
    #[prost(sint64, tag = "2")]
    admitted: i64,
}

impl Learner {
    pub fn record(&mut self, now: Nanos, admitted: i64, pause: Option<Nanos>) {
        if now >= self.paused_until
            && let Some(throttled_at) = self.throttled_at.take()
        {
            self.draw_lesson(throttled_at);
            self.resumed_at = now;
            self.restart_count(now);
        }
        if self.current.admitted == 0 && self.earlier.admitted == 0 && self.throttled_at.is_none() {
            self.restart_count(now);
        }
        self.current.admitted += admitted;
        if let Some(pause) = pause {
            // Refusals of calls that were already under way lengthen the pause, but teach nothing new.
            self.throttled_at.get_or_insert(now);
            self.paused_until = self.paused_until.max(now + pause.max(SHORTEST_PAUSE));
        }
        let period_is_full = now >= self.current.began + SECOND && self.current.admitted >= CALLS_PER_PERIOD;
        if period_is_full && self.throttled_at.is_none() {
            self.earlier = std::mem::replace(&mut self.current, Period { began: now, admitted: 0 });
        }
    }

    /// Calls a second, if there is a learnt rate to keep.
    pub fn rate(&self, now: Nanos) -> Option<f64> {
        let elapsed = seconds(now.saturating_sub(self.resumed_at));
        let growth = if self.guessed {
            GUESS_GROWTH.powf(elapsed)
        } else {
            let escape = ESCAPE_GROWTH.powf((elapsed - 1.2 * REGROW_SECONDS).max(0.0));
            (1.0 - HEADROOM + HEADROOM * (elapsed / REGROW_SECONDS).powi(2)) * escape
        };
        Some(self.ceiling? * growth).filter(|rate| *rate < FORGET_ABOVE)
    }

    fn restart_count(&mut self, now: Nanos) {
        self.current = Period { began: now, admitted: 0 };
        self.earlier = self.current;
    }

    fn draw_lesson(&mut self, throttled_at: Nanos) {
        let admitted = self.earlier.admitted + self.current.admitted;
        if admitted <= 0 {
            // An endpoint that admits nothing says nothing about its rate.
            self.guessed |= self.ceiling.is_none();
            self.ceiling.get_or_insert(LOWEST_GUESS);
            return;
        }
        let counted_for = throttled_at.saturating_sub(self.earlier.began);
        let counted = admitted as f64 / seconds(counted_for.max(SECOND));
        let soon = throttled_at < self.resumed_at + RELAPSE;
        let Some((refused, ceiling)) = self.rate(throttled_at).zip(self.ceiling) else {
            self.guessed = admitted < CALLS_PER_PERIOD || counted_for < SECOND;
            self.ceiling = Some(counted.max(if self.guessed { LOWEST_GUESS } else { LOWEST_CEILING }));
            return;
        };
        let ceiling = match (self.guessed, soon) {
            (true, true) => counted.min(ceiling).max(if counted_for < SECOND { ceiling * STEEPEST_CUT } else { 0.0 }),
            (true, false) => counted.max(refused / GUESS_GROWTH.powf(REFUSAL_LAG_SECONDS)),
            (false, true) => counted.clamp(refused * STEEPEST_CUT, refused * RELAPSE_CUT),
            (false, false) => counted.min(refused),
        };
        self.ceiling = Some(ceiling.max(LOWEST_CEILING));
        self.guessed = false;
    }
}
