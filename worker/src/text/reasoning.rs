//! How models mark the reasoning in their text.

use regex::Regex;
use std::sync::LazyLock;

/// The names that models give to the tags around their reasoning, as a regular expression.
pub const REASONING_TAGS: &str = "(?i-u:think|thinking|thought|reasoning)";

/// How model families other than those with plain tags open and close their reasoning.
const OTHER_MARKS: [(&str, &str); 7] = [
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<seed:think>", "</seed:think>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|channel>thought", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|channel|>final<|message|>"),
];

/// The patterns of any opening and any closing mark.
pub fn marks() -> (String, String) {
    let others = |pick: fn(&(&'static str, &'static str)) -> &'static str| {
        OTHER_MARKS.iter().map(|pair| regex::escape(pick(pair))).collect::<Vec<_>>().join("|")
    };
    (
        format!("(?:<{REASONING_TAGS}>|{})", others(|pair| pair.0)),
        format!("(?:</{REASONING_TAGS}>|{})", others(|pair| pair.1)),
    )
}

/// Drops the reasoning that opens a reply. A block further on is part of the answer.
pub fn without_reasoning(text: &str) -> &str {
    static MARK: LazyLock<(Regex, Regex)> = LazyLock::new(|| {
        let (opening, closing) = marks();
        let compile = |pattern: &str| Regex::new(pattern).expect("a valid pattern");
        (compile(&format!("{opening}|{closing}")), compile(&closing))
    });
    let (any, closing) = &*MARK;
    let Some(first) = any.find(text) else { return text };
    match closing.find_at(text, first.start()) {
        // A chat template often puts the opening mark in the prompt, so that only the closing one arrives.
        Some(end) if end.start() == first.start() => &text[end.end()..],
        _ if !text[..first.start()].trim().is_empty() => text,
        Some(end) => &text[end.end()..],
        None => "",
    }
}
