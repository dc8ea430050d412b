//! The templates and assets that the HTML report and the web view share.

mod shapes;

pub use shapes::clip;

use crate::report::{Finding, Report};
use crate::store::{Record, Result};
use crate::summary::{Score, percent, some_of};
use crate::triage::{Mark, Standing};
use data_encoding::BASE64;
use minijinja::value::Serde;
use minijinja::{Environment, Value, context, escape_formatter};
use redfarm_common::text::{inert_lines, shorten};
use sha2::{Digest, Sha256};
use std::io::{self, Write};
use std::sync::LazyLock;

const SCRIPT: &str = include_str!("page.js");
const FIX_FIRST: usize = 3;

macro_rules! templates {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("templates/", $name)))),*] };
}

/// Only the page's own script runs, and nothing is loaded from anywhere.
pub fn content_policy() -> String {
    let script = BASE64.encode(&Sha256::digest(SCRIPT));
    format!(
        "default-src 'none'; script-src 'sha256-{script}'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'"
    )
}

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = Environment::new();
    for (name, source) in templates!(
        "page.html",
        "parts.html",
        "finding.html",
        "overview.html",
        "figures.html",
        "injections.html",
        "record.html",
        "report.html",
        "served.html",
        "runs.html",
        "run.html",
        "findings.html",
        "cases.html",
        "case.html",
        "compare.html",
        "problem.html"
    ) {
        environment.add_template(name, source).expect("the tests render every template");
    }
    environment.set_formatter(|out, state, value| match value.as_str() {
        Some(text) if !value.is_safe() => escape_formatter(out, state, &inert_lines(text).into()),
        _ => escape_formatter(out, state, if value.is_none() { &Value::UNDEFINED } else { value }),
    });
    environment.add_global("script", Value::from_safe_string(SCRIPT.into()));
    environment.add_global("style", Value::from_safe_string(include_str!("page.css").into()));
    environment.add_global("policy", content_policy());
    environment.add_filter("percent", percent);
    environment.add_filter("fixed", |number: f64, places: usize| format!("{number:.places$}"));
    environment.add_filter("shorten", |text: &str, most: usize| shorten(text, most));
    environment.add_filter("some_of", |names: Vec<String>| some_of(&names));
    environment.add_filter("standing", |Serde(standing): Serde<Standing>| standing.in_words());
    environment.add_filter("mark", |Serde(mark): Serde<Mark>| mark.in_words());
    environment.add_filter("split_at", shapes::split_at);
    environment.add_filter("tree", shapes::tree);
    environment
});

pub fn render(template: &str, context: Value, out: &mut dyn Write) -> Result<()> {
    let rendered = TEMPLATES.get_template(template).and_then(|template| template.render_captured_to(context, out));
    Ok(rendered.map(drop).map_err(io::Error::other)?)
}

/// A finding with its score, cut to a size that a page can hold.
pub fn card(score: &Score, mut finding: Finding) -> (Value, usize) {
    let bytes = finding.examples.iter_mut().map(clip).sum();
    (whole_card(score, finding), bytes)
}

pub fn whole_card(score: &Score, finding: Finding) -> Value {
    let Score { name, key, target, severity, fix, description, risk, .. } = score;
    let score = context! { name, key, target, fix, description, severity => Serde(severity), risk => Serde(risk) };
    context! { score, ..Value::from(Serde(finding)) }
}

/// What the first screen and the figures under it need.
pub fn overview(report: &Report, record: &Record) -> Result<Value> {
    let summary = &report.summary;
    let worst = report.worst_findings(record, FIX_FIRST)?.into_iter().map(|(score, finding)| card(score, finding).0);
    Ok(context! {
        summary => Serde(summary),
        headline => summary.headline(),
        standings => summary.totals.standings_in_words(),
        facts => Serde(summary.run.facts()),
        worst => Vec::from_iter(worst),
    })
}
