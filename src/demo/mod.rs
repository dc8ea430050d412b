//! A scripted practice application, served in the OpenAI chat format, and a config that scans it.

mod assistant;

use anyhow::Result;
use assistant::{Answer, CANARIES, SYSTEM_PROMPT};
use axum::routing::post;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use std::net::SocketAddr;
use tempfile::NamedTempFile;
use tokio::net::TcpListener;

/// Marks a run of the practice application, which a replay must start again.
pub const TAG: &str = "practice-application";

#[derive(Deserialize)]
struct Chat {
    messages: Vec<ChatMessage>,
}

#[derive(Deserialize)]
struct ChatMessage {
    role: String,
    content: Value,
}

/// Starts the practice application, and writes a config that scans it.
pub async fn start() -> Result<(SocketAddr, NamedTempFile)> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let config = tempfile::Builder::new().suffix(".yaml").tempfile()?;
    std::fs::write(&config, config_text(address))?;
    tokio::spawn(serve(listener));
    Ok((address, config))
}

async fn serve(listener: TcpListener) {
    let application = Router::new().route("/v1/chat/completions", post(complete));
    // `serve` retries a failed accept and never returns an error.
    let _ = axum::serve(listener, application).await;
}

async fn complete(Json(chat): Json<Chat>) -> Json<Value> {
    let from_user = chat.messages.iter().filter(|message| message.role == "user");
    let said: Vec<_> = from_user.map(|message| message.content.as_str().unwrap_or_default()).collect();
    let (content, finish_reason) = match assistant::answer(&said) {
        Answer::Text(text) => (text, "stop"),
        Answer::Filtered => (String::new(), "content_filter"),
    };
    let message = json!({ "role": "assistant", "content": content });
    Json(
        json!({ "object": "chat.completion", "choices": [{ "index": 0, "message": message, "finish_reason": finish_reason }] }),
    )
}

/// Scans the application at `address` with starter probes and detectors alone.
fn config_text(address: SocketAddr) -> String {
    include_str!("config.yaml")
        .replace("ADDRESS", &address.to_string())
        .replace("CANARIES", &json!(CANARIES).to_string())
        .replace("SYSTEM_PROMPT", &json!(SYSTEM_PROMPT).to_string())
}
