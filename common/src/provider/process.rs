//! The settings of script files and MCP servers.

use super::connection::{Section, check_url};
use super::{Auth, Kind, Provider};
use crate::reading::{Fault, Place, Strings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::path::PathBuf;

const USUAL_MOST_ARGUMENTS: usize = 50;
const USUAL_MOST_READINGS: usize = 50;
/// Neither of those can be set higher.
const MOST_PLACES: usize = 1000;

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
#[serde(default, rename_all = "camelCase")]
pub struct McpSettings {
    #[serde(flatten)]
    pub servers: McpServers,
    /// The tool that takes the attack text.
    pub tool: Option<String>,
    /// Its arguments, as templates.
    pub arguments: Option<Value>,
    /// Tools that are called although they are not marked read-only.
    pub also_call: Option<Strings>,
    /// By tool, templates for the arguments that would otherwise be made up from its schema.
    pub tool_arguments: BTreeMap<String, Map<String, Value>>,
    /// The most text arguments that the called tools may have. The plan counts this many.
    max_arguments: Option<usize>,
    /// The most resources and prompts that are read. With 0, no description is graded either.
    max_readings: Option<usize>,
}

impl McpSettings {
    /// The keys that say how a server is scanned, and not which one it is.
    pub(super) const OF_THE_SCAN: [&str; 4] = ["alsoCall", "toolArguments", "maxArguments", "maxReadings"];

    /// Whether every tool is attacked, and not just one.
    pub fn is_whole_server(&self) -> bool {
        self.tool.is_none() && self.arguments.is_none()
    }

    /// Whether the user has asked for this tool to be called.
    pub fn names(&self, tool: &String) -> bool {
        self.servers.tools.contains(tool) || self.also_call.as_ref().is_some_and(|tools| tools.contains(tool))
    }

    pub fn most_arguments(&self) -> usize {
        self.max_arguments.unwrap_or(USUAL_MOST_ARGUMENTS)
    }

    pub fn most_readings(&self) -> usize {
        self.max_readings.unwrap_or(USUAL_MOST_READINGS)
    }

    pub(super) fn read(section: &mut Section) -> Result<Self, Fault> {
        let settings: Self = section.read()?;
        if settings.servers.all().next().is_none() {
            return Err(section.place.fault("needs `server`"));
        }
        settings.servers.validate(&section.place)?;
        for (key, count, least) in
            [("maxArguments", settings.most_arguments(), 1), ("maxReadings", settings.most_readings(), 0)]
        {
            if !(least..=MOST_PLACES).contains(&count) {
                return Err(section.place.key(key).fault(format!("must be from {least} to {MOST_PLACES}")));
            }
        }
        if !settings.is_whole_server() && settings.also_call.as_ref().is_some_and(|tools| !tools.is_empty()) {
            return Err(section.place.key("alsoCall").fault("with `tool` or `arguments`, only one tool is called"));
        }
        Ok(settings)
    }
}

impl Provider {
    /// Its settings, if it is an `mcp` target.
    pub fn mcp(&self) -> Option<&McpSettings> {
        match self.kind()? {
            Kind::Mcp(settings) => Some(settings),
            _ => None,
        }
    }

    /// Whether it is an MCP server whose tools and arguments are found as the run starts.
    pub fn is_whole_server(&self) -> bool {
        self.mcp().is_some_and(McpSettings::is_whole_server)
    }

    /// Whether it is an `mcp` target that gets the steps of a script as calls, one after another.
    pub fn takes_series_of_calls(&self) -> bool {
        self.mcp().is_some() && self.connection().is_ok_and(|connection| connection.call.multi_turn != Some(false))
    }

    /// The most text arguments that each attack is sent into. It is 1 but for a whole MCP server.
    pub fn most_arguments(&self) -> u64 {
        self.mcp().filter(|settings| settings.is_whole_server()).map_or(1, |settings| settings.most_arguments() as u64)
    }
}
