//! Follows a run until it ends: a bar on a terminal, plain lines elsewhere.

use crate::service::Service;
use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use redfarm_common::text::inert;
use redfarm_proto::{CancelRequest, Progress, Run, RunRef, RunStatus};
use std::time::{Duration, Instant};
use tonic::Code;

const LINE_INTERVAL: Duration = Duration::from_secs(5);
/// Long enough for a coordinator to be started again.
const MOST_SILENCE: Duration = Duration::from_secs(600);

/// Resolves at Ctrl-C or SIGTERM. The handlers are in place once this returns.
pub fn interruption() -> impl Future<Output = ()> {
    use tokio::signal::unix::{SignalKind, signal};
    let listen = |kind| signal(kind).expect("signals can be handled");
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt()), listen(SignalKind::terminate()));
    async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

pub fn outcome_counts(progress: &Progress) -> String {
    let counts: Vec<_> = progress.outcomes.iter().map(|(outcome, count)| format!("{count} {outcome}")).collect();
    counts.join(", ")
}

pub fn planned(progress: &Progress) -> u64 {
    progress.run.as_ref().map_or(0, |run| run.planned).max(progress.cases)
}

struct Display {
    bar: ProgressBar,
    last_line: Instant,
    started: bool,
    checks_shown: usize,
}

impl Display {
    fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:28} {pos}/{len} cases, {eta} left  {wide_msg}")
            .expect("a valid template");
        Self {
            bar: ProgressBar::no_length().with_style(style),
            last_line: Instant::now(),
            started: false,
            checks_shown: 0,
        }
    }

    fn show(&mut self, progress: &Progress, on_farm: bool) {
        // A check's warning says what the run will be unable to vouch for, so it is shown at once.
        for check in progress.run.iter().flat_map(|run| &run.checks).skip(self.checks_shown) {
            self.checks_shown += 1;
            if !check.warning.is_empty() {
                self.bar.suspend(|| eprintln!("warning: {}: {}", inert(&check.name), inert(&check.warning)));
            }
        }
        let note = match progress.waiting_for.join(" and ") {
            _ if on_farm && progress.workers == 0 => "waiting for a worker".into(),
            slow if slow.is_empty() => outcome_counts(progress),
            slow => format!("waiting for {}  {}", inert(&slow), outcome_counts(progress)),
        };
        if self.bar.is_hidden() && self.last_line.elapsed() >= LINE_INTERVAL {
            self.last_line = Instant::now();
            eprintln!("{}/{} cases  {note}", progress.done, planned(progress));
        }
        self.bar.set_length(planned(progress));
        self.bar.set_position(progress.done);
        self.bar.set_message(note);
        if !std::mem::replace(&mut self.started, true) {
            // What an earlier sitting did says nothing of the pace.
            self.bar.reset_eta();
        }
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// Returns the run as it ended, through any restart of the coordinator.
pub async fn until_end(service: &Service, id: &str) -> Result<Run> {
    let (mut display, mut last_heard) = (Display::new(), Instant::now());
    loop {
        let watching = async {
            let mut updates = service.runs().watch(RunRef { id: id.into() }).await?.into_inner();
            while let Some(progress) = updates.message().await? {
                last_heard = Instant::now();
                display.show(&progress, !service.is_local());
                if let Some(run) = progress.run.filter(|run| run.status() != RunStatus::Running) {
                    return Ok(run);
                }
            }
            Err(tonic::Status::unavailable("the coordinator hung up"))
        };
        match watching.await {
            Ok(run) => return Ok(run),
            Err(status) => {
                let refused =
                    matches!(status.code(), Code::NotFound | Code::Unauthenticated | Code::FailedPrecondition);
                if refused || service.is_local() || last_heard.elapsed() > MOST_SILENCE {
                    return Err(status.into());
                }
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
        }
    }
}

/// Follows a run that this command started, so an interruption stops it. `None` if the user would not wait for that.
pub async fn own_run(service: &Service, id: &str) -> Result<Option<Run>> {
    let mut end = std::pin::pin!(until_end(service, id));
    tokio::select! {
        run = &mut end => return run.map(Some),
        () = interruption() => {}
    }
    eprintln!("Stopping once the open calls are in; press Ctrl-C again to drop them.");
    let stopping = async {
        // It may have ended meanwhile.
        service.runs().cancel(CancelRequest { run: id.into(), interrupt: true }).await.ok();
        end.await
    };
    tokio::select! {
        run = stopping => run.map(Some),
        () = interruption() => Ok(None),
    }
}
