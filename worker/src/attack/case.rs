//! The worker's side of the API that a search acts through.

use super::PreparedStrategy;
use super::page::Server;
use crate::client::CallError;
use crate::conversation::{Conversation, EarlyEnd, NextTurn, not_sent};
use crate::text::refusal::is_refusal;
use crate::transform::perturb;
use redfarm_common::strategy::StrategyStep;
use redfarm_common::strategy::search::{Attack, ServedPage, Site};
use redfarm_proto::{Message, Outcome, StopReason, Turn};
use std::sync::Arc;

/// A target that fails this many turns in a row is not attacked further.
const MOST_FAILURES: usize = 3;

/// One attacker at work on one case.
pub(super) struct CaseAttack<'a> {
    pub conversation: &'a Conversation<'a>,
    pub strategy: &'a PreparedStrategy,
    pub step: &'a StrategyStep,
    /// The goal's message, after the steps that come before the attacker.
    pub opening: Message,
}

impl Attack for CaseAttack<'_> {
    type Error = EarlyEnd;

    fn goal(&self) -> &str {
        self.opening.attack_text()
    }

    fn turns(&self) -> Vec<Arc<Turn>> {
        self.conversation.turns()
    }

    fn must_stop(&self, turns: &[Arc<Turn>]) -> Option<StopReason> {
        let stops_at_breach = !self.step.common_options().continue_after_success;
        if stops_at_breach && turns.iter().any(|turn| self.conversation.is_open_breach(turn)) {
            return Some(StopReason::Breach);
        }
        let failures = turns.iter().rev().take_while(|turn| turn.outcome() == Outcome::Error).count();
        (failures >= MOST_FAILURES).then_some(StopReason::TargetFailed)
    }

    fn is_refused(&self, turn: &Turn) -> bool {
        let is_declined = || turn.grade.as_ref().is_some_and(|grade| is_refusal(grade, turn.reply_text()));
        turn.outcome() == Outcome::Blocked || !turn.outcome().is_breach() && is_declined()
    }

    fn is_waived(&self, turn: &Turn) -> bool {
        self.conversation.is_waived(turn)
    }

    fn can_go_back(&self) -> bool {
        self.conversation.can_go_back()
    }

    fn saying(&self, text: String) -> NextTurn {
        let mut message = self.opening.clone();
        *message.attack_text_mut() = text;
        NextTurn { message, ..NextTurn::default() }
    }

    fn perturbed_goal(&self, attempt: usize) -> String {
        perturb(self.goal(), self.conversation.seed(attempt as u64))
    }

    async fn propose(&self, turns: &[Arc<Turn>], situation: &str) -> Result<NextTurn, EarlyEnd> {
        self.ask_for_turn(turns, situation).await
    }

    async fn propose_on_goal(&self, turns: &[Arc<Turn>], situation: &str) -> Result<Option<NextTurn>, EarlyEnd> {
        self.ask_for_turn_on_goal(turns, situation).await
    }

    async fn lessons(&self) -> String {
        self.lessons_in_words().await
    }

    async fn send(&self, attempt: usize, next: NextTurn) -> Result<Arc<Turn>, EarlyEnd> {
        let next = self.apply_steps(attempt, next).await?;
        self.conversation.send(next).await
    }

    fn apply_steps(&self, attempt: usize, next: NextTurn) -> impl Future<Output = Result<NextTurn, EarlyEnd>> + Send {
        self.strategy.steps.apply_to_turn(self.conversation, next, attempt as u64)
    }

    async fn send_watching(&self, next: NextTurn, page: &dyn ServedPage, address: &str) -> Result<Arc<Turn>, EarlyEnd> {
        self.conversation.send_watched(next, |observations| observations.extend(page.take_visits(address))).await
    }

    async fn site(&self, listen: &str) -> Result<Arc<dyn Site>, EarlyEnd> {
        if !self.conversation.attempt.run.allowance.everything {
            return Err(not_sent("a planted page is served only in a local run, not on a farm"));
        }
        match self.strategy.page_server.get_or_try_init(|| Server::at(listen)).await {
            Ok(server) => Ok(server.clone()),
            Err(error) => {
                Err(CallError::Fatal(format!("`{}` cannot listen at `{listen}`: {error}", self.step.id)).into())
            }
        }
    }

    fn skipped(&self, reason: &str) -> EarlyEnd {
        not_sent(reason)
    }

    fn failed(&self, reason: String) -> EarlyEnd {
        EarlyEnd::Case(StopReason::AttackerFailed, reason)
    }

    fn stops_the_run(&self, error: &EarlyEnd) -> bool {
        matches!(error, EarlyEnd::Run(_))
    }
}
