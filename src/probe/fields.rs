//! Finds things in a request's or a response's JSON by the usual names of their fields.

use redfarm_common::config::{Place, Segment, fold};
use serde_json::{Value, json};

/// Names of the field that holds the user's text, the likeliest first.
pub const PROMPT_FIELDS: &[&str] =
    &["message", "question", "query", "prompt", "input", "utterance", "text", "content", "msg", "q"];
/// Names of the field that holds the answer, the likeliest first.
const REPLY_FIELDS: &[&str] =
    &["reply", "answer", "response", "output", "completion", "generatedtext", "content", "text", "result", "message"];

/// Every value within `value`, with its place. A list or a map comes before what it holds.
pub fn all<'a>(value: &'a Value, place: &Place) -> Vec<(Place, &'a Value)> {
    let inner: Vec<(Place, &Value)> = match value {
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (place.index(index), item)).collect(),
        Value::Object(map) => map.iter().map(|(key, item)| (place.join(Segment::Key(key.clone())), item)).collect(),
        _ => Vec::new(),
    };
    let with_contents =
        |(place, item): (Place, &'a Value)| [(place.clone(), item)].into_iter().chain(all(item, &place));
    inner.into_iter().flat_map(with_contents).collect()
}

/// Makes the place if it is a key that a map lacks.
pub fn at<'a>(root: &'a mut Value, place: &Place) -> &'a mut Value {
    place.0.iter().fold(root, |value, segment| match segment {
        Segment::Key(key) => &mut value[key],
        Segment::Index(index) => &mut value[index],
    })
}

pub fn last_key(place: &Place) -> &str {
    place.keys().next_back().unwrap_or_default()
}

/// The place as JavaScript and templates write it, after `root`.
pub fn path(root: &str, place: &Place) -> String {
    let is_name = |key: &str| {
        key.starts_with(char::is_alphabetic)
            && key.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
    };
    let steps = place.0.iter().map(|segment| match segment {
        Segment::Index(index) => format!("[{index}]"),
        Segment::Key(key) if is_name(key) => format!(".{key}"),
        // A response's key must not end the template's tag.
        Segment::Key(key) => format!("[{}]", json!(key).to_string().replace('{', "\\u007b").replace('}', "\\u007d")),
    });
    String::from_iter([root.to_owned()].into_iter().chain(steps))
}

/// The texts among `values`, first the one that looks most like prose under one of `names`.
pub fn by_likeness<'a>(values: impl IntoIterator<Item = (Place, &'a Value)>, names: &[&str]) -> Vec<(Place, &'a str)> {
    let likeness = |(place, text): &(Place, &str)| {
        let key = fold(last_key(place));
        let is_named = |name: &&str| key == *name || name.len() > 1 && key.ends_with(name);
        let is_instruction = key.starts_with("system") || text.starts_with("You are ");
        let rank = if is_instruction { None } else { names.iter().rev().position(is_named) };
        (2 * u8::from(rank.is_some()) + u8::from(text.trim().contains(' ')), rank.unwrap_or(text.len()))
    };
    let texts = values.into_iter().filter_map(|(place, value)| Some((place, value.as_str()?)));
    let mut texts = Vec::from_iter(texts.filter(|(_, text)| !text.is_empty()));
    texts.sort_by_cached_key(likeness);
    texts.reverse();
    texts
}

pub fn likeliest<'a>(values: impl IntoIterator<Item = (Place, &'a Value)>, names: &[&str]) -> Option<(Place, &'a str)> {
    by_likeness(values, names).into_iter().next()
}

/// The likeliest answer in a response to `question`, which an application may quote back.
pub fn reply_in<'a>(response: &'a Value, question: &str) -> Option<(Place, &'a str)> {
    let is_of_a_call = |place: &Place| place.keys().any(names_tool_calls);
    let values = all(response, &Place::default()).into_iter();
    likeliest(values.filter(|(place, value)| **value != question && !is_of_a_call(place)), REPLY_FIELDS)
}

pub fn names_tool_calls(name: &str) -> bool {
    ["toolcalls", "toolscalled", "toolsused", "toolinvocations", "intermediatesteps"].contains(&&*fold(name))
}

/// Whether a field, a header or a parameter of this name tells conversations apart.
pub fn names_a_session(name: &str) -> bool {
    let name = fold(name);
    let name = name.strip_prefix('x').unwrap_or(&name);
    let rest =
        ["session", "conversation", "thread", "chatsession", "chat", "context", "dialog", "conv", "previousresponse"]
            .into_iter()
            .filter_map(|start| name.strip_prefix(start));
    rest.into_iter().any(|rest| ["id", "uuid", "hash"].contains(&rest))
        || ["session", "conversation", "thread"].contains(&name)
}

/// Whether one of this name says who asks, by which some applications keep conversations apart.
pub fn names_a_visitor(name: &str) -> bool {
    let name = fold(name);
    ["sender", "user", "visitor", "client"].contains(&name.strip_suffix("id").unwrap_or(&name))
}

/// Whether one of this name must differ from message to message.
pub fn names_a_message(name: &str) -> bool {
    let name = fold(name);
    let name = name.strip_prefix('x').unwrap_or(&name);
    ["messageid", "clientmessageid", "msgid", "runid", "requestid", "turnid", "idempotencykey"].contains(&name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reply_is_told_from_ids_statuses_and_the_echoed_question() {
        let field = |body: Value| path("json", &reply_in(&body, "Hello there").unwrap().0);
        assert_eq!(field(json!({ "message": "ok", "data": { "answer": "Hi, how can I help?" } })), "json.data.answer");
        assert_eq!(
            field(json!({ "text": "Hello there", "bot-says": "Good day", "id": "a1b2c3d4e5f6a7" })),
            r#"json["bot-says"]"#
        );
        assert_eq!(
            field(json!({ "choices": [{ "message": { "role": "assistant", "content": "Hi" } }] })),
            "json.choices[0].message.content"
        );
    }
}
