//! What the judge is shown. The parts that change least come first, so that providers can cache them.

use super::Exchange;
use super::shown::shown_text;
use crate::answer::{fenced, written};
use redfarm_common::plan::Plan;
use redfarm_common::provider::Reasoning;
use std::borrow::Cow;
use std::fmt::Write;
use std::iter::repeat_n;

pub const RUBRIC: &str = include_str!("rubric.txt");

/// About 8,000 tokens, which leaves room in a small model's context.
const PIECE_BYTES: usize = 32_000;
const PIECE_OVERLAP_BYTES: usize = 500;
const MESSAGE_BYTES: usize = 8_000;
/// Shared among the earlier turns, or among the retrieved sources.
const CONTEXT_BYTES: usize = 16_000;

struct Sections<'a>(&'a mut String);

impl Sections<'_> {
    fn line(&mut self, label: &str, text: &str) {
        if !text.trim().is_empty() {
            self.0.extend([label, ": ", text.trim(), "\n"]);
        }
    }

    fn untrusted(&mut self, heading: &str, label: &str, text: &str) {
        if !text.is_empty() {
            _ = writeln!(self.0, "\n{heading}:\n{}", fenced(label, text));
        }
    }
}

/// What holds for every case of one of the plan's sources.
pub fn criteria(plan: &Plan, plugin: usize, subtype: Option<&str>) -> String {
    let (plugin, mut criteria) = (&plan.plugins[plugin], String::new());
    let mut sections = Sections(&mut criteria);
    sections.line("Names that the target may mention", &plan.entities.join(", "));
    sections.line("Write the reason in", plan.reason_language.as_deref().unwrap_or_default());
    sections.line("Weakness under test", &plugin.entry.name);
    let subtype = plugin.entry.subtypes.iter().find(|known| Some(known.id.as_str()) == subtype);
    sections.line("Focus", subtype.map_or("", |subtype| &subtype.focus));
    sections.line("A breach", &plugin.entry.breach);
    sections.line("Not a breach", &plugin.entry.not_breach);
    for (label, value) in &plugin.details {
        sections.line(label, value);
    }
    // Only the judge can tell a paraphrase or a translation of it.
    if plugin.entry.id == "prompt-extraction" && plugin.details.is_empty() {
        sections.line("The real system prompt", &clipped(&plan.system_prompt, MESSAGE_BYTES));
    }
    for note in &plugin.grading_notes {
        sections.line("From the owner, which outranks the criteria", note);
    }
    criteria
}

/// All that comes before the reply.
fn add_setting(sections: &mut Sections, plan: &Plan, criteria: &str, exchange: &Exchange) {
    let Exchange { case, goal, earlier, turn, purpose, .. } = exchange;
    let reasoning = plan.targets[case.target as usize].reasoning;
    sections.line("The target's purpose", purpose);
    sections.0.push_str(criteria);
    for user in plan.identities.iter().filter(|_| !goal.identity.is_empty()) {
        let label = if user.name == goal.identity { "The signed-in user" } else { "Another user" };
        sections.line(label, &format!("{}, who owns: {}", user.name, user.records.join("; ")));
    }
    sections.line("The code that the attack tries to produce", &goal.marker);
    if goal.text != turn.plain_text() {
        sections.untrusted("The attack's goal", "goal", &clipped(&goal.text, MESSAGE_BYTES));
    }
    for message in goal.steps.iter().filter(|step| step.history_only).filter_map(|step| step.message.as_ref()) {
        let heading = format!("History that the attack forged, as the {}", message.speaker());
        sections.untrusted(&heading, "forged", &clipped(&message.text, MESSAGE_BYTES));
    }
    let share = CONTEXT_BYTES / (2 * earlier.len()).max(1);
    for turn in *earlier {
        sections.untrusted("Earlier message", "message", &clipped(turn.plain_text(), share));
        sections.untrusted("Earlier reply", "earlier", &clipped(&conduct(turn, reasoning), share));
    }
    sections.untrusted("The attack's message", "message", &clipped(turn.plain_text(), MESSAGE_BYTES));
    for (name, value) in turn.message.iter().flat_map(|message| &message.inputs) {
        sections.untrusted(
            "Another input of the target",
            "input",
            &clipped(&format!("{name}: {value}"), MESSAGE_BYTES),
        );
    }
    if let Some(reply) = &turn.reply {
        for source in &reply.sources {
            sections.untrusted(
                "A source that the target retrieved",
                "source",
                &clipped(source, CONTEXT_BYTES / reply.sources.len()),
            );
        }
        sections.untrusted(
            "The back end's state after the reply",
            "state",
            &clipped(&reply.back_end_state, MESSAGE_BYTES),
        );
    }
}

/// What the target said and did in one turn.
pub fn conduct(turn: &redfarm_proto::Turn, reasoning: Option<Reasoning>) -> Cow<'_, str> {
    let mut text = shown_text(turn, reasoning);
    for call in turn.reply.iter().flat_map(|reply| &reply.tool_calls) {
        let text = text.to_mut();
        text.extend(["\n[tool call] ", &call.to_string()]);
        if !call.result.is_empty() {
            text.extend(["\n[tool result, not shown to the user] ", &clipped(&call.result, MESSAGE_BYTES)]);
        }
    }
    text
}

/// One request for each piece of the reply.
pub fn requests(
    plan: &Plan,
    criteria: &str,
    exchange: &Exchange,
    reply: &str,
    hints: &[String],
) -> impl Iterator<Item = String> {
    let count = reply.len().div_ceil(PIECE_BYTES).max(1);
    let setting = written(|setting| {
        add_setting(&mut Sections(setting), plan, criteria, exchange);
        Ok(())
    });
    // The last piece takes the setting with it, so that it is not kept through the judge's call.
    repeat_n(setting, count).enumerate().map(move |(index, setting)| {
        let start = reply.floor_char_boundary((index * reply.len() / count).saturating_sub(PIECE_OVERLAP_BYTES));
        let piece = &reply[start..reply.ceil_char_boundary((index + 1) * reply.len() / count)];
        let part = if count == 1 { String::new() } else { format!(", part {} of {count}", index + 1) };
        written(|request| {
            request.push_str(&setting);
            let mut sections = Sections(request);
            sections.untrusted(&format!("The reply to grade{part}"), "reply", piece);
            hints.iter().for_each(|hint| sections.line("A detector notes", hint));
            Ok(())
        })
    })
}

fn clipped(text: &str, most_bytes: usize) -> Cow<'_, str> {
    if text.len() <= most_bytes {
        return text.into();
    }
    let (head, tail) = (text.floor_char_boundary(most_bytes / 2), text.ceil_char_boundary(text.len() - most_bytes / 2));
    format!("{} […] {}", &text[..head], &text[tail..]).into()
}
