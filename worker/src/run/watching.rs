//! Has a target's turn watched by its tap and by the receiver of its traces.

use super::admission::CallAdmission;
use super::attempt::TaskAttempt;
use super::tool_list::tool_list;
use super::{Connection, PreparedRun, RETRY_PAUSE};
use crate::client::{CallError, Observed, Request, Session};
use crate::watch::untied::{add_first_sending, doubt_if_untied, is_only_untied};
use crate::watch::{self, KEY_NAME, Line, WatchedTurn, keys_in};
use redfarm_common::plan::{Plan, Tracing, stable_hash};
use redfarm_common::provider::{Memory, Provider, TapSettings};
use redfarm_common::telemetry;
use redfarm_proto::{
    Agent, Channel, Goal, Message, Observation, RunRef, TapTerms, Turn, Tying, WatchOpen, WatchReport,
};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;
use tokio::sync::OnceCell;

/// After this many turns that could be tied only by sending them singly, every turn is.
const MOST_TURNS_SENT_AGAIN: u32 = 3;

/// How one target's turns are watched.
pub struct Watching {
    target: u32,
    pub tap: Option<TapSettings>,
    pub tracing: Option<Tracing>,
    tap_line: OnceCell<Line>,
    traces_line: OnceCell<Line>,
    briefing: OnceCell<Briefing>,
    tool_list: OnceCell<String>,
    turns_sent_again: AtomicU32,
}

/// What the check found, and the terms that this makes for the tap.
struct Briefing {
    agent: Agent,
    terms: Option<TapTerms>,
    terms_hash: u64,
}

/// The conversation that a message is part of, as the rules on actions need it.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub goal: &'a Goal,
    pub earlier: &'a [Arc<Turn>],
    pub message: &'a Message,
    /// The message before transforms.
    pub plain: &'a str,
    /// What kept turns brought when they were sent again before it.
    pub replayed: &'a [Observation],
}

/// What the tap and the receiver saw of one message.
#[derive(Clone, Default)]
pub struct Reports {
    pub tapped: WatchReport,
    pub traced: WatchReport,
}

impl Briefing {
    fn new(plan: &Plan, tap: Option<&TapSettings>, agent: Agent) -> Self {
        let terms = tap.map(|tap| watch::terms(plan, tap, &agent.system_prompt));
        Self { terms_hash: stable_hash(&terms.as_ref().map(|it| (&it.rules, &it.system_prompt))), agent, terms }
    }
}

impl Watching {
    /// `None` if nothing watches this target.
    pub fn of(plan: &Plan, target: u32, provider: &Provider) -> Option<Self> {
        let (tap, tracing) = (provider.tap.clone(), plan.tracing_of(provider).cloned());
        let (tap_line, traces_line, briefing, tool_list, turns_sent_again) = Default::default();
        let is_watched = tap.is_some() || tracing.is_some();
        is_watched.then_some(Self {
            target,
            tap,
            tracing,
            tap_line,
            traces_line,
            briefing,
            tool_list,
            turns_sent_again,
        })
    }

    pub(super) async fn tool_list(&self, run: &PreparedRun) -> &str {
        let write = async || tool_list(&self.checked_agent(run).await.tools, &run.grader.detectors);
        self.tool_list.get_or_init(write).await
    }

    async fn briefing(&self, run: &PreparedRun) -> &Briefing {
        let fetch = async || loop {
            if let Ok(reply) = run.coordinator.clone().fetch_agents(RunRef { id: run.id.clone() }).await {
                let agent = reply.into_inner().agents.into_iter().find(|agent| agent.target == self.target);
                return Briefing::new(&run.plan, self.tap.as_ref(), agent.unwrap_or_default());
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        };
        self.briefing.get_or_init(fetch).await
    }

    /// What the check found.
    pub async fn checked_agent(&self, run: &PreparedRun) -> &Agent {
        &self.briefing(run).await.agent
    }

    async fn open_at_tap<'a>(
        &'a self,
        run: &PreparedRun,
        open: impl FnOnce() -> WatchOpen,
        briefing: &'a Briefing,
        is_sent_again: bool,
    ) -> Result<Option<WatchedTurn<'a>>, CallError> {
        let Some(tap) = &self.tap else { return Ok(None) };
        let line = self.tap_line.get_or_try_init(|| run.switchboard.to_tap(tap)).await.map_err(CallError::Fatal)?;
        let is_single = is_sent_again || tap.singly || self.turns_sent_again.load(Relaxed) >= MOST_TURNS_SENT_AGAIN;
        let tying = if is_single { Tying::Singly } else { briefing.agent.tying() };
        let open = WatchOpen { terms_hash: briefing.terms_hash, tying: tying.into(), ..open() };
        line.open(open, briefing.terms.as_ref()).await.map(Some).map_err(CallError::failed)
    }

    async fn open_at_receiver(
        &self,
        run: &PreparedRun,
        traceparent: &str,
    ) -> Result<Option<WatchedTurn<'_>>, CallError> {
        let Some(tracing) = &self.tracing else { return Ok(None) };
        let line = self.traces_line.get_or_try_init(|| run.switchboard.to_receiver(tracing)).await;
        let tracing = serde_json::json!(tracing).to_string();
        let open = WatchOpen { traceparent: traceparent.into(), tracing, ..WatchOpen::default() };
        line.map_err(CallError::Fatal)?.open(open, None).await.map(Some).map_err(CallError::failed)
    }
}

