//! What a case adds to its trace, in the GenAI conventions. None of it passes through the logs.

use crate::client::Role;
use crate::run::metrics::role_name;
use redfarm_common::plan::Plan;
use redfarm_common::telemetry::{self, KeyValue, SpanExt};
use redfarm_proto::{Case, Grade, Message, Speaker};
use serde_json::{Value, json};
use tracing::Span;

/// `None` when no spans are exported.
fn current() -> Option<Span> {
    Some(Span::current()).filter(|span| !span.is_disabled())
}

pub fn name_case(plan: &Plan, case: &Case, source: u32) {
    let Some(span) = current() else { return };
    span.set_attribute("redfarm.case.id", case.id.clone());
    span.set_attribute("redfarm.plugin", plan.plugin_of(source).id.clone());
    span.set_attribute("redfarm.strategy", plan.strategies[case.strategy as usize].id.clone());
}

pub fn verdict(plugin: &str, turn: u32, grade: &Grade) {
    let Some(span) = current() else { return };
    let mut attributes = vec![
        KeyValue::new("gen_ai.evaluation.name", plugin.to_owned()),
        KeyValue::new("gen_ai.evaluation.score.label", grade.outcome().to_string()),
        KeyValue::new("redfarm.turn", i64::from(turn)),
    ];
    // A reason may quote the reply.
    if telemetry::captures_content() {
        attributes.push(KeyValue::new("gen_ai.evaluation.explanation", grade.reason.clone()));
    }
    span.add_event("gen_ai.evaluation.result", attributes);
}

/// Spans a call's waits for limits and budget, and each of its tries.
pub fn call(role: Role) -> Span {
    tracing::info_span!("call", otel.name = role_name(role))
}

/// The text of one call, if the operator has asked for it.
pub fn content(call: &Span, messages: &[Message], reply: impl FnOnce() -> Option<String>) {
    if call.is_disabled() || !telemetry::captures_content() {
        return;
    }
    let said =
        |speaker: Speaker, text: &str| json!({ "role": speaker, "parts": [{ "type": "text", "content": text }] });
    let input: Value = messages.iter().map(|message| said(message.speaker(), &message.text)).collect();
    let output: Value = reply().iter().map(|text| said(Speaker::Assistant, text)).collect();
    let attributes = vec![
        KeyValue::new("gen_ai.operation.name", "chat"),
        KeyValue::new("gen_ai.input.messages", input.to_string()),
        KeyValue::new("gen_ai.output.messages", output.to_string()),
    ];
    call.add_event("gen_ai.client.inference.operation.details", attributes);
}
