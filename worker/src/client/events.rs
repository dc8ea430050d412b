//! Splits a streamed body into events.

use super::{failure::Failure, transport::content_type};
use bytes::{Buf, BytesMut};
use reqwest::{Response, header::HeaderMap};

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
}

#[derive(Debug, Default, PartialEq)]
pub struct Event {
    pub name: String,
    pub data: String,
}

pub struct Events {
    response: Response,
    framing: Framing,
    buffer: BytesMut,
    /// How much of the buffer is known to hold no line end.
    searched: usize,
    cap: usize,
    total: usize,
    is_over: bool,
}

impl Events {
    pub fn new(response: Response, framing: Framing, cap: usize) -> Self {
        Self { response, framing, buffer: BytesMut::new(), searched: 0, cap, total: 0, is_over: false }
    }

    pub async fn next(&mut self) -> Result<Option<Event>, Failure> {
        match self.framing {
            Framing::Sse => self.next_sse().await,
            Framing::Amazon => self.next_amazon().await,
            Framing::Lines => loop {
                match self.line().await? {
                    Some(line) if line.trim().is_empty() => {}
                    line => return Ok(line.map(|data| Event { data, ..Event::default() })),
                }
            },
        }
    }

    /// Reads more; false at the end of the body.
    async fn fill(&mut self) -> Result<bool, Failure> {
        if self.buffer.len() > self.cap || self.total > self.cap.saturating_mul(ENVELOPE_FACTOR) {
            return Err(Failure::too_large(self.cap));
        }
        let chunk = if self.is_over { None } else { self.response.chunk().await? };
        self.is_over = chunk.is_none();
        let chunk = chunk.unwrap_or_default();
        self.total += chunk.len();
        self.buffer.extend_from_slice(&chunk);
        Ok(!self.is_over)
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
        let (mut event, mut has_data) = (Event::default(), false);
        while let Some(line) = self.line().await? {
            let line = line.trim_start_matches('\u{feff}');
            let (field, value) = line.split_once(':').unwrap_or((line, ""));
            let value = match field {
                _ if line.is_empty() && (has_data || !event.name.is_empty()) => return Ok(Some(event)),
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
                _ if line.starts_with('{') && !has_data || event.name == "error" && event.data.starts_with('{') => {
                    event.name = "error".into();
                    line
                }
                _ => continue,
            };
            if std::mem::replace(&mut has_data, true) {
                event.data.push('\n');
            }
            event.data.push_str(value);
            if event.data.len() > self.cap {
                return Err(Failure::too_large(self.cap));
            }
        }
        Ok(has_data.then_some(event))
    }

    /// A message is its length, its headers' length, a checksum, the headers, the payload and another checksum.
    async fn next_amazon(&mut self) -> Result<Option<Event>, Failure> {
        const PRELUDE: usize = 12;
        const CHECKSUM: usize = 4;
        while self.buffer.len() < PRELUDE || self.buffer.len() < (&self.buffer[..]).get_u32() as usize {
            if !self.fill().await? {
                return Ok(None);
            }
        }
        let mut prelude = &self.buffer[..];
        let (length, headers_length) = (prelude.get_u32() as usize, prelude.get_u32() as usize);
        if length < PRELUDE + headers_length + CHECKSUM {
            return Err(Failure::transient("the event stream is malformed").cut_short());
        }
        let message = self.buffer.split_to(length);
        let (headers, payload) = message[PRELUDE..length - CHECKSUM].split_at(headers_length);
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
