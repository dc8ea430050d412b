//! One delivery of a task: makes its calls within the limits and budget, and reports what happens.

use crate::answer::Ask;
use crate::client::{CallError, Gate, Observed, OutputSchema, Permit, Request, Role, Session};
use crate::outbox::Outbox;
use crate::purse::Grant;
use crate::scan::{Connection, Scan};
use crate::worker::RETRY_PAUSE;
use crate::{case, check, generate, metrics, setup, trace};
use async_trait::async_trait;
use futures::FutureExt;
use parking_lot::Mutex;
use redfarm_common::limit::{Answer, Slot};
use redfarm_common::telemetry;
use redfarm_proto::{
    Announcement, Event, Grade, Message, Reply, Task, Trial, Turn, TurnGrade, Usage, event::End, task::Work,
};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tracing::Instrument;

pub const MAY_HAVE_ARRIVED: &str = "the case was cut off after a turn that may have arrived; \
    the target has side effects, so only `resume --retry-errors` sends it again";

pub struct Attempt {
    pub scan: Arc<Scan>,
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

/// The run is stopping or the lease is gone, so the task goes back as it is.
fn handed_back() -> CallError {
    CallError::Stopped(String::new())
}

impl Attempt {
    pub fn new(scan: Arc<Scan>, task: Task, work: Option<&Work>, outbox: Outbox) -> Self {
        let (case, target) = match work {
            Some(Work::Case(task)) => (task.number, task.case.as_ref().map_or(0, |case| case.target)),
            _ => (0, 0),
        };
        Self {
            scan,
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

    pub fn trace_id(&self) -> &str {
        telemetry::trace_id(&self.task.traceparent)
    }

    pub fn trial(&self) -> Option<Trial> {
        self.task.trial
    }

    /// What the application is for, in the context of this source.
    pub fn purpose(&self, source: u32) -> &str {
        let plan = &self.scan.plan;
        let context = plan.sources[source as usize].context.map(|context| &plan.contexts[context as usize].purpose);
        context.into_iter().chain([&plan.purpose]).find(|purpose| !purpose.is_empty()).unwrap_or(&self.task.purpose)
    }

    pub async fn perform(&self, work: Option<Work>, alone: bool) -> End {
        if alone {
            // The coordinator must know which task was running if this worker dies.
            self.report(None).await;
            self.published().await;
        }
        let span = tracing::info_span!(parent: None, "task", redfarm.run.id = self.scan.run, redfarm.outcome = tracing::field::Empty);
        telemetry::set_parent(&span, &self.task.traceparent);
        let performing = async {
            Ok(match work {
                Some(Work::Case(task)) => End::Result(case::run(self, task).await?),
                Some(Work::Generate(task)) => End::Generated(Box::pin(generate::batch(self, &task)).await?),
                Some(Work::Check(task)) => End::Checked(Box::pin(check::provider(self, task.provider)).await?),
                Some(Work::ExtractPurpose(_)) => End::Purpose(Box::pin(setup::extract_purpose(self)).await?),
                Some(Work::Control(task)) => End::Controlled(Box::pin(setup::control(self, task.target)).await?),
                None => End::Stopped("a worker got a kind of task that it does not know".into()),
            })
        };
        match AssertUnwindSafe(performing).catch_unwind().instrument(span).await {
            Ok(Ok(end)) => end,
            Ok(Err(CallError::Stopped(reason))) if reason.is_empty() => End::HandedBack(true),
            Ok(Err(error)) => End::Stopped(error.to_string()),
            Err(_) => End::Stopped("a worker failed while setting the run up; its log has the cause".into()),
        }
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
        let gate = Toll { attempt: self, connection, send };
        let _waiting = connection.waiting.begin();
        let observed =
            client.observe(Request { traceparent, ..request }, session, &gate).boxed().instrument(span.clone()).await;
        if !matches!(observed.error, Some(CallError::Stopped(_))) {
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
        let attacker = self.scan.attacker.as_ref().map(|attacker| self.model(attacker));
        attacker.ok_or_else(|| CallError::Fatal("this needs an attacker model: set `redteam.provider`".into()))
    }
}

/// The attacker model or a judge, as one attempt calls it.
pub struct Model<'a> {
    attempt: &'a Attempt,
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

struct Toll<'a> {
    attempt: &'a Attempt,
    connection: &'a Connection,
    send: Option<u32>,
}

impl Toll<'_> {
    /// Comes last, so that a turn which the budget or a stop holds back is not taken for one that may have arrived.
    async fn announce(&self, send: u32) -> Result<(), CallError> {
        let Attempt { scan, case, task, .. } = self.attempt;
        let announcement = Announcement { run: scan.run.clone(), case: *case, send, token: task.token };
        loop {
            match scan.worker.coordinator.clone().announce(announcement.clone()).await {
                Ok(reply) if reply.get_ref().first => return Ok(()),
                Ok(_) => return Err(CallError::failed(MAY_HAVE_ARRIVED)),
                Err(_) => tokio::time::sleep(RETRY_PAUSE).await,
            }
        }
    }
}

#[async_trait]
impl Gate for Toll<'_> {
    async fn admit(&self, most: Usage) -> Result<Box<dyn Permit>, CallError> {
        let (scan, role, asked) = (&self.attempt.scan, self.connection.role, Instant::now());
        let admission = async {
            if role == Role::Target {
                // However a worker is lost, a case then repeats one turn at most.
                self.attempt.published().await;
            }
            let slot = self.connection.limiter.acquire(most.tokens()).await;
            // A reply that has arrived is still judged: a breach counts even from a stale attempt.
            if role != Role::Judge && *self.attempt.leased_until.lock() <= Instant::now() {
                return Err(handed_back());
            }
            let grant = match &scan.purse {
                Some(purse) => Some(purse.grant(most.into()).await.map_err(CallError::Stopped)?),
                None => None,
            };
            Ok((slot, grant))
        };
        let (slot, grant) =
            scan.signals.call_nothing.run_until_cancelled(admission).await.ok_or_else(handed_back)??;
        if let Some(send) = self.send {
            Box::pin(self.announce(send)).await?;
        }
        Ok(Box::new(Pass {
            slot,
            grant,
            role,
            asked,
            admitted: Instant::now(),
            unreported: self.attempt.unreported.clone(),
        }))
    }
}

struct Pass {
    slot: Slot,
    grant: Option<Grant>,
    role: Role,
    asked: Instant,
    admitted: Instant,
    unreported: Arc<Mutex<Event>>,
}

impl Permit for Pass {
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
