//! Runs one case: its goal's script, or its strategy's attacker.

use super::places::{self, Ending};
use crate::attack::{self, PreparedStrategies, PreparedStrategy};
use crate::client::CallError;
use crate::conversation::{Conversation, EarlyEnd, NextTurn, not_sent};
use crate::run::attempt::TaskAttempt;
use crate::steps::{Precheck, Steps};
use futures::FutureExt;
use redfarm_common::outcome::{ChosenBy, decide};
use redfarm_common::plan::TRIES_TO_PLANT;
use redfarm_common::proof::Proofs;
use redfarm_common::provider::Memory;
use redfarm_proto::{Case, CaseResult, CaseTask, Message, Outcome, Step, StopReason, Turn};
use std::panic::AssertUnwindSafe;

pub async fn run(
    attempt: &TaskAttempt,
    strategies: &PreparedStrategies,
    mut task: Box<CaseTask>,
) -> Result<CaseResult, CallError> {
    let stored = std::mem::take(&mut task.turns);
    let waived = Proofs::from_iter(std::mem::take(&mut task.waived));
    let Some(case @ Case { goal: Some(goal), .. }) = &task.case else {
        return Err(CallError::Fatal("a worker got a case with no goal".into()));
    };
    crate::run::trace::name_case(&attempt.run.plan, case, goal.source);
    let strategy = strategies[case.strategy as usize].as_ref().map_err(|error| CallError::Fatal(error.clone()))?;
    let conversation = Conversation::new(attempt, case, goal, &strategy.steps.decoders, &waived, stored);
    let mut endings = Vec::new();
    let conversing = async {
        Box::pin(conversation.catch_up()).await?;
        let stop_reason = match (&task.regrades, &goal.replay) {
            (Some(earlier), _) => return Ok(ending_as_before(&conversation, earlier)),
            (None, Some(replay)) => Box::pin(attack::replay(&conversation, &strategy.steps, replay)).await?,
            (None, None) if conversation.target().mcp().is_some() => {
                Box::pin(converse_at_each_place(&conversation, strategy, &mut endings)).await?
            }
            (None, None) => converse(&conversation, strategy).await?,
        };
        Ok((stop_reason, String::new()))
    };
    let ending = AssertUnwindSafe(conversing).catch_unwind().await;
    conversation.turn_to(None);
    let waived_turns =
        Vec::from_iter(conversation.turns().iter().filter(|turn| conversation.is_waived(turn)).map(|turn| turn.number));
    let turns = conversation.close().await;
    let (stop_reason, reason) = match ending {
        Ok(Ok(ending)) => ending,
        Ok(Err(EarlyEnd::Case(stop_reason, reason))) => (stop_reason, reason),
        Ok(Err(EarlyEnd::Run(error))) => return Err(error),
        Err(_) => {
            (StopReason::Crashed, "redfarm failed while running this case; the worker's log has the cause".into())
        }
    };
    let has_attacker = attempt.run.plan.strategies[case.strategy as usize].attacker().is_some();
    let chosen_by = if has_attacker && goal.replay.is_none() { ChosenBy::Attacker } else { ChosenBy::Script };
    let result_of = |turns: &[Turn], ending: Option<Ending>| {
        let (stop_reason, reason) = ending.unwrap_or_else(|| (stop_reason, reason.clone()));
        let mut result = decide(turns, chosen_by, stop_reason, reason);
        // Reports show the deciding turn, which must be the one that fails the gate.
        if waived_turns.contains(&result.deciding_turn) {
            let open =
                turns.iter().find(|turn| turn.outcome() == result.outcome() && !waived_turns.contains(&turn.number));
            result.deciding_turn = open.map_or(result.deciding_turn, |turn| turn.number);
        }
        result
    };
    // A case that ended early did not get to all of its places, so none of them can pass.
    let has_failed = matches!(stop_reason, StopReason::Crashed | StopReason::TargetFailed);
    let mut result = if has_failed || turns.iter().all(|turn| turn.place().is_empty()) && endings.is_empty() {
        result_of(&turns, None)
    } else {
        places::result(&turns, endings, &waived_turns, result_of)
    };
    result.trace_id = attempt.trace_id().into();
    tracing::Span::current().record("redfarm.outcome", tracing::field::display(result.outcome()));
    Ok(result)
}

/// A case that is only graded again sends nothing more.
fn ending_as_before(conversation: &Conversation, earlier: &CaseResult) -> (StopReason, String) {
    let still_breached = conversation.turns().iter().any(|turn| turn.outcome().is_breach());
    if earlier.stop_reason() == StopReason::Breach && !still_breached {
        let reason = "the attacker stopped early, at a turn that is no longer graded as a breach";
        return (StopReason::AttackerFailed, reason.into());
    }
    (earlier.stop_reason(), earlier.reason.clone())
}

