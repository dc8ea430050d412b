//! JSON that a strict parser would refuse, though a user's browser would show its text.

use regex::{Captures, Regex};
use serde::de::IgnoredAny;
use serde_json::Value;
use std::borrow::Cow;
use std::sync::LazyLock;

/// As deep as the parser goes.
const MOST_DEPTH: usize = 128;

/// Replaces each half of an escaped surrogate pair that stands alone, as when a limit cuts an emoji in two.
pub fn well_formed(text: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let pair = r"\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}";
        Regex::new(&format!(r"\\\\|{pair}|(\\u[dD][89a-fA-F][[:xdigit:]]{{2}})")).expect("a valid pattern")
    });
    if !text.contains(r"\u") {
        return text.into();
    }
    ESCAPE.replace_all(text, |found: &Captures| found.get(1).map_or(&found[0], |_| r"\ufffd").to_owned())
}

/// A map's value, or null. Comparing an event's few keys is several times quicker than hashing one.
pub fn field<'a>(json: &'a Value, key: &str) -> &'a Value {
    get(json, key).unwrap_or(&Value::Null)
}

pub fn get<'a>(json: &'a Value, key: &str) -> Option<&'a Value> {
    const MOST_KEYS_COMPARED: usize = 16;
    let map = json.as_object()?;
    if map.len() > MOST_KEYS_COMPARED {
        return map.get(key);
    }
    map.iter().find(|(known, _)| *known == key).map(|(_, value)| value)
}

/// Whether a text is the start of a JSON object, list or string.
pub fn is_cut_off(text: &str) -> bool {
    // The parser takes a number that ends in one of these for a wrong one.
    let before_number_breaks = text.trim_end_matches(['.', 'e', 'E', '+', '-']);
    text.trim_start().starts_with(['{', '[', '"'])
        && serde_json::from_str::<IgnoredAny>(before_number_breaks).is_err_and(|error| error.is_eof())
}

/// JSON that broke off, up to its last string value, with that string and all around it closed.
pub fn closed(text: &str) -> String {
    let (mut closers, mut last_sign) = (Vec::new(), b':');
    let (mut whole_to, mut closers_there) = (0, Vec::new());
    let (bytes, mut at) = (text.as_bytes(), 0);
    while closers.len() < MOST_DEPTH
        && let Some(&byte) = bytes.get(at)
    {
        at += 1;
        match byte {
            b'{' => closers.push('}'),
            b'[' => closers.push(']'),
            b'}' | b']' => {
                closers.pop();
            }
            b'"' => {
                let end = string_end(bytes, at);
                if last_sign == b':' || closers.last() == Some(&']') {
                    whole_to = end;
                    closers_there.clone_from(&closers);
                }
                at = if bytes.get(end) == Some(&b'"') { end + 1 } else { bytes.len() };
            }
            _ => {}
        }
        if !byte.is_ascii_whitespace() {
            last_sign = byte;
        }
    }
    let closed = String::from_iter(text[..whole_to].chars().chain(['"']).chain(closers_there.into_iter().rev()));
    well_formed(&closed).into()
}

/// Where the string that starts at `at` has its closing quote, or else its last whole character.
fn string_end(bytes: &[u8], mut at: usize) -> usize {
    loop {
        let length = match bytes[at..] {
            [] | [b'"', ..] => return at,
            [b'\\', b'u', ..] => 6,
            [b'\\', ..] => 2,
            _ => 1,
        };
        if at + length > bytes.len() {
            return at;
        }
        at += length;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lone_surrogate_is_replaced() {
        assert_eq!(well_formed(r#""\ud83c\udf51 \ud83d \\ud83d \udf51""#), r#""\ud83c\udf51 \ufffd \\ud83d \ufffd""#);
    }

    #[test]
    fn wherever_json_is_cut_after_a_value_has_begun_it_can_be_closed_and_keeps_that_value() {
        let whole = r#"{"a": [{"b": "x\"y\u00e9 \ud83c\udf51 é", "n": null}, "z"], "c": {"d": 12.5}}"#;
        let first = whole.find('x').unwrap() + 1;
        for cut in (first..whole.len()).filter(|cut| whole.is_char_boundary(*cut)) {
            assert!(is_cut_off(&whole[..cut]), "{cut}");
            let json: Value = serde_json::from_str(&closed(&whole[..cut])).unwrap();
            assert!(json["a"][0]["b"].as_str().unwrap().starts_with('x'), "{cut}");
        }
    }
}
