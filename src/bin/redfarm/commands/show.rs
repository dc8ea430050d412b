//! Prints one case's conversation.

use crate::connect::Address;
use crate::exit::Exit;
use crate::output::has_colour;
use crate::print;
use anyhow::Result;
use redfarm::project::run_or_latest;
use redfarm_proto::ShowRequest;

#[derive(clap::Args)]
pub struct Arguments {
    /// The id of a case, or of a finding
    #[arg(value_name = "CASE")]
    id: String,
    /// The run that has it [default: the latest of this folder's config]
    #[arg(long, value_name = "RUN")]
    run: Option<String>,
    /// Leave out what the target said
    #[arg(long)]
    redact: bool,
    #[command(flatten)]
    address: Address,
}

pub async fn print(Arguments { id, run, redact, address }: Arguments) -> Result<Exit> {
    let service = address.connect().await?;
    let request = ShowRequest { run: run_or_latest(&service, run.as_deref()).await?, id, colour: has_colour(), redact };
    service.show(request, print::stdout()).await?;
    Ok(Exit::Clean)
}
