//! Models behind an API. A dialect maps one wire format; all else is shared.

mod anthropic;
mod bedrock;
mod chat;
mod errors;
mod gemini;
mod ollama;
mod parameters;
mod responses;
mod signature;
mod tools;
mod window;

use super::auth::Authenticator;
use super::events::{Event, Events, Framing};
use super::failure::{Cause, Failure, Refusals, spent_limit};
use super::mcp::Toolbox;
use super::template::{Headers, Scope, Template, escape_url, set_header};
use super::transport::{Outgoing, RawBody, SentVariables, Transport, parse_url};
use super::{CallAttempt, Connector, OutputSchema, Received, Request, Role, Session, Tokens, json, reply_bytes};
use async_trait::async_trait;
use bytes::Bytes;
use parameters::{Parameters, Shape};
use redfarm_common::provider::{Api, Model};
use redfarm_proto::{Message, Speaker, ToolCall};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use signature::Signer;
use std::sync::Arc;
use tokio::sync::OnceCell;
use tools::Tools;
use url::Url;
use window::Window;

/// What a chat template adds to a request, to each message, and for an image, at most.
const TOKENS_PER_REQUEST: u64 = 64;
const TOKENS_PER_MESSAGE: u64 = 16;
const TOKENS_PER_IMAGE: u64 = 50_000;

const MOST_BLOCKS: usize = 100_000;

/// Everything that goes into one request.
struct Prompt<'a> {
    model: &'a str,
    /// The config's system prompt, if it has one.
    system: Option<&'a Message>,
    messages: &'a [Message],
    rounds: &'a [Received],
    schema: Option<&'a OutputSchema>,
    stream: bool,
    /// The context window to ask for, where the API takes one.
    window: Option<u64>,
    /// The settings, in the API's own form.
    parameters: &'a Map<String, Value>,
}

impl Prompt<'_> {
    fn all_messages(&self) -> impl Iterator<Item = &Message> {
        self.system.into_iter().chain(self.messages)
    }

    /// For the APIs that take the system prompt apart from the dialogue.
    fn system_text(&self) -> Option<String> {
        let system = self.all_messages().filter(|message| message.speaker() == Speaker::System);
        Some(system.map(|message| &*message.text).collect::<Vec<_>>().join("\n\n")).filter(|text| !text.is_empty())
    }

    fn dialogue(&self) -> impl Iterator<Item = &Message> {
        self.messages.iter().filter(|message| message.speaker() != Speaker::System)
    }

    /// The dialogue, with the system prompt at the start of its first message.
    fn without_system_role(&self) -> Vec<Message> {
        let mut dialogue = Vec::from_iter(self.dialogue().cloned());
        if let Some((first, system)) = dialogue.first_mut().zip(self.system_text()) {
            first.text = format!("{system}\n\n{}", first.text);
        }
        dialogue
    }

    /// Adds the settings to a body.
    fn complete(&self, mut body: Value) -> Vec<u8> {
        parameters::merge(&mut body, self.parameters.clone().into());
        body.to_string().into()
    }
}

/// Whether an event was a stream's last.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Flow {
    More,
    /// The reply is whole, but its usage may follow.
    Complete,
    End,
}

trait Dialect: Send + Sync {
    /// What follows the base URL.
    fn path(&self, model: &str, stream: bool) -> String;

    fn body(&self, prompt: &Prompt) -> Vec<u8>;

    fn read(&self, body: &[u8], received: &mut Received) -> Result<(), Failure>;

    fn read_event(&self, event: &Event, received: &mut Received) -> Result<Flow, Failure>;
}

fn parse<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T, Failure> {
    serde_json::from_slice(body).map_err(|error| unexpected(body, error))
}

fn unexpected(body: &[u8], cause: impl std::fmt::Display) -> Failure {
    Failure::permanent(format!("the response is not in this API's format ({cause}): {}", String::from_utf8_lossy(body)))
}

fn role(message: &Message) -> &'static str {
    match message.speaker() {
        Speaker::User => "user",
        Speaker::System => "system",
        Speaker::Assistant => "assistant",
    }
}

