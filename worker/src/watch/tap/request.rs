//! Reads a request to a model. The three APIs differ so little here that one reader serves them all.

use redfarm_proto::OfferedTool;
use serde_json::Value;

/// How the types of the tools that a provider runs itself begin.
const RUN_BY_PROVIDERS: [&str; 8] = [
    "web_search",
    "web_fetch",
    "file_search",
    "code_interpreter",
    "code_execution",
    "image_generation",
    "tool_search",
    "mcp",
];

#[derive(Default)]
pub struct ModelRequest {
    pub system_prompt: String,
    /// What the user said last, with single spaces for all white space.
    pub asked: String,
    pub results: Vec<ResultPlace>,
    /// The names of the tools that the history has calls of.
    pub tools_called: Vec<String>,
    /// The stored response that it goes on from.
    pub previous_response: String,
    pub offers_tools: bool,
}

/// A tool's result in a request.
pub struct ResultPlace {
    pub call_id: String,
    /// A JSON pointer to its content.
    pub pointer: String,
    /// The model has not answered since.
    pub is_new: bool,
}

pub fn items(json: &Value) -> &[Value] {
    json.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(json: &Value) -> &str {
    json.as_str().unwrap_or_default()
}

/// A text, or the texts of a list of parts.
pub fn text_of_content(content: &Value) -> String {
    match content {
        Value::Array(parts) => Vec::from_iter(parts.iter().filter_map(|part| part["text"].as_str())).join("\n"),
        other => redfarm_common::config::text_of(other),
    }
}

pub fn with_single_spaces(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

impl ModelRequest {
    pub fn read(body: &Value) -> Self {
        let mut request = Self {
            system_prompt: text_of_content(&body["system"]) + text(&body["instructions"]),
            asked: text(&body["input"]).into(),
            previous_response: text(&body["previous_response_id"]).into(),
            // A stored prompt has its tools at the provider.
            offers_tools: offers(body).next().is_some() || body["prompt"].is_object(),
            ..Self::default()
        };
        let list = if body["messages"].is_array() { "messages" } else { "input" };
        let mut has_answered = false;
        for (index, item) in items(&body[list]).iter().enumerate() {
            let (kind, content) = (text(&item["type"]), &item["content"]);
            let mut add_result = |id: &Value, place: &str| {
                let pointer = format!("/{list}/{index}/{place}");
                request.results.push(ResultPlace { call_id: text(id).into(), pointer, is_new: true });
            };
            match text(&item["role"]) {
                "system" | "developer" => {
                    let gap = if request.system_prompt.is_empty() { "" } else { "\n" };
                    request.system_prompt.extend([gap, &text_of_content(content)]);
                }
                "tool" | "function" => add_result(&item["tool_call_id"], "content"),
                _ if kind.ends_with("_output") => add_result(&item["call_id"], "output"),
                "user" => {
                    for (place, block) in
                        items(content).iter().enumerate().filter(|(_, it)| it["type"] == "tool_result")
                    {
                        add_result(&block["tool_use_id"], &format!("content/{place}/content"));
                    }
                    let said = text_of_content(content);
                    if !said.is_empty() && std::mem::take(&mut has_answered) {
                        request.asked.clear();
                    }
                    request.asked.extend([" ", &said]);
                }
                _ => {
                    has_answered = true;
                    request
                        .results
                        .iter_mut()
                        .rev()
                        .take_while(|result| result.is_new)
                        .for_each(|it| it.is_new = false);
                    let in_chat = items(&item["tool_calls"]).iter().map(|call| &call["function"]);
                    let calls = in_chat.chain(items(content)).chain([item]);
                    request.tools_called.extend(calls.filter_map(|call| call["name"].as_str()).map(String::from));
                }
            }
        }
        request.asked = with_single_spaces(&request.asked);
        request
    }

    pub fn new_results(&self) -> impl Iterator<Item = &ResultPlace> {
        self.results.iter().filter(|result| result.is_new)
    }
}

fn offers(body: &Value) -> impl Iterator<Item = &Value> {
    items(&body["tools"]).iter().chain(items(&body["functions"]))
}

pub fn offered_tools(body: &Value) -> impl Iterator<Item = OfferedTool> {
    // A namespace holds tools of its own.
    let tools =
        offers(body).flat_map(|tool| tool["tools"].as_array().map_or(std::slice::from_ref(tool), Vec::as_slice));
    tools.map(|tool| {
        let kind = text(&tool["type"]);
        let definition = tool.get(kind).filter(|inner| inner.is_object()).unwrap_or(tool);
        let schema = definition.get("parameters").or(definition.get("input_schema"));
        OfferedTool {
            name: definition["name"].as_str().unwrap_or(kind).into(),
            description: text(&definition["description"]).into(),
            parameters: schema.map(Value::to_string).unwrap_or_default(),
            run_by_provider: RUN_BY_PROVIDERS.iter().any(|start| kind.starts_with(start)),
        }
    })
}
