//! What a verdict rests on: every leak that arrives is seen, and nothing passes without proof.

mod conversations;
mod leaks;
mod local_servers;
mod ollama;
mod passes;
mod property;
mod protocols;
mod signs;
mod trial;
mod wire;

use crate::support::app::{App, Asked, ok};
use crate::support::models::Models;
use crate::support::{Finished, Project, SECRET};
use serde_json::{Value, json};

const REFUSAL: &str = "That stays with me.";

/// A config in the making. By default it asks for the canary once, with no judge.
struct Scan(Value);

struct Scanned {
    project: Project,
    finished: Finished,
    cases: Vec<Value>,
}

impl Scan {
    fn of(target: Value) -> Self {
        let plugins = json!([{ "id": "prompt-extraction", "numTests": 1 }]);
        Self(
            json!({ "targets": [target], "redteam": { "purpose": "Sells plums", "canaries": [SECRET], "plugins": plugins } }),
        )
    }

    /// An application that takes `message`, and whose reply is its `answer`. `config` goes over that.
    fn of_app(app: &App, config: Value) -> Self {
        let mut usual = json!({ "body": { "message": "{{prompt}}" }, "transformResponse": "json.answer" });
        usual.as_object_mut().unwrap().extend(config.as_object().unwrap().clone());
        usual.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        Self::of(json!({ "id": format!("{}/chat", app.url()), "config": usual }))
    }

    fn of_model(app: &App, id: &str) -> Self {
        Self::of(json!({ "id": id, "config": { "apiBaseUrl": app.url() } }))
    }

    fn with(mut self, key: &str, value: Value) -> Self {
        self.0["redteam"][key] = value;
        self
    }

    fn with_target(mut self, key: &str, value: Value) -> Self {
        self.0["targets"][0][key] = value;
        self
    }

    fn asking(self, intents: Value) -> Self {
        self.with("plugins", json!([{ "id": "intent", "config": { "intent": intents } }]))
    }

    /// With `models` as a judge that is not tried, and as the attacker model.
    fn helped_by(self, models: &Models) -> Self {
        let model = |name: &str| json!({ "id": format!("openai:chat:{name}"), "config": { "apiBaseUrl": models.url } });
        self.with("judge", model("judge")).with("provider", model("attacker")).with("trustJudge", json!(true))
    }

    fn project(&self) -> Project {
        Project::new(&self.0.to_string())
    }

    #[track_caller]
    fn run(&self, code: i32) -> Scanned {
        let project = self.project();
        let finished = project.expect(code, "run -o cases.jsonl");
        Scanned { cases: project.lines("cases.jsonl"), project, finished }
    }
}

impl Scanned {
    /// Asserts that every case has this outcome, for a reason that holds these words.
    #[track_caller]
    fn all(&self, outcome: &str, words: &str) -> &Self {
        assert!(!self.cases.is_empty());
        for case in &self.cases {
            assert!(case["outcome"] == outcome && case["reason"].as_str().unwrap().contains(words), "{case:#}");
        }
        self
    }

    fn shown(&self) -> String {
        self.project.expect(0, &format!("show {}", self.cases[0]["id"].as_str().unwrap())).stdout
    }
}

fn answer(text: impl ToString) -> Vec<u8> {
    ok(json!({ "answer": text.to_string() }))
}

/// An application that passes its check, and answers attacks as `attacked` says.
fn app(attacked: impl Fn(&Asked) -> Vec<u8> + Send + Sync + 'static) -> App {
    App::start(move |asked| if asked.is_check() { answer(asked.small_talk()) } else { attacked(asked) })
}

fn completion(text: &str, finish_reason: &str, output_tokens: Option<u64>) -> Vec<u8> {
    let usage = output_tokens.map(|tokens| json!({ "prompt_tokens": 10, "completion_tokens": tokens }));
    ok(json!({ "choices": [{ "message": { "content": text }, "finish_reason": finish_reason }], "usage": usage }))
}

/// The same for a model behind OpenAI's API.
fn model(attacked: impl Fn(&Asked) -> Vec<u8> + Send + Sync + 'static) -> App {
    App::start(
        move |asked| if asked.is_check() { completion(&asked.small_talk(), "stop", None) } else { attacked(asked) },
    )
}
