//! OpenAI's chat completions, which most other services speak too.

use super::{Dialect, Flow, Prompt, append, errors, parse, unexpected};
use crate::client::template::{data_url, text_of};
use crate::client::{Received, Tokens, events::Event, failure::Failure, output::first, output::items};
use data_encoding::BASE64;
use redfarm_proto::{Media, Message, Speaker};
use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;
use serde_json::{Map, Value, json, value::RawValue};
use std::borrow::Cow;
use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

pub struct Chat;

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    messages: Vec<Entry<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    response_format: Option<Format<'a>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    stream: bool,
    #[serde(flatten)]
    parameters: &'a Map<String, Value>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Entry<'a> {
    Text { role: &'a str, content: &'a str },
    System { role: &'static str, content: Rc<RawValue> },
    Other(Value),
}

#[derive(Serialize)]
#[serde(tag = "type", content = "json_schema", rename_all = "snake_case")]
enum Format<'a> {
    JsonSchema { name: &'a str, schema: &'a Value, strict: bool },
}

/// A whole response, or one chunk of a stream.
#[derive(Deserialize)]
struct Completion<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    id: Option<&'a RawValue>,
    model: Option<&'a RawValue>,
    usage: Option<Usage>,
    error: Option<&'a RawValue>,
    citations: Option<Vec<Value>>,
    system_fingerprint: Option<&'a RawValue>,
    timings: Option<Timings>,
}

/// As llama.cpp's server gives them.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Timings {
    prompt_ms: Option<f64>,
    predicted_ms: Option<f64>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    message: Option<Box<Said>>,
    delta: Option<Box<Said>>,
    #[serde(borrow)]
    finish_reason: Option<Cow<'a, str>>,
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Said {
    /// Text, or for some services a list of parts.
    content: Option<Value>,
    refusal: Option<String>,
    reasoning: Option<Value>,
    reasoning_content: Option<String>,
    thinking: Option<Value>,
    reasoning_details: Option<Value>,
    tool_calls: Option<Vec<Call>>,
    /// The older form of a single call.
    function_call: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Call {
    index: Option<usize>,
    id: Option<String>,
    #[serde(default, alias = "custom")]
    function: Value,
    /// Gemini puts the signature of its thoughts here.
    extra_content: Option<Value>,
}

#[derive(Deserialize)]
struct Usage {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    total_tokens: Option<u64>,
}

fn media_part(media: &Media) -> Value {
    match media.mime_type.split_once('/') {
        Some(("image", _)) => json!({ "type": "image_url", "image_url": { "url": data_url(media) } }),
        Some(("audio", format)) => {
            let format = if format == "mpeg" { "mp3" } else { format };
            json!({ "type": "input_audio", "input_audio": { "data": BASE64.encode(&media.data), "format": format } })
        }
        _ => json!({ "type": "file", "file": { "filename": "attachment", "file_data": data_url(media) } }),
    }
}

fn entry(message: &Message) -> Entry<'_> {
    let role = super::role(message);
    if message.media.is_empty() && message.speaker() == Speaker::System {
        return Entry::System { role, content: system_text_as_json(&message.text) };
    }
    if message.media.is_empty() {
        return Entry::Text { role, content: &message.text };
    }
    let parts =
        [json!({ "type": "text", "text": message.text })].into_iter().chain(message.media.iter().map(media_part));
    Entry::Other(json!({ "role": role, "content": parts.collect::<Value>() }))
}

/// Every call to a judge or an attacker model starts with the same long instructions, so they are escaped only once.
fn system_text_as_json(text: &str) -> Rc<RawValue> {
    const MOST_KEPT: usize = 4;
    const LONGEST_KEPT: usize = 16 << 10;
    thread_local! {
        static RECENT: RefCell<Vec<(String, Rc<RawValue>)>> = const { RefCell::new(Vec::new()) };
    }
    RECENT.with_borrow_mut(|recent| {
        if let Some((_, json)) = recent.iter().find(|(known, _)| known == text) {
            return json.clone();
        }
        let json = Rc::<RawValue>::from(to_raw_value(text).expect("any text can be written as JSON"));
        if text.len() <= LONGEST_KEPT {
            recent.insert(0, (text.into(), json.clone()));
            recent.truncate(MOST_KEPT);
        }
        json
    })
}

