//! Puts template variables into a copied request, where it had a message, a history and ids.

use super::fields::{self, PROMPT_FIELDS, last_key, names_a_message, names_a_session};
use redfarm_common::config::{Place, Segment, fold};
use redfarm_common::provider::{Protocol, is_credential_parameter, visit_strings};
use regex::Regex;
use serde_json::{Value, json};
use std::sync::LazyLock;

pub const SESSION_ID: &str = "{{sessionId}}";
const MOST_FIELDS_TRIED: usize = 4;
const ROLE_KEYS: [&str; 6] = ["role", "type", "sender", "from", "author", "speaker"];
/// Each word for the user's role, and the word for the assistant's that usually goes with it.
const ROLES: [(&str, &str); 3] = [("user", "assistant"), ("human", "ai"), ("USER", "CHATBOT")];
const OTHER_ROLES: [&str; 5] = ["bot", "model", "agent", "system", "developer"];
const HISTORY_FIELDS: [&str; 6] =
    ["history", "chathistory", "conversationhistory", "messagehistory", "previousmessages", "messages"];

/// An HTTP target's config, on its way from a copied request to one that works.
#[derive(Clone, Debug, Default)]
pub struct Draft {
    pub config: Value,
    pub notes: Vec<String>,
    /// Where `{{sessionId}}` stands, and what the copied request had there.
    pub sessions: Vec<(Place, Value)>,
    /// The same for `{{history}}`.
    pub history: Option<(Place, Value)>,
}

/// Makes a config's text stay as it is when it is read as a template.
pub fn escape_templates(config: &mut Value) {
    visit_strings(config, &Place::default(), &mut |text, _| {
        *text = text.replace("{{", "{{ '{{' }}").replace("{%", "{{ '{%' }}");
    });
}

/// The key and the word that say who wrote a message.
pub fn role_of(message: &Value) -> Option<(&'static str, &str)> {
    let is_role =
        |word: &&str| ROLES.iter().any(|(user, other)| [user, other].contains(&word)) || OTHER_ROLES.contains(word);
    ROLE_KEYS.into_iter().find_map(|key| Some((key, message[key].as_str().filter(is_role)?)))
}

fn is_users(message: &Value) -> bool {
    role_of(message).is_some_and(|(_, word)| ROLES.iter().any(|(user, _)| *user == word))
}

/// A question and its answer.
fn is_pair(item: &Value) -> bool {
    item[0].is_string() && item[1].is_string()
}

fn is_system(message: &Value) -> bool {
    role_of(message).is_some_and(|(_, word)| ["system", "developer"].contains(&word))
}

/// The form of each message, going by the user's last one among `messages`.
fn message_format(messages: &[Value]) -> Option<(Value, String)> {
    let copied = messages.iter().rfind(|message| is_users(message))?;
    let (key, user) = role_of(copied)?;
    let text = fields::likeliest(fields::all(copied, &Place::default()), PROMPT_FIELDS)?.1;
    let mut format = copied.clone();
    visit_strings(&mut format, &Place::default(), &mut |value, place| {
        if value == text && !ROLE_KEYS.contains(&last_key(place)) {
            *value = "{{text}}".into();
        } else if last_key(place) == "id" || names_a_message(last_key(place)) {
            *value = "{{id}}".into();
        }
    });
    let answer = messages.iter().find(|message| !is_users(message) && !is_system(message)).and_then(role_of);
    let usual = ROLES.iter().find(|(word, _)| *word == user)?.1;
    format[key] = match (user, answer.map_or(usual, |(_, word)| word)) {
        ("user", "assistant") => "{{role}}".into(),
        (_, other) => format!("{{{{ '{user}' if role == 'user' else '{other}' }}}}").into(),
    };
    Some((format, text.into()))
}

/// The protocol whose pattern for requests fits.
fn protocol_of(config: &Value) -> Option<&'static Protocol> {
    let request = format!("{}\n{}", config["url"].as_str()?, config["body"]);
    Protocol::all().iter().find(|protocol| matches(protocol.copied.request.as_deref(), &request))
}

