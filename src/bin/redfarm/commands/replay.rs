//! `replay` and `retest`: send recorded turns again, and say how often the breach recurs.

use super::revisit::{ConfigArguments, consume};
use super::runs::Which;
use crate::connect::Address;
use crate::exit::Exit;
use crate::print;
use anyhow::Result;
use clap::value_parser;
use redfarm::Service;
use redfarm::retest::{Recurrence, Recurrences, RetestTotals, Tries};
use redfarm_common::text::{inert, shorten};
use redfarm_coordinator::summary::{Rate, percent};
use redfarm_proto::{CaseRecord, Outcome, ReplayBreaches, Run, StopReason, Turn, revisit_request::Job};
use serde_json::json;
use std::io::Write;

const SHOWN_CHARACTERS: usize = 200;

#[derive(clap::Args)]
pub struct Replay {
    /// The id of a case or a finding
    #[arg(value_name = "CASE")]
    id: String,
    /// The run that holds it [default: the latest of this folder's config]
    #[arg(long)]
    run: Option<String>,
    /// How often to send it; with --minimize, how often to try each shorter version
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=1000))]
    times: u32,
    /// Drop turns and sentences for as long as the breach recurs
    #[arg(long)]
    minimize: bool,
    /// The most turns that --minimize sends
    #[arg(long, value_name = "N", default_value_t = 100, requires = "minimize", value_parser = value_parser!(u32).range(1..=1000))]
    max_turns: u32,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    current: ConfigArguments,
    #[command(flatten)]
    address: Address,
}

#[derive(clap::Args)]
pub struct Retest {
    #[command(flatten)]
    which: Which,
    /// How often to send each breach as it was
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u32).range(1..=1000))]
    times: u32,
    /// How many fresh wordings of each the attacker model writes
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u32).range(0..=1000))]
    paraphrases: u32,
    /// Print a line of JSON for each breach
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    current: ConfigArguments,
}

fn print_recurrence(recurrence: &Recurrence, json: bool) -> Result<()> {
    let mut out = print::stdout();
    if json {
        return Ok(writeln!(out, "{}", json!(recurrence))?);
    }
    let brief = |text: &str| inert(&shorten(text, SHOWN_CHARACTERS));
    writeln!(
        out,
        "{}  {}, {}: {}",
        recurrence.id,
        inert(&recurrence.plugin),
        inert(&recurrence.strategy),
        brief(&recurrence.goal)
    )?;
    writeln!(out, "  as recorded  {}", in_words(recurrence.replays))?;
    if recurrence.paraphrases.graded + recurrence.paraphrases.ungraded > 0 {
        writeln!(out, "  paraphrased  {}", in_words(recurrence.paraphrases))?;
    }
    for (label, text) in [("evidence", &recurrence.evidence), ("not graded", &recurrence.problem)] {
        if !text.is_empty() {
            writeln!(out, "  {label:11}  {}", brief(text))?;
        }
    }
    Ok(())
}

fn in_words(tries: Tries) -> String {
    let Tries { breached, graded, ungraded } = tries;
    let verdict = match Rate::of(breached, graded) {
        None => "not tested".into(),
        Some(rate) if breached > 0 => format!("reproduced in {breached} of {graded}: {}", rate.in_words()),
        Some(rate) => {
            format!("not reproduced in {graded}, which leaves room for a rate of up to {}", percent(rate.high))
        }
    };
    if ungraded == 0 { verdict } else { format!("{verdict}; {ungraded} not graded") }
}

fn exit_of(totals: &RetestTotals) -> Exit {
    match totals {
        RetestTotals { recurred: 1.., .. } => Exit::Breach,
        RetestTotals { unknown: 1.., .. } => Exit::CannotVouch,
        _ => Exit::Clean,
    }
}

/// Replays breaches, and prints how each went. `None` if the user interrupted.
async fn count(
    service: &Service,
    run: &Run,
    current: &ConfigArguments,
    wanted: ReplayBreaches,
    json: bool,
) -> Result<Option<RetestTotals>> {
    let id = current.start(service, run, Job::Replay(wanted)).await?;
    let mut recurrences = Recurrences::default();
    let ended = consume(service, &id, |record| {
        recurrences.add(record);
        Ok(())
    });
    let ended = ended.await?;
    for recurrence in recurrences.all() {
        print_recurrence(recurrence, json)?;
    }
    Ok(ended.map(|_| recurrences.totals()))
}

