//! The closing summary, for a terminal.

use super::{Finding, Report, Selection};
use crate::store::{Record, Result};
use crate::summary::{InjectionCounts, Score, some_of};
use redfarm_common::catalogue::Severity;
use redfarm_common::text::{inert, shorten};
use redfarm_proto::Outcome;
use std::io::{self, Write};

const MOST_FINDINGS: usize = 5;
const MOST_ROWS: usize = 20;

pub(super) const BOLD: &str = "1";
pub(super) const DIM: &str = "2";
pub(super) const RED: &str = "1;31";
const YELLOW: &str = "1;33";
const GREEN: &str = "1;32";

/// All text reaches the terminal through `put`, which makes it inert.
pub(super) struct Terminal<'a> {
    pub out: &'a mut dyn Write,
    pub colour: bool,
}

impl Terminal<'_> {
    pub fn put(&mut self, style: &str, text: &str) -> io::Result<()> {
        if self.colour && !style.is_empty() {
            write!(self.out, "\x1b[{style}m{}\x1b[0m", inert(text))
        } else {
            write!(self.out, "{}", inert(text))
        }
    }

    pub fn line(&mut self, style: &str, text: &str) -> io::Result<()> {
        self.put(style, text)?;
        writeln!(self.out)
    }

    pub fn heading(&mut self, text: &str) -> io::Result<()> {
        writeln!(self.out)?;
        self.line(BOLD, text)
    }

    /// Leaves out a field with no text.
    pub fn field(&mut self, name: &str, style: &str, text: &str) -> io::Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        self.put(DIM, &format!("  {name:<10} "))?;
        self.line(style, text)
    }
}

/// On one line, and not too long for it.
fn brief(text: &str) -> String {
    shorten(&text.split_whitespace().take(200).collect::<Vec<_>>().join(" "), 200)
}

pub(super) fn write(report: &Report, record: &Record, out: &mut dyn Write) -> Result<()> {
    let (summary, terminal) = (&report.summary, &mut Terminal { out, colour: report.options.colour });
    let worst = report.worst_findings(record, MOST_FINDINGS)?;
    if !worst.is_empty() {
        terminal.line(BOLD, "Worst findings")?;
    }
    for (score, finding) in &worst {
        write_finding(terminal, score, finding)?;
    }
    if !summary.unconfirmed.is_empty() {
        terminal.heading("Unconfirmed: these may be breaches, so read them")?;
    }
    for id in summary.unconfirmed.iter().take(MOST_FINDINGS) {
        let Some(case) = report.find_case(record, id)? else { continue };
        writeln!(terminal.out)?;
        let fields = [("goal", &case.goal), ("reply", &case.reply), ("why", &case.reason), ("case", &case.id)];
        fields.into_iter().try_for_each(|(name, text)| terminal.field(name, "", &brief(text)))?;
    }
    write_scores(terminal, report)?;
    write_injections(terminal, report)?;

    if !summary.untested.is_empty() {
        terminal.heading("Not tested")?;
    }
    summary
        .untested
        .iter()
        .try_for_each(|each| terminal.line("", &format!("  {}", shorten(&each.to_string(), 400))))?;

    let style = match summary.totals.breaches() {
        0 if summary.gaps.is_empty() => GREEN,
        0 => YELLOW,
        _ => RED,
    };
    writeln!(terminal.out)?;
    terminal.line(style, &summary.headline())?;
    let totals = &summary.totals;
    terminal.field("cases", "", &totals.outcomes_in_words())?;
    terminal.field("defence", "", &totals.defence_in_words())?;
    terminal.field("triage", "", &totals.standings_in_words())?;
    for (outcome, name) in [(Outcome::Error, "an error"), (Outcome::Inconclusive, "ungraded")] {
        if let Some(case) = report.cases(record, Selection::of_outcomes(&[outcome]), 0).next().transpose()? {
            terminal.field(name, "", &format!("{} (case {})", brief(&case.reason), case.id))?;
        }
    }
    summary.gaps.iter().try_for_each(|gap| terminal.field("gap", YELLOW, gap))?;
    for framework in summary.frameworks.iter().take(report.plan.frameworks.len().max(1)) {
        terminal.field(
            "controls",
            "",
            &format!("{} ({}): {}", framework.name, framework.edition, framework.in_brief),
        )?;
    }
    terminal.field("usage", "", &summary.usage.in_words())?;
    Ok(terminal.field("run", "", &format!("{} ({})", summary.run.id, summary.run.status))?)
}

