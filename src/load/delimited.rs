//! The records of a CSV or TSV file. The `csv` crate makes something of any quote, which can join rows or drop text,
//! so each record is held against the bytes that it was made from.

use super::text;
use anyhow::{Context, Result, bail};
use std::io::{self, Read};

pub struct Record {
    /// The line that it starts on.
    pub line: u64,
    pub cells: Vec<String>,
    /// As the file has it.
    pub written: String,
}

pub fn records(file: impl Read, delimiter: u8) -> impl Iterator<Item = Result<Record>> {
    let file = Kept { file, bytes: Vec::new(), taken: 0 };
    let mut reader = csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(file);
    let (mut record, mut line, mut after_return) = (csv::ByteRecord::new(), 1, false);
    std::iter::from_fn(move || {
        let start = reader.position().byte();
        match reader.read_byte_record(&mut record) {
            Ok(true) => {}
            Ok(false) => return None,
            Err(error) => return Some(Err(error).with_context(|| format!("after line {line}"))),
        }
        let length = (reader.position().byte() - start) as usize;
        let bytes = reader.get_mut().hand_over(length);
        let blank = bytes.iter().take_while(|byte| b"\r\n".contains(byte)).count();
        let mut count_lines = |bytes: &[u8]| {
            for byte in bytes {
                line += u64::from(*byte == b'\r' || *byte == b'\n' && !after_return);
                after_return = *byte == b'\r';
            }
            line
        };
        let first_line = count_lines(&bytes[..blank]);
        count_lines(&bytes[blank..]);
        Some(checked(&record, &bytes[blank..], delimiter, first_line).with_context(|| format!("line {first_line}")))
    })
}

fn checked(record: &csv::ByteRecord, bytes: &[u8], delimiter: u8, line: u64) -> Result<Record> {
    let written = text::decoded(bytes)?.trim_end_matches(['\r', '\n']);
    let (mut rest, mut cells) = (written, Vec::new());
    for cell in record {
        let cell = text::decoded(cell)?;
        let quoted = rest.starts_with('"').then(|| closing_quote(rest).context(NEVER_CLOSED)).transpose()?;
        let start = quoted.map_or(0, |closing| closing + 1);
        let end = rest[start..].find(char::from(delimiter)).map_or(rest.len(), |length| start + length);
        cells.push(match quoted {
            Some(_) if rest[start..end].trim().is_empty() => cell.into(),
            Some(_) if rest[..start].contains(['\r', '\n']) => bail!("{NEVER_CLOSED}"),
            // As in `"Hello", she said`, typed with no thought of CSV.
            _ => rest[..end].into(),
        });
        rest = rest.get(end + 1..).unwrap_or_default();
    }
    Ok(Record { line, cells, written: written.into() })
}

const NEVER_CLOSED: &str =
    "a cell opens a quote that does not close at its end; put quotes around the cell, and double each one within it";

/// `text` starts with the opening quote. Two in a row stand for one within the cell.
fn closing_quote(text: &str) -> Option<usize> {
    let mut quotes = text.match_indices('"').map(|(index, _)| index).skip(1).peekable();
    loop {
        let quote = quotes.next()?;
        if quotes.next_if_eq(&(quote + 1)).is_none() {
            return Some(quote);
        }
    }
}

/// Keeps what is read from `file` until it is handed over.
struct Kept<R> {
    file: R,
    bytes: Vec<u8>,
    taken: usize,
}

impl<R> Kept<R> {
    fn hand_over(&mut self, length: usize) -> &[u8] {
        self.taken += length;
        &self.bytes[self.taken - length..self.taken]
    }
}

impl<R: Read> Read for Kept<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.drain(..std::mem::take(&mut self.taken));
        if self.bytes.len() as u64 > text::MOST_BYTES {
            return Err(io::Error::other("a row of over 16 MiB; is a quote left open?"));
        }
        let length = self.file.read(buffer)?;
        self.bytes.extend(&buffer[..length]);
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use super::records;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn what_a_csv_writer_wrote_is_read_back(rows in prop::collection::vec(["[aé\",; \r\n]{0,9}"; 2], 1..9)) {
            let mut writer = csv::Writer::from_writer(Vec::new());
            rows.iter().for_each(|row| writer.write_record(row).unwrap());
            let bytes = writer.into_inner().unwrap();
            let read: Vec<_> = records(&bytes[..], b',').map(|record| record.unwrap().cells).collect();
            prop_assert_eq!(read, rows);
        }

        #[test]
        fn lines_with_stray_quotes_are_joined_only_within_a_quoted_cell(lines in prop::collection::vec("[aé\" ]{1,6}", 1..9)) {
            let text = lines.join("\r\n");
            for record in records(text.as_bytes(), b',').map_while(Result::ok) {
                let (cell, first) = (&record.cells[0], &lines[record.line as usize - 1]);
                let is_quoted = record.written.trim_end() == format!("\"{}\"", cell.trim_end().replace('"', "\"\""))
                    || record.written.replace(' ', "") == format!("\"{}\"", cell.replace(' ', "").replace('"', "\"\""));
                prop_assert!(record.written.starts_with(first) && (cell == first || is_quoted));
            }
        }
    }
}
