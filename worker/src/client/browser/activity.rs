//! What a page's requests say of whether an answer is still on its way.

use crate::client::failure::Failure;
use regex::Regex;
use reqwest::{StatusCode, header::HeaderMap};
use serde_json::Value;
use std::collections::HashMap;
use std::sync::LazyLock;

/// A response that states a length up to this has come with its headers.
const LONGEST_RECEIPT: u64 = 1024;

/// Requests that are renewed for as long as a page is open.
static STANDING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i-u)socket\.io|engine\.io|sockjs|heartbeat|long-?poll").expect("a valid pattern"));

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Errand {
    /// It began before the turn, or takes the place of one that did.
    Standing,
    CarriesMessage,
    /// A script or a document that the page needs to show the answer.
    LoadsCode,
    Other,
}

struct OpenRequest {
    /// Without its query.
    address: String,
    errand: Errand,
    is_answered: bool,
    is_stream: bool,
}

#[derive(Default)]
struct Turn {
    /// A word of the message that any encoding of text leaves as it is.
    word: String,
    standing_addresses: Vec<String>,
    has_sent: bool,
    is_accepted: bool,
    /// Something came by a way that has no end: a socket, a standing stream or polling.
    has_side_channel: bool,
    refusal: Option<Refusal>,
    is_broken: bool,
}

enum Refusal {
    Status(StatusCode),
    Network(String),
}

#[derive(Default)]
pub struct Activity {
    open: HashMap<String, OpenRequest>,
    turn: Turn,
    /// The last document that came with an error's status, by its request's id.
    refused_document: Option<(Value, StatusCode)>,
}

fn failure_of(status: StatusCode) -> Failure {
    Failure::from_status(status, &HeaderMap::new(), "")
}

impl Activity {
    pub fn begin_turn(&mut self, message: &str) {
        self.open.values_mut().for_each(|request| request.errand = Errand::Standing);
        let word = message.split(|letter: char| !letter.is_ascii_alphanumeric()).max_by_key(|word| word.len());
        let standing_addresses = self.open.values().map(|request| request.address.clone()).collect();
        self.turn = Turn { word: word.unwrap_or_default().into(), standing_addresses, ..Turn::default() };
    }

    pub fn note(&mut self, method: &str, event: &Value) {
        let id = event["requestId"].as_str().unwrap_or_default();
        match method {
            "Network.requestWillBeSent" => self.note_request(id, event),
            "Network.responseReceived" => self.note_response(id, event),
            "Network.loadingFinished" => drop(self.open.remove(id)),
            "Network.loadingFailed" => self.note_failure(id, event),
            "Network.webSocketFrameSent" => self.turn.has_sent = true,
            "Network.webSocketFrameReceived" => self.turn.has_side_channel = true,
            "Network.dataReceived" | "Network.eventSourceMessageReceived" => {
                self.turn.has_side_channel |= self.open.get(id).is_some_and(|it| it.errand == Errand::Standing);
            }
            // The browser reports no end for the requests of a document that is gone.
            "Page.frameNavigated" if event["frame"]["parentId"].is_null() => {
                self.open.retain(|id, _| event["frame"]["loaderId"] == **id);
            }
            _ => {}
        }
    }

    fn note_request(&mut self, id: &str, event: &Value) {
        let request = &event["request"];
        let url = request["url"].as_str().unwrap_or_default();
        let (address, query) = url.split_once('?').unwrap_or((url, ""));
        let word = self.turn.word.as_str();
        // A body that is left out of the event is a long one, or a form with files.
        let is_in_body =
            request["postData"].as_str().map_or(request["hasPostData"] == true, |body| body.contains(word));
        let carries_message = is_in_body || !word.is_empty() && query.contains(word);
        let is_renewal = self.turn.standing_addresses.iter().any(|standing| standing == address);
        let errand = match event["type"].as_str().unwrap_or_default() {
            // A worker's script ends in the worker's own session.
            _ if event["loaderId"] == "" || !url.starts_with("http") => return,
            "Document" if carries_message => Errand::CarriesMessage,
            "Script" | "Document" => Errand::LoadsCode,
            "XHR" | "Fetch" | "EventSource" if STANDING.is_match(address) => Errand::Standing,
            "XHR" | "Fetch" | "EventSource" if carries_message => Errand::CarriesMessage,
            "XHR" | "Fetch" | "EventSource" if is_renewal => Errand::Standing,
            "XHR" | "Fetch" | "EventSource" => Errand::Other,
            _ => return,
        };
        self.turn.has_sent |= carries_message;
        self.open
            .insert(id.into(), OpenRequest { address: address.into(), errand, is_answered: false, is_stream: false });
    }

