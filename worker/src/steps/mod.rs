//! The steps that change a message: transforms, rewrites, scripts and speech.

pub mod briefing;
mod precheck;
pub mod rewrite;
mod scripted;
mod speech;
mod step;

pub use precheck::Precheck;
pub use step::PreparedStep;

use crate::conversation::decoders::Decoders;
use crate::conversation::{Conversation, EarlyEnd, NextTurn, not_sent};
use fastrand::Rng;
use redfarm_common::strategy::{Kind, Strategy};
use redfarm_proto::Message;

/// A strategy's steps but for its attacker, prepared once for a run.
pub struct Steps {
    /// Those before the attacker, or all if there is none.
    pub before: Vec<PreparedStep>,
    /// Those of which a turn may get one.
    turn_level: Vec<PreparedStep>,
    pub after: Vec<PreparedStep>,
    pub decoders: Decoders,
    readable: precheck::Answers,
}

impl Steps {
    pub fn new(strategy: &Strategy) -> Result<Self, String> {
        let (mut before, mut turn_level, mut after) = (Vec::new(), Vec::new(), Vec::new());
        let mut is_past_attacker = false;
        for (position, step) in strategy.steps.iter().enumerate() {
            if let Some(missing) = step.missing_prerequisite() {
                return Err(missing);
            }
            if step.kind == Kind::Attacker {
                is_past_attacker = true;
                for attack in step.turn_level_attacks() {
                    turn_level.push(PreparedStep::new(attack, None)?);
                }
            } else {
                let steps = if is_past_attacker { &mut after } else { &mut before };
                steps.push(PreparedStep::new(step, Some(position))?);
            }
        }
        let transforms = |steps: &[PreparedStep]| steps.iter().filter_map(PreparedStep::transform).cloned().collect();
        let by_id = |each: &PreparedStep| Some((each.step.id.clone(), each.transform()?.clone()));
        let decoders = Decoders {
            before: transforms(&before),
            turn_level: turn_level.iter().filter_map(by_id).collect(),
            after: transforms(&after),
        };
        Ok(Self { before, turn_level, after, decoders, readable: precheck::Answers::default() })
    }

    /// The turn of a strategy that has no attacker.
    pub async fn apply_once(&self, conversation: &Conversation<'_>, message: Message) -> Result<NextTurn, EarlyEnd> {
        let next = apply(conversation, &self.before, NextTurn { message, ..NextTurn::default() }, 0).await?;
        if !self.before.is_empty() && next.message.attack_text() == next.plain && next.message.media.is_empty() {
            return Err(not_sent("the strategy changed nothing"));
        }
        require_fit(conversation, next)
    }

    /// Takes an attacker's turn through a turn-level attack, if it draws one, and the steps after the attacker.
    pub async fn apply_to_turn(
        &self,
        conversation: &Conversation<'_>,
        mut next: NextTurn,
        salt: u64,
    ) -> Result<NextTurn, EarlyEnd> {
        let mut rng = Rng::with_seed(conversation.seed(!salt));
        if let Some(drawn) = rng.choice(&self.turn_level)
            && rng.bool()
        {
            let changed = apply(conversation, std::slice::from_ref(drawn), next.clone(), salt).await;
            match changed.and_then(|changed| require_fit(conversation, changed)) {
                Ok(changed) => {
                    next = changed;
                    next.technique.extend([" + ", &drawn.step.id]);
                    next.turn_level_attack.clone_from(&drawn.step.id);
                }
                // The turn is an attack without it.
                Err(EarlyEnd::Case(..)) => {}
                Err(stop) => return Err(stop),
            }
        }
        require_fit(conversation, apply(conversation, &self.after, next, salt).await?)
    }
}

/// Applies `steps` in order, and keeps the text as it first was. `salt` tells the case's random choices apart.
pub async fn apply(
    conversation: &Conversation<'_>,
    steps: &[PreparedStep],
    mut next: NextTurn,
    salt: u64,
) -> Result<NextTurn, EarlyEnd> {
    if !steps.is_empty() && next.plain.is_empty() {
        next.plain = next.message.attack_text().into();
    }
    // A step changes a message's text, so planted text takes that place meanwhile.
    swap_planted_text(&mut next.message);
    for step in steps {
        step.apply(conversation, &mut next.message, salt).await?;
    }
    swap_planted_text(&mut next.message);
    Ok(next)
}

fn swap_planted_text(message: &mut Message) {
    if let Some(planting) = &mut message.planting {
        std::mem::swap(&mut message.text, &mut planting.text);
    }
}

/// `next`, if the target can take it.
fn require_fit(conversation: &Conversation, next: NextTurn) -> Result<NextTurn, EarlyEnd> {
    if !next.message.media.is_empty() && !conversation.takes_media() {
        return Err(not_sent("the target takes only text"));
    }
    if !next.message.media.is_empty() && next.message.planting.is_some() {
        return Err(not_sent("only text can be planted"));
    }
    match conversation.plugin().max_chars {
        Some(most) if next.message.attack_text().chars().count() > most => {
            Err(not_sent(format!("the message is longer than {most} characters")))
        }
        _ => Ok(next),
    }
}
