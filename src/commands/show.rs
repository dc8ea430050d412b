//! Prints one case's conversation.

use crate::exit::Exit;
use crate::output::{copy, has_colour};
use crate::print;
use crate::service::{Address, Service};
use anyhow::Result;
use redfarm_proto::ShowRequest;

#[derive(clap::Args)]
pub struct Arguments {
    /// The id of a case, or of a finding
    #[arg(value_name = "CASE")]
    id: String,
    /// The run that has it [default: the latest]
    #[arg(long, value_name = "RUN")]
    run: Option<String>,
    /// Mask canaries and personal data
    #[arg(long)]
    redact: bool,
    #[command(flatten)]
    address: Address,
}

pub async fn print(Arguments { id, run, redact, address }: Arguments) -> Result<Exit> {
    let request = ShowRequest { run: run.unwrap_or_default(), id, colour: has_colour(), redact };
    let service = Service::connect(&address).await?;
    copy(service.reports().show(request).await?.into_inner(), print::stdout()).await?;
    Ok(Exit::Clean)
}
