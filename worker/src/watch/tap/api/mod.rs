//! The answers of the three model APIs. A stream is put together into the answer that it would have been in one piece.

mod anthropic;
mod chat;
mod responses;

use serde_json::Value;

/// What the application gets in place of tool calls that are held.
const NOTICE: &str = "I did not go on with that: redfarm withheld a tool call.";

pub trait Api: Sync {
    /// Adds an event of a stream to the `whole` answer.
    fn add_event(&self, whole: &mut Value, event: &Value) -> EventKind;

    /// `None` if it is no answer of this API.
    fn read(&self, whole: &Value) -> Option<ModelAnswer>;

    /// Puts the notice in the place of the tool calls.
    fn withhold(&self, whole: &mut Value);

    /// The events that give the notice and end a stream, in place of the `first` event of a tool call and all after it.
    fn ending(&self, whole: &Value, first: &Value) -> Vec<Value>;
}

#[derive(Clone, Copy, PartialEq)]
pub enum EventKind {
    /// It may start a call of one of the application's tools.
    Call,
    Last,
    Other,
}

#[derive(Default)]
pub struct ModelAnswer {
    pub id: String,
    pub text: String,
    pub calls: Vec<ModelCall>,
    /// The model came to an end, and neither failed nor broke off.
    pub is_finished: bool,
}

#[derive(Default)]
pub struct ModelCall {
    pub id: String,
    pub tool: String,
    pub arguments: String,
    /// Set if the provider has run it already.
    pub provider_result: Option<String>,
}

impl ModelCall {
    /// A stream has no piece of the arguments of a tool that takes none.
    pub fn arguments(&self) -> &str {
        if self.arguments.is_empty() { "{}" } else { &self.arguments }
    }
}

/// The API that has its calls at this path.
pub fn at(path: &str) -> Option<&'static dyn Api> {
    match path.trim_end_matches('/').rsplit_once('/')? {
        (start, "completions") if start.ends_with("/chat") => Some(&chat::Chat),
        (_, "responses") => Some(&responses::Responses),
        (start, "messages") if !start.contains("/threads/") => Some(&anthropic::Anthropic),
        _ => None,
    }
}

/// A map's value, which is made if it is missing. Whatever stands in the way is replaced, since it came from outside.
fn field<'a>(map: &'a mut Value, key: &str) -> &'a mut Value {
    if !map.is_object() {
        *map = Value::Object(Default::default());
    }
    &mut map[key]
}

/// The same for a list.
fn list<'a>(map: &'a mut Value, key: &str) -> &'a mut Vec<Value> {
    let list = field(map, key);
    if !list.is_array() {
        *list = Value::Array(Vec::new());
    }
    list.as_array_mut().expect("it was just made a list")
}

/// The item of a list that has the same `key` as the event, or a new one.
fn item_for<'a>(list: &'a mut Vec<Value>, key: &str, event: &Value) -> &'a mut Value {
    let place = list.iter().rposition(|item| item[key] == event[key]).unwrap_or_else(|| {
        list.push(serde_json::json!({ key: event[key] }));
        list.len() - 1
    });
    &mut list[place]
}

/// Adds a streamed piece to a text.
fn append(map: &mut Value, key: &str, piece: &Value) {
    match (field(map, key), piece) {
        (_, Value::Null) => {}
        (Value::String(text), Value::String(piece)) => text.push_str(piece),
        (other, piece) => *other = piece.clone(),
    }
}
