//! Binds the addresses that the services listen on.

use anyhow::{Context, Result, ensure};
use redfarm::environment::variable;
use tokio::net::TcpListener;

/// Binds a service's address; beyond loopback, only if a token guards it.
pub async fn listen(address: &str) -> Result<TcpListener> {
    listen_behind("REDFARM_TOKEN", address).await
}

pub async fn listen_behind(token: &str, address: &str) -> Result<TcpListener> {
    let cannot_listen = || format!("cannot listen on {address}");
    let resolved: Vec<_> = tokio::net::lookup_host(address).await.with_context(cannot_listen)?.collect();
    let guarded = resolved.iter().all(|address| address.ip().is_loopback()) || variable(token).is_some();
    ensure!(guarded, "{address} is not a loopback address, so it needs a token: set {token}");
    TcpListener::bind(&resolved[..]).await.with_context(cannot_listen)
}
