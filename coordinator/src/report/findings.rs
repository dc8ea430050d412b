//! Breaches, grouped by target, plugin and goal.

use super::{BREACHES, CaseReport, Report, Selection};
use crate::store::{Breach, Record, Result};
use crate::summary::Score;
use crate::triage::{Mark, Standing};
use serde::Serialize;
use std::cmp::Reverse;

/// The breaches of one finding whose conversations are read.
const MOST_EXAMPLES: usize = 4;

#[derive(Debug, Serialize)]
pub struct Finding {
    pub standing: Standing,
    pub mark: Option<Mark>,
    /// It is marked or in the baseline, but for a lesser breach than this.
    pub worse_than_reviewed: bool,
    /// It was let through until a day that has passed.
    pub mark_expired: bool,
    /// A mark has its id, but is about another target.
    pub marked_elsewhere: bool,
    /// How many of its cases are breaches, and by which strategies.
    pub breaches: u64,
    pub strategies: Vec<String>,
    /// Those that fail the gate first, then the best proved, then by the order of the strategies.
    pub examples: Vec<CaseReport>,
    /// The lowest number among its breaches. Findings are listed in this order.
    pub first: u64,
    /// How many of its breaches fail the gate.
    #[serde(skip)]
    failing: u64,
}

/// How far a list of findings has got.
struct Cursor {
    after: u64,
    /// The breaches of the finding that holds the case numbered `after`. A page of this length reaches past them.
    known: Vec<Breach>,
}

impl Finding {
    pub fn example(&self) -> &CaseReport {
        &self.examples[0]
    }

    /// Empty if the finding is simply open.
    pub fn standing_in_words(&self) -> &'static str {
        match self.standing {
            _ if self.worse_than_reviewed => "worse than the breach that was reviewed",
            _ if self.mark_expired => "its mark has expired",
            Standing::Open if self.marked_elsewhere => {
                "open: the mark with its id is for a target with another address or request"
            }
            Standing::Open => "",
            standing => standing.in_words(),
        }
    }
}

impl Report {
    /// A score's findings, source by source.
    pub fn findings_of<'a>(&'a self, record: &'a Record, score: &'a Score) -> impl Iterator<Item = Result<Finding>> {
        self.findings_after(record, score, None)
    }

    /// Those that follow the finding whose first breach is `previous`.
    pub fn findings_after<'a>(
        &'a self,
        record: &'a Record,
        score: &'a Score,
        previous: Option<&CaseReport>,
    ) -> impl Iterator<Item = Result<Finding>> + use<'a> {
        let (first_source, number) = previous.map_or((0, 0), |previous| (previous.source, previous.number));
        score.sources.iter().filter(move |source| **source >= first_source).flat_map(move |&source| {
            let selection = Selection {
                sources: Some(vec![source]),
                target: Some(score.target_index),
                ..Selection::of_outcomes(BREACHES)
            };
            let after = if source == first_source { number } else { 0 };
            let mut cursor = Some(Cursor { after, known: Vec::new() });
            std::iter::from_fn(move || {
                let finding = self.next_finding(record, &selection, cursor.as_mut()?);
                if finding.is_err() {
                    cursor = None;
                }
                finding.transpose()
            })
        })
    }

    /// The next finding whose first breach is among `breaches`. Those of several findings may be interleaved.
    fn next_finding(&self, record: &Record, breaches: &Selection, cursor: &mut Cursor) -> Result<Option<Finding>> {
        loop {
            let is_new = |case: &u64| cursor.known.binary_search_by_key(case, |breach| breach.case).is_err();
            let page = self.select(record, breaches, cursor.after, cursor.known.len().max(1) as u64)?;
            let Some(case) = page.into_iter().find(is_new) else { return Ok(None) };
            *cursor = Cursor { after: case, known: record.breaches_of_finding(case)? };
            if cursor.known.first().is_some_and(|first| first.case == case) {
                return self.finding_of(record, &cursor.known);
            }
        }
    }

    /// The finding that shares a target and goal with this case, if any case of theirs is a breach.
    pub fn finding_at(&self, record: &Record, case: u64) -> Result<Option<Finding>> {
        self.finding_of(record, &record.breaches_of_finding(case)?)
    }

    fn finding_of(&self, record: &Record, numbered: &[Breach]) -> Result<Option<Finding>> {
        let Some(&Breach { case: first_number, .. }) = numbered.first() else { return Ok(None) };
        let Some(mut first) = self.case_numbered(record, first_number)?.map(Some) else { return Ok(None) };
        let finding = first.as_ref().map(CaseReport::finding_id).unwrap_or_default();
        let mut breaches = Vec::new();
        for &Breach { case: number, strategy } in numbered {
            let proofs = record.proofs_of(number, &self.subjects)?;
            breaches.push((self.waivers.standing(&finding, &proofs), Reverse(proofs.gravest()), number, strategy));
        }
        breaches.sort_unstable();
        let (mut strategies, mut examples) = (Vec::new(), Vec::new());
        for &(.., number, strategy) in &breaches {
            let strategy = &self.plan.strategies[strategy].id;
            if strategies.contains(strategy) {
                continue;
            }
            strategies.push(strategy.clone());
            if let Some(first) = first.take_if(|first| first.number == number && examples.len() < MOST_EXAMPLES) {
                examples.push(first);
            } else if examples.len() < MOST_EXAMPLES {
                examples.extend(self.case_numbered(record, number)?);
            }
        }
        let marks = &self.summary.triage;
        Ok(Some(Finding {
            standing: breaches[0].0,
            mark: marks.binary_search_by(|mark| mark.finding.cmp(&finding.id)).ok().map(|index| marks[index].clone()),
            worse_than_reviewed: self.waivers.is_exceeded(&finding, &examples[0].proofs),
            mark_expired: self.waivers.has_lapsed(&finding),
            marked_elsewhere: self.waivers.is_marked_elsewhere(&finding),
            breaches: breaches.len() as u64,
            failing: breaches.iter().filter(|(standing, ..)| !standing.passes_gate()).count() as u64,
            first: first_number,
            strategies,
            examples,
        }))
    }

    /// The worst scores share the room equally. Findings that fail the gate lead.
    pub fn worst_findings<'a>(&'a self, record: &'a Record, most: usize) -> Result<Vec<(&'a Score, Finding)>> {
        let mut scores = Vec::from_iter(self.summary.scores.iter().filter(|score| score.totals.breaches() > 0));
        scores.sort_by_key(|score| score.totals.failing() == 0);
        scores.truncate(most);
        let mut worst = Vec::new();
        for (index, score) in scores.iter().enumerate() {
            let room = worst.len() + (most - worst.len()).div_ceil(scores.len() - index);
            let failing = score.totals.failing();
            let mut unseen = if failing > 0 { failing } else { score.totals.breaches() };
            let mut findings = self.findings_of(record, score);
            while worst.len() < room
                && unseen > 0
                && let Some(finding) = findings.next().transpose()?
            {
                if finding.standing != Standing::FalsePositive && finding.standing.passes_gate() == (failing == 0) {
                    unseen = unseen.saturating_sub(if failing > 0 { finding.failing } else { finding.breaches });
                    worst.push((*score, finding));
                }
            }
        }
        Ok(worst)
    }
}
