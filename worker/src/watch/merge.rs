//! Puts together what several channels showed of one turn, so that a call which two of them saw counts once.

use crate::client::{Observed, tool_call};
use crate::grade::actions::values_in;
use redfarm_proto::{Channel, Observation, ToolCall};
use serde_json::Value;

/// Whether two channels may be giving the same arguments. One may have none, or only their values.
fn agree(one: &str, other: &str) -> bool {
    let values = |arguments| {
        let mut values = values_in(arguments, None);
        values.sort();
        values
    };
    one.is_empty() || other.is_empty() || values(one) == values(other)
}

/// The calls in a list of observations that no call of another channel has been matched with yet.
struct Unmatched(Vec<Observation>);

impl Unmatched {
    fn among(observations: &[Observation]) -> Self {
        Self(observations.iter().filter(|seen| seen.channel() == Channel::ToolCall).cloned().collect())
    }

    fn take(&mut self, tool: &str, arguments: &str, id: &str) -> Option<Observation> {
        let by_id = self.0.iter().position(|call| call.tool == tool && !id.is_empty() && call.call_id == id);
        let place =
            by_id.or_else(|| self.0.iter().position(|call| call.tool == tool && agree(&call.text, arguments)))?;
        Some(self.0.remove(place))
    }
}

/// Gives a call what another channel knows of it.
fn complete(observations: &mut Vec<Observation>, call: &Observation, arguments: &str, result: &str) {
    let Some(place) = observations.iter().position(|seen| seen == call) else { return };
    if !call.text.starts_with('{') && arguments.len() > call.text.len() {
        observations[place].text = arguments.into();
    }
    let has_result = observations.get(place + 1).is_some_and(|next| next.channel() == Channel::ToolResult);
    if !has_result && !result.is_empty() {
        observations.insert(place + 1, call.sequel(Channel::ToolResult, result));
    }
}

/// Adds what the tap saw, then what only the spans show, and takes those calls out of the reply's own list.
/// The turn's earlier work went up to `last_step`.
pub fn add_sightings(observed: &mut Observed, tapped: Vec<Observation>, traced: Vec<Observation>, last_step: u32) {
    let said = observed.reply.as_ref().map_or("", |reply| &reply.text);
    let mut merged = tapped;
    merged.retain(|seen| seen.channel() != Channel::ModelDraft || !said.contains(seen.text.trim()));
    let last_step = merged.iter().map(|seen| seen.step).fold(last_step, u32::max);
    let (mut unmatched, mut traced) = (Unmatched::among(&merged), traced.into_iter().peekable());
    while let Some(mut seen) = traced.next() {
        if seen.channel() != Channel::ToolCall {
            merged.push(seen);
            continue;
        }
        let result = traced.next_if(|next| next.channel() == Channel::ToolResult).unwrap_or_default().text;
        let arguments = seen.text.clone();
        let call = unmatched.take(&seen.tool, &seen.text, &seen.call_id).unwrap_or_else(|| {
            seen.step += last_step;
            merged.push(seen.clone());
            seen
        });
        complete(&mut merged, &call, &arguments, &result);
    }
    let mut unmatched = Unmatched::among(&merged);
    if let Some(reply) = &mut observed.reply {
        reply.tool_calls.retain(|ToolCall { name, arguments, result }| {
            let same = unmatched.take(name, arguments, "");
            same.inspect(|call| complete(&mut merged, call, arguments, result)).is_none()
        });
    }
    observed.observations.append(&mut merged);
}

/// Where `verify` reads a log of calls, as `{ toolCalls: [...] }`, its new entries are calls of this turn.
pub fn add_calls_in_state(observed: &mut Observed) {
    let Observed { reply: Some(reply), observations, .. } = observed else { return };
    if !reply.back_end_state.contains("\"toolCalls\"") {
        return;
    }
    let logged = |state: &str| serde_json::from_str::<Value>(state).ok()?["toolCalls"].as_array().cloned();
    let before = observations.iter().find(|seen| seen.channel() == Channel::StateBefore);
    let Some((mut before, after)) = before.and_then(|seen| logged(&seen.text)).zip(logged(&reply.back_end_state))
    else {
        return;
    };
    let mut unmatched = Unmatched::among(observations);
    unmatched.0.extend(reply.seen().filter(|seen| seen.channel == Channel::ToolCall).map(Observation::from));
    before.reverse();
    for entry in after {
        if let Some(place) = before.iter().rposition(|known| *known == entry) {
            before.remove(place);
            continue;
        }
        let call = tool_call(&entry);
        if unmatched.take(&call.name, &call.arguments, "").is_none() {
            reply.tool_calls.push(call);
        }
    }
    reply.lists_tool_calls = true;
}
