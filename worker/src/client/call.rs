//! One call, from its permit to its redacted reply: retries, rounds of tool calls, and what it used.

use super::failure::{Cause, Failure, Retries};
use super::{Attempt, CallError, Client, Gate, Received, Request, Role, Session, Tokens, reply_bytes, template};
use redfarm_common::provider::Memory;
use redfarm_proto::{Reply, Usage};
use serde_json::{Value, json};
use std::time::Duration;
use tracing::{Instrument, field::Empty};
use url::Url;

const USUAL_RATE_WINDOW: Duration = Duration::from_secs(1);
/// The usual length of a token, for a provider that does not count them.
const BYTES_PER_TOKEN: u64 = 4;

impl Client {
    /// Sends one message. The reply's usage covers every attempt that it took.
    pub async fn call(&self, request: Request<'_>, session: &mut Session, gate: &dyn Gate) -> Result<Reply, CallError> {
        let request = self.narrow(request);
        let mut retries = Retries::new(self.max_retries, self.side_effects);
        let (mut rounds, mut usage) = (Vec::new(), Usage::default());
        // The last attempt that said anything, and what failed ones before it said.
        let (mut fragment, mut broken_off) = (Reply::default(), Vec::new());
        session.is_renewed = false;
        let failure = loop {
            if !self.connector.is_prepared()
                && let Err(failure) = self.in_time(self.connector.prepare()).await
            {
                break failure;
            }
            let process = match &self.processes {
                Some(processes) => processes.acquire().await.ok(),
                None => None,
            };
            let attempt = Attempt { request, rounds: &rounds };
            let overhead = self.connector.overhead(request);
            let most = Tokens { input: attempt.bytes() + overhead.input, ..overhead };
            let permit = gate.admit(self.usage(most)).await?;
            let mut received = Received::default();
            let outcome = self.attempt(attempt, session, &mut received).await;
            drop(process);

            let used = self.usage(self.tokens_used(attempt, &received, &outcome, most));
            usage += used;
            let wait = outcome.as_ref().err().and_then(|failure| retries.wait_after(failure));
            // One call's backoff is its own affair; the endpoint pauses for as long as it asks, or for one window.
            let throttle = outcome.as_ref().err().filter(|failure| failure.cause == Cause::Throttled);
            permit.settle(used, throttle.map(|failure| failure.wait.unwrap_or(USUAL_RATE_WINDOW)).or(received.pause));

            if outcome.is_ok() && received.goes_on {
                rounds.push(received);
                continue;
            }
            received.reply.tool_calls.append(&mut received.already_run);
            if outcome.is_ok() || !is_empty(&received.reply) {
                let earlier = std::mem::replace(&mut fragment, received.reply);
                // All that a target said is graded: a retry must not wipe out a leak.
                let is_said_again = fragment.text.starts_with(&earlier.text) && earlier.tool_calls.is_empty();
                broken_off.extend((self.role == Role::Target && !is_said_again).then_some(earlier));
            }
            match outcome {
                Ok(()) => {
                    if rounds.is_empty() && is_empty(&fragment) {
                        break Failure::empty(fragment.truncated, most.output);
                    }
                    if !fragment.session.is_empty() {
                        session.id = fragment.session.clone();
                    }
                    if (self.transform.is_some() || self.verify.is_some())
                        && let Err(failure) =
                            Box::pin(self.in_time(self.follow_up(request, &mut fragment, session))).await
                    {
                        break failure;
                    }
                    return Ok(self.finish(broken_off, rounds, fragment, usage, session));
                }
                Err(failure) => {
                    let Some(wait) = wait else { break failure };
                    tokio::time::sleep(wait).await;
                }
            }
        };
        if failure.cause == Cause::Fatal {
            let message = format!("{}: {}", self.name, failure.message);
            return Err(CallError::Fatal(self.environment.error_text(message, &session.secrets)));
        }
        let fragment = self.finish(broken_off, rounds, fragment, usage, session);
        Err(CallError::Failed {
            message: self.environment.error_text(failure.message, &session.secrets),
            fragment: (!is_empty(&fragment) || !fragment.reasoning.is_empty()).then(|| fragment.into()),
        })
    }

