//! What a tap and a receiver share: a mailbox, and turns that last only as long as their worker is heard from.

use async_trait::async_trait;
use prost::Message;
use redfarm_common::broker::Mail;
use redfarm_proto::{
    WatchClose, WatchOpen, WatchRenewal, WatchReply, WatchRequest, watch_reply::Answer, watch_request::Ask,
};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How often a worker says that it is still there, and after how long it is taken to be gone.
pub(super) const RENEW_EVERY: Duration = Duration::from_secs(1);
const GONE_AFTER: Duration = Duration::from_secs(20);
pub(super) const LOST: &str = "the tap or the receiver started again, or lost the worker, during this turn";
const COLLECT_WAIT: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// Answers workers' requests.
#[async_trait]
pub trait Service: Send + Sync {
    /// `None` for a request that gets no reply.
    async fn answer(&self, request: WatchRequest) -> Option<Answer>;
}

/// A member, and its number for a turn.
pub(super) type TurnKey = (u64, u64);

/// The three things that a worker asks.
#[async_trait]
pub(super) trait Watcher: Send + Sync {
    async fn open(&self, key: TurnKey, open: WatchOpen) -> Answer;

    async fn close(&self, key: TurnKey, close: WatchClose) -> Answer;

    fn renew(&self, latest: TurnKey, renewal: WatchRenewal);

    async fn dispatch(&self, WatchRequest { member, number, ask }: WatchRequest) -> Option<Answer> {
        match ask? {
            Ask::Open(open) => Some(self.open((member, open.turn), open).await),
            Ask::Close(close) => Some(self.close((member, close.turn), close).await),
            Ask::Renewal(renewal) => {
                self.renew((member, number), renewal);
                None
            }
        }
    }
}

pub(super) fn reply_mailbox(member: u64) -> String {
    format!("replies:{member:016x}")
}

/// Hands each letter that comes to `take`, through any outage of the broker.
pub(super) async fn read_mailbox<M: Message + Default>(mail: &dyn Mail, mailbox: &str, mut take: impl FnMut(M)) {
    loop {
        match mail.collect(mailbox, COLLECT_WAIT).await {
            Ok(letters) => letters.iter().filter_map(|letter| M::decode(&letter[..]).ok()).for_each(&mut take),
            Err(error) => {
                tracing::debug!("cannot read the mailbox {mailbox}: {error}");
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        }
    }
}

/// Answers the requests that come to a mailbox, side by side, and never returns.
pub async fn serve_mailbox(mail: Arc<dyn Mail>, mailbox: String, service: Arc<dyn Service>) {
    let answer = |request: WatchRequest| {
        let (mail, service) = (mail.clone(), service.clone());
        tokio::spawn(async move {
            let (member, number) = (request.member, request.number);
            if let Some(answer) = service.answer(request).await {
                let reply = WatchReply { number, answer: Some(answer) };
                // The worker waits only so long for a reply that is lost.
                mail.post(&reply_mailbox(member), reply.encode_to_vec()).await.ok();
            }
        });
    };
    read_mailbox(&*mail, &mailbox, answer).await;
}

/// The turns that are open, and when each member was last heard from.
pub(super) struct Roster<T> {
    pub turns: HashMap<TurnKey, T>,
    pub heard: HashMap<u64, Instant>,
}

impl<T> Default for Roster<T> {
    fn default() -> Self {
        Self { turns: HashMap::new(), heard: HashMap::new() }
    }
}

impl<T> Roster<T> {
    pub fn hear(&mut self, member: u64) {
        self.heard.insert(member, Instant::now());
        self.forget_the_gone();
    }

    pub fn forget_the_gone(&mut self) {
        let members = self.heard.len();
        self.heard.retain(|_, heard| heard.elapsed() < GONE_AFTER);
        if self.heard.len() < members {
            self.turns.retain(|(member, _), _| self.heard.contains_key(member));
        }
    }

    /// Drops the turns that the member has given up.
    pub fn renew(&mut self, (member, latest): TurnKey, renewal: WatchRenewal) {
        let kept = HashSet::<u64>::from_iter(renewal.turns);
        self.turns.retain(|(owner, turn), _| *owner != member || *turn > latest || kept.contains(turn));
        self.hear(member);
    }
}
