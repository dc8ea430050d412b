//! Runs that start from another run's recorded turns: to send them again, or to grade them again.

use crate::demo;
use crate::load::{self, Overrides};
use crate::project::require_same_targets;
use crate::results::require_checked;
use crate::service::Service;
use anyhow::{Context, Result};
use redfarm_common::text::inert;
use redfarm_proto::{CaseRecord, RevisitRequest, Run, RunRef};
use std::path::{Path, PathBuf};

pub use redfarm_proto::{Regrade, ReplayBreaches, revisit_request::Job};

/// Which config a run is revisited with. The default is the run's own, as it is now.
#[derive(Clone, Debug, Default)]
pub struct RevisitOptions {
    /// Use this config instead.
    pub config: Option<PathBuf>,
    /// Use the config as it was when the run began.
    pub stored_config: bool,
    /// Send attacks although a target's address or request is not what it was in the run.
    pub target_moved: bool,
}

impl Service {
    /// Starts a run that revisits `run`, which stays as it is, and returns the new run's id.
    pub async fn revisit(&self, run: &Run, job: Job, options: &RevisitOptions) -> Result<String> {
        let is_demo = run.tags.contains_key(demo::TAG);
        let is_confirmed = options.target_moved || options.config.is_some() || is_demo;
        let checks_targets = matches!(job, Job::Replay(_)) && !is_confirmed;
        let mut request = RevisitRequest { run: run.id.clone(), job: Some(job), ..RevisitRequest::default() };
        // A farm's run may be someone else's, so the path that it names is not read here.
        let own = self.is_local() && !run.on_farm && !options.stored_config;
        let demo = if own && is_demo { Some(demo::start().await?.1) } else { None };
        let default = demo.as_ref().map_or(Path::new(&run.config_path), |config| config.path());
        let path = options.config.as_deref().or(Some(default).filter(|path| own && path.exists()));
        let cases = Some(PathBuf::from(&run.cases_path)).filter(|cases| own && cases.is_file());
        let loaded =
            path.map(|path| load::load(Some(path), &Overrides { cases, ..Overrides::default() })).transpose()?;
        if let Some(loaded) = &loaded {
            loaded.require_ready(self.is_local())?;
            request.config = self.config_to_submit(loaded);
            request.config_path = loaded.path.display().to_string();
        }
        if checks_targets {
            require_same_targets(self, run, loaded.as_ref())?;
        }
        self.start_worker_for(run, loaded.as_ref())?;
        Ok(self.runs().revisit(request).await?.into_inner().id)
    }

    /// Hands each case of a run that has ended to `read`, and deletes the run even if that fails.
    pub async fn read_and_delete(&self, run: &Run, mut read: impl FnMut(CaseRecord) -> Result<()>) -> Result<()> {
        let reading = async {
            require_checked(run)?;
            let mut cases = self.runs().cases(RunRef { id: run.id.clone() }).await?.into_inner();
            while let Some(case) = cases.message().await? {
                read(case)?;
            }
            anyhow::Ok(())
        };
        let outcome = reading.await;
        self.delete(&run.id).await.with_context(|| format!("cannot delete run {}", run.id))?;
        outcome?;
        if !run.reason.is_empty() {
            self.warn(format!("stopped early: {}", inert(&run.reason)));
        }
        Ok(())
    }
}