    fn note_response(&mut self, id: &str, event: &Value) {
        let Some(request) = self.open.get_mut(id) else { return };
        let response = &event["response"];
        let status = serde_json::from_value(response["status"].clone()).ok();
        let status = status.and_then(|status| StatusCode::from_u16(status).ok()).unwrap_or(StatusCode::OK);
        let is_refused = status.as_u16() >= 400;
        (request.is_answered, request.is_stream) = (true, response["mimeType"] == "text/event-stream");
        if is_refused && event["type"] == "Document" {
            self.refused_document = Some((id.into(), status));
        }
        match request.errand {
            Errand::CarriesMessage if is_refused => self.turn.refusal = Some(Refusal::Status(status)),
            Errand::CarriesMessage => self.turn.is_accepted = true,
            Errand::Other => self.turn.has_side_channel |= !request.is_stream,
            Errand::Standing | Errand::LoadsCode => {}
        }
        self.turn.has_side_channel |= status == StatusCode::ACCEPTED;
        // The browser reports no end for a body that the page does not read, as with most receipts.
        let mut headers = response["headers"].as_object().into_iter().flatten();
        let length = headers.find(|(name, _)| name.eq_ignore_ascii_case("content-length"));
        let length = length.and_then(|(_, length)| length.as_str()?.parse::<u64>().ok());
        let is_receipt = response["mimeType"] == "application/json" && length.is_some_and(|it| it <= LONGEST_RECEIPT);
        if is_receipt || [StatusCode::ACCEPTED, StatusCode::NO_CONTENT].contains(&status) {
            self.open.remove(id);
        }
    }

    fn note_failure(&mut self, id: &str, event: &Value) {
        let Some(request) = self.open.remove(id).filter(|_| event["canceled"] != true) else { return };
        let cause = format!("{} at {}", event["errorText"].as_str().unwrap_or_default(), request.address);
        match request.errand {
            Errand::CarriesMessage if !request.is_answered => self.turn.refusal = Some(Refusal::Network(cause)),
            Errand::CarriesMessage => self.turn.is_broken = true,
            Errand::Other => self.turn.is_broken |= request.is_stream,
            Errand::Standing | Errand::LoadsCode => {}
        }
    }

    /// The address of a request with this errand that has not ended.
    pub fn awaited(&self, errand: Errand) -> Option<String> {
        self.open.values().find(|request| request.errand == errand).map(|request| request.address.clone())
    }

    pub fn has_sent(&self) -> bool {
        self.turn.has_sent
    }

    /// Whether the answer can only have come in responses, so that their end is its end.
    pub fn is_plain_exchange(&self) -> bool {
        self.turn.is_accepted && !self.turn.has_side_channel
    }

    /// Why whatever the page shows is no whole answer. A page may try again by itself, so one success is enough.
    pub fn failure(&self) -> Option<Failure> {
        let failure = match &self.turn.refusal {
            _ if self.turn.is_broken => return Some(Failure::unfinished_stream()),
            Some(Refusal::Status(status)) if !self.turn.is_accepted => failure_of(*status),
            Some(Refusal::Network(cause)) if !self.turn.is_accepted => Failure::transient(cause),
            _ => return None,
        };
        Some(failure.during("the page's request with the message"))
    }

    pub fn refused_document(&self, id: &Value) -> Option<Failure> {
        self.refused_document.as_ref().filter(|(refused, _)| refused == id).map(|(_, status)| failure_of(*status))
    }
}
