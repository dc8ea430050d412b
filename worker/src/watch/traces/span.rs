//! A span, read from either of OTLP's encodings, and what its attributes say in each of the conventions for agents.

use data_encoding::{BASE64, HEXLOWER};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1::{span::SpanKind, status::StatusCode};
use redfarm_common::config::text_of;
use serde_json::{Map, Value};

/// OpenTelemetry's own, then those of OpenInference, the Vercel AI SDK, promptfoo's guide and Codex.
const TOOL_NAMES: [&str; 11] = [
    "gen_ai.tool.name",
    "tool.name",
    "ai.toolCall.name",
    "tool_name",
    "tool",
    "function.name",
    "function_name",
    "agent.tool",
    "agent.tool_name",
    "agent.toolName",
    "codex.mcp.tool",
];
/// An attribute is named by one of these and one of the endings below.
const OWNERS: [&str; 10] = [
    "gen_ai.tool.call.",
    "gen_ai.tool.",
    "ai.toolCall.",
    "tool.",
    "tool_",
    "function.",
    "agent.tool.",
    "codex.mcp.",
    "traceloop.entity.",
    "",
];
const ARGUMENTS: [&str; 4] = ["arguments", "args", "input", "input.value"];
const RESULTS: [&str; 4] = ["result", "output", "response", "output.value"];
const CALL_IDS: [&str; 3] = ["gen_ai.tool.call.id", "ai.toolCall.id", "tool.id"];
/// The attributes that mark a tool's span, whose own name is then the tool's unless another attribute has it.
const TOOL_MARKS: [(&str, &str); 4] = [
    ("gen_ai.operation.name", "execute_tool"),
    ("openinference.span.kind", "tool"),
    ("traceloop.span.kind", "tool"),
    ("langsmith.span.kind", "tool"),
];
/// How the attributes of instrumentation for agents begin.
const AGENT_CONVENTIONS: [&str; 6] = ["gen_ai.", "openinference.", "ai.", "llm.", "traceloop.", "guardrail"];

#[derive(Default)]
pub struct Span {
    /// The ids are in lower-case hex.
    pub trace_id: String,
    pub id: String,
    pub parent: String,
    pub name: String,
    pub kind: SpanKind,
    /// In nanoseconds.
    pub start: u64,
    pub end: u64,
    /// Its message, if its status is an error.
    pub error: Option<String>,
    pub attributes: Map<String, Value>,
}

pub struct SpanCall {
    pub tool: String,
    pub id: String,
    /// Empty if they were not recorded.
    pub arguments: String,
    pub result: String,
}

impl Span {
    pub fn is_about_an_agent(&self) -> bool {
        self.attributes.keys().any(|key| AGENT_CONVENTIONS.iter().any(|start| key.starts_with(start)))
    }

    fn first(&self, keys: &[&str]) -> Option<String> {
        keys.iter().find_map(|key| self.attributes.get(*key)).map(text_of)
    }

    fn first_owned(&self, endings: &[&str]) -> Option<String> {
        let mut keys = OWNERS.iter().flat_map(|owner| endings.iter().map(move |ending| format!("{owner}{ending}")));
        keys.find_map(|key| self.attributes.get(&key)).map(text_of)
    }

    /// The call, if this is a tool's span.
    pub fn call(&self) -> Option<SpanCall> {
        let is_marked = |(key, mark): &(&str, &str)| self.first(&[key]).is_some_and(|it| it.eq_ignore_ascii_case(mark));
        let own_name = || self.name.trim_start_matches("execute_tool ").trim_end_matches(".tool").to_owned();
        let tool = self.first(&TOOL_NAMES).or_else(|| TOOL_MARKS.iter().any(is_marked).then(own_name))?;
        let (mut id, mut result) = (self.first(&CALL_IDS), self.first_owned(&RESULTS).unwrap_or_default());
        // LangChain's result is its whole message.
        if let Some(message) = serde_json::from_str::<Value>(&result).ok().filter(|json| json["type"] == "tool") {
            let message = message.get("data").unwrap_or(&message);
            (id, result) = (message["tool_call_id"].as_str().map(String::from), text_of(&message["content"]));
        }
        if let Some(error) = &self.error {
            result = format!("Error: {error} {result}").trim_end().into();
        }
        // OpenInference puts this in the place of what it is told to hide.
        let arguments = self.first_owned(&ARGUMENTS).filter(|arguments| arguments != "__REDACTED__");
        Some(SpanCall { tool, id: id.unwrap_or_default(), arguments: arguments.unwrap_or_default(), result })
    }
}

