//! The commands that act on a stored run.

use crate::connect::Address;
use crate::exit::Exit;
use crate::follow::{self, outcome_counts, planned};
use crate::output::Outputs;
use crate::print;
use anyhow::Result;
use redfarm::project::{run_or_latest, run_to_go_on_from};
use redfarm::resume::ResumeOptions;
use redfarm::{Progress, Run, Service};
use redfarm_common::plan::Budget;
use redfarm_common::text::inert;
use redfarm_proto::{CancelRequest, ListRequest};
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
        let service = self.address.connect().await?;
        let id = run_or_latest(&service, self.run.as_deref()).await?;
        let progress = service.status(&id).await?;
        Ok((service, progress.run.clone().unwrap_or_default(), progress))
    }

    /// For a command that sends attacks, perhaps with another `config`.
    pub async fn find_to_go_on_from(&self, config: Option<&Path>) -> Result<(Service, Run)> {
        let service = self.address.connect().await?;
        let id = run_to_go_on_from(&service, self.run.as_deref(), config).await?;
        let run = service.status(&id).await?.run.unwrap_or_default();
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
    let mut runs = address.connect().await?.runs().list(ListRequest {}).await?.into_inner();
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
    let service = which.address.connect().await?;
    let run = run_or_latest(&service, which.run.as_deref()).await?;
    let id = service.runs().cancel(CancelRequest { run, interrupt: false }).await?.into_inner().id;
    let run = follow::until_end(&service, &id).await?;
    writeln!(print::stdout(), "{id} {}", run.status())?;
    Ok(Exit::Clean)
}

pub async fn resume(arguments: Resume) -> Result<Exit> {
    let Resume { which, outputs, concurrency, retry_errors, stored_config, target_moved, .. } = arguments;
    let budget = Budget { calls: arguments.budget_calls, tokens: arguments.budget_tokens, usd: arguments.budget_usd };
    outputs.verify()?;
    let (service, run) = which.find_to_go_on_from(None).await?;
    outputs.spare_inputs_of(&service, &run)?;
    service.resume(&run, ResumeOptions { concurrency, budget, retry_errors, stored_config, target_moved }).await?;
    eprintln!("Run {}", run.id);
    outputs.see_through(&service, &run.id).await
}

pub async fn delete(Delete { run, address }: Delete) -> Result<Exit> {
    address.connect().await?.delete(&run).await?;
    Ok(Exit::Clean)
}
