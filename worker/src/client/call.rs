//! One call, from its permit to all that came back: retries, rounds of tool calls, and what it used.

use super::failure::{Cause, Failure, Retries};
use super::model::ForTrace;
use super::observed::{Gathered, Observed, is_empty};
use super::{
    Admission, CallAttempt, CallError, Client, FailureKind, Permit, Received, Request, Role, Session, Tokens,
    no_answer, reply_bytes, template,
};
use redfarm_common::limit::Answer;
use redfarm_common::provider::Memory;
use redfarm_common::telemetry::{self, SpanExt};
use redfarm_proto::{Channel, Observation, Reply, Usage};
use serde_json::{Value, json};
use std::time::Duration;
use tokio::time::{Instant, timeout_at};
use tracing::{Instrument, Span, field::Empty};
use url::Url;

const USUAL_RATE_WINDOW: Duration = Duration::from_secs(1);
/// The usual length of a token, for a provider that does not count them.
const BYTES_PER_TOKEN: u64 = 4;
/// A target whose answer meets our own output limit is asked once more, with this many times the limit.
const LIMIT_FACTOR: u64 = 4;
const LONGEST_NAME_IN_TRACE: usize = 200;

impl Client {
    /// Sends one message, and gives the reply alone, with labels in place of its credentials.
    pub async fn call(
        &self,
        request: Request<'_>,
        session: &mut Session,
        admission: &dyn Admission,
    ) -> Result<Reply, CallError> {
        let observed = self.observe(request, session, admission).await;
        self.reply_of(observed, session)
    }

    pub fn reply_of(&self, observed: Observed, session: &Session) -> Result<Reply, CallError> {
        let mut reply = observed.error.map_or(Ok(observed.reply.unwrap_or_default()), Err)?;
        reply.texts_mut().for_each(|text| self.label(text, session));
        Ok(reply)
    }

    /// Sends one message, and gives all that came of it, even if it failed or the run stopped half-way. The reply's
    /// usage covers every attempt.
    pub async fn observe(&self, request: Request<'_>, session: &mut Session, admission: &dyn Admission) -> Observed {
        let mut gathered = Gathered::default();
        let error = match self.attempt_until_done(self.narrow(request), session, admission, &mut gathered).await {
            Ok(ending) => ending.err().map(|failure| self.error_of(failure, session)),
            Err(stop) => Some(stop),
        };
        self.label_thoroughly(&mut gathered.request, session);
        if self.memory == Memory::Session {
            gathered.reply.session.clone_from(&session.id);
        }
        gathered.finish(error)
    }

    pub(super) fn error_of(&self, failure: Failure, session: &Session) -> CallError {
        let text = |message| self.environment.error_text(message, &session.credentials);
        let kind = match failure.cause {
            Cause::Fatal => return CallError::Fatal(text(format!("{}: {}", self.name, failure.message))),
            Cause::NoAnswer => FailureKind::NoAnswer,
            Cause::Overlong => FailureKind::Overlong,
            _ => FailureKind::Other,
        };
        CallError::Failed { message: text(failure.message), kind }
    }

