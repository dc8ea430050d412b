//! Gives the target a conversation's earlier turns: as a history, or in a session that it keeps.

use super::{Conversation, EarlyEnd, State};
use crate::client::{CallError, Observed, Request, Session};
use crate::run::attempt::MAY_HAVE_ARRIVED;
use crate::run::watching::Setting;
use redfarm_common::provider::Memory;
use redfarm_proto::{Channel, Message, Reply, Speaker, StopReason, Turn};
use std::sync::Arc;

impl Conversation<'_> {
    pub(super) async fn call(&self, setting: Setting<'_>, session: &mut Session, send: Option<u32>) -> Observed {
        let Setting { earlier, message, .. } = setting;
        let mut history = Vec::with_capacity(2 * earlier.len() + 1);
        if self.memory() == Memory::History {
            history.extend(
                self.goal.steps.iter().filter(|step| step.history_only).filter_map(|step| step.message.clone()),
            );
            for turn in earlier.iter().filter(|turn| !turn.reply_text().is_empty()) {
                history.extend(turn.message.clone());
                history.push(Message::new(Speaker::Assistant, turn.reply_text()));
            }
        }
        history.push(message.clone());
        self.observe(history, setting, session, send).await
    }

    pub(super) async fn observe(
        &self,
        history: Vec<Message>,
        setting: Setting<'_>,
        session: &mut Session,
        send: Option<u32>,
    ) -> Observed {
        let prompts = self.attempt.run.prompts.as_ref().map_err(|error| CallError::Fatal(error.clone()));
        let messages =
            match prompts.and_then(|prompts| prompts.wrap(self.case.prompt, history, &self.variables, self.memory())) {
                Ok(messages) => messages,
                Err(error) => return error.into(),
            };
        let request = Request { messages: &messages, variables: Some(&self.variables), ..Request::default() };
        self.attempt.observe_actions(self.connection(), request, session, send, setting).await
    }

    /// The session whose last turn is `tip`. A stateful target that has moved on gets a new one, with the path
    /// replayed; what that brought, and its failure, come with the session.
    pub(super) async fn session_at(&self, tip: u32, path: &[Arc<Turn>]) -> Result<(Box<Session>, Observed), EarlyEnd> {
        let kept = self.state.lock().sessions.remove(&tip).filter(|session| !session.is_lost());
        let mut replayed = Observed::default();
        if kept.is_some() || self.memory() != Memory::Session {
            return Ok((kept.unwrap_or_default(), replayed));
        }
        let mut session = Box::<Session>::default();
        if !path.is_empty() && !self.can_go_back() {
            return Err(EarlyEnd::Case(StopReason::TargetFailed, MAY_HAVE_ARRIVED.into()));
        }
        for turn in path.iter().filter(|turn| turn.error.is_empty()) {
            let Some(message) = &turn.message else { continue };
            let setting = Setting {
                plain: &turn.plain,
                replayed: &replayed.observations,
                ..Setting::opening(self.goal, message)
            };
            let Observed { reply, observations, error, .. } = Box::pin(self.call(setting, &mut session, None)).await;
            replayed.observations.extend(observations);
            for mut seen in reply.iter().flat_map(Reply::seen) {
                if seen.channel == Channel::Reply {
                    seen.channel = Channel::ReplayedReply;
                }
                // The same words as before have been graded already.
                if seen.text != turn.reply_text() {
                    replayed.observations.push(seen.into());
                }
            }
            replayed.error = error.map(|error| match error {
                CallError::Failed { message, .. } => {
                    CallError::failed(format!("the kept turns could not be replayed: {message}"))
                }
                stop => stop,
            });
            if replayed.error.is_some() {
                break;
            }
        }
        Ok((session, replayed))
    }

    /// Ends the sessions, and gives back the turns.
    pub async fn close(self) -> Vec<Turn> {
        let client = self.connection().client();
        let State { turns, sessions, .. } = self.state.into_inner();
        if let Ok(client) = client {
            for session in sessions.into_values() {
                Box::pin(client.close(*session)).await;
            }
        }
        turns.into_iter().map(Arc::unwrap_or_clone).collect()
    }
}