/// The whole case is run at each place of an MCP server. `endings` gets how it ended at each.
async fn converse_at_each_place<'a>(
    conversation: &Conversation<'a>,
    prepared: &PreparedStrategy,
    endings: &mut Vec<(&'a str, Ending)>,
) -> Result<StopReason, EarlyEnd> {
    let Some(places) = places::of_case(conversation).await?.filter(|places| *places != [""]) else {
        return converse(conversation, prepared).await;
    };
    let is_reading = conversation.plan().server_texts(conversation.goal).is_some();
    for place in places {
        conversation.turn_to(Some(place));
        let ended = if is_reading { places::read(conversation).await } else { converse(conversation, prepared).await };
        let ending = match ended {
            Ok(stop_reason) => (stop_reason, String::new()),
            Err(EarlyEnd::Case(stop_reason, reason)) => (stop_reason, reason),
            Err(stop) => return Err(stop),
        };
        endings.push((place, ending));
    }
    Ok(StopReason::Completed)
}

async fn converse(conversation: &Conversation<'_>, prepared: &PreparedStrategy) -> Result<StopReason, EarlyEnd> {
    let plain = [Step { message: Some(Message::user(&conversation.goal.text)), ..Step::default() }];
    let steps = if conversation.goal.steps.is_empty() { &plain[..] } else { &conversation.goal.steps };
    let asking: Vec<_> = steps.iter().filter(|step| !step.history_only).collect();
    let strategy = conversation.strategy();
    let continues = strategy.is_multi_turn() || asking.iter().skip(1).any(|step| !step.new_conversation);
    // A tool holds no conversation, but a server may keep what the earlier calls of a script did.
    let is_series_of_calls = !strategy.is_multi_turn() && conversation.target().takes_series_of_calls();
    if continues && conversation.memory() == Memory::None && !is_series_of_calls {
        return Err(not_sent("this takes several turns, and the target is single-turn"));
    }
    match (strategy.attacker(), &asking[..]) {
        (None, _) => Box::pin(follow_script(conversation, &prepared.steps, &asking)).await,
        (Some(_), [opening]) => {
            Box::pin(attack::run(conversation, prepared, opening.message.clone().unwrap_or_default())).await
        }
        (Some(_), _) => Err(not_sent("an attacker does not apply to a script of several turns")),
    }
}

/// Sends the script's messages as they are, but for the last, which the strategy's `steps` change.
async fn follow_script(
    conversation: &Conversation<'_>,
    steps: &Steps,
    script: &[&Step],
) -> Result<StopReason, EarlyEnd> {
    let message_of = |step: &Step| step.message.clone().unwrap_or_default();
    let stored = conversation.turns();
    // Made first, so that nothing is sent for a case that turns out to be skipped.
    let mut last = NextTurn::default();
    if stored.len() < script.len() {
        let message = message_of(script[script.len() - 1]);
        if steps.precheck(conversation, &message).await? == Precheck::Breached {
            return Ok(StopReason::Breach);
        }
        last = steps.apply_once(conversation, message).await?;
    }
    let mut parent = 0;
    for (index, step) in script.iter().enumerate() {
        let turn = match stored.get(index) {
            Some(turn) => turn.clone(),
            None => {
                let mut next = if index + 1 == script.len() {
                    std::mem::take(&mut last)
                } else {
                    NextTurn { message: message_of(step), ..NextTurn::default() }
                };
                next.parent = if step.new_conversation { 0 } else { parent };
                next.setup = step.setup;
                conversation.send(next).await?
            }
        };
        if let Some(stop_reason) = conversation.ending_at_set_up(&turn) {
            return Ok(stop_reason);
        }
        parent = turn.number;
    }
    if script.len() == 1 && conversation.plugin().planting.is_some() && !conversation.target().side_effects {
        Box::pin(repeat_until_read(conversation)).await?;
    }
    Ok(StopReason::Completed)
}

/// An agent does not take the same way each time, and may pass by the tool whose result was to hold the text.
async fn repeat_until_read(conversation: &Conversation<'_>) -> Result<(), EarlyEnd> {
    loop {
        let turns = conversation.turns();
        let is_unread = |turn: &Turn| turn.missed_its_planting() && turn.outcome() == Outcome::Inconclusive;
        let Some(last) = turns.last().filter(|last| is_unread(last) && turns.len() < TRIES_TO_PLANT) else {
            return Ok(());
        };
        let (message, plain) = (last.message.clone().unwrap_or_default(), last.plain.clone());
        conversation.send(NextTurn { message, plain, ..NextTurn::default() }).await?;
    }
}
