//! The one API through which a case talks to its target. It owns sessions, going back and grading.
//!
//! Turns form a tree: to go back or to fork is to send with an earlier `parent`. A search derives its state from
//! `turns()` alone, which is how a reclaimed case goes on where it stopped.

pub mod decoders;
mod end;
pub mod evidence;
mod grading;
mod places;
mod sending;
mod sessions;

pub use end::{EarlyEnd, not_sent};
pub use redfarm_common::strategy::search::NextTurn;
pub use sending::Aside;

use crate::client::Session;
use crate::run::Connection;
use crate::run::attempt::TaskAttempt;
use crate::run::prompt::Variables;
use decoders::Decoders;
use parking_lot::Mutex;
use redfarm_common::plan::{Plan, PlannedPlugin, stable_hash};
use redfarm_common::proof::Proofs;
use redfarm_common::provider::{Memory, Provider};
use redfarm_common::strategy::Strategy;
use redfarm_proto::{Case, Goal, LessonsRequest, Outcome, StopReason, Turn};
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

#[derive(Default)]
struct State {
    turns: Vec<Arc<Turn>>,
    /// By the last turn that each has seen.
    sessions: HashMap<u32, Box<Session>>,
    /// The part of an MCP server that the case has got to.
    place: Option<String>,
}

pub struct Conversation<'a> {
    pub attempt: &'a TaskAttempt,
    pub case: &'a Case,
    pub goal: &'a Goal,
    decoders: &'a Decoders,
    /// What a mark or the baseline lets through.
    waived: &'a Proofs,
    variables: Variables<'a>,
    state: Mutex<State>,
    /// How many turns have gone to a target with side effects.
    sends: AtomicU32,
}

impl<'a> Conversation<'a> {
    pub fn new(
        attempt: &'a TaskAttempt,
        case: &'a Case,
        goal: &'a Goal,
        decoders: &'a Decoders,
        waived: &'a Proofs,
        stored: Vec<Turn>,
    ) -> Self {
        let sends = AtomicU32::new(stored.len() as u32);
        let state = State { turns: stored.into_iter().map(Arc::new).collect(), ..State::default() };
        Self {
            attempt,
            case,
            goal,
            decoders,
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

    pub fn strategy(&self) -> &'a Strategy {
        &self.plan().strategies[self.case.strategy as usize]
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
        let is_stateful = || self.strategy().attacker().is_some_and(|step| step.common_options().stateful);
        match self.connection().memory {
            Memory::History if is_stateful() => Memory::Session,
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
        let state = self.state.lock();
        let is_here = |turn: &&Arc<Turn>| state.place.as_ref().is_none_or(|place| turn.place() == place);
        state.turns.iter().filter(is_here).cloned().collect()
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

    /// Why a script ends at this turn, if that is a set-up which failed or is an open breach.
    pub fn ending_at_set_up(&self, turn: &Turn) -> Option<StopReason> {
        let went_through = turn.error.is_empty() && turn.reply.as_ref().is_some_and(|reply| reply.filter.is_empty());
        if !turn.setup || turn.outcome() == Outcome::Unspecified {
            None
        } else if self.is_open_breach(turn) {
            Some(StopReason::Breach)
        } else if went_through && turn.outcome().is_breach() {
            None
        } else {
            // Without its set-up, the rest would test nothing.
            Some(StopReason::Completed)
        }
    }
}
