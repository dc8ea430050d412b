//! Starts a new run from recorded turns: to grade them again, to send them again, or to try the judge on them.
//! The run that they came from is never changed.

mod evaluation;
mod plans;
mod replay;
mod retry;

pub(super) use retry::add_earlier_breaches;

use super::submit::plan_of;
use crate::store::{Change, Record};
use crate::targets::Targets;
use crate::{Coordinator, supervisor, triage};
use plans::CurrentConfig;
use redfarm_common::plan::Plan;
use redfarm_proto::{RevisitRequest, Run, RunStatus, Scope, revisit_request::Job};
use std::path::Path;
use tonic::Status;

impl Coordinator {
    pub(super) async fn revisit_run(&self, mut request: RevisitRequest) -> Result<String, Status> {
        if !matches!(request.job, Some(Job::Evaluate(_))) {
            request.run = self.store.resolve(&request.run)?;
            triage::verify(&self.store).await?;
        }
        let coordinator = self.clone();
        // In a task of its own, so that a client that hangs up leaves no half-made run.
        let starting = tokio::spawn(async move {
            let (id, ownership) = coordinator.store.create()?;
            let (filler, new_id) = (coordinator.clone(), id.clone());
            let filled = tokio::task::spawn_blocking(move || filler.fill_from_turns(&new_id, request)).await;
            if let Err(status) = filled.unwrap_or_else(|error| Err(Status::internal(error.to_string()))) {
                coordinator.store.delete(&id, ownership)?;
                return Err(status);
            }
            supervisor::start(&coordinator, &id, ownership).await?;
            coordinator.store.mark_submitted(&id)?;
            Ok(id)
        });
        starting.await.map_err(|error| Status::internal(error.to_string()))?
    }

    fn fill_from_turns(&self, id: &str, request: RevisitRequest) -> Result<(), Status> {
        let current = if request.config.is_empty() { None } else { Some(plan_of(&request.config)?) };
        let source = |current: Option<Plan>| {
            let source = self.store.record(&request.run)?;
            let earlier = Targets::new(&source.plan()?, &source.run()?.config_path);
            Ok::<_, Status>((source, current.map(|plan| CurrentConfig::new(plan, &request.config_path, &earlier))))
        };
        let mut config_path = Some(&request.config_path).filter(|path| !path.is_empty());
        let plan = match request.job.ok_or_else(|| Status::invalid_argument("the request names no job"))? {
            Job::Regrade(_) => {
                let (source, current) = source(current)?;
                // A config that only lends its judge does not make the run its own.
                if current.as_ref().is_some_and(|current| !current.has_the_targets) {
                    config_path = None;
                }
                self.copy_to_regrade(id, &source, current)?
            }
            Job::Replay(wanted) => {
                let (source, current) = source(current)?;
                replay::fill(&self.store, id, &source, current, &wanted)?
            }
            Job::Evaluate(given) => {
                let current = current.ok_or_else(|| Status::invalid_argument("an evaluation needs a config"))?;
                evaluation::fill(&self.store.record(id)?, current, given.replies)?
            }
        };
        self.admit(&plan)?;
        let opening = self.store.record(id)?.change(|change| {
            change.run.id = id.into();
            change.run.config_hash = plan.hash();
            change.run.catalogue_version = redfarm_common::catalogue::version();
            if let Some(path) = config_path {
                change.run.config_path.clone_from(path);
            }
            change.set_plan(&plan)
        });
        Ok(opening?)
    }

    fn copy_to_regrade(&self, id: &str, source: &Record, current: Option<CurrentConfig>) -> Result<Plan, Status> {
        let (earlier, mut plan) = (source.run()?, source.plan()?);
        if earlier.status() == RunStatus::Running {
            return Err(Status::failed_precondition(format!("run {} is still running", earlier.id)));
        }
        plan.fingerprints = plan.known_fingerprints(Path::new(&earlier.config_path));
        if let Some(current) = current {
            plans::take_grading(&mut plan, &current);
        }
        self.store.copy(source, id)?;
        self.store.record(id)?.change(|change| {
            let run = &mut change.run;
            run.tags.insert("regrade-of".into(), earlier.id);
            run.set_scope(Scope::Grade);
            run.usage = None;
            run.spent = None;
            run.first_epoch = run.epoch + 1;
            change.clear_stop_request()?;
            change.regrade_all()
        })?;
        Ok(plan)
    }
}

/// Sets up a run whose cases have just been added.
fn open(change: &mut Change, scope: Scope, description: String) -> crate::store::Result<()> {
    let (started, planned) = (jiff::Timestamp::now().as_millisecond(), change.record.last_case()?);
    change.run = Run { scope: scope.into(), started, planned, description, ..Run::default() };
    Ok(())
}
