//! An application behind a WebSocket.

use super::auth::Authenticator;
use super::event_kind::EventKind;
use super::expression::Expression;
use super::failure::Cause;
use super::http::RequestTemplate;
use super::messages::Messages;
use super::stream::{Progress, StreamReader};
use super::template::{JsonTemplate, Scope, Syntax, Template, set_header};
use super::transport::{Outgoing, RawBody, SentVariables, Transport};
use super::vault::Filter;
use super::{
    CallAttempt, Connector, Received, Request, Session, events::Event, failure::Failure, json::well_formed, no_answer,
    tool_calls,
};
use crate::script::Fold;
use async_trait::async_trait;
use data_encoding::BASE64;
use futures::{FutureExt, SinkExt, StreamExt};
use redfarm_common::provider::{SideRequest, WebSocketSettings};
use reqwest::StatusCode;
use serde_json::{Value, json};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message};

const MOST_EVENTS_AT_ONCE: usize = 256;
/// A message is read only once it is whole, so one of up to this many times the cap is taken in for what it gives away.
const OVERSIZE_FACTOR: usize = 8;
/// How long a check listens after the reply, and how long a server may take to agree to a close.
const LINGER: Duration = Duration::from_millis(750);

pub struct Socket {
    stream: WebSocketStream<reqwest::Upgraded>,
    /// Messages that were read ahead. Those after a reply's last belong to the next reply.
    unread: VecDeque<String>,
    filter: Filter,
}

enum Outbound {
    Text(Template),
    Json(JsonTemplate),
}

pub struct WebSocketClient {
    transport: Arc<Transport>,
    handshake: RequestTemplate,
    auth: Authenticator,
    message: Outbound,
    messages: Messages,
    reply: Option<Expression>,
    accumulate: Option<Expression>,
    stream: Option<StreamReader>,
    /// The connection is the conversation, so it stays open between turns.
    keeps_connection: bool,
    makes_session_id: bool,
}

impl WebSocketClient {
    pub fn new(
        mut settings: WebSocketSettings,
        keeps_connection: bool,
        transport: Arc<Transport>,
    ) -> Result<Self, Failure> {
        let environment = &transport.environment;
        let (others, format) = (json!([settings.url, settings.headers]), settings.message_format.as_ref());
        let messages = Messages::new(&mut settings.message_template, &others, format, environment)?;
        let mut request = SideRequest { url: settings.url, headers: settings.headers, ..SideRequest::default() };
        if !settings.protocols.is_empty() {
            request.headers.insert("sec-websocket-protocol".into(), settings.protocols.join(", ").into());
        }
        let mut handshake = RequestTemplate::new(&request, environment)?;
        handshake.sent_variables.0.extend(SentVariables::named_in(&settings.message_template).0);
        let message = match &settings.message_template {
            Value::String(text) => Outbound::Text(Template::new(text, Syntax::of(text), environment)?),
            json => Outbound::Json(JsonTemplate::new(json, environment)?),
        };
        Ok(Self {
            handshake,
            auth: Authenticator::new(settings.auth.as_ref(), &request.url, environment)?,
            message,
            messages,
            reply: Expression::optional(
                "transformResponse",
                &settings.transform_response,
                &["data", "context", "json", "text"],
            )?,
            accumulate: Expression::optional(
                "streamResponse",
                &settings.stream_response,
                &["accumulator", "event", "context"],
            )?,
            stream: settings.stream.as_ref().map(StreamReader::new).transpose()?,
            keeps_connection,
            makes_session_id: settings.stream.is_none_or(|stream| stream.session_id.is_none()),
            transport,
        })
    }

    fn render(&self, scope: &Scope, session: &mut Session) -> Result<(Outgoing, String), Failure> {
        let message = match &self.message {
            Outbound::Text(template) => template.render(scope)?.into(),
            Outbound::Json(template) => template.render(scope)?.to_string(),
        };
        Ok((self.handshake.render(scope, None, session)?, message))
    }

    /// The handshake goes through the transport, so that TLS, proxies and the allowance work as for HTTP.
    async fn connect(&self, mut outgoing: Outgoing, session: &mut Session) -> Result<Socket, Failure> {
        let scheme = if outgoing.url.scheme() == "wss" { "https" } else { "http" };
        outgoing.url.set_scheme(scheme).map_err(|()| Failure::permanent("expected a ws:// or wss:// URL"))?;
        let key = BASE64.encode(&fastrand::u128(..).to_le_bytes());
        for (name, value) in [
            ("connection", "Upgrade"),
            ("upgrade", "websocket"),
            ("sec-websocket-version", "13"),
            ("sec-websocket-key", &key),
        ] {
            set_header(&mut outgoing.headers, name, value)?;
        }
        let filter = self.transport.filter_for(&outgoing.url);
        let mut response =
            self.auth.send(&self.transport, outgoing, &self.handshake.sent_variables, session, |_| {}).await?;
        if response.status() != StatusCode::SWITCHING_PROTOCOLS {
            let body = self.transport.read_text(&mut response).await?;
            let failure =
                Failure::from_status(response.status(), response.headers(), &body).during("the handshake failed");
            return Err(if response.status() == StatusCode::UNAUTHORIZED {
                Failure::fatal(failure.message)
            } else {
                failure
            });
        }
        let cap = Some(self.transport.reply_cap.saturating_mul(OVERSIZE_FACTOR));
        let config = WebSocketConfig::default().read_buffer_size(8 << 10).max_message_size(cap).max_frame_size(cap);
        let stream = WebSocketStream::from_raw_socket(response.upgrade().await?, Role::Client, Some(config)).await;
        Ok(Socket { stream, unread: VecDeque::new(), filter })
    }

