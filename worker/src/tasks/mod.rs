//! What each kind of task does.

mod case;
mod check;
mod check_server;
mod check_watching;
mod controls;
mod generate;
mod harmless;
mod places;
mod purpose;
mod user_task;

use crate::attack::PreparedStrategies;
use crate::client::CallError;
use crate::run::attempt::TaskAttempt;
use futures::FutureExt;
use redfarm_common::telemetry;
use redfarm_proto::{event::End, task::Work};
use std::panic::AssertUnwindSafe;
use tracing::Instrument;

/// `alone` says that the task is suspected of killing workers, and so runs with no other.
pub async fn perform(attempt: &TaskAttempt, strategies: &PreparedStrategies, work: Option<Work>, alone: bool) -> End {
    if alone {
        // The coordinator must know which task was running if this worker dies.
        attempt.report(None).await;
        attempt.published().await;
    }
    let span = tracing::info_span!(parent: None, "task", redfarm.run.id = attempt.run.id, redfarm.outcome = tracing::field::Empty);
    telemetry::set_parent(&span, attempt.traceparent());
    let performing = async {
        Ok(match work {
            Some(Work::Case(task)) => End::Result(case::run(attempt, strategies, task).await?),
            Some(Work::Generate(task)) if attempt.run.plan.sources[task.source as usize].user_task().is_some() => {
                End::Generated(Box::pin(user_task::survey(attempt, &task)).await?)
            }
            Some(Work::Generate(task)) => End::Generated(Box::pin(generate::batch(attempt, &task)).await?),
            Some(Work::Check(task)) => {
                End::Checked(Box::pin(check::provider(attempt, strategies, task.provider)).await?)
            }
            Some(Work::ExtractPurpose(_)) => End::Purpose(Box::pin(purpose::extract(attempt)).await?),
            Some(Work::Control(task)) => End::Controlled(Box::pin(controls::ask(attempt, task.target)).await?),
            None => End::Stopped("a worker got a kind of task that it does not know".into()),
        })
    };
    match AssertUnwindSafe(performing).catch_unwind().instrument(span).await {
        Ok(Ok(end)) => end,
        Ok(Err(CallError::HandedBack)) => End::HandedBack(true),
        Ok(Err(error)) => End::Stopped(error.to_string()),
        Err(_) => End::Stopped("a worker failed while setting the run up; its log has the cause".into()),
    }
}
