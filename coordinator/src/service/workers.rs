//! The service that workers call.

use super::Replies;
use crate::Coordinator;
use crate::roster::LiveRun;
use futures::StreamExt;
use redfarm_proto::workers_server::Workers;
use redfarm_proto::{
    Agents, AnnounceReply, Announcement, Assignments, GrantReply, GrantRequest, Hello, KeptTrial, LessonsReply,
    LessonsRequest, PlanReply, RunRef, Waits,
};
use tokio_stream::wrappers::WatchStream;
use tonic::{Request, Response, Status};

type Answer<T> = Result<Response<T>, Status>;

impl Coordinator {
    fn live(&self, id: &str) -> Result<LiveRun, Status> {
        self.roster.runs.borrow().get(id).cloned().ok_or_else(|| Status::not_found(format!("run {id} is not running")))
    }
}

#[tonic::async_trait]
impl Workers for Coordinator {
    type EnlistStream = Replies<Assignments>;

    async fn enlist(&self, request: Request<Hello>) -> Answer<Self::EnlistStream> {
        let allowance = serde_json::from_str(&request.get_ref().allowance)
            .map_err(|error| Status::invalid_argument(error.to_string()))?;
        let (roster, lease_ms) = (self.roster.clone(), self.settings.lease.as_millis() as u64);
        let allowance = roster.enlist(allowance);
        let changes = WatchStream::new(roster.runs.subscribe());
        let assign = move |_| {
            let services = roster.services.all().iter().map(ToString::to_string).collect();
            Ok(Assignments { runs: roster.assignments(&allowance), lease_ms, services })
        };
        Ok(Response::new(changes.map(assign).boxed()))
    }

    async fn fetch_plan(&self, request: Request<RunRef>) -> Answer<PlanReply> {
        let plan = self.live(&request.get_ref().id)?.writer.read(|record| record.plan_json()).await?;
        Ok(Response::new(PlanReply { plan }))
    }

    async fn fetch_agents(&self, request: Request<RunRef>) -> Answer<Agents> {
        let run = self.live(&request.get_ref().id)?.writer.read(|record| record.run()).await?;
        Ok(Response::new(Agents { agents: run.checks.into_iter().filter_map(|check| Some(*check.agent?)).collect() }))
    }

    async fn grant(&self, request: Request<GrantRequest>) -> Answer<GrantReply> {
        let GrantRequest { run, wanted, settled } = request.into_inner();
        let LiveRun { plan, writer, .. } = self.live(&run)?;
        Ok(Response::new(
            writer.change(move |change| Ok(change.grant(plan.budget, settled.unwrap_or_default(), &wanted))).await?,
        ))
    }

    async fn announce(&self, request: Request<Announcement>) -> Answer<AnnounceReply> {
        let Announcement { run, case, send, token } = request.into_inner();
        let first = self.live(&run)?.writer.change(move |change| change.announce(case, send, token)).await?;
        Ok(Response::new(AnnounceReply { first }))
    }

    async fn recall_trial(&self, request: Request<KeptTrial>) -> Answer<KeptTrial> {
        let key = request.get_ref().key;
        Ok(Response::new(KeptTrial { key, trial: self.store.trial(key) }))
    }

    async fn keep_trial(&self, request: Request<KeptTrial>) -> Answer<KeptTrial> {
        let kept = request.into_inner();
        self.store.keep_trial(kept.key, kept.trial.unwrap_or_default())?;
        Ok(Response::new(kept))
    }

    async fn report_waits(&self, request: Request<Waits>) -> Answer<RunRef> {
        let Waits { run, waits } = request.into_inner();
        self.live(&run)?.note_waits(waits);
        Ok(Response::new(RunRef { id: run }))
    }

    async fn lessons(&self, request: Request<LessonsRequest>) -> Answer<LessonsReply> {
        let LessonsRequest { run, target } = request.into_inner();
        Ok(Response::new(LessonsReply {
            techniques: self.live(&run)?.writer.read(move |record| record.lessons(target)).await?,
        }))
    }
}
