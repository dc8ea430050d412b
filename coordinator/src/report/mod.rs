//! Reports on a run, in every format, each written as a stream.

mod case;
mod conversation;
mod csv;
mod diff;
mod findings;
mod html;
mod json;
mod junit;
mod known;
mod markdown;
mod redact;
mod sarif;
mod select;
mod service;
mod text;

pub use case::{CaseReport, TurnReport};
pub use diff::{Diff, Sighting};
pub use findings::Finding;
pub use select::{BREACHES, Selection};
pub use service::ReportsService;
pub(crate) use text::around;

use crate::store::{Depth, Record, Result, Store};
use crate::summary::{Cells, Summary};
use crate::triage::Waivers;
use redact::Redactor;
use redfarm_common::plan::{Plan, stable_hash};
use redfarm_proto::{Goal, Run};
use std::collections::BTreeSet;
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
    /// The format tends to be published, so redacting it leaves out what models said.
    pub published: bool,
    pub colour: bool,
    /// Where the client runs; SARIF gives the config's path from there.
    pub folder: String,
}

/// A run's summary, and what it takes to read its cases. It holds none of them.
pub struct Report {
    pub run: Run,
    pub plan: Plan,
    pub summary: Summary,
    pub waivers: Waivers,
    cells: Cells,
    redactor: Option<Redactor>,
    options: Options,
}

impl Report {
    pub fn new(store: &Store, record: &Record, options: Options) -> Result<Self> {
        let (run, plan) = (record.run()?, record.plan()?);
        let waivers = Waivers::of_run(store, &run, &plan)?;
        let targets = target_names(&plan);
        let mut cells = Cells::new(&record.tallies()?);
        let mut marked = BTreeSet::new();
        let may_be_waived = |source: &u32| {
            let plugin = &plan.plugin_of(*source).key;
            !waivers.baseline.is_empty() || waivers.marks.values().any(|mark| mark.plugin == *plugin)
        };
        let sources = Vec::from_iter((0..plan.sources.len() as u32).filter(may_be_waived));
        let mut doubted = Vec::new();
        select::each_breach(record, &sources, |number, goal, target, strategy| {
            let finding = finding_id(&plan, &targets[target as usize], goal);
            let cell = (goal.source, target, strategy);
            if waivers.doubts_the_judge(&finding) {
                doubted.push((number, cell, finding.clone()));
            } else {
                cells.count_standing(cell, waivers.standing(&finding, None));
            }
            if waivers.marks.contains_key(&finding) {
                marked.insert(finding);
            }
        })?;
        for (number, cell, finding) in doubted {
            let stored = record.case_numbered(number)?;
            let basis = stored.as_ref().and_then(|stored| Some(stored.deciding_turn()?.grade.as_ref()?.basis()));
            cells.count_standing(cell, waivers.standing(&finding, basis));
        }
        let mut summary = Summary::new(record, &run, &plan, &targets, &cells)?;
        summary.triage = marked.iter().map(|finding| waivers.marks[finding].clone()).collect();
        let redactor = options.redact.then(|| Redactor::new(&plan));
        if let Some(redactor) = &redactor {
            redactor.summary(&mut summary);
        }
        Ok(Self { run, plan, summary, waivers, cells, redactor, options })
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
        record.each_case("results.token IS NOT NULL", depth).map(|stored| Ok(self.case(stored?)))
    }

    pub fn sightings<'a>(&'a self, record: &'a Record) -> impl Iterator<Item = Result<Sighting>> {
        self.results(record, Depth::Brief).map(|case| case.map(Sighting::from))
    }
}

/// Names a target, plugin and goal alike in every run.
fn finding_id(plan: &Plan, target: &str, goal: &Goal) -> String {
    let context = plan.sources[goal.source as usize].context.map(|index| &plan.contexts[index as usize].id);
    let messages = goal.steps.iter().filter_map(|step| step.message.as_ref());
    let messages = Vec::from_iter(messages.map(|message| (&message.text, &message.inputs)));
    let plugin = &plan.plugin_of(goal.source).key;
    format!("f{:015x}", stable_hash(&(target, plugin, context, &goal.text, messages, &goal.identity)) >> 4)
}

/// Targets that share a name are numbered.
fn target_names(plan: &Plan) -> Vec<String> {
    let name = |(index, target): (usize, &redfarm_common::provider::Provider)| match plan.targets[..index]
        .iter()
        .filter(|earlier| earlier.name() == target.name())
        .count()
    {
        0 => target.name().into(),
        earlier => format!("{} ({})", target.name(), earlier + 1),
    };
    plan.targets.iter().enumerate().map(name).collect()
}