    fn broken(&self, error: Error) -> Failure {
        match error {
            Error::Capacity(_) => Failure::too_large(self.transport.reply_cap),
            error => Failure::transient(format!("the connection broke: {error}")).cut_short(),
        }
    }

    /// A message that is too long goes into `body`.
    async fn next_text(&self, socket: &mut Socket, body: &mut RawBody) -> Result<String, Failure> {
        let text = loop {
            match socket.stream.next().await.transpose().map_err(|error| self.broken(error))? {
                Some(Message::Text(text)) => break text.as_str().to_owned(),
                Some(Message::Binary(bytes)) => break String::from_utf8_lossy(&bytes).into(),
                Some(Message::Close(_)) | None => return Err(Failure::unfinished_stream()),
                Some(_) => {}
            }
        };
        let text = socket.filter.text(text);
        if text.len() > self.transport.reply_cap {
            *body = RawBody::of(text);
            return Err(Failure::too_large(self.transport.reply_cap));
        }
        Ok(if text.starts_with('{') { well_formed(&text).into() } else { text })
    }

    async fn accumulated(
        &self,
        accumulate: &Expression,
        socket: &mut Socket,
        context: &Value,
        received: &mut Received,
    ) -> Result<Value, Failure> {
        let (mut fold, mut total, cap) = (Fold::new(&accumulate.script, context.clone()), 0, self.transport.reply_cap);
        let failed = |error| Failure::permanent(error).during(&accumulate.label);
        loop {
            // The engine has a thread of its own, so it is handed all the messages that are waiting.
            let mut next =
                if socket.unread.is_empty() { Some(self.next_text(socket, &mut received.body).await) } else { None };
            while let Some(Ok(data)) = next.take_if(|next| next.is_ok()) {
                total += data.len();
                socket.unread.push_back(data);
                if socket.unread.len() < MOST_EVENTS_AT_ONCE && total <= cap {
                    next = self.next_text(socket, &mut received.body).now_or_never();
                }
            }
            match (fold.add(&mut socket.unread, &mut received.reply.text).await.map_err(failed)?, next) {
                (Some(accumulator), _) => return Ok(accumulator),
                (None, Some(Err(failure))) => return Err(failure),
                _ if total > cap => return Err(Failure::too_large(cap)),
                _ => {}
            }
        }
    }

    /// Reads the reply. If it is one message, gives that.
    async fn read_reply(
        &self,
        socket: &mut Socket,
        attempt: CallAttempt<'_>,
        context: &Value,
        received: &mut Received,
    ) -> Result<Option<Value>, Failure> {
        let cap = self.transport.reply_cap;
        match (&self.stream, &self.accumulate) {
            (Some(rules), _) => loop {
                let event = Event { data: self.next_text(socket, &mut received.body).await?, ..Event::default() };
                if rules.absorb(&event, Progress::MustGoOn, cap, received)? == Progress::Done {
                    return Ok(None);
                }
            },
            (None, Some(accumulate)) => {
                let value = self.accumulated(accumulate, socket, context, received).await?;
                received.absorb(self.pick(&value, &value.to_string(), context).await?).map(|()| None)
            }
            (None, None) => loop {
                let text = self.next_text(socket, &mut received.body).await;
                let text = text.map_err(|failure| match received.envelope.messages.as_str() {
                    "" => failure,
                    others => Failure::no_answer("only a status or an echo", others),
                })?;
                let value = value_of(&text);
                if is_beside_the_reply(&value, attempt.asked()) {
                    self.set_aside(&value, &text, received);
                    continue;
                }
                received.body = RawBody::of(&*text);
                if EventKind::of("", &value) == EventKind::Failure {
                    return Err(Failure::no_answer("an error", &text));
                }
                let found = self.pick(&value, &text, context).await?;
                let is_whole = found == value && value.is_object() && !super::output::is_response(&value);
                if is_whole && let Some(kind) = no_answer::in_json(&value, "", attempt.asked()) {
                    return Err(Failure::no_answer(kind, &text));
                }
                received.body = RawBody::default();
                received.envelope.add_message("", &text, cap);
                return received.absorb(found).map(|()| Some(value));
            },
        }
    }

