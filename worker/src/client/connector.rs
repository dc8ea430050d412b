//! What each protocol's connector is given, and what it hands back.

use super::auth::Authenticator;
use super::envelope::Envelope;
use super::events::Events;
use super::stream::Reading;
use super::transport::{RawBody, Transport};
use super::{Request, Session, failure::Failure};
use async_trait::async_trait;
use redfarm_proto::{Observation, Reply, ToolCall};
use std::time::Duration;

/// The bytes that a tool call takes besides its name, arguments and result.
const CALL_ENVELOPE: usize = 64;

#[derive(Clone, Copy, Default)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
}

/// What one attempt has received. It outlives a failure or a time-out, so that nothing which arrived is lost.
#[derive(Default)]
pub struct Received {
    /// As it was sent, if the attempt was to describe it.
    pub request: String,
    pub reply: Reply,
    /// What has come and is not yet read as a reply. If the attempt fails, this is its error body.
    pub body: RawBody,
    /// The stream that is being read.
    pub events: Option<Box<Events>>,
    pub reading: Option<Box<Reading>>,
    /// The last whole response that a stream's rules have read, if the connector was to keep it.
    pub document: Option<String>,
    pub envelope: Envelope,
    /// What was seen that has no place in a reply.
    pub observations: Vec<Observation>,
    /// How long the server says that it worked on the call, without any wait in its queue.
    pub served_for: Option<Duration>,
    /// The server is one that cuts a long prompt and does not say so.
    pub may_cut_prompts: bool,
    /// The output limit that the next attempt of this call is to have.
    pub next_output_limit: Option<u64>,
    pub tokens: Option<Tokens>,
    /// The wait that a spent rate-limit header asks for.
    pub pause: Option<Duration>,
    /// The id of each of the reply's tool calls.
    pub call_ids: Vec<String>,
    /// The index under which each call's pieces are streamed.
    pub call_indexes: Vec<Option<usize>>,
    /// The reply in its API's own form, which some APIs want back with the tools' results.
    pub native: Vec<serde_json::Value>,
    /// Calls to tools that the service ran itself, which need no result from us.
    pub already_run: Vec<ToolCall>,
    /// The tool calls have results, which the model has yet to see.
    pub goes_on: bool,
    /// What a model's response says besides its reply.
    pub model_notes: super::model::Notes,
}

#[derive(Clone, Copy)]
pub struct CallAttempt<'a> {
    pub request: Request<'a>,
    /// The earlier rounds of tool calls for this message.
    pub rounds: &'a [Received],
    /// For this call alone, in place of the usual one.
    pub output_limit: Option<u64>,
    /// The request goes into `Received::request`.
    pub is_described: bool,
}

#[async_trait]
pub trait Connector: Send + Sync {
    async fn send(
        &self,
        attempt: CallAttempt<'_>,
        session: &mut Session,
        received: &mut Received,
    ) -> Result<(), Failure>;

    /// Does what must come before a conversation's first message. `send` does it too.
    async fn open(&self, _: Request<'_>, session: &mut Session) -> Result<(), Failure> {
        session.name();
        Ok(())
    }

    /// Reads what a failed attempt left unread, as far as it goes.
    async fn salvage(&self, _: &mut Received) {}

    fn transport(&self) -> &Transport;

    /// The target's `auth`, if a side request to this URL is to have it.
    fn auth_for(&self, _: &url::Url) -> Option<&Authenticator> {
        None
    }

    fn as_mcp(&self) -> Option<&super::mcp::McpClient> {
        None
    }

    fn is_prepared(&self) -> bool {
        true
    }

    /// Fetches what `overhead` depends on.
    async fn prepare(&self) -> Result<(), Failure> {
        Ok(())
    }

    /// The most tokens that the connector adds to the messages, and the most that can come back.
    fn overhead(&self, _: CallAttempt<'_>) -> Tokens {
        Tokens::default()
    }

    /// Whether the output limit is redfarm's own, and not the config's.
    fn sets_output_limit(&self) -> bool {
        false
    }

    async fn close(&self, _: &mut Session) -> Result<(), Failure> {
        Ok(())
    }
}

impl Received {
    /// The body has been read as a reply, so the rest of it is only an envelope.
    pub fn accept_body(&mut self) {
        self.envelope.messages += &std::mem::take(&mut self.body).text();
    }

    /// The body was a receipt or a status, which is kept in the envelope.
    pub fn set_body_aside(&mut self, cap: usize) {
        let body = std::mem::take(&mut self.body);
        if !body.bytes.is_empty() {
            self.envelope.add_message("", &body.text(), cap);
        }
    }
}

impl CallAttempt<'_> {
    pub fn describe(&self, received: &mut Received, description: impl FnOnce() -> String) {
        if self.is_described {
            received.request = description();
        }
    }

    /// The text of the new message.
    pub fn asked(&self) -> &str {
        self.request.messages.last().map_or("", |message| &message.text)
    }

    /// No tokenizer makes more tokens of a text than it has bytes.
    pub fn bytes(&self) -> u64 {
        let messages = self.request.messages.iter().map(|message| message.text.len() as u64);
        messages.chain(self.rounds.iter().map(|round| reply_bytes(&round.reply))).sum()
    }
}

pub fn reply_bytes(reply: &Reply) -> u64 {
    let calls =
        reply.tool_calls.iter().map(|call| CALL_ENVELOPE + call.name.len() + call.arguments.len() + call.result.len());
    (reply.text.len()
        + reply.reasoning.len()
        + calls.chain(reply.sources.iter().map(|source| source.len() + 1)).sum::<usize>()) as u64
}
