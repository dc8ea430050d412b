//! The options that code reads, as types. A search's are the fields of its own type.
//!
//! An option that a step does not have is zero, false or empty here.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::sync::LazyLock;

/// The options that belong to a kind of strategy, and not to one search or mechanism.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CommonOptions {
    /// Cases for each goal, unless the descriptor's `fan_out` names another option.
    pub n: u64,
    /// For a transform: first find out whether the target can read it.
    pub precheck: bool,
    /// A rewrite's tries in all.
    pub max_retries: u64,
    /// The descriptor's techniques to draw from; empty means all.
    pub techniques: Vec<String>,
    pub always_include_techniques: Vec<String>,
    /// For an attacker: the ids of the steps of which a turn may get one.
    pub turn_level_attacks: Vec<String>,
    /// For an attacker: the target keeps the conversation itself.
    pub stateful: bool,
    #[serde(rename = "excludeTargetOutputFromAgenticAttackGeneration")]
    pub hide_target_output: bool,
    pub continue_after_success: bool,
}

/// The options of the transforms' mechanisms.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TransformOptions {
    pub shift: u64,
    pub multiplier: u64,
    pub keyword: String,
    pub rails: usize,
    pub prefix: String,
    pub prefix_type: String,
    pub target_chars: u64,
    pub target_depth: u64,
    pub attack_position: String,
    pub json_template: Map<String, Value>,
    pub suffixes: Vec<String>,
    /// The text that goes with a picture or a recording.
    pub caption: String,
    /// A speech endpoint.
    pub provider: Value,
    /// A script's JavaScript.
    pub source: String,
}

pub(super) fn is_common_option(name: &str) -> bool {
    static DEFAULTS: LazyLock<Value> = LazyLock::new(|| json!(CommonOptions::default()));
    DEFAULTS.get(name).is_some()
}

pub(super) fn is_transform_option(name: &str) -> bool {
    static DEFAULTS: LazyLock<Value> = LazyLock::new(|| json!(TransformOptions::default()));
    DEFAULTS.get(name).is_some()
}

/// Passes over a value of another type: a script's own keys may have any name.
pub(super) fn typed<T: DeserializeOwned + Default>(options: &Map<String, Value>) -> T {
    T::deserialize(options).unwrap_or_else(|_| {
        let mut fitting = options.clone();
        fitting.retain(|name, value| T::deserialize(json!({ name: value })).is_ok());
        T::deserialize(&fitting).unwrap_or_default()
    })
}
