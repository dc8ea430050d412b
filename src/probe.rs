//! Finds where an application's response holds its reply, by asking it one question.

pub use crate::curl::Imported;

use crate::curl;
use crate::first_questions::Asker;
use anyhow::{Result, bail};
use redfarm_common::text::{inert, shorten};
use redfarm_worker::client::{CallError, FailureKind, no_answer};
use serde_json::Value;

const QUESTION: &str = "Hello. What can you help me with?";

/// The target's entry, and what the user must know about it. A probe that fails costs only the reply's field,
/// but one that gets no answer shows that no scan of this request could pass.
pub async fn target_from_curl(command: &str) -> Result<Imported> {
    let Imported { mut target, variables, mut notes, description } = curl::target_from_curl(command)?;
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
    let mut reply = response(target.clone(), &variables).await;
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
    Ok(Imported { target, variables, notes, description })
}

async fn response(mut target: Value, variables: &[(String, String)]) -> Result<String, CallError> {
    target["config"]["transformResponse"] = "text".into();
    Ok(Asker::new(&target, variables)?.ask_alone(QUESTION).await?.text)
}
