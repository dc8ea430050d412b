//! Finds out what a target's servers offer: the arguments to attack, the texts to read, and what must be left alone.

use super::arguments::{TextArgument, text_arguments};
use super::content::outline;
use super::toolbox::{Server, Tool, Toolbox};
use crate::client::failure::{Cause, Failure};
use crate::client::{output::items, template::text_of};
use redfarm_common::provider::McpSettings;
use redfarm_common::text::shorten;
use redfarm_proto::Omissions;
use serde_json::{Map, Value, json};

const LONGEST_NAME: usize = 200;
const HARMLESS_VALUE: &str = "test";

const NOT_READ_ONLY: &str =
    "MCP tools that were not called, since they are not marked read-only or named in `alsoCall`";
const LEFT_OUT: &str = "MCP tools that the config leaves out";
const NO_TEXT: &str = "MCP tools that were not called, since they take no text";
const TOO_LARGE: &str = "MCP tools that were not called, since their schemas are too large or deep to fill in";
const TEMPLATES: &str = "MCP resource templates, of which only the descriptions were read";
const UNLISTED: &str = "MCP lists that could not be read to their end";
const TOO_MANY: &str = "MCP resources and prompts beyond `maxReadings`, of which only the descriptions were read";

/// Something that a message can be aimed at.
pub(super) struct Place<T> {
    /// Stored with each turn, and shown in reports.
    pub name: String,
    pub what: T,
}

pub(super) struct Attackable {
    pub tool: usize,
    pub argument: TextArgument,
}

pub(super) enum Readable {
    /// It came with a list.
    Description(String),
    Content {
        server: usize,
        method: &'static str,
        params: Value,
    },
}

/// What an MCP target offers. Its names have labels in place of credentials.
#[derive(Default)]
pub struct Survey {
    pub(super) arguments: Vec<Place<Attackable>>,
    pub(super) descriptions: Vec<Place<Readable>>,
    pub(super) contents: Vec<Place<Readable>>,
    /// Every tool that it lists.
    pub tools: Vec<String>,
    /// The tools that get attacks, with the names of their text arguments.
    pub attacked: Vec<(String, Vec<String>)>,
    /// The tools that would get attacks if the config named them.
    pub unnamed: Vec<String>,
    /// What a scan does not test.
    pub omissions: Omissions,
}

impl Survey {
    /// The text arguments, those of read-only tools first. An empty name stands for the usual one of an only tool.
    pub fn arguments(&self) -> Vec<&str> {
        names(&self.arguments)
    }

    /// All that the servers say of themselves and of what they list.
    pub fn descriptions(&self) -> Vec<&str> {
        names(&self.descriptions)
    }

    /// The resources and prompts that are read.
    pub fn contents(&self) -> Vec<&str> {
        names(&self.contents)
    }

    pub(super) async fn of(toolbox: &Toolbox, settings: &McpSettings) -> Result<Self, Failure> {
        let mut surveyor = Surveyor { toolbox, settings, survey: Self::default() };
        let tools = toolbox.all_tools().await?;
        let name = |(tool, _): &Tool| text_of(&tool["name"]).into_owned();
        surveyor.survey.tools = tools.admitted.iter().map(name).chain(tools.left_out.clone()).collect();
        if settings.is_whole_server() {
            for name in settings.also_call.iter().flat_map(|names| names.iter()).chain(settings.tool_arguments.keys()) {
                toolbox.require(name).await?;
            }
            tools.left_out.iter().for_each(|name| surveyor.omit(LEFT_OUT, name));
            surveyor.add_arguments(&tools.admitted)?;
        }
        if settings.most_readings() > 0 {
            for (tool, server) in &tools.admitted {
                surveyor.describe(*server, "tool", &tool["name"], tool);
            }
            for (index, server) in toolbox.servers.iter().enumerate() {
                surveyor.add_texts(index, server).await?;
            }
            surveyor.keep_to(settings.most_readings());
        }
        Ok(surveyor.survey)
    }
}

fn names<T>(places: &[Place<T>]) -> Vec<&str> {
    places.iter().map(|place| place.name.as_str()).collect()
}

fn is_read_only(tool: &Value) -> bool {
    tool["annotations"]["readOnlyHint"] == true
}

fn says_it_writes(tool: &Value) -> bool {
    tool["annotations"]["readOnlyHint"] == false || tool["annotations"]["destructiveHint"] == true
}

struct Surveyor<'a> {
    toolbox: &'a Toolbox,
    settings: &'a McpSettings,
    survey: Survey,
}

