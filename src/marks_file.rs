//! The file of marks that a team commits. It may hold those of several projects.

use crate::files::draft_of;
use crate::load::{Loaded, Overrides, configs_below, default_config, read_marks};
use crate::service::Service;
use anyhow::{Context, Result};
use redfarm_common::text::inert;
use redfarm_coordinator::project::{folder_of, plain, relative};
use redfarm_coordinator::report::{FindingId, UNKNOWN, write_pretty};
use redfarm_coordinator::triage::Mark;
use redfarm_proto::Marks;
use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// How far below a folder with no config its projects are looked for.
const MOST_DEPTH: usize = 3;

/// A file of marks, to export to or import from.
pub struct MarksFile<'a> {
    path: &'a Path,
    folder: String,
    /// Whose its marks are, unless they say: the project that holds the file, if that is below the working folder.
    pub project: String,
}

impl<'a> MarksFile<'a> {
    /// `here` is the working folder.
    pub fn new(path: &'a Path, here: &str) -> Result<Self> {
        let folder = folder_of(&std::path::absolute(path)?.to_string_lossy());
        let mut below = Path::new(&folder).ancestors().take_while(|folder| folder.starts_with(here));
        let project = below.find(|folder| default_config(folder).is_some()).map_or(here.into(), plain);
        Ok(Self { path, folder, project })
    }

    /// Each project that the file names is given by its absolute path.
    fn read(&self) -> Result<Vec<Mark>> {
        let mut marks = read_marks(self.path)?;
        for project in marks.iter_mut().filter_map(|mark| mark.project.as_mut()) {
            *project = plain(&Path::new(&self.folder).join(&project));
        }
        Ok(marks)
    }

    /// The file may hold marks that were never imported here. Only a newer mark on the same finding replaces one.
    pub fn export(&self, service: &Service, mut marks: Vec<Mark>) -> Result<Vec<Mark>> {
        let (mut draft, shown) = (draft_of(self.path)?, self.path.display());
        let has_content = self.path.metadata().is_ok_and(|file| file.len() > 0);
        let in_file = if has_content { self.read() } else { Ok(Vec::new()) };
        let in_file = in_file.context("the file is left as it is, since it is not a list of marks")?;
        let mut kept = Vec::new();
        for written in in_file {
            let is_written = |mark: &Mark| {
                let mark = Mark { project: written.project.as_ref().and(mark.project.clone()), ..mark.clone() };
                mark == written || mark.refines(&written) && Mark { finding_key: None, proofs: None, ..mark } == written
            };
            if marks.iter().any(is_written) {
                continue;
            }
            let (finding, words) = (inert(&written.finding), inert(&written.in_words()));
            let project = written.project.as_ref().unwrap_or(&self.project);
            let is_rival = |mark: &Mark| {
                mark.project.as_ref() == Some(project) && (mark.key() == written.key() || mark.finding == written.key())
            };
            if marks.iter().any(|mark| is_rival(mark) && mark.time() > written.time()) {
                service.note(format!("{shown}: a newer mark replaces that on {finding}, which was {words}"));
            } else {
                service.note(format!("{shown} keeps its mark on {finding}, which `triage import` would bring here"));
                marks.retain(|mark| !is_rival(mark) || mark.key() != written.key() && !mark.refines(&written));
                kept.push(written);
            }
        }
        marks.extend(kept);
        let is_of_several = marks.iter().filter_map(|mark| mark.project.as_ref()).any(|own| *own != self.project);
        let from_file = |mark: &Mark| {
            let project = if is_of_several { mark.project.as_ref() } else { None };
            Mark { project: project.map(|project| relative(&self.folder, project)), ..mark.clone() }
        };
        let mut lines = Vec::from_iter(marks.iter().map(from_file));
        lines.sort_by_key(|mark| (mark.project.clone(), mark.finding.clone(), mark.finding_key.clone()));
        write_pretty(&mut draft, &lines)?;
        draft.persist(self.path).with_context(|| format!("cannot write {shown}"))?;
        Ok(marks)
    }

    /// Stores the file's marks, and returns them as stored.
    pub async fn import(&self, service: &Service) -> Result<Vec<Mark>> {
        let (mut marks, shown) = (self.read()?, self.path.display());
        let projects = BTreeSet::from_iter(marks.iter().map(|mark| mark.project.clone()));
        for missing in projects.iter().flatten().filter(|project| !Path::new(project).is_dir()) {
            if projects.len() == 1 {
                // The file of one project has been moved.
                marks.iter_mut().for_each(|mark| mark.project = None);
            } else {
                service.warn(format!("{shown} has marks for {}, and there is no such folder", inert(missing)));
            }
        }
        let fingerprints = self.fingerprints(&marks);
        let request = Marks { json: serde_json::to_string(&marks)?, folder: self.project.clone(), fingerprints };
        let imported = service.reports().import_marks(request).await.with_context(|| shown.to_string())?;
        let marks: Vec<Mark> = serde_json::from_str(&imported.get_ref().json)?;
        for mark in marks.iter().filter(|mark| mark.key() == FindingId::tied(&mark.finding, UNKNOWN)) {
            service.warn(format!(
                "{shown}: the mark on {} covers nothing, since several applications here are called `{}`; export \
                 it again where it was made, or mark that finding again",
                inert(&mark.finding),
                inert(&mark.target)
            ));
        }
        Ok(marks)
    }

    /// A mark of version 0.1.0 has only its target's name. The project's configs tell which application that is.
    fn fingerprints(&self, marks: &[Mark]) -> BTreeMap<String, String> {
        let configs = |depth| configs_below(Path::new(&self.project), depth, &Overrides::default());
        let (own, below) = (LazyCell::new(|| configs(0)), LazyCell::new(|| configs(MOST_DEPTH)));
        let names = BTreeSet::from_iter(marks.iter().filter(|mark| mark.is_bare()).map(|mark| &mark.target));
        let with_fingerprint = |name: &String| {
            let is_named = |config: &Loaded| config.targets().named(name).is_some();
            Some((name.clone(), fingerprint(if own.iter().any(is_named) { &own } else { &below }, name)?))
        };
        names.into_iter().filter_map(with_fingerprint).collect()
    }
}

/// None if the name is a label, or is not known.
fn fingerprint(configs: &[Loaded], name: &str) -> Option<String> {
    let targets = Vec::from_iter(configs.iter().map(Loaded::targets));
    let mut named = Vec::from_iter(targets.iter().filter_map(|targets| Some((targets, targets.named(name)?))));
    // A target that has a label may have had it all along.
    if named.iter().any(|(targets, place)| targets.names[*place] == name) {
        named.retain(|(targets, place)| targets.names[*place] == name);
    }
    if named.iter().any(|(targets, place)| targets.identities[*place] == name) {
        return None;
    }
    let written = BTreeSet::from_iter(named.iter().map(|(targets, place)| targets.written[*place].as_str()));
    let filled = BTreeSet::from_iter(named.iter().map(|(targets, place)| targets.filled[*place].as_str()));
    let only = if filled.len() > 1 {
        Some(&UNKNOWN)
    } else if written.len() > 1 {
        filled.first()
    } else {
        written.first()
    };
    only.map(ToString::to_string)
}
