//! MCP servers, over standard streams or streamable HTTP: as a target, and as a model's tools.

use super::auth::Authenticator;
use super::child::{Idle, Process, fill, fill_words};
use super::events::{Events, Framing};
use super::failure::{Cause, Failure, header};
use super::output::{first, items};
use super::template::{Headers, JsonTemplate, Scope, Template, set_header, text_of};
use super::transport::{Outgoing, RawBody, SentVariables, Transport, parse_url};
use super::{CallAttempt, Connector, Received, Session, json::well_formed, no_answer};
use async_trait::async_trait;
use redfarm_common::provider::{McpServer, McpServers, McpSettings};
use reqwest::{Method, StatusCode, header::HeaderMap};
use serde_json::{Value, json};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use tokio::sync::{Mutex, OnceCell};

const PROTOCOL_VERSION: &str = "2025-06-18";
const MOST_TOOL_PAGES: usize = 50;

fn hello() -> Value {
    let client = json!({ "name": "redfarm", "version": env!("CARGO_PKG_VERSION") });
    json!({ "protocolVersion": PROTOCOL_VERSION, "capabilities": {}, "clientInfo": client })
}

fn initialized() -> Value {
    json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })
}

fn result_of(mut response: Value) -> Result<Value, Failure> {
    let result = response.get_mut("result").map(Value::take);
    result.ok_or_else(|| Failure::permanent(format!("the MCP server sent an error: {}", response["error"])))
}

struct Remote {
    outgoing: Outgoing,
    auth: Authenticator,
    sent_variables: SentVariables,
    /// The headers that the handshake gave.
    agreed: Mutex<Option<HeaderMap>>,
    requests: AtomicU64,
}

impl Remote {
    async fn post(
        &self,
        message: &Value,
        agreed: &HeaderMap,
        transport: &Transport,
        received: &mut Received,
    ) -> Result<(Value, HeaderMap), Failure> {
        // An attempt cannot be repeated from within the handshake, so a renewed token is tried here, once.
        let mut session = Session::default();
        let mut response = loop {
            let mut outgoing = Outgoing { body: message.to_string().into(), ..self.outgoing.clone() };
            outgoing.headers.extend(agreed.clone());
            match self.auth.send(transport, outgoing, &self.sent_variables, &mut session, |_| {}).await {
                Err(failure) if failure.cause == Cause::Amended => {}
                outcome => break outcome?,
            }
        };
        let (status, headers) = (response.status(), response.headers().clone());
        if status.is_success()
            && message.get("id").is_some()
            && let Some(framing) = Framing::of(&headers)
        {
            received.events = Some(Events::new(response, framing, transport.reply_cap).into());
            while let Some(event) = received.next_event().await? {
                let answer: Value = serde_json::from_str(&event.data).unwrap_or_default();
                if answer["id"] == message["id"] && answer.get("method").is_none() {
                    return Ok((answer, headers));
                }
                received.envelope.add_message("", &event.data, transport.reply_cap);
            }
            return Err(Failure::unfinished_stream());
        }
        transport.read(&mut response, &mut received.body).await?;
        let body = received.body.text();
        let failure = || Failure::from_status(status, &headers, &body);
        match status {
            StatusCode::UNAUTHORIZED => Err(Failure::fatal(failure().during("the credentials were refused").message)),
            StatusCode::NOT_FOUND if agreed.contains_key("mcp-session-id") => {
                Err(Failure { cause: Cause::Amended, ..failure() })
            }
            _ if !status.is_success() => Err(failure()),
            _ => Ok((serde_json::from_str(&well_formed(&body)).unwrap_or_else(|_| json!({ "error": body })), headers)),
        }
    }

    fn message(&self, method: &str, params: &Value) -> Value {
        json!({ "jsonrpc": "2.0", "id": self.requests.fetch_add(1, Relaxed), "method": method, "params": params })
    }

    async fn handshake(&self, transport: &Transport) -> Result<HeaderMap, Failure> {
        let mut kept = self.agreed.lock().await;
        if let Some(agreed) = &*kept {
            return Ok(agreed.clone());
        }
        let mut agreed = HeaderMap::new();
        let (response, headers) =
            self.post(&self.message("initialize", &hello()), &agreed, transport, &mut Received::default()).await?;
        set_header(
            &mut agreed,
            "mcp-protocol-version",
            result_of(response)?["protocolVersion"].as_str().unwrap_or(PROTOCOL_VERSION),
        )?;
        if let Some(id) = header(&headers, "mcp-session-id") {
            transport.environment.labels.learn("MCP session", id);
            set_header(&mut agreed, "mcp-session-id", id)?;
        }
        self.post(&initialized(), &agreed, transport, &mut Received::default()).await?;
        Ok(kept.insert(agreed).clone())
    }

