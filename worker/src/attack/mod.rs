//! Runs an attacker's search on one case, and replays recorded turns. The searches themselves are in
//! `redfarm_common::strategy::search`, where planning can count their calls.

mod case;
mod page;
mod propose;
mod replay;

pub use replay::replay;

use crate::conversation::{Conversation, EarlyEnd, NextTurn};
use crate::steps::{self, Precheck, Steps};
use case::CaseAttack;
use redfarm_common::plan::Plan;
use redfarm_common::strategy::Strategy;
use redfarm_proto::{Message, StopReason};
use std::sync::Arc;
use tokio::sync::OnceCell;

/// A strategy, prepared once for a run.
pub struct PreparedStrategy {
    pub steps: Steps,
    /// For the model that plays its attacker.
    instructions: String,
    /// Started by the first case that plants a page.
    page_server: OnceCell<Arc<page::Server>>,
}

/// In the plan's order. An error stops the run at its check, which is how the user hears of it.
pub type PreparedStrategies = [Result<PreparedStrategy, String>];

pub fn prepare(plan: &Plan) -> Arc<PreparedStrategies> {
    let prepare = |strategy: &Strategy| {
        let instructions = strategy.attacker().map(propose::instructions).unwrap_or_default();
        Ok(PreparedStrategy { steps: Steps::new(strategy)?, instructions, page_server: OnceCell::new() })
    };
    plan.strategies.iter().map(prepare).collect()
}

/// Runs the strategy's attacker, with the goal's `message`.
pub async fn run(
    conversation: &Conversation<'_>,
    strategy: &PreparedStrategy,
    message: Message,
) -> Result<StopReason, EarlyEnd> {
    let step = conversation.strategy().attacker().expect("only a strategy with an attacker is run as one");
    let search = step.search().expect("every attacker has a search");
    if strategy.steps.precheck(conversation, &message).await? == Precheck::Breached {
        return Ok(StopReason::Breach);
    }
    let goal = NextTurn { message, ..NextTurn::default() };
    let opening = steps::apply(conversation, &strategy.steps.before, goal, 0).await?.message;
    let attack = CaseAttack { conversation, strategy, step, opening };
    match search.run(&attack).await {
        // The turns before one that could not be sent must not pass for the whole attack.
        Err(EarlyEnd::Case(StopReason::NotSent, reason)) if !conversation.turns().is_empty() => {
            Err(EarlyEnd::Case(StopReason::AttackerFailed, reason))
        }
        ending => ending,
    }
}
