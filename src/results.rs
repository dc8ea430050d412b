//! Reads a run's results, from this machine's store or a farm's.

use crate::service::Service;
use anyhow::{Result, bail};
use redfarm_common::catalogue::Severity;
use redfarm_coordinator::report::{Diff, SIGHTINGS, Sighting};
use redfarm_proto::{Chunk, GateReply, GateRequest, Progress, RenderRequest, Run, RunRef, RunStatus, ShowRequest};
use std::io::Write;

impl Service {
    /// How a run stands now.
    pub async fn status(&self, run: &str) -> Result<Progress> {
        Ok(self.runs().status(RunRef { id: run.into() }).await?.into_inner())
    }

    /// One breach of each of a run's findings, the most severe first, with its goal shortened. Those that a mark or a
    /// baseline lets through are included.
    pub async fn findings(&self, run: &str) -> Result<Vec<Sighting>> {
        // Against no earlier run, every finding is new.
        let mut diff = Diff::default();
        self.each_result(run, false, |case| diff.after(case)).await?;
        Ok(diff.changes().into_iter().flat_map(|changed| changed.findings).cloned().collect())
    }

    /// Hands over each case that has a result, one at a time. To `redact` withholds the goals that hold a secret.
    pub async fn each_result(&self, run: &str, redact: bool, mut take: impl FnMut(Sighting)) -> Result<()> {
        let request = RenderRequest {
            run: run.into(),
            format: SIGHTINGS.into(),
            redact: Some(redact),
            ..RenderRequest::default()
        };
        let (mut chunks, mut unread) = (self.reports().render(request).await?.into_inner(), Vec::new());
        while let Some(chunk) = chunks.message().await? {
            for piece in chunk.data.split_inclusive(|byte| *byte == b'\n') {
                unread.extend(piece);
                if piece.ends_with(b"\n") {
                    take(serde_json::from_slice(&unread)?);
                    unread.clear();
                }
            }
        }
        Ok(())
    }

    /// Whether a run has an open breach in a plugin of at least the severity `fail_on`, and if not, whether it can
    /// vouch for that. Only a reply with no breach and no gaps is a pass.
    pub async fn gate(&self, run: &str, fail_on: Option<Severity>) -> Result<GateReply> {
        let fail_on = fail_on.map(|severity| severity.to_string()).unwrap_or_default();
        Ok(self.reports().gate(GateRequest { run: run.into(), fail_on }).await?.into_inner())
    }

    /// Writes a report. Its `format` is one of the extensions that `-o` takes, or `text`.
    pub async fn render(&self, request: RenderRequest, out: impl Write) -> Result<()> {
        copy(self.reports().render(request).await?.into_inner(), out).await
    }

    /// Writes one case's conversation.
    pub async fn show(&self, request: ShowRequest, out: impl Write) -> Result<()> {
        copy(self.reports().show(request).await?.into_inner(), out).await
    }

    /// Deletes a run that has ended, and frees its space.
    pub async fn delete(&self, run: &str) -> Result<()> {
        self.runs().delete(RunRef { id: run.into() }).await?;
        Ok(())
    }
}

async fn copy(mut chunks: tonic::Streaming<Chunk>, mut out: impl Write) -> Result<()> {
    while let Some(chunk) = chunks.message().await? {
        out.write_all(&chunk.data)?;
    }
    Ok(out.flush()?)
}

/// Fails if the run ended because a target or a model failed its check.
pub fn require_checked(run: &Run) -> Result<()> {
    if run.status() == RunStatus::FailedCheck {
        bail!("the check failed: {}", run.reason);
    }
    Ok(())
}
