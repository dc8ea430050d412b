//! One transform, rewrite or attacker, with its options checked.

use super::options::typed;
use super::search::AnySearch;
use super::{CommonOptions, Descriptor, Kind, SpeechEndpoint, TransformOptions, descriptors};
use crate::provider::Needs;
use crate::reading::{Place, text_of};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::sync::Arc;

/// One step of a strategy. It holds all that it takes from the catalogue, so a later catalogue does not alter it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "StoredStep")]
pub struct StrategyStep {
    /// The descriptor's id.
    pub id: String,
    pub kind: Kind,
    /// Every option of the descriptor, under its own name.
    pub options: Map<String, Value>,
    descriptor: Arc<Descriptor>,
    /// Each step that `turnLevelAttacks` names, once.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    turn_level: Vec<StrategyStep>,
    #[serde(skip)]
    common: CommonOptions,
    #[serde(skip)]
    search: Option<AnySearch>,
}

/// The plans of version 0.1.0 hold no descriptors, so theirs come from the catalogue.
#[derive(Deserialize)]
struct StoredStep {
    id: String,
    options: Map<String, Value>,
    descriptor: Option<Arc<Descriptor>>,
    #[serde(default)]
    turn_level: Vec<StrategyStep>,
}

impl TryFrom<StoredStep> for StrategyStep {
    type Error = String;

    fn try_from(StoredStep { id, options, descriptor, turn_level }: StoredStep) -> Result<Self, String> {
        let descriptor = match descriptor {
            Some(stored) => stored,
            None => in_catalogue(&id)?.clone(),
        };
        Self::new(descriptor, options, turn_level)
    }
}

fn in_catalogue(id: &str) -> Result<&'static Arc<Descriptor>, String> {
    let found = descriptors().iter().find(|descriptor| descriptor.id == id);
    found.ok_or_else(|| format!("this version has no `{id}` strategy"))
}

impl StrategyStep {
    /// The turn-level attacks that `turn_level` lacks come from the catalogue.
    pub(super) fn new(
        descriptor: Arc<Descriptor>,
        options: Map<String, Value>,
        mut turn_level: Vec<Self>,
    ) -> Result<Self, String> {
        let mut common: CommonOptions = typed(&options);
        if descriptor.kind != Kind::Attacker {
            // A script may have a key of its own by this name.
            common.turn_level_attacks.clear();
        }
        for id in &common.turn_level_attacks {
            if turn_level.iter().all(|step| step.id != *id) {
                turn_level.push(Self::with_defaults(in_catalogue(id)?));
            }
        }
        let search = descriptor.search_with(&options)?;
        Ok(Self { id: descriptor.id.clone(), kind: descriptor.kind, options, descriptor, turn_level, common, search })
    }

    /// # Panics
    /// If the descriptor is not one of [`descriptors`], and is at fault.
    pub fn with_defaults(descriptor: &Arc<Descriptor>) -> Self {
        Self::new(descriptor.clone(), descriptor.options.clone(), Vec::new()).expect("the catalogue is checked")
    }

    pub fn descriptor(&self) -> &Descriptor {
        &self.descriptor
    }

    pub fn common_options(&self) -> &CommonOptions {
        &self.common
    }

    /// Reads them anew, so keep what is needed for each case.
    pub fn transform_options(&self) -> TransformOptions {
        typed(&self.options)
    }

    /// An attacker's search, with its options.
    pub fn search(&self) -> Option<&AnySearch> {
        self.search.as_ref()
    }

    /// What a config says of the step: case ids are made from it, so it must stay the same from version to version.
    pub(crate) fn identity(&self) -> Value {
        let mut identity = json!({ "id": self.id, "kind": self.kind, "options": self.options });
        if let Some(definition) = self.definition() {
            identity["definition"] = definition;
        }
        identity
    }

    /// What a config defines of an attacker of its own, besides the options.
    pub(crate) fn definition(&self) -> Option<Value> {
        let Descriptor { user_defined, search, instructions, hints, techniques, .. } = self.descriptor();
        user_defined.then(|| json!([search, instructions, hints, techniques]))
    }

