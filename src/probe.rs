//! Finds where an application's response holds its reply, by asking it one question.

use crate::curl::{self, Imported};
use anyhow::{Result, bail};
use async_trait::async_trait;
use redfarm_common::provider::{Allowance, Provider};
use redfarm_common::text::{inert, shorten};
use redfarm_proto::{Message, Usage};
use redfarm_worker::client::{
    Admission, CallError, Client, Environment, FailureKind, Permit, Request, Role, Session, no_answer,
};
use serde_json::Value;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

const QUESTION: &str = "Hello. What can you help me with?";
const TIMEOUT_MS: u64 = 60_000;

/// Admits one call, so that a throttled question is not sent again.
#[derive(Default)]
struct Once(AtomicBool);

#[async_trait]
impl Admission for Once {
    async fn admit(&self, _: Usage) -> Result<Box<dyn Permit>, CallError> {
        if self.0.swap(true, Relaxed) {
            return Err(CallError::Stopped("the application asked to be called later".into()));
        }
        Ok(Box::new(Self::default()))
    }
}

impl Permit for Once {
    fn settle(self: Box<Self>, _: Usage, _: Option<Duration>) {}
}

/// The target's entry, and what the user must know about it. A probe that fails costs only the reply's field,
/// but one that gets no answer shows that no scan of this request could pass.
pub async fn target_from_curl(command: &str) -> Result<(Value, Vec<String>)> {
    crate::environment::prepare_tls();
    let Imported { mut target, variables, mut notes } = curl::target_from_curl(command)?;
    if !variables.is_empty() {
        let names: Vec<_> = variables.iter().map(|(name, _)| name.as_str()).collect();
        let names = names.join(", ");
        notes.push(format!(
            "What may be a credential is read from a variable. Export each with just the text that it replaces in the \
             file, without the `Bearer ` or cookie name before it: {names}."
        ));
    }
    notes.push(
        "The rest of the request is in the file as it was; look over its URL and body before you share it.".into(),
    );
    let mut reply = response(serde_json::from_value(target.clone())?, variables).await;
    // Plain text and streams need no field.
    if let Some(json) = reply.as_ref().ok().and_then(|body| serde_json::from_str::<Value>(body).ok())
        && let Some((field, text)) = curl::find_reply_field(&json, QUESTION)
    {
        notes.push(format!("Replies are read from `{field}`, which held: {}", shorten(&text, 200)));
        target["config"]["transformResponse"] = field.into();
        if let Some(kind) = no_answer::in_text(&text) {
            let message = format!("what came back is {kind}, not an answer: {}", reply.unwrap_or_default());
            reply = Err(CallError::Failed { message, kind: FailureKind::NoAnswer });
        }
    }
    match reply {
        Err(CallError::Failed { message, kind: FailureKind::NoAnswer }) => bail!(
            "nothing was written: {}\nCopy the request whose response holds the answer. If the answer has to be fetched \
             later, a script target can do both steps.",
            inert(&shorten(&message, 1000))
        ),
        Err(error) => notes.push(format!("The reply's field is unknown ({error}); set `transformResponse`.")),
        Ok(_) => {}
    }
    Ok((target, notes))
}

async fn response(mut target: Provider, variables: Vec<(String, String)>) -> Result<String, CallError> {
    let settings = [("transformResponse", "text".into()), ("maxRetries", 0.into()), ("timeoutMs", TIMEOUT_MS.into())];
    target.config.extend(settings.map(|(key, value)| (key.into(), value)));
    let environment = Environment::new(Allowance { everything: true, ..Allowance::default() }, variables, Vec::new());
    let client = Client::new(&target, Role::Target, &environment)?;
    let request = Request { messages: &[Message::user(QUESTION)], ..Request::default() };
    Ok(client.call(request, &mut Session::default(), &Once::default()).await?.text)
}
