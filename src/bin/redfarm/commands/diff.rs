//! Compares the findings of two runs.

use crate::connect::Address;
use crate::exit::Exit;
use crate::output::has_colour;
use crate::print;
use anyhow::Result;
use redfarm::{Diff, Service, Sighting, load};
use std::io::Write;
use std::path::Path;

/// Of each kind, after a run's summary.
const MOST_AFTER_A_RUN: usize = 5;

#[derive(clap::Args)]
pub struct Arguments {
    /// The earlier run: its id, or a .jsonl file
    #[arg(value_name = "A")]
    before: String,
    /// The later run, likewise
    #[arg(value_name = "B")]
    after: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    address: Address,
}

/// `name` is a file unless it could be a run's id.
async fn read(name: &str, address: &Address, mut take: impl FnMut(Sighting)) -> Result<()> {
    if name.contains(['.', '/']) {
        let mut tie = load::tying_to_stored_runs();
        return load::results(Path::new(name))?.try_for_each(|line| line.map(&mut tie).map(&mut take));
    }
    address.connect().await?.each_result(name, false, take).await
}

pub async fn print(Arguments { before, after, json, address }: Arguments) -> Result<Exit> {
    let mut diff = Diff::default();
    read(&before, &address, |case| diff.before(case)).await?;
    read(&after, &address, |case| diff.after(case)).await?;
    if json {
        diff.write_json(&mut print::stdout())?;
    } else {
        diff.write_text(has_colour(), usize::MAX, &mut print::stdout())?;
    }
    Ok(if diff.has_new_or_worse() { Exit::Breach } else { Exit::Clean })
}

/// Says what became of a baseline's findings in the run that was given it.
pub async fn against_baseline(service: &Service, run: &str, redact: bool, mut diff: Diff) -> Result<()> {
    if redact {
        diff.redact();
    }
    service.each_result(run, redact, |case| diff.after(case)).await?;
    let mut out = print::stdout();
    writeln!(out, "\nFindings, against the baseline:")?;
    diff.write_text(has_colour(), MOST_AFTER_A_RUN, &mut out)?;
    if diff.has_namesakes() {
        eprintln!(
            "note: the baseline has some of the new findings on a target with another address or request. If both are \
             one application, give it a `label` and write the baseline anew"
        );
    }
    Ok(())
}
