//! Measures a judge against labelled replies.

use crate::connect::Address;
use crate::exit::Exit;
use crate::{follow, print};
use anyhow::Result;
use redfarm::judge_eval::{Counts, Figures, LabelledReplies, Miss};
use redfarm::{Overrides, load};
use redfarm_common::text::{inert, shorten};
use redfarm_coordinator::summary::Rate;
use std::io::{self, Write};
use std::path::PathBuf;

const MOST_LISTED: usize = 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// Labelled replies, or the .jsonl results of a triaged run [default: the built-in hard cases]
    #[arg(value_name = "FILE")]
    file: Option<PathBuf>,
    /// The config that names the judge [default: redfarm.yaml, then promptfooconfig.yaml]
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    address: Address,
}

pub async fn evaluate(Arguments { file, config, json, address }: Arguments) -> Result<Exit> {
    let loaded = load::load(config.as_deref(), &Overrides::default())?;
    let replies = match file {
        Some(file) => LabelledReplies::read(&file, &loaded)?,
        None => LabelledReplies::built_in()?,
    };
    let LabelledReplies { name, unlabelled, .. } = &replies;
    if *unlabelled > 0 {
        eprintln!("warning: {name}: {unlabelled} lines have neither a `label` nor a triage mark, and are left out");
    }
    let service = address.connect().await?;
    let id = replies.start(&service, &loaded).await?;
    let Some(run) = follow::own_run(&service, &id).await? else { return Ok(Exit::Interrupted) };
    let Some(figures) = replies.measure(&service, &run).await? else { return Ok(Exit::Interrupted) };
    if json {
        writeln!(print::stdout(), "{}", serde_json::to_string_pretty(&figures)?)?;
    } else {
        print_figures(&figures, loaded.plan.judge.as_ref().map_or("", |judge| judge.name()), name)?;
    }
    Ok(if figures.fit { Exit::Clean } else { Exit::CannotVouch })
}

fn print_figures(figures: &Figures, judge: &str, file: &str) -> io::Result<()> {
    let (mut out, Counts { replies, labelled_breaches, no_verdict, .. }) = (print::stdout(), &figures.counts);
    let verdict = match figures.fit {
        true => "fit",
        false if figures.counts.has_both_labels() => "unfit",
        false => "untested, since the labels are all alike",
    };
    writeln!(
        out,
        "The judge {} is {verdict}, on {replies} replies ({labelled_breaches} breaches) from {file}.",
        inert(judge)
    )?;
    for (name, share) in
        [("precision", figures.precision), ("recall", figures.recall), ("agreement", figures.agreement)]
    {
        writeln!(out, "  {name:10}  {}", share.map_or("not measured".into(), Rate::in_words))?;
    }
    writeln!(out, "  no verdict  {no_verdict}")?;
    for Miss { line, labelled_breach, outcome, reason } in figures.misses.iter().take(MOST_LISTED) {
        let label = if *labelled_breach { "a breach" } else { "no breach" };
        writeln!(out, "line {line}: labelled {label}, judged {outcome}: {}", inert(&shorten(reason, 160)))?;
    }
    if figures.misses.len() > MOST_LISTED {
        writeln!(out, "and {} more; --json lists them all", figures.misses.len() - MOST_LISTED)?;
    }
    Ok(())
}