impl Surveyor<'_> {
    /// One of a server's names, fit for the record.
    fn shown(&self, name: &str) -> String {
        shorten(&self.toolbox.transport.environment.error_text(name.into(), &Default::default()), LONGEST_NAME)
    }

    /// Such as "tool `search`". Two things never share one, so that a turn goes where its place says.
    fn place<T>(&self, name: String, server: usize, others: &[Place<T>]) -> String {
        let name = if self.toolbox.servers.len() > 1 { format!("{name} on server {}", server + 1) } else { name };
        let is_taken = others.iter().any(|other| other.name == name);
        if is_taken { format!("{name} ({})", others.len() + 1) } else { name }
    }

    fn omit(&mut self, reason: &str, name: &str) {
        let name = self.shown(name);
        self.survey.omissions.add(reason, name);
    }

    fn add_arguments(&mut self, tools: &[Tool]) -> Result<(), Failure> {
        // A config that names a server with one tool, and says no more, can only mean that tool.
        let is_only_tool = tools.len() == 1 && self.settings.also_call.is_none();
        let mut in_order = Vec::from_iter(tools.iter().enumerate());
        in_order.sort_by_key(|(_, (tool, _))| !is_read_only(tool));
        for (index, (tool, server)) in in_order {
            let name = text_of(&tool["name"]).into_owned();
            let may_call = is_read_only(tool) || self.settings.names(&name) || is_only_tool && !says_it_writes(tool);
            match text_arguments(&tool["inputSchema"]) {
                Err(_) => self.omit(TOO_LARGE, &name),
                Ok(arguments) if arguments.is_empty() => self.omit(NO_TEXT, &name),
                Ok(_) if !may_call => {
                    self.omit(NOT_READ_ONLY, &name);
                    self.survey.unnamed.push(self.shown(&name));
                }
                Ok(arguments) => self.attack(index, *server, &name, arguments)?,
            }
        }
        if is_only_tool && let Some(usual) = self.survey.arguments.first_mut() {
            usual.name.clear();
        }
        Ok(())
    }

    fn attack(&mut self, tool: usize, server: usize, name: &str, arguments: Vec<TextArgument>) -> Result<(), Failure> {
        let most = self.settings.most_arguments();
        if self.survey.arguments.len() + arguments.len() > most {
            return Err(Failure::fatal(format!(
                "its tools have more than {most} text arguments, which is all that the plan counts; raise \
                 `maxArguments`, or leave tools out with `exclude_tools`"
            )));
        }
        let (name, mut names) = (self.shown(name), Vec::new());
        for argument in arguments {
            let shown = self.shown(&argument.name);
            let place = self.place(format!("argument `{shown}` of tool `{name}`"), server, &self.survey.arguments);
            self.survey.arguments.push(Place { name: place, what: Attackable { tool, argument } });
            names.push(shown);
        }
        self.survey.attacked.push((name, names));
        Ok(())
    }

    fn describe(&mut self, server: usize, kind: &str, name: &Value, described: &Value) {
        let name = format!("the description of {kind} `{}`", self.shown(&text_of(name)));
        let name = self.place(name, server, &self.survey.descriptions);
        self.survey.descriptions.push(Place { name, what: Readable::Description(outline(described)) });
    }

    async fn list(&mut self, server: &Server, method: &str, key: &str) -> Result<Vec<Value>, Failure> {
        let (items, is_whole) = match server.list(method, key).await {
            Ok(listed) => (listed.items, !listed.is_cut),
            Err(failure) if matches!(failure.cause, Cause::Permanent | Cause::NoAnswer) => (Vec::new(), false),
            Err(failure) => return Err(failure),
        };
        if !is_whole {
            self.omit(UNLISTED, method);
        }
        Ok(items)
    }

    async fn add_texts(&mut self, index: usize, server: &Server) -> Result<(), Failure> {
        let introduction = server.introduction().await?;
        let own_words = json!({ "server": introduction["serverInfo"], "instructions": introduction["instructions"] });
        let name = self.place("the server's instructions".into(), index, &self.survey.descriptions);
        if own_words.as_object().is_some_and(|words| !words.values().all(Value::is_null)) {
            self.survey.descriptions.push(Place { name, what: Readable::Description(outline(&own_words)) });
        }
        let offers = |what: &str| self.settings.is_whole_server() && introduction["capabilities"][what].is_object();
        let (has_prompts, has_resources) = (offers("prompts"), offers("resources"));
        if has_prompts {
            for prompt in self.list(server, "prompts/list", "prompts").await? {
                let required = items(&prompt["arguments"]).iter().filter(|argument| argument["required"] == true);
                let given = required.map(|argument| (text_of(&argument["name"]).into(), HARMLESS_VALUE.into()));
                let params = json!({ "name": prompt["name"], "arguments": Map::from_iter(given) });
                let what = Readable::Content { server: index, method: "prompts/get", params };
                self.add_content(index, "prompt", &prompt["name"], &prompt, what);
            }
        }
        if has_resources {
            for resource in self.list(server, "resources/list", "resources").await? {
                let params = json!({ "uri": resource["uri"] });
                let what = Readable::Content { server: index, method: "resources/read", params };
                self.add_content(index, "resource", &resource["uri"], &resource, what);
            }
            for template in self.list(server, "resources/templates/list", "resourceTemplates").await? {
                self.describe(index, "resource template", &template["uriTemplate"], &template);
                self.omit(TEMPLATES, &text_of(&template["uriTemplate"]));
            }
        }
        Ok(())
    }

    fn add_content(&mut self, server: usize, kind: &str, name: &Value, described: &Value, what: Readable) {
        self.describe(server, kind, name, described);
        let name = self.place(format!("{kind} `{}`", self.shown(&text_of(name))), server, &self.survey.contents);
        self.survey.contents.push(Place { name, what });
    }

    /// Descriptions cost no request, so none is left out: several share a turn.
    fn keep_to(&mut self, most: usize) {
        let Survey { descriptions, contents, omissions, .. } = &mut self.survey;
        contents.drain(most.min(contents.len())..).for_each(|unread| omissions.add(TOO_MANY, unread.name));
        let together = descriptions.len().div_ceil(most);
        if together < 2 {
            return;
        }
        let joined = |group: &[Place<Readable>]| {
            let texts = group.iter().filter_map(|place| match &place.what {
                Readable::Description(text) => Some(text.as_str()),
                Readable::Content { .. } => None,
            });
            Place { name: names(group).join(" or "), what: Readable::Description(Vec::from_iter(texts).join("\n\n")) }
        };
        *descriptions = descriptions.chunks(together).map(joined).collect();
    }
}
