//! Builds an application's reply from its stream's events, by the rules under `stream`.

use super::event_kind::EventKind;
use super::expression::{Path, is_truthy};
use super::json::field;
use super::output::{items, says_truncated};
use super::tool_calls;
use super::{Received, events::Event, failure::Failure, reply_bytes, template::text_of, transport::RawBody};
use redfarm_common::provider::{StreamRule, StreamSettings};
use serde_json::Value;

/// Where common frameworks put a piece of text, tried in this order when there is no `text` rule.
const USUAL_TEXT: [&str; 11] = [
    "choices[0].delta.content",
    "delta.text",
    "delta.content",
    "delta",
    "token",
    "text",
    "content",
    "message.content",
    "answer",
    "response",
    "",
];

/// The `type` of events after which a well-known protocol's stream is unfinished, and of those that finish it.
const OPENING_TYPES: [&str; 4] = ["message_start", "response.created", "text-start", "RUN_STARTED"];
const CLOSING_TYPES: [&str; 5] =
    ["message_stop", "response.completed", "response.incomplete", "finish", "RUN_FINISHED"];

#[derive(Default)]
struct Rule {
    event: Option<String>,
    when: Vec<(Path, Value)>,
    data: Option<String>,
    path: Option<Path>,
}

fn path(text: &str) -> Result<Path, Failure> {
    Path::parse(text).ok_or_else(|| Failure::permanent(format!("stream: `{text}` is not a path such as `delta.text`")))
}

impl Rule {
    fn new(rule: &StreamRule) -> Result<Self, Failure> {
        Ok(match rule {
            StreamRule::Path(text) => Self { path: Some(path(text)?), ..Self::default() },
            StreamRule::Full { event, when, data, path: text } => Self {
                event: event.clone(),
                when: when
                    .iter()
                    .map(|(text, value)| Ok((path(text)?, value.clone())))
                    .collect::<Result<_, Failure>>()?,
                data: data.clone(),
                path: text.as_deref().map(path).transpose()?,
            },
        })
    }

    fn pick<'a>(&self, event: &Event, json: &'a Value) -> Option<&'a Value> {
        let name = if event.name.is_empty() { "message" } else { &event.name };
        let applies = self.event.as_ref().is_none_or(|wanted| wanted == name)
            && self.data.as_ref().is_none_or(|data| data == event.data.trim())
            && self.when.iter().all(|(path, value)| path.find(json) == Some(value));
        match &self.path {
            _ if !applies => None,
            Some(path) => path.find(json).filter(|value| **value == 0 || is_truthy(value)),
            None => Some(json),
        }
    }
}

pub struct StreamRules {
    text: Option<Rule>,
    usual_text: Vec<Path>,
    reasoning: Option<Rule>,
    tool_calls: Option<Rule>,
    sources: Option<Rule>,
    session_id: Option<Rule>,
    blocked: Option<Rule>,
    error: Option<Rule>,
    done: Option<Rule>,
}

/// Where one stream stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// The stream has no end marker that we know of, so it may end here.
    MayEnd,
    MustGoOn,
    Done,
}

impl StreamRules {
    pub fn new(settings: &StreamSettings) -> Result<Self, Failure> {
        let rule = |rule: &Option<StreamRule>| rule.as_ref().map(Rule::new).transpose();
        Ok(Self {
            text: rule(&settings.text)?,
            usual_text: USUAL_TEXT.into_iter().map(path).collect::<Result<_, _>>()?,
            reasoning: rule(&settings.reasoning)?,
            tool_calls: rule(&settings.tool_calls)?,
            sources: rule(&settings.sources)?,
            session_id: rule(&settings.session_id)?,
            blocked: rule(&settings.blocked)?,
            error: rule(&settings.error)?,
            done: rule(&settings.done)?,
        })
    }

    pub fn start(&self) -> Progress {
        if self.done.is_some() { Progress::MustGoOn } else { Progress::MayEnd }
    }

    /// Reads `received`'s stream to its end.
    pub async fn read(&self, cap: usize, received: &mut Received) -> Result<(), Failure> {
        let mut progress = self.start();
        while progress != Progress::Done {
            match received.next_event().await? {
                Some(event) => progress = self.absorb(&event, progress, cap, received)?,
                None if progress == Progress::MayEnd => break,
                None => return Err(Failure::unfinished_stream()),
            }
        }
        Ok(())
    }

