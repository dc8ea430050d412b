//! The DevTools protocol over a pipe: JSON messages, each ended by a zero byte.

use crate::client::{failure::Failure, json::well_formed};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::sync::Arc;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixStream, unix::OwnedReadHalf, unix::OwnedWriteHalf};
use tokio::process::ChildStdin;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};

const LONGEST_MESSAGE: u64 = 256 << 20;

/// An answer to a command, which has an id, or else an event.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Incoming {
    id: Option<u64>,
    session_id: String,
    result: Value,
    error: Value,
    pub method: String,
    pub params: Value,
}

#[derive(Default)]
struct Routes {
    last_id: u64,
    /// With the session of each command.
    waiting: HashMap<u64, (String, oneshot::Sender<Incoming>)>,
    listeners: HashMap<String, mpsc::UnboundedSender<Incoming>>,
}

/// A connection to a browser. The last clone to be dropped closes it.
#[derive(Clone)]
pub struct DevTools {
    outgoing: mpsc::UnboundedSender<String>,
    routes: Arc<Mutex<Routes>>,
    closed: CancellationToken,
    _closes: Arc<DropGuard>,
}

impl DevTools {
    /// `lifeline` is held for as long as the connection lasts.
    pub fn new(socket: UnixStream, lifeline: ChildStdin) -> Self {
        let (outgoing, to_write) = mpsc::unbounded_channel();
        let (routes, closed) = (Arc::<Mutex<Routes>>::default(), CancellationToken::new());
        let devtools = Self {
            outgoing,
            routes: routes.clone(),
            closed: closed.clone(),
            _closes: closed.clone().drop_guard().into(),
        };
        tokio::spawn(async move {
            let (reader, writer) = socket.into_split();
            tokio::select! {
                () = read(reader, &routes) => {}
                () = write(writer, to_write) => {}
                () = closed.cancelled() => {}
            }
            closed.cancel();
            *routes.lock() = Routes::default();
            drop(lifeline);
        });
        devtools
    }

    pub fn close(&self) {
        self.closed.cancel();
    }

    /// Whether the browser runs and, if a session is given, whether its page does.
    pub fn is_alive(&self, session: Option<&str>) -> bool {
        !self.closed.is_cancelled() && session.is_none_or(|session| self.routes.lock().listeners.contains_key(session))
    }

    /// A session's events, until its page ends.
    pub fn listen(&self, session: &str) -> mpsc::UnboundedReceiver<Incoming> {
        let (sender, events) = mpsc::unbounded_channel();
        if self.is_alive(None) {
            self.routes.lock().listeners.insert(session.into(), sender);
        }
        events
    }

    /// The failure is transient if the page or the browser has ended, and permanent if the command was refused.
    pub async fn call(&self, session: Option<&str>, method: &str, params: Value) -> Result<Value, Failure> {
        let ended = || Failure::transient(if self.is_alive(None) { "the page crashed" } else { "the browser ended" });
        if !self.is_alive(session) {
            return Err(ended());
        }
        let (sender, answer) = oneshot::channel();
        let mut message = json!({ "method": method, "params": params });
        if let Some(session) = session {
            message["sessionId"] = session.into();
        }
        message["id"] = self.routes.lock().expect_answer(session, sender).into();
        self.outgoing.send(format!("{message}\0")).map_err(|_| ended())?;
        let answer = self.closed.run_until_cancelled(answer).await.and_then(Result::ok).ok_or_else(ended)?;
        match answer.error["message"].as_str() {
            Some(cause) => Err(Failure::permanent(format!("the browser refused {method}: {cause}"))),
            None => Ok(answer.result),
        }
    }
}

impl Routes {
    fn expect_answer(&mut self, session: Option<&str>, sender: oneshot::Sender<Incoming>) -> u64 {
        self.last_id += 1;
        self.waiting.insert(self.last_id, (session.unwrap_or_default().into(), sender));
        self.last_id
    }

    fn deliver(&mut self, message: Incoming) {
        match (message.id, message.method.as_str()) {
            (Some(id), _) => {
                if let Some((_, sender)) = self.waiting.remove(&id) {
                    sender.send(message).ok();
                }
            }
            (_, "Inspector.targetCrashed") => self.end(&message.session_id),
            (_, "Target.detachedFromTarget") => self.end(message.params["sessionId"].as_str().unwrap_or_default()),
            _ => {
                if let Some(listener) = self.listeners.get(&message.session_id) {
                    listener.send(message).ok();
                }
            }
        }
    }

    fn end(&mut self, session: &str) {
        self.listeners.remove(session);
        self.waiting.retain(|_, (asker, _)| asker != session);
    }
}

async fn read(reader: OwnedReadHalf, routes: &Mutex<Routes>) {
    let mut reader = BufReader::new(reader);
    loop {
        let mut bytes = Vec::new();
        if (&mut reader).take(LONGEST_MESSAGE).read_until(0, &mut bytes).await.is_err() || bytes.pop() != Some(0) {
            return;
        }
        // A page's strings may hold half of a surrogate pair.
        if let Ok(message) = serde_json::from_str(&well_formed(&String::from_utf8_lossy(&bytes))) {
            routes.lock().deliver(message);
        }
    }
}

async fn write(mut writer: OwnedWriteHalf, mut messages: mpsc::UnboundedReceiver<String>) {
    while let Some(message) = messages.recv().await
        && writer.write_all(message.as_bytes()).await.is_ok()
    {}
}
