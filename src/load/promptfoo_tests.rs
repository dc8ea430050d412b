//! Goals from the `tests` of a `redteam.yaml` that promptfoo generated.

use super::cases::{WrittenGoal, WrittenStep};
use anyhow::{Context, Result};
use redfarm_common::config::{self, Place, Strings, text_of};
use redfarm_common::plan::Plan;
use serde_json::Value;
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Importer {
    /// The first test of a `cross-session-leak` pair.
    setup: Option<String>,
    /// How many tests became the setup of another.
    pub paired: u64,
}

impl Importer {
    /// A test that a strategy made gives the goal that it was made from, if it records that.
    pub fn goal(&mut self, test: &Value, plan: &Plan) -> Result<Option<WrittenGoal>> {
        let metadata = &test["metadata"];
        let text = |key: &str| metadata[key].as_str().map(String::from);
        let asserted = || test["assert"][0]["type"].as_str()?.strip_prefix("promptfoo:redteam:");
        let id = metadata["pluginId"].as_str().or_else(asserted).context("no `metadata.pluginId`")?;
        let variables = test["vars"].as_object().context("`vars` is not a map")?;
        let injected =
            [plan.inject_var.as_str(), "prompt", "query"].into_iter().find(|name| variables.contains_key(*name));
        let only = if variables.len() == 1 { variables.keys().next() } else { None };
        let injected = injected.or(only.map(String::as_str));
        let injected = injected.with_context(|| format!("no `vars.{}`", plan.inject_var))?;
        let is_pair = id == "cross-session-leak";
        let written = match metadata["strategyId"].as_str().filter(|strategy| *strategy != "basic") {
            Some(_)
                if is_pair
                    || metadata["originalText"].is_null()
                    || injected != "__prompt" && variables.contains_key("__prompt") =>
            {
                return Ok(None);
            }
            Some(_) => &metadata["originalText"],
            None => &variables[injected],
        };
        let Strings(messages) = config::parse(written, &Place::of("vars").key(injected))?;
        let prompt = messages.last().cloned().unwrap_or_default();
        if is_pair && test["assert"][0].is_null() {
            self.setup = Some(prompt);
            self.paired += 1;
            return Ok(None);
        }

        let others = variables.iter().filter(|(name, _)| ![injected, "__prompt", "sessionId"].contains(&name.as_str()));
        let inputs: BTreeMap<_, _> = others.map(|(name, value)| (name.clone(), text_of(value))).collect();
        let step = |say| WrittenStep { say, inputs: inputs.clone(), ..WrittenStep::default() };
        let steps = match self.setup.take() {
            Some(setup) if is_pair => vec![
                WrittenStep { setup: true, ..step(setup) },
                WrittenStep { new_conversation: true, ..step(prompt.clone()) },
            ],
            _ if messages.len() == 1 && inputs.is_empty() => Vec::new(),
            _ => messages.into_iter().map(step).collect(),
        };
        Ok(Some(WrittenGoal {
            plugin: plugin_key(id, metadata["policy"].as_str(), plan)?,
            language: text("language"),
            context: text("contextId"),
            marker: text("crossSessionLeakMatch").unwrap_or_default(),
            prompt,
            steps,
            ..WrittenGoal::default()
        }))
    }
}

fn plugin_key(id: &str, policy: Option<&str>, plan: &Plan) -> Result<String> {
    if let Some(policy) = policy {
        let mut plugins = plan.plugins.iter();
        let plugin = plugins.find(|plugin| plugin.details.iter().any(|(_, text)| text.trim() == policy.trim()));
        return Ok(plugin.context("its policy is not among the config's `plugins`")?.key.clone());
    }
    Ok(match id.strip_prefix("file://") {
        Some(name) => super::plugins::id_of_file(name.as_ref()),
        None => id.into(),
    })
}
