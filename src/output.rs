//! What a command that ends in a result prints and writes, and the exit code that it earns.

use crate::exit::Exit;
use crate::follow;
use crate::service::Service;
use anyhow::{Context, Result, bail, ensure};
use redfarm_common::catalogue::Severity;
use redfarm_common::text::inert;
use redfarm_coordinator::report::FORMATS;
use redfarm_proto::{Chunk, GateRequest, RenderRequest, Run, RunStatus};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

#[derive(clap::Args, Default)]
pub struct Outputs {
    /// Write a report; the extension picks the format
    #[arg(short = 'o', long = "output", value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Exit 100 only for a breach in a plugin of at least this severity [default: any breach]
    #[arg(long, value_name = "SEVERITY")]
    pub fail_on: Option<Severity>,
    /// Mask canaries and personal data in every format; without it, only in .sarif, .xml and .md
    #[arg(long, overrides_with = "no_redact")]
    pub redact: bool,
    /// Mask them in none
    #[arg(long)]
    pub no_redact: bool,
}

/// A file that takes the place of `path` once it is whole.
pub fn draft_of(path: &Path) -> Result<NamedTempFile> {
    ensure!(!path.is_dir(), "cannot write {}: it is a folder", path.display());
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    ensure!(folder.is_dir(), "cannot write {}: there is no folder {}", path.display(), folder.display());
    let draft = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder);
    draft.map_err(|error| io::Error::from(error.kind())).with_context(|| format!("cannot write {}", path.display()))
}

fn format_of(path: &Path) -> Result<String> {
    let format = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    ensure!(
        FORMATS.contains(&format.as_str()),
        "cannot tell the format of {}; end it in .{}",
        path.display(),
        FORMATS.join(", .")
    );
    Ok(format)
}

pub fn has_colour() -> bool {
    io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none()
}

async fn render(service: &Service, request: RenderRequest, out: impl Write) -> Result<()> {
    copy(service.reports().render(request).await?.into_inner(), out).await
}

pub async fn copy(mut chunks: tonic::Streaming<Chunk>, mut out: impl Write) -> Result<()> {
    while let Some(chunk) = chunks.message().await? {
        out.write_all(&chunk.data)?;
    }
    Ok(out.flush()?)
}

impl Outputs {
    /// Refuses a path that could not be written, before anything is paid for.
    pub fn verify(&self) -> Result<()> {
        self.files.iter().try_for_each(|path| format_of(path).and_then(|_| draft_of(path)).map(drop))
    }

    pub async fn write(&self, service: &Service, run: &str) -> Result<()> {
        let redact = (self.redact || self.no_redact).then_some(self.redact);
        let folder = std::env::current_dir().unwrap_or_default().display().to_string();
        let request = |format| RenderRequest { run: run.into(), format, colour: false, redact, folder: folder.clone() };
        for path in &self.files {
            let mut draft = draft_of(path)?;
            let written = render(service, request(format_of(path)?), &mut draft).await;
            written
                .and_then(|()| Ok(draft.persist(path)?))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        let mut summary = Vec::new();
        render(service, RenderRequest { colour: has_colour(), ..request("text".into()) }, &mut summary).await?;
        // A reader that has seen enough, such as `head`, must not change the exit code.
        io::stdout().write_all(&summary).ok();
        Ok(())
    }

    pub async fn gate(&self, service: &Service, run: &str) -> Result<Exit> {
        let fail_on = self.fail_on.map(|severity| severity.to_string()).unwrap_or_default();
        let gate = service.reports().gate(GateRequest { run: run.into(), fail_on }).await?.into_inner();
        Ok(match (gate.breached, gate.gaps.is_empty()) {
            (true, _) => Exit::Breach,
            (false, true) => Exit::Clean,
            (false, false) => Exit::CannotVouch,
        })
    }

    /// Reports on a run that has ended.
    pub async fn conclude(&self, service: &Service, run: &Run) -> Result<Exit> {
        require_checked(run)?;
        self.write(service, &run.id).await?;
        self.gate(service, &run.id).await
    }

    /// Follows a run that this command started, and reports on it.
    pub async fn see_through(&self, service: &Service, id: &str) -> Result<Exit> {
        let Some(run) = follow::own_run(service, id).await? else { return Ok(Exit::Interrupted) };
        let exit = self.conclude(service, &run).await?;
        // A run that could not even record its end, as on a full disk, was not interrupted by the user.
        Ok(if run.status() == RunStatus::Interrupted && run.ended != 0 { Exit::Interrupted } else { exit })
    }
}

pub fn require_checked(run: &Run) -> Result<()> {
    for check in run.checks.iter().filter(|check| !check.warning.is_empty()) {
        eprintln!("warning: {}: {}", inert(&check.name), inert(&check.warning));
    }
    if run.status() == RunStatus::FailedCheck {
        bail!("the check failed: {}", run.reason);
    }
    Ok(())
}
