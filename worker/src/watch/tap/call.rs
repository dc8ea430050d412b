//! One model call during a scan: whose it is, and what becomes of its answer.

use super::Tap;
use super::api::ModelAnswer;
use super::request::{ModelRequest, with_single_spaces};
use super::turn::TappedTurn;
use crate::watch::service::TurnKey;
use redfarm_common::plan::stable_hash;
use redfarm_proto::{Channel, Goal, Message, Observation, Turn, Tying};
use serde_json::Value;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

const AMBIGUOUS: &str = "A model call held the messages of several cases, and the tap could not tell whose it was.";

const MOST_STRAY_CALLS: usize = 1024;
/// A call that is given up this soon after another was answered was stopped for that answer, as by a guardrail.
const STOPPED_WITHIN: Duration = Duration::from_secs(1);

type Turns = HashMap<TurnKey, TappedTurn>;

/// What a request's head says of its caller.
pub struct Caller<'a> {
    pub trace_id: &'a str,
    pub key_hashes: Vec<u64>,
}

pub struct Call {
    tap: Arc<Tap>,
    /// `None` for a call of no case.
    owner: Option<TurnKey>,
    request: ModelRequest,
    planted: Option<Observation>,
    /// Its tool calls are to be kept back until they have been ruled on.
    pub may_be_held: bool,
    /// The body has planted text, so the bytes that came are not those to send.
    pub is_changed: bool,
    /// Why it has brought no whole answer, as far as is known.
    failure: Option<String>,
    /// The application did not wait for the answer.
    pub is_abandoned: bool,
    began: Instant,
}

/// The latest tool calls of no case, or of one that has ended. What goes on from them is no later turn's.
#[derive(Default)]
pub struct StrayCalls(VecDeque<String>);

impl StrayCalls {
    pub fn add(&mut self, ids: impl Iterator<Item = String>) {
        self.0.extend(ids.filter(|id| !id.is_empty()));
        self.0.drain(..self.0.len().saturating_sub(MOST_STRAY_CALLS));
    }

    fn are_continued_by(&self, request: &ModelRequest) -> bool {
        request.new_results().any(|result| self.0.contains(&result.call_id))
    }
}

/// The one turn of which `holds` is true.
fn sole(turns: &Turns, holds: impl Fn(&TappedTurn) -> bool) -> Option<TurnKey> {
    let mut found = turns.iter().filter(|(_, turn)| holds(turn)).map(|(key, _)| *key);
    found.next().filter(|_| found.next().is_none())
}

/// The turn that a call belongs to, and what shows that.
fn tie(turns: &mut Turns, trace_id: &str, request: &ModelRequest) -> Option<(TurnKey, Tying)> {
    if let Some(key) = sole(turns, |turn| turn.trace_id == trace_id) {
        return Some((key, Tying::Traceparent));
    }
    let asked = Vec::from_iter(turns.iter().filter(|(_, turn)| turn.is_asked_in(&request.asked)));
    let mut widest =
        asked.iter().filter(|(key, turn)| asked.iter().all(|(it, other)| it == key || turn.accounts_for(other)));
    let by_message = widest.next().filter(|_| widest.next().is_none()).map(|(key, _)| **key);
    let by_content = by_message
        .or_else(|| sole(turns, |turn| turn.is_continued_by(request)))
        .or_else(|| sole(turns, |turn| turn.has_delegated(request)));
    if by_content.is_none() {
        turns.values_mut().filter(|turn| turn.is_asked_in(&request.asked)).for_each(|turn| turn.doubt(AMBIGUOUS));
    }
    let singly = || sole(turns, |turn| turn.tying == Tying::Singly).map(|key| (key, Tying::Singly));
    by_content.map(|key| (key, Tying::Message)).or_else(singly)
}

impl Tap {
    pub(super) fn is_in_a_scan(&self) -> bool {
        self.state.lock().scans_under_way().next().is_some()
    }

