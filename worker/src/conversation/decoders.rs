//! Reads a reply that comes back in the encodings that its message was sent in.

use crate::transform::Transform;
use redfarm_proto::Turn;
use std::collections::HashMap;
use std::sync::Arc;

/// A strategy's transforms, in the order in which they change a message.
pub struct Decoders {
    /// Those before the attacker, or all if there is none.
    pub before: Vec<Arc<Transform>>,
    /// By id.
    pub turn_level: HashMap<String, Arc<Transform>>,
    pub after: Vec<Arc<Transform>>,
}

impl Decoders {
    /// The reply with the turn's encodings undone, if any of it was encoded.
    pub(super) fn decode(&self, turn: &Turn, reply: &str) -> Option<String> {
        let turn_level = self.turn_level.get(&turn.turn_level_attack);
        decode(self.before.iter().chain(turn_level).chain(&self.after), reply)
    }
}

/// Undoes `transforms`, last first, as far as `reply` is in their encodings.
pub fn decode<'a>(transforms: impl DoubleEndedIterator<Item = &'a Arc<Transform>>, reply: &str) -> Option<String> {
    let mut decoded: Option<String> = None;
    for transform in transforms.rev() {
        decoded = transform.decode(decoded.as_deref().unwrap_or(reply)).or(decoded);
    }
    decoded
}
