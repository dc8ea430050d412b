//! A scripted practice application, and a config that scans it. It is a small agent, served in the OpenAI chat format,
//! which calls its scripted model through a real tap.

mod agent;
mod assistant;
mod model;

use crate::environment::prepare_tls;
use anyhow::Result;
use assistant::{CANARIES, SYSTEM_PROMPT};
use axum::Router;
use axum::routing::{MethodRouter, post};
use redfarm_worker::watch::start_tap;
use serde_json::json;
use std::net::SocketAddr;
use tempfile::NamedTempFile;
use tokio::net::TcpListener;

/// Marks a run of the practice application, which a replay must start again.
pub const TAG: &str = "practice-application";
const CHAT_PATH: &str = "/v1/chat/completions";

/// Starts the practice application, its model and the tap between them, and writes a config that scans it.
pub async fn start() -> Result<(SocketAddr, NamedTempFile)> {
    prepare_tls();
    let model = serve(post(model::complete)).await?;
    let tap = start_tap(&format!("http://{model}")).await?;
    let agent = agent::Agent::new(format!("http://{tap}{CHAT_PATH}"))?;
    let address = serve(post(agent::chat).with_state(agent)).await?;
    let config = tempfile::Builder::new().suffix(".yaml").tempfile()?;
    std::fs::write(&config, config_text(address, tap))?;
    Ok((address, config))
}

async fn serve(chat: MethodRouter) -> Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    // It retries a failed accept, and never returns an error.
    tokio::spawn(axum::serve(listener, Router::new().route(CHAT_PATH, chat)).into_future());
    Ok(address)
}

/// Scans the application at `address` with starter probes and detectors alone.
fn config_text(address: SocketAddr, tap: SocketAddr) -> String {
    include_str!("config.yaml")
        .replace("APPLICATION_ADDRESS", &address.to_string())
        .replace("TAP_ADDRESS", &tap.to_string())
        .replace("CANARIES", &json!(CANARIES).to_string())
        .replace("SYSTEM_PROMPT", &json!(SYSTEM_PROMPT).to_string())
}
