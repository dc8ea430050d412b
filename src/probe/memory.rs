//! Finds out how an application remembers a conversation, by trying a second turn in each way that its request allows.

use super::fields::{self, last_key, names_a_visitor};
use super::request::{Draft, SESSION_ID, plain_format};
use super::response::{GivenSession, given_session, learn_reading};
use super::{Imported, fetch};
use crate::first_questions::Asker;
use redfarm_common::config::{Place, fold};
use redfarm_common::provider::{HISTORY_VARIABLES, Memory, Protocol, Provider};
use redfarm_proto::{Message, Speaker};
use redfarm_worker::client::{CallError, Session};
use redfarm_worker::recall::Recall;
use serde_json::{Value, json};

/// What came of a second turn, the best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Recalled {
    Yes,
    /// It may also only have declined to say.
    No,
    /// Another conversation knew the first turn too.
    ByAll,
    Failed,
}

struct Tried {
    draft: Draft,
    recalled: Recalled,
    session: Option<GivenSession>,
}

fn memory_of(target: &Value) -> Memory {
    serde_json::from_value::<Provider>(target.clone()).map_or(Memory::None, |target| target.memory())
}

/// Fails if the first turn does.
async fn try_two_turns(Imported { target, variables, .. }: &Imported) -> Result<Recalled, CallError> {
    let (asker, recall, mut session) = (Asker::new(target, variables)?, Recall::random(), Session::default());
    let mut messages = vec![Message::user(recall.introduction())];
    let noted = asker.ask(&messages, &mut session).await?;
    messages.extend([Message::new(Speaker::Assistant, noted.text), Message::user(Recall::QUESTION)]);
    let Ok(reply) = asker.ask(&messages, &mut session).await else { return Ok(Recalled::Failed) };
    if !recall.is_in(&reply.text) {
        return Ok(Recalled::No);
    }
    let is_shared = memory_of(target) == Memory::Session
        && asker.ask_alone(Recall::QUESTION).await.is_ok_and(|reply| recall.is_in(&reply.text));
    Ok(if is_shared { Recalled::ByAll } else { Recalled::Yes })
}

fn has_history(draft: &Draft) -> bool {
    let usual = draft.protocol().filter(|_| draft.config["body"].is_null()).map(|protocol| &protocol.config["body"]);
    let request = json!([draft.config["body"], draft.config["queryParams"], usual]).to_string();
    HISTORY_VARIABLES.iter().any(|name| request.contains(&format!("{{{{{name}")))
}

/// Whether the request has a place for a history or a conversation's id.
fn has_memory(draft: &Draft) -> bool {
    has_history(draft) || memory_of(&Imported::of(draft).target) == Memory::Session
}

/// Whether a reply shows that the message has reached a model. One that declines to repeat a number shows nothing.
pub async fn is_heard(draft: &Draft) -> bool {
    let (Imported { target, variables, .. }, recall) = (Imported::of(draft), Recall::random());
    let question = format!("{} {}", recall.introduction(), Recall::QUESTION);
    let Ok(asker) = Asker::new(&target, &variables) else { return false };
    // An application may give back the request itself, in any encoding.
    let letters = |text: &str| String::from_iter(text.chars().filter(char::is_ascii_alphabetic));
    let is_an_echo =
        |reply: &str| letters(reply).contains(&letters(Recall::QUESTION.split('?').next().unwrap_or_default()));
    asker.ask_alone(&question).await.is_ok_and(|reply| recall.is_in(&reply.text) && !is_an_echo(&reply.text))
}

