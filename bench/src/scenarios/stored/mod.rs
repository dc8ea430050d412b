//! The commands and pages that act on a stored run.

mod exports;
mod lifecycle;
mod pages;

use anyhow::{Context, Result, ensure};

use self::exports::{Contents, FORMATS, file_name};
use crate::{
    Options,
    process::free_address,
    scan::Scan,
    table::{Goal, Grid, Table},
};

const SIZES: [u32; 2] = [1000, 100_000];

pub fn run(options: &Options) -> Result<()> {
    let places = [Some(("local", 0)), (options.workers > 0).then_some(("over gRPC", options.workers))];
    let (mut headings, mut columns) = (Vec::new(), Vec::new());
    for cases in SIZES.map(|cases| lifecycle::possible_size(options.scaled(cases))) {
        for (place, workers) in places.into_iter().flatten() {
            let heading = format!("{cases} cases, {place}");
            columns.push(lifecycle::measure(options, cases, workers).with_context(|| heading.clone())?);
            headings.push(heading);
        }
    }
    let title = format!("A stored run of many plugins, strategies and conversations: `-j {}`", options.concurrency);
    let note = "Time; CPU, with the farm's to the nearest 10 ms a process; and the command's own peak memory.";
    let mut grid = Grid::start(title, note, "work", headings);
    for (index, (row, _)) in columns[0].iter().enumerate() {
        grid.row(row, columns.iter().map(|column| Ok(column[index].1.clone())));
    }
    grid.finish()
}

/// Judges each export and page of the run that the scan stored in one process.
pub fn against_goals(table: &Table, scan: &Scan) -> Result<()> {
    let export = |format| scan.command(&["report", "-o", &file_name(format)], 0);
    let costs = FORMATS.into_iter().map(export).collect::<Result<Vec<_>>>()?;
    let (contents, cases) = (Contents::read(scan, &file_name("jsonl"))?, scan.work.script.cases);
    ensure!(contents.cases == cases, "the run holds {} cases, not {cases}", contents.cases);
    for (format, cost) in FORMATS.into_iter().zip(costs) {
        let (kilobytes, seconds) = (contents.check_export(scan, format)? / 1000, cost.elapsed.as_secs_f64());
        let work = format!("`.{format}` of {cases} cases: {kilobytes} kB in {seconds:.2} s");
        table.goal(work, Goal::Under(150.0), cost.megabytes(), " MB");
    }

    let address = free_address()?;
    let view = pages::start_view(scan, address)?;
    for (page, time) in pages::time_each(scan, address, &contents, &contents.run)? {
        let (work, milliseconds) = (format!("`view`: {page}"), time.as_secs_f64() * 1e3);
        if page == pages::SEARCH {
            table.figure(work, format!("{milliseconds:.0} ms"));
        } else {
            table.goal(work, Goal::Under(300.0), milliseconds, " ms");
        }
    }
    table.figure("`view`: peak memory", format!("{:.1} MB", view.stop()?.1.megabytes()));
    Ok(())
}