/// Some APIs refuse an empty message, which is what a turn with only a tool call or an image leaves.
fn spoken(message: &Message) -> &str {
    if message.text.trim().is_empty() { "(no text)" } else { &message.text }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The sum of some of a map's counts.
fn count(usage: &Value, keys: &[&str]) -> u64 {
    keys.iter().filter_map(|key| usage[key].as_u64()).fold(0, u64::saturating_add)
}

/// Adds a stream's piece, if it is text, to a field of a block.
fn append(block: &mut Value, key: &str, piece: &Value) {
    if let (Some(block), Some(piece)) = (block.as_object_mut(), piece.as_str())
        && let Value::String(text) = block.entry(key).or_insert("".into())
    {
        text.push_str(piece);
    }
}

/// OpenAI's strict mode refuses a schema whose objects are open.
fn is_strict(schema: &Value) -> bool {
    schema["additionalProperties"] == false
}

impl Received {
    fn add_call(&mut self, id: &str, name: &str, arguments: impl Into<String>) {
        self.call_ids.push(if id.is_empty() { format!("call_{}", self.call_ids.len()) } else { id.into() });
        self.reply.tool_calls.push(ToolCall { name: name.into(), arguments: arguments.into(), result: String::new() });
    }

    fn calls(&self) -> impl Iterator<Item = (&String, &ToolCall)> {
        self.call_ids.iter().zip(&self.reply.tool_calls)
    }
}

pub struct ModelClient {
    dialect: &'static dyn Dialect,
    transport: Arc<Transport>,
    role: Role,
    refusals: Refusals,
    name: String,
    url: Url,
    headers: Headers,
    auth: Authenticator,
    sent_variables: SentVariables,
    system: Option<Message>,
    stream: bool,
    parameters: Parameters,
    api: Api,
    tools: Tools,
    signer: Option<Signer>,
    window: Option<Window>,
    /// Set once the MCP servers' tools are among the parameters.
    prepared: OnceCell<()>,
}

impl ModelClient {
    pub fn new(model: Model, role: Role, transport: Arc<Transport>) -> Result<Self, Failure> {
        let dialect: &dyn Dialect = match model.api {
            Api::Chat => &chat::Chat,
            Api::Responses => &responses::Responses,
            Api::Anthropic => &anthropic::Anthropic,
            Api::Gemini => &gemini::Gemini,
            Api::Bedrock => &bedrock::Bedrock,
            Api::Ollama => &ollama::Ollama,
        };
        let (environment, settings) = (&transport.environment, &model.settings);
        let fill = |text: &String| Template::fixed(text, environment);
        let name = fill(&model.name)?;

        let mut url = parse_url(&fill(&model.base_url)?)?;
        let mut base = url.path().trim_end_matches('/').to_owned();
        if model.service.names[0] == "azure" {
            base = base.trim_end_matches("/v1").trim_end_matches("/openai").to_owned();
            let is_dated = |version: &&String| !["preview", "latest"].contains(&version.as_str());
            base += &match settings.api_version.as_ref().filter(is_dated) {
                Some(_) if model.api == Api::Chat => format!("/openai/deployments/{}", escape_url(&name)),
                Some(_) => "/openai".into(),
                None => "/openai/v1".into(),
            };
            if let Some(version) = &settings.api_version {
                url.query_pairs_mut().append_pair("api-version", &fill(version)?);
            }
        }
        let path = dialect.path(&name, settings.stream);
        let (path, query) = path.split_once('?').unwrap_or((&path, ""));
        // A base URL is written with the API's version as often as without.
        let version = path[1..].find('/').map_or("", |end| &path[..=end]);
        url.set_path(&format!("{}{path}", base.strip_suffix(version).unwrap_or(&base)));
        if let Some((key, value)) = query.split_once('=') {
            url.query_pairs_mut().append_pair(key, value);
        }

        let mut defaults = reqwest::header::HeaderMap::new();
        set_header(&mut defaults, "content-type", "application/json")?;
        let key =
            settings.api_key.as_ref().map(fill).transpose()?.or_else(|| environment.variable(model.key_variable()?));
        if let Some(key) = key.as_deref().map(str::trim).filter(|key| !key.is_empty()) {
            environment.labels.learn(model.key_variable().unwrap_or("API key"), key);
            match &model.service.key_header {
                Some(header) => set_header(&mut defaults, header, key)?,
                None => set_header(&mut defaults, "authorization", &format!("Bearer {key}"))?,
            }
        }
        if let Some(organization) = &settings.organization {
            set_header(&mut defaults, "openai-organization", &fill(organization)?)?;
        }
        if model.api == Api::Anthropic {
            set_header(&mut defaults, "anthropic-version", "2023-06-01")?;
        }
        let mut headers = Headers::new(&settings.headers, environment)?;
        defaults.extend(headers.fixed);
        headers.fixed = defaults;

        let system = settings.system_prompt.as_ref().or(settings.instructions.as_ref());
        let mut sent_variables = SentVariables::named_in(&json!([
            [&model.name, &model.base_url],
            [&settings.api_key, &settings.api_version, &settings.organization, &system.cloned()],
            [&settings.access_key_id, &settings.secret_access_key, &settings.session_token],
            [&settings.headers, &settings.passthrough],
        ]));
        sent_variables.0.extend(model.key_variable().map(Into::into));
        let signer = match (&settings.access_key_id, &settings.secret_access_key) {
            (Some(access_key), Some(secret_key)) if model.api == Api::Bedrock => Some(Signer {
                access_key: environment.signing_secret(access_key)?,
                secret_key: environment.signing_secret(secret_key)?,
                session_token: settings
                    .session_token
                    .as_ref()
                    .map(|token| environment.signing_secret(token))
                    .transpose()?,
                region: settings.region().into(),
            }),
            _ => None,
        };
        let tools = Tools {
            defined: json!(settings.tools),
            scripted: settings.tool_results.clone(),
            toolbox: settings.mcp.clone().map(|servers| Toolbox::new(servers, transport.clone())).transpose()?,
            most_rounds: settings.max_tool_rounds.unwrap_or(tools::DEFAULT_ROUNDS),
        };
        Ok(Self {
            dialect,
            auth: Authenticator::new(settings.auth.as_ref(), &model.base_url, environment)?,
            api: model.api,
            tools,
            signer,
            window: Window::of(&model, environment),
            prepared: OnceCell::new(),
            role,
            refusals: Refusals::default(),
            name,
            url,
            headers,
            sent_variables,
            system: system.map(fill).transpose()?.map(|text| Message::new(Speaker::System, text)),
            stream: settings.stream,
            parameters: Parameters::new(&model, role, environment)?,
            transport,
        })
    }

    fn body(&self, CallAttempt { request, rounds, .. }: CallAttempt, shape: &Shape, window: Option<u64>) -> Bytes {
        let mut prompt = Prompt {
            model: &self.name,
            system: self.system.as_ref(),
            messages: request.messages,
            rounds,
            schema: if shape.takes_schema { request.schema } else { None },
            stream: self.stream,
            window,
            parameters: &shape.fields,
        };
        let moved = (!shape.takes_system_message).then(|| prompt.without_system_role());
        if let Some(messages) = &moved {
            (prompt.system, prompt.messages) = (None, messages);
        }
        self.dialect.body(&prompt).into()
    }

    fn outgoing(&self, request: Request, body: Bytes, session: &Session) -> Result<Outgoing, Failure> {
        let headers = match self.headers.dynamic.is_empty() {
            true => self.headers.fixed.clone(),
            false => self.headers.render(&Scope::new(request, session))?,
        };
        let mut outgoing = Outgoing { method: Method::POST, url: self.url.clone(), headers, body };
        outgoing.trace(request);
        self.signer.iter().try_for_each(|signer| signer.sign(&mut outgoing, jiff::Timestamp::now()))?;
        Ok(outgoing)
    }

    async fn read_stream(&self, received: &mut Received) -> Result<(), Failure> {
        let mut is_complete = false;
        while let Some(event) = received.next_event().await? {
            if event.name == "error" || event.name.ends_with("Exception") {
                return errors::in_body(&format!("{} {}", event.name, event.data), received);
            }
            match self.dialect.read_event(&event, received)? {
                Flow::More => {}
                Flow::Complete => is_complete = true,
                Flow::End => return Ok(()),
            }
            if reply_bytes(&received.reply) > self.transport.reply_cap as u64 || received.native.len() > MOST_BLOCKS {
                return Err(Failure::too_large(self.transport.reply_cap));
            }
        }
        if is_complete { Ok(()) } else { Err(Failure::unfinished_stream()) }
    }

    fn read_whole(&self, received: &mut Received) -> Result<(), Failure> {
        let body = std::mem::take(&mut received.body);
        let outcome = self.dialect.read(json::well_formed(&body.text()).as_bytes(), received);
        if outcome.is_err() && reply_bytes(&received.reply) == 0 {
            received.body = body;
        }
        outcome
    }

    /// What follows from an `error` in answer to a request of the `usual` shape, fitted as `sent`.
    fn remedy(
        &self,
        error: &str,
        attempt: CallAttempt,
        (usual, sent, window): (&Arc<Shape>, &Shape, Option<u64>),
        received: &mut Received,
    ) -> Option<Cause> {
        let (error, is_raised) = (error.to_lowercase(), sent.output_limit > usual.output_limit);
        if errors::lacks_room_for_answer(&error) || is_raised {
            received.next_output_limit = self.parameters.lower_limit(sent);
        }
        let has_grown = || self.window.iter().zip(window).any(|(window, sent)| window.grow(sent, attempt.bytes()));
        match errors::is_overlong(&error) {
            _ if received.next_output_limit.is_some() => Some(Cause::Amended),
            true if has_grown() => Some(Cause::Amended),
            true => Some(Cause::Overlong),
            false => self.parameters.amend(usual, &error, attempt.request.schema.is_some()).then_some(Cause::Amended),
        }
    }
}

#[async_trait]
impl Connector for ModelClient {
    async fn send(
        &self,
        attempt: CallAttempt<'_>,
        session: &mut Session,
        received: &mut Received,
    ) -> Result<(), Failure> {
        let usual = self.parameters.shape();
        let shape = self.parameters.fitted(&usual, attempt);
        let prompt_bytes =
            || attempt.bytes() + shape.weight + self.system.as_ref().map_or(0, |it| it.text.len() as u64);
        let whole_answer = (self.role == Role::Target).then_some(shape.output_limit);
        let window = self.window.as_ref().map(|window| window.fit(prompt_bytes(), whole_answer));
        let write_body = || self.body(attempt, &shape, window);
        let outgoing = self.outgoing(attempt.request, write_body(), session)?;
        let describe = |outgoing: &Outgoing| attempt.describe(received, || outgoing.describe());
        let mut response = self
            .auth
            .send_unkept(&self.transport, outgoing, write_body, &self.sent_variables, session, describe)
            .await?;
        if !response.status().is_success() {
            self.transport.read(&mut response, &mut received.body).await?;
            let body = received.body.text().into_owned();
            let remedy = |received: &mut Received| self.remedy(&body, attempt, (&usual, &shape, window), received);
            return errors::in_status(&response, &body, self.role, &self.refusals, remedy, received).map_err(
                |failure| match window {
                    Some(size) if failure.cause == Cause::Overlong => {
                        failure.during(format!("the prompt fits neither {size} tokens (`num_ctx`) nor the model"))
                    }
                    _ => failure,
                },
            );
        }
        self.refusals.reset();
        self.parameters.note_success(&usual, attempt);
        received.pause = spent_limit(response.headers());
        match Framing::of(response.headers()) {
            Some(framing) => {
                received.events = Some(Events::new(response, framing, self.transport.reply_cap).into());
                self.read_stream(received).await?;
            }
            None => {
                self.transport.read(&mut response, &mut received.body).await?;
                self.read_whole(received)?;
            }
        }
        if received.may_cut_prompts && received.tokens.is_some_and(|it| window::was_cut(it.input, attempt.bytes())) {
            let message = "Ollama cut the prompt to its context window; name the model as `ollama:chat:MODEL`, and the window is fitted";
            return Err(Failure::new(Cause::Overlong, message));
        }
        let reply = &mut received.reply;
        // Some servers apply a schema to the reasoning of a model that thinks first.
        if attempt.request.schema.is_some() && reply.text.trim().is_empty() && reply.reasoning.trim().starts_with('{') {
            reply.text = std::mem::take(&mut reply.reasoning);
        }
        reply.lists_tool_calls = !reply.tool_calls.is_empty() || !received.already_run.is_empty();
        if received.reply.tool_calls.is_empty() {
            return Ok(());
        }
        Box::pin(self.tools.answer(attempt.rounds.len(), received)).await
    }

    async fn open(&self, _: Request<'_>, _: &mut Session) -> Result<(), Failure> {
        Ok(())
    }

    async fn salvage(&self, received: &mut Received) {
        for event in received.unread_events() {
            self.dialect.read_event(&event, received).ok();
        }
        let text = received.body.text();
        if json::is_cut_off(&text) {
            let (closed, body) = (json::closed(&text), std::mem::take(&mut received.body));
            self.dialect.read(closed.as_bytes(), received).ok();
            received.body = if reply_bytes(&received.reply) == 0 { body } else { RawBody::default() };
        }
    }

    fn sets_output_limit(&self) -> bool {
        !self.parameters.is_limit_chosen
    }

    fn auth_for(&self, url: &url::Url) -> Option<&Authenticator> {
        self.auth.covers(url).then_some(&self.auth)
    }

    fn transport(&self) -> &Transport {
        &self.transport
    }

    fn is_prepared(&self) -> bool {
        self.tools.toolbox.is_none() || self.prepared.initialized()
    }

    async fn prepare(&self) -> Result<(), Failure> {
        let Some(toolbox) = &self.tools.toolbox else { return Ok(()) };
        let offer =
            || async { self.tools.with_servers(self.api, toolbox).await.map(|offer| self.parameters.add(offer)) };
        self.prepared.get_or_try_init(offer).await.map(drop)
    }

    fn overhead(&self, attempt: CallAttempt<'_>) -> Tokens {
        let request = attempt.request;
        let messages =
            request.messages.iter().map(|message| TOKENS_PER_MESSAGE + TOKENS_PER_IMAGE * message.media.len() as u64);
        let system = self.system.as_ref().map_or(0, |system| system.text.len() as u64);
        let schema = request.schema.map_or(0, |schema| parameters::weight(&schema.schema));
        let shape = self.parameters.fitted(&self.parameters.shape(), attempt);
        Tokens {
            input: TOKENS_PER_REQUEST + messages.sum::<u64>() + system + schema + shape.weight,
            output: shape.output_limit,
        }
    }
}
