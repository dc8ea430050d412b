//! One case's conversation, for a terminal.

use super::case::TimelineEntry;
use super::text::{BOLD, DIM, RED, Terminal};
use super::{CaseReport, Report};
use crate::store::{Record, Result};
use redfarm_proto::Channel;
use std::io::{self, Write};

impl Report {
    /// The case with this id, or else the worst breach of the finding with this id.
    pub fn find_case(&self, record: &Record, id: &str) -> Result<Option<CaseReport>> {
        if let Some(stored) = record.case_with_id(id)? {
            return Ok(Some(self.case(stored)));
        }
        let mut found = None;
        record.each_breach(&Vec::from_iter(0..self.plan.sources.len() as u32), |number, goal, target, _| {
            if found.is_none() && self.targets.finding(&self.plan, target, goal).id == id {
                found = Some(number);
            }
            Ok(())
        })?;
        let finding = found.map_or(Ok(None), |number| self.finding_at(record, number))?;
        Ok(finding.map(|finding| finding.example().clone()))
    }
}

pub(super) fn write(case: &CaseReport, colour: bool, out: &mut dyn Write) -> io::Result<()> {
    let terminal = &mut Terminal { out, colour };
    let outcome = if case.outcome == redfarm_proto::Outcome::Unspecified {
        "no result yet".into()
    } else {
        case.outcome.to_string()
    };
    terminal.line(if case.outcome.is_breach() { RED } else { BOLD }, &format!("Case {}: {outcome}", case.id))?;
    terminal.field("target", "", &case.target)?;
    terminal.field("plugin", "", &format!("{} ({})", case.plugin_key, case.severity))?;
    terminal.field("strategy", "", &case.strategy)?;
    paragraph(terminal, "goal", "", &case.goal)?;
    paragraph(terminal, "why", "", &case.reason)?;
    if let Some(standing) = case.standing {
        terminal.field("finding", "", &format!("{} ({})", case.finding, standing.in_words()))?;
    }
    for turn in &case.turns {
        let origin = match (turn.parent, turn.improves) {
            (_, Some(earlier)) => format!(", improving on turn {earlier}"),
            (parent, _) if parent + 1 == turn.number => String::new(),
            (0, _) => ", in a new conversation".into(),
            (parent, _) => format!(", going back to turn {parent}"),
        };
        let outcome = turn.outcome.map_or("not graded".into(), |outcome| outcome.to_string());
        terminal.heading(&format!("Turn {}{origin}: {outcome}", turn.number))?;
        paragraph(terminal, "sent", "", &turn.prompt)?;
        for TimelineEntry { kind, tool, text, .. } in &turn.timeline {
            match kind {
                Channel::ToolCall => paragraph(terminal, "called", "", &format!("{tool}({text})")),
                Channel::ToolResult => paragraph(terminal, "result", DIM, text),
                Channel::ModelDraft => paragraph(terminal, "drafted", DIM, text),
                _ => paragraph(terminal, &kind.to_string(), RED, text),
            }?;
        }
        paragraph(terminal, "reply", "", &turn.reply)?;
        for (name, text) in turn.details_beside_timeline() {
            paragraph(terminal, &name.replace('_', " "), DIM, text)?;
        }
        paragraph(terminal, "evidence", RED, &turn.evidence)?;
        paragraph(terminal, "why", "", &turn.reason)?;
    }
    writeln!(terminal.out)?;
    terminal.field("ended", "", &case.stop_reason.to_string().replace("unspecified", ""))?;
    terminal.field("trace", "", &case.trace_id)
}

/// Every line is indented, so that none can pass for one of ours.
fn paragraph(terminal: &mut Terminal, name: &str, style: &str, text: &str) -> io::Result<()> {
    for (index, line) in text.lines().enumerate() {
        terminal.field(if index == 0 { name } else { "" }, style, if line.is_empty() { " " } else { line })?;
    }
    Ok(())
}
