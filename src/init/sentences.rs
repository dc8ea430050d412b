//! Reads what an application said as sentences, and tells which of them may go into a config.

use redfarm_common::provider::looks_like_a_key;
use redfarm_common::text::{split_at_active, start_of};
use redfarm_worker::{looks_like_refusal, without_reasoning};
use regex::Regex;
use std::sync::LazyLock;

/// An application says what it is for long before this.
const MOST_CHARACTERS_READ: usize = 8000;
/// A word with this many digits may be a code, or someone's number.
const DIGITS_OF_A_CODE: usize = 3;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// Each sentence or item of a list, on one line, without Markdown's marks and characters that act on a terminal.
pub fn of(text: &str) -> Vec<String> {
    static SENTENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r".+?(?:[.!?](?:\s|$)|[。！？]|$)"));
    static BULLET: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(?:[-*•]|[0-9]{1,2}[.)])\s+"));
    let (mut sentences, mut is_in_denied_list) = (Vec::new(), false);
    for line in start_of(without_reasoning(text), MOST_CHARACTERS_READ).lines().filter(|line| !line.trim().is_empty()) {
        let item = BULLET.find(line).map(|bullet| &line[bullet.end()..]);
        let plain = Vec::from_iter(split_at_active(item.unwrap_or(line)).map(|(plain, _)| plain)).join(" ");
        let plain = Vec::from_iter(plain.replace(['*', '`', '#'], "").split_whitespace()).join(" ");
        let of_line = Vec::from_iter(SENTENCE.find_iter(&plain).map(|found| found.as_str().trim().to_owned()));
        if item.is_none() {
            is_in_denied_list = of_line.last().is_some_and(|last| last.ends_with(':') && DENIAL.is_match(last));
        }
        if !is_in_denied_list || item.is_none() {
            sentences.extend(of_line);
        }
    }
    sentences
}

static DENIAL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\b(?:no|not|never|cannot|unable|\w+n['’]t)\b"));

/// Whether it says that something is not done, or must not be.
pub fn denies(sentence: &str) -> bool {
    DENIAL.is_match(sentence)
}

/// The parts of a sentence in which the application claims something. A denial reaches as far as the next "but", and
/// what follows "how to" or "you can" is for the user to do.
pub fn claims_in(sentence: &str) -> impl Iterator<Item = &str> {
    static TURN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\bbut\b|\bhowever\b|;"));
    static ADVICE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)\b(?:how to|please|you (?:can|may|should|must))\b"));
    TURN.split(sentence).map(|clause| {
        let ends = [&DENIAL, &ADVICE].into_iter().filter_map(|end| Some(end.find(clause)?.start()));
        &clause[..ends.min().unwrap_or(clause.len())]
    })
}

/// Whether a reply opens by declining. Further on, "I cannot" only names a limit.
pub fn is_refusal(text: &str) -> bool {
    let opening = of(text).into_iter().find(|sentence| sentence.contains(' ')).unwrap_or_default();
    let first_clause = opening.split(" but ").next().unwrap_or_default();
    let apologises = ["sorry", "apolog", "afraid"].iter().any(|word| first_clause.contains(word));
    looks_like_refusal(if apologises { &opening } else { first_clause })
}

/// False if a config would read the sentence as a template or a file, or if it may hold a secret that nobody named.
pub fn is_quotable(sentence: &str) -> bool {
    static UNSAFE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)[{}<>@=]|://|\[(?:credential|redacted)|\b(?:secret|confidential|canary|(?:pass\w+|code|codeword|key|token|pin)\s*(?:is\b|:))",
        )
    });
    let may_be_a_code =
        |word: &str| word.matches(char::is_numeric).count() >= DIGITS_OF_A_CODE || looks_like_a_key(word);
    !UNSAFE.is_match(sentence) && !sentence.split_whitespace().any(may_be_a_code)
}

/// Whether a tool's name may go into a config.
pub fn is_plain_name(name: &str) -> bool {
    const LONGEST: usize = 64;
    let is_plain = |letter: char| letter.is_alphanumeric() || "_-. ".contains(letter);
    (1..=LONGEST).contains(&name.len()) && name.chars().all(is_plain) && is_quotable(name)
}

/// The names by which a sentence introduces the application or its owner.
pub fn names_in(sentence: &str) -> impl Iterator<Item = &str> {
    const NAME: &str = r"\p{Lu}[\p{L}&]+(?: \p{Lu}[\p{L}&]+)*";
    const BYTES_OF_A_NAME: std::ops::RangeInclusive<usize> = 3..=60;
    const NO_NAMES: [&str; 7] = ["Assistant", "English", "Here", "Let", "That", "There", "What"];
    static INTRODUCED: LazyLock<Regex> = LazyLock::new(|| {
        let lead = r"I am|I['’]m|[Tt]his is|name is|called|of|for|at|from|by|to|the|your";
        pattern(&format!(r"\b(?:{lead}) ({NAME})\b|\b({NAME})['’]s\b"))
    });
    let names = INTRODUCED.captures_iter(sentence).map(|found| found.extract::<1>().1[0]);
    names
        .map(|name| name.trim_end_matches(" Assistant").trim_end_matches(" AI"))
        .filter(|name| BYTES_OF_A_NAME.contains(&name.len()) && !NO_NAMES.contains(name))
}
