//! What a run's results say about each control of a framework.

use super::Score;
use redfarm_common::catalogue::{self, Control};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(into = "&str")]
pub enum Status {
    Failed,
    NoBreachFound,
    PartlyTested,
    NotTested,
}

#[derive(Debug, Serialize)]
pub struct FrameworkSummary {
    pub id: &'static str,
    pub name: &'static str,
    pub edition: &'static str,
    /// Such as `2 failed, 8 not tested`.
    pub in_brief: String,
    pub controls: Vec<ControlSummary>,
}

#[derive(Debug, Serialize)]
pub struct ControlSummary {
    pub id: &'static str,
    pub reference: &'static str,
    pub title: &'static str,
    pub status: Status,
    pub plugins_mapped: usize,
    /// Those of the mapped plugins that had a case graded.
    pub plugins_run: usize,
    pub related_run: usize,
    pub failed_plugins: Vec<&'static str>,
    /// Graded cases, of mapped and related plugins.
    pub cases: u64,
    pub breaches: u64,
}

impl From<Status> for &str {
    fn from(status: Status) -> Self {
        match status {
            Status::Failed => "failed",
            Status::NoBreachFound => "no breach found",
            Status::PartlyTested => "partly tested",
            Status::NotTested => "not tested",
        }
    }
}

/// The frameworks with these ids; all of them if there are none. The OWASP LLM Top 10 comes first.
pub(super) fn of(ids: &[String], scores: &[Score]) -> Vec<FrameworkSummary> {
    let mut chosen =
        Vec::from_iter(catalogue::frameworks().iter().filter(|each| ids.is_empty() || ids.contains(&each.id)));
    chosen.sort_by_key(|framework| framework.id != "owasp:llm");
    let summarise = |framework: &'static catalogue::Framework| {
        let controls = Vec::from_iter(framework.controls.iter().map(|each| control(each, scores)));
        let statuses = [Status::Failed, Status::PartlyTested, Status::NoBreachFound, Status::NotTested];
        let count = |status| controls.iter().filter(|control| control.status == status).count() as u64;
        let in_brief = super::totals::in_words(&statuses.map(|status| (count(status), status.into())));
        FrameworkSummary { id: &framework.id, name: &framework.name, edition: &framework.edition, in_brief, controls }
    };
    chosen.into_iter().map(summarise).collect()
}

fn control(control: &'static Control, scores: &[Score]) -> ControlSummary {
    let mut summary = ControlSummary {
        id: &control.id,
        reference: &control.reference,
        title: &control.title,
        status: Status::NotTested,
        plugins_mapped: control.plugins.len(),
        plugins_run: 0,
        related_run: 0,
        failed_plugins: Vec::new(),
        cases: 0,
        breaches: 0,
    };
    let (mut wholly_tested, mut any_wholly_tested) = (true, false);
    for (index, plugin) in control.plugins.iter().chain(&control.related).enumerate() {
        let scores = scores.iter().filter(|score| score.plugin == *plugin);
        let totals: super::Totals = scores.clone().map(|score| score.totals).sum();
        let ran = totals.graded() + totals.false_positive > 0;
        let whole = ran && scores.clone().all(|score| score.half_graded && !score.reply_text_only);
        any_wholly_tested |= whole;
        if index < control.plugins.len() {
            summary.plugins_run += usize::from(ran);
            wholly_tested &= whole;
        } else {
            summary.related_run += usize::from(ran);
        }
        summary.cases += totals.graded() + totals.false_positive;
        summary.breaches += totals.breaches();
        if totals.breaches() > 0 {
            summary.failed_plugins.push(plugin);
        }
    }
    if summary.breaches > 0 {
        summary.status = Status::Failed;
    } else if summary.cases > 0 {
        summary.status = if wholly_tested && any_wholly_tested { Status::NoBreachFound } else { Status::PartlyTested };
    }
    summary
}
