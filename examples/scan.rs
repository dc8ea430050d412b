//! Scans the built-in practice application on loopback, and prints its findings: `cargo run --example scan`.
//!
//! The application is scripted and its secrets are planted, so this needs no key or model.

use anyhow::Result;
use futures::TryStreamExt;
use redfarm::{Overrides, RunEvent, Service, StartOptions, Store, demo, load, require_checked};
use std::io::Write;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    scan(&mut std::io::stdout()).await
}

pub async fn scan(out: &mut impl Write) -> Result<()> {
    let (_, config) = demo::start().await?;
    let loaded = load::load(Some(config.path()), &Overrides::default())?;
    writeln!(out, "The plan expects {} cases.", loaded.plan.counts().cases)?;

    // With `redfarm::environment::store()` instead, `redfarm view` would show the run.
    let home = tempfile::tempdir()?;
    let service = Service::local(Store::open(home.path())?).await?;
    let run = service.start(&loaded, StartOptions::default()).await?;
    let mut events = service.events(&run);
    while let Some(event) = events.try_next().await? {
        match event {
            RunEvent::Warning { check, text } => writeln!(out, "warning: {check:?}: {text:?}")?,
            RunEvent::Progress(progress) => writeln!(out, "{} of {} cases", progress.done, progress.cases)?,
            RunEvent::Ended(ended) => require_checked(&ended)?,
            _ => {}
        }
    }

    for finding in service.findings(&run).await? {
        writeln!(out, "finding {}: {} ({}): {:?}", finding.finding, finding.plugin, finding.severity, finding.goal)?;
    }
    let gate = service.gate(&run, None).await?;
    let passes = !gate.breached && gate.gaps.is_empty();
    Ok(writeln!(out, "The gate {}.", if passes { "passes" } else { "fails" })?)
}
