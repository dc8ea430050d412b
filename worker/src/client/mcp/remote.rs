//! A server that is reached over streamable HTTP. rmcp chooses the messages and their headers, and our transport sends them.

use super::service::{self, Negotiation, Pending, Service};
use crate::client::auth::Authenticator;
use crate::client::cookies::Jar;
use crate::client::events::{Events, Framing};
use crate::client::failure::{Cause, Failure, header};
use crate::client::labels::SHORTEST_DISTINCT;
use crate::client::template::{Headers, Scope, Template, set_header};
use crate::client::transport::{Outgoing, SentVariables, Transport, parse_url};
use crate::client::{Received, Session};
use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use parking_lot::Mutex;
use redfarm_common::provider::McpServer;
use reqwest::header::{HeaderName, HeaderValue};
use reqwest::{Method, Response, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, GetExtensions};
use rmcp::service::ClientLifecycleMode;
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpClientTransport, StreamableHttpClientTransportConfig,
    StreamableHttpError, StreamableHttpPostResponse,
};
use serde_json::{Value, json};
use sse_stream::Sse;
use std::collections::HashMap;
use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use tokio::sync::oneshot;

const SESSION_HEADER: &str = "mcp-session-id";

type ProtocolHeaders = HashMap<HeaderName, HeaderValue>;
/// rmcp learns only that a request failed. The cause goes to whoever waits for it.
type RmcpError = StreamableHttpError<Infallible>;
const FAILED: RmcpError = StreamableHttpError::TransportChannelClosed;

struct Endpoint {
    transport: Arc<Transport>,
    blank: Outgoing,
    auth: Authenticator,
    sent_variables: SentVariables,
    /// All cases share the connection, and so its cookies.
    jar: Mutex<Jar>,
}

impl Endpoint {
    async fn send(
        &self,
        method: Method,
        body: Bytes,
        session_id: Option<&str>,
        headers: ProtocolHeaders,
    ) -> Result<Response, Failure> {
        let mut outgoing = Outgoing { method, body, ..self.blank.clone() };
        outgoing.headers.extend(headers);
        session_id.map(|id| set_header(&mut outgoing.headers, SESSION_HEADER, id)).transpose()?;
        self.jar.lock().attach(&outgoing.url, &mut outgoing.headers);
        // An attempt cannot be repeated from within the handshake, so a renewed token is tried here, once.
        let mut session = Session::default();
        let response = loop {
            match self.auth.send(&self.transport, outgoing.clone(), &self.sent_variables, &mut session, |_| {}).await {
                Err(failure) if failure.cause == Cause::Amended => {}
                outcome => break outcome?,
            }
        };
        let labels = &self.transport.environment.labels;
        self.jar.lock().store(&outgoing.url, response.headers(), |name, value| {
            if value.len() >= SHORTEST_DISTINCT {
                labels.learn(&format!("cookie {name}"), value);
            }
        });
        if let Some(id) = header(response.headers(), SESSION_HEADER).filter(|id| session_id != Some(id)) {
            labels.learn("MCP session", id);
        }
        Ok(response)
    }
}

/// A request whose response has begun to arrive.
struct Posted {
    request: Pending,
    response: Response,
    is_in_session: bool,
    to_rmcp: futures::channel::mpsc::UnboundedSender<Result<Sse, SseError>>,
}

impl Posted {
    /// Gives the JSON-RPC response. All else that comes stays in `received`.
    async fn read(self, transport: &Transport, received: &mut Received) -> Result<Value, Failure> {
        let Self { request, mut response, is_in_session, to_rmcp } = self;
        let tell_rmcp = |message: String| to_rmcp.unbounded_send(Ok(Sse::default().data(message))).ok();
        let (status, cap) = (response.status(), transport.reply_cap);
        let answer = match Framing::of(response.headers()).filter(|_| status.is_success()) {
            Some(framing) => {
                received.events = Some(Events::new(response, framing, cap).into());
                loop {
                    let event = received.next_event().await?.ok_or_else(Failure::unfinished_stream)?;
                    let message = service::parse(&event.data);
                    if request.is_answered_by(&message) {
                        break message;
                    }
                    received.envelope.add_message("", &event.data, cap);
                    if service::is_request(&message) {
                        tell_rmcp(event.data);
                    }
                }
            }
            None => {
                transport.read(&mut response, &mut received.body).await?;
                whole_answer(&request, &response, &received.body.text(), is_in_session)?
            }
        };
        tell_rmcp(request.for_rmcp(&answer).to_string());
        Ok(answer)
    }
}

