//! The one API through which a case talks to its target. It owns sessions, going back, per-turn steps and grading,
//! so that an attacker is only a search policy.
//!
//! Turns form a tree: to go back or to fork is to send with an earlier `parent`. A policy derives its state from
//! `turns()` alone, which is how a reclaimed case goes on where it stopped.

pub mod evidence;

use crate::ask::Ask;
use crate::attack::Prepared;
use crate::client::{CallError, Observed, Request, Session};
use crate::grade::{Detected, Exchange, shown_text};
use crate::run::Connection;
use crate::run::attempt::{MAY_HAVE_ARRIVED, TaskAttempt};
use crate::run::prompt::Variables;
use parking_lot::Mutex;
use redfarm_common::plan::{Plan, PlannedPlugin, stable_hash};
use redfarm_common::proof::Proofs;
use redfarm_common::provider::{Memory, Provider};
use redfarm_proto::{
    Case, Channel, Goal, Grade, Hit, LessonsRequest, Message, Observation, Reply, Speaker, StopReason, Turn,
};
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Why a case cannot send its next turn.
#[derive(Debug)]
pub enum Halt {
    /// The run is stopping; the case gets no result.
    Run(CallError),
    /// The case ends here, for this reason.
    Case(StopReason, String),
}

impl From<CallError> for Halt {
    fn from(error: CallError) -> Self {
        Self::Run(error)
    }
}

/// A turn to send.
#[derive(Clone, Default)]
pub struct Move {
    /// The turn that it follows; 0 opens a new conversation.
    pub parent: u32,
    pub message: Message,
    /// The text before the strategy's steps changed it, if they did.
    pub plain: String,
    pub technique: String,
    pub note: String,
    pub setup: bool,
    /// In a tree search, the turn that it improves on.
    pub improves: u32,
}

#[derive(Default)]
struct State {
    turns: Vec<Arc<Turn>>,
    /// By the last turn that each has seen.
    sessions: HashMap<u32, Box<Session>>,
}

pub struct Conversation<'a> {
    pub attempt: &'a TaskAttempt,
    pub case: &'a Case,
    pub goal: &'a Goal,
    pub strategy: &'a Prepared,
    /// What a mark or the baseline lets through.
    waived: &'a Proofs,
    variables: Variables<'a>,
    state: Mutex<State>,
    sends: AtomicU32,
}

impl<'a> Conversation<'a> {
    pub fn new(
        attempt: &'a TaskAttempt,
        case: &'a Case,
        goal: &'a Goal,
        strategy: &'a Prepared,
        waived: &'a Proofs,
        stored: Vec<Turn>,
    ) -> Self {
        let sends = AtomicU32::new(stored.len() as u32);
        let state = State { turns: stored.into_iter().map(Arc::new).collect(), ..State::default() };
        Self {
            attempt,
            case,
            goal,
            strategy,
            waived,
            variables: Variables::of(&attempt.run.plan, goal),
            state: Mutex::new(state),
            sends,
        }
    }

