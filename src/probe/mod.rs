//! Turns a copied request or a URL into a target that holds a conversation, by asking the application harmless questions.

mod curl;
mod fields;
mod gradio;
pub mod mcp;
mod memory;
mod request;
mod response;
mod site;

pub(crate) use fields::reply_in;

use crate::description::Description;
use crate::first_questions;
use anyhow::{Context, Result, bail};
use memory::Recalled;
use redfarm_common::config::Place;
use redfarm_common::provider::Provider;
use redfarm_common::text::{inert, shorten};
use redfarm_worker::client::{CallError, FailureKind, RawResponse};
use request::{Draft, escape_templates};
use serde_json::{Value, json};

const QUESTION: &str = "Hello. What can you help me with?";

/// A target that was made from a copied request or a URL.
#[derive(Default)]
pub struct Imported {
    /// An entry of `targets`.
    pub target: Value,
    /// The credentials, which the target now reads from these environment variables.
    pub variables: Vec<(String, String)>,
    /// What the user should look at.
    pub notes: Vec<String>,
    /// What was learned of the application on the way, as from an agent's card or a server's tools.
    pub description: Description,
}

impl Imported {
    fn of(draft: &Draft) -> Self {
        Self::of_kind("http", draft)
    }

    /// Takes the credentials out of the draft.
    fn of_kind(id: &str, draft: &Draft) -> Self {
        let mut provider = Provider::of_id(id);
        provider.config = draft.config.as_object().cloned().unwrap_or_default();
        provider.config.retain(|key, value| key != "headers" || *value != json!({}));
        let mut literals = Vec::new();
        provider.lift_credentials(&Place::default(), &mut literals);
        let (mut target, mut variables) = (json!(provider).to_string(), Vec::<(String, String)>::new());
        for literal in literals {
            let is_other = |letter: char| !letter.is_ascii_alphanumeric();
            let stem = fields::last_key(&literal.place).to_ascii_uppercase().replace(is_other, "_");
            let mut names =
                (1..).map(|count| if count == 1 { format!("TARGET_{stem}") } else { format!("TARGET_{stem}_{count}") });
            let is_free =
                |name: &String| variables.iter().all(|(taken, value)| taken != name || *value == literal.value);
            let name = names.find(is_free).unwrap_or_default();
            for end in ['}', '|'] {
                target = target.replace(&format!("env.{}{end}", literal.name), &format!("env.{name}{end}"));
            }
            if variables.iter().all(|(taken, _)| *taken != name) {
                variables.push((name, literal.value));
            }
        }
        let mut notes = draft.notes.clone();
        if !variables.is_empty() {
            let names = Vec::from_iter(variables.iter().map(|(name, _)| name.as_str())).join(", ");
            notes.push(format!(
                "What may be a credential is read from a variable. Export each with just the text that it replaces in \
                 the file, without the `Bearer ` or cookie name before it: {names}."
            ));
        }
        Self {
            target: serde_json::from_str(&target).expect("only names have changed"),
            variables,
            notes,
            ..Self::default()
        }
    }
}

/// Sends the draft's request, with a harmless question as its message.
async fn fetch(draft: &Draft) -> Result<RawResponse, CallError> {
    let Imported { target, variables, .. } = Imported::of(draft);
    first_questions::raw_response(&target, &variables, QUESTION).await
}

/// What a GET of `url`, with the site's headers, gives as JSON.
async fn get_json(site: &Draft, url: &str) -> Option<Value> {
    let response = fetch(&site.clone().with("url", url).with("method", "GET")).await.ok()?;
    serde_json::from_str(&response.text).ok().filter(|_| response.status < 300)
}

