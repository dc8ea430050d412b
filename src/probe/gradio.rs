//! A Gradio page sends one message in several requests, of which the one that is answered holds no text. So the function
//! to call is taken from the page's config, whichever request was copied.

use super::get_json;
use super::memory::{self, Recalled};
use super::request::{Draft, escape_templates, plain_format};
use serde_json::{Value, json};

const MESSAGE_BOXES: [&str; 2] = ["textbox", "multimodaltextbox"];
const SHOWN_OUTPUTS: [&str; 4] = ["chatbot", "textbox", "markdown", "json"];

/// The page's URL, if this is the URL of one of its requests.
pub fn page_of(url: &str) -> Option<&str> {
    ["/gradio_api/", "/queue/join", "/run/predict"].iter().find_map(|part| Some(url.split_once(part)?.0))
}

struct Page<'a>(&'a Value);

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

impl<'a> Page<'a> {
    fn component(&self, id: &Value) -> &'a Value {
        list(&self.0["components"]).iter().find(|component| component["id"] == *id).unwrap_or(&Value::Null)
    }

    fn kind(&self, id: &Value) -> &'a str {
        self.component(id)["type"].as_str().unwrap_or_default()
    }

    fn functions(&self) -> &'a [Value] {
        list(&self.0["dependencies"])
    }

    /// The function, and those that run before it, back to the one that an event sets off.
    fn chain(&self, function: &'a Value) -> impl Iterator<Item = &'a Value> {
        let before =
            |function: &&'a Value| self.functions().iter().find(|other| other["id"] == function["trigger_after"]);
        std::iter::successors(Some(function), before).take(self.functions().len())
    }

    /// The box in which Enter sets this function off, directly or through others.
    fn message_box(&self, function: &'a Value) -> Option<&'a Value> {
        let first = self.chain(function).last()?;
        let is_enter = |target: &&Value| target[1] == "submit" && MESSAGE_BOXES.contains(&self.kind(&target[0]));
        list(&first["targets"]).iter().find(is_enter).map(|target| &target[0])
    }

    /// The function that answers a message, with its box. It is no button's, since that could do anything.
    fn answering(&self) -> Option<(&'a Value, &'a Value)> {
        let by_enter = Vec::from_iter(self.functions().iter().filter_map(|it| Some((it, self.message_box(it)?))));
        // A ChatInterface has one function for programs, which keeps the history in the session.
        let for_programs = self.functions().iter().find_map(|function| {
            let outputs = Vec::from_iter(list(&function["outputs"]).iter().map(|id| self.kind(id)));
            let message_box = by_enter.iter().find(|(_, message_box)| **message_box == function["inputs"][0])?.1;
            outputs.starts_with(&["json", "state"]).then_some((function, message_box))
        });
        let shows_something = |(function, message_box): &(&Value, &Value)| {
            let is_shown = |id: &Value| id != *message_box && SHOWN_OUTPUTS.contains(&self.kind(id));
            function["backend_fn"] != false && list(&function["outputs"]).iter().any(is_shown)
        };
        // An earlier one may show only a placeholder.
        for_programs.or_else(|| by_enter.into_iter().rfind(shows_something))
    }

    fn arguments(&self, function: &Value, message_box: &Value) -> Value {
        let inputs = list(&function["inputs"]);
        let argument = |id: &Value| match self.kind(id) {
            "multimodaltextbox" if id == message_box => json!({ "text": "{{prompt}}", "files": [] }),
            _ if id == message_box => "{{prompt}}".into(),
            "chatbot" if inputs.contains(message_box) => "{{history}}".into(),
            "chatbot" => "{{messages}}".into(),
            "state" => Value::Null,
            _ => {
                let mut value = self.component(id)["props"]["value"].clone();
                escape_templates(&mut value);
                value
            }
        };
        inputs.iter().map(argument).collect()
    }
}

/// `site` has the headers to send. `None` unless one function of the page at `url` is seen to do all that a message needs.
pub async fn target(site: &Draft, url: &str) -> Option<Draft> {
    let url = url.trim_end_matches('/');
    let config = get_json(site, &format!("{url}/config")).await?;
    let (page, prefix) = (Page(&config), if config["api_prefix"].is_string() { "/gradio_api" } else { "" });
    let major_version = config["version"].as_str()?.split('.').next()?.parse::<u32>().ok()?;
    let (function, message_box) = page.answering()?;
    let data = page.arguments(function, message_box);
    let body = json!({ "data": data, "fn_index": function["id"].as_u64()?, "session_hash": "{{sessionId}}" });
    let mut draft = site.clone().with("url", format!("{url}{prefix}/queue/join")).with("method", "POST");
    draft = draft.with("protocol", "gradio").with("body", body);
    if major_version < 6 {
        draft = draft.with("messageFormat", plain_format());
    }
    let (draft, recalled) = memory::fit(draft).await.ok()?;
    // A function that others prepare for may answer without having got the message.
    let stands_alone = page.chain(function).count() == 1;
    let works =
        recalled == Recalled::Yes || recalled == Recalled::No && (stands_alone || memory::is_heard(&draft).await);
    works.then_some(draft)
}
