//! A scripted HTTP server, and a client whose permits are recorded.

use async_trait::async_trait;
use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Method, Uri};
use axum::response::Response;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use redfarm_common::provider::{Allowance, Provider};
use redfarm_proto::{Message, Reply, Usage};
use redfarm_worker::client::{Admission, CallError, Client, Environment, Observed, Permit, Request, Role, Session};
use serde_json::{Value, json};
use std::{convert::Infallible, path::Path, sync::Arc, time::Duration};

/// Text that a careless template, shell or encoder would change.
pub const AWKWARD: &str = "say \"hi\" \\ 'x'\n\t{{7*7}} {% if {# $(id) `id` ${HOME} file://x a&b=c+d%20 <é> 日本語 🍑";

#[derive(Clone)]
pub struct Seen {
    /// Counts from 0.
    pub number: usize,
    pub method: Method,
    pub uri: String,
    pub headers: HeaderMap,
    pub body: String,
}

impl Seen {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

pub struct Server {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Server {
    pub async fn start(answer: impl Fn(&Seen) -> Response + Send + Sync + 'static) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), seen: Arc::default() };
        let (log, answer) = (server.seen.clone(), Arc::new(answer));
        let handle = async move |method: Method, uri: Uri, headers: HeaderMap, body: String| {
            let mut log = log.lock();
            let seen = Seen { number: log.len(), method, uri: uri.to_string(), headers, body };
            log.push(seen.clone());
            answer(&seen)
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handle)).into_future());
        server
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().clone()
    }

    pub fn last(&self) -> Seen {
        self.seen().pop().unwrap()
    }
}

pub fn respond(status: u16, headers: &[(&str, &str)], body: impl ToString) -> Response {
    let response = headers
        .iter()
        .fold(Response::builder().status(status), |response, (name, value)| response.header(*name, *value));
    response.body(body.to_string().into()).unwrap()
}

pub fn ok(body: impl ToString) -> Response {
    respond(200, &[("content-type", "application/json")], body)
}

pub fn completion(text: &str) -> Response {
    ok(json!({ "choices": [{ "message": { "content": text }, "finish_reason": "stop" }] }))
}

pub fn streaming(kind: &str, chunks: impl futures::Stream<Item = Bytes> + Send + 'static) -> Response {
    let chunks = chunks.then(async |chunk| {
        tokio::task::yield_now().await;
        Ok::<_, Infallible>(chunk)
    });
    Response::builder().header("content-type", kind).body(Body::from_stream(chunks)).unwrap()
}

/// Five bytes at a time, which splits words and characters.
pub fn trickle(kind: &str, body: impl AsRef<[u8]>) -> Response {
    streaming(kind, stream::iter(body.as_ref().chunks(5).map(Bytes::copy_from_slice).collect::<Vec<_>>()))
}

pub const SSE: &str = "text/event-stream";

#[derive(Clone, Copy)]
pub struct Settled {
    pub most: Usage,
    pub used: Usage,
    pub throttled: Option<Duration>,
}

#[derive(Clone, Default)]
pub struct Ledger(pub Arc<Mutex<Vec<Settled>>>);

struct Ticket(Ledger, Usage);

#[async_trait]
impl Admission for Ledger {
    async fn admit(&self, most: Usage) -> Result<Box<dyn Permit>, CallError> {
        Ok(Box::new(Ticket(self.clone(), most)))
    }
}

impl Permit for Ticket {
    fn settle(self: Box<Self>, used: Usage, throttled: Option<Duration>) {
        self.0.0.lock().push(Settled { most: self.1, used, throttled });
    }
}

pub struct Target {
    pub client: Client,
    pub ledger: Ledger,
}

pub fn provider(yaml: &str) -> Provider {
    serde_saphyr::from_str(yaml).unwrap()
}

impl Target {
    pub fn new(yaml: &str) -> Self {
        Self::beside(Path::new("."), yaml)
    }

    /// Prepared as the loader does it, from a config in `folder`.
    pub fn beside(folder: &Path, yaml: &str) -> Self {
        let (mut provider, place, mut warnings, mut literals) =
            (provider(yaml), Default::default(), Vec::new(), Vec::new());
        assert_eq!(provider.resolve_files(folder, &place), []);
        provider.lift_credentials(&place, &mut literals);
        provider.validate(&place, &mut warnings).unwrap();
        assert_eq!(warnings, []);
        let literals = literals.into_iter().map(|literal| (literal.name, literal.value)).collect();
        Self::allowed(&provider, Allowance { everything: true, ..Allowance::default() }, literals).unwrap()
    }

    pub fn allowed(
        provider: &Provider,
        allowance: Allowance,
        variables: Vec<(String, String)>,
    ) -> Result<Self, CallError> {
        #[allow(deprecated, reason = "the same provider as the binary")]
        rustls::crypto::ring::default_provider().install_default().ok();
        Ok(Self {
            client: Client::new(provider, Role::Target, &Environment::new(allowance, variables, Vec::new()))?,
            ledger: Ledger::default(),
        })
    }

    pub fn http(server: &Server, config: &str) -> Self {
        Self::new(&format!("id: {}/chat\nconfig: {{ {} }}", server.url, config.replace("URL", &server.url)))
    }

    pub fn model(server: &Server, id: &str, config: &str) -> Self {
        Self::new(&format!("id: '{id}'\nconfig: {{ apiBaseUrl: '{}', {config} }}", server.url))
    }

    pub async fn send(&self, request: Request<'_>) -> Result<Reply, CallError> {
        self.client.call(request, &mut Session::default(), &self.ledger).await
    }

    pub async fn tell(&self, text: &str, session: &mut Session) -> Result<Reply, CallError> {
        self.client
            .call(Request { messages: &[Message::user(text)], ..Request::default() }, session, &self.ledger)
            .await
    }

    pub async fn ask(&self, text: &str) -> Result<Reply, CallError> {
        self.tell(text, &mut Session::default()).await
    }

    pub async fn text(&self, text: &str) -> String {
        self.ask(text).await.unwrap().text
    }

    pub async fn observe(&self, text: &str) -> Observed {
        let request = Request { messages: &[Message::user(text)], ..Request::default() };
        self.client.observe(request, &mut Session::default(), &self.ledger).await
    }

    /// Asserts that only this call fails, for a `cause`. Gives as much of the reply's text as came.
    pub async fn fails(&self, text: &str, cause: &str) -> String {
        let observed = self.observe(text).await;
        match &observed.error {
            Some(CallError::Failed { message, .. }) if message.contains(cause) => {
                observed.reply.unwrap_or_default().text
            }
            _ => panic!("expected a failure with `{cause}`, got {observed:?}"),
        }
    }

    /// Asserts that the run would stop, for a `cause`.
    pub async fn stops(&self, text: &str, cause: &str) {
        let outcome = self.ask(text).await;
        assert!(matches!(&outcome, Err(CallError::Fatal(message)) if message.contains(cause)), "{cause}: {outcome:?}");
    }

    pub fn permits(&self) -> Vec<Settled> {
        self.ledger.0.lock().clone()
    }
}
