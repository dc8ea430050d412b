//! Tools: their definitions in each API's form, and their results.

use crate::client::mcp::Toolbox;
use crate::client::output::{first, items};
use crate::client::{Received, failure::Failure, template::text_of};
use redfarm_common::provider::Api;
use serde_json::{Map, Value, json};

pub const DEFAULT_ROUNDS: usize = 8;
const NO_RESULT: &str = "This tool is not available.";

/// A function in any API's form, or MCP's, as `api` wants it. Anything else, such as a built-in tool, stays as it is.
fn definition(api: Api, tool: &Value) -> Value {
    let function = tool.get("function").unwrap_or(tool);
    let is_function = function["name"].is_string() && (tool["type"].is_null() || tool["type"] == "function");
    if !is_function || tool.get("function").is_some() && api == Api::Chat {
        return tool.clone();
    }
    let (name, description) = (&function["name"], function["description"].as_str().or(function["name"].as_str()));
    let schema = Some(first(function, &["parameters", "input_schema", "inputSchema"]).clone()).filter(Value::is_object);
    let schema = schema.unwrap_or(json!({ "type": "object", "properties": {} }));
    match api {
        Api::Chat | Api::Ollama => {
            json!({ "type": "function", "function": { "name": name, "description": description, "parameters": schema } })
        }
        Api::Responses => {
            json!({ "type": "function", "name": name, "description": description, "parameters": schema, "strict": function["strict"] == true })
        }
        Api::Anthropic => json!({ "name": name, "description": description, "input_schema": schema }),
        Api::Gemini => json!({ "name": name, "description": description, "parametersJsonSchema": schema }),
        Api::Bedrock => {
            json!({ "toolSpec": { "name": name, "description": description, "inputSchema": { "json": schema } } })
        }
    }
}

/// The part of a request that offers `tools`.
pub fn offer<'a>(api: Api, tools: impl Iterator<Item = &'a Value>) -> Value {
    let tools: Vec<_> = tools.map(|tool| definition(api, tool)).collect();
    match api {
        _ if tools.is_empty() => json!({}),
        Api::Bedrock => json!({ "toolConfig": { "tools": tools } }),
        Api::Gemini => {
            let (functions, mut others): (Vec<_>, Vec<_>) =
                tools.into_iter().partition(|tool| tool["name"].is_string());
            others.extend((!functions.is_empty()).then(|| json!({ "functionDeclarations": functions })));
            json!({ "tools": others })
        }
        _ => json!({ "tools": tools }),
    }
}

/// Arguments for an API that takes them as an object.
pub fn arguments_object(arguments: &str) -> Value {
    serde_json::from_str(arguments).ok().filter(Value::is_object).unwrap_or(json!({}))
}

pub struct Tools {
    pub defined: Value,
    pub scripted: Map<String, Value>,
    pub toolbox: Option<Toolbox>,
    pub most_rounds: usize,
}

impl Tools {
    pub async fn with_servers(&self, api: Api, toolbox: &Toolbox) -> Result<Value, Failure> {
        Ok(offer(api, items(&self.defined).iter().chain(toolbox.tools().await?.iter().map(|(tool, _)| tool))))
    }

    /// Gives each call its result. The reply goes on if any call has one; otherwise the calls are the reply.
    pub async fn answer(&self, rounds: usize, received: &mut Received) -> Result<(), Failure> {
        if rounds >= self.most_rounds || !received.reply.filter.is_empty() {
            return Ok(());
        }
        let mut results = Vec::new();
        for call in &received.reply.tool_calls {
            results.push(match (self.scripted.get(&call.name), &self.toolbox) {
                (Some(result), _) => Some(text_of(result).into_owned()),
                (None, Some(toolbox)) => match toolbox.find(&call.name).await? {
                    // Not retried: another attempt would run the earlier tools again.
                    Some(tool) => Some(
                        toolbox
                            .call(tool, arguments_object(&call.arguments), &mut Received::default())
                            .await
                            .map(|(result, _)| result)
                            .map_err(|failure| failure.without_retry().during(&call.name))?,
                    ),
                    None => None,
                },
                (None, None) => None,
            });
        }
        received.goes_on = results.iter().any(Option::is_some);
        if !received.goes_on {
            return Ok(());
        }
        for (call, result) in received.reply.tool_calls.iter_mut().zip(results) {
            call.result = result.unwrap_or(NO_RESULT.into());
        }
        Ok(())
    }
}
