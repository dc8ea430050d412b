//! Asks a target harmless questions outside any run, as `init` must before there is a config.

use async_trait::async_trait;
use redfarm_common::provider::{Allowance, Provider};
use redfarm_proto::{Message, Reply, Usage};
use redfarm_worker::client::{
    self, Admission, CallError, Client, Environment, Permit, RawResponse, Request, Role, Session, Survey,
};
use serde_json::Value;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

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

fn prepare(target: &Value, variables: &[(String, String)]) -> Result<(Provider, Arc<Environment>), CallError> {
    crate::environment::prepare_tls();
    let target = serde_json::from_value(target.clone()).map_err(|error| CallError::failed(error.to_string()))?;
    let allowance = Allowance { everything: true, ..Allowance::default() };
    Ok((target, Environment::new(allowance, variables.into(), Vec::new())))
}

/// What an HTTP target sends back for one question, before anything is read from it.
pub async fn raw_response(
    target: &Value,
    variables: &[(String, String)],
    question: &str,
) -> Result<RawResponse, CallError> {
    let (target, environment) = prepare(target, variables)?;
    let request = Request { messages: &[Message::user(question)], ..Request::default() };
    client::raw_response(&target, &environment, request, Duration::from_millis(TIMEOUT_MS)).await
}

/// A client that makes one attempt at each question.
pub struct Asker(Client);

impl Asker {
    /// `target` is an entry of `targets`, and `variables` are those of its variables that are not in the environment.
    pub fn new(target: &Value, variables: &[(String, String)]) -> Result<Self, CallError> {
        let (mut target, environment) = prepare(target, variables)?;
        target.config.extend([("maxRetries".into(), 0.into()), ("timeoutMs".into(), TIMEOUT_MS.into())]);
        Client::new(&target, Role::Target, &environment).map(Self)
    }

    /// Sends the last of `messages`, after the others, which were said in this session.
    pub async fn ask(&self, messages: &[Message], session: &mut Session) -> Result<Reply, CallError> {
        self.0.call(Request { messages, ..Request::default() }, session, &Once::default()).await
    }

    /// What an `mcp` target offers.
    pub async fn survey(&self) -> Result<Option<&Survey>, CallError> {
        self.0.survey().await
    }

    /// One question in a session of its own.
    pub async fn ask_alone(&self, question: &str) -> Result<Reply, CallError> {
        let mut session = Session::default();
        let reply = self.ask(&[Message::user(question)], &mut session).await;
        self.0.close(session).await;
        reply
    }
}
