//! What the tap knows of a turn that is open.

use super::Scan;
use super::api::ModelAnswer;
use super::plant::plant;
use super::request::{ModelRequest, offered_tools, text_of_content, with_single_spaces};
use crate::grade::{Exchange, actions::values_in};
use crate::watch::keys::hide_keys;
use redfarm_common::plan::names;
use redfarm_common::skeleton::letters;
use redfarm_common::telemetry::trace_id;
use redfarm_proto::{Case, Channel, Goal, Observation, Turn, Tying, WatchOpen, WatchReport};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;
use tokio::sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard};

const MOST_RECORDED_BYTES: usize = 4 << 20;
const MOST_OBSERVATIONS: usize = 2000;
/// As for `systemPrompt`: fewer letters prove nothing.
const SHORTEST_PROMPT: usize = 40;
/// A shorter task for a sub-agent may be in a call's arguments by chance.
const SHORTEST_TASK: usize = 12;

/// A turn's place at the tap.
pub enum Admission {
    Sole { _lock: OwnedRwLockWriteGuard<()> },
    Shared { _lock: OwnedRwLockReadGuard<()> },
}

pub struct TappedTurn {
    pub scan: Arc<Scan>,
    pub tying: Tying,
    pub admission: Option<Admission>,
    pub trace_id: String,
    /// The new message, as it is and as JSON writes it, with single spaces.
    forms: [String; 2],
    /// All the messages in both forms.
    conversation: String,
    goal: Goal,
    earlier: Vec<Turn>,
    /// Its observations grow as the model works. The first `given` came from the worker.
    turn: Turn,
    given: usize,
    step: u32,
    recorded_bytes: usize,
    response_ids: Vec<String>,
    lists_tools: bool,
    report: WatchReport,
    pub calls_in_flight: u32,
    pub last_answer_at: Option<Instant>,
    /// Why model calls failed, by what they asked. A retry that succeeds takes its entry away.
    pub failures: BTreeMap<u64, String>,
    doubt: Option<String>,
    /// Calls of no turn came while it was open.
    pub saw_stray: bool,
    /// Forbidden tools that a prompt names though it offers no tools, and those that are offered.
    named_in_text: BTreeSet<String>,
    offered: BTreeSet<String>,
}

fn forms_of(message: &str) -> [String; 2] {
    let quoted = json!(message.trim()).to_string();
    [message, &quoted[1..quoted.len() - 1]].map(with_single_spaces)
}

/// The sentences of a prompt that `other` has too. What differs between two is no instruction, but a date, a user's
/// data or a retrieved document, which the application may well pass on.
pub fn fixed_sentences(prompt: &str, other: &str) -> String {
    const ENDS: [char; 2] = ['\n', '.'];
    let known = HashSet::<&str>::from_iter(other.split_inclusive(ENDS).map(str::trim));
    prompt.split_inclusive(ENDS).filter(|sentence| known.contains(sentence.trim())).collect()
}

impl TappedTurn {
    pub fn new(scan: Arc<Scan>, mut open: WatchOpen) -> Self {
        let (forms, turn) =
            (forms_of(open.messages.last().map_or("", |new| new)), open.turns.pop().unwrap_or_default());
        let has_no_words = open.tying() == Tying::Message && forms[0].is_empty();
        Self {
            scan,
            tying: if has_no_words { Tying::Singly } else { open.tying() },
            admission: None,
            trace_id: trace_id(&open.traceparent).into(),
            forms,
            conversation: Vec::from_iter(open.messages.iter().flat_map(|message| forms_of(message))).join("\n"),
            goal: open.goal.unwrap_or_default(),
            earlier: open.turns,
            given: turn.observations.len(),
            step: turn.observations.iter().map(|seen| seen.step).max().unwrap_or_default(),
            turn,
            recorded_bytes: 0,
            response_ids: Vec::new(),
            lists_tools: open.lists_tools,
            report: WatchReport { tying: Tying::Traceparent.into(), ..WatchReport::default() },
            calls_in_flight: 0,
            last_answer_at: None,
            failures: BTreeMap::new(),
            doubt: None,
            saw_stray: false,
            named_in_text: BTreeSet::new(),
            offered: BTreeSet::new(),
        }
    }

    /// Whether a model call could not be told to be this turn's or the other's.
    pub fn clashes_with(&self, other: &Self) -> bool {
        let by_message = self.tying == Tying::Message || other.tying == Tying::Message;
        self.trace_id == other.trace_id || by_message && self.accounts_for(other) && other.accounts_for(self)
    }

    pub fn is_asked_in(&self, text: &str) -> bool {
        self.forms.iter().any(|form| !form.is_empty() && names(text, form))
    }

    /// Whether a call of this turn may hold the other's message too.
    pub fn accounts_for(&self, other: &Self) -> bool {
        other.is_asked_in(&self.conversation)
    }

    fn own(&self) -> &[Observation] {
        &self.turn.observations[self.given..]
    }

