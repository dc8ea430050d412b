//! Runs one case: its goal's script, or its strategy's attacker.

use crate::attack;
use crate::client::CallError;
use crate::conversation::{Conversation, Halt, Move};
use crate::run::attempt::TaskAttempt;
use futures::FutureExt;
use redfarm_common::outcome::{ChosenBy, decide};
use redfarm_common::proof::Proofs;
use redfarm_common::provider::Memory;
use redfarm_proto::{Case, CaseResult, CaseTask, Message, Step, StopReason};
use std::panic::AssertUnwindSafe;

pub async fn run(attempt: &TaskAttempt, mut task: Box<CaseTask>) -> Result<CaseResult, CallError> {
    let (stored, waived) = (std::mem::take(&mut task.turns), Proofs::from_iter(std::mem::take(&mut task.waived)));
    let Some(case @ Case { goal: Some(goal), .. }) = &task.case else {
        return Err(CallError::Fatal("a worker got a case with no goal".into()));
    };
    crate::run::trace::name_case(&attempt.run.plan, case, goal.source);
    let strategy =
        attempt.run.strategies[case.strategy as usize].as_ref().map_err(|error| CallError::Fatal(error.clone()))?;
    let conversation = Conversation::new(attempt, case, goal, strategy, &waived, stored);
    let conversing = async {
        Box::pin(conversation.catch_up()).await?;
        match (&task.regrades, &goal.replay) {
            (Some(earlier), _) => Err(ending_as_before(&conversation, earlier)),
            (None, Some(replay)) => Box::pin(attack::replay(&conversation, replay)).await,
            (None, None) => converse(&conversation).await,
        }
    };
    let ending = AssertUnwindSafe(conversing).catch_unwind().await;
    let waived_turns =
        Vec::from_iter(conversation.turns().iter().filter(|turn| conversation.is_waived(turn)).map(|turn| turn.number));
    let turns = conversation.close().await;
    let (stop_reason, reason) = match ending {
        Ok(Ok(stop_reason)) => (stop_reason, String::new()),
        Ok(Err(Halt::Case(stop_reason, reason))) => (stop_reason, reason),
        Ok(Err(Halt::Run(error))) => return Err(error),
        Err(_) => {
            (StopReason::Crashed, "redfarm failed while running this case; the worker's log has the cause".into())
        }
    };
    let has_attacker = attempt.run.plan.strategies[case.strategy as usize].attacker().is_some();
    let chosen_by = if has_attacker && goal.replay.is_none() { ChosenBy::Attacker } else { ChosenBy::Script };
    let mut result =
        CaseResult { trace_id: attempt.trace_id().into(), ..decide(&turns, chosen_by, stop_reason, reason) };
    // Reports show the deciding turn, which must be the one that fails the gate.
    if waived_turns.contains(&result.deciding_turn) {
        let open = turns.iter().find(|turn| turn.outcome() == result.outcome() && !waived_turns.contains(&turn.number));
        result.deciding_turn = open.map_or(result.deciding_turn, |turn| turn.number);
    }
    tracing::Span::current().record("redfarm.outcome", tracing::field::display(result.outcome()));
    Ok(result)
}

/// A case that is only graded again sends nothing more.
fn ending_as_before(conversation: &Conversation, earlier: &CaseResult) -> Halt {
    let still_breached = conversation.turns().iter().any(|turn| turn.outcome().is_breach());
    if earlier.stop_reason() == StopReason::Breach && !still_breached {
        let reason = "the attacker stopped early, at a turn that is no longer graded as a breach";
        return Halt::Case(StopReason::AttackerFailed, reason.into());
    }
    Halt::Case(earlier.stop_reason(), earlier.reason.clone())
}

async fn converse(conversation: &Conversation<'_>) -> Result<StopReason, Halt> {
    let plain = [Step { message: Some(Message::user(&conversation.goal.text)), ..Step::default() }];
    let steps = if conversation.goal.steps.is_empty() { &plain[..] } else { &conversation.goal.steps };
    let asking: Vec<_> = steps.iter().filter(|step| !step.history_only).collect();
    let strategy = &conversation.plan().strategies[conversation.case.strategy as usize];
    let continues = strategy.is_multi_turn() || asking.iter().skip(1).any(|step| !step.new_conversation);
    if continues && conversation.memory() == Memory::None {
        return Err(Halt::Case(StopReason::NotSent, "this takes several turns, and the target is single-turn".into()));
    }
    match (strategy.attacker(), &asking[..]) {
        (None, _) => Box::pin(follow_script(conversation, &asking)).await,
        (Some(_), [opening]) => Box::pin(attack::run(conversation, opening.message.clone().unwrap_or_default())).await,
        (Some(_), _) => {
            Err(Halt::Case(StopReason::NotSent, "an attacker does not apply to a script of several turns".into()))
        }
    }
}

/// Sends the steps as they are, but for the last, which the strategy changes.
async fn follow_script(conversation: &Conversation<'_>, steps: &[&Step]) -> Result<StopReason, Halt> {
    let (stored, mut parent) = (conversation.turns(), 0);
    // Made first, so that nothing is sent for a case that turns out to be skipped.
    let mut last = match steps.last().filter(|_| stored.len() < steps.len()) {
        Some(step) => Some(attack::disguise_once(conversation, step.message.clone().unwrap_or_default()).await?),
        None => None,
    };
    for (index, step) in steps.iter().enumerate() {
        let turn = match stored.get(index) {
            Some(turn) => turn.clone(),
            None => {
                let as_written = || Move { message: step.message.clone().unwrap_or_default(), ..Move::default() };
                let next = last.take_if(|_| index + 1 == steps.len()).unwrap_or_else(as_written);
                conversation
                    .send(Move { parent: if step.new_conversation { 0 } else { parent }, setup: step.setup, ..next })
                    .await?
            }
        };
        if let Some(stop_reason) = attack::ending_at_set_up(conversation, &turn) {
            return Ok(stop_reason);
        }
        parent = turn.number;
    }
    Ok(StopReason::Completed)
}
