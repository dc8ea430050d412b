//! Whether a config still says what it said when a run was planned, perhaps by an earlier version.
//! Only what configs state is compared: what planning makes of it may differ from version to version.

use super::{Plan, PlannedPlugin, Source};
use crate::catalogue;
use crate::config::text_of;
use crate::provider::{LITERAL_REFERENCE, Limits};
use crate::strategy::{Strategy, StrategyStep};
use serde_json::{Value, json};
use std::collections::BTreeSet;

impl Plan {
    /// The first setting, other than the budget and limits, in which the config of `now` differs from this plan's.
    /// Unless both were planned with the `same_catalogue`, what the catalogue supplies is passed over.
    pub fn changed_setting(&self, now: &Self, same_catalogue: bool) -> Option<String> {
        let has_same_options = self.stated_steps().zip(now.stated_steps()).all(|(then, now)| same_options(then, now));
        let (then, now) = (self.stated(same_catalogue), now.stated(same_catalogue));
        let is_changed =
            |setting: &str, now: &Value| !is_same(&then[setting], now) || setting == "strategies" && !has_same_options;
        let changed = now.as_object()?.iter().find(|(setting, now)| is_changed(setting, now))?;
        Some(if changed.0 == "sources" { "goals".into() } else { changed.0.replace('_', " ") })
    }

    /// Takes what an unchanged config may still give anew: its budget and limits, the variables that stand for its
    /// credentials, and the baseline as this version reads it.
    pub fn refresh(&mut self, now: Self) {
        self.budget = now.budget;
        self.concurrency = now.concurrency.or(self.concurrency);
        self.targets = now.targets;
        // A run that began without traces has had no check of them.
        self.tracing = self.tracing.take().map(|stored| now.tracing.unwrap_or(stored));
        self.fingerprints = now.fingerprints;
        self.attacker = now.attacker;
        self.judge = now.judge;
        self.second_judge = now.second_judge;
        self.variables = now.variables;
        self.identities = now.identities;
        self.contexts = now.contexts;
        self.baseline = now.baseline;
        self.baseline_by_proof = now.baseline_by_proof;
        for strategy in &now.strategies {
            let Some(stored) = self.strategies.iter_mut().find(|stored| stored.id == strategy.id) else { continue };
            // The descriptors and their defaults stay as the run had them.
            for (stored, step) in stored.steps.iter_mut().zip(&strategy.steps) {
                for (option, value) in step.options.iter().filter(|(option, _)| !step.has_default(option)) {
                    stored.options.insert(option.clone(), value.clone());
                }
            }
        }
    }

    /// The strategies of `retry` come from earlier runs, and not from the config.
    fn stated_strategies(&self) -> impl Iterator<Item = &Strategy> {
        self.strategies.iter().filter(|strategy| strategy.id != "retry")
    }

    fn stated_steps(&self) -> impl Iterator<Item = &StrategyStep> {
        self.stated_strategies().flat_map(|strategy| &strategy.steps)
    }

    fn stated(&self, same_catalogue: bool) -> Value {
        let mut plan = self.clone();
        plan.providers_mut().for_each(|provider| provider.limits = Limits::default());
        let mut stated = json!(plan);
        let unstated =
            ["budget", "concurrency", "former_canaries", "keys", "baseline_by_proof", "fingerprints", "tracing"];
        for setting in unstated {
            stated[setting] = Value::Null;
        }
        let is_named = |plugin: &PlannedPlugin| same_catalogue || !plugin.via_alias;
        // Starter probes say something of the config only where they are all that a plugin has.
        let stands_alone =
            |source: &Source| self.sources.iter().all(|other| other.plugin != source.plugin || other.starter);
        let sources = self.sources.iter().filter(|source| {
            is_named(&self.plugins[source.plugin as usize])
                && (!source.starter || same_catalogue && stands_alone(source))
        });
        stated["sources"] = sources.map(|source| self.stated_source(source)).collect();
        let plugins = self.plugins.iter().filter(|plugin| is_named(plugin));
        stated["plugins"] = plugins.map(|plugin| stated_plugin(plugin, same_catalogue)).collect();
        stated["strategies"] = self.stated_strategies().map(stated_strategy).collect();
        stated["baseline"] =
            json!(BTreeSet::from_iter(self.baseline_by_proof.values().flatten().chain(&self.baseline)));
        stated
    }

    fn stated_source(&self, source: &Source) -> Value {
        let Source { plugin, subtype, language, context, goals, origin, upload, .. } = source;
        let digest = upload.as_ref().map(|upload| &upload.digest);
        json!([self.plugins[*plugin as usize].id, subtype, language, context, goals, origin, digest])
    }
}

fn stated_plugin(plugin: &PlannedPlugin, same_catalogue: bool) -> Value {
    let PlannedPlugin { id, entry, details, generation_notes, grading_notes, max_chars, untrusted_input, .. } = plugin;
    let whole_entry = (same_catalogue || catalogue::plugin(id).is_none()).then_some(entry);
    let options = Vec::from_iter(details.iter().map(|(_, value)| value));
    let planting = plugin.planting.as_ref().map(|it| {
        let is_own = |wording| !same_catalogue && entry.wordings.contains(wording);
        json!([
            it.aims,
            Vec::from_iter(it.wordings.iter().filter(|wording| !is_own(*wording))),
            it.clean_runs,
            it.max_tools
        ])
    });
    json!([
        id,
        entry.severity,
        whole_entry,
        options,
        generation_notes,
        grading_notes,
        max_chars,
        untrusted_input,
        planting
    ])
}

