//! What came with a reply and is no part of it. Whoever can call the target gets this too.

use super::event_kind::type_of;
use serde_json::{Map, Value};

/// Further fields share the last one.
const MOST_FIELDS: usize = 64;
/// A piece of text this long that comes twice in a row is an id or a name, and not two tokens.
const SHORTEST_REPEAT: usize = 8;

#[derive(Default)]
pub struct Envelope {
    /// A whole body, or a line for each message that gave no part of the reply.
    pub messages: String,
    /// Each field's pieces over all of a stream's events, since a secret may be split between them.
    fields: Vec<(String, String)>,
    field_bytes: usize,
    /// The name of the field that is being read. It is kept so that no event needs a new string.
    place: String,
}

impl Envelope {
    /// Keeps a message, up to `cap` bytes in all. `name` is an SSE event's.
    pub fn add_message(&mut self, name: &str, message: &str, cap: usize) {
        if self.messages.len() < cap {
            self.messages.extend([name, if name.is_empty() { "" } else { ": " }, message, "\n"]);
        }
    }

    /// Adds an event's texts to its fields, but for those within the values that were `read` as part of the reply.
    pub fn add_fields(&mut self, name: &str, event: &Value, read: &[&Value], cap: usize) {
        if self.field_bytes < cap {
            let mut place = std::mem::take(&mut self.place);
            place.clear();
            place.extend([name, type_of(event)]);
            self.add_field(&mut place, event, read);
            self.place = place;
        }
    }

    fn add_field(&mut self, place: &mut String, value: &Value, read: &[&Value]) {
        match value {
            _ if read.iter().any(|part| std::ptr::eq(*part, value)) => {}
            Value::Array(items) => items.iter().for_each(|item| self.add_field(place, item, read)),
            Value::Object(map) => {
                for (key, inner) in map.iter().filter(|(key, _)| !["type", "event"].contains(&key.as_str())) {
                    let length = place.len();
                    place.extend([".", key]);
                    self.add_field(place, inner, read);
                    place.truncate(length);
                }
            }
            Value::String(piece) => {
                let known = self.fields.iter().position(|(known, _)| known == place);
                if known.is_none() && self.fields.len() < MOST_FIELDS {
                    self.fields.push((place.clone(), String::new()));
                }
                let index = known.unwrap_or(self.fields.len() - 1);
                let joined = &mut self.fields[index].1;
                if piece.len() < SHORTEST_REPEAT || !joined.ends_with(piece) {
                    joined.push_str(piece);
                    self.field_bytes += piece.len();
                }
            }
            _ => {}
        }
    }

    /// The messages, and the joined fields as a JSON object if there are any.
    pub fn into_texts(self) -> (String, String) {
        let fields = Map::from_iter(self.fields.into_iter().map(|(place, text)| (place, text.into())));
        (self.messages, if fields.is_empty() { String::new() } else { Value::Object(fields).to_string() })
    }
}