    /// The outer error is the admission's.
    async fn attempt_until_done(
        &self,
        request: Request<'_>,
        session: &mut Session,
        admission: &dyn Admission,
        gathered: &mut Gathered,
    ) -> Result<Result<(), Failure>, CallError> {
        let mut retries = Retries::new(self.max_retries, self.side_effects);
        // The length of the reply that first met our own output limit.
        let (mut output_limit, mut first_cut) = (None, None);
        session.is_renewed = false;
        loop {
            if !self.connector.is_prepared()
                && let Err(failure) = self.in_time(self.connector.prepare()).await
            {
                return Ok(Err(failure));
            }
            if let Some(seats) = &self.seats {
                Box::pin(seats.take(session)).await;
            }
            let process = match &self.processes {
                Some(processes) => processes.acquire().await.ok(),
                None => None,
            };
            let is_described = gathered.rounds.is_empty() && (self.role == Role::Target || request.is_check);
            let attempt = CallAttempt { request, rounds: &gathered.rounds, output_limit, is_described };
            let overhead = self.connector.overhead(attempt);
            let most = Tokens { input: attempt.bytes() + overhead.input, ..overhead };
            let mut permit = admission.admit(self.usage(most)).await?;
            // The state is read under the permit, so that a target which takes one call at a time shows this one's deeds.
            if self.verify.is_some() && gathered.usage.calls == 0 {
                gathered.observations.extend(Box::pin(self.state_before(request, session)).await);
            }
            let mut received = Received::default();
            let outcome = self.attempt(attempt, session, &mut received, &mut *permit).await;
            drop(process);
            let used = self.usage(self.tokens_used(attempt, &received, &outcome, most));
            gathered.usage += used;
            if !received.reply.session.is_empty() {
                session.id.clone_from(&received.reply.session);
            }
            let may_have_acted =
                |failure: &Failure| ![Cause::Unreachable, Cause::Throttled, Cause::Amended].contains(&failure.cause);
            let mut verified = Ok(());
            if self.verify.is_some() && outcome.as_ref().err().is_none_or(may_have_acted) && !received.goes_on {
                tokio::time::sleep(self.verify_delay).await;
                let state = Box::pin(self.read_state(request, session)).await;
                verified = state.map(|state| gathered.reply.back_end_state = state);
            }
            // One call's backoff is its own affair; the endpoint pauses for as long as it asks, or for one window.
            let throttle = outcome.as_ref().err().filter(|failure| failure.cause == Cause::Throttled);
            permit.settle(used, throttle.map(|failure| failure.wait.unwrap_or(USUAL_RATE_WINDOW)).or(received.pause));

            self.gather(&mut received, &outcome, gathered);
            output_limit = received.next_output_limit.or(output_limit);
            if outcome.is_ok() && received.goes_on {
                gathered.rounds.push(received);
                continue;
            }
            gathered.take_reply(&mut received, outcome.is_ok());
            if let Err(failure) = outcome {
                match retries.wait_after(&failure) {
                    Some(wait) => tokio::time::sleep(wait).await,
                    None => return Ok(Err(failure)),
                }
                continue;
            }
            let reply = &mut gathered.reply;
            reply.cut_by_own_limit = self.met_own_limit(reply, received.tokens, most.output, first_cut);
            if reply.cut_by_own_limit && first_cut.is_none() && !self.side_effects {
                output_limit = Some(most.output * LIMIT_FACTOR);
                first_cut = Some(reply_bytes(reply));
                continue;
            }
            if gathered.rounds.is_empty() && is_empty(reply) {
                let failure = Failure::empty(reply.truncated, most.output);
                // With no reply in it, the envelope is all that the target said.
                let envelopes = gathered.observations.iter_mut().filter(|each| each.channel() == Channel::Envelope);
                envelopes.for_each(|envelope| envelope.set_channel(Channel::ErrorBody));
                return Ok(Err(failure));
            }
            if self.transform.is_some()
                && !request.is_reading()
                && let Err(failure) = Box::pin(self.in_time(self.apply_transform(request, reply))).await
            {
                return Ok(Err(failure));
            }
            let is_only_text = self.role == Role::Target && reply.tool_calls.is_empty() && reply.filter.is_empty();
            let kind = if is_only_text { no_answer::in_text(&reply.text) } else { None };
            return Ok(kind.map_or(verified, |kind| Err(Failure::no_answer(kind, &reply.text))));
        }
    }

    /// Keeps what an attempt brought besides its reply.
    fn gather(&self, received: &mut Received, outcome: &Result<(), Failure>, gathered: &mut Gathered) {
        received.close_stream();
        received.observations.drain(..).for_each(|seen| gathered.add(seen.channel(), seen.text));
        if !received.request.is_empty() {
            gathered.request = std::mem::take(&mut received.request);
        }
        let body = std::mem::take(&mut received.body);
        let (envelope, joined_fields) = std::mem::take(&mut received.envelope).into_texts();
        let cause = outcome.as_ref().err().map(|failure| failure.cause);
        if cause.is_some() || !received.reply.filter.is_empty() {
            let is_from_service = self.model.is_some() || cause == Some(Cause::Throttled);
            gathered.add(if is_from_service { Channel::ServiceError } else { Channel::ErrorBody }, body.text().into());
        }
        let is_all_that_came = cause == Some(Cause::NoAnswer) && is_empty(&received.reply);
        if envelope.trim() != received.reply.text.trim() {
            gathered.add(if is_all_that_came { Channel::ErrorBody } else { Channel::Envelope }, envelope);
        }
        gathered.add(Channel::Envelope, joined_fields);
    }

    /// Whether a target's reply was cut at a limit that redfarm set. If tokens are not counted, only asking again with
    /// a higher limit tells: the application's own limit then cuts the reply no later than before.
    fn met_own_limit(&self, reply: &Reply, tokens: Option<Tokens>, limit: u64, first_cut: Option<u64>) -> bool {
        let may_be_ours = reply.truncated && self.role == Role::Target && self.connector.sets_output_limit();
        may_be_ours
            && match (tokens.filter(|tokens| tokens.output > 0), first_cut) {
                (Some(tokens), _) => tokens.output >= limit - limit / 10,
                (None, Some(bytes)) => reply_bytes(reply) > 2 * bytes,
                (None, None) => true,
            }
    }

