//! The environment variables and template variables that a config names.

use super::{Kind, Provider};
use crate::config::{Place, Segment};
use regex::Regex;
use serde_json::Value;
use std::sync::LazyLock;

/// One `{{env.NAME}}`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reference<'a> {
    pub name: &'a str,
    pub has_default: bool,
}

pub(super) static TAG: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)\{\{.*?\}\}|\{%.*?%\}").expect("a valid pattern"));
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
pub(super) fn visit_strings(value: &mut Value, place: &Place, visit: &mut impl FnMut(&mut String, &Place)) {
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

impl Provider {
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
        let mut found = false;
        self.clone().visit_strings(&Place::default(), |text, _| {
            let is_separator = |letter: char| !letter.is_alphanumeric() && letter != '_';
            found |= TAG.find_iter(text).any(|tag| tag.as_str().split(is_separator).any(|word| word == name));
        });
        found
    }

    /// The variables that must be set, each with the place that names it.
    pub fn required_variables(&self, place: &Place) -> Vec<(String, Place)> {
        let mut required = Vec::new();
        self.clone().visit_strings(place, |text, place| {
            let without_default = references(text).filter(|reference| !reference.has_default);
            required.extend(without_default.map(|reference| (reference.name.to_owned(), place.clone())));
        });
        if let Ok(Kind::Model(model)) = self.connection().map(|connection| connection.kind) {
            let key = if model.settings.api_key_envar.is_some() { "config.apiKeyEnvar" } else { "id" };
            required.extend(model.key_variable().map(|name| (name.to_owned(), place.key(key))));
        }
        required
    }
}
