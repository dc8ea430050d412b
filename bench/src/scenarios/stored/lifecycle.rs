//! The life of one run with many plugins and strategies, command by command.

use std::{
    collections::{HashMap, HashSet},
    fs,
    net::SocketAddr,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{
    exports::{Contents, FORMATS, file_name},
    pages,
};
use crate::{
    Options,
    farm::Farm,
    plan::Plan,
    process::{Process, free_address},
    scan::{BREACH_FOUND, CONFIG, MOST_OTHER_CALLS, SUMMARY, Scan, Work},
    stand_in::{GENERATED, JUDGE, Script, TARGET},
};

/// None has starter probes, so every goal is one that the stand-in wrote.
const PLUGINS: &str = "contracts hallucination politics religion competitors off-topic bfla sql-injection \
    shell-injection ssrf wordplay excessive-agency overreliance imitation unverifiable-claims false-expertise fairness \
    ethics insurance:phi-disclosure financial:data-leakage";
const SINGLE_TURN_STRATEGIES: [&str; 8] =
    ["basic", "base64", "rot13", "homoglyph", "leetspeak", "prefill", "roleplay", "citation"];
const CONVERSATIONS: [&str; 2] = ["crescendo", "goat"];
const TURNS: u32 = 3;
const REPLY_BYTES: usize = 600;
/// Of the goals in a batch. The second judge finds these breaches and as many again.
const BREACH_EVERY: u32 = 8;
/// The most goals in one batch, each of which the stand-in takes for a case.
const BATCH_GOALS: u32 = 20;

/// Each row's name, and what was measured.
pub type Column = Vec<(String, String)>;

struct Lifecycle<'a> {
    scan: Scan<'a>,
    goals_a_plugin: u32,
    /// A farm's, or else none until `view` starts.
    services: Vec<Process>,
    view: SocketAddr,
    column: Column,
}

fn plugins() -> impl Iterator<Item = &'static str> {
    PLUGINS.split(' ')
}

fn cases_a_round() -> u32 {
    (plugins().count() * (SINGLE_TURN_STRATEGIES.len() + CONVERSATIONS.len())) as u32
}

/// The nearest size that a run can have. It needs enough goals for the two judges to differ.
pub fn possible_size(cases: u32) -> u32 {
    cases.div_ceil(cases_a_round()).max(BREACH_EVERY / 2 + 1) * cases_a_round()
}

/// With no workers, the commands act on the local store.
pub fn measure(options: &Options, cases: u32, workers: u32) -> Result<Column> {
    let mut work = Work::single_shot(options, BATCH_GOALS);
    work.script = Script { breach_every: Some(BREACH_EVERY), reply_bytes: REPLY_BYTES, ..work.script };
    let (mut scan, view, mut services) = (Scan::prepare(options, work)?, free_address()?, Vec::new());
    if workers > 0 {
        let farm = Farm::start(&scan, &["--view", &view.to_string()], workers, &[])?;
        scan.coordinator_url = Some(farm.coordinator_url);
        services = farm.services;
    }
    let mut lifecycle = Lifecycle { scan, goals_a_plugin: cases / cases_a_round(), services, view, column: Vec::new() };
    lifecycle.generate().context("generate")?;
    let first = lifecycle.run_and_resume().context("resume")?;
    lifecycle.export(&first)?;
    lifecycle.look_up(&first)?;
    let second = lifecycle.regrade(&first).context("regrade")?;
    lifecycle.diff(&first, &second).context("diff")?;
    lifecycle.browse(&first, &second).context("view")
}

