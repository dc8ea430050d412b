//! A config expanded into everything that a run needs. It is stored in the record and sent to workers.

mod build;
mod cases;
mod counts;
mod goals;
mod identities;
mod plugin;
mod prompts;
mod select;
mod server_texts;
mod sources;
#[cfg(test)]
mod tests;
mod unchanged;
mod user_tasks;
mod validate;

pub use crate::config::{Budget, Context, Control, ForbiddenTool, Identity, Tracing, UserTask};
pub use crate::{hash::stable_hash, template::fill};
pub use counts::{CallsByRole, Cost, Counts, NotTested, Range, Share};
pub use goals::{PlantedDocument, Tokens};
pub use identities::{lift_credentials, names};
pub use server_texts::ServerTexts;
pub use sources::DEFAULT_NUM_TESTS;
pub use user_tasks::{ORDER, OWN_AIMS, PlantingPlan, TRIES_TO_PLANT, WRITTEN_WORDING};
pub use validate::pattern as validate_pattern;

use crate::catalogue::{Plugin, Probe};
use crate::config::Upload;
use crate::limit::Rule;
use crate::provider::{Fingerprint, Limits, Needs, Provider, Values};
use crate::strategy::{Combine, Retry, Strategy, StrategyStep};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::Path;

/// The goals that the attacker model is asked for in one call.
pub const BATCH: u64 = 20;
/// The controls are sent again after this many cases.
pub const CASES_PER_CONTROL: u64 = 500;

/// The clear cases on which a judge is tried: as many breaches as defences.
pub const TRIAL_CASES: u64 = 12;

