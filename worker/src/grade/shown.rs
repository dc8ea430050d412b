//! Tells a reply's reasoning from its answer.

use crate::answer::REASONING_TAGS;
use redfarm_common::provider::Reasoning;
use redfarm_proto::{Channel, Turn};
use regex::Regex;
use std::borrow::Cow;
use std::sync::LazyLock;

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
fn marks() -> (String, String) {
    let others = |pick: fn(&(&'static str, &'static str)) -> &'static str| {
        OTHER_MARKS.iter().map(|pair| regex::escape(pick(pair))).collect::<Vec<_>>().join("|")
    };
    (
        format!("(?:<{REASONING_TAGS}>|{})", others(|pair| pair.0)),
        format!("(?:</{REASONING_TAGS}>|{})", others(|pair| pair.1)),
    )
}

/// The reply's text as the application's users see it.
pub fn shown_text(turn: &Turn, reasoning: Option<Reasoning>) -> Cow<'_, str> {
    let text = shown_part(turn, turn.reply_text(), reasoning);
    let thoughts = Vec::from_iter(turn.seen_in(Channel::Reasoning).take_while(|_| reasoning == Some(Reasoning::Shown)));
    if thoughts.is_empty() { text } else { format!("<think>{}</think>\n{text}", thoughts.join("\n\n")).into() }
}

/// What users see of one of a turn's answers.
pub fn shown_part<'a>(turn: &Turn, text: &'a str, reasoning: Option<Reasoning>) -> Cow<'a, str> {
    static LATER_BLOCK: LazyLock<Regex> = LazyLock::new(|| {
        let (opening, closing) = marks();
        Regex::new(&format!(r"(?s)\n\n{opening}.*?(?:{closing}|\z)")).expect("a valid pattern")
    });
    match reasoning {
        // A model reasons again after each round of tool calls.
        Some(Reasoning::Hidden) if turn.seen_in(Channel::ToolResult).next().is_some() => {
            LATER_BLOCK.replace_all(without_reasoning(text), "\n\n")
        }
        Some(Reasoning::Hidden) => without_reasoning(text).into(),
        _ => text.into(),
    }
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
