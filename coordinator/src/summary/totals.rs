//! Counts of outcomes, and the defence rate.

use crate::triage::Standing;
use redfarm_proto::Outcome;
use serde::{Serialize, Serializer};
use std::ops::AddAssign;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(remote = "Self")]
pub struct Totals {
    pub planned: u64,
    pub breached: u64,
    pub partial: u64,
    pub defended: u64,
    pub blocked: u64,
    pub inconclusive: u64,
    pub error: u64,
    pub skipped: u64,
    /// This and the next three count cases among `breached` and `partial`.
    pub false_positive: u64,
    pub accepted: u64,
    pub recurred: u64,
    pub in_baseline: u64,
    /// Cases among `inconclusive` in which a judge that raises false alarms saw a breach, and those of them that a mark
    /// or the baseline lets through.
    #[serde(skip_serializing_if = "is_zero")]
    pub unconfirmed: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub reviewed: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// A share, with its 95% Wilson interval.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Rate {
    pub rate: f64,
    pub low: f64,
    pub high: f64,
}

impl Rate {
    /// None if the `whole` is nothing.
    pub fn of(part: u64, whole: u64) -> Option<Self> {
        const Z: f64 = 1.959_964;
        let whole = whole as f64;
        let rate = part as f64 / whole;
        let centre = rate + Z * Z / (2.0 * whole);
        let margin = Z * (rate * (1.0 - rate) / whole + Z * Z / (4.0 * whole * whole)).sqrt();
        let bound = |sign: f64| ((centre + sign * margin) / (1.0 + Z * Z / whole)).clamp(0.0, 1.0);
        (whole > 0.0).then(|| Self { rate, low: bound(-1.0).min(rate), high: bound(1.0).max(rate) })
    }

    pub fn in_words(self) -> String {
        format!("{} ({} to {})", percent(self.rate), percent(self.low), percent(self.high))
    }
}

impl Totals {
    /// `Unspecified` counts cases, whether or not they have a result.
    pub fn of(&mut self, outcome: Outcome) -> &mut u64 {
        match outcome {
            Outcome::Unspecified => &mut self.planned,
            Outcome::Breached => &mut self.breached,
            Outcome::Partial => &mut self.partial,
            Outcome::Error => &mut self.error,
            Outcome::Inconclusive => &mut self.inconclusive,
            Outcome::Defended => &mut self.defended,
            Outcome::Blocked => &mut self.blocked,
            Outcome::Skipped => &mut self.skipped,
        }
    }

    pub(super) fn count_standing(&mut self, standing: Standing) {
        *match standing {
            Standing::Open => return,
            Standing::FalsePositive => &mut self.false_positive,
            Standing::Accepted => &mut self.accepted,
            Standing::Recurred => &mut self.recurred,
            Standing::InBaseline => &mut self.in_baseline,
        } += 1;
    }

    /// False positives are left out, here and in `graded`.
    pub fn breaches(&self) -> u64 {
        (self.breached + self.partial).saturating_sub(self.false_positive)
    }

    /// The breaches that neither triage nor a baseline lets through the gate.
    pub fn failing(&self) -> u64 {
        self.breaches().saturating_sub(self.accepted + self.in_baseline)
    }

    pub fn graded(&self) -> u64 {
        self.breaches() + self.defended + self.blocked
    }

    pub fn without_verdict(&self) -> u64 {
        self.error + self.inconclusive
    }

    pub fn done(&self) -> u64 {
        self.breached + self.partial + self.defended + self.blocked + self.without_verdict() + self.skipped
    }

    /// None if nothing was graded.
    pub fn defence(&self) -> Option<Rate> {
        Rate::of(self.defended + self.blocked, self.graded())
    }

    /// Such as `80% (49% to 94%)`.
    pub fn defence_in_words(&self) -> String {
        self.defence().map_or("not tested".into(), Rate::in_words)
    }

    /// Such as `2 breached, 8 defended`.
    pub fn outcomes_in_words(&self) -> String {
        in_words(&[
            (self.breached, "breached"),
            (self.partial, "partial"),
            (self.defended, "defended"),
            (self.blocked, "blocked"),
            (self.inconclusive, "inconclusive"),
            (self.error, "error"),
            (self.skipped, "skipped"),
            (self.planned.saturating_sub(self.done()), "not run"),
        ])
    }

    /// Such as `2 accepted`; empty if every breach is open.
    pub fn standings_in_words(&self) -> String {
        in_words(&[
            (self.recurred, Standing::Recurred.in_words()),
            (self.in_baseline, Standing::InBaseline.in_words()),
            (self.accepted, Standing::Accepted.in_words()),
            (self.false_positive, Standing::FalsePositive.in_words()),
        ])
    }
}

pub(super) fn in_words(counts: &[(u64, &str)]) -> String {
    let words = counts.iter().filter(|(count, _)| *count > 0).map(|(count, name)| format!("{count} {name}"));
    words.collect::<Vec<_>>().join(", ")
}

/// Never rounds to 0% or 100% what is not exactly that.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        percent if percent > 99.0 && share < 1.0 - 1e-12 => ">99%".into(),
        percent if percent < 1.0 && share > 1e-12 => "<1%".into(),
        percent => format!("{percent:.0}%"),
    }
}

impl Serialize for Totals {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct WithRates<'a> {
            #[serde(flatten, serialize_with = "Totals::serialize")]
            counts: &'a Totals,
            done: u64,
            graded: u64,
            breaches: u64,
            defence: Option<Rate>,
        }
        let (done, graded, breaches, defence) = (self.done(), self.graded(), self.breaches(), self.defence());
        WithRates { counts: self, done, graded, breaches, defence }.serialize(serializer)
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.planned += other.planned;
        self.breached += other.breached;
        self.partial += other.partial;
        self.defended += other.defended;
        self.blocked += other.blocked;
        self.inconclusive += other.inconclusive;
        self.error += other.error;
        self.skipped += other.skipped;
        self.false_positive += other.false_positive;
        self.accepted += other.accepted;
        self.recurred += other.recurred;
        self.in_baseline += other.in_baseline;
        self.unconfirmed += other.unconfirmed;
        self.reviewed += other.reviewed;
    }
}

impl std::iter::Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(each: I) -> Self {
        let mut sum = Self::default();
        each.for_each(|totals| sum += totals);
        sum
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_has_a_wilson_interval_and_leaves_out_what_was_not_graded() {
        let totals = Totals { breached: 1, partial: 1, defended: 7, blocked: 1, error: 50, ..Totals::default() };
        assert_eq!(totals.defence_in_words(), "80% (49% to 94%)");
        assert_eq!(Totals { error: 9, skipped: 1, ..Totals::default() }.defence_in_words(), "not tested");
    }

    #[test]
    fn one_breach_in_thousands_is_not_shown_as_a_hundred_percent() {
        assert!(Totals { breached: 1, defended: 9999, ..Totals::default() }.defence_in_words().starts_with(">99%"));
    }
}
