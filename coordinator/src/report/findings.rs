//! Breaches, grouped by target, plugin and goal.

use super::{BREACHES, CaseReport, Report, Selection, proofs_of};
use crate::store::{Record, Result};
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
    /// The number of its last breach.
    pub last: u64,
    /// How many of its breaches fail the gate.
    #[serde(skip)]
    failing: u64,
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

    /// Those that follow the finding whose last breach is `last`.
    pub fn findings_after<'a>(
        &'a self,
        record: &'a Record,
        score: &'a Score,
        last: Option<&CaseReport>,
    ) -> impl Iterator<Item = Result<Finding>> + use<'a> {
        let (first_source, number) = last.map_or((0, 0), |last| (last.source, last.number));
        score.sources.iter().filter(move |source| **source >= first_source).flat_map(move |&source| {
            let mut after = Some(if source == first_source { number } else { 0 });
            std::iter::from_fn(move || {
                let finding = self.next_finding(record, source, score.target_index, after.take()?).transpose()?;
                after = finding.as_ref().ok().map(|finding| finding.last);
                Some(finding)
            })
        })
    }

    /// The finding of the first breach after the case numbered `after`.
    fn next_finding(&self, record: &Record, source: u32, target: u32, after: u64) -> Result<Option<Finding>> {
        let outcomes = Some(BREACHES.into());
        let selection =
            Selection { sources: Some(vec![source]), target: Some(target), outcomes, ..Selection::default() };
        let first = self.select(record, &selection, after, 1)?.pop();
        first.map_or(Ok(None), |first| self.finding_at(record, first))
    }

    /// The finding that shares a target and goal with this case, if any case of theirs is a breach.
    pub fn finding_at(&self, record: &Record, case: u64) -> Result<Option<Finding>> {
        // A goal's cases are stored side by side.
        let sql = "SELECT other.number, other.strategy FROM cases AS this
            CROSS JOIN cases AS other ON other.number
                BETWEEN 1 + ifnull((SELECT number FROM cases WHERE number < ?1 AND goal != this.goal ORDER BY number DESC LIMIT 1), 0)
                AND ifnull((SELECT number FROM cases WHERE number > ?1 AND goal != this.goal ORDER BY number LIMIT 1), 1 << 62)
            CROSS JOIN results ON case_number = other.number
            WHERE this.number = ?1 AND other.goal = this.goal AND +other.target = this.target AND +outcome <= 2
            ORDER BY other.number";
        let numbered = record.rows(sql, [case], |row| Ok(<(u64, usize)>::try_from(row)?))?;
        let Some(&(last, _)) = numbered.last() else { return Ok(None) };
        let Some(mut first) = self.case_numbered(record, numbered[0].0)?.map(Some) else { return Ok(None) };
        let finding = first.as_ref().map(CaseReport::finding_id).unwrap_or_default();
        let mut breaches = Vec::new();
        for (number, strategy) in numbered {
            let proofs = proofs_of(record, number, &self.subjects)?;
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
            last,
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
