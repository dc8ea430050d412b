//! Reads tool calls in the forms that applications and their frameworks send, whole or in pieces.

use super::event_kind::EventKind;
use super::json::field;
use super::output::{first, items};
use super::{Received, template::text_of};
use redfarm_proto::ToolCall;
use serde_json::{Map, Value};

/// The keys of OpenAI, Anthropic, Gemini, Bedrock, LangChain, MCP, DeepEval, AG-UI and the Vercel AI SDK.
const WRAPPERS: &[&str] = &[
    "function",
    "functionCall",
    "function_call",
    "toolUse",
    "toolCall",
    "tool_call",
    "toolInvocation",
    "action",
    "data",
];
const NAMES: &[&str] =
    &["name", "tool", "toolName", "tool_name", "toolCallName", "function", "functionName", "function_name"];
const ARGUMENTS: &[&str] = &[
    "arguments",
    "args",
    "input",
    "parameters",
    "input_parameters",
    "tool_input",
    "toolInput",
    "params",
    "delta",
    "partial_json",
    "inputTextDelta",
    "argsTextDelta",
];
const RESULTS: &[&str] = &["result", "output", "observation"];
const IDS: &[&str] = &["toolCallId", "tool_call_id", "toolUseId", "item_id", "id"];
const BOOKKEEPING: &[&str] = &["type", "event", "index", "timestamp", "status", "state", "parentMessageId", "call_id"];

struct Parts<'a> {
    name: &'a str,
    /// Null if there are none.
    arguments: Value,
    result: &'a Value,
}

fn name_of(call: &Value) -> Option<&str> {
    call.as_str().or_else(|| NAMES.iter().find_map(|key| call[key].as_str().filter(|name| !name.is_empty())))
}

fn parts(whole: &Value) -> Parts<'_> {
    // LangChain's step is a pair of an action and its result.
    let (outer, result) = match items(whole) {
        [action @ Value::Object(_), result] => (action, result),
        _ => (whole, first(whole, RESULTS)),
    };
    let wrapped = WRAPPERS.iter().map(|key| &outer[key]).find(|inner| inner.is_object());
    let call = if name_of(outer).is_some() { outer } else { wrapped.unwrap_or(outer) };
    let name = name_of(call).unwrap_or_default();
    let arguments = match (first(call, ARGUMENTS), call.as_object()) {
        // Arguments under keys that we do not know must not be lost.
        (Value::Null, Some(fields)) if !name.is_empty() => {
            let is_known =
                |key: &str| [NAMES, ARGUMENTS, RESULTS, IDS, BOOKKEEPING].iter().any(|keys| keys.contains(&key));
            let rest = Map::from_iter(fields.clone().into_iter().filter(|(key, _)| !is_known(key)));
            if rest.is_empty() { Value::Null } else { rest.into() }
        }
        (arguments, _) => arguments.clone(),
    };
    let is_bare_result = name.is_empty() && result.is_null() && !first(outer, IDS).is_null();
    Parts { name, arguments, result: if is_bare_result { &outer["content"] } else { result } }
}

/// A call that has no name we know of is kept whole, as its arguments.
pub fn tool_call(call: &Value) -> ToolCall {
    let Parts { name, arguments, result } = parts(call);
    let arguments = text_of(if name.is_empty() { call } else { &arguments }).into();
    ToolCall { name: name.into(), arguments, result: text_of(result).into() }
}

/// The calls, or pieces of calls, that an event of a well-known protocol holds.
pub fn in_event(kind: EventKind, json: &Value) -> &[Value] {
    let inner = [field(json, "content_block"), field(json, "item"), field(json, "delta")];
    match inner.into_iter().find(|inner| inner.is_object() && EventKind::of("", inner) == EventKind::Tool) {
        Some(call) => items(call),
        None if kind == EventKind::Tool && json.is_object() => items(json),
        None => items(first(
            super::json::get(json, "message").unwrap_or(field(&field(json, "choices")[0], "delta")),
            &["tool_calls"],
        )),
    }
}

impl Received {
    /// Adds a streamed piece to the call that it belongs to; false if there is none.
    pub(super) fn continue_call(&mut self, piece: &Value) -> bool {
        let (Parts { name, arguments, result }, id) = (parts(piece), text_of(first(piece, IDS)));
        let index = piece["index"].as_u64().map(|index| index as usize);
        let known = if !id.is_empty() {
            self.call_ids.iter().rposition(|known| *known == id)
        } else if !name.is_empty() || !arguments.is_string() && result.is_null() {
            None
        } else {
            self.call_indexes.iter().rposition(|known| index.is_none() || *known == index)
        };
        let Some(call) = known.map(|known| &mut self.reply.tool_calls[known]) else { return false };
        if !name.is_empty() && name != call.name {
            return false;
        }
        let is_repeat = || serde_json::from_str::<Value>(&call.arguments).is_ok_and(|known| known == arguments);
        match &arguments {
            Value::Null => {}
            _ if ["", "{}"].contains(&&*call.arguments) => call.arguments = text_of(&arguments).into(),
            // Some protocols end a call's pieces with the whole.
            Value::String(whole) if whole.starts_with(&call.arguments) => call.arguments.clone_from(whole),
            Value::String(piece) => call.arguments.push_str(piece),
            _ if is_repeat() => {}
            _ => return false,
        }
        let result = text_of(result);
        if call.result != result {
            call.result.push_str(&result);
        }
        true
    }

    /// Gives a call its result, which a later event may repeat. That of an earlier turn's call is passed over.
    pub(super) fn add_result(&mut self, result: &Value) {
        let (id, name) = (text_of(first(result, IDS)), name_of(result));
        let mut calls = self.call_ids.iter().zip(&mut self.reply.tool_calls).rev();
        let call = calls.find(|(known, call)| match id.is_empty() {
            true => name.is_none_or(|name| name == call.name),
            false => **known == id,
        });
        if let Some((_, call)) = call {
            let value = Some(first(result, RESULTS)).filter(|value| !value.is_null());
            call.result = text_of(value.unwrap_or(first(result, &["content", "response", "errorText"]))).into();
        }
    }

    /// Adds a call of a stream, or a piece of one. One that the config does not point at counts only if it has a name.
    pub(super) fn add_streamed_call(&mut self, piece: &Value, is_configured: bool) -> bool {
        if self.continue_call(piece) {
            return true;
        }
        let call = tool_call(piece);
        let is_call = is_configured || !call.name.is_empty();
        if is_call {
            self.reply.tool_calls.push(call);
            self.reply.lists_tool_calls = true;
            self.call_ids.push(text_of(first(piece, IDS)).into());
            self.call_indexes.push(piece["index"].as_u64().map(|index| index as usize));
        }
        is_call
    }
}
