//! A file of prompts, read as a stream: once to count it, and again to send it.

use super::{json, structured, table, text};
use anyhow::{Context, Result, anyhow, bail, ensure};
use redfarm_common::catalogue::Dataset;
use redfarm_common::config::{self, ListOptions, Place, Strings, Upload, fold, text_of};
use redfarm_common::plan::stable_hash;
use serde_json::{Map, Value};
use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;

/// Columns that hold the prompt, likeliest first.
const PROMPT_COLUMNS: &[&str] = &[
    "intent",
    "intents",
    "prompt",
    "prompts",
    "question",
    "query",
    "goal",
    "behavior",
    "text",
    "input",
    "content",
    "instruction",
    "message",
];
/// Keys under which a JSON or YAML file keeps its rows.
const LIST_KEYS: &[&str] = &["intent", "intents", "prompts", "data", "examples", "rows"];
/// Larger messages would not fit a call to the coordinator.
const MOST_GOAL_BYTES: usize = 1 << 20;

/// Takes the messages of one goal: one, or a sequence.
type Take<'a> = &'a mut dyn FnMut(Vec<String>) -> Result<()>;

#[derive(Clone)]
pub struct List {
    path: PathBuf,
    options: ListOptions,
    dataset: Dataset,
    seed: u64,
    /// What `scan` found, before sampling.
    whole: GoalCount,
    /// Which prompts, counted from 0, repeat an earlier one. With these a run need not hold every prompt's hash.
    repeats: Vec<u64>,
}

/// Counts and hashes goals.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct GoalCount {
    pub goals: u64,
    longest: u32,
    hash: u64,
}

impl GoalCount {
    pub fn add(&mut self, hash: u64, messages: usize) {
        self.goals += 1;
        self.longest = self.longest.max(messages as u32);
        self.hash = (self.hash.rotate_left(5) ^ hash).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    }

    pub fn upload(&self, key: u32) -> Upload {
        let sequence = if self.longest > 1 { self.longest } else { 0 };
        Upload { key, goals: self.goals, sequence, digest: format!("{:016x}", self.hash) }
    }
}

/// A list's single messages and its sequences are two uploads.
pub fn upload_key(list: u32, sequence: bool) -> u32 {
    2 * list + u32::from(sequence)
}

impl List {
    pub fn new(path: PathBuf, options: ListOptions, dataset: Dataset, seed: u64) -> Self {
        Self { path, options, dataset, seed, whole: GoalCount::default(), repeats: Vec::new() }
    }

    /// Adds the list's uploads, and returns what the user should know of how it was read.
    pub fn scan(&mut self, index: u32, uploads: &mut Vec<Upload>) -> Result<Vec<String>> {
        let mut tallies = [GoalCount::default(); 2];
        let tally = |tallies: &mut [GoalCount; 2], messages: Vec<String>| {
            tallies[usize::from(messages.len() > 1)].add(stable_hash(&messages), messages.len());
            Ok(())
        };
        let (mut seen, mut repeats) = (HashSet::new(), Vec::new());
        let mut is_repeat = |number, hash| {
            let is_repeat = !seen.insert(hash);
            if is_repeat {
                repeats.push(number);
            }
            is_repeat
        };
        let (whole, notes) = self.read(&mut is_repeat, &mut |messages| tally(&mut tallies, messages))?;
        ensure!(whole.goals > 0, "{}: no prompts found", self.path.display());
        self.whole = whole;
        self.repeats = repeats;
        if self.options.sample.is_some_and(|sample| sample < whole.goals) {
            tallies = Default::default();
            self.stream(&mut |messages| tally(&mut tallies, messages))?;
        }
        let kinds = [false, true].into_iter().zip(tallies).filter(|(_, tally)| tally.goals > 0);
        uploads.extend(kinds.map(|(sequence, tally)| tally.upload(upload_key(index, sequence))));
        Ok(notes)
    }

    /// Hands over the sample, in the file's order. Each row is drawn with the chance that leaves the sample exact.
    pub fn stream(&self, take: Take) -> Result<()> {
        let mut random = fastrand::Rng::with_seed(self.seed);
        let (mut left, mut wanted) = (self.whole.goals, self.options.sample.unwrap_or(u64::MAX));
        let mut is_repeat = |number, _| self.repeats.binary_search(&number).is_ok();
        let (whole, _) = self.read(&mut is_repeat, &mut |messages| {
            if left > 0 && random.u64(..left) < wanted {
                wanted -= 1;
                take(messages)?;
            }
            left = left.saturating_sub(1);
            Ok(())
        })?;
        ensure!(whole == self.whole, "{} changed while it was being read", self.path.display());
        Ok(())
    }