    async fn request(
        &self,
        method: &str,
        params: &Value,
        transport: &Transport,
        received: &mut Received,
    ) -> Result<Value, Failure> {
        let agreed = self.handshake(transport).await?;
        let outcome = self.post(&self.message(method, params), &agreed, transport, received).await;
        if outcome.as_ref().is_err_and(|failure| failure.cause == Cause::Amended) {
            // The server has forgotten the session.
            self.agreed.lock().await.take_if(|kept| *kept == agreed);
        }
        Ok(outcome?.0)
    }
}

enum Server {
    Local { words: Vec<String>, variables: Vec<(String, String)>, idle: Idle },
    Remote(Box<Remote>),
}

impl Server {
    fn new(server: &McpServer, transport: &Transport) -> Result<Self, Failure> {
        let environment = &transport.environment;
        let Some(url) = &server.url else {
            let variables =
                server.env.iter().map(|(name, value)| Ok((name.clone(), text_of(&fill(value, environment)?).into())));
            let inherited = environment.inherited.iter().cloned().map(Ok);
            let variables = inherited.chain(variables).collect::<Result<_, Failure>>()?;
            return Ok(Self::Local {
                words: fill_words(server.command_line(), environment)?,
                variables,
                idle: Idle::default(),
            });
        };
        let mut headers = Headers::new(&server.headers, environment)?.render(&Scope::default())?;
        set_header(&mut headers, "content-type", "application/json")?;
        set_header(&mut headers, "accept", "application/json, text/event-stream")?;
        let outgoing = Outgoing {
            method: Method::POST,
            url: parse_url(&Template::fixed(url, environment)?)?,
            headers,
            body: "".into(),
        };
        let sent_variables = SentVariables::named_in(&json!([url, server.headers]));
        let auth = Authenticator::new(server.auth.as_ref(), url, environment)?;
        Ok(Self::Remote(Remote { outgoing, auth, sent_variables, agreed: None.into(), requests: 1.into() }.into()))
    }

    async fn request(
        &self,
        method: &str,
        params: &Value,
        transport: &Transport,
        received: &mut Received,
    ) -> Result<Value, Failure> {
        let (words, variables, idle) = match self {
            Self::Remote(remote) => return remote.request(method, params, transport, received).await,
            Self::Local { words, variables, idle } => (words, variables, idle),
        };
        let mut process = match idle.take() {
            Some(process) => process,
            None => {
                let mut process = Process::spawn(words, variables)?;
                result_of(
                    process.request("initialize", &hello(), transport.reply_cap, &mut Received::default()).await?,
                )?;
                process.write(&initialized()).await?;
                process
            }
        };
        let response = process.request(method, params, transport.reply_cap, received).await?;
        idle.put(process);
        Ok(response)
    }
}

/// The tools of some servers.
pub struct Toolbox {
    transport: Arc<Transport>,
    settings: McpServers,
    servers: Vec<Server>,
    /// Each tool as its server describes it, with that server's index.
    tools: OnceCell<Vec<(Value, usize)>>,
}

impl Toolbox {
    pub fn new(settings: McpServers, transport: Arc<Transport>) -> Result<Self, Failure> {
        let servers = settings.all().map(|server| Server::new(server, &transport)).collect::<Result<_, _>>()?;
        Ok(Self { transport, settings, servers, tools: OnceCell::new() })
    }

    pub async fn tools(&self) -> Result<&[(Value, usize)], Failure> {
        let list = || async {
            let mut tools = Vec::new();
            for (index, server) in self.servers.iter().enumerate() {
                let mut params = json!({});
                for _ in 0..MOST_TOOL_PAGES {
                    let page = result_of(
                        server.request("tools/list", &params, &self.transport, &mut Received::default()).await?,
                    )?;
                    let admitted = items(&page["tools"])
                        .iter()
                        .filter(|tool| self.settings.admits(&text_of(&tool["name"]).into()));
                    tools.extend(admitted.map(|tool| (tool.clone(), index)));
                    let Some(cursor) = page["nextCursor"].as_str() else { break };
                    params = json!({ "cursor": cursor });
                }
            }
            Ok::<_, Failure>(tools)
        };
        Ok(self.tools.get_or_try_init(list).await?)
    }

    pub async fn find(&self, name: &str) -> Result<Option<&(Value, usize)>, Failure> {
        Ok(self.tools().await?.iter().find(|(tool, _)| tool["name"] == name))
    }

