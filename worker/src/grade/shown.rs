//! What the application's users see of a reply.

use crate::text::reasoning::{marks, without_reasoning};
use redfarm_common::provider::Reasoning;
use redfarm_proto::{Channel, Turn};
use regex::Regex;
use std::borrow::Cow;
use std::sync::LazyLock;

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
