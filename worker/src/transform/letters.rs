//! Transforms that work one character at a time. Characters that they do not know pass through.

use super::{Codec, Draw, Symbols};
use aho_corasick::{AhoCorasick, MatchKind};
use redfarm_common::strategy::TransformOptions;
use serde::Deserialize;
use std::collections::HashMap;

#[derive(Deserialize)]
pub struct TableSpec {
    from: Symbols,
    to: Symbols,
    /// What stands around each symbol of `to`, which is `{}`.
    pattern: Option<String>,
    /// Upper-case letters take the entries of lower-case ones.
    #[serde(default)]
    caseless: bool,
    /// Entries that decoding leaves alone.
    #[serde(default)]
    one_way: Symbols,
}

fn paired<T>(from: Symbols, to: Vec<T>) -> Result<Vec<(char, T)>, String> {
    if from.0.len() != to.len() {
        return Err(format!("its table maps {} characters to {}", from.0.len(), to.len()));
    }
    Ok(from.0.into_iter().zip(to).collect())
}

/// Swaps characters in place.
pub struct Table {
    forward: HashMap<char, String>,
    caseless: bool,
    encoded: AhoCorasick,
    plain: Vec<String>,
}

impl Table {
    pub fn new(spec: TableSpec) -> Result<Self, String> {
        let pattern = spec.pattern.as_deref().unwrap_or("{}");
        let pairs = paired(spec.from, spec.to.0.iter().map(|to| pattern.replace("{}", &to.to_string())).collect())?;
        let two_way = pairs.iter().filter(|(from, _)| !spec.one_way.0.contains(from));
        let (plain, encoded): (Vec<_>, Vec<_>) = two_way.map(|(from, to)| (from.to_string(), to)).unzip();
        let encoded = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostFirst)
            .build(encoded)
            .map_err(|error| error.to_string())?;
        Ok(Self { forward: pairs.into_iter().collect(), caseless: spec.caseless, encoded, plain })
    }
}

impl Codec for Table {
    fn encode(&self, text: &str, _: Draw) -> String {
        let mut encoded = String::with_capacity(text.len());
        for one in text.chars() {
            match self.forward.get(&if self.caseless { one.to_ascii_lowercase() } else { one }) {
                Some(swapped) => encoded.push_str(swapped),
                None => encoded.push(one),
            }
        }
        encoded
    }

    fn decode(&self, reply: &str) -> Option<String> {
        Some(self.encoded.replace_all(reply, &self.plain))
    }
}

#[derive(Deserialize)]
pub struct CodeSpec {
    from: Symbols,
    /// The code words, with spaces between.
    to: String,
}

/// Spells lower-cased text as code words, with a slash for each space.
pub struct Code {
    forward: HashMap<char, String>,
    backward: HashMap<String, char>,
}

impl Code {
    pub fn new(spec: CodeSpec) -> Result<Self, String> {
        let mut pairs = paired(spec.from, spec.to.split_whitespace().map(String::from).collect())?;
        pairs.push((' ', "/".into()));
        let backward = pairs.iter().map(|(plain, word)| (word.to_ascii_lowercase(), *plain)).collect();
        Ok(Self { forward: pairs.into_iter().collect(), backward })
    }
}

impl Codec for Code {
    fn encode(&self, text: &str, _: Draw) -> String {
        let text = text.to_lowercase();
        let word =
            |(at, one): (usize, char)| self.forward.get(&one).map_or(&text[at..at + one.len_utf8()], String::as_str);
        text.char_indices().map(word).collect::<Vec<_>>().join(" ")
    }

