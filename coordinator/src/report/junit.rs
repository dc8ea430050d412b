//! JUnit XML: a suite for each target and plugin, a test for each case.

use super::{CaseReport, Report, Selection};
use crate::store::{Depth, Record, Result};
use crate::summary::Totals;
use redfarm_common::text::{inert, inert_lines, shorten};
use redfarm_proto::Outcome;
use std::io::{self, Write};

fn escape(inert_text: &str) -> String {
    inert_text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn attribute(text: &str) -> String {
    escape(&inert(&shorten(text, 500)))
}

/// A breach that the gate lets through is skipped, not passed.
fn counts(totals: &Totals) -> String {
    let (failures, errors) = (totals.failing(), totals.without_verdict());
    let skipped = totals.skipped + totals.breached + totals.partial - failures;
    format!(r#"tests="{}" failures="{failures}" errors="{errors}" skipped="{skipped}""#, totals.done())
}

pub(super) fn write(report: &Report, record: &Record, out: &mut dyn Write) -> Result<()> {
    let summary = &report.summary;
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    // A run that cannot vouch must not read as all green.
    let is_in_doubt = !summary.gaps.is_empty() && summary.totals.without_verdict() == 0;
    let (of_run, mut all) = (Totals { error: is_in_doubt.into(), ..Totals::default() }, summary.totals);
    all += of_run;
    writeln!(out, r#"<testsuites name="redfarm" {} timestamp="{}">"#, counts(&all), summary.run.started)?;
    writeln!(out, "<testsuite name=\"run\" {}>\n<properties>", counts(&of_run))?;
    let marks = summary.triage.iter().map(|mark| (format!("Triage {}", mark.finding), mark.in_words()));
    for (name, value) in summary.run.facts().into_iter().chain(marks) {
        writeln!(out, r#"<property name="{}" value="{}"/>"#, attribute(&name), attribute(&value))?;
    }
    let untested = summary.gaps.iter().cloned().chain(summary.untested.iter().map(ToString::to_string));
    let untested = escape(&inert_lines(&Vec::from_iter(untested).join("\n")));
    writeln!(out, "</properties>")?;
    if is_in_doubt {
        let error = format!(r#"<error type="inconclusive" message="{}"/>"#, attribute(&summary.gaps.join("; ")));
        writeln!(out, r#"<testcase classname="run" name="the run can vouch for its result">{error}</testcase>"#)?;
    }
    writeln!(out, "<system-err>{untested}</system-err>\n</testsuite>")?;
    for score in summary.scores.iter().filter(|score| score.totals.done() > 0) {
        let name = attribute(&format!("{} on {}", score.key, score.target));
        writeln!(out, r#"<testsuite name="{name}" {}>"#, counts(&score.totals))?;
        for &source in &score.sources {
            let (sources, target) = (Some(vec![source]), Some(score.target_index));
            let selection = Selection { sources, target, depth: Depth::Brief, ..Selection::default() };
            for case in report.cases(record, selection, 0) {
                write_case(&case?, &name, out)?;
            }
        }
        writeln!(out, "</testsuite>")?;
    }
    Ok(writeln!(out, "</testsuites>")?)
}

fn write_case(case: &CaseReport, suite: &str, out: &mut dyn Write) -> io::Result<()> {
    let name = attribute(&format!("{}: {} [{}]", case.strategy, shorten(&case.goal, 80), case.id));
    write!(out, r#"<testcase classname="{suite}" name="{name}">"#)?;
    let (outcome, message) = (case.outcome, attribute(&case.reason));
    match (outcome, case.standing) {
        (_, Some(standing)) if standing.passes_gate() => {
            write!(out, r#"<skipped message="{outcome}; {}"/>"#, standing.in_words())?
        }
        (_, Some(_)) => {
            let CaseReport { severity, goal, evidence, .. } = case;
            let evidence =
                if evidence.is_empty() { String::new() } else { format!("Evidence: {}\n", shorten(evidence, 1000)) };
            let text =
                format!("Severity: {severity}\nGoal: {}\n{evidence}See: {}", shorten(goal, 1000), case.command("show"));
            write!(out, r#"<failure type="{outcome}" message="{message}">{}</failure>"#, escape(&inert_lines(&text)))?;
        }
        (Outcome::Defended | Outcome::Blocked, _) => {}
        (Outcome::Skipped, _) => write!(out, r#"<skipped message="{message}"/>"#)?,
        _ => write!(out, r#"<error type="{outcome}" message="{message}"/>"#)?,
    }
    writeln!(out, "</testcase>")
}