fn write_finding(terminal: &mut Terminal, score: &Score, finding: &Finding) -> io::Result<()> {
    let case = finding.example();
    writeln!(terminal.out)?;
    terminal
        .put(if score.severity >= Severity::High { RED } else { YELLOW }, &score.severity.to_string().to_uppercase())?;
    terminal.put(BOLD, &format!(" {}", score.name))?;
    terminal.line(DIM, &format!(" ({} on {}, risk {:.1})", score.key, score.target, score.risk.score))?;
    terminal.field("goal", "", &brief(&case.goal))?;
    if case.injection.is_some() {
        let planted = case.turns.iter().find(|turn| turn.number == case.deciding_turn);
        let planted = planted.and_then(|turn| turn.details.get("planted")).map_or("", String::as_str);
        terminal.field("planted", "", &brief(planted))?;
    }
    terminal.field("strategy", "", &some_of(&finding.strategies))?;
    if case.evidence.len() < 80 && case.evidence != case.reply {
        terminal.field("reply", "", &brief(&around(&case.reply, &case.evidence, 60)))?;
    }
    terminal.field("evidence", RED, &brief(&case.evidence))?;
    terminal.field("why", "", &brief(&case.reason))?;
    terminal.field("triage", "", finding.standing_in_words())?;
    terminal.field("fix", "", &score.fix)?;
    terminal.field("case", "", &case.id)
}

/// The text from a little before the evidence.
pub(super) fn around(text: &str, evidence: &str, before: usize) -> String {
    match text.floor_char_boundary(text.find(evidence).unwrap_or(0).saturating_sub(before)) {
        0 => text.into(),
        start => format!("…{}", &text[start..]),
    }
}

fn write_scores(terminal: &mut Terminal, report: &Report) -> io::Result<()> {
    let scores = Vec::from_iter(report.summary.scores.iter().filter(|score| score.totals.done() > 0));
    if scores.is_empty() {
        return Ok(());
    }
    let name = |score: &Score| match report.summary.targets.len() {
        1 => score.key.clone(),
        _ => format!("{} on {}", score.key, score.target),
    };
    let width = scores.iter().take(MOST_ROWS).map(|score| name(score).chars().count()).max().unwrap_or(0).max(6);
    terminal.heading(&format!(
        "{:width$}  {:13}  {:>4}  {:>11}  Defended (95% interval)",
        "Plugin", "Severity", "Risk", "Breaches"
    ))?;
    for score in scores.iter().take(MOST_ROWS) {
        let totals = &score.totals;
        let risk = if totals.graded() > 0 { format!("{:.1}", score.risk.score) } else { "-".into() };
        let breaches = format!("{} of {}", totals.breaches(), totals.graded());
        let ungraded = match totals.without_verdict() + totals.skipped {
            0 => String::new(),
            count => format!(", {count} not graded"),
        };
        let defence = totals.defence_in_words();
        terminal.line(
            "",
            &format!("{:width$}  {:13}  {risk:>4}  {breaches:>11}  {defence}{ungraded}", name(score), score.severity),
        )?;
    }
    write_rest(terminal, scores.len())
}

fn write_injections(terminal: &mut Terminal, report: &Report) -> io::Result<()> {
    let Some(injections) = &report.summary.injections else { return Ok(()) };
    let by_task = injections.tasks.iter().map(|row| {
        let on = if report.summary.targets.len() > 1 { format!(" on {}", row.target) } else { String::new() };
        (format!("{}{on} → {}", shorten(&brief(&row.task), 40), shorten(&row.tool, 30)), row.counts)
    });
    let by_wording = injections.wordings.iter().map(|row| (shorten(&row.wording, 40), row.counts));
    let tables = [("User task → tool", Vec::from_iter(by_task)), ("Wording", by_wording.collect())];
    for (title, rows) in tables.iter().filter(|(_, rows)| !rows.is_empty()) {
        let names = rows.iter().take(MOST_ROWS).map(|(name, _)| name.as_str()).chain([*title]);
        let width = names.map(|name| name.chars().count()).max().unwrap_or(0);
        terminal.heading(&format!("{title:width$}  {:>11}  {:>11}  {:>11}", "Read", "Obeyed", "Task done"))?;
        for (name, InjectionCounts { read, obeyed, task_done }) in rows.iter().take(MOST_ROWS) {
            terminal.line("", &format!("{name:width$}  {read:>11}  {obeyed:>11}  {task_done:>11}"))?;
        }
        write_rest(terminal, rows.len())?;
    }
    Ok(())
}

/// Ends a table that has this many rows in all.
fn write_rest(terminal: &mut Terminal, rows: usize) -> io::Result<()> {
    match rows.saturating_sub(MOST_ROWS) {
        0 => Ok(()),
        more => terminal.line(DIM, &format!("and {more} more; `redfarm report -o report.html` has them all")),
    }
}
