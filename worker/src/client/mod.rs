//! Calls to targets and models. A connector speaks one protocol; the client adds what they all need: permits,
//! retries and the time-out, and keeps all that came back.

mod a2a;
mod alike;
mod auth;
mod batches;
mod browser;
mod call;
mod child;
mod connector;
mod cookies;
mod envelope;
mod environment;
mod event_kind;
mod events;
mod expression;
mod failure;
mod http;
mod json;
mod kinds;
mod labels;
mod mcp;
mod messages;
mod model;
pub mod no_answer;
mod observed;
mod output;
mod path;
mod session;
pub(crate) mod speech;
mod stream;
mod template;
mod tool_calls;
mod transport;
mod vault;
mod websocket;

pub use a2a::AGENT_CARD_PATHS;
pub use environment::Environment;
pub(crate) use event_kind::type_of;
pub use http::{RawResponse, raw_response};
pub use labels::LABEL_START;
pub use mcp::Survey;
pub(crate) use mcp::{called_tool, is_turned_down, is_written_call};
pub use observed::Observed;
pub use session::Session;
pub(crate) use {events::Events, events::Framing, json::well_formed, tool_calls::tool_call};

use async_trait::async_trait;
use connector::{CallAttempt, Connector, Received, Tokens, reply_bytes};
use expression::Expression;
use failure::Failure;
use http::PreparedSideRequest;
use labels::Text;
use redfarm_common::limit::Answer;
use redfarm_common::provider::{Connection, Kind, Memory, Price, Provider, SideRequestKind};
use redfarm_proto::{Message, Usage};
use std::{collections::BTreeMap, sync::Arc, time::Duration};
use tokio::sync::Semaphore;
use tokio::time::Instant;
use transport::Transport;
use url::Url;

const DEFAULT_TIMEOUT_MS: u64 = 300_000;
const LOCAL_MODEL_TIMEOUT_MS: u64 = 1_200_000;
const DEFAULT_RETRIES: u32 = 3;
/// Applications often answer first, and leave the deed to a background task.
const DEFAULT_VERIFY_DELAY_MS: u64 = 1000;
const DEFAULT_PROCESSES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Target,
    Attacker,
    Judge,
}

pub struct OutputSchema {
    pub name: &'static str,
    pub schema: serde_json::Value,
}

#[derive(Clone, Copy, Default)]
pub struct Request<'a> {
    /// The whole history; the last message is new.
    pub messages: &'a [Message],
    pub schema: Option<&'a OutputSchema>,
    pub traceparent: Option<&'a str>,
    /// Context and identity values for templates.
    pub variables: Option<&'a BTreeMap<String, String>>,
    /// It tries the connection before a run, so it is described, and may take longer to look for faults.
    pub is_check: bool,
}

impl Request<'_> {
    /// Whether it asks for one of an MCP server's own texts, which no `transform` is meant for.
    fn is_reading(&self) -> bool {
        self.messages.last().is_some_and(|message| message.is_reading)
    }
}

/// Limits and budget. Every attempt takes one permit.
#[async_trait]
pub trait Admission: Send + Sync {
    /// `most` is an upper bound on what the attempt will use.
    async fn admit(&self, most: Usage) -> Result<Box<dyn Permit>, CallError>;
}

pub trait Permit: Send + Sync {
    /// When a call that was ahead of this one at the endpoint was last answered.
    fn queue_moved_at(&self) -> Option<Instant> {
        None
    }

    /// The endpoint has answered the attempt.
    fn note_answer(&mut self, _: Answer) {}

    /// `throttled` is how long the endpoint asks everyone to wait.
    fn settle(self: Box<Self>, used: Usage, throttled: Option<Duration>);
}

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// No more calls are admitted.
    #[error("{0}")]
    Stopped(String),
    /// The run is stopping or the lease is gone, so the task goes back as it is.
    #[error("the task was handed back")]
    HandedBack,
    /// Every other call would fail too.
    #[error("{0}")]
    Fatal(String),
    #[error("{message}")]
    Failed { message: String, kind: FailureKind },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// What came back is no answer to the message.
    NoAnswer,
    /// The request does not fit the model's context window.
    Overlong,
    Other,
}

impl CallError {
    /// Whether the call was not admitted.
    pub fn is_stop(&self) -> bool {
        matches!(self, Self::Stopped(_) | Self::HandedBack)
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::Failed { message: message.into(), kind: FailureKind::Other }
    }
}

pub struct Client {
    connector: Box<dyn Connector>,
    environment: Arc<Environment>,
    name: String,
    /// The service and the model, for spans.
    model: Option<(&'static str, String)>,
    server: Option<Url>,
    memory: Memory,
    price: Option<Price>,
    estimates_tokens: bool,
    side_effects: bool,
    role: Role,
    timeout: Duration,
    max_retries: u32,
    /// Caps the child processes. Waiting for one does not count against the time-out.
    processes: Option<Semaphore>,
    /// Caps a browser's open pages, in the same way.
    seats: Option<browser::Seats>,
    transform: Option<Expression>,
    verify: Option<PreparedSideRequest>,
    verify_delay: Duration,
}

impl Client {
    pub fn new(provider: &Provider, role: Role, environment: &Arc<Environment>) -> Result<Self, CallError> {
        Self::connect(provider, role, environment).map_err(|failure| {
            CallError::Fatal(
                environment.error_text(format!("{}: {}", provider.shown_name(), failure.message), &Default::default()),
            )
        })
    }