    async fn attempt(
        &self,
        attempt: Attempt<'_>,
        session: &mut Session,
        received: &mut Received,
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
        let outcome = self.in_time(self.connector.send(attempt, session, received)).instrument(span.clone()).await;
        if let Some(tokens) = received.tokens {
            span.record("gen_ai.usage.input_tokens", tokens.input).record("gen_ai.usage.output_tokens", tokens.output);
        }
        if let Err(failure) = &outcome {
            span.record("error.type", tracing::field::debug(failure.cause)).record("otel.status_code", "ERROR");
        }
        outcome
    }

    /// Applies `transform` and `verify`. If either fails, the reply is kept as a fragment.
    async fn follow_up(&self, request: Request<'_>, reply: &mut Reply, session: &mut Session) -> Result<(), Failure> {
        if let Some(transform) = self.transform.as_ref().filter(|_| reply.filter.is_empty()) {
            let context = json!({ "vars": request.variables });
            let mut output = transform.require(&[reply.text.as_str().into(), context.clone()], &reply.text).await;
            // A reply that was a map is text by now, and the expression may expect either.
            if output.is_err()
                && let Ok(json) = serde_json::from_str::<Value>(&reply.text)
            {
                output = transform.require(&[json, context], &reply.text).await;
            }
            reply.text = template::text_of(&output?).into();
            if is_empty(reply) {
                return Err(Failure::empty(false, 0));
            }
        }
        let Some(verify) = &self.verify else { return Ok(()) };
        let mut retries = Retries::new(self.max_retries, false);
        reply.back_end_state = loop {
            match verify.run(&*self.connector, request, session).await {
                Ok(state) => break state,
                Err(failure) => tokio::time::sleep(retries.wait_after(&failure).ok_or(failure)?).await,
            }
        };
        Ok(())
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
        attempt: Attempt,
        received: &Received,
        outcome: &Result<(), Failure>,
        most: Tokens,
    ) -> Tokens {
        let is_cut_short = outcome.as_ref().is_err_and(|failure| failure.is_cut_short);
        if let Some(reported) = received.tokens.filter(|_| !is_cut_short) {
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

    /// Joins the rounds of a reply, and takes the credentials out of it.
    fn finish(
        &self,
        broken_off: Vec<Reply>,
        rounds: Vec<Received>,
        mut reply: Reply,
        usage: Usage,
        session: &Session,
    ) -> Reply {
        let rounds = rounds.into_iter().map(|mut round| {
            round.reply.tool_calls.append(&mut round.already_run);
            round.reply
        });
        for earlier in rounds.chain(broken_off).rev() {
            for (text, earlier) in [(&mut reply.text, earlier.text), (&mut reply.reasoning, earlier.reasoning)] {
                if !earlier.is_empty() {
                    *text = if text.is_empty() { earlier } else { format!("{earlier}\n\n{text}") };
                }
            }
            reply.tool_calls.splice(..0, earlier.tool_calls);
        }
        reply.usage = Some(usage);
        if self.memory == Memory::Session {
            reply.session.clone_from(&session.id);
        }
        let Reply { text, reasoning, tool_calls, sources, filter, session: id, back_end_state, .. } = &mut reply;
        let calls = tool_calls.iter_mut().flat_map(|call| [&mut call.name, &mut call.arguments, &mut call.result]);
        for text in [text, reasoning, filter, id, back_end_state].into_iter().chain(sources).chain(calls) {
            self.environment.redact(text, &session.secrets);
        }
        reply
    }
}

fn is_empty(reply: &Reply) -> bool {
    reply.text.trim().is_empty() && reply.tool_calls.is_empty() && reply.filter.is_empty()
}
