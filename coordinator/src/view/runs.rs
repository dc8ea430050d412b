//! The pages that span runs: the list, trends and comparison.

use super::{Page, View, page};
use crate::project::folder_of;
use crate::report::{BREACHES, Diff, Report, Selection};
use crate::summary::Score;
use axum::extract::{Query, State};
use minijinja::{Value, context, value::Serde};
use redfarm_proto::{RunStatus, Scope};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::sync::Arc;

const RUNS_A_PAGE: usize = 20;
/// Findings are matched by reading every case of the later run.
const MOST_COMPARED_CASES: u64 = 10_000;

#[derive(Deserialize)]
pub(super) struct Older {
    after: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Pair {
    before: String,
    after: String,
}

pub(super) async fn list(State(view): State<View>, Query(Older { after }): Query<Older>) -> Page {
    view.serve(move |view| {
        let mut ids = view.store.ids()?;
        ids.retain(|id| after.as_ref().is_none_or(|after| id < after));
        let next = ids.get(RUNS_A_PAGE).map(|_| ids[RUNS_A_PAGE - 1].clone());
        let (mut reports, mut unreadable) = (Vec::new(), Vec::new());
        for id in ids.iter().take(RUNS_A_PAGE) {
            match view.open(id) {
                Ok((report, _)) if report.run.scope() == Scope::Scan => reports.push(report),
                Ok(_) => {}
                Err(error) => unreadable.push(format!("Run {id}: {error}")),
            }
        }
        let runs = Vec::from_iter(reports.iter().map(|report| {
            let summary = &report.summary;
            context! { run => Serde(&summary.run), totals => Serde(summary.totals), risk => Serde(&summary.risk) }
        }));
        let (trends, (after, before)) = (trends(&reports), latest_pair(&reports).unwrap_or((0, 1)));
        page("runs.html", context! { section => "Runs", runs, unreadable, trends, before, after, next })
    })
    .await
}

/// The identity by which a later run knows a target, which may have been given a label since.
fn known_later<'a>(later: &'a Report, identity: &str) -> Option<&'a String> {
    later.targets.place_of(identity).map(|place| &later.targets.identities[place])
}

/// A run's targets, each as its project's folder and its latest identity.
fn applications<'a>(report: &'a Report, reports: &'a [Arc<Report>]) -> impl Iterator<Item = (String, &'a String)> {
    report.targets.identities.iter().map(|identity| {
        let folder = folder_of(&report.run.config_path);
        let mut of_project = reports.iter().filter(|other| folder_of(&other.run.config_path) == folder);
        let latest = of_project.find_map(|later| known_later(later, identity));
        (folder, latest.unwrap_or(identity))
    })
}

/// One for each application that has several finished runs. `reports` are latest first.
fn trends(reports: &[Arc<Report>]) -> Vec<Value> {
    let mut trends = BTreeMap::<_, Vec<_>>::new();
    for report in reports.iter().rev().filter(|report| report.run.status() == RunStatus::Finished) {
        let summary = &report.summary;
        for (application, target) in
            applications(report, reports).zip(&summary.targets).filter(|(_, target)| target.totals.graded() > 0)
        {
            let risk = summary.scores.iter().find(|score| score.target == target.id).map(|worst| &worst.risk);
            let point = context! { run => Serde(&summary.run), totals => Serde(target.totals), risk => Serde(risk) };
            trends.entry(application).or_default().push(point);
        }
    }
    trends.retain(|_, points| points.len() > 1);
    trends.into_iter().map(|((folder, target), points)| context! { folder, target, points }).collect()
}

/// The places of the latest run that has an earlier one of the same application, and of that one.
fn latest_pair(reports: &[Arc<Report>]) -> Option<(usize, usize)> {
    let applications = Vec::from_iter(reports.iter().map(|report| Vec::from_iter(applications(report, reports))));
    let mut pairs =
        (0..reports.len()).flat_map(|later| (later + 1..reports.len()).map(move |earlier| (later, earlier)));
    pairs.find(|&(later, earlier)| applications[later].iter().any(|one| applications[earlier].contains(one)))
}

pub(super) async fn compare(State(view): State<View>, Query(pair): Query<Pair>) -> Page {
    view.serve(move |view| {
        let ((before, earlier), (after, later)) = (view.open(&pair.before)?, view.open(&pair.after)?);
        let (breaches, mut diff) = (Selection::of_outcomes(BREACHES), Diff::default());
        let is_small = before.count(&breaches) + after.summary.totals.done() <= MOST_COMPARED_CASES;
        if is_small {
            for case in before.cases(&earlier, breaches, 0) {
                diff.before(case?.into());
            }
            for sighting in after.sightings(&later) {
                diff.after(sighting?);
            }
        }
        let changes = if is_small { Vec::from(diff.changes()) } else { Vec::new() };
        let rows = side_by_side(&before, &after);
        page(
            "compare.html",
            context! { before => &before.run.id, after => &after.run.id, rows, changes => Serde(changes) },
        )
    })
    .await
}

/// The later run's scores, then those that only the earlier one has.
fn side_by_side(before: &Report, after: &Report) -> Vec<Value> {
    let (before, after) = (scores(before, after), scores(after, after));
    let side = |scores: &[(&String, &Score)], identity: &String, score: &Score| {
        let same = scores.iter().find(|(other_identity, other)| *other_identity == identity && other.key == score.key);
        same.map(|(_, same)| context! { risk => Serde(&same.risk), totals => Serde(same.totals) })
    };
    let dropped = before.iter().filter(|(identity, score)| side(&after, identity, score).is_none());
    let row = |(identity, score): &(&String, &Score)| {
        let [before, after] =
            [&before, &after].map(|scores| side(scores, identity, score).unwrap_or(context! { totals => context! {} }));
        context! { name => &score.name, target => *identity, before, after }
    };
    after.iter().chain(dropped).map(row).collect()
}

/// Each with its target's identity, as the `later` run has it.
fn scores<'a>(report: &'a Report, later: &'a Report) -> Vec<(&'a String, &'a Score)> {
    let with_identity = |score: &'a Score| {
        let identity = &report.targets.identities[score.target_index as usize];
        (known_later(later, identity).unwrap_or(identity), score)
    };
    report.summary.scores.iter().map(with_identity).collect()
}
