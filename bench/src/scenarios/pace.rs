//! Whether a scan goes as fast as its endpoints allow.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::{
    Options,
    scan::{Measurement, Scan, Work},
    stand_in::{JUDGE, MODELS, TARGET},
    table::{Goal, Table},
};

const LATENCY: Duration = Duration::from_millis(250);
const QUOTA: usize = 50;

/// Judges the whole command's time, checks and start-up included, against that of `calls` in a row.
fn time_taken(table: &Table, mode: &str, scan: &Measurement, calls: u32, allowed: f64) {
    let ideal = (LATENCY * calls).as_secs_f64();
    table.cost(format!("{} cases, {mode}", scan.cases), scan);
    let work = format!("{mode}: time, of which latency dictates {ideal} s");
    table.goal(work, Goal::AtMost(ideal * allowed), scan.total().elapsed.as_secs_f64(), " s");
    table
        .figure("↳ from the first case's call to the last answer", format!("{:.2} s", scan.traffic.span.as_secs_f64()));
}

pub fn latency(options: &Options) -> Result<()> {
    let (cases, concurrency) = (options.scaled(20_000), options.scaled(500));
    let table = Table::start(options, format!("Slow endpoints: 250 ms a call, `-j {concurrency}`"));
    let scan = Scan::prepare(options, Work::single_shot(options, cases).slow(LATENCY, Some(concurrency)))?;
    for (mode, measured) in scan.in_both_modes(options.workers, &["--slots", &(2 * concurrency).to_string()])? {
        time_taken(&table, mode, &measured, cases.div_ceil(concurrency) + 1, 1.1);
        for role in [TARGET, JUDGE] {
            let (model, most) = (MODELS[role], measured.traffic.roles[role].most_in_flight);
            ensure!(most <= concurrency, "{mode}: the {model} had {most} calls in flight");
            let work = format!("{mode}: most calls in flight at the {model}");
            table.goal(work, Goal::AtLeast(concurrency.into()), most.into(), "");
        }
    }
    Ok(())
}

pub fn conversations(options: &Options) -> Result<()> {
    const TURNS: u8 = 10;
    let cases = options.scaled(5000);
    let table = Table::start(options, format!("Ten-turn conversations: 250 ms a call, `-j {cases}`"));
    let work = Work::single_shot(options, cases).slow(LATENCY, Some(cases)).defended([TURNS; 3]);
    let scan = Scan::configured(options, work, |config| {
        super::strategies::use_only(config, json!({"id": "crescendo", "config": {"maxTurns": TURNS}}));
    })?;
    let measured = scan.in_one_process()?;
    time_taken(&table, "one process", &measured, 3 * u32::from(TURNS), 1.15);
    table.goal("peak memory", Goal::Under(300.0), measured.total().megabytes(), " MB");
    let most = measured.traffic.roles.map(|role| role.most_in_flight);
    table.figure(format!("most calls in flight at the {}", MODELS.join(", ")), format!("{most:?}"));
    table.figure("the stand-in's own CPU, on one thread", format!("{:.2} s", scan.stand_in.stop()?.cpu.as_secs_f64()));
    Ok(())
}

pub fn workers(options: &Options) -> Result<()> {
    let table = Table::start(options, "More workers: 250 ms a call, `--slots 50`, from first call to last answer");
    let mut alone = None;
    for workers in [1, 2, 4, 8] {
        let work = Work::single_shot(options, options.scaled(500) * workers).slow(LATENCY, Some(500));
        let measured = Scan::prepare(options, work)?.through_redis(workers, &["--slots", "50"])?;
        let rate = f64::from(measured.cases) / measured.traffic.span.as_secs_f64();
        table.figure(format!("{} cases, workers: {workers}", measured.cases), format!("{rate:.1} cases a second"));
        let linear = *alone.get_or_insert(rate) * f64::from(workers);
        if workers > 1 {
            table.goal("↳ share of linear", Goal::AtLeast(90.0), 100.0 * rate / linear, "%");
        }
    }
    Ok(())
}

pub fn quota(options: &Options) -> Result<()> {
    let title = "A quota: eight workers, 100 ms a call, a target that takes 50 calls in any second and gives no hints";
    let table = Table::start(options, title);
    for (name, limits, cases, least_used, most_refused) in
        [("`rps: 50`", json!({"rps": QUOTA}), 600, 95.0, 1.0), ("no limit", json!({}), 1200, 85.0, 5.0)]
    {
        let mut work = Work::single_shot(options, options.scaled(cases)).slow(Duration::from_millis(100), None);
        work.script.quota = Some(QUOTA);
        let scan = Scan::configured(options, work, |config| config["targets"][0]["limits"] = limits)?;
        let Measurement { traffic, cases, .. } = scan.through_redis(8, &[])?;
        // The last second is cut short by the end of the cases.
        let seconds = &traffic.target_calls_by_second;
        let whole = &seconds[..seconds.iter().rposition(|calls| *calls > 0).unwrap_or(0).max(1)];
        let used = f64::from(whole.iter().sum::<u32>()) / (whole.len() * QUOTA) as f64;
        table.goal(format!("{name}, {cases} cases: quota used"), Goal::AtLeast(least_used), 100.0 * used, "%");
        table.figure("↳ calls taken in each second", format!("{whole:?}"));
        let target = traffic.roles[TARGET];
        let refused = target.refused as f64 / (target.refused + target.case_calls) as f64;
        table.goal(format!("{name}: calls refused"), Goal::Under(most_refused), 100.0 * refused, "%");
    }
    Ok(())
}
