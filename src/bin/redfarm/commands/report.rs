//! Reports on a stored run.

use super::runs::Which;
use crate::exit::Exit;
use crate::output::Outputs;
use anyhow::Result;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    outputs: Outputs,
}

/// Reading a result is no failure, so the gate applies only if `--fail-on` asks for it.
pub async fn write(Arguments { which, outputs }: Arguments) -> Result<Exit> {
    outputs.verify()?;
    let (service, run, _) = which.find().await?;
    outputs.spare_inputs_of(&service, &run)?;
    outputs.write(&service, &run.id).await?;
    if outputs.fail_on.is_some() { outputs.gate(&service, &run.id).await } else { Ok(Exit::Clean) }
}
