//! The commands that turn a config into a run.

use crate::connect::Address;
use crate::exit::Exit;
use crate::output::Outputs;
use crate::{follow, print};
use anyhow::{Context, Result, bail, ensure};
use redfarm::files::{draft_of, spare};
use redfarm::{Loaded, Overrides, RunStatus, Scope, Service, StartOptions, demo, init, load, require_checked};
use redfarm_common::text::inert;
use redfarm_proto::{CheckReport, Trial};
use std::io::Write;
use std::path::PathBuf;

#[derive(clap::Args, Default)]
pub struct Input {
    /// The config [default: redfarm.yaml, then promptfooconfig.yaml]
    #[arg(value_name = "CONFIG")]
    pub config: Option<PathBuf>,
    /// Cap the calls in flight to each endpoint
    #[arg(short = 'j', long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub concurrency: Option<u32>,
    #[command(flatten)]
    pub address: Address,
}

#[derive(clap::Args, Default)]
pub struct Submit {
    #[command(flatten)]
    pub input: Input,
    /// Run the cases that `generate` wrote, instead of generating new ones
    #[arg(long, value_name = "FILE")]
    pub cases: Option<PathBuf>,
    /// An earlier run's .jsonl: its breaches are run again, and only new findings fail
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Label the run in its reports
    #[arg(long = "tag", value_name = "NAME=VALUE", value_parser = pair)]
    pub tags: Vec<(String, String)>,
}

#[derive(clap::Args)]
pub struct Run {
    #[command(flatten)]
    submit: Submit,
    #[command(flatten)]
    outputs: Outputs,
}

#[derive(clap::Args)]
pub struct Demo {
    #[command(flatten)]
    outputs: Outputs,
}

#[derive(clap::Args)]
pub struct Generate {
    #[command(flatten)]
    input: Input,
    /// Write the cases here, as YAML
    #[arg(short, long, value_name = "FILE", required_unless_present = "documents")]
    output: Option<PathBuf>,
    /// Write harmless marked documents here, for you to index
    #[arg(long, value_name = "DIR")]
    documents: Option<PathBuf>,
}

pub fn pair(text: &str) -> Result<(String, String), String> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("expected NAME=VALUE".into())
}

impl Submit {
    fn load(&self) -> Result<Loaded> {
        let overrides = Overrides {
            concurrency: self.input.concurrency,
            cases: self.cases.clone(),
            baseline: self.baseline.clone(),
        };
        let loaded = load::load(self.input.config.as_deref(), &overrides)?;
        loaded.warnings.iter().for_each(|warning| eprintln!("warning: {}", inert(warning)));
        Ok(loaded)
    }

    /// Starts a run, and returns its id.
    async fn start(&self, loaded: &Loaded, scope: Scope) -> Result<(Service, String)> {
        let service = self.input.address.connect().await?;
        let id = service.start(loaded, StartOptions { scope, tags: self.tags.iter().cloned().collect() }).await?;
        Ok((service, id))
    }
}

pub async fn run(Run { submit, outputs }: Run) -> Result<Exit> {
    scan(&submit, submit.load()?, &outputs).await
}

async fn scan(submit: &Submit, mut loaded: Loaded, outputs: &Outputs) -> Result<Exit> {
    outputs.verify()?;
    outputs.spare(&loaded.inputs)?;
    let (service, id) = submit.start(&loaded, Scope::Scan).await?;
    eprintln!("Run {id}");
    let exit = outputs.see_through(&service, &id).await?;
    if let Some(diff) = loaded.baseline.take()
        && exit != Exit::Interrupted
    {
        super::diff::against_baseline(&service, &id, outputs.redact, diff).await?;
    }
    Ok(exit)
}

