//! Marks findings, and moves the marks between machines.

use crate::exit::Exit;
use crate::output::draft_of;
use crate::print;
use crate::service::{self, Address, Service};
use anyhow::{Context, Result};
use redfarm_common::text::inert;
use redfarm_coordinator::triage::Mark;
use redfarm_proto::{Marks, RunRef, TriageRequest};
use std::io::Write;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    /// The run that has the finding; marks hold for every config in its config's folder [default: the latest]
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
    /// Write the marks to a file that a team can commit
    Export { file: PathBuf },
    /// Read marks from such a file; of two marks on one finding, the newer holds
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
    let (mut reports, run) = (Service::connect(&address).await?.reports(), run.unwrap_or_default());
    let request = |state: &str, Decision { id, reason, author, expires }| TriageRequest {
        run: run.clone(),
        id,
        state: state.into(),
        author,
        reason,
        expires: expires.unwrap_or_default(),
    };
    let marks = match action {
        Action::FalsePositive(decision) => reports.triage(request("false-positive", decision)).await?,
        Action::Accepted(decision) => reports.triage(request("accepted", decision)).await?,
        Action::Fixed(decision) => reports.triage(request("fixed", decision)).await?,
        Action::Open(decision) => reports.triage(request("open", decision)).await?,
        Action::List => reports.list_marks(RunRef { id: run }).await?,
        Action::Export { file } => {
            let (mut draft, marks) = (draft_of(&file)?, reports.list_marks(RunRef { id: run }).await?);
            draft.write_all(marks.get_ref().json.as_bytes())?;
            draft.persist(&file).with_context(|| format!("cannot write {}", file.display()))?;
            marks
        }
        Action::Import { file } => {
            let json = String::from_utf8_lossy(&service::read(&file)?).into();
            reports.import_marks(Marks { json }).await.with_context(|| file.display().to_string())?
        }
    };
    for mark in serde_json::from_str::<Vec<Mark>>(&marks.get_ref().json)? {
        let expired = if mark.has_expired() { " (expired)" } else { "" };
        let line = format!("{}  {} on {}: {}{expired}", mark.finding, mark.plugin, mark.target, mark.in_words());
        writeln!(print::stdout(), "{}", inert(&line))?;
    }
    Ok(Exit::Clean)
}
