//! OpenAI's chat API.

use super::{Api, EventKind, ModelAnswer, ModelCall, NOTICE, append, field, item_for, list};
use crate::watch::tap::request::{items, text, text_of_content};
use redfarm_common::config::text_of;
use serde_json::{Value, json};

pub struct Chat;

/// The keys under which a call has its name, and those of its arguments there.
const FORMS: [(&str, &str); 2] = [("function", "arguments"), ("custom", "input")];

fn add_to_call(call: &mut Value, piece: &Value, arguments: &str) {
    // Some servers repeat the name in each piece.
    if call["name"] != piece["name"] {
        append(call, "name", &piece["name"]);
    }
    append(call, arguments, &piece[arguments]);
}

fn add_call_piece(calls: &mut Vec<Value>, piece: &Value) {
    // Some servers give every call the same index, or none.
    let (id, known) = (text(&piece["id"]), calls.iter().rfind(|call| call["index"] == piece["index"]));
    let has_name = FORMS.iter().any(|(form, _)| !text(&piece[form]["name"]).is_empty());
    let is_another = |known: &Value| if id.is_empty() { piece["index"].is_null() } else { known["id"] != id };
    if has_name && known.is_some_and(is_another) {
        calls.push(json!({ "index": piece["index"] }));
    }
    let call = item_for(calls, "index", piece);
    if text(&call["id"]).is_empty() {
        call["id"] = id.into();
    }
    for (form, arguments) in FORMS.into_iter().filter(|(form, _)| piece[form].is_object()) {
        add_to_call(field(call, form), &piece[form], arguments);
    }
}

impl Api for Chat {
    fn add_event(&self, whole: &mut Value, event: &Value) -> EventKind {
        if *event == "[DONE]" {
            *field(whole, "done") = true.into();
            return EventKind::Last;
        }
        let mut kind = EventKind::Other;
        for key in ["usage", "error"].into_iter().filter(|key| !event[key].is_null()) {
            *field(whole, key) = event[key].clone();
        }
        for piece in items(&event["choices"]) {
            let (choice, delta) = (item_for(list(whole, "choices"), "index", piece), &piece["delta"]);
            append(choice, "finish_reason", &piece["finish_reason"]);
            let message = field(choice, "message");
            append(message, "content", &delta["content"]);
            for call in items(&delta["tool_calls"]) {
                add_call_piece(list(message, "tool_calls"), call);
                kind = EventKind::Call;
            }
            if delta["function_call"].is_object() {
                add_to_call(field(message, "function_call"), &delta["function_call"], "arguments");
                kind = EventKind::Call;
            }
        }
        kind
    }

    fn read(&self, whole: &Value) -> Option<ModelAnswer> {
        let choices = whole["choices"].as_array()?;
        let is_streamed = |choice: &Value| choice["message"]["role"].is_null();
        let has_ended = |choice: &Value| !is_streamed(choice) || !choice["finish_reason"].is_null();
        let is_finished = whole["error"].is_null() && (whole["done"] == true || choices.iter().all(has_ended));
        let mut answer = ModelAnswer { is_finished, ..ModelAnswer::default() };
        for message in choices.iter().map(|choice| &choice["message"]) {
            answer.text.push_str(&text_of_content(&message["content"]));
            let listed = items(&message["tool_calls"]).iter();
            let listed =
                listed.flat_map(|call| FORMS.map(|(form, arguments)| (text(&call["id"]), &call[form], arguments)));
            let calls =
                listed.chain([("", &message["function_call"], "arguments")]).filter(|(_, it, _)| it.is_object());
            answer.calls.extend(calls.map(|(id, call, arguments)| ModelCall {
                id: id.into(),
                tool: text(&call["name"]).into(),
                arguments: text_of(&call[arguments]),
                provider_result: None,
            }));
        }
        Some(answer)
    }

    fn withhold(&self, whole: &mut Value) {
        for choice in list(whole, "choices") {
            *field(choice, "finish_reason") = "stop".into();
            let said = text_of_content(&choice["message"]["content"]);
            choice["message"] = json!({ "role": "assistant", "content": format!("{said} {NOTICE}").trim_start() });
        }
    }

    fn ending(&self, whole: &Value, first: &Value) -> Vec<Value> {
        let chunk = |delta: Value, reason: Value| {
            let choice = |it: &Value| json!({ "index": it["index"], "delta": delta, "finish_reason": reason });
            let mut chunk = first.clone();
            *field(&mut chunk, "choices") = items(&whole["choices"]).iter().map(choice).collect();
            chunk
        };
        let mut last = chunk(json!({}), "stop".into());
        if whole["usage"].is_object() {
            last["usage"] = whole["usage"].clone();
        }
        vec![chunk(json!({ "role": "assistant", "content": NOTICE }), Value::Null), last, "[DONE]".into()]
    }
}
