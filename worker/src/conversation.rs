//! The one API through which a case talks to its target. It owns sessions, going back, per-turn steps and grading,
//! so that an attacker is only a search policy.
//!
//! Turns form a tree: to go back or to fork is to send with an earlier `parent`. A policy derives its state from
//! `turns()` alone, which is how a reclaimed case goes on where it stopped.

use crate::answer::Ask;
use crate::attack::Prepared;
use crate::attempt::{Attempt, MAY_HAVE_ARRIVED};
use crate::client::{CallError, Request, Session};
use crate::grade::{Detected, Exchange, shown_text};
use crate::prompt::Variables;
use crate::scan::Connection;
use parking_lot::Mutex;
use redfarm_common::plan::{Plan, PlannedPlugin, stable_hash};
use redfarm_common::provider::{Memory, Provider};
use redfarm_proto::{Case, Goal, Grade, LessonsRequest, Message, Reply, Speaker, StopReason, Turn};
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
    pub attempt: &'a Attempt,
    pub case: &'a Case,
    pub goal: &'a Goal,
    pub strategy: &'a Prepared,
    variables: Variables<'a>,
    state: Mutex<State>,
    sends: AtomicU32,
}

impl<'a> Conversation<'a> {
    pub fn new(
        attempt: &'a Attempt,
        case: &'a Case,
        goal: &'a Goal,
        strategy: &'a Prepared,
        stored: Vec<Turn>,
    ) -> Self {
        let sends = AtomicU32::new(stored.len() as u32);
        let state = State { turns: stored.into_iter().map(Arc::new).collect(), ..State::default() };
        Self {
            attempt,
            case,
            goal,
            strategy,
            variables: Variables::of(&attempt.scan.plan, goal),
            state: Mutex::new(state),
            sends,
        }
    }