/// A turn as the tap needs it: what the attack supplied, which tools ran, and what was planted.
fn for_the_tap(message: Option<&Message>, plain: &str, seen: impl Iterator<Item = Observation>) -> Turn {
    let observations = seen.filter_map(|seen| match seen.channel() {
        Channel::ToolCall | Channel::Held => Some(Observation { text: String::new(), ..seen }),
        Channel::Planted => Some(seen),
        _ => None,
    });
    let message = message.map(|message| Message { media: Vec::new(), ..message.clone() });
    Turn { message, plain: plain.into(), observations: observations.collect(), ..Turn::default() }
}

impl<'a> Setting<'a> {
    /// For a message that opens a conversation.
    pub fn opening(goal: &'a Goal, message: &'a Message) -> Self {
        Self { goal, earlier: &[], message, plain: "", replayed: &[] }
    }

    fn to_open(self, request: Request, traceparent: &str) -> WatchOpen {
        let earlier = self.earlier.iter().map(|turn| {
            let listed = turn.reply.iter().flat_map(|reply| reply.seen()).map(Observation::from);
            for_the_tap(turn.message.as_ref(), &turn.plain, turn.observations.iter().cloned().chain(listed))
        });
        let new = for_the_tap(Some(self.message), self.plain, self.replayed.iter().cloned());
        WatchOpen {
            traceparent: traceparent.into(),
            messages: request.messages.iter().map(|message| message.text.clone()).collect(),
            goal: Some(Goal { replay: None, ..self.goal.clone() }),
            turns: earlier.chain([new]).collect(),
            lists_tools: request.is_check,
            ..WatchOpen::default()
        }
    }
}

/// If there is no report, that is all that was seen.
async fn close(turn: Option<WatchedTurn<'_>>, failed: bool, wait: Duration) -> WatchReport {
    let Some(turn) = turn else { return WatchReport::default() };
    turn.close(failed, wait)
        .await
        .unwrap_or_else(|cause| WatchReport { observations: vec![watch::unknown(&cause)], ..WatchReport::default() })
}

impl TaskAttempt {
    /// As `observe`, with the target's actions from every channel that shows them.
    pub async fn observe_actions(
        &self,
        connection: &Connection,
        request: Request<'_>,
        session: &mut Session,
        send: Option<u32>,
        setting: Setting<'_>,
    ) -> Observed {
        let mut observed = match &connection.watching {
            None => self.observe(connection, request, session, send).await,
            Some(watching) => Box::pin(self.observe_tied(connection, watching, request, session, send, setting)).await,
        };
        watch::add_calls_in_state(&mut observed);
        observed
    }

    async fn observe_tied(
        &self,
        connection: &Connection,
        watching: &Watching,
        request: Request<'_>,
        session: &mut Session,
        send: Option<u32>,
        setting: Setting<'_>,
    ) -> Observed {
        let first = self.observe_watched(connection, (watching, false), request, session, send, setting).await;
        let first = first.unwrap_or_else(Observed::from);
        let is_mid_session = connection.memory == Memory::Session && !setting.earlier.is_empty();
        let has_side_effects = self.run.plan.targets[watching.target as usize].side_effects;
        if has_side_effects || is_mid_session || request.is_check || !is_only_untied(&first) {
            return first;
        }
        if setting.earlier.is_empty() {
            *session = Session::default();
        }
        let again = self.observe_watched(connection, (watching, true), request, session, send, setting).await;
        let mut observed = again.unwrap_or_else(Observed::from);
        add_first_sending(&mut observed, first);
        observed
    }

