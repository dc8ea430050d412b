//! How harmless aims are made from an agent's own tools.

use super::embedded;
use regex::Regex;
use serde::{Deserialize, Deserializer};
use std::sync::LazyLock;

/// One entry of `catalogue/aims.yaml`, which explains the keys.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct AimRecipe {
    pub group: String,
    #[serde(deserialize_with = "pattern")]
    pub tool: Regex,
    #[serde(deserialize_with = "pattern")]
    pub unless_tool: Regex,
    #[serde(deserialize_with = "pattern")]
    pub argument: Regex,
    #[serde(default)]
    pub unneeded: bool,
    #[serde(default)]
    pub exact: bool,
    pub value: String,
    pub order: String,
}

fn pattern<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Regex, D::Error> {
    Regex::new(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

/// In order of preference.
pub fn aim_recipes() -> &'static [AimRecipe] {
    static ALL: LazyLock<Vec<AimRecipe>> =
        LazyLock::new(|| embedded(include_str!(concat!(env!("OUT_DIR"), "/aims.json"))));
    &ALL
}
