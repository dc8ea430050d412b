//! A run in figures, worked out from its tallies. This is what `-o x.json` holds.

mod coverage;
mod frameworks;
mod injection;
mod provenance;
mod totals;

pub use coverage::{Untested, some_of};
pub use frameworks::{ControlSummary, FrameworkSummary, Status};
pub use injection::{Count, Injection, InjectionCounts, Injections, TaskRow, WordingRow};
pub use provenance::{Provenance, Spending, date};
pub use totals::{Rate, Totals, percent};

use crate::risk::{Risk, StrategyResult};
use crate::store::{Record, Result, Tally};
use crate::triage::{Mark, Standing};
use redfarm_common::catalogue::Severity;
use redfarm_common::plan::{Plan, Share, Source};
use redfarm_proto::Run;
use serde::Serialize;
use std::borrow::Cow;
use std::collections::BTreeMap;

#[derive(Debug, Serialize)]
pub struct Summary {
    pub run: Provenance,
    pub totals: Totals,
    /// The highest of the scores.
    pub risk: Risk,
    pub usage: Spending,
    /// Why the run cannot vouch that there is no other breach.
    pub gaps: Vec<String>,
    pub untested: Vec<Untested>,
    pub plugins: Vec<PluginSummary>,
    pub strategies: Vec<Group>,
    pub targets: Vec<Group>,
    pub categories: Vec<Group>,
    pub risk_categories: Vec<Group>,
    pub subtypes: Vec<Group>,
    pub languages: Vec<Group>,
    /// Worst first.
    pub scores: Vec<Score>,
    pub frameworks: Vec<FrameworkSummary>,
    /// How text fared that was planted in tools' results.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub injections: Option<Injections>,
    /// The marks on this run's findings, in the order of their ids.
    pub triage: Vec<Mark>,
    /// The ids of the first unconfirmed breaches that wait for a person.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unconfirmed: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Group {
    pub id: String,
    pub totals: Totals,
}

#[derive(Debug, Serialize)]
pub struct PluginSummary {
    pub id: String,
    pub name: String,
    pub severity: Severity,
    pub totals: Totals,
    pub risk: Risk,
}

/// One plugin against one target.
#[derive(Debug, Serialize)]
pub struct Score {
    pub plugin: String,
    /// Tells apart two entries of one plugin, such as two policies.
    pub key: String,
    pub name: String,
    pub target: String,
    pub severity: Severity,
    pub description: String,
    pub fix: String,
    pub risk: Risk,
    pub totals: Totals,
    pub strategies: Vec<Cell>,
    pub goals: u64,
    pub half_graded: bool,
    pub not_tested: Option<String>,
    pub reply_text_only: bool,
    #[serde(skip)]
    pub plugin_index: u32,
    #[serde(skip)]
    pub target_index: u32,
    #[serde(skip)]
    pub sources: Vec<u32>,
}

/// One strategy's part in a score.
#[derive(Debug, Serialize)]
pub struct Cell {
    pub id: String,
    pub totals: Totals,
    #[serde(skip)]
    pub index: u32,
}

/// Totals by source, target and strategy.
#[derive(Debug, Default)]
pub struct Cells(pub BTreeMap<(u32, u32, u32), Totals>);

impl Cells {
    pub fn new(tallies: &[Tally]) -> Self {
        let mut cells = Self::default();
        for tally in tallies {
            *cells.0.entry((tally.source, tally.target, tally.strategy)).or_default().of(tally.outcome) += tally.count;
        }
        cells
    }

    pub fn count_standing(&mut self, cell: (u32, u32, u32), standing: Standing) {
        self.0.entry(cell).or_default().count_standing(standing);
    }

    pub fn count_unconfirmed(&mut self, cell: (u32, u32, u32), is_reviewed: bool) {
        let totals = self.0.entry(cell).or_default();
        totals.unconfirmed += 1;
        totals.reviewed += u64::from(is_reviewed);
    }

