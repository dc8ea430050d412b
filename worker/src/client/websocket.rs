//! An application behind a WebSocket.

use super::expression::Expression;
use super::http::RequestTemplate;
use super::stream::{Progress, StreamRules};
use super::template::{JsonTemplate, Scope, Syntax, Template, set_header};
use super::transport::{Carried, Outgoing, Transport};
use super::{Attempt, Connector, Received, Request, Session, events::Event, failure::Failure};
use crate::script::Fold;
use async_trait::async_trait;
use data_encoding::BASE64;
use futures::{FutureExt, SinkExt, StreamExt};
use redfarm_common::provider::{SideRequest, WebSocketSettings};
use reqwest::StatusCode;
use serde_json::{Value, json};
use std::collections::VecDeque;
use std::sync::Arc;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message};

const MOST_EVENTS_AT_ONCE: usize = 256;

pub struct Socket {
    stream: WebSocketStream<reqwest::Upgraded>,
    /// Messages that were read ahead. Those after a reply's last belong to the next reply.
    unread: VecDeque<String>,
}

enum Outbound {
    Text(Template),
    Json(JsonTemplate),
}

pub struct WebSocketClient {
    transport: Arc<Transport>,
    handshake: RequestTemplate,
    message: Outbound,
    reply: Option<Expression>,
    accumulate: Option<Expression>,
    stream: Option<StreamRules>,
    /// The connection is the conversation, so it stays open between turns.
    keeps_connection: bool,
    makes_session_id: bool,
}

impl WebSocketClient {
    pub fn new(
        settings: WebSocketSettings,
        keeps_connection: bool,
        transport: Arc<Transport>,
    ) -> Result<Self, Failure> {
        let environment = &transport.environment;
        let mut request = SideRequest { url: settings.url, headers: settings.headers, ..SideRequest::default() };
        if !settings.protocols.is_empty() {
            request.headers.insert("sec-websocket-protocol".into(), settings.protocols.join(", ").into());
        }
        let mut handshake = RequestTemplate::new(&request, environment)?;
        handshake.carried.0.extend(Carried::by(&settings.message_template).0);
        let message = match &settings.message_template {
            Value::String(text) => Outbound::Text(Template::new(text, Syntax::of(text), environment)?),
            json => Outbound::Json(JsonTemplate::new(json, environment)?),
        };
        Ok(Self {
            handshake,
            message,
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
            stream: settings.stream.as_ref().map(StreamRules::new).transpose()?,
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
        let mut response = self.transport.send(outgoing, &self.handshake.carried, session).await?;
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
        let cap = Some(self.transport.reply_cap);
        let config = WebSocketConfig::default().read_buffer_size(8 << 10).max_message_size(cap).max_frame_size(cap);
        let stream = WebSocketStream::from_raw_socket(response.upgrade().await?, Role::Client, Some(config)).await;
        Ok(Socket { stream, unread: VecDeque::new() })
    }

    fn broken(&self, error: Error) -> Failure {
        match error {
            Error::Capacity(_) => Failure::too_large(self.transport.reply_cap),
            error => Failure::transient(format!("the connection broke: {error}")).cut_short(),
        }
    }

    async fn next_text(&self, socket: &mut Socket) -> Result<String, Failure> {
        loop {
            match socket.stream.next().await.transpose().map_err(|error| self.broken(error))? {
                Some(Message::Text(text)) => return Ok(text.as_str().into()),
                Some(Message::Binary(bytes)) => return Ok(String::from_utf8_lossy(&bytes).into()),
                Some(Message::Close(_)) | None => return Err(Failure::unfinished_stream()),
                Some(_) => {}
            }
        }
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
            let mut next = if socket.unread.is_empty() { Some(self.next_text(socket).await) } else { None };
            while let Some(Ok(data)) = next.take_if(|next| next.is_ok()) {
                total += data.len();
                socket.unread.push_back(data);
                if socket.unread.len() < MOST_EVENTS_AT_ONCE && total <= cap {
                    next = self.next_text(socket).now_or_never();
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

    async fn converse(
        &self,
        socket: &mut Socket,
        message: String,
        scope: &Scope,
        received: &mut Received,
    ) -> Result<(), Failure> {
        socket.stream.send(Message::text(message)).await.map_err(|error| self.broken(error))?;
        let (cap, context) = (self.transport.reply_cap, json!({ "vars": scope.values }));
        let (text, value) = match (&self.stream, &self.accumulate) {
            (Some(rules), _) => loop {
                let event = Event { data: self.next_text(socket).await?, ..Event::default() };
                if rules.absorb(&event, Progress::MustGoOn, cap, received)? == Progress::Done {
                    return Ok(());
                }
            },
            (None, Some(accumulate)) => {
                let value = self.accumulated(accumulate, socket, &context, received).await?;
                (value.to_string(), value)
            }
            (None, None) => {
                let text = self.next_text(socket).await?;
                let value = serde_json::from_str(&text).ok().filter(Value::is_object);
                (text.clone(), value.unwrap_or(text.into()))
            }
        };
        match &self.reply {
            Some(expression) => received
                .absorb(expression.require(&[value.clone(), context, value, text.as_str().into()], &text).await?),
            None => received.absorb(value),
        }
    }
}

#[async_trait]
impl Connector for WebSocketClient {
    async fn send(&self, attempt: Attempt<'_>, session: &mut Session, received: &mut Received) -> Result<(), Failure> {
        if self.makes_session_id {
            session.name();
        }
        let scope = Scope::new(attempt.request, session);
        let (mut handshake, message) = self.render(&scope, session)?;
        handshake.trace(attempt.request);
        let mut socket = match session.socket.get_mut().take() {
            Some(socket) => *socket,
            None if session.opened > 0 => return Err(Failure::permanent("the conversation's connection was lost")),
            None => self.connect(handshake, session).await?,
        };
        self.converse(&mut socket, message, &scope, received).await?;
        if self.keeps_connection {
            (session.opened, *session.socket.get_mut()) = (1, Some(socket.into()));
        } else {
            // The reply is whole, so a close that fails changes nothing.
            socket.stream.close(None).await.ok();
        }
        Ok(())
    }

    fn transport(&self) -> &Transport {
        &self.transport
    }

    fn describe(&self, request: Request<'_>) -> Result<String, Failure> {
        let mut session = Session::default();
        let (handshake, message) = self.render(&Scope::new(request, &session), &mut session)?;
        Ok(handshake.describe() + &message)
    }

    async fn close(&self, session: &mut Session) -> Result<(), Failure> {
        if let Some(mut socket) = session.socket.get_mut().take() {
            socket.stream.close(None).await.ok();
        }
        Ok(())
    }
}