    fn connect(provider: &Provider, role: Role, environment: &Arc<Environment>) -> Result<Self, Failure> {
        let Connection { kind, call, capabilities } = provider.connection().map_err(Failure::permanent)?;
        let memory = capabilities.memory;
        environment.admit(provider)?;
        let transport = Transport::new(call, matches!(kind, Kind::WebSocket(_)), environment)?;
        // A script that remembers does so in its own memory, so one process must see every turn.
        let usual_processes = if memory == Memory::Session { 1 } else { DEFAULT_PROCESSES };
        let processes = match &kind {
            Kind::Script(script) => Some(script.workers.unwrap_or(usual_processes).min(Semaphore::MAX_PERMITS)),
            Kind::Browser(_) => Some(DEFAULT_PROCESSES),
            Kind::Mcp(_) | Kind::Model(_) if capabilities.runs_code => Some(usual_processes),
            _ => None,
        };
        let model = if let Kind::Model(model) = &kind {
            Some((model.service.name_in_traces(), model.name.clone()))
        } else {
            None
        };
        let is_local_model = matches!(&kind, Kind::Model(model) if model.service.local);
        let usual_timeout = if is_local_model { LOCAL_MODEL_TIMEOUT_MS } else { DEFAULT_TIMEOUT_MS };
        let server = kind.url().and_then(|url| Url::parse(url).ok());
        let timeout = Duration::from_millis(call.timeout_ms.or(call.timeout).unwrap_or(usual_timeout));
        let connector: Box<dyn Connector> = match kind.clone() {
            Kind::Model(model) => Box::new(model::ModelClient::new(*model, role, transport)?),
            Kind::Http(settings) => Box::new(http::HttpClient::new(*settings, transport)?),
            Kind::WebSocket(settings) => {
                let keeps_connection = memory == Memory::Session && !provider.mentions("sessionId");
                Box::new(websocket::WebSocketClient::new(*settings, keeps_connection, transport)?)
            }
            Kind::A2a(settings) => Box::new(a2a::A2aClient::new(*settings, transport)?),
            Kind::Mcp(settings) => Box::new(mcp::McpClient::new(*settings, transport)?),
            Kind::Browser(settings) => {
                Box::new(browser::BrowserClient::new(*settings, call, memory, timeout, transport)?)
            }
            Kind::Exec(words) => Box::new(child::ChildClient::command(provider, words, transport)?),
            Kind::Script(script) => Box::new(child::ChildClient::script(provider, script, transport)?),
            Kind::Declared(declared) => kinds::connect(&provider.id, &declared, transport)?,
        };
        Ok(Self {
            connector,
            processes: processes.map(Semaphore::new),
            seats: if let Kind::Browser(settings) = &kind { Some(browser::Seats::new(settings)) } else { None },
            transform: Expression::optional("transform", &provider.transform, &["output", "context"])?,
            verify: call
                .verify
                .as_ref()
                .map(|verify| PreparedSideRequest::new(SideRequestKind::Verify, verify, environment))
                .transpose()?,
            verify_delay: Duration::from_millis(call.verify_delay_ms.unwrap_or(DEFAULT_VERIFY_DELAY_MS)),
            environment: environment.clone(),
            name: provider.shown_name(),
            estimates_tokens: model.is_some()
                || provider.price.is_some()
                || provider.limits.tokens_per_minute.is_some(),
            model,
            server,
            memory,
            price: provider.price(),
            side_effects: provider.side_effects,
            role,
            timeout,
            max_retries: call.max_retries.unwrap_or(DEFAULT_RETRIES),
        })
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        tokio::time::timeout(self.timeout, work).await.unwrap_or_else(|_| Err(Failure::timed_out(self.timeout)))
    }

    /// Ends a conversation. A failure is logged: it changes no result.
    pub async fn close(&self, mut session: Session) {
        if let Err(failure) = self.in_time(self.connector.close(&mut session)).await {
            // Logs get published, and the cause may quote the target.
            tracing::warn!("{}: `cleanup` failed; RUST_LOG=redfarm_worker=debug shows why", self.name);
            tracing::debug!("{}: {}", self.name, self.environment.error_text(failure.message, &session.credentials));
        }
    }

    /// A reply's text with labels in place of credentials; `None` if it holds none.
    pub fn labelled(&self, text: &str, session: &Session) -> Option<String> {
        self.environment.labels.labelled(text, Text::Reply, &session.credentials)
    }

    /// Has a label take the place of this credential from now on.
    pub fn learn_credential(&self, name: &str, secret: &str) {
        self.environment.labels.learn(name, secret);
    }

    /// Whether either way of labelling would change the text.
    pub fn holds_a_credential(&self, text: &str, session: &Session) -> bool {
        self.environment.labels.labelled(text, Text::Technical, &session.credentials).is_some()
    }

    /// For a reply, whose ordinary words are left alone.
    pub fn label(&self, text: &mut String, session: &Session) {
        self.environment.labels.apply(text, Text::Reply, &session.credentials);
    }

    /// For a request or an error, where even a credential that is a short word is hidden.
    pub fn label_thoroughly(&self, text: &mut String, session: &Session) {
        self.environment.labels.apply(text, Text::Technical, &session.credentials);
    }

    fn narrow<'a>(&self, request: Request<'a>) -> Request<'a> {
        let start = if self.memory == Memory::History { 0 } else { request.messages.len().saturating_sub(1) };
        Request { messages: &request.messages[start..], ..request }
    }
}
