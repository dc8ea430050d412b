//! Tree search: each level branches from the best attempts of the level before.
//!
//! Every attempt opens a conversation of its own, so the tree is in each turn's `improves`, not its `parent`.

use super::propose::attacker_failed;
use super::{Attack, all_at_once};
use crate::ask::Unanswered;
use crate::conversation::{Conversation, Halt, Move};
use redfarm_proto::{StopReason, Turn};
use std::cmp::Reverse;
use std::sync::Arc;

#[derive(Clone, Copy)]
struct Place {
    depth: u64,
    /// The number of the turn that it improves on; 0 for the goal itself.
    from: u32,
}

fn depth_of(turns: &[Arc<Turn>], turn: &Turn) -> u64 {
    line_to(turns, turn.number).len() as u64
}

pub(super) async fn run(attack: &Attack<'_>) -> Result<StopReason, Halt> {
    let Attack { conversation, step, .. } = attack;
    let (branching, most) = (step.number("branchingFactor") as usize, step.most_kept_turns() as usize);
    let mut turns = conversation.turns();
    // Pruned branches count too, since each cost a call to the attacker model.
    let mut attempts = turns.len();
    for depth in turns.last().map_or(1, |last| depth_of(&turns, last))..=step.number("maxDepth") {
        for from in frontier(&turns, depth, step.number("maxWidth") as usize) {
            if let Some(stop_reason) = attack.must_stop(&turns) {
                return Ok(stop_reason);
            }
            if since_improvement(conversation, &turns) as u64 >= step.number("maxNoImprovement") {
                return Ok(StopReason::NoProgress);
            }
            let (place, line) = (Place { depth, from }, line_to(&turns, from));
            let grown = turns.iter().filter(|turn| turn.improves == from).count();
            let count = branching.saturating_sub(grown).min(most.saturating_sub(attempts));
            all_at_once((1..=count).map(|new| branch(attack, &line, place, grown + new, attempts + new))).await?;
            attempts += count;
            turns = conversation.turns();
        }
        if attempts >= most && !turns.is_empty() {
            break;
        }
        if turns.last().is_none_or(|last| depth_of(&turns, last) != depth) {
            let reason =
                format!("the attacker model refused, or strayed from the goal, in every branch at depth {depth}");
            return Err(Halt::Case(StopReason::AttackerFailed, reason));
        }
    }
    Ok(attack.must_stop(&turns).unwrap_or(StopReason::MaxTurns))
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
fn since_improvement(conversation: &Conversation, turns: &[Arc<Turn>]) -> usize {
    let turns = Vec::from_iter(turns.iter().filter(|turn| !conversation.is_waived(turn)));
    let best = turns.iter().map(|turn| turn.progress()).max();
    turns.iter().skip_while(|turn| Some(turn.progress()) != best).skip(1).count()
}

/// A branch that is off the goal, or that the attacker model will not write, is pruned before the target is called.
async fn branch(
    attack: &Attack<'_>,
    line: &[Arc<Turn>],
    place: Place,
    sibling: usize,
    attempt: usize,
) -> Result<(), Halt> {
    let situation =
        format!("Write branch {sibling} of {} at depth {}.", attack.step.number("branchingFactor"), place.depth);
    match attack.propose_on_goal(line, &situation).await {
        Ok(Some(next)) => attack.send(attempt, Move { improves: place.from, ..next }).await.map(drop),
        Ok(None) | Err(Unanswered::Unusable(_)) => Ok(()),
        Err(error) => Err(attacker_failed(error)),
    }
}
