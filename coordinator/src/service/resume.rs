//! Goes on with a stored run.

use super::submit::plan_of;
use crate::report::{Options, Report};
use crate::store::Writer;
use crate::{Coordinator, supervisor, triage};
use redfarm_common::plan::{Budget, Plan};
use redfarm_proto::{Cost, ResumeRequest, Run, Scope};
use tonic::Status;

/// The stored plan, with the budget and limits that the request asks for.
fn revised(stored: Plan, run: &Run, request: &ResumeRequest) -> Result<Plan, Status> {
    let mut plan = stored;
    if !request.config.is_empty() {
        let current = plan_of(&request.config)?;
        let same_catalogue = run.catalogue_version == redfarm_common::catalogue::version();
        if let Some(setting) = plan.changed_setting(&current, same_catalogue) {
            return Err(Status::failed_precondition(format!(
                "the config has changed in its {setting} since the run began, and only its budget and limits may; \
                 start a new run, or pass --stored-config to go on as first planned"
            )));
        }
        plan.refresh(current);
    }
    plan.concurrency = request.concurrency.or(plan.concurrency);
    plan.budget = Budget {
        calls: request.budget_calls.or(plan.budget.calls),
        tokens: request.budget_tokens.or(plan.budget.tokens),
        usd: request.budget_usd.or(plan.budget.usd),
    };
    if plan.budget.usd.is_some()
        && let Some(unpriced) = plan.providers().find(|provider| provider.price().is_none())
    {
        return Err(Status::invalid_argument(format!("a budget in usd needs a price for `{}`", unpriced.name())));
    }
    Ok(plan)
}

impl Coordinator {
    pub(super) async fn resume_run(&self, request: ResumeRequest) -> Result<String, Status> {
        let id = self.store.resolve(&request.run)?;
        triage::verify(&self.store).await?;
        let ownership = self.store.own(&id)?;
        let writer = Writer::start(self.store.record(&id)?)?;
        let (plan, run) = writer.read(|record| Ok((record.plan()?, record.run()?))).await?;
        let plan = revised(plan, &run, &request)?;
        self.admit(&plan)?;
        let store = self.store.clone();
        let reopening = writer.change(move |change| {
            change.set_plan(&plan)?;
            change.clear_stop_request()?;
            let run = &mut change.run;
            run.count_resume();
            run.first_epoch = run.epoch + 1;
            run.checks.clear();
            if run.scope() == Scope::Grade {
                run.set_scope(Scope::Scan);
            }
            // Calls made while there was no budget were never granted, but they count against a new one.
            run.spent =
                Some(run.spent.unwrap_or_default().zip(Cost::from(run.usage.unwrap_or_default().total()), i64::max));
            run.reason.clear();
            Report::new(&store, change.record, Options::default())?.cut_short.reopen(change, request.retry_errors)?;
            change.void_doubted_passes()?;
            if request.retry_errors {
                change.retry_errors(&plan)?;
            }
            Ok(())
        });
        reopening.await?;
        supervisor::start(self, &id, ownership).await?;
        Ok(id)
    }
}
