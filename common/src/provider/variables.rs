//! The environment variables and template variables that a config names.

use super::{Provider, WrittenProvider};
use crate::reading::{Place, Segment};
use crate::template::{TAG, names_in};
use regex::Regex;
use serde_json::Value;
use std::sync::LazyLock;

/// One `{{env.NAME}}`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reference<'a> {
    pub name: &'a str,
    pub has_default: bool,
}

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?-u)\benv(?:\.(\w+)|\[['"](\w+)['"]\])\s*(\|\s*d(?:efault)?\b|or\b)?"#).expect("a valid pattern")
});

pub fn references(text: &str) -> impl Iterator<Item = Reference<'_>> {
    TAG.find_iter(text).flat_map(|tag| VARIABLE.captures_iter(tag.as_str())).filter_map(|found| {
        Some(Reference { name: found.get(1).or(found.get(2))?.as_str(), has_default: found.get(3).is_some() })
    })
}

/// The variable's name, if the text is one `{{env.NAME}}` and nothing more.
pub fn bare_variable(text: &str) -> Option<&str> {
    let name = references(text).next()?.name;
    let inner = text.strip_prefix("{{")?.strip_suffix("}}")?.trim();
    [format!("env.{name}"), format!("env['{name}']"), format!("env[\"{name}\"]")]
        .contains(&inner.into())
        .then_some(name)
}

/// Calls `visit` on everything in `value` that is no list or map.
pub(super) fn visit_values(value: &mut Value, place: &Place, visit: &mut impl FnMut(&mut Value, &Place)) {
    match value {
        Value::Array(items) => {
            items.iter_mut().enumerate().for_each(|(index, item)| visit_values(item, &place.index(index), visit));
        }
        Value::Object(map) => {
            map.iter_mut().for_each(|(key, item)| visit_values(item, &place.join(Segment::Key(key.clone())), visit));
        }
        _ => visit(value, place),
    }
}

/// Calls `visit` on every string in `value`.
pub fn visit_strings(value: &mut Value, place: &Place, visit: &mut impl FnMut(&mut String, &Place)) {
    visit_values(value, place, &mut |value, place| {
        if let Value::String(text) = value {
            visit(text, place);
        }
    });
}

pub(super) fn variables_in(value: &Value) -> Vec<String> {
    let mut names = Vec::new();
    visit_strings(&mut value.clone(), &Place::default(), &mut |text, _| {
        names.extend(references(text).map(|reference| reference.name.to_owned()));
    });
    names
}

/// Whether a template anywhere in `value` uses the variable `name`.
pub fn uses_variable(value: &Value, name: &str) -> bool {
    match value {
        Value::String(text) => names_in(text).any(|used| used == name),
        Value::Array(items) => items.iter().any(|item| uses_variable(item, name)),
        Value::Object(map) => map.values().any(|item| uses_variable(item, name)),
        _ => false,
    }
}

impl WrittenProvider {
    /// The map or list that holds the setting at `at`. `place` is the provider's own.
    pub(super) fn holder_of(&self, at: &Place, place: &Place) -> &Value {
        let [_config, Segment::Key(first), between @ .., _setting] = &at.0[place.0.len()..] else {
            return &Value::Null;
        };
        between.iter().fold(self.config.get(first).unwrap_or(&Value::Null), |value, segment| match segment {
            Segment::Key(key) => &value[key],
            Segment::Index(index) => &value[index],
        })
    }

    /// Calls `visit` on the id and on every string in the config.
    pub(super) fn visit_strings(&mut self, place: &Place, mut visit: impl FnMut(&mut String, &Place)) {
        visit(&mut self.id, &place.key("id"));
        let config = place.key("config");
        for (key, value) in &mut self.config {
            visit_strings(value, &config.join(Segment::Key(key.clone())), &mut visit);
        }
    }

    /// Whether a template in the config uses the variable `name`.
    pub fn mentions(&self, name: &str) -> bool {
        names_in(&self.id).any(|used| used == name) || self.config.values().any(|value| uses_variable(value, name))
    }
}

impl Provider {
    /// The variables that must be set, each with the place that names it.
    pub fn required_variables(&self, place: &Place) -> Vec<(String, Place)> {
        let mut required = Vec::new();
        self.clone().visit_strings(place, |text, place| {
            let without_default = references(text).filter(|reference| !reference.has_default);
            required.extend(without_default.map(|reference| (reference.name.to_owned(), place.clone())));
        });
        if let Some(model) = self.model() {
            let key = if model.settings.api_key_envar.is_some() { "config.apiKeyEnvar" } else { "id" };
            required.extend(model.key_variable().map(|name| (name.to_owned(), place.key(key))));
        }
        required
    }
}
