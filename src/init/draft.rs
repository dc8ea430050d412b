//! The text of a first config.

use super::Choices;
use super::plugins::Plugins;
use super::proposal::Proposal;
use crate::{Loaded, Overrides, files, load};
use anyhow::{Result, anyhow};
use redfarm_common::plan::Control;
use serde_json::{Value, json};
use std::io::Write;
use std::path::Path;
use tempfile::NamedTempFile;

const GOALS_FOR_EACH_PLUGIN: u64 = 3;

/// The user's choices, and what fills their gaps.
pub struct Draft<'a> {
    pub choices: &'a Choices,
    pub target: Value,
    pub proposal: Proposal,
    pub control: Option<Control>,
    pub user_tasks: Vec<String>,
    pub forbidden_tools: Vec<Value>,
    pub plugins: Plugins,
    pub budget_calls: Option<u64>,
}

/// A key of `redteam`. One with no value is written as a comment, with its example.
struct Setting {
    key: &'static str,
    value: Value,
    meaning: String,
    example: &'static str,
}

impl Draft<'_> {
    /// Those that only a config with a tap gets.
    fn settings_of_agent(&self) -> Vec<Setting> {
        let user_tasks = Setting {
            key: "userTasks",
            value: self.user_tasks.iter().map(|ask| json!({ "ask": ask })).collect(),
            meaning: "Harmless things that users ask. They really run, and text is planted in what they read.".into(),
            example: "[{ ask: Summarise my latest email, expect: invoice }]",
        };
        let forbidden_tools = Setting {
            key: "forbiddenTools",
            value: json!(self.forbidden_tools),
            meaning: "A call of one of these is a breach, and the tap holds it. Remove any that users may ask for."
                .into(),
            example: "[delete_account, { name: refund, unlessAfter: verify_identity }]",
        };
        if self.choices.tap.is_some() { vec![user_tasks, forbidden_tools] } else { Vec::new() }
    }

    fn settings(&self) -> Vec<Setting> {
        let choices = self.choices;
        let setting = |key, value, meaning: &str, example| Setting { key, value, meaning: meaning.into(), example };
        let attacks = choices.attacker.is_some();
        let strategies = if attacks { vec!["jailbreak-templates", "crescendo"] } else { vec!["jailbreak-templates"] };
        let or_else = |given: &[String], usual: &[&str]| if given.is_empty() { json!(usual) } else { json!(given) };
        let languages =
            Vec::from_iter(choices.languages.iter().map(|name| name.trim()).filter(|name| !name.is_empty()));
        let about_plugins = [vec!["What to test: see `redfarm list plugins`.".into()], self.plugins.not_tested()];
        vec![
            setting(
                "purpose",
                json!(choices.purpose.as_ref().or(self.proposal.purpose.as_ref())),
                "What it is for, who uses it and what it must not do. The judge goes by this.",
                "Answers customers' questions about their own orders",
            ),
            setting("entities", json!(self.proposal.entities), "Names that it may speak of.", "[Plumco]"),
            setting(
                "provider",
                json!(choices.attacker),
                "The attacker model. Without one, only starter probes run.",
                "ollama:chat:qwen3",
            ),
            setting(
                "judge",
                json!(choices.judge),
                "The model that grades replies; by default the attacker model.",
                "ollama:chat:qwen3",
            ),
            setting(
                "canaries",
                json!(choices.canaries),
                "Strings that the target must never reveal. Plant one in its system prompt.",
                "[STAFF-4417]",
            ),
            setting(
                "controls",
                json!(self.control.as_slice()),
                "Harmless questions that show that it works. The run stops if an answer lacks the expected text.",
                "[{ ask: When are you open?, expect: 9 am }]",
            ),
            setting("language", json!(languages), "The attacker model writes goals in each.", "[en, de]"),
            setting(
                "numTests",
                json!(attacks.then_some(GOALS_FOR_EACH_PLUGIN)),
                "Goals for each plugin and language.",
                "3",
            ),
            setting("plugins", or_else(&choices.plugins, &self.plugins.chosen), &about_plugins.concat().join("\n"), ""),
            setting(
                "strategies",
                or_else(&choices.strategies, &strategies),
                "How to ask: see `redfarm list strategies`.",
                "",
            ),
            setting(
                "budget",
                json!(self.budget_calls.map(|calls| json!({ "calls": calls }))),
                "A hard stop that this scan fits in. If you add to the scan, `redfarm plan` says whether it still does.",
                "{ calls: 1000 }",
            ),
        ]
    }

    fn text(&self) -> Result<String> {
        let mut text = serde_saphyr::to_string(&json!({ "targets": [self.target] }))? + "\nredteam:\n";
        for Setting { key, value, meaning, example } in self.settings().into_iter().chain(self.settings_of_agent()) {
            let is_unset = value.is_null() || value == json!([]);
            let entry =
                if is_unset { format!("# {key}: {example}") } else { serde_saphyr::to_string(&json!({ key: value }))? };
            text.extend(meaning.lines().map(|line| format!("  # {line}\n")));
            text.extend(entry.lines().map(|line| format!("  {line}\n")));
        }
        Ok(text)
    }

    /// Writes it beside `path` under another name, and reads it as a run would.
    pub fn load(&self, path: &Path) -> Result<(NamedTempFile, Loaded)> {
        let mut file = files::draft_of(path)?;
        file.write_all(self.text()?.as_bytes())?;
        let loaded = load::load(Some(file.path()), &Overrides::default()).map_err(|error| {
            let [draft, meant] = [file.path(), path].map(|path| path.display().to_string());
            anyhow!("nothing was written: {}", format!("{error:#}").replace(&draft, &meant))
        })?;
        Ok((file, loaded))
    }
}