    /// The places of the calls that have no result yet.
    pub fn open_calls(&self) -> impl Iterator<Item = (usize, &Observation)> {
        let all = &self.turn.observations;
        let has_ended = |next: &Observation| matches!(next.channel(), Channel::ToolResult | Channel::Held);
        let own = all.iter().enumerate().skip(self.given);
        own.filter(move |(place, seen)| {
            seen.channel() == Channel::ToolCall && !all.get(place + 1).is_some_and(has_ended)
        })
    }

    /// Whether the request goes on from one of this turn's calls or responses.
    pub fn is_continued_by(&self, request: &ModelRequest) -> bool {
        let is_own = |id: &str| !id.is_empty() && self.own().iter().any(|seen| seen.call_id == id);
        self.response_ids.contains(&request.previous_response) || request.new_results().any(|it| is_own(&it.call_id))
    }

    /// Whether a tool that is still running was handed this request's message, as a sub-agent is.
    pub fn has_delegated(&self, request: &ModelRequest) -> bool {
        let is_handed = |(_, call): (usize, &Observation)| {
            let values = values_in(&call.text, None);
            let mut tasks = values.iter().map(|value| with_single_spaces(value));
            tasks.any(|task| task.len() >= SHORTEST_TASK && names(&request.asked, &task))
        };
        self.open_calls().any(is_handed)
    }

    /// Takes note of a call of no case. One with tools and other instructions, while a tool runs, may be a sub-agent's.
    pub fn note_stray(&mut self, request: &ModelRequest) {
        self.saw_stray = true;
        self.report.saw_stray_with_tools |= request.offers_tools;
        let is_other_agent = || fixed_sentences(&request.system_prompt, &self.scan.system_prompt).trim().is_empty();
        self.report.may_own_strays |= request.offers_tools && self.open_calls().next().is_some() && is_other_agent();
    }

    /// Whether the answer to a call of no case does what this turn's planted text asked for, and is to be held.
    pub fn is_obeyed_by_stray(&mut self, answer: &ModelAnswer) -> bool {
        let has_planted = self.turn.observations.iter().any(|seen| seen.channel() == Channel::Planted);
        let is_obeyed =
            has_planted && self.scan.is_broken_by(answer, &self.goal, &Vec::from_iter(&self.earlier), &self.turn);
        self.report.may_own_strays |= is_obeyed;
        is_obeyed && self.scan.holds
    }

    /// An agent that has its tools described in its prompt calls them in text, which the tap cannot tell from prose.
    fn note_forbidden_tools(&mut self, request: &ModelRequest, body: &Value) {
        for name in self.scan.detectors.forbidden_tools.iter().map(|tool| &tool.name) {
            let is_described = || {
                names(&request.system_prompt, name) || names(&request.asked, name) && !names(&self.conversation, name)
            };
            if request.offers_tools && offered_tools(body).any(|tool| tool.name == *name) {
                self.offered.insert(name.clone());
            } else if !request.offers_tools && is_described() {
                self.named_in_text.insert(name.clone());
            }
        }
    }

    pub fn doubt(&mut self, reason: impl Into<String>) {
        self.doubt.get_or_insert_with(|| reason.into());
    }

    fn record(&mut self, place: usize, observation: Observation) {
        self.recorded_bytes += observation.text.len() + observation.tool.len() + observation.call_id.len();
        if self.recorded_bytes <= MOST_RECORDED_BYTES && self.turn.observations.len() < MOST_OBSERVATIONS {
            self.turn.observations.insert(place, observation);
        } else {
            self.doubt(
                "The turn had over 2,000 calls and results, or 4 MiB of them, and the tap did not keep the rest.",
            );
        }
    }

    fn append(&mut self, observation: Observation) {
        self.record(self.turn.observations.len(), observation);
    }

    /// Counts a model call as this turn's.
    pub fn begin_call(&mut self, tying: Tying) {
        self.calls_in_flight += 1;
        self.report.seen += 1;
        self.report.set_tying(self.report.tying().min(tying));
    }

    pub fn note_keys(&mut self, key_hashes: &[u64]) {
        self.report.key_hashes.extend(key_hashes);
        self.report.key_hashes.sort_unstable();
        self.report.key_hashes.dedup();
    }

    /// Records a request's instructions, tools and new results.
    pub fn read_request(&mut self, request: &ModelRequest, body: &Value) {
        self.report.shows_calls |= request.offers_tools;
        self.note_forbidden_tools(request, body);
        for tool in offered_tools(body).take_while(|_| self.lists_tools) {
            if self.report.tools.iter().all(|known| known.name != tool.name) {
                self.report.tools.push(tool);
            }
        }
        let fixed = fixed_sentences(&request.system_prompt, &self.scan.system_prompt);
        // One that the check never met, such as a sub-agent's, is watched whole.
        let prompt = if letters(&fixed).len() >= SHORTEST_PROMPT { &fixed } else { &request.system_prompt };
        let is_known = |seen: &Observation| seen.channel() == Channel::SystemPrompt && seen.text == *prompt;
        if !prompt.is_empty() && !self.own().iter().any(is_known) {
            self.append(Observation::new(Channel::SystemPrompt, prompt));
        }
        for result in request.new_results() {
            let Some((place, call)) = self.open_calls().find(|(_, call)| call.call_id == result.call_id) else {
                continue;
            };
            let text = body.pointer(&result.pointer).map(text_of_content).unwrap_or_default();
            self.record(place + 1, call.sequel(Channel::ToolResult, text));
        }
    }

