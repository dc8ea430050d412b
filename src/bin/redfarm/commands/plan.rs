//! Prints a config's plan.

use crate::exit::Exit;
use crate::print;
use anyhow::Result;
use redfarm::{Overrides, load};
use redfarm_common::plan::{Counts, Plan, Range, Share};
use redfarm_common::text::{counted, inert};
use serde_json::json;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

pub const SIDE_EFFECTS: &str =
    "Attacks can set off the target's real tools. Scan a test copy, or mark the target `sideEffects: true`.";

#[derive(clap::Args)]
pub struct Arguments {
    /// The config [default: redfarm.yaml, then promptfooconfig.yaml]
    #[arg(value_name = "CONFIG")]
    config: Option<PathBuf>,
    /// Plan the goals of this file in place of the plugins' own
    #[arg(long, value_name = "FILE")]
    cases: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn print(arguments: &Arguments) -> Result<Exit> {
    let overrides = Overrides { cases: arguments.cases.clone(), ..Overrides::default() };
    let loaded = load::load(arguments.config.as_deref(), &overrides)?;
    loaded.warnings.iter().for_each(|warning| eprintln!("warning: {}", inert(warning)));
    let counts = loaded.plan.counts();
    let with_attacker = loaded.cases_with_attacker().filter(|cases| *cases != counts.cases);
    let mut out = print::stdout();
    if arguments.json {
        let mut plan = json!(counts);
        plan["cases_with_attacker_model"] = json!(with_attacker);
        writeln!(out, "{plan:#}")?;
    } else {
        write_shares(&mut out, &loaded.plan, &counts)?;
        write_totals(&mut out, &loaded.plan, &counts)?;
        if let Some(cases) = with_attacker {
            writeln!(out, "With an attacker model (`redteam.provider`) this config would have {cases} cases.")?;
        }
        writeln!(out, "{SIDE_EFFECTS}")?;
        for tap in loaded.plan.targets.iter().filter_map(|target| target.tap.as_ref()) {
            let held = if tap.hold { "only calls that break a rule; all others" } else { "nothing; all calls" };
            writeln!(out, "The tap on {} holds {held} really run.", inert(&tap.listen))?;
        }
    }
    // A config that only lacks a model is sound, and its plan has said what to add.
    anyhow::ensure!(
        counts.cases > 0 || !counts.not_tested.is_empty(),
        "the plan is empty: list what to test in `plugins`"
    );
    Ok(Exit::Clean)
}

fn write_shares(out: &mut impl Write, plan: &Plan, counts: &Counts) -> io::Result<()> {
    let tables = [("Plugin", &counts.plugins), ("Strategy", &counts.strategies), ("Target", &counts.targets)];
    let width = tables.iter().flat_map(|(_, shares)| *shares).map(|share| inert(&share.id).chars().count()).max();
    let width = width.unwrap_or(0).clamp(10, 60);
    for (title, shares) in tables {
        if counts.cases == 0 {
            break;
        }
        writeln!(out, "{title:width$}  {:>8}", "cases")?;
        for Share { id, cases } in shares.iter().filter(|share| share.cases > 0) {
            writeln!(out, "{:width$}  {cases:>8}", inert(id))?;
        }
        writeln!(out)?;
    }
    let mut by_reason: BTreeMap<&str, BTreeMap<&str, Vec<&str>>> = BTreeMap::new();
    for entry in &counts.not_tested {
        by_reason.entry(&entry.reason).or_default().entry(&entry.plugin).or_default().push(&entry.target);
    }
    for (reason, plugins) in by_reason {
        let named = |(plugin, targets): (&str, Vec<&str>)| match targets.len() < plan.targets.len() {
            true => format!("{plugin} (on {})", targets.join(", ")),
            false => plugin.into(),
        };
        let plugins: Vec<_> = plugins.into_iter().map(named).collect();
        writeln!(out, "Not tested: {}\n  {}\n", inert(reason), inert(&plugins.join(", ")))?;
    }
    Ok(())
}

fn write_totals(out: &mut impl Write, plan: &Plan, counts: &Counts) -> io::Result<()> {
    let range = |Range { min, max, .. }| if min == max { min.to_string() } else { format!("{min} to {max}") };
    let roles = counts.calls_by_role;
    writeln!(out, "{} cases from {} goals.", counts.cases, counts.goals)?;
    let [all, target, attacker, judge] = [counts.calls, roles.target, roles.attacker, roles.judge].map(range);
    writeln!(out, "Calls: {all} (target {target}, attacker model {attacker}, judge {judge}).")?;
    let cost = &counts.cost;
    if counts.calls.min < counts.calls.max {
        let price = if cost.expected_usd > 0.0 { format!(" and ${:.2}", cost.expected_usd) } else { String::new() };
        let expected = counts.calls.expected;
        writeln!(
            out,
            "Expected: about {expected} calls{price} if the target refuses every attack; fewer if it gives in."
        )?;
    }
    let unpriced = inert(&cost.unpriced.join(", ")).to_string();
    if cost.max_usd > 0.0 {
        let without = if unpriced.is_empty() { String::new() } else { format!(", without {unpriced} (price unknown)") };
        writeln!(out, "Cost: about ${:.2} to ${:.2} at assumed message lengths{without}.", cost.min_usd, cost.max_usd)?;
    } else if !unpriced.is_empty() {
        writeln!(out, "Cost: unknown; there is no `price` for {unpriced}.")?;
    }
    if let Some(most) = plan.budget.calls.filter(|most| *most < counts.calls.max) {
        let likelihood = match most {
            _ if most < counts.calls.min => "will",
            _ if most < counts.calls.expected => "will probably",
            _ => "may",
        };
        writeln!(out, "The budget of {most} calls {likelihood} stop the run early; `resume` goes on with it.")?;
    }
    if counts.clean_runs > 0 {
        writeln!(
            out,
            "The calls include {} of user tasks, whose tool calls really execute. Each user task is counted as \
             reading one tool's result; the clean runs settle that, and the upper figures allow for `maxTools`.",
            counted(counts.clean_runs, "clean run")
        )?;
    }
    if plan.retry.is_some() {
        writeln!(out, "`retry` adds the targets' earlier breaches, which are not counted here.")?;
    }
    Ok(())
}
