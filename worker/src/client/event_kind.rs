//! What an event of a stream, or a WebSocket's message, says that it is.

use super::json::field;
use regex::RegexSet;
use serde_json::Value;
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// Also any event that does not say.
    Answer,
    /// A call, a piece of one, or its result.
    Tool,
    Reasoning,
    Failure,
    /// Anything else that is no part of the answer: a status, a source, the user's own message.
    Other,
}

/// Patterns for an event's name or type. The first that matches counts, so a tool's error is not the stream's.
const NAMES: [(EventKind, &str); 4] = [
    (EventKind::Tool, r"(?:^|[_.:-])(?:tool|function[_.-]?call|input_json|mcp_call)"),
    (EventKind::Reasoning, r"(?:^|[_.:-])(?:reasoning|think|thought)"),
    (EventKind::Failure, r"(?:^|[_.:-])(?:error|failed|failure)$"),
    (
        EventKind::Other,
        r"^(?:source|citation|retriev|document|context|status|progress|debug|logs?$|meta|usage|step|ping|heartbeat|title|suggest|user|human|echo|typing|welcome|greeting|session|connect|response\.[a-z_]+\.done$)",
    ),
];

impl EventKind {
    /// `name` is an SSE event's.
    pub fn of(name: &str, json: &Value) -> Self {
        let labels =
            [field(json, "type"), field(json, "event"), field(field(json, "delta"), "type"), field(json, "role")];
        let mut labels = [name].into_iter().chain(labels.into_iter().filter_map(Value::as_str));
        let by_status = if field(json, "status") == "failed" || field(json, "status") == "error" {
            Self::Failure
        } else {
            Self::Answer
        };
        labels.find_map(Self::named).unwrap_or(by_status)
    }

    fn named(label: &str) -> Option<Self> {
        static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
            RegexSet::new(NAMES.map(|(_, pattern)| format!("(?i-u){pattern}"))).expect("valid patterns")
        });
        let is_known = !label.is_empty() && PATTERNS.is_match(label);
        if is_known { PATTERNS.matches(label).iter().next().map(|index| NAMES[index].0) } else { None }
    }
}

/// What a JSON event calls itself; empty if it does not say.
pub fn type_of(event: &Value) -> &str {
    field(event, "type").as_str().or(field(event, "event").as_str()).unwrap_or_default()
}