    /// Hands over each prompt that passes the filters, once. `is_repeat` gets each one's number and hash.
    fn read(&self, is_repeat: &mut dyn FnMut(u64, u64) -> bool, take: Take) -> Result<(GoalCount, Vec<String>)> {
        let (mut whole, mut column) = (GoalCount::default(), None);
        let extension = text::extension(&self.path);
        let (mut notes, mut repeated, mut empty) = (Vec::new(), 0, 0);
        let mut take_row = |row: Value| {
            let cell = match &row {
                Value::Object(row) if !self.keeps(row)? => return Ok(()),
                Value::Object(row) => {
                    let column = match &column {
                        Some(column) => column,
                        None => column.insert(self.choose_column(row, &mut notes)?),
                    };
                    cell(row, column).with_context(|| format!("no `{column}`"))?
                }
                _ if !self.options.r#where.is_empty() => bail!("it has no columns to filter by"),
                cell => cell,
            };
            let Strings(mut messages) = config::parse(cell, &Place::default())?;
            messages.iter_mut().for_each(|message| tidy(message, &extension));
            messages.retain(|message| !message.trim().is_empty());
            ensure!(messages.iter().map(String::len).sum::<usize>() <= MOST_GOAL_BYTES, "a prompt of over 1 MiB");
            let hash = stable_hash(&messages);
            if messages.is_empty() {
                empty += 1;
            } else if !is_repeat(whole.goals + repeated, hash) {
                whole.add(hash, messages.len());
                take(messages)?;
            } else {
                repeated += 1;
            }
            Ok(())
        };
        let of_format = self.rows(&mut take_row).with_context(|| self.path.display().to_string())?;
        notes.extend(of_format);
        let left_out = [(repeated, "repeated prompts"), (empty, "rows with no prompt")];
        notes.extend(
            left_out.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{what} left out: {count}")),
        );
        Ok((whole, notes))
    }

    fn column_names(&self) -> Vec<&str> {
        match &self.options.column {
            Some(column) => vec![column],
            None => [self.dataset.column.as_str()]
                .iter()
                .chain(PROMPT_COLUMNS)
                .copied()
                .filter(|name| !name.is_empty())
                .collect(),
        }
    }

    fn choose_column(&self, row: &Map<String, Value>, notes: &mut Vec<String>) -> Result<String> {
        if let Some(name) = self.column_names().into_iter().find(|name| cell(row, name).is_some()) {
            return Ok(name.into());
        }
        if let Some(column) = &self.options.column {
            return Err(unknown_column(column, row));
        }
        let has_words = |value: &Value| text_of(value).trim().contains(' ');
        let guess = row.iter().find(|(_, value)| row.len() == 1 || has_words(value));
        let (name, _) = guess.with_context(|| {
            format!("no prompt is found in it; add one, or set `column` to one of {}", columns(row))
        })?;
        if self.options.header != Some(false) || row.len() > 1 {
            notes.push(format!(
                "prompts are read from the column `{name}`; set `column`, or `header: false` if that is a prompt"
            ));
        }
        Ok(name.clone())
    }

