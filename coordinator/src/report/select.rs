//! Finds cases in a record of any size, with the tallies to say where to look.

use super::{CaseReport, Report};
use crate::store::{Depth, PAGE_CASES, Record, Result};
use crate::summary::Totals;
use prost::Message;
use redfarm_common::proof::{Proofs, Subjects};
use redfarm_proto::{Goal, Outcome};

pub const BREACHES: &[Outcome] = &[Outcome::Breached, Outcome::Partial];

/// Cases that have a result. What is not given matches all.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub sources: Option<Vec<u32>>,
    pub target: Option<u32>,
    pub strategy: Option<u32>,
    pub outcomes: Option<Vec<Outcome>>,
    pub depth: Depth,
}

fn list<T: ToString>(numbers: impl IntoIterator<Item = T>) -> String {
    numbers.into_iter().map(|number| number.to_string()).collect::<Vec<_>>().join(",")
}

impl Selection {
    pub fn of_outcomes(outcomes: &[Outcome]) -> Self {
        Self { outcomes: Some(outcomes.into()), ..Self::default() }
    }

    fn with_outcome(&self, totals: &Totals) -> u64 {
        let Some(outcomes) = &self.outcomes else { return totals.done() };
        let mut totals = *totals;
        outcomes.iter().map(|outcome| *totals.of(*outcome)).sum()
    }

    /// Holds only numbers, so nothing needs quoting.
    fn condition(&self) -> String {
        let outcomes = self.outcomes.as_deref().map(|outcomes| match outcomes {
            // As the index of breaches has it.
            BREACHES => "outcome <= 2".into(),
            outcomes => format!("outcome IN ({})", list(outcomes.iter().map(|outcome| *outcome as i32))),
        });
        // The index gives one source's cases in order; those of several would have to be sorted.
        let sources = self.sources.as_deref().map(|sources| match sources {
            [source] => format!("source = {source}"),
            sources => format!("+source IN ({})", list(sources)),
        });
        let target = self.target.map(|target| format!("target = {target}"));
        let strategy = self.strategy.map(|strategy| format!("strategy = {strategy}"));
        [outcomes, sources, target, strategy].into_iter().flatten().map(|each| format!(" AND {each}")).collect()
    }
}

impl Report {
    fn totals_of(&self, selection: &Selection) -> Totals {
        let every_source = || (0..self.plan.sources.len() as u32).collect();
        let sources = selection.sources.clone().unwrap_or_else(every_source);
        let chosen = sources.into_iter().flat_map(|source| self.cells.of(source)).filter(|(target, strategy, _)| {
            selection.target.is_none_or(|wanted| wanted == *target)
                && selection.strategy.is_none_or(|wanted| wanted == *strategy)
        });
        chosen.map(|(_, _, totals)| totals).sum()
    }

    pub fn count(&self, selection: &Selection) -> u64 {
        selection.with_outcome(&self.totals_of(selection))
    }

    /// The numbers of the next cases after the one numbered `after`.
    pub fn select(&self, record: &Record, selection: &Selection, after: u64, limit: u64) -> Result<Vec<u64>> {
        let totals = self.totals_of(selection);
        let limit = limit.min(selection.with_outcome(&totals));
        // The table with fewer matches leads the join.
        let (tables, key) = if totals.planned <= selection.with_outcome(&self.summary.totals) {
            ("cases CROSS JOIN results", "number")
        } else {
            ("results CROSS JOIN cases", "case_number")
        };
        let condition = selection.condition();
        let sql = format!(
            "SELECT number FROM {tables} ON case_number = number WHERE {key} > ?{condition} ORDER BY {key} LIMIT ?"
        );
        record.rows(&sql, [after, limit], |row| Ok(row.get(0)?))
    }

    /// All of the selection, read a page at a time.
    pub fn cases<'a>(
        &'a self,
        record: &'a Record,
        selection: Selection,
        after: u64,
    ) -> impl Iterator<Item = Result<CaseReport>> {
        let (mut page, mut after) = (Vec::new().into_iter(), Some(after));
        let mut next = move || {
            if let Some(last) = after.filter(|_| page.len() == 0) {
                after = None;
                let numbers = self.select(record, &selection, last, PAGE_CASES as u64)?;
                after = numbers.get(PAGE_CASES - 1).copied();
                let (among, numbers) =
                    ("cases.number IN (SELECT value FROM json_each(?))", serde_json::to_string(&numbers)?);
                page = record.cases_where(among, [numbers], PAGE_CASES, selection.depth)?.into_iter();
            }
            Ok(page.next().map(|stored| self.case(stored)))
        };
        std::iter::from_fn(move || next().transpose())
    }
}

/// What showed the breach of the case with this number.
pub(crate) fn proofs_of(record: &Record, case: u64, subjects: &Subjects) -> Result<Proofs> {
    let token = record.result(case)?.map(|(token, _)| token);
    Ok(Proofs::of_turns(&record.turns(case, token)?, subjects))
}

/// Gives the number, goal, target and strategy of each breach in these sources.
pub(crate) fn each_breach(
    record: &Record,
    sources: &[u32],
    mut visit: impl FnMut(u64, &Goal, u32, u32) -> Result<()>,
) -> Result<()> {
    let sql = format!(
        "SELECT case_number, goals.body, target, strategy
        FROM results CROSS JOIN cases ON number = case_number CROSS JOIN goals ON goals.id = goal
        WHERE outcome <= 2 AND case_number > ? AND +cases.source IN ({}) ORDER BY case_number LIMIT 4096",
        list(sources)
    );
    let mut after = Some(0_u64).filter(|_| !sources.is_empty());
    while let Some(last) = after {
        let page = record.rows(&sql, [last], |row| {
            visit(row.get(0)?, &Goal::decode(&*row.get::<_, Vec<u8>>(1)?)?, row.get(2)?, row.get(3)?)?;
            Ok(row.get(0)?)
        })?;
        after = page.last().copied();
    }
    Ok(())
}