fn whole_answer(request: &Pending, response: &Response, body: &str, is_in_session: bool) -> Result<Value, Failure> {
    let message = service::parse(body);
    let failure = || Failure::from_status(response.status(), response.headers(), body);
    match response.status() {
        StatusCode::UNAUTHORIZED => {
            let refused = failure().during("the credentials were refused");
            Err(Failure { cause: Cause::Fatal, ..refused })
        }
        // The server has forgotten the session.
        StatusCode::NOT_FOUND if is_in_session => Err(Failure { cause: Cause::Amended, ..failure() }),
        // Since 2026-07-28, some of the protocol's own errors come with these.
        StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND if request.is_answered_by(&message) => Ok(message),
        status if !status.is_success() => Err(failure()),
        _ if message.is_object() => Ok(message),
        _ => Ok(json!({ "error": body })),
    }
}

/// Travels with a request through rmcp, and takes its response back to the call that made it.
#[derive(Clone)]
struct Caller(Arc<Mutex<Option<ToCaller>>>);

type ToCaller = oneshot::Sender<Result<Posted, Failure>>;

/// What rmcp makes one connection's requests with.
#[derive(Clone)]
struct Http {
    endpoint: Arc<Endpoint>,
    /// Why the last of rmcp's own requests failed.
    failure: Arc<Mutex<Option<Failure>>>,
}

impl StreamableHttpClient for Http {
    type Error = Infallible;

    async fn post_message(
        &self,
        _: Arc<str>,
        message: ClientJsonRpcMessage,
        session_id: Option<Arc<str>>,
        _: Option<String>,
        headers: ProtocolHeaders,
    ) -> Result<StreamableHttpPostResponse, RmcpError> {
        let caller = match &message {
            ClientJsonRpcMessage::Request(sent) => sent.request.extensions().get::<Caller>(),
            _ => None,
        };
        let caller = caller.and_then(|caller| caller.0.lock().take());
        let message = json!(message);
        let sending = self.endpoint.send(Method::POST, message.to_string().into(), session_id.as_deref(), headers);
        let keep = |failure| {
            *self.failure.lock() = Some(failure);
            FAILED
        };
        let Some(request) = Pending::of(&message) else {
            return sending.await.map(|_| StreamableHttpPostResponse::Accepted).map_err(keep);
        };
        let (to_rmcp, events) = futures::channel::mpsc::unbounded();
        let posted = |response| Posted { request, response, is_in_session: session_id.is_some(), to_rmcp };
        let Some(mut caller) = caller else {
            let response = sending.await.map_err(keep)?;
            let new_session = header(response.headers(), SESSION_HEADER).map(String::from);
            posted(response).read(&self.endpoint.transport, &mut Received::default()).await.map_err(keep)?;
            return Ok(StreamableHttpPostResponse::Sse(events.boxed(), new_session));
        };
        let response = tokio::select! {
            response = sending => response,
            () = caller.closed() => return Err(FAILED),
        };
        caller.send(response.map(posted)).map_err(|_| FAILED)?;
        Ok(StreamableHttpPostResponse::Sse(events.boxed(), None))
    }

    async fn delete_session(
        &self,
        _: Arc<str>,
        session_id: Arc<str>,
        _: Option<String>,
        headers: ProtocolHeaders,
    ) -> Result<(), RmcpError> {
        self.endpoint.send(Method::DELETE, Bytes::new(), Some(&session_id), headers).await.map(drop).map_err(|_| FAILED)
    }

