//! Stores marks, and finds those that hold for a project.

use super::Mark;
use super::upgrade::tie_marks_to_their_runs;
use crate::project::Project;
use crate::store::{Result, Store, Whose};
use crate::targets::{FindingId, UNKNOWN};
use std::collections::BTreeMap;
use std::path::Path;

pub fn add(store: &Store, project: &Project, mark: &Mark) -> Result<()> {
    store.change_marks(tie_marks_to_their_runs, |table| table.insert(Some(&project.folder), false, mark))
}

/// Stores a file's marks for the project in `folder`, or with none, for all, and returns them as stored. A mark that
/// names its project holds for no other. `fingerprints` tells, by their names, the targets of those that name only that.
pub fn import(
    store: &Store,
    folder: Option<&str>,
    fingerprints: &BTreeMap<String, String>,
    marks: &[Mark],
) -> Result<Vec<Mark>> {
    store.change_marks(tie_marks_to_their_runs, |table| {
        let (mut known, mut stored) = (BTreeMap::<String, Vec<Mark>>::new(), Vec::new());
        for (_, mark) in table.select::<Mark>(Whose::All)? {
            known.entry(mark.finding.clone()).or_default().push(mark);
        }
        for mark in marks {
            let fingerprint = if mark.is_bare() { fingerprints.get(&mark.target) } else { None };
            let fingerprint = fingerprint.filter(|fingerprint| *fingerprint != UNKNOWN || mark.state.waives());
            let tied = fingerprint.map(|fingerprint| FindingId::tied(&mark.finding, fingerprint));
            // A file from an earlier version must not widen a mark that was made here, and so is known better.
            let mut forms = known.get(&mark.finding).into_iter().flatten();
            let (finding_key, proofs) = match forms.find(|stored| stored.refines(mark) && stored.proofs.is_some()) {
                Some(better) => (better.finding_key.clone(), better.proofs.clone()),
                None => (tied.or(mark.finding_key.clone()), mark.proofs.clone()),
            };
            let form = Mark { finding_key, proofs, project: None, ..mark.clone() };
            table.insert(mark.project.as_deref().or(folder), mark.project.is_none(), &form)?;
            stored.push(Mark { project: mark.project.clone(), ..form });
        }
        Ok(stored)
    })
}

/// The newest under each key, expired or not.
fn newest(marks: impl IntoIterator<Item = Mark>) -> BTreeMap<String, Mark> {
    let mut newest: BTreeMap<String, Mark> = BTreeMap::new();
    for mark in marks {
        if newest.get(mark.key()).is_none_or(|earlier| earlier.time() <= mark.time()) {
            newest.insert(mark.key().into(), mark);
        }
    }
    newest
}

fn stored(store: &Store, whose: Whose) -> Result<Vec<(Option<String>, Mark)>> {
    store.read_marks(tie_marks_to_their_runs, whose)
}

/// A project's marks, by their keys.
pub fn latest(store: &Store, project: &Project) -> Result<BTreeMap<String, Mark>> {
    let whose = Whose::Run { folder: &project.folder, started_in: &project.started_in };
    Ok(newest(stored(store, whose)?.into_iter().map(|(_, mark)| mark)))
}

/// The marks of the projects in `folder`, below it and in `also`. Each names its own.
pub fn of_projects(store: &Store, folder: &str, also: Option<&str>) -> Result<Vec<Mark>> {
    let is_wanted = |own: &str| Path::new(own).starts_with(folder) || Some(own) == also;
    let (for_all, mut rows): (Vec<_>, Vec<_>) = stored(store, Whose::All)?.into_iter().partition(|row| row.0.is_none());
    rows.retain(|(own, _)| own.as_deref().is_some_and(is_wanted));
    let for_all = for_all.iter().filter(|(_, mark)| rows.iter().all(|(_, original)| original != mark));
    let mut projects = BTreeMap::<_, Vec<_>>::new();
    for (own, mark) in for_all.chain(&rows) {
        let own = own.as_deref().unwrap_or(folder);
        projects.entry(own).or_default().push(Mark { project: Some(own.into()), ..mark.clone() });
    }
    Ok(projects.into_values().flat_map(|marks| newest(marks).into_values()).collect())
}

/// Fails if the marks cannot be read, so that no run is paid for whose gate would lack them.
pub async fn verify(store: &Store) -> Result<()> {
    let store = store.clone();
    let read = move || stored(&store, Whose::All).map(drop);
    tokio::task::spawn_blocking(read).await.map_err(std::io::Error::other)?
}
