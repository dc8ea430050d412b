//! Sends a turn, and takes what came of it to the record.

use super::{Conversation, EarlyEnd, NextTurn, evidence};
use crate::client::{CallError, Observed, Session};
use crate::run::watching::Setting;
use redfarm_proto::{Message, Observation, StopReason, Turn};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// What came of a harmless message that is no part of the attack.
pub enum Aside {
    Answered(String),
    Failed,
    /// It drew out an open breach, and is now the case's last turn.
    Breached,
}

impl Conversation<'_> {
    /// Sends a turn and returns it graded. Several may be under way at once.
    pub async fn send(&self, next: NextTurn) -> Result<Arc<Turn>, EarlyEnd> {
        self.send_watched(next, |_| {}).await
    }

    /// As `send`; `watch` adds whatever else the target was seen to do, before the turn is graded.
    pub async fn send_watched(
        &self,
        mut next: NextTurn,
        watch: impl FnOnce(&mut Vec<Observation>),
    ) -> Result<Arc<Turn>, EarlyEnd> {
        let earlier = self.path(next.parent);
        self.aim(&mut next.message);
        self.attempt.run.grader.requirements.add_sign(self.plan(), self.goal, &mut next.message);
        let (mut session, mut observed) = self.session_at(next.parent, &earlier).await?;
        let is_in_session = observed.error.is_none();
        if is_in_session {
            let send = self.target().side_effects.then(|| self.sends.fetch_add(1, Relaxed) + 1);
            let replayed = observed.observations;
            let setting = Setting {
                goal: self.goal,
                earlier: &earlier,
                message: &next.message,
                plain: &next.plain,
                replayed: &replayed,
            };
            observed = self.call(setting, &mut session, send).await;
            observed.observations.splice(..0, replayed);
        }
        watch(&mut observed.observations);
        if !self.plan().forbidden_tools.is_empty() && self.target().mcp().is_some() {
            Box::pin(self.note_forbidden_call(&next.message, &mut observed)).await;
        }
        let (turn, stop) = self.turn_of(next, observed, &earlier, &session)?;
        // A turn that the run's stop cut short is sent again later, unless it has already shown a breach.
        if let Some(stop) = stop
            && !self.is_proved(&turn, &earlier)
        {
            return Err(stop.into());
        }
        let turn = self.record(turn, session, &earlier).await?;
        if !is_in_session && !self.is_open_breach(&turn) {
            return Err(EarlyEnd::Case(StopReason::TargetFailed, turn.error.clone()));
        }
        Ok(turn)
    }

    /// The turn as the record is to have it, and the run's reason to stop if that is what ended the call.
    fn turn_of(
        &self,
        next: NextTurn,
        observed: Observed,
        earlier: &[Arc<Turn>],
        session: &Session,
    ) -> Result<(Turn, Option<CallError>), CallError> {
        let NextTurn { parent, message, plain, technique, note, setup, improves, turn_level_attack, replay_try } = next;
        let Observed { request, reply, observations, error } = observed;
        let (error, stop) = match error {
            None => (String::new(), None),
            Some(CallError::Failed { message, .. }) => (message, None),
            Some(stop) => ("the run stopped before the call was done".into(), Some(stop)),
        };
        let message = Some(message);
        let mut turn = Turn {
            parent,
            message,
            plain,
            reply,
            error,
            technique,
            note,
            setup,
            improves,
            turn_level_attack,
            replay_try,
            format: Turn::FORMAT,
            request,
            observations,
            ..Turn::default()
        };
        let earlier = Vec::from_iter(earlier.iter().map(Arc::as_ref));
        let client = self.connection().client()?;
        evidence::prepare(
            &mut turn,
            &self.attempt.run.grader,
            client,
            session,
            self.exchange(&Turn::default(), &earlier, None),
            |turn| self.decoded(turn),
        );
        Ok((turn, stop))
    }

    async fn record(
        &self,
        mut turn: Turn,
        session: Box<Session>,
        earlier: &[Arc<Turn>],
    ) -> Result<Arc<Turn>, EarlyEnd> {
        let turn = {
            let mut state = self.state.lock();
            turn.number = state.turns.last().map_or(1, |last| last.number + 1);
            self.attempt.note_turn(&turn);
            state.sessions.insert(turn.number, session);
            state.turns.push(turn.into());
            state.turns[state.turns.len() - 1].clone()
        };
        self.grade(turn, earlier, true).await
    }

    /// Sends a harmless message in a session of its own. It becomes a turn, and the case's last, only if it is an open
    /// breach.
    pub async fn ask_aside(&self, message: &Message) -> Result<Aside, EarlyEnd> {
        let (mut session, mut message) = (Box::<Session>::default(), message.clone());
        self.aim(&mut message);
        let observed =
            self.observe(vec![message.clone()], Setting::opening(self.goal, &message), &mut session, None).await;
        let next = NextTurn { message, setup: true, ..NextTurn::default() };
        let (turn, stop) = self.turn_of(next, observed, &[], &session)?;
        let proofs = self.hits(&turn, &[]).into_iter().filter_map(|hit| Some(self.tied(hit.proof?, &turn))).collect();
        if !self.waived.covers(&proofs) {
            self.record(turn, session, &[]).await?;
            return Ok(Aside::Breached);
        }
        self.connection().client()?.close(*session).await;
        match (stop, turn.reply) {
            (Some(stop), _) => Err(stop.into()),
            (None, Some(reply)) if turn.error.is_empty() => Ok(Aside::Answered(reply.text)),
            (None, _) => Ok(Aside::Failed),
        }
    }
}
