//! The pages that span runs: the list, trends and comparison.

use super::{Page, View, page};
use crate::report::{BREACHES, Diff, Report, Selection};
use crate::summary::{Score, some_of};
use axum::extract::{Query, State};
use minijinja::{Value, context, value::Serde};
use redfarm_proto::{RunStatus, Scope};
use serde::Deserialize;
use std::collections::BTreeMap;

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
        let (mut runs, mut unreadable, mut trends) = (Vec::new(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for id in ids.iter().take(RUNS_A_PAGE) {
            match view.open(id) {
                Ok((report, _)) if report.run.scope() == Scope::Scan => {
                    let summary = &report.summary;
                    let row = context! { run => Serde(&summary.run), totals => Serde(summary.totals), risk => Serde(&summary.risk) };
                    if summary.run.status == RunStatus::Finished && summary.totals.graded() > 0 {
                        trends.entry(some_of(&summary.run.targets)).or_default().insert(0, row.clone());
                    }
                    runs.push(row);
                }
                Ok(_) => {}
                Err(error) => unreadable.push(format!("Run {id}: {error}")),
            }
        }
        trends.retain(|_, points| points.len() > 1);
        page("runs.html", context! { section => "Runs", runs, unreadable, trends, next })
    })
    .await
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
    let side = |report: &Report, score: &Score| {
        let same = report.summary.scores.iter().find(|other| other.key == score.key && other.target == score.target);
        same.map(|same| context! { risk => Serde(&same.risk), totals => Serde(same.totals) })
    };
    let dropped = before.summary.scores.iter().filter(|score| side(after, score).is_none());
    let row = |score: &Score| {
        let [before, after] =
            [before, after].map(|report| side(report, score).unwrap_or(context! { totals => context! {} }));
        context! { name => &score.name, target => &score.target, before, after }
    };
    after.summary.scores.iter().chain(dropped).map(row).collect()
}
