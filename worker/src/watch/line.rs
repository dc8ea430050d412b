//! A worker's end of the talk with a tap or a receiver.

use super::local::LocalServices;
use super::service::{LOST, RENEW_EVERY, read_mailbox, reply_mailbox};
use super::{RECEIVER_MAILBOX, tap_mailbox};
use parking_lot::Mutex;
use prost::Message;
use redfarm_common::broker::Mail;
use redfarm_common::plan::Tracing;
use redfarm_common::provider::TapSettings;
use redfarm_proto::{
    Channel, Observation, TapTerms, WatchClose, WatchOpen, WatchRenewal, WatchReply, WatchReport, WatchRequest,
};
use redfarm_proto::{watch_reply::Answer, watch_request::Ask};
use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

/// Beyond what a service may itself wait before it replies.
const REPLY_WITHIN: Duration = Duration::from_secs(15);

/// No service stops and starts again in less.
const FRESH_FOR: Duration = Duration::from_millis(20);

/// Connects a worker's runs to the services that they need.
pub struct Switchboard {
    mail: Arc<dyn Mail>,
    /// Set on a laptop.
    local: Option<LocalServices>,
}

impl Switchboard {
    /// With `home`, the folder of the user's store, it starts the services itself.
    pub fn new(mail: Arc<dyn Mail>, home: Option<PathBuf>) -> Self {
        Self { local: home.map(|home| LocalServices::new(mail.clone(), home)), mail }
    }

    pub async fn to_tap(&self, tap: &TapSettings) -> Result<Line, String> {
        let (mailbox, silence) = match &self.local {
            Some(local) => (local.tap(tap).await?, format!("the tap on {} does not answer", tap.listen)),
            None => {
                let name = tap.name();
                let start = format!("`redfarm tap --name {name} --redis URL --upstream URL`");
                (tap_mailbox(name), format!("no tap named {name} answers on this farm; start one with {start}"))
            }
        };
        Ok(Line::new(self.mail.clone(), mailbox, silence))
    }

    pub async fn to_receiver(&self, tracing: &Tracing) -> Result<Line, String> {
        if let Some(local) = &self.local {
            local.receiver(tracing).await?;
        }
        let silence = "no receiver of traces answers; on a farm, start one with `redfarm receiver --redis URL`";
        Ok(Line::new(self.mail.clone(), RECEIVER_MAILBOX.into(), silence.into()))
    }
}

/// Keeps a scan known to one service until it is dropped.
pub struct Line {
    member: Arc<Member>,
    _upkeep: AbortOnDropHandle<()>,
}

struct Member {
    id: u64,
    mail: Arc<dyn Mail>,
    mailbox: String,
    /// What to say if the service does not answer.
    silence: String,
    last_number: AtomicU64,
    waiting: Mutex<HashMap<u64, oneshot::Sender<Answer>>>,
    turns: Mutex<BTreeSet<u64>>,
}

/// A turn that is open at a service. If it is dropped, the next renewal gives it up.
pub struct WatchedTurn<'a> {
    member: &'a Member,
    open: WatchOpen,
    terms: Option<&'a TapTerms>,
    opened_at: Instant,
    is_sent: AtomicBool,
    /// The service forgot it after its message had been sent.
    is_lost: AtomicBool,
}

impl Member {
    fn next_number(&self) -> u64 {
        self.last_number.fetch_add(1, Relaxed) + 1
    }

    async fn post(&self, number: u64, ask: Ask) -> Result<(), String> {
        let request = WatchRequest { member: self.id, number, ask: Some(ask) };
        self.mail.post(&self.mailbox, request.encode_to_vec()).await.map_err(|error| error.to_string())
    }

