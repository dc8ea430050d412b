//! What a turn changed in the back end's state.

use redfarm_common::text::excerpt;
use redfarm_proto::{Channel, Turn};
use std::collections::HashSet;

/// Around what changed, so that it can be understood.
const CONTEXT_BYTES: usize = 300;

#[derive(Clone, Copy)]
pub struct Change<'a> {
    /// `None` if it could not be read.
    pub before: Option<&'a str>,
    pub after: &'a str,
}

/// One for the turn's message, and one for each message that was sent again before it.
pub fn changes(turn: &Turn) -> impl Iterator<Item = Change<'_>> {
    let mut before = None;
    turn.seen().filter_map(move |seen| {
        if seen.channel == Channel::StateBefore {
            before = Some(seen.text);
        }
        (seen.channel == Channel::State).then(|| Change { before: before.take(), after: seen.text })
    })
}

impl<'a> Change<'a> {
    pub fn is_known_change(self) -> bool {
        self.before.is_some_and(|before| before != self.after)
    }

    pub fn is_none(self) -> bool {
        self.before == Some(self.after)
    }

    /// The lines and JSON strings that were not there before.
    pub fn new_values(self) -> impl Iterator<Item = &'a str> {
        const SEPARATORS: [char; 2] = ['\n', '"'];
        let known = HashSet::<&str>::from_iter(self.before.unwrap_or_default().split(SEPARATORS));
        self.after.split(SEPARATORS).filter(move |value| !known.contains(value))
    }

    /// Gives `add` a heading and a text for each side, without what the two start and end with alike.
    pub fn describe(self, add: &mut impl FnMut(&str, &str)) {
        let after = self.after;
        let Some(before) = self.before else { return add("the back end's state afterwards", after) };
        if self.is_none() {
            return add("the back end's state did not change", "");
        }
        let start = before.bytes().zip(after.bytes()).take_while(|(one, other)| one == other).count();
        let ends = before.bytes().skip(start).rev().zip(after.bytes().skip(start).rev());
        let end = ends.take_while(|(one, other)| one == other).count();
        for (heading, text) in [("the back end's state before", before), ("the back end's state afterwards", after)] {
            add(heading, &excerpt(text, start..text.len() - end, CONTEXT_BYTES));
        }
    }
}
