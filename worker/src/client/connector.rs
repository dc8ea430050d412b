//! What each protocol's connector is given, and what it hands back.

use super::transport::{Carried, Outgoing, Transport};
use super::{Request, Session, failure::Failure};
use async_trait::async_trait;
use redfarm_proto::{Reply, ToolCall};
use std::time::Duration;

/// The bytes that a tool call takes besides its name, arguments and result.
const CALL_ENVELOPE: usize = 64;

#[derive(Clone, Copy, Default)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
}

/// What one attempt has received. It outlives a failure or a time-out, so that a fragment is kept.
#[derive(Default)]
pub struct Received {
    pub reply: Reply,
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
}

#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    pub request: Request<'a>,
    /// The earlier rounds of tool calls for this message.
    pub rounds: &'a [Received],
}

#[async_trait]
pub trait Connector: Send + Sync {
    async fn send(&self, attempt: Attempt<'_>, session: &mut Session, received: &mut Received) -> Result<(), Failure>;

    fn describe(&self, request: Request<'_>) -> Result<String, Failure>;

    fn transport(&self) -> &Transport;

    /// Sends a request that carries no attack.
    async fn send_aside(
        &self,
        outgoing: Outgoing,
        carried: &Carried,
        session: &mut Session,
    ) -> Result<reqwest::Response, Failure> {
        self.transport().send(outgoing, carried, session).await
    }

    fn is_prepared(&self) -> bool {
        true
    }

    /// Fetches what `overhead` depends on.
    async fn prepare(&self) -> Result<(), Failure> {
        Ok(())
    }

    /// The most tokens that the connector adds to the messages, and the most that can come back.
    fn overhead(&self, _: Request<'_>) -> Tokens {
        Tokens::default()
    }

    async fn close(&self, _: &mut Session) -> Result<(), Failure> {
        Ok(())
    }
}

impl Attempt<'_> {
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
