//! Follows a run until it ends: a bar on a terminal, plain lines elsewhere.

use anyhow::{Result, bail};
use futures::TryStreamExt;
use indicatif::{ProgressBar, ProgressStyle};
use redfarm::{Progress, Run, RunEvent, Service};
use redfarm_common::text::inert;
use std::time::{Duration, Instant};

const LINE_INTERVAL: Duration = Duration::from_secs(5);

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
}

impl Display {
    fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:28} {pos}/{len} cases, {eta} left  {wide_msg}")
            .expect("a valid template");
        Self { bar: ProgressBar::no_length().with_style(style), last_line: Instant::now(), started: false }
    }

    fn show(&mut self, progress: &Progress, on_farm: bool) {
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
            // What was done before a `resume` says nothing of the pace.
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
    let (mut display, mut events) = (Display::new(), service.events(id));
    while let Some(event) = events.try_next().await? {
        match event {
            RunEvent::Warning { check, text } => {
                display.bar.suspend(|| eprintln!("warning: {}: {}", inert(&check), inert(&text)));
            }
            RunEvent::Progress(progress) => display.show(&progress, !service.is_local()),
            RunEvent::Ended(run) => return Ok(*run),
            _ => {}
        }
    }
    bail!("the coordinator hung up")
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
        service.interrupt(id).await.ok();
        end.await
    };
    tokio::select! {
        run = stopping => run.map(Some),
        () = interruption() => Ok(None),
    }
}