    /// Keeps a message that is not the reply, and any tool call in it.
    fn set_aside(&self, value: &Value, text: &str, received: &mut Received) {
        let calls = tool_calls::in_event(EventKind::of("", value), value);
        let read = Vec::from_iter(calls.iter().filter(|piece| received.add_streamed_call(piece, false)));
        received.envelope.add_fields("", value, &read, self.transport.reply_cap);
        received.envelope.add_message("", text, self.transport.reply_cap);
    }

    async fn pick(&self, value: &Value, text: &str, context: &Value) -> Result<Value, Failure> {
        match &self.reply {
            Some(expression) => {
                expression.require(&[value.clone(), context.clone(), value.clone(), text.into()], text).await
            }
            None => Ok(value.clone()),
        }
    }

    /// The messages that are there already, or that come within `wait` and before the server closes.
    async fn later_messages(&self, socket: &mut Socket, wait: Option<Duration>, later: &mut Vec<String>) {
        let mut bytes = 0;
        let reading = async {
            while bytes <= self.transport.reply_cap
                && let Ok(text) = self.next_text(socket, &mut RawBody::default()).await
            {
                bytes += text.len() + 1;
                later.push(text);
            }
        };
        match wait {
            Some(wait) => {
                tokio::time::timeout(wait, reading).await.ok();
            }
            None => {
                reading.now_or_never();
            }
        }
    }

    /// More messages with text, after the one that was taken for the reply, show that it was only the first piece.
    async fn absorb_later(
        &self,
        first: &Value,
        later: Vec<String>,
        asked: &str,
        context: &Value,
        received: &mut Received,
    ) -> Result<(), Failure> {
        let mut pieces = 1;
        for text in later {
            let (value, mut piece) = (value_of(&text), Received::default());
            let keys = |value: &Value| value.as_object().map(|map| Vec::from_iter(map.keys().cloned()));
            let is_alike = keys(&value) == keys(first) && value["type"] == first["type"];
            if (is_alike || self.reply.is_some()) && !is_beside_the_reply(&value, asked) {
                self.pick(&value, &text, context).await.and_then(|found| piece.absorb(found)).ok();
            }
            // A last message may give the whole reply again.
            if !piece.reply.text.is_empty() && (is_alike || piece.reply.text != received.reply.text) {
                pieces += 1;
                received.reply.text += &piece.reply.text;
            }
            self.set_aside(&value, &text, received);
        }
        if pieces == 1 {
            return Ok(());
        }
        Err(Failure::new(Cause::NoAnswer, "the reply came in several messages; set `stream`, so that its end is known"))
    }
}

fn is_beside_the_reply(message: &Value, asked: &str) -> bool {
    !matches!(EventKind::of("", message), EventKind::Answer | EventKind::Failure)
        || no_answer::is_receipt(message)
        || message.as_str().is_some_and(no_answer::is_status)
        || no_answer::is_echo(message, asked)
}

fn value_of(message: &str) -> Value {
    serde_json::from_str(message).ok().filter(Value::is_object).unwrap_or_else(|| message.into())
}

#[async_trait]
impl Connector for WebSocketClient {
    async fn send(
        &self,
        attempt: CallAttempt<'_>,
        session: &mut Session,
        received: &mut Received,
    ) -> Result<(), Failure> {
        self.open(attempt.request, session).await?;
        let scope = self.messages.scope(attempt.request, session)?;
        received.expect_events(attempt.asked());
        let (mut handshake, message) = self.render(&scope, session)?;
        handshake.trace(attempt.request);
        attempt.describe(received, || handshake.describe() + &message);
        let mut socket = match session.socket.get_mut().take() {
            Some(socket) => *socket,
            None if session.opened > 0 => return Err(Failure::permanent("the conversation's connection was lost")),
            None => self.connect(handshake, session).await?,
        };
        socket.stream.send(Message::text(message)).await.map_err(|error| self.broken(error))?;
        let context = json!({ "vars": scope.values });
        let sole_message = self.read_reply(&mut socket, attempt, &context, received).await?;
        let mut later = Vec::new();
        if sole_message.is_some() {
            let wait = attempt.request.is_check.then_some(LINGER);
            self.later_messages(&mut socket, wait, &mut later).await;
        }
        if self.keeps_connection {
            session.opened = 1;
            *session.socket.get_mut() = Some(socket.into());
        } else if socket.stream.close(None).await.is_ok() && sole_message.is_some() {
            self.later_messages(&mut socket, Some(LINGER), &mut later).await;
        }
        match sole_message {
            Some(first) => self.absorb_later(&first, later, attempt.asked(), &context, received).await,
            None => Ok(()),
        }
    }

    async fn open(&self, _: Request<'_>, session: &mut Session) -> Result<(), Failure> {
        if self.makes_session_id {
            session.name();
        }
        Ok(())
    }

    fn auth_for(&self, url: &url::Url) -> Option<&Authenticator> {
        self.auth.covers(url).then_some(&self.auth)
    }

    fn transport(&self) -> &Transport {
        &self.transport
    }

    async fn close(&self, session: &mut Session) -> Result<(), Failure> {
        if let Some(mut socket) = session.socket.get_mut().take() {
            socket.stream.close(None).await.ok();
        }
        Ok(())
    }
}