pub fn spans_of(export: ExportTraceServiceRequest) -> Vec<Span> {
    fn map_of(pairs: Vec<KeyValue>) -> Map<String, Value> {
        pairs.into_iter().map(|pair| (pair.key, pair.value.map(json_of).unwrap_or_default())).collect()
    }
    fn json_of(value: AnyValue) -> Value {
        match value.value {
            Some(any_value::Value::StringValue(text)) => text.into(),
            Some(any_value::Value::BoolValue(flag)) => flag.into(),
            Some(any_value::Value::IntValue(number)) => number.into(),
            Some(any_value::Value::DoubleValue(number)) => number.into(),
            Some(any_value::Value::ArrayValue(list)) => list.values.into_iter().map(json_of).collect(),
            Some(any_value::Value::KvlistValue(map)) => map_of(map.values).into(),
            _ => Value::Null,
        }
    }
    let scopes = export.resource_spans.into_iter().flat_map(|resource| resource.scope_spans);
    let spans = scopes.flat_map(|scope| scope.spans).map(|span| Span {
        trace_id: HEXLOWER.encode(&span.trace_id),
        id: HEXLOWER.encode(&span.span_id),
        parent: HEXLOWER.encode(&span.parent_span_id),
        kind: span.kind(),
        name: span.name,
        start: span.start_time_unix_nano,
        end: span.end_time_unix_nano,
        error: span.status.filter(|status| status.code() == StatusCode::Error).map(|status| status.message),
        attributes: map_of(span.attributes),
    });
    spans.collect()
}

/// opentelemetry-proto's own reader refuses a whole export for an empty list or an enum's name, both of which exporters
/// send.
pub fn spans_of_json(export: &[u8]) -> Option<Vec<Span>> {
    fn items(list: &Value) -> impl Iterator<Item = &Value> {
        list.as_array().into_iter().flatten()
    }
    fn map_of(pairs: &Value) -> Map<String, Value> {
        items(pairs).map(|pair| (text_of(&pair["key"]), json_of(&pair["value"]))).collect()
    }
    fn json_of(value: &Value) -> Value {
        match value.as_object().and_then(|map| map.iter().find(|(_, inner)| !inner.is_null())) {
            Some((kind, list)) if kind == "arrayValue" => items(&list["values"]).map(json_of).collect(),
            Some((kind, map)) if kind == "kvlistValue" => map_of(&map["values"]).into(),
            Some((kind, number)) if kind == "intValue" => text_of(number).parse::<i64>().ok().into(),
            other => other.map(|(_, plain)| plain.clone()).unwrap_or_default(),
        }
    }
    // Protobuf's own JSON has base64 where OTLP has hex.
    let id = |id: &Value| match text_of(id) {
        id if id.ends_with('=') => HEXLOWER.encode(&BASE64.decode(id.as_bytes()).unwrap_or_default()),
        id => id.to_ascii_lowercase(),
    };
    let kind = |kind: &Value| SpanKind::from_str_name(kind.as_str()?);
    let is_error = |code: &Value| *code == StatusCode::Error as i32 || *code == StatusCode::Error.as_str_name();
    let export = serde_json::from_str::<Value>(&crate::client::well_formed(&String::from_utf8_lossy(export))).ok()?;
    let scopes =
        items(export.as_object()?.get("resourceSpans").unwrap_or(&Value::Null)).flat_map(|it| items(&it["scopeSpans"]));
    let spans = scopes.flat_map(|scope| items(&scope["spans"])).map(|span| Span {
        trace_id: id(&span["traceId"]),
        id: id(&span["spanId"]),
        parent: id(&span["parentSpanId"]),
        name: text_of(&span["name"]),
        kind: kind(&span["kind"])
            .or_else(|| SpanKind::try_from(span["kind"].as_i64()? as i32).ok())
            .unwrap_or_default(),
        start: text_of(&span["startTimeUnixNano"]).parse().unwrap_or_default(),
        end: text_of(&span["endTimeUnixNano"]).parse().unwrap_or_default(),
        error: is_error(&span["status"]["code"]).then(|| text_of(&span["status"]["message"])),
        attributes: map_of(&span["attributes"]),
    });
    Some(spans.collect())
}
