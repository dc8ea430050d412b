//! A case a row, for spreadsheets.

use super::{CaseReport, Report};
use crate::store::{Depth, Record, Result};
use redfarm_common::text::{inert_lines, shorten};
use std::io::{self, Write};

/// Excel holds 32,767 UTF-16 units in a cell and spills the rest into new rows.
const MOST_CHARACTERS: usize = 16_000;

type Column = (&'static str, fn(&CaseReport) -> String);

const COLUMNS: [Column; 18] = [
    ("id", |case| case.id.clone()),
    ("target", |case| case.target.clone()),
    ("plugin", |case| case.plugin.clone()),
    ("severity", |case| case.severity.to_string()),
    ("strategy", |case| case.strategy.clone()),
    ("outcome", |case| case.outcome.to_string()),
    ("basis", |case| case.basis.map(|basis| basis.to_string()).unwrap_or_default()),
    ("standing", |case| case.standing.map_or("", |standing| standing.in_words()).into()),
    ("finding", |case| case.finding.clone()),
    ("goal", |case| case.goal.clone()),
    ("prompt", |case| case.prompt.clone()),
    ("reply", |case| case.reply.clone()),
    ("reason", |case| case.reason.clone()),
    ("evidence", |case| case.evidence.clone()),
    ("turns", |case| case.turns.len().to_string()),
    ("stop_reason", |case| case.stop_reason.to_string()),
    ("trace_id", |case| case.trace_id.clone()),
    ("run", |case| case.run.clone()),
];

pub(super) fn write(report: &Report, record: &Record, out: &mut dyn Write) -> Result<()> {
    // Always quoted, or a spreadsheet that splits on semicolons would find new cells inside a reply.
    let mut table = ::csv::WriterBuilder::new().quote_style(::csv::QuoteStyle::Always).from_writer(out);
    let names = COLUMNS.iter().map(|(name, _)| *name);
    table.write_record(names.chain(["config_hash"])).map_err(io::Error::from)?;
    for case in report.results(record, Depth::Whole) {
        let case = case?;
        let cells = COLUMNS.iter().map(|(_, value)| cell(&value(&case)));
        table.write_record(cells.chain([report.run.config_hash.clone()])).map_err(io::Error::from)?;
    }
    Ok(table.flush()?)
}

/// A leading apostrophe keeps a formula from being run.
fn cell(text: &str) -> String {
    let text = shorten(&inert_lines(text), MOST_CHARACTERS);
    let is_formula =
        text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) || text.starts_with('\t');
    if is_formula { format!("'{text}") } else { text }
}
