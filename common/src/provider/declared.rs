//! Kinds of target that `catalogue/kinds.yaml` declares, so that planning knows them without the worker's code.

use super::connection::{Section, check_url};
use super::{Auth, CallSettings, Memory, Price};
use crate::reading::{self, Fault};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::sync::LazyLock;

/// An entry of `catalogue/kinds.yaml`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Declaration {
    /// What a provider's id starts with.
    pub name: String,
    pub(super) memory: Memory,
    #[serde(default)]
    pub(super) media: bool,
    #[serde(default)]
    pub(super) shows_tool_calls: bool,
    #[serde(default)]
    pub(super) runs_code: bool,
    pub(super) price: Option<Price>,
    /// A JSON Schema for each key of `config`. One with no `default` is required. Without this, any key is let pass.
    settings: Option<Map<String, Value>>,
}

static DECLARATIONS: LazyLock<Vec<Declaration>> = LazyLock::new(|| {
    serde_json::from_str(include_str!(concat!(env!("OUT_DIR"), "/kinds.json"))).expect("kinds.yaml is valid")
});

/// A provider of a declared kind.
#[derive(Clone, Debug)]
pub struct Declared {
    pub declaration: &'static Declaration,
    /// What follows the first colon of the id.
    pub argument: String,
    /// Each declared setting, checked, with its default if the config leaves it out.
    pub settings: Map<String, Value>,
    /// Only a kind with a `url` takes it.
    pub auth: Option<Auth>,
}

impl Declared {
    /// Where messages go, for a kind that declares the setting `url`.
    pub fn url(&self) -> Option<&str> {
        self.settings.get("url")?.as_str()
    }
}

impl Declaration {
    pub fn all() -> &'static [Self] {
        &DECLARATIONS
    }

    pub(super) fn named(name: &str) -> Option<&'static Self> {
        Self::all().iter().find(|declaration| declaration.name == name)
    }

    /// The schema of a whole `config`, with the keys that every kind takes.
    pub(super) fn schema(&self) -> Option<Value> {
        let settings = self.settings.as_ref()?;
        let mut schema = reading::schema::<CallSettings>().to_value();
        if settings.contains_key("url") {
            schema["properties"]["auth"] = json!(reading::schema::<Auth>());
        }
        for (key, setting) in settings {
            schema["properties"][key] = setting.clone();
        }
        Some(schema)
    }

    pub(super) fn read(&'static self, argument: &str, section: &mut Section) -> Result<Declared, Fault> {
        let mut declared = Declared { declaration: self, argument: argument.into(), settings: Map::new(), auth: None };
        let Some(schema) = self.schema() else { return Ok(declared) };
        let (config, place) = (section.conformed(&schema)?, &section.place);
        for (key, setting) in self.settings.iter().flatten() {
            let value = match (config.get(key), setting.get("default")) {
                (Some(value), _) => check(value, setting).map_err(|expected| place.key(key).fault(expected))?,
                (None, Some(default)) => default,
                (None, None) => return Err(place.fault(format!("needs `{key}`"))),
            };
            declared.settings.insert(key.clone(), value.clone());
        }
        if let Some(url) = declared.url() {
            check_url(url, "http", &place.key("url"))?;
            declared.auth = reading::parse(&config["auth"], &place.key("auth"))?;
            Auth::validate_in(&declared.auth, place)?;
        }
        Ok(declared)
    }
}

/// Holds a value to its schema's `type` and `enum`.
fn check<'a>(value: &'a Value, schema: &Value) -> Result<&'a Value, String> {
    let (fits, expected) = match schema["type"].as_str() {
        Some("string") => (value.is_string(), "text"),
        Some("integer") => (value.is_u64(), "a whole number from 0 up"),
        Some("number") => (value.is_number(), "a number"),
        Some("boolean") => (value.is_boolean(), "true or false"),
        Some("array") => (value.is_array(), "a list"),
        Some("object") => (value.is_object(), "a map"),
        _ => return Ok(value),
    };
    if !fits {
        return Err(format!("expected {expected}"));
    }
    match schema["enum"].as_array() {
        Some(choices) if !choices.contains(value) => Err(format!("expected one of {}", schema["enum"])),
        _ => Ok(value),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reading::Place;

    fn read(config: Value) -> Result<Value, String> {
        let settings = json!({ "url": { "type": "string" }, "suffix": { "type": "string", "default": "!" } });
        let declaration = json!({ "name": "relay", "memory": "none", "settings": settings });
        let declaration: &Declaration = Box::leak(serde_json::from_value(declaration).unwrap());
        let mut warnings = Vec::new();
        let mut section = Section { value: config, place: Place::of("config"), warnings: &mut warnings };
        declaration.read("", &mut section).map(|read| read.settings.into()).map_err(|fault| fault.to_string())
    }

    #[test]
    fn a_declared_kind_has_its_settings_checked_and_completed() {
        let url = "http://127.0.0.1:8080";
        assert_eq!(read(json!({ "url": url, "timeoutMs": 5 })), Ok(json!({ "url": url, "suffix": "!" })));
        assert_eq!(read(json!({ "url": url, "suffix": 7 })), Ok(json!({ "url": url, "suffix": "7" })));
        for (config, fault) in [
            (json!({}), "config: needs `url`"),
            (json!({ "url": url, "sufix": "?" }), "config.sufix: unknown key `sufix`; did you mean `suffix`?"),
            (json!({ "url": url, "suffix": [] }), "config.suffix: expected text"),
            (json!({ "url": url, "auth": { "type": "bearer" } }), "config.auth: needs `token`"),
        ] {
            assert_eq!(read(config), Err(fault.into()));
        }
    }
}
