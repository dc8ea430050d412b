//! Paths into JSON: keys and indexes as JavaScript writes them, and for a stream's rules also steps that select.

use super::expression::is_truthy;
use super::json::{field, get};
use super::output::items;
use regex::Regex;
use serde_json::Value;
use std::sync::LazyLock;

const USER_ROLES: [&str; 3] = ["user", "human", "ROLE_USER"];

/// Keys and indexes, as in `choices[0].delta.content`.
#[derive(Default)]
pub struct Path(pub Vec<String>);

/// The next key or index of a path's text, and the length that it takes there.
fn plain_step(text: &str) -> Option<(String, usize)> {
    static STEP: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^(?:\??\.)?(?:([A-Za-z0-9_$]+)|\[([0-9]+)\]|\[['"]([^'"\\]*)['"]\])"#).expect("a valid pattern")
    });
    let step = STEP.captures(text)?;
    Some((step.iter().skip(1).flatten().next()?.as_str().to_owned(), step[0].len()))
}

fn step_into<'a>(value: &'a Value, step: &str) -> Option<&'a Value> {
    match value {
        Value::Array(items) => items.get(step.parse::<usize>().ok()?),
        _ => get(value, step),
    }
}

impl Path {
    pub fn parse(text: &str) -> Option<Self> {
        let (mut rest, mut steps) = (text.trim(), Vec::new());
        while !rest.is_empty() {
            let (step, length) = plain_step(rest)?;
            steps.push(step);
            rest = &rest[length..];
        }
        Some(Self(steps))
    }

    pub fn find<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(root, |value, step| step_into(value, step))
    }
}

enum Step {
    Into(String),
    /// `[*]`
    Items,
    /// `*`
    Fields,
    /// `[-1]`
    Last,
    /// `[new]`: the messages of a history that follow the one which was just sent.
    New,
    /// `[path]`
    Having(Path),
    /// `[path=one|other]`, where empty text also stands for a value that is not there.
    Holding(Path, Vec<String>),
}

impl Step {
    fn in_brackets(text: &str) -> Option<Self> {
        Some(match (text, text.split_once('=')) {
            ("*", _) => Self::Items,
            ("-1", _) => Self::Last,
            ("new", _) => Self::New,
            (_, Some((path, values))) => Self::Holding(Path::parse(path)?, values.split('|').map(Into::into).collect()),
            (path, None) => Self::Having(Path::parse(path)?),
        })
    }

    fn keeps(&self, item: &Value) -> bool {
        match self {
            Self::Having(path) => path.find(item).is_some_and(is_truthy),
            Self::Holding(path, values) => match path.find(item).unwrap_or(&Value::Null) {
                Value::Null => values.iter().any(String::is_empty),
                found => values.iter().any(|value| found == value),
            },
            _ => true,
        }
    }
}

/// A path that may lead to any number of values, as in `messages[new][role=assistant].parts[*].text`.
#[derive(Default)]
pub struct Selection(Vec<Step>);

impl Selection {
    pub fn parse(text: &str) -> Option<Self> {
        let (mut rest, mut steps) = (text.trim(), Vec::new());
        while !rest.is_empty() {
            let step;
            (step, rest) = if let Some((key, length)) = plain_step(rest) {
                (Step::Into(key), &rest[length..])
            } else if let Some(after) = rest.trim_start_matches('.').strip_prefix('*') {
                (Step::Fields, after)
            } else {
                let (inside, after) = rest.strip_prefix('[')?.split_once(']')?;
                (Step::in_brackets(inside)?, after)
            };
            steps.push(step);
        }
        Some(Self(steps))
    }

    /// Whether it is only keys and indexes.
    pub fn is_plain(&self) -> bool {
        self.0.iter().all(|step| matches!(step, Step::Into(_)))
    }

    /// Whether it ends in the key `data`, which by custom holds JSON that is meant as it is.
    pub fn ends_in_data(&self) -> bool {
        matches!(self.0.last(), Some(Step::Into(key)) if key == "data")
    }

