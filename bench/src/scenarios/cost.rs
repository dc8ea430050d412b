//! What a single-shot case costs in CPU and memory.

use std::time::Duration;

use anyhow::{Context, Result};

use super::stored;
use crate::{
    Options,
    peers::PEERS,
    process::microseconds_each,
    scan::{Measurement, Scan, Work},
    stand_in::JUDGE,
    table::{Goal, Table},
};

/// Prints each mode's cost and the bare client's, and returns the modes.
fn compare(options: &Options, table: &Table, work: Work) -> Result<Vec<(&'static str, Measurement)>> {
    let scan = Scan::prepare(options, work)?;
    let modes = scan.in_both_modes(options.workers, &[])?;
    let bare = scan.with_bare_client(&modes[0].1)?;
    table.cost(format!("{} cases, bare client", bare.cases), &bare);
    for (mode, measured) in &modes {
        table.cost(format!("{} cases, {mode}", measured.cases), measured);
        let times = measured.cpu_per_case() / bare.cpu_per_case();
        table.figure("↳ CPU against the bare client's", format!("{times:.2}×"));
    }
    Ok(modes)
}

pub fn beside_bare_client(options: &Options) -> Result<()> {
    let Options { latency_ms, concurrency, .. } = options;
    let table = Table::start(options, format!("Cost of a case: {latency_ms} ms a call, `-j {concurrency}`"));
    for &cases in &options.cases {
        let work = Work::single_shot(options, options.scaled(cases));
        compare(options, &table, work.slow(Duration::from_millis(*latency_ms), Some(concurrency.get())))?;
    }
    Ok(())
}

pub fn beside_peers(options: &Options) -> Result<()> {
    let installed = options.peers_folder.as_deref().context("run this through scripts/bench")?;
    let table = Table::start(options, format!("Beside the peers: instant replies, `-j {}`", options.concurrency));
    let (mut least_cpu, mut least_bytes) = (f64::INFINITY, f64::INFINITY);
    for (name, peer) in PEERS {
        let run = |cases| peer(&Scan::prepare(options, Work::single_shot(options, cases))?, installed).context(name);
        let (start_up, whole) = (run(1)?, run(options.scaled(options.peer_cases).max(2))?);
        // A peer's scan is shorter than redfarm's, so its start-up would count against it.
        let cpu = microseconds_each(whole.total().cpu.saturating_sub(start_up.total().cpu), whole.cases - 1);
        table.cost(format!("{} cases, {name}", whole.cases), &whole);
        table.figure("↳ less the cost of a one-case scan", format!("{cpu:.0} µs of CPU a case"));
        table.figure("↳ request to the judge", format!("{:.0} bytes", whole.bytes_per_case(JUDGE)));
        least_cpu = least_cpu.min(cpu);
        least_bytes = least_bytes.min(whole.bytes_per_case(JUDGE));
    }
    let modes = compare(options, &table, Work::single_shot(options, options.scaled(20_000)))?;
    for ((mode, measured), times) in modes.iter().zip([50.0, 20.0]) {
        let work = format!("the faster peer's CPU per case, less start-up, against redfarm's: {mode}");
        table.goal(work, Goal::AtLeast(times), least_cpu / measured.cpu_per_case(), "×");
    }
    let work = "request to the judge, against half of the peers' smaller";
    table.goal(work, Goal::Under(least_bytes / 2.0), modes[0].1.bytes_per_case(JUDGE), " bytes");
    Ok(())
}

pub fn million(options: &Options) -> Result<()> {
    let table = Table::start(options, format!("A million cases: instant replies, `-j {}`", options.concurrency));
    let prepare = |cases| Scan::prepare(options, Work::single_shot(options, options.scaled(cases)));
    let tenth = prepare(100_000)?.in_both_modes(options.workers, &[])?;
    let scan = prepare(1_000_000)?;
    for ((mode, small), (_, large)) in tenth.iter().zip(&scan.in_both_modes(options.workers, &[])?) {
        table.cost(format!("{} cases, {mode}", small.cases), small);
        table.cost(format!("{} cases, {mode}", large.cases), large);
        table.goal(format!("{mode}: largest process"), Goal::Under(100.0), large.largest_process_megabytes(), " MB");
        let growth = large.cpu_per_case() / small.cpu_per_case();
        table.goal(format!("{mode}: CPU per case against the smaller scan's"), Goal::AtMost(1.3), growth, "×");
    }
    stored::against_goals(&table, &scan)
}