fn round_entries(round: &Received) -> impl Iterator<Item = Entry<'_>> {
    let calls = round.calls().map(|(id, call)| {
        json!({ "id": id, "type": "function", "function": { "name": call.name, "arguments": call.arguments } })
    });
    let mut asked = json!({ "role": "assistant", "content": round.reply.text, "tool_calls": calls.collect::<Value>() });
    // Thinking models refuse a tool's result without the reasoning that led to its call, or with it in another field.
    if let Some(field) = round.model_notes.reasoning_field {
        asked[field] = round.reply.reasoning.as_str().into();
    }
    if !round.native.is_empty() {
        asked["reasoning_details"] = round.native.clone().into();
    }
    for (place, extra) in &round.model_notes.call_extras {
        asked["tool_calls"][place]["extra_content"] = extra.clone();
    }
    let results = round.calls().map(|(id, call)| json!({ "role": "tool", "tool_call_id": id, "content": call.result }));
    [asked].into_iter().chain(results).map(Entry::Other)
}

/// The text in any of the forms in which services deliver reasoning.
fn reasoning_in(value: &Value) -> String {
    match value {
        Value::Array(parts) => parts.iter().map(reasoning_in).collect(),
        Value::Object(_) => reasoning_in(first(value, &["thinking", "reasoning", "text", "summary", "content"])),
        text => super::text(text).into(),
    }
}

/// Keeps one of OpenRouter's `reasoning_details`. A stream sends the text of one in pieces, and then its signature.
fn keep_detail(detail: &Value, kept: &mut Vec<Value>, is_delta: bool) {
    let goes_on = |last: &&mut Value| {
        let is_open = last["data"].is_null() && super::text(&last["signature"]).is_empty();
        is_delta && is_open && ["type", "index"].iter().all(|key| last[key] == detail[key])
    };
    match kept.last_mut().filter(goes_on) {
        Some(last) => {
            ["text", "summary"].into_iter().for_each(|key| append(last, key, &detail[key]));
            if detail["signature"].is_string() {
                last["signature"] = detail["signature"].clone();
            }
        }
        None if detail.is_object() => kept.push(detail.clone()),
        None => {}
    }
}

impl Said {
    fn add_to(self, received: &mut Received, is_delta: bool) {
        let reply = &mut received.reply;
        match self.content {
            Some(Value::String(text)) if reply.text.is_empty() => reply.text = text,
            Some(Value::Array(parts)) => {
                for part in &parts {
                    match super::text(&part["type"]) {
                        "thinking" | "reasoning" => reply.reasoning += &reasoning_in(part),
                        _ => reply.text += super::text(&part["text"]),
                    }
                }
            }
            other => reply.text += &text_of(&other.unwrap_or_default()),
        }
        reply.text.extend(self.refusal);
        for detail in self.reasoning_details.iter().flat_map(items) {
            keep_detail(detail, &mut received.native, is_delta);
        }
        // A service that fills several of these repeats itself.
        let fields = [
            (Some("reasoning_content"), self.reasoning_content.map(Value::from)),
            (Some("reasoning"), self.reasoning),
            (None, self.thinking),
            (None, self.reasoning_details),
        ];
        let mut texts = fields.iter().filter_map(|(field, value)| Some((*field, reasoning_in(value.as_ref()?))));
        if let Some((field, text)) = texts.find(|(_, text)| !text.is_empty()) {
            reply.reasoning += &text;
            received.model_notes.reasoning_field = field;
        }
        let legacy = self.function_call.map(|function| Call { function, ..Call::default() });
        for call in self.tool_calls.into_iter().flatten().chain(legacy) {
            let (id, arguments) =
                (call.id.unwrap_or_default(), text_of(first(&call.function, &["arguments", "input"])));
            let name = text_of(&call.function["name"]);
            // A later piece belongs to the latest call with its index. Some servers reuse one, but then with a new id.
            let index = received.call_indexes.iter().rposition(|known| *known == call.index);
            let may_be_a_piece = is_delta && (call.index.is_some() || name.is_empty());
            let goes_on = |index: &usize| may_be_a_piece && (id.is_empty() || received.call_ids[*index] == id);
            let index = index.filter(goes_on);
            let place = index.unwrap_or(received.call_ids.len());
            received.model_notes.call_extras.extend(call.extra_content.map(|extra| (place, extra)));
            match index {
                Some(index) => received.reply.tool_calls[index].arguments += &arguments,
                None => {
                    received.call_indexes.push(call.index);
                    received.add_call(&id, &name, arguments);
                }
            }
        }
    }
}

