//! A Gradio page sends one message in several requests, of which the one that is answered holds no text. So the function
//! to call is taken from the page's config, whichever request was copied.

use super::request::{Draft, escape_templates, plain_format};
use super::{get_json, memory};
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

    /// The box in which Enter sets this function off, directly or through others.
    fn message_box(&self, function: &'a Value) -> Option<&'a Value> {
        let before =
            |function: &&'a Value| self.functions().iter().find(|other| other["id"] == function["trigger_after"]);
        let first = std::iter::successors(Some(function), before).take(self.functions().len()).last()?;
        let is_enter = |target: &&Value| target[1] == "submit" && MESSAGE_BOXES.contains(&self.kind(&target[0]));
        list(&first["targets"]).iter().find(is_enter).map(|target| &target[0])
    }

    /// The functions that may answer a message, each with its box. No button's is among them, since it could do anything.
    fn answering(&self) -> Vec<(&'a Value, &'a Value)> {
        let by_enter = Vec::from_iter(self.functions().iter().filter_map(|it| Some((it, self.message_box(it)?))));
        // A ChatInterface has one function for programs, which keeps the history in the session.
        let for_programs = self.functions().iter().filter_map(|function| {
            let outputs = Vec::from_iter(list(&function["outputs"]).iter().map(|id| self.kind(id)));
            let message_box = by_enter.iter().find(|(_, message_box)| **message_box == function["inputs"][0])?.1;
            outputs.starts_with(&["json", "state"]).then_some((function, message_box))
        });
        let may_answer = |(function, message_box): &(&Value, &Value)| {
            let takes_it = |id: &Value| id == *message_box || self.kind(id) == "chatbot";
            let shows_it = |id: &Value| id != *message_box && SHOWN_OUTPUTS.contains(&self.kind(id));
            list(&function["inputs"]).iter().any(takes_it) && list(&function["outputs"]).iter().any(shows_it)
        };
        let mut found = Vec::from_iter(for_programs);
        found.extend(by_enter.iter().copied().filter(may_answer));
        found.retain(|(function, _)| function["backend_fn"] != false);
        found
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

/// `site` has the headers to send. `None` if no function of the page at `url` answers.
pub async fn target(site: &Draft, url: &str) -> Option<Draft> {
    let url = url.trim_end_matches('/');
    let config = get_json(site, &format!("{url}/config")).await?;
    let (page, prefix) = (Page(&config), if config["api_prefix"].is_string() { "/gradio_api" } else { "" });
    let major_version = config["version"].as_str()?.split('.').next()?.parse::<u32>().ok()?;
    for (function, message_box) in page.answering() {
        let data = page.arguments(function, message_box);
        let body = json!({ "data": data, "fn_index": function["id"].as_u64()?, "session_hash": "{{sessionId}}" });
        let mut draft = site.clone().with("url", format!("{url}{prefix}/queue/join")).with("method", "POST");
        draft = draft.with("protocol", "gradio").with("body", body);
        if major_version < 6 {
            draft = draft.with("messageFormat", plain_format());
        }
        if let Ok(fitted) = memory::fit(draft).await {
            return Some(fitted);
        }
    }
    None
}