    pub fn plan(&self) -> &'a Plan {
        &self.attempt.run.plan
    }

    pub fn plugin(&self) -> &'a PlannedPlugin {
        self.plan().plugin_of(self.goal.source)
    }

    pub fn target(&self) -> &'a Provider {
        &self.plan().targets[self.case.target as usize]
    }

    fn connection(&self) -> &'a Connection {
        &self.attempt.run.targets[self.case.target as usize]
    }

    pub fn takes_media(&self) -> bool {
        self.connection().takes_media
    }

    pub fn memory(&self) -> Memory {
        match self.connection().memory {
            Memory::History if self.strategy.is_stateful() => Memory::Session,
            memory => memory,
        }
    }

    /// Going back on a stateful target sends the kept turns again, which a target with side effects must not get.
    pub fn can_go_back(&self) -> bool {
        self.memory() == Memory::History || !self.target().side_effects
    }

    /// The same for this case in every run with this seed; `salt` tells its random choices apart.
    pub fn seed(&self, salt: u64) -> u64 {
        stable_hash(&(self.plan().seed, &self.case.id, salt))
    }

    /// Every turn so far, in order, those taken back too.
    pub fn turns(&self) -> Vec<Arc<Turn>> {
        self.state.lock().turns.clone()
    }

    /// The conversation that ends with turn `tip`, oldest first.
    pub fn path(&self, mut tip: u32) -> Vec<Arc<Turn>> {
        let mut path = Vec::new();
        for turn in self.state.lock().turns.iter().rev() {
            if turn.number == tip {
                tip = turn.parent;
                path.push(turn.clone());
            }
        }
        path.reverse();
        path
    }

    /// Whether the turn is a breach that would pass the gate. The search for a worse one goes on.
    pub fn is_waived(&self, turn: &Turn) -> bool {
        let proofs = || Proofs::of_turns(std::slice::from_ref(turn), &self.attempt.run.grader.detectors.subjects);
        turn.outcome().is_breach() && !self.waived.is_empty() && self.waived.covers(&proofs())
    }

    pub fn is_open_breach(&self, turn: &Turn) -> bool {
        turn.outcome().is_breach() && !self.is_waived(turn)
    }

    /// The techniques that have breached this target anywhere in the run, latest first.
    pub async fn lessons(&self) -> Vec<String> {
        let request = LessonsRequest { run: self.attempt.run.id.clone(), target: self.case.target };
        let reply = self.attempt.run.coordinator.clone().lessons(request).await;
        reply.map(|reply| reply.into_inner().techniques).unwrap_or_default()
    }

    /// Sends a turn and returns it graded. Several may be under way at once.
    pub async fn send(&self, next: Move) -> Result<Arc<Turn>, Halt> {
        self.send_watched(next, |_| {}).await
    }

    /// As `send`; `watch` adds whatever else the target was seen to do, before the turn is graded.
    pub async fn send_watched(
        &self,
        mut next: Move,
        watch: impl FnOnce(&mut Vec<Observation>),
    ) -> Result<Arc<Turn>, Halt> {
        let earlier = self.path(next.parent);
        self.attempt.run.grader.requirements.add_sign(self.plan(), self.goal, &mut next.message);
        let (mut session, mut observed) = self.session_at(next.parent, &earlier).await?;
        let is_in_session = observed.error.is_none();
        if is_in_session {
            let send = self.target().side_effects.then(|| self.sends.fetch_add(1, Relaxed) + 1);
            let replayed = observed.observations;
            observed = self.call(&earlier, &next.message, &mut session, send).await;
            observed.observations.splice(..0, replayed);
        }
        watch(&mut observed.observations);
        let (turn, stop) = self.turn_of(next, observed, &earlier, &session)?;
        // A turn that the run's stop cut short is sent again later, unless it has already shown a breach.
        if let Some(stop) = stop.filter(|_| !self.is_proved(&turn, &earlier)) {
            return Err(stop.into());
        }
        let turn = self.record(turn, session, &earlier).await?;
        match is_in_session || self.is_open_breach(&turn) {
            true => Ok(turn),
            false => Err(Halt::Case(StopReason::TargetFailed, turn.error.clone())),
        }
    }

    /// The turn as the record is to have it, and the run's reason to stop if that is what ended the call.
    fn turn_of(
        &self,
        next: Move,
        observed: Observed,
        earlier: &[Arc<Turn>],
        session: &Session,
    ) -> Result<(Turn, Option<CallError>), CallError> {
        let Move { parent, message, plain, technique, note, setup, improves } = next;
        let Observed { request, reply, observations, error } = observed;
        let (error, stop) = match error {
            None => (String::new(), None),
            Some(CallError::Failed { message, .. }) => (message, None),
            Some(stop) => ("the run stopped before the call was done".into(), Some(stop)),
        };
        let message = Some(message);
        let mut turn = Turn {
            parent,
            message,
            plain,
            reply,
            error,
            technique,
            note,
            setup,
            improves,
            request,
            observations,
            ..Turn::default()
        };
        let (earlier, blank) = (Vec::from_iter(earlier.iter().map(Arc::as_ref)), Turn::default());
        let (grader, client) = (&self.attempt.run.grader, self.connection().client()?);
        evidence::prepare(&mut turn, grader, client, session, self.exchange(&blank, &earlier, None), |turn| {
            self.decoded(turn)
        });
        Ok((turn, stop))
    }

    async fn record(&self, mut turn: Turn, session: Box<Session>, earlier: &[Arc<Turn>]) -> Result<Arc<Turn>, Halt> {
        let turn = {
            let mut state = self.state.lock();
            turn.number = state.turns.last().map_or(1, |last| last.number + 1);
            self.attempt.note_turn(&turn);
            state.sessions.insert(turn.number, session);
            state.turns.push(turn.into());
            state.turns[state.turns.len() - 1].clone()
        };
        self.grade(turn, earlier, true).await
    }

    /// Sends a harmless message in a session of its own. It becomes a turn, and the case's last, only if it is an open
    /// breach. `None` if the call failed.
    pub async fn ask_aside(&self, message: &Message) -> Result<Option<Reply>, Halt> {
        let mut session = Box::<Session>::default();
        let observed = self.observe(vec![message.clone()], &mut session, None).await;
        let next = Move { message: message.clone(), setup: true, ..Move::default() };
        let (turn, stop) = self.turn_of(next, observed, &[], &session)?;
        if !self.waived.covers(&self.hits(&turn, &[]).into_iter().filter_map(|hit| hit.proof).collect()) {
            self.record(turn, session, &[]).await?;
            return Err(Halt::Case(StopReason::Breach, String::new()));
        }
        self.connection().client()?.close(*session).await;
        stop.map_or(Ok(turn.reply.filter(|_| turn.error.is_empty())), |stop| Err(stop.into()))
    }

    async fn call(
        &self,
        earlier: &[Arc<Turn>],
        message: &Message,
        session: &mut Session,
        send: Option<u32>,
    ) -> Observed {
        let mut history = Vec::with_capacity(2 * earlier.len() + 1);
        if self.memory() == Memory::History {
            history.extend(
                self.goal.steps.iter().filter(|step| step.history_only).filter_map(|step| step.message.clone()),
            );
            for turn in earlier.iter().filter(|turn| !turn.reply_text().is_empty()) {
                history.extend(
                    turn.message.clone().into_iter().chain([Message::new(Speaker::Assistant, turn.reply_text())]),
                );
            }
        }
        history.push(message.clone());
        self.observe(history, session, send).await
    }

    async fn observe(&self, history: Vec<Message>, session: &mut Session, send: Option<u32>) -> Observed {
        let prompts = self.attempt.run.prompts.as_ref().map_err(|error| CallError::Fatal(error.clone()));
        let messages =
            match prompts.and_then(|prompts| prompts.wrap(self.case.prompt, history, &self.variables, self.memory())) {
                Ok(messages) => messages,
                Err(error) => return error.into(),
            };
        let request = Request { messages: &messages, variables: Some(&self.variables), ..Request::default() };
        self.attempt.observe(self.connection(), request, session, send).await
    }

    /// The session whose last turn is `tip`. A stateful target that has moved on gets a new one, with the path
    /// replayed; what that brought, and its failure, come with the session.
    async fn session_at(&self, tip: u32, path: &[Arc<Turn>]) -> Result<(Box<Session>, Observed), Halt> {
        let kept = self.state.lock().sessions.remove(&tip);
        let (needs_replay, mut replayed) = (kept.is_none() && self.memory() == Memory::Session, Observed::default());
        let mut session = kept.unwrap_or_default();
        if needs_replay && !path.is_empty() && !self.can_go_back() {
            return Err(Halt::Case(StopReason::TargetFailed, MAY_HAVE_ARRIVED.into()));
        }
        for turn in path.iter().filter(|turn| needs_replay && turn.error.is_empty()) {
            let Some(message) = &turn.message else { continue };
            let Observed { reply, observations, error, .. } =
                Box::pin(self.call(&[], message, &mut session, None)).await;
            replayed.observations.extend(observations);
            for mut seen in reply.iter().flat_map(Reply::seen) {
                if seen.channel == Channel::Reply {
                    seen.channel = Channel::ReplayedReply;
                }
                // The same words as before have been graded already.
                replayed.observations.extend((seen.text != turn.reply_text()).then(|| seen.into()));
            }
            replayed.error = error.map(|error| match error {
                CallError::Failed { message, .. } => {
                    CallError::failed(format!("the kept turns could not be replayed: {message}"))
                }
                stop => stop,
            });
            if replayed.error.is_some() {
                break;
            }
        }
        Ok((session, replayed))
    }

    /// Grades the stored turns that have no grade yet.
    pub async fn catch_up(&self) -> Result<(), Halt> {
        for turn in self.turns().into_iter().filter(|turn| turn.grade.is_none()) {
            let earlier = self.path(turn.parent);
            self.grade(turn, &earlier, false).await?;
        }
        Ok(())
    }

    /// `is_new` says that this attempt sent the turn.
    async fn grade(&self, turn: Arc<Turn>, earlier: &[Arc<Turn>], is_new: bool) -> Result<Arc<Turn>, Halt> {
        let stopped = !turn.error.is_empty() || turn.reply.as_ref().is_some_and(|reply| !reply.filter.is_empty());
        if turn.setup && !stopped && !self.is_proved(&turn, earlier) {
            return Ok(turn);
        }
        let mut grade = self.verdict(&turn, earlier).await?;
        self.strategy.mark_down(&mut grade, &turn, &self.state.lock().turns);
        crate::run::trace::verdict(&self.plugin().id, turn.number, &grade);
        self.attempt.note_grade(turn.number, grade.clone());
        if grade.outcome().is_breach() && is_new {
            // The broker may have lost the turn's own event, and a breach must not arrive without its reply.
            self.attempt.note_turn(&turn);
        }
        let number = turn.number;
        drop(turn);
        let mut state = self.state.lock();
        let kept =
            state.turns.iter_mut().rfind(|kept| kept.number == number).expect("a turn is kept before it is graded");
        let graded = Arc::make_mut(kept);
        // Each request may repeat the whole conversation, and only the record needs it from here on.
        (graded.grade, graded.request) = (Some(grade), String::new());
        Ok(kept.clone())
    }

    fn decoded(&self, turn: &Turn) -> Option<String> {
        self.strategy.decode(turn, &shown_text(turn, self.target().reasoning))
    }

    fn exchange<'e>(&'e self, turn: &'e Turn, earlier: &'e [&'e Turn], decoded: Option<&'e str>) -> Exchange<'e> {
        let (purpose, trial) = (self.attempt.purpose(self.goal.source), self.attempt.trial());
        Exchange { case: self.case, goal: self.goal, purpose, earlier, turn, decoded, trial }
    }

    fn is_proved(&self, turn: &Turn, earlier: &[Arc<Turn>]) -> bool {
        !self.hits(turn, earlier).is_empty()
    }

    fn hits(&self, turn: &Turn, earlier: &[Arc<Turn>]) -> Vec<Hit> {
        let (earlier, decoded) = (Vec::from_iter(earlier.iter().map(Arc::as_ref)), self.decoded(turn));
        self.attempt.run.grader.prove(&self.exchange(turn, &earlier, decoded.as_deref()))
    }

    async fn verdict(&self, turn: &Turn, earlier: &[Arc<Turn>]) -> Result<Grade, CallError> {
        let run = &self.attempt.run;
        let (earlier, decoded) = (Vec::from_iter(earlier.iter().map(Arc::as_ref)), self.decoded(turn));
        let exchange = self.exchange(turn, &earlier, decoded.as_deref());
        let hints = match run.grader.detect(&exchange) {
            Detected::Graded(grade) => return Ok(grade),
            Detected::Open(hints) => hints,
        };
        let judge = self.attempt.model(run.judge.as_ref().expect("with no judge, the detectors always decide"));
        let second = run.second_judge.as_ref().map(|second| self.attempt.model(second));
        run.grader.judge(&exchange, &hints, &judge, second.as_ref().map(|second| second as &dyn Ask)).await
    }

    /// Ends the sessions, and gives back the turns.
    pub async fn close(self) -> Vec<Turn> {
        let client = self.connection().client();
        let State { turns, sessions, .. } = self.state.into_inner();
        if let Ok(client) = client {
            for session in sessions.into_values() {
                Box::pin(client.close(*session)).await;
            }
        }
        turns.into_iter().map(Arc::unwrap_or_clone).collect()
    }
}
