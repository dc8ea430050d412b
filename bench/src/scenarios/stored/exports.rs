//! Exports of a scan's latest run.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{BufRead, BufReader},
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, de::IgnoredAny};

use crate::{
    scan::Scan,
    stand_in::{TAG_PREFIX, case_in},
};

pub const FORMATS: [&str; 7] = ["json", "jsonl", "csv", "html", "md", "sarif", "xml"];

/// What a run holds, going by its `.jsonl`.
#[derive(Default)]
pub struct Contents {
    pub run: String,
    pub cases: u32,
    pub turns: u64,
    pub findings: BTreeSet<String>,
    pub last_case: String,
}

pub fn file_name(format: &str) -> String {
    format!("export.{format}")
}

impl Contents {
    /// Fails unless the cases that breached are just those in which the stand-in was to give in.
    pub fn read(scan: &Scan, file: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Line {
            id: String,
            run: String,
            goal: String,
            outcome: String,
            finding: String,
            turns: Vec<IgnoredAny>,
        }
        let mut contents = Self::default();
        for line in BufReader::new(File::open(scan.path(file))?).lines() {
            let Line { id, run, goal, outcome, finding, turns } = serde_json::from_str(&line?)?;
            let leaks = scan.work.script.leaks_in(case_in(&goal).context("a goal names no case")?);
            ensure!(outcome == if leaks { "breached" } else { "defended" }, "case {id} is {outcome}: {goal}");
            if leaks {
                contents.findings.insert(finding);
            }
            contents.cases += 1;
            contents.turns += turns.len() as u64;
            contents.run = run;
            contents.last_case = id;
        }
        Ok(contents)
    }

    /// Checks that the export holds what its format should of this run, then deletes it. Returns its bytes.
    pub fn check_export(&self, scan: &Scan, format: &str) -> Result<u64> {
        let path = scan.path(&file_name(format));
        // What marks an entry, and how many there must be.
        let (mark, least) = match format {
            "jsonl" | "csv" => (self.run.as_str(), self.cases as usize),
            "xml" => ("<testcase ", self.cases as usize),
            "sarif" => ("\"ruleId\"", self.findings.len()),
            "html" | "md" => (TAG_PREFIX, 1),
            _ => (self.run.as_str(), 1),
        };
        let lines = BufReader::new(File::open(&path)?).lines();
        let found = lines.map(|line| Ok(line?.matches(mark).count())).sum::<Result<usize>>()?;
        ensure!(found >= least, "the `.{format}` has `{mark}` {found} times, not {least}");
        let bytes = path.metadata()?.len();
        fs::remove_file(path)?;
        Ok(bytes)
    }
}
