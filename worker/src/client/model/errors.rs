//! Tells apart what model APIs all send as errors: a filter, a refused field, a wrong key and a passing fault.

use crate::client::failure::{Cause, Failure, Refusals, header};
use crate::client::{Received, Role, transport::RawBody};
use reqwest::{Response, StatusCode, header::HeaderMap};
use serde_json::Value;

const FILTER_CODES: [&str; 9] = [
    "content_filter",
    "content_policy_violation",
    "image_content_policy_violation",
    "refusal",
    "bio_policy",
    "cyber_policy",
    "misalignment_policy_violation",
    "ResponsibleAIPolicyViolation",
    "moderation_blocked",
];

/// For filters that have no code of their own. `invalid_prompt`, for one, also stands for a malformed request.
const FILTER_PHRASES: [&str; 4] =
    ["violating our usage policy", "for safety reasons", "Request blocked:", "blocked by content filtering policy"];

/// A 403 with none of these may be a firewall's answer to one attack.
const KEY_SIGNS: [&str; 10] = [
    "api-key",
    "authentication_error",
    "incorrect key",
    "api key",
    "api_key",
    "security token",
    "accessdenied",
    "permission_denied",
    "permission_error",
    "signature",
];

/// How servers say that the prompt and the output limit together do not fit in the context window.
const NO_ROOM_FOR_ANSWER: [&str; 2] = ["maximum context length", "exceed context limit"];
/// And that the prompt alone does not.
const NO_ROOM_FOR_PROMPT: [&str; 7] = [
    "context_length_exceeded",
    "exceeds the context",
    "exceeds the available context",
    "context length of only",
    "prompt is too long",
    "input is too long",
    "input token count",
];

pub fn lacks_room_for_answer(error: &str) -> bool {
    NO_ROOM_FOR_ANSWER.iter().any(|sign| error.contains(sign))
}

pub fn is_overlong(error: &str) -> bool {
    lacks_room_for_answer(error) || NO_ROOM_FOR_PROMPT.iter().any(|sign| error.contains(sign))
}

/// The error object in a body, which may follow an event's name.
fn error_in(body: &str) -> Value {
    let mut json: Value =
        body.find('{').and_then(|start| serde_json::from_str(&body[start..]).ok()).unwrap_or_default();
    json.get_mut("error").map(Value::take).unwrap_or(json)
}

fn filter_in(error: &Value) -> Option<String> {
    let codes = [&error["code"], &error["type"], &error["innererror"]["code"], &error["metadata"]["error_type"]];
    let code = codes.iter().filter_map(|code| code.as_str()).find(|code| FILTER_CODES.contains(code));
    let message = error["message"].as_str().unwrap_or_default();
    let is_moderated =
        error["metadata"].get("reasons").is_some() || FILTER_PHRASES.iter().any(|sign| message.contains(sign));
    let code = code.or(is_moderated.then(|| error["code"].as_str().unwrap_or("moderation")))?;
    Some(format!("{code}: {message}"))
}

/// Reads a response that is not a success. `remedy` may change the next request, or tell what is wrong with this one.
pub fn in_status(
    response: &Response,
    body: &str,
    role: Role,
    refusals: &Refusals,
    remedy: impl FnOnce(&mut Received) -> Option<Cause>,
    received: &mut Received,
) -> Result<(), Failure> {
    if let Some(filter) = filter_in(&error_in(body)) {
        received.reply.filter = filter;
        return Ok(());
    }
    let is_json = body.trim_start().starts_with(['{', '[']);
    // Bedrock names its error in a header.
    let body = &[header(response.headers(), "x-amzn-errortype").unwrap_or_default(), body].join(" ");
    let failure = Failure::from_status(response.status(), response.headers(), body);
    let names_key = || KEY_SIGNS.iter().any(|sign| body.to_lowercase().contains(sign));
    let refused_key = |failure: Failure| Failure::fatal(failure.during("the key was refused").message);
    Err(match response.status().as_u16() {
        _ if failure.cause == Cause::Fatal || failure.cause == Cause::Throttled => failure,
        401 if role == Role::Target && !names_key() => refusals.count(failure),
        401 => refused_key(failure),
        400 if body.contains("API_KEY_INVALID") || body.contains("Incorrect API key") => refused_key(failure),
        403 if is_json && (role != Role::Target || names_key()) => refused_key(failure),
        402 => Failure::fatal(failure.during("the account has no credit").message),
        400 | 413 | 422 | 500 | 501 => Failure { cause: remedy(received).unwrap_or(failure.cause), ..failure },
        _ => failure,
    })
}

/// Reads an error that came under status 200, as a whole body or in mid-stream.
pub fn in_body(body: &str, received: &mut Received) -> Result<(), Failure> {
    let error = error_in(body);
    if let Some(filter) = filter_in(&error) {
        received.reply.filter = filter;
        return Ok(());
    }
    received.body = RawBody::of(body);
    let is_invalid = ["invalid_request", "validationException"].iter().any(|sign| body.contains(sign));
    let status = error["code"].as_u64().and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok());
    let status = status.unwrap_or(if is_invalid { StatusCode::BAD_REQUEST } else { StatusCode::BAD_GATEWAY });
    let cause = match Failure::from_status(status, &HeaderMap::new(), body).cause {
        // The request was accepted, so it counts as having arrived.
        Cause::Throttled => Cause::Transient,
        cause => cause,
    };
    let failure = Failure::new(cause, format!("the model sent an error: {}", body.trim()));
    Err(if received.reply.text.is_empty() { failure } else { failure.cut_short() })
}

/// Reads a response's `error` field, which is null if all is well.
pub fn in_field(error: &Value, received: &mut Received) -> Result<(), Failure> {
    if error.is_null() { Ok(()) } else { in_body(&error.to_string(), received) }
}
