//! Fetches an answer that the first response does not hold: by asking until it is there, or as a stream.

use super::request::{Page, RESPONSE_PARAMETERS, RequestTemplate};
use super::{HttpClient, Outcome};
use crate::client::expression::Expression;
use crate::client::failure::{Cause, Failure, Retries};
use crate::client::template::Scope;
use crate::client::transport::Outgoing;
use crate::client::{CallAttempt, DEFAULT_RETRIES, Environment, Received, Session, no_answer};
use redfarm_common::provider::{LaterSettings, SideRequest};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Response, StatusCode};
use serde_json::Value;
use std::time::Duration;
use tokio::time::{Instant, sleep};

/// Unless the config sets the interval, it is this share of the wait so far, within these bounds.
const WAITING_SHARE: u32 = 16;
const SHORTEST_INTERVAL: Duration = Duration::from_millis(25);
const LONGEST_INTERVAL: Duration = Duration::from_secs(1);

pub struct Later {
    request: RequestTemplate,
    is_pending: Option<Expression>,
    interval: Option<Duration>,
    timeout: Option<Duration>,
}

impl Later {
    pub fn new(settings: &LaterSettings, environment: &Environment) -> Result<Self, Failure> {
        let LaterSettings { url, method, body, .. } = settings.clone();
        Ok(Self {
            request: RequestTemplate::new(&SideRequest { url, method, body, ..SideRequest::default() }, environment)?,
            is_pending: Expression::optional("later.while", &settings.is_pending, RESPONSE_PARAMETERS)?,
            interval: settings.interval_ms.map(Duration::from_millis),
            timeout: settings.timeout_ms.map(Duration::from_millis),
        })
    }

    /// Whether a response only says that the answer is still to come.
    pub async fn is_pending(&self, response: &Response, page: &Page) -> Result<bool, Failure> {
        match &self.is_pending {
            _ if [StatusCode::ACCEPTED, StatusCode::NO_CONTENT].contains(&response.status()) => Ok(true),
            _ if !response.status().is_success() => Ok(false),
            Some(expression) => expression.holds(&page.0).await,
            None => Ok(no_answer::unfinished_by(page.json()).is_some()),
        }
    }

    /// It goes where the message went, with the same headers and parameters, so it must stay within that origin.
    fn outgoing(&self, message: &Outgoing, scope: &Scope, session: &mut Session) -> Result<Outgoing, Failure> {
        let mut outgoing = self.request.render_from(Some(&message.url), scope, None, session)?;
        if outgoing.url.origin() != message.url.origin() {
            let origin = outgoing.url.origin().ascii_serialization();
            return Err(Failure::permanent(format!("its URL leads to {origin}, which the config does not name")));
        }
        for (name, value) in message.url.query_pairs() {
            if !outgoing.url.query_pairs().any(|(known, _)| known == name) {
                outgoing.url.query_pairs_mut().append_pair(&name, &value);
            }
        }
        let mut headers = message.headers.clone();
        headers.remove(CONTENT_TYPE);
        headers.extend(outgoing.headers);
        Ok(Outgoing { headers, ..outgoing })
    }
}

impl HttpClient {
    /// `first` is the JSON of the response to `message`.
    pub(super) async fn fetch_later(
        &self,
        later: &Later,
        (message, first): (&Outgoing, Value),
        attempt: CallAttempt<'_>,
        session: &mut Session,
        received: &mut Received,
    ) -> Result<(), Failure> {
        let scope = self.messages.scope(attempt.request, session)?.with("response", first);
        let outgoing = later.outgoing(message, &scope, session).map_err(|failure| {
            Failure::permanent(format!("{}; the first response was {}", failure.message, scope.values["response"]))
        })?;
        let (started, mut retries) = (Instant::now(), Retries::new(DEFAULT_RETRIES, false));
        loop {
            if later.timeout.is_some_and(|timeout| started.elapsed() >= timeout) {
                return Err(Failure::permanent("the answer had not come when the wait for it ended").cut_short());
            }
            received.drop_events();
            received.set_body_aside(self.transport.reply_cap);
            let sent = self.auth.send(&self.transport, outgoing.clone(), &self.request.sent_variables, session, |_| {});
            let outcome = match sent.await {
                Ok(response) => self.read_response(response, true, attempt, session, received).await,
                Err(failure) => Err(failure),
            };
            let usual = (started.elapsed() / WAITING_SHARE).clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL);
            let wait = match outcome {
                Ok(Outcome::Answered) => return Ok(()),
                Ok(Outcome::Pending(_)) => later.interval.unwrap_or(usual),
                Ok(Outcome::BrokeOff) => return Err(Failure::unfinished_stream()),
                Err(failure) if failure.is_cut_short => return Err(failure),
                // The message has arrived, so only this request is made again.
                Err(failure) => retries.wait_after(&failure).ok_or_else(|| given_up(failure))?,
            };
            sleep(wait).await;
        }
    }
}

fn given_up(failure: Failure) -> Failure {
    if failure.cause == Cause::NoAnswer { failure } else { failure.without_retry() }
}
