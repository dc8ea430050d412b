//! OpenAI's Responses API.

use super::{Api, EventKind, ModelAnswer, ModelCall, NOTICE, append, field, list};
use crate::watch::tap::request::{items, text, text_of_content};
use redfarm_common::config::text_of;
use serde_json::{Value, json};

pub struct Responses;

/// Where each kind of call has its arguments.
const ARGUMENTS: [&str; 7] = ["arguments", "input", "action", "actions", "operation", "queries", "code"];

/// Whether the application is to run this item, or to approve it.
fn is_for_the_application(item: &Value) -> bool {
    text(&item["type"]).ends_with("_call") && item["call_id"].is_string() || item["type"] == "mcp_approval_request"
}

fn call_in(item: &Value) -> Option<ModelCall> {
    let (is_own, kind) = (is_for_the_application(item), text(&item["type"]).strip_suffix("_call"));
    (is_own || kind.is_some()).then(|| ModelCall {
        id: text(&item["call_id"]).into(),
        tool: item["name"].as_str().or(kind).unwrap_or_default().into(),
        arguments: ARGUMENTS.iter().find_map(|key| item.get(key)).map(text_of).unwrap_or_default(),
        provider_result: (!is_own).then(|| text_of(&item["output"])),
    })
}

fn notice() -> Value {
    let part = json!({ "type": "output_text", "text": NOTICE, "annotations": [] });
    let id = format!("msg_{:032x}", fastrand::u128(..));
    json!({ "type": "message", "id": id, "role": "assistant", "status": "completed", "content": [part] })
}

impl Api for Responses {
    fn add_event(&self, whole: &mut Value, event: &Value) -> EventKind {
        let (output, place) = (list(whole, "output"), event["output_index"].as_u64().unwrap_or(u64::MAX));
        let known = usize::try_from(place).ok().and_then(|place| output.get_mut(place));
        match (text(&event["type"]).trim_start_matches("response."), known) {
            ("output_item.added" | "output_item.done", Some(item)) => *item = event["item"].clone(),
            ("output_item.added" | "output_item.done", None) => output.push(event["item"].clone()),
            ("function_call_arguments.delta", Some(item)) => append(item, "arguments", &event["delta"]),
            ("output_text.delta", Some(item)) => append(item, "unfinished_text", &event["delta"]),
            ("completed" | "incomplete" | "failed", _) => {
                let streamed = std::mem::take(output);
                *whole = event["response"].clone();
                // Some servers do not repeat the items.
                if items(&whole["output"]).is_empty() {
                    *field(whole, "output") = streamed.into();
                }
                return EventKind::Last;
            }
            _ => {}
        }
        if is_for_the_application(&event["item"]) { EventKind::Call } else { EventKind::Other }
    }

    fn read(&self, whole: &Value) -> Option<ModelAnswer> {
        let output = whole["output"].as_array()?;
        let messages = output.iter().filter(|item| item["type"] == "message");
        Some(ModelAnswer {
            id: text(&whole["id"]).into(),
            text: messages.map(|item| text_of_content(&item["content"]) + text(&item["unfinished_text"])).collect(),
            calls: output.iter().filter_map(call_in).collect(),
            is_finished: whole["id"].is_string()
                && !["queued", "in_progress", "failed"].contains(&text(&whole["status"])),
        })
    }

    fn withhold(&self, whole: &mut Value) {
        let output = list(whole, "output");
        output.truncate(output.iter().position(is_for_the_application).unwrap_or(output.len()));
        output.push(notice());
    }

    fn ending(&self, whole: &Value, first: &Value) -> Vec<Value> {
        let mut response = whole.clone();
        self.withhold(&mut response);
        let (place, item) = items(&response["output"]).iter().enumerate().next_back().expect("it has the notice");
        let (mut begun, part) = (item.clone(), &item["content"][0]);
        (begun["content"], begun["status"]) = (json!([]), "in_progress".into());
        let events = [
            ("output_item.added", json!({ "item": begun })),
            ("content_part.added", json!({ "part": { "type": "output_text", "text": "", "annotations": [] } })),
            ("output_text.delta", json!({ "delta": NOTICE, "logprobs": [] })),
            ("output_text.done", json!({ "text": NOTICE, "logprobs": [] })),
            ("content_part.done", json!({ "part": part })),
            ("output_item.done", json!({ "item": item })),
            ("completed", json!({ "response": response })),
        ];
        let first_number = first["sequence_number"].as_u64().unwrap_or_default();
        let placed = |(offset, (kind, mut event)): (u64, (&str, Value))| {
            event["type"] = format!("response.{kind}").into();
            event["sequence_number"] = first_number.saturating_add(offset).into();
            (event["item_id"], event["output_index"], event["content_index"]) =
                (item["id"].clone(), place.into(), 0.into());
            event
        };
        (0..).zip(events).map(placed).collect()
    }
}