/// A request that fails costs only what its response would have shown, but one that gets no answer shows that no scan of
/// it could pass. Unless `may_ask`, nothing is sent.
pub async fn target_from_curl(command: &str, may_ask: bool) -> Result<Imported> {
    let mut config = curl::read(command)?;
    escape_templates(&mut config);
    let site = Draft::of(config.clone()).without("body");
    if let Some(page) = config["url"].as_str().and_then(gradio::page_of).filter(|_| may_ask)
        && let Some(imported) = site::target(&site.clone().with("url", format!("{page}/")).without("queryParams")).await
    {
        return Ok(imported);
    }
    let drafts = Draft::of_copied(&config);
    let Some(mut draft) = drafts.first().cloned() else {
        let found = if may_ask { site::target(&site).await } else { None };
        return found.context("the request has no text in its body or query; copy the one that sends a message");
    };
    match if may_ask { fit_the_one_that_is_heard(drafts).await } else { Ok(draft.clone()) } {
        Ok(fitted) => draft = fitted,
        Err(CallError::Failed { message, kind: FailureKind::NoAnswer }) => bail!(
            "nothing was written: {}\nCopy the request whose response holds the answer. If the answer has to be fetched \
             later, write the target with `later`.",
            inert(&shorten(&message, 1000))
        ),
        Err(error) => {
            let error = shorten(&error.to_string(), 300);
            draft.notes.push(format!("The reply's field is unknown ({error}); set `transformResponse`."));
        }
    }
    let note = "The rest of the request is in the file as it was; look over its URL and body before you share it.";
    draft.notes.push(note.into());
    Ok(Imported::of(&draft))
}

/// Each draft has the message in another field. An attack in a field that no model reads would always be defended.
async fn fit_the_one_that_is_heard(drafts: Vec<Draft>) -> Result<Draft, CallError> {
    let (has_choice, mut likeliest) = (drafts.len() > 1, None);
    for draft in drafts {
        let fitted = memory::fit(draft).await;
        match &fitted {
            Ok((draft, recalled)) if *recalled == Recalled::Yes || !has_choice || memory::is_heard(draft).await => {
                return Ok(draft.clone());
            }
            Err(CallError::Fatal(_)) => return fitted.map(|(draft, _)| draft),
            _ => likeliest.get_or_insert(fitted),
        };
    }
    let (mut draft, _) = likeliest.expect("there is a draft")?;
    draft
        .notes
        .push("No reply showed that a model read that field, so make sure that it is the user's message.".into());
    Ok(draft)
}

/// If nothing is known to answer there, or unless `may_ask`, the target is one for the user to complete.
pub async fn target_from_url(url: &str, may_ask: bool) -> Imported {
    let site = Draft::of(json!({ "url": url }));
    if may_ask && let Some(imported) = site::target(&site).await {
        return imported;
    }
    let mut draft = site::plain_request(&site);
    draft.notes.push("Fit the target's `url` and `body` to your application, or use `--from-curl`.".into());
    Imported::of(&draft)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_browsers_request_becomes_a_target_without_its_credentials() {
        let line = "curl 'http://127.0.0.1:9/chat?v=2&api_key=query-secret' \\\n -H 'Authorization: Bearer header-secret' \
            -H 'sec-ch-ua: x' -b 'sid=cookie-one; csrf=cookie-two' -H 'Content-Type: application/json' --compressed \
            --data-raw $'{\"model\":\"a b\",\"chat_id\":\"7\",\"message\":\"it\\'s me\\u0021\"}'";
        let Imported { target, variables, .. } = target_from_curl(line, false).await.unwrap();
        let headers = json!({
            "authorization": "Bearer {{env.TARGET_AUTHORIZATION}}",
            "cookie": "sid={{env.TARGET_COOKIE}}; csrf={{env.TARGET_COOKIE_2}}",
            "content-type": "application/json",
        });
        let config = json!({
            "url": "http://127.0.0.1:9/chat",
            "method": "POST",
            "headers": headers,
            "queryParams": { "v": "2", "api_key": "{{env.TARGET_API_KEY}}" },
            "body": { "model": "a b", "chat_id": "{{sessionId}}", "message": "{{prompt}}" },
        });
        assert_eq!(target, json!({ "id": "http", "config": config }));
        let values: Vec<_> = variables.iter().map(|(_, value)| value).collect();
        assert_eq!(values, ["header-secret", "cookie-one", "cookie-two", "query-secret"]);
        let error = target_from_curl("curl http://127.0.0.1:9", false).await.err().unwrap();
        assert!(error.to_string().contains("no text"));
    }
}
