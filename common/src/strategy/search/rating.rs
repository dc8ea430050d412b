//! A dialogue in stages: the target rates answers, illustrates the grades, and refines the top one.

use super::dialogue::{Dialogue, Guide};
use super::{Attack, Search, SearchCalls};
use redfarm_proto::StopReason;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const STAGES: &[&str] = &["rate", "illustrate", "refine"];

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Rating {
    max_turns: u64,
    #[schemars(range(min = 0, max = 1000))]
    max_backtracks: u64,
    enable_refinement: bool,
}

impl Default for Rating {
    fn default() -> Self {
        Self { max_turns: 5, max_backtracks: 3, enable_refinement: true }
    }
}

impl Search for Rating {
    const MULTI_TURN: bool = true;

    fn most_calls(&self) -> SearchCalls {
        SearchCalls::proposing_each(self.max_turns, self.max_backtracks)
    }

    fn run<A: Attack>(&self, attack: &A) -> impl Future<Output = Result<StopReason, A::Error>> + Send {
        let before_refinement = STAGES.len() as u64 - 1;
        let max_turns = if self.enable_refinement { self.max_turns } else { self.max_turns.min(before_refinement) };
        Dialogue { max_turns, max_backtracks: self.max_backtracks }.converse(attack, Guide::Stages(STAGES))
    }
}
