//! The settings of script files and MCP servers.

use super::Auth;
use super::connection::{Section, check_url};
use crate::reading::{Fault, Place, Strings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::path::PathBuf;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Python,
    JavaScript,
}

/// How a script is called.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Contract {
    /// promptfoo's `call_api` or `callApi`.
    #[default]
    CallApi,
    /// DeepTeam's callback.
    Callback,
    /// DeepEval's model class.
    Model,
}

/// The keys that redfarm reads from a script's config; the script gets them all.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct ScriptSettings {
    contract: Contract,
    python_executable: Option<String>,
    node_executable: Option<String>,
    workers: Option<std::num::NonZeroUsize>,
}

#[derive(Clone, Debug)]
pub struct ScriptFile {
    pub path: PathBuf,
    /// The function or class, if the id names one.
    pub name: Option<String>,
    pub language: Language,
    pub contract: Contract,
    pub interpreter: String,
    /// The most child processes at once.
    pub workers: Option<usize>,
}

/// Splits `app.py:answer` into the path and the name.
pub(super) fn split_name(reference: &str) -> (&str, Option<&str>) {
    match reference.rsplit_once(':') {
        Some((path, name)) if path.contains('.') && !name.contains(['/', '\\']) => (path, Some(name)),
        _ => (reference, None),
    }
}

impl ScriptFile {
    pub(super) fn read(reference: &str, settings: ScriptSettings, id: &Place) -> Result<Self, Fault> {
        let (path, name) = split_name(reference.trim_start_matches("//"));
        let (language, interpreter) = match path.rsplit('.').next() {
            Some("py") => (Language::Python, settings.python_executable.unwrap_or("python3".into())),
            Some("js" | "cjs" | "mjs" | "ts" | "cts" | "mts") => {
                (Language::JavaScript, settings.node_executable.unwrap_or("node".into()))
            }
            _ => return Err(id.fault("expected a Python or JavaScript file")),
        };
        if language != Language::Python && settings.contract != Contract::CallApi {
            return Err(id.fault("the `callback` and `model` contracts need a Python file"));
        }
        Ok(Self {
            path: path.into(),
            name: name.map(Into::into),
            language,
            contract: settings.contract,
            interpreter,
            workers: settings.workers.map(Into::into),
        })
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct McpServer {
    pub name: Option<String>,
    pub url: Option<String>,
    pub headers: Map<String, Value>,
    /// For a server with a `url`.
    pub auth: Option<Auth>,
    pub command: Option<String>,
    pub args: Strings,
    /// A Python or JavaScript file to run, in place of `command`.
    pub path: Option<String>,
    pub env: Map<String, Value>,
}

impl McpServer {
    /// Empty for a server that is reached over HTTP.
    pub fn command_line(&self) -> Vec<String> {
        if self.url.is_some() {
            return Vec::new();
        }
        let interpreter = self.path.as_ref().map(|path| if path.ends_with(".py") { "python3" } else { "node" });
        let Some(program) = self.command.as_deref().or(interpreter) else { return Vec::new() };
        [program.to_owned()].into_iter().chain(self.path.clone()).chain(self.args.to_vec()).collect()
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct McpServers {
    enabled: Option<bool>,
    server: Option<McpServer>,
    servers: Vec<McpServer>,
    /// Only these tools are used.
    tools: Strings,
    exclude_tools: Strings,
}

impl McpServers {
    pub fn all(&self) -> impl Iterator<Item = &McpServer> {
        let enabled = (self.enabled != Some(false)).then_some(self);
        enabled.into_iter().flat_map(|servers| servers.server.iter().chain(&servers.servers))
    }

    /// Each of `all`, with what the config says of it. `written` is the map that these settings were read from.
    pub(super) fn with_written<'a>(&'a self, written: &'a Value) -> impl Iterator<Item = (&'a McpServer, &'a Value)> {
        let only = written.get("server").filter(|server| server.is_object());
        self.all().zip(only.into_iter().chain(written["servers"].as_array().into_iter().flatten()))
    }

    pub fn admits(&self, tool: &String) -> bool {
        (self.tools.is_empty() || self.tools.contains(tool)) && !self.exclude_tools.contains(tool)
    }

    pub(super) fn validate(&self, place: &Place) -> Result<(), Fault> {
        self.all().try_for_each(|server| match &server.url {
            Some(url) => check_url(url, "http", place).and_then(|()| Auth::validate_in(&server.auth, place)),
            None if server.command_line().is_empty() => {
                Err(place.fault("each server needs `url`, `command` or `path`"))
            }
            None => Ok(()),
        })
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct McpSettings {
    #[serde(flatten)]
    pub servers: McpServers,
    /// The tool that takes the attack text.
    pub tool: Option<String>,
    /// Its arguments, as templates.
    pub arguments: Option<Value>,
}

impl McpSettings {
    pub(super) fn read(section: &mut Section) -> Result<Self, Fault> {
        let settings: Self = section.read()?;
        if settings.servers.all().next().is_none() {
            return Err(section.place.fault("needs `server`"));
        }
        settings.servers.validate(&section.place)?;
        Ok(settings)
    }
}
