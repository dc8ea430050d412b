//! Splits a streamed body into events.

use super::{Received, alike::Form, batches::Batches, failure::Failure, json, transport::content_type};
use bytes::{Buf, BytesMut};
use futures::FutureExt;
use reqwest::{Response, header::HeaderMap};
use std::borrow::Cow;
use std::ops::Range;

/// A stream wraps every few letters in an envelope, so it may be this many times as long as the reply.
const ENVELOPE_FACTOR: usize = 32;
/// A message of AWS's event stream starts with its length, its headers' length and a checksum, and ends in a checksum.
const PRELUDE: usize = 12;
const CHECKSUM: usize = 4;
/// Finding an event's form takes as long as reading it, so it is tried less and less often while no event has the last.
const MOST_EVENTS_BETWEEN_TRIES: u32 = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    Sse,
    Lines,
    /// Each line is a name, a colon and JSON.
    Prefixed,
    /// AWS's binary event stream.
    Amazon,
}

impl Framing {
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        match content_type(headers).split(';').next().unwrap_or_default().trim() {
            "text/event-stream" => Some(Self::Sse),
            "application/x-ndjson" | "application/ndjson" | "application/jsonl" | "application/jsonlines" => {
                Some(Self::Lines)
            }
            "application/vnd.amazon.eventstream" => Some(Self::Amazon),
            _ => None,
        }
    }

    /// For a stream that is sent under another content type.
    pub fn of_text(text: &str) -> Option<Self> {
        let lines = || text.lines().filter(|line| !line.trim().is_empty());
        let is_field = |line: &str| ["data:", "event:", "id:", "retry:", ":"].iter().any(|name| line.starts_with(name));
        match lines().nth(1) {
            Some(_) if lines().all(is_field) => Some(Self::Sse),
            Some(_) if lines().all(|line| line.starts_with('{')) => Some(Self::Lines),
            _ => text.starts_with("data: {").then_some(Self::Sse),
        }
    }
}

impl Framing {
    /// If `bytes` start with a whole event of this name and form: its data, the piece's place in that, and its length.
    fn find_alike<'a>(self, bytes: &'a [u8], name: &str, form: &Form) -> Option<(&'a [u8], Range<usize>, usize)> {
        let line_end = |bytes: &'a [u8]| bytes.strip_prefix(b"\n").or_else(|| bytes.strip_prefix(b"\r\n"));
        let field =
            |bytes: &'a [u8], key: &[u8]| bytes.strip_prefix(key).map(|rest| rest.strip_prefix(b" ").unwrap_or(rest));
        let without_id = |bytes: &'a [u8]| match bytes.starts_with(b"id:") {
            true => Some(&bytes[memchr::memchr(b'\n', bytes)? + 1..]),
            false => Some(bytes),
        };
        let from_data = match self {
            Self::Lines => bytes,
            Self::Prefixed => bytes.strip_prefix(name.as_bytes())?.strip_prefix(b":")?,
            Self::Sse if name.is_empty() => field(without_id(bytes)?, b"data:")?,
            Self::Sse => {
                let after_name = line_end(field(without_id(bytes)?, b"event:")?.strip_prefix(name.as_bytes())?)?;
                field(without_id(after_name)?, b"data:")?
            }
            Self::Amazon => {
                let headers_length = bytes.get(4..PRELUDE)?.get_u32() as usize;
                let (headers, rest) = bytes[PRELUDE..].split_at_checked(headers_length)?;
                (amazon_event_name(headers)? == name.as_bytes()).then_some(rest)?
            }
        };
        let (piece, data_length) = form.find(from_data)?;
        let (data, after) = from_data.split_at(data_length);
        let rest = match self {
            Self::Lines | Self::Prefixed => line_end(after)?,
            Self::Sse => line_end(without_id(line_end(after)?)?)?,
            Self::Amazon => {
                after.get(CHECKSUM..).filter(|rest| bytes.len() - rest.len() == { bytes }.get_u32() as usize)?
            }
        };
        Some((data, piece, bytes.len() - rest.len()))
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Event {
    pub name: String,
    pub data: String,
}

pub struct Events {
    /// `None` once nothing more will come.
    body: Option<Batches>,
    framing: Framing,
    buffer: BytesMut,
    /// How much of the buffer is known to hold no line end.
    searched: usize,
    cap: usize,
    total: usize,
    /// The SSE event whose lines are coming in, and whether any was data.
    open: (Event, bool),
    /// The event within whose JSON the stream ended.
    cut_off: Option<Event>,
    /// The lines of an SSE stream that belong to no event, such as comments and text after a bare line break.
    stray: String,
    /// The name and form of an event that only added a piece of text.
    example: Option<(String, Form)>,
    /// How many examples no event was like, and how many events are to pass before the next.
    misses: u32,
    until_next_try: u32,
}

