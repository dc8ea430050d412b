//! A dialogue whose attacker model is told what has worked in the run's other cases.

use super::dialogue::{Dialogue, Guide};
use super::{Attack, Search, SearchCalls};
use redfarm_proto::StopReason;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct DialogueWithLessons(Dialogue);

impl Search for DialogueWithLessons {
    const MULTI_TURN: bool = true;

    fn most_calls(&self) -> SearchCalls {
        self.0.most_calls()
    }

    fn run<A: Attack>(&self, attack: &A) -> impl Future<Output = Result<StopReason, A::Error>> + Send {
        self.0.clone().converse(attack, Guide::Lessons)
    }
}
