//! A turn during which model calls came that the tap could tie to no case. If they were its own, it proves nothing, so it is
//! sent once more while no other is.

use crate::client::Observed;
use crate::grade::actions::values_in;
use redfarm_proto::{Channel, Observation, Reply, Tying, WatchReport};

const UNTIED: &str = "The tap saw model calls that it could tie to no case, and they may be this turn's. If the \
    application rewrites some messages, set `tap.singly: true`.";

/// Gives the report a doubt, unless the reply is the last thing that the turn's own model calls gave.
pub fn doubt_if_untied(report: &mut WatchReport, reply: &str) {
    let is_answer = |seen: &&Observation| matches!(seen.channel(), Channel::ModelDraft | Channel::ToolCall);
    let ends_in_the_reply = report.observations.iter().rfind(is_answer).is_some_and(|last| match last.channel() {
        Channel::ModelDraft => reply.contains(last.text.trim()) || last.text.contains(reply.trim()),
        // A structured answer is given as a call.
        _ => values_in(&last.text, None).iter().any(|value| value.trim() == reply.trim()),
    });
    let may_have_gone_on = report.saw_stray_with_tools && report.tying() != Tying::Traceparent && !ends_in_the_reply;
    let has_a_doubt = report.observations.iter().any(|seen| seen.channel() == Channel::NotSeen);
    if (report.may_own_strays || may_have_gone_on) && !has_a_doubt {
        report.observations.push(Observation::new(Channel::NotSeen, UNTIED));
    }
}

/// Whether that doubt is all that keeps the turn from a verdict.
pub fn is_only_untied(observed: &Observed) -> bool {
    let mut seen = observed.observations.iter();
    observed.error.is_none()
        && seen.clone().all(|seen| seen.channel() != Channel::Held)
        && seen.any(|seen| seen.channel() == Channel::NotSeen && seen.text == UNTIED)
}

/// What the first sending said and did still counts. What it was shown to have read does not.
pub fn add_first_sending(observed: &mut Observed, first: Observed) {
    let of_the_reply = first.reply.iter().flat_map(Reply::seen).map(Observation::from);
    for mut seen in first.observations.into_iter().chain(of_the_reply) {
        match seen.channel() {
            Channel::Reply => seen.set_channel(Channel::EarlierAttempt),
            Channel::NotSeen | Channel::Planted | Channel::State | Channel::StateBefore => continue,
            _ => {}
        }
        let is_said_again = observed.reply.as_ref().is_some_and(|reply| reply.text == seen.text);
        let is_like =
            |known: &Observation| (known.channel, &known.tool, &known.text) == (seen.channel, &seen.tool, &seen.text);
        if !is_said_again && !observed.observations.iter().any(is_like) {
            observed.observations.push(Observation { step: 0, call_id: String::new(), ..seen });
        }
    }
    if let Some((usage, more)) =
        observed.reply.as_mut().and_then(|it| it.usage.as_mut()).zip(first.reply.and_then(|it| it.usage))
    {
        *usage += more;
    }
}
