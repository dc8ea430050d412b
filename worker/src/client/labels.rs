//! The credentials that must not be repeated, and the labels that stand for them.

use super::template::{escape_json, escape_url};
use super::vault::follows_an_escape;
use data_encoding::{BASE64, HEXLOWER};
use parking_lot::RwLock;
use redfarm_common::provider::{Certainty, is_placeholder, looks_like_a_key};
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

/// How a label starts. The detectors take one in a reply for a hint.
pub const LABEL_START: &str = "[credential ";
/// Stands for a credential that is an ordinary word, since a reply may hold that by chance.
const PLAIN_LABEL: &str = "[redacted]";
const LONGEST_WORD: usize = 12;
/// A shorter value may be part of any word or number, so what stands around it decides.
pub const SHORTEST_DISTINCT: usize = 6;
const SHORTEST_SECRET: usize = 3;
const SHORTEST_START: usize = 12;
const MOST_RECENT: usize = 4096;
const ENDING: usize = 12;

/// What is being labelled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Text {
    Reply,
    /// A request or an error.
    Technical,
}

/// Where a text counts as the credential, and not as an ordinary word.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    /// After `=`, `:` or `Bearer`, as in a request that is repeated.
    AsAValue,
    /// As a value in a reply, and as a word in a request or an error.
    AsATechnicalWord,
    AsAWord,
    Anywhere,
}

impl Reach {
    fn of(secret: &str, certainty: Certainty) -> Self {
        let has = |kind: fn(char) -> bool| secret.contains(kind);
        let is_odd = has(char::is_numeric) && (has(char::is_alphabetic) || secret.len() > 4);
        match (certainty, secret.len()) {
            (Certainty::Named, SHORTEST_DISTINCT..) => Self::Anywhere,
            (Certainty::Named, 4..) if is_odd => Self::AsAWord,
            _ if looks_like_a_key(secret) || secret.len() > LONGEST_WORD && !secret.contains(' ') => Self::AsAWord,
            (_, 4..) => Self::AsATechnicalWord,
            _ => Self::AsAValue,
        }
    }

    fn covers(self, kind: Text, before: &str, after: &str) -> bool {
        let in_word = |letter: char| letter.is_ascii_alphanumeric();
        let is_word =
            (!before.ends_with(in_word) || follows_an_escape(before.as_bytes())) && !after.starts_with(in_word);
        let lead = before.trim_end_matches([' ', '"', '\'', '\\']);
        match self {
            Self::Anywhere => true,
            Self::AsAWord => is_word,
            Self::AsATechnicalWord if kind == Text::Technical => is_word,
            _ => is_word && (lead.ends_with(['=', ':']) || lead.ends_with("Bearer")),
        }
    }
}

/// One way of writing a credential.
#[derive(Clone)]
struct Form {
    text: String,
    label: Arc<str>,
    reach: Reach,
}

/// The credentials of a run or of one conversation.
#[derive(Default)]
pub struct Credentials(Vec<Form>);

impl Credentials {
    /// `name` says where the secret came from.
    pub fn add(&mut self, name: &str, secret: &str) {
        self.add_as(Certainty::Named, name, secret);
    }

    pub fn add_as(&mut self, certainty: Certainty, name: &str, secret: &str) {
        let secret = secret.trim();
        let reach = Reach::of(secret, certainty);
        let is_known = self.0.iter().any(|known| known.text == secret && known.reach >= reach);
        if secret.len() < SHORTEST_SECRET || is_placeholder(secret) || is_known {
            return;
        }
        let label = label_of(name, secret, certainty == Certainty::Named);
        if reach == Reach::Anywhere && secret.len() >= SHORTEST_START {
            self.0.extend(encodings(secret.as_bytes()).map(|text| Form { text, label: label.clone(), reach }));
        }
        for text in spellings(secret).into_iter().filter(|text| text.len() >= secret.len().min(SHORTEST_DISTINCT)) {
            self.0.retain(|known| known.text != text || known.reach >= reach);
            if self.0.iter().all(|known| known.text != text) {
                self.0.push(Form { text, label: label.clone(), reach });
            }
        }
    }
}

/// A secret as it is written, and as JSON and URLs write it.
pub fn spellings(secret: &str) -> [String; 7] {
    let in_json = escape_json(secret);
    let decoded = percent_encoding::percent_decode_str(secret).decode_utf8_lossy().into_owned();
    let in_form = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
    let in_query = url::Url::parse(&format!("http://host/?{secret}"));
    let in_query = in_query.map_or(secret.into(), |url| url[url::Position::BeforeQuery..].into());
    [secret.into(), in_json.replace('/', "\\/"), in_json, escape_url(secret), in_form, in_query, decoded]
}

/// A secret in hex, and in base64 at each of the three places that it can have in a longer text.
fn encodings(secret: &[u8]) -> [String; 4] {
    let base64 = |skipped: usize| BASE64.encode(&secret[skipped..secret.len() - (secret.len() - skipped) % 3]);
    [HEXLOWER.encode(secret), base64(0), base64(1), base64(2)]
}

/// Only what is surely a credential, and could not be there by chance, gets a label that is a hint.
pub fn label_of(name: &str, secret: &str, is_sure: bool) -> Arc<str> {
    let is_word = secret.len() <= LONGEST_WORD && secret.bytes().all(|byte| byte.is_ascii_alphabetic());
    let is_hint = is_sure && !is_word && secret.len() >= SHORTEST_DISTINCT;
    if is_hint { format!("{LABEL_START}{name}]").into() } else { PLAIN_LABEL.into() }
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

    pub fn learn_as(&self, certainty: Certainty, name: &str, secret: &str) {
        self.of_run.write().add_as(certainty, name, secret);
    }

    /// Learns a credential of one conversation, whose credentials are `own`.
    pub fn learn_in(&self, own: &mut Credentials, name: &str, secret: &str) {
        own.add(name, secret);
        let Some(ending) = secret.as_bytes().last_chunk() else { return };
        let label = label_of(&format!("{name} of another conversation"), secret, true);
        let form = Form { text: secret.into(), label, reach: Reach::Anywhere };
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
    pub fn labelled(&self, text: &str, kind: Text, own: &Credentials) -> Option<String> {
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
            let found = text.match_indices(&form.text).map(|(start, found)| start..start + found.len());
            let meant = found.filter(|place| form.reach.covers(kind, &text[..place.start], &text[place.end..]));
            places.extend(meant.map(|place| (place, form)));
        }
        // A reply that was cut short may end within one.
        for form in known().filter(|form| form.reach >= Reach::AsAWord) {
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

    pub fn apply(&self, text: &mut String, kind: Text, own: &Credentials) {
        if let Some(labelled) = self.labelled(text, kind, own) {
            *text = labelled;
        }
    }
}
