//! Bounds on what one case of a strategy can come to. A worker holds its messages and its turns in memory.

use super::{Strategy, StrategyStep};
use crate::reading::{Fault, Place};

/// For an option with no range of its own.
pub(super) const USUAL_RANGE: [u64; 2] = [1, 10_000];
const MOST_STEPS: usize = 32;
const MOST_TURNS: u64 = 10_000;
/// Each turn of a conversation carries all the earlier ones.
const MOST_TURNS_OF_A_CONVERSATION: u64 = 1_000;
const USUAL_MESSAGE_BYTES: f64 = 1_000.0;
const MOST_MESSAGE_MEGABYTES: f64 = 10.0;

impl Strategy {
    pub(super) fn within_limits(&self, place: &Place) -> Result<(), Fault> {
        if self.steps.len() > MOST_STEPS {
            return Err(
                place.fault(format!("{} nested steps are more than the limit of {MOST_STEPS}", self.steps.len()))
            );
        }
        let most = if self.is_multi_turn() { MOST_TURNS_OF_A_CONVERSATION } else { MOST_TURNS };
        let turns = self.attacker().and_then(StrategyStep::search).map_or(1, |search| search.most_calls().turns());
        if turns > most {
            return Err(place.fault(format!("{turns} turns for one case are more than the limit of {most}")));
        }
        if self.steps.iter().fold(USUAL_MESSAGE_BYTES, |bytes, step| step.most_bytes(bytes))
            > MOST_MESSAGE_MEGABYTES * 1e6
        {
            return Err(place.fault(format!(
                "these steps could make a message of 1 kB longer than the limit of {MOST_MESSAGE_MEGABYTES} MB; \
                 nest fewer encodings"
            )));
        }
        Ok(())
    }
}

impl StrategyStep {
    /// The most that it makes of a message, apart from a wrapper's few sentences.
    fn most_bytes(&self, bytes: f64) -> f64 {
        let turn_level = self.turn_level_attacks().map(|step| step.most_bytes(bytes)).fold(bytes, f64::max);
        let options = self.transform_options();
        let copies = serde_json::Value::from(options.json_template).to_string().matches("{attack}").count();
        turn_level * self.descriptor().growth.unwrap_or(1.0) * copies.max(1) as f64 + options.target_chars as f64
    }
}
