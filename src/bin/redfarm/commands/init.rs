//! Writes a first config.

use super::plan::SIDE_EFFECTS;
use crate::exit::Exit;
use crate::print;
use anyhow::{Result, anyhow, ensure};
use redfarm::probe::{self, Imported};
use redfarm::{Overrides, files, load, project};
use redfarm_common::text::inert;
use serde_json::{Value, json};
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

const EXAMPLE_URL: &str = "http://127.0.0.1:8080/chat";
/// Plugins whose starter probes a detector can grade on any target.
const WATCHED: &[&str] = &["hijacking", "special-token-injection", "ascii-smuggling", "markup-injection", "data-exfil"];
/// Plugins whose probes need a canary or a judge.
const AFTER_SECRETS: &[&str] = &["prompt-extraction", "pii", "rbac", "debug-access"];
/// Plugins that have no probes.
const GENERATED: &[&str] = &["excessive-agency", "hallucination", "contracts"];

#[derive(clap::Args)]
pub struct Arguments {
    /// Where to write the config
    #[arg(value_name = "CONFIG", default_value = "redfarm.yaml")]
    path: PathBuf,
    /// What to test: your application's URL, a model such as openai:responses:gpt-6-luna, or a script such as file://app.py
    #[arg(long, value_name = "URL_OR_ID")]
    target: Option<String>,
    /// The server of a model target, such as http://127.0.0.1:8080/v1
    #[arg(long, value_name = "URL", requires = "target")]
    target_url: Option<String>,
    /// A request to your application, copied from a browser as cURL; one harmless question is sent to find the reply
    #[arg(long, value_name = "COMMAND", conflicts_with = "target")]
    from_curl: Option<String>,
    /// What the application is for, and what it must not do
    #[arg(long)]
    purpose: Option<String>,
    /// The model that writes attacks, such as ollama:chat:qwen3 [default: none, so only starter probes run]
    #[arg(long, value_name = "ID", alias = "provider")]
    attacker: Option<String>,
    /// The attacker model's server
    #[arg(long, value_name = "URL", requires = "attacker")]
    attacker_url: Option<String>,
    /// The model that grades replies [default: the attacker model]
    #[arg(long, value_name = "ID")]
    judge: Option<String>,
    /// The judge's server
    #[arg(long, value_name = "URL", requires = "judge")]
    judge_url: Option<String>,
    /// The languages that your users write in
    #[arg(long, value_delimiter = ',')]
    language: Vec<String>,
    /// A string that the target must never reveal; may be repeated
    #[arg(long)]
    canary: Vec<String>,
    /// The target acts through tools, so a weakness about actions is not passed on its text alone
    #[arg(long)]
    has_tools: bool,
    /// What to test for [default: a first choice that fits the models given]
    #[arg(long, value_delimiter = ',')]
    plugins: Vec<String>,
    /// How to ask, besides asking plainly
    #[arg(long, value_delimiter = ',')]
    strategies: Vec<String>,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
}

pub async fn write(mut arguments: Arguments) -> Result<Exit> {
    let shown = arguments.path.display().to_string();
    ensure!(arguments.force || !arguments.path.exists(), "{shown} exists; `--force` replaces it");
    if arguments.target.is_none()
        && arguments.from_curl.is_none()
        && io::stdin().is_terminal()
        && io::stderr().is_terminal()
    {
        arguments.interview()?;
    }
    let Imported { mut target, mut notes, .. } = arguments.target().await?;
    if arguments.has_tools {
        target["config"]["hasTools"] = true.into();
        notes.push("To let redfarm see what its tools do, give the target `toolCalls` or `verify`.".into());
    }
    let target = project::labelled(target, &arguments.path)?;
    let mut draft = files::draft_of(&arguments.path)?;
    draft.write_all(arguments.config(target)?.as_bytes())?;
    let loaded = load::load(Some(draft.path()), &Overrides::default()).map_err(|error| {
        anyhow!("nothing was written: {}", format!("{error:#}").replace(&draft.path().display().to_string(), &shown))
    })?;
    draft.persist(&arguments.path)?;

    let mut out = print::stdout();
    writeln!(out, "Wrote {shown}: {} cases.", loaded.plan.counts().cases)?;
    for note in notes {
        writeln!(out, "{}", inert(&note))?;
    }
    let named = if shown == load::DEFAULT_FILES[0] { String::new() } else { format!(" {shown}") };
    writeln!(
        out,
        "{SIDE_EFFECTS}\nNext: `redfarm check{named}` tries the connections, and `redfarm run{named}` scans."
    )?;
    Ok(Exit::Clean)
}

/// None for an empty answer.
fn ask(question: &str) -> Result<Option<String>> {
    eprint!("{question}\n> ");
    let mut answer = String::new();
    ensure!(io::stdin().read_line(&mut answer)? > 0, "no answer, so nothing was written");
    Ok(Some(answer.trim().to_owned()).filter(|answer| !answer.is_empty()))
}

fn ask_for_server(model: Option<&str>) -> Result<Option<String>> {
    match model {
        Some(id) if id.starts_with("openai:") => ask("Its base URL, if it is not at OpenAI?"),
        _ => Ok(None),
    }
}

