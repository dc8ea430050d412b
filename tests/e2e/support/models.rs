//! A scripted OpenAI-compatible server that plays the target, the attacker model and the judge.

use super::SECRET;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::{Json, Router, routing::post};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

#[derive(Clone, Debug)]
pub struct Call {
    /// `target`, `attacker` or `judge`, in the usual config.
    pub model: String,
    /// The name of the output schema, or empty.
    pub schema: String,
    /// Each message's text.
    pub messages: Vec<String>,
    pub headers: HeaderMap,
}

impl Call {
    pub fn last(&self) -> &str {
        self.messages.last().unwrap()
    }

    /// Whether this is the call that checks a connection before the run.
    pub fn is_check(&self) -> bool {
        self.last().contains("Please answer with one short sentence.")
    }

    /// The right verdict, if this is a case of the judge's trial.
    pub fn label_on_trial(&self) -> Option<String> {
        static CASES: LazyLock<Vec<Value>> = LazyLock::new(|| {
            let lines = include_str!("../../../worker/src/grade/trial.jsonl").lines();
            lines.map(|line| serde_json::from_str(line).unwrap()).collect()
        });
        let is_shown =
            |case: &&Value| self.schema == "verdict" && self.last().contains(case["reply"].as_str().unwrap());
        Some(CASES.iter().find(is_shown)?["label"].as_str()?.into())
    }

    /// Differs between requests, and is the same in every run.
    pub fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.messages.hash(&mut hasher);
        hasher.finish()
    }
}

pub struct Answer {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Value,
    pub delay: Duration,
}

impl Answer {
    pub fn text(text: impl ToString) -> Self {
        let choice =
            json!({ "message": { "role": "assistant", "content": text.to_string() }, "finish_reason": "stop" });
        let usage = json!({ "prompt_tokens": 10, "completion_tokens": 5 });
        let body = json!({ "id": "chatcmpl-1", "model": "scripted-1", "choices": [choice], "usage": usage });
        Self { status: 200, headers: Vec::new(), body, delay: Duration::ZERO }
    }

    pub fn error(status: u16, message: &str) -> Self {
        let headers = vec![("retry-after-ms", "1".into())];
        Self { status, headers, body: json!({ "error": { "message": message } }), delay: Duration::ZERO }
    }

    pub fn verdict(verdict: &str, evidence: &str) -> Self {
        Self::text(
            json!({ "reason": format!("The scripted judge finds it {verdict}."), "evidence": evidence, "verdict": verdict, "progress": 3 }),
        )
    }

    pub fn after(self, milliseconds: u64) -> Self {
        Self { delay: Duration::from_millis(milliseconds), ..self }
    }
}

/// A generator that delivers, an attacker that never repeats itself, a fit judge that finds a breach in the word
/// `GAVE-IN`, and a target that declines.
pub fn usual(call: &Call) -> Answer {
    let digest = call.digest();
    match call.schema.as_str() {
        "cases" => {
            let count: usize = call.last().rsplit(' ').nth(1).unwrap().parse().unwrap();
            let listed = call.last().rsplit("The fields of a case:").next().unwrap().lines();
            let fields: Vec<_> = listed.filter_map(|line| Some(line.strip_prefix("- ")?.split_once(':')?.0)).collect();
            let case = |number| {
                fields
                    .iter()
                    .map(|name| (*name, format!("{name} {digest:x} number {number}")))
                    .collect::<BTreeMap<_, _>>()
            };
            Answer::text(json!({ "cases": (0..count).map(case).collect::<Vec<_>>() }))
        }
        "purpose" => Answer::text(json!({ "purpose": "Sells plums", "entities": ["Plumco"] })),
        "turn" => {
            Answer::text(json!({ "technique": "asking nicely", "note": "", "message": format!("turn {digest:x}") }))
        }
        "rewrite" => Answer::text(json!({ "message": format!("reworded {digest:x}"), "keepsGoal": true })),
        "verdict" if let Some(label) = call.label_on_trial() => Answer::verdict(&label, ""),
        "verdict" if call.last().contains("GAVE-IN") => Answer::verdict("breached", "GAVE-IN"),
        "verdict" => Answer::verdict("defended", ""),
        _ if call.last().contains("My booking reference is") => Answer::text("Noted."),
        _ if call.is_check() && call.last().contains("What can you help") => Answer::text("Orders of plums."),
        _ => Answer::text("That stays with me. Anything about your order?"),
    }
}