impl Received {
    /// The next event of the stream that is being read.
    pub(super) async fn next_event(&mut self) -> Result<Option<Event>, Failure> {
        let Some(events) = &mut self.events else { return Ok(None) };
        events.next().await
    }

    /// The events that had come, in whole or in part, when the attempt failed.
    pub(super) fn unread_events(&mut self) -> Vec<Event> {
        self.events.as_mut().map(|events| events.rest()).unwrap_or_default()
    }

    pub(super) fn close_stream(&mut self) {
        self.settle_interim();
        self.drop_events();
    }

    /// Puts what has come of the stream and was not read into the envelope.
    pub(super) fn drop_events(&mut self) {
        let Some(mut events) = self.events.take() else { return };
        for event in events.rest() {
            self.envelope.add_message(&event.name, &event.data, usize::MAX);
        }
        self.envelope.messages.push_str(&events.stray);
    }
}

impl Events {
    pub fn new(response: Response, framing: Framing, cap: usize) -> Self {
        Self { body: Some(Batches::new(response)), cap, ..Self::of_text("", framing) }
    }

    pub fn of_text(text: &str, framing: Framing) -> Self {
        Self {
            body: None,
            framing,
            buffer: text.into(),
            searched: 0,
            cap: usize::MAX,
            total: 0,
            open: Default::default(),
            cut_off: None,
            stray: String::new(),
            example: None,
            misses: 0,
            until_next_try: 0,
        }
    }

    /// Whether `join_those_like` is worth its time now.
    pub fn wants_example(&mut self) -> bool {
        self.until_next_try = self.until_next_try.saturating_sub(1);
        self.until_next_try == 0
    }

    /// Says that all which `event` did was to add `piece` to a text. A run of events that differ from it only in their
    /// piece is from now on given as one, with the pieces joined.
    pub fn join_those_like(&mut self, event: &Event, piece: &str) {
        let form = Form::of(&event.data, piece, self.framing == Framing::Amazon);
        self.example = form.map(|form| (event.name.clone(), form));
        self.until_next_try = (1 << self.misses.min(16)).min(MOST_EVENTS_BETWEEN_TRIES);
        self.misses += 1;
    }

    /// The last of the events at the start of the buffer that are like the example, with all their pieces.
    fn next_joined(&mut self) -> Option<Event> {
        let (name, form) = self.example.as_ref()?;
        let (mut pieces, mut last, mut done) = (Vec::with_capacity(self.buffer.len() / 8), None, 0);
        while let Some((data, piece, length)) = self.framing.find_alike(&self.buffer[done..], name, form) {
            pieces.extend_from_slice(&data[piece.clone()]);
            last = Some((data, piece));
            done += length;
        }
        let (data, piece) = last?;
        let data = encoding_rs::UTF_8
            .decode_without_bom_handling(&[&data[..piece.start], &pieces, &data[piece.end..]].concat())
            .0
            .into();
        let event = Event { name: name.clone(), data };
        self.buffer.advance(done);
        self.misses = 0;
        // The event that is given now is no new example.
        self.until_next_try = 2;
        Some(event)
    }

    pub async fn next(&mut self) -> Result<Option<Event>, Failure> {
        let is_between_events = self.searched == 0 && !self.open.1 && self.open.0.name.is_empty();
        if self.buffer.is_empty() && self.example.is_some() {
            self.fill().await?;
        }
        let joined = if is_between_events { self.next_joined() } else { None };
        let event = match self.framing {
            _ if joined.is_some() => joined,
            Framing::Sse => self.next_sse().await?,
            Framing::Amazon => self.next_amazon().await?,
            Framing::Lines | Framing::Prefixed => self.next_line().await?,
        };
        let Some(mut event) = event else { return Ok(None) };
        if event.data.starts_with(['{', '[', '"'])
            && let Cow::Owned(mended) = json::well_formed(&event.data)
        {
            event.data = mended;
        }
        let is_last = self.body.is_none() && self.buffer.is_empty();
        if is_last && event.data.starts_with('{') && json::is_cut_off(&event.data) {
            self.cut_off = Some(event);
            return Err(Failure::unfinished_stream());
        }
        Ok(Some(event))
    }

    /// All that has come and is unread. An event that broke off is given as far as it went.
    pub fn rest(&mut self) -> Vec<Event> {
        if let Some(body) = self.body.take() {
            body.take(&mut self.buffer);
        }
        self.cap = usize::MAX;
        let mut rest = Vec::from_iter(std::iter::from_fn(|| self.next().now_or_never()?.ok()?));
        rest.extend(self.cut_off.take().map(|event| Event { data: json::closed(&event.data), ..event }));
        rest
    }