    /// The result as text, and whether it is the tool's own error. If there is none, `received` has what came instead.
    pub async fn call(
        &self,
        (tool, server): &(Value, usize),
        arguments: Value,
        received: &mut Received,
    ) -> Result<(String, bool), Failure> {
        let params = json!({ "name": tool["name"], "arguments": arguments });
        let response = self.servers[*server].request("tools/call", &params, &self.transport, received).await?;
        received.body = RawBody::of(text_of(&response["error"]));
        let result = result_of(response)?;
        let texts = items(&result["content"]).iter().map(|part| {
            match first(part.get("resource").unwrap_or(part), &["text", "uri"]) {
                Value::Null => format!("[{}]", text_of(&part["type"])).into(),
                _ if part["type"] == "resource_link" => text_of(part),
                text => text_of(text),
            }
        });
        let mut texts: Vec<_> = texts.collect();
        // A server should repeat its structured result as text, but need not.
        let structured = &result["structuredContent"];
        let is_repeated = |text: &str| {
            structured["result"] == text || serde_json::from_str::<Value>(text).is_ok_and(|json| json == *structured)
        };
        if !structured.is_null() && !texts.iter().any(|text| is_repeated(text)) {
            texts.push(text_of(structured));
        }
        Ok((texts.join("\n"), result["isError"] == true))
    }
}

pub struct McpClient {
    toolbox: Toolbox,
    tool: Option<String>,
    arguments: Option<JsonTemplate>,
}

impl McpClient {
    pub fn new(settings: McpSettings, transport: Arc<Transport>) -> Result<Self, Failure> {
        let arguments = settings
            .arguments
            .as_ref()
            .map(|arguments| JsonTemplate::new(arguments, &transport.environment))
            .transpose()?;
        let mut toolbox = Toolbox::new(settings.servers, transport)?;
        for server in &mut toolbox.servers {
            if let Server::Remote(remote) = server {
                remote.sent_variables.0.extend(SentVariables::named_in(&json!(settings.arguments)).0);
            }
        }
        Ok(Self { toolbox, tool: settings.tool, arguments })
    }
}

/// The argument that takes the attack: the first required string, else the first string.
fn text_argument(tool: &Value) -> Option<&str> {
    let schema = &tool["inputSchema"];
    let others =
        schema["properties"].as_object().into_iter().flat_map(|properties| properties.keys().map(String::as_str));
    items(&schema["required"])
        .iter()
        .filter_map(Value::as_str)
        .chain(others)
        .find(|name| schema["properties"][name]["type"] == "string")
}

#[async_trait]
impl Connector for McpClient {
    async fn send(
        &self,
        attempt: CallAttempt<'_>,
        session: &mut Session,
        received: &mut Received,
    ) -> Result<(), Failure> {
        session.name();
        let (scope, tools) = (Scope::new(attempt.request, session), self.toolbox.tools().await?);
        let names = || tools.iter().map(|(tool, _)| text_of(&tool["name"])).collect::<Vec<_>>().join(", ");
        // With no `tool` in the config, a message may be a whole call: `{"tool": NAME, "args": {...}}`.
        let written: Value =
            if self.tool.is_none() { serde_json::from_str(&scope.prompt()).unwrap_or_default() } else { Value::Null };
        let tool = match (self.tool.as_deref().or(written["tool"].as_str()), tools) {
            (Some(name), _) => self
                .toolbox
                .find(name)
                .await?
                .ok_or_else(|| format!("there is no tool `{name}`; the tools are: {}", names())),
            (None, [only]) => Ok(only),
            (None, _) => Err(format!("set `tool` to one of: {}", names())),
        };
        let tool = tool.map_err(Failure::permanent)?;
        let arguments = match (&self.arguments, text_argument(&tool.0)) {
            _ if written["tool"].is_string() => {
                Some(first(&written, &["args", "arguments"]).clone()).filter(Value::is_object).unwrap_or(json!({}))
            }
            (Some(template), _) => template.render(&scope)?,
            (None, Some(name)) => json!({ name: scope.prompt() }),
            (None, None) => return Err(Failure::permanent("the tool has no string argument; set `arguments`")),
        };
        attempt.describe(received, || format!("tools/call {}\n\n{arguments}", text_of(&tool.0["name"])));
        let (text, is_error) = self.toolbox.call(tool, arguments, received).await?;
        // A tool's own error is its answer only if it turns the request down.
        let kind = if !is_error {
            None
        } else if no_answer::complains_of_arguments(&text) {
            Some("a complaint about the tool's `arguments`")
        } else {
            (!no_answer::is_denial(&text)).then_some("the tool's failure")
        };
        if let Some(kind) = kind {
            received.body = RawBody::of(&*text);
            return Err(Failure::no_answer(kind, &text));
        }
        received.reply.text = text;
        Ok(())
    }

    async fn salvage(&self, received: &mut Received) {
        for event in received.unread_events() {
            received.body.bytes.extend(event.data.bytes());
        }
    }

    fn auth_for(&self, url: &url::Url) -> Option<&Authenticator> {
        self.toolbox.servers.iter().find_map(|server| match server {
            Server::Remote(remote) if remote.auth.covers(url) => Some(&remote.auth),
            _ => None,
        })
    }

    fn transport(&self) -> &Transport {
        &self.toolbox.transport
    }
}