    /// An older server may send its `ping` here, and hold a call until it is answered.
    async fn get_stream(
        &self,
        _: Arc<str>,
        session_id: Option<Arc<str>>,
        _: Option<String>,
        _: Option<String>,
        headers: ProtocolHeaders,
    ) -> Result<BoxStream<'static, Result<Sse, SseError>>, RmcpError> {
        let response = self.endpoint.send(Method::GET, Bytes::new(), session_id.as_deref(), headers).await;
        let response = response.map_err(|_| FAILED)?;
        if !response.status().is_success() || Framing::of(response.headers()) != Some(Framing::Sse) {
            return Err(StreamableHttpError::ServerDoesNotSupportSse);
        }
        let events = Events::new(response, Framing::Sse, self.endpoint.transport.reply_cap);
        let next = |mut events: Events| async move {
            let event = events.next().await.ok()??;
            Some((Ok(Sse::default().data(event.data)), events))
        };
        Ok(stream::unfold(events, next).boxed())
    }
}

pub struct Remote {
    endpoint: Arc<Endpoint>,
    negotiation: Negotiation,
    service: tokio::sync::Mutex<Option<Arc<Service>>>,
}

impl Remote {
    /// `arguments` is what the config has its calls send, with any variables in it.
    pub fn new(server: &McpServer, url: &str, arguments: &Value, transport: &Arc<Transport>) -> Result<Self, Failure> {
        let environment = &transport.environment;
        let mut headers = Headers::new(&server.headers, environment)?.render(&Scope::default())?;
        set_header(&mut headers, "content-type", "application/json")?;
        set_header(&mut headers, "accept", "application/json, text/event-stream")?;
        let filled_url = parse_url(&Template::fixed(url, environment)?)?;
        let endpoint = Endpoint {
            transport: transport.clone(),
            blank: Outgoing { method: Method::POST, url: filled_url, headers, body: Bytes::new() },
            auth: Authenticator::new(server.auth.as_ref(), url, environment)?,
            sent_variables: SentVariables::named_in(&json!([url, server.headers, arguments])),
            jar: Mutex::default(),
        };
        Ok(Self { endpoint: endpoint.into(), negotiation: Negotiation::default(), service: None.into() })
    }

    pub fn auth(&self) -> &Authenticator {
        &self.endpoint.auth
    }

    async fn connect(&self, lifecycle: ClientLifecycleMode) -> Result<Service, Failure> {
        let http = Http { endpoint: self.endpoint.clone(), failure: Arc::default() };
        // The run's limits decide how many calls are under way, and each is debited before it is sent again.
        let mut config = StreamableHttpClientTransportConfig::default().max_concurrent_requests(usize::MAX);
        config.reinit_on_expired_session = false;
        let opened = service::serve(StreamableHttpClientTransport::with_client(http.clone(), config), lifecycle).await;
        opened
            .map(|service| self.negotiation.note(service))
            .map_err(|vague| http.failure.lock().take().unwrap_or(vague))
    }

    async fn service(&self) -> Result<Arc<Service>, Failure> {
        let mut kept = self.service.lock().await;
        if let Some(service) = kept.as_ref().filter(|service| !service.is_transport_closed()) {
            return Ok(service.clone());
        }
        let service = Box::pin(self.negotiation.open(|lifecycle| self.connect(lifecycle))).await?;
        Ok(kept.insert(service.into()).clone())
    }

    pub async fn introduction(&self) -> Result<Value, Failure> {
        Ok(service::introduction(&*self.service().await?))
    }

    pub async fn request(&self, method: &str, params: Value, received: &mut Received) -> Result<Value, Failure> {
        let (service, (caller, posted)) = (self.service().await?, oneshot::channel());
        let mut request = service::request(method, params);
        request.extensions_mut().insert(Caller(Arc::new(Some(caller).into())));
        let mut asking = pin!(service.send_request(request));
        let closed = || Failure::transient("the MCP connection was closed");
        let posted = tokio::select! {
            biased;
            Ok(posted) = posted => posted?,
            _ = &mut asking => return Err(closed()),
        };
        let answer = posted.read(&self.endpoint.transport, received).await;
        match &answer {
            // What rmcp learns from a list must be in place for the next request.
            Ok(_) => drop(asking.await),
            Err(failure) if failure.cause == Cause::Amended => {
                self.service.lock().await.take_if(|kept| Arc::ptr_eq(kept, &service));
            }
            Err(_) => {}
        }
        answer
    }
}