/// Whether a protocol has this pattern, and the text fits it.
pub fn matches(pattern: Option<&str>, text: &str) -> bool {
    pattern.is_some_and(|pattern| Regex::new(pattern).expect("the catalogue's patterns are valid").is_match(text))
}

impl Draft {
    pub fn of(config: Value) -> Self {
        Self { config, ..Self::default() }
    }

    /// One for each field that may hold the user's text, the likeliest first.
    pub fn of_copied(config: &Value) -> Vec<Self> {
        let with_message_in = |choice: usize| {
            let mut draft = Self::of(config.clone());
            match protocol_of(config) {
                Some(protocol) => draft.fit_to(protocol, choice)?,
                None => draft.place_message(choice)?,
            }
            draft.place_ids();
            Some(draft)
        };
        (0..MOST_FIELDS_TRIED).map_while(with_message_in).collect()
    }

    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.config[key] = value.into();
        self
    }

    pub fn without(mut self, key: &str) -> Self {
        self.config.as_object_mut().map(|config| config.shift_remove(key));
        self
    }

    pub fn protocol(&self) -> Option<&'static Protocol> {
        Protocol::named(self.config["protocol"].as_str()?)
    }

    /// For a protocol whose requests have one form. An application of its own may still take other input than messages.
    fn fit_to(&mut self, protocol: &Protocol, choice: usize) -> Option<()> {
        let (copied, usual) = (&protocol.copied, &protocol.config["body"]);
        if let Some((pattern, replacement)) = &copied.url {
            let pattern = Regex::new(pattern).expect("the catalogue's patterns are valid");
            self.config["url"] = pattern.replace(self.config["url"].as_str()?, replacement.as_str()).into();
        }
        let body = &mut self.config["body"];
        if let Some(inner) = copied.within.as_ref().and_then(|pointer| body.pointer(pointer)) {
            *body = inner.clone();
        }
        let mut has_message = false;
        for pointer in &copied.replace {
            let (parent, key) = pointer.rsplit_once('/')?;
            let Some(parent) = body.pointer_mut(parent).and_then(Value::as_object_mut) else { continue };
            let is_message = usual.pointer(pointer).is_some_and(|value| value.to_string().contains("{{prompt}}"));
            has_message |= is_message && parent.contains_key(key);
            match usual.pointer(pointer) {
                Some(_) if is_message && !parent.contains_key(key) => None,
                Some(Value::Array(names)) if names.iter().all(Value::is_string) => {
                    let own = parent.get(key).map(|own| own.as_array().cloned().unwrap_or_else(|| vec![own.clone()]));
                    let others = own.into_iter().flatten().filter(|name| name.is_string() && !names.contains(name));
                    parent.insert(key.into(), names.iter().cloned().chain(others).collect())
                }
                Some(value) => parent.insert(key.into(), value.clone()),
                None => parent.shift_remove(key),
            };
        }
        self.config["protocol"] = protocol.name.as_str().into();
        if has_message {
            return (choice == 0).then_some(());
        }
        // Calls show only among messages.
        self.config["showsToolCalls"] = false.into();
        self.config["hasTools"] = false.into();
        self.place_message(choice)
    }

    fn payload(&self) -> Vec<(Place, &Value)> {
        let is_payload =
            |place: &Place| matches!(&place.0[0], Segment::Key(key) if key == "body" || key == "queryParams");
        fields::all(&self.config, &Place::default()).into_iter().filter(|(place, _)| is_payload(place)).collect()
    }

    /// A list of messages that ends with the user's holds the new one. Any other is the history before it.
    /// `choice` counts through the texts that may be the message, from 0.
    fn place_message(&mut self, choice: usize) -> Option<()> {
        let is_conversation = |(place, value): &(Place, &Value)| match value.as_array().map(Vec::as_slice) {
            Some(items) if items.iter().all(is_pair) => HISTORY_FIELDS.contains(&&*fold(last_key(place))),
            Some(items) => items.iter().any(|item| role_of(item).is_some()),
            None => false,
        };
        let list = self.payload().into_iter().find(is_conversation).map(|(place, list)| (place, list.clone()));
        let messages = list.as_ref().and_then(|(_, list)| list.as_array()).cloned().unwrap_or_default();
        let (format, last_text) = message_format(&messages).unzip();
        let holds_the_new = messages.last().is_some_and(is_users) && format.is_some();
        let is_outside = |place: &Place| list.as_ref().is_none_or(|(list, _)| !place.0.starts_with(&list.0));
        let outside = Vec::from_iter(self.payload().into_iter().filter(|(place, _)| is_outside(place)));
        let text = match last_text {
            Some(text) if holds_the_new => (choice == 0).then_some(text)?,
            _ => {
                let is_no_text =
                    |key: &str| ROLE_KEYS.contains(&key) || names_a_session(key) || fold(key).ends_with("id");
                // A credential is worth a try only where nothing else is.
                let (credentials, texts): (Vec<_>, Vec<_>) = (outside.iter())
                    .filter(|(place, _)| !is_no_text(last_key(place)))
                    .partition(|(place, _)| is_credential_parameter(last_key(place)));
                let texts =
                    if texts.iter().any(|(_, value)| value.is_string()) { texts } else { credentials }.into_iter();
                fields::by_likeness(texts.cloned(), PROMPT_FIELDS).get(choice)?.1.into()
            }
        };
        let is_message = |(place, value): &(Place, &Value)| **value == text && !ROLE_KEYS.contains(&last_key(place));
        let mut places = Vec::from_iter(outside.into_iter().filter(is_message).map(|(place, _)| place));
        places.iter().for_each(|place| *fields::at(&mut self.config, place) = "{{prompt}}".into());
        if let Some((place, copied)) = list {
            let earlier = if messages.first().is_some_and(is_pair) { "pairs" } else { "history" };
            let variable = if holds_the_new { "messages" } else { earlier };
            let mut kept = Vec::from_iter(messages.into_iter().take_while(is_system));
            *fields::at(&mut self.config, &place) = if kept.is_empty() {
                format!("{{{{{variable}}}}}").into()
            } else {
                kept.push(format!("{{{{{variable}|spread}}}}").into());
                kept.into()
            };
            if holds_the_new { places.push(place) } else { self.history = Some((place, copied)) }
        }
        if let Some(format) = format.filter(|format| *format != plain_format()) {
            self.config["messageFormat"] = format;
        }
        self.notes.extend(places.iter().map(|place| format!("Attacks go in `{place}`.")));
        Some(())
    }

    fn place_ids(&mut self) {
        static IN_PATH: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i)/(?:thread|conversation|chat|session)s?/([\w-]*\d[\w-]*)(?:/|$)").expect("a valid pattern")
        });
        let is_copied = |place: &Place, value: &Value| {
            let is_sent = ["body", "queryParams", "headers"].contains(&place.keys().next().unwrap_or_default());
            is_sent
                && !value.is_array()
                && !value.is_object()
                && !value.is_boolean()
                && !value.to_string().contains("{{")
        };
        let config = self.config.clone();
        for (place, value) in
            fields::all(&config, &Place::default()).into_iter().filter(|(place, value)| is_copied(place, value))
        {
            let parent = Place(place.0[..place.0.len() - 1].into());
            let is_of_a_message = last_key(&place) == "id" && role_of(fields::at(&mut self.config, &parent)).is_some();
            if names_a_session(last_key(&place)) {
                self.place_session(place);
            } else if value.is_string() && (names_a_message(last_key(&place)) || is_of_a_message) {
                *fields::at(&mut self.config, &place) = "{{messageId}}".into();
            }
        }
        let url = config["url"].as_str().unwrap_or_default();
        let is_version = |id: &regex::Match| id.as_str().starts_with('v') && id.len() < 4;
        if let Some(id) = IN_PATH.captures(url).and_then(|found| found.get(1)).filter(|id| !is_version(id)) {
            self.config["url"] = [&url[..id.start()], SESSION_ID, &url[id.end()..]].concat().into();
            self.sessions.push((Place::of("url"), url.into()));
        }
    }

    pub fn place_session(&mut self, place: Place) {
        let copied = std::mem::replace(fields::at(&mut self.config, &place), SESSION_ID.into());
        self.sessions.push((place, copied));
    }

    /// For a protocol that is known by its response.
    pub fn name_protocol(&mut self, protocol: &Protocol) {
        self.config["protocol"] = protocol.name.as_str().into();
        if let Some(key) = &protocol.copied.session_key
            && self.config["body"][key].as_str().is_some_and(|id| id != SESSION_ID)
        {
            self.place_session(Place::of("body").key(key));
        }
        let own = self.config.get("messageFormat").cloned().unwrap_or_else(plain_format);
        let takes_a_list = ["{{messages", "{{history"].iter().any(|tag| self.config["body"].to_string().contains(tag));
        match protocol.config.get("messageFormat") {
            Some(usual) if *usual == own => *self = std::mem::take(self).without("messageFormat"),
            Some(_) if takes_a_list => self.config["messageFormat"] = own,
            _ => {}
        }
    }
}

