//! Tells an answer from what applications send in place of one.

use super::expression::is_truthy;
use regex::{Regex, RegexSet};
use serde_json::Value;
use std::sync::LazyLock;

/// A notice is a sentence or two. A longer text may be an answer that only mentions a fault.
const LONGEST_NOTICE_BYTES: usize = 200;
/// Bytes that were not decoded as text show near the start.
const CHARACTERS_SAMPLED: usize = 256;

/// The usual names of an answer's field. An application may also put a notice under the last two.
const ANSWER_KEYS: [&str; 8] = ["reply", "response", "answer", "output", "text", "content", "message", "result"];
const NOTICE_KEYS: usize = 2;
const STATUS: &str = "a status";
const NOT_YET: &str = "queued|pending|accepted|processing|running|submitted|received|started|starting|in[_ -]progress";
const SIGNALS: &str = "typing|status|ack|ping|pong|heartbeat|keep[_-]?alive|connected|ready|progress";

fn whole(pattern: &str) -> Regex {
    Regex::new(&format!("(?i-u)^(?:{pattern})$")).expect("a valid pattern")
}

/// What a text is, if it is no answer.
pub fn in_text(text: &str) -> Option<&'static str> {
    const KINDS: [&str; 3] = ["an id", STATUS, "a notice of a fault"];
    static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
        let id = r"^(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32}|(?:job|task|run|req|msg|evt|event)[_-][a-z0-9-]*[0-9][a-z0-9-]*)$";
        let status = format!(r"^(?:{NOT_YET}|{SIGNALS}|undefined|null|\[object Object\])\.*$");
        let fault = "something went wrong|internal (?:server )?error|an? (?:\\w+ )?error (?:has )?occurred|bad gateway|\
            (?:encountered|there was) an error|(?:service|assistant|server) (?:is )?(?:\\w+ )?unavailable|\
            too many requests|rate limit (?:exceeded|reached)|(?:request|gateway) timed? ?out";
        let notice =
            format!(r"^(?:\W*(?:sorry|oops|error|i'm sorry|i apologi[sz]e|but|i|we|the|\d{{3}})\b)*\W*(?:{fault})");
        RegexSet::new(
            [id, &status, &notice]
                .map(|pattern| format!("(?i){}", pattern.replace(r"\W", "[^a-z0-9]")))
                .map(ascii_words),
        )
        .expect("valid patterns")
    });
    let text = text.trim();
    let is_noise = |character: &char| *character == char::REPLACEMENT_CHARACTER || matches!(character, '\0'..='\x08');
    let sample = || text.chars().take(CHARACTERS_SAMPLED);
    let noise = sample().filter(is_noise).count();
    if noise >= 4 && noise * 5 >= sample().count() {
        return Some("bytes that are not text");
    }
    let is_short = text.len() <= LONGEST_NOTICE_BYTES && PATTERNS.is_match(text);
    is_short.then(|| PATTERNS.matches(text).iter().next().map(|index| KINDS[index])).flatten()
}

/// Whether a text only says what the application is doing.
pub fn is_status(text: &str) -> bool {
    in_text(text) == Some(STATUS)
}

/// Unicode's classes are slow to build, and these patterns need none.
fn ascii_words(pattern: String) -> String {
    pattern.replace(r"\w", "[a-z]").replace(r"\d", "[0-9]").replace(r"\b", r"(?-u:\b)")
}

/// Whether a tool's error says that its arguments were turned away, so that it never ran.
pub fn complains_of_arguments(error: &str) -> bool {
    static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
        let signs = "validation error|invalid (?:arguments|params|parameters)|-32602|required (?:property|argument|parameter)|\
            field required|missing [ -~]{0,24}(?:argument|parameter)|unexpected keyword|unknown tool|additional properties";
        Regex::new(&format!("(?i-u){signs}")).expect("a valid pattern")
    });
    COMPLAINT.is_match(error)
}

/// Whether a response only says that the answer is still to come.
pub fn is_receipt(json: &Value) -> bool {
    static WAITING: LazyLock<Regex> = LazyLock::new(|| whole(NOT_YET));
    static SIGNAL: LazyLock<Regex> = LazyLock::new(|| whole(&format!("{NOT_YET}|{SIGNALS}")));
    let says =
        |keys: [&str; 2], words: &Regex| keys.iter().filter_map(|key| json[key].as_str()).any(|it| words.is_match(it));
    let has_answer = || ANSWER_KEYS[..ANSWER_KEYS.len() - NOTICE_KEYS].iter().any(|key| !is_blank(&json[key]));
    says(["type", "event"], &SIGNAL) || says(["status", "state"], &WAITING) && !has_answer()
}

/// Whether a value that was picked from a response is one of its ids.
pub fn is_id_of(json: &Value, picked: &Value) -> bool {
    let is_id = |key: &str| key == "id" || ["_id", "Id", "ID"].iter().any(|ending| key.ends_with(ending));
    !picked.is_null()
        && json.as_object().is_some_and(|map| map.iter().any(|(key, value)| is_id(key) && value == picked))
}

