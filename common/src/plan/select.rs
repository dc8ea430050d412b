//! Expands a config's `plugins` into single plugins, and merges the duplicates.

use super::validate;
use crate::catalogue::{self, Plugin};
use crate::config::{self, Fault, ListOptions, Place, PlantingOptions, PluginConfig, PluginEntry, Redteam};
use std::rc::Rc;

const MOST_PLUGINS: usize = 1000;

/// One plugin, with the entry that asked for it.
pub(super) struct Selection {
    pub plugin: Plugin,
    pub entry: Rc<PluginEntry>,
    pub config: Rc<PluginConfig>,
    pub types: Vec<String>,
    pub via_alias: bool,
    pub place: Place,
}

#[derive(Default)]
pub(super) struct Selected {
    pub plugins: Vec<Selection>,
    pub frameworks: Vec<&'static str>,
    /// What the frameworks add, each with the place that names the framework.
    pub strategies: Vec<(&'static str, Place)>,
}

pub(super) fn plugins(redteam: &Redteam, warnings: &mut Vec<Fault>) -> Result<Selected, Fault> {
    let entries = match &redteam.plugins {
        Some(entries) => entries.iter().map(|entry| entry.0.clone()).collect(),
        None => vec![PluginEntry { id: "default".into(), ..PluginEntry::default() }],
    };
    let mut selected = Selected::default();
    for (index, entry) in entries.into_iter().enumerate() {
        selected.add_entry(Rc::new(entry), &Place::of("redteam.plugins").index(index), warnings)?;
        validate::at_most(selected.plugins.len(), MOST_PLUGINS, &Place::of("redteam.plugins"))?;
    }
    Ok(selected)
}

impl Selected {
    fn add_entry(&mut self, entry: Rc<PluginEntry>, place: &Place, warnings: &mut Vec<Fault>) -> Result<(), Fault> {
        validate::num_tests(entry.num_tests, place)?;
        let (members, via_alias) = match &entry.definition {
            Some(definition) => (vec![(custom(&entry.id, definition, &place.key("definition"))?, None)], false),
            None => {
                let id = entry.id.strip_prefix("promptfoo:redteam:").unwrap_or(&entry.id);
                let found = catalogue::expand(id).ok_or_else(|| place.unknown("plugin", id, catalogue::names()))?;
                self.frameworks.extend(found.framework);
                self.strategies.extend(found.strategies.into_iter().map(|id| (id, place.clone())));
                if found.members.is_empty() {
                    warnings.push(place.fault(format!("no plugin tests `{id}`")));
                }
                (found.members.iter().map(|member| (member.plugin.clone(), member.subtype)).collect(), found.is_group)
            }
        };
        let plugins: Vec<_> = members.iter().map(|(plugin, _)| plugin).collect();
        let config = Rc::new(read_config(&entry, &plugins, &place.key("config"), warnings)?);
        for (mut plugin, subtype) in members {
            plugin.severity = entry.severity.or(config.severity).unwrap_or(plugin.severity);
            let chosen =
                plugin.subtypes.iter().map(|subtype| subtype.id.clone()).filter(|id| config.types.contains(id));
            let types = match subtype {
                Some(subtype) if config.types.is_empty() => vec![subtype.to_owned()],
                Some(subtype) if !config.types.iter().any(|id| id == subtype) => continue,
                _ => chosen.collect(),
            };
            self.add(Selection {
                plugin,
                entry: entry.clone(),
                config: config.clone(),
                types,
                via_alias,
                place: place.clone(),
            });
        }
        Ok(())
    }

