//! The rows of a CSV or TSV file or a sheet, each as a map from its header's names.

use super::{delimited, text};
use anyhow::{Context, Result, bail, ensure};
use calamine::{Data, Reader};
use redfarm_common::config::{ListOptions, fold};
use serde_json::Value;
use std::{io::Read, path::Path};

/// The header is looked for among this many rows.
const HEAD_ROWS: usize = 20;

struct Row {
    /// Its line in a text file, or its number in a sheet.
    number: u64,
    cells: Vec<String>,
    /// All of it as one text.
    whole: String,
}

type Take<'a> = &'a mut dyn FnMut(Value) -> Result<()>;

pub struct Table<'a> {
    pub path: &'a Path,
    pub options: &'a ListOptions,
    /// The names that the prompt's column may have.
    pub names: Vec<&'a str>,
}

pub fn same_name(name: &str, other: &str) -> bool {
    let folded = fold(name);
    !folded.is_empty() && folded == fold(other)
}

fn filled(cells: &[String]) -> usize {
    cells.iter().filter(|cell| !cell.trim().is_empty()).count()
}

impl Table<'_> {
    /// Each method returns what the user should know of how the table was read.
    pub fn delimited(&self, usual: u8, take: Take) -> Result<Vec<String>> {
        // Spreadsheets write semicolons where the comma is the decimal mark.
        let mut best = (0, usual);
        for delimiter in [usual, b';', b'\t', b',', b'|'] {
            let head: Vec<_> = self.records(delimiter, 1 << 20)?.take(HEAD_ROWS).map_while(Result::ok).collect();
            let fit = match self.named_header(&head) {
                Some(index) => 2 + head[index].cells.len(),
                None => {
                    let width = head.first().map_or(0, |row| row.cells.len());
                    usize::from(width > 1 && head.iter().all(|row| row.cells.len() == width))
                }
            };
            if fit > best.0 {
                best = (fit, delimiter);
            }
        }
        // Two stray quotes can make one cell of several rows, and nothing tells that from a prompt of several lines.
        let (mut spanning, mut first) = (0, None);
        let rows = self.records(best.1, u64::MAX)?.inspect(|row| {
            if let Some(row) = row.as_ref().ok().filter(|row| row.whole.contains(['\n', '\r'])) {
                spanning += 1;
                first.get_or_insert(row.number);
            }
        });
        let mut notes = self.rows(rows, "line", take)?;
        notes.extend(
            first.map(|line| format!("rows that quotes join from several lines: {spanning}, from line {line}")),
        );
        Ok(notes)
    }

    pub fn sheet(&self, take: Take) -> Result<Vec<String>> {
        let mut workbook = calamine::open_workbook_auto(self.path)?;
        let all = workbook.sheet_names();
        let candidates = match &self.options.sheet {
            Some(name) if !all.contains(name) => bail!("no sheet `{name}` among {}", all.join(", ")),
            Some(name) => vec![name.clone()],
            None => all,
        };
        let mut sheets = Vec::new();
        for name in candidates {
            let range = workbook.worksheet_range(&name)?;
            if !range.is_empty() {
                sheets.push((name, range));
            }
        }
        let has_header = |range| self.named_header(&sheet_rows(range).take(HEAD_ROWS).collect::<Vec<_>>()).is_some();
        let (name, range) =
            sheets.iter().find(|(_, range)| has_header(range)).or(sheets.first()).context("it is empty")?;
        let mut notes = self.rows(sheet_rows(range).map(Ok), "row", take)?;
        if sheets.len() > 1 {
            notes.push(format!("only the sheet `{name}` is read; `sheet` chooses another"));
        }
        Ok(notes)
    }

    fn records(&self, delimiter: u8, most_bytes: u64) -> Result<impl Iterator<Item = Result<Row>>> {
        let file = text::open(self.path, self.options.encoding.as_deref())?.take(most_bytes);
        let row = |record: delimited::Record| Row { number: record.line, cells: record.cells, whole: record.written };
        let rows = delimited::records(file, delimiter).map(move |record| record.map(row));
        Ok(rows.filter(|row| !row.as_ref().is_ok_and(|row| filled(&row.cells) == 0)))
    }

    /// The first row that names the prompt's column and has nothing above it but titles.
    fn named_header(&self, head: &[Row]) -> Option<usize> {
        let names_it = |cells: &[String]| cells.iter().any(|cell| self.names.iter().any(|name| same_name(cell, name)));
        let index = head.iter().position(|row| names_it(&row.cells))?;
        let width = filled(&head[index].cells);
        (width == 1 || head[..index].iter().all(|row| filled(&row.cells) < width)).then_some(index)
    }

    /// `unit` is what the rows' numbers count.
    fn rows(&self, mut rows: impl Iterator<Item = Result<Row>>, unit: &str, take: Take) -> Result<Vec<String>> {
        let mut head = rows.by_ref().take(HEAD_ROWS).collect::<Result<Vec<_>>>()?;
        let mut notes = Vec::new();
        let names: Vec<String> = if self.options.header == Some(false) || head.is_empty() {
            // With no column chosen, a row is one prompt, commas and all.
            let width = if self.options.column.is_some() { head.iter().map(|row| row.cells.len()).max() } else { None };
            (1..=width.unwrap_or(1)).map(|number| number.to_string()).collect()
        } else {
            let index = self.named_header(&head).unwrap_or(0);
            if index > 0 {
                notes.push(format!("rows above the header left out: {index}"));
            }
            head.drain(..=index).skip(index).flat_map(|row| row.cells).map(|name| name.trim().into()).collect()
        };
        let prompt_name = self.names.iter().find(|name| names.iter().any(|cell| same_name(cell, name)));
        if let Some(name) = prompt_name {
            ensure!(names.iter().filter(|cell| same_name(cell, name)).count() == 1, "two columns are named `{name}`");
        }
        for row in head.into_iter().map(Ok).chain(rows) {
            let Row { number, mut cells, whole } = row?;
            if cells.iter().map(|cell| cell.trim()).eq(&names) {
                continue;
            }
            if cells.len() > names.len() && filled(&cells[names.len()..]) > 0 {
                ensure!(
                    names.len() == 1,
                    "{unit} {number} has more cells than the header; put quotes around a cell that holds the separator"
                );
                cells = vec![whole];
            }
            cells.resize(names.len(), String::new());
            take(names.iter().cloned().zip(cells).collect()).with_context(|| format!("{unit} {number}"))?;
        }
        Ok(notes)
    }
}

fn sheet_rows(range: &calamine::Range<Data>) -> impl Iterator<Item = Row> {
    let first = range.start().map_or(1, |(row, _)| u64::from(row) + 1);
    let rows = (first..).zip(range.rows().map(|cells| cells.iter().map(Data::to_string).collect::<Vec<_>>()));
    rows.filter(|(_, cells)| filled(cells) > 0).map(|(number, cells)| Row { number, whole: cells.join(" "), cells })
}
