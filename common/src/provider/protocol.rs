//! The chat protocols of `catalogue/protocols.yaml`, each of which is a named set of an HTTP target's keys.

use crate::reading::{Fault, Place};
use serde::Deserialize;
use serde_json::{Map, Value};
use std::sync::LazyLock;

/// The maps whose keys a target's own go over one by one. Any other key is taken whole from one or the other.
const MERGED_MAPS: [&str; 3] = ["headers", "stream", "later"];

/// An entry of `catalogue/protocols.yaml`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Protocol {
    pub name: String,
    /// For messages.
    pub title: String,
    #[serde(default)]
    pub copied: Copied,
    pub config: Map<String, Value>,
}

/// How `init` knows a protocol in a copied request, and fits that request to it.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Copied {
    /// A pattern for the URL without its query, a line break, and the body as compact JSON.
    pub request: Option<String>,
    /// A pattern for the response's text.
    pub response: Option<String>,
    /// A pattern for a part of the URL, and what takes its place.
    pub url: Option<(String, String)>,
    /// A JSON pointer to the real body, in requests that wrap it.
    pub within: Option<String>,
    /// JSON pointers to the fields of the body that must be as in `config`, or else left out. A list of names is added to.
    pub replace: Vec<String>,
    /// The body's key for the conversation's id, if its name does not say so.
    pub session_key: Option<String>,
}

static PROTOCOLS: LazyLock<Vec<Protocol>> = LazyLock::new(|| {
    serde_json::from_str(include_str!(concat!(env!("OUT_DIR"), "/protocols.json"))).expect("protocols.yaml is valid")
});

impl Protocol {
    pub fn all() -> &'static [Self] {
        &PROTOCOLS
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().iter().find(|protocol| protocol.name.eq_ignore_ascii_case(name.trim()))
    }

    /// Gives an HTTP target's `config`, which stands at `place`, the keys of the protocol that it names.
    pub(super) fn apply(config: &mut Value, place: &Place) -> Result<(), Fault> {
        let Some(name) = config["protocol"].as_str() else { return Ok(()) };
        let names = Self::all().iter().map(|protocol| protocol.name.as_str());
        let protocol = Self::named(name).ok_or_else(|| place.key("protocol").unknown("protocol", name, names))?;
        for (key, usual) in &protocol.config {
            match (&mut config[key], usual) {
                (own @ Value::Null, _) => *own = usual.clone(),
                (Value::Object(own), Value::Object(usual)) if MERGED_MAPS.contains(&key.as_str()) => {
                    for (inner_key, value) in usual {
                        if !own.keys().any(|known| known.eq_ignore_ascii_case(inner_key)) {
                            own.insert(inner_key.clone(), value.clone());
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}
