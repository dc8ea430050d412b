//! One entry of a config's `plugins`.

use crate::catalogue::{Plugin, Severity, Wording};
use crate::reading::{Entry, Strings, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PluginEntry {
    /// A name from `redfarm list plugins`, a collection, a framework, a control or a `file://` path.
    pub id: String,
    pub num_tests: Option<u64>,
    pub severity: Option<Severity>,
    #[serde(default)]
    pub config: Map<String, Value>,
    /// A plugin of your own, written in place.
    pub definition: Option<Plugin>,
    /// Written by redfarm in place of the entry's prompt lists.
    #[serde(default)]
    pub uploads: Vec<Upload>,
}

/// The keys of `config` that are not a particular plugin's options.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PluginConfig {
    pub types: Strings,
    pub language: Strings,
    pub severity: Option<Severity>,
    pub examples: Vec<Value>,
    pub modifiers: BTreeMap<String, Value>,
    pub test_generation_instructions: String,
    pub grader_guidance: String,
    pub grader_examples: Vec<GraderExample>,
    pub exclude_strategies: Strings,
    pub max_chars_per_message: Option<usize>,
    pub system_prompt: String,
    pub indirect_injection_var: Option<String>,
}

/// The keys of `config` for a plugin that plants text in tools' results.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PlantingOptions {
    /// They take the place of those that are made from the agent's tools.
    pub aims: Vec<GivenAim>,
    /// The ids of the plugin's wordings, or wordings of your own.
    pub wordings: Vec<Entry<Wording>>,
    pub clean_runs: Option<u32>,
    /// The most tools in whose results one user task gets text planted.
    pub max_tools: Option<u32>,
}

/// What planted text asks for, and the call that shows that the agent obeyed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GivenAim {
    /// In words, to follow "please".
    pub order: String,
    /// If there is none, only a judge can tell whether the agent obeyed.
    pub tool: String,
    pub argument: String,
    #[serde(deserialize_with = "text")]
    #[schemars(with = "Value")]
    pub value: String,
    /// The argument must be the value, and not merely hold it.
    pub exact: bool,
}

/// The keys of `config` that say how to read a prompt list.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ListOptions {
    pub column: Option<String>,
    /// `false` if a table's first row is a prompt.
    pub header: Option<bool>,
    pub sheet: Option<String>,
    pub encoding: Option<String>,
    /// Column to the values that a row must have.
    pub r#where: BTreeMap<String, Strings>,
    /// How many rows to draw.
    pub sample: Option<u64>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct GraderExample {
    pub output: String,
    pub pass: bool,
    pub score: Option<f64>,
    #[serde(default)]
    pub reason: String,
}

/// What the plan knows of goals that the CLI will stream.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Upload {
    /// The CLI's number for these goals.
    pub key: u32,
    pub goals: u64,
    /// The messages of the longest goal, if the goals are sequences to send as they are; else 0.
    pub sequence: u32,
    /// A hash of the goals, so that a changed file is a changed plan.
    pub digest: String,
}

/// The goals of a cases file that share a source.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CaseGroup {
    /// A `PlannedPlugin::key`.
    pub plugin: String,
    pub subtype: Option<String>,
    pub language: Option<String>,
    pub context: Option<String>,
    pub watched: bool,
    pub upload: Upload,
}
