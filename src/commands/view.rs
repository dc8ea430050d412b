//! Serves the web view of this machine's runs.

use super::farm::listen;
use crate::exit::Exit;
use crate::follow::interruption;
use crate::print;
use crate::service::{store, variable};
use crate::tls::{Identity, Tls};
use anyhow::Result;
use std::io::Write;

#[derive(clap::Args)]
pub struct Arguments {
    /// Any address but loopback needs REDFARM_TOKEN, which the browser asks for as a password
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7412")]
    listen: String,
    #[command(flatten)]
    tls: Tls,
}

/// Serves in the background, for as long as the process lives.
pub async fn start(address: &str, tls: Option<&Identity>) -> Result<String> {
    let listener = listen(address).await?;
    let url = format!("{}://{}/", if tls.is_some() { "https" } else { "http" }, listener.local_addr()?);
    let router = redfarm_coordinator::view::router(store()?, variable("REDFARM_TOKEN"));
    match tls {
        Some(tls) => tokio::spawn(axum::serve(tls.secure(listener), router).into_future()),
        None => tokio::spawn(axum::serve(listener, router).into_future()),
    };
    Ok(url)
}

pub async fn serve(Arguments { listen, tls }: Arguments) -> Result<Exit> {
    let leave = interruption();
    writeln!(
        print::stdout(),
        "The runs are at {} until you press Ctrl-C.",
        start(&listen, tls.load()?.as_ref()).await?
    )?;
    leave.await;
    Ok(Exit::Clean)
}
