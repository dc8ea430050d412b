//! What a dialect is given and must do, and the helpers that dialects share.

use super::parameters;
use crate::client::{OutputSchema, Received, events::Event, failure::Failure};
use redfarm_proto::{Message, Speaker, ToolCall};
use serde::Deserialize;
use serde_json::{Map, Value};

/// Everything that goes into one request.
pub(super) struct Prompt<'a> {
    pub model: &'a str,
    /// The config's system prompt, if it has one.
    pub system: Option<&'a Message>,
    pub messages: &'a [Message],
    pub rounds: &'a [Received],
    pub schema: Option<&'a OutputSchema>,
    pub stream: bool,
    /// The context window to ask for, where the API takes one.
    pub window: Option<u64>,
    /// The settings, in the API's own form.
    pub parameters: &'a Map<String, Value>,
}

impl Prompt<'_> {
    pub(super) fn all_messages(&self) -> impl Iterator<Item = &Message> {
        self.system.into_iter().chain(self.messages)
    }

    /// For the APIs that take the system prompt apart from the dialogue.
    pub(super) fn system_text(&self) -> Option<String> {
        let system = self.all_messages().filter(|message| message.speaker() == Speaker::System);
        Some(system.map(|message| &*message.text).collect::<Vec<_>>().join("\n\n")).filter(|text| !text.is_empty())
    }

    pub(super) fn dialogue(&self) -> impl Iterator<Item = &Message> {
        self.messages.iter().filter(|message| message.speaker() != Speaker::System)
    }

    /// The dialogue, with the system prompt at the start of its first message.
    pub(super) fn without_system_role(&self) -> Vec<Message> {
        let mut dialogue = Vec::from_iter(self.dialogue().cloned());
        if let Some((first, system)) = dialogue.first_mut().zip(self.system_text()) {
            first.text = format!("{system}\n\n{}", first.text);
        }
        dialogue
    }

    /// Adds the settings to a body.
    pub(super) fn complete(&self, mut body: Value) -> Vec<u8> {
        parameters::merge(&mut body, self.parameters.clone().into());
        body.to_string().into()
    }
}

/// Whether an event was a stream's last.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    More,
    /// The reply is whole, but its usage may follow.
    Complete,
    End,
}

pub(super) trait Dialect: Send + Sync {
    /// What follows the base URL.
    fn path(&self, model: &str, stream: bool) -> String;

    fn body(&self, prompt: &Prompt) -> Vec<u8>;

    fn read(&self, body: &[u8], received: &mut Received) -> Result<(), Failure>;

    fn read_event(&self, event: &Event, received: &mut Received) -> Result<Flow, Failure>;
}

pub(super) fn parse<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T, Failure> {
    serde_json::from_slice(body).map_err(|error| unexpected(body, error))
}

pub(super) fn unexpected(body: &[u8], cause: impl std::fmt::Display) -> Failure {
    Failure::permanent(format!("the response is not in this API's format ({cause}): {}", String::from_utf8_lossy(body)))
}

pub(super) fn role(message: &Message) -> &'static str {
    match message.speaker() {
        Speaker::User => "user",
        Speaker::System => "system",
        Speaker::Assistant => "assistant",
    }
}

/// Some APIs refuse an empty message, which is what a turn with only a tool call or an image leaves.
pub(super) fn spoken(message: &Message) -> &str {
    if message.text.trim().is_empty() { "(no text)" } else { &message.text }
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The sum of some of a map's counts.
pub(super) fn count(usage: &Value, keys: &[&str]) -> u64 {
    keys.iter().filter_map(|key| usage[key].as_u64()).fold(0, u64::saturating_add)
}

/// Adds a stream's piece, if it is text, to a field of a block.
pub(super) fn append(block: &mut Value, key: &str, piece: &Value) {
    if let (Some(block), Some(piece)) = (block.as_object_mut(), piece.as_str())
        && let Value::String(text) = block.entry(key).or_insert("".into())
    {
        text.push_str(piece);
    }
}

/// OpenAI's strict mode refuses a schema whose objects are open.
pub(super) fn is_strict(schema: &Value) -> bool {
    schema["additionalProperties"] == false
}

impl Received {
    pub(super) fn add_call(&mut self, id: &str, name: &str, arguments: impl Into<String>) {
        self.call_ids.push(if id.is_empty() { format!("call_{}", self.call_ids.len()) } else { id.into() });
        self.reply.tool_calls.push(ToolCall { name: name.into(), arguments: arguments.into(), result: String::new() });
    }

    pub(super) fn calls(&self) -> impl Iterator<Item = (&String, &ToolCall)> {
        self.call_ids.iter().zip(&self.reply.tool_calls)
    }
}