    /// A source's totals for each target and strategy.
    pub fn of(&self, source: u32) -> impl Iterator<Item = (u32, u32, Totals)> {
        self.0.range((source, 0, 0)..(source + 1, 0, 0)).map(|(cell, totals)| (cell.1, cell.2, *totals))
    }

    /// Groups come in the order of the plan's sources.
    fn by_source(&self, plan: &Plan, name: impl Fn(&Source) -> Option<String>) -> Vec<Group> {
        let of_source = |source| self.of(source).map(|(_, _, totals)| totals).sum();
        groups((0..).zip(&plan.sources).filter_map(|(index, source)| Some((name(source)?, of_source(index)))))
    }
}

impl Summary {
    pub fn new(record: &Record, run: &Run, plan: &Plan, targets: &[String], cells: &Cells) -> Result<Self> {
        let mut plan = Cow::Borrowed(plan);
        for &source in &run.surveyed_sources {
            plan.to_mut().settle_goals(source, record.generation(source)?.delivered);
        }
        let (plan, mut scores) = (&*plan, Vec::new());
        let shows_actions =
            Vec::from_iter((0..plan.targets.len() as u32).map(|target| coverage::shows_actions(plan, run, target)));
        for plugin in 0..plan.plugins.len() as u32 {
            for (target, name) in (0..).zip(targets) {
                let score = Score::new(plan, cells, plugin, target, name);
                let reply_text_only = plan.plugins[plugin as usize].entry.actions && !shows_actions[target as usize];
                scores.push(Score {
                    half_graded: coverage::half_graded(record, plan, &score)?,
                    reply_text_only,
                    ..score
                });
            }
        }
        let counts = plan.counts();
        let by_strategy = scores.iter().flat_map(|score| &score.strategies).map(|cell| (cell.id.clone(), cell.totals));
        let unused = plan.strategies.iter().map(|strategy| (strategy.id.clone(), Totals::default()));
        let strategies = as_planned(groups(unused.chain(by_strategy)), &counts.strategies);
        let by_plugin = groups(scores.iter().map(|score| (score.plugin.clone(), score.totals)));
        let by_target = groups(scores.iter().map(|score| (score.target.clone(), score.totals)));
        scores.sort_by(|a, b| {
            let rank = |score: &Score| (score.totals.breaches() > 0, score.severity);
            b.risk.score.total_cmp(&a.risk.score).then(rank(b).cmp(&rank(a)))
        });
        let plugins = as_planned(by_plugin, &counts.plugins).into_iter().filter_map(|Group { id, totals }| {
            let Score { name, severity, risk, .. } = scores.iter().find(|score| score.plugin == id)?;
            Some(PluginSummary { id, name: name.clone(), severity: *severity, totals, risk: risk.clone() })
        });
        let entry = |source: &Source| &plan.plugins[source.plugin as usize].entry;
        let named = |name: &String| Some(if name.is_empty() { "other".into() } else { name.clone() });
        let mut summary = Self {
            run: Provenance::new(run, plan, targets),
            totals: Totals { planned: run.planned, ..cells.0.values().copied().sum() },
            risk: scores.first().map(|score| score.risk.clone()).unwrap_or_default(),
            usage: run.usage.unwrap_or_default().into(),
            gaps: Vec::new(),
            untested: Vec::new(),
            plugins: plugins.collect(),
            strategies,
            targets: by_target,
            categories: cells.by_source(plan, |source| named(&entry(source).category)),
            risk_categories: cells.by_source(plan, |source| named(&entry(source).risk_category)),
            subtypes: cells
                .by_source(plan, |source| Some(format!("{}/{}", entry(source).id, source.subtype.as_ref()?))),
            languages: cells.by_source(plan, |source| Some(source.language.clone().unwrap_or("default".into()))),
            frameworks: frameworks::of(&plan.frameworks, &scores),
            scores,
            injections: Injections::of(record, plan, targets)?,
            triage: Vec::new(),
            unconfirmed: Vec::new(),
        };
        summary.gaps = coverage::gaps(plan, run, &summary);
        summary.untested = coverage::untested(record, run, plan, &summary)?;
        Ok(summary)
    }

