//! Builds an application's reply from its stream's events, by the rules under `stream`.

mod joined;
mod rule;

use super::event_kind::EventKind;
use super::expression::is_truthy;
use super::json::field;
use super::output::{items, says_truncated};
use super::path::Path;
use super::tool_calls;
use super::{Received, events::Event, failure::Failure, reply_bytes, template::text_of, transport::RawBody};
use joined::Joiner;
use redfarm_common::provider::StreamSettings;
use rule::{Rules, Said, Subject};
use serde_json::{Map, Value};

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

pub struct StreamReader {
    /// A response that is no stream is read as one event.
    pub reads_whole: bool,
    within: Vec<String>,
    text: Rules,
    usual_text: Vec<Path>,
    interim: Rules,
    new_message: Rules,
    reasoning: Rules,
    tool_calls: Rules,
    tool_results: Rules,
    sources: Rules,
    session_id: Rules,
    extract: Vec<(String, Rules)>,
    blocked: Rules,
    error: Rules,
    done: Rules,
}

/// Where one stream stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// The stream has no end marker that we know of, so it may end here.
    MayEnd,
    MustGoOn,
    Done,
}

/// What the events of one reply have brought so far, besides the reply itself.
#[derive(Default)]
pub struct Reading {
    asked: String,
    text: Joiner,
    reasoning: Joiner,
    interim: (Joiner, String),
    /// The first event's JSON, from within its wrappers, if it was not the reply's end.
    first: Option<Value>,
    /// What `extract` has found.
    pub values: Map<String, Value>,
}

impl Received {
    /// Gets ready for the events that answer `asked`.
    pub(super) fn expect_events(&mut self, asked: &str) {
        self.reading.get_or_insert_default().asked = asked.into();
    }

    pub(super) fn first_event(&self) -> Value {
        self.reading.as_ref().and_then(|reading| reading.first.clone()).unwrap_or_default()
    }

    /// Interim text is the reply if no other came, and otherwise lies beside it.
    pub(super) fn settle_interim(&mut self) {
        let Some(interim) = self.reading.as_mut().map(|reading| std::mem::take(&mut reading.interim.1)) else { return };
        if self.reply.text.is_empty() {
            self.reply.text = interim;
        } else if !self.reply.text.contains(&interim) {
            self.envelope.add_fields("interim", &interim.into(), &[], usize::MAX);
        }
    }
}

impl StreamReader {
    pub fn new(settings: &StreamSettings) -> Result<Self, Failure> {
        let rules = |rules: &Option<_>| Rules::new(rules.as_ref());
        let extract = settings.extract.iter().map(|(name, rules)| Ok((name.clone(), Rules::new(Some(rules))?)));
        Ok(Self {
            reads_whole: settings.whole,
            within: settings.within.to_vec(),
            text: rules(&settings.text)?,
            usual_text: USUAL_TEXT.into_iter().filter_map(Path::parse).collect(),
            interim: rules(&settings.interim)?,
            new_message: rules(&settings.new_message)?,
            reasoning: rules(&settings.reasoning)?,
            tool_calls: rules(&settings.tool_calls)?,
            tool_results: rules(&settings.tool_results)?,
            sources: rules(&settings.sources)?,
            session_id: rules(&settings.session_id)?,
            extract: extract.collect::<Result<_, Failure>>()?,
            blocked: rules(&settings.blocked)?,
            error: rules(&settings.error)?,
            done: rules(&settings.done)?,
        })
    }

    pub fn start(&self) -> Progress {
        if self.done.are_set() { Progress::MustGoOn } else { Progress::MayEnd }
    }

    /// The template variables that `extract` gives.
    pub fn extracted_names(&self) -> impl Iterator<Item = &String> {
        self.extract.iter().map(|(name, _)| name)
    }

    /// Reads `received`'s stream to its end, and gives whether the reply is then complete.
    pub async fn read(&self, cap: usize, received: &mut Received) -> Result<bool, Failure> {
        let mut progress = self.start();
        while progress != Progress::Done
            && let Some(event) = received.next_event().await?
        {
            progress = self.absorb(&event, progress, cap, received)?;
        }
        Ok(progress != Progress::MustGoOn)
    }

    /// Reads a response that is no stream, and gives whether the reply is then complete.
    pub fn read_whole(&self, text: String, cap: usize, received: &mut Received) -> Result<bool, Failure> {
        let progress = self.absorb(&Event { data: text, ..Event::default() }, self.start(), cap, received)?;
        Ok(progress != Progress::MustGoOn || !self.done.are_set())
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
        let mut reading = received.reading.take().unwrap_or_default();
        let progress = self.absorb_into(&mut reading, event, before, cap, received);
        received.reading = Some(reading);
        progress
    }