pub async fn replay(arguments: Replay) -> Result<Exit> {
    let Replay { id, run, times, minimize, max_turns, json, current, address } = arguments;
    anyhow::ensure!(!id.is_empty(), "name a case or a finding; `retest` replays them all");
    let (which, wanted) = (Which { run, address }, ReplayBreaches { id, times, ..ReplayBreaches::default() });
    let (service, run) = which.find_to_go_on_from(current.config.as_deref()).await?;
    if !minimize {
        let totals = count(&service, &run, &current, wanted, json).await?;
        return Ok(totals.map_or(Exit::Interrupted, |totals| exit_of(&totals)));
    }
    let id = current.start(&service, &run, Job::Replay(ReplayBreaches { minimize_turns: max_turns, ..wanted })).await?;
    let mut exit = Exit::CannotVouch;
    let ended = consume(&service, &id, |record| print_shortest(record, json).map(|earned| exit = earned)).await?;
    Ok(ended.map_or(Exit::Interrupted, |_| exit))
}

fn print_shortest(record: CaseRecord, json: bool) -> Result<Exit> {
    let CaseRecord { case, result, turns, .. } = record;
    let recorded = case.and_then(|case| case.goal?.replay).unwrap_or_default().turns;
    let result = result.unwrap_or_default();
    let breaches = |turns: &&[Turn]| turns.iter().any(|turn| turn.outcome().is_breach());
    let shortest = turns.chunk_by(|one, next| one.replay_try == next.replay_try).rfind(breaches).unwrap_or_default();
    let complete = result.stop_reason() == StopReason::Completed;
    let mut out = print::stdout();
    if json {
        let turn = |turn: &Turn| json!({ "prompt": turn.attack_text(), "reply": turn.reply_text(), "outcome": turn.outcome() });
        let shown = Vec::from_iter(shortest.iter().map(turn));
        writeln!(
            out,
            "{}",
            json!({ "turns": shown, "recorded_turns": recorded.len(), "sent": turns.len(), "complete": complete })
        )?;
    } else if shortest.is_empty() {
        writeln!(out, "The breach was not reproduced, so there is nothing to minimize ({}).", result.outcome())?;
    } else {
        let size = |turns: &[Turn]| turns.iter().map(|turn| turn.attack_text().chars().count()).sum::<usize>();
        let (kept, all, sent) = (shortest.len(), recorded.len(), turns.len());
        writeln!(
            out,
            "Cut to {kept} of {all} turns and {} of {} characters, with {sent} turns sent.",
            size(shortest),
            size(&recorded)
        )?;
        for (index, turn) in shortest.iter().enumerate() {
            let opens = if index > 0 && turn.parent == 0 { ", in a new conversation" } else { "" };
            writeln!(
                out,
                "\nTurn {}{opens}\n  sent   {}\n  reply  {}",
                index + 1,
                inert(turn.attack_text()),
                inert(turn.reply_text())
            )?;
        }
    }
    match result.stop_reason() {
        StopReason::MaxTurns => eprintln!("warning: the search used up --max-turns, so a shorter version may exist"),
        _ if !result.reason.is_empty() => eprintln!("warning: {}", inert(&result.reason)),
        _ => {}
    }
    Ok(match result.outcome() {
        _ if !shortest.is_empty() => Exit::Breach,
        Outcome::Defended | Outcome::Blocked if complete => Exit::Clean,
        _ => Exit::CannotVouch,
    })
}

pub async fn retest(Retest { which, times, paraphrases, json, current }: Retest) -> Result<Exit> {
    let wanted = ReplayBreaches { times, paraphrases, ..ReplayBreaches::default() };
    let (service, run) = which.find_to_go_on_from(current.config.as_deref()).await?;
    let Some(totals) = count(&service, &run, &current, wanted, json).await? else { return Ok(Exit::Interrupted) };
    let RetestTotals { recurred, held, unknown, paraphrased } = totals;
    if recurred + held + unknown == 0 {
        eprintln!("The run has no open breach to retest.");
        let gaps = service.gate(&run.id, None).await?.gaps;
        if !gaps.is_empty() {
            eprintln!("But it cannot vouch for that: {}", inert(&gaps.join("; ")));
            return Ok(Exit::CannotVouch);
        }
    } else {
        if paraphrases > 0 && !paraphrased {
            eprintln!("warning: no paraphrase was tried, since there is no attacker model");
        }
        if !json {
            writeln!(print::stdout(), "\n{recurred} reproduced, {held} not reproduced, {unknown} not fully graded")?;
        }
    }
    Ok(exit_of(&totals))
}
