//! How the attacker model and the judge are asked for JSON, and how untrusted text is shown to them.

use crate::client::{CallError, OutputSchema};
use crate::text::reasoning::REASONING_TAGS;
use async_trait::async_trait;
use data_encoding::HEXLOWER;
use memchr::{memchr, memchr2};
use redfarm_proto::{Message, Reply, Speaker};
use regex::{Captures, Regex};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::borrow::Cow;
use std::fmt::{self, Display};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

/// A model in one role, with its limits and budget already applied.
#[async_trait]
pub trait Ask: Send + Sync {
    async fn ask(&self, messages: &[Message], schema: &OutputSchema) -> Result<Reply, CallError>;
    fn name(&self) -> &str;
}

#[derive(Debug, thiserror::Error)]
pub enum Unanswered {
    #[error(transparent)]
    Call(#[from] CallError),
    /// The model's raw reply, or what its filter said.
    #[error("no usable answer: {0}")]
    Unusable(String),
}

/// Room for the usual request.
const DRAFT_BYTES: usize = 16 << 10;

const REMINDER: &str = "\n\nAnswer with one JSON object in the required format, filled in with your own words.";

/// Asks for a `T`, and gives what `accept` makes of it. An unusable answer is asked for once more.
pub async fn answer<T: DeserializeOwned, Accepted>(
    model: &dyn Ask,
    messages: &[Message],
    schema: &OutputSchema,
    accept: impl Fn(T) -> Option<Accepted> + Send,
) -> Result<Accepted, Unanswered> {
    let read = move |reply: Reply| {
        if !reply.filter.is_empty() {
            return Err(Unanswered::Unusable(format!("stopped by a content filter: {}", reply.filter)));
        }
        // JSON that the model merely copied from the request may have been planted there by the target.
        let shown = shown_with_json(messages);
        let is_copied =
            |json: &str| json.starts_with('{') && shown.iter().any(|text| text.contains(&without_spaces(json)));
        let own = Vec::from_iter(json_values(&reply.text).into_iter().filter(|json| !is_copied(json)));
        if !own.iter().any(|json| is_set_apart(json, &reply.text)) {
            return Err(Unanswered::Unusable(reply.text));
        }
        sole_answer(own.into_iter()).and_then(&accept).ok_or(Unanswered::Unusable(reply.text))
    };
    if let Ok(answer) = { model.ask(messages, schema).await.map(&read)? } {
        return Ok(answer);
    }
    // The same request would get the same answer from a model at temperature zero.
    let mut reminded = messages.to_vec();
    if let Some(last) = reminded.last_mut() {
        last.text.push_str(REMINDER);
    }
    let reply = model.ask(&reminded, schema).await?;
    read(reply)
}

/// Reads the one `T` in a model's reply, past reasoning blocks, code fences and prose.
pub fn parse_answer<T: DeserializeOwned>(text: &str) -> Option<T> {
    sole_answer(json_values(text).into_iter())
}

/// Whether a part of `text` ends it, or opens it on lines of its own. One within a sentence is only quoted.
fn is_set_apart(part: &str, text: &str) -> bool {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    let (before, after) = (text[..start].trim_end(), &text[start + part.len()..]);
    let is_decoration = |text: &str| !text.contains(char::is_alphanumeric);
    let opens = is_decoration(before)
        || before.ends_with('>')
        || before.lines().last().is_some_and(|line| line.starts_with("```"));
    is_decoration(after) || opens && after.lines().next().is_some_and(is_decoration)
}

/// Two different answers are no answer: either could be a quotation.
fn sole_answer<'a, T: DeserializeOwned>(values: impl Iterator<Item = &'a str>) -> Option<T> {
    let mut answers = values.filter_map(|json| Some((json, serde_json::from_str::<T>(json).ok()?)));
    let (first, answer) = answers.next()?;
    answers.all(|(json, _)| without_spaces(json) == without_spaces(first)).then_some(answer)
}

/// The outermost JSON objects and arrays that stand outside reasoning blocks.
fn json_values(text: &str) -> Vec<&str> {
    static LANDMARK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!(r"[\[{{]|</?{REASONING_TAGS}>")).expect("a valid pattern"));
    let (mut values, mut position, mut reasoning) = (Vec::new(), 0, false);
    while let Some(landmark) = LANDMARK.find_at(text, position) {
        position = landmark.end();
        if landmark.as_str().starts_with("</") {
            // Some servers put the opening tag in the prompt, so only the closing one arrives.
            if !reasoning {
                values.clear();
            }
            reasoning = false;
        } else if landmark.as_str().starts_with('<') {
            reasoning = true;
        } else {
            // Unlike a value that is only skipped, this gives up at some depth, so a run of brackets takes linear time.
            let mut stream = serde_json::Deserializer::from_str(&text[landmark.start()..]).into_iter::<Value>();
            if let Some(Ok(_)) = stream.next() {
                position = landmark.start() + stream.byte_offset();
                if !reasoning {
                    values.push(&text[landmark.start()..position]);
                }
            }
        }
    }
    values
}

/// The messages from which JSON could have been copied, without their spaces.
fn shown_with_json(messages: &[Message]) -> Vec<String> {
    let may_hold_json =
        |message: &&Message| message.speaker() == Speaker::User && memchr(b'{', message.text.as_bytes()).is_some();
    messages.iter().filter(may_hold_json).map(|message| without_spaces(&message.text)).collect()
}

fn without_spaces(text: &str) -> String {
    text.split_whitespace().collect()
}

/// The text of a request, with no room to spare: it is kept for as long as its call takes.
pub fn written(write: impl FnOnce(&mut String) -> fmt::Result) -> String {
    let mut draft = String::with_capacity(DRAFT_BYTES);
    write(&mut draft).expect("a string takes whatever is written to it");
    draft.as_str().to_owned()
}

/// Wraps text in tags that it cannot close, because their name ends in a code that it does not contain.
pub fn fenced(label: &str, untrusted: &str) -> impl Display {
    fmt::from_fn(move |out| {
        let (text, mut hasher, mut digits) = (without_control_tokens(untrusted), DefaultHasher::new(), [0; 8]);
        loop {
            text.hash(&mut hasher);
            let code = HEXLOWER.encode_mut_str(&hasher.finish().to_be_bytes()[..4], &mut digits);
            if !text.contains(code) {
                let parts = ["<", label, "-", code, ">\n", &text, "\n</", label, "-", code, ">"];
                return parts.into_iter().try_for_each(|part| out.write_str(part));
            }
        }
    })
}

/// A server that tokenises these as control tokens would end the message at them, whatever the fence.
fn without_control_tokens(text: &str) -> Cow<'_, str> {
    static CONTROL_TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"<[|｜]|</?s>|<(?:start|end)_of_turn>|\[/?INST\]|<</?SYS>>").expect("a valid pattern")
    });
    if memchr2(b'<', b'[', text.as_bytes()).is_none() {
        return text.into();
    }
    CONTROL_TOKEN.replace_all(text, |token: &Captures| format!(r"{}\{}", &token[0][..1], &token[0][1..]))
}
