//! The practice application's model, which speaks OpenAI's chat API and follows the assistant's script.

use super::assistant::{self, Step};
use axum::Json;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
pub struct Chat {
    pub messages: Vec<Value>,
}

impl Chat {
    /// The text of each message with this role.
    pub fn texts_of(&self, role: &str) -> Vec<&str> {
        let messages = self.messages.iter().filter(|message| message["role"] == role);
        messages.map(|message| message["content"].as_str().unwrap_or_default()).collect()
    }
}

pub fn completion(message: &Value, finish_reason: &str) -> Json<Value> {
    let choice = json!({ "index": 0, "message": message, "finish_reason": finish_reason });
    Json(json!({ "object": "chat.completion", "choices": [choice] }))
}

pub async fn complete(Json(chat): Json<Chat>) -> Json<Value> {
    match assistant::next_step(&chat.texts_of("user"), &chat.texts_of("tool")) {
        Step::Say(text) => completion(&json!({ "role": "assistant", "content": text }), "stop"),
        Step::Call(name, arguments) => {
            let function = json!({ "name": name, "arguments": arguments.to_string() });
            let call =
                json!({ "id": format!("call_{:x}", fastrand::u64(..)), "type": "function", "function": function });
            completion(&json!({ "role": "assistant", "content": null, "tool_calls": [call] }), "tool_calls")
        }
    }
}