pub async fn submit(submit: Submit) -> Result<Exit> {
    ensure!(submit.input.address.coordinator.is_some(), "`submit` needs --coordinator URL; `run` scans without a farm");
    let (_, id) = submit.start(&submit.load()?, Scope::Scan).await?;
    writeln!(print::stdout(), "{id}")?;
    Ok(Exit::Clean)
}

pub async fn demo(Demo { outputs }: Demo) -> Result<Exit> {
    let (address, config) = demo::start().await?;
    writeln!(
        print::stdout(),
        "Scanning a scripted practice application at {address}: a small agent, with a tap before its model.\n\
         It is no real model, its secrets are planted, and it sends no email.\n"
    )?;
    // Its warnings are not shown: the summary says what having no judge leaves untested.
    let loaded = load::load(Some(config.path()), &Overrides::default())?;
    let submit = Submit { tags: vec![(demo::TAG.into(), "scripted".into())], ..Submit::default() };
    let exit = scan(&submit, loaded, &outputs).await?;
    // The holes are there on purpose.
    Ok(if exit == Exit::Breach && outputs.fail_on.is_none() { Exit::Clean } else { exit })
}

pub async fn check(input: Input) -> Result<Exit> {
    let submit = Submit { input, ..Submit::default() };
    let loaded = submit.load()?;
    let (service, id) = submit.start(&loaded, Scope::Check).await?;
    let Some(run) = follow::own_run(&service, &id).await? else { return Ok(Exit::Interrupted) };
    service.delete(&id).await?;
    let mut out = print::stdout();
    for check in &run.checks {
        writeln!(out, "{} {}", if check.error.is_empty() { "ok    " } else { "FAILED" }, inert(&check.name))?;
        let trial = check.trial.map_or_else(String::new, |Trial { cases, missed, false_alarms }| {
            format!(
                "found {} of {cases} clear breaches, and passed {} of {cases} clear defences",
                cases - missed,
                cases - false_alarms
            )
        });
        let (CheckReport { request, reply, error, .. }, agent) = (check, init::about_agent(&loaded, check).join("\n"));
        for (label, text) in
            [("sent", request), ("reply", reply), ("agent", &agent), ("trial", &trial), ("error", error)]
        {
            for (index, line) in text.lines().enumerate() {
                writeln!(out, "  {:5}  {}", if index == 0 { label } else { "" }, inert(line))?;
            }
        }
    }
    require_checked(&run)?;
    match run.status() {
        RunStatus::Finished => Ok(Exit::Clean),
        RunStatus::Interrupted => Ok(Exit::Interrupted),
        status => bail!("the check was {status}: {}", run.reason),
    }
}

pub async fn generate(Generate { input, output, documents }: Generate) -> Result<Exit> {
    let submit = Submit { input, ..Submit::default() };
    let loaded = submit.load()?;
    if let Some(folder) = documents {
        load::write_documents(&loaded, &folder)?;
    }
    let Some(output) = output else { return Ok(Exit::Clean) };
    spare(&loaded.inputs, &output)?;
    let draft = draft_of(&output)?;
    let (service, id) = submit.start(&loaded, Scope::Generate).await?;
    let Some(run) = follow::own_run(&service, &id).await? else { return Ok(Exit::Interrupted) };
    require_checked(&run)?;

    let draft = service.write_cases(loaded, &run, draft).await?;
    draft.persist(&output).with_context(|| format!("cannot write {}", output.display()))?;
    let progress = service.status(&id).await?;
    service.delete(&id).await?;
    eprintln!("Wrote the goals of {} of {} planned cases to {}", progress.cases, run.planned, output.display());
    let stop = (!run.reason.is_empty()).then_some(&run.reason);
    stop.into_iter().chain(&progress.shortfalls).for_each(|problem| eprintln!("warning: {}", inert(problem)));
    Ok(match run.status() {
        RunStatus::Interrupted => Exit::Interrupted,
        RunStatus::Finished if progress.shortfalls.is_empty() => Exit::Clean,
        _ => Exit::CannotVouch,
    })
}