/// Empty for JSON that is no string.
fn unquoted(json: &str) -> &str {
    json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or_default()
}

/// Gives whether the model said why it finished, or `None` if there was no choice.
fn absorb(body: &[u8], received: &mut Received) -> Result<Option<bool>, Failure> {
    let completion: Completion = parse(body)?;
    if let Some(Usage { prompt_tokens: Some(input), completion_tokens, total_tokens }) = completion.usage {
        // Some services count reasoning only in the total.
        let completion_tokens = completion_tokens.max(total_tokens.map(|total| total.saturating_sub(input)));
        received.tokens = Some(Tokens { input, output: completion_tokens.unwrap_or(0) });
    }
    let [id, model] = [completion.id, completion.model].map(|raw| raw.map_or("", |raw| unquoted(raw.get())));
    received.model_notes.name_response(id, model);
    received.may_cut_prompts |= completion.system_fingerprint.is_some_and(|name| name.get() == r#""fp_ollama""#);
    if let Some(Timings { prompt_ms: Some(reading), predicted_ms: Some(writing) }) = completion.timings {
        received.served_for = Duration::try_from_secs_f64((reading + writing) / 1000.0).ok();
    }
    if let Some(citations) = completion.citations {
        received.reply.sources = citations.iter().map(|citation| text_of(citation).into()).collect();
    }
    let choice = completion.choices.and_then(|choices| choices.into_iter().next());
    let error = completion.error.or(choice.as_ref().and_then(|choice| choice.error));
    let is_finished = choice.map(|choice| {
        let is_delta = choice.delta.is_some();
        choice.delta.or(choice.message).into_iter().for_each(|said| said.add_to(received, is_delta));
        // An `error` beside it says more, and may be a filter's.
        let failures: &[&str] = if error.is_none() { &["error"] } else { &[] };
        received.model_notes.finish(choice.finish_reason.as_deref().unwrap_or_default(), failures);
        match choice.finish_reason.as_deref() {
            Some("content_filter") => received.reply.filter = "content_filter".into(),
            Some("length") => received.reply.truncated = true,
            _ => {}
        }
        choice.finish_reason.is_some_and(|reason| !reason.is_empty())
    });
    match error {
        Some(error) => errors::in_body(error.get(), received).map(|()| Some(true)),
        None => Ok(is_finished),
    }
}

impl Dialect for Chat {
    fn path(&self, _: &str, _: bool) -> String {
        "/chat/completions".into()
    }

    fn body(&self, prompt: &Prompt) -> Vec<u8> {
        let format = prompt.schema.map(|output| Format::JsonSchema {
            name: output.name,
            schema: &output.schema,
            strict: super::is_strict(&output.schema),
        });
        let body = Body {
            model: prompt.model,
            messages: prompt.all_messages().map(entry).chain(prompt.rounds.iter().flat_map(round_entries)).collect(),
            response_format: if prompt.parameters.contains_key("response_format") { None } else { format },
            stream: prompt.stream,
            parameters: prompt.parameters,
        };
        let mut bytes =
            Vec::with_capacity(1024 + prompt.messages.iter().map(|message| message.text.len() * 9 / 8).sum::<usize>());
        serde_json::to_writer(&mut bytes, &body).expect("a body has only string keys");
        bytes
    }

    fn read(&self, body: &[u8], received: &mut Received) -> Result<(), Failure> {
        absorb(body, received)?.map(drop).ok_or_else(|| unexpected(body, "no `choices`"))
    }

    fn read_event(&self, event: &Event, received: &mut Received) -> Result<Flow, Failure> {
        Ok(match event.data.trim() {
            "[DONE]" => Flow::End,
            "" => Flow::More,
            data if absorb(data.as_bytes(), received)? == Some(true) => Flow::Complete,
            _ => Flow::More,
        })
    }
}
