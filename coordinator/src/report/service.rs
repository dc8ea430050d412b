//! The gRPC service for reports, the gate and triage.

use super::{CaseReport, FORMATS, Options, PUBLISHED, Report, SIGHTINGS, conversation, json};
use crate::project::Project;
use crate::store::{Record, Result, Store};
use crate::triage::{self, Decision, Mark};
use redfarm_common::catalogue::Severity;
use redfarm_proto::reports_server::Reports;
use redfarm_proto::{Chunk, GateReply, GateRequest, Marks, MarksRequest, RenderRequest, ShowRequest, TriageRequest};
use std::io::{self, BufWriter, Write};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status};

const CHUNK_BYTES: usize = 64 << 10;

type Chunks = ReceiverStream<Result<Chunk, Status>>;

#[derive(Clone)]
pub struct ReportsService {
    store: Store,
}

/// Blocks while the client is behind, so that a slow reader costs no memory.
struct ChunkWriter(mpsc::Sender<Result<Chunk, Status>>);

impl Write for ChunkWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = bytes.len().min(CHUNK_BYTES);
        self.0.blocking_send(Ok(Chunk { data: bytes[..length].into() })).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl ReportsService {
    pub fn new(store: Store) -> Self {
        Self { store }
    }

    async fn with_report<T, F>(&self, run: &str, options: Options, job: F) -> Result<T, Status>
    where
        T: Send + 'static,
        F: FnOnce(&Report, &Record) -> Result<T, Status> + Send + 'static,
    {
        let store = self.store.clone();
        self.store.read(run, move |record| Ok(job(&Report::new(&store, record, options)?, record))).await?
    }

    fn stream<F>(&self, run: String, options: Options, write: F) -> Response<Chunks>
    where
        F: FnOnce(&Report, &Record, &mut dyn Write) -> Result<(), Status> + Send + 'static,
    {
        let (service, (sender, chunks)) = (self.clone(), mpsc::channel(4));
        let mut out = BufWriter::with_capacity(CHUNK_BYTES, ChunkWriter(sender.clone()));
        tokio::spawn(async move {
            let writing = service.with_report(&run, options, move |report, record| {
                write(report, record, &mut out)?;
                Ok(out.flush()?)
            });
            if let Err(error) = writing.await {
                _ = sender.send(Err(error)).await;
            }
        });
        Response::new(ReceiverStream::new(chunks))
    }
}

#[tonic::async_trait]
impl Reports for ReportsService {
    type RenderStream = Chunks;
    type ShowStream = Chunks;

    async fn render(&self, request: Request<RenderRequest>) -> Result<Response<Chunks>, Status> {
        let RenderRequest { run, format, colour, redact, folder } = request.into_inner();
        if !["text", SIGHTINGS].contains(&format.as_str()) && !FORMATS.contains(&format.as_str()) {
            return Err(Status::invalid_argument(format!(
                "unknown format `{format}`; use one of {}",
                FORMATS.join(", ")
            )));
        }
        let redact = redact.unwrap_or(PUBLISHED.contains(&format.as_str()));
        let options = Options { redact, colour, folder };
        Ok(self.stream(run, options, move |report, record, out| Ok(report.write(record, &format, out)?)))
    }

    async fn gate(&self, request: Request<GateRequest>) -> Result<Response<GateReply>, Status> {
        let GateRequest { run, fail_on } = request.into_inner();
        let least = if fail_on.is_empty() {
            Severity::Informational
        } else {
            fail_on.parse().map_err(Status::invalid_argument)?
        };
        let store = self.store.clone();
        self.with_report(&run, Options::default(), move |Report { run, summary, relabelled, .. }, _| {
            // Under the label they outlast the address. If the store is read-only, they hold for as long as that does.
            relabelled.iter().try_for_each(|mark| triage::add(&store, &Project::of(run), mark)).ok();
            Ok(Response::new(GateReply { breached: summary.fails(least), gaps: summary.gaps.clone() }))
        })
        .await
    }

    async fn show(&self, request: Request<ShowRequest>) -> Result<Response<Chunks>, Status> {
        let ShowRequest { run, id, colour, redact } = request.into_inner();
        Ok(self.stream(run, Options { redact, ..Options::default() }, move |report, record, out| {
            Ok(conversation::write(&find(report, record, &id)?, colour, out)?)
        }))
    }

    async fn triage(&self, request: Request<TriageRequest>) -> Result<Response<Marks>, Status> {
        let TriageRequest { run, id, state, author, reason, expires } = request.into_inner();
        let decision =
            Decision { state: serde_json::from_value(state.into()).map_err(invalid)?, author, reason, expires };
        let store = self.store.clone();
        self.with_report(&run, Options::default(), move |report, record| {
            let mark = decision.about(&find(report, record, &id)?, &report.waivers).map_err(invalid)?;
            triage::add(&store, &Project::of(&report.run), &mark)?;
            reply_with(&[mark])
        })
        .await
    }

    async fn list_marks(&self, request: Request<MarksRequest>) -> Result<Response<Marks>, Status> {
        let (store, MarksRequest { id, folder }) = (self.store.clone(), request.into_inner());
        let project = match id.is_empty() && !folder.is_empty() {
            true => None,
            false => Some(Project::of(&store.read(&id, Record::run).await?)),
        };
        let list = move || match project {
            Some(project) if folder.is_empty() => {
                let named = |mark| Mark { project: Some(project.folder.clone()), ..mark };
                Ok(triage::latest(&store, &project)?.into_values().map(named).collect())
            }
            project => triage::of_projects(&store, &folder, project.as_ref().map(|project| project.folder.as_str())),
        };
        let mut marks = tokio::task::spawn_blocking(list).await.map_err(io::Error::other)??;
        marks.sort_by(|one, other| one.finding.cmp(&other.finding));
        reply_with(&marks)
    }

    async fn import_marks(&self, request: Request<Marks>) -> Result<Response<Marks>, Status> {
        let Marks { json, folder, fingerprints } = request.into_inner();
        let marks: Vec<Mark> = serde_json::from_str(&json).map_err(invalid)?;
        for mark in &marks {
            mark.validate().map_err(|problem| invalid(format!("finding {}: {problem}", mark.finding)))?;
        }
        let (store, folder) = (self.store.clone(), Some(folder).filter(|folder| !folder.is_empty()));
        let import = move || triage::import(&store, folder.as_deref(), &fingerprints, &marks);
        reply_with(&tokio::task::spawn_blocking(import).await.map_err(io::Error::other)??)
    }
}

fn invalid(problem: impl ToString) -> Status {
    Status::invalid_argument(problem.to_string())
}

fn find(report: &Report, record: &Record, id: &str) -> Result<CaseReport, Status> {
    let missing =
        || Status::not_found(format!("run {} has no case or finding `{id}`; `--run` names another run", report.run.id));
    report.find_case(record, id)?.ok_or_else(missing)
}

fn reply_with(marks: &[Mark]) -> Result<Response<Marks>, Status> {
    let mut written = Vec::new();
    json::write_pretty(&mut written, &marks)?;
    Ok(Response::new(Marks { json: String::from_utf8_lossy(&written).into(), ..Marks::default() }))
}
