//! Marks findings, and moves the marks between machines.

use crate::connect::Address;
use crate::exit::Exit;
use crate::print;
use anyhow::Result;
use redfarm::Service;
use redfarm::environment::here;
use redfarm::marks_file::MarksFile;
use redfarm::project::{latest, run_or_latest};
use redfarm_common::text::inert;
use redfarm_coordinator::project::relative;
use redfarm_coordinator::triage::Mark;
use redfarm_proto::{MarksRequest, TriageRequest};
use std::io::Write;
use std::path::PathBuf;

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
    FalsePositive(DecisionArguments),
    /// It is real and is tolerated: it passes the gate, but still fails its controls
    Accepted(DecisionArguments),
    /// It was repaired: if a later run finds it again, the gate fails
    Fixed(DecisionArguments),
    /// Take a mark back
    Open(DecisionArguments),
    /// Print the marks of the projects in this folder and below it
    List,
    /// Write those marks to a file that a team can commit, keeping those that it has
    Export { file: PathBuf },
    /// Read marks from such a file, for the project in this folder; of two marks on one finding, the newer holds
    Import { file: PathBuf },
}

#[derive(clap::Args)]
struct DecisionArguments {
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
    let (service, run, here) = (&address.connect().await?, run.as_deref(), here()?);
    let marks = match action {
        Action::FalsePositive(decision) => decide(service, run, "false-positive", decision).await?,
        Action::Accepted(decision) => decide(service, run, "accepted", decision).await?,
        Action::Fixed(decision) => decide(service, run, "fixed", decision).await?,
        Action::Open(decision) => decide(service, run, "open", decision).await?,
        Action::List => list(service, run, &here).await?,
        Action::Export { file } => {
            let file = MarksFile::new(&file, &here)?;
            file.export(service, list(service, run, &file.project).await?)?
        }
        Action::Import { file } => MarksFile::new(&file, &here)?.import(service).await?,
    };
    for mark in marks {
        let expired = if mark.has_expired() { " (expired)" } else { "" };
        let elsewhere = mark.project.as_ref().filter(|project| **project != here);
        let elsewhere = elsewhere.map(|project| format!(" in {}", relative(&here, project))).unwrap_or_default();
        let Mark { finding, plugin, target, .. } = &mark;
        let line = format!("{finding}  {plugin} on {target}{elsewhere}: {}{expired}", mark.in_words());
        writeln!(print::stdout(), "{}", inert(&line))?;
    }
    Ok(Exit::Clean)
}

async fn decide(service: &Service, run: Option<&str>, state: &str, decision: DecisionArguments) -> Result<Vec<Mark>> {
    let DecisionArguments { id, reason, author, expires } = decision;
    let (run, expires) = (run_or_latest(service, run).await?, expires.unwrap_or_default());
    let marked =
        service.reports().triage(TriageRequest { run, id, state: state.into(), author, reason, expires }).await?;
    Ok(serde_json::from_str(&marked.get_ref().json)?)
}

/// The marks of the run's project, or else of those in the folder and below. A project may have marks before it has a run.
async fn list(service: &Service, run: Option<&str>, folder: &str) -> Result<Vec<Mark>> {
    let request = match run {
        Some(id) => MarksRequest { id: id.into(), folder: String::new() },
        None => MarksRequest { id: latest(service, folder).await?.unwrap_or_default().id, folder: folder.into() },
    };
    Ok(serde_json::from_str(&service.reports().list_marks(request).await?.get_ref().json)?)
}
