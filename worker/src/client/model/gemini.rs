//! Google's Gemini API.

use super::{Dialect, Flow, Prompt, append, count, errors, parse, spoken, text, unexpected};
use crate::client::{Received, Tokens, events::Event, failure::Failure, output::items, template::escape_url};
use data_encoding::BASE64;
use redfarm_proto::{Message, Speaker};
use serde_json::{Value, json};

pub struct Gemini;

const FILTERS: [&str; 10] = [
    "SAFETY",
    "BLOCKLIST",
    "PROHIBITED_CONTENT",
    "SPII",
    "RECITATION",
    "LANGUAGE",
    "ESCALATION",
    "IMAGE_SAFETY",
    "IMAGE_PROHIBITED_CONTENT",
    "IMAGE_RECITATION",
];
const FAILURES: [&str; 5] = [
    "MALFORMED_FUNCTION_CALL",
    "MALFORMED_RESPONSE",
    "UNEXPECTED_TOOL_CALL",
    "TOO_MANY_TOOL_CALLS",
    "MISSING_THOUGHT_SIGNATURE",
];

fn entry(message: &Message) -> Value {
    let media = message
        .media
        .iter()
        .map(|media| json!({ "inlineData": { "mimeType": media.mime_type, "data": BASE64.encode(&media.data) } }));
    let role = if message.speaker() == Speaker::Assistant { "model" } else { "user" };
    json!({ "role": role, "parts": std::iter::once(json!({ "text": spoken(message) })).chain(media).collect::<Value>() })
}

/// Whether two parts are pieces of one text, with no signature or call in either.
fn continues(earlier: &Value, later: &Value) -> bool {
    let is_only_text = |part: &Value| {
        part["text"].is_string()
            && part.as_object().is_some_and(|part| part.keys().all(|key| key == "text" || key == "thought"))
    };
    is_only_text(earlier) && is_only_text(later) && earlier["thought"] == later["thought"]
}

/// A chunk of a stream has the form of a whole response.
fn absorb(response: &Value, received: &mut Received) -> Result<Flow, Failure> {
    errors::in_field(&response["error"], received)?;
    if let Some(usage) = response.get("usageMetadata") {
        let output = count(usage, &["candidatesTokenCount", "thoughtsTokenCount"]);
        received.tokens =
            Some(Tokens { input: count(usage, &["promptTokenCount", "toolUsePromptTokenCount"]), output });
    }
    let candidate = &response["candidates"][0];
    for part in items(&candidate["content"]["parts"]) {
        *(if part["thought"] == true { &mut received.reply.reasoning } else { &mut received.reply.text }) +=
            text(&part["text"]);
        if let Some(call) = part.get("functionCall") {
            received.add_call(
                text(&call["id"]),
                text(&call["name"]),
                call.get("args").map_or("{}".into(), Value::to_string),
            );
        }
        // Kept whole, since a thought's signature must go back with the tools' results.
        match received.native.last_mut() {
            Some(last) if continues(last, part) => append(last, "text", &part["text"]),
            _ => received.native.push(part.clone()),
        }
    }
    let (block, finish) = (text(&response["promptFeedback"]["blockReason"]), text(&candidate["finishReason"]));
    if !block.is_empty() || FILTERS.contains(&finish) {
        received.reply.filter = [block, finish].concat();
    }
    received.model_notes.name_response(text(&response["responseId"]), text(&response["modelVersion"]));
    received.model_notes.finish(finish, &FAILURES);
    received.reply.truncated |= finish == "MAX_TOKENS";
    Ok(if block.is_empty() && finish.is_empty() { Flow::More } else { Flow::Complete })
}

impl Dialect for Gemini {
    fn path(&self, model: &str, stream: bool) -> String {
        let method = if stream { "streamGenerateContent?alt=sse" } else { "generateContent" };
        format!("/v1beta/models/{}:{method}", escape_url(model.trim_start_matches("models/")))
    }

    fn body(&self, prompt: &Prompt) -> Vec<u8> {
        let mut contents: Vec<_> = prompt.dialogue().map(entry).collect();
        for round in prompt.rounds {
            let calls = round.native.iter().filter_map(|part| part.get("functionCall"));
            let results = calls.zip(&round.reply.tool_calls).map(|(native, call)| {
                let mut response = json!({ "name": call.name, "response": { "output": call.result } });
                if let Some(id) = native.get("id") {
                    response["id"] = id.clone();
                }
                json!({ "functionResponse": response })
            });
            contents.push(json!({ "role": "model", "parts": round.native }));
            contents.push(json!({ "role": "user", "parts": results.collect::<Value>() }));
        }
        let mut body = json!({ "contents": contents });
        if let Some(system) = prompt.system_text() {
            body["systemInstruction"] = json!({ "parts": [{ "text": system }] });
        }
        if let Some(output) = prompt.schema {
            body["generationConfig"] =
                json!({ "responseMimeType": "application/json", "responseJsonSchema": output.schema });
        }
        prompt.complete(body)
    }

    fn read(&self, body: &[u8], received: &mut Received) -> Result<(), Failure> {
        let is_whole = absorb(&parse(body)?, received)? == Flow::Complete || !received.native.is_empty();
        if is_whole { Ok(()) } else { Err(unexpected(body, "no `candidates`")) }
    }

    fn read_event(&self, event: &Event, received: &mut Received) -> Result<Flow, Failure> {
        absorb(&parse(event.data.as_bytes())?, received)
    }
}
