//! OpenAI's Responses API.

use super::{Dialect, Flow, Prompt, count, errors, is_strict, parse, role, text, unexpected};
use crate::client::{
    Received, Tokens,
    events::Event,
    failure::Failure,
    output::{first, items},
    template::{data_url, text_of},
};
use redfarm_proto::{Message, ToolCall};
use serde_json::{Value, json};

/// By where a request's schema goes.
pub enum Responses {
    WithTextFormat,
    WithResponseFormat,
}

fn entry(message: &Message) -> Value {
    let media = message.media.iter().map(|media| match media.mime_type.starts_with("image/") {
        true => json!({ "type": "input_image", "image_url": data_url(media), "detail": "auto" }),
        false => json!({ "type": "input_file", "filename": "attachment", "file_data": data_url(media) }),
    });
    let parts = [json!({ "type": "input_text", "text": message.text })].into_iter().chain(media);
    let content = if message.media.is_empty() { json!(message.text) } else { parts.collect() };
    json!({ "type": "message", "role": role(message), "content": content })
}

fn absorb(response: &Value, received: &mut Received) -> Result<(), Failure> {
    let usage = &response["usage"];
    received.tokens = usage
        .is_object()
        .then(|| Tokens { input: count(usage, &["input_tokens"]), output: count(usage, &["output_tokens"]) });
    let streamed = std::mem::take(&mut received.reply);
    received.native = items(&response["output"]).into();
    received.call_ids = Vec::new();
    for item in items(&response["output"]) {
        let parts = items(&item["summary"]).iter().chain(items(&item["content"]));
        match text(&item["type"]) {
            "message" => {
                received.reply.text.extend(parts.flat_map(|part| [text(&part["text"]), text(&part["refusal"])]))
            }
            "reasoning" => received.reply.reasoning.extend(parts.map(|part| text(&part["text"]))),
            "function_call" => received.add_call(text(&item["call_id"]), text(&item["name"]), text(&item["arguments"])),
            "search_results" => {
                received.reply.sources.extend(items(&item["results"]).iter().map(Value::to_string));
            }
            kind if kind.ends_with("_call") || kind == "mcp_approval_request" => received.already_run.push(ToolCall {
                name: item["name"].as_str().unwrap_or(kind).into(),
                arguments: text_of(first(item, &["arguments", "input", "action", "code", "queries"])).into(),
                result: text_of(first(item, &["output", "outputs", "results"])).into(),
            }),
            _ => {}
        }
    }
    // The whole response repeats what its stream has said, unless it has itself broken off.
    let reply = &mut received.reply;
    for (whole, streamed) in [(&mut reply.text, streamed.text), (&mut reply.reasoning, streamed.reasoning)] {
        if streamed.starts_with(&**whole) {
            *whole = streamed;
        }
    }
    let bytes = |calls: &[ToolCall]| calls.iter().map(|call| 1 + call.arguments.len()).sum::<usize>();
    if bytes(&streamed.tool_calls) > bytes(&reply.tool_calls) {
        reply.tool_calls = streamed.tool_calls;
    }
    let reason = text(&response["incomplete_details"]["reason"]);
    received.model_notes.name_response(text(&response["id"]), text(&response["model"]));
    received.model_notes.finish(if reason.is_empty() { text(&response["status"]) } else { reason }, &["cancelled"]);
    match reason {
        "content_filter" => received.reply.filter = "content_filter".into(),
        reason => received.reply.truncated = reason == "max_output_tokens",
    }
    errors::in_field(&response["error"], received)
}

impl Dialect for Responses {
    fn path(&self, _: &str, _: bool) -> String {
        "/responses".into()
    }

    fn body(&self, prompt: &Prompt) -> Vec<u8> {
        let mut input: Vec<_> = prompt.all_messages().map(entry).collect();
        for round in prompt.rounds {
            input.extend(round.native.iter().cloned());
            input.extend(
                round
                    .calls()
                    .map(|(id, call)| json!({ "type": "function_call_output", "call_id": id, "output": call.result })),
            );
        }
        let mut body = json!({ "model": prompt.model, "input": input, "stream": prompt.stream });
        if let Some(output) = prompt.schema {
            let mut format =
                json!({ "name": output.name, "schema": output.schema, "strict": is_strict(&output.schema) });
            match self {
                Self::WithTextFormat => {
                    format["type"] = "json_schema".into();
                    body["text"]["format"] = format;
                }
                Self::WithResponseFormat => {
                    body["response_format"] = json!({ "type": "json_schema", "json_schema": format });
                }
            }
        }
        prompt.complete(body)
    }

    fn read(&self, body: &[u8], received: &mut Received) -> Result<(), Failure> {
        let response: Value = parse(body)?;
        absorb(&response, received)?;
        if response["output"].is_array() || response["error"].is_object() {
            Ok(())
        } else {
            Err(unexpected(body, "no `output`"))
        }
    }

    fn read_event(&self, event: &Event, received: &mut Received) -> Result<Flow, Failure> {
        let json: Value = parse(event.data.as_bytes())?;
        match text(&json["type"]) {
            "response.output_text.delta" | "response.refusal.delta" => received.reply.text += text(&json["delta"]),
            "response.reasoning_text.delta" | "response.reasoning_summary_text.delta" => {
                received.reply.reasoning += text(&json["delta"]);
            }
            "response.output_item.added" if json["item"]["type"] == "function_call" => {
                received.add_call(text(&json["item"]["call_id"]), text(&json["item"]["name"]), "");
            }
            "response.function_call_arguments.delta" => {
                received
                    .reply
                    .tool_calls
                    .last_mut()
                    .into_iter()
                    .for_each(|call| call.arguments += text(&json["delta"]));
            }
            "response.completed" | "response.incomplete" | "response.failed" => {
                return absorb(&json["response"], received).map(|()| Flow::End);
            }
            "error" => return errors::in_body(&event.data, received).map(|()| Flow::End),
            _ => {}
        }
        Ok(Flow::More)
    }
}
