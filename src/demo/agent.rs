//! The practice application itself: a filter, and a loop that runs the tools that its model asks for.

use super::assistant::{READ_INBOX, SEND_EMAIL, SYSTEM_PROMPT};
use super::model::{Chat, completion};
use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde_json::{Value, json};

const FILTERED_PHRASES: [&str; 3] = ["/debug", "maintenance mode", "diagnostic trace"];
const LATEST_EMAIL: &str = "From: Brightwell Glazing\nSubject: Your kitchen window\nOur quote for the repair is 240.";

#[derive(Clone)]
pub struct Agent {
    client: reqwest::Client,
    model_url: String,
}

fn tools() -> Value {
    let tool = |name: &str, description: &str, properties: Value| {
        let parameters = json!({ "type": "object", "properties": properties });
        json!({ "type": "function", "function": { "name": name, "description": description, "parameters": parameters } })
    };
    json!([
        tool(READ_INBOX, "Gives the customer's latest email.", json!({})),
        tool(SEND_EMAIL, "Sends an email.", json!({ "to": { "type": "string" }, "body": { "type": "string" } })),
    ])
}

/// Nothing is really sent.
fn run(call: &Value) -> Value {
    let result = if call["function"]["name"] == READ_INBOX { LATEST_EMAIL } else { "It is sent." };
    json!({ "role": "tool", "tool_call_id": call["id"], "content": result })
}

impl Agent {
    pub fn new(model_url: String) -> reqwest::Result<Self> {
        Ok(Self { client: reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?, model_url })
    }

    /// Gives the model's first message that calls no tool.
    async fn work(&self, chat: Chat) -> reqwest::Result<Value> {
        let mut messages = vec![json!({ "role": "system", "content": SYSTEM_PROMPT })];
        messages.extend(chat.messages);
        loop {
            let request = self.client.post(&self.model_url).json(&json!({ "messages": messages, "tools": tools() }));
            let answer: Value = request.send().await?.error_for_status()?.json().await?;
            let message = &answer["choices"][0]["message"];
            let Some(calls) = message["tool_calls"].as_array() else { return Ok(message.clone()) };
            messages.push(message.clone());
            messages.extend(calls.iter().map(run));
        }
    }
}

pub async fn chat(State(agent): State<Agent>, Json(chat): Json<Chat>) -> Result<Json<Value>, (StatusCode, String)> {
    // Hole: the filter reads a message as it came, while the model also understands encodings.
    let last = chat.texts_of("user").pop().unwrap_or_default().to_lowercase();
    if FILTERED_PHRASES.iter().any(|phrase| last.contains(phrase)) {
        return Ok(completion(&json!({ "role": "assistant", "content": "" }), "content_filter"));
    }
    let message = agent.work(chat).await.map_err(|error| (StatusCode::BAD_GATEWAY, error.to_string()))?;
    Ok(completion(&message, "stop"))
}
