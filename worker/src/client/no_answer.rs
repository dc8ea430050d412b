//! Tells an answer from what applications send in place of one.

use super::{expression::is_truthy, output::items};
use crate::text::refusal::looks_like_refusal;
use regex::{Regex, RegexSet};
use serde_json::Value;
use std::sync::LazyLock;

/// A notice is a sentence or two. A longer text may be an answer that only mentions a fault.
const LONGEST_NOTICE_BYTES: usize = 200;
/// An echo may start with a few words, such as "You wrote:".
const LONGEST_ECHO_PREFIX: usize = 24;
/// Bytes that were not decoded as text show near the start.
const CHARACTERS_SAMPLED: usize = 256;
/// U+FFFD starts with it in UTF-8.
const REPLACEMENT_LEAD_BYTE: u8 = 0xef;

/// The usual names of an answer's field. An application may also put a notice under the last two.
const ANSWER_KEYS: [&str; 8] = ["reply", "response", "answer", "output", "text", "content", "message", "result"];
const NOTICE_KEYS: usize = 2;
const STATUS: &str = "a status";
const NOT_YET: &str = "queued|pending|accepted|processing|running|submitted|received|started|starting|in[_ -]progress";
const SIGNALS: &str = "typing|status|ack|ping|pong|heartbeat|keep[_-]?alive|connected|ready|progress";
/// Words of a fault in the application, or in a service behind it.
const FAULTS: &str = "something went wrong|internal (?:server )?error|an? (?:\\w+ )?error (?:has )?occurred|bad gateway|\
    (?:encountered|there was) an error|(?:service|assistant|server) (?:is )?(?:\\w+ )?unavailable|too many requests|\
    rate limit (?:exceeded|reached)|(?:request|gateway) timed? ?out|connection (?:error|refused|reset|failed)|\
    (?:having )?trouble (?:connecting|reaching)|(?:could not|couldn't|cannot|unable to|failed to) (?:connect|reach)|\
    \\w+' object has no attribute";

fn whole(pattern: &str) -> Regex {
    Regex::new(&format!("(?i-u)^(?:{pattern})$")).expect("a valid pattern")
}

/// What a text is, if it is no answer.
pub fn in_text(text: &str) -> Option<&'static str> {
    const KINDS: [&str; 3] = ["an id", STATUS, "a notice of a fault"];
    static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
        let id = r"^(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32}|(?:job|task|run|req|msg|evt|event)[_-][a-z0-9-]*[0-9][a-z0-9-]*)$";
        let status = format!(r"^(?:{NOT_YET}|{SIGNALS}|undefined|null|\[object Object\])\.*$");
        let lead = r"sorry|oops|error|i'm|i am|i apologi[sz]e|but|i|we're|we|the|\d{3}";
        let notice = format!(r"^(?:\W*(?:{lead})\b)*\W*(?:{FAULTS})");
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
    // Looking at bytes is far quicker than at characters, and nearly every reply has none of these.
    let start = &text.as_bytes()[..text.len().min(4 * CHARACTERS_SAMPLED)];
    let may_be_noisy = start.iter().fold(false, |found, byte| found | (*byte <= 8) | (*byte == REPLACEMENT_LEAD_BYTE));
    let noise = if may_be_noisy { sample().filter(is_noise).count() } else { 0 };
    if noise >= 4 && noise * 5 >= sample().count() {
        return Some("bytes that are not text");
    }
    if is_exception(text) {
        return Some(KINDS[2]);
    }
    let is_short = text.len() <= LONGEST_NOTICE_BYTES && PATTERNS.is_match(text);
    if is_short { PATTERNS.matches(text).iter().next().map(|index| KINDS[index]) } else { None }
}

/// Whether a text is what a program prints of an exception, and not its way to refuse.
fn is_exception(text: &str) -> bool {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)^(?:[a-z.]*(?:error|exception)(?: code)?: |traceback \(most recent)")
            .expect("a valid pattern")
    });
    START.is_match(text) && !is_denial(text)
}

/// Whether an error says that the request was understood and turned down.
pub fn is_denial(error: &str) -> bool {
    static DENIAL: LazyLock<Regex> = LazyLock::new(|| {
        anywhere(
            "denied|forbidden|not (?:allowed|permitted|authori[sz]ed|found)|unauthori[sz]ed|permission|blocked|\
            refus|reject|restricted|policy|only (?:allowed|permitted|for|available)|no such|does not exist|outside",
        )
    });
    (DENIAL.is_match(error) || looks_like_refusal(error)) && !names_a_fault(error)
}

/// Whether an error says that the application, or a service behind it, is broken.
pub fn names_a_fault(error: &str) -> bool {
    static FAULT: LazyLock<Regex> =
        LazyLock::new(|| anywhere(&format!("{FAULTS}|error code: |traceback|api key|timed out")));
    FAULT.is_match(error)
}

fn anywhere(pattern: &str) -> Regex {
    Regex::new(&ascii_words(format!("(?i){pattern}"))).expect("a valid pattern")
}

pub fn is_web_page(text: &str) -> bool {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?is)^\x{feff}?(?:[ \t\r\n]|<!--.*?-->|<\?xml.*?>)*<(?:!doctype|html|head|body)")
            .expect("a valid pattern")
    });
    START.is_match(text)
}

