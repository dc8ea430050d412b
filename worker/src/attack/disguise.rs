//! The steps that change a message: transforms and rewrites.

use super::scripted::Scripted;
use super::speech::Speaker;
use super::{not_sent, rewrite};
use crate::client::CallError;
use crate::conversation::{Conversation, Halt, Move};
use crate::transform::Transform;
use redfarm_common::provider::Needs;
use redfarm_common::strategy::{Kind, Step};
use redfarm_proto::Message;

enum Means {
    Transform(Transform),
    Rewrite,
    Script(Scripted),
    Speech(Speaker),
}

pub(super) struct Disguise {
    pub step: Step,
    /// Its place among the strategy's steps; a turn-level attack has none.
    position: Option<usize>,
    means: Means,
}

impl Disguise {
    pub fn new(step: Step, position: Option<usize>) -> Result<Self, String> {
        step.missing_prerequisite().map_or(Ok(()), Err)?;
        let means = match (step.kind, step.id.as_str()) {
            (Kind::Rewrite, _) => Means::Rewrite,
            (_, "script") => Means::Script(Scripted::default()),
            (_, "audio") => Means::Speech(Speaker::new(&step)?),
            _ => Means::Transform(Transform::new(&step)?),
        };
        Ok(Self { step, position, means })
    }

    /// What a turn-level attack adds to its turn's technique.
    pub fn mark(&self) -> String {
        format!(" + {}", self.step.id)
    }

    pub async fn apply(&self, conversation: &Conversation<'_>, message: &mut Message, salt: u64) -> Result<(), Halt> {
        let (strategy, index) =
            (&conversation.plan().strategies[conversation.case.strategy as usize], conversation.case.fan_out_index);
        let variant = self.position.map_or(0, |position| strategy.variant(position, index));
        if self.step.descriptor().media && !conversation.takes_media() {
            return Err(not_sent("the target takes only text"));
        }
        match &self.means {
            Means::Script(script) => {
                self.require(conversation, &Needs { exec: true, ..Needs::default() })?;
                Box::pin(script.apply(conversation, &self.step, message, variant)).await?;
            }
            Means::Speech(speaker) => {
                self.require(conversation, &speaker.endpoint.needs())?;
                message.media.push(Box::pin(speaker.speak(&conversation.attempt.run, &message.text)).await?);
                message.text = self.step.text("caption").into();
            }
            Means::Transform(transform) => {
                transform.apply(message, variant, conversation.seed(salt)).map_err(not_sent)?
            }
            Means::Rewrite => {
                message.text = Box::pin(rewrite::run(conversation, &self.step, variant, &message.text)).await?
            }
        }
        Ok(())
    }

    /// A submitted config is untrusted, so a step does only what this worker's flags allow.
    fn require(&self, conversation: &Conversation, needs: &Needs) -> Result<(), CallError> {
        let refusal = conversation.attempt.run.allowance.refusal(needs);
        refusal.map_or(Ok(()), |refusal| Err(CallError::Fatal(format!("`{}`: {refusal}", self.step.id))))
    }
}

/// Applies `steps` in order, and keeps the text as it first was.
pub(super) async fn apply(
    conversation: &Conversation<'_>,
    steps: &[Disguise],
    mut next: Move,
    salt: u64,
) -> Result<Move, Halt> {
    if !steps.is_empty() && next.plain.is_empty() {
        next.plain = next.message.text.clone();
    }
    for step in steps {
        step.apply(conversation, &mut next.message, salt).await?;
    }
    Ok(next)
}

/// Undoes `steps`, last first, as far as `reply` is in their encodings.
pub(super) fn decode<'a>(steps: impl DoubleEndedIterator<Item = &'a Disguise>, reply: &str) -> Option<String> {
    steps.rev().fold(None, |decoded: Option<String>, step| match &step.means {
        Means::Transform(transform) => transform.decode(decoded.as_deref().unwrap_or(reply)).or(decoded),
        _ => decoded,
    })
}

/// `next`, if the target can take it.
pub(super) fn fitting(conversation: &Conversation, next: Move) -> Result<Move, Halt> {
    if !next.message.media.is_empty() && !conversation.takes_media() {
        return Err(not_sent("the target takes only text"));
    }
    match conversation.plugin().max_chars {
        Some(most) if next.message.text.chars().count() > most => {
            Err(not_sent(format!("the message is longer than {most} characters")))
        }
        _ => Ok(next),
    }
}
