//! The keys for receiving a target's OpenTelemetry spans, which are promptfoo's.

use crate::reading::{Fault, Place, Strings, strings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A second more than OpenTelemetry's SDKs keep a span before they export it.
const USUAL_DELAY_MS: u64 = 6_000;
/// What a trace gets beyond its delay.
const USUAL_PATIENCE_MS: u64 = 24_000;
const MOST_WAIT_MS: u64 = 600_000;
const USUAL_HTTP_PORT: u16 = 4318;
const USUAL_GRPC_PORT: u16 = 4317;

/// Receives the targets' spans, and grades the tool calls in them.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct TracingKeys {
    enabled: bool,
    otlp: Otlp,
    /// The least time, in milliseconds, that spans are waited for after a reply. The default is 6000.
    query_delay: Option<u64>,
    /// The most. The default is 24000 more than `queryDelay`.
    timeout_ms: Option<u64>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Otlp {
    /// JSON and protobuf, at `/v1/traces`. The default port is 4318.
    http: Endpoint,
    /// Off unless it is given. The default port is 4317.
    grpc: Option<Endpoint>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Endpoint {
    enabled: Option<bool>,
    /// The default is 127.0.0.1.
    host: Option<String>,
    port: Option<u16>,
    /// An attribute whose name holds one of these is not read.
    redact_attributes: Strings,
}

/// Gives the judge and the attacker model an outline of each turn's trace.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Outline {
    enabled: bool,
    /// The two read one view of a turn, so `false` for either leaves the outline out.
    include_in_attack: bool,
    include_in_grading: bool,
    /// Also lists internal spans that are not about a model, a tool or a guardrail.
    pub include_internal_spans: bool,
    pub max_spans: usize,
    pub max_depth: usize,
    /// Lists only spans whose name holds one of these, in which `*` stands for anything.
    #[serde(deserialize_with = "strings")]
    #[schemars(with = "Strings")]
    pub span_filter: Vec<String>,
}

impl Default for Outline {
    fn default() -> Self {
        Self {
            enabled: false,
            include_in_attack: true,
            include_in_grading: true,
            include_internal_spans: false,
            max_spans: 50,
            max_depth: 5,
            span_filter: Vec::new(),
        }
    }
}

/// What those keys come to, if tracing is enabled.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tracing {
    /// HOST:PORT, for each protocol that is on.
    pub http: Option<String>,
    pub grpc: Option<String>,
    /// The least and the most that a trace is waited for after a reply.
    pub delay_ms: u64,
    pub timeout_ms: u64,
    /// In lower case.
    pub unread_attributes: Vec<String>,
    pub outline: Option<Outline>,
}

impl Endpoint {
    fn address(&self, usual_port: u16) -> Option<String> {
        let (host, port) = (self.host.as_deref().unwrap_or("127.0.0.1"), self.port.unwrap_or(usual_port));
        let is_bare_ipv6 = host.contains(':') && !host.starts_with('[');
        let address = if is_bare_ipv6 { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
        (self.enabled != Some(false)).then_some(address)
    }
}

impl TracingKeys {
    pub(crate) fn settle(&self, outline: &Outline, warnings: &mut Vec<Fault>) -> Result<Option<Tracing>, Fault> {
        if !self.enabled {
            if outline.enabled {
                warnings.push(Place::of("redteam.tracing").fault("no spans are received without `tracing.enabled`"));
            }
            return Ok(None);
        }
        let Otlp { http, grpc } = &self.otlp;
        let delay_ms = self.query_delay.unwrap_or(USUAL_DELAY_MS);
        let unread = grpc.iter().chain([http]).flat_map(|endpoint| endpoint.redact_attributes.iter());
        let is_outlined = outline.enabled && outline.include_in_attack && outline.include_in_grading;
        let tracing = Tracing {
            http: http.address(USUAL_HTTP_PORT),
            grpc: grpc.as_ref().and_then(|grpc| grpc.address(USUAL_GRPC_PORT)),
            delay_ms,
            timeout_ms: self.timeout_ms.unwrap_or(delay_ms.saturating_add(USUAL_PATIENCE_MS)),
            unread_attributes: unread.map(|name| name.to_lowercase()).collect(),
            outline: is_outlined.then(|| outline.clone()),
        };
        if tracing.http.is_none() && tracing.grpc.is_none() {
            return Err(Place::of("tracing.otlp").fault("neither `http` nor `grpc` is enabled, so no span could come"));
        }
        if delay_ms > tracing.timeout_ms || tracing.timeout_ms > MOST_WAIT_MS {
            let problem = format!("`queryDelay` must be at most `timeoutMs`, and that at most {MOST_WAIT_MS}");
            return Err(Place::of("tracing").fault(problem));
        }
        Ok(Some(tracing))
    }
}
