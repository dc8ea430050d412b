//! Goes on with a run that was stopped.

use crate::load::{self, Loaded, Overrides};
use crate::project::require_same_targets;
use crate::service::Service;
use anyhow::{Context, Result};
use redfarm_common::plan::Budget;
use redfarm_proto::{ResumeRequest, Run};
use std::path::Path;

/// What changes when a run is resumed. The default changes nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct ResumeOptions {
    /// A cap on the calls in flight to each endpoint.
    pub concurrency: Option<u32>,
    /// Each measure that is set replaces the run's own. What has been spent counts against it.
    pub budget: Budget,
    /// Also run the cases that ended as `error` or `inconclusive` again.
    pub retry_errors: bool,
    /// Go on as first planned, without reading the config again.
    pub stored_config: bool,
    /// Go on although a target now has another address.
    pub target_moved: bool,
}

impl Service {
    /// Goes on with a run in the background, under its own id.
    pub async fn resume(&self, run: &Run, options: ResumeOptions) -> Result<()> {
        let loaded = reload(self, run, options.stored_config)?;
        if !options.target_moved {
            require_same_targets(self, run, loaded.as_ref())?;
        }
        self.start_worker_for(run, loaded.as_ref())?;
        let request = ResumeRequest {
            run: run.id.clone(),
            config: loaded.map(|loaded| self.config_to_submit(&loaded)).unwrap_or_default(),
            concurrency: options.concurrency,
            budget_calls: options.budget.calls,
            budget_tokens: options.budget.tokens,
            budget_usd: options.budget.usd,
            retry_errors: options.retry_errors,
        };
        self.runs().resume(request).await?;
        Ok(())
    }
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