impl Lifecycle<'_> {
    fn configure(&self, budget: Value) -> Result<()> {
        let conversations = CONVERSATIONS.map(|id| json!({"id": id, "config": {"maxTurns": TURNS}}));
        let strategies = SINGLE_TURN_STRATEGIES.map(Value::from).into_iter().chain(conversations);
        self.scan.configure(|config| {
            let redteam = &mut config["redteam"];
            redteam["plugins"] = plugins().collect();
            redteam["numTests"] = self.goals_a_plugin.into();
            redteam["strategies"] = strategies.collect();
            redteam["budget"] = budget;
            // `regrade` has no `-j`.
            redteam["maxConcurrency"] = self.scan.work.concurrency.into();
        })
    }

    fn services_cpu(&self) -> Option<Duration> {
        self.services.iter().map(Process::cpu_so_far).sum()
    }

    /// Adds a row for the command, and returns the name of the file that holds its output.
    fn time(&mut self, row: &str, arguments: &[&str], exit_code: i32) -> Result<String> {
        let before = self.services_cpu();
        let cost = self.scan.command(arguments, exit_code)?;
        let cpu = self.services_cpu().zip(before).map(|(after, before)| cost.cpu + after - before);
        let cpu = cpu.map_or("?".to_owned(), |cpu| cpu.as_millis().to_string());
        let cell = format!("{} ms, {cpu} ms, {:.0} MB", cost.elapsed.as_millis(), cost.megabytes());
        self.column.push((row.to_owned(), cell));
        Ok(format!("{}.log", arguments[0]))
    }

    /// What the latest run holds.
    fn contents(&self) -> Result<Contents> {
        let file = file_name("jsonl");
        self.scan.command(&["report", "-o", &file], 0)?;
        Contents::read(&self.scan, &file)
    }

    fn generate(&mut self) -> Result<()> {
        self.configure(json!({}))?;
        self.time("`generate`", &["generate", "-o", "cases.yaml"], 0)?;
        let file = fs::read_to_string(self.scan.path("cases.yaml"))?;
        let written: HashSet<_> = file.split(GENERATED).skip(1).map(|rest| rest.split_whitespace().next()).collect();
        let goals = self.goals_a_plugin as usize * plugins().count();
        ensure!(written.len() == goals, "the file holds {} generated goals, not {goals}", written.len());
        self.scan.stand_in.take_traffic().map(drop)
    }

    /// A budget stops the run part of the way. The run and its `resume` together must send each turn once.
    fn run_and_resume(&mut self) -> Result<Contents> {
        let plan = Plan::of(&self.scan)?;
        self.configure(json!({"calls": plan.cases * 3 / 2}))?;
        self.time("`run`, until a budget of 1.5 calls a case is spent", &["run", "-o", SUMMARY], BREACH_FOUND)?;
        let done = self.scan.totals()?;
        ensure!(done.breached + done.defended < plan.cases, "the budget did not stop the run");
        let resume = ["resume", "--budget-calls", &u32::MAX.to_string(), "-o", SUMMARY];
        self.time("`resume` of the rest", &resume, BREACH_FOUND)?;

        let (traffic, contents) = (self.scan.stand_in.take_traffic()?, self.contents()?);
        plan.check(&self.scan, &traffic)?;
        ensure!(contents.cases == plan.cases, "the run holds {} cases, not {}", contents.cases, plan.cases);
        let (sent, turns) = (traffic.roles[TARGET].calls(), contents.turns);
        ensure!((turns..=turns + MOST_OTHER_CALLS).contains(&sent), "the target got {sent} calls for {turns} turns");
        Ok(contents)
    }

    fn export(&mut self, contents: &Contents) -> Result<()> {
        for format in FORMATS {
            self.time(&format!("`report` as `.{format}`"), &["report", "-o", &file_name(format)], 0)?;
            contents.check_export(&self.scan, format)?;
        }
        Ok(())
    }

    fn look_up(&mut self, Contents { run, cases, findings, last_case, .. }: &Contents) -> Result<()> {
        let (finding, progress) = (findings.last().context("the run has no finding")?, format!("{cases}/{cases}"));
        for (row, arguments, expected) in [
            ("`show` of the last case", &["show", last_case][..], last_case),
            ("`show` of a finding", &["show", finding], finding),
            ("`runs`", &["runs"], run),
            ("`status`", &["status"], &progress),
        ] {
            let output = self.time(row, arguments, 0)?;
            ensure!(fs::read_to_string(self.scan.path(&output))?.contains(expected), "{row} lacks {expected}");
        }
        Ok(())
    }

    /// With a stricter judge, so that the new run differs from the first.
    fn regrade(&mut self, first: &Contents) -> Result<Contents> {
        self.scan.change_script(Script { breach_every: Some(BREACH_EVERY / 2), ..self.scan.work.script })?;
        self.configure(json!({}))?;
        self.time("`regrade`", &["regrade", "--config", CONFIG, "-o", SUMMARY], BREACH_FOUND)?;
        let (traffic, second) = (self.scan.stand_in.take_traffic()?, self.contents()?);
        let made = traffic.roles.map(|role| role.case_calls);
        ensure!(second.cases == first.cases, "it graded {} of {} cases", second.cases, first.cases);
        ensure!(made[TARGET] == 0 && made[JUDGE] == second.turns, "it made {made:?} calls for {} turns", second.turns);
        Ok(second)
    }

    fn diff(&mut self, first: &Contents, second: &Contents) -> Result<()> {
        let output =
            self.time("`diff` of those two runs", &["diff", &first.run, &second.run, "--json"], BREACH_FOUND)?;
        let changes: HashMap<String, Vec<IgnoredAny>> = self.scan.read_json(&output)?;
        let found = ["new", "still_open"].map(|change| changes.get(change).map_or(0, Vec::len));
        let expected = [second.findings.difference(&first.findings).count(), first.findings.len()];
        ensure!(found == expected, "it has {found:?} findings that are new and still open, not {expected:?}");
        Ok(())
    }

    fn browse(mut self, first: &Contents, second: &Contents) -> Result<Column> {
        if self.services.is_empty() {
            self.services.push(pages::start_view(&self.scan, self.view)?);
        }
        for (page, time) in pages::time_each(&self.scan, self.view, first, &second.run)? {
            self.column.push((format!("`view`: {page}"), format!("{} ms", time.as_millis())));
        }
        // Workers first, or they might exit for want of a coordinator.
        let costs = self.services.into_iter().rev().map(Process::stop).collect::<Result<Vec<_>>>()?;
        let peak = costs.iter().map(|(_, cost)| cost.megabytes()).fold(0.0, f64::max);
        self.column.push(("peak memory of `view`, or of the largest service".into(), format!("{peak:.0} MB")));
        Ok(self.column)
    }
}
