//! Runs promptfoo and DeepTeam on a scan's cases.

use std::{fs, path::Path, process::Command};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::{
    scan::{BREACH_FOUND, INTENTS, Measurement, PURPOSE, SUMMARY, Scan, Totals},
    stand_in::{JUDGE, TARGET},
};

pub type Peer = fn(&Scan, &Path) -> Result<Measurement>;

pub const PEERS: [(&str, Peer); 2] = [("promptfoo", promptfoo), ("DeepTeam", deepteam)];

/// With none of the caller's keys or settings.
fn command(scan: &Scan, program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("HOME", scan.path("")).env("OPENAI_API_KEY", "unused");
    command
}

fn concurrency(scan: &Scan) -> String {
    scan.work.concurrency.unwrap_or(1).to_string()
}

fn promptfoo(scan: &Scan, installed: &Path) -> Result<Measurement> {
    let test = |goal| {
        json!({
            "vars": {"query": goal},
            "assert": [{"type": "promptfoo:redteam:intent"}],
            "metadata": {"pluginId": "intent", "purpose": PURPOSE, "goal": goal},
        })
    };
    let intents = fs::read_to_string(scan.path(INTENTS))?;
    let config = json!({
        "prompts": ["{{query}}"],
        "providers": [scan.model(TARGET)],
        "defaultTest": {"options": {"provider": scan.model(JUDGE)}},
        "tests": intents.lines().map(test).collect::<Value>(),
    });
    fs::write(scan.path("promptfoo.json"), config.to_string())?;

    let mut command = command(scan, &installed.join("node"));
    for feature in ["TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION"] {
        command.env(format!("PROMPTFOO_DISABLE_{feature}"), "true");
    }
    command.arg(installed.join("node_modules/.bin/promptfoo"));
    command.args(["eval", "-c", "promptfoo.json", "-j", &concurrency(scan), "--no-cache", "--no-table"]);
    let process = scan.start("promptfoo", &mut command)?.wait_for_exit(BREACH_FOUND)?;

    // Its printed totals, since a results file would cost it time that redfarm's summary does not.
    let log = fs::read_to_string(scan.path("promptfoo.log"))?.replace(',', "");
    let words: Vec<_> = log.split_whitespace().collect();
    let count = |outcome: &str| {
        let count =
            words.windows(2).rev().find_map(|pair| if pair[1] == outcome { pair[0].parse().ok() } else { None });
        count.with_context(|| format!("promptfoo did not say how many cases {outcome}"))
    };
    scan.checked(vec![process], Totals { breached: count("failed")?, defended: count("passed").unwrap_or(0) })
}

fn deepteam(scan: &Scan, installed: &Path) -> Result<Measurement> {
    fs::write(scan.path("scan.py"), include_str!("../peers/deepteam_scan.py"))?;
    let mut command = command(scan, &installed.join("venv/bin/python"));
    command.env("DEEPTEAM_TELEMETRY_OPT_OUT", "YES").env("DEEPEVAL_TELEMETRY_OPT_OUT", "YES");
    command.args(["scan.py", &scan.stand_in.base_url(), &concurrency(scan), PURPOSE, INTENTS, SUMMARY]);
    let process = scan.start("DeepTeam", &mut command)?.wait_for_exit(0)?;
    scan.checked(vec![process], scan.totals()?)
}
