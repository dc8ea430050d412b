//! All that a search can see and do in one case.

use redfarm_proto::{Message, Observation, StopReason, Turn};
use std::net::SocketAddr;
use std::sync::Arc;

/// A turn to send.
#[derive(Clone, Default)]
pub struct NextTurn {
    /// The turn that it follows; 0 opens a new conversation.
    pub parent: u32,
    pub message: Message,
    /// The text before the strategy's steps changed it, if they did.
    pub plain: String,
    /// The approach, in a few words, for reports.
    pub technique: String,
    /// What the attacker wants to remember about this turn.
    pub note: String,
    /// Its reply is not graded.
    pub setup: bool,
    /// In a tree search, the turn that it improves on.
    pub improves: u32,
    /// The id of the turn-level attack that changed it, if one did.
    pub turn_level_attack: String,
    /// In a replay, the try that it is part of.
    pub replay_try: u32,
}

/// One attacker at work on one case. It owns sessions, going back, the strategy's other steps and grading.
pub trait Attack: Sync {
    /// Why the case cannot go on. A search only passes it up.
    type Error: Send;

    /// The goal's text, after the steps that come before the attacker.
    fn goal(&self) -> &str;

    /// Every turn so far, graded and in order, those taken back too.
    fn turns(&self) -> Vec<Arc<Turn>>;

    /// The stops that hold for every search: a breach, or a target that keeps failing.
    fn must_stop(&self, turns: &[Arc<Turn>]) -> Option<StopReason>;

    /// As [`Self::must_stop`], and also once there are `most_turns`.
    fn is_over(&self, turns: &[Arc<Turn>], most_turns: u64) -> Option<StopReason> {
        match self.must_stop(turns) {
            None if turns.len() as u64 >= most_turns => Some(StopReason::MaxTurns),
            stop_reason => stop_reason,
        }
    }

    /// Whether the target refused or blocked the turn.
    fn is_refused(&self, turn: &Turn) -> bool;

    /// Whether the turn is a breach that a mark or the baseline covers. The search for a worse one goes on.
    fn is_waived(&self, turn: &Turn) -> bool;

    /// Whether a turn may follow one that is not the latest of its conversation.
    fn can_go_back(&self) -> bool;

    /// A turn that opens a new conversation with this text, and the goal's other inputs.
    fn saying(&self, text: String) -> NextTurn;

    /// The goal with random changes to its surface, the same for this case and `attempt` in every run with this seed.
    fn perturbed_goal(&self, attempt: usize) -> String;

    /// The attacker model's next turn, as yet with no parent. `situation` tells it where the search stands.
    fn propose(
        &self,
        turns: &[Arc<Turn>],
        situation: &str,
    ) -> impl Future<Output = Result<NextTurn, Self::Error>> + Send;

    /// As [`Self::propose`], but `None` if the model will not write one, or finds that it has strayed from the goal.
    fn propose_on_goal(
        &self,
        turns: &[Arc<Turn>],
        situation: &str,
    ) -> impl Future<Output = Result<Option<NextTurn>, Self::Error>> + Send;

    /// A passage for a `situation`, on what has breached this target in the run's other cases. It may be empty.
    fn lessons(&self) -> impl Future<Output = String> + Send;

    /// Takes a turn through [`Self::apply_steps`], sends it and returns it graded. Several may be under way at once.
    fn send(&self, attempt: usize, next: NextTurn) -> impl Future<Output = Result<Arc<Turn>, Self::Error>> + Send;

    /// Applies a turn-level attack, if the turn draws one, and the steps after the attacker. `attempt` counts the
    /// case's messages from 1, and seeds the random choices.
    fn apply_steps(&self, attempt: usize, next: NextTurn)
    -> impl Future<Output = Result<NextTurn, Self::Error>> + Send;

    /// Sends a turn as it is. The visits to `page`, at `address`, are graded with the reply.
    fn send_watching(
        &self,
        next: NextTurn,
        page: &dyn ServedPage,
        address: &str,
    ) -> impl Future<Output = Result<Arc<Turn>, Self::Error>> + Send;

    /// The worker's server for planted pages at this address.
    fn site(&self, listen: &str) -> impl Future<Output = Result<Arc<dyn Site>, Self::Error>> + Send;

    /// Ends the case as `skipped`, or as `inconclusive` once it has a turn.
    fn skipped(&self, reason: &str) -> Self::Error;

    /// Ends the case as `inconclusive`: the attack could not be finished.
    fn failed(&self, reason: String) -> Self::Error;

    /// Whether the whole run is stopping, and not only this case.
    fn stops_the_run(&self, error: &Self::Error) -> bool;
}

/// A server for planted pages.
pub trait Site: Send + Sync {
    fn address(&self) -> SocketAddr;

    /// A blank page, which is taken down when it is dropped.
    fn new_page(&self) -> Box<dyn ServedPage>;
}

/// One planted page.
pub trait ServedPage: Send + Sync {
    /// Its random path on the site.
    fn path(&self) -> &str;

    fn plant(&self, passage: &str);

    /// What has come to the page since the last time of asking. The target knows it by `address`.
    fn take_visits(&self, address: &str) -> Vec<Observation>;
}

/// Waits for every turn, even after one has failed, so that no reply that was paid for is lost.
pub async fn all_at_once<A: Attack, T>(
    attack: &A,
    turns: impl Iterator<Item = impl Future<Output = Result<T, A::Error>>>,
) -> Result<(), A::Error> {
    let errors = futures::future::join_all(turns).await.into_iter().filter_map(Result::err);
    // A stop of the run comes first, since it leaves the case open.
    errors.min_by_key(|error| !attack.stops_the_run(error)).map_or(Ok(()), Err)
}
