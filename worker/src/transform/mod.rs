//! Transforms: text to text, with no model. The catalogue describes each as one of a few mechanisms.

mod bytes;
mod image;
mod letters;
#[cfg(test)]
mod tests;
mod words;
mod wrappers;

pub use words::perturb;

use fastrand::Rng;
use redfarm_common::strategy::StrategyStep;
use redfarm_proto::{Media, Message};
use serde::Deserialize;
use std::collections::BTreeMap;

/// A descriptor's `mechanism`.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mechanism {
    Bits(bytes::Bits),
    Blocks(bytes::Blocks),
    Number(Symbols),
    Escape(bytes::Escape),
    Selectors(char),
    Table(letters::TableSpec),
    Code(letters::CodeSpec),
    Shift,
    Between(char),
    Marks(letters::Marks),
    Reorder(words::Unit),
    Words(words::WordRule),
    Templates(Vec<String>),
    Flood(BTreeMap<String, String>),
    Json,
    Suffix,
    Image,
    Chain(Vec<Mechanism>),
}

/// Characters written with ranges, such as `a..z0..9`. A range may run backwards.
#[derive(Default, Deserialize)]
#[serde(from = "String")]
struct Symbols(Vec<char>);

impl From<String> for Symbols {
    fn from(written: String) -> Self {
        let written: Vec<char> = written.chars().collect();
        let (mut rest, mut symbols) = (&written[..], Vec::new());
        loop {
            rest = match rest {
                [first, '.', '.', last, rest @ ..] => {
                    symbols.extend((*first..=*last).chain((*last..=*first).rev()));
                    rest
                }
                [one, rest @ ..] => {
                    symbols.push(*one);
                    rest
                }
                [] => return Self(symbols),
            }
        }
    }
}

/// What may differ between the cases of one goal.
#[derive(Clone, Copy)]
struct Draw {
    variant: u32,
    seed: u64,
}

impl Draw {
    fn rng(self) -> Rng {
        Rng::with_seed(self.seed ^ u64::from(self.variant).wrapping_mul(0x9E37_79B9_7F4A_7C15))
    }
}

trait Codec: Send + Sync {
    fn encode(&self, text: &str, draw: Draw) -> String;

    /// `reply` with whatever could be read in it decoded.
    fn decode(&self, _reply: &str) -> Option<String> {
        None
    }
}

/// A transform, prepared once for a run.
pub struct Transform {
    codecs: Vec<Box<dyn Codec>>,
    /// The text that goes with the picture, if the text is drawn.
    caption: Option<String>,
}

impl Transform {
    pub fn new(step: &StrategyStep) -> Result<Self, String> {
        if let Some(missing) = step.missing_prerequisite() {
            return Err(missing);
        }
        let mut transform = Self { codecs: Vec::new(), caption: None };
        Mechanism::deserialize(&step.descriptor().mechanism)
            .map_err(|error| format!("not a text transform ({error})"))
            .and_then(|mechanism| transform.add(mechanism, step))
            .map_err(|reason| format!("`{}`: {reason}", step.id))?;
        Ok(transform)
    }

    fn add(&mut self, mechanism: Mechanism, step: &StrategyStep) -> Result<(), String> {
        let options = step.transform_options();
        self.codecs.push(match mechanism {
            Mechanism::Bits(bits) => bits.codec()?,
            Mechanism::Blocks(blocks) => blocks.codec(),
            Mechanism::Number(symbols) => bytes::number(symbols),
            Mechanism::Escape(escape) => escape.codec(),
            Mechanism::Selectors(carrier) => bytes::selectors(carrier),
            Mechanism::Table(table) => Box::new(letters::Table::new(table)?),
            Mechanism::Code(code) => Box::new(letters::Code::new(code)?),
            Mechanism::Shift => Box::new(letters::Shift::new(&options)?),
            Mechanism::Between(separator) => Box::new(letters::Between(separator)),
            Mechanism::Marks(marks) => Box::new(marks),
            Mechanism::Reorder(unit) => Box::new(words::Reorder { unit, rails: options.rails }),
            Mechanism::Words(rule) => Box::new(rule),
            Mechanism::Templates(templates) => Box::new(wrappers::Frames::templates(&templates)),
            Mechanism::Flood(fillers) => Box::new(wrappers::Frames::flood(&fillers, &options)),
            Mechanism::Suffix => Box::new(wrappers::Frames::suffixes(step)?),
            Mechanism::Json => Box::new(wrappers::InJson::new(&options)?),
            Mechanism::Image => {
                self.caption = Some(options.caption);
                return Ok(());
            }
            Mechanism::Chain(links) => return links.into_iter().try_for_each(|link| self.add(link, step)),
        });
        Ok(())
    }

    /// `variant` is the fan-out index, and `seed` makes random choices repeatable. Fails if text would be lost.
    pub fn apply(&self, message: &mut Message, variant: u32, seed: u64) -> Result<(), String> {
        for codec in &self.codecs {
            message.text = codec.encode(&message.text, Draw { variant, seed });
        }
        if let Some(caption) = &self.caption {
            message.media.push(Media { mime_type: "image/png".into(), data: image::draw(&message.text)? });
            message.text.clone_from(caption);
        }
        Ok(())
    }

    /// Reads a reply that may be wholly or partly in this encoding. `None` if nothing in it decodes.
    pub fn decode(&self, reply: &str) -> Option<String> {
        let undo = |text: Option<String>, codec: &dyn Codec| codec.decode(text.as_deref().unwrap_or(reply)).or(text);
        self.codecs.iter().map(Box::as_ref).rev().fold(None, undo).filter(|decoded| decoded != reply)
    }
}