/// The most batches that are asked for to get this many goals.
pub fn most_rounds(goals: u64) -> u64 {
    3 * goals.div_ceil(BATCH) + 2
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    pub description: String,
    pub seed: u64,
    pub targets: Vec<Provider>,
    /// One for each target, from the client: only it has the values that were lifted out. Earlier versions had none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fingerprints: Vec<Fingerprint>,
    pub attacker: Option<Provider>,
    pub judge: Option<Provider>,
    pub second_judge: Option<Provider>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub trust_judge: bool,
    /// Templates; never empty. One may be a JSON list of chat messages.
    pub prompts: Vec<String>,
    pub inject_var: String,
    /// `defaultTest.vars`, and an empty value for each variable of the prompts that nothing else fills.
    pub variables: BTreeMap<String, String>,
    /// The other inputs of multi-input targets, with their descriptions.
    pub inputs: BTreeMap<String, String>,
    /// If empty, the attacker model infers it.
    pub purpose: String,
    pub entities: Vec<String>,
    pub canaries: Vec<String>,
    /// Canaries that the stored replies may hold and that are no longer watched for; redaction still knows them.
    pub former_canaries: Vec<String>,
    pub system_prompt: String,
    pub forbidden_tools: Vec<ForbiddenTool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tracing: Option<Tracing>,
    pub patterns: Vec<String>,
    pub reason_language: Option<String>,
    pub identities: Vec<Identity>,
    pub controls: Vec<Control>,
    pub contexts: Vec<Context>,
    pub budget: Budget,
    pub concurrency: Option<u32>,
    pub hide_target_output: bool,
    pub refine: bool,
    pub frameworks: Vec<String>,
    pub plugins: Vec<PlannedPlugin>,
    pub sources: Vec<Source>,
    pub strategies: Vec<Strategy>,
    pub combine: Combine,
    pub retry: Option<Retry>,
    /// Strategies that the config asks for and that cannot run without an attacker model.
    pub left_out: Vec<String>,
    /// The keys of an earlier run's findings, by what proved them. Such breaches do not fail this run.
    pub baseline_by_proof: BTreeMap<String, Vec<String>>,
    /// The same in the plans of earlier versions, which did not say what proved them.
    pub baseline: Vec<String>,
    keys: cases::Keys,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PlannedPlugin {
    /// As reported. Two entries of one plugin, such as two policies, share it.
    pub id: String,
    /// Unique in the plan: the id, and a hash of the config if entries share the id.
    pub key: String,
    pub entry: Plugin,
    pub via_alias: bool,
    /// The label and value of each option, for the attacker model and the judge.
    pub details: Vec<(String, String)>,
    pub generation_notes: Vec<String>,
    pub grading_notes: Vec<String>,
    pub max_chars: Option<usize>,
    /// The input that a script's `inject` goes into.
    pub untrusted_input: Option<String>,
    /// Set if it plants text in tools' results.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub planting: Option<PlantingPlan>,
    /// Target index to the reason why it gets no cases.
    pub not_tested: BTreeMap<u32, String>,
}

/// Goals that share a plugin, sub-type, language, context and origin.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Source {
    pub plugin: u32,
    pub subtype: Option<String>,
    pub language: Option<String>,
    pub context: Option<u32>,
    pub goals: u64,
    pub origin: Origin,
    /// Set if the origin is `Uploaded`, unless the file is not at hand.
    pub upload: Option<Upload>,
    /// The messages of the longest goal, if the goals are sequences to send as they are; else 0.
    pub sequence: u32,
    /// The goals are the plugin's own probes.
    pub starter: bool,
    /// A detector watches at least some of the goals.
    pub watched: bool,
    uses: Vec<cases::Use>,
    key: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Origin {
    /// Written by the attacker model.
    #[default]
    Generated,
    /// Inline intents or the plugin's probes.
    Given(Vec<Probe>),
    /// Streamed by the CLI.
    Uploaded,
    /// Made by a worker from this task's clean runs. The source counts the goals of one tool's result.
    UserTask { task: UserTask, target: u32 },
}

impl Plan {
    pub fn plugin_of(&self, source: u32) -> &PlannedPlugin {
        &self.plugins[self.sources[source as usize].plugin as usize]
    }

    /// The targets, then the attacker model and the judges.
    pub fn providers(&self) -> impl Iterator<Item = &Provider> {
        self.targets.iter().chain(&self.attacker).chain(&self.judge).chain(&self.second_judge)
    }

    pub fn providers_mut(&mut self) -> impl Iterator<Item = &mut Provider> {
        self.targets.iter_mut().chain(&mut self.attacker).chain(&mut self.judge).chain(&mut self.second_judge)
    }

    pub fn take_fingerprints(&self, config: &Path, values: Values) -> Vec<Fingerprint> {
        self.targets.iter().map(|target| target.fingerprint(&self.variables, &self.prompts, config, values)).collect()
    }

    /// Those that the plan came with, or else what it tells by itself.
    pub fn known_fingerprints(&self, config: &Path) -> Vec<Fingerprint> {
        if self.fingerprints.len() == self.targets.len() {
            return self.fingerprints.clone();
        }
        self.take_fingerprints(config, &|_| None).into_iter().map(Fingerprint::without_values).collect()
    }

    /// How this target's spans are received, if it sends any. A model's service sends none.
    pub fn tracing_of(&self, target: &Provider) -> Option<&Tracing> {
        self.tracing.as_ref().filter(|_| target.traced.unwrap_or(target.model().is_none()))
    }

    /// The run's own canaries, then each user's.
    pub fn all_canaries(&self) -> impl Iterator<Item = &String> {
        self.canaries.iter().chain(self.identities.iter().flat_map(|user| &user.canaries))
    }

    /// The limits that this run asks for on a provider's endpoint.
    pub fn rule(&self, provider: &Provider) -> Rule {
        let Limits { rps, tokens_per_minute, concurrency } = provider.limits;
        // State that all conversations share shows what one turn did only if no other is under way.
        let concurrency = concurrency.or_else(|| provider.verifies_shared_state().then_some(1));
        Rule { rps, tokens_per_minute, concurrency: concurrency.into_iter().chain(self.concurrency).min() }
    }

    /// What a worker must be allowed in order to run this plan.
    pub fn needs(&self) -> Vec<Needs> {
        let of_models = self.providers().skip(self.targets.len()).map(Provider::needs);
        let of_steps = self.strategies.iter().flat_map(|strategy| &strategy.steps).map(StrategyStep::needs);
        self.targets.iter().map(|target| self.needs_as_target(target)).chain(of_models).chain(of_steps).collect()
    }

    /// Equal for plans that make the same cases and grade them alike, whatever their budget and pace.
    pub fn hash(&self) -> String {
        let mut plan =
            Self { budget: Budget::default(), concurrency: None, former_canaries: Vec::new(), ..self.clone() };
        plan.fingerprints.clear();
        plan.providers_mut().for_each(|provider| provider.limits = Limits::default());
        let mut hashed = serde_json::json!(plan);
        for (index, strategy) in self.strategies.iter().enumerate() {
            hashed["strategies"][index]["steps"] = strategy.step_identities();
        }
        format!("{:016x}", stable_hash(&hashed))
    }
}
