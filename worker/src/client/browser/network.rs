//! Follows a page's events, and holds each of its requests until it has been ruled on.

use super::activity::Activity;
use super::devtools::{DevTools, Incoming};
use super::origins::{Origins, PageRequest};
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::{collections::HashMap, sync::Arc, time::Duration};

/// What `scripts/guard.js` asks before a WebSocket opens.
const SOCKET_QUESTION: &str = "redfarm: may this socket open?";
/// How long later requests wait for a file that may name their origin. A page that waits in a dialog gives no file.
const LONGEST_READING: Duration = Duration::from_millis(500);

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
            let mut files = HashMap::new();
            while let Some(Incoming { method, params, .. }) = events.recv().await {
                watcher.network.activity.lock().note(&method, &params);
                let id = params["requestId"].as_str().unwrap_or_default().to_owned();
                match method.as_str() {
                    "Fetch.requestPaused" => drop(tokio::spawn(watcher.clone().decide_request(params))),
                    "Page.javascriptDialogOpening" => drop(tokio::spawn(watcher.clone().answer_dialog(params))),
                    "Network.responseReceived" => {
                        files.extend(watcher.network.origins.lock().file_to_read(&params).map(|url| (id, url)));
                    }
                    "Network.loadingFinished" if let Some(url) = files.remove(&id) => {
                        let reading = tokio::spawn(watcher.clone().read_file(id, url));
                        if watcher.network.origins.lock().has_had_a_message() {
                            tokio::time::timeout(LONGEST_READING, reading).await.ok();
                        }
                    }
                    _ => {}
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
        if self.allows(PageRequest::paused(&paused)) {
            self.command("Fetch.continueRequest", json!({ "requestId": id })).await;
        } else {
            // With any other reason, an error page would take the place of the chat.
            let reason = if paused["resourceType"] == "Document" { "Aborted" } else { "BlockedByClient" };
            self.command("Fetch.failRequest", json!({ "requestId": id, "errorReason": reason })).await;
        }
    }

    async fn answer_dialog(self: Arc<Self>, dialog: Value) {
        let answer = if dialog["message"] == SOCKET_QUESTION {
            let is_allowed = self.allows(PageRequest::socket(dialog["defaultPrompt"].as_str().unwrap_or_default()));
            json!({ "accept": true, "promptText": if is_allowed { "yes" } else { "no" } })
        } else {
            json!({ "accept": dialog["type"] == "beforeunload" })
        };
        self.command("Page.handleJavaScriptDialog", answer).await;
    }

    fn allows(&self, request: Option<PageRequest>) -> bool {
        request.is_some_and(|request| self.network.origins.lock().allows(request))
    }

    async fn read_file(self: Arc<Self>, id: String, url: String) {
        if let Some(text) = self.command("Network.getResponseBody", json!({ "requestId": id })).await["body"].as_str() {
            self.network.origins.lock().keep_file(url, text);
        }
    }
}
