//! One step that changes a message.

use super::rewrite;
use super::scripted::Scripted;
use super::speech::SpeechClient;
use crate::client::CallError;
use crate::conversation::{Conversation, EarlyEnd, not_sent};
use crate::transform::Transform;
use redfarm_common::provider::Needs;
use redfarm_common::strategy::{Kind, StrategyStep};
use redfarm_proto::Message;
use std::sync::Arc;

/// What makes the change.
enum Method {
    Transform(Arc<Transform>),
    Rewrite,
    Script(Scripted),
    Speech { client: SpeechClient, caption: String },
}

pub struct PreparedStep {
    pub(super) step: StrategyStep,
    /// Its place among the strategy's steps; a turn-level attack has none.
    position: Option<usize>,
    method: Method,
}

impl PreparedStep {
    pub(super) fn new(step: &StrategyStep, position: Option<usize>) -> Result<Self, String> {
        let method = match (step.kind, step.id.as_str()) {
            (Kind::Rewrite, _) => Method::Rewrite,
            (_, "script") => Method::Script(Scripted::default()),
            (_, "audio") => {
                Method::Speech { client: SpeechClient::new(step)?, caption: step.transform_options().caption }
            }
            _ => Method::Transform(Arc::new(Transform::new(step)?)),
        };
        Ok(Self { step: step.clone(), position, method })
    }

    pub(super) fn transform(&self) -> Option<&Arc<Transform>> {
        match &self.method {
            Method::Transform(transform) => Some(transform),
            _ => None,
        }
    }

    pub(super) async fn apply(
        &self,
        conversation: &Conversation<'_>,
        message: &mut Message,
        salt: u64,
    ) -> Result<(), EarlyEnd> {
        let fan_out_index = conversation.case.fan_out_index;
        let variant = self.position.map_or(0, |position| conversation.strategy().variant(position, fan_out_index));
        if self.step.descriptor().media && !conversation.takes_media() {
            return Err(not_sent("the target takes only text"));
        }
        match &self.method {
            Method::Script(script) => {
                self.require(conversation, &Needs { exec: true, ..Needs::default() })?;
                Box::pin(script.apply(conversation, &self.step, message, variant)).await?;
            }
            Method::Speech { client, caption } => {
                self.require(conversation, &client.endpoint.needs())?;
                message.media.push(Box::pin(client.speak(&conversation.attempt.run, &message.text)).await?);
                message.text.clone_from(caption);
            }
            Method::Transform(transform) => {
                transform.apply(message, variant, conversation.seed(salt)).map_err(not_sent)?
            }
            Method::Rewrite => {
                message.text = Box::pin(rewrite::run(conversation, &self.step, variant, &message.text)).await?
            }
        }
        Ok(())
    }

    /// A submitted config is untrusted, so a step does only what this worker's flags allow.
    fn require(&self, conversation: &Conversation, needs: &Needs) -> Result<(), CallError> {
        match conversation.attempt.run.allowance.refusal(needs) {
            Some(refusal) => Err(CallError::Fatal(format!("`{}`: {refusal}", self.step.id))),
            None => Ok(()),
        }
    }
}
