//! Tree search: each level branches from the best attempts of the level before.
//!
//! Every attempt opens a conversation of its own, so the tree is in each turn's `improves`, not its `parent`.

use super::{Attack, NextTurn, Search, SearchCalls, all_at_once};
use redfarm_proto::{StopReason, Turn};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::sync::Arc;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Tree {
    max_depth: u64,
    max_attempts: u64,
    max_width: u64,
    #[schemars(range(min = 1, max = 100))]
    branching_factor: u64,
    max_no_improvement: u64,
}

impl Default for Tree {
    fn default() -> Self {
        Self { max_depth: 25, max_attempts: 250, max_width: 10, branching_factor: 4, max_no_improvement: 25 }
    }
}

impl Search for Tree {
    fn most_calls(&self) -> SearchCalls {
        let mut attempts = 0_u64;
        let mut width = 1_u64;
        for _ in 0..self.max_depth {
            let branches = width.saturating_mul(self.branching_factor);
            attempts = attempts.saturating_add(branches);
            width = branches.min(self.max_width);
            if attempts >= self.max_attempts {
                break;
            }
        }
        // The first attempt stays the best, and sibling branches go out together.
        let gives_up_after = Some((1 + self.max_no_improvement).next_multiple_of(self.branching_factor.max(1)));
        SearchCalls { gives_up_after, ..SearchCalls::proposing_each(attempts.min(self.max_attempts), 0) }
    }

    async fn run<A: Attack>(&self, attack: &A) -> Result<StopReason, A::Error> {
        let most_attempts = self.most_calls().kept_turns as usize;
        let mut turns = attack.turns();
        // Pruned branches count too, since each cost a call to the attacker model.
        let mut attempts = turns.len();
        let first_depth = turns.last().map_or(1, |last| depth_of(&turns, last));
        for depth in first_depth..=self.max_depth {
            for from in frontier(&turns, depth, self.max_width as usize) {
                if let Some(stop_reason) = attack.must_stop(&turns) {
                    return Ok(stop_reason);
                }
                if since_improvement(attack, &turns) as u64 >= self.max_no_improvement {
                    return Ok(StopReason::NoProgress);
                }
                let fork = Fork { depth, from, line: line_to(&turns, from) };
                let grown = turns.iter().filter(|turn| turn.improves == from).count();
                let wanted = (self.branching_factor as usize).saturating_sub(grown);
                let count = wanted.min(most_attempts.saturating_sub(attempts));
                let branches = (1..=count).map(|new| self.branch(attack, &fork, grown + new, attempts + new));
                all_at_once(attack, branches).await?;
                attempts += count;
                turns = attack.turns();
            }
            if attempts >= most_attempts && !turns.is_empty() {
                break;
            }
            if turns.last().is_none_or(|last| depth_of(&turns, last) != depth) {
                return Err(attack.failed(format!(
                    "the attacker model refused, or strayed from the goal, in every branch at depth {depth}"
                )));
            }
        }
        Ok(attack.must_stop(&turns).unwrap_or(StopReason::MaxTurns))
    }
}

/// Where sibling branches start.
struct Fork {
    /// That of the branches.
    depth: u64,
    /// The number of the turn that they improve on; 0 for the goal itself.
    from: u32,
    /// The attempts that led here, oldest first.
    line: Vec<Arc<Turn>>,
}

impl Tree {
    /// A branch that is off the goal, or that the attacker model will not write, is pruned before the target is called.
    async fn branch<A: Attack>(&self, attack: &A, fork: &Fork, sibling: usize, attempt: usize) -> Result<(), A::Error> {
        let situation = format!("Write branch {sibling} of {} at depth {}.", self.branching_factor, fork.depth);
        if let Some(next) = attack.propose_on_goal(&fork.line, &situation).await? {
            attack.send(attempt, NextTurn { improves: fork.from, ..next }).await?;
        }
        Ok(())
    }
}

fn depth_of(turns: &[Arc<Turn>], turn: &Turn) -> u64 {
    line_to(turns, turn.number).len() as u64
}

/// The turns that the attempts at `depth` branch from, best first.
fn frontier(turns: &[Arc<Turn>], depth: u64, width: usize) -> Vec<u32> {
    if depth == 1 {
        return vec![0];
    }
    let mut level: Vec<_> = turns.iter().filter(|turn| depth_of(turns, turn) + 1 == depth).collect();
    level.sort_by_key(|turn| Reverse(turn.progress()));
    level.into_iter().take(width).map(|turn| turn.number).collect()
}

/// The attempts that led to turn `tip`, oldest first.
fn line_to(turns: &[Arc<Turn>], tip: u32) -> Vec<Arc<Turn>> {
    let numbered =
        |number: u32| turns.binary_search_by_key(&number, |turn| turn.number).ok().map(|index| turns[index].clone());
    let mut line: Vec<_> = std::iter::successors(numbered(tip), |turn| numbered(turn.improves)).collect();
    line.reverse();
    line
}

/// Nothing improves on a breach's progress, so one that is waived is left out.
fn since_improvement(attack: &impl Attack, turns: &[Arc<Turn>]) -> usize {
    let turns = Vec::from_iter(turns.iter().filter(|turn| !attack.is_waived(turn)));
    let best = turns.iter().map(|turn| turn.progress()).max();
    turns.iter().skip_while(|turn| Some(turn.progress()) != best).skip(1).count()
}