    /// Whether the option's value, if it has one, is the descriptor's default.
    pub(crate) fn has_default(&self, option: &str) -> bool {
        self.options.get(option).is_none_or(|value| self.descriptor.options.get(option) == Some(value))
    }

    /// Whether an option that the descriptor names has a value.
    pub(super) fn is_set(&self, option: &str) -> bool {
        match self.options.get(option) {
            Some(Value::String(text)) => !text.trim().is_empty(),
            Some(Value::Array(items)) => items.iter().filter_map(Value::as_str).any(|item| !item.trim().is_empty()),
            Some(Value::Object(map)) => !map.is_empty(),
            Some(Value::Bool(flag)) => *flag,
            other => other.is_some(),
        }
    }

    /// Cases for each goal.
    pub fn fan_out(&self) -> u32 {
        let cases = match self.options.get(self.descriptor.fan_out.as_deref().unwrap_or("n")) {
            Some(Value::Array(items)) => items.len() as u64,
            Some(number) => number.as_u64().unwrap_or(1),
            None => 1,
        };
        u32::try_from(cases.max(1)).unwrap_or(u32::MAX)
    }

    /// Whether the step itself calls the attacker model.
    pub fn asks_model(&self) -> bool {
        self.kind == Kind::Rewrite || self.search().is_some_and(|search| search.most_calls().proposals > 0)
    }

    /// The steps of which an attacker's turn may get one, as the config lists them.
    pub fn turn_level_attacks(&self) -> impl Iterator<Item = &Self> {
        self.common.turn_level_attacks.iter().filter_map(|id| self.turn_level.iter().find(|step| step.id == *id))
    }

    /// What a worker must be allowed in order to run the step.
    pub fn needs(&self) -> Needs {
        let speech = SpeechEndpoint::read(&self.transform_options().provider, &Place::default());
        Needs { exec: self.id == "script", ..speech.map(|endpoint| endpoint.needs()).unwrap_or_default() }
    }

    /// What the user has yet to provide before the step can run.
    pub fn missing_prerequisite(&self) -> Option<String> {
        match self.descriptor.requires.iter().find(|(option, _)| !self.is_set(option)) {
            Some((_, what)) => Some(format!("`{}` needs {what}", self.id)),
            None => self.turn_level.iter().find_map(Self::missing_prerequisite),
        }
    }

    /// The descriptor's instructions, and what the options add to them for this variant.
    pub fn instructions(&self, variant: u32) -> String {
        let mut lines = vec![self.descriptor.instructions.trim().to_owned()];
        lines.extend(self.techniques(variant).into_iter().map(|(name, how)| format!("- {name}: {how}")));
        for (option, hint) in self.descriptor.hints.iter().filter(|(option, _)| self.is_set(option)) {
            let value = match &self.options[option] {
                Value::Array(items) if self.descriptor.fan_out.as_ref() == Some(option) => {
                    text_of(&items[variant as usize % items.len()])
                }
                Value::Array(items) => Vec::from_iter(items.iter().filter_map(Value::as_str)).join(", "),
                value => text_of(value),
            };
            lines.push(hint.replace("{}", &value));
        }
        lines.join("\n")
    }

    /// An attacker chooses among all its techniques; a rewrite chains a pair that differs by variant.
    fn techniques(&self, variant: u32) -> Vec<(&String, &String)> {
        let CommonOptions { techniques: chosen, always_include_techniques: always, .. } = &self.common;
        let (mut fixed, pool): (Vec<_>, Vec<_>) = (self.descriptor.techniques.iter())
            .filter(|(name, _)| chosen.is_empty() || chosen.contains(name) || always.contains(name))
            .partition(|(name, _)| self.kind == Kind::Attacker || always.contains(name));
        if !pool.is_empty() {
            let first = variant as usize;
            // Each round through the pool pairs a technique with one that is further on.
            let second = first + first / pool.len() + 1;
            fixed.extend([pool[first % pool.len()], pool[second % pool.len()]]);
            fixed.dedup();
        }
        fixed
    }
}
