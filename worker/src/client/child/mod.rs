//! Targets that run on this machine: commands, and Python and JavaScript files.

mod process;

pub(super) use process::{Idle, Process};

use super::template::{Scope, fixed_value, text_of};
use super::{CallAttempt, Connector, Environment, Received, Request, Session, failure::Failure, transport::Transport};
use async_trait::async_trait;
use redfarm_common::provider::{Language, Provider, ScriptFile, is_credential_name, references};
use serde_json::{Value, json};
use std::sync::Arc;

enum Program {
    /// Started for each message.
    Command(Vec<String>),
    /// A host that loads the user's file once.
    Host(Vec<String>, Idle),
}

pub struct ChildClient {
    transport: Arc<Transport>,
    program: Program,
    shown_as: String,
    options: Value,
}

/// Fills in environment variables. Any other template in a script's config is the script's own.
pub(super) fn fill(value: &Value, environment: &Environment) -> Result<Value, Failure> {
    match value {
        Value::String(text) if references(text).next().is_some() => fixed_value(text, environment),
        Value::Array(items) => items.iter().map(|item| fill(item, environment)).collect(),
        Value::Object(map) => map.iter().map(|(key, item)| Ok((key.clone(), fill(item, environment)?))).collect(),
        other => Ok(other.clone()),
    }
}

pub(super) fn fill_words(words: Vec<String>, environment: &Environment) -> Result<Vec<String>, Failure> {
    // A child inherits these, and a stack trace may show them.
    let own = std::env::vars_os().map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()));
    let keys = own.chain(environment.inherited.clone()).filter(|(name, _)| name != "PWD" && is_credential_name(name));
    keys.for_each(|(name, key)| environment.learn_unless_planted(&name, &key));
    words.into_iter().map(|word| Ok(text_of(&fill(&word.into(), environment)?).into())).collect()
}

impl ChildClient {
    fn new(provider: &Provider, program: Program, transport: Arc<Transport>) -> Result<Self, Failure> {
        let options =
            json!({ "id": provider.id, "config": fill(&provider.config.clone().into(), &transport.environment)? });
        Ok(Self { transport, program, shown_as: provider.id.clone(), options })
    }

    pub fn command(provider: &Provider, words: Vec<String>, transport: Arc<Transport>) -> Result<Self, Failure> {
        Self::new(provider, Program::Command(fill_words(words, &transport.environment)?), transport)
    }

    pub fn script(provider: &Provider, script: ScriptFile, transport: Arc<Transport>) -> Result<Self, Failure> {
        let mut words = fill_words(vec![script.interpreter], &transport.environment)?;
        let host = match script.language {
            Language::Python => ["-c", include_str!("host.py")],
            Language::JavaScript => ["-e", include_str!("host.cjs")],
        };
        words.extend(host.map(String::from));
        words.extend([
            script.path.display().to_string(),
            script.name.unwrap_or_default(),
            text_of(&json!(script.contract)).into(),
        ]);
        Self::new(provider, Program::Host(words, Idle::default()), transport)
    }
}

fn context(scope: &Scope, request: Request) -> Value {
    let mut variables = scope.values.clone();
    variables.insert("prompt".into(), scope.prompt().into());
    json!({ "vars": variables, "prompt": { "raw": scope.prompt() }, "traceparent": request.traceparent })
}

#[async_trait]
impl Connector for ChildClient {
    async fn send(
        &self,
        attempt: CallAttempt<'_>,
        session: &mut Session,
        received: &mut Received,
    ) -> Result<(), Failure> {
        session.name();
        let (request, cap) = (attempt.request, self.transport.reply_cap);
        let (scope, inherited) = (Scope::new(request, session), &self.transport.environment.inherited);
        attempt.describe(received, || format!("{}\n\n{}", self.shown_as, scope.prompt()));
        match &self.program {
            Program::Command(words) => {
                let added = [scope.prompt().into(), self.options.to_string(), context(&scope, request).to_string()];
                received.reply.text =
                    Process::spawn(&[&words[..], &added].concat(), inherited)?.output(cap, &mut received.body).await?;
            }
            Program::Host(words, idle) => {
                let mut process = idle.take().map_or_else(|| Process::spawn(words, inherited), Ok)?;
                let params =
                    json!({ "prompt": scope.prompt(), "options": self.options, "context": context(&scope, request) });
                let mut response = process.request("call", &params, cap, received).await?;
                idle.put(process);
                received.absorb(response["result"].take())?;
            }
        }
        Ok(())
    }

    fn transport(&self) -> &Transport {
        &self.transport
    }
}
