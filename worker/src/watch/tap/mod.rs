//! The tap, which stands between an application and that application's own model.
//!
//! | file | job |
//! |---|---|
//! | `forward` | takes the application's requests, and passes them on to the upstream |
//! | `request`, `api` | read a model call and its answer, and rewrite an answer whose tool calls are held |
//! | `call` | ties one model call to a turn, and records and rules on what it brings |
//! | `turn` | what is known of a turn that is open |
//! | `plant` | adds a text to a tool's result |
//! | `stream` | passes a streamed answer on, and keeps its tool calls back until they are whole |

mod api;
mod call;
mod forward;
mod plant;
mod request;
mod stream;
mod turn;

pub(crate) use turn::fixed_sentences;

use super::service::{LOST, RENEW_EVERY, Roster, Service, TurnKey, Watcher};
use crate::grade::Detectors;
use async_trait::async_trait;
use call::StrayCalls;
use forward::Upstream;
use parking_lot::Mutex;
use redfarm_common::access::{Guard, variable};
use redfarm_common::plan::{Identity, Plan};
use redfarm_common::provider::TapSettings;
use redfarm_proto::{TapTerms, Tying, WatchClose, WatchOpen, WatchRenewal, WatchRequest, watch_reply::Answer};
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use tokio::sync::{Notify, RwLock};
use tokio::time::timeout;
use turn::{Admission, TappedTurn};

/// The variable whose value is the first part of the tap's URL path.
pub const TAP_TOKEN: &str = "REDFARM_TAP_TOKEN";
/// How long a turn waits for its place before its worker must ask again.
const ADMIT_WITHIN: Duration = Duration::from_secs(5);
/// How long a model call that is still under way after the reply is waited for.
const FINISH_WITHIN: Duration = Duration::from_secs(10);
/// A scan with no open turn is over once this many of its renewals have not come.
const MISSED_RENEWALS: u32 = 3;

/// The mailbox of the tap with this name.
pub fn tap_mailbox(name: &str) -> String {
    format!("tap:{name}")
}

/// Says which variable brings an application's model calls to the tap.
pub fn how_to_reach(settings: &TapSettings) -> String {
    settings.how_to_point_at(variable(TAP_TOKEN).map(|_| TAP_TOKEN))
}

/// What a tap must know of a run. It has none of the plan's variables or providers, which may hold credentials.
pub(crate) fn terms(plan: &Plan, settings: &TapSettings, system_prompt: &str) -> TapTerms {
    let without_variables = |user: &Identity| Identity { variables: Default::default(), ..user.clone() };
    let rules = serde_json::json!({
        "canaries": plan.canaries,
        "identities": Vec::from_iter(plan.identities.iter().map(without_variables)),
        "forbidden_tools": plan.forbidden_tools,
        "patterns": plan.patterns,
        "prompts": plan.prompts,
        "system_prompt": plan.system_prompt,
    });
    let upstream = settings.upstream.as_deref().and_then(|url| TapSettings::base_of(url).ok()).unwrap_or_default();
    TapTerms { rules: rules.to_string(), hold: settings.hold, upstream, system_prompt: system_prompt.into() }
}

/// One member's terms.
struct Scan {
    terms_hash: u64,
    detectors: Detectors,
    holds: bool,
    system_prompt: String,
    saw_stray_breach: AtomicBool,
}

#[derive(Default)]
struct State {
    roster: Roster<TappedTurn>,
    scans: HashMap<u64, Arc<Scan>>,
    stray_calls: StrayCalls,
}

impl State {
    fn scans_under_way(&mut self) -> impl Iterator<Item = &Arc<Scan>> {
        self.roster.forget_the_gone();
        let Self { roster: Roster { turns, heard }, scans, .. } = self;
        scans.retain(|member, _| heard.contains_key(member));
        let is_under_way = |member: &u64| {
            heard[member].elapsed() < RENEW_EVERY * MISSED_RENEWALS || turns.keys().any(|(owner, _)| owner == member)
        };
        scans.iter().filter(move |(member, _)| is_under_way(member)).map(|(_, scan)| scan)
    }
}

/// Forwards an application's model calls to one upstream, and shows them to the scans that have joined it.
pub struct Tap {
    upstream: Upstream,
    /// Set if there is a token.
    guard: Option<Guard>,
    state: Mutex<State>,
    /// A turn that runs singly takes it for writing.
    admissions: Arc<RwLock<()>>,
    turn_ended: Notify,
    call_ended: Notify,
}

