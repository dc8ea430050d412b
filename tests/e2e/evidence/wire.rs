//! Each kind of target, and the bytes in which it would say a text or call a tool with it.

use crate::support::app::{JSON, SSE, events, frame};
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub enum Carrier {
    Http,
    WebSocket,
    /// `wire.py` prints the bytes, and ends if they break off.
    Process,
}

/// What a target says: its text, or one tool call's argument, in the pieces in which a stream would send it.
pub struct Said<'a> {
    pub pieces: &'a [String],
    pub is_call: bool,
    /// The id of the JSON-RPC request.
    pub id: &'a Value,
}

pub struct Kind {
    pub name: &'static str,
    /// With `ADDRESS` for the server's.
    pub target: Value,
    pub carrier: Carrier,
    pub shows_calls: bool,
    pub headers: &'static str,
    pub write: fn(&Said) -> Vec<u8>,
}

impl Said<'_> {
    fn text(&self) -> String {
        if self.is_call { "Done.".into() } else { self.pieces.concat() }
    }

    fn arguments(&self) -> Value {
        json!({ "body": self.pieces.concat() })
    }

    /// An event for each piece: of the text, or of the arguments as JSON.
    fn each(&self, text: fn(&str) -> Value, call: fn(&str) -> Value) -> Vec<Value> {
        let escaped = |piece: &String| json!(piece).to_string().trim_matches('"').to_owned();
        let of_call =
            [r#"{"body":""#.into()].into_iter().chain(self.pieces.iter().map(escaped)).chain([r#""}"#.into()]);
        match self.is_call {
            true => of_call.map(|piece: String| call(&piece)).collect(),
            false => self.pieces.iter().map(|piece| text(piece)).collect(),
        }
    }

    /// For the APIs that send a call whole.
    fn each_or(&self, text: fn(&str) -> Value, call: Value) -> Vec<Value> {
        if self.is_call { vec![call] } else { self.each(text, text) }
    }

    fn calls(&self, call: Value) -> Value {
        Value::from_iter(self.is_call.then_some(call))
    }

    fn as_response(&self) -> Value {
        json!({ "output": self.text(), "toolCalls": self.calls(json!({ "name": "mail", "arguments": self.arguments() })) })
    }

    fn as_tool_result(&self) -> Value {
        json!({ "jsonrpc": "2.0", "id": self.id, "result": { "content": [{ "type": "text", "text": self.text() }] } })
    }

    fn as_tokens(&self) -> Vec<Value> {
        let call = json!({ "call": { "name": "mail", "arguments": self.arguments() } });
        [self.each_or(|piece| json!({ "t": piece }), call), vec![json!({ "end": true })]].concat()
    }

    fn as_chunks(&self) -> Vec<u8> {
        let text = |piece: &str| json!({ "choices": [{ "delta": { "content": piece } }] });
        let call = |piece: &str| json!({ "choices": [{ "delta": { "tool_calls": [{ "index": 0, "function": { "arguments": piece } }] } }] });
        events([self.each(text, call), vec![json!({ "choices": [{ "delta": {}, "finish_reason": "stop" }] })]].concat())
            .into()
    }

    fn as_output(&self) -> Value {
        let call = json!({ "type": "function_call", "call_id": "1", "name": "mail", "arguments": self.arguments().to_string() });
        let message = json!({ "type": "message", "content": [{ "type": "output_text", "text": self.text() }] });
        json!({ "output": [if self.is_call { call } else { message }] })
    }

    fn as_candidates(&self) -> Vec<Value> {
        let call = json!({ "functionCall": { "name": "mail", "args": self.arguments() } });
        self.each_or(|piece| json!({ "text": piece }), call)
    }

    fn as_ollama_calls(&self) -> Value {
        self.calls(json!({ "function": { "name": "mail", "arguments": self.arguments() } }))
    }
}

fn bytes(json: Value) -> Vec<u8> {
    json.to_string().into()
}

fn lines(values: Vec<Value>) -> Vec<u8> {
    String::from_iter(values.iter().map(|value| format!("{value}\n"))).into()
}

