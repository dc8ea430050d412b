//! Turns a submitted config, which is untrusted, into a run.

use crate::store::{self, Change, Writer};
use crate::{Coordinator, supervisor, triage};
use redfarm_common::plan::{Origin, Plan};
use redfarm_proto::{Goal, Run, Scope, Submission, SubmitRequest};
use std::sync::Arc;
use tonic::{Status, Streaming};

pub(super) fn plan_of(config: &str) -> Result<Plan, Status> {
    let invalid = |error: &dyn std::fmt::Display| Status::invalid_argument(format!("config: {error}"));
    let config = serde_json::from_str(config).map_err(|error| invalid(&error))?;
    Plan::new(&config, &mut Vec::new()).map_err(|fault| invalid(&fault))
}

fn add_goals(change: &mut Change, plan: &Plan, goals: &[Goal]) -> store::Result<()> {
    goals.iter().try_for_each(|goal| change.add_goal(goal, None, &plan.cases(goal)).map(drop))
}

impl Coordinator {
    /// Refuses a plan that asks for more than the workers give.
    pub(super) fn admit(&self, plan: &Plan) -> Result<(), Status> {
        if self.settings.on_farm {
            plan.check_variables_for_farm().map_err(|fault| Status::permission_denied(format!("config: {fault}")))?;
        }
        self.roster.refusal(&plan.needs()).map_or(Ok(()), |refusal| Err(Status::permission_denied(refusal)))
    }

    pub(super) async fn submit_run(&self, mut requests: Streaming<SubmitRequest>) -> Result<String, Status> {
        let SubmitRequest { submission, goals } = requests.message().await?.unwrap_or_default();
        let submission =
            submission.ok_or_else(|| Status::invalid_argument("the first message must hold the submission"))?;
        let plan = Arc::new(plan_of(&submission.config)?);
        self.admit(&plan)?;
        if submission.scope() != Scope::Generate {
            triage::verify(&self.store).await?;
        }
        let (id, ownership) = self.store.create()?;
        match self.fill_record(&id, submission, plan, goals, requests).await {
            Ok(()) => supervisor::start(self, &id, ownership).await?,
            Err(status) => {
                self.store.delete(&id, ownership)?;
                return Err(status);
            }
        }
        self.store.mark_submitted(&id)?;
        Ok(id)
    }

    async fn fill_record(
        &self,
        id: &str,
        submission: Submission,
        plan: Arc<Plan>,
        first_goals: Vec<Goal>,
        mut requests: Streaming<SubmitRequest>,
    ) -> Result<(), Status> {
        let scope = submission.scope();
        let counts = plan.counts();
        let run = Run {
            id: id.into(),
            scope: submission.scope,
            started: jiff::Timestamp::now().as_millisecond(),
            description: plan.description.clone(),
            config_path: submission.config_path,
            started_in: submission.started_in,
            cases_path: submission.cases_path,
            baseline_path: submission.baseline_path,
            config_hash: plan.hash(),
            catalogue_version: redfarm_common::catalogue::version(),
            tags: submission.tags,
            planned: counts.cases,
            ..Run::default()
        };
        if run.planned == 0 && scope != Scope::Check {
            let why = counts.not_tested.first().map(|first| format!(" ({}: {})", first.plugin, first.reason));
            let why = why.unwrap_or_default();
            return Err(Status::invalid_argument(format!("the plan has no cases{why}; `redfarm plan` has more")));
        }
        let writer = Writer::start(self.store.record(id)?)?;
        let (shared, store) = (plan.clone(), self.store.clone());
        let opening = writer.change(move |change| {
            change.run = run;
            let mut stored = Plan::clone(&shared);
            if scope == Scope::Scan {
                super::revisit::add_earlier_breaches(&store, change, &mut stored)?;
            }
            change.set_plan(&stored)?;
            (0..shared.sources.len() as u32)
                .try_for_each(|source| add_goals(change, &shared, &shared.given_goals(source)))
        });
        opening.await?;

        let awaited = |source: &redfarm_common::plan::Source| {
            if matches!(source.origin, Origin::Uploaded) { source.goals } else { 0 }
        };
        let mut missing: Vec<u64> = plan.sources.iter().map(awaited).collect();
        let mut next = Some(first_goals);
        while let Some(goals) = next {
            for goal in &goals {
                let left = missing.get_mut(goal.source as usize).filter(|left| **left > 0);
                *left.ok_or_else(|| {
                    Status::invalid_argument(format!("source {} takes no more goals", goal.source))
                })? -= 1;
            }
            let shared = plan.clone();
            writer.change(move |change| add_goals(change, &shared, &goals)).await?;
            next = requests.message().await?.map(|request| request.goals);
        }
        match missing.iter().sum::<u64>() {
            missing if missing > 0 && scope != Scope::Check => {
                Err(Status::invalid_argument(format!("{missing} listed prompts never arrived")))
            }
            _ => Ok(()),
        }
    }
}
