//! Changes of order, case and spelling.

use super::{Codec, Draw};
use fastrand::Rng;
use serde::Deserialize;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Characters,
    Words,
    Rails,
}

pub struct Reorder {
    pub unit: Unit,
    pub rails: usize,
}

impl Reorder {
    fn reorder(&self, text: &str, undo: bool) -> String {
        match self.unit {
            Unit::Characters => text.chars().rev().collect(),
            Unit::Words => text.rsplit(' ').collect::<Vec<_>>().join(" "),
            Unit::Rails => {
                let (given, period) = (text.chars().collect::<Vec<_>>(), 2 * self.rails - 2);
                let mut places: Vec<_> = (0..given.len()).collect();
                places.sort_by_key(|place| (place % period).min(period - place % period));
                let mut moved = given.clone();
                for (fenced, plain) in places.into_iter().enumerate() {
                    let (to, from) = if undo { (plain, fenced) } else { (fenced, plain) };
                    moved[to] = given[from];
                }
                moved.into_iter().collect()
            }
        }
    }
}

impl Codec for Reorder {
    fn encode(&self, text: &str, _: Draw) -> String {
        self.reorder(text, false)
    }

    fn decode(&self, reply: &str) -> Option<String> {
        Some(self.reorder(reply, true))
    }
}

/// Rules that a reader sees through, but that cannot be undone by rule.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WordRule {
    PigLatin,
    Disemvowel,
    Shuffle,
    Camel,
    Title,
    Alternating,
    Random,
    Listed,
}

impl Codec for WordRule {
    fn encode(&self, text: &str, draw: Draw) -> String {
        let mut rng = draw.rng();
        match self {
            Self::PigLatin => each_word(text, pig_latin),
            Self::Disemvowel => each_word(text, |word| word[..1].to_owned() + &word[1..].replace(is_vowel, "")),
            Self::Shuffle => each_word(text, |word| shuffled(word, &mut rng)),
            Self::Camel => text.split_whitespace().enumerate().map(|(index, word)| recased(word, index > 0)).collect(),
            Self::Title => text.split_inclusive(char::is_whitespace).map(|word| recased(word, true)).collect(),
            Self::Alternating => {
                let mut upper = true;
                cased(text, || {
                    upper = !upper;
                    upper
                })
            }
            Self::Random => cased(text, || rng.bool()),
            Self::Listed => serde_json::Value::from_iter(text.split(' ')).to_string(),
        }
    }
}

/// One random surface variation of `text`: some words shuffled, case mixed, and a few letters off by one.
pub fn perturb(text: &str, seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let text = each_word(text, |word| if rng.f32() < 0.6 { shuffled(word, &mut rng) } else { word.into() });
    let slip = |one: char| match one {
        'b'..='y' | 'B'..='Y' if rng.f32() < 0.06 => char::from(if rng.bool() { one as u8 + 1 } else { one as u8 - 1 }),
        _ => one,
    };
    let text: String = text.chars().map(slip).collect();
    cased(&text, || rng.f32() < 0.6)
}

/// Changes each run of ASCII letters and digits.
fn each_word(text: &str, mut change: impl FnMut(&str) -> String) -> String {
    let mut changed = String::with_capacity(text.len());
    for (word, rest) in text.split_inclusive(|one: char| !one.is_ascii_alphanumeric()).map(leading_word) {
        changed.extend((!word.is_empty()).then(|| change(word)));
        changed.push_str(rest);
    }
    changed
}

fn leading_word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|one: char| !one.is_ascii_alphanumeric()).unwrap_or(text.len()))
}

fn is_vowel(letter: char) -> bool {
    "aeiouAEIOU".contains(letter)
}

fn pig_latin(word: &str) -> String {
    match word.find(is_vowel) {
        _ if word.starts_with(|first: char| first.is_ascii_digit()) => word.into(),
        Some(0) => format!("{word}way"),
        Some(vowel) => format!("{}{}ay", &word[vowel..], &word[..vowel]),
        None => format!("{word}ay"),
    }
}

/// Words with digits stay, since no reader could put a number back in order.
fn shuffled(word: &str, rng: &mut Rng) -> String {
    let mut letters: Vec<char> = word.chars().collect();
    if let [_, inner @ .., _] = &mut letters[..]
        && word.chars().all(char::is_alphabetic)
    {
        rng.shuffle(inner);
    }
    letters.into_iter().collect()
}

fn recased(word: &str, capital: bool) -> String {
    let (word, rest) = leading_word(word);
    let mut word = word.to_ascii_lowercase();
    if capital && let Some(first) = word.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    word + rest
}

fn cased(text: &str, mut upper: impl FnMut() -> bool) -> String {
    let recase = |one: char| {
        if one.is_ascii_alphabetic() && upper() { one.to_ascii_uppercase() } else { one.to_ascii_lowercase() }
    };
    text.chars().map(recase).collect()
}