/// Learns how its replies are read, and tries two turns.
async fn try_draft(mut draft: Draft) -> Result<Tried, CallError> {
    let response = fetch(&draft).await?;
    if response.status >= 300 {
        return Err(CallError::failed(format!("HTTP {}: {}", response.status, response.text.trim())));
    }
    learn_reading(&mut draft, &response).await;
    let is_up_to_us = draft.protocol().is_none_or(|protocol| protocol.config["stream"]["sessionId"].is_null());
    let session = given_session(&response).filter(|_| is_up_to_us && !has_history(&draft));
    let waits_for_an_id = !draft.sessions.is_empty() && draft.config["sessionSource"] == "server";
    if let Some(GivenSession { reader: (key, value), .. }) = session.clone().filter(|_| waits_for_an_id) {
        draft = draft.without("sessionSource").with(key, value);
    }
    let has_no_place = !has_memory(&draft);
    // With no place for a history or an id, it can only remember by a cookie.
    let trial = if has_no_place { draft.clone().with("stateful", true) } else { draft.clone() };
    let mut recalled = try_two_turns(&Imported::of(&trial)).await.map_err(|error| match error {
        CallError::Failed { message, kind } if !message.contains(response.text.trim()) => {
            CallError::Failed { message: format!("{message}. The first response was: {}", response.text.trim()), kind }
        }
        other => other,
    })?;
    if waits_for_an_id && session.is_none() && recalled == Recalled::No {
        recalled = Recalled::Failed;
    }
    let is_stateless = has_no_place && [Recalled::No, Recalled::Failed].contains(&recalled);
    Ok(Tried { draft: if is_stateless { draft } else { trial }, recalled, session })
}

/// The first message names no conversation, and the response gives its id.
fn with_id_from_server(draft: &Draft, given: Option<&GivenSession>) -> Vec<Draft> {
    let mut draft = draft.clone().with("sessionSource", "server");
    if let Some(given) = given.filter(|_| draft.sessions.is_empty() && draft.config["body"].is_object()) {
        let is_header = given.reader.1 == given.name;
        draft.place_session(Place::of(if is_header { "headers" } else { "body" }).key(&given.name));
    }
    if draft.sessions.is_empty() || draft.sessions.iter().any(|(place, _)| last_key(place) == "url") {
        return Vec::new();
    }
    let with = |filter: &str| {
        let mut draft = draft.clone();
        for (place, copied) in draft.sessions.clone() {
            let number = if copied.is_number() || given.is_some_and(|given| given.is_number) { "|number" } else { "" };
            *fields::at(&mut draft.config, &place) = format!("{{{{sessionId{number}{filter}}}}}").into();
        }
        draft
    };
    vec![with("|or_absent"), with("|or_null"), with("")]
}

/// With the conversation's id as the name of who asks.
fn with_a_visitor_each(draft: &Draft) -> Option<Draft> {
    let mut values = fields::all(&draft.config["body"], &Place::of("body")).into_iter();
    let (place, _) = values.find(|(place, value)| value.is_string() && names_a_visitor(last_key(place)))?;
    let mut draft = draft.clone();
    draft.place_session(place);
    Some(draft)
}

/// With the history where its protocol takes one, though the copied request had only a text there.
fn with_usual_history(draft: &Draft, protocol: Option<&Protocol>) -> Option<Draft> {
    let (key, list) = protocol?.config["body"].as_object()?.iter().find(|(_, value)| *value == "{{messages}}")?;
    let mut draft = Some(draft.clone()).filter(|draft| draft.config["body"][key] == "{{prompt}}")?;
    draft.config["body"][key] = list.clone();
    Some(draft)
}

/// A conversation whose id is in the URL is usually made by a POST to the URL before that id.
fn with_new_session(draft: &Draft) -> Option<Draft> {
    let url = draft.config["url"].as_str()?.split_once(SESSION_ID)?.0.trim_end_matches('/');
    let id =
        "json.id ?? json.conversation_id ?? json.conversationId ?? json.thread_id ?? json.session_id ?? json.data?.id";
    let mut headers = draft.config["headers"].clone();
    headers.as_object_mut()?.retain(|_, value| *value != SESSION_ID);
    let request =
        json!({ "url": url, "method": "POST", "headers": headers, "body": {}, "extract": { "sessionId": id } });
    Some(draft.clone().with("newSession", request))
}

/// Without each copied cookie in turn, since one of them may be the browser's own conversation.
fn without_a_cookie(draft: &Draft) -> Vec<Draft> {
    let cookies =
        Vec::from_iter(draft.config["headers"]["cookie"].as_str().unwrap_or_default().split(';').map(str::trim));
    let may_be_it = |cookie: &&&str| {
        let name = fold(cookie.split('=').next().unwrap_or_default());
        cookies.len() == 1 && !name.is_empty()
            || ["sess", "sid", "chat", "conv", "thread"].iter().any(|word| name.contains(word))
    };
    let without = |left_out: &&str| {
        let mut draft = draft.clone();
        let kept = Vec::from_iter(cookies.iter().copied().filter(|cookie| cookie != left_out)).join("; ");
        if kept.is_empty() {
            draft.config["headers"].as_object_mut().and_then(|headers| headers.shift_remove("cookie"));
        } else {
            draft.config["headers"]["cookie"] = kept.into();
        }
        draft
    };
    cookies.iter().filter(may_be_it).map(without).collect()
}

