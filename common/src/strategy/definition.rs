//! An attacker that a config defines: one of the searches, with the user's instructions and defaults.

use super::search::SearchKind;
use super::{Descriptor, Kind, find, values};
use crate::reading::{Fault, Place, Segment};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::BTreeMap;

/// An attacker of your own.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AttackerDefinition {
    /// How it chooses the next message, such as `dialogue`, `iterative` or `tree`.
    pub search: String,
    /// For the attacker model.
    #[serde(default)]
    pub instructions: String,
    /// Defaults for the search's options, and for text options of your own that have a hint.
    #[serde(default)]
    pub options: Map<String, Value>,
    /// A sentence to add to the instructions for each option that is set; `{}` stands for its value.
    #[serde(default)]
    pub hints: BTreeMap<String, String>,
    /// Named techniques that the attacker model is given to work with.
    #[serde(default)]
    pub techniques: BTreeMap<String, String>,
}

impl AttackerDefinition {
    /// `place` is that of the definition.
    pub(super) fn descriptor(&self, id: &str, place: &Place) -> Result<Descriptor, Fault> {
        if id.trim().is_empty() || find(id).is_some() {
            return Err(place.fault(format!("an attacker of your own needs an id of its own, which `{id}` is not")));
        }
        let search = SearchKind::named(&self.search)
            .ok_or_else(|| place.key("search").unknown("search", &self.search, SearchKind::names()))?;
        let mut descriptor = Descriptor {
            id: id.into(),
            name: id.into(),
            kind: Kind::Attacker,
            by_hand: true,
            user_defined: true,
            search: Some(self.search.clone()),
            options: search.default_options(),
            instructions: self.instructions.clone(),
            hints: self.hints.clone(),
            techniques: self.techniques.clone(),
            ..Descriptor::default()
        };
        descriptor.options.insert("continueAfterSuccess".into(), false.into());
        descriptor.add_what_its_kind_has();
        for (option, default) in &self.options {
            let place = place.key("options").join(Segment::Key(option.clone()));
            if self.hints.contains_key(option) {
                descriptor.options.entry(option).or_insert("".into());
            }
            if !descriptor.options.contains_key(option) {
                return Err(place.unknown("option", option, descriptor.options.keys().map(String::as_str)));
            }
            descriptor.options[option] = values::checked(&descriptor, option, default, &place)?;
        }
        descriptor.check().map_err(|cause| place.fault(cause))?;
        Ok(descriptor)
    }
}
