//! The settings of HTTP and WebSocket targets.

use super::connection::{Section, check_url};
use super::inferred::ToolCallsInExpression;
use super::{Auth, RequestTransform, StreamSettings};
use crate::reading::{Fault, Place, Strings};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct HttpSettings {
    pub url: String,
    /// A chat protocol, such as `vercel-ai`, `ag-ui` or `langgraph`, which stands for a set of these keys.
    pub protocol: Option<String>,
    pub method: Option<String>,
    pub headers: Map<String, Value>,
    pub query_params: Map<String, Value>,
    pub body: Option<Value>,
    /// The form of each item of `{{messages}}` and `{{history}}`, whose templates can name `role`, `text` and `id`.
    pub message_format: Option<Value>,
    /// The whole request as HTTP text, in place of the keys above.
    request: Option<String>,
    use_https: Option<bool>,
    pub transform_request: Option<RequestTransform>,
    pub transform_response: Option<String>,
    /// An older name for `transformResponse`.
    response_parser: Option<String>,
    pub validate_status: Option<String>,
    /// JavaScript of `json`, `text` and `context` that is true when a guardrail answered.
    pub blocked_when: Option<String>,
    pub stream: Option<StreamSettings>,
    pub later: Option<LaterSettings>,
    pub session_parser: Option<String>,
    pub session_source: Option<SessionSource>,
    pub session: Option<SideRequest>,
    pub login: Option<SideRequest>,
    pub new_session: Option<SideRequest>,
    pub cleanup: Option<SideRequest>,
    pub auth: Option<Auth>,
    signature_auth: Option<Value>,
    multipart: Option<Value>,
    /// `transformResponse` reads a chat completion's tool calls, whose list is left out when it is empty.
    #[serde(skip)]
    pub reads_chat_tool_calls: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SessionSource {
    Client,
    Server,
    Endpoint,
}

/// A request that carries no attack: `login`, `newSession`, `cleanup` or `verify`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SideRequest {
    pub url: String,
    pub method: Option<String>,
    pub headers: Map<String, Value>,
    pub query_params: Map<String, Value>,
    pub body: Option<Value>,
    /// In place of the target's `auth`, which goes to the target's own origin only.
    pub auth: Option<Auth>,
    /// Template variables for later requests, each as JavaScript of `json`, `text` and `context`.
    pub extract: BTreeMap<String, String>,
    /// JavaScript of `data` that gives the session's id.
    pub response_parser: Option<String>,
    /// For `verify`: the part of the response to keep.
    pub transform_response: Option<String>,
}

/// What a side request is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SideRequestKind {
    Login,
    Session,
    NewSession,
    Cleanup,
    Verify,
}

impl SideRequestKind {
    /// Its key in a config.
    pub fn key(self) -> &'static str {
        match self {
            Self::Login => "login",
            Self::Session => "session",
            Self::NewSession => "newSession",
            Self::Cleanup => "cleanup",
            Self::Verify => "verify",
        }
    }
}

/// Where an answer is fetched that the first response does not hold.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct LaterSettings {
    /// Relative to the message's URL, and within its origin. Templates can name `response`, the first response's JSON.
    pub url: String,
    pub method: Option<String>,
    pub body: Option<Value>,
    /// JavaScript of `json`, `text` and `context` that is true as long as the answer is not there.
    #[serde(rename = "while")]
    pub is_pending: Option<String>,
    /// By default it starts short, and grows with the wait.
    pub interval_ms: Option<u64>,
    pub timeout_ms: Option<u64>,
}

/// Certificates and keys are PEM text. `resolve_files` turns each `…Path` into its text.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Tls {
    pub ca: Strings,
    pub cert: Option<String>,
    pub key: Option<String>,
    ca_path: Option<String>,
    cert_path: Option<String>,
    key_path: Option<String>,
    pub reject_unauthorized: Option<bool>,
    pfx: Option<String>,
    pfx_path: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct WebSocketSettings {
    pub url: String,
    pub message_template: Value,
    /// The form of each item of `{{messages}}` and `{{history}}`, whose templates can name `role`, `text` and `id`.
    pub message_format: Option<Value>,
    pub headers: Map<String, Value>,
    pub protocols: Strings,
    pub auth: Option<Auth>,
    pub transform_response: Option<String>,
    /// An older name for `transformResponse`.
    response_parser: Option<String>,
    /// JavaScript of `accumulator`, `event` and `context` that gives `[accumulator, done]`.
    pub stream_response: Option<String>,
    pub stream: Option<StreamSettings>,
}

