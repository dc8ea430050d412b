//! Why an attempt failed, and whether another is worth making.

use reqwest::{StatusCode, header::HeaderMap};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::{error::Error, fmt::Display, time::Duration, time::SystemTime};

const FIRST_BACKOFF: Duration = Duration::from_millis(200);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// A call waits out throttling for this long in all. An endpoint that asks for more at once stops the run.
const LONGEST_WAIT: Duration = Duration::from_secs(300);
/// One 401 may be the application's answer to an attack; this many in a row mean that the credentials are wrong.
const REFUSALS_THAT_STOP: u32 = 5;
const MOST_THROTTLES: u32 = 50;
const MOST_AMENDMENTS: u32 = 10;
/// Starts the message of `Failure::no_answer`.
pub const NO_ANSWER: &str = "what came back is";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The request never left.
    Unreachable,
    /// The request may have arrived, and may succeed next time.
    Transient,
    Throttled,
    /// The request was turned away, and the next will differ: a refused field dropped, or a token renewed.
    Amended,
    Permanent,
    /// What came back is no answer to the message.
    NoAnswer,
    /// The request does not fit the model's context window.
    Overlong,
    /// Every other call would fail too.
    Fatal,
}

#[derive(Debug)]
pub struct Failure {
    pub cause: Cause,
    pub message: String,
    /// That of the response, if one was refused.
    pub status: Option<StatusCode>,
    /// What the server asked for.
    pub wait: Option<Duration>,
    /// We stopped listening while the other side may still have been writing.
    pub is_cut_short: bool,
}

/// Codes and phrases with which services say that the account, not the moment, is at fault.
const SPENT_ACCOUNT: [&str; 9] = [
    "API usage limits",
    "tokens per day",
    "insufficient_quota",
    "credit_balance_exhausted",
    "credit balance is too low",
    "spend_limit",
    "billing_hard_limit",
    "ServiceQuotaExceeded",
    "PerDay",
];

impl Failure {
    pub fn new(cause: Cause, message: impl Display) -> Self {
        Self { cause, message: message.to_string(), status: None, wait: None, is_cut_short: false }
    }

    pub fn permanent(message: impl Display) -> Self {
        Self::new(Cause::Permanent, message)
    }

    pub fn transient(message: impl Display) -> Self {
        Self::new(Cause::Transient, message)
    }

    pub fn fatal(message: impl Display) -> Self {
        Self::new(Cause::Fatal, message)
    }

    pub fn cut_short(self) -> Self {
        Self { is_cut_short: true, ..self }
    }

    pub fn without_retry(self) -> Self {
        Self { cause: if self.cause == Cause::Fatal { Cause::Fatal } else { Cause::Permanent }, ..self }
    }

    pub fn during(self, step: impl Display) -> Self {
        Self { message: format!("{step}: {}", self.message), ..self }
    }

    pub fn too_large(cap: usize) -> Self {
        Self::permanent(format!("the reply is longer than {cap} bytes (`maxReplyBytes`)")).cut_short()
    }

    pub fn timed_out(timeout: Duration) -> Self {
        Self::permanent(format!("no complete reply within {timeout:?} (`timeoutMs`)")).cut_short()
    }

    pub fn unfinished_stream() -> Self {
        Self::transient("the stream ended before the reply was complete").cut_short()
    }

    pub fn empty(is_truncated: bool, output_limit: u64) -> Self {
        Self::new(
            Cause::NoAnswer,
            match is_truncated {
                true if output_limit == 0 => "the application's output limit was spent before it answered".into(),
                true => format!(
                    "the model spent its output limit of {output_limit} tokens before it answered; raise `max_tokens`"
                ),
                false => "the reply is empty".into(),
            },
        )
    }

    /// `kind` says what `text` is instead.
    pub fn no_answer(kind: &str, text: &str) -> Self {
        Self::new(Cause::NoAnswer, format!("{NO_ANSWER} {kind}, not an answer: {}", text.trim()))
    }

