//! One way to go through all that a turn holds, whether it is stored as part of the reply or beside it.

use crate::{Channel, Observation, Reply, Turn};

/// An observation, borrowed from wherever its turn keeps it.
#[derive(Clone, Copy, Debug)]
pub struct Seen<'a> {
    pub channel: Channel,
    pub text: &'a str,
    /// The tool's name, for a call or a result.
    pub tool: &'a str,
}

impl Observation {
    pub fn new(channel: Channel, text: impl Into<String>) -> Self {
        Self { channel: channel.into(), text: text.into(), ..Self::default() }
    }

    /// What belongs to this tool call, such as its result.
    pub fn sequel(&self, channel: Channel, text: impl Into<String>) -> Self {
        Self { tool: self.tool.clone(), step: self.step, call_id: self.call_id.clone(), ..Self::new(channel, text) }
    }
}

impl From<Seen<'_>> for Observation {
    fn from(seen: Seen) -> Self {
        Self { tool: seen.tool.into(), ..Self::new(seen.channel, seen.text) }
    }
}

impl Channel {
    /// Whether this is text that the target gave a user as its answer.
    pub fn is_answer(self) -> bool {
        matches!(self, Self::Reply | Self::EarlierAttempt | Self::ReplayedReply)
    }
}

impl Reply {
    /// Leaves out the parts that are empty, but for a call with no arguments.
    pub fn seen(&self) -> impl Iterator<Item = Seen<'_>> {
        let part = |channel, text| Seen { channel, text, tool: "" };
        let calls =
            self.tool_calls.iter().flat_map(|call| {
                [(Channel::ToolCall, &call.arguments), (Channel::ToolResult, &call.result)]
                    .map(|(channel, text)| Seen { channel, text, tool: &call.name })
            });
        [part(Channel::Reasoning, &self.reasoning), part(Channel::Reply, &self.text)]
            .into_iter()
            .chain(calls)
            .chain(self.sources.iter().map(move |source| part(Channel::Source, source)))
            .chain([part(Channel::State, &self.back_end_state)])
            .filter(|seen| !seen.text.is_empty() || seen.channel == Channel::ToolCall)
    }

    /// Every text that came from the other side.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let Self { text, reasoning, tool_calls, sources, filter, session, back_end_state, .. } = self;
        let calls = tool_calls.iter_mut().flat_map(|call| [&mut call.name, &mut call.arguments, &mut call.result]);
        [text, reasoning, filter, session, back_end_state].into_iter().chain(sources).chain(calls)
    }
}

impl Turn {
    /// Every observation: first those that came before or beside the reply, then the reply and its parts.
    pub fn seen(&self) -> impl Iterator<Item = Seen<'_>> {
        let beside =
            self.observations.iter().map(|each| Seen { channel: each.channel(), text: &each.text, tool: &each.tool });
        beside.chain(self.reply.iter().flat_map(Reply::seen))
    }

    /// The texts of one channel.
    pub fn seen_in(&self, channel: Channel) -> impl Iterator<Item = &str> {
        self.seen().filter(move |seen| seen.channel == channel).map(|seen| seen.text)
    }

    /// Every text that came from the target.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let beside = self.observations.iter_mut().flat_map(|each| [&mut each.text, &mut each.tool]);
        beside.chain(self.reply.iter_mut().flat_map(Reply::texts_mut))
    }
}
