//! The pages of one run.

use super::{Page, Problem, View, page};
use crate::project::Project;
use crate::report::web;
use crate::report::{BREACHES, CaseReport, Report, Selection};
use crate::store::Record;
use crate::triage::{self, Decision};
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};
use minijinja::{Value, context, value::Serde};
use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

const FINDINGS_A_PAGE: usize = 20;
const CASES_A_PAGE: usize = 50;
/// A search reads this many cases, then offers to go on.
const MOST_SEARCHED: usize = 50_000;

/// An empty field matches all.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Filter {
    text: String,
    outcome: String,
    severity: String,
    plugin: String,
    strategy: String,
    target: String,
    /// The number of the case, or of the first breach of the finding, that ended the page before.
    after: u64,
}

impl Filter {
    fn selection(&self, report: &Report) -> Result<Selection, Problem> {
        let index = |kind: &str, wanted: &str, names: Vec<&String>| match names.iter().position(|name| *name == wanted)
        {
            None if !wanted.is_empty() => Err(Problem::bad_request(format!("This run has no {kind} `{wanted}`."))),
            index => Ok(index.map(|index| index as u32)),
        };
        let plan = &report.plan;
        let plugin = index("plugin", &self.plugin, plan.plugins.iter().map(|plugin| &plugin.key).collect())?;
        let sources_of =
            |plugin| (0..).zip(&plan.sources).filter(|(_, source)| source.plugin == plugin).map(|(at, _)| at).collect();
        Ok(Selection {
            sources: plugin.map(sources_of),
            target: index("target", &self.target, report.summary.run.targets.iter().collect())?,
            strategy: index("strategy", &self.strategy, plan.strategies.iter().map(|strategy| &strategy.id).collect())?,
            outcomes: match self.outcome.as_str() {
                "" => None,
                "any breach" => Some(BREACHES.into()),
                name => Some(vec![name.parse().map_err(Problem::bad_request)?]),
            },
            ..Selection::default()
        })
    }

    fn pattern(&self) -> Result<Regex, Problem> {
        let pattern = RegexBuilder::new(&regex::escape(self.text.trim())).case_insensitive(true).build();
        pattern.map_err(|_| Problem::bad_request("The text to search for is too long.".to_owned()))
    }
}

/// What every page of a run has.
fn frame(report: &Report, section: &str) -> Value {
    context! {
        section,
        base => format!("/runs/{}", report.run.id),
        run => Serde(&report.summary.run),
        plugins => Vec::from_iter(report.plan.plugins.iter().map(|plugin| plugin.key.clone())),
        strategies => Vec::from_iter(report.plan.strategies.iter().map(|strategy| strategy.id.clone())),
    }
}

fn numbered(report: &Report, record: &Record, number: u64) -> Result<CaseReport, Problem> {
    let case = report.case_numbered(record, number.min(i64::MAX as u64))?;
    case.ok_or_else(|| Problem(StatusCode::NOT_FOUND, format!("This run has no case {number}.")))
}

pub(super) async fn overview(State(view): State<View>, Path(run): Path<String>) -> Page {
    view.serve(move |view| {
        let (report, record) = view.open(&run)?;
        page("run.html", context! { ..frame(&report, "Overview"), ..web::overview(&report, &record)? })
    })
    .await
}

pub(super) async fn findings(State(view): State<View>, Path(run): Path<String>, Query(filter): Query<Filter>) -> Page {
    view.serve(move |view| {
        let (report, record) = view.open(&run)?;
        let last = (filter.after > 0).then(|| numbered(&report, &record, filter.after)).transpose()?;
        let matches = |wanted: &str, value: &str| wanted.is_empty() || wanted == value;
        let scores =
            report.summary.scores.iter().skip_while(|score| last.as_ref().is_some_and(|last| !last.belongs_to(score)));
        let scores = scores.filter(|score| {
            matches(&filter.plugin, &score.key)
                && matches(&filter.target, &score.target)
                && matches(&filter.severity, &score.severity.to_string())
        });
        let found = scores.flat_map(|score| {
            let findings = report.findings_after(&record, score, last.as_ref().filter(|last| last.belongs_to(score)));
            findings.map(move |finding| finding.map(|finding| (score, finding)))
        });
        let mut found = found.take(FINDINGS_A_PAGE + 1).collect::<Result<Vec<_>, _>>()?;
        let next = found.get(FINDINGS_A_PAGE).map(|_| found[FINDINGS_A_PAGE - 1].1.first);
        found.truncate(FINDINGS_A_PAGE);
        let findings = Vec::from_iter(found.into_iter().map(|(score, finding)| web::card(score, finding).0));
        page("findings.html", context! { findings, next, filter => Serde(&filter), ..frame(&report, "Findings") })
    })
    .await
}

pub(super) async fn cases(State(view): State<View>, Path(run): Path<String>, Query(filter): Query<Filter>) -> Page {
    view.serve(move |view| {
        let (report, record) = view.open(&run)?;
        let (selection, wanted) = (filter.selection(&report)?, filter.pattern()?);
        let count = report.count(&selection);
        let (mut cases, mut last, mut next) = (Vec::new(), 0, None);
        for (read, case) in report.cases(&record, selection, filter.after.min(i64::MAX as u64)).enumerate() {
            if cases.len() == CASES_A_PAGE || read == MOST_SEARCHED {
                next = Some(last);
                break;
            }
            let case = case?;
            last = case.number;
            let of_turns =
                case.turns.iter().flat_map(|turn| [&turn.prompt, &turn.reply].into_iter().chain(turn.details.values()));
            let mut texts = [&case.id, &case.finding, &case.goal, &case.reason].into_iter().chain(of_turns);
            if texts.any(|text| wanted.is_match(text)) {
                cases.push(Value::from(Serde(CaseReport { turns: Vec::new(), ..case.clone() })));
            }
        }
        page("cases.html", context! { cases, count, next, filter => Serde(&filter), ..frame(&report, "Cases") })
    })
    .await
}

pub(super) async fn case(State(view): State<View>, Path((run, number)): Path<(String, u64)>) -> Page {
    view.serve(move |view| {
        let (report, record) = view.open(&run)?;
        let case = numbered(&report, &record, number)?;
        let finding = if case.outcome.is_breach() { report.finding_at(&record, number)? } else { None };
        let score = report.summary.scores.iter().find(|score| case.belongs_to(score));
        let finding = finding.zip(score).map(|(mut finding, score)| {
            // The case that was asked for comes first, and whole.
            finding.examples.retain(|example| example.number != number);
            for example in &mut finding.examples {
                web::clip(example);
            }
            finding.examples.insert(0, case.clone());
            web::whole_card(score, finding)
        });
        let section = if finding.is_some() { "Findings" } else { "Cases" };
        page("case.html", context! { case => Serde(case), finding, ..frame(&report, section) })
    })
    .await
}

pub(super) async fn mark(State(view): State<View>, Path((run, number)): Path<(String, u64)>, form: String) -> Page {
    view.serve(move |view| {
        let (report, record) = view.open(&run)?;
        let decision: Decision =
            serde_urlencoded::from_str(&form).map_err(|error| Problem::bad_request(error.to_string()))?;
        let mark =
            decision.about(&numbered(&report, &record, number)?, &report.waivers).map_err(Problem::bad_request)?;
        triage::add(&view.store, &Project::of(&report.run), &mark)?;
        Ok(Redirect::to(&format!("/runs/{}/cases/{number}", report.run.id)).into_response())
    })
    .await
}
