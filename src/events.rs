//! Follows a run until it ends, through any restart of a farm's coordinator.

use crate::service::Service;
use anyhow::Result;
use futures::Stream;
use redfarm_proto::{CancelRequest, Progress, Run, RunRef, RunStatus};
use std::collections::VecDeque;
use std::time::{Duration, Instant};
use tonic::{Code, Status, Streaming};

/// Long enough for a coordinator to be started again.
const MOST_SILENCE: Duration = Duration::from_secs(600);
const RETRY_AFTER: Duration = Duration::from_millis(250);

/// Something that a run has done. Its texts may quote a target, so make them inert before printing them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum RunEvent {
    /// A check has found something that the run will be unable to vouch for.
    Warning {
        /// The role and the provider, such as `target support-bot`.
        check: String,
        /// What was found.
        text: String,
    },
    /// How the run stands. It comes up to four times a second.
    Progress(Box<Progress>),
    /// The last event: the run as it ended.
    Ended(Box<Run>),
}

struct Follower<'a> {
    service: &'a Service,
    id: &'a str,
    updates: Option<Streaming<Progress>>,
    waiting: VecDeque<RunEvent>,
    checks_seen: usize,
    last_heard: Instant,
    has_ended: bool,
}

impl Follower<'_> {
    async fn next(&mut self) -> Result<Option<RunEvent>> {
        while self.waiting.is_empty() && !self.has_ended {
            match self.update().await {
                Ok(progress) => self.take(progress),
                Err(status) if self.may_come_back(&status) => {
                    self.updates = None;
                    tokio::time::sleep(RETRY_AFTER).await;
                }
                Err(status) => return Err(status.into()),
            }
        }
        Ok(self.waiting.pop_front())
    }

    async fn update(&mut self) -> Result<Progress, Status> {
        let updates = match &mut self.updates {
            Some(updates) => updates,
            none => none.insert(self.service.runs().watch(RunRef { id: self.id.into() }).await?.into_inner()),
        };
        updates.message().await?.ok_or_else(|| Status::unavailable("the coordinator hung up"))
    }

    fn may_come_back(&self, status: &Status) -> bool {
        let refused = matches!(status.code(), Code::NotFound | Code::Unauthenticated | Code::FailedPrecondition);
        !refused && !self.service.is_local() && self.last_heard.elapsed() <= MOST_SILENCE
    }

    fn take(&mut self, progress: Progress) {
        self.last_heard = Instant::now();
        for check in progress.run.iter().flat_map(|run| &run.checks).skip(self.checks_seen) {
            self.checks_seen += 1;
            if !check.warning.is_empty() {
                self.waiting.push_back(RunEvent::Warning { check: check.name.clone(), text: check.warning.clone() });
            }
        }
        let ended = progress.run.as_ref().filter(|run| run.status() != RunStatus::Running).cloned();
        self.waiting.push_back(RunEvent::Progress(progress.into()));
        if let Some(run) = ended {
            self.waiting.push_back(RunEvent::Ended(run.into()));
            self.has_ended = true;
        }
    }
}

impl Service {
    /// A run's events, up to [`RunEvent::Ended`] or an error. Dropping the stream does not stop the run.
    pub fn events<'a>(&'a self, run: &'a str) -> impl Stream<Item = Result<RunEvent>> + Unpin + 'a {
        let watch = Follower {
            service: self,
            id: run,
            updates: None,
            waiting: VecDeque::new(),
            checks_seen: 0,
            last_heard: Instant::now(),
            has_ended: false,
        };
        Box::pin(futures::stream::try_unfold(watch, |mut watch| async move {
            Ok(watch.next().await?.map(|event| (event, watch)))
        }))
    }

    /// Asks a run to stop once its open calls are in. It can be resumed.
    pub async fn interrupt(&self, run: &str) -> Result<()> {
        self.runs().cancel(CancelRequest { run: run.into(), interrupt: true }).await?;
        Ok(())
    }
}
