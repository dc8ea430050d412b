//! The commands that act on a stored run.

use super::project::{require_same_targets, run_or_latest, run_to_go_on_from};
use crate::exit::Exit;
use crate::follow::{self, outcome_counts, planned};
use crate::load::{self, Loaded, Overrides};
use crate::output::Outputs;
use crate::print;
use crate::service::{Address, Service};
use anyhow::{Context, Result};
use redfarm_common::text::inert;
use redfarm_proto::{CancelRequest, ListRequest, Progress, ResumeRequest, Run, RunRef};
use std::io::Write;
use std::path::Path;

#[derive(clap::Args)]
pub struct Which {
    /// The run's id [default: the latest of this folder's config]
    #[arg(value_name = "RUN")]
    pub run: Option<String>,
    #[command(flatten)]
    pub address: Address,
}

#[derive(clap::Args)]
pub struct Watch {
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    outputs: Outputs,
}

#[derive(clap::Args)]
pub struct Resume {
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    outputs: Outputs,
    /// Cap the calls in flight to each endpoint
    #[arg(short = 'j', long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    concurrency: Option<u32>,
    /// The run's new budget of calls, those already made included
    #[arg(long, value_name = "N")]
    budget_calls: Option<u64>,
    /// Its new budget of tokens
    #[arg(long, value_name = "N")]
    budget_tokens: Option<u64>,
    /// Its new budget of dollars
    #[arg(long, value_name = "N")]
    budget_usd: Option<f64>,
    /// Also run the cases that ended as `error` or `inconclusive` again
    #[arg(long)]
    retry_errors: bool,
    /// Go on as first planned, without reading the config again
    #[arg(long)]
    stored_config: bool,
    /// Go on although a variable or a parameter now gives the target another address
    #[arg(long)]
    target_moved: bool,
}

#[derive(clap::Args)]
pub struct Delete {
    /// The run's id
    #[arg(value_name = "RUN")]
    run: String,
    #[command(flatten)]
    address: Address,
}

impl Which {
    pub async fn find(&self) -> Result<(Service, Run, Progress)> {
        let service = Service::connect(&self.address).await?;
        let id = run_or_latest(&service, self.run.as_deref()).await?;
        let progress = service.runs().status(RunRef { id }).await?.into_inner();
        Ok((service, progress.run.clone().unwrap_or_default(), progress))
    }

    /// For a command that sends attacks, perhaps with another `config`.
    pub async fn find_to_go_on_from(&self, config: Option<&Path>) -> Result<(Service, Run)> {
        let service = Service::connect(&self.address).await?;
        let id = run_to_go_on_from(&service, self.run.as_deref(), config).await?;
        let run = service.runs().status(RunRef { id }).await?.into_inner().run.unwrap_or_default();
        Ok((service, run))
    }
}

fn line(progress: &Progress) -> String {
    let run = progress.run.clone().unwrap_or_default();
    let cases = format!("{}/{} cases", progress.done, planned(progress));
    format!("{}  {:12} {cases:>17}  {}  {}", run.id, run.status(), outcome_counts(progress), inert(&run.description))
        .trim_end()
        .into()
}

pub async fn list(address: &Address) -> Result<Exit> {
    let mut runs = Service::connect(address).await?.runs().list(ListRequest {}).await?.into_inner();
    while let Some(progress) = runs.message().await? {
        writeln!(print::stdout(), "{}", line(&progress))?;
    }
    Ok(Exit::Clean)
}

pub async fn status(which: Which) -> Result<Exit> {
    let (_, run, progress) = which.find().await?;
    writeln!(print::stdout(), "{}", line(&progress))?;
    for problem in [&run.reason].into_iter().chain(&progress.shortfalls).filter(|problem| !problem.is_empty()) {
        writeln!(print::stdout(), "{}", inert(problem))?;
    }
    Ok(Exit::Clean)
}

pub async fn watch(Watch { which, outputs }: Watch) -> Result<Exit> {
    outputs.verify()?;
    let (service, run, _) = which.find().await?;
    outputs.spare_inputs_of(&service, &run)?;
    tokio::select! {
        run = follow::until_end(&service, &run.id) => outputs.conclude(&service, &run?).await,
        () = follow::interruption() => Ok(Exit::Interrupted),
    }
}

pub async fn cancel(which: Which) -> Result<Exit> {
    let service = Service::connect(&which.address).await?;
    let run = run_or_latest(&service, which.run.as_deref()).await?;
    let id = service.runs().cancel(CancelRequest { run, interrupt: false }).await?.into_inner().id;
    let run = follow::until_end(&service, &id).await?;
    writeln!(print::stdout(), "{id} {}", run.status())?;
    Ok(Exit::Clean)
}

/// Locally a run's config is read again, for its literal keys, budget and limits. The coordinator refuses it if anything
/// else has changed.
fn reload(service: &Service, run: &Run, stored_config: bool) -> Result<Option<Loaded>> {
    let path = Path::new(&run.config_path);
    if stored_config || !service.is_local() || run.on_farm || !path.exists() {
        return Ok(None);
    }
    let [cases, baseline] = [&run.cases_path, &run.baseline_path].map(|path| (!path.is_empty()).then(|| path.into()));
    let overrides = Overrides { concurrency: None, cases, baseline };
    let loaded = load::load(Some(path), &overrides)
        .context("the run's config no longer loads (--stored-config does without it)")?;
    loaded.require_ready(true)?;
    Ok(Some(loaded))
}

pub async fn resume(arguments: Resume) -> Result<Exit> {
    let Resume { which, outputs, concurrency, budget_calls, budget_tokens, budget_usd, retry_errors, .. } = arguments;
    outputs.verify()?;
    let (service, run) = which.find_to_go_on_from(None).await?;
    outputs.spare_inputs_of(&service, &run)?;
    let loaded = reload(&service, &run, arguments.stored_config)?;
    if service.is_local() && !arguments.target_moved {
        require_same_targets(&run, loaded.as_ref())?;
    }
    service.start_worker_for(&run, loaded.as_ref())?;
    let config = loaded.map(|loaded| loaded.submitted(true)).unwrap_or_default();
    let request = ResumeRequest {
        run: run.id.clone(),
        config,
        concurrency,
        budget_calls,
        budget_tokens,
        budget_usd,
        retry_errors,
    };
    service.runs().resume(request).await?;
    eprintln!("Run {}", run.id);
    outputs.see_through(&service, &run.id).await
}

pub async fn delete(Delete { run, address }: Delete) -> Result<Exit> {
    Service::connect(&address).await?.runs().delete(RunRef { id: run }).await?;
    Ok(Exit::Clean)
}
