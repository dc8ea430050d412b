//! What a command that ends in a result prints and writes, and the exit code that it earns.

use crate::exit::Exit;
use crate::service::Service;
use crate::{follow, load, print};
use anyhow::{Context, Result, bail, ensure};
use redfarm_common::catalogue::Severity;
use redfarm_coordinator::report::{FORMATS, PUBLISHED, redact_run};
use redfarm_proto::{Chunk, GateRequest, RenderRequest, Run, RunStatus};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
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
    /// Leave what the target said out of every format; without it, only in .sarif, .xml and .md
    #[arg(long, overrides_with = "no_redact")]
    pub redact: bool,
    /// Leave it out of none
    #[arg(long)]
    pub no_redact: bool,
}

/// The umask then decides who may read the file.
const USUAL_MODE: u32 = 0o666;
/// For a file that holds what a target leaked.
const OWNER_ONLY: u32 = 0o600;

/// A file that takes the place of `path` once it is whole.
pub fn draft_of(path: &Path) -> Result<NamedTempFile> {
    draft_with_mode(path, USUAL_MODE)
}

fn draft_with_mode(path: &Path, mode: u32) -> Result<NamedTempFile> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let draft = || {
        ensure!(folder.is_dir(), "there is no folder {}", folder.display());
        match path.metadata() {
            Ok(file) if file.is_dir() => bail!("it is a folder"),
            Ok(file) if file.permissions().readonly() => bail!("it is read-only"),
            Err(error) if error.kind() != io::ErrorKind::NotFound => bail!(error),
            _ => {}
        }
        let draft = tempfile::Builder::new().permissions(PermissionsExt::from_mode(mode)).tempfile_in(folder);
        // The error itself names the draft, which means nothing to the user.
        Ok(draft.map_err(|error| io::Error::from(error.kind()))?)
    };
    draft().with_context(|| format!("cannot write {}", path.display()))
}

/// Refuses an output that is one of `inputs`, under whatever name, or that holds marks.
pub fn spare(inputs: &[PathBuf], output: &Path) -> Result<()> {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    let is_input = identity(output).is_some_and(|own| inputs.iter().any(|input| identity(input) == Some(own)));
    ensure!(!is_input, "cannot write {}: the scan reads that file; give `-o` another name", output.display());
    ensure!(!load::holds_marks(output), "cannot write {}: it holds marks; give `-o` another name", output.display());
    Ok(())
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

async fn write_report(service: &Service, request: RenderRequest, path: &Path) -> Result<()> {
    let mut draft = draft_with_mode(path, if request.redact() { USUAL_MODE } else { OWNER_ONLY })?;
    let written = render(service, request, draft.as_file_mut()).await;
    written
        .and_then(|()| Ok(draft.persist(path).map(drop).map_err(io::Error::from)?))
        .with_context(|| format!("cannot write {}", path.display()))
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

    pub fn spare(&self, inputs: &[PathBuf]) -> Result<()> {
        self.files.iter().try_for_each(|path| spare(inputs, path))
    }

    /// As `spare`, for the inputs of a stored run and of the config in this folder.
    pub fn spare_inputs_of(&self, service: &Service, run: &Run) -> Result<()> {
        if !self.files.iter().any(|path| path.exists()) {
            return Ok(());
        }
        let mut inputs = load::inputs(None);
        // A farm's run may be someone else's, so the config that it names is not read here.
        if service.is_local() && !run.on_farm {
            inputs.extend(load::inputs(Some(Path::new(&run.config_path))));
        }
        inputs.extend([&run.cases_path, &run.baseline_path].map(PathBuf::from));
        self.spare(&inputs)
    }

    /// Writes every report that can be written, and only then fails on the others.
    pub async fn write(&self, service: &Service, run: &str) -> Result<()> {
        let folder = std::env::current_dir().unwrap_or_default().display().to_string();
        let request = |format: String| RenderRequest {
            run: run.into(),
            redact: Some(self.redact || !self.no_redact && PUBLISHED.contains(&format.as_str())),
            format,
            colour: false,
            folder: folder.clone(),
        };
        let mut failures = Vec::new();
        for path in &self.files {
            failures.extend(write_report(service, request(format_of(path)?), path).await.err());
        }
        let summary = RenderRequest { colour: has_colour(), ..request("text".into()) };
        failures.extend(render(service, summary, print::stdout()).await.err());
        let Some(last) = failures.pop() else { return Ok(()) };
        failures.iter().for_each(print::error);
        Err(last)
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
        let mut shown = run.clone();
        if self.redact {
            redact_run(&mut shown);
        }
        require_checked(&shown)?;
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
    if run.status() == RunStatus::FailedCheck {
        bail!("the check failed: {}", run.reason);
    }
    Ok(())
}
