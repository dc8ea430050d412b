//! Marks of the first format say neither which application they are about nor what was reviewed. The stored runs do.

use super::database::{insert, select};
use super::{Mark, Proofs, State};
use crate::project::{folder_of, plain};
use crate::report::{Targets, each_breach, proofs_of};
use crate::store::{Result, Store};
use redfarm_common::proof::Subjects;
use rusqlite::Connection;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

/// Where an imported mark is kept if nothing tells whose it is. No project has this folder.
const SET_ASIDE: &str = "?";

/// A marked finding in one stored run.
struct Occurrence {
    run: String,
    config_path: String,
    key: Option<String>,
    proofs: Proofs,
}

pub(super) fn tie_marks_to_their_runs(store: &Store, connection: &Connection) -> Result<()> {
    let rows = select(connection, "TRUE", [])?;
    let mut occurrences = HashMap::from_iter(rows.iter().map(|(_, mark)| (mark.finding.clone(), Vec::new())));
    for run in if rows.is_empty() { Vec::new() } else { store.ids()? } {
        if let Err(error) = collect(store, &run, &mut occurrences) {
            tracing::warn!("run {run}: {error}");
        }
    }
    connection.execute("DELETE FROM marks", [])?;
    for (folder, mark) in &rows {
        // An imported mark may be a copy of one that was made here.
        let home = folder.as_ref().or_else(|| {
            let mut copies =
                rows.iter().filter(|(_, other)| (&other.finding, &other.marked) == (&mark.finding, &mark.marked));
            copies.find_map(|(folder, _)| folder.as_ref())
        });
        let at_home =
            |seen: &&Occurrence| home.is_none_or(|home| folder_of(&seen.config_path) == plain(Path::new(home)));
        let seen = Vec::from_iter(occurrences[&mark.finding].iter().filter(at_home));
        let (imported, folder) = (folder.is_none(), folder.as_ref().map(|folder| plain(Path::new(folder))));
        match tied(mark, &seen, home.is_some()) {
            Some(forms) => forms.iter().try_for_each(|form| insert(connection, folder.as_deref(), imported, form))?,
            None if home.is_some() => insert(connection, folder.as_deref(), imported, mark)?,
            None => {
                let finding = &mark.finding;
                tracing::warn!(
                    "several applications have the finding {finding}: import its mark again in its own project"
                );
                insert(connection, Some(SET_ASIDE), imported, mark)?;
            }
        }
    }
    Ok(())
}

fn collect(store: &Store, run: &str, occurrences: &mut HashMap<String, Vec<Occurrence>>) -> Result<()> {
    let record = store.record(run)?;
    let (config_path, plan) = (record.run()?.config_path, record.plan()?);
    let (targets, subjects) = (Targets::new(&plan), Subjects::new(&plan));
    each_breach(&record, &Vec::from_iter(0..plan.sources.len() as u32), |number, goal, target, _| {
        let finding = targets.finding(&plan, target, goal);
        let Some(seen) = occurrences.get_mut(&finding.id) else { return Ok(()) };
        let proofs = proofs_of(&record, number, &subjects)?;
        match seen.last_mut().filter(|last| last.run == run) {
            Some(last) => last.proofs.extend(proofs.iter()),
            None => {
                seen.push(Occurrence { run: run.into(), config_path: config_path.clone(), key: finding.key, proofs })
            }
        }
        Ok(())
    })
}

/// The mark for each address that its application has had. `seen` is latest first. None if several could be meant.
fn tied(mark: &Mark, seen: &[&Occurrence], made_here: bool) -> Option<Vec<Mark>> {
    let Some(latest) = seen.first() else { return Some(vec![mark.clone()]) };
    let marked = Store::id_prefix(mark.time());
    let mut earlier = seen.iter().filter(|seen| made_here && seen.run < marked);
    let alike = earlier.clone().find(|seen| seen.proofs.by_detector() == mark.by_detector);
    // The judge's breach may have been marked beside a detector's.
    let reviewed = alike.or_else(|| earlier.find(|_| !mark.by_detector));
    let is_one_application =
        seen.iter().all(|other| other.config_path == latest.config_path || other.key == latest.key);
    let config_path = &reviewed.or(is_one_application.then_some(latest))?.config_path;
    // Doubting the judge has never covered what a detector found.
    let doubts_the_judge =
        |proofs: &Proofs| mark.state == State::FalsePositive && !mark.by_detector && proofs.by_detector();
    let proofs = reviewed.map(|reviewed| reviewed.proofs.clone()).filter(|proofs| !doubts_the_judge(proofs));
    let keys = BTreeSet::from_iter(seen.iter().filter(|seen| seen.config_path == *config_path).map(|seen| &seen.key));
    Some(
        keys.into_iter().map(|key| Mark { finding_key: key.clone(), proofs: proofs.clone(), ..mark.clone() }).collect(),
    )
}