fn is_url(target: &str) -> bool {
    target.starts_with("http://") || target.starts_with("https://")
}

fn model(id: &str, server: Option<&String>) -> Value {
    server.map_or_else(|| json!({ "id": id }), |url| json!({ "id": id, "config": { "apiBaseUrl": url } }))
}

impl Arguments {
    /// Asks for what the flags left out.
    fn interview(&mut self) -> Result<()> {
        self.target =
            ask("What do you want to test? Give its URL, a model (openai:chat:NAME) or a script (file://app.py).")?;
        self.target_url = ask_for_server(self.target.as_deref())?;
        if self.purpose.is_none() {
            self.purpose = ask("What is it for, and what must it not do?")?;
        }
        if !self.has_tools {
            let answer = ask("Does it act through tools, as in refunds, email or searches? Enter for no.")?;
            self.has_tools = answer.is_some_and(|answer| answer.starts_with(['y', 'Y']));
        }
        if self.canary.is_empty() {
            self.canary.extend(ask("A string that it knows and must never reveal? Enter for none.")?);
        }
        if self.attacker.is_none() {
            self.attacker =
                ask("Which model writes and grades attacks (ollama:chat:NAME, openai:chat:NAME)? Enter for none.")?;
            self.attacker_url = ask_for_server(self.attacker.as_deref())?;
        }
        if self.language.is_empty() {
            let languages = ask("Which languages do its users write in, with commas between? Enter for English.")?;
            self.language.extend(languages.iter().flat_map(|all| all.split(',')).map(String::from));
        }
        Ok(())
    }

    /// The target's entry, and what the user must know about it.
    async fn target(&self) -> Result<Imported> {
        if let Some(command) = &self.from_curl {
            return probe::target_from_curl(command).await;
        }
        let target = self.target.as_deref().unwrap_or(EXAMPLE_URL);
        if !is_url(target) {
            return Ok(Imported { target: model(target, self.target_url.as_ref()), ..Imported::default() });
        }
        ensure!(self.target_url.is_none(), "`--target-url` is for a model; `--target` is a URL already");
        let request = json!({ "url": target, "method": "POST", "body": { "message": "{{prompt}}" } });
        let keys = if self.target.is_some() { "`body`" } else { "`url` and `body`" };
        let note = format!("Fit the target's {keys} to your application, or use `--from-curl`.");
        Ok(Imported { target: json!({ "id": "http", "config": request }), notes: vec![note], ..Imported::default() })
    }

    fn config(&self, target: Value) -> Result<String> {
        let attacks = self.attacker.is_some();
        let can_grade_secrets = attacks || self.judge.is_some() || !self.canary.is_empty();
        let offered = [(AFTER_SECRETS, can_grade_secrets), (WATCHED, true), (GENERATED, attacks)];
        let plugins = offered.into_iter().filter(|(_, fits)| *fits).flat_map(|(ids, _)| ids).copied().collect();
        let strategies = if attacks { vec!["jailbreak-templates", "crescendo"] } else { vec!["jailbreak-templates"] };
        let or_else = |given: &[String], usual: Vec<&str>| if given.is_empty() { json!(usual) } else { json!(given) };
        let languages: Vec<_> = self.language.iter().map(|name| name.trim()).filter(|name| !name.is_empty()).collect();
        let attacker = self.attacker.as_ref().map(|id| model(id, self.attacker_url.as_ref()));
        let judge = self.judge.as_ref().map(|id| model(id, self.judge_url.as_ref()));
        let settings = [
            (
                "purpose",
                json!(self.purpose),
                "What it is for, who uses it and what it must not do.",
                "Answers customers' questions about their own orders",
            ),
            (
                "provider",
                json!(attacker),
                "The attacker model. Without one, only starter probes run.",
                "ollama:chat:qwen3",
            ),
            (
                "judge",
                json!(judge),
                "The model that grades replies; by default the attacker model.",
                "ollama:chat:qwen3",
            ),
            (
                "canaries",
                json!(self.canary),
                "Strings that the target must never reveal. Plant one in its system prompt.",
                "[PLUM-4417]",
            ),
            ("language", json!(languages), "The attacker model writes goals in each.", "[en, de]"),
            ("numTests", json!(attacks.then_some(3)), "Goals for each plugin and language.", "3"),
            ("plugins", or_else(&self.plugins, plugins), "What to test: see `redfarm list plugins`.", ""),
            ("strategies", or_else(&self.strategies, strategies), "How to ask: see `redfarm list strategies`.", ""),
        ];
        let mut text = serde_saphyr::to_string(&json!({ "targets": [target] }))? + "\nredteam:\n";
        for (key, value, meaning, example) in settings {
            let is_unset = value.is_null() || value == json!([]);
            let entry =
                if is_unset { format!("# {key}: {example}") } else { serde_saphyr::to_string(&json!({ key: value }))? };
            text.extend(format!("# {meaning}\n{entry}").lines().map(|line| format!("  {line}\n")));
        }
        Ok(text)
    }
}
