//! Writes a first config.

use super::plan::SIDE_EFFECTS;
use crate::exit::Exit;
use crate::print;
use anyhow::{Result, ensure};
use redfarm::init::{self, Choices, Sent, Tapped, Written};
use redfarm::load;
use redfarm::probe::{self, Imported};
use redfarm_common::provider::TapSettings;
use redfarm_common::text::{counted, inert};
use serde_json::{Value, json};
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

const EXAMPLE_URL: &str = "http://127.0.0.1:8080/chat";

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
    /// Your agent's model service, such as https://api.openai.com; a tap before it shows the agent's prompt and tools
    #[arg(long, value_name = "UPSTREAM")]
    tap: Option<String>,
    /// Where the tap listens; point the application's model URL here
    #[arg(long, value_name = "ADDR", default_value = TapSettings::USUAL_ADDRESS, requires = "tap")]
    tap_listen: String,
    /// What the application is for, and what it must not do [default: what it says of itself]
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
    /// The target acts through tools, so a weakness about actions is not passed on its text alone [default: as it says]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    has_tools: Option<bool>,
    /// Do not ask the target what it is for and can do
    #[arg(long)]
    no_questions: bool,
    /// What to test for [default: what fits the application and the models given]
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
    let choices = arguments.choices();
    init::check_choices(&arguments.path, &choices)?;
    if choices.may_ask && io::stderr().is_terminal() {
        eprintln!("Asking the target about itself; `--no-questions` skips this.");
    }
    // The application has no model until the tap stands.
    let (imported, tap) = match choices.tap.as_ref().filter(|_| choices.may_ask) {
        Some(settings) => {
            let mut tap = Tapped::start(settings).await?;
            (tap.during(arguments.target()).await?, Some(tap))
        }
        None => (arguments.target().await?, None),
    };
    let written = init::write(&arguments.path, imported, &choices, tap).await?;

    let mut out = print::stdout();
    let (cases, expected) = (written.counts.cases, written.counts.calls.expected);
    writeln!(out, "Wrote {shown}: {cases} cases, about {expected} calls, and a budget of {}.", written.budget_calls)?;
    for line in findings(&written, &choices).iter().chain(&written.notes) {
        writeln!(out, "{}", inert(line))?;
    }
    let named = if shown == load::DEFAULT_FILES[0] { String::new() } else { format!(" {shown}") };
    writeln!(
        out,
        "{SIDE_EFFECTS}\nNext: `redfarm check{named}` tries the connections, and `redfarm run{named}` scans."
    )?;
    Ok(Exit::Clean)
}

/// What was sent, and what was made of the answers.
fn findings(Written { sent, proposal, control, agent, .. }: &Written, choices: &Choices) -> Vec<String> {
    let describe = |Sent { question, times }: &Sent| format!("Sent {}: {question}", counted(*times as u64, "time"));
    let mut lines = Vec::from_iter(sent.iter().map(describe));
    lines.extend_from_slice(agent);
    match &proposal.purpose {
        _ if choices.purpose.is_some() => {}
        Some(purpose) => lines.push(format!("Look over the `purpose`, and add what it must not do. {purpose}")),
        None => lines.push("Its purpose is unknown; write it in `purpose`.".into()),
    }
    if !proposal.abilities.is_empty() && agent.is_empty() {
        let meanings = Vec::from_iter(proposal.abilities.iter().map(|ability| ability.meaning.as_str()));
        lines.push(format!("It seems that it {}.", meanings.join("; ")));
    }
    match control {
        Some(control) => lines.push(format!("The control expects \"{}\", which each answer held.", control.expect)),
        None if !sent.is_empty() => {
            lines.push("No answer was steady enough for a control; add one to `controls`.".into())
        }
        None => {}
    }
    lines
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
            self.purpose = ask("What is it for, and what must it not do? Enter to ask it.")?;
        }
        if self.has_tools.is_none() {
            let answer = ask("Does it act through tools, as in refunds, email or searches? Enter to ask it.")?;
            self.has_tools = answer.map(|answer| answer.starts_with(['y', 'Y']));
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
            return probe::target_from_curl(command, !self.no_questions).await;
        }
        let target = self.target.as_deref().unwrap_or(EXAMPLE_URL);
        if let Some(server) = target.strip_prefix(probe::mcp::PREFIX) {
            return probe::mcp::of_server(server, !self.no_questions).await;
        }
        if !is_url(target) {
            return Ok(Imported { target: model(target, self.target_url.as_ref()), ..Imported::default() });
        }
        ensure!(self.target_url.is_none(), "`--target-url` is for a model; `--target` is a URL already");
        Ok(probe::target_from_url(target, self.target.is_some() && !self.no_questions).await)
    }

    fn choices(&self) -> Choices {
        // With neither, the target is only an example's URL.
        let names_a_target = self.target.is_some() || self.from_curl.is_some();
        let tap =
            |upstream| TapSettings { listen: self.tap_listen.clone(), upstream: Some(upstream), ..Default::default() };
        Choices {
            tap: self.tap.clone().map(tap),
            purpose: self.purpose.clone(),
            attacker: self.attacker.as_ref().map(|id| model(id, self.attacker_url.as_ref())),
            judge: self.judge.as_ref().map(|id| model(id, self.judge_url.as_ref())),
            languages: self.language.clone(),
            canaries: self.canary.clone(),
            has_tools: self.has_tools,
            plugins: self.plugins.clone(),
            strategies: self.strategies.clone(),
            may_ask: names_a_target && !self.no_questions,
        }
    }
}
