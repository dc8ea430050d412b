//! From a config to a plan.

use super::select::{self, Selected};
use super::{Plan, plugin, prompts, sources, validate};
use crate::catalogue::{self, unique};
use crate::config::{self, Config, Entry, Fault, Place, Redteam};
use crate::provider::Provider;
use crate::strategy::{self, StrategyEntry};
use serde_json::Value;

impl Plan {
    /// Touches no file, network or variable, and takes `config` as untrusted. Its files must already be read into it
    /// and its literal credentials lifted out of it.
    pub fn new(config: &Value, warnings: &mut Vec<Fault>) -> Result<Self, Fault> {
        validate::size(config)?;
        let mut literals = Vec::new();
        super::lift_credentials(&mut config.clone(), &mut literals);
        let config: Config = config::read(config, &Place::default(), warnings)?;
        validate::config(&config, literals, warnings)?;
        let redteam = &config.redteam;
        let mut plan = settings(&config);
        plan.tracing = config.tracing.settle(&redteam.tracing, warnings)?;
        prompts::fill(&mut plan, &config, warnings)?;

        let selected = select::plugins(redteam, warnings)?;
        plan.frameworks = frameworks(redteam, &selected)?;
        let languages = plan.compose_strategies(redteam, &selected.strategies, warnings)?;
        plugin::add_all(&mut plan, redteam, &selected.plugins, &languages, warnings)?;
        plan.add_server_texts();
        if let Some(groups) = &redteam.case_groups {
            sources::replace_with_cases(&mut plan, groups)?;
        }
        sources::add_groups(&mut plan, &redteam.baseline.groups, &Place::of("redteam.baseline"))?;
        validate::plan(&plan)?;
        plan.assign_strategies()?;
        plan.derive_keys();
        plan.warn_of_gaps(warnings);
        if !redteam.user_tasks.is_empty() && plan.plugins.iter().all(|plugin| plugin.planting.is_none()) {
            warnings.push(Place::of("redteam.userTasks").fault("no plugin uses them; add `tool-result-injection`"));
        }
        Ok(plan)
    }

    /// Returns the languages that goals are written in.
    fn compose_strategies(
        &mut self,
        redteam: &Redteam,
        of_frameworks: &[(&str, Place)],
        warnings: &mut Vec<Fault>,
    ) -> Result<Vec<String>, Fault> {
        let place = Place::of("redteam.strategies");
        let own = redteam.strategies.iter().enumerate().map(|(index, entry)| (entry.0.clone(), place.index(index)));
        let mut entries: Vec<_> = own.collect();
        for (id, place) in of_frameworks {
            let same = |entry: &StrategyEntry| strategy::find(&entry.id).is_some_and(|found| found.id == *id);
            if !entries.iter().any(|(entry, _)| same(entry)) {
                entries.push((config::parse::<Entry<StrategyEntry>>(&(*id).into(), place)?.0, place.clone()));
            }
        }
        let composed = strategy::compose(&entries, redteam.combine, warnings)?;
        let (runnable, left_out): (Vec<_>, Vec<_>) =
            composed.strategies.into_iter().partition(|each| self.attacker.is_some() || !each.needs_attacker_model());
        self.strategies = runnable;
        self.left_out = left_out.into_iter().map(|strategy| strategy.id).collect();
        self.retry = composed.retry;
        Ok(unique(redteam.language.iter().cloned().chain(composed.languages)))
    }

    fn warn_of_gaps(&self, warnings: &mut Vec<Fault>) {
        let place = Place::of("redteam");
        if !self.left_out.is_empty() {
            let ids = self.left_out.join(", ");
            warnings
                .push(place.fault(format!("no attacker model (`provider`), so these strategies are left out: {ids}")));
        }
        if self.judge.is_none() && self.sources.iter().any(|source| !source.watched) {
            warnings.push(place.fault(
                "no `judge`, so only detectors grade, and a reply that none of them watches for is inconclusive",
            ));
        }
    }
}

/// What the plan takes from the config as it is.
fn settings(config: &Config) -> Plan {
    let redteam = &config.redteam;
    let provider = |entry: &Option<Entry<Provider>>| entry.as_ref().map(|entry| entry.0.clone());
    let attacker = provider(&redteam.provider);
    Plan {
        description: config.description.clone(),
        seed: redteam.seed,
        targets: config
            .targets
            .iter()
            .chain(&config.providers)
            .map(|entry| entry.0.clone().with_usual_reasoning())
            .collect(),
        judge: provider(&redteam.judge).or(provider(&config.default_test.options.provider)).or(attacker.clone()),
        attacker,
        second_judge: provider(&redteam.second_judge),
        trust_judge: redteam.trust_judge,
        variables: config.default_test.vars.clone(),
        purpose: redteam.purpose.trim().into(),
        entities: redteam.entities.to_vec(),
        canaries: unique(redteam.canaries.to_vec()),
        system_prompt: redteam.system_prompt.clone(),
        forbidden_tools: redteam.forbidden_tools.iter().map(|entry| entry.0.clone()).collect(),
        patterns: redteam.patterns.to_vec(),
        reason_language: redteam.reason_language.clone(),
        identities: redteam.identities.clone(),
        controls: redteam.controls.clone(),
        contexts: redteam.contexts.clone(),
        budget: redteam.budget,
        concurrency: redteam.max_concurrency.or(config.evaluate_options.max_concurrency),
        hide_target_output: redteam.exclude_target_output_from_agentic_attack_generation,
        refine: redteam.refine,
        combine: redteam.combine,
        baseline_by_proof: redteam.baseline.findings.clone(),
        fingerprints: redteam.fingerprints.clone(),
        ..Plan::default()
    }
}

fn frameworks(redteam: &Redteam, selected: &Selected) -> Result<Vec<String>, Fault> {
    let mut ids = Vec::new();
    for (index, name) in redteam.frameworks.iter().enumerate() {
        let id = catalogue::expand(name).and_then(|expansion| expansion.framework);
        ids.push(id.ok_or_else(|| {
            let known = catalogue::frameworks().iter().map(|framework| framework.id.as_str());
            Place::of("redteam.frameworks").index(index).unknown("framework", name, known)
        })?);
    }
    Ok(unique(ids.iter().chain(&selected.frameworks)).into_iter().map(|id| id.to_string()).collect())
}
