//! Breaches that an unfit judge saw, or that are in a part of the response which the config does not read. They are no
//! findings, but each waits for a person to read it.

use super::Targets;
use crate::store::{Record, Result, Selection, StoredCase};
use crate::summary::{Cells, Summary, some_of};
use crate::triage::{Proofs, Waivers};
use redfarm_common::plan::Plan;
use redfarm_common::proof::Subjects;
use redfarm_common::text::counted;
use redfarm_proto::Outcome;

const MOST_LISTED: usize = 100;

/// Counts them in `cells`, and gives the ids of the first that no mark or baseline lets through.
pub(super) fn count(
    record: &Record,
    plan: &Plan,
    targets: &Targets,
    waivers: &Waivers,
    cells: &mut Cells,
) -> Result<Vec<String>> {
    let (mut open, subjects) = (Vec::new(), Subjects::new(plan));
    for stored in record.selected(&Selection::of_outcomes(&[Outcome::Inconclusive])) {
        let StoredCase { case, result, turns, .. } = stored?;
        if !result.is_some_and(|result| result.unconfirmed) {
            continue;
        }
        let Some(goal) = case.goal else { continue };
        let is_reviewed = waivers
            .standing(&targets.finding(plan, case.target, &goal), &Proofs::of_turns(&turns, &subjects))
            .passes_gate();
        cells.count_unconfirmed((goal.source, case.target, case.strategy), is_reviewed);
        if !is_reviewed && open.len() < MOST_LISTED {
            open.push(case.id);
        }
    }
    Ok(open)
}

/// Lists the `open` ones in the summary, where they keep the run from vouching.
pub(super) fn list(open: Vec<String>, summary: &mut Summary) {
    if !open.is_empty() {
        let cases = counted(summary.totals.unconfirmed - summary.totals.reviewed, "case");
        summary.gaps.push(format!(
            "a breach in {cases} is unconfirmed until read with `redfarm show` and marked with \
             `redfarm triage`: {}",
            some_of(&open)
        ));
    }
    summary.unconfirmed = open;
}
