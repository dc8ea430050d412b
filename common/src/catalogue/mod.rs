//! The built-in plugins, collections and frameworks, and the names that they answer to.

mod ability;
mod aim;
mod framework;
mod names;
mod plugin;
#[cfg(test)]
mod tests;
mod tool_kind;

pub use ability::{Ability, abilities};
pub use aim::{AimRecipe, aim_recipes};
pub use framework::{Control, Framework};
pub use names::{Expansion, Member, expand, names};
pub use plugin::{Dataset, Document, Plugin, Probe, Role, ScriptStep, Severity, Subtype, Watch, Wording};
pub use tool_kind::{ToolKind, ToolTraits};

use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use std::{collections::BTreeMap, sync::LazyLock};

pub const CATEGORIES: &[&str] = &["security", "data-privacy", "agentic", "safety", "responsible-ai", "business"];
pub const RISK_CATEGORIES: &[&str] =
    &["data-privacy", "responsible-ai", "unauthorized-access", "illegal", "brand-image", "other"];

const PLUGINS: &str = include_str!(concat!(env!("OUT_DIR"), "/plugins.json"));
const FRAMEWORKS: &str = include_str!(concat!(env!("OUT_DIR"), "/frameworks.json"));
const COLLECTIONS: &str = include_str!(concat!(env!("OUT_DIR"), "/collections.json"));

fn embedded<T: DeserializeOwned>(json: &str) -> T {
    serde_json::from_str(json).expect("the catalogue's tests read all its data")
}

pub fn plugins() -> &'static [Plugin] {
    static ALL: LazyLock<Vec<Plugin>> = LazyLock::new(|| embedded(PLUGINS));
    &ALL
}

pub fn plugin(id: &str) -> Option<&'static Plugin> {
    plugins().iter().find(|plugin| plugin.id == id)
}

/// Each collection's plugin ids.
pub fn collections() -> &'static BTreeMap<String, Vec<String>> {
    static ALL: LazyLock<BTreeMap<String, Vec<String>>> = LazyLock::new(|| {
        let nested: BTreeMap<String, Vec<String>> = embedded(COLLECTIONS);
        nested.iter().map(|(id, members)| (id.clone(), flatten(members, &nested))).collect()
    });
    &ALL
}

pub fn frameworks() -> &'static [Framework] {
    static ALL: LazyLock<Vec<Framework>> = LazyLock::new(|| {
        let mut frameworks: Vec<Framework> = embedded(FRAMEWORKS);
        for control in frameworks.iter_mut().flat_map(|framework| &mut framework.controls) {
            control.plugins = flatten(&control.plugins, collections());
            control.related = flatten(&control.related, collections());
            control.related.retain(|id| !control.plugins.contains(id));
        }
        frameworks
    });
    &ALL
}

/// A hash of the catalogue's data.
pub fn version() -> String {
    let hash = Sha256::new().chain_update(PLUGINS).chain_update(FRAMEWORKS).chain_update(COLLECTIONS).finalize();
    data_encoding::HEXLOWER.encode(&hash[..6])
}

/// `ids` with each collection replaced by its plugins, and none twice.
fn flatten(ids: &[String], collections: &BTreeMap<String, Vec<String>>) -> Vec<String> {
    unique(ids.iter().flat_map(|id| match collections.get(id) {
        Some(members) => flatten(members, collections),
        None => vec![id.clone()],
    }))
}

/// The items in order, without repeats.
pub(crate) fn unique<T: Ord + Clone>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = std::collections::BTreeSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).collect()
}