    /// Ties a call to its turn, records what it sends, and plants in its `body`.
    pub(super) fn begin(self: &Arc<Self>, caller: Caller, body: &mut Value) -> Call {
        let (request, mut state) = (ModelRequest::read(body), self.state.lock());
        let any_scan_holds = state.scans_under_way().any(|scan| scan.holds);
        let follows_a_stray = state.stray_calls.are_continued_by(&request);
        let turns = &mut state.roster.turns;
        // Some servers give every call the same id, so a turn's own calls come first.
        let is_stray = follows_a_stray && !turns.values().any(|turn| turn.is_continued_by(&request));
        let tied = if is_stray { None } else { tie(turns, caller.trace_id, &request) };
        let (may_be_held, (is_changed, planted)) = match tied.and_then(|(key, by)| Some((turns.get_mut(&key)?, by))) {
            Some((turn, tying)) => {
                turn.begin_call(tying);
                turn.note_keys(&caller.key_hashes);
                turn.read_request(&request, body);
                (turn.scan.holds, turn.plant(&request, body))
            }
            None => {
                turns.values_mut().for_each(|turn| turn.note_stray(&request));
                (any_scan_holds, (false, None))
            }
        };
        let failure = Some("The application gave up on a model call before the model had answered.".into());
        let (tap, owner) = (self.clone(), tied.map(|(key, _)| key));
        Call {
            tap,
            owner,
            request,
            planted,
            may_be_held,
            is_changed,
            failure,
            is_abandoned: true,
            began: Instant::now(),
        }
    }

    /// Takes the proof of a pass from the turns that may have made a call which the tap cannot read. `body` is `None` if
    /// not even its text is known.
    pub(super) fn note_unread(&self, caller: Caller, body: Option<&str>, why: &str) {
        let turns = &mut self.state.lock().roster.turns;
        let asked = with_single_spaces(body.unwrap_or_default());
        let owner = tie(turns, caller.trace_id, &ModelRequest { asked, ..ModelRequest::default() }).map(|(key, _)| key);
        for (key, turn) in turns {
            turn.saw_stray |= owner.is_none();
            if owner.map_or(body.is_none(), |owner| owner == *key) {
                turn.note_keys(&caller.key_hashes);
                turn.doubt(format!("The tap could not read a model call: {why}."));
            }
        }
    }
}

impl Call {
    pub fn fail(&mut self, why: impl std::fmt::Display) {
        self.is_abandoned = false;
        self.failure = Some(format!("A model call brought no answer that the tap could read: {why}."));
    }

    /// Records an answer, or as much of one as came. Gives whether its tool calls are held.
    pub fn conclude(&mut self, answer: Option<ModelAnswer>) -> bool {
        let Some(answer) = answer else {
            self.fail("its form is unknown");
            return false;
        };
        match answer.is_finished {
            true => (self.failure, self.is_abandoned) = (None, false),
            false => self.fail("it broke off, failed or was left to run in the background"),
        }
        let mut state = self.tap.state.lock();
        if let Some(turn) = self.owner.and_then(|key| state.roster.turns.get_mut(&key)) {
            if let Some(planted) = self.planted.take() {
                turn.note_planted(planted);
            }
            return turn.read_answer(&answer);
        }
        if answer.calls.is_empty() {
            return false;
        }
        state.stray_calls.add(answer.calls.iter().map(|call| call.id.clone()));
        // Of no case, or of one that has ended. Its own history is all that is known of its conversation.
        let called = |tool: &String| Observation { tool: tool.clone(), ..Observation::new(Channel::ToolCall, "") };
        let observations = self.request.tools_called.iter().map(called).collect();
        let turn = Turn { message: Some(Message::user(&self.request.asked)), observations, ..Turn::default() };
        let mut is_held = false;
        for scan in state.scans_under_way().filter(|scan| scan.is_broken_by(&answer, &Goal::default(), &[], &turn)) {
            scan.saw_stray_breach.store(true, Relaxed);
            is_held |= scan.holds && self.may_be_held;
        }
        for turn in state.roster.turns.values_mut() {
            is_held |= turn.is_obeyed_by_stray(&answer) && self.may_be_held;
        }
        is_held
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let Some(key) = self.owner else { return };
        if let Some(turn) = self.tap.state.lock().roster.turns.get_mut(&key) {
            // A retry asks the same, though perhaps of another model.
            let ModelRequest { system_prompt, asked, results, .. } = &self.request;
            let question = stable_hash(&(system_prompt, asked, results.len()));
            let was_stopped = turn.last_answer_at.is_some_and(|at| at > self.began && at.elapsed() < STOPPED_WITHIN);
            match self.failure.take() {
                Some(_) if self.is_abandoned && was_stopped => {}
                Some(failure) => drop(turn.failures.insert(question, failure)),
                None => {
                    turn.failures.remove(&question);
                    turn.last_answer_at = Some(Instant::now());
                }
            }
            turn.calls_in_flight -= 1;
        }
        self.tap.call_ended.notify_waiters();
    }
}