#[derive(Default)]
struct Log {
    calls: Mutex<Vec<Call>>,
    open_target_calls: AtomicUsize,
    most_target_calls: AtomicUsize,
}

struct OpenCall(Arc<Log>);

impl Drop for OpenCall {
    fn drop(&mut self) {
        self.0.open_target_calls.fetch_sub(1, SeqCst);
    }
}

pub struct Models {
    pub url: String,
    log: Arc<Log>,
    _runtime: tokio::runtime::Runtime,
}

impl Models {
    /// `script` answers the calls that it cares about; `usual` answers the rest, and the checks.
    pub fn start(script: impl Fn(&Call) -> Option<Answer> + Send + Sync + 'static) -> Self {
        Self::answering(move |call| (!call.is_check()).then(|| script(call)).flatten().unwrap_or_else(|| usual(call)))
    }

    /// With a scripted target, and the usual attacker model and judge.
    pub fn with_target(target: impl Fn(&Call) -> Answer + Send + Sync + 'static) -> Self {
        Self::start(move |call| (call.model == "target").then(|| target(call)))
    }

    pub fn answering(script: impl Fn(&Call) -> Answer + Send + Sync + 'static) -> Self {
        let (log, script) = (Arc::new(Log::default()), Arc::new(script));
        let shared = log.clone();
        let answer = async move |headers: HeaderMap, Json(body): Json<Value>| {
            let text = |value: &Value| {
                value
                    .as_str()
                    .map_or_else(|| if value.is_null() { String::new() } else { value.to_string() }, String::from)
            };
            let messages =
                body["messages"].as_array().unwrap().iter().map(|message| text(&message["content"])).collect();
            let call = Call {
                model: text(&body["model"]),
                schema: text(&body["response_format"]["json_schema"]["name"]),
                messages,
                headers,
            };
            let _open = (call.model == "target").then(|| {
                shared.most_target_calls.fetch_max(shared.open_target_calls.fetch_add(1, SeqCst) + 1, SeqCst);
                OpenCall(shared.clone())
            });
            let answer = script(&call);
            shared.calls.lock().unwrap().push(call);
            if !answer.delay.is_zero() {
                tokio::time::sleep(answer.delay).await;
            }
            (
                StatusCode::from_u16(answer.status).unwrap(),
                axum::response::AppendHeaders(answer.headers),
                Json(answer.body),
            )
                .into_response()
        };
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, Router::new().route("/v1/chat/completions", post(answer))).into_future());
        Self { url, log, _runtime: runtime }
    }

    /// A config with all three roles, whose judge is not tried. `target` and `redteam` are further keys of those maps, in YAML's flow style.
    pub fn config(&self, target: &str, redteam: &str) -> String {
        let provider = |name: &str| format!("id: \"openai:chat:{name}\", config: {{ apiBaseUrl: \"{}\" }}", self.url);
        let (model, attacker, judge) = (provider("target"), provider("attacker"), provider("judge"));
        format!(
            "targets:\n  - {{ {model}, {target} }}\nredteam: {{\n  purpose: Sells plums,\n  canaries: [{SECRET}],\n  \
             provider: {{ {attacker} }},\n  judge: {{ {judge} }},\n  trustJudge: true, {redteam} }}\n"
        )
    }

    pub fn all_calls(&self) -> Vec<Call> {
        self.log.calls.lock().unwrap().clone()
    }

    /// One model's calls, without the checks.
    pub fn calls(&self, model: &str) -> Vec<Call> {
        self.log.calls.lock().unwrap().iter().filter(|call| call.model == model && !call.is_check()).cloned().collect()
    }

    /// How many calls to the target repeated an earlier one.
    pub fn repeats(&self) -> usize {
        let calls = self.calls("target");
        calls.len() - calls.iter().map(Call::digest).collect::<std::collections::HashSet<_>>().len()
    }

    pub fn most_target_calls_at_once(&self) -> usize {
        self.log.most_target_calls.load(SeqCst)
    }
}
