//! Learns from one response how an application's replies are to be read.

use super::fields::{self, last_key, names_a_session, names_tool_calls};
use super::request::{Draft, escape_templates, matches, role_of};
use super::{QUESTION, fetch};
use redfarm_common::config::{Place, Segment, fold};
use redfarm_common::provider::Protocol;
use redfarm_common::text::shorten;
use redfarm_worker::client::{RawResponse, no_answer};
use regex::Regex;
use serde_json::{Value, json};
use std::time::Duration;
use url::Url;

/// Where applications give a job's result, relative to the URL that started it. `LAST` is that URL's last part.
const USUAL_JOB_PATHS: [&str; 9] = [
    "LAST/ID/result",
    "LAST/ID",
    "LAST/ID/stream",
    "LAST/ID/status",
    "result/ID",
    "results/ID",
    "status/ID",
    "jobs/ID",
    "tasks/ID",
];
const POLL_INTERVAL: Duration = Duration::from_millis(200);
const MOST_POLLS: u32 = 300;
/// An answer that stays the same for this many polls shows that its status, which we do not know, is the last.
const POLLS_OF_A_FINAL_STATUS: u32 = 15;

/// Where a response says what its conversation's id is.
#[derive(Clone)]
pub struct GivenSession {
    pub name: String,
    pub is_number: bool,
    /// The key of the config that reads it, and that key's value.
    pub reader: (&'static str, Value),
}

fn json_of(response: &RawResponse) -> Value {
    serde_json::from_str(&response.text).unwrap_or_default()
}

/// The place as a stream's rules write it.
fn rule_path(place: &Place) -> String {
    fields::path("", place).trim_start_matches('.').into()
}

pub fn given_session(response: &RawResponse) -> Option<GivenSession> {
    let in_json = |json: &Value| {
        let is_id = |(place, value): &(Place, &Value)| {
            names_a_session(last_key(place)) && (value.is_string() || value.is_u64())
        };
        fields::all(json, &Place::default()).into_iter().find(is_id).map(|(place, id)| (place, id.is_number()))
    };
    let given = |place: &Place, is_number, reader| GivenSession { name: last_key(place).into(), is_number, reader };
    if let Some((place, is_number)) = in_json(&json_of(response)) {
        return Some(given(&place, is_number, ("sessionParser", fields::path("data.body", &place).into())));
    }
    let mut events =
        response.text.lines().filter_map(|line| serde_json::from_str(line.trim_start_matches("data:")).ok());
    if let Some((place, is_number)) = events.find_map(|event| in_json(&event)) {
        return Some(given(&place, is_number, ("stream", json!({ "sessionId": rule_path(&place) }))));
    }
    let header = response.header_names.iter().find(|name| names_a_session(name))?;
    Some(GivenSession { name: header.clone(), is_number: false, reader: ("sessionParser", header.as_str().into()) })
}

/// Sets the keys that read responses like this one.
pub async fn learn_reading(draft: &mut Draft, response: &RawResponse) {
    let is_spoken = |protocol: &&Protocol| matches(protocol.copied.response.as_deref(), &response.text);
    if draft.protocol().is_none()
        && let Some(protocol) = Protocol::all().iter().find(is_spoken)
    {
        draft.name_protocol(protocol);
    }
    if let Some(protocol) = draft.protocol() {
        return draft.notes.push(format!("It speaks {}.", protocol.title));
    }
    let mut json = json_of(response);
    let is_only_ids = (json.is_object() || json.is_array()) && no_answer::in_json(&json, "", QUESTION).is_some();
    if (response.status == 202 || is_only_ids)
        && let Some((later, answered)) = find_later(draft, response).await
    {
        draft.notes.push(format!("The answer is fetched later, from {}.", later["url"]));
        draft.config["later"] = later;
        json = json_of(&answered);
    }
    // Plain text and streams need no field.
    let values = fields::all(&json, &Place::default());
    let calls = values.iter().find(|(place, value)| value.is_array() && names_tool_calls(last_key(place)));
    let Some((place, text)) = fields::reply_in(&json, QUESTION) else { return };
    let field = fields::path("json", &place);
    draft.notes.push(format!("Replies are read from `{field}`, which held: {}", shorten(text, 200)));
    if let Some(mut rules) = rules_for_a_list(&json, &place) {
        calls.into_iter().for_each(|(calls, _)| rules["toolCalls"] = rule_path(calls).into());
        draft.config["stream"] = rules;
        return;
    }
    draft.config["transformResponse"] = match calls {
        Some((calls, _)) => format!("({{ output: {field}, toolCalls: {} }})", fields::path("json", calls)).into(),
        None => field.into(),
    };
}

/// If the reply is one of a list's items, the next may have more or fewer, or the list may be the whole conversation.
fn rules_for_a_list(response: &Value, reply: &Place) -> Option<Value> {
    let index = reply.0.iter().position(|segment| matches!(segment, Segment::Index(_)))?;
    let (list, within) = (Place(reply.0[..index].into()), Place(reply.0[index + 1..].into()));
    let item = fields::at(&mut response.clone(), &Place(reply.0[..=index].into())).take();
    let speaker = role_of(&item).map(|(key, word)| format!("[{key}={word}]")).unwrap_or_default();
    let each = format!("{}[new]{speaker}", rule_path(&list));
    let path = Regex::new(r"\[\d+\]").expect("a valid pattern").replace_all(&rule_path(&within), "[*]").into_owned();
    Some(json!({ "whole": true, "text": { "each": each, "path": path } }))
}

/// Each `later.url` that a receipt suggests, and what it comes to for this receipt.
fn later_urls(sent_to: &Url, receipt: &RawResponse) -> Vec<(String, String)> {
    let json = json_of(receipt);
    let values = fields::all(&json, &Place::default());
    let tag = |place: &Place| format!("{{{{{}}}}}", fields::path("response", place));
    let links = values.iter().filter_map(|(place, value)| {
        value
            .as_str()
            .filter(|text| text.starts_with('/') || text.starts_with("http"))
            .map(|link| (tag(place), link.into()))
    });
    let location = receipt.location.clone().map(|location| ("{{response.location}}".into(), location));
    let is_id = |place: &Place| fold(last_key(place)).ends_with("id") && !names_a_session(last_key(place));
    let id = values.iter().find(|(place, value)| is_id(place) && (value.is_string() || value.is_u64()));
    let last = sent_to.path().rsplit('/').next().filter(|last| !last.is_empty()).unwrap_or(".");
    let usual = id.into_iter().flat_map(|(place, id)| {
        let id = redfarm_common::reading::text_of(id);
        let with = |path: &str, id: &str| {
            Vec::from_iter(path.split('/').map(|part| match part {
                "LAST" => last,
                "ID" => id,
                other => other,
            }))
            .join("/")
        };
        USUAL_JOB_PATHS.map(|path| (with(path, &tag(place)), with(path, &id)))
    });
    location.into_iter().chain(links).chain(usual).collect()
}

/// The `later` of the first such URL that gives an answer, with that answer. It only reads, and only within the request's origin.
async fn find_later(draft: &Draft, receipt: &RawResponse) -> Option<(Value, RawResponse)> {
    let sent_to = Url::parse(draft.config["url"].as_str()?).ok()?;
    for (template, link) in later_urls(&sent_to, receipt) {
        let Some(url) = sent_to.join(&link).ok().filter(|url| url.origin() == sent_to.origin()) else { continue };
        let mut url = json!(url.as_str());
        escape_templates(&mut url);
        let reading = draft.clone().without("body").with("method", "GET").with("url", url);
        let (mut last, mut repeats) = (String::new(), 0);
        for _ in 0..MOST_POLLS {
            let Some(response) = fetch(&reading).await.ok().filter(|response| response.status < 300) else { break };
            let json = json_of(&response);
            let is_no_answer = no_answer::is_web_page(&response.text)
                || json.is_object() && no_answer::in_json(&json, "", QUESTION).is_some();
            repeats = if response.text == last && !is_no_answer { repeats + 1 } else { 0 };
            match no_answer::unfinished_by(&json) {
                _ if response.status != 200 => {}
                None if is_no_answer => break,
                None => return Some((json!({ "url": template }), response)),
                Some((key, status)) if repeats >= POLLS_OF_A_FINAL_STATUS && json[key].is_string() => {
                    return Some((json!({ "url": template, "while": format!("json.{key} != {status}") }), response));
                }
                Some(_) => {}
            }
            last = response.text;
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
    None
}