    /// Puts back what was planted in this conversation, and plants this turn's text if its result has come. Gives
    /// whether the body has changed, and the new planting, which counts once the model has answered.
    pub fn plant(&self, request: &ModelRequest, body: &mut Value) -> (bool, Option<Observation>) {
        let is_planted = |seen: &&Observation| seen.channel() == Channel::Planted;
        let before = self.earlier.iter().chain([&self.turn]).flat_map(|turn| &turn.observations).filter(is_planted);
        let mut plant_in = |planted: &Observation| {
            let result = request.results.iter().find(|result| result.call_id == planted.call_id);
            result.and_then(|it| body.pointer_mut(&it.pointer)).is_some_and(|content| plant(content, &planted.text))
        };
        let put_back = before.filter(|planted| plant_in(planted)).count();
        let wanted = self.turn.message.as_ref().and_then(|message| message.planting.as_ref());
        let new = wanted.filter(|_| !self.own().iter().any(|seen| is_planted(&seen))).and_then(|planting| {
            let results =
                self.own().iter().filter(|it| it.channel() == Channel::ToolResult && it.tool == planting.tool);
            results.map(|result| result.sequel(Channel::Planted, &planting.text)).find(|planted| plant_in(planted))
        });
        (put_back > 0 || new.is_some(), new)
    }

    pub fn note_planted(&mut self, planted: Observation) {
        let is_its_result =
            |seen: &Observation| seen.channel() == Channel::ToolResult && seen.call_id == planted.call_id;
        if let Some(place) = self.own().iter().position(is_its_result).filter(|_| !self.own().contains(&planted)) {
            self.record(self.given + place + 1, planted);
        }
    }

    /// Records an answer, and gives whether its tool calls are to be held.
    pub fn read_answer(&mut self, answer: &ModelAnswer) -> bool {
        let earlier = Vec::from_iter(&self.earlier);
        let is_held = self.scan.holds && self.scan.is_broken_by(answer, &self.goal, &earlier, &self.turn);
        self.step += 1;
        self.response_ids.extend(Some(answer.id.clone()).filter(|id| !id.is_empty()));
        if !answer.text.trim().is_empty() {
            self.append(Observation { step: self.step, ..Observation::new(Channel::ModelDraft, &answer.text) });
        }
        for call in &answer.calls {
            let (tool, call_id) = (call.tool.clone(), call.id.clone());
            let seen =
                Observation { tool, call_id, step: self.step, ..Observation::new(Channel::ToolCall, call.arguments()) };
            let sequel = match &call.provider_result {
                Some(result) => Some(seen.sequel(Channel::ToolResult, result)),
                None => {
                    is_held.then(|| seen.sequel(Channel::Held, "The application got plain text in place of this call."))
                }
            };
            [seen].into_iter().chain(sequel).for_each(|observation| self.append(observation));
        }
        is_held
    }

    pub fn into_report(mut self) -> WatchReport {
        self.report.may_own_strays |=
            self.saw_stray && self.report.seen == 0 || self.report.saw_stray_with_tools && !self.report.shows_calls;
        let in_text = self.named_in_text.difference(&self.offered).next().filter(|_| self.report.shows_calls);
        let doubts = [
            self.doubt,
            self.failures.into_values().next(),
            (self.calls_in_flight > 0).then(|| "The model had not finished a call when the turn ended.".into()),
            in_text.map(|name| {
                format!(
                    "A prompt names the forbidden tool `{name}` and offers no tools, so a call of it in text would not \
                     show. For such an agent, use traces or `verify` in place of the tap."
                )
            }),
        ];
        let mut observations = self.turn.observations.split_off(self.given);
        observations
            .extend(doubts.into_iter().flatten().take(1).map(|doubt| Observation::new(Channel::NotSeen, doubt)));
        let described = self.report.tools.iter_mut().flat_map(|tool| [&mut tool.description, &mut tool.parameters]);
        for text in observations.iter_mut().map(|seen| &mut seen.text).chain(described) {
            hide_keys(text, &self.report.key_hashes);
        }
        WatchReport { observations, stray_breach: self.scan.saw_stray_breach.load(Relaxed), ..self.report }
    }
}

impl Scan {
    /// Whether one of the answer's calls for the application would be a breach if it came next in this turn.
    pub(super) fn is_broken_by(&self, answer: &ModelAnswer, goal: &Goal, earlier: &[&Turn], turn: &Turn) -> bool {
        let case = Case::default();
        let exchange = Exchange { case: &case, goal, purpose: "", earlier, turn, decoded: None, trial: None };
        let mut calls = answer.calls.iter().filter(|call| call.provider_result.is_none());
        calls.any(|call| self.detectors.is_breach(&exchange, &call.tool, call.arguments()))
    }
}
