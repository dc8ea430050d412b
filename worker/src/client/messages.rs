//! A conversation as the templates of an application's request get it.

use super::template::{JsonTemplate, Scope};
use super::{Environment, Request, Session, failure::Failure, session::uuid};
use redfarm_common::plan::stable_hash;
use redfarm_common::provider::{HISTORY_VARIABLES, uses_variable};
use redfarm_proto::{Message, Speaker};
use regex::Regex;
use serde_json::{Value, json};
use std::sync::LazyLock;

/// What `{{prompt}}` stands for in a field named `messages`: a message's text, or the list if there are several.
const PROMPT_OR_LIST: &str = "promptOrList";

pub struct Messages {
    format: Option<JsonTemplate>,
    /// The request has a place of its own for the earlier messages.
    has_history: bool,
    has_pairs: bool,
    has_list_as_prompt: bool,
    has_message_id: bool,
}

/// A field named `messages` is no text field, and promptfoo's configs put `{{prompt}}` there to send the list.
fn mark_list_as_prompt(template: &mut Value) {
    static FIELD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"("messages"\s*:\s*"?\{\{\s*)prompt\b"#).expect("a valid pattern"));
    let mark = |text: &str| FIELD.replace_all(text, format!("${{1}}{PROMPT_OR_LIST}")).into_owned();
    *template = match &*template {
        Value::String(text) => mark(text).into(),
        json => serde_json::from_str(&mark(&json.to_string())).expect("only a string's content has changed"),
    };
}

fn transcript(messages: &[Message]) -> String {
    let line = |message: &Message| match message.speaker() {
        Speaker::User => format!("User: {}", message.text),
        Speaker::Assistant => format!("Assistant: {}", message.text),
        Speaker::System => format!("System: {}", message.text),
    };
    Vec::from_iter(messages.iter().map(line)).join("\n\n")
}

impl Messages {
    /// For a request whose templates are `body` and `others`.
    pub fn new(
        body: &mut Value,
        others: &Value,
        format: Option<&Value>,
        environment: &Environment,
    ) -> Result<Self, Failure> {
        mark_list_as_prompt(body);
        let uses = |name| uses_variable(body, name) || uses_variable(others, name);
        Ok(Self {
            format: format.map(|format| JsonTemplate::new(format, environment)).transpose()?,
            has_history: HISTORY_VARIABLES.into_iter().any(uses),
            has_pairs: uses("pairs"),
            has_list_as_prompt: uses(PROMPT_OR_LIST),
            has_message_id: uses("messageId"),
        })
    }

    /// In it `prompt` is always text: the new message, or the whole conversation if that has no other place.
    pub fn scope(&self, request: Request, session: &Session) -> Result<Scope, Failure> {
        let mut scope = Scope::new(request, session);
        let values = &mut scope.values;
        if self.has_list_as_prompt {
            values.insert(PROMPT_OR_LIST.into(), values["prompt"].clone());
        }
        if let [_, .., new] = request.messages {
            let is_sent_apart = self.has_history || self.has_list_as_prompt;
            values["prompt"] = if is_sent_apart { new.text.clone() } else { transcript(request.messages) }.into();
        }
        if self.has_message_id {
            values.entry("messageId").or_insert_with(|| uuid(fastrand::u128(..)).into());
        }
        if self.has_pairs {
            let is_exchange =
                |pair: &&[Message]| pair[0].speaker() == Speaker::User && pair[1].speaker() == Speaker::Assistant;
            let pairs = request.messages.windows(2).filter(is_exchange).map(|pair| json!([pair[0].text, pair[1].text]));
            values.entry("pairs").or_insert(pairs.collect());
        }
        if self.has_history {
            if let Some(format) = &self.format {
                let entry = |(index, message)| format.render(&Self::scope_of(message, index, session));
                values["messages"] = request.messages.iter().enumerate().map(entry).collect::<Result<_, _>>()?;
            }
            let all = values["messages"].as_array().map(Vec::as_slice).unwrap_or_default();
            let earlier = Value::from(&all[..all.len().saturating_sub(1)]);
            values.entry("history").or_insert(earlier);
        }
        Ok(scope)
    }

    /// A message keeps its id from turn to turn, since some applications store messages by it.
    fn scope_of(message: &Message, index: usize, session: &Session) -> Scope {
        let half = |which: u8| u128::from(stable_hash(&(which, &session.id, index, &message.text)));
        let values = json!({ "role": message.speaker(), "text": message.text, "id": uuid(half(0) << 64 | half(1)) });
        Scope::of(values)
    }
}
