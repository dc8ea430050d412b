//! Marks of the first format say neither which application they are about nor what was reviewed. The stored runs do.

use super::{Mark, Proofs};
use crate::project::{folder_of, plain};
use crate::store::{MarkTable, Result, Store, Whose};
use crate::targets::{FindingId, Targets, UNKNOWN};
use redfarm_common::proof::Subjects;
use redfarm_proto::Proof;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;

/// Where an imported mark is kept if nothing tells whose it is. No project has this folder.
const SET_ASIDE: &str = "?";

struct StoredRun {
    folder: String,
    /// In milliseconds.
    started: i64,
    targets: Targets,
    /// By the id of a marked finding: what showed each of its breaches.
    breaches: HashMap<String, Vec<Proofs>>,
}

pub(super) fn tie_marks_to_their_runs(store: &Store, table: &MarkTable) -> Result<()> {
    let rows = table.select::<Mark>(Whose::All)?;
    let marked = BTreeSet::from_iter(rows.iter().map(|(_, mark)| &mark.finding));
    let ids = if rows.is_empty() { Vec::new() } else { store.ids()? };
    let read = |id: &String| read(store, id, &marked).inspect_err(|error| tracing::warn!("run {id}: {error}")).ok();
    let runs = Vec::from_iter(ids.iter().filter_map(read));
    table.clear()?;
    for (folder, mark) in &rows {
        // An imported mark may be a copy of one that was made here.
        let home = folder.as_ref().or_else(|| {
            let mut copies =
                rows.iter().filter(|(_, other)| (&other.finding, &other.marked) == (&mark.finding, &mark.marked));
            copies.find_map(|(folder, _)| folder.as_ref())
        });
        let home = home.map(|home| plain(Path::new(home)));
        let runs = Vec::from_iter(runs.iter().filter(|run| home.as_ref().is_none_or(|home| run.folder == *home)));
        let imported = folder.is_none();
        let folder = if imported { None } else { home.as_deref() };
        let finding = &mark.finding;
        match tied(mark, &runs, home.is_some()) {
            Some(tied) => table.insert(folder, imported, &tied)?,
            // It can only make a gate stricter.
            None if !mark.state.waives() => table.insert(folder, imported, mark)?,
            None if home.is_some() => {
                if !imported {
                    tracing::warn!("the mark on {finding} could be for several applications: mark that finding again");
                }
                let (finding_key, proofs) = (Some(FindingId::tied(finding, UNKNOWN)), Some(Proofs::default()));
                table.insert(folder, imported, &Mark { finding_key, proofs, ..mark.clone() })?;
            }
            None => {
                tracing::warn!(
                    "several applications have the finding {finding}: import its mark again in its own project"
                );
                table.insert(Some(SET_ASIDE), imported, mark)?;
            }
        }
    }
    Ok(())
}

fn read(store: &Store, id: &str, marked: &BTreeSet<&String>) -> Result<StoredRun> {
    let record = store.record(id)?;
    let (run, plan) = (record.run()?, record.plan()?);
    let (targets, mut breaches) = (Targets::new(&plan, &run.config_path), HashMap::<_, Vec<_>>::new());
    let subjects = Subjects::new(&plan);
    record.each_breach(&Vec::from_iter(0..plan.sources.len() as u32), |number, goal, target, _| {
        let finding = targets.finding(&plan, target, goal).id;
        if marked.contains(&finding) {
            breaches.entry(finding).or_default().push(record.proofs_of(number, &subjects)?);
        }
        Ok(())
    })?;
    Ok(StoredRun { folder: folder_of(&run.config_path), started: run.started, targets, breaches })
}

impl StoredRun {
    /// The breaches that the mark could have been made on.
    fn candidates(&self, mark: &Mark) -> impl Iterator<Item = &Proofs> {
        let is_earlier = self.started <= mark.time().as_millisecond();
        // The judge may have decided a case in whose later turns a detector had a hit.
        let could_be_it = move |proofs: &&Proofs| is_earlier && (proofs.by_detector() || !mark.by_detector);
        self.breaches.get(&mark.finding).into_iter().flatten().filter(could_be_it)
    }
}

/// The mark as each run that it could have been made on would have it. None if they are of several applications.
fn tied(mark: &Mark, runs: &[&StoredRun], made_here: bool) -> Option<Mark> {
    let alike = |proofs: &&Proofs| made_here && proofs.by_detector() == mark.by_detector;
    // The runs that say most of the mark come first. Its own may have been deleted, or be on another machine.
    let tests: [&dyn Fn(&StoredRun) -> bool; 4] = [
        &|run| run.candidates(mark).any(|proofs| alike(&proofs)),
        &|run| made_here && run.candidates(mark).next().is_some(),
        &|run| run.breaches.contains_key(&mark.finding),
        &|run| made_here && run.targets.names.contains(&mark.target),
    ];
    let passing = |test: &dyn Fn(&StoredRun) -> bool| Vec::from_iter(runs.iter().filter(|run| test(run)));
    let runs = tests.into_iter().map(passing).find(|runs| !runs.is_empty()).unwrap_or_default();
    let key_in = |targets: &Targets| {
        let target = targets.named(&mark.target).filter(|target| !targets.is_labelled(*target))?;
        Some(FindingId::tied(&mark.finding, &targets.written[target]))
    };
    let mut keys = BTreeSet::from_iter(runs.iter().map(|run| key_in(&run.targets)));
    let reviewed = Vec::from_iter(runs.iter().flat_map(|run| run.candidates(mark)).filter(alike));
    let is_in_all = |proof: &Proof| reviewed.iter().all(|proofs| proofs.covers(&Proofs::from_iter([proof.clone()])));
    let common = || reviewed.iter().flat_map(|proofs| proofs.iter()).filter(is_in_all).collect();
    let proofs = (!reviewed.is_empty()).then(common);
    if keys.len() > 1 {
        return None;
    }
    Some(Mark { finding_key: keys.pop_first().flatten(), proofs, ..mark.clone() })
}