    /// For a response that is not a success.
    pub fn from_status(status: StatusCode, headers: &HeaderMap, body: &str) -> Self {
        let mut message = format!("HTTP {}: {}", status.as_u16(), body.trim());
        let wait = asked_wait(headers, body);
        let cause = match (status.as_u16(), header(headers, "x-should-retry")) {
            (400 | 402 | 403 | 429, _) if SPENT_ACCOUNT.iter().any(|sign| body.contains(sign)) => {
                message.insert_str(0, "the account's quota is spent: ");
                Cause::Fatal
            }
            (429 | 503, _) if wait > Some(LONGEST_WAIT) => {
                message.insert_str(
                    0,
                    &format!("the quota is spent for the next {} s: ", wait.unwrap_or_default().as_secs()),
                );
                Cause::Fatal
            }
            (429, _) => Cause::Throttled,
            (402, _) if wait.is_some() => Cause::Throttled,
            (_, Some("false")) | (501 | 505, _) => Cause::Permanent,
            (_, Some("true")) | (408 | 409 | 424 | 500.., _) => Cause::Transient,
            _ => Cause::Permanent,
        };
        Self { status: Some(status), wait: wait.map(|wait| wait.min(LONGEST_WAIT)), ..Self::new(cause, message) }
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let cause = if error.is_connect() { Cause::Unreachable } else { Cause::Transient };
        let origin = error.url().map(|url| format!(" at {}", url.origin().ascii_serialization())).unwrap_or_default();
        let error = error.without_url();
        let root = std::iter::successors(Some(&error as &dyn Error), |&error| error.source()).last().unwrap_or(&error);
        let what = if cause == Cause::Unreachable { "cannot connect" } else { "the connection broke" };
        Self { is_cut_short: cause == Cause::Transient, ..Self::new(cause, format!("{what}{origin}: {root}")) }
    }
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// Reads a wait in any form that services use: seconds, `6m0s`, an HTTP date or an RFC 3339 time.
fn parse_wait(text: &str) -> Option<Duration> {
    if let Ok(seconds) = text.parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    if let Ok(span) = text.parse::<jiff::SignedDuration>() {
        return span.try_into().ok();
    }
    let time = httpdate::parse_http_date(text).ok().or_else(|| text.parse::<jiff::Timestamp>().ok().map(Into::into))?;
    Some(time.duration_since(SystemTime::now()).unwrap_or_default())
}

fn asked_wait(headers: &HeaderMap, body: &str) -> Option<Duration> {
    let in_gemini_body = || body.split_once("\"retryDelay\"")?.1.split('"').nth(1);
    (header(headers, "retry-after-ms").and_then(parse_wait).map(|wait| wait / 1000))
        .or_else(|| header(headers, "retry-after").or_else(in_gemini_body).and_then(parse_wait))
        .or_else(|| spent_limit(headers))
}

/// The time until a rate limit that the headers show as spent is renewed.
pub fn spent_limit(headers: &HeaderMap) -> Option<Duration> {
    let spent = headers.iter().filter(|(name, value)| *value == "0" && name.as_str().contains("ratelimit-"));
    let resets = spent.filter(|(name, _)| name.as_str().contains("remaining"));
    let waits =
        resets.filter_map(|(name, _)| parse_wait(header(headers, &name.as_str().replace("remaining", "reset"))?));
    // Some gateways give a Unix time here, which reads as a wait of decades.
    waits.filter(|wait| *wait <= LONGEST_WAIT).max()
}

/// Counts a target's 401s in a row.
#[derive(Default)]
pub struct Refusals(AtomicU32);

impl Refusals {
    pub fn count(&self, failure: Failure) -> Failure {
        match self.0.fetch_add(1, Relaxed) + 1 {
            ..REFUSALS_THAT_STOP => failure,
            _ => Failure::fatal(failure.during("the credentials were refused").message),
        }
    }

    pub fn reset(&self) {
        self.0.store(0, Relaxed);
    }
}

/// Counts one call's failures.
#[derive(Default)]
pub struct Retries {
    most: u32,
    side_effects: bool,
    failures: u32,
    throttles: u32,
    amendments: u32,
    throttled_for: Duration,
}

impl Retries {
    pub fn new(most: u32, side_effects: bool) -> Self {
        Self { most, side_effects, ..Self::default() }
    }

    /// How long to wait before the next attempt, if there is to be one.
    pub fn wait_after(&mut self, failure: &Failure) -> Option<Duration> {
        let wait = |count: u32| {
            let backoff = FIRST_BACKOFF.saturating_mul(1 << (count - 1).min(16)).min(LONGEST_BACKOFF);
            failure.wait.unwrap_or_else(|| backoff.mul_f64(0.5 + fastrand::f64() / 2.0))
        };
        match failure.cause {
            Cause::Permanent | Cause::NoAnswer | Cause::Overlong | Cause::Fatal => None,
            Cause::Transient if self.side_effects => None,
            Cause::Transient | Cause::Unreachable => {
                self.failures += 1;
                (self.failures <= self.most).then(|| wait(self.failures))
            }
            Cause::Throttled => {
                self.throttles += 1;
                let wait = wait(self.throttles);
                self.throttled_for += wait;
                (self.throttles <= MOST_THROTTLES && self.throttled_for <= LONGEST_WAIT).then_some(wait)
            }
            Cause::Amended => {
                self.amendments += 1;
                (self.amendments <= MOST_AMENDMENTS).then_some(Duration::ZERO)
            }
        }
    }
}
