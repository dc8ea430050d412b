//! Compares the findings of two runs.

use crate::exit::Exit;
use crate::load;
use crate::output::has_colour;
use crate::print;
use crate::service::{Address, Service};
use anyhow::Result;
use redfarm_coordinator::report::{Diff, SIGHTINGS, Sighting};
use redfarm_proto::RenderRequest;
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
    read_run(&Service::connect(address).await?, name, false, take).await
}

async fn read_run(service: &Service, run: &str, redact: bool, mut take: impl FnMut(Sighting)) -> Result<()> {
    let request =
        RenderRequest { run: run.into(), format: SIGHTINGS.into(), redact: Some(redact), ..RenderRequest::default() };
    let (mut chunks, mut unread) = (service.reports().render(request).await?.into_inner(), Vec::new());
    while let Some(chunk) = chunks.message().await? {
        for piece in chunk.data.split_inclusive(|byte| *byte == b'\n') {
            unread.extend(piece);
            if piece.ends_with(b"\n") {
                take(serde_json::from_slice(&unread)?);
                unread.clear();
            }
        }
    }
    Ok(())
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
    read_run(service, run, redact, |case| diff.after(case)).await?;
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
