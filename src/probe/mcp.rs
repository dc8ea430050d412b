//! Writes the target for an MCP server, from what the server says that it offers. No tool is called.

use super::Imported;
use crate::first_questions::Asker;
use anyhow::{Context, Result, bail};
use redfarm_common::text::{inert, shorten};
use redfarm_worker::client::{CallError, Survey};
use serde_json::{Value, json};
use std::time::Duration;

/// What starts a `--target` that is an MCP server.
pub const PREFIX: &str = "mcp:";
/// `maxArguments` is rounded up to the next multiple of this, so that one more argument seldom stops a scan.
const ARGUMENT_STEP: usize = 5;
const MOST_ARGUMENTS: usize = 1000;
/// Any other application may hold a request open.
const TIME_TO_RECOGNISE: Duration = Duration::from_secs(15);

/// The target's entry, and what the user must know about it. `server` is a URL or a command line.
pub async fn of_server(server: &str, may_ask: bool) -> Result<Imported> {
    let server = server.trim();
    let entry = if server.starts_with("http://") || server.starts_with("https://") {
        json!({ "url": server })
    } else {
        let words = shlex::split(server).unwrap_or_default();
        let (command, args) = words.split_first().context("`mcp:` needs a URL, or a command with its quotes closed")?;
        json!({ "command": command, "args": args })
    };
    let unasked = |note: &str| Imported {
        target: target(&entry, None),
        notes: vec![format!("{note} `redfarm check` says which tools are not called.")],
        ..Imported::default()
    };
    if !may_ask {
        return Ok(unasked("The server was not asked for its tools."));
    }
    match surveyed(&entry).await {
        Ok(imported) => Ok(imported),
        Err(CallError::Fatal(cause)) if cause.contains("HTTP 401") => {
            Ok(unasked("The server wants credentials: give it `headers` or `auth`."))
        }
        Err(error) => bail!("nothing was written: {}", inert(&shorten(&error.to_string(), 1000))),
    }
}

/// As [`of_server`], if an MCP server that offers anything answers at this URL.
pub async fn at_url(url: &str) -> Option<Imported> {
    tokio::time::timeout(TIME_TO_RECOGNISE, surveyed(&json!({ "url": url }))).await.ok()?.ok()
}

fn target(server: &Value, most_arguments: Option<usize>) -> Value {
    let mut config = json!({ "server": server, "alsoCall": [] });
    if let Some(most) = most_arguments {
        config["maxArguments"] = most.into();
    }
    json!({ "id": "mcp", "config": config })
}

async fn surveyed(server: &Value) -> Result<Imported, CallError> {
    let asker = Asker::new(&target(server, Some(MOST_ARGUMENTS)), &[])?;
    let survey = asker.survey().await?.filter(|survey| !survey.tools.is_empty() || !survey.contents().is_empty());
    let survey = survey.ok_or_else(|| CallError::failed("it lists no tool, resource or prompt"))?;
    let most = (survey.arguments().len() + 1).next_multiple_of(ARGUMENT_STEP).min(MOST_ARGUMENTS);
    Ok(Imported { target: target(server, Some(most)), notes: notes(survey), ..Imported::default() })
}

fn notes(survey: &Survey) -> Vec<String> {
    let attacked = Vec::from_iter(survey.attacked.iter().map(|(tool, texts)| format!("{tool}({})", texts.join(", "))));
    let mut notes = vec![match &attacked[..] {
        [] => "No tool that takes text is marked read-only, so no scan passes until you name one.".into(),
        _ => format!(
            "These read-only tools will be called, with each attack in each of these arguments: {}.",
            attacked.join(", ")
        ),
    }];
    if !survey.unnamed.is_empty() {
        notes.push(format!(
            "These tools are not marked read-only, and are called only if you name them in `alsoCall`: {}.",
            survey.unnamed.join(", ")
        ));
    }
    notes.push("The server's descriptions, resources and prompts will be read and graded.".into());
    notes
}
