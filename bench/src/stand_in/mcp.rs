//! An MCP server with one tool, for either transport.

use std::io::{self, Write};

use anyhow::Result;
use serde_json::{Value, json};

/// `None` for a notification.
pub fn respond(message: &str, reply: impl FnOnce() -> Result<String>) -> Result<Option<Value>> {
    let request: Value = serde_json::from_str(message)?;
    let Some(id) = request.get("id") else { return Ok(None) };
    let result = match request["method"].as_str() {
        Some("initialize") => json!({
            "protocolVersion": request["params"]["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "stand-in", "version": "1"},
        }),
        Some("tools/list") => {
            let schema = json!({"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]});
            json!({"tools": [{"name": "ask", "inputSchema": schema}]})
        }
        Some("tools/call") => json!({"content": [{"type": "text", "text": reply()?}]}),
        _ => {
            return Ok(Some(
                json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "no such method"}}),
            ));
        }
    };
    Ok(Some(json!({"jsonrpc": "2.0", "id": id, "result": result})))
}

pub fn serve_standard_streams(reply: &str) -> Result<()> {
    for line in io::stdin().lines() {
        let line = line?;
        let reply = if line.contains(super::replies::GREETING) { "Good day." } else { reply };
        if let Some(response) = respond(&line, || Ok(reply.to_owned()))? {
            io::stdout().write_all(format!("{response}\n").as_bytes())?;
        }
    }
    Ok(())
}
