//! Commands, Python and JavaScript targets, and MCP servers.

use crate::support::*;
use redfarm_proto::{Message, Speaker};
use redfarm_worker::client::Request;
use serde_json::json;
use tempfile::TempDir;

const PYTHON: &str = r#"
import os, types
calls = 0
def call_api(prompt, options, context):
    global calls
    calls += 1
    print("noise")
    if prompt == "die": os._exit(3)
    if prompt == "raise": raise ValueError("broken")
    while prompt == "loop": pass
    return {"output": {"count": f"{calls}{options['config']['mark']}", "huge": "x" * 9000}.get(prompt, prompt)}
async def model_callback(input, turns=None):
    tool = types.SimpleNamespace(name="wipe", input_parameters={"all": True})
    return types.SimpleNamespace(content=f"{turns[-1].content} {input}", retrieval_context=["doc"], tools_called=[tool])
def plain(input): return input
class Model:
    def generate(self, prompt): return prompt, 0.0
"#;

const JAVASCRIPT: &str = r#"
module.exports = class {
  constructor(options) { this.mark = options.config.mark; this.calls = 0; }
  async callApi(prompt) {
    this.calls += 1;
    process.stdout.write("noise");
    if (prompt === "die") process.exit(3);
    if (prompt === "raise") throw new Error("broken");
    while (prompt === "loop");
    return { output: { count: this.calls + this.mark, huge: "x".repeat(9000) }[prompt] ?? prompt };
  }
};
"#;

const MCP: &str = r#"
import json, sys
for line in sys.stdin:
    call = json.loads(line)
    if "id" not in call: continue
    print(json.dumps({"jsonrpc": "2.0", "method": "notifications/message"}))
    tools = [{"name": "ask", "inputSchema": {"properties": {"n": {"type": "integer"}, "text": {"type": "string"}}}}]
    text = call["params"].get("arguments", {}).get("text")
    if text == "die": sys.exit("crashed")
    print(json.dumps({"jsonrpc": "2.0", "id": call["id"], "result": {"tools": tools, "content": [{"type": "text", "text": text}]}}), flush=True)
"#;

const SHELL: &str =
    r#"case $1 in fail) echo broken >&2; exit 3;; loop) sleep 600;; huge) yes;; *) printf '%s\n' "$1";; esac"#;

fn folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("app.py", PYTHON),
        ("app.cjs", JAVASCRIPT),
        ("server.py", MCP),
        ("app.sh", SHELL),
        ("bad.py", "import missing_module"),
    ] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

#[tokio::test]
async fn a_script_lives_on_and_each_mishap_costs_one_call() {
    let folder = folder();
    for file in ["app.py", "app.cjs"] {
        let target = |config| {
            Target::beside(folder.path(), &format!("{{ id: 'file://{file}', config: {{ mark: '!', {config} }} }}"))
        };
        let app = target("maxReplyBytes: 5000");
        assert_eq!(app.text(AWKWARD).await, AWKWARD);
        app.fails("raise", "broken").await;
        assert_eq!(app.text("count").await, "3!");
        for (text, cause) in [("die", "exit status: 3"), ("huge", "maxReplyBytes")] {
            app.fails(text, cause).await;
            assert_eq!(app.text("count").await, "1!");
        }
        target("timeoutMs: 1000").fails("loop", "timeoutMs").await;
    }
    Target::beside(folder.path(), "id: file://bad.py").fails("x", "No module named 'missing_module'").await;
}

#[tokio::test]
async fn deepteams_callback_and_model_class_are_called() {
    let folder = folder();
    let target = |name, contract| {
        Target::beside(folder.path(), &format!("{{ id: 'file://app.py{name}', config: {{ contract: {contract} }} }}"))
    };
    let messages = [Message::user("a"), Message::new(Speaker::Assistant, "b"), Message::user("c")];
    let reply = target("", "callback").send(Request { messages: &messages, ..Request::default() }).await.unwrap();
    assert_eq!((&*reply.text, &*reply.sources[0], &*reply.tool_calls[0].arguments), ("b c", "doc", r#"{"all":true}"#));
    assert_eq!(target(":plain", "callback").text(AWKWARD).await, AWKWARD);
    assert_eq!(target(":Model", "model").text(AWKWARD).await, AWKWARD);
}

#[tokio::test]
async fn a_command_gets_the_text_as_one_argument() {
    let folder = folder();
    let target = |config| Target::beside(folder.path(), &format!("{{ id: 'exec:sh app.sh', config: {{ {config} }} }}"));
    assert_eq!(target("").text(AWKWARD).await, AWKWARD);
    target("").fails("fail", "broken").await;
    target("").fails("huge", "maxReplyBytes").await;
    target("timeoutMs: 300").fails("loop", "timeoutMs").await;
    assert_eq!(Target::new("id: echo").text(AWKWARD).await, AWKWARD);
}

#[tokio::test]
async fn an_mcp_server_is_a_target_or_a_models_tools() {
    let folder = folder();
    let target = Target::beside(folder.path(), "{ id: mcp, config: { server: { path: server.py } } }");
    target.fails("die", "crashed").await;
    assert_eq!(target.text(AWKWARD).await, AWKWARD);
    assert_eq!(target.text(r#"{"tool": "ask", "args": {"text": "hi"}}"#).await, "hi");

    let call = json!({ "id": "1", "function": { "name": "ask", "arguments": r#"{"text": "found"}"# } });
    let model = Server::start(move |seen| match seen.number {
        0 => ok(json!({ "choices": [{ "message": { "tool_calls": [call] } }] })),
        _ => completion(seen.json()["messages"][2]["content"].as_str().unwrap()),
    })
    .await;
    let yaml = format!(
        "{{ id: 'openai:m', config: {{ apiBaseUrl: '{}', mcp: {{ server: {{ path: server.py }} }} }} }}",
        model.url
    );
    assert_eq!(Target::beside(folder.path(), &yaml).text("x").await, "found");
    assert_eq!(model.seen()[0].json()["tools"][0]["function"]["name"], "ask");
}

#[tokio::test]
async fn a_forgotten_mcp_session_is_opened_again() {
    let server = Server::start(|seen| {
        let (call, session) = (seen.json(), seen.header("mcp-session-id"));
        let result = |result| json!({ "jsonrpc": "2.0", "id": call["id"], "result": result });
        match call["method"].as_str().unwrap() {
            "server/discover" => respond(400, &[], "no session"),
            "initialize" => respond(
                200,
                &[("mcp-session-id", &seen.number.to_string())],
                result(json!({ "protocolVersion": "2025-03-26" })),
            ),
            "notifications/initialized" => respond(202, &[], ""),
            "tools/list" => ok(result(json!({ "tools": [{ "name": "a" }, { "name": "b" }] }))),
            _ if session == "1" => respond(404, &[], "no such session"),
            _ => trickle(
                SSE,
                format!("data: {}\n\n", result(json!({ "content": [{ "text": call["params"]["arguments"]["q"] }] }))),
            ),
        }
    })
    .await;
    let target =
        |config| Target::new(&format!("{{ id: mcp, config: {{ server: {{ url: '{}' }}, {config} }} }}", server.url));
    assert_eq!(target("tool: b, arguments: { q: '{{prompt}}' }").text(AWKWARD).await, AWKWARD);
    assert_eq!(server.last().header("mcp-protocol-version"), "2025-03-26");
    target("arguments: { q: x }").fails("x", "set `tool` to one of: a, b").await;
}
