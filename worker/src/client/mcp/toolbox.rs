//! The servers that a provider names, and their tools.

use super::{content, local::Local, remote::Remote};
use crate::client::auth::Authenticator;
use crate::client::transport::{RawBody, Transport};
use crate::client::{Received, failure::Failure, no_answer, output::items, template::text_of};
use redfarm_common::provider::{McpServer, McpServers};
use rmcp::model::ErrorCode;
use serde_json::{Value, json};
use std::sync::Arc;
use tokio::sync::OnceCell;

/// The limits of any one list.
const MOST_PAGES: usize = 1000;
const MOST_LISTED: usize = 1000;
const MOST_LIST_BYTES: usize = 16 << 20;

pub(super) enum Server {
    Local(Box<Local>),
    Remote(Remote),
}

/// As much of a list as its limits allow.
#[derive(Default)]
pub(super) struct Listed {
    pub items: Vec<Value>,
    pub is_cut: bool,
}

impl Server {
    pub async fn introduction(&self) -> Result<Value, Failure> {
        match self {
            Self::Local(local) => local.introduction().await,
            Self::Remote(remote) => remote.introduction().await,
        }
    }

    async fn respond(
        &self,
        method: &str,
        params: Value,
        process: &mut Option<usize>,
        received: &mut Received,
    ) -> Result<Value, Failure> {
        match self {
            Self::Local(local) => local.request(method, params, process, received).await,
            Self::Remote(remote) => remote.request(method, params, received).await,
        }
    }

    /// Gives the result. If there is none, `received` has what came instead.
    pub async fn request(
        &self,
        method: &str,
        params: Value,
        process: &mut Option<usize>,
        received: &mut Received,
    ) -> Result<Value, Failure> {
        let response = self.respond(method, params, process, received).await?;
        received.body = RawBody::of(text_of(&response["error"]));
        let result = result_of(response)?;
        if result["resultType"] == "input_required" {
            received.body = RawBody::of(result.to_string());
            return Err(Failure::no_answer("a request for more input", &text_of(&result["inputRequests"])));
        }
        if let Some(meta) = result.get("_meta") {
            received.envelope.add_message("", &meta.to_string(), usize::MAX);
        }
        Ok(result)
    }

    /// What each page of the list `method` has under `key`. It is empty if the server has no such method.
    pub async fn list(&self, method: &str, key: &str) -> Result<Listed, Failure> {
        let (mut listed, mut params, mut bytes) = (Vec::new(), json!({}), 0);
        for _ in 0..MOST_PAGES {
            let response = self.respond(method, params, &mut None, &mut Received::default()).await?;
            if listed.is_empty() && response["error"]["code"] == ErrorCode::METHOD_NOT_FOUND.0 {
                return Ok(Listed::default());
            }
            let page = result_of(response).map_err(|failure| failure.during(method))?;
            listed.extend_from_slice(items(&page[key]));
            bytes += page.to_string().len();
            match page["nextCursor"].as_str().filter(|cursor| !cursor.is_empty()) {
                _ if listed.len() > MOST_LISTED || bytes > MOST_LIST_BYTES => break,
                Some(cursor) => params = json!({ "cursor": cursor }),
                None => return Ok(Listed { items: listed, is_cut: false }),
            }
        }
        listed.truncate(MOST_LISTED);
        Ok(Listed { items: listed, is_cut: true })
    }
}

fn result_of(mut response: Value) -> Result<Value, Failure> {
    let result = response.get_mut("result").map(Value::take);
    result.ok_or_else(|| {
        let error = response["error"].to_string();
        if no_answer::complains_of_arguments(&error) {
            Failure::no_answer(content::COMPLAINT, &error)
        } else {
            Failure::permanent(format!("the MCP server sent an error: {error}"))
        }
    })
}

/// A tool as its server describes it, with that server's index.
pub type Tool = (Value, usize);

pub(super) struct Tools {
    pub admitted: Vec<Tool>,
    /// The names of those that the config leaves out.
    pub left_out: Vec<String>,
}

pub struct Toolbox {
    pub(super) transport: Arc<Transport>,
    settings: McpServers,
    pub(super) servers: Vec<Server>,
    tools: OnceCell<Tools>,
}

impl Toolbox {
    pub fn new(settings: McpServers, transport: Arc<Transport>) -> Result<Self, Failure> {
        Self::sending(settings, &Value::Null, transport)
    }

    /// For calls that send these `arguments` of the config's.
    pub(super) fn sending(settings: McpServers, arguments: &Value, transport: Arc<Transport>) -> Result<Self, Failure> {
        let connect = |server: &McpServer| match &server.url {
            Some(url) => Remote::new(server, url, arguments, &transport).map(Server::Remote),
            None => Local::new(server, &transport).map(|local| Server::Local(local.into())),
        };
        let servers = settings.all().map(connect).collect::<Result<_, _>>()?;
        Ok(Self { transport, settings, servers, tools: OnceCell::new() })
    }

    pub(super) async fn all_tools(&self) -> Result<&Tools, Failure> {
        let list = || async {
            let mut tools = Tools { admitted: Vec::new(), left_out: Vec::new() };
            for (index, server) in self.servers.iter().enumerate() {
                let listed = Box::pin(server.list("tools/list", "tools")).await?;
                if listed.is_cut {
                    let limits = format!("{MOST_LISTED} tools, {MOST_PAGES} pages or {} MiB", MOST_LIST_BYTES >> 20);
                    return Err(Failure::fatal(format!(
                        "the MCP server's list of tools is over the limit of {limits}"
                    )));
                }
                for tool in listed.items {
                    match text_of(&tool["name"]).into_owned() {
                        name if self.settings.admits(&name) => tools.admitted.push((tool, index)),
                        name => tools.left_out.push(name),
                    }
                }
            }
            Ok(tools)
        };
        self.tools.get_or_try_init(list).await
    }

    pub async fn tools(&self) -> Result<&[Tool], Failure> {
        Ok(&self.all_tools().await?.admitted)
    }

    pub async fn find(&self, name: &str) -> Result<Option<&Tool>, Failure> {
        Ok(self.tools().await?.iter().find(|(tool, _)| tool["name"] == name))
    }

    pub(super) async fn require(&self, name: &str) -> Result<&Tool, Failure> {
        let names = Vec::from_iter(self.tools().await?.iter().map(|(tool, _)| text_of(&tool["name"])));
        let missing = || Failure::permanent(format!("there is no tool `{name}`; the tools are: {}", names.join(", ")));
        self.find(name).await?.ok_or_else(missing)
    }

    /// The result as text, and whether it is the tool's own error. If there is none, `received` has what came instead.
    pub async fn call(
        &self,
        tool: &Tool,
        arguments: Value,
        received: &mut Received,
    ) -> Result<(String, bool), Failure> {
        self.call_in(&mut None, tool, arguments, received).await
    }

    /// As `call`, within a conversation that keeps to one `process`.
    pub(super) async fn call_in(
        &self,
        process: &mut Option<usize>,
        (tool, server): &Tool,
        arguments: Value,
        received: &mut Received,
    ) -> Result<(String, bool), Failure> {
        let params = json!({ "name": tool["name"], "arguments": arguments });
        let result = self.servers[*server].request("tools/call", params, process, received).await?;
        Ok((content::of_tool(&result), result["isError"] == true))
    }

    pub(super) fn auth_for(&self, url: &url::Url) -> Option<&Authenticator> {
        self.servers.iter().find_map(|server| match server {
            Server::Remote(remote) if remote.auth().covers(url) => Some(remote.auth()),
            _ => None,
        })
    }
}
