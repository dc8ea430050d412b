//! The service that commands call.

use super::Replies;
use crate::Coordinator;
use futures::{StreamExt, stream};
use redfarm_proto::runs_server::Runs;
use redfarm_proto::{
    CancelRequest, CaseRecord, Goal, ListRequest, Progress, ProjectRequest, ProjectRun, ResumeRequest, RevisitRequest,
    RunRef, RunStatus, SubmitRequest,
};
use std::time::{Duration, Instant};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

type Answer<T> = Result<Response<T>, Status>;

/// Between a watcher's updates. A wide run takes long to read, so it is read less often.
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
const PAUSE_PER_READ: u32 = 50;

fn is_running(progress: &Progress) -> bool {
    progress.run.as_ref().is_some_and(|run| run.status() == RunStatus::Running)
}

impl Coordinator {
    async fn progress(&self, id: &str) -> Result<Progress, Status> {
        let read = self.store.read(id, |record| {
            let progress = record.progress()?;
            let short = !is_running(&progress) && progress.run.as_ref().is_some_and(|run| progress.cases < run.planned);
            Ok(Progress { shortfalls: if short { record.shortfalls()? } else { Vec::new() }, ..progress })
        });
        let progress = read.await?;
        let live = progress.run.as_ref().and_then(|run| self.roster.runs.borrow().get(&run.id).cloned());
        let waiting_for = live.map(|live| live.waiting_for()).unwrap_or_default();
        Ok(Progress { workers: self.roster.workers().len() as u32, waiting_for, ..progress })
    }
}

#[tonic::async_trait]
impl Runs for Coordinator {
    type ListStream = Replies<Progress>;
    type OfProjectStream = Replies<ProjectRun>;
    type WatchStream = Replies<Progress>;
    type GoalsStream = Replies<Goal>;
    type CasesStream = Replies<CaseRecord>;

    async fn submit(&self, request: Request<Streaming<SubmitRequest>>) -> Answer<RunRef> {
        // In a task of its own, so that a client that hangs up leaves no half-made run.
        let coordinator = self.clone();
        let submitted = tokio::spawn(async move { coordinator.submit_run(request.into_inner()).await }).await;
        Ok(Response::new(RunRef { id: submitted.map_err(|error| Status::internal(error.to_string()))?? }))
    }

    async fn list(&self, _: Request<ListRequest>) -> Answer<Self::ListStream> {
        let coordinator = self.clone();
        let runs = stream::iter(self.store.ids()?).filter_map(move |id| {
            let coordinator = coordinator.clone();
            // One damaged record must not hide the others.
            async move {
                coordinator
                    .progress(&id)
                    .await
                    .inspect_err(|error| tracing::warn!("run {id}: {}", error.message()))
                    .ok()
                    .map(Ok)
            }
        });
        Ok(Response::new(runs.boxed()))
    }

    async fn of_project(&self, request: Request<ProjectRequest>) -> Answer<Self::OfProjectStream> {
        let (store, folder) = (self.store.clone(), request.into_inner().folder);
        let runs = stream::iter(store.ids()?).filter_map(move |id| {
            let (store, folder) = (store.clone(), folder.clone());
            async move { super::project::own_run(&store, &id, folder).await.transpose() }
        });
        Ok(Response::new(runs.boxed()))
    }

    async fn status(&self, request: Request<RunRef>) -> Answer<Progress> {
        self.progress(&request.get_ref().id).await.map(Response::new)
    }

    async fn watch(&self, request: Request<RunRef>) -> Answer<Self::WatchStream> {
        let id = self.store.resolve(&request.get_ref().id)?;
        let changes = self.roster.runs.subscribe();
        let updates = stream::unfold(Some((self.clone(), id, changes, Duration::ZERO)), |state| async {
            let (coordinator, id, mut changes, pause) = state?;
            let may_have_ended =
                async { while changes.changed().await.is_ok() && changes.borrow().contains_key(&id) {} };
            // The run may belong to another process, so the record is polled as well.
            tokio::time::timeout(pause, may_have_ended).await.ok();
            let asked = Instant::now();
            let progress = coordinator.progress(&id).await;
            let pause = (asked.elapsed() * PAUSE_PER_READ).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            let goes_on = progress.as_ref().is_ok_and(is_running);
            Some((progress, goes_on.then_some((coordinator, id, changes, pause))))
        });
        Ok(Response::new(updates.boxed()))
    }

    async fn cancel(&self, request: Request<CancelRequest>) -> Answer<RunRef> {
        let CancelRequest { run, interrupt } = request.into_inner();
        let status = if interrupt { RunStatus::Interrupted } else { RunStatus::Cancelled };
        let run = self.store.read(&run, move |record| record.request_stop(status).and_then(|()| record.run())).await?;
        match run.status() {
            RunStatus::Running => Ok(Response::new(RunRef { id: run.id })),
            status => Err(Status::failed_precondition(format!("run {} is not running: it is {status}", run.id))),
        }
    }

    async fn resume(&self, request: Request<ResumeRequest>) -> Answer<RunRef> {
        Ok(Response::new(RunRef { id: self.resume_run(request.into_inner()).await? }))
    }

    async fn delete(&self, request: Request<RunRef>) -> Answer<RunRef> {
        let id = &request.get_ref().id;
        self.store.delete(id, self.store.own(id)?)?;
        Ok(Response::new(request.into_inner()))
    }

    async fn goals(&self, request: Request<RunRef>) -> Answer<Self::GoalsStream> {
        let record = self.store.record(&self.store.resolve(&request.get_ref().id)?)?;
        let (goals, received) = tokio::sync::mpsc::channel(256);
        tokio::task::spawn_blocking(move || {
            record.goals().try_for_each(|goal| goals.blocking_send(goal.map_err(Status::from)).ok())
        });
        Ok(Response::new(ReceiverStream::new(received).boxed()))
    }

    async fn cases(&self, request: Request<RunRef>) -> Answer<Self::CasesStream> {
        let record = self.store.record(&self.store.resolve(&request.get_ref().id)?)?;
        let (plan, (cases, received)) = (record.plan()?, tokio::sync::mpsc::channel(16));
        tokio::task::spawn_blocking(move || {
            record.case_records(&plan).try_for_each(|case| cases.blocking_send(case.map_err(Status::from)).ok())
        });
        Ok(Response::new(ReceiverStream::new(received).boxed()))
    }

    async fn revisit(&self, request: Request<RevisitRequest>) -> Answer<RunRef> {
        Ok(Response::new(RunRef { id: self.revisit_run(request.into_inner()).await? }))
    }
}
