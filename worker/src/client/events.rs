//! Splits a streamed body into events.

use super::{Received, failure::Failure, json, transport::content_type};
use bytes::{Buf, BytesMut};
use futures::FutureExt;
use reqwest::{Response, header::HeaderMap};
use std::borrow::Cow;

/// A stream wraps every few letters in an envelope, so it may be this many times as long as the reply.
const ENVELOPE_FACTOR: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    Sse,
    Lines,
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

#[derive(Debug, Default, PartialEq)]
pub struct Event {
    pub name: String,
    pub data: String,
}

pub struct Events {
    /// `None` once nothing more will come.
    response: Option<Response>,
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

    /// Puts what has come of the stream and was not read into the envelope.
    pub(super) fn close_stream(&mut self) {
        let Some(mut events) = self.events.take() else { return };
        for event in events.rest() {
            self.envelope.add_message(&event.name, &event.data, usize::MAX);
        }
        self.envelope.messages.push_str(&events.stray);
    }
}

impl Events {
    pub fn new(response: Response, framing: Framing, cap: usize) -> Self {
        Self { response: Some(response), cap, ..Self::of_text("", framing) }
    }

    pub fn of_text(text: &str, framing: Framing) -> Self {
        let (buffer, open, stray) = (text.into(), Default::default(), String::new());
        Self { response: None, framing, buffer, searched: 0, cap: usize::MAX, total: 0, open, cut_off: None, stray }
    }

    pub async fn next(&mut self) -> Result<Option<Event>, Failure> {
        let event = match self.framing {
            Framing::Sse => self.next_sse().await?,
            Framing::Amazon => self.next_amazon().await?,
            Framing::Lines => loop {
                match self.line().await? {
                    Some(line) if line.trim().is_empty() => {}
                    line => break line.map(|data| Event { data, ..Event::default() }),
                }
            },
        };
        let Some(mut event) = event else { return Ok(None) };
        if event.data.starts_with(['{', '[', '"'])
            && let Cow::Owned(mended) = json::well_formed(&event.data)
        {
            event.data = mended;
        }
        let is_last = self.response.is_none() && self.buffer.is_empty();
        if is_last && event.data.starts_with('{') && json::is_cut_off(&event.data) {
            self.cut_off = Some(event);
            return Err(Failure::unfinished_stream());
        }
        Ok(Some(event))
    }

    /// All that has come and is unread. An event that broke off is given as far as it went.
    pub fn rest(&mut self) -> Vec<Event> {
        self.response = None;
        self.cap = usize::MAX;
        let mut rest = Vec::from_iter(std::iter::from_fn(|| self.next().now_or_never()?.ok()?));
        rest.extend(self.cut_off.take().map(|event| Event { data: json::closed(&event.data), ..event }));
        rest
    }

    /// Reads more; false at the end of the body.
    async fn fill(&mut self) -> Result<bool, Failure> {
        let Some(response) = &mut self.response else { return Ok(false) };
        if self.buffer.len() > self.cap || self.total > self.cap.saturating_mul(ENVELOPE_FACTOR) {
            return Err(Failure::too_large(self.cap));
        }
        match response.chunk().await? {
            Some(chunk) => {
                self.total += chunk.len();
                self.buffer.extend_from_slice(&chunk);
            }
            None => self.response = None,
        }
        Ok(self.response.is_some())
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

    /// A message is its length, its headers' length, a checksum, the headers, the payload and another checksum.
    async fn next_amazon(&mut self) -> Result<Option<Event>, Failure> {
        const PRELUDE: usize = 12;
        const CHECKSUM: usize = 4;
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
