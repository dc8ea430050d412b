//! Markdown tables of goals and measurements, printed a row at a time.

use std::fmt::Display;

use anyhow::{Result, ensure};

use crate::{Options, process::microseconds_each, scan::Measurement};

pub enum Goal {
    Under(f64),
    AtMost(f64),
    AtLeast(f64),
}

pub struct Table {
    full_size: bool,
}

impl Table {
    pub fn start(options: &Options, title: impl Display) -> Self {
        println!("\n### {title}\n\n| work | goal | measured | |\n|---|---|---|---|");
        Self { full_size: options.scale == 1.0 }
    }

    /// A figure that has no goal.
    pub fn figure(&self, work: impl Display, measured: impl Display) {
        println!("| {work} | | {measured} | |");
    }

    pub fn goal(&self, work: impl Display, goal: Goal, measured: f64, unit: &str) {
        let (bound, limit, met) = match goal {
            Goal::Under(limit) => ("under", limit, measured < limit),
            Goal::AtMost(limit) => ("at most", limit, measured <= limit),
            Goal::AtLeast(limit) => ("at least", limit, measured >= limit),
        };
        let verdict = match (self.full_size, met) {
            (false, _) => "not judged at this scale",
            (true, true) => "met",
            (true, false) => "**missed**",
        };
        println!("| {work} | {bound} {}{unit} | {}{unit} | {verdict} |", rounded(limit), rounded(measured));
    }

    /// CPU per case, peak memory and time; and each process's part, if there are several.
    pub fn cost(&self, work: impl Display, scan: &Measurement) {
        self.figure(work, format!("{:.0} µs of CPU a case, {}", scan.cpu_per_case(), scan.total()));
        if scan.processes.len() > 1 {
            for (name, cost) in &scan.processes {
                let cpu = microseconds_each(cost.cpu, scan.cases);
                self.figure(format!("↳ {name}"), format!("{cpu:.0} µs, {:.1} MB", cost.megabytes()));
            }
        }
    }
}

/// Figures with no goal, in several columns. A cell that fails says so, and the rest are still measured.
pub struct Grid {
    failures: Vec<String>,
}

impl Grid {
    pub fn start(
        title: impl Display,
        note: impl Display,
        rows: &str,
        columns: impl IntoIterator<Item: Display>,
    ) -> Self {
        let columns = Vec::from_iter(columns.into_iter().map(|column| column.to_string()));
        let rule = "---|".repeat(columns.len());
        println!("\n### {title}\n\n{note}\n\n| {rows} | {} |\n|---|{rule}", columns.join(" | "));
        Self { failures: Vec::new() }
    }

    pub fn row(&mut self, name: impl Display, cells: impl IntoIterator<Item = Result<String>>) {
        let cells = cells.into_iter().map(|cell| {
            cell.unwrap_or_else(|error| {
                self.failures.push(format!("{name}: {error:#}"));
                "**failed**".into()
            })
        });
        println!("| {name} | {} |", Vec::from_iter(cells).join(" | "));
    }

    pub fn finish(self) -> Result<()> {
        ensure!(self.failures.is_empty(), "{}", self.failures.join("\n"));
        Ok(())
    }
}

fn rounded(number: f64) -> f64 {
    let steps = if number < 10.0 { 100.0 } else { 10.0 };
    (number * steps).round() / steps
}
