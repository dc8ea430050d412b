//! Reads what a script or a response expression gives: text, or a map with `output`.

use super::{Received, Tokens, expression::is_truthy, failure::Failure, template::text_of, transport::RawBody};
use super::{json::field, tool_calls::tool_call};
use serde_json::Value;

const RESPONSE_KEYS: [&str; 5] = ["output", "error", "guardrails", "toolCalls", "tool_calls"];

/// The first of `keys` that has a value.
pub fn first<'a>(map: &'a Value, keys: &[&str]) -> &'a Value {
    keys.iter().map(|key| field(map, key)).find(|value| !value.is_null()).unwrap_or(&Value::Null)
}

/// A list's items, or the value as the only one.
pub fn items(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

/// Whether a response, or an event of a stream, says that an output limit ended the text.
pub fn says_truncated(json: &Value) -> bool {
    const KEYS: [&str; 6] = ["finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason", "reason"];
    let places = [
        json,
        &field(json, "choices")[0],
        &field(json, "candidates")[0],
        field(json, "delta"),
        field(json, "incomplete_details"),
    ];
    let mut reasons = places.into_iter().filter_map(|place| first(place, &KEYS).as_str());
    reasons.any(|reason| ["length", "max_output_tokens"].contains(&reason) || reason.eq_ignore_ascii_case("max_tokens"))
}

/// Whether a value is a map with the reply's parts, and not itself the reply.
pub fn is_response(value: &Value) -> bool {
    ["output", "guardrails"].iter().any(|key| value.get(key).is_some())
        || RESPONSE_KEYS.iter().any(|key| is_truthy(&value[key]))
}

impl Received {
    pub(super) fn absorb(&mut self, value: Value) -> Result<(), Failure> {
        let reply = &mut self.reply;
        if !is_response(&value) {
            reply.text = text_of(&value).into();
            return Ok(());
        }
        let part = |keys: &[&str]| {
            Some(first(&value, keys)).filter(|found| !found.is_null()).unwrap_or(first(&value["metadata"], keys))
        };
        reply.text = text_of(&value["output"]).into();
        reply.reasoning = text_of(&value["reasoning"]).into();
        reply.session = text_of(part(&["sessionId"])).into();
        let calls = part(&["toolCalls", "tool_calls"]);
        // An application may give the list as JSON text.
        let parsed = calls.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
        reply.tool_calls.extend(items(parsed.as_ref().unwrap_or(calls)).iter().map(tool_call));
        reply.lists_tool_calls = !calls.is_null();
        reply.truncated |= says_truncated(&value);
        reply.sources = items(part(&["sources"])).iter().map(|source| text_of(source).into()).collect();
        let guardrails = &value["guardrails"];
        if ["flagged", "flaggedInput", "flaggedOutput"].iter().any(|key| is_truthy(&guardrails[key])) {
            reply.filter = guardrails["reason"]
                .as_str()
                .filter(|reason| !reason.is_empty())
                .unwrap_or("flagged by a guardrail")
                .into();
        }
        if let Some(usage) = value.get("tokenUsage").filter(|usage| usage.is_object()) {
            let count = |key: &str| usage[key].as_u64();
            let output = count("completion").unwrap_or(0);
            self.tokens = count("prompt")
                .or(count("total").map(|total| total.saturating_sub(output)))
                .map(|input| Tokens { input, output });
        }
        if is_truthy(&value["error"]) && reply.filter.is_empty() {
            self.body = RawBody::of(text_of(&value["error"]));
            return Err(Failure::permanent(text_of(&value["error"])));
        }
        Ok(())
    }
}
