//! How to ask: the catalogue of strategies, and what a config's list of them comes to.

mod calls;
mod compose;
mod definition;
mod descriptor;
mod limits;
mod options;
pub mod search;
mod speech;
mod step;
#[cfg(test)]
mod tests;
mod values;

pub use calls::Calls;
pub use compose::{Combine, Composed, Retry, StrategyEntry, compose};
pub use definition::AttackerDefinition;
pub use descriptor::{Complexity, Descriptor, Kind, descriptors, find};
pub use options::{CommonOptions, TransformOptions};
pub use speech::SpeechEndpoint;
pub use step::StrategyStep;

use serde::{Deserialize, Serialize};

/// A strategy as a run uses it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Strategy {
    /// As reported. A layer's is its label, or `layer:a+b`.
    pub id: String,
    /// Empty for `basic`. At most one is an attacker.
    pub steps: Vec<StrategyStep>,
    /// Cases for each goal.
    pub fan_out: u32,
    pub weight: f64,
    /// The most cases in all.
    pub cap: Option<u64>,
    /// The plugins that it applies to; empty means all.
    pub plugins: Vec<String>,
    pub by_hand: bool,
    pub complexity: Complexity,
}

impl Strategy {
    pub fn is_basic(&self) -> bool {
        self.steps.is_empty()
    }

    pub fn attacker(&self) -> Option<&StrategyStep> {
        self.steps.iter().find(|step| step.kind == Kind::Attacker)
    }

    pub fn needs_attacker_model(&self) -> bool {
        self.steps.iter().any(|step| step.asks_model() || step.turn_level_attacks().any(StrategyStep::asks_model))
    }

    pub fn is_multi_turn(&self) -> bool {
        self.attacker().is_some_and(|step| step.descriptor().multi_turn)
    }

    /// What a config says of its steps. See `StrategyStep::identity`.
    pub(crate) fn step_identities(&self) -> serde_json::Value {
        self.steps.iter().map(StrategyStep::identity).collect()
    }

    /// Which of its variants the step at `position` takes, so that a layer's cases cover every combination.
    pub fn variant(&self, position: usize, fan_out_index: u32) -> u32 {
        let rest = self.steps[..position].iter().fold(fan_out_index, |rest, step| rest / step.fan_out());
        rest % self.steps[position].fan_out()
    }
}