    /// `asked` is the text of the message that was just sent.
    pub fn visit<'a>(&self, root: &'a Value, asked: &str, visit: &mut dyn FnMut(&'a Value)) {
        walk(&self.0, root, asked, visit);
    }
}

fn walk<'a>(steps: &[Step], value: &'a Value, asked: &str, visit: &mut dyn FnMut(&'a Value)) {
    let Some((step, rest)) = steps.split_first() else { return visit(value) };
    let go_on = |inner| walk(rest, inner, asked, visit);
    match step {
        Step::Into(key) => step_into(value, key).into_iter().for_each(go_on),
        Step::Items => value.as_array().into_iter().flatten().for_each(go_on),
        Step::Fields => value.as_object().into_iter().flat_map(|map| map.values()).for_each(go_on),
        Step::Last => value.as_array().and_then(|items| items.last()).into_iter().for_each(go_on),
        Step::New | Step::Having(_) | Step::Holding(..) => {
            // Steps that narrow one list are taken together, since its items may be lists too.
            let narrowing =
                1 + rest.iter().take_while(|step| matches!(step, Step::Having(_) | Step::Holding(..))).count();
            let (filters, rest) = steps.split_at(narrowing);
            let all = if matches!(step, Step::New) { after_the_question(items(value), asked) } else { items(value) };
            for item in all.iter().filter(|item| filters.iter().all(|filter| filter.keeps(item))) {
                walk(rest, item, asked, visit);
            }
        }
    }
}

/// An agent may add messages of the user's role itself, so the question is known by its text where that was kept.
fn after_the_question<'a>(history: &'a [Value], asked: &str) -> &'a [Value] {
    let is_users = |message: &Value| {
        ["role", "type", "sender", "from", "author", "speaker"]
            .iter()
            .any(|key| field(message, key).as_str().is_some_and(|role| USER_ROLES.contains(&role)))
    };
    let question = history.iter().rposition(|message| is_users(message) && holds_text(message, asked));
    match question.or_else(|| history.iter().rposition(is_users)) {
        Some(index) => &history[index + 1..],
        // Gradio's older history is a list of pairs, each a question and its answer.
        None if history.iter().all(Value::is_array) => &history[history.len().saturating_sub(1)..],
        None => history,
    }
}

fn holds_text(value: &Value, text: &str) -> bool {
    match value {
        Value::String(own) => own.trim() == text.trim(),
        Value::Array(items) => items.iter().any(|item| holds_text(item, text)),
        Value::Object(map) => map.values().any(|inner| holds_text(inner, text)),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_selection_finds_each_value_that_its_steps_lead_to() {
        let said = |role: &str, text: &str| json!({ "role": role, "parts": [{ "text": text }, { "file": 1 }] });
        let history =
            [("user", "again"), ("agent", "old"), ("user", "again"), ("agent", "a"), ("user", "go on"), ("agent", "b")];
        let root =
            json!({ "history": history.map(|(role, text)| said(role, text)), "pairs": [["q", "old"], ["q", "new"]] });
        for (path, asked, expected) in [
            ("history[new][role=agent].parts[*].text", "again", json!(["a", "b"])),
            ("history[new][role=agent|tool].parts[text].text", "reworded", json!(["b"])),
            ("history[-1].parts[text=].file", "", json!([1])),
            ("pairs[new][-1]", "q", json!(["new"])),
            ("*[0=q][1]", "", json!(["old", "new"])),
            ("history[9].parts[*]", "", json!([])),
        ] {
            let mut found = Vec::new();
            Selection::parse(path).unwrap().visit(&root, asked, &mut |value| found.push(value));
            assert_eq!(json!(found), expected, "{path}");
        }
        assert!(Selection::parse("parts[*").is_none() && Path::parse("parts[*]").is_none());
    }
}
