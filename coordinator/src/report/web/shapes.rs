//! Fits conversations to a page.

use crate::report::text::around;
use crate::report::{CaseReport, TurnReport};
use minijinja::value::Serde;
use minijinja::{Value, context};
use redfarm_common::text::shorten;
use redfarm_proto::Channel;
use serde::Deserialize;

const MOST_CHARACTERS: usize = 6000;
const MOST_TURNS: usize = 60;
const MOST_ENTRIES: usize = 40;

/// Keeps the start of a timeline, and as many later entries again that show planted text, a held call or the evidence.
fn clip_timeline(turn: &mut TurnReport) {
    let (entries, evidence) = (&turn.timeline, &turn.evidence);
    let is_telling = |place: &usize| {
        let (entry, next) = (&entries[*place], entries.get(place + 1));
        let is_ours =
            [Some(entry), next].into_iter().flatten().any(|it| matches!(it.kind, Channel::Planted | Channel::Held));
        let is_call = entry.kind == Channel::ToolCall && !evidence.is_empty();
        is_ours || is_call && format!("{}({})", entry.tool, entry.text).contains(evidence)
    };
    let later = (MOST_ENTRIES..entries.len()).filter(is_telling).take(MOST_ENTRIES);
    let kept = Vec::from_iter((0..entries.len().min(MOST_ENTRIES)).chain(later).map(|place| entries[place].clone()));
    if kept.len() < entries.len() {
        turn.details.insert("entries_left_out", (entries.len() - kept.len()).to_string());
    }
    turn.timeline = kept;
}

/// Shortens long texts, keeping the evidence, and very long conversations, keeping the deciding turn.
/// Returns about how many bytes are left.
pub fn clip(case: &mut CaseReport) -> usize {
    let (deciding, mut kept) = (case.deciding_turn, 0);
    case.turns.retain(|turn| {
        kept += 1;
        kept < MOST_TURNS || turn.number == deciding
    });
    for turn in case.turns.iter_mut().filter(|turn| turn.reply.len() > MOST_CHARACTERS) {
        turn.reply = around(&turn.reply, &turn.evidence, MOST_CHARACTERS / 3);
    }
    case.turns.iter_mut().for_each(clip_timeline);
    let of_turns = case.turns.iter_mut().flat_map(|turn| {
        [&mut turn.prompt, &mut turn.reply, &mut turn.reason, &mut turn.evidence]
            .into_iter()
            .chain(turn.details.values_mut())
            .chain(turn.timeline.iter_mut().flat_map(|entry| [&mut entry.tool, &mut entry.text]))
    });
    let texts = [&mut case.goal, &mut case.prompt, &mut case.reply, &mut case.reason, &mut case.evidence];
    let clipped = texts.into_iter().chain(of_turns).map(|text| {
        *text = shorten(text, MOST_CHARACTERS);
        text.len() + 100
    });
    clipped.sum()
}

/// The text before, at and after the evidence.
pub(super) fn split_at(text: &str, evidence: &str) -> Vec<String> {
    let parts = match text.split_once(evidence) {
        Some((before, after)) if !evidence.is_empty() => [before, evidence, after],
        _ => [text, "", ""],
    };
    parts.map(String::from).into()
}

#[derive(Deserialize)]
pub(super) struct Node {
    number: u32,
    parent: u32,
    improves: Option<u32>,
    outcome: Option<String>,
}

/// Places the turns depth first, so that no lines cross: `x` is the depth, and each branch has a row, `y`, of its own.
pub(super) fn tree(Serde(turns): Serde<Vec<Node>>) -> Vec<Value> {
    let parent = |index: usize| {
        let number = turns[index].improves.unwrap_or(turns[index].parent);
        turns[..index].iter().position(|earlier| earlier.number == number)
    };
    let parents = Vec::from_iter((0..turns.len()).map(parent));
    let children = |of| (0..turns.len()).rev().filter(|index| parents[*index] == of).collect::<Vec<_>>();
    let mut waiting = Vec::from_iter(children(None).into_iter().map(|index| (index, 0_usize, None::<usize>)));
    let (mut nodes, mut y) = (Vec::new(), 0);
    while let Some((index, x, from)) = waiting.pop() {
        nodes.push(context! { number => turns[index].number, outcome => turns[index].outcome.clone(), x, y, from });
        let below = children(Some(index));
        waiting.extend(below.iter().map(|child| (*child, x + 1, Some(y))));
        y += usize::from(below.is_empty());
    }
    nodes
}
