//! Finds cases in a record of any size, with the tallies to say where to look.

use super::{CaseReport, Report};
use crate::store::{Lead, PAGE_CASES, Record, Result, Selection};
use crate::summary::Totals;

/// How many of these cases have one of the selection's outcomes.
fn with_outcome(selection: &Selection, mut totals: Totals) -> u64 {
    let Some(outcomes) = &selection.outcomes else { return totals.done() };
    outcomes.iter().map(|outcome| *totals.of(*outcome)).sum()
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
        with_outcome(selection, self.totals_of(selection))
    }

    /// The numbers of the next cases after the one numbered `after`.
    pub fn select(&self, record: &Record, selection: &Selection, after: u64, limit: u64) -> Result<Vec<u64>> {
        let totals = self.totals_of(selection);
        let limit = limit.min(with_outcome(selection, totals));
        let has_fewer_cases = totals.planned <= with_outcome(selection, self.summary.totals);
        record.select(selection, if has_fewer_cases { Lead::Cases } else { Lead::Results }, after, limit)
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
            if page.len() == 0
                && let Some(last) = after.take()
            {
                let numbers = self.select(record, &selection, last, PAGE_CASES as u64)?;
                after = numbers.get(PAGE_CASES - 1).copied();
                page = record.cases_numbered(&numbers, selection.depth)?.into_iter();
            }
            Ok(page.next().map(|stored| self.case(stored)))
        };
        std::iter::from_fn(move || next().transpose())
    }
}