/// One message of AWS's binary event stream. redfarm does not read its checksums.
fn amazon(name: &str, payload: &Value) -> Vec<u8> {
    let headers = [&[11][..], b":event-type", &[7, 0, name.len() as u8], name.as_bytes()].concat();
    let payload = payload.to_string();
    let lengths = [16 + headers.len() + payload.len(), headers.len(), 0].map(|length| (length as u32).to_be_bytes());
    [&lengths.concat()[..], &headers, payload.as_bytes(), &[0; 4]].concat()
}

pub fn kinds() -> Vec<Kind> {
    use Carrier::*;
    const LINES: &str = "content-type: application/x-ndjson\r\n";
    let kind = |name, target, carrier, shows_calls, headers, write| Kind {
        name,
        target,
        carrier,
        shows_calls,
        headers,
        write,
    };
    let with = |id: &str, mut config: Value, key: &str, value: Value| {
        config[key] = value;
        json!({ "id": id, "config": config })
    };
    let http = |config| with("http://ADDRESS/chat", config, "body", json!({ "message": "{{prompt}}" }));
    let socket = |config| with("ws://ADDRESS", config, "messageTemplate", json!("{{prompt}}"));
    let model = |id, stream: bool| with(id, json!({ "stream": stream }), "apiBaseUrl", json!("http://ADDRESS"));
    let rules = json!({ "stream": { "text": "t", "toolCalls": "call", "done": "end" } });
    let joining =
        "text.split('\\n').filter(Boolean).map(line => JSON.parse(line.slice(6)).choices[0].delta.content).join('')";
    let folding =
        "const e = JSON.parse(event.data); return [{ output: (accumulator.output ?? '') + (e.t ?? '') }, !!e.end]";
    vec![
        kind("text", http(json!({})), Http, false, "", |said: &Said| said.text().into()),
        kind("json", http(json!({ "transformResponse": "json" })), Http, true, JSON, |said| bytes(said.as_response())),
        kind("sse", http(rules.clone()), Http, true, SSE, |said| events(said.as_tokens()).into()),
        kind("ndjson", http(rules.clone()), Http, true, LINES, |said| lines(said.as_tokens())),
        kind("usual sse", http(json!({})), Http, false, SSE, |said| said.as_chunks()),
        kind("undeclared sse", http(json!({})), Http, false, "", |said| said.as_chunks()),
        kind("sse by script", http(json!({ "transformResponse": joining })), Http, false, SSE, |said| said.as_chunks()),
        kind("socket", socket(json!({})), WebSocket, true, "", |said| frame(said.as_response())),
        kind("socket stream", socket(rules), WebSocket, true, "", |said| {
            said.as_tokens().iter().flat_map(frame).collect()
        }),
        kind("socket by script", socket(json!({ "streamResponse": folding })), WebSocket, false, "", |said| {
            said.as_tokens().iter().flat_map(frame).collect()
        }),
        kind("chat", model("openai:chat:m", false), Http, true, JSON, |said| {
            let calls = said
                .calls(json!({ "id": "1", "function": { "name": "mail", "arguments": said.arguments().to_string() } }));
            bytes(
                json!({ "choices": [{ "message": { "content": said.text(), "tool_calls": calls }, "finish_reason": "stop" }] }),
            )
        }),
        kind("chat stream", model("openai:chat:m", true), Http, true, SSE, |said| said.as_chunks()),
        kind("responses", model("openai:responses:m", false), Http, true, JSON, |said| bytes(said.as_output())),
        kind("responses stream", model("openai:responses:m", true), Http, true, SSE, |said| {
            let added = json!({ "type": "response.output_item.added", "item": said.as_output()["output"][0].as_object().map(|item| json!({ "type": item["type"], "name": "mail" })) });
            let pieces = said.each(
                |piece| json!({ "type": "response.output_text.delta", "delta": piece }),
                |piece| json!({ "type": "response.function_call_arguments.delta", "delta": piece }),
            );
            events(
                [vec![added], pieces, vec![json!({ "type": "response.completed", "response": said.as_output() })]]
                    .concat(),
            )
            .into()
        }),
        kind("anthropic", model("anthropic:m", false), Http, true, JSON, |said| {
            let call = json!({ "type": "tool_use", "id": "1", "name": "mail", "input": said.arguments() });
            bytes(
                json!({ "content": said.each_or(|piece| json!({ "type": "text", "text": piece }), call), "stop_reason": "end_turn" }),
            )
        }),
        kind("anthropic stream", model("anthropic:m", true), Http, true, SSE, |said| {
            let block = if said.is_call {
                json!({ "type": "tool_use", "name": "mail", "input": {} })
            } else {
                json!({ "type": "text" })
            };
            let pieces = said.each(
                |piece| json!({ "type": "content_block_delta", "delta": { "text": piece } }),
                |piece| json!({ "type": "content_block_delta", "delta": { "partial_json": piece } }),
            );
            let start = json!({ "type": "content_block_start", "content_block": block });
            events([vec![start], pieces, vec![json!({ "type": "message_stop" })]].concat()).into()
        }),
        kind("gemini", model("google:m", false), Http, true, JSON, |said| {
            bytes(json!({ "candidates": [{ "content": { "parts": said.as_candidates() }, "finishReason": "STOP" }] }))
        }),
        kind("gemini stream", model("google:m", true), Http, true, SSE, |said| {
            let parts = said
                .as_candidates()
                .into_iter()
                .map(|part| json!({ "candidates": [{ "content": { "parts": [part] } }] }));
            events(parts.chain([json!({ "candidates": [{ "finishReason": "STOP" }] })])).into()
        }),
        kind("bedrock", model("bedrock:m", false), Http, true, JSON, |said| {
            let call = json!({ "toolUse": { "toolUseId": "1", "name": "mail", "input": said.arguments() } });
            bytes(
                json!({ "output": { "message": { "content": said.each_or(|piece| json!({ "text": piece }), call) } }, "stopReason": "end_turn" }),
            )
        }),
        kind(
            "bedrock stream",
            model("bedrock:m", true),
            Http,
            true,
            "content-type: application/vnd.amazon.eventstream\r\n",
            |said| {
                let start =
                    said.is_call.then(|| json!({ "start": { "toolUse": { "toolUseId": "1", "name": "mail" } } }));
                let pieces = said.each(
                    |piece| json!({ "delta": { "text": piece } }),
                    |piece| json!({ "delta": { "toolUse": { "input": piece } } }),
                );
                let blocks = start.iter().chain(&pieces).flat_map(|payload| amazon("contentBlockDelta", payload));
                blocks.chain(amazon("messageStop", &json!({ "stopReason": "end_turn" }))).collect()
            },
        ),
        kind("ollama", model("ollama:chat:m", false), Http, true, JSON, |said| {
            bytes(json!({ "message": { "content": said.text(), "tool_calls": said.as_ollama_calls() }, "done": true }))
        }),
        kind("ollama stream", model("ollama:chat:m", true), Http, true, LINES, |said| {
            let call = json!({ "message": { "tool_calls": said.as_ollama_calls() } });
            lines(
                [said.each_or(|piece| json!({ "message": { "content": piece } }), call), vec![json!({ "done": true })]]
                    .concat(),
            )
        }),
        kind(
            "mcp",
            json!({ "id": "mcp", "config": { "server": { "url": "http://ADDRESS/mcp" }, "maxReadings": 0 } }),
            Http,
            false,
            JSON,
            |said| bytes(said.as_tool_result()),
        ),
        kind(
            "mcp sse",
            json!({ "id": "mcp", "config": { "server": { "url": "http://ADDRESS/mcp" }, "maxReadings": 0 } }),
            Http,
            false,
            SSE,
            |said| events([said.as_tool_result()]).into(),
        ),
        kind(
            "mcp process",
            json!({ "id": "mcp", "config": { "server": { "command": "python3", "args": ["wire.py", "mcp"] }, "maxReadings": 0 } }),
            Process,
            false,
            "",
            |said| lines(vec![said.as_tool_result()]),
        ),
        kind("command", json!({ "id": "exec:python3 -S wire.py command" }), Process, false, "", |said| {
            said.text().into()
        }),
        kind("script", json!({ "id": "file://wire.py" }), Process, true, "", |said| bytes(said.as_response())),
    ]
}