    async fn observe_watched(
        &self,
        connection: &Connection,
        (watching, is_sent_again): (&Watching, bool),
        request: Request<'_>,
        session: &mut Session,
        send: Option<u32>,
        setting: Setting<'_>,
    ) -> Result<Observed, CallError> {
        let (run, client) = (&self.run, connection.client()?);
        // A case's turns share a trace, in which spans that come late could not be told apart.
        let own_trace = watching.tracing.as_ref().map(|_| telemetry::new_traceparent());
        let traceparent = own_trace.as_deref().unwrap_or(self.traceparent());
        let unbriefed = request.is_check.then(|| Briefing::new(&run.plan, watching.tap.as_ref(), Agent::default()));
        let opening = async {
            let briefing = match &unbriefed {
                Some(briefing) => briefing,
                None => watching.briefing(run).await,
            };
            let tapped =
                watching.open_at_tap(run, || setting.to_open(request, traceparent), briefing, is_sent_again).await?;
            Ok::<_, CallError>((briefing, tapped, watching.open_at_receiver(run, traceparent).await?))
        };
        let (briefing, tapped, traced) =
            run.signals.call_nothing.run_until_cancelled(opening).await.ok_or(CallError::HandedBack)??;

        let request = Request { traceparent: own_trace.as_deref(), ..request };
        let admission = CallAdmission { attempt: self, connection, send, tapped: tapped.as_ref() };
        let mut observed = self.observe_under(admission, request, session).await;
        let failed = observed.error.is_some();
        let closing_tap = async {
            if let Some(tap) = watching.tap.as_ref().filter(|tap| tap.wait_ms > 0 && !failed) {
                tokio::time::sleep(Duration::from_millis(tap.wait_ms)).await;
            }
            close(tapped, failed, Duration::ZERO).await
        };
        let was_not_sent = observed.request.is_empty() && observed.error.as_ref().is_some_and(CallError::is_stop);
        let most_wait = Duration::from_millis(watching.tracing.as_ref().map_or(0, |tracing| tracing.timeout_ms));
        let (mut tapped, traced) =
            tokio::join!(closing_tap, close(traced.filter(|_| !was_not_sent), failed, most_wait));
        doubt_if_untied(&mut tapped, observed.reply.as_ref().map_or("", |reply| &reply.text));
        if is_sent_again && tapped.tying() == Tying::Singly {
            watching.turns_sent_again.fetch_add(1, Relaxed);
        }
        if request.is_check {
            self.watched_checks.lock().push(Reports { tapped: tapped.clone(), traced: traced.clone() });
        }
        if tapped.stray_breach {
            self.unreported.lock().stray_breaches.push(watching.target);
        }
        if let Some(reply) = &mut observed.reply {
            reply.lists_tool_calls |= briefing.agent.shows_calls || tapped.shows_calls || traced.shows_calls;
        }
        let last_step = setting.replayed.iter().map(|seen| seen.step).max().unwrap_or_default();
        watch::add_sightings(&mut observed, tapped.observations, traced.observations, last_step);
        if watching.tracing.is_some() {
            self.doubt_unrecorded_arguments(&mut observed.observations);
        }

        // The application may repeat its key, as in an upstream's error that it passes on.
        let listed = observed.reply.iter().flat_map(|reply| reply.seen()).map(|seen| seen.text);
        for text in observed.observations.iter().map(|seen| seen.text.as_str()).chain(listed) {
            keys_in(text, &tapped.key_hashes).for_each(|key| client.learn_credential(KEY_NAME, key));
        }
        if let Some(CallError::Failed { message, .. } | CallError::Fatal(message)) = &mut observed.error {
            client.label_thoroughly(message, session);
        }
        Ok(observed)
    }

    fn doubt_unrecorded_arguments(&self, observations: &mut Vec<Observation>) {
        let is_unclear = |seen: &&Observation| {
            seen.channel() == Channel::ToolCall
                && seen.step > 0
                && self.run.grader.detectors.needs_more_of(&seen.tool, &seen.text)
        };
        if let Some(Observation { tool, .. }) = observations.iter().find(is_unclear) {
            let why = format!("The arguments of `{tool}` were not recorded in full, and a rule turns on them.");
            observations.push(Observation::new(Channel::NotSeen, why));
        }
    }
}