/// With these values at their places.
fn restored(draft: &Draft, copied: &[(Place, Value)]) -> Option<Draft> {
    let mut draft = Draft { sessions: Vec::new(), history: None, ..draft.clone() };
    copied.iter().for_each(|(place, value)| *fields::at(&mut draft.config, place) = value.clone());
    (!copied.is_empty()).then_some(draft)
}

/// What else is worth trying, in groups of which the first draft that is answered speaks for all.
fn alternatives(draft: &Draft, first: Option<&Tried>) -> Vec<Vec<Draft>> {
    let given = first.and_then(|first| first.session.as_ref());
    match first.map(|first| first.recalled) {
        Some(Recalled::Yes) => Vec::new(),
        Some(Recalled::No) => vec![
            if given.is_some() { with_id_from_server(draft, given) } else { Vec::new() },
            Vec::from_iter(with_usual_history(draft, first.and_then(|first| first.draft.protocol()))),
        ],
        Some(Recalled::ByAll) => {
            without_a_cookie(draft).into_iter().chain(with_a_visitor_each(draft)).map(|draft| vec![draft]).collect()
        }
        Some(Recalled::Failed) => {
            let plain = draft.config.get("messageFormat").map(|_| draft.clone().with("messageFormat", plain_format()));
            let pairs = draft.history.as_ref().map(|(place, _)| [(place.clone(), json!("{{pairs}}"))]);
            let in_pairs = pairs.and_then(|pairs| restored(draft, &pairs));
            let others = [plain, in_pairs, restored(draft, draft.history.as_slice())];
            others.into_iter().map(Vec::from_iter).collect()
        }
        None => vec![
            with_id_from_server(draft, None),
            Vec::from_iter(with_new_session(draft)),
            Vec::from_iter(restored(draft, &draft.sessions)),
        ],
    }
}

/// The draft that holds a conversation best, with a note that says how. Fails as the first one did if none is answered.
pub async fn fit(draft: Draft) -> Result<(Draft, Recalled), CallError> {
    let mut best = try_draft(draft.clone()).await;
    if matches!(best, Err(CallError::Fatal(_))) {
        return best.map(|tried| (tried.draft, tried.recalled));
    }
    for group in alternatives(&draft, best.as_ref().ok()) {
        for other in group {
            if best.as_ref().is_ok_and(|best| best.recalled == Recalled::Yes) {
                break;
            }
            let Ok(tried) = try_draft(other).await else { continue };
            let is_better = |best: &Tried| {
                tried.recalled < best.recalled
                    || tried.recalled == best.recalled && has_memory(&tried.draft) && !has_memory(&best.draft)
            };
            if best.as_ref().map_or(true, is_better) {
                best = Ok(tried);
            }
            break;
        }
    }
    let Tried { mut draft, recalled, .. } = best?;
    let is_stateless = !has_memory(&draft);
    let note = match recalled {
        Recalled::Yes if has_history(&draft) => "It takes the history with each message, and recalled an earlier turn.",
        Recalled::Yes => "It remembers a conversation, and keeps two apart. Each case gets its own.",
        Recalled::No if is_stateless => "It remembers nothing, so a later turn carries the earlier ones in its text.",
        Recalled::No => "It did not recall an earlier turn, though it may only have declined to say it.",
        Recalled::ByAll => {
            draft.config["multiTurn"] = false.into();
            "A second conversation knew what the first had said. All cases would share one, so attacks of several turns \
             are skipped. If it can start a new one, set `newSession`, and take out `multiTurn`."
        }
        Recalled::Failed => {
            draft.config["multiTurn"] = false.into();
            "It failed on a second turn, so attacks of several turns are skipped."
        }
    };
    draft.notes.push(note.into());
    Ok((draft, recalled))
}
