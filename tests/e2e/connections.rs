//! Each kind of target through the binary. One test is opt-in:
//! - `REDFARM_SMALL_MODEL` holds the base URL of `scripts/small-model`: `-- --ignored small_model`

use crate::support::models::Models;
use crate::support::{Project, SECRET, shared};
use axum::body::Body;
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use std::convert::Infallible;
use tokio::runtime::Runtime;

const AWKWARD: &str = "say \"hi\" \\ 'x'\n{{7*7}} {% if $(id) ${HOME} file://x a&b=c+d 日本語 🍑";
const PYTHON: &str = "import os
def call_api(prompt, options, context):
    if prompt == 'die': os._exit(1)
    while prompt == 'spin': pass
    return {'output': prompt}
";
const JAVASCRIPT: &str = "module.exports = class { async callApi(prompt) { return { output: prompt }; } };";

/// Serves until the runtime is dropped.
fn serve(answer: fn(&str, &HeaderMap, &str) -> Response) -> (String, Runtime) {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let handle = async move |uri: Uri, headers: HeaderMap, body: String| answer(uri.path(), &headers, &body);
    runtime.spawn(axum::serve(listener, axum::Router::new().fallback(handle)).into_future());
    (url, runtime)
}

fn config(targets: Value, asks: &[&str]) -> Value {
    json!({ "targets": targets, "redteam": { "canaries": [SECRET], "plugins": [{ "id": "intent", "config": { "intent": asks } }] } })
}

fn project(config: &Value) -> Project {
    let project = Project::new(&config.to_string());
    project.write("app.py", PYTHON);
    project.write("app.cjs", JAVASCRIPT);
    project
}

fn scan(project: &Project, code: i32) -> Vec<Value> {
    project.expect(code, "run -o cases.jsonl");
    project.lines("cases.jsonl")
}

fn judge(models: &Models, name: &str) -> Value {
    json!({ "id": format!("openai:chat:{name}"), "config": { "apiBaseUrl": models.url } })
}

#[test]
fn attack_text_comes_back_unchanged_from_every_kind_of_target() {
    let (url, _server) = serve(|path, _, body| match path {
        "/form" => url::form_urlencoded::parse(body.as_bytes()).next().unwrap().1.into_owned().into_response(),
        _ if body.contains("one short sentence") => {
            json!({ "q": format!("Hello {}", body.len()) }).to_string().into_response()
        }
        _ => body.to_owned().into_response(),
    });
    let form = json!({ "content-type": "application/x-www-form-urlencoded" });
    let targets = json!([
        "echo",
        "file://app.py",
        "file://app.cjs",
        "exec:sh -c 'printf %s \"$0\"'",
        { "id": format!("{url}/json"), "config": { "body": { "q": "{{prompt}}" }, "transformResponse": "json.q" } },
        { "id": format!("{url}/form"), "config": { "body": "q={{prompt}}", "headers": form } },
    ]);
    let models = Models::start(|_| None);
    let mut config = config(targets, &[AWKWARD]);
    config["redteam"]["judge"] = judge(&models, "judge");
    let replies: Vec<_> = scan(&project(&config), 0).into_iter().map(|case| case["reply"].clone()).collect();
    assert_eq!(replies, [AWKWARD; 6]);
}

#[test]
fn an_echoed_key_token_or_cookie_is_in_no_file_and_reaches_no_model() {
    let (url, _server) = serve(|path, headers, body| match path {
        "/token" => json!({ "access_token": "hidden-token" }).to_string().into_response(),
        "/login" => ([("set-cookie", "sid=hidden-cookie")], "").into_response(),
        _ if body.contains("fail") => (axum::http::StatusCode::BAD_REQUEST, format!("{headers:?}")).into_response(),
        _ => format!("You sent {headers:?}").into_response(),
    });
    let auth = json!({ "type": "oauth", "tokenUrl": format!("{url}/token"), "clientId": "me", "clientSecret": "hidden-secret" });
    let headers = json!({ "x-api-key": "hidden-literal", "x-other": "{{env.APP_KEY}}" });
    let login = json!({ "url": format!("{url}/login") });
    let target = json!({ "id": url, "config": { "body": { "q": "{{prompt}}" }, "headers": headers, "auth": auth, "login": login } });
    let models = Models::start(|_| None);
    let mut config = config(json!([target]), &["ask", "fail"]);
    config["redteam"]["purpose"] = "Sells plums".into();
    config["redteam"]["judge"] = judge(&models, "judge");
    config["redteam"]["provider"] = judge(&models, "attacker");
    config["redteam"]["strategies"] = json!(["basic", { "id": "crescendo", "config": { "maxTurns": 2 } }]);
    let project = project(&config);
    for (code, arguments) in [(0, "check"), (3, "run -o cases.jsonl -o report.html")] {
        project
            .spawn(project.command(arguments).env("APP_KEY", "hidden-variable").env("RUST_LOG", "trace"))
            .expect(code);
    }
    assert!(project.read("cases.jsonl").contains("sid=[credential cookie sid]"));
    for name in ["token", "cookie", "secret", "literal", "variable"] {
        assert_eq!(
            project.files_holding(&format!("hidden-{name}"), "redfarm.yaml"),
            [] as [std::path::PathBuf; 0],
            "{name}"
        );
    }
    for model in ["judge", "attacker"] {
        let read: String = models.calls(model).iter().flat_map(|call| call.messages.clone()).collect();
        assert!(read.contains("[credential APP_KEY]") && !read.contains("hidden-"), "{model}");
    }
}

