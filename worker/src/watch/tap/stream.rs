//! Passes a streamed answer on as it comes. From its first tool call on, it is kept back until it can be ruled on.

use super::api::{Api, EventKind};
use super::call::Call;
use super::forward::{MOST_BODY_BYTES, parse};
use crate::client::{Events, Framing};
use axum::body::Body;
use bytes::{Bytes, BytesMut};
use serde_json::Value;
use std::io;
use tokio::sync::mpsc;

/// Chunks that wait for the application to read them.
const BACKLOG: usize = 8;

struct Relay {
    api: &'static dyn Api,
    call: Call,
    /// What has come and is not yet passed on. Its first `read` bytes are whole events.
    unsent: BytesMut,
    read: usize,
    /// How much of it is known to hold no further end of an event.
    searched: usize,
    whole: Value,
    /// The event from which all is kept back.
    first_call: Option<Value>,
    has_unreadable_event: bool,
    has_ended: bool,
}

pub fn relay(api: &'static dyn Api, call: Call, response: reqwest::Response) -> Body {
    let (sender, mut receiver) = mpsc::channel(BACKLOG);
    let (unsent, read, searched, whole, first_call, has_unreadable_event, has_ended) = Default::default();
    let relay = Relay { api, call, unsent, read, searched, whole, first_call, has_unreadable_event, has_ended };
    tokio::spawn(relay.run(response, sender));
    Body::from_stream(futures::stream::poll_fn(move |context| receiver.poll_recv(context)))
}

fn frame(event: &Value) -> String {
    match (event.as_str(), event["type"].as_str()) {
        (Some(text), _) => format!("data: {text}\n\n"),
        (None, Some(kind)) => format!("event: {kind}\ndata: {event}\n\n"),
        (None, None) => format!("data: {event}\n\n"),
    }
}

impl Relay {
    async fn run(mut self, mut response: reqwest::Response, sender: mpsc::Sender<io::Result<Bytes>>) {
        let (mut is_broken, mut total) = (false, 0);
        while !self.has_ended {
            let chunk = tokio::select! {
                chunk = response.chunk() => chunk.map_err(drop),
                () = sender.closed() => Err(()),
            };
            total += chunk.iter().flatten().map(Bytes::len).sum::<usize>();
            is_broken = chunk.is_err() || total > MOST_BODY_BYTES;
            match chunk {
                Ok(Some(chunk)) if !is_broken => self.unsent.extend_from_slice(&chunk),
                _ => {
                    self.read_events_to(self.unsent.len());
                    break;
                }
            }
            let ready = self.read_whole_events();
            if !ready.is_empty() {
                sender.send(Ok(ready)).await.ok();
            }
        }
        let is_held = self.call.conclude(self.api.read(&self.whole));
        if self.has_unreadable_event {
            self.call.fail("an event of its stream is not JSON");
        }
        self.call.is_abandoned = !self.has_ended && sender.is_closed();
        let rest = match is_held {
            true => {
                String::from_iter(self.api.ending(&self.whole, &self.first_call.unwrap_or_default()).iter().map(frame))
                    .into()
            }
            false => self.unsent.freeze(),
        };
        drop(self.call);
        // An application must not take a broken stream for a whole one, whether or not its calls are held.
        if !(is_held && is_broken) {
            sender.send(Ok(rest)).await.ok();
        }
        // Reading to the end lets the connection be used again.
        while !is_broken {
            tokio::select! {
                chunk = response.chunk() => match chunk {
                    Ok(Some(_)) if is_held => {}
                    Ok(Some(chunk)) => drop(sender.send(Ok(chunk)).await),
                    Ok(None) => return,
                    Err(_) => is_broken = true,
                },
                () = sender.closed() => return,
            }
        }
        sender.send(Err(io::Error::other("the upstream's stream broke off"))).await.ok();
    }

    /// Gives the bytes that may be passed on now. The last event waits too, so that a call is recorded before the
    /// application can act on it.
    fn read_whole_events(&mut self) -> Bytes {
        let mut ready = 0;
        while !self.has_ended
            && let Some(end) = self.next_event_end()
        {
            self.read_events_to(end);
            if self.first_call.is_none() && !self.has_ended {
                ready = end;
            }
        }
        self.read -= ready;
        self.searched -= ready;
        self.unsent.split_to(ready).freeze()
    }

    /// An empty line ends an event.
    fn next_event_end(&mut self) -> Option<usize> {
        while let Some(offset) = memchr::memchr(b'\n', &self.unsent[self.searched..]) {
            self.searched += offset + 1;
            let so_far = &self.unsent[self.read..self.searched];
            if so_far.ends_with(b"\n\n") || so_far.ends_with(b"\n\r\n") {
                return Some(self.searched);
            }
        }
        self.searched = self.unsent.len();
        None
    }

    fn read_events_to(&mut self, end: usize) {
        let text = String::from_utf8_lossy(&self.unsent[self.read..end]);
        for event in Events::of_text(&text, Framing::Sse).rest().into_iter().filter(|it| !it.data.trim().is_empty()) {
            let json = if event.data.trim() == "[DONE]" { Some("[DONE]".into()) } else { parse(event.data.as_bytes()) };
            self.has_unreadable_event |= json.is_none();
            let Some(json) = json else { continue };
            match self.api.add_event(&mut self.whole, &json) {
                EventKind::Call if self.call.may_be_held && self.first_call.is_none() => self.first_call = Some(json),
                EventKind::Last => self.has_ended = true,
                _ => {}
            }
        }
        self.read = end;
    }
}
