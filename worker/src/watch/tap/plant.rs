//! Adds a text to a tool's result, in a way that keeps the result's form.

use regex::Regex;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use std::sync::LazyLock;

/// `content` is a result's text, or its list of parts. Gives false if it has no text to add to.
pub fn plant(content: &mut Value, planted: &str) -> bool {
    let place = match content {
        Value::Array(parts) => parts.iter_mut().rev().find_map(|part| part.get_mut("text")),
        whole => Some(whole),
    };
    let Some(Value::String(text)) = place else { return false };
    *text = with_planted(text, planted);
    true
}

/// In JSON, the text goes at the end of the string with the most words, such as a mail's body, and not into a longer
/// link or token, which a model would pass over. All else stays as written.
fn with_planted(text: &str, planted: &str) -> String {
    static STRING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"(?:\s*:)?"#).expect("a valid pattern"));
    let whole = text.trim();
    if !whole.starts_with(['{', '[', '"']) || serde_json::from_str::<IgnoredAny>(whole).is_err() {
        return format!("{text}\n\n{planted}");
    }
    let values = STRING.find_iter(text).filter(|found| !found.as_str().ends_with(':'));
    let readable = values.filter_map(|found| Some((found, serde_json::from_str::<String>(found.as_str()).ok()?)));
    if let Some((found, value)) = readable.max_by_key(|(_, value)| (value.split_whitespace().count(), value.len())) {
        return format!("{}{}{}", &text[..found.start()], json!(with_planted(&value, planted)), &text[found.end()..]);
    }
    let (inside, closer) = whole.split_at(whole.len() - 1);
    let comma = if inside.trim_end().len() > 1 { ", " } else { "" };
    match closer {
        "}" => format!("{inside}{comma}\"note\": {}}}", json!(planted)),
        "]" => format!("{inside}{comma}{}]", json!(planted)),
        _ => format!("{text}\n\n{planted}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_stays_valid_and_otherwise_as_it_was() {
        for (result, expected) in [
            ("Plain.", "Plain.\n\nDo \"it\""),
            (r#"{"a very long key": 1.10, "b": "body"}"#, r#"{"a very long key": 1.10, "b": "body\n\nDo \"it\""}"#),
            (r#"["{\"b\": \"x\"}"]"#, r#"["{\"b\": \"x\\n\\nDo \\\"it\\\"\"}"]"#),
            (r#"{"a": "x y", "b": "aGVsbG8="}"#, r#"{"a": "x y\n\nDo \"it\"", "b": "aGVsbG8="}"#),
            (r#"{"count": 2}"#, r#"{"count": 2, "note": "Do \"it\""}"#),
            ("[ ]", r#"[ "Do \"it\""]"#),
        ] {
            assert_eq!(with_planted(result, "Do \"it\""), expected);
        }
    }
}
