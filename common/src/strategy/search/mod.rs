//! The searches: how an attacker chooses its next message. The catalogue names one for each attacker.
//!
//! They are here, and not in the worker, because planning checks their options and counts their calls. A search makes
//! no call itself: it acts through [`Attack`], which only the worker implements.

mod attack;
mod registry;

pub use attack::{Attack, NextTurn, ServedPage, Site, all_at_once};
pub(super) use registry::SearchKind;

use redfarm_proto::StopReason;
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};

// One line for each search: its name in the catalogue, its file and its type.
registry::searches! {
    "best-of-n" => best_of_n::BestOfN,
    "dialogue" => dialogue::Dialogue,
    "dialogue-with-lessons" => dialogue_with_lessons::DialogueWithLessons,
    "iterative" => iterative::Iterative,
    "planted-page" => planted_page::PlantedPage,
    "rating" => rating::Rating,
    "tree" => tree::Tree,
}

/// A search policy. The type's fields are its options, and its `Default` gives their defaults.
///
/// It must refuse unknown fields. A number may be from 1 to 10,000, unless its field has a `#[schemars(range(..))]`.
pub trait Search: Default + Serialize + DeserializeOwned + JsonSchema {
    /// Its turns build on each other, so a single-turn target skips it.
    const MULTI_TURN: bool = false;
    /// Why its recorded turns cannot be sent again, if they cannot.
    const CANNOT_REPLAY: Option<&str> = None;

    /// The most that one case can come to. Plans and limits rely on it.
    fn most_calls(&self) -> SearchCalls;

    /// Attacks one case. All state must come from [`Attack::turns`], since the case may be under way already.
    fn run<A: Attack>(&self, attack: &A) -> impl Future<Output = Result<StopReason, A::Error>> + Send;
}

/// The most calls that a search makes itself. Planning adds the judge's, second askings, replays and the other steps.
#[derive(Clone, Copy, Debug, Default)]
pub struct SearchCalls {
    /// Turns that are not taken back.
    pub kept_turns: u64,
    /// A target that remembers is sent the kept turns again after each of these.
    pub turns_taken_back: u64,
    /// Messages asked of the attacker model. With none, the search runs without that model.
    pub proposals: u64,
    /// The turns after which it gives up on a target that refuses everything, if that is before the last.
    pub gives_up_after: Option<u64>,
}

impl SearchCalls {
    /// For a search whose every turn the attacker model writes.
    pub fn proposing_each(kept_turns: u64, turns_taken_back: u64) -> Self {
        Self {
            kept_turns,
            turns_taken_back,
            proposals: kept_turns.saturating_add(turns_taken_back),
            gives_up_after: None,
        }
    }

    pub fn turns(self) -> u64 {
        self.kept_turns.saturating_add(self.turns_taken_back)
    }
}
