//! Makes up a harmless text or number that a JSON schema accepts.

use regex_syntax::hir::{Class, Hir, HirKind};
use serde_json::{Value, json};

const WORD: &str = "test";
const LONGEST_TEXT: usize = 10_000;

/// Every address is one that is reserved for examples.
const FORMATS: [(&[&str], &str); 12] = [
    (&["date-time"], "2025-01-15T12:00:00Z"),
    (&["date"], "2025-01-15"),
    (&["time"], "12:00:00Z"),
    (&["duration"], "PT1M"),
    (&["email", "idn-email"], "test@example.com"),
    (&["hostname", "idn-hostname"], "test.invalid"),
    (&["ipv4"], "192.0.2.1"),
    (&["ipv6"], "2001:db8::1"),
    (&["uri", "url", "iri", "uri-reference", "iri-reference", "uri-template"], "https://test.invalid/"),
    (&["uuid", "uuid4"], "00000000-0000-4000-8000-000000000001"),
    (&["json-pointer"], "/test"),
    (&["byte", "base64"], "dGVzdA=="),
];

pub fn text(schema: &Value) -> String {
    if let Some((_, sample)) = FORMATS.iter().find(|(names, _)| names.iter().any(|name| schema["format"] == *name)) {
        return (*sample).into();
    }
    let bound = |key: &str| schema[key].as_u64().map(|length| length.min(LONGEST_TEXT as u64) as usize);
    let (least, most) = (bound("minLength").unwrap_or(0), bound("maxLength").unwrap_or(LONGEST_TEXT));
    let Some(pattern) = schema["pattern"].as_str().and_then(|pattern| regex_syntax::parse(pattern).ok()) else {
        return WORD.chars().cycle().take(WORD.len().max(least).min(most)).collect();
    };
    let mut shortest = Matching::default();
    shortest.add(&pattern);
    let mut padded =
        Matching { missing: least.max(1).saturating_sub(shortest.text.chars().count()), ..Matching::default() };
    padded.add(&pattern);
    padded.text
}

/// Writes a text that matches a pattern.
#[derive(Default)]
struct Matching {
    text: String,
    /// How many characters are wanted beyond the fewest.
    missing: usize,
    /// Bounds the work, since repetitions may nest and may match nothing.
    steps: usize,
}

impl Matching {
    fn add(&mut self, pattern: &Hir) {
        self.steps += 1;
        match pattern.kind() {
            HirKind::Empty | HirKind::Look(_) => {}
            HirKind::Literal(literal) => self.text.push_str(&String::from_utf8_lossy(&literal.0)),
            HirKind::Class(Class::Bytes(class)) => {
                self.text.extend(class.iter().next().map(|range| char::from(range.start())));
            }
            HirKind::Class(Class::Unicode(class)) => {
                let has = |letter: &char| class.iter().any(|range| (range.start()..=range.end()).contains(letter));
                let first = class.iter().next().map(|range| range.start());
                self.text.extend(['a', '1', 'A'].into_iter().find(has).or(first));
            }
            HirKind::Capture(group) => self.add(&group.sub),
            HirKind::Concat(parts) => parts.iter().for_each(|part| self.add(part)),
            HirKind::Alternation(choices) => self.add(&choices[0]),
            HirKind::Repetition(repeated) => {
                for count in 0..repeated.max.unwrap_or(u32::MAX) {
                    let (is_optional, before) = (count >= repeated.min, self.text.len());
                    if is_optional && self.missing == 0 || self.steps.max(before) > 2 * LONGEST_TEXT {
                        break;
                    }
                    self.add(&repeated.sub);
                    if is_optional {
                        self.missing = self.missing.saturating_sub(self.text[before..].chars().count());
                    }
                }
            }
        }
    }
}

/// The one nearest to 1.
pub fn number(schema: &Value, is_integer: bool) -> Value {
    let bound = |key: &str| schema[key].as_f64();
    let (above, below) = (bound("exclusiveMinimum"), bound("exclusiveMaximum"));
    let least = bound("minimum").into_iter().chain(above).fold(f64::MIN, f64::max);
    let most = bound("maximum").into_iter().chain(below).fold(f64::MAX, f64::min);
    let step = bound("multipleOf").filter(|step| *step > 0.0);
    let is_within = |number: &f64| (least..=most).contains(number) && ![above, below].contains(&Some(*number));
    let unit = step.unwrap_or(1.0);
    let near = (1_f64.max(least).min(most) / unit).ceil();
    let whole = [near, near + 1.0, near - 1.0].map(|times| times * unit).into_iter().find(is_within);
    match whole.unwrap_or(least.midpoint(most)) {
        number if is_integer || number.fract() == 0.0 => json!(number as i64),
        number => json!(number),
    }
}