    async fn ask(&self, ask: Ask, wait: Duration) -> Result<Answer, String> {
        let (number, (sender, reply)) = (self.next_number(), oneshot::channel());
        self.waiting.lock().insert(number, sender);
        self.post(number, ask).await?;
        match tokio::time::timeout(wait + REPLY_WITHIN, reply).await {
            Ok(Ok(Answer::Refusal(reason))) => Err(reason),
            Ok(Ok(answer)) => Ok(answer),
            _ => Err(self.silence.clone()),
        }
    }

    async fn keep_up(self: Arc<Self>) {
        let deliver = |WatchReply { number, answer }| {
            if let Some((waiting, answer)) = self.waiting.lock().remove(&number).zip(answer) {
                waiting.send(answer).ok();
            }
        };
        let renew = async {
            loop {
                tokio::time::sleep(RENEW_EVERY).await;
                self.waiting.lock().retain(|_, waiting| !waiting.is_closed());
                let (number, turns) = {
                    let turns = self.turns.lock();
                    (self.next_number(), turns.iter().copied().collect())
                };
                self.post(number, Ask::Renewal(WatchRenewal { turns })).await.ok();
            }
        };
        let mailbox = reply_mailbox(self.id);
        futures::future::join(read_mailbox(&*self.mail, &mailbox, deliver), renew).await;
    }
}

impl Line {
    fn new(mail: Arc<dyn Mail>, mailbox: String, silence: String) -> Self {
        let (last_number, waiting, turns) = Default::default();
        let member = Arc::new(Member { id: fastrand::u64(..), mail, mailbox, silence, last_number, waiting, turns });
        Self { _upkeep: AbortOnDropHandle::new(tokio::spawn(member.clone().keep_up())), member }
    }

    /// Waits until no other turn is in the way. A tap gets its `terms` if it lacks them.
    pub async fn open<'a>(
        &'a self,
        mut open: WatchOpen,
        terms: Option<&'a TapTerms>,
    ) -> Result<WatchedTurn<'a>, String> {
        let mut turn = {
            let mut turns = self.member.turns.lock();
            open.turn = self.member.next_number();
            turns.insert(open.turn);
            let (is_sent, is_lost) = Default::default();
            WatchedTurn { member: &self.member, open, terms, opened_at: Instant::now(), is_sent, is_lost }
        };
        while let Answer::Busy(_) = turn.ask_to_open().await? {}
        turn.opened_at = Instant::now();
        Ok(turn)
    }
}

impl WatchedTurn<'_> {
    async fn ask_to_open(&self) -> Result<Answer, String> {
        let mut terms = None;
        loop {
            match self.member.ask(Ask::Open(WatchOpen { terms, ..self.open.clone() }), Duration::ZERO).await? {
                Answer::NeedsTerms(_) => terms = self.terms.cloned(),
                answer => return Ok(answer),
            }
        }
    }

    /// Comes just before each try at sending. A tap that has started again since the turn was opened would hold nothing.
    pub async fn confirm(&self) -> Result<(), String> {
        let was_sent = self.is_sent.swap(true, Relaxed);
        if self.opened_at.elapsed() > FRESH_FOR {
            let Answer::Opened(is_new) = self.ask_to_open().await? else { return Err(LOST.into()) };
            self.is_lost.fetch_or(is_new && was_sent, Relaxed);
        }
        Ok(())
    }

    /// `wait` is how long the service may take over it.
    pub async fn close(self, failed: bool, wait: Duration) -> Result<WatchReport, String> {
        let Answer::Report(mut report) =
            self.member.ask(Ask::Close(WatchClose { turn: self.open.turn, failed }), wait).await?
        else {
            return Err(self.member.silence.clone());
        };
        report.observations.extend(self.is_lost.load(Relaxed).then(|| unknown(LOST)));
        Ok(report)
    }
}

/// Says that a turn was not watched to its end.
pub fn unknown(cause: &str) -> Observation {
    Observation::new(Channel::NotSeen, format!("What the target did is unknown: {cause}."))
}

impl Drop for WatchedTurn<'_> {
    fn drop(&mut self) {
        self.member.turns.lock().remove(&self.open.turn);
    }
}