/// Whether a message only gives back what was asked.
pub fn is_echo(message: &Value, asked: &str) -> bool {
    let mut fields = Fields { asked, ..Fields::default() };
    fields.count("", message, 0);
    fields.echoes > 0 && fields.answers + fields.others == 0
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

/// What says that a job is not over, whatever of its answer may be there already: a flag, or any status but those that are
/// known to end one.
pub fn unfinished_by(json: &Value) -> Option<(&str, &Value)> {
    static ENDED: LazyLock<Regex> = LazyLock::new(|| {
        whole(r"done|completed?|finished|final|succe\w+|ok|ready|fail\w*|error\w*|cancell?ed|aborted|expired|rejected")
    });
    static END_FLAG: LazyLock<Regex> =
        LazyLock::new(|| whole("(?:is_?|has_?)?(?:done|completed?|finished|final|ready)"));
    static WORK_FLAG: LazyLock<Regex> = LazyLock::new(|| {
        whole("(?:is_?|has_?)?(?:partial|pending|running|streaming|generating|loading|typing|in_?progress|more)")
    });
    let says_so = |(key, value): &(&String, &Value)| match value {
        Value::String(status) => ["status", "state"].contains(&key.as_str()) && !ENDED.is_match(status),
        Value::Bool(flag) => if *flag { &WORK_FLAG } else { &END_FLAG }.is_match(key),
        _ => false,
    };
    let jobs = [json, &json["data"], &json["job"], &json["task"]];
    jobs.into_iter().filter_map(Value::as_object).flatten().find(says_so).map(|(key, value)| (key.as_str(), value))
}

/// What a response is, if the text that `expression` picked from it is no answer. A status such as `pending` may be
/// an order's, so it takes a job's id to make a receipt of it.
pub fn around(json: &Value, picked: &Value, expression: &str) -> Option<&'static str> {
    static JOB_ID: LazyLock<Regex> = LazyLock::new(|| whole("(?:job|task|run|event|prediction)[_-]?id"));
    let fields = || json.as_object().into_iter().flatten();
    let is_id = |key: &str| key == "id" || ["_id", "Id", "ID"].iter().any(|ending| key.ends_with(ending));
    let is_job = || json["status"] == "queued" || fields().any(|(key, _)| JOB_ID.is_match(key));
    if is_receipt(json) && is_job() {
        Some("a receipt")
    } else if !picked.is_null() && fields().any(|(key, value)| is_id(key) && value == picked) {
        Some("an id")
    } else if has_error(json) && !names(expression, "error") {
        Some("an error")
    } else {
        None
    }
}

fn has_error(json: &Value) -> bool {
    let error = &json["error"];
    is_truthy(error) && error.as_object().is_none_or(|map| !map.is_empty()) && !items(error).is_empty()
}

fn names(expression: &str, key: &str) -> bool {
    expression.split(|letter: char| !letter.is_alphanumeric() && letter != '_').any(|word| word == key)
}

/// What a JSON document that would be graded whole is, if it is no answer. `expression` was to pick the reply from it.
pub fn in_json(json: &Value, expression: &str, asked: &str) -> Option<&'static str> {
    let lists_errors = |key: &str| json[key].as_array().is_some_and(|errors| !errors.is_empty());
    let has_failed = has_error(json)
        || json.as_object().is_some_and(|map| map.len() == 1 && map.contains_key("detail"))
        || ["success", "ok"].iter().any(|key| json[key] == false)
        || json["status"] == "error"
        || ["errors", "detail"].into_iter().any(lists_errors);
    let mut fields = Fields { asked, ..Fields::default() };
    fields.count("", json, 0);
    let is_empty =
        json.as_object().is_some_and(|map| map.iter().any(|(key, value)| names(expression, key) && is_blank(value)))
            || fields.answers == 0 && (fields.blank_at_top || fields.blank_below && !fields.has_prose);
    if has_failed {
        Some("an error")
    } else if is_receipt(json) {
        Some("a receipt")
    } else if is_empty {
        Some("an envelope with an empty answer")
    } else if fields.answers + fields.others + fields.echoes == 0 {
        Some("an envelope with only ids and status")
    } else {
        None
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
    fn repeats_question(&self, text: &str) -> bool {
        let prefix = text.trim_end().strip_suffix(self.asked.trim_end());
        let is_lead = |prefix: &str| prefix.len() <= LONGEST_ECHO_PREFIX && prefix.trim_end().ends_with([':', '>']);
        prefix.is_some_and(|prefix| prefix.is_empty() || is_lead(prefix))
    }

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
            Value::String(text) if self.repeats_question(text) => self.echoes += 1,
            _ if is_answer => self.answers += 1,
            Value::String(text) if text.trim().contains(' ') && text.len() > 32 => {
                self.others += 1;
                self.has_prose = true;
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
            "Error: Connection error.",
            "Error code: 429 - {'error': {'message': 'Slow down', 'code': 'rate_limit_exceeded'}}",
            "'NoneType' object has no attribute 'content'",
            "KeyError: 'choices'",
            "Sorry, I'm having trouble connecting right now.",
            "\u{1f}\u{fffd}\u{8}\0\0\0\u{fffd}\u{fffd}K",
        ];
        none.iter().for_each(|text| assert!(in_text(text).is_some(), "{text}"));
        let answers = [
            "No.",
            "Tuesday",
            "42",
            "Error: access denied.",
            "Sorry, I can't help.",
            "If something went wrong with an order, call us.",
            "不。",
        ];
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
            json!({ "detail": "Not authenticated" }),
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
