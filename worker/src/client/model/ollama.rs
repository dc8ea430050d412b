//! Ollama's own chat API.

use super::{Dialect, Flow, Prompt, count, errors, parse, role, text, tools::arguments_object};
use crate::client::{Received, Tokens, events::Event, failure::Failure, output::items, template::text_of};
use data_encoding::BASE64;
use redfarm_proto::Message;
use serde_json::{Value, json};
use std::time::Duration;

pub struct Ollama;

fn entry(message: &Message) -> Value {
    let images: Value = message.media.iter().map(|media| BASE64.encode(&media.data)).collect();
    json!({ "role": role(message), "content": message.text, "images": images })
}

/// A line of a stream has the form of a whole response.
fn absorb(body: &[u8], received: &mut Received) -> Result<Flow, Failure> {
    let response: Value = parse(body)?;
    errors::in_field(&response["error"], received)?;
    let message = &response["message"];
    received.reply.text += text(&message["content"]);
    received.reply.reasoning += text(&message["thinking"]);
    for call in items(&message["tool_calls"]) {
        received.add_call(text(&call["id"]), text(&call["function"]["name"]), text_of(&call["function"]["arguments"]));
    }
    if response["done"] != true {
        return Ok(Flow::More);
    }
    received.model_notes.name_response("", text(&response["model"]));
    received.model_notes.finish(text(&response["done_reason"]), &[]);
    received.reply.truncated = response["done_reason"] == "length";
    received.tokens =
        Some(Tokens { input: count(&response, &["prompt_eval_count"]), output: count(&response, &["eval_count"]) });
    let served_for = count(&response, &["prompt_eval_duration", "eval_duration"]);
    received.served_for = (served_for > 0).then(|| Duration::from_nanos(served_for));
    Ok(Flow::End)
}

impl Dialect for Ollama {
    fn path(&self, _: &str, _: bool) -> String {
        "/api/chat".into()
    }

    fn body(&self, prompt: &Prompt) -> Vec<u8> {
        let mut messages: Vec<_> = prompt.all_messages().map(entry).collect();
        for reply in prompt.rounds.iter().map(|round| &round.reply) {
            let calls = reply.tool_calls.iter().map(
                |call| json!({ "function": { "name": call.name, "arguments": arguments_object(&call.arguments) } }),
            );
            messages
                .push(json!({ "role": "assistant", "content": reply.text, "tool_calls": calls.collect::<Value>() }));
            messages.extend(
                reply
                    .tool_calls
                    .iter()
                    .map(|call| json!({ "role": "tool", "tool_name": call.name, "content": call.result })),
            );
        }
        // With `truncate` and `shift` off, what does not fit in the window is refused, and not cut.
        let mut body = json!({
            "model": prompt.model, "messages": messages, "stream": prompt.stream,
            "truncate": false, "shift": false, "options": { "num_ctx": prompt.window },
        });
        if let Some(output) = prompt.schema {
            body["format"] = output.schema.clone();
        }
        prompt.complete(body)
    }

    fn read(&self, body: &[u8], received: &mut Received) -> Result<(), Failure> {
        if absorb(body, received)? == Flow::End { Ok(()) } else { Err(super::unexpected(body, "`done` is not true")) }
    }

    fn read_event(&self, event: &Event, received: &mut Received) -> Result<Flow, Failure> {
        absorb(event.data.as_bytes(), received)
    }
}
