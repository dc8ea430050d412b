//! Models behind an API. A dialect maps one wire format; all else is shared.

mod anthropic;
mod bedrock;
mod chat;
mod dialect;
mod endpoint;
mod errors;
mod fields;
mod gemini;
mod notes;
mod ollama;
mod parameters;
mod responses;
mod signature;
mod tools;
mod window;

pub use notes::{ForTrace, Notes};

use super::auth::Authenticator;
use super::events::{Events, Framing};
use super::failure::{Cause, Failure, Refusals, spent_limit};
use super::mcp::Toolbox;
use super::template::{Headers, Scope, Template};
use super::transport::{Outgoing, RawBody, SentVariables, Transport};
use super::{CallAttempt, Connector, Received, Request, Role, Session, Tokens, json, reply_bytes};
use async_trait::async_trait;
use bytes::Bytes;
use dialect::{Dialect, Flow, Prompt, append, count, is_strict, parse, role, spoken, text, unexpected};
use notes::Ending;
use parameters::{Parameters, Shape};
use redfarm_common::provider::{Api, Model};
use redfarm_proto::{Message, Speaker};
use reqwest::Method;
use serde_json::json;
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
            Api::Responses if model.service.takes_response_format => &responses::Responses::WithResponseFormat,
            Api::Responses => &responses::Responses::WithTextFormat,
            Api::Anthropic => &anthropic::Anthropic,
            Api::Gemini => &gemini::Gemini,
            Api::Bedrock => &bedrock::Bedrock,
            Api::Ollama => &ollama::Ollama,
        };
        let (environment, settings) = (&transport.environment, &model.settings);
        let fill = |text: &String| Template::fixed(text, environment);
        let name = fill(&model.name)?;
        let url = endpoint::url(&model, &name, dialect, environment)?;
        let headers = endpoint::headers(&model, environment)?;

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
            prompt.system = None;
            prompt.messages = messages;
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
            let (text_bytes, reasoning_bytes) = (received.reply.text.len(), received.reply.reasoning.len());
            let (blocks, bytes) = (received.native.len(), reply_bytes(&received.reply) as usize);
            match self.dialect.read_event(&event, received)? {
                Flow::More => {
                    let Received { reply, native, events, .. } = received;
                    let added = [reply.text.get(text_bytes..), reply.reasoning.get(reasoning_bytes..)];
                    let piece = added.into_iter().flatten().find(|piece| !piece.is_empty());
                    if let Some((piece, events)) = piece.zip(events.as_mut())
                        && native.len() == blocks
                        && reply_bytes(reply) as usize == bytes + piece.len()
                        && events.wants_example()
                    {
                        events.join_those_like(&event, piece);
                    }
                }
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
        match &received.model_notes.ending {
            Ending::Abandoned(reason) => Err(Failure::transient(format!("the service gave the reply up: {reason}"))),
            _ if !reply.tool_calls.is_empty() => Box::pin(self.tools.answer(attempt.rounds.len(), received)).await,
            Ending::Normal => Ok(()),
            Ending::Paused if attempt.rounds.len() < self.tools.most_rounds => {
                received.goes_on = true;
                Ok(())
            }
            Ending::Paused => Err(Failure::permanent("the model's turn was still paused after `maxToolRounds` rounds")),
        }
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
