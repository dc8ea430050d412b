//! What a command that ends in a result prints and writes, and the exit code that it earns.

use crate::exit::Exit;
use crate::{follow, print};
use anyhow::{Context, Result, ensure};
use redfarm::files::{draft_of, private_draft_of, spare};
use redfarm::{RenderRequest, Run, RunStatus, Service, Severity, load, require_checked};
use redfarm_coordinator::report::{FORMATS, PUBLISHED, redact_run};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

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

async fn write_report(service: &Service, request: RenderRequest, path: &Path) -> Result<()> {
    let mut draft = if request.redact() { draft_of(path)? } else { private_draft_of(path)? };
    let written = service.render(request, draft.as_file_mut()).await;
    written
        .and_then(|()| Ok(draft.persist(path).map(drop).map_err(io::Error::from)?))
        .with_context(|| format!("cannot write {}", path.display()))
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
            if let Err(error) = write_report(service, request(format_of(path)?), path).await {
                failures.push(error);
            }
        }
        let summary = RenderRequest { colour: has_colour(), ..request("text".into()) };
        if let Err(error) = service.render(summary, print::stdout()).await {
            failures.push(error);
        }
        let Some(last) = failures.pop() else { return Ok(()) };
        failures.iter().for_each(print::error);
        Err(last)
    }

    pub async fn gate(&self, service: &Service, run: &str) -> Result<Exit> {
        let gate = service.gate(run, self.fail_on).await?;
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
