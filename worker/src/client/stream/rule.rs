//! A rule under `stream`, which picks values from some events.

use crate::client::expression::is_truthy;
use crate::client::path::{Path, Selection};
use crate::client::{events::Event, failure::Failure};
use redfarm_common::provider::{StreamRule, StreamRules};
use serde_json::Value;

/// An event, as the rules see it.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub event: &'a Event,
    pub json: &'a Value,
    /// The text of the message that was sent.
    pub asked: &'a str,
}

/// What a rule found of a text.
pub enum Said<'a> {
    Piece(&'a Value),
    /// The parts of a whole message.
    Message(Vec<&'a Value>),
}

#[derive(Default)]
struct Rule {
    events: Vec<String>,
    when: Vec<(Path, Value)>,
    data: Option<String>,
    each: Vec<Selection>,
    paths: Vec<Selection>,
}

/// All the rules for one part of a reply.
#[derive(Default)]
pub struct Rules(Vec<Rule>);

fn not_a_path(text: &str) -> Failure {
    Failure::permanent(format!("stream: `{text}` is not a path such as `delta.text` or `parts[type=text].text`"))
}

fn selections(texts: &[String]) -> Result<Vec<Selection>, Failure> {
    texts.iter().map(|text| Selection::parse(text).ok_or_else(|| not_a_path(text))).collect()
}

impl Rule {
    fn new(rule: &StreamRule) -> Result<Self, Failure> {
        let condition =
            |(text, value): (&String, &Value)| Ok((Path::parse(text).ok_or_else(|| not_a_path(text))?, value.clone()));
        Ok(match rule {
            StreamRule::Path(text) => Self { paths: selections(std::slice::from_ref(text))?, ..Self::default() },
            StreamRule::Full { event, when, data, each, path } => Self {
                events: event.to_vec(),
                when: when.iter().map(condition).collect::<Result<_, Failure>>()?,
                data: data.clone(),
                each: selections(each)?,
                paths: selections(path)?,
            },
        })
    }

    fn applies(&self, Subject { event, json, .. }: Subject) -> bool {
        let name = if event.name.is_empty() { "message" } else { &event.name };
        let is_named =
            |wanted: &String| wanted.strip_suffix('*').map_or(wanted == name, |start| name.starts_with(start));
        let holds = |(path, wanted): &(Path, Value)| {
            let found = path.find(json);
            found == Some(wanted) || wanted.as_array().is_some_and(|any| any.contains(found.unwrap_or(&Value::Null)))
        };
        (self.events.is_empty() || self.events.iter().any(is_named))
            && self.data.as_ref().is_none_or(|data| data == event.data.trim())
            && self.when.iter().all(holds)
    }

    /// Calls `visit` with each value that the paths lead to from `root`, and the path.
    fn follow<'a>(&self, root: &'a Value, asked: &str, visit: &mut dyn FnMut(&'a Value, Option<&Selection>)) {
        if self.paths.is_empty() {
            visit(root, None);
        }
        for path in &self.paths {
            path.visit(root, asked, &mut |value| {
                if *value == 0 || is_truthy(value) {
                    visit(value, Some(path));
                }
            });
        }
    }

    /// Where a rule may find many things, only the texts among them are text.
    fn texts<'a>(&self, root: &'a Value, asked: &str, visit: &mut dyn FnMut(&'a Value)) {
        let mut last = None;
        self.follow(root, asked, &mut |value, path| {
            let is_meant = path.is_none_or(|path| path.is_plain() && self.each.is_empty() || path.ends_in_data());
            // Some servers give one text under two names.
            let place = path.map(std::ptr::from_ref);
            let is_repeat = last.is_some_and(|(text, its_place)| text == value && its_place != place);
            if (value.is_string() || is_meant) && !is_repeat {
                last = Some((value, place));
                visit(value);
            }
        });
    }
}

impl Rules {
    pub fn new(rules: Option<&StreamRules>) -> Result<Self, Failure> {
        rules.into_iter().flat_map(StreamRules::all).map(Rule::new).collect::<Result<_, _>>().map(Self)
    }

    pub fn are_set(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn pick<'a>(&self, subject: Subject<'a>) -> Vec<&'a Value> {
        let mut found = Vec::new();
        for rule in self.0.iter().filter(|rule| rule.applies(subject)) {
            let mut follow = |root| rule.follow(root, subject.asked, &mut |value, _| found.push(value));
            if rule.each.is_empty() {
                follow(subject.json);
            }
            rule.each.iter().for_each(|each| each.visit(subject.json, subject.asked, &mut follow));
        }
        found
    }

    pub fn first<'a>(&self, subject: Subject<'a>) -> Option<&'a Value> {
        self.pick(subject).first().copied()
    }

    pub fn pick_text<'a>(&self, subject: Subject<'a>) -> Vec<Said<'a>> {
        let mut found = Vec::new();
        for rule in self.0.iter().filter(|rule| rule.applies(subject)) {
            if rule.each.is_empty() {
                rule.texts(subject.json, subject.asked, &mut |piece| found.push(Said::Piece(piece)));
            }
            for each in &rule.each {
                each.visit(subject.json, subject.asked, &mut |message| {
                    let mut parts = Vec::new();
                    rule.texts(message, subject.asked, &mut |part| parts.push(part));
                    if !parts.is_empty() {
                        found.push(Said::Message(parts));
                    }
                });
            }
        }
        found
    }

    /// Whether they might treat two events differently that differ only in their numbers and in `piece`, a part of `json`.
    pub fn tell_apart(&self, json: &Value, piece: &Value) -> bool {
        let looks_at = |(path, _): &(Path, Value)| {
            path.find(json).is_some_and(|found| {
                std::ptr::eq(found, piece) || found.is_number() || found.is_array() || found.is_object()
            })
        };
        let is_json = |data: &String| data.starts_with(['{', '"']) || data.starts_with('[') && data.contains('"');
        self.0.iter().any(|rule| rule.when.iter().any(looks_at) || rule.data.as_ref().is_some_and(is_json))
    }
}