impl Tap {
    /// With a `token`, it takes only requests whose path starts with that.
    pub fn new(upstream: &str, token: Option<String>) -> Result<Arc<Self>, String> {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || ['-', '_'].contains(&letter);
        if token.as_ref().is_some_and(|token| !token.chars().all(is_plain)) {
            return Err(format!("{TAP_TOKEN} goes into a URL, so it may have only letters, digits, `-` and `_`"));
        }
        let (state, admissions, turn_ended, call_ended) = Default::default();
        let (upstream, guard) = (Upstream::new(upstream)?, token.map(|token| Guard::new(Some(token))));
        Ok(Arc::new(Self { upstream, guard, state, admissions, turn_ended, call_ended }))
    }

    /// Takes a member's terms, in place of any that it had.
    fn join(&self, member: u64, terms_hash: u64, terms: TapTerms) -> Result<Arc<Scan>, String> {
        let TapTerms { rules, hold: holds, upstream, system_prompt } = terms;
        if !upstream.is_empty() && upstream != self.upstream.base {
            return Err(format!("the tap forwards to {}, and the config says {upstream}", self.upstream.base));
        }
        let plan: Plan = serde_json::from_str(&rules).map_err(|_| "the tap is of another version of redfarm")?;
        let (detectors, scans) = (Detectors::new(&plan), &mut self.state.lock().scans);
        let saw_stray_breach = scans.get(&member).is_some_and(|known| known.saw_stray_breach.load(Relaxed)).into();
        let scan = Arc::new(Scan { terms_hash, detectors, holds, system_prompt, saw_stray_breach });
        scans.insert(member, scan.clone());
        Ok(scan)
    }

    /// Opens the turn once no other could be taken for it.
    async fn admit(&self, key: TurnKey, mut turn: TappedTurn) {
        let admissions = self.admissions.clone();
        turn.admission = Some(match turn.tying {
            Tying::Singly => Admission::Sole { _lock: admissions.write_owned().await },
            _ => Admission::Shared { _lock: admissions.read_owned().await },
        });
        loop {
            let ended = self.turn_ended.notified();
            {
                let turns = &mut self.state.lock().roster.turns;
                if !turns.values().any(|other| turn.clashes_with(other)) {
                    turns.insert(key, turn);
                    return;
                }
            }
            ended.await;
        }
    }

    async fn calls_have_ended(&self, key: TurnKey) {
        loop {
            let ended = self.call_ended.notified();
            if self.state.lock().roster.turns.get(&key).is_none_or(|turn| turn.calls_in_flight == 0) {
                return;
            }
            ended.await;
        }
    }
}

#[async_trait]
impl Watcher for Tap {
    async fn open(&self, key @ (member, _): TurnKey, mut open: WatchOpen) -> Answer {
        let known = {
            let mut state = self.state.lock();
            state.roster.hear(member);
            if state.roster.turns.contains_key(&key) {
                return Answer::Opened(false);
            }
            state.scans.get(&member).filter(|scan| scan.terms_hash == open.terms_hash).cloned()
        };
        let scan = match (known, open.terms.take()) {
            (Some(scan), _) => scan,
            (None, None) => return Answer::NeedsTerms(true),
            (None, Some(terms)) => match self.join(member, open.terms_hash, terms) {
                Ok(scan) => scan,
                Err(reason) => return Answer::Refusal(reason),
            },
        };
        let admitted = timeout(ADMIT_WITHIN, self.admit(key, TappedTurn::new(scan, open))).await;
        admitted.map_or(Answer::Busy(true), |()| Answer::Opened(true))
    }

    async fn close(&self, key: TurnKey, close: WatchClose) -> Answer {
        if !close.failed {
            timeout(FINISH_WITHIN, self.calls_have_ended(key)).await.ok();
        }
        let mut state = self.state.lock();
        let turn = state.roster.turns.remove(&key);
        state.stray_calls.add(turn.iter().flat_map(TappedTurn::open_calls).map(|(_, call)| call.call_id.clone()));
        drop(state);
        self.turn_ended.notify_waiters();
        let lost = || Answer::Refusal(LOST.into());
        turn.map_or_else(lost, |turn| Answer::Report(turn.into_report()))
    }

    fn renew(&self, latest: TurnKey, renewal: WatchRenewal) {
        self.state.lock().roster.renew(latest, renewal);
        self.turn_ended.notify_waiters();
    }
}

#[async_trait]
impl Service for Tap {
    async fn answer(&self, request: WatchRequest) -> Option<Answer> {
        self.dispatch(request).await
    }
}
