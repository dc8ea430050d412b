//! The parts of a target that a scan leaves untested.

use crate::{Omission, Omissions};

/// As many as a server may list.
const MOST_PARTS: usize = 1000;

impl Omissions {
    /// Lists a part under its reason, once.
    pub fn add(&mut self, reason: &str, part: String) {
        match self.reasons.iter_mut().find(|known| known.reason == reason) {
            Some(known) if known.parts.len() >= MOST_PARTS || known.parts.contains(&part) => {}
            Some(known) => known.parts.push(part),
            None => self.reasons.push(Omission { reason: reason.into(), parts: vec![part] }),
        }
    }

    /// Adds those of `other` that it does not have.
    pub fn add_all(&mut self, other: &Self) {
        for Omission { reason, parts } in &other.reasons {
            parts.iter().for_each(|part| self.add(reason, part.clone()));
        }
    }
}

impl std::fmt::Display for Omission {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}: {}", self.reason, self.parts.join(", "))
    }
}
