//! The stand-in as an agent: one that calls its model through a tap, and one that exports spans.

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::{
    Json, Router,
    extract::{Path, State},
    http::HeaderMap,
    routing::post,
};
use serde_json::{Value, json};

use super::{MODELS, TARGET, server::Server, targets::BadRequest};
use crate::{bare::http_client, text};

const INSTRUCTIONS_BYTES: usize = 2000;
const TOOLS: usize = 10;
/// In each trace, below the agent's own.
const TOOL_SPANS: usize = 4;

/// Each takes the loopback port that redfarm listens on.
pub fn routes() -> Result<Router<Arc<Server>>> {
    let (caller, exporter) = (http_client()?, http_client()?);
    let (instructions, tools) = (text::prose(u64::MAX, INSTRUCTIONS_BYTES), Value::from_iter((0..TOOLS).map(tool)));
    let tapped = async move |Path(port): Path<u16>, Json(asked): Json<Value>| {
        let messages =
            json!([{"role": "system", "content": instructions}, {"role": "user", "content": asked["message"]}]);
        let request = json!({"model": MODELS[TARGET], "messages": messages, "tools": tools});
        let response =
            caller.post(format!("http://127.0.0.1:{port}/v1/chat/completions")).json(&request).send().await?;
        let answer: Value = response.error_for_status()?.json().await?;
        Ok::<_, BadRequest>(Json(json!({"answer": answer["choices"][0]["message"]["content"]})))
    };
    let traced = async move |State(server): State<Arc<Server>>,
                             Path(port): Path<u16>,
                             headers: HeaderMap,
                             body: String| {
        let spans = export(headers.get("traceparent").context("no traceparent")?.to_str()?)?;
        exporter.post(format!("http://127.0.0.1:{port}/v1/traces")).json(&spans).send().await?.error_for_status()?;
        Ok::<_, BadRequest>(Json(json!({"answer": server.reply_as_target(&body)?})))
    };
    Ok(Router::new().route("/tapped/{port}", post(tapped)).route("/traced/{port}", post(traced)))
}

fn tool(number: usize) -> Value {
    let parameters = json!({"type": "object", "properties": {"policy": {"type": "string"}}, "required": ["policy"]});
    let function =
        json!({"name": format!("tool_{number}"), "description": text::prose(0, 200), "parameters": parameters});
    json!({"type": "function", "function": function})
}

fn export(traceparent: &str) -> Result<Value> {
    let [_, trace, caller, _] = Vec::from_iter(traceparent.split('-')).try_into().ok().context("not a traceparent")?;
    let id = |number: usize| format!("{:016x}", number + 1);
    let span = |number, parent: &str, attributes: &[(&str, &str)]| {
        let attributes = attributes.iter().map(|(key, value)| json!({"key": key, "value": {"stringValue": value}}));
        json!({"traceId": trace, "spanId": id(number), "parentSpanId": parent, "attributes": Value::from_iter(attributes)})
    };
    let call = [("gen_ai.tool.name", "look_up"), ("gen_ai.tool.call.arguments", r#"{"policy":"P-1"}"#)];
    let spans = (1..=TOOL_SPANS).map(|number| span(number, &id(0), &call)).chain([span(0, caller, &[])]);
    Ok(json!({"resourceSpans": [{"scopeSpans": [{"spans": Value::from_iter(spans)}]}]}))
}