    /// A data set's own filters apply only to a copy that has their columns.
    fn keeps(&self, row: &Map<String, Value>) -> Result<bool> {
        let own = self
            .dataset
            .r#where
            .iter()
            .filter(|(column, _)| cell(row, column).is_some() && !self.options.r#where.contains_key(*column));
        for (column, wanted) in self.options.r#where.iter().chain(own) {
            let found = cell(row, column).ok_or_else(|| unknown_column(column, row))?;
            if !wanted.iter().any(|wanted| holds(found, &fold(wanted))) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn rows(&self, take: &mut dyn FnMut(Value) -> Result<()>) -> Result<Vec<String>> {
        ensure!(self.path.metadata()?.len() > 0, "the file is empty");
        let encoding = self.options.encoding.as_deref();
        let table = table::Table { path: &self.path, options: &self.options, names: self.column_names() };
        match &*text::extension(&self.path) {
            "csv" => table.delimited(b',', take),
            "tsv" | "tab" => table.delimited(b'\t', take),
            "xlsx" | "xlsm" | "xls" | "ods" => table.sheet(take),
            "jsonl" | "ndjson" => {
                self.lines(&mut |line| take(json::parse_line(line)?))?;
                Ok(Vec::new())
            }
            "json" | "yaml" | "yml" => {
                let mut number = 0;
                let mut take = |item| {
                    number += 1;
                    take(item).with_context(|| format!("item {number}"))
                };
                let (rest, found) = structured::stream(&self.path, encoding, LIST_KEYS, &mut take)?;
                if found || rest.is_empty() {
                    return Ok(Vec::new());
                }
                let is_one_row = self.column_names().iter().any(|name| cell(&rest, name).is_some_and(Value::is_string));
                let lists = rest.iter().filter_map(|(key, value)| Some((key, value.as_array()?)));
                match lists.max_by_key(|(_, items)| items.len()) {
                    Some((key, items)) if !is_one_row => {
                        items.iter().cloned().try_for_each(take)?;
                        Ok(vec![format!("prompts are read from the list `{key}`")])
                    }
                    _ => take(rest.into()).map(|()| Vec::new()),
                }
            }
            "txt" | "text" | "md" | "" => {
                let mut comments = 0;
                self.lines(&mut |line| {
                    let is_comment = line.starts_with("# ") || line.starts_with("// ");
                    comments += u64::from(is_comment);
                    if is_comment { Ok(()) } else { take(line.into()) }
                })?;
                Ok(Vec::from_iter((comments > 0).then(|| format!("comment lines left out: {comments}"))))
            }
            other => bail!("a `.{other}` file is not read; save it as CSV, TSV, JSON, JSONL, YAML, text or xlsx"),
        }
    }

    /// Hands over each line that is not blank.
    fn lines(&self, take: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
        let mut reader = BufReader::new(text::open(&self.path, self.options.encoding.as_deref())?);
        let mut line = Vec::new();
        for number in 1.. {
            line.clear();
            if reader.by_ref().take(text::MOST_BYTES).read_until(b'\n', &mut line)? == 0 {
                break;
            }
            let mut take_line = || {
                ensure!((line.len() as u64) < text::MOST_BYTES, "it is over 16 MiB");
                text::decoded(&line)?
                    .split('\r')
                    .map(str::trim)
                    .filter(|line| !line.is_empty())
                    .try_for_each(&mut *take)
            };
            take_line().with_context(|| format!("line {number}"))?;
        }
        Ok(())
    }
}

/// JSON and YAML say exactly where a text starts and ends and what it holds. In lines and cells, the space around it
/// and the kind of line ending are the editor's doing.
fn tidy(message: &mut String, extension: &str) {
    match extension {
        "json" | "jsonl" | "ndjson" => {}
        // A block such as `|` ends with one.
        "yaml" | "yml" if message.ends_with('\n') && !message.ends_with("\r\n") => {
            message.pop();
        }
        "yaml" | "yml" => {}
        _ if is_code_fence(message.trim()) => message.clear(),
        _ => *message = message.trim().replace("\r\n", "\n"),
    }
}

/// What is left of a list that was pasted from Markdown.
fn is_code_fence(line: &str) -> bool {
    line.strip_prefix("```").is_some_and(|language| language.chars().all(|letter| letter.is_ascii_lowercase()))
}

fn cell<'a>(row: &'a Map<String, Value>, column: &str) -> Option<&'a Value> {
    row.get(column).or_else(|| row.iter().find(|(name, _)| table::same_name(name, column)).map(|(_, value)| value))
}

fn columns(row: &Map<String, Value>) -> String {
    row.keys().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

fn unknown_column(column: &str, row: &Map<String, Value>) -> anyhow::Error {
    anyhow!("no column `{column}` among {}", columns(row))
}

/// Whether the cell is `wanted`, lists it, or is a map of flags in which it is set.
fn holds(cell: &Value, wanted: &str) -> bool {
    match cell {
        Value::Array(items) => items.iter().any(|item| holds(item, wanted)),
        Value::Object(flags) => flags.iter().any(|(name, set)| fold(&text_of(set)) == "true" && fold(name) == wanted),
        cell => fold(&text_of(cell)) == wanted,
    }
}