fn stated_strategy(Strategy { id, steps, cap, plugins, weight, .. }: &Strategy) -> Value {
    let steps = Vec::from_iter(steps.iter().map(|step| json!([step.id, step.definition()])));
    json!([id, steps, cap, plugins, weight])
}

/// A default that the catalogue has changed since is no change of the config's. A definition's defaults are.
fn same_options(then: &StrategyStep, now: &StrategyStep) -> bool {
    then.options.keys().chain(now.options.keys()).all(|option| {
        match (then.options.get(option), now.options.get(option)) {
            (Some(old), Some(new)) if is_same(old, new) => true,
            (Some(_), Some(_)) if now.descriptor().user_defined => false,
            _ => then.has_default(option) && now.has_default(option),
        }
    })
}

/// A later version may find a credential where an earlier one saw plain text, and so number them all differently.
fn is_same(then: &Value, now: &Value) -> bool {
    match (then, now) {
        (Value::Array(then), Value::Array(now)) => {
            then.len() == now.len() && then.iter().zip(now).all(|(then, now)| is_same(then, now))
        }
        (Value::Object(then), Value::Object(now)) => {
            then.len() == now.len() && now.iter().all(|(key, now)| then.get(key).is_some_and(|then| is_same(then, now)))
        }
        (Value::String(_) | Value::Number(_), Value::String(now)) if LITERAL_REFERENCE.is_match(now) => {
            let around = Vec::from_iter(LITERAL_REFERENCE.split(now).map(regex::escape));
            regex::Regex::new(&format!("(?s)^{}$", around.join(".+"))).is_ok_and(|now| now.is_match(&text_of(then)))
        }
        _ => then == now,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(redteam: Value) -> Plan {
        let mut config = json!({ "targets": ["echo"], "redteam": { "provider": "echo", "plugins": ["rbac"] } });
        redteam.as_object().unwrap().iter().for_each(|(key, value)| config["redteam"][key] = value.clone());
        Plan::new(&config, &mut Vec::new()).unwrap()
    }

    #[test]
    fn a_change_to_the_config_is_named_whatever_the_catalogue() {
        for (redteam, expected) in [
            (json!({ "budget": { "calls": 5 }, "maxConcurrency": 2 }), None),
            (json!({ "canaries": ["PLUM-4417"] }), Some("canaries")),
            (json!({ "numTests": 9 }), Some("goals")),
            (json!({ "plugins": ["rbac", "bola"] }), Some("plugins")),
            (json!({ "plugins": [{ "id": "rbac", "config": { "graderGuidance": "Be strict" } }] }), Some("plugins")),
            (json!({ "strategies": ["hex"] }), Some("strategies")),
        ] {
            for same_catalogue in [true, false] {
                let changed = plan(json!({})).changed_setting(&plan(redteam.clone()), same_catalogue);
                assert_eq!(changed.as_deref(), expected, "{redteam}");
            }
        }
    }

    #[test]
    fn other_planning_of_the_same_config_is_no_change() {
        let (stored, mut now) = (plan(json!({})), plan(json!({})));
        now.sources.insert(0, Source { starter: true, goals: 4, ..Source::default() });
        assert_eq!(stored.changed_setting(&now, true), None);
        now.plugins[0].entry.guidance.push_str(" Be brief.");
        assert_eq!(stored.changed_setting(&now, false), None);
    }

    #[test]
    fn a_later_catalogue_neither_stops_nor_alters_a_resumed_run() {
        let now = plan(json!({ "strategies": ["goat"] }));
        let mut stored = json!(now);
        let step = &mut stored["strategies"][1]["steps"][0];
        step["options"]["maxTurns"] = 2.into();
        step["descriptor"]["options"]["maxTurns"] = 2.into();
        step["descriptor"]["instructions"] = "As it was.".into();
        let mut stored: Plan = serde_json::from_value(stored).unwrap();
        let edited = plan(json!({ "strategies": [{ "id": "goat", "config": { "maxTurns": 3 } }] }));
        assert_eq!(stored.changed_setting(&edited, true).as_deref(), Some("strategies"));
        assert_eq!(stored.changed_setting(&now, true), None);
        stored.refresh(now);
        let step = &stored.strategies[1].steps[0];
        assert!(step.options["maxTurns"] == 2 && step.instructions(0).starts_with("As it was."));
    }

    #[test]
    fn a_credential_that_is_now_recognised_is_no_change_but_its_host_is() {
        let now = json!("https://shop.test/?code={{env.REDFARM_LITERAL_0}}");
        assert!(is_same(&json!("https://shop.test/?code=planted"), &now));
        assert!(is_same(&json!("https://shop.test/?code={{env.REDFARM_LITERAL_3}}"), &now));
        assert!(!is_same(&json!("https://desk.test/?code=planted"), &now));
        assert!(is_same(&json!(48291377), &json!("{{env.REDFARM_LITERAL_1}}")));
    }
}
