//! Reports on a run, in every format, each written as a stream.

mod case;
mod conversation;
mod csv;
mod cut_short;
mod decision;
mod diff;
mod findings;
mod html;
mod json;
mod junit;
mod markdown;
mod redact;
mod sarif;
mod secrets;
mod select;
mod service;
mod text;
mod unconfirmed;
pub(crate) mod web;

pub use crate::store::{BREACHES, Selection};
pub use crate::targets::{FindingId, Targets, UNKNOWN};
pub use case::{CaseReport, TurnReport};
pub use diff::{Diff, Sighting};
pub use findings::Finding;
pub use json::write_pretty;
pub use redact::redact_run;
pub use service::ReportsService;

use crate::store::{Depth, Record, Result, Store};
use crate::summary::{Cells, Summary};
use crate::triage::{Mark, Waivers};
use cut_short::CutShort;
use redact::Redactor;
use redfarm_common::plan::Plan;
use redfarm_common::proof::Subjects;
use redfarm_proto::Run;
use std::collections::BTreeMap;
use std::io::Write;

/// The extensions that `-o` takes.
pub const FORMATS: &[&str] = &["html", "json", "jsonl", "sarif", "xml", "csv", "md"];

/// As `jsonl`, but with only what a comparison needs.
pub const SIGHTINGS: &str = "sightings";

/// The formats that tend to be published, and so are redacted unless the user says otherwise.
pub const PUBLISHED: &[&str] = &["sarif", "xml", "md"];

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub redact: bool,
    pub colour: bool,
    /// Where the client runs; SARIF gives the config's path from there.
    pub folder: String,
}

/// A run's summary, and what it takes to read its cases. It holds none of them.
pub struct Report {
    pub run: Run,
    pub plan: Plan,
    pub summary: Summary,
    pub targets: Targets,
    pub waivers: Waivers,
    pub(crate) cut_short: CutShort,
    subjects: Subjects,
    /// The marks that a target has from before its label, as they would be made now.
    relabelled: Vec<Mark>,
    cells: Cells,
    redactor: Option<Redactor>,
    options: Options,
}

impl Report {
    pub fn new(store: &Store, record: &Record, options: Options) -> Result<Self> {
        let (mut run, plan) = (record.run()?, record.plan()?);
        let (waivers, targets) = (Waivers::of_run(store, &run, &plan)?, Targets::new(&plan, &run.config_path));
        let (mut cells, mut marked, mut relabelled) = (Cells::new(&record.tallies()?), BTreeMap::new(), Vec::new());
        let (subjects, mut cut_short) = (Subjects::new(&plan), CutShort::default());
        let may_be_waived = |source: &u32| waivers.may_concern(&plan.plugin_of(*source).key);
        let sources = Vec::from_iter((0..plan.sources.len() as u32).filter(may_be_waived));
        record.each_breach(&sources, |number, goal, target, strategy| {
            let finding = targets.finding(&plan, target, goal);
            if waivers.concern(&finding) {
                let standing = waivers.standing(&finding, &record.proofs_of(number, &subjects)?);
                if standing.passes_gate() {
                    cut_short.note(record, number)?;
                }
                cells.count_standing((goal.source, target, strategy), standing);
            }
            if let Some(mark) = waivers.mark(&finding)
                && !marked.contains_key(&finding.id)
            {
                let mark = Mark { finding: finding.id.clone(), ..mark.clone() };
                if finding.key.is_none() && mark.finding_key.is_some() {
                    relabelled.push(Mark {
                        finding_key: None,
                        target: targets.names[target as usize].clone(),
                        ..mark.clone()
                    });
                }
                marked.insert(finding.id, mark);
            }
            Ok(())
        })?;
        let unconfirmed = if run.has_unconfirmed {
            unconfirmed::count(record, &plan, &targets, &waivers, &mut cells)?
        } else {
            Vec::new()
        };
        let redactor = options.redact.then(|| Redactor::new(&plan));
        // The summary repeats the run's texts.
        if options.redact {
            redact_run(&mut run);
        }
        let mut summary = Summary::new(record, &run, &plan, &targets.names, &cells)?;
        summary.triage = marked.into_values().collect();
        unconfirmed::list(unconfirmed, &mut summary);
        summary.gaps.extend(cut_short.gaps(summary.totals.done()));
        summary.gaps.extend(waivers.problem.clone());
        if let Some(redactor) = &redactor {
            redactor.summary(&mut summary);
        }
        Ok(Self { run, plan, summary, targets, waivers, cut_short, subjects, relabelled, cells, redactor, options })
    }

    fn write(&self, record: &Record, format: &str, out: &mut dyn Write) -> Result<()> {
        match format {
            "html" => html::write(self, record, out),
            "json" => Ok(json::write_pretty(out, &self.summary)?),
            "jsonl" => self.results(record, Depth::Whole).try_for_each(|case| Ok(json::write_line(out, &case?)?)),
            SIGHTINGS => self.sightings(record).try_for_each(|sighting| Ok(json::write_line(out, &sighting?)?)),
            "sarif" => sarif::write(self, record, out),
            "xml" => junit::write(self, record, out),
            "csv" => csv::write(self, record, out),
            "md" => markdown::write(self, record, out),
            _ => text::write(self, record, out),
        }
    }

    /// Every case that has a result.
    fn results<'a>(&'a self, record: &'a Record, depth: Depth) -> impl Iterator<Item = Result<CaseReport>> {
        record.selected(&Selection { depth, ..Selection::default() }).map(|stored| Ok(self.case(stored?)))
    }

    pub fn sightings<'a>(&'a self, record: &'a Record) -> impl Iterator<Item = Result<Sighting>> {
        self.results(record, Depth::Brief).map(|case| case.map(Sighting::from))
    }
}
