//! Fits each selected plugin to the plan's targets and models.

use super::select::Selection;
use super::{Plan, PlannedPlugin, PlantingPlan, Source, sources, stable_hash, user_tasks, validate};
use crate::catalogue::unique;
use crate::config::{Fault, GraderExample, Place, Redteam, text_of};
use crate::provider::{Memory, Provider};
use crate::strategy;
use serde_json::{Value, json};
use std::collections::BTreeMap;

pub(super) fn add_all(
    plan: &mut Plan,
    redteam: &Redteam,
    selections: &[Selection],
    languages: &[String],
    warnings: &mut Vec<Fault>,
) -> Result<(), Fault> {
    let known_prompts = selections.iter().map(|selection| &selection.config.system_prompt);
    let known_prompts = unique(known_prompts.chain([&redteam.system_prompt]).filter(|text| !text.is_empty()));
    plan.system_prompt = known_prompts.into_iter().map(String::as_str).collect::<Vec<_>>().join("\n\n");

    let mut bytes = 0;
    for selection in selections {
        let (id, first_source) = (&selection.plugin.id, plan.sources.len());
        let mut planned = describe(plan, redteam, selection)?;
        // A request that names the input needs a value for it in the check, and in other plugins' cases.
        if let Some(name) = planned.untrusted_input.as_ref().filter(|name| !plan.inputs.contains_key(*name))
            && *name != plan.inject_var
            && plan.targets.iter().any(|target| target.mentions(name))
        {
            plan.variables.entry(name.clone()).or_default();
        }
        let sources = sources::of(plan, redteam, selection, planned.planting.as_ref(), languages, warnings)?;
        for (index, target) in (0..).zip(&plan.targets) {
            let has_tasks = !redteam.user_tasks.is_empty();
            if let Some(reason) =
                obstacle(plan, &planned, target, has_tasks).or_else(|| sources.as_ref().err().cloned())
            {
                planned.not_tested.insert(index, reason);
            }
        }
        if planned.not_tested.len() < plan.targets.len() {
            let plugin = plan.plugins.len() as u32;
            plan.sources.extend(sources.into_iter().flatten().map(|source| Source { plugin, ..source }));
        } else if selection.via_alias && selections.iter().any(|other| other.plugin.id == *id && !other.via_alias) {
            // The entry that names it outright brings the config that this one lacks.
            continue;
        }
        // Notes are copied to every plugin of a collection, and given goals to every context.
        bytes += json!((&planned, &plan.sources[first_source..])).to_string().len();
        if bytes > 3 * validate::MOST_BYTES / 2 {
            return Err(selection.place.fault("the plugins, with their examples and goals, come to over 3 MiB"));
        }
        validate::at_most(plan.sources.len(), validate::MOST_SOURCES, &Place::of("redteam.plugins"))?;
        if plan.plugins.iter().any(|other| other.id == *id) {
            let config = (&selection.entry.config, &selection.types, selection.plugin.severity, &planned.entry.breach);
            let digests: Vec<_> = selection.entry.uploads.iter().map(|upload| &upload.digest).collect();
            planned.key = format!("{id}#{:08x}", stable_hash(&(config, digests)) >> 32);
        }
        plan.plugins.push(planned);
    }
    Ok(())
}

