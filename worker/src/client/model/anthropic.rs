//! Anthropic's Messages API.

use super::{
    Dialect, Ending, Flow, Prompt, append, count, errors, parse, role, spoken, text, tools::arguments_object,
    unexpected,
};
use crate::client::{Received, events::Event, failure::Failure, output::items};
use data_encoding::BASE64;
use redfarm_proto::{Message, ToolCall};
use serde_json::{Value, json};

pub struct Anthropic;

fn entry(message: &Message) -> Value {
    let media = message.media.iter().map(|media| {
        let source = json!({ "type": "base64", "media_type": media.mime_type, "data": BASE64.encode(&media.data) });
        json!({ "type": if media.mime_type.starts_with("image/") { "image" } else { "document" }, "source": source })
    });
    json!({ "role": role(message), "content": media.chain([json!({ "type": "text", "text": spoken(message) })]).collect::<Value>() })
}

/// A stream's counts are running totals, and its later events may leave the input out.
fn note_usage(usage: &Value, received: &mut Received) {
    if usage.is_object() {
        let tokens = received.tokens.get_or_insert_default();
        tokens.input =
            tokens.input.max(count(usage, &["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"]));
        tokens.output = count(usage, &["output_tokens"]);
    }
}

fn note_start(message: &Value, received: &mut Received) {
    received.model_notes.name_response(text(&message["id"]), text(&message["model"]));
    note_usage(&message["usage"], received);
}

fn note_stop(message: &Value, received: &mut Received) {
    let reason = text(&message["stop_reason"]);
    received.model_notes.finish(reason, &["schema_enforcement_failed"]);
    match reason {
        "pause_turn" => received.model_notes.ending = Ending::Paused,
        "refusal" => {
            received.reply.filter = format!("refusal {}", text(&message["stop_details"]["category"])).trim().into()
        }
        reason => received.reply.truncated = matches!(reason, "max_tokens" | "model_context_window_exceeded"),
    }
}

fn is_run_by_service(block: &Value) -> bool {
    text(&block["type"]).ends_with("_tool_use")
}

fn add_block(block: &Value, received: &mut Received) {
    received.reply.text += text(&block["text"]);
    received.reply.reasoning += text(&block["thinking"]);
    if block["type"] == "tool_use" {
        received.add_call(text(&block["id"]), text(&block["name"]), block["input"].to_string());
    } else if is_run_by_service(block) {
        let (name, arguments) = (text(&block["name"]).into(), block["input"].to_string());
        received.already_run.push(ToolCall { name, arguments, result: String::new() });
    }
    received.native.push(block.clone());
}

fn add_delta(delta: &Value, received: &mut Received) {
    let (reply, Some(block)) = (&mut received.reply, received.native.last_mut()) else { return };
    reply.text += text(&delta["text"]);
    reply.reasoning += text(&delta["thinking"]);
    ["text", "thinking", "signature"].into_iter().for_each(|key| append(block, key, &delta[key]));
    let calls = if is_run_by_service(block) { &mut received.already_run } else { &mut reply.tool_calls };
    let piece = text(&delta["partial_json"]);
    if text(&block["type"]).ends_with("tool_use")
        && !piece.is_empty()
        && let Some(call) = calls.last_mut()
    {
        // The block starts with an empty input, which its pieces replace.
        if block["input"].take().is_object() {
            call.arguments.clear();
        }
        call.arguments += piece;
    }
}

impl Dialect for Anthropic {
    fn path(&self, _: &str, _: bool) -> String {
        "/v1/messages".into()
    }

    fn body(&self, prompt: &Prompt) -> Vec<u8> {
        let mut messages: Vec<_> = prompt.dialogue().map(entry).collect();
        for round in prompt.rounds {
            let said = round.native.iter().filter(|block| block["type"] != "tool_use" && block["text"] != "").cloned();
            let calls = round.calls().map(|(id, call)| json!({ "type": "tool_use", "id": id, "name": call.name, "input": arguments_object(&call.arguments) }));
            let results = round
                .calls()
                .map(|(id, call)| json!({ "type": "tool_result", "tool_use_id": id, "content": call.result }));
            messages.push(json!({ "role": "assistant", "content": said.chain(calls).collect::<Value>() }));
            // A turn that was paused goes back alone.
            if !round.reply.tool_calls.is_empty() {
                messages.push(json!({ "role": "user", "content": results.collect::<Value>() }));
            }
        }
        let mut body = json!({ "model": prompt.model, "messages": messages, "stream": prompt.stream });
        if let Some(system) = prompt.system_text() {
            body["system"] = system.into();
        }
        if let Some(output) = prompt.schema {
            body["output_config"]["format"] = json!({ "type": "json_schema", "schema": output.schema });
        }
        prompt.complete(body)
    }

    fn read(&self, body: &[u8], received: &mut Received) -> Result<(), Failure> {
        let message: Value = parse(body)?;
        errors::in_field(&message["error"], received)?;
        note_start(&message, received);
        note_stop(&message, received);
        items(&message["content"]).iter().for_each(|block| add_block(block, received));
        if message["content"].is_array() { Ok(()) } else { Err(unexpected(body, "no `content`")) }
    }

    fn read_event(&self, event: &Event, received: &mut Received) -> Result<Flow, Failure> {
        let json: Value = parse(event.data.as_bytes())?;
        match text(&json["type"]) {
            "message_start" => note_start(&json["message"], received),
            "content_block_start" => add_block(&json["content_block"], received),
            "content_block_delta" => add_delta(&json["delta"], received),
            "content_block_stop" => {
                // Such a block goes back as it came, with its input.
                let block = received.native.last_mut().filter(|block| is_run_by_service(block));
                if let Some((block, call)) = block.zip(received.already_run.last()) {
                    block["input"] = arguments_object(&call.arguments);
                }
            }
            "message_delta" => {
                note_usage(&json["usage"], received);
                note_stop(&json["delta"], received);
            }
            "message_stop" => return Ok(Flow::End),
            _ => errors::in_field(&json["error"], received)?,
        }
        Ok(Flow::More)
    }
}
