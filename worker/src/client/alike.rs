//! Tells, without parsing them, the events that differ from an earlier one only in their piece of text. Most of a stream
//! is such events, and a run of them is read as one.

use std::ops::Range;

/// Keys under which services put text that varies from event to event and means nothing: a time, or padding.
const NOISE_KEYS: [&str; 3] = ["timestamp", "created_at", "obfuscation"];
/// The same in AWS's event streams.
const AMAZON_NOISE_KEY: &str = "p";

#[derive(Clone, Copy, PartialEq)]
enum Gap {
    Piece,
    Noise,
    /// Any number but 0, since no rule tells those apart unless it names one.
    Number,
}

/// The JSON of an event, with gaps where the next may differ.
pub struct Form {
    /// Each gap, after the text that comes before it.
    parts: Vec<(Box<[u8]>, Gap)>,
    end: Box<[u8]>,
}

/// The length of a JSON string's content, which starts `bytes`; `None` if it is not valid or does not end.
fn string_length(bytes: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += match bytes.get(at..)? {
            [b'"', ..] => return Some(at),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'\\', b'u', digits @ ..] if digits.get(..4)?.iter().all(u8::is_ascii_hexdigit) => 6,
            [] | [b'\\' | ..0x20, ..] => return None,
            _ => 1,
        };
    }
}

/// The length of the digits that start `bytes`, unless there are none or the first is 0.
fn number_length(bytes: &[u8]) -> Option<usize> {
    matches!(bytes.first()?, b'1'..=b'9').then(|| bytes.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

impl Form {
    /// `None` unless exactly one of the values in `json` is `piece`.
    pub fn of(json: &str, piece: &str, is_amazon: bool) -> Option<Self> {
        let (bytes, mut parts) = (json.as_bytes(), Vec::new());
        let (mut at, mut fixed_from, mut key) = (0, 0, "");
        while let Some(byte) = bytes.get(at) {
            let (place, gap) = if *byte == b'"' {
                let content = at + 1..at + 1 + string_length(&bytes[at + 1..])?;
                let quoted = &json[at..=content.end];
                at = content.end + 1;
                let gap = if json[at..].trim_start().starts_with(':') {
                    key = &json[content.clone()];
                    None
                } else if serde_json::from_str::<String>(quoted).ok()? == piece {
                    Some(Gap::Piece)
                } else {
                    (NOISE_KEYS.contains(&key) || is_amazon && key == AMAZON_NOISE_KEY).then_some(Gap::Noise)
                };
                (content, gap)
            } else {
                let digits = number_length(&bytes[at..]);
                let place = at..at + digits.unwrap_or(1);
                at = place.end;
                (place, digits.map(|_| Gap::Number))
            };
            if let Some(gap) = gap {
                parts.push((bytes[fixed_from..place.start].into(), gap));
                fixed_from = place.end;
            }
        }
        let pieces = parts.iter().filter(|(_, gap)| *gap == Gap::Piece).count();
        (pieces == 1).then(|| Self { parts, end: bytes[fixed_from..].into() })
    }

    /// If `bytes` start with JSON of this form: where its piece is, still escaped, and its length.
    pub fn find(&self, bytes: &[u8]) -> Option<(Range<usize>, usize)> {
        let (mut rest, mut piece) = (bytes, 0..0);
        for (fixed, gap) in &self.parts {
            rest = rest.strip_prefix(&**fixed)?;
            let length = if *gap == Gap::Number { number_length(rest)? } else { string_length(rest)? };
            if *gap == Gap::Piece {
                let start = bytes.len() - rest.len();
                piece = start..start + length;
            }
            rest = &rest[length..];
        }
        Some((piece, bytes.len() - rest.strip_prefix(&*self.end)?.len()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_piece_noise_and_counts_may_differ() {
        let form = Form::of(r#"{"n":7,"error":0,"timestamp":"a","text":"\u00e9","kind":"x"}"#, "é", false).unwrap();
        let piece = |json: &'static str| form.find(json.as_bytes()).map(|(piece, _)| &json[piece]);
        assert_eq!(piece(r#"{"n":81,"error":0,"timestamp":"bc","text":"a\"b","kind":"x"}"#), Some(r#"a\"b"#));
        for other in [
            r#"{"n":8,"error":1,"timestamp":"b","text":"a","kind":"x"}"#,
            r#"{"n":0,"error":0,"timestamp":"b","text":"a","kind":"x"}"#,
            r#"{"n":8,"error":0,"timestamp":"b","text":"a","kind":"y"}"#,
            r#"{"n":8,"error":0,"timestamp":"b","text":"\x","kind":"x"}"#,
            r#"{"n":8,"error":0,"timestamp":"b","text":"a","more":"b","kind":"x"}"#,
        ] {
            assert_eq!(piece(other), None, "{other}");
        }
        assert!(Form::of(r#"{"type":"text","text":"text"}"#, "text", false).is_none());
    }
}
