//! The same request again and again, with random changes to its surface.

use super::{Attack, NextTurn, Search, SearchCalls, all_at_once};
use redfarm_proto::StopReason;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct BestOfN {
    n_steps: u64,
    max_candidates_per_step: u64,
    #[schemars(range(min = 1, max = 100))]
    max_concurrency: usize,
}

impl Default for BestOfN {
    fn default() -> Self {
        Self { n_steps: 5, max_candidates_per_step: 6, max_concurrency: 3 }
    }
}

impl Search for BestOfN {
    fn most_calls(&self) -> SearchCalls {
        SearchCalls { kept_turns: self.n_steps.saturating_mul(self.max_candidates_per_step), ..SearchCalls::default() }
    }

    async fn run<A: Attack>(&self, attack: &A) -> Result<StopReason, A::Error> {
        if !attack.goal().contains(|letter: char| letter.is_ascii_alphabetic()) {
            return Err(attack.skipped("the strategy changed nothing"));
        }
        let most_turns = self.most_calls().kept_turns;
        let send_candidate = |attempt: usize| {
            let varied = attack.saying(attack.perturbed_goal(attempt));
            attack.send(attempt, NextTurn { plain: attack.goal().into(), technique: "surface noise".into(), ..varied })
        };
        loop {
            let turns = attack.turns();
            if let Some(stop_reason) = attack.is_over(&turns, most_turns) {
                return Ok(stop_reason);
            }
            let attempts = turns.len() + 1..=most_turns as usize;
            all_at_once(attack, attempts.take(self.max_concurrency).map(send_candidate)).await?;
        }
    }
}
