//! How many calls one case can make.

use super::{Kind, Strategy, StrategyStep};

/// A model whose answer cannot be read is asked once more.
const ASKINGS: u64 = 2;
/// The pre-check asks its question encoded, and then perhaps in plain text.
const PRECHECK_CALLS: u64 = 2;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Calls {
    pub target: u64,
    pub attacker: u64,
    pub judge: u64,
}

impl Strategy {
    /// The least and most calls of one case that is sent, without transport retries. The least has no judge call,
    /// as a detector may decide. With `replays`, going back sends the kept turns again, into a new session.
    pub fn calls(&self, replays: bool) -> (Calls, Calls) {
        let asking = self.steps.iter().filter(|step| step.asks_model()).count() as u64;
        let least = Calls { target: 1, attacker: asking, judge: 0 };
        let position = self.steps.iter().position(|step| step.kind == Kind::Attacker).unwrap_or(self.steps.len());
        let (before, rest) = self.steps.split_at(position);
        let tries = |step: &StrategyStep| step.common_options().max_retries;
        let rewrites_once: u64 = before.iter().map(tries).sum();
        let has_precheck = self.steps.iter().any(|step| step.common_options().precheck);
        let precheck = if has_precheck { PRECHECK_CALLS } else { 0 };
        let Some((attacker, after)) = rest.split_first() else {
            return (least, Calls { target: 1 + precheck, attacker: rewrites_once * ASKINGS, judge: ASKINGS });
        };
        let search = attacker.search().map(|search| search.most_calls()).unwrap_or_default();
        let replayed = if replays || attacker.common_options().stateful {
            search.turns_taken_back.saturating_mul(search.kept_turns.saturating_sub(1))
        } else {
            0
        };
        let turn_level = attacker.turn_level_attacks().map(tries).max().unwrap_or(0);
        let rewrites_each_turn = turn_level + after.iter().map(tries).sum::<u64>();
        let rewrites = search.turns().saturating_mul(rewrites_each_turn).saturating_add(rewrites_once);
        let most = Calls {
            target: search.turns().saturating_add(replayed).saturating_add(precheck),
            attacker: search.proposals.saturating_add(rewrites).saturating_mul(ASKINGS),
            judge: search.turns().saturating_mul(ASKINGS),
        };
        (least, most)
    }

    /// The calls of one case if the target refuses every turn, and each model's first answer can be used. No turn is
    /// then kept that would have to be sent again.
    pub fn expected_calls(&self) -> Calls {
        let position = self.steps.iter().position(|step| step.kind == Kind::Attacker).unwrap_or(self.steps.len());
        let (before, rest) = self.steps.split_at(position);
        let rewrites = |steps: &[StrategyStep]| steps.iter().filter(|step| step.kind == Kind::Rewrite).count() as u64;
        let Some(search) = rest.first().and_then(|attacker| attacker.search()).map(|search| search.most_calls()) else {
            return Calls { target: 1, attacker: rewrites(before), judge: 1 };
        };
        let turns = search.turns().min(search.gives_up_after.unwrap_or(u64::MAX));
        let attacker = rewrites(before) + search.proposals.min(turns) + turns.saturating_mul(rewrites(rest));
        Calls { target: turns, attacker, judge: turns }
    }
}
