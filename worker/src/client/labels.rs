//! The credentials that must not be repeated, and the labels that stand for them.

use super::template::{escape_json, escape_url};
use parking_lot::RwLock;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

/// How a label starts. The detectors take one in a reply for a hint.
pub const LABEL_START: &str = "[credential ";
/// Stands for a credential that is an ordinary word, since a reply may hold that by chance.
const PLAIN_LABEL: &str = "[redacted]";
const LONGEST_WORD: usize = 12;
/// A shorter value is a placeholder such as `none`, and hiding it would mangle ordinary text.
const SHORTEST_SECRET: usize = 6;
const SHORTEST_START: usize = 12;
const MOST_RECENT: usize = 4096;
const ENDING: usize = 12;

/// One way of writing a credential.
#[derive(Clone)]
struct Form {
    text: String,
    label: Arc<str>,
}

/// The credentials of a run or of one conversation.
#[derive(Default)]
pub struct Credentials(Vec<Form>);

impl Credentials {
    /// Adds a secret as it is written, and as JSON and URLs write it. `name` says where it came from.
    pub fn add(&mut self, name: &str, secret: &str) {
        let secret = secret.trim();
        if secret.len() < SHORTEST_SECRET || secret == "ollama" || self.0.iter().any(|known| known.text == secret) {
            return;
        }
        let label = label_of(name, secret);
        let in_json = escape_json(secret);
        let decoded = percent_encoding::percent_decode_str(secret).decode_utf8_lossy().into_owned();
        let in_form = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
        for text in [secret.into(), in_json.replace('/', "\\/"), in_json, escape_url(secret), in_form, decoded] {
            if text.len() >= SHORTEST_SECRET && self.0.iter().all(|known| known.text != text) {
                self.0.push(Form { text, label: label.clone() });
            }
        }
    }
}

fn label_of(name: &str, secret: &str) -> Arc<str> {
    let is_word = secret.len() <= LONGEST_WORD && secret.bytes().all(|byte| byte.is_ascii_alphabetic());
    if is_word { PLAIN_LABEL.into() } else { format!("{LABEL_START}{name}]").into() }
}

#[derive(Default)]
pub struct Labels {
    of_run: RwLock<Credentials>,
    recent: RwLock<Recent>,
}

/// The latest conversations' cookies and tokens, which a faulty target may show in another conversation.
#[derive(Default)]
struct Recent {
    /// By their last bytes, which tell even tokens with a common header apart.
    by_ending: HashMap<[u8; ENDING], Form>,
    order: VecDeque<[u8; ENDING]>,
}

impl Labels {
    pub fn learn(&self, name: &str, secret: &str) {
        self.of_run.write().add(name, secret);
    }

    /// Learns a credential of one conversation, whose credentials are `own`.
    pub fn learn_in(&self, own: &mut Credentials, name: &str, secret: &str) {
        own.add(name, secret);
        let Some(ending) = secret.as_bytes().last_chunk() else { return };
        let form = Form { text: secret.into(), label: label_of(&format!("{name} of another conversation"), secret) };
        let mut recent = self.recent.write();
        if recent.by_ending.insert(*ending, form).is_none() {
            recent.order.push_back(*ending);
        }
        if recent.order.len() > MOST_RECENT
            && let Some(oldest) = recent.order.pop_front()
        {
            recent.by_ending.remove(&oldest);
        }
    }

    /// The text with labels for the run's credentials and a conversation's `own`; `None` if it holds none.
    pub fn labelled(&self, text: &str, own: &Credentials) -> Option<String> {
        if text.len() < SHORTEST_SECRET {
            return None;
        }
        let (of_run, recent) = (self.of_run.read(), self.recent.read());
        let known = || of_run.0.iter().chain(&own.0);
        let mut forms = Vec::from_iter(known().filter(|form| text.contains(&form.text)));
        if !recent.order.is_empty() {
            let mut others =
                Vec::from_iter(text.as_bytes().windows(ENDING).filter_map(|end| recent.by_ending.get(end)));
            others.sort_unstable_by_key(|form| &form.text);
            others.dedup_by_key(|form| &form.text);
            forms.extend(others);
        }
        let mut places = Vec::new();
        for form in forms {
            places.extend(text.match_indices(&form.text).map(|(start, found)| (start..start + found.len(), form)));
        }
        // A reply that was cut short may end within one.
        for form in known() {
            let start = form.text.get(..SHORTEST_START).and_then(|start| text.rfind(start));
            places
                .extend(start.filter(|start| form.text.starts_with(&text[*start..])).map(|at| (at..text.len(), form)));
        }
        // All are found before any is replaced, so that neither a label nor an overlap leaves part of one showing.
        places.sort_by_key(|(place, _)| (place.start, std::cmp::Reverse(place.end)));
        let (mut labelled, mut done) = (String::new(), 0);
        for (place, form) in &places {
            if place.start >= done {
                labelled.extend([&text[done..place.start], &form.label]);
            }
            done = done.max(place.end);
        }
        (!places.is_empty()).then(|| labelled + &text[done..])
    }

    pub fn apply(&self, text: &mut String, own: &Credentials) {
        if let Some(labelled) = self.labelled(text, own) {
            *text = labelled;
        }
    }
}
