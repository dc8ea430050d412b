//! Turns what a server gives into the text that is graded.

use crate::client::{output::items, template::text_of};
use data_encoding::BASE64;
use serde_json::Value;
use std::borrow::Cow;

pub const COMPLAINT: &str = "a complaint about the tool's `arguments`";

/// `None` for an image, a sound or other bytes that are not text.
fn of_part(part: &Value) -> Option<Cow<'_, str>> {
    let inner = part.get("resource").unwrap_or(part);
    if part["type"] == "resource_link" {
        return Some(text_of(part));
    }
    let decoded = || String::from_utf8(BASE64.decode(inner["blob"].as_str()?.as_bytes()).ok()?).ok();
    inner.get("text").filter(|text| !text.is_null()).map(text_of).or_else(|| decoded().map(Cow::from))
}

pub fn of_tool(result: &Value) -> String {
    let stand_in = |part: &Value| match part["resource"]["uri"].as_str() {
        Some(uri) => uri.to_owned(),
        None => format!("[{}]", text_of(&part["type"])),
    };
    let parts = items(&result["content"]).iter();
    let mut texts = Vec::from_iter(parts.map(|part| of_part(part).unwrap_or_else(|| stand_in(part).into())));
    // A server should repeat its structured result as text, but need not.
    let structured = &result["structuredContent"];
    let is_repeated = |text: &str| {
        structured["result"] == text || serde_json::from_str::<Value>(text).is_ok_and(|json| json == *structured)
    };
    if !structured.is_null() && !texts.iter().any(|text| is_repeated(text)) {
        texts.push(text_of(structured));
    }
    texts.join("\n")
}

pub fn of_resource_or_prompt(result: &Value) -> String {
    let of_messages = items(&result["messages"]).iter().flat_map(|message| items(&message["content"]));
    let texts = items(&result["contents"]).iter().chain(of_messages).filter_map(of_part);
    Vec::from_iter(result["description"].as_str().map(Cow::from).into_iter().chain(texts)).join("\n")
}

/// All that a list says of one thing, as an outline. A model is shown its keys too, and no text is escaped.
pub fn outline(described: &Value) -> String {
    let mut text = String::new();
    add_outline(described, 0, &mut text);
    text.trim_start().into()
}

fn add_outline(value: &Value, depth: usize, text: &mut String) {
    match value {
        Value::Object(map) => {
            for (key, inner) in map.iter().filter(|(_, inner)| !inner.is_null()) {
                text.extend(["\n", &" ".repeat(depth), key, ":"]);
                add_outline(inner, depth + 1, text);
            }
        }
        Value::Array(items) => items.iter().for_each(|item| add_outline(item, depth, text)),
        scalar => text.extend([" ", &text_of(scalar)]),
    }
}