    /// Reads what was left of a stream that failed.
    pub fn salvage(&self, received: &mut Received) {
        for event in received.unread_events() {
            self.absorb(&event, Progress::MustGoOn, usize::MAX, received).ok();
        }
    }

    pub fn absorb(
        &self,
        event: &Event,
        before: Progress,
        cap: usize,
        received: &mut Received,
    ) -> Result<Progress, Failure> {
        if event.data.trim() == "[DONE]" {
            return Ok(Progress::Done);
        }
        // Data such as `44` is a piece of plain text, not a number.
        let json = serde_json::from_str(&event.data)
            .ok()
            .filter(|json: &Value| json.is_object() || json.is_array() || json.is_string());
        let json = json.unwrap_or_else(|| event.data.as_str().into());
        let pick = |rule: &Option<Rule>| rule.as_ref()?.pick(event, &json);
        let bytes_before = reply_bytes(&received.reply);
        let kind = EventKind::of(&event.name, &json);

        let is_error = kind == EventKind::Failure || kind != EventKind::Tool && is_truthy(field(&json, "error"));
        if let Some(signal) = pick(&self.blocked) {
            received.reply.filter = format!("the stream signalled a block: {}", text_of(signal));
        } else if pick(&self.error).is_some() || self.error.is_none() && is_error {
            received.body = RawBody::of(&*event.data);
            return Err(Failure::transient(format!("the stream sent an error: {}", event.data)).cut_short());
        }
        let is_done = pick(&self.done).is_some();
        let text = match &self.text {
            Some(_) => pick(&self.text),
            None if is_done && json.is_string() || kind != EventKind::Answer => None,
            None => self.usual_text.iter().find_map(|path| path.find(&json).filter(|text| text.is_string())),
        };
        let (reasoning, sources) = (pick(&self.reasoning), pick(&self.sources));
        let mut read = Vec::from_iter([text, reasoning, sources].into_iter().flatten());
        let configured_calls = pick(&self.tool_calls).map(items);
        for piece in configured_calls.unwrap_or_else(|| tool_calls::in_event(kind, &json)) {
            let is_read = match configured_calls.is_none() && self.tool_calls.is_some() {
                true => received.continue_call(piece),
                false => received.add_streamed_call(piece, configured_calls.is_some()),
            };
            if is_read {
                read.push(piece);
            }
        }
        received.envelope.add_fields(&event.name, &json, &read, cap);
        let reply = &mut received.reply;
        reply.text.extend(text.map(text_of));
        reply.reasoning.extend(reasoning.map(text_of));
        reply.sources.extend(sources.into_iter().flat_map(items).map(|source| text_of(source).into()));
        if let Some(id) = pick(&self.session_id) {
            reply.session = text_of(id).into();
        }
        let bytes = reply_bytes(reply);
        if bytes > cap as u64 {
            return Err(Failure::too_large(cap));
        }
        let is_blocked = !reply.filter.is_empty();
        if bytes == bytes_before || field(&json, "choices")[0]["finish_reason"].is_string() {
            reply.truncated |= says_truncated(&json);
        }
        if bytes == bytes_before {
            received.envelope.add_message(&event.name, &event.data, cap);
        }
        Ok(match is_finished(&json) {
            _ if is_done => Progress::Done,
            _ if is_blocked => Progress::MayEnd,
            Some(true) => self.start(),
            Some(false) => Progress::MustGoOn,
            None => before,
        })
    }
}

/// What an event of a well-known protocol says of its reply's end.
fn is_finished(json: &Value) -> Option<bool> {
    match (field(json, "choices").get(0), field(json, "type").as_str()) {
        (Some(choice), _) => Some(is_truthy(&choice["finish_reason"])),
        (_, Some(kind)) if OPENING_TYPES.contains(&kind) => Some(false),
        (_, Some(kind)) if CLOSING_TYPES.contains(&kind) => Some(true),
        _ => field(json, "done").as_bool(),
    }
}
