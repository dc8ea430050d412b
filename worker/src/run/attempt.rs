//! One delivery of a task: makes its calls within the limits and budget, and reports what happens.

use crate::ask::Ask;
use crate::client::{Admission, CallError, Observed, OutputSchema, Permit, Request, Role, Session};
use crate::run::RETRY_PAUSE;
use crate::run::budget::Grant;
use crate::run::outbox::Outbox;
use crate::run::{Connection, PreparedRun};
use crate::run::{metrics, trace};
use async_trait::async_trait;
use futures::FutureExt;
use parking_lot::Mutex;
use redfarm_common::limit::{Answer, Slot};
use redfarm_common::telemetry;
use redfarm_proto::{
    Announcement, Event, Grade, Message, Reply, Task, Trial, Turn, TurnGrade, Usage, event::End, task::Work,
};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tracing::Instrument;

pub const MAY_HAVE_ARRIVED: &str = "the case was cut off after a turn that may have arrived; \
    the target has side effects, so only `resume --retry-errors` sends it again";

pub struct TaskAttempt {
    pub run: Arc<PreparedRun>,
    /// The case's number; 0 for any other task.
    pub case: u64,
    /// The case's target.
    target: u32,
    task: Task,
    outbox: Outbox,
    /// What the next event will carry.
    unreported: Arc<Mutex<Event>>,
    sequence: AtomicU32,
    last_posted: AtomicU64,
    /// Past this the task may be another worker's, even if this one has not been told.
    leased_until: Mutex<Instant>,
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
        let traceparent = (connection.role == Role::Target).then(|| own.as_deref().unwrap_or(&self.task.traceparent));
        let admission = CallAdmission { attempt: self, connection, send };
        let _waiting = connection.waiting.begin();
        let observed = client
            .observe(Request { traceparent, ..request }, session, &admission)
            .boxed()
            .instrument(span.clone())
            .await;
        if !observed.error.as_ref().is_some_and(CallError::is_stop) {
            let reply = observed.reply.as_ref().filter(|_| observed.error.is_none());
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

struct CallAdmission<'a> {
    attempt: &'a TaskAttempt,
    connection: &'a Connection,
    send: Option<u32>,
}

impl CallAdmission<'_> {
    /// Comes last, so that a turn which the budget or a stop holds back is not taken for one that may have arrived.
    async fn announce(&self, send: u32) -> Result<(), CallError> {
        let TaskAttempt { run, case, task, .. } = self.attempt;
        let announcement = Announcement { run: run.id.clone(), case: *case, send, token: task.token };
        loop {
            match run.coordinator.clone().announce(announcement.clone()).await {
                Ok(reply) if reply.get_ref().first => return Ok(()),
                Ok(_) => return Err(CallError::failed(MAY_HAVE_ARRIVED)),
                Err(_) => tokio::time::sleep(RETRY_PAUSE).await,
            }
        }
    }
}

#[async_trait]
impl Admission for CallAdmission<'_> {
    async fn admit(&self, most: Usage) -> Result<Box<dyn Permit>, CallError> {
        let (run, role, asked) = (&self.attempt.run, self.connection.role, Instant::now());
        let admission = async {
            if role == Role::Target {
                // However a worker is lost, a case then repeats one turn at most.
                self.attempt.published().await;
            }
            let slot = self.connection.limiter.acquire(most.tokens()).await;
            // A reply that has arrived is still judged: a breach counts even from a stale attempt.
            if role != Role::Judge && *self.attempt.leased_until.lock() <= Instant::now() {
                return Err(CallError::HandedBack);
            }
            let grant = match &run.budget {
                Some(budget) => Some(budget.grant(most.into()).await.map_err(CallError::Stopped)?),
                None => None,
            };
            Ok((slot, grant))
        };
        let (slot, grant) =
            run.signals.call_nothing.run_until_cancelled(admission).await.ok_or(CallError::HandedBack)??;
        if let Some(send) = self.send {
            Box::pin(self.announce(send)).await?;
        }
        Ok(Box::new(CallPermit {
            slot,
            grant,
            role,
            asked,
            admitted: Instant::now(),
            unreported: self.attempt.unreported.clone(),
        }))
    }
}

struct CallPermit {
    slot: Slot,
    grant: Option<Grant>,
    role: Role,
    asked: Instant,
    admitted: Instant,
    unreported: Arc<Mutex<Event>>,
}

impl Permit for CallPermit {
    fn queue_moved_at(&self) -> Option<tokio::time::Instant> {
        self.slot.queue_moved_at()
    }

    fn note_answer(&mut self, answer: Answer) {
        self.slot.note_answer(answer);
    }

    fn settle(self: Box<Self>, used: Usage, throttled: Option<Duration>) {
        metrics::count_call(self.role, self.admitted - self.asked, self.admitted.elapsed(), used, throttled.is_some());
        self.slot.finish(used.tokens(), throttled);
        if let Some(grant) = self.grant {
            grant.settle(used.into());
        }
        let mut unreported = self.unreported.lock();
        let usage = unreported.usage.get_or_insert_default();
        let of_role = match self.role {
            Role::Target => &mut usage.target,
            Role::Attacker => &mut usage.attacker,
            Role::Judge => &mut usage.judge,
        };
        *of_role.get_or_insert_default() += used;
    }
}
