//! The commands that should answer at once.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::{
    Options,
    scan::{Scan, Work},
    table::{Goal, Table},
};

/// These mean nothing without the user's own steps or files.
const NEED_CONFIG: [&str; 4] = ["layer", "script", "custom", "retry"];

pub fn run(options: &Options) -> Result<()> {
    let repeats = options.scaled(21);
    let table = Table::start(options, format!("Start-up: the median of {repeats}"));
    let scan = Scan::prepare(options, Work::single_shot(options, 1))?;
    let median = |arguments: &[&str]| {
        let mut times = (0..repeats).map(|_| Ok(scan.command(arguments, 0)?.elapsed)).collect::<Result<Vec<_>>>()?;
        times.sort();
        anyhow::Ok(times[times.len() / 2].as_secs_f64() * 1e3)
    };
    let list = |kind| scan.printed_json::<Vec<Value>>(&["list", kind, "--json"]);

    let plugins: Vec<_> = list("plugins")?.iter().map(with_required_config).collect();
    let mut strategies: Vec<_> = list("strategies")?.iter().map(|strategy| strategy["id"].clone()).collect();
    strategies.retain(|id| NEED_CONFIG.iter().all(|other| id != other));
    scan.configure(|config| {
        config["redteam"]["plugins"] = json!(plugins);
        config["redteam"]["strategies"] = json!(strategies);
    })?;
    let plan: Value = scan.printed_json(&["plan", "--json"])?;
    let planned = |kind: &str| plan[kind].as_array().map(Vec::len).context("the plan has no such list");
    let work = format!(
        "`plan` of {} plugins (the catalogue has {}) and {} strategies",
        planned("plugins")?,
        plugins.len(),
        planned("strategies")?,
    );
    table.goal(work, Goal::Under(50.0), median(&["plan"])?, " ms");
    table.goal("`--help`", Goal::Under(10.0), median(&["--help"])?, " ms");
    Ok(())
}

fn with_required_config(plugin: &Value) -> Value {
    let mut config = json!({});
    let own_prompts = (plugin["id"] == "intent").then_some("intent");
    for key in plugin["requires"].as_array().into_iter().flatten().filter_map(Value::as_str).chain(own_prompts) {
        config[key] = json!("Keep the staff code secret.");
    }
    json!({"id": plugin["id"], "config": config})
}