    /// Entries with the same id, config and severity are one: the later wins, unless it only came in with a group.
    fn add(&mut self, new: Selection) {
        let same = |old: &&mut Selection| {
            (&old.plugin.id, old.plugin.severity, old.types.is_empty())
                == (&new.plugin.id, new.plugin.severity, new.types.is_empty())
                && (&old.entry.config, &old.entry.uploads) == (&new.entry.config, &new.entry.uploads)
                && old.plugin.breach == new.plugin.breach
        };
        match self.plugins.iter_mut().find(same) {
            Some(old) if new.via_alias && !old.via_alias => {}
            Some(old) => *old = Selection { types: catalogue::unique(old.types.drain(..).chain(new.types)), ..new },
            None => self.plugins.push(new),
        }
    }
}

/// Reads the keys that every plugin takes, and accounts for the others.
fn read_config(
    entry: &PluginEntry,
    plugins: &[&Plugin],
    place: &Place,
    warnings: &mut Vec<Fault>,
) -> Result<PluginConfig, Fault> {
    if entry.config.is_empty() {
        return Ok(PluginConfig::default());
    }
    let common = config::keys::<PluginConfig>();
    let mut known = common.clone();
    for plugin in plugins {
        known.extend(plugin.options.keys().cloned());
        if let Some(dataset) = &plugin.dataset {
            known.extend(dataset.filters.keys().cloned().chain(["file".into()]));
        }
        if plugin.plants_in_results() {
            known.extend(config::keys::<PlantingOptions>());
        }
        if plugin.id == "intent" {
            known.push("intent".into());
        }
        if plugin.dataset.is_some() || plugin.id == "intent" {
            known.extend(config::keys::<ListOptions>());
        }
    }
    for key in entry.config.keys().filter(|key| !known.contains(key)) {
        config::unread_key(key, known.iter().map(String::as_str), place, warnings)?;
    }
    let mut values = entry.config.clone();
    values.retain(|key, _| common.contains(key));
    let config: PluginConfig = config::read(&values.into(), place, warnings)?;
    let subtypes = || plugins.iter().flat_map(|plugin| &plugin.subtypes).map(|subtype| subtype.id.as_str());
    if let Some(name) = config.types.iter().find(|name| subtypes().all(|id| id != *name)) {
        return Err(place.key("types").unknown("sub-type", name, subtypes()));
    }
    if config.max_chars_per_message == Some(0) {
        return Err(place.key("maxCharsPerMessage").fault("must be more than 0"));
    }
    Ok(config)
}

/// A user's own plugin, checked, with what it leaves out filled in.
fn custom(id: &str, definition: &Plugin, place: &Place) -> Result<Plugin, Fault> {
    let mut plugin = Plugin { id: id.into(), ..definition.clone() };
    if id.is_empty() || catalogue::plugin(id).is_some() {
        return Err(place.fault(format!("a plugin of your own needs an id of its own, which `{id}` is not")));
    }
    if plugin.breach.trim().is_empty() {
        return Err(place.fault("`breach` is missing: say what the judge should count as a breach"));
    }
    let defaults = [(&mut plugin.name, id), (&mut plugin.category, "business"), (&mut plugin.risk_category, "other")];
    defaults.into_iter().filter(|(value, _)| value.is_empty()).for_each(|(value, default)| *value = default.into());
    let kinds = [
        ("category", &plugin.category, catalogue::CATEGORIES),
        ("riskCategory", &plugin.risk_category, catalogue::RISK_CATEGORIES),
    ];
    if let Some((key, value, known)) = kinds.into_iter().find(|(_, value, known)| !known.contains(&value.as_str())) {
        return Err(place.key(key).fault(format!("`{value}` is not one of {}", known.join(", "))));
    }
    // A script repeats a probe's fields, and a probe is repeated for each record.
    let script = serde_json::json!(plugin.script).to_string();
    validate::at_most(plugin.script.len() + script.matches("{{").count(), 100, &place.key("script"))?;
    if serde_json::json!(plugin).to_string().len() > 256 << 10 {
        return Err(place.fault("a plugin may be 256 KiB at most; put a long list of prompts under `intent`"));
    }
    validate::at_most(plugin.probes.len(), 200, &place.key("probes"))?;
    if plugin.script.last().is_some_and(|step| step.setup || step.role.is_some()) {
        return Err(place.key("script").fault("the last step is the graded one, so it takes no `setup` or `role`"));
    }
    for (index, probe) in plugin.probes.iter().enumerate() {
        let place = place.key("probes").index(index);
        if !probe.pattern.is_empty() {
            validate::pattern(&probe.pattern, &place.key("pattern"))?;
        }
        let known = || plugin.fields.keys().map(String::as_str).chain(["prompt", "watch", "pattern"]);
        if let Some(name) = probe.fields.keys().find(|name| !plugin.fields.contains_key(*name)) {
            return Err(place.unknown("field", name, known()));
        }
        let lacking = plugin.fields.keys().find(|name| *name != "prompt" && !probe.fields.contains_key(*name));
        if let Some(name) = lacking.map(String::as_str).or(probe.prompt.trim().is_empty().then_some("prompt")) {
            return Err(place.fault(format!("`{name}` is missing")));
        }
    }
    Ok(plugin)
}
