//! One delivery of a task: makes its calls, and reports what happens.

use super::admission::CallAdmission;
use super::outbox::Outbox;
use super::watching::Reports;
use super::{Connection, PreparedRun, trace};
use crate::ask::Ask;
use crate::client::{CallError, Observed, OutputSchema, Request, Role, Session};
use async_trait::async_trait;
use futures::FutureExt;
use parking_lot::Mutex;
use redfarm_common::telemetry;
use redfarm_proto::{Event, Grade, Message, Reply, Task, Trial, Turn, TurnGrade, event::End, task::Work};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::Instant;
use tracing::Instrument;

pub const MAY_HAVE_ARRIVED: &str = "the case was cut off after a turn that may have arrived; \
    the target has side effects, so only `resume --retry-errors` sends it again";

pub struct TaskAttempt {
    pub run: Arc<PreparedRun>,
    /// The case's number; 0 for any other task.
    pub case: u64,
    /// The case's target.
    target: u32,
    pub(super) task: Task,
    outbox: Outbox,
    /// What the next event will carry.
    pub(super) unreported: Arc<Mutex<Event>>,
    sequence: AtomicU32,
    last_posted: AtomicU64,
    /// Past this the task may be another worker's, even if this one has not been told.
    pub(super) leased_until: Mutex<Instant>,
    /// In a check, what the tap and the receiver saw of each question.
    pub watched_checks: Mutex<Vec<Reports>>,
}

impl TaskAttempt {
    pub fn new(run: Arc<PreparedRun>, task: Task, work: Option<&Work>, outbox: Outbox) -> Self {
        let (case, target) = match work {
            Some(Work::Case(task)) => (task.number, task.case.as_ref().map_or(0, |case| case.target)),
            _ => (0, 0),
        };
        Self {
            run,
            case,
            target,
            task,
            outbox,
            unreported: Arc::default(),
            sequence: AtomicU32::new(0),
            last_posted: AtomicU64::new(0),
            leased_until: Mutex::new(Instant::now()),
            watched_checks: Mutex::default(),
        }
    }

    pub fn lease_until(&self, end: Instant) {
        *self.leased_until.lock() = end;
    }

    pub fn traceparent(&self) -> &str {
        &self.task.traceparent
    }

    pub fn trace_id(&self) -> &str {
        telemetry::trace_id(&self.task.traceparent)
    }

    pub fn trial(&self) -> Option<Trial> {
        self.task.trial
    }

    /// What the application is for, in the context of this source.
    pub fn purpose(&self, source: u32) -> &str {
        let plan = &self.run.plan;
        let context = plan.sources[source as usize].context.map(|context| &plan.contexts[context as usize].purpose);
        context.into_iter().chain([&plan.purpose]).find(|purpose| !purpose.is_empty()).unwrap_or(&self.task.purpose)
    }

    pub fn note_turn(&self, turn: &Turn) {
        self.unreported.lock().turns.push(turn.clone());
    }

    pub fn note_grade(&self, turn: u32, grade: Grade) {
        self.unreported.lock().grades.push(TurnGrade { turn, grade: Some(grade) });
    }

    /// Publishes all that has been noted and spent since the last report.
    pub async fn report(&self, end: Option<End>) {
        let event = || Event {
            token: self.task.token,
            sequence: self.sequence.fetch_add(1, Relaxed) + 1,
            case: self.case,
            target: self.target,
            traceparent: self.task.traceparent.clone(),
            end,
            ..std::mem::take(&mut *self.unreported.lock())
        };
        self.last_posted.store(self.outbox.post(event).await, Relaxed);
    }

    /// Waits until the broker has all that was reported.
    pub async fn published(&self) {
        self.outbox.published(self.last_posted.load(Relaxed)).await;
    }

    /// One call, with its retries. What earlier calls brought is published first, so that it outlives this worker.
    /// With `send`, the number of a turn to a target with side effects, no two attempts at the case both make the call.
    pub async fn observe(
        &self,
        connection: &Connection,
        request: Request<'_>,
        session: &mut Session,
        send: Option<u32>,
    ) -> Observed {
        self.observe_under(CallAdmission { attempt: self, connection, send, tapped: None }, request, session).await
    }

    pub(super) async fn observe_under(
        &self,
        admission: CallAdmission<'_>,
        request: Request<'_>,
        session: &mut Session,
    ) -> Observed {
        let connection = admission.connection;
        let client = match connection.client() {
            Ok(client) => client,
            Err(error) => return error.into(),
        };
        let has_news = {
            let unreported = self.unreported.lock();
            !unreported.turns.is_empty() || !unreported.grades.is_empty()
        };
        if has_news {
            self.report(None).await;
        }
        let span = trace::call(connection.role);
        let own = telemetry::traceparent_of(&span);
        let chosen = request.traceparent.or(own.as_deref());
        let traceparent = (connection.role == Role::Target).then(|| chosen.unwrap_or(&self.task.traceparent));
        let _waiting = connection.waiting.begin();
        let observed = client
            .observe(Request { traceparent, ..request }, session, &admission)
            .boxed()
            .instrument(span.clone())
            .await;
        if !observed.error.as_ref().is_some_and(CallError::is_stop) {
            let reply = if observed.error.is_none() { observed.reply.as_ref() } else { None };
            let labelled = |reply: &Reply| client.labelled(&reply.text, session).unwrap_or_else(|| reply.text.clone());
            trace::content(&span, request.messages, || reply.map(labelled));
        }
        observed
    }

    pub fn model<'a>(&'a self, connection: &'a Connection) -> Model<'a> {
        Model { attempt: self, connection }
    }

    pub fn attacker(&self) -> Result<Model<'_>, CallError> {
        let attacker = self.run.attacker.as_ref().map(|attacker| self.model(attacker));
        attacker.ok_or_else(|| CallError::Fatal("this needs an attacker model: set `redteam.provider`".into()))
    }
}

/// The attacker model or a judge, as one attempt calls it.
pub struct Model<'a> {
    attempt: &'a TaskAttempt,
    connection: &'a Connection,
}

#[async_trait]
impl Ask for Model<'_> {
    async fn ask(&self, messages: &[Message], schema: &OutputSchema) -> Result<Reply, CallError> {
        let request = Request { messages, schema: Some(schema), ..Request::default() };
        let mut session = Session::default();
        let observed = self.attempt.observe(self.connection, request, &mut session, None).await;
        self.connection.client()?.reply_of(observed, &session)
    }

    fn name(&self) -> &str {
        &self.connection.name
    }
}
