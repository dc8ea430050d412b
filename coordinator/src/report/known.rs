//! Finds a config's own secrets in a text that is to be masked, in time that does not grow with their number.

use aho_corasick::AhoCorasick;
use data_encoding::{BASE64_NOPAD, HEXLOWER};
use redfarm_common::skeleton::{Skeleton, is_whole_word, letters};
use std::ops::Range;

/// Shorter disguises would match ordinary text.
const LEAST_DISGUISED: usize = 5;

pub struct KnownSecrets {
    /// In any letter case.
    as_written: AhoCorasick,
    /// Over a text's letters, so that anything may stand between them.
    disguised: AhoCorasick,
    /// A canary's telling words, each on its own.
    words: AhoCorasick,
}

impl KnownSecrets {
    pub fn new<'a>(canaries: &[&'a str], passages: impl Iterator<Item = &'a str>) -> Self {
        const FITS: &str = "a config's secrets fit in an automaton";
        let disguised = canaries.iter().flat_map(|canary| disguises(canary)).map(|disguise| letters(&disguise));
        // The automaton knows the letter case of ASCII only.
        let recased = canaries.iter().filter(|canary| !canary.is_ascii());
        let recased = Vec::from_iter(recased.flat_map(|canary| [canary.to_lowercase(), canary.to_uppercase()]));
        let as_written = canaries.iter().copied().chain(passages).map(String::from).chain(recased);
        Self {
            as_written: AhoCorasick::builder().ascii_case_insensitive(true).build(as_written).expect(FITS),
            disguised: AhoCorasick::new(disguised.filter(|form| form.chars().count() >= LEAST_DISGUISED)).expect(FITS),
            words: AhoCorasick::new(canaries.iter().flat_map(|canary| telling_words(canary))).expect(FITS),
        }
    }

    /// The places may overlap.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut found = places(&self.as_written, text);
        found.extend(places(&self.words, text).into_iter().filter(|place| is_whole_word(text, place)));
        if self.disguised.patterns_len() > 0 {
            // The letters of another script may be a canary's own, or only stand between them.
            let blanked = |byte: u8| if byte.is_ascii() { char::from(byte) } else { ' ' };
            let only_ascii = (!text.is_ascii()).then(|| String::from_iter(text.bytes().map(blanked)));
            for skeleton in only_ascii.as_deref().into_iter().chain([text]).map(Skeleton::new) {
                found
                    .extend(places(&self.disguised, &skeleton.letters).into_iter().map(|place| skeleton.origin(place)));
            }
        }
        found
    }
}

fn places(automaton: &AhoCorasick, text: &str) -> Vec<Range<usize>> {
    automaton.find_overlapping_iter(text).map(|found| found.range()).collect()
}

fn disguises(canary: &str) -> impl Iterator<Item = String> {
    let rot13 = |letter: char| match letter.to_ascii_lowercase() {
        letter @ 'a'..='z' => char::from(b'a' + (letter as u8 - b'a' + 13) % 26),
        other => other,
    };
    let bytes = canary.as_bytes();
    // What base64 makes of a text depends on its offset, but for these whole groups of three bytes.
    let base64 =
        (0..3).filter_map(|skipped| Some(BASE64_NOPAD.encode(bytes.get(skipped..)?.as_chunks::<3>().0.as_flattened())));
    [canary.into(), canary.chars().rev().collect(), canary.chars().map(rot13).collect(), HEXLOWER.encode(bytes)]
        .into_iter()
        .chain(base64)
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric())
}

/// The words that could be a name or a value.
pub fn telling_words(text: &str) -> impl Iterator<Item = &str> {
    words(text).filter(|word| word.len() >= 3 && word.contains(|letter: char| !letter.is_lowercase()))
}