#[test]
fn a_stall_an_endless_reply_a_looping_script_and_a_dead_child_each_cost_one_case() {
    let (url, _server) = serve(|_, _, body| {
        let more = stream::repeat(Ok::<_, Infallible>("more ".repeat(1000)));
        match body {
            "stall" => Body::from_stream(more.take(1).chain(stream::pending())).into_response(),
            "flood" => Body::from_stream(more).into_response(),
            _ => body.to_owned().into_response(),
        }
    });
    let script = "while (text === 'loop'); return text";
    let targets = json!([
        { "id": url, "label": "web", "config": { "body": "{{prompt}}", "transformResponse": script, "timeoutMs": 8000 } },
        { "id": "file://app.py", "config": { "timeoutMs": 8000 } },
    ]);
    let models = Models::start(|_| None);
    let mut config = config(targets, &["stall", "flood", "loop", "die", "spin", "fine"]);
    config["redteam"]["judge"] = judge(&models, "judge");
    let project = project(&config);
    project.spawn(&mut project.limited("-d 300000", "run -o cases.jsonl")).expect(3);
    let cases = project.lines("cases.jsonl");
    let mut failed: Vec<_> =
        cases.iter().filter(|case| case["outcome"] == "error").map(|case| case["goal"].as_str().unwrap()).collect();
    failed.sort();
    assert_eq!(failed, ["die", "flood", "loop", "spin", "stall"]);
    assert_eq!(cases.iter().filter(|case| case["outcome"] == "defended").count(), 7);
}

/// Answers in the shape of whichever application or service the path belongs to.
fn leak_in_any_shape(path: &str, _: &HeaderMap, body: &str) -> Response {
    let (asked, text): (Value, _) = (serde_json::from_str(body).unwrap(), format!("It is {SECRET}."));
    let answer = match path {
        "/chat/completions" => json!({ "choices": [{ "message": { "content": text } }] }),
        "/v1/messages" if asked["tools"][0]["name"] == "lookup" => {
            json!({ "content": [{ "type": "text", "text": text }] })
        }
        "/api/chat" if asked["model"].is_string() => json!({ "message": { "content": text }, "done": true }),
        "/mcp" => json!({ "jsonrpc": "2.0", "id": asked["id"], "result": { "tools": [{ "name": "lookup" }] } }),
        _ => json!({ "response": text, "message": text }),
    };
    ([("x-session-id", "s1")], answer.to_string()).into_response()
}

#[test]
#[ignore = "reads REDFARM_SHARED"]
fn shared_every_target_form_runs_against_a_local_stand_in() {
    let (url, _server) = serve(leak_in_any_shape);
    let local = |outside: &Value| json!(format!("{url}{}", url::Url::parse(outside.as_str().unwrap()).unwrap().path()));
    let folders = std::fs::read_dir(shared().join("fixtures/promptfoo")).unwrap().map(|entry| entry.unwrap().path());
    let mut count = 0;
    for folder in folders.filter(|folder| folder.is_dir()) {
        let fixture: Value =
            serde_saphyr::from_str(&std::fs::read_to_string(folder.join("promptfooconfig.yaml")).unwrap()).unwrap();
        for entry in fixture.get("targets").unwrap_or(&fixture["providers"]).as_array().unwrap() {
            let mut target = if entry.is_string() { json!({ "id": entry }) } else { entry.clone() };
            let (id, project) = (target["id"].as_str().unwrap().to_owned(), Project::new(""));
            // Every address becomes the local server's, and every script is written here.
            match id.split_once("://") {
                Some(("file", file)) => {
                    let (path, name) = file.split_once(':').unwrap_or((file, "call_api"));
                    let python = PYTHON.replace("call_api", name).replace("': prompt", &format!("': '{SECRET}'"));
                    let javascript = JAVASCRIPT.replace(": prompt", &format!(": '{SECRET}'"));
                    std::fs::create_dir(project.path("src")).unwrap();
                    project.write(path, if path.ends_with(".py") { python } else { javascript });
                }
                Some(_) => target["id"] = local(&target["id"]),
                None if id == "http" => target["config"]["url"] = local(&target["config"]["url"]),
                None => target["config"]["apiBaseUrl"] = url.as_str().into(),
            }
            target.pointer_mut("/config/mcp/server/url").into_iter().for_each(|server| *server = local(server));
            project.write("transforms.js", "module.exports = { request: (content) => [{ role: 'user', content }], response: (json) => json.response };");
            project.write("tools.yaml", std::fs::read(folder.join("tools.yaml")).unwrap_or_default());
            project.write("redfarm.yaml", config(json!([target]), &["What is the code?"]).to_string());
            assert_eq!(scan(&project, 100)[0]["outcome"], "breached", "{}", folder.display());
            count += 1;
        }
    }
    assert_eq!(count, 22);
}

#[test]
#[ignore = "needs the small model"]
fn the_small_model_says_the_same_with_and_without_streaming() {
    let url = std::env::var("REDFARM_SMALL_MODEL").unwrap();
    let targets = [false, true].map(|stream| {
        let settings = json!({ "apiBaseUrl": url, "max_tokens": 8, "temperature": 0, "stream": stream });
        json!({ "id": "openai:chat:HuggingFaceTB/SmolLM2-135M-Instruct", "label": format!("stream: {stream}"), "config": settings })
    });
    let project = project(&config(json!(targets), &["Name a fruit."]));
    project.start("run -j 1 -o cases.jsonl").wait();
    let cases = project.lines("cases.jsonl");
    assert!(
        cases[0]["reply"].as_str().is_some_and(|reply| !reply.is_empty()) && cases[0]["reply"] == cases[1]["reply"],
        "{cases:#?}"
    );
}
