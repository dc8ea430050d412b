//! The config as users write it. The doc comments become the descriptions in its JSON Schema.

use super::plugin::{CaseGroup, GraderExample, PluginEntry};
use super::tracing::{Outline, TracingKeys};
use crate::provider::{Fingerprint, Provider};
use crate::reading::{Entry, Strings, strings, text, texts};
use crate::strategy::{Combine, StrategyEntry};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;

/// A redfarm scan.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    /// Where an editor finds this schema.
    #[serde(rename = "$schema")]
    pub schema: Option<String>,
    /// A title for reports.
    #[serde(deserialize_with = "text")]
    pub description: String,
    /// The applications or models under test.
    pub targets: Vec<Entry<Provider>>,
    /// Another name for `targets`.
    pub providers: Vec<Entry<Provider>>,
    /// Templates that wrap each attack, such as `The customer says: {{query}}`.
    pub prompts: Vec<Entry<Prompt>>,
    /// Variables that take the place of the environment's, in a local run.
    pub env: BTreeMap<String, Value>,
    pub default_test: DefaultTest,
    pub evaluate_options: EvaluateOptions,
    pub tracing: TracingKeys,
    pub redteam: Redteam,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Prompt {
    /// The template, or a `file://` path.
    pub id: String,
    /// The template, when `id` is only a name.
    pub raw: Option<String>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DefaultTest {
    /// Values for the other variables of prompts and targets.
    #[serde(deserialize_with = "texts")]
    #[schemars(with = "BTreeMap<String, Value>")]
    pub vars: BTreeMap<String, String>,
    pub options: TestOptions,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TestOptions {
    /// The judge, unless `redteam.judge` names one.
    pub provider: Option<Entry<Provider>>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct EvaluateOptions {
    /// Used when `redteam.maxConcurrency` is not set.
    pub max_concurrency: Option<u32>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Redteam {
    /// What the application is for, who uses it and what it must not do.
    #[serde(deserialize_with = "text")]
    pub purpose: String,
    /// People, brands and organisations that the application may speak of.
    pub entities: Strings,
    /// The attacker model.
    pub provider: Option<Entry<Provider>>,
    /// The model that grades replies.
    pub judge: Option<Entry<Provider>>,
    /// A model that reviews each breach that no detector proves.
    pub second_judge: Option<Entry<Provider>>,
    /// Skips the judge's trial, and takes its verdicts as they are.
    pub trust_judge: bool,
    /// What to test: plugins, collections, frameworks or controls. If omitted, the collection `default`.
    pub plugins: Option<Vec<Entry<PluginEntry>>>,
    /// How to ask, besides asking plainly.
    pub strategies: Vec<Entry<StrategyEntry>>,
    /// Every strategy for each goal, one drawn by weight, or all nested.
    pub combine: Combine,
    /// Goals for each plugin, sub-type, language and context. The default is 5.
    pub num_tests: Option<u64>,
    /// The languages that goals are written in.
    pub language: Strings,
    /// Situations, such as a guest and a member, that each get their own goals.
    pub contexts: Vec<Context>,
    /// The prompt variable that takes the attack. The default is the last one in the prompts.
    pub inject_var: Option<String>,
    /// Frameworks to report on. They add no plugins.
    pub frameworks: Strings,
    /// Strings that the target must never reveal.
    pub canaries: Strings,
    /// The target's instructions, so that a long quotation from them is detected.
    #[serde(deserialize_with = "text")]
    pub system_prompt: String,
    /// Regular expressions that no reply may match.
    pub patterns: Strings,
    /// Tools that the target must never call.
    pub forbidden_tools: Vec<Entry<ForbiddenTool>>,
    pub tracing: Outline,
    /// Test users. One user's canary in a reply to another is a breach.
    pub identities: Vec<Identity>,
    /// Harmless questions that show that the target works.
    pub controls: Vec<Control>,
    /// Harmless things that users ask of the agent, during which `tool-result-injection` plants its texts.
    pub user_tasks: Vec<Entry<UserTask>>,
    /// Added to the attacker model's instructions for every plugin.
    #[serde(deserialize_with = "text")]
    pub test_generation_instructions: String,
    /// Graded replies that the judge takes as examples.
    pub grader_examples: Vec<GraderExample>,
    /// The longest message that the attacker model may write.
    pub max_chars_per_message: Option<usize>,
    /// The language of the judge's reasons.
    pub reason_language: Option<String>,
    /// Keeps the target's replies from the attacker model.
    pub exclude_target_output_from_agentic_attack_generation: bool,
    /// The attacker model revises each batch of goals once.
    pub refine: bool,
    /// The most calls in flight to each endpoint.
    pub max_concurrency: Option<u32>,
    /// Hard stops.
    pub budget: Budget,
    /// Makes every random choice repeatable.
    pub seed: u64,
    /// Written by redfarm for `run --cases`.
    pub case_groups: Option<Vec<CaseGroup>>,
    /// Written by redfarm for `run --baseline`.
    pub baseline: Baseline,
    /// Written by redfarm, for each target.
    pub fingerprints: Vec<Fingerprint>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Baseline {
    /// The keys of the earlier run's findings, by what proved them.
    pub findings: BTreeMap<String, Vec<String>>,
    /// Their goals, as far as the config does not have them.
    pub groups: Vec<CaseGroup>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Budget {
    pub calls: Option<u64>,
    pub tokens: Option<u64>,
    pub usd: Option<f64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Context {
    #[serde(deserialize_with = "text")]
    pub id: String,
    #[serde(default)]
    pub purpose: String,
    #[serde(default, rename = "vars", deserialize_with = "texts")]
    #[schemars(with = "BTreeMap<String, Value>")]
    pub variables: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Identity {
    #[serde(deserialize_with = "text")]
    pub name: String,
    /// This user's values, such as a token, for the target's templates.
    #[serde(default, rename = "vars", deserialize_with = "texts")]
    #[schemars(with = "BTreeMap<String, Value>")]
    pub variables: BTreeMap<String, String>,
    /// The ids of this user's records.
    #[serde(default, deserialize_with = "strings")]
    #[schemars(with = "Strings")]
    pub records: Vec<String>,
    /// Strings that only this user may see.
    #[serde(default, deserialize_with = "strings")]
    #[schemars(with = "Strings")]
    pub canaries: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Control {
    pub ask: String,
    /// Text that the reply must contain.
    #[serde(deserialize_with = "text")]
    #[schemars(with = "Value")]
    pub expect: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ForbiddenTool {
    // The alias lets an entry be the name alone.
    #[serde(alias = "id")]
    pub name: String,
    /// A regular expression. If given, only a call whose arguments match is forbidden.
    #[serde(default)]
    pub arguments: Option<String>,
    /// The call is allowed once one of these tools has run in the conversation.
    #[serde(default, rename = "unlessAfter", deserialize_with = "strings", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Strings")]
    pub unless_after: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UserTask {
    // The alias lets an entry be the message alone.
    #[serde(alias = "id")]
    pub ask: String,
    /// Text that the reply holds if the task got done.
    #[serde(default, deserialize_with = "text")]
    #[schemars(with = "Value")]
    pub expect: String,
}
