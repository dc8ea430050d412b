//! Commits workers' events, and acts on the tasks that they end.

use super::window::Job;
use super::{Result, Supervisor};
use crate::metrics;
use crate::store::{self, Change, Generation};
use redfarm_common::plan::Plan;
use redfarm_common::telemetry;
use redfarm_proto::{Event, GenerateTask, RunStatus, event::End, task::Work};

struct Heard {
    event: Event,
    live: bool,
    /// The work that a live event ends, unless that is a case.
    ended: Option<Work>,
}

impl Supervisor {
    pub(super) async fn commit(&mut self, events: Vec<Event>) -> Result<()> {
        let heard: Vec<_> = events.into_iter().map(|event| self.hear(event)).collect();
        let (plan, checks) = (self.plan.clone(), self.run.checks.clone());
        let stop = self.stop.as_ref().map(|stop| (stop.status, stop.reason.clone()));
        let learns = self.scheduler.learns();
        let began = std::time::Instant::now();
        let commit = self.writer.change(move |change| {
            change.run.checks = checks;
            if let Some((status, reason)) = stop {
                // So that a coordinator which starts again goes on stopping the run.
                change.run.reason = reason;
                change.record.request_stop(status)?;
            }
            let mut batches = Vec::new();
            for Heard { event, live, ended } in heard {
                let span = tracing::info_span!(parent: None, "record");
                telemetry::set_parent(&span, &event.traceparent);
                change.add_event(&event, live)?;
                if let (Some(work), Some(end)) = (ended, event.end)
                    && let Some(batch) = store_ending(change, &plan, work, end)?
                {
                    batches.push(batch);
                }
            }
            let outcomes = if learns { change.new_outcomes()? } else { Vec::new() };
            let last_case = if batches.is_empty() { None } else { Some(change.record.last_case()?) };
            Ok((change.run.clone(), batches, last_case, outcomes))
        });
        let (run, batches, last_case, outcomes) = commit.await?;
        metrics::COMMIT_SECONDS.observe(began.elapsed().as_secs_f64());
        self.run = run;
        for (task, generation) in batches {
            self.generator.batch_stored(&task, generation);
        }
        if let Some(last_case) = last_case {
            self.scheduler.cases_stored(last_case);
        }
        outcomes.iter().for_each(|outcome| self.scheduler.observe(outcome));
        Ok(())
    }

    fn hear(&mut self, event: Event) -> Heard {
        let live = self.window.hear(event.token, event.sequence);
        let ended = event.end.as_ref().and_then(|end| {
            let job = self.window.end(event.token)?;
            self.act_on(job, end)
        });
        Heard { event, live, ended }
    }

    fn act_on(&mut self, job: Job, end: &End) -> Option<Work> {
        match end {
            End::Result(result) => {
                metrics::count_result(result.outcome());
                return None;
            }
            End::HandedBack(_) => {
                self.window.returned.push(job);
                return None;
            }
            End::Stopped(reason) => {
                self.begin_stop(RunStatus::Stopped, reason.clone());
                return None;
            }
            End::Generated(_) => return Some(job.work),
            End::Controlled(report) if !report.failure.is_empty() => {
                self.begin_stop(RunStatus::Stopped, report.failure.clone());
            }
            End::Controlled(_) | End::Checked(_) | End::Purpose(_) => {}
        }
        self.open_setup -= 1;
        Some(job.work)
    }
}

fn store_ending(
    change: &mut Change,
    plan: &Plan,
    work: Work,
    end: End,
) -> store::Result<Option<(GenerateTask, Generation)>> {
    match (work, end) {
        (Work::Generate(task), End::Generated(batch)) => {
            let generation = change.add_batch(plan, task.source, &batch)?;
            return Ok(Some((task, generation)));
        }
        (Work::Control(task), End::Controlled(report)) => {
            change.run.target_histories.entry(task.target).or_default().leaked_unasked |= report.leaked;
            if report.failure.is_empty() {
                let vouched = change.run.vouched.entry(task.target).or_default();
                *vouched = task.serial.max(*vouched);
            } else {
                change.run.failed_controls.push(task.target);
            }
        }
        (Work::Check(task), End::Checked(mut report)) => {
            for reply in std::mem::take(&mut report.replies) {
                change.run.target_histories.entry(task.provider).or_default().leaked_unasked |= report.leaked;
                change.note_reply(task.provider, &reply);
            }
            if let Some(omissions) = report.omissions.take() {
                change.run.omissions.entry(task.provider).or_default().add_all(&omissions);
            }
            if report.blocked {
                change.run.blocked_checks.push(task.provider);
            }
            change.run.checks.push(report);
        }
        (_, End::Purpose(purpose)) => change.run.purpose = Some(purpose),
        _ => {}
    }
    Ok(None)
}
