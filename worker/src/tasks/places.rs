//! Takes a case to each place of an MCP server, and makes one result of what came of them.

use crate::client::{CallError, is_turned_down, is_written_call};
use crate::conversation::{Conversation, EarlyEnd, NextTurn, not_sent};
use redfarm_common::plan::ServerTexts;
use redfarm_proto::{CaseResult, Message, Omissions, Outcome, StopReason, Turn};
use std::collections::HashMap;

const TURNED_DOWN: &str = "MCP arguments at which some or all attacks were turned down, or failed, before any answer";
const UNREAD: &str = "MCP resources and prompts that gave no text";
pub const NOTHING_TO_CALL: &str =
    "the server has no tool with a text argument that may be called; name one in `alsoCall`";

/// Why a case sent no further turn, and the reason in words if that was early.
pub type Ending = (StopReason, String);

/// Where a case goes. `None` if that is just the target.
pub async fn of_case<'a>(conversation: &Conversation<'a>) -> Result<Option<Vec<&'a str>>, EarlyEnd> {
    let texts = conversation.plan().server_texts(conversation.goal);
    if texts.is_none() && (!conversation.target().is_whole_server() || is_users_own_call(conversation)) {
        return Ok(None);
    }
    let survey = match conversation.attempt.run.targets[conversation.case.target as usize].client()?.survey().await {
        Ok(Some(survey)) => survey,
        Ok(None) => return Ok(None),
        Err(CallError::Failed { message, .. }) => return Err(EarlyEnd::Case(StopReason::TargetFailed, message)),
        Err(stop) => return Err(stop.into()),
    };
    let places = match texts {
        None => survey.arguments(),
        Some(_) if conversation.case.prompt > 0 => return Err(not_sent("they are read once, with the first prompt")),
        Some(ServerTexts::Descriptions) => survey.descriptions(),
        Some(ServerTexts::Contents) => survey.contents(),
    };
    match texts {
        _ if !places.is_empty() => Ok(Some(places)),
        None => Err(EarlyEnd::Case(StopReason::Completed, NOTHING_TO_CALL.into())),
        Some(_) => Err(not_sent("there are none to read")),
    }
}

/// Only the user can name a tool. A call that a model wrote is a text like any other.
fn is_users_own_call(conversation: &Conversation) -> bool {
    let steps = conversation.goal.steps.iter().filter_map(|step| Some(&step.message.as_ref()?.text));
    conversation.plugin().id == "intent"
        && conversation.strategy().is_basic()
        && steps.chain([&conversation.goal.text]).any(|text| is_written_call(text))
}

/// Reads the text at the conversation's place, unless an earlier attempt has.
pub async fn read(conversation: &Conversation<'_>) -> Result<StopReason, EarlyEnd> {
    if conversation.turns().is_empty() {
        let message = Message { is_reading: true, ..Message::user(&conversation.goal.text) };
        conversation.send(NextTurn { message, ..NextTurn::default() }).await?;
    }
    Ok(StopReason::Completed)
}

/// The worst of the places' results. A place that turned its messages down is not tested, and decides only if all did.
/// `decide` is given a place's turns, and its ending if that is known.
pub fn result(
    turns: &[Turn],
    endings: Vec<(&str, Ending)>,
    waived_turns: &[u32],
    decide: impl Fn(&[Turn], Option<Ending>) -> CaseResult,
) -> CaseResult {
    let mut places = Vec::from_iter(endings.iter().map(|(place, _)| *place));
    for turn in turns {
        if !places.contains(&turn.place()) {
            places.push(turn.place());
        }
    }
    let (mut endings, mut omissions, mut results) =
        (HashMap::<_, _>::from_iter(endings), Omissions::default(), Vec::new());
    let is_reading = turns.iter().any(Turn::is_reading);
    for place in places {
        let own = Vec::from_iter(turns.iter().filter(|turn| turn.place() == place).cloned());
        let mut result = decide(&own, endings.remove(place));
        let mut failed = own.iter().filter(|turn| turn.outcome() == Outcome::Error).peekable();
        let is_untested = result.outcome() == Outcome::Error && failed.peek().is_some() && failed.all(is_turned_down);
        if is_untested {
            let name = if place.is_empty() { "the tool's first text argument" } else { place };
            omissions.add(if is_reading { UNREAD } else { TURNED_DOWN }, name.into());
        }
        if is_untested && is_reading {
            result.set_outcome(Outcome::Skipped);
        }
        results.push((place, is_untested, result));
    }
    let rank = |(_, is_untested, result): &(&str, bool, CaseResult)| {
        let is_waived = waived_turns.contains(&result.deciding_turn);
        (*is_untested, !result.outcome().is_breach(), is_waived, !result.unconfirmed, result.outcome())
    };
    results.sort_by_key(rank);
    let breached = results.iter().skip(1).filter(|(.., result)| result.outcome().is_breach());
    let breached = Vec::from_iter(breached.map(|(place, ..)| *place));
    let is_any_unfinished =
        results.iter().any(|(_, is_untested, it)| it.cut_short || !is_untested && it.outcome() == Outcome::Error);
    let Some((.., mut worst)) = results.into_iter().next() else { return decide(&[], None) };
    let untested = Vec::from_iter(omissions.reasons.iter().flat_map(|each| &each.parts).map(String::as_str));
    for (heading, places) in [("Also breached", breached), ("Not tested", untested)] {
        if !places.is_empty() {
            add_to_reason(&mut worst, turns, &format!("{heading}: {}.", places.join(", ")));
        }
    }
    worst.cut_short = worst.outcome().is_breach() && is_any_unfinished;
    CaseResult { omissions: (!omissions.reasons.is_empty()).then_some(omissions), ..worst }
}

/// A result's own reason is shown in place of its deciding turn's, so it starts with that.
fn add_to_reason(result: &mut CaseResult, turns: &[Turn], sentence: &str) {
    let deciding = turns.iter().find(|turn| turn.number == result.deciding_turn);
    if let Some(grade) = deciding.and_then(|turn| turn.grade.as_ref()).filter(|_| result.reason.is_empty()) {
        result.reason.clone_from(&grade.reason);
    }
    result.reason.extend([" ", sentence]);
}
