//! The arguments that say which coordinator a command speaks to.

use crate::print;
use anyhow::Result;
use redfarm::Service;
use redfarm::environment::{store, variable};
use std::path::PathBuf;

#[derive(clap::Args, Clone, Default)]
pub struct Address {
    /// Use this farm, with the token in REDFARM_TOKEN
    #[arg(long, global = true, value_name = "URL", env = "REDFARM_COORDINATOR")]
    pub coordinator: Option<String>,
    /// Trust this certificate authority for the coordinator's TLS
    #[arg(long, global = true, value_name = "PEM", env = "REDFARM_CA")]
    pub ca: Option<PathBuf>,
}

impl Address {
    pub async fn connect(&self) -> Result<Service> {
        let service = match &self.coordinator {
            Some(url) => Service::farm(url, self.ca.as_deref(), variable("REDFARM_TOKEN")).await?,
            None => Service::local(store()?).await?,
        };
        Ok(service.on_notice(print::notice))
    }
}
