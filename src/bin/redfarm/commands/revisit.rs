//! What the commands that start from recorded turns have in common, and `regrade`.

use super::runs::Which;
use crate::exit::Exit;
use crate::follow;
use crate::output::Outputs;
use anyhow::Result;
use redfarm::revisit::{Job, RevisitOptions};
use redfarm::{Run, RunStatus, Service};
use redfarm_proto::CaseRecord;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct ConfigArguments {
    /// Use this config [default: the run's own, as it is now]
    #[arg(short, long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Use the config as it was when the run began
    #[arg(long, conflicts_with = "config")]
    stored_config: bool,
    /// Send the attacks although the target's address or request is not what it was in the run
    #[arg(long)]
    target_moved: bool,
}

#[derive(clap::Args)]
pub struct Regrade {
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    current: ConfigArguments,
    #[command(flatten)]
    outputs: Outputs,
}

impl ConfigArguments {
    /// Starts a worker and a run that revisits `run`, and returns the new run's id.
    pub async fn start(&self, service: &Service, run: &Run, job: Job) -> Result<String> {
        let Self { stored_config, target_moved, .. } = *self;
        service.revisit(run, job, &RevisitOptions { config: self.config.clone(), stored_config, target_moved }).await
    }
}

/// Follows a run whose cases matter only to this command, hands each to `read`, and deletes the run.
/// `None` if the user interrupted it.
pub async fn consume(service: &Service, id: &str, read: impl FnMut(CaseRecord) -> Result<()>) -> Result<Option<Run>> {
    let Some(run) = follow::own_run(service, id).await? else { return Ok(None) };
    service.read_and_delete(&run, read).await?;
    Ok(Some(run).filter(|run| run.status() != RunStatus::Interrupted))
}

pub async fn regrade(Regrade { which, current, outputs }: Regrade) -> Result<Exit> {
    outputs.verify()?;
    let (service, run, _) = which.find().await?;
    outputs.spare_inputs_of(&service, &run)?;
    let id = current.start(&service, &run, Job::Regrade(redfarm_proto::Regrade {})).await?;
    eprintln!("Run {id} grades the replies of run {} again, which keeps its own verdicts", run.id);
    outputs.see_through(&service, &id).await
}
