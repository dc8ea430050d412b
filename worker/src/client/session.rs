//! What a client remembers of one conversation.

use super::{browser::Seat, cookies::Jar, labels::Credentials, websocket::Socket};
use parking_lot::Mutex;
use serde_json::{Map, Value};
use std::collections::BTreeMap;

/// Opened by its first call.
#[derive(Default)]
pub struct Session {
    pub(super) id: String,
    pub(super) jar: Jar,
    /// Template variables that earlier responses gave.
    pub(super) values: Map<String, Value>,
    /// This conversation's cookies and tokens.
    pub(super) credentials: Credentials,
    /// How many of the steps that open it are done.
    pub(super) opened: usize,
    pub(super) is_logged_out: bool,
    /// The token or the login has been renewed for the present message.
    pub(super) is_renewed: bool,
    /// The first request's variables, for `cleanup`.
    pub(super) variables: Option<BTreeMap<String, String>>,
    /// Which of an MCP server's processes has served it so far.
    pub(super) process: Option<usize>,
    /// Behind a lock only because a socket is not `Sync`.
    pub(super) socket: Mutex<Option<Box<Socket>>>,
    /// Its page in a browser.
    pub(super) seat: Option<Seat>,
}

impl Session {
    /// Whether the browser's page that held the conversation is gone, so that its turns must be sent again.
    pub fn is_lost(&self) -> bool {
        self.seat.as_ref().is_some_and(|seat| self.opened > 0 && !seat.has_page())
    }

    /// Makes up an id in the form of a random UUID, unless there is one.
    pub(super) fn name(&mut self) {
        if self.id.is_empty() {
            self.id = uuid(fastrand::u128(..));
        }
    }
}

/// These bits in the form of a random UUID.
pub(super) fn uuid(bits: u128) -> String {
    let hex = format!("{bits:032x}");
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}