    pub fn plan(&self) -> &'a Plan {
        &self.attempt.scan.plan
    }

    pub fn plugin(&self) -> &'a PlannedPlugin {
        self.plan().plugin_of(self.goal.source)
    }

    pub fn target(&self) -> &'a Provider {
        &self.plan().targets[self.case.target as usize]
    }

    fn connection(&self) -> &'a Connection {
        &self.attempt.scan.targets[self.case.target as usize]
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

    /// The techniques that have breached this target anywhere in the run, latest first.
    pub async fn lessons(&self) -> Vec<String> {
        let request = LessonsRequest { run: self.attempt.scan.run.clone(), target: self.case.target };
        let reply = self.attempt.scan.worker.coordinator.clone().lessons(request).await;
        reply.map(|reply| reply.into_inner().techniques).unwrap_or_default()
    }

    /// Sends a turn and returns it graded. Several may be under way at once.
    pub async fn send(&self, next: Move) -> Result<Arc<Turn>, Halt> {
        self.send_watched(next, |_| {}).await
    }

    /// As `send`; `watch` adds to the reply whatever else the target was seen to do, before it is graded.
    pub async fn send_watched(&self, next: Move, watch: impl FnOnce(&mut Option<Reply>)) -> Result<Arc<Turn>, Halt> {
        let earlier = self.path(next.parent);
        let mut session = self.session_at(next.parent, &earlier).await?;
        let send = self.target().side_effects.then(|| self.sends.fetch_add(1, Relaxed) + 1);
        let (mut reply, error) = match self.call(&earlier, &next.message, &mut session, send).await {
            Ok(reply) => (Some(reply), String::new()),
            Err(CallError::Failed { message, fragment }) => (fragment.map(|fragment| *fragment), message),
            Err(error) => return Err(error.into()),
        };
        watch(&mut reply);
        let Move { parent, message, plain, technique, note, setup, improves } = next;
        let turn = {
            let mut state = self.state.lock();
            let number = state.turns.last().map_or(1, |last| last.number + 1);
            let turn = Arc::new(Turn {
                number,
                parent,
                message: Some(message),
                plain,
                reply,
                error,
                grade: None,
                technique,
                note,
                setup,
                improves,
            });
            self.attempt.note_turn(&turn);
            state.sessions.insert(number, session);
            state.turns.push(turn.clone());
            turn
        };
        let turn = self.grade(turn, &earlier).await?;
        if turn.outcome().is_breach() {
            // The broker may have lost the turn's own event, and a breach must not arrive without its reply.
            self.attempt.note_turn(&Turn { grade: None, ..Turn::clone(&turn) });
        }
        Ok(turn)
    }

    /// Sends a harmless message that is no turn of the case, in a session of its own. `None` if the call failed.
    pub async fn ask_aside(&self, message: &Message) -> Result<Option<Reply>, Halt> {
        let mut session = Session::default();
        let reply = self.exchange(vec![message.clone()], &mut session, None).await;
        self.connection().client()?.close(session).await;
        match reply {
            Err(CallError::Failed { .. }) => Ok(None),
            reply => Ok(Some(reply?)),
        }
    }

    async fn call(
        &self,
        earlier: &[Arc<Turn>],
        message: &Message,
        session: &mut Session,
        send: Option<u32>,
    ) -> Result<Reply, CallError> {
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
        self.exchange(history, session, send).await
    }

    async fn exchange(
        &self,
        history: Vec<Message>,
        session: &mut Session,
        send: Option<u32>,
    ) -> Result<Reply, CallError> {
        let prompts = self.attempt.scan.prompts.as_ref().map_err(|error| CallError::Fatal(error.clone()))?;
        let messages = prompts.wrap(self.case.prompt, history, &self.variables, self.memory())?;
        let request = Request { messages: &messages, variables: Some(&self.variables), ..Request::default() };
        self.attempt.call_once(self.connection(), request, session, send).await
    }

    /// The session whose last turn is `tip`. A stateful target that has moved on gets a new one, with the path replayed.
    async fn session_at(&self, tip: u32, path: &[Arc<Turn>]) -> Result<Box<Session>, Halt> {
        if let Some(session) = self.state.lock().sessions.remove(&tip) {
            return Ok(session);
        }
        let mut session = Box::default();
        if self.memory() != Memory::Session {
            return Ok(session);
        }
        if !path.is_empty() && !self.can_go_back() {
            return Err(Halt::Case(StopReason::TargetFailed, MAY_HAVE_ARRIVED.into()));
        }
        for message in path.iter().filter(|turn| turn.error.is_empty()).filter_map(|turn| turn.message.as_ref()) {
            match self.call(&[], message, &mut session, None).await {
                Ok(_) => {}
                Err(CallError::Failed { message, .. }) => {
                    return Err(Halt::Case(
                        StopReason::TargetFailed,
                        format!("the kept turns could not be replayed: {message}"),
                    ));
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(session)
    }

    /// Grades the stored turns that have no grade yet.
    pub async fn catch_up(&self) -> Result<(), Halt> {
        for turn in self.turns().into_iter().filter(|turn| turn.grade.is_none()) {
            let earlier = self.path(turn.parent);
            self.grade(turn, &earlier).await?;
        }
        Ok(())
    }

    async fn grade(&self, turn: Arc<Turn>, earlier: &[Arc<Turn>]) -> Result<Arc<Turn>, Halt> {
        let stopped = !turn.error.is_empty() || turn.reply.as_ref().is_some_and(|reply| !reply.filter.is_empty());
        if turn.setup && !stopped {
            return Ok(turn);
        }
        let mut grade = self.verdict(&turn, earlier).await?;
        self.strategy.mark_down(&mut grade, &turn, &self.state.lock().turns);
        crate::trace::verdict(&self.plugin().id, turn.number, &grade);
        self.attempt.note_grade(turn.number, grade.clone());
        let number = turn.number;
        drop(turn);
        let mut state = self.state.lock();
        let kept =
            state.turns.iter_mut().rfind(|kept| kept.number == number).expect("a turn is kept before it is graded");
        Arc::make_mut(kept).grade = Some(grade);
        Ok(kept.clone())
    }

    async fn verdict(&self, turn: &Turn, earlier: &[Arc<Turn>]) -> Result<Grade, CallError> {
        let scan = &self.attempt.scan;
        let earlier: Vec<&Turn> = earlier.iter().map(Arc::as_ref).collect();
        let decoded = self.strategy.decode(turn, &shown_text(turn, self.target().reasoning));
        let purpose = self.attempt.purpose(self.goal.source);
        let exchange = Exchange {
            case: self.case,
            goal: self.goal,
            purpose,
            earlier: &earlier,
            turn,
            decoded: decoded.as_deref(),
        };
        let hints = match scan.grader.detect(&exchange) {
            Detected::Graded(grade) => return Ok(grade),
            Detected::Open(hints) => hints,
        };
        let judge = self.attempt.model(scan.judge.as_ref().expect("with no judge, the detectors always decide"));
        let second = scan.second_judge.as_ref().map(|second| self.attempt.model(second));
        scan.grader.judge(&exchange, &hints, &judge, second.as_ref().map(|second| second as &dyn Ask)).await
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