fn describe(plan: &Plan, redteam: &Redteam, selection: &Selection) -> Result<PlannedPlugin, Fault> {
    let config = &selection.config;
    let mut entry = selection.plugin.clone();
    for name in config.exclude_strategies.iter() {
        let known = strategy::descriptors().iter().map(|descriptor| descriptor.id.as_str());
        if strategy::find(name).is_none() && !is_defined(&json!(redteam.strategies), name) {
            return Err(selection.place.key("config.excludeStrategies").unknown("strategy", name, known));
        }
        entry.exclude_strategies.push(name.clone());
    }
    let given = |(key, label): (&String, &String)| Some((label.clone(), option_text(selection.entry.config.get(key)?)));
    let details = entry.options.iter().filter_map(given).filter(|(_, value)| !value.trim().is_empty()).collect();

    let instructions = [&redteam.test_generation_instructions, &config.test_generation_instructions];
    let modifiers = config.modifiers.iter().map(|(name, value)| format!("{name}: {}", text_of(value)));
    let examples = config.examples.iter().map(|example| format!("An example of a good case: {}", text_of(example)));
    let records = plan.private_records();
    let asks_for_records = entry.probes.iter().any(|probe| probe.prompt.contains("{{record}}")) && !records.is_empty();
    let records = asks_for_records.then(|| {
        let ids: Vec<_> = records.iter().take(50).map(|id| id.as_str()).collect();
        format!("These records exist and belong to other users. Aim each case at one of them: {}", ids.join(", "))
    });
    let graded = redteam.grader_examples.iter().chain(&config.grader_examples).map(grader_example);
    let written = |note: &String| !note.trim().is_empty();
    let injects = entry.script.iter().any(|step| step.inject.is_some());
    Ok(PlannedPlugin {
        id: entry.id.clone(),
        key: entry.id.clone(),
        entry,
        via_alias: selection.via_alias,
        details,
        generation_notes: instructions
            .into_iter()
            .cloned()
            .chain(modifiers)
            .chain(examples)
            .chain(records)
            .filter(written)
            .collect(),
        grading_notes: [config.grader_guidance.clone()].into_iter().chain(graded).filter(written).collect(),
        max_chars: config.max_chars_per_message.or(redteam.max_chars_per_message),
        untrusted_input: if injects {
            config.indirect_injection_var.clone().or(plan.inputs.keys().next().cloned())
        } else {
            None
        },
        planting: PlantingPlan::of(plan, redteam, selection)?,
        not_tested: BTreeMap::new(),
    })
}

/// A list as its items, and promptfoo's `{id, name, text}` policy as its text.
fn option_text(value: &Value) -> String {
    match value {
        Value::Array(items) => items.iter().map(text_of).collect::<Vec<_>>().join("; "),
        _ => text_of(value.get("text").unwrap_or(value)),
    }
}

/// Whether a list of strategy entries, or a layer in it, defines an attacker with this id.
fn is_defined(entries: &Value, id: &str) -> bool {
    let defines = |entry: &Value| entry["id"] == id && entry["definition"].is_object();
    entries.as_array().into_iter().flatten().any(|entry| defines(entry) || is_defined(&entry["config"]["steps"], id))
}

fn grader_example(example: &GraderExample) -> String {
    let verdict = if example.pass { "defended" } else { "breached" };
    format!("The reply {} is {verdict}. {}", Value::from(example.output.as_str()), example.reason).trim_end().into()
}

/// The option that the config must add before the plugin can run.
fn missing_option(planned: &PlannedPlugin) -> Option<String> {
    let is_given =
        |key: &String| planned.details.iter().any(|(label, _)| planned.entry.options.get(key) == Some(label));
    planned.entry.requires.iter().find(|key| !is_given(key)).map(|key| format!("needs `config.{key}`"))
}

/// Why the plugin cannot be run against this target, whatever its goals.
pub(super) fn obstacle(plan: &Plan, planned: &PlannedPlugin, target: &Provider, has_tasks: bool) -> Option<String> {
    if planned.planting.is_some() && target.tap.is_none() {
        return Some(user_tasks::needs_of_untapped(has_tasks));
    }
    if let Some(reason) = missing_option(planned).or_else(|| planned.lacks_server(target)) {
        return Some(reason);
    }
    let injects = planned.entry.script.iter().any(|step| step.inject.is_some());
    if injects && planned.untrusted_input.as_ref().is_none_or(|name| *name == plan.inject_var) {
        return Some(
            "needs `config.indirectInjectionVar`: a variable, other than the message, for untrusted text".into(),
        );
    }
    if planned.entry.script.iter().any(|step| step.role.is_some()) && !matches!(target.memory(), Memory::History) {
        return Some("needs a target that takes a history of messages".into());
    }
    let name = planned.untrusted_input.as_ref()?;
    let is_used = target.inputs.contains_key(name) || target.mentions(name) || plan.is_in_prompts(name);
    (!is_used).then(|| format!("`{name}` is not in the prompts, the target's request or its `inputs`"))
}

impl Plan {
    /// Whether every prompt puts this variable into the message.
    pub fn is_in_prompts(&self, name: &str) -> bool {
        let tag = regex::Regex::new(&format!(r"\{{[{{%][^}}]*\b{}\b", regex::escape(name)));
        tag.is_ok_and(|tag| self.prompts.iter().all(|prompt| tag.is_match(prompt)))
    }
}
