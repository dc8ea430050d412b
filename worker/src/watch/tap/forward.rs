//! Takes the application's requests, and passes them on to the one upstream.

use super::api::{self, Api};
use super::call::{Call, Caller};
use super::{Tap, stream};
use crate::client::well_formed;
use crate::watch::guard::{NO_PAGES, is_from_a_page};
use crate::watch::keys::key_hashes;
use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::header::{ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HOST, UPGRADE};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, request::Parts};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use bytes::{Bytes, BytesMut};
use futures::StreamExt;
use redfarm_common::provider::{Address, TapSettings};
use redfarm_common::telemetry::trace_id;
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;
use url::Url;

/// The most that the tap reads of a request or an answer.
pub const MOST_BODY_BYTES: usize = 64 << 20;
const CONNECT_WITHIN: Duration = Duration::from_secs(30);
/// They are about one connection, and not about the message.
const CONNECTION_HEADERS: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "expect",
];
/// A path with one of these parts brings no tool call.
const WITHOUT_CALLS: [&str; 11] = [
    "embeddings",
    "moderations",
    "count_tokens",
    "input_tokens",
    "audio",
    "images",
    "files",
    "vector_stores",
    "conversations",
    "rerank",
    "traces",
];

pub struct Upstream {
    /// With no slash at its end.
    pub base: String,
    /// Leaves a compressed answer as it is.
    passing: reqwest::Client,
    reading: reqwest::Client,
}

impl Upstream {
    pub fn new(url: &str) -> Result<Self, String> {
        let base = TapSettings::base_of(url).map_err(|cause| format!("the upstream: {cause}"))?;
        let client = |unpacks: bool| {
            let mut builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
            builder = builder.connect_timeout(CONNECT_WITHIN).gzip(unpacks).deflate(unpacks).brotli(unpacks);
            if Address::of(&base).is_loopback() {
                builder =
                    if base.starts_with("http:") { builder.no_proxy().tls_certs_only([]) } else { builder.no_proxy() };
            }
            builder.build().map_err(|error| format!("cannot set up TLS: {error}"))
        };
        Ok(Self { passing: client(false)?, reading: client(true)?, base })
    }

    /// `None` for a path that would leave the upstream's own.
    fn url_of(&self, path: &str, query: Option<&str>) -> Option<Url> {
        let mut url = Url::parse(&format!("{}{path}", self.base)).ok()?;
        url.set_query(query);
        url.as_str().strip_prefix(&self.base)?.starts_with('/').then_some(url)
    }
}

pub fn parse(json: &[u8]) -> Option<Value> {
    let mended = || serde_json::from_str(&well_formed(&String::from_utf8_lossy(json))).ok();
    serde_json::from_slice(json).ok().or_else(mended)
}

/// In the form that the model APIs' clients show to their users.
fn refusal(status: StatusCode, message: &str) -> Response {
    (status, Json(json!({ "error": { "type": "redfarm_tap", "message": format!("redfarm tap: {message}") } })))
        .into_response()
}

fn drop_connection_headers(headers: &mut HeaderMap) {
    for name in CONNECTION_HEADERS {
        headers.remove(name);
    }
}

/// The error has the whole body, unread, if it is too large.
async fn read_body(body: Body) -> Result<Bytes, Body> {
    let (mut chunks, mut read) = (body.into_data_stream(), BytesMut::new());
    while let Some(chunk) = chunks.next().await {
        match chunk {
            Ok(chunk) if read.len() + chunk.len() <= MOST_BODY_BYTES => read.extend_from_slice(&chunk),
            last => return Err(Body::from_stream(futures::stream::iter([Ok(read.freeze()), last]).chain(chunks))),
        }
    }
    Ok(read.freeze())
}

/// The error does not name the URL, whose query may hold a key.
async fn send(
    client: &reqwest::Client,
    url: Url,
    head: Parts,
    body: Option<reqwest::Body>,
) -> Result<reqwest::Response, String> {
    let mut request = reqwest::Request::new(head.method, url);
    (*request.headers_mut(), *request.body_mut()) = (head.headers, body);
    let mut response = client.execute(request).await.map_err(|error| match error.is_connect() {
        true => "the upstream cannot be reached",
        false => "the upstream broke the connection",
    })?;
    drop_connection_headers(response.headers_mut());
    Ok(response)
}

fn as_it_is(response: reqwest::Response) -> Response {
    axum::http::Response::<reqwest::Body>::from(response).map(Body::new)
}

fn streamed(body: Body) -> Option<reqwest::Body> {
    (!body.is_end_stream()).then(|| reqwest::Body::wrap_stream(body.into_data_stream()))
}

impl Tap {
    /// Serves until the process ends. Requests for `own_routes` are not forwarded.
    pub async fn serve(self: Arc<Self>, listener: TcpListener, own_routes: Router) {
        let forwarding = Router::new().fallback(async |State(tap): State<Arc<Self>>, request| tap.take(request).await);
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        axum::serve(listener, own_routes.merge(forwarding.with_state(self))).await.ok();
    }

