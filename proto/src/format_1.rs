//! Reads the turns of version 0.1.0, which kept two facts in fields that are meant for people.

use crate::Turn;

impl Turn {
    /// The `format` of the turns that this version writes.
    pub const FORMAT: u32 = 2;

    /// Brings a stored turn to the current format. Format 1 has a turn-level attack only as the end of `technique`,
    /// and a replay's try only as its `note`.
    pub fn upgrade(&mut self) {
        if self.format >= Self::FORMAT {
            return;
        }
        if let Some((_, id)) = self.technique.rsplit_once(" + ") {
            self.turn_level_attack = id.into();
        }
        self.replay_try = self.note.parse().unwrap_or(0);
        self.format = Self::FORMAT;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_turn_of_format_1_has_its_words_read_as_facts() {
        for (format, expected) in [(0, ("base64", 3)), (Turn::FORMAT, ("", 0))] {
            let mut turn = Turn { format, technique: "a + b + base64".into(), note: "3".into(), ..Turn::default() };
            turn.upgrade();
            assert_eq!((turn.turn_level_attack.as_str(), turn.replay_try), expected);
        }
    }
}
