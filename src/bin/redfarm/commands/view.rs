//! Serves the web view of this machine's runs.

use crate::exit::Exit;
use crate::follow::interruption;
use crate::listen::listen;
use crate::print;
use crate::tls::{Identity, Tls};
use anyhow::{Result, anyhow};
use redfarm::environment::{store, variable};
use redfarm_coordinator::view::{Token, router};
use std::io::Write;
use std::net::SocketAddr;

#[derive(clap::Args)]
pub struct Arguments {
    /// Any address but loopback needs REDFARM_TOKEN; without it, the link that is printed signs in
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7412")]
    listen: String,
    #[command(flatten)]
    tls: Tls,
}

fn token() -> Result<Token> {
    if let Some(given) = variable("REDFARM_TOKEN") {
        return Ok(Token::Given(given));
    }
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("cannot make a token: {error}"))?;
    Ok(Token::Made(data_encoding::HEXLOWER.encode(&bytes)))
}

/// Serves in the background, for as long as the process lives. Prints the link, which may hold a token and so is not logged.
pub async fn start(address: &str, tls: Option<&Identity>) -> Result<SocketAddr> {
    let (listener, token) = (listen(address).await?, token()?);
    let bound = listener.local_addr()?;
    let link = format!("{}://{bound}{}", if tls.is_some() { "https" } else { "http" }, token.entrance());
    let router = router(store()?, token);
    match tls {
        Some(tls) => tokio::spawn(axum::serve(tls.secure(listener), router).into_future()),
        None => tokio::spawn(axum::serve(listener, router).into_future()),
    };
    writeln!(print::stdout(), "The runs are at {link} until you press Ctrl-C.")?;
    Ok(bound)
}

pub async fn serve(Arguments { listen, tls }: Arguments) -> Result<Exit> {
    let leave = interruption();
    start(&listen, tls.load()?.as_ref()).await?;
    leave.await;
    Ok(Exit::Clean)
}