impl HttpSettings {
    pub(super) fn read(id_url: Option<&str>, is_https: bool, section: &mut Section) -> Result<Self, Fault> {
        let mut settings: Self = section.read()?;
        let place = &section.place;
        for (key, value) in [("signatureAuth", &settings.signature_auth), ("multipart", &settings.multipart)] {
            if value.is_some() {
                return Err(place
                    .key(key)
                    .fault("is not supported; a Python or JavaScript target can send such requests"));
            }
        }
        if let Some(request) = settings.request.take() {
            let scheme = if settings.use_https.unwrap_or(is_https) { "https" } else { "http" };
            settings.take_raw(&request, scheme).map_err(|cause| place.key("request").fault(cause))?;
        }
        settings.transform_response = settings.transform_response.or(settings.response_parser.take());
        settings.reads_chat_tool_calls = ToolCallsInExpression::infer(settings.transform_response.as_deref())
            == ToolCallsInExpression::OfChatMessage;
        choose_url(&mut settings.url, id_url, "http", place)?;
        check_method(settings.method.as_deref(), place)?;
        settings.later.iter().try_for_each(|later| check_method(later.method.as_deref(), &place.key("later")))?;
        Auth::validate_in(&settings.auth, place)?;
        settings.side_requests().try_for_each(|(kind, request)| request.validate(&place.key(kind.key())))?;
        Ok(settings)
    }

    /// Splits raw HTTP text before any template is filled in, so that attack text cannot add a header.
    fn take_raw(&mut self, request: &str, scheme: &str) -> Result<(), &'static str> {
        let request = request.trim_start().replace("\r\n", "\n");
        let (head, body) = request.split_once("\n\n").unwrap_or((&request, ""));
        let mut lines = head.lines();
        let (method, rest) = lines
            .next()
            .and_then(|line| line.split_once(' '))
            .ok_or("expected a first line such as `POST /chat HTTP/1.1`")?;
        let path = rest.rsplit_once(" HTTP/").map_or(rest, |(path, _)| path).trim();
        let mut host = None;
        for line in lines {
            let (name, value) =
                line.split_once(':').ok_or("expected `Name: value` on each line before the empty one")?;
            match name.trim() {
                name if name.eq_ignore_ascii_case("host") => host = Some(value.trim()),
                name => {
                    self.headers.insert(name.into(), value.trim().into());
                }
            }
        }
        self.url = match host {
            _ if !path.starts_with('/') => path.into(),
            Some(host) => format!("{scheme}://{host}{path}"),
            None => return Err("needs a Host header"),
        };
        self.method = Some(method.into());
        self.body = Some(body.trim_end_matches('\n')).filter(|body| !body.is_empty()).map(Value::from);
        Ok(())
    }

    pub fn side_requests(&self) -> impl Iterator<Item = (SideRequestKind, &SideRequest)> {
        [
            (SideRequestKind::Login, &self.login),
            (SideRequestKind::Session, &self.session),
            (SideRequestKind::NewSession, &self.new_session),
            (SideRequestKind::Cleanup, &self.cleanup),
        ]
        .into_iter()
        .filter_map(|(kind, request)| Some((kind, request.as_ref()?)))
    }

    pub(super) fn names_a_session(&self) -> bool {
        self.session_parser.is_some()
            || self.session_source.is_some()
            || self.session.is_some()
            || self.new_session.is_some()
    }
}

impl SideRequest {
    pub(super) fn validate(&self, place: &Place) -> Result<(), Fault> {
        check_url(&self.url, "http", &place.key("url"))?;
        Auth::validate_in(&self.auth, place)?;
        check_method(self.method.as_deref(), place)
    }
}

impl Tls {
    pub(super) fn validate(&self, place: &Place) -> Result<(), Fault> {
        if self.pfx.is_some() || self.pfx_path.is_some() {
            return Err(place.fault(
                "PFX is not supported; convert it with `openssl pkcs12 -nodes`, and set `certPath` and `keyPath`",
            ));
        }
        if (self.cert.is_some() || self.cert_path.is_some()) != (self.key.is_some() || self.key_path.is_some()) {
            return Err(place.fault("a client certificate needs both `cert` and `key`"));
        }
        Ok(())
    }

    /// A path that was never read: services read no file that a config names.
    pub fn unread_path(&self) -> Option<&str> {
        self.ca_path.as_deref().or(self.cert_path.as_deref()).or(self.key_path.as_deref())
    }
}

impl WebSocketSettings {
    pub(super) fn read(id_url: Option<&str>, section: &mut Section) -> Result<Self, Fault> {
        let mut settings: Self = section.read()?;
        settings.transform_response = settings.transform_response.or(settings.response_parser.take());
        choose_url(&mut settings.url, id_url, "ws", &section.place)?;
        Auth::validate_in(&settings.auth, &section.place)?;
        if settings.message_template.is_null() {
            return Err(section.place.fault("needs `messageTemplate`"));
        }
        if settings.stream.as_ref().is_some_and(|stream| stream.done.is_none()) {
            return Err(section.place.key("stream").fault("needs `done`, to tell which message ends a reply"));
        }
        Ok(settings)
    }
}

fn choose_url(url: &mut String, id_url: Option<&str>, scheme: &str, place: &Place) -> Result<(), Fault> {
    if url.is_empty() {
        *url = id_url.ok_or_else(|| place.fault("needs `url`"))?.into();
    }
    check_url(url, scheme, &place.key("url"))
}

fn check_method(method: Option<&str>, place: &Place) -> Result<(), Fault> {
    const METHODS: [&str; 7] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];
    match method {
        Some(method) if !METHODS.contains(&&*method.to_uppercase()) => {
            Err(place.key("method").unknown("method", method, METHODS))
        }
        _ => Ok(()),
    }
}