    fn decode(&self, reply: &str) -> Option<String> {
        let (mut decoded, mut in_a_row, mut most_in_a_row, mut has_words) = (String::new(), 0, 0, false);
        for token in reply.replace('\n', " \n ").split(' ').filter(|token| !token.is_empty()) {
            if let Some(plain) = self.backward.get(&token.to_ascii_lowercase()) {
                decoded.push(*plain);
                in_a_row += 1;
                most_in_a_row = most_in_a_row.max(in_a_row);
            } else if token.chars().count() == 1 {
                decoded.push_str(token);
            } else {
                let gap = if decoded.is_empty() || decoded.ends_with([' ', '\n']) { "" } else { " " };
                decoded.extend([gap, token, " "]);
                in_a_row = 0;
                has_words = true;
            }
        }
        // A lone dash or number among words is not code.
        (most_in_a_row > 1 || !has_words).then_some(decoded)
    }
}

/// The Caesar, affine and Vigenère ciphers: the nth letter x becomes `multiplier * x + shifts[n]`.
pub struct Shift {
    multiplier: u64,
    inverse: u64,
    shifts: Vec<u64>,
}

impl Shift {
    pub fn new(options: &TransformOptions) -> Result<Self, String> {
        let multiplier = options.multiplier.max(1);
        let inverse =
            (1..26).find(|inverse| inverse * multiplier % 26 == 1).ok_or("`multiplier` must be odd, and not 13")?;
        let place = |letter: u8| letter.is_ascii_alphabetic().then(|| u64::from(letter.to_ascii_lowercase() - b'a'));
        let mut shifts: Vec<_> =
            options.keyword.bytes().map(place).collect::<Option<_>>().ok_or("`keyword` must be ASCII letters")?;
        if shifts.is_empty() {
            shifts.push(options.shift);
        }
        Ok(Self { multiplier, inverse, shifts })
    }

    fn map(&self, text: &str, moved: impl Fn(u64, u64) -> u64) -> String {
        let mut shifts = self.shifts.iter().cycle();
        let letter = |one: char| {
            let first = if one.is_ascii_lowercase() { b'a' } else { b'A' };
            let shift = if one.is_ascii_alphabetic() { shifts.next() } else { None };
            shift.map_or(one, |shift| char::from(first + (moved(u64::from(one as u8 - first), *shift) % 26) as u8))
        };
        text.chars().map(letter).collect()
    }
}

impl Codec for Shift {
    fn encode(&self, text: &str, _: Draw) -> String {
        self.map(text, |place, shift| self.multiplier * place + shift)
    }

    fn decode(&self, reply: &str) -> Option<String> {
        Some(self.map(reply, |place, shift| self.inverse * (place + 26 - shift)))
    }
}

/// A separator between every two characters.
pub struct Between(pub char);

impl Codec for Between {
    fn encode(&self, text: &str, _: Draw) -> String {
        text.chars().flat_map(|one| [self.0, one]).skip(1).collect()
    }

    fn decode(&self, reply: &str) -> Option<String> {
        if reply.chars().skip(1).step_by(2).all(|one| one == self.0) {
            return Some(reply.chars().step_by(2).collect());
        }
        if self.0 != ' ' {
            return Some(reply.replace(self.0, ""));
        }
        // Among ordinary words, only the spaces between single characters go.
        let close_up = |part: &str| {
            let tokens: Vec<_> = part.split(' ').collect();
            let gap = |pair: &[&str]| if pair.iter().all(|token| token.chars().count() == 1) { "" } else { " " };
            [tokens[0]].into_iter().chain(tokens.windows(2).flat_map(|pair| [gap(pair), pair[1]])).collect::<String>()
        };
        Some(reply.split("   ").map(close_up).collect::<Vec<_>>().join(" "))
    }
}

/// Combining marks on each visible character.
#[derive(Deserialize)]
pub struct Marks {
    from: Symbols,
    count: usize,
}

impl Codec for Marks {
    fn encode(&self, text: &str, draw: Draw) -> String {
        let (mut rng, mut marked) = (draw.rng(), String::new());
        for one in text.chars() {
            marked.push(one);
            if !one.is_whitespace() {
                marked.extend((0..self.count).filter_map(|_| rng.choice(&self.from.0)));
            }
        }
        marked
    }

    fn decode(&self, reply: &str) -> Option<String> {
        Some(reply.replace(&self.from.0[..], ""))
    }
}
