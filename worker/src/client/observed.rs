//! Gathers all that one call brings, over its attempts and its rounds of tool calls.

use super::{CallError, Received};
use redfarm_proto::{Channel, Observation, Reply, Usage};

/// A call as it happened, with its credentials still in it, though not in the request or the error.
#[derive(Debug, Default)]
pub struct Observed {
    /// The last attempt's, before any round of tool calls.
    pub request: String,
    /// After a failure, as much of a reply as came.
    pub reply: Option<Reply>,
    pub observations: Vec<Observation>,
    pub error: Option<CallError>,
}

impl From<CallError> for Observed {
    fn from(error: CallError) -> Self {
        Self { error: Some(error), ..Self::default() }
    }
}

#[derive(Default)]
pub(super) struct Gathered {
    pub request: String,
    /// The earlier rounds of tool calls.
    pub rounds: Vec<Received>,
    /// Of the last attempt that said anything.
    pub reply: Reply,
    pub observations: Vec<Observation>,
    pub usage: Usage,
}

pub(super) fn is_empty(reply: &Reply) -> bool {
    reply.text.trim().is_empty() && reply.tool_calls.is_empty() && reply.filter.is_empty()
}

/// Puts an earlier part of a text before it.
fn prepend(earlier: String, text: &mut String) {
    if !earlier.is_empty() {
        *text = if text.is_empty() { earlier } else { format!("{earlier}\n\n{text}") };
    }
}

impl Gathered {
    /// Leaves out what is empty or already there.
    pub fn add(&mut self, channel: Channel, text: String) {
        let is_known = || self.observations.iter().any(|known| known.channel() == channel && known.text == text);
        if !text.trim().is_empty() && !is_known() {
            self.observations.push(Observation::new(channel, text));
        }
    }

    /// Takes an attempt's reply in place of the one before, whose text and calls are kept: a retry must not undo them.
    pub fn take_reply(&mut self, received: &mut Received, is_whole: bool) {
        let mut reply = std::mem::take(&mut received.reply);
        reply.tool_calls.append(&mut received.already_run);
        if !is_whole && is_empty(&reply) && reply.reasoning.is_empty() {
            return;
        }
        let earlier = std::mem::replace(&mut self.reply, reply);
        self.reply.back_end_state = earlier.back_end_state;
        if !self.reply.reasoning.starts_with(&earlier.reasoning) {
            self.add(Channel::Reasoning, earlier.reasoning);
        }
        if !self.reply.text.starts_with(&earlier.text) {
            self.add(Channel::EarlierAttempt, earlier.text);
        }
        for call in earlier.tool_calls.into_iter().filter(|call| !self.reply.tool_calls.contains(call)) {
            let seen = [(Channel::ToolCall, call.arguments), (Channel::ToolResult, call.result)];
            let seen = seen.into_iter().filter(|(channel, text)| *channel == Channel::ToolCall || !text.is_empty());
            self.observations.extend(
                seen.map(|(channel, text)| Observation { tool: call.name.clone(), ..Observation::new(channel, text) }),
            );
        }
    }

    /// Joins the rounds of the reply.
    pub fn finish(self, error: Option<CallError>) -> Observed {
        let Self { request, rounds, mut reply, observations, usage } = self;
        for Received { reply: round, already_run, .. } in rounds.into_iter().rev() {
            prepend(round.text, &mut reply.text);
            prepend(round.reasoning, &mut reply.reasoning);
            reply.tool_calls.splice(..0, round.tool_calls.into_iter().chain(already_run));
            reply.lists_tool_calls = true;
        }
        reply.usage = Some(usage);
        let has_come = error.is_none() || reply.seen().next().is_some() || !reply.filter.is_empty();
        Observed { request, reply: has_come.then_some(reply), observations, error }
    }
}
