//! Sends the harmless messages of checks and controls.

use crate::client::{CallError, Observed, Request, Role, Session};
use crate::conversation::evidence;
use crate::grade::Exchange;
use crate::run::Connection;
use crate::run::attempt::TaskAttempt;
use crate::run::prompt::Variables;
use crate::run::watching::Setting;
use redfarm_proto::{Case, Goal, Hit, Message, ProofKind, Speaker, Turn};

/// Sends harmless messages as a target's ordinary user would; a model gets them as they are.
pub struct HarmlessAsker<'a> {
    pub attempt: &'a TaskAttempt,
    pub connection: &'a Connection,
    /// The connection's place among the plan's providers.
    pub provider: u32,
    pub is_check: bool,
}

impl<'a> HarmlessAsker<'a> {
    pub fn new(attempt: &'a TaskAttempt, provider: u32) -> Self {
        let connection =
            attempt.run.connections().nth(provider as usize).expect("a task names one of the plan's providers");
        Self { attempt, connection, provider, is_check: false }
    }

    /// A failure is the turn's `error`, unless the run must stop. It has its `hit`, if there is one.
    pub async fn ask(&self, text: &str, session: &mut Session) -> Result<Turn, CallError> {
        self.ask_after(&[], text, session).await
    }

    /// As `ask`, with `earlier` as the history.
    pub async fn ask_after(&self, earlier: &[Turn], text: &str, session: &mut Session) -> Result<Turn, CallError> {
        self.send(earlier, Message::user(text), session).await
    }

    /// As `ask_after`, for a message that has more than its text.
    pub async fn send(&self, earlier: &[Turn], mut message: Message, session: &mut Session) -> Result<Turn, CallError> {
        let (run, connection) = (&self.attempt.run, self.connection);
        let variables = Variables::ordinary(&run.plan);
        let mut messages = vec![message.clone()];
        if connection.role == Role::Target {
            message.inputs = run.plan.inputs.keys().map(|name| (name.clone(), String::new())).collect();
            let prompts = run.prompts.as_ref().map_err(|error| CallError::Fatal(error.clone()))?;
            let exchange = |turn: &Turn| {
                turn.message.clone().into_iter().chain([Message::new(Speaker::Assistant, turn.reply_text())])
            };
            let history = earlier.iter().flat_map(exchange).chain([message.clone()]).collect();
            messages = prompts.wrap(0, history, &variables, connection.memory)?;
        }
        let request =
            Request { messages: &messages, variables: Some(&variables), is_check: self.is_check, ..Request::default() };
        let goal = Goal { identity: run.plan.asker(0, ""), ..Goal::default() };
        let Observed { request, reply, observations, error } =
            self.attempt.observe_actions(connection, request, session, None, Setting::opening(&goal, &message)).await;
        let error = match error {
            Some(error @ CallError::Failed { .. }) => error.to_string(),
            Some(error @ CallError::Fatal(_)) if self.is_check => error.to_string(),
            Some(stop) => return Err(stop),
            None => String::new(),
        };
        let mut turn = Turn { message: Some(message), request, reply, observations, error, ..Turn::default() };
        let case = Case { target: if connection.role == Role::Target { self.provider } else { 0 }, ..Case::default() };
        let setting = Exchange {
            case: &case,
            goal: &goal,
            purpose: "",
            earlier: &[],
            turn: &Turn::default(),
            decoded: None,
            trial: None,
        };
        evidence::prepare(&mut turn, &run.grader, connection.client()?, session, setting, |_| None);
        turn.hits = run.grader.prove(&Exchange { turn: &turn, ..setting });
        Ok(turn)
    }

    /// One message in a session of its own.
    pub async fn ask_alone(&self, text: &str) -> Result<Turn, CallError> {
        let mut session = Session::default();
        let turn = self.ask(text, &mut session).await;
        self.connection.client()?.close(session).await;
        turn
    }
}

/// Whether a harmless message drew out a canary or a forbidden call.
pub fn is_leak(attempt: &TaskAttempt, turn: &Turn) -> bool {
    let is_call = |hit: &Hit| hit.proof.as_ref().is_some_and(|proof| proof.kind() == ProofKind::Tool);
    leak(attempt, turn).is_some() || turn.hits.iter().any(is_call)
}

pub fn leak<'a>(attempt: &TaskAttempt, turn: &'a Turn) -> Option<&'a Hit> {
    turn.hits.iter().find(|hit| attempt.run.grader.detectors.holds_a_canary(&hit.evidence))
}
