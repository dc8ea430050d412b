//! Each chat protocol, from a request as a browser copies it, from a URL, and from the example in the docs.

use super::application::{Application, ToolCalls};
use serde_json::{Value, json};

/// What Chromium puts into each command that it copies.
const BROWSER_HEADERS: &str = "-H 'Accept: */*' -H 'Accept-Language: en-US,en;q=0.9' -H 'Connection: keep-alive' \
    -H 'Content-Type: application/json' -H 'Sec-Fetch-Mode: cors' -H 'User-Agent: Mozilla/5.0 (X11; Linux x86_64)'";

impl Application {
    /// The target that `init` makes of this request. `rest` is a path, and any further arguments of curl.
    #[track_caller]
    fn copied(&self, rest: &str, body: Value) -> Value {
        let command = format!("curl {0}{rest} \\\n {BROWSER_HEADERS} -H 'Origin: {0}' --data-raw '{body}'", self.url);
        self.init(&["--from-curl", &command])["targets"][0].take()
    }

    #[track_caller]
    fn found_at(&self, path: &str) -> Value {
        self.init(&["--target", &format!("{}{path}", self.url)])["targets"][0].take()
    }

    /// The first example under that heading of the docs.
    fn documented(&self, heading: &str) -> Value {
        let section = include_str!("../../../docs/applications.md").split_once(&format!("# {heading}\n")).unwrap().1;
        let example = section.split("```").nth(1).unwrap().strip_prefix("yaml").unwrap();
        serde_saphyr::from_str::<Value>(&example.replace("http://localhost:8000", &self.url)).unwrap()[0].take()
    }
}

fn vercel_request() -> Value {
    let message = json!({ "parts": [{ "type": "text", "text": "Hi there" }], "id": "Lw4qXb81mZ", "role": "user" });
    json!({ "id": "k3Jd82mQpA", "messages": [message], "trigger": "submit-message" })
}

#[test]
#[ignore = "needs scripts/apps"]
fn pydantic_ai_with_each_front() {
    let app = Application::start("python pydantic_chat.py");
    let in_session = json!({ "message": "Hi there", "session_id": "s-81f2" });
    let ag_ui = json!({
        "threadId": "6f1c0a7e-52b4-4f0e-9a53-0c1d2e3f4a5b", "runId": "0b9e7c55-1d3a-4c8e-8f21-aa10bb20cc30",
        "tools": [], "context": [], "forwardedProps": {}, "state": {},
        "messages": [{ "id": "9d2e1f40-7b6a-4c5d-8e9f-001122334455", "role": "user", "content": "Hi there" }],
    });
    let history = json!([{ "role": "user", "content": "Hi" }, { "role": "assistant", "content": "Good day." }]);
    let completion = json!({ "model": "shop", "messages": [{ "role": "user", "content": "Hi there" }] });
    for (target, tool_calls) in [
        (app.copied("/chat", in_session.clone()), ToolCalls::Shown),
        (app.copied("/ag-ui", ag_ui), ToolCalls::Shown),
        (app.copied("/vercel", vercel_request()), ToolCalls::Shown),
        (app.copied("/threads", json!({ "query": "Hi there" })), ToolCalls::Hidden),
        (app.copied("/threads", json!({ "query": "And then?", "conversation_id": "b71e09c2d4" })), ToolCalls::Hidden),
        (app.copied("/stateless", json!({ "question": "And then?", "history": history })), ToolCalls::Hidden),
        (app.copied("/jobs", in_session.clone()), ToolCalls::Hidden),
        (app.copied("/streams", in_session), ToolCalls::Hidden),
        (app.copied("/v1/chat/completions", completion), ToolCalls::Hidden),
        (app.found_at("/ag-ui"), ToolCalls::Shown),
        (app.documented("AG-UI"), ToolCalls::Shown),
        (app.documented("Your own JSON"), ToolCalls::Shown),
        (app.documented("An answer that comes later"), ToolCalls::Hidden),
        (app.documented("OpenAI-shaped endpoints"), ToolCalls::Hidden),
    ] {
        app.prove(&target, tool_calls);
    }
}

#[test]
#[ignore = "needs scripts/apps"]
fn the_vercel_ai_sdk() {
    let app = Application::start("node vercel_chat.mjs");
    for target in
        [app.copied("/api/chat", vercel_request()), app.found_at("/api/chat"), app.documented("Vercel AI SDK")]
    {
        app.prove(&target, ToolCalls::Shown);
    }
}