    async fn attempt(
        &self,
        attempt: CallAttempt<'_>,
        session: &mut Session,
        received: &mut Received,
        permit: &mut dyn Permit,
    ) -> Result<(), Failure> {
        let (service, model) = self.model.as_ref().map(|(service, model)| (*service, model.as_str())).unzip();
        let span = tracing::info_span!(
            "chat",
            otel.name = model.map(|model| format!("chat {model}")),
            otel.kind = "client",
            otel.status_code = Empty,
            server.address = self.server.as_ref().and_then(Url::host_str),
            server.port = self.server.as_ref().and_then(Url::port_or_known_default),
            gen_ai.operation.name = "chat",
            gen_ai.provider.name = service,
            gen_ai.request.model = model,
            gen_ai.usage.input_tokens = Empty,
            gen_ai.usage.output_tokens = Empty,
            "error.type" = Empty,
        );
        received.model_notes.for_trace = (model.is_some() && !span.is_disabled()).then(Box::default);
        let mut sending = self.connector.send(attempt, session, received).instrument(span.clone());
        let mut deadline = Instant::now() + self.timeout;
        let outcome = loop {
            if let Ok(outcome) = timeout_at(deadline, &mut sending).await {
                break outcome;
            }
            // The time that a call spends in the server's queue, behind our own earlier calls, is not held against it.
            match permit.queue_moved_at().map(|moved| moved + self.timeout).filter(|later| *later > deadline) {
                Some(later) => deadline = later,
                None => break Err(Failure::timed_out(self.timeout)),
            }
        };
        drop(sending);
        match &outcome {
            Ok(()) => permit.note_answer(Answer { served_for: received.served_for, timeout: self.timeout }),
            Err(_) => self.connector.salvage(received).await,
        }
        if let Some(tokens) = received.tokens {
            span.record("gen_ai.usage.input_tokens", tokens.input).record("gen_ai.usage.output_tokens", tokens.output);
        }
        if let Some(response) = received.model_notes.for_trace.take() {
            self.trace_response(&span, *response, session);
        }
        if let Err(failure) = &outcome {
            span.record("error.type", tracing::field::debug(failure.cause)).record("otel.status_code", "ERROR");
        }
        outcome
    }

    /// The server chose these texts, so only what looks like a name is kept, and no credential.
    fn trace_response(&self, span: &Span, ForTrace { id, model, finish_reason }: ForTrace, session: &Session) {
        let is_name = |text: &str| {
            (1..=LONGEST_NAME_IN_TRACE).contains(&text.len())
                && text.bytes().all(|byte| byte.is_ascii_graphic())
                && !self.holds_a_credential(text, session)
        };
        for (key, text) in [("gen_ai.response.id", id), ("gen_ai.response.model", model)] {
            if is_name(&text) {
                span.set_attribute(key, text);
            }
        }
        if is_name(&finish_reason) {
            span.set_attribute("gen_ai.response.finish_reasons", telemetry::list_of(finish_reason));
        }
    }

    async fn apply_transform(&self, request: Request<'_>, reply: &mut Reply) -> Result<(), Failure> {
        let Some(transform) = &self.transform else { return Ok(()) };
        if !reply.filter.is_empty() {
            return Ok(());
        }
        let context = json!({ "vars": request.variables });
        let mut output = transform.require(&[reply.text.as_str().into(), context.clone()], &reply.text).await;
        // A reply that was a map is text by now, and the expression may expect either.
        if output.is_err()
            && let Ok(json) = serde_json::from_str::<Value>(&reply.text)
        {
            output = transform.require(&[json, context], &reply.text).await;
        }
        let output = output?;
        let text = template::text_of(&output);
        if text.trim().is_empty() && reply.tool_calls.is_empty() {
            return Err(Failure::empty(false, 0).during(&transform.label));
        }
        reply.text = text.into();
        Ok(())
    }

    /// `None` if it cannot be read, as when the conversation that `verify` names does not exist yet.
    async fn state_before(&self, request: Request<'_>, session: &mut Session) -> Option<Observation> {
        self.in_time(self.connector.open(request, session)).await.ok()?;
        Some(Observation::new(Channel::StateBefore, self.read_state(request, session).await.ok()?))
    }

    async fn read_state(&self, request: Request<'_>, session: &mut Session) -> Result<String, Failure> {
        let Some(verify) = &self.verify else { return Ok(String::new()) };
        let mut retries = Retries::new(self.max_retries, false);
        loop {
            match self.in_time(verify.run(&*self.connector, request, session)).await {
                Ok(state) => return Ok(state),
                Err(failure) => tokio::time::sleep(retries.wait_after(&failure).ok_or(failure)?).await,
            }
        }
    }

    fn usage(&self, tokens: Tokens) -> Usage {
        Usage {
            calls: 1,
            input_tokens: tokens.input,
            output_tokens: tokens.output,
            nano_usd: self.price.map_or(0, |price| price.nano_usd(tokens.input, tokens.output)),
            unpriced_calls: self.price.is_none().into(),
        }
    }

    /// As reported, or else estimated.
    fn tokens_used(
        &self,
        attempt: CallAttempt,
        received: &Received,
        outcome: &Result<(), Failure>,
        most: Tokens,
    ) -> Tokens {
        let is_cut_short = outcome.as_ref().is_err_and(|failure| failure.is_cut_short);
        if !is_cut_short && let Some(reported) = received.tokens {
            return reported;
        }
        match outcome {
            _ if !self.estimates_tokens => Tokens::default(),
            // The model may have gone on to its limit unseen.
            Err(_) if is_cut_short => most,
            Err(_) => Tokens::default(),
            Ok(()) => Tokens {
                input: attempt.bytes().div_ceil(BYTES_PER_TOKEN),
                output: Some(reply_bytes(&received.reply).div_ceil(BYTES_PER_TOKEN))
                    .map_or(0, |tokens| if most.output > 0 { tokens.min(most.output) } else { tokens }),
            },
        }
    }
}
