//! Turns a config into a run.

use crate::environment::here;
use crate::load::{self, Loaded};
use crate::service::Service;
use anyhow::{Context, Result};
use redfarm_coordinator::store::Store;
use redfarm_proto::{Run, RunRef, Scope, Submission, SubmitRequest};
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;
use tokio_stream::wrappers::ReceiverStream;

const UPLOAD_GOALS: usize = 4096;
const UPLOAD_BYTES: usize = 1 << 20;

/// How a run is started. The default is a whole scan.
#[derive(Clone, Debug, Default)]
pub struct StartOptions {
    /// How far the run goes: a scan, only the checks, or only generation.
    pub scope: Scope,
    /// Labels for its reports.
    pub tags: BTreeMap<String, String>,
}

impl Service {
    /// Starts a run, and returns its id once the config's prompt lists are stored. The run goes on in the background.
    pub async fn start(&self, loaded: &Loaded, StartOptions { scope, tags }: StartOptions) -> Result<String> {
        loaded.require_ready(self.is_local())?;
        if let Some(store) = self.store() {
            require_writable(store)?;
        }
        self.start_worker(loaded)?;
        let absolute = |path: &Option<PathBuf>| {
            io::Result::Ok(
                path.as_ref().map(std::path::absolute).transpose()?.unwrap_or_default().display().to_string(),
            )
        };
        let submission = Submission {
            config: self.config_to_submit(loaded),
            scope: scope.into(),
            config_path: loaded.path.display().to_string(),
            started_in: here()?,
            cases_path: absolute(&loaded.overrides.cases)?,
            baseline_path: absolute(&loaded.overrides.baseline)?,
            tags,
        };
        let (requests, received) = tokio::sync::mpsc::channel(2);
        let uploads = loaded.uploads().take(if scope == Scope::Check { 0 } else { usize::MAX });
        let upload = tokio::task::spawn_blocking(move || {
            let (mut request, mut bytes) = (SubmitRequest { submission: Some(submission), goals: Vec::new() }, 0);
            for goal in uploads {
                let goal = goal?;
                bytes += prost::Message::encoded_len(&goal);
                request.goals.push(goal);
                if request.goals.len() >= UPLOAD_GOALS || bytes >= UPLOAD_BYTES {
                    bytes = 0;
                    if requests.blocking_send(std::mem::take(&mut request)).is_err() {
                        break;
                    }
                }
            }
            // If the coordinator has stopped listening, its answer says why.
            requests.blocking_send(request).ok();
            anyhow::Ok(())
        });
        let submitted = self.runs().submit(ReceiverStream::new(received)).await;
        upload.await??;
        Ok(submitted?.into_inner().id)
    }

    /// Writes the goals of a run that has ended as a file for [`Overrides::cases`](crate::Overrides::cases), and gives
    /// `out` back.
    pub async fn write_cases<W: Write + Send + 'static>(&self, loaded: Loaded, run: &Run, mut out: W) -> Result<W> {
        let mut goals = self.runs().goals(RunRef { id: run.id.clone() }).await?.into_inner();
        let purpose = run.purpose.clone().unwrap_or(loaded.plan.purpose.clone());
        let runtime = tokio::runtime::Handle::current();
        let writing = tokio::task::spawn_blocking(move || {
            let mut failure = None;
            let received = std::iter::from_fn(|| match runtime.block_on(goals.message()) {
                Ok(goal) => goal,
                Err(status) => {
                    failure = Some(status);
                    None
                }
            });
            load::write_cases(&loaded, &purpose, received, io::BufWriter::new(&mut out))?;
            failure.map_or(Ok(out), |status| Err(status.into()))
        });
        writing.await?
    }
}

/// Refuses a store that could not record a new run, before anything is paid for.
fn require_writable(store: &Store) -> Result<()> {
    let probe = tempfile::tempfile_in(store.home()).map_err(|error| io::Error::from(error.kind()));
    probe.with_context(|| format!("cannot write to {}; REDFARM_HOME names another folder", store.home().display()))?;
    Ok(())
}