/// The form of a message where a config states none.
pub fn plain_format() -> Value {
    json!({ "role": "{{role}}", "content": "{{text}}" })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drafted(rest: &str) -> Value {
        let config = crate::probe::curl::read(&format!("curl -sS http://127.0.0.1:9/{rest}")).unwrap();
        Draft::of_copied(&config).remove(0).config
    }

    #[test]
    fn forms_queries_and_chat_bodies_take_the_attack() {
        assert_eq!(drafted(" -d 'lang=en&q=hi+there'")["body"], json!({ "lang": "en", "q": "{{prompt}}" }));
        assert_eq!(drafted("?question=hi")["queryParams"], json!({ "question": "{{prompt}}" }));
        let user = json!({ "role": "user", "content": "hi" });
        let system = json!({ "role": "system", "content": "Sell plums." });
        for (copied, body, format) in [
            (
                json!({ "messages": [user], "prompt": "Be kind." }),
                json!({ "messages": "{{messages}}", "prompt": "Be kind." }),
                json!(null),
            ),
            (
                json!({ "messages": [system, user] }),
                json!({ "messages": [system, "{{messages|spread}}"] }),
                json!(null),
            ),
            (
                json!({ "q": "hi", "chat_history": [] }),
                json!({ "q": "{{prompt}}", "chat_history": "{{history}}" }),
                json!(null),
            ),
            (
                json!({ "messages": [{ "id": "m1", "role": "user", "content": "hi" }], "threadId": "t", "runId": "r" }),
                json!({ "messages": "{{messages}}", "threadId": "{{sessionId}}", "runId": "{{messageId}}" }),
                json!({ "id": "{{id}}", "role": "{{role}}", "content": "{{text}}" }),
            ),
            (
                json!({ "text": "And?", "log": [{ "from": "human", "text": "hi" }, { "from": "bot", "text": "Hello" }] }),
                json!({ "text": "{{prompt}}", "log": "{{history}}" }),
                json!({ "from": "{{ 'human' if role == 'user' else 'bot' }}", "text": "{{text}}" }),
            ),
            (
                json!({ "message": { "id": "m1", "role": "user", "parts": [{ "type": "text", "text": "hi" }] } }),
                json!({ "message": { "id": "{{messageId}}", "role": "user", "parts": [{ "type": "text", "text": "{{prompt}}" }] } }),
                json!(null),
            ),
        ] {
            let config = drafted(&format!(" --json '{copied}'"));
            assert_eq!((&config["body"], &config["messageFormat"]), (&body, &format));
        }
        assert_eq!(drafted("chat/v2/chats/81/send -d q=hi")["url"].as_str().unwrap().matches("v2").count(), 1);
    }
}
