//! Binds the addresses that the services listen on.

use anyhow::Result;
use tokio::net::TcpListener;

pub use redfarm_common::access::listen_behind;

/// Binds a service's address; beyond loopback, only if a token guards it.
pub async fn listen(address: &str) -> Result<TcpListener> {
    Ok(listen_behind("REDFARM_TOKEN", address).await?)
}
