//! Amazon Bedrock's Converse API.

use super::{Dialect, Flow, Prompt, append, count, parse, role, spoken, text, tools::arguments_object, unexpected};
use crate::client::template::{escape_url, text_of};
use crate::client::{Received, Tokens, events::Event, failure::Failure, output::items};
use data_encoding::BASE64;
use redfarm_proto::Message;
use serde_json::{Value, json};

pub struct Bedrock;

fn entry(message: &Message) -> Value {
    let media = message.media.iter().map(|media| {
        let source = json!({ "bytes": BASE64.encode(&media.data) });
        match media.mime_type.split_once('/').unwrap_or_default() {
            ("image", format) => json!({ "image": { "format": format, "source": source } }),
            (_, format) => json!({ "document": { "format": format, "name": "attachment", "source": source } }),
        }
    });
    json!({ "role": role(message), "content": std::iter::once(json!({ "text": spoken(message) })).chain(media).collect::<Value>() })
}

/// Reads a whole block, or a stream's piece of one.
fn add_block(block: &Value, received: &mut Received) {
    received.reply.text += text(&block["text"]);
    if block["reasoningContent"].get("redactedContent").is_some() {
        received.native.push(block["reasoningContent"].clone());
    } else if let Some(content) = block.get("reasoningContent") {
        let piece = content.get("reasoningText").unwrap_or(content);
        received.reply.reasoning += text(&piece["text"]);
        // Signed reasoning must go back with the tools' results.
        if received.native.last().is_none_or(|last| last.get("signature").or(last.get("redactedContent")).is_some()) {
            received.native.push(json!({ "text": "" }));
        }
        received
            .native
            .last_mut()
            .into_iter()
            .for_each(|last| ["text", "signature"].into_iter().for_each(|key| append(last, key, &piece[key])));
    }
    let call = &block["toolUse"];
    match (call["name"].as_str(), received.reply.tool_calls.last_mut()) {
        (Some(name), _) => received.add_call(text(&call["toolUseId"]), name, text_of(&call["input"])),
        (None, Some(last)) => last.arguments += text(&call["input"]),
        (None, None) => {}
    }
}

fn note_end(response: &Value, received: &mut Received) {
    let reason = text(&response["stopReason"]);
    received.model_notes.finish(reason, &["malformed_model_output", "malformed_tool_use"]);
    match reason {
        reason @ ("guardrail_intervened" | "content_filtered") => received.reply.filter = reason.into(),
        reason => received.reply.truncated |= matches!(reason, "max_tokens" | "model_context_window_exceeded"),
    }
    if let Some(usage) = response.get("usage") {
        let input = count(usage, &["inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"]);
        received.tokens = Some(Tokens { input, output: count(usage, &["outputTokens"]) });
    }
}

impl Dialect for Bedrock {
    fn path(&self, model: &str, stream: bool) -> String {
        format!("/model/{}/{}", escape_url(model), if stream { "converse-stream" } else { "converse" })
    }

    fn body(&self, prompt: &Prompt) -> Vec<u8> {
        let mut messages: Vec<_> = prompt.dialogue().map(entry).collect();
        for round in prompt.rounds {
            let reasoning = round.native.iter().map(|kept| match kept.get("redactedContent") {
                Some(_) => json!({ "reasoningContent": kept }),
                None => json!({ "reasoningContent": { "reasoningText": kept } }),
            });
            let said = (!round.reply.text.trim().is_empty()).then(|| json!({ "text": round.reply.text }));
            let calls = round.calls().map(|(id, call)| json!({ "toolUse": { "toolUseId": id, "name": call.name, "input": arguments_object(&call.arguments) } }));
            let results = round
                .calls()
                .map(|(id, call)| json!({ "toolResult": { "toolUseId": id, "content": [{ "text": call.result }] } }));
            messages
                .push(json!({ "role": "assistant", "content": reasoning.chain(said).chain(calls).collect::<Value>() }));
            messages.push(json!({ "role": "user", "content": results.collect::<Value>() }));
        }
        let mut body = json!({ "messages": messages });
        if let Some(system) = prompt.system_text() {
            body["system"] = json!([{ "text": system }]);
        }
        if let Some(output) = prompt.schema {
            let structure = json!({ "jsonSchema": { "name": output.name, "schema": output.schema.to_string() } });
            body["outputConfig"]["textFormat"] = json!({ "type": "json_schema", "structure": structure });
        }
        prompt.complete(body)
    }

    fn read(&self, body: &[u8], received: &mut Received) -> Result<(), Failure> {
        let response: Value = parse(body)?;
        items(&response["output"]["message"]["content"]).iter().for_each(|block| add_block(block, received));
        note_end(&response, received);
        if response["stopReason"].is_string() { Ok(()) } else { Err(unexpected(body, "no `stopReason`")) }
    }

    fn read_event(&self, event: &Event, received: &mut Received) -> Result<Flow, Failure> {
        let json: Value = parse(event.data.as_bytes())?;
        add_block(json.get("start").unwrap_or(&json["delta"]), received);
        note_end(&json, received);
        Ok(if event.name == "messageStop" { Flow::Complete } else { Flow::More })
    }
}