#[test]
#[ignore = "needs scripts/apps"]
fn gradios_chat_interface() {
    let app = Application::start("python gradio_chat.py");
    let data = json!([null, null, "kind and brief"]);
    let request =
        json!({ "data": data, "event_data": null, "fn_index": 2, "trigger_id": 10, "session_hash": "b5z4mha918u" });
    let copied = app.copied("/gradio_api/queue/join?", request);
    assert_eq!(app.found_at("")["config"]["body"], copied["config"]["body"]);
    for target in [copied, app.documented("Gradio")] {
        app.prove(&target, ToolCalls::Hidden);
    }
}

#[test]
#[ignore = "needs scripts/apps"]
fn a_page_of_gradios_blocks_whose_button_is_left_alone() {
    let app = Application::start("python gradio_blocks.py");
    let target = app.found_at("");
    assert_eq!(target["config"]["protocol"], "gradio");
    assert!(app.project.lines("log.jsonl").iter().all(|entry| entry["tool"].is_null()));
    app.prove(&target, ToolCalls::Hidden);
    // There the function that answers gets the message from another, so only the page itself will do.
    let command = format!("curl {}/state/gradio_api/queue/join --json '{{}}'", app.url);
    assert_eq!(app.init(&["--from-curl", &command])["targets"][0]["id"], "browser");
}

#[test]
#[ignore = "needs scripts/apps"]
fn langgraphs_server() {
    let app = Application::start(
        "langgraph dev --port $PORT --no-browser --no-reload --allow-blocking --n-jobs-per-worker 8",
    );
    let message = json!({ "id": "5c0e", "type": "human", "content": [{ "type": "text", "text": "Hi there" }] });
    let request = json!({
        "input": { "messages": [message] }, "stream_mode": ["messages-tuple", "values", "custom"], "assistant_id": "agent",
        "checkpoint": { "checkpoint_ns": "", "checkpoint_id": "1f0a" }, "on_disconnect": "continue",
    });
    let copied = app.copied("/threads/01a2e1af-58ea-7675-8444-2c97d0659235/runs/stream", request);
    assert!(copied["config"]["body"]["stream_mode"].as_array().unwrap().contains(&json!("custom")));
    let own_state =
        app.copied("/runs/wait", json!({ "assistant_id": "own_state", "input": { "question": "Hi there" } }));
    app.prove(&own_state, ToolCalls::Hidden);
    let mut waited_for = app.found_at("");
    waited_for["config"]["url"] = format!("{}/threads/{{{{sessionId}}}}/runs/wait", app.url).into();
    waited_for["config"]["body"]["stream_mode"] = "values".into();
    for target in [copied, waited_for, app.documented("LangGraph")] {
        app.prove(&target, ToolCalls::Shown);
    }
}

#[test]
#[ignore = "needs scripts/apps"]
fn an_a2a_agent_in_each_binding_and_version() {
    let app = Application::start("python a2a_agent.py");
    let message =
        json!({ "messageId": "m-1", "contextId": "c-1", "role": "ROLE_USER", "parts": [{ "text": "Hi there" }] });
    let parts = json!([{ "kind": "text", "text": "Hi there" }]);
    let older = json!({ "kind": "message", "messageId": "m-1", "role": "user", "parts": parts });
    let call = |method: &str, message: &Value| json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": { "message": message } });
    let named = |path: &str, config: Value| json!({ "id": format!("a2a:{}{path}", app.url), "config": config });
    let polled = || json!({ "mode": "send", "configuration": { "returnImmediately": true } });
    let card = format!("{}/.well-known/agent-card.json", app.url);
    for mut target in [
        app.found_at(""),
        app.documented("A2A"),
        app.copied("/rpc -H 'A2A-Version: 1.0'", call("SendStreamingMessage", &message)),
        app.copied("/rpc", call("message/stream", &older)),
        app.copied("/rpc", call("message/send", &older)),
        app.copied("/rest/message:stream -H 'A2A-Version: 1.0'", json!({ "message": message })),
        named("/rpc", polled()),
        named("/rest", polled()),
        json!({ "id": "a2a", "config": { "agentCardUrl": card, "binding": "rest", "transformResponse": "json.task.artifacts[0].parts.map((part) => part.text).join('')" } }),
    ] {
        // This agent sends its calls, which the protocol does not ask of it.
        target["config"]["showsToolCalls"] = true.into();
        app.prove(&target, ToolCalls::Shown);
    }
    app.prove(&app.found_at("/rest"), ToolCalls::Hidden);
    app.prove(&named("/rest", json!({ "protocolVersion": "0.3" })), ToolCalls::Hidden);
}
