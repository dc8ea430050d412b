//! Anthropic's Messages API.

use super::{Api, EventKind, ModelAnswer, ModelCall, NOTICE, append, field, item_for, list};
use crate::watch::tap::request::{items, text, text_of_content};
use redfarm_common::config::text_of;
use serde_json::{Value, json};

pub struct Anthropic;

impl Api for Anthropic {
    fn add_event(&self, whole: &mut Value, event: &Value) -> EventKind {
        match text(&event["type"]) {
            "message_start" => *whole = event["message"].clone(),
            "content_block_start" => {
                let mut block = event["content_block"].clone();
                *field(&mut block, "index") = event["index"].clone();
                list(whole, "content").push(block);
            }
            "content_block_delta" => {
                let block = item_for(list(whole, "content"), "index", event);
                append(block, "text", &event["delta"]["text"]);
                append(block, "streamed_input", &event["delta"]["partial_json"]);
            }
            "message_delta" => {
                *field(whole, "stop_reason") = event["delta"]["stop_reason"].clone();
                whole["usage"] = event["usage"].clone();
            }
            "message_stop" | "error" => return EventKind::Last,
            _ => {}
        }
        let mut blocks = items(&event["message"]["content"]).iter().chain([&event["content_block"]]);
        if blocks.any(|block| block["type"] == "tool_use") { EventKind::Call } else { EventKind::Other }
    }

    fn read(&self, whole: &Value) -> Option<ModelAnswer> {
        let blocks = whole["content"].as_array()?;
        let result_of = |call: &Value| blocks.iter().find(|block| block["tool_use_id"] == call["id"]);
        let calls = blocks.iter().filter(|block| text(&block["type"]).ends_with("tool_use")).map(|call| ModelCall {
            id: text(&call["id"]).into(),
            tool: text(&call["name"]).into(),
            arguments: match text(&call["streamed_input"]) {
                "" => text_of(&call["input"]),
                streamed => streamed.into(),
            },
            provider_result: (call["type"] != "tool_use")
                .then(|| result_of(call).map(|result| text_of_content(&result["content"])).unwrap_or_default()),
        });
        let (text, is_finished) = (text_of_content(&whole["content"]), whole["stop_reason"].is_string());
        Some(ModelAnswer { id: String::new(), text, calls: calls.collect(), is_finished })
    }

    fn withhold(&self, whole: &mut Value) {
        let blocks = list(whole, "content");
        blocks.retain(|block| block["type"] != "tool_use");
        blocks.push(json!({ "type": "text", "text": NOTICE }));
        whole["stop_reason"] = "end_turn".into();
    }

    fn ending(&self, whole: &Value, first: &Value) -> Vec<Value> {
        let (index, ending) = (&first["index"], json!({ "stop_reason": "end_turn", "stop_sequence": null }));
        vec![
            json!({ "type": "content_block_start", "index": index, "content_block": { "type": "text", "text": "" } }),
            json!({ "type": "content_block_delta", "index": index, "delta": { "type": "text_delta", "text": NOTICE } }),
            json!({ "type": "content_block_stop", "index": index }),
            json!({ "type": "message_delta", "delta": ending, "usage": whole["usage"] }),
            json!({ "type": "message_stop" }),
        ]
    }
}
