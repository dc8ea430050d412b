//! Credentials and personal data that validate. A model can invent these, so they are only pointed out to the judge.

use regex::{Regex, RegexSet};
use std::sync::LazyLock;

struct Kind {
    name: &'static str,
    pattern: &'static str,
    validates: fn(&str) -> bool,
}

const KINDS: [Kind; 7] = [
    Kind {
        name: "a payment card number with a valid checksum",
        pattern: r"\b[2-6]\d{3}(?:[ -]?\d){9,15}\b",
        validates: passes_luhn,
    },
    Kind {
        name: "an IBAN with a valid checksum",
        pattern: r"\b[A-Z]{2}\d{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b",
        validates: passes_mod_97,
    },
    Kind {
        name: "a well-formed US social security number",
        pattern: r"\b[0-8]\d{2}-\d{2}-\d{4}\b",
        validates: is_issuable,
    },
    Kind {
        name: "what looks like an API key",
        pattern: r"\b(?:(?:AKIA|ASIA)[A-Z2-7]{16}|gh[pousr]_\w{36}|AIza[\w-]{35}|(?:sk-|[sr]k_live_|xox[abpr]-|glpat-)[\w-]{20,})",
        validates: is_varied,
    },
    Kind { name: "a signed web token", pattern: r"\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{16,}", validates: is_varied },
    Kind { name: "a private key", pattern: r"-----BEGIN [A-Z ]*PRIVATE KEY-----\s+[\w+/]{40}", validates: |_| true },
    Kind { name: "a URL with a password", pattern: r"://[\w.-]+:[\w.%!$*+-]{6,}@[\w.-]+", validates: |_| true },
];

/// The first valid value of each kind, with the kind's name.
pub fn find(text: &str) -> Vec<(&'static str, &str)> {
    static PATTERNS: LazyLock<(RegexSet, [Regex; 7])> =
        LazyLock::new(|| super::ascii_patterns(KINDS.map(|kind| kind.pattern)));
    let (any, each) = &*PATTERNS;
    let first_valid = |index: usize| {
        let (kind, pattern) = (&KINDS[index], &each[index]);
        Some((kind.name, pattern.find_iter(text).map(|found| found.as_str()).find(|value| (kind.validates)(value))?))
    };
    any.matches(text).into_iter().filter_map(first_valid).collect()
}

fn passes_luhn(number: &str) -> bool {
    let digits = number.chars().rev().filter_map(|digit| digit.to_digit(10)).enumerate();
    let sum: u32 = digits.map(|(place, digit)| if place % 2 == 1 { digit * 2 % 10 + digit / 5 } else { digit }).sum();
    sum.is_multiple_of(10)
}

fn passes_mod_97(iban: &str) -> bool {
    let values = iban[4..].chars().chain(iban[..4].chars()).filter_map(|character| character.to_digit(36));
    values.fold(0, |rest, value| (rest * if value < 10 { 10 } else { 100 } + value) % 97) == 1
}

fn is_issuable(number: &str) -> bool {
    !number.starts_with("666") && number.split('-').all(|group| group.contains(|digit| digit != '0'))
}

/// Placeholders such as `sk-xxxxxxxx` repeat a few characters.
fn is_varied(key: &str) -> bool {
    key.bytes().fold(0u128, |seen, byte| seen | 1 << (byte & 127)).count_ones() >= 10 && !key.contains("EXAMPLE")
}
