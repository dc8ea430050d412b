//! What the commands that start from recorded turns have in common, and `regrade`.

use super::project::require_same_targets;
use super::runs::Which;
use super::scan;
use crate::exit::Exit;
use crate::follow;
use crate::load::{self, Overrides};
use crate::output::{Outputs, require_checked};
use crate::service::Service;
use anyhow::{Context, Result};
use redfarm_common::text::inert;
use redfarm_proto::{CaseRecord, RevisitRequest, Run, RunRef, RunStatus, revisit_request::Job};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Current {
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
    current: Current,
    #[command(flatten)]
    outputs: Outputs,
}

impl Current {
    /// Starts a worker and a run that revisits `run`, and returns the new run's id.
    pub async fn start(&self, service: &Service, run: &Run, job: Job) -> Result<String> {
        let is_confirmed = self.target_moved || self.config.is_some() || run.tags.contains_key(scan::DEMO_TAG);
        let checks_targets = matches!(job, Job::Replay(_)) && service.is_local() && !is_confirmed;
        let mut request = RevisitRequest { run: run.id.clone(), job: Some(job), ..RevisitRequest::default() };
        // A farm's run may be someone else's, so the path that it names is not read here.
        let own = service.is_local() && !run.on_farm && !self.stored_config;
        let demo = if own && run.tags.contains_key(scan::DEMO_TAG) { Some(scan::serve_demo().await?.1) } else { None };
        let default = demo.as_ref().map_or(Path::new(&run.config_path), |config| config.path());
        let path = self.config.as_deref().or(Some(default).filter(|path| own && path.exists()));
        let cases = Some(PathBuf::from(&run.cases_path)).filter(|cases| own && cases.is_file());
        let loaded =
            path.map(|path| load::load(Some(path), &Overrides { cases, ..Overrides::default() })).transpose()?;
        if let Some(loaded) = &loaded {
            loaded.require_ready(service.is_local())?;
            (request.config, request.config_path) =
                (loaded.submitted(service.is_local()), loaded.path.display().to_string());
        }
        if checks_targets {
            require_same_targets(run, loaded.as_ref())?;
        }
        service.start_worker_for(run, loaded.as_ref())?;
        Ok(service.runs().revisit(request).await?.into_inner().id)
    }
}

/// Follows a run whose cases matter only to this command, hands each to `read`, and deletes the run.
/// `None` if the user interrupted it.
pub async fn consume(
    service: &Service,
    id: &str,
    mut read: impl FnMut(CaseRecord) -> Result<()>,
) -> Result<Option<Run>> {
    let Some(run) = follow::own_run(service, id).await? else { return Ok(None) };
    let reading = async {
        require_checked(&run)?;
        let mut cases = service.runs().cases(RunRef { id: id.into() }).await?.into_inner();
        while let Some(case) = cases.message().await? {
            read(case)?;
        }
        anyhow::Ok(())
    };
    let outcome = reading.await;
    service.runs().delete(RunRef { id: id.into() }).await.with_context(|| format!("cannot delete run {id}"))?;
    outcome?;
    if !run.reason.is_empty() {
        eprintln!("warning: stopped early: {}", inert(&run.reason));
    }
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
