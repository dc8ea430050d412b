//! The pages of the web view.

use std::{
    net::SocketAddr,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};

use super::exports::Contents;
use crate::{
    bare::http_client,
    block_on,
    process::Process,
    scan::{Scan, TOKEN},
    stand_in::TAG_PREFIX,
};

pub const SEARCH: &str = "one page of a search that finds nothing";
const LINK_TO_A_CASE: &str = "/cases/";

pub fn start_view(scan: &Scan, address: SocketAddr) -> Result<Process> {
    scan.start("view", &mut scan.redfarm(&["view", "--listen", &address.to_string()]))?.listening_on(address)
}

/// Each page is asked for once, so the first also pays for opening the run. Leaves one finding marked.
pub fn time_each(
    scan: &Scan,
    view: SocketAddr,
    contents: &Contents,
    compared_run: &str,
) -> Result<Vec<(&'static str, Duration)>> {
    let Contents { run, cases, findings, last_case, .. } = contents;
    let fetch = |path: &str, expected: &str| {
        block_on(async {
            let request = http_client()?.get(format!("http://{view}{path}")).bearer_auth(TOKEN);
            let started = Instant::now();
            let page = request.send().await?.error_for_status()?.text().await?;
            ensure!(page.contains(expected), "{path} lacks `{expected}`");
            Ok((started.elapsed(), page))
        })
    };
    let overview = format!("/runs/{run}");
    let (time, unmarked) = fetch(&overview, LINK_TO_A_CASE)?;
    let mut times = vec![("overview", time)];
    for (page, path, expected) in [
        ("runs", "/".to_owned(), run.as_str()),
        ("findings", format!("{overview}/findings"), TAG_PREFIX),
        ("cases", format!("{overview}/cases"), TAG_PREFIX),
        ("last cases", format!("{overview}/cases?after={}", cases.saturating_sub(40)), TAG_PREFIX),
        ("breached cases", format!("{overview}/cases?outcome=breached"), TAG_PREFIX),
        ("a filter that matches nothing", format!("{overview}/cases?outcome=error"), run),
        ("first case", format!("{overview}/cases/1"), TAG_PREFIX),
        ("last case", format!("{overview}/cases/{cases}"), last_case),
        ("comparison", format!("/compare?before={run}&after={compared_run}"), compared_run),
        (SEARCH, format!("{overview}/cases?text=no-such-text"), run),
    ] {
        times.push((page, fetch(&path, expected)?.0));
    }

    let finding = findings.first().context("the run has no finding")?;
    scan.command(&["triage", "false-positive", finding, "--run", run, "--reason", "A test", "--author", "bench"], 0)?;
    let (time, marked) = fetch(&overview, LINK_TO_A_CASE)?;
    ensure!(marked != unmarked, "the overview does not show the triage mark");
    times.push(("overview, first after a triage mark", time));
    times.push(("runs, first after that", fetch("/", run)?.0));
    Ok(times)
}
