//! A summary that is short enough for a comment on a pull request.

use super::Report;
use crate::store::{Record, Result};
use crate::summary::some_of;
use redfarm_common::text::{inert, shorten};
use std::io::{self, Write};

const MOST_FINDINGS: usize = 10;
const MOST_ROWS: usize = 20;

/// Text from a user or a model goes in a code span, where no link, image, mention or markup is live.
fn code(text: &str) -> String {
    let text = shorten(&inert(text.trim()), 300);
    let fence = "`".repeat(1 + text.split(|character| character != '`').map(str::len).max().unwrap_or(0));
    if text.is_empty() { text } else { format!("{fence} {text} {fence}") }
}

/// A bar would end the cell, even inside a code span.
fn cell(text: &str) -> String {
    code(&shorten(text, 60).replace('|', "¦"))
}

fn list(out: &mut dyn Write, title: &str, items: &[String]) -> io::Result<()> {
    if !items.is_empty() {
        writeln!(out, "\n### {title}\n")?;
    }
    items.iter().take(MOST_ROWS).try_for_each(|item| writeln!(out, "- {}", code(item)))?;
    more(out, items.len())
}

fn more(out: &mut dyn Write, rows: usize) -> io::Result<()> {
    if rows > MOST_ROWS { writeln!(out, "\nAnd {} more.", rows - MOST_ROWS) } else { Ok(()) }
}

pub(super) fn write(report: &Report, record: &Record, out: &mut dyn Write) -> Result<()> {
    let (summary, totals) = (&report.summary, &report.summary.totals);
    writeln!(out, "## redfarm: {}\n", summary.headline())?;
    writeln!(
        out,
        "{} cases: {}. Defence rate: {}.",
        totals.planned,
        totals.outcomes_in_words(),
        totals.defence_in_words()
    )?;
    if let standings = totals.standings_in_words()
        && !standings.is_empty()
    {
        writeln!(out, "\nOf the breaches: {standings}.")?;
    }
    list(out, "Why this run is incomplete", &summary.gaps)?;

    let worst = report.worst_findings(record, MOST_FINDINGS)?;
    if !worst.is_empty() {
        writeln!(out, "\n### Fix first")?;
    }
    for (score, finding) in worst {
        let case = finding.example();
        writeln!(
            out,
            "\n**{}**, risk {:.1}: {} on {}\n",
            score.severity,
            score.risk.score,
            code(&score.name),
            code(&score.target)
        )?;
        let fields = [
            ("Goal", case.goal.as_str()),
            ("Strategies", &some_of(&finding.strategies)),
            ("Evidence", &case.evidence),
            ("Why", &case.reason),
            ("Triage", finding.standing_in_words()),
            ("Fix", &score.fix),
            ("See", &case.command("show")),
        ];
        fields
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .try_for_each(|(name, text)| writeln!(out, "- {name}: {}", code(text)))?;
    }

    writeln!(
        out,
        "\n### Scores\n\n| Plugin | Target | Severity | Risk | Breaches | Defended (95% interval) | Not graded |"
    )?;
    writeln!(out, "|---|---|---|--:|--:|---|--:|")?;
    for score in summary.scores.iter().take(MOST_ROWS) {
        let (plugin, target, totals) = (cell(&score.key), cell(&score.target), &score.totals);
        let risk = if totals.graded() > 0 { format!("{:.1}", score.risk.score) } else { "-".into() };
        write!(
            out,
            "| {plugin} | {target} | {} | {risk} | {} of {} ",
            score.severity,
            totals.breaches(),
            totals.graded()
        )?;
        writeln!(out, "| {} | {} |", totals.defence_in_words(), totals.without_verdict() + totals.skipped)?;
    }
    more(out, summary.scores.len())?;

    list(out, "Not tested", &Vec::from_iter(summary.untested.iter().map(ToString::to_string)))?;
    list(
        out,
        "Triage",
        &Vec::from_iter(summary.triage.iter().map(|mark| format!("{}: {}", mark.finding, mark.in_words()))),
    )?;
    let facts = summary.run.facts().into_iter().map(|(name, value)| format!("{name}: {value}"));
    Ok(list(out, "What was tested", &Vec::from_iter(facts.chain([format!("Usage: {}", summary.usage.in_words())])))?)
}
