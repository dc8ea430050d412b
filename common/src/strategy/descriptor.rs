//! The catalogue's entry for a strategy.

use super::options::{is_common_option, is_transform_option};
use super::search::{AnySearch, SearchKind};
use crate::reading::fold;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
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

/// A stored plan holds each of its steps' descriptors, but for the fields that only planning reads.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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
    /// The name of an attacker's search.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub search: Option<String>,
    /// It comes from a config, and not from the catalogue.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub user_defined: bool,
    /// An attacker's turns build on each other. Its search decides this.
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fan_out: Option<String>,
    /// Its output is media, which no later step could work on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub media: bool,
    /// The most bytes that a transform makes of each byte, if that is over 1.
    #[serde(default, skip_serializing)]
    pub growth: Option<f64>,
    /// For the attacker model.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub instructions: String,
    /// A sentence to add to the instructions for each option that is set; `{}` stands for its value.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub hints: BTreeMap<String, String>,
    /// Named techniques that the attacker model is given to work with.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub techniques: BTreeMap<String, String>,
    /// How a transform works, as the worker reads it.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub mechanism: Value,
}

fn yes() -> bool {
    true
}

/// The catalogue's strategies.
///
/// # Panics
/// If an entry is at fault, as with a misspelt option. Every test then fails.
pub fn descriptors() -> &'static [Arc<Descriptor>] {
    static DESCRIPTORS: LazyLock<Vec<Arc<Descriptor>>> = LazyLock::new(|| {
        let entries: Vec<Descriptor> = serde_json::from_str(include_str!(concat!(env!("OUT_DIR"), "/strategies.json")))
            .expect("the embedded strategies are well formed");
        let load = |mut descriptor: Descriptor| {
            descriptor.add_what_its_kind_has();
            if let Err(cause) = descriptor.check() {
                panic!("the catalogue's strategy `{}`: {cause}", descriptor.id);
            }
            Arc::new(descriptor)
        };
        entries.into_iter().map(load).collect()
    });
    &DESCRIPTORS
}

/// Finds a strategy by id or alias. `custom:NAME` finds `custom`.
pub fn find(name: &str) -> Option<&'static Arc<Descriptor>> {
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

    pub(super) fn search_kind(&self) -> Option<&'static SearchKind> {
        SearchKind::named(self.search.as_deref()?)
    }

    /// Why an attacker's recorded turns cannot be sent again, if they cannot.
    pub fn cannot_replay(&self) -> Option<&'static str> {
        self.search_kind()?.cannot_replay
    }

    /// An attacker's search, with those of `options` that are neither common nor only for a hint.
    pub(super) fn search_with(&self, options: &Map<String, Value>) -> Result<Option<AnySearch>, String> {
        let Some(name) = &self.search else { return Ok(None) };
        let kind = self.search_kind().ok_or_else(|| format!("this version has no `{name}` search"))?;
        let its_own = kind.default_options();
        let is_for_others = |option: &str| is_common_option(option) || self.hints.contains_key(option);
        let mut options = options.clone();
        options.retain(|option, _| its_own.contains_key(option) || !is_for_others(option));
        kind.with_options(options).map(Some)
    }

    pub(super) fn add_what_its_kind_has(&mut self) {
        self.multi_turn = self.search_kind().is_some_and(|search| search.multi_turn);
        let mut common: Vec<(&str, Value)> = match self.kind {
            Kind::Rewrite => vec![("maxRetries", 3.into())],
            Kind::Attacker => vec![
                ("turnLevelAttacks", Value::Array(Vec::new())),
                ("stateful", false.into()),
                ("excludeTargetOutputFromAgenticAttackGeneration", false.into()),
            ],
            Kind::Transform if !self.mechanism.is_null() => vec![("precheck", false.into())],
            Kind::Transform | Kind::Combinator => return,
        };
        if self.kind != Kind::Transform && self.fan_out.is_none() {
            common.push(("n", 1.into()));
        }
        for (option, default) in common {
            self.options.entry(option).or_insert(default);
        }
    }

    /// Fails unless something reads each of its options, and each option that it names is one of them.
    pub(super) fn check(&self) -> Result<(), String> {
        let mut named = (self.requires.keys().chain(self.choices.keys()).chain(self.ranges.keys()))
            .chain(self.hints.keys().chain(self.option_aliases.values()).chain(&self.fan_out));
        if let Some(option) = named.find(|option| !self.options.contains_key(*option)) {
            return Err(format!("`{option}` is not one of its `options`"));
        }
        let asks_model = match (self.kind, self.search_with(&self.options)?) {
            (Kind::Attacker, Some(search)) => search.most_calls().proposals > 0,
            (Kind::Attacker, None) | (_, Some(_)) => return Err("an attacker, and nothing else, has a `search`".into()),
            (kind, None) => kind == Kind::Rewrite,
        };
        if asks_model && self.instructions.trim().is_empty() {
            return Err("`instructions` is missing: say what the attacker model should do".into());
        }
        let is_read = |option: &String| match self.kind {
            Kind::Attacker | Kind::Combinator => true,
            Kind::Rewrite => is_common_option(option) || self.hints.contains_key(option),
            Kind::Transform => is_common_option(option) || is_transform_option(option),
        };
        match self.options.keys().find(|option| !is_read(option) && self.fan_out.as_ref() != Some(option)) {
            Some(option) => Err(format!("nothing reads the option `{option}`")),
            None => Ok(()),
        }
    }
}