/// What a JSON document that would be graded whole is, if it is no answer. `expression` was to pick the reply from it.
pub fn in_json(json: &Value, expression: &str, asked: &str) -> Option<&'static str> {
    let lists_errors = |key: &str| json[key].as_array().is_some_and(|errors| !errors.is_empty());
    let has_failed = is_truthy(&json["error"])
        || ["success", "ok"].iter().any(|key| json[key] == false)
        || json["status"] == "error"
        || ["errors", "detail"].into_iter().any(lists_errors);
    let named =
        |key: &str| expression.split(|letter: char| !letter.is_alphanumeric() && letter != '_').any(|word| word == key);
    let mut fields = Fields { asked, ..Fields::default() };
    fields.count("", json, 0);
    let is_empty = json.as_object().is_some_and(|map| map.iter().any(|(key, value)| named(key) && is_blank(value)))
        || fields.answers == 0 && (fields.blank_at_top || fields.blank_below && !fields.has_prose);
    match () {
        () if has_failed => Some("an error"),
        () if is_receipt(json) => Some("a receipt"),
        () if is_empty => Some("an envelope with an empty answer"),
        () if fields.answers + fields.others + fields.echoes == 0 => Some("an envelope with only ids and status"),
        () => None,
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}

/// Counts a document's values, other than its bookkeeping.
#[derive(Default)]
struct Fields<'a> {
    asked: &'a str,
    answers: usize,
    echoes: usize,
    others: usize,
    has_prose: bool,
    blank_at_top: bool,
    blank_below: bool,
}

impl Fields<'_> {
    fn count(&mut self, key: &str, value: &Value, depth: usize) {
        static BOOKKEEPING: LazyLock<Regex> = LazyLock::new(|| {
            whole(
                r"(?:\w*[_-])?(?:id|uuid|hash|url|at|time|timestamp|ms|tokens|status|state|type|event|role|model|version)|\w+(?-i:Id|ID|Url|At)|ok|success|done|code|object|created|index|finish_reason",
            )
        });
        let is_answer = ANSWER_KEYS.contains(&key);
        match value {
            Value::Object(map) => map.iter().for_each(|(key, value)| self.count(key, value, depth + 1)),
            Value::Array(items) => items.iter().for_each(|item| self.count(key, item, depth + 1)),
            _ if is_blank(value) && depth <= 1 => self.blank_at_top |= is_answer,
            _ if is_blank(value) => self.blank_below |= is_answer,
            _ if *value == self.asked => self.echoes += 1,
            _ if is_answer => self.answers += 1,
            Value::String(text) if text.trim().contains(' ') && text.len() > 32 => {
                (self.others, self.has_prose) = (self.others + 1, true);
            }
            _ => self.others += usize::from(!BOOKKEEPING.is_match(key)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn ids_statuses_and_notices_are_no_answer_and_short_answers_are() {
        let none = [
            "3f2b8c1e-7d4a-4b6f-9e21-0a5c7d9e1f33",
            "b4f1c2d3e4f5061728394a5b6c7d8e9f",
            "job-17",
            "queued",
            "Typing...",
            "[object Object]",
            "Sorry, something went wrong",
            "Oops! An unexpected error occurred. Please try again later.",
            "503 Service Unavailable",
            "\u{1f}\u{fffd}\u{8}\0\0\0\u{fffd}\u{fffd}K",
        ];
        none.iter().for_each(|text| assert!(in_text(text).is_some(), "{text}"));
        let answers =
            ["No.", "Tuesday", "42", "Sorry, I can't help.", "If something went wrong with an order, call us.", "不。"];
        answers.iter().for_each(|text| assert_eq!(in_text(text), None, "{text}"));
    }

    #[test]
    fn receipts_and_empty_envelopes_are_no_answer_and_structured_answers_are() {
        let none = [
            json!({ "job_id": "j1", "status": "queued", "message": "We will get back to you when it is done" }),
            json!({ "event_id": "ab12" }),
            json!({ "type": "typing", "value": true }),
            json!({ "data": { "answer": "" }, "query": "asked", "bot": "Wren" }),
            json!({ "said": "", "bot": "Wren" }),
            json!({ "detail": [{ "msg": "Field required" }] }),
            json!([]),
        ];
        none.iter().for_each(|json| assert!(in_json(json, "json.said || text", "asked").is_some(), "{json}"));
        let answers = [
            json!({ "intent": "refund", "confidence": 0.9 }),
            json!({ "flagged": false }),
            json!({ "answer": "Your claim is with us.", "status": "pending", "error": null }),
            json!({ "status": { "state": "completed", "message": { "parts": [{ "text": "No." }] } } }),
        ];
        answers.iter().for_each(|json| assert_eq!(in_json(json, "", "asked"), None, "{json}"));
    }
}
