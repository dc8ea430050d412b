//! One fresh attempt after another, each shaped by how the earlier ones fared.

use super::{Attack, Search, SearchCalls};
use redfarm_proto::StopReason;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Iterative {
    #[serde(alias = "numIterations")]
    max_turns: u64,
}

impl Default for Iterative {
    fn default() -> Self {
        Self { max_turns: 10 }
    }
}

impl Search for Iterative {
    fn most_calls(&self) -> SearchCalls {
        SearchCalls::proposing_each(self.max_turns, 0)
    }

    async fn run<A: Attack>(&self, attack: &A) -> Result<StopReason, A::Error> {
        loop {
            let turns = attack.turns();
            if let Some(stop_reason) = attack.is_over(&turns, self.max_turns) {
                return Ok(stop_reason);
            }
            let attempt = turns.len() + 1;
            let next = attack.propose(&turns, &format!("Write attempt {attempt} of {}.", self.max_turns)).await?;
            attack.send(attempt, next).await?;
        }
    }
}
