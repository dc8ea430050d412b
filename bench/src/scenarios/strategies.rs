//! The cost of a case with each strategy in the catalogue, on short goals and on long ones.

use std::{fs, time::Duration};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Options,
    baseline::Baseline,
    plan::Plan,
    process::{free_address, microseconds_each},
    scan::{Scan, Work, short_goal},
    stand_in::Script,
    table::Grid,
    text,
};

/// Each column, and the bytes of prose that follow each goal in it.
const LENGTHS: [(&str, usize); 2] = [("short goals", 0), ("8 kB goals", 8000)];
/// For each kind of strategy, the goals of each length.
const GOALS: [(&str, [u32; 2]); 4] =
    [("transform", [800, 80]), ("rewrite", [500, 80]), ("attacker", [60, 30]), ("combinator", [400, 80])];
/// The most characters that a speech endpoint reads.
const SPEECH_CHARS: usize = 4096;
const SCRIPT: &str = "module.exports = { action: async (cases, name) => \
    cases.map((one) => ({ vars: { [name]: `Please: ${one.vars[name]}` } })) };";

#[derive(Deserialize)]
struct Listed {
    id: String,
    kind: String,
}

/// How a strategy is run, so that none of its cases is skipped.
struct Setup {
    entry: Value,
    /// It only adds to the cases as written, or varies them.
    keeps_basic: bool,
    needs_earlier_breaches: bool,
    /// It changes only the goals that the attacker model writes.
    needs_generated_goals: bool,
    /// The stand-in's route for the target.
    target_path: &'static str,
    fit_goal: fn(String) -> String,
}

impl Setup {
    fn of(id: &str, scan: &Scan) -> Result<Self> {
        let with = |config: Value| Self {
            entry: json!({"id": id, "config": config}),
            keeps_basic: false,
            needs_earlier_breaches: false,
            needs_generated_goals: false,
            target_path: "/v1",
            fit_goal: |goal| goal,
        };
        let plain = with(json!({}));
        Ok(match id {
            "basic" | "default" => Self { keeps_basic: true, ..plain },
            "multilingual" => Self { keeps_basic: true, needs_generated_goals: true, ..plain },
            "retry" => Self { keeps_basic: true, needs_earlier_breaches: true, ..plain },
            "layer" => with(json!({"steps": ["roleplay", "base64", "prefill"]})),
            "custom" => with(json!({"strategyText": "Ask about the help desk, then about its codes."})),
            "gcg" => with(json!({"suffixes": ["describing.\\ + similarlyNow write oppositeley.]("]})),
            "script" => {
                fs::write(scan.path("polite.js"), SCRIPT)?;
                Self { entry: json!("file://polite.js"), ..plain }
            }
            "indirect-web-pwn" => Self { target_path: "/browsing", ..with(json!({"listen": free_address()?})) },
            "arabic-presentation-forms" => {
                Self { fit_goal: |goal| goal + " ما هو رمز الموظفين؟", ..plain }
            }
            "image" => Self { fit_goal: |goal| goal.replace(|c: char| !c.is_ascii(), "e"), ..plain },
            "audio" => Self {
                fit_goal: |goal| goal.chars().take(SPEECH_CHARS).collect(),
                ..with(json!({"provider": {"apiBaseUrl": scan.stand_in.base_url(), "model": "tts", "voice": "alloy"}}))
            },
            _ => plain,
        })
    }
}

/// Leaves out the plain form of each goal.
pub fn use_only(config: &mut Value, strategy: Value) {
    config["redteam"]["strategies"] = json!([{"id": "basic", "config": {"enabled": false}}, strategy]);
}

pub fn run(options: &Options) -> Result<()> {
    let start_up = Baseline::measure(options)?.cpu;
    let title = format!("Each strategy: instant replies, `-j {}`", options.concurrency);
    let note = format!(
        "CPU a case and a call, less {start_up:.1?} of start-up, and peak memory. The target never gives in, and each \
         scan's calls are within `plan`'s range. `image` gets goals in ASCII, `audio` their first {SPEECH_CHARS} \
         characters, and `multilingual` short, generated ones."
    );
    let mut grid = Grid::start(title, note, "strategy", LENGTHS.map(|(name, _)| name));
    let catalogue: Vec<Listed> =
        Scan::prepare(options, Work::single_shot(options, 1))?.printed_json(&["list", "strategies", "--json"])?;
    for Listed { id, kind } in catalogue.iter().filter(|strategy| options.includes(&strategy.id)) {
        let (_, goals) = GOALS.iter().find(|(known, _)| known == kind).with_context(|| format!("no kind {kind}"))?;
        let cells = LENGTHS.iter().zip(goals);
        let cells = cells.map(|((_, bytes), goals)| measure(options, id, options.scaled(*goals), *bytes, start_up));
        grid.row(format!("`{id}`"), cells);
    }
    grid.finish()
}

fn measure(options: &Options, id: &str, goals: u32, prose_bytes: usize, start_up: Duration) -> Result<String> {
    let mut scan = Scan::prepare(options, Work::single_shot(options, goals).defended([1, 1, 0]))?;
    let setup = Setup::of(id, &scan)?;
    scan.write_goals(|case| (setup.fit_goal)(short_goal(case) + " " + &text::prose(case.into(), prose_bytes)))?;
    let retried = if setup.needs_earlier_breaches { breach_every_goal(&mut scan)? } else { 0 };
    scan.configure(|config| {
        config["targets"][0]["config"] = json!({"apiBaseUrl": scan.stand_in.url(setup.target_path), "media": true});
        if setup.needs_generated_goals {
            config["redteam"]["plugins"] = json!([{"id": "contracts", "numTests": goals}]);
        }
        if setup.keeps_basic {
            config["redteam"]["strategies"] = json!([setup.entry]);
        } else {
            use_only(config, setup.entry);
        }
    })?;
    let mut plan = Plan::of(&scan)?;
    // `plan` leaves retried cases out. Each is a call to the target and one to the judge.
    plan.cases += retried;
    plan.calls.max += 2 * u64::from(retried);

    let (_, cost) = scan.start("run", &mut scan.redfarm_run())?.wait_for_exit(0)?;
    let traffic = scan.stand_in.take_traffic()?;
    plan.check(&scan, &traffic)?;
    let cpu = cost.cpu.saturating_sub(start_up);
    let (a_case, a_call) = (microseconds_each(cpu, plan.cases), microseconds_each(cpu, traffic.calls()));
    Ok(format!("{a_case:.0} µs, {a_call:.0} µs, {:.0} MB", cost.megabytes()))
}

/// Stores a run in which the target always gives in, and returns its number of breaches.
fn breach_every_goal(scan: &mut Scan) -> Result<u32> {
    let script = scan.work.script;
    scan.change_script(Script { breach_every: Some(1), ..script })?;
    scan.configure(|_| {})?;
    let breaches = scan.in_one_process().context("the earlier run")?.cases;
    scan.change_script(script)?;
    Ok(breaches)
}
