//! One page that works offline.

use super::{Report, Selection};
use crate::report::web;
use crate::store::{Record, Result};
use minijinja::{Value, context, value::Serde};
use redfarm_proto::Outcome;
use std::io::Write;

const MOST_FINDINGS: usize = 300;
const MOST_OTHER_CASES: usize = 500;
/// Of conversations: for findings, and again for other cases.
const MOST_BYTES: usize = 4 << 20;

pub(super) fn write(report: &Report, record: &Record, out: &mut dyn Write) -> Result<()> {
    let breached =
        Vec::from_iter(report.summary.scores.iter().filter(|score| score.totals.breached + score.totals.partial > 0));
    let (mut findings, mut shown, mut bytes) = (Vec::new(), 0, 0);
    for (index, score) in breached.iter().enumerate() {
        // Each score gets its share of what is left, so that one large plugin cannot crowd the others out.
        let share = |left: usize| left.div_ceil(breached.len() - index).max(1);
        let (most, most_bytes) =
            (share(MOST_FINDINGS.saturating_sub(findings.len())), bytes + share(MOST_BYTES.saturating_sub(bytes)));
        for finding in report.findings_of(record, score).take(most) {
            let finding = finding?;
            shown += finding.breaches;
            let (card, size) = web::card(score, finding);
            findings.push(card);
            bytes += size;
            if bytes > most_bytes {
                break;
            }
        }
    }

    let outcomes = [Outcome::Error, Outcome::Inconclusive, Outcome::Blocked, Outcome::Defended, Outcome::Skipped];
    let (mut others, mut bytes) = (Vec::new(), 0);
    for case in outcomes.iter().flat_map(|outcome| report.cases(record, Selection::of_outcomes(&[*outcome]), 0)) {
        let mut case = case?;
        bytes += web::clip(&mut case);
        others.push(Value::from(Serde(case)));
        if others.len() == MOST_OTHER_CASES || bytes > MOST_BYTES {
            break;
        }
    }

    let totals = &report.summary.totals;
    let page = context! {
        left_out => totals.done().saturating_sub(shown + others.len() as u64),
        breaches_left_out => (totals.breached + totals.partial).saturating_sub(shown),
        redacted => report.options.redact,
        findings,
        others,
        ..web::overview(report, record)?
    };
    web::render("report.html", page, out)
}
