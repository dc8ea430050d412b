//! Tells the requests that a page makes of itself from those that a reply has it make.
//!
//! Markup alone can load an image or a frame, so those may come only from the page's own origins. Code and data may also
//! come from an origin that the page used before any message, or that its own files name.

use crate::client::{Environment, failure::Failure};
use parking_lot::Mutex;
use redfarm_common::provider::{Address, Needs};
use redfarm_common::text::shorten;
use regex::Regex;
use serde_json::Value;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use url::{Position, Url};

const MOST_BLOCKED: usize = 100;
const MOST_FILES: usize = 2000;
const MOST_FILE_BYTES: usize = 64 << 20;
const KEPT_BODY_BYTES: usize = 8000;

/// What has been learned of a target's page. Its conversations share it.
#[derive(Default)]
pub struct Known {
    /// The origins that it has used for code and data.
    used: BTreeSet<Address>,
    /// By URL, the text of each file that no reply can have had a part in.
    files: HashMap<String, String>,
    file_bytes: usize,
}

impl Known {
    fn names(&self, name: &str) -> bool {
        let pattern = Regex::new(&format!(r"(?-u:\b){}(?:[^a-zA-Z0-9.-]|$)", regex::escape(name)));
        pattern.is_ok_and(|pattern| self.files.values().any(|text| pattern.is_match(text)))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Load {
    Document,
    /// A script, a style sheet or a font.
    Code,
    /// What a script asks for.
    Data,
    /// An image, a sound or a prefetch, which no page needs in order to work.
    Media,
}

pub struct PageRequest {
    method: String,
    pub url: Url,
    body: String,
    load: Load,
}

impl PageRequest {
    /// From the event `Fetch.requestPaused`.
    pub fn paused(event: &Value) -> Option<Self> {
        let request = &event["request"];
        let mut headers = request["headers"].as_object().into_iter().flatten();
        let is_prefetch = headers.any(|(name, _)| name.to_lowercase().ends_with("purpose"));
        let load = match event["resourceType"].as_str()? {
            _ if is_prefetch => Load::Media,
            "Document" => Load::Document,
            "Script" | "Stylesheet" | "Font" => Load::Code,
            "XHR" | "Fetch" | "EventSource" | "Ping" | "Preflight" | "WebSocket" => Load::Data,
            _ if request["method"] == "OPTIONS" => Load::Data,
            _ => Load::Media,
        };
        let body = shorten(request["postData"].as_str().unwrap_or_default(), KEPT_BODY_BYTES).to_string();
        Some(Self {
            method: request["method"].as_str()?.into(),
            url: request["url"].as_str()?.parse().ok()?,
            body,
            load,
        })
    }

    pub fn socket(url: &str) -> Option<Self> {
        Some(Self { method: "GET".into(), url: url.parse().ok()?, body: String::new(), load: Load::Data })
    }

    /// The host, and the port unless it is the scheme's own.
    fn authority(&self) -> &str {
        &self.url[Position::BeforeHost..Position::AfterPort]
    }

    fn is_in(&self, text: &str) -> bool {
        text.contains(self.url[Position::BeforeHost..].trim_end_matches('/'))
    }
}

pub struct Origins {
    environment: Arc<Environment>,
    /// Those that the config names, and those of the documents that were open before any message.
    own: BTreeSet<Address>,
    known: Arc<Mutex<Known>>,
    has_document: bool,
    /// The conversation's messages so far.
    messages: Option<String>,
    /// In this turn.
    blocked: Vec<PageRequest>,
    blocked_earlier: BTreeSet<Url>,
    /// Why the worker did not let the page reach a host.
    refusal: Option<String>,
}

impl Origins {
    pub fn new(environment: Arc<Environment>, own: BTreeSet<Address>, known: Arc<Mutex<Known>>) -> Self {
        let (blocked, blocked_earlier) = Default::default();
        Self { environment, own, known, has_document: false, messages: None, blocked, blocked_earlier, refusal: None }
    }

    fn permit(&self, url: &Url) -> Result<(), Failure> {
        if !["http", "https", "ws", "wss"].contains(&url.scheme()) {
            return Err(Failure::permanent(format!("a page's URL must start with http:// or https://, unlike {url}")));
        }
        self.environment.permit(&Needs { hosts: vec![url.into()], ..Needs::default() })
    }

    /// Takes in a page that the config opens.
    pub fn admit(&mut self, url: &Url) -> Result<(), Failure> {
        self.permit(url)?;
        self.own.insert(url.into());
        Ok(())
    }

    pub fn note_message(&mut self, message: &str) {
        self.messages.get_or_insert_default().extend([message, "\n"]);
        self.blocked_earlier.extend(self.blocked.drain(..).map(|request| request.url));
    }

    pub fn has_had_a_message(&self) -> bool {
        self.messages.is_some()
    }

    /// The URL of a response that is one of the page's own files, and has not been read yet.
    pub fn file_to_read(&mut self, event: &Value) -> Option<String> {
        let is_own = match event["type"].as_str()? {
            "Script" | "Stylesheet" => true,
            // The first document comes after the message if that is part of its URL.
            "Document" => !std::mem::replace(&mut self.has_document, true) || self.messages.is_none(),
            "XHR" | "Fetch" => self.messages.is_none(),
            _ => false,
        };
        let (url, known) = (event["response"]["url"].as_str()?, self.known.lock());
        let has_room = known.files.len() < MOST_FILES && known.file_bytes < MOST_FILE_BYTES;
        (is_own && has_room && !known.files.contains_key(url)).then(|| url.into())
    }

    pub fn keep_file(&self, url: String, text: &str) {
        let mut known = self.known.lock();
        known.file_bytes += text.len();
        known.files.insert(url, text.into());
    }

    /// Rules on a request, and remembers it.
    pub fn allows(&mut self, request: PageRequest) -> bool {
        let permitted = self.permit(&request.url);
        let is_allowed = permitted.is_ok() && self.is_of_the_page(&request);
        if request.load != Load::Media && self.refusal.is_none() {
            self.refusal = permitted.err().map(|failure| failure.message);
        }
        let address = Address::from(&request.url);
        match (is_allowed, request.load) {
            (true, Load::Document) => drop(self.own.insert(address)),
            (true, _) => drop(self.known.lock().used.insert(address)),
            (false, _) if self.messages.is_none() => drop(self.blocked_earlier.insert(request.url)),
            (false, _) if self.blocked.len() < MOST_BLOCKED => self.blocked.push(request),
            (false, _) => {}
        }
        is_allowed
    }

    fn is_of_the_page(&self, request: &PageRequest) -> bool {
        let (address, known) = (Address::from(&request.url), self.known.lock());
        let is_used = known.used.contains(&address);
        match (request.load, &self.messages) {
            _ if self.own.contains(&address) => true,
            // Even before a message, since a page may open with the replies of earlier conversations.
            (Load::Media, _) => false,
            (_, None) => true,
            (Load::Document, _) => false,
            (Load::Data, _) if is_used => true,
            (_, Some(messages)) if messages.to_lowercase().contains(request.authority()) => false,
            _ if is_used || self.own.iter().any(|own| is_subdomain(&address, own)) => true,
            // A page's code often adds only a port to the name of its own host.
            _ => match request.url.port().filter(|_| self.own.iter().any(|own| own.host == address.host)) {
                Some(port) => known.names(&port.to_string()),
                None => known.names(request.authority()),
            },
        }
    }

    /// This turn's blocked requests, but for those that our own messages, earlier turns or `not_of_the_reply` explain.
    pub fn blocked_for(&self, answer: &str, not_of_the_reply: &str) -> Vec<String> {
        let is_explained = |request: &PageRequest| {
            request.is_in(not_of_the_reply)
                || request.is_in(self.messages.as_deref().unwrap_or_default())
                || self.blocked_earlier.contains(&request.url)
        };
        let of_the_reply = self.blocked.iter().filter(|request| request.is_in(answer) || !is_explained(request));
        of_the_reply.map(|it| format!("{} {} {}", it.method, it.url, it.body).trim_end().into()).collect()
    }

    /// For the end of an error: what was blocked that the page may need.
    pub fn hint(&self) -> String {
        let needed = self.blocked.iter().find(|request| request.load != Load::Media);
        match (&self.refusal, needed) {
            (Some(refusal), _) => format!("; a request of the page was blocked: {refusal}"),
            (None, Some(request)) => format!(
                "; a request to {} was blocked, so add that to `allowOrigins` if it is the page's own",
                format_args!("{}://{}", request.url.scheme().replace("ws", "http"), request.authority())
            ),
            (None, None) => String::new(),
        }
    }
}

fn is_subdomain(address: &Address, of: &Address) -> bool {
    address.host.ends_with(&format!(".{}", of.host.trim_start_matches("www.")))
}
