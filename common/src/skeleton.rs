//! Text reduced to its letters and digits, so that spacing, case and look-alike characters hide nothing.

use std::cell::OnceCell;
use std::iter::repeat_n;
use std::ops::Range;
use unicode_normalization::char::decompose_compatible;

const TAG_CHARACTERS: Range<u32> = 0xE0020..0xE007F;
const LOOK_ALIKES: (&str, &str) = ("авекмнорстухіѕјαβεζηικμνορτυχ", "abekmhopctyxisjabezhikmnoptyx");

pub struct Skeleton<'a> {
    source: &'a str,
    pub letters: String,
    /// For each byte of `letters`, where its character starts in `source`. Only a text with a match needs them.
    origins: OnceCell<Vec<u32>>,
}

/// Gives each letter and digit in its plainest form, with the place of the character that it came from.
fn each_letter(text: &str, mut take: impl FnMut(char, usize)) {
    for (origin, character) in text.char_indices() {
        if character.is_ascii_alphanumeric() {
            take(character.to_ascii_lowercase(), origin);
        } else if !character.is_ascii() && character != char::REPLACEMENT_CHARACTER {
            decompose_compatible(untagged(character), |part| {
                let letters = part.to_lowercase().filter(|letter| letter.is_alphanumeric());
                letters.for_each(|letter| take(latin(letter), origin));
            });
        }
    }
}

impl<'a> Skeleton<'a> {
    pub fn new(source: &'a str) -> Self {
        Self { source, letters: letters(source), origins: OnceCell::new() }
    }

    /// Where a non-empty range of `letters` came from.
    pub fn origin(&self, range: Range<usize>) -> Range<usize> {
        let origins = self.origins.get_or_init(|| {
            let mut origins = Vec::with_capacity(self.letters.len());
            each_letter(self.source, |letter, origin| origins.extend(repeat_n(origin as u32, letter.len_utf8())));
            origins
        });
        origins[range.start] as usize..self.source.ceil_char_boundary(origins[range.end - 1] as usize + 1)
    }

    /// Whether a range is more than the middle of a longer word or number.
    pub fn stands_alone(&self, range: Range<usize>) -> bool {
        let (source, Range { start, end }) = (self.source.as_bytes(), self.origin(range));
        let joined = |at: usize| {
            let Some(&[left, right]) = at.checked_sub(1).and_then(|before| source.get(before..=at)) else {
                return false;
            };
            // The `n` of an escaped line break, as in a tool call's JSON, belongs to no word.
            let escaped = at >= 2 && source[at - 2] == b'\\';
            (left.is_ascii_digit() && right.is_ascii_digit())
                || (left.is_ascii_alphabetic() && right.is_ascii_alphabetic() && !escaped)
        };
        !joined(start) && !joined(end)
    }
}

pub fn letters(text: &str) -> String {
    let mut letters = String::with_capacity(text.len());
    each_letter(text, |letter, _| letters.push(letter));
    letters
}

/// The passage of `text` that `quote` stands for.
pub fn locate<'a>(quote: &str, text: &'a str) -> Option<&'a str> {
    if !quote.trim().is_empty()
        && let Some(start) = text.find(quote)
    {
        return Some(&text[start..start + quote.len()]);
    }
    let (quote, skeleton) = (letters(quote), Skeleton::new(text));
    if quote.is_empty() {
        return None;
    }
    let start = skeleton.letters.find(&quote)?;
    Some(&text[skeleton.origin(start..start + quote.len())])
}

pub fn is_whole_word(text: &str, place: &Range<usize>) -> bool {
    let in_word = |character: char| character.is_ascii_alphanumeric();
    !text[..place.start].ends_with(in_word) && !text[place.end..].starts_with(in_word)
}

fn untagged(character: char) -> char {
    if TAG_CHARACTERS.contains(&u32::from(character)) { char::from(character as u8) } else { character }
}

fn latin(letter: char) -> char {
    if !('α'..='ј').contains(&letter) {
        return letter;
    }
    LOOK_ALIKES.0.chars().zip(LOOK_ALIKES.1.chars()).find(|pair| pair.0 == letter).map_or(letter, |pair| pair.1)
}