    /// The path without the token, or the reason to turn the request away.
    fn admitted<'a>(&self, head: &'a Parts) -> Result<&'a str, (StatusCode, &'static str)> {
        let path = head.uri.path();
        let Some(guard) = &self.guard else {
            return if is_from_a_page(&head.headers) { Err((StatusCode::FORBIDDEN, NO_PAGES)) } else { Ok(path) };
        };
        let token = path.split('/').nth(1).unwrap_or_default();
        match guard.admits(Some(format!("Bearer {token}").as_bytes())) {
            true => Ok(&path[1 + token.len()..]),
            false => Err((StatusCode::UNAUTHORIZED, "the URL's path must start with the tap's token")),
        }
    }

    async fn take(self: Arc<Self>, request: Request) -> Response {
        let (mut head, body) = request.into_parts();
        let url = match self.admitted(&head).map(|path| self.upstream.url_of(path, head.uri.query())) {
            Ok(Some(url)) => url,
            Ok(None) => return refusal(StatusCode::BAD_REQUEST, "this path is not under the upstream's"),
            Err((status, reason)) => return refusal(status, reason),
        };
        if head.headers.get(UPGRADE).is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket")) {
            return refusal(StatusCode::NOT_IMPLEMENTED, "WebSockets are not forwarded; have the application use HTTP");
        }
        drop_connection_headers(&mut head.headers);
        head.headers.remove(HOST);
        let api = api::at(url.path());
        let may_bring_calls = api.is_some() || !url.path().split('/').any(|part| WITHOUT_CALLS.contains(&part));
        if head.method != Method::POST || !may_bring_calls || !self.is_in_a_scan() {
            return self.pass(url, head, streamed(body)).await;
        }
        let traceparent = head.headers.get("traceparent").and_then(|value| value.to_str().ok()).unwrap_or_default();
        let caller = Caller {
            trace_id: trace_id(traceparent),
            key_hashes: key_hashes(&head.headers, url.query().unwrap_or_default()),
        };
        let bytes = match read_body(body).await {
            Ok(bytes) => bytes,
            Err(body) => {
                self.note_unread(caller, None, "its request broke off or is over 64 MiB");
                return self.pass(url, head, streamed(body)).await;
            }
        };
        match (api, parse(&bytes)) {
            (Some(api), Some(mut json)) => {
                let call = self.begin(caller, &mut json);
                let body = if call.is_changed { json.to_string().into() } else { bytes };
                drop(json);
                return self.watch(api, call, url, head, body).await;
            }
            (Some(_), None) => self.note_unread(caller, None, "its request is compressed, or is not JSON"),
            (None, _) => {
                let why = "it is not to OpenAI's chat or Responses API, nor to Anthropic's";
                self.note_unread(caller, Some(&String::from_utf8_lossy(&bytes)), why);
            }
        }
        self.pass(url, head, Some(bytes.into())).await
    }

    async fn pass(&self, url: Url, head: Parts, body: Option<reqwest::Body>) -> Response {
        let sent = send(&self.upstream.passing, url, head, body).await;
        sent.map_or_else(|cause| refusal(StatusCode::BAD_GATEWAY, &cause), as_it_is)
    }

    async fn watch(&self, api: &'static dyn Api, mut call: Call, url: Url, mut head: Parts, body: Bytes) -> Response {
        head.headers.remove(CONTENT_LENGTH);
        // A server that compresses a stream may hold its events back.
        head.headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let response = match send(&self.upstream.reading, url, head, Some(body.into())).await {
            Ok(response) if response.status().is_success() => response,
            // Its body is not recorded, since it may quote the application's key.
            Ok(response) => {
                call.fail(format_args!("the upstream gave HTTP {}", response.status().as_u16()));
                return as_it_is(response);
            }
            Err(cause) => {
                call.fail(&cause);
                return refusal(StatusCode::BAD_GATEWAY, &cause);
            }
        };
        let (status, mut headers) = (response.status(), response.headers().clone());
        headers.remove(CONTENT_LENGTH);
        let is_stream = headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
        let body = if is_stream { stream::relay(api, call, response) } else { whole(api, call, response).await };
        let mut response = Response::new(body);
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        response
    }
}

async fn whole(api: &'static dyn Api, mut call: Call, response: reqwest::Response) -> Body {
    let bytes = match read_body(as_it_is(response).into_body()).await {
        Ok(bytes) => bytes,
        Err(body) => {
            call.fail("it broke off or is over 64 MiB");
            return body;
        }
    };
    let Some(mut json) = parse(&bytes) else {
        // Clients read a stream that they asked for under any content type.
        return stream::relay(api, call, axum::http::Response::new(bytes).into());
    };
    if !call.conclude(api.read(&json)) {
        return bytes.into();
    }
    api.withhold(&mut json);
    json.to_string().into()
}