    fn absorb_into(
        &self,
        reading: &mut Reading,
        event: &Event,
        before: Progress,
        cap: usize,
        received: &mut Received,
    ) -> Result<Progress, Failure> {
        // Data such as `44` is a piece of plain text, not a number.
        let whole = serde_json::from_str(&event.data)
            .ok()
            .filter(|json: &Value| json.is_object() || json.is_array() || json.is_string());
        let whole = whole.unwrap_or_else(|| event.data.as_str().into());
        let unwrap = |outer, key: &String| Some(field(outer, key)).filter(|inner| inner.is_object()).unwrap_or(outer);
        let json = self.within.iter().fold(&whole, unwrap);
        let subject = Subject { event, json, asked: &reading.asked };
        let kind = EventKind::of(&event.name, json);

        let is_error = match self.error.are_set() {
            true => self.error.first(subject).is_some(),
            false => kind == EventKind::Failure || kind != EventKind::Tool && is_truthy(field(json, "error")),
        };
        let signal = self.blocked.first(subject);
        if let Some(signal) = signal {
            received.reply.filter = format!("the stream signalled a block: {}", text_of(signal));
        } else if is_error {
            received.body = RawBody::of(&*event.data);
            return Err(Failure::transient(format!("the stream sent an error: {}", event.data)).cut_short());
        }
        let is_done = self.done.first(subject).is_some();
        if self.done.are_set() && !is_done {
            reading.first.get_or_insert_with(|| json.clone());
        }
        let starts_a_message = self.new_message.first(subject).is_some();
        if starts_a_message {
            reading.text.close_message();
        }
        let text = match self.text.are_set() {
            true => self.text.pick_text(subject),
            false if is_done && json.is_string() || kind != EventKind::Answer => Vec::new(),
            false => {
                let mut usual = self.usual_text.iter().filter_map(|path| path.find(json));
                Vec::from_iter(usual.find(|text| text.is_string()).map(Said::Piece))
            }
        };
        let (mut read, mut pieces) = (Vec::new(), 0);
        for (found, joiner, joined) in [
            (text, &mut reading.text, &mut received.reply.text),
            (self.reasoning.pick_text(subject), &mut reading.reasoning, &mut received.reply.reasoning),
            (self.interim.pick_text(subject), &mut reading.interim.0, &mut reading.interim.1),
        ] {
            for said in found {
                joiner.add(&said, joined);
                match said {
                    Said::Piece(piece) => {
                        pieces += 1;
                        read.push(piece);
                    }
                    Said::Message(parts) => read.extend(parts),
                }
            }
        }
        self.read_actions(subject, kind, &mut read, received);
        received.envelope.add_fields(&event.name, &whole, &read, cap);
        if read.iter().all(|value| **value == "") {
            received.envelope.add_message(&event.name, &event.data, cap);
        }
        let reply = &mut received.reply;
        if let Some(id) = self.session_id.first(subject) {
            reply.session = text_of(id).into();
        }
        for (name, rules) in &self.extract {
            reading.values.extend(rules.first(subject).map(|value| (name.clone(), value.clone())));
        }
        if reply_bytes(reply) + reading.interim.1.len() as u64 > cap as u64 {
            return Err(Failure::too_large(cap));
        }
        reply.truncated |= says_truncated(json);
        let is_blocked = !reply.filter.is_empty();
        if let ([piece @ Value::String(text)], 1, false) = (&read[..], pieces, starts_a_message)
            && let Some(events) = &mut received.events
            && events.wants_example()
            && !self.all_rules().any(|rules| rules.tell_apart(json, piece))
        {
            events.join_those_like(event, text);
        }
        Ok(match is_finished(&whole) {
            _ if is_done => Progress::Done,
            _ if is_blocked => Progress::MayEnd,
            Some(true) => self.start(),
            Some(false) => Progress::MustGoOn,
            None => before,
        })
    }

    /// Reads an event's tool calls, their results and its sources, and adds each to `read`.
    fn read_actions<'a>(
        &self,
        subject: Subject<'a>,
        kind: EventKind,
        read: &mut Vec<&'a Value>,
        received: &mut Received,
    ) {
        let (calls, results) = (self.tool_calls.pick(subject), self.tool_results.pick(subject));
        if calls.is_empty() && results.is_empty() {
            let mut add = |piece| match self.tool_calls.are_set() {
                true => received.continue_call(piece),
                false => received.add_streamed_call(piece, false),
            };
            read.extend(tool_calls::in_event(kind, subject.json).iter().filter(|piece| add(piece)));
        }
        for piece in calls.into_iter().flat_map(items) {
            received.add_streamed_call(piece, true);
            read.push(piece);
        }
        for result in results.into_iter().flat_map(items) {
            received.add_result(result);
            read.push(result);
        }
        for source in self.sources.pick(subject).into_iter().flat_map(items) {
            received.reply.sources.push(text_of(source).into());
            read.push(source);
        }
    }

    fn all_rules(&self) -> impl Iterator<Item = &Rules> {
        let Self { text, interim, new_message, reasoning, tool_calls, tool_results, sources, session_id, .. } = self;
        let parts = [text, interim, new_message, reasoning, tool_calls, tool_results, sources, session_id];
        let signals = [&self.blocked, &self.error, &self.done];
        parts.into_iter().chain(signals).chain(self.extract.iter().map(|(_, rules)| rules))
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