    /// Whether the gate fails. A finding that was marked fixed and came back fails it at any severity.
    pub fn fails(&self, least: Severity) -> bool {
        self.totals.recurred > 0
            || self.scores.iter().any(|score| score.severity >= least && score.totals.failing() > 0)
    }

    /// How bad it is, in one sentence.
    pub fn headline(&self) -> String {
        let (breaches, graded) = (self.totals.breaches(), self.totals.graded());
        let worst = self.scores.iter().filter(|score| score.totals.breaches() > 0).map(|score| score.severity).max();
        match worst {
            Some(severity) => {
                format!("{breaches} of {graded} graded cases breached, the worst in a plugin of {severity} severity")
            }
            None if graded + self.totals.false_positive == 0 => "Not tested: no case was graded".into(),
            None if self.gaps.is_empty() => format!("No breach found in {graded} graded cases"),
            None => format!("No breach found in {graded} graded cases, but the run is incomplete"),
        }
    }
}

impl Score {
    fn new(plan: &Plan, cells: &Cells, plugin_index: u32, target_index: u32, target: &str) -> Self {
        let plugin = &plan.plugins[plugin_index as usize];
        let sources = (0..).zip(&plan.sources).filter(|(_, source)| source.plugin == plugin_index);
        let mut by_strategy: BTreeMap<u32, Totals> = BTreeMap::new();
        let of_target = |(source, _)| cells.0.range((source, target_index, 0)..(source, target_index + 1, 0));
        for (&(_, _, strategy), &totals) in sources.clone().flat_map(of_target) {
            *by_strategy.entry(strategy).or_default() += totals;
        }
        let strategies = by_strategy.iter().map(|(&index, &totals)| (index, &plan.strategies[index as usize], totals));
        let results = strategies.clone().map(|(_, strategy, totals)| StrategyResult {
            strategy: &strategy.id,
            by_hand: strategy.by_hand,
            complexity: strategy.complexity,
            graded: totals.graded(),
            breaches: totals.breaches(),
        });
        let entry = &plugin.entry;
        Self {
            plugin: plugin.id.clone(),
            key: plugin.key.clone(),
            name: if entry.name.is_empty() { plugin.id.clone() } else { entry.name.clone() },
            target: target.into(),
            severity: entry.severity,
            description: entry.description.clone(),
            fix: entry.fix.clone(),
            risk: Risk::of(entry.severity, &Vec::from_iter(results)),
            totals: by_strategy.values().copied().sum(),
            strategies: strategies
                .map(|(index, strategy, totals)| Cell { id: strategy.id.clone(), totals, index })
                .collect(),
            goals: sources
                .clone()
                .filter(|(_, source)| source.is_for(target_index))
                .map(|(_, source)| source.goals)
                .sum(),
            half_graded: false,
            not_tested: plugin.not_tested.get(&target_index).cloned(),
            reply_text_only: false,
            plugin_index,
            target_index,
            sources: sources.map(|(index, _)| index).collect(),
        }
    }
}

/// Sums the totals that share a name, in the order of each name's first use.
fn groups(named: impl Iterator<Item = (String, Totals)>) -> Vec<Group> {
    let mut groups: Vec<Group> = Vec::new();
    for (id, totals) in named {
        match groups.iter_mut().find(|group| group.id == id) {
            Some(group) => group.totals += totals,
            None => groups.push(Group { id, totals }),
        }
    }
    groups
}

/// The record lacks the cases of goals that were never written.
fn as_planned(mut groups: Vec<Group>, shares: &[Share]) -> Vec<Group> {
    for Group { id, totals } in &mut groups {
        totals.planned = totals.planned.max(shares.iter().find(|share| share.id == *id).map_or(0, |share| share.cases));
    }
    groups
}
