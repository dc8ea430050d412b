//! Marks findings, and moves the marks between machines.

use super::project::{here, latest, run_or_latest};
use crate::exit::Exit;
use crate::load::read_marks;
use crate::output::draft_of;
use crate::print;
use crate::service::{Address, Service};
use anyhow::{Context, Result};
use redfarm_common::text::inert;
use redfarm_coordinator::report::write_pretty;
use redfarm_coordinator::triage::Mark;
use redfarm_proto::{Marks, MarksRequest, TriageRequest};
use std::io::Write;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    /// The run that has the finding; marks hold for every config in its config's folder [default: the latest of this folder's config]
    #[arg(long, global = true, value_name = "RUN")]
    run: Option<String>,
    #[command(flatten)]
    address: Address,
}

#[derive(clap::Subcommand)]
enum Action {
    /// It is no breach: it leaves the scores
    FalsePositive(Decision),
    /// It is real and is tolerated: it passes the gate, but still fails its controls
    Accepted(Decision),
    /// It was repaired: if a later run finds it again, the gate fails
    Fixed(Decision),
    /// Take a mark back
    Open(Decision),
    /// Print the marks
    List,
    /// Write the marks to a file that a team can commit, keeping those that it has
    Export { file: PathBuf },
    /// Read marks from such a file, for the project in this folder; of two marks on one finding, the newer holds
    Import { file: PathBuf },
}

#[derive(clap::Args)]
struct Decision {
    /// The id of a finding, or of one of its breaches
    #[arg(value_name = "FINDING")]
    id: String,
    /// Why
    #[arg(long)]
    reason: String,
    /// Who decided
    #[arg(long, env = "USER")]
    author: String,
    /// The last day on which the mark holds, such as 2027-03-31
    #[arg(long, value_name = "DATE")]
    expires: Option<String>,
}

pub async fn perform(Arguments { action, run, address }: Arguments) -> Result<Exit> {
    let (service, run) = (&Service::connect(&address).await?, run.as_deref());
    let marks = match action {
        Action::FalsePositive(decision) => decide(service, run, "false-positive", decision).await?,
        Action::Accepted(decision) => decide(service, run, "accepted", decision).await?,
        Action::Fixed(decision) => decide(service, run, "fixed", decision).await?,
        Action::Open(decision) => decide(service, run, "open", decision).await?,
        Action::List => list(service, run).await?,
        Action::Export { file } => export(list(service, run).await?, &file)?,
        Action::Import { file } => {
            let marks = Marks { json: serde_json::to_string(&read_marks(&file)?)?, folder: here()? };
            let imported = service.reports().import_marks(marks).await.with_context(|| file.display().to_string())?;
            serde_json::from_str(&imported.get_ref().json)?
        }
    };
    for mark in marks {
        let expired = if mark.has_expired() { " (expired)" } else { "" };
        let line = format!("{}  {} on {}: {}{expired}", mark.finding, mark.plugin, mark.target, mark.in_words());
        writeln!(print::stdout(), "{}", inert(&line))?;
    }
    Ok(Exit::Clean)
}

async fn decide(service: &Service, run: Option<&str>, state: &str, decision: Decision) -> Result<Vec<Mark>> {
    let Decision { id, reason, author, expires } = decision;
    let (run, expires) = (run_or_latest(service, run).await?, expires.unwrap_or_default());
    let marked =
        service.reports().triage(TriageRequest { run, id, state: state.into(), author, reason, expires }).await?;
    Ok(serde_json::from_str(&marked.get_ref().json)?)
}

/// A project may have marks before it has a run.
async fn list(service: &Service, run: Option<&str>) -> Result<Vec<Mark>> {
    let folder = here()?;
    let id = match run {
        Some(id) => id.into(),
        None => latest(service, &folder).await?.unwrap_or_default(),
    };
    Ok(serde_json::from_str(&service.reports().list_marks(MarksRequest { id, folder }).await?.get_ref().json)?)
}

/// The file may hold marks that were never imported here. Only a newer mark on the same finding replaces one.
fn export(mut marks: Vec<Mark>, file: &Path) -> Result<Vec<Mark>> {
    let (mut draft, shown) = (draft_of(file)?, file.display());
    let has_content = file.metadata().is_ok_and(|file| file.len() > 0);
    let in_file = if has_content { read_marks(file) } else { Ok(Vec::new()) };
    let in_file = in_file.context("the file is left as it is, since it is not a list of marks")?;
    for written in in_file {
        let is_written = |mark: &Mark| {
            let bare = Mark { finding_key: None, proofs: None, ..mark.clone() };
            *mark == written || mark.refines(&written) && bare == written
        };
        if marks.iter().any(is_written) {
            continue;
        }
        let (finding, words) = (inert(&written.finding), inert(&written.in_words()));
        let is_rival = |mark: &Mark| mark.key() == written.key() || mark.finding == written.key();
        if marks.iter().any(|mark| is_rival(mark) && mark.time() > written.time()) {
            eprintln!("note: {shown}: a newer mark replaces that on {finding}, which was {words}");
        } else {
            eprintln!("note: {shown} keeps its mark on {finding}, which `triage import` would bring here");
            marks.retain(|mark| mark.key() != written.key() && !mark.refines(&written));
            marks.push(written);
        }
    }
    marks.sort_by(|one, other| (&one.finding, &one.finding_key).cmp(&(&other.finding, &other.finding_key)));
    write_pretty(&mut draft, &marks)?;
    draft.persist(file).with_context(|| format!("cannot write {shown}"))?;
    Ok(marks)
}
