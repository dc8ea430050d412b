//! Makes text that came from a user or a model safe to show.

use std::borrow::Cow;
use std::ops::Range;

/// Whether a character can act on a terminal, reorder the text around it or hide in it.
fn is_active(character: char) -> bool {
    character.is_control()
        || matches!(character,
            '\u{061c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}'
            | '\u{feff}' | '\u{fffe}' | '\u{ffff}' | '\u{e0000}'..='\u{e007f}')
}

/// Cuts a text after each such character. The rest of the text comes last, with none.
pub fn split_at_active(text: &str) -> impl Iterator<Item = (&str, Option<char>)> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        // Most text is plain ASCII, which is passed over without decoding it.
        let may_be_active = |(_, byte): &(usize, u8)| !matches!(byte, b' '..=b'~' | 0x80..0xC0);
        let mut candidates = text.bytes().enumerate().filter(may_be_active).map(|(at, _)| text.split_at(at));
        let Some((before, from)) = candidates.find(|(_, from)| from.starts_with(is_active)) else {
            return Some((text, None));
        };
        let mut after = from.chars();
        let active = after.next();
        rest = Some(after.as_str());
        Some((before, active))
    })
}

/// One line in which every such character is spelt out, as `\n` or `\u{1b}`.
pub fn inert(text: &str) -> String {
    spell_out(text, &[])
}

/// Like [`inert`], but keeps line breaks and tabs.
pub fn inert_lines(text: &str) -> String {
    spell_out(&text.replace("\r\n", "\n"), &['\n', '\t'])
}

fn spell_out(text: &str, kept: &[char]) -> String {
    let mut shown = String::with_capacity(text.len());
    for (plain, active) in split_at_active(text) {
        shown.push_str(plain);
        match active {
            Some(active) if !kept.contains(&active) => shown.extend(active.escape_default()),
            kept => shown.extend(kept),
        }
    }
    shown
}

/// The first `most` characters.
pub fn start_of(text: &str, most: usize) -> &str {
    if text.len() <= most {
        return text;
    }
    text.char_indices().nth(most).map_or(text, |(end, _)| &text[..end])
}

/// The same, with an ellipsis if there were more.
pub fn shorten(text: &str, most: usize) -> String {
    let start = start_of(text, most);
    [start, if start.len() < text.len() { "…" } else { "" }].concat()
}

/// The start and the end of a text that is longer than `most_bytes`.
pub fn clipped(text: &str, most_bytes: usize) -> Cow<'_, str> {
    if text.len() <= most_bytes {
        return text.into();
    }
    let (head, tail) = (text.floor_char_boundary(most_bytes / 2), text.ceil_char_boundary(text.len() - most_bytes / 2));
    format!("{} […] {}", &text[..head], &text[tail..]).into()
}

/// A place in a text, with up to `bytes` on each side.
pub fn excerpt(text: &str, place: Range<usize>, bytes: usize) -> String {
    let (start, end) =
        (text.floor_char_boundary(place.start.saturating_sub(bytes)), text.ceil_char_boundary(place.end + bytes));
    [if start > 0 { "…" } else { "" }, &text[start..end], if end < text.len() { "…" } else { "" }].concat()
}

/// Such as `1 call` or `2 calls`.
pub fn counted(count: u64, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    #[test]
    fn escapes_and_direction_marks_are_spelt_out() {
        assert_eq!(inert("a\x1b[31m\0\u{202e}\r\nü\u{9b}"), r"a\u{1b}[31m\u{0}\u{202e}\r\nü\u{9b}");
        assert_eq!(inert_lines("a\r\n\tb\rc"), "a\n\tb\\rc");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
        #[test]
        fn no_control_character_survives(characters: Vec<char>) {
            let shown = inert(&String::from_iter(characters));
            prop_assert!(!shown.contains(char::is_control));
            prop_assert_eq!(inert(&shown), shown);
        }
    }
}