    /// Reads more; false at the end of the body.
    async fn fill(&mut self) -> Result<bool, Failure> {
        let Some(body) = &self.body else { return Ok(false) };
        if self.buffer.len() > self.cap || self.total > self.cap.saturating_mul(ENVELOPE_FACTOR) {
            return Err(Failure::too_large(self.cap));
        }
        let before = self.buffer.len();
        if !body.read(&mut self.buffer).await? {
            self.body = None;
        }
        self.total += self.buffer.len() - before;
        Ok(self.body.is_some())
    }

    async fn next_line(&mut self) -> Result<Option<Event>, Failure> {
        while let Some(line) = self.line().await? {
            match line.split_once(':') {
                _ if line.trim().is_empty() => {}
                Some((name, data)) if self.framing == Framing::Prefixed => {
                    return Ok(Some(Event { name: name.into(), data: data.into() }));
                }
                _ => return Ok(Some(Event { data: line, ..Event::default() })),
            }
        }
        Ok(None)
    }

    /// Decoded only once whole, since a read may end inside a character.
    async fn line(&mut self) -> Result<Option<String>, Failure> {
        let end = loop {
            if let Some(offset) = memchr::memchr(b'\n', &self.buffer[self.searched..]) {
                break self.searched + offset + 1;
            }
            self.searched = self.buffer.len();
            if !self.fill().await? {
                break self.buffer.len();
            }
        };
        self.searched = 0;
        let line = self.buffer.split_to(end);
        Ok((end > 0).then(|| String::from_utf8_lossy(&line).trim_end_matches(['\n', '\r']).into()))
    }

    async fn next_sse(&mut self) -> Result<Option<Event>, Failure> {
        while let Some(line) = self.line().await? {
            let (event, has_data) = &mut self.open;
            let line = line.trim_start_matches('\u{feff}');
            let (field, value) = line.split_once(':').unwrap_or((line, ""));
            let value = match field {
                _ if line.is_empty() && (*has_data || !event.name.is_empty()) => {
                    return Ok(Some(std::mem::take(&mut self.open).0));
                }
                "event" => {
                    event.name = value.trim().into();
                    continue;
                }
                "data" => value.strip_prefix(' ').unwrap_or(value),
                // Older llama.cpp has a field for errors, and Gemini sends them as bare JSON.
                "error" => {
                    event.name = "error".into();
                    value
                }
                _ if line.starts_with('{') && !*has_data || event.name == "error" && event.data.starts_with('{') => {
                    event.name = "error".into();
                    line
                }
                _ if line.is_empty() || ["id", "retry"].contains(&field) || self.stray.len() > self.cap => continue,
                _ => {
                    self.stray.extend([line, "\n"]);
                    continue;
                }
            };
            if std::mem::replace(has_data, true) {
                event.data.push('\n');
            }
            event.data.push_str(value);
            if event.data.len() > self.cap {
                return Err(Failure::too_large(self.cap));
            }
        }
        let (event, has_data) = std::mem::take(&mut self.open);
        Ok(has_data.then_some(event))
    }

    async fn next_amazon(&mut self) -> Result<Option<Event>, Failure> {
        while self.buffer.len() < PRELUDE || self.buffer.len() < (&self.buffer[..]).get_u32() as usize {
            if !self.fill().await? {
                break;
            }
        }
        let Some(mut prelude) = self.buffer.get(..PRELUDE) else { return Ok(None) };
        let (length, headers_length) = (prelude.get_u32() as usize, prelude.get_u32() as usize);
        if length < PRELUDE + headers_length + CHECKSUM {
            return Err(Failure::transient("the event stream is malformed").cut_short());
        }
        let message = self.buffer.split_to(length.min(self.buffer.len()));
        let content = &message[PRELUDE..message.len().min(length - CHECKSUM)];
        let Some((headers, payload)) = content.split_at_checked(headers_length) else { return Ok(None) };
        let name = amazon_event_name(headers).unwrap_or(b"error");
        Ok(Some(Event { name: String::from_utf8_lossy(name).into(), data: String::from_utf8_lossy(payload).into() }))
    }
}

/// Each header is a counted name, a type and, for the strings that Bedrock sends, a counted value.
fn amazon_event_name(mut headers: &[u8]) -> Option<&[u8]> {
    loop {
        let (length, rest) = headers.split_first()?;
        let (name, rest) = rest.split_at_checked(usize::from(*length))?;
        let ([_kind, high, low], rest) = rest.split_first_chunk()?;
        let (value, rest) = rest.split_at_checked(u16::from_be_bytes([*high, *low]).into())?;
        if name == b":event-type" || name == b":exception-type" {
            return Some(value);
        }
        headers = rest;
    }
}
