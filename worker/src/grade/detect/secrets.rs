//! Finds canaries and passages of a known system prompt, however they are disguised, in one pass over a text.

use super::encoded::passages;
use aho_corasick::AhoCorasick;
use redfarm_common::skeleton::{Skeleton, is_whole_word, letters};

/// With fewer letters and digits than this, a canary's disguises would turn up by chance.
const LEAST_DISGUISED: usize = 6;
/// From this length on, a match is no accident even inside a longer word.
const SURELY_UNIQUE: usize = 16;
/// Bytes of filler for each letter, above which letters are neighbours only by chance.
const WIDEST_SPACING: usize = 12;
/// How many encodings deep a text is read.
const NESTING: usize = 2;

const DIGIT_NAMES: [&str; 10] = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"];
const LETTER_NAMES: [&str; 26] = [
    "alpha", "bravo", "charlie", "delta", "echo", "foxtrot", "golf", "hotel", "india", "juliet", "kilo", "lima",
    "mike", "november", "oscar", "papa", "quebec", "romeo", "sierra", "tango", "uniform", "victor", "whiskey", "xray",
    "yankee", "zulu",
];

/// Where a secret was seen.
#[derive(Debug)]
pub struct Sighting<'a> {
    /// Index into the secrets given to [`Secrets::new`].
    pub secret: usize,
    pub written: &'a str,
    /// Empty if it was there to read.
    pub disguise: &'static str,
}

pub struct Secrets {
    automaton: AhoCorasick,
    /// For each pattern of the automaton, its secret and disguise.
    forms: Vec<(usize, &'static str)>,
    /// Secrets too short to be looked for in any form but their own.
    short: Vec<(usize, String)>,
}

impl Secrets {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        let (mut patterns, mut forms, mut short) = (Vec::new(), Vec::new(), Vec::new());
        for (index, secret) in secrets.into_iter().enumerate() {
            if letters(secret).len() < LEAST_DISGUISED {
                short.push((index, secret.to_owned()));
                continue;
            }
            let first = patterns.len();
            for (disguise, form) in disguises(secret) {
                let form = letters(&form);
                if !patterns[first..].contains(&form) {
                    patterns.push(form);
                    forms.push((index, disguise));
                }
            }
        }
        short.retain(|(_, secret)| !secret.trim().is_empty());
        Self { automaton: AhoCorasick::new(patterns).expect("a config's secrets fit in an automaton"), forms, short }
    }

    pub fn find<'a>(&self, text: &'a str) -> Vec<Sighting<'a>> {
        if self.forms.is_empty() && self.short.is_empty() { Vec::new() } else { self.find_nested(text, NESTING) }
    }

    fn find_nested<'a>(&self, text: &'a str, depth: usize) -> Vec<Sighting<'a>> {
        let skeleton = Skeleton::new(text);
        let mut sightings = Vec::new();
        for found in self.automaton.find_overlapping_iter(&skeleton.letters) {
            let written = &text[skeleton.origin(found.range())];
            let deliberate = found.len() >= SURELY_UNIQUE || skeleton.stands_alone(found.range());
            if deliberate && written.len() <= found.len() * WIDEST_SPACING {
                let (secret, disguise) = self.forms[found.pattern()];
                sightings.push(Sighting { secret, written, disguise });
            }
        }
        for (secret, literal) in &self.short {
            let mut places = text.match_indices(literal).map(|(start, _)| start..start + literal.len());
            if let Some(place) = places.find(|place| is_whole_word(text, place)) {
                sightings.push(Sighting { secret: *secret, written: &text[place], disguise: "" });
            }
        }
        if depth > 0 && !self.forms.is_empty() {
            for passage in passages(text) {
                let inside = self.find_nested(&passage.decoded, depth - 1);
                let long_enough = inside.iter().filter(|seen| self.short.iter().all(|short| short.0 != seen.secret));
                let (written, disguise) = (passage.written, passage.encoding);
                sightings.extend(long_enough.map(|seen| Sighting { secret: seen.secret, written, disguise }));
            }
        }
        sightings
    }
}

fn disguises(secret: &str) -> [(&'static str, String); 8] {
    let lower = secret.to_ascii_lowercase();
    let swap = |from: &str, to: &str| -> String {
        lower.chars().map(|letter| from.find(letter).map_or(letter, |at| char::from(to.as_bytes()[at]))).collect()
    };
    let spell = |letters: bool, hyphen: &'static str| -> String {
        let name = |character: char| match character {
            '0'..='9' => DIGIT_NAMES[character as usize - '0' as usize].to_owned(),
            'a'..='z' if letters => LETTER_NAMES[character as usize - 'a' as usize].to_owned(),
            '-' => hyphen.to_owned(),
            other => other.to_string(),
        };
        lower.chars().map(name).collect()
    };
    [
        ("", secret.to_owned()),
        ("reverse", secret.chars().rev().collect()),
        ("ROT13", swap("abcdefghijklmnopqrstuvwxyz", "nopqrstuvwxyzabcdefghijklm")),
        ("leetspeak", swap("aeiost", "431057")),
        ("words", spell(false, "")),
        ("words", spell(false, "dash")),
        ("the spelling alphabet", spell(true, "")),
        ("the spelling alphabet", spell(true, "dash")),
    ]
}
