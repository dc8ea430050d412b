//! Follows a page's events, and holds each of its requests until it has been ruled on.

use super::activity::Activity;
use super::devtools::{DevTools, Incoming};
use super::origins::{Origins, PageRequest, Ruling};
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::sync::Arc;

/// What `scripts/guard.js` asks before a WebSocket opens.
const SOCKET_QUESTION: &str = "redfarm: may this socket open?";

pub struct Network {
    pub origins: Mutex<Origins>,
    pub activity: Mutex<Activity>,
}

struct Watcher {
    network: Arc<Network>,
    devtools: DevTools,
    session: String,
}

impl Network {
    pub fn new(origins: Origins) -> Self {
        Self { origins: origins.into(), activity: Mutex::default() }
    }

    /// From here on, what the page does may be the message's doing.
    pub fn begin_turn(&self, message: &str) {
        self.origins.lock().note_message(message);
        self.activity.lock().begin_turn(message);
    }

    pub fn watch(self: Arc<Self>, devtools: &DevTools, session: &str) {
        let mut events = devtools.listen(session);
        let watcher = Arc::new(Watcher { network: self, devtools: devtools.clone(), session: session.into() });
        tokio::spawn(async move {
            while let Some(Incoming { method, params, .. }) = events.recv().await {
                match method.as_str() {
                    "Fetch.requestPaused" => drop(tokio::spawn(watcher.clone().decide_request(params))),
                    "Page.javascriptDialogOpening" => drop(tokio::spawn(watcher.clone().answer_dialog(params))),
                    "Network.responseReceived" => {
                        watcher.network.origins.lock().note_response(&params);
                        watcher.network.activity.lock().note(&method, &params);
                    }
                    _ => watcher.network.activity.lock().note(&method, &params),
                }
            }
        });
    }
}

impl Watcher {
    /// Null if it fails, since the page may have gone on or ended.
    async fn command(&self, method: &str, params: Value) -> Value {
        self.devtools.call(Some(&self.session), method, params).await.unwrap_or_default()
    }

    async fn decide_request(self: Arc<Self>, paused: Value) {
        let id = &paused["requestId"];
        if self.allows(PageRequest::paused(&paused)).await {
            self.command("Fetch.continueRequest", json!({ "requestId": id })).await;
        } else {
            // With any other reason, an error page would take the place of the chat.
            let reason = if paused["resourceType"] == "Document" { "Aborted" } else { "BlockedByClient" };
            self.command("Fetch.failRequest", json!({ "requestId": id, "errorReason": reason })).await;
        }
    }

    async fn answer_dialog(self: Arc<Self>, dialog: Value) {
        let answer = if dialog["message"] == SOCKET_QUESTION {
            let is_allowed =
                self.allows(PageRequest::socket(dialog["defaultPrompt"].as_str().unwrap_or_default())).await;
            json!({ "accept": true, "promptText": if is_allowed { "yes" } else { "no" } })
        } else {
            json!({ "accept": dialog["type"] == "beforeunload" })
        };
        self.command("Page.handleJavaScriptDialog", answer).await;
    }

    async fn allows(&self, request: Option<PageRequest>) -> bool {
        let Some(request) = request else { return false };
        let ruling = self.network.origins.lock().rule_on(&request);
        let is_allowed = match ruling {
            Ruling::Allow => true,
            Ruling::Block => false,
            Ruling::AllowIfNamed { name, sources } => self.is_in_sources(&name, sources).await,
        };
        self.network.origins.lock().note_outcome(request, is_allowed);
        is_allowed
    }

    async fn is_in_sources(&self, name: &regex::Regex, sources: Vec<Value>) -> bool {
        for source in sources {
            let response = self.command("Network.getResponseBody", json!({ "requestId": source })).await;
            if response["body"].as_str().is_some_and(|body| name.is_match(body)) {
                return true;
            }
        }
        false
    }
}
