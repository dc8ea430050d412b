//! The catalogue's entry for a strategy.

use crate::config::fold;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::{collections::BTreeMap, sync::LazyLock};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Transform,
    Rewrite,
    Attacker,
    Combinator,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Complexity {
    Low,
    #[default]
    Medium,
    High,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Descriptor {
    pub id: String,
    pub name: String,
    pub kind: Kind,
    pub description: String,
    /// Deprecated ids and other tools' names.
    #[serde(default)]
    pub aliases: Vec<String>,
    #[serde(default = "yes")]
    pub by_hand: bool,
    #[serde(default)]
    pub complexity: Complexity,
    /// The defaults, which also give each option its type. Empty text or an empty list means not set.
    #[serde(default)]
    pub options: Map<String, Value>,
    /// An attacker's turns build on each other.
    #[serde(default)]
    pub multi_turn: bool,
    /// What a collection stands for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<String>,
    /// Options that must be set, and what to provide.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub requires: BTreeMap<String, String>,
    /// The values that a text or list option may take.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub choices: BTreeMap<String, Vec<String>>,
    /// The least and most of a number, where that is not from 1 to 10,000.
    #[serde(default, skip_serializing)]
    pub ranges: BTreeMap<String, [u64; 2]>,
    /// Other names for options.
    #[serde(default, skip_serializing)]
    pub option_aliases: BTreeMap<String, String>,
    /// Config that an alias brings with it, since the tool it comes from has other defaults.
    #[serde(default, skip_serializing)]
    pub presets: BTreeMap<String, Map<String, Value>>,
    #[serde(default, skip_serializing)]
    pub weight: Option<f64>,
    /// The option, a number or a list, that gives the cases for each goal. By default `n`.
    #[serde(default, skip_serializing)]
    pub fan_out: Option<String>,
    /// The options whose product is an attacker's most turns, before backtracks.
    #[serde(default, skip_serializing)]
    pub turns: Vec<String>,
    /// Its output is media, which no later step could work on.
    #[serde(default, skip_serializing)]
    pub media: bool,
    /// The most bytes that a transform makes of each byte, if that is over 1.
    #[serde(default, skip_serializing)]
    pub growth: Option<f64>,
    /// For the attacker model.
    #[serde(default, skip_serializing)]
    pub instructions: String,
    /// A sentence to add to the instructions for each option that is set; `{}` stands for its value.
    #[serde(default, skip_serializing)]
    pub hints: BTreeMap<String, String>,
    /// Named moves that the attacker model is given to work with.
    #[serde(default, skip_serializing)]
    pub techniques: BTreeMap<String, String>,
    /// How a transform works, as the worker reads it.
    #[serde(default, skip_serializing)]
    pub mechanism: Value,
}

fn yes() -> bool {
    true
}

pub fn descriptors() -> &'static [Descriptor] {
    static DESCRIPTORS: LazyLock<Vec<Descriptor>> = LazyLock::new(|| {
        let mut descriptors: Vec<Descriptor> =
            serde_json::from_str(include_str!(concat!(env!("OUT_DIR"), "/strategies.json")))
                .expect("the embedded strategies are well formed");
        descriptors.iter_mut().for_each(Descriptor::add_options_of_its_kind);
        descriptors
    });
    &DESCRIPTORS
}

/// Finds a strategy by id or alias. `custom:NAME` finds `custom`.
pub fn find(name: &str) -> Option<&'static Descriptor> {
    let name = if name.starts_with("custom:") { "custom" } else { name };
    let all = descriptors();
    // Spelling comes first: `prompt-injection` and `PromptInjection` are different strategies.
    all.iter().find(|descriptor| descriptor.names().any(|known| known == name)).or_else(|| {
        let name = fold(name);
        all.iter().find(|descriptor| descriptor.names().any(|known| fold(known) == name))
    })
}

impl Descriptor {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        [&self.id].into_iter().chain(&self.aliases).map(String::as_str)
    }

    fn add_options_of_its_kind(&mut self) {
        let mut shared: Vec<(&str, Value)> = match self.kind {
            Kind::Rewrite => vec![("maxRetries", 3.into())],
            Kind::Attacker => vec![
                ("turnLevelAttacks", Value::Array(Vec::new())),
                ("stateful", false.into()),
                ("excludeTargetOutputFromAgenticAttackGeneration", false.into()),
            ],
            Kind::Transform if !self.mechanism.is_null() => vec![("precheck", false.into())],
            Kind::Transform | Kind::Combinator => return,
        };
        shared.extend((self.kind != Kind::Transform && self.fan_out.is_none()).then(|| ("n", 1.into())));
        for (option, default) in shared {
            self.options.entry(option).or_insert(default);
        }
    }
}
