//! Models behind an API, and the services that offer them.

use super::connection::{Section, check_url};
use super::{Address, Auth, McpServers, Price, price};
use crate::reading::{Fault, Place};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use std::{collections::BTreeMap, sync::LazyLock};

/// A wire format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    #[default]
    Chat,
    Responses,
    Anthropic,
    Gemini,
    Bedrock,
    Ollama,
}

/// A row of `catalogue/providers.yaml`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Service {
    pub names: Vec<String>,
    #[serde(default)]
    api: Api,
    url: Option<String>,
    /// What follows `apiHost` for a service with no URL of its own.
    path: Option<String>,
    /// Host names with these endings belong to the service.
    #[serde(default)]
    domains: Vec<String>,
    /// The variables that may hold its key, the usual one first.
    #[serde(default)]
    pub keys: Vec<String>,
    /// The user runs the server, which may need no key.
    #[serde(default)]
    pub self_hosted: bool,
    /// The variables that may name another server. One that ends in `_HOST` is an `apiHost`.
    #[serde(default)]
    pub url_variables: Vec<String>,
    /// The variables that may give each further setting.
    #[serde(default)]
    pub setting_variables: BTreeMap<String, Vec<String>>,
    /// Where the key goes, if not in `Authorization: Bearer`.
    pub key_header: Option<String>,
    /// The name of the output limit, if not the API's usual one.
    pub limit_field: Option<String>,
    /// It runs models on the user's own machine, where one answer can take many minutes.
    #[serde(default)]
    pub local: bool,
    /// Models whose names start so take tools through the chat API only if they do not reason.
    #[serde(default)]
    tools_need_responses: Vec<String>,
    /// Its models are named `maker/model`, and this is the maker where an id names none.
    own_models_under: Option<String>,
    /// Its Responses API takes a schema as the chat API does.
    #[serde(default)]
    pub takes_response_format: bool,
    name_in_traces: Option<String>,
}

static SERVICES: LazyLock<Vec<Service>> = LazyLock::new(|| {
    serde_json::from_str(include_str!(concat!(env!("OUT_DIR"), "/providers.json"))).expect("providers.yaml is valid")
});

impl Service {
    pub fn named(name: &str) -> Option<&'static Self> {
        SERVICES.iter().find(|service| service.names.iter().any(|known| known == name))
    }

    /// OpenTelemetry's `gen_ai.provider.name`.
    pub fn name_in_traces(&self) -> &str {
        self.name_in_traces.as_ref().unwrap_or(&self.names[0])
    }

    pub fn variables(&self) -> impl Iterator<Item = &String> {
        self.keys.iter().chain(&self.url_variables).chain(self.setting_variables.values().flatten())
    }

    pub fn names<'a>() -> impl Iterator<Item = &'a str> {
        SERVICES.iter().flat_map(|service| &service.names).map(String::as_str)
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ModelSettings {
    pub api_base_url: Option<String>,
    pub api_host: Option<String>,
    pub api_key: Option<String>,
    pub api_key_envar: Option<String>,
    /// For a gateway or a login of the user's own. It takes the place of the service's usual key.
    pub auth: Option<Auth>,
    /// Selects Azure's older, per-deployment paths.
    pub api_version: Option<String>,
    pub organization: Option<String>,
    pub region: Option<String>,
    pub access_key_id: Option<String>,
    pub secret_access_key: Option<String>,
    pub session_token: Option<String>,
    pub headers: Map<String, Value>,
    pub model: Option<String>,
    pub system_prompt: Option<String>,
    pub stream: bool,

    #[serde(rename = "max_tokens")]
    max_tokens: Option<u64>,
    #[serde(rename = "max_completion_tokens")]
    max_completion_tokens: Option<u64>,
    #[serde(rename = "max_output_tokens")]
    max_output_tokens: Option<u64>,
    #[serde(rename = "maxOutputTokens")]
    gemini_max_tokens: Option<u64>,
    #[serde(rename = "maxTokens")]
    bedrock_max_tokens: Option<u64>,
    #[serde(rename = "num_predict")]
    num_predict: Option<u64>,

    /// Ollama's context window. By default it is fitted to the requests.
    #[serde(rename = "num_ctx")]
    pub num_ctx: Option<u64>,

    pub temperature: Option<f64>,
    #[serde(rename = "top_p")]
    pub top_p: Option<f64>,
    #[serde(rename = "top_k")]
    pub top_k: Option<u64>,
    #[serde(rename = "frequency_penalty")]
    pub frequency_penalty: Option<f64>,
    #[serde(rename = "presence_penalty")]
    pub presence_penalty: Option<f64>,
    pub seed: Option<i64>,
    pub stop: Option<Value>,
    #[serde(rename = "reasoning_effort")]
    pub reasoning_effort: Option<String>,
    #[serde(rename = "tool_choice")]
    pub tool_choice: Option<Value>,
    #[serde(rename = "response_format")]
    pub response_format: Option<Value>,
    pub instructions: Option<String>,
    pub reasoning: Option<Value>,
    pub thinking: Option<Value>,
    pub think: Option<Value>,
    pub generation_config: Option<Value>,
    pub safety_settings: Option<Value>,
    pub guardrail_config: Option<Value>,
    /// Merged into the request's body as it is.
    pub passthrough: Map<String, Value>,

    pub tools: Option<Value>,
    /// What each tool returns, by name.
    pub tool_results: Map<String, Value>,
    pub max_tool_rounds: Option<usize>,
    /// Servers whose tools the model may call.
    pub mcp: Option<McpServers>,

    /// Dollars for one token.
    cost: Option<f64>,
    input_cost: Option<f64>,
    output_cost: Option<f64>,
}

impl ModelSettings {
    /// The output limit, under any API's name for it.
    pub fn output_limit(&self) -> Option<u64> {
        (self.max_completion_tokens.or(self.max_output_tokens).or(self.max_tokens))
            .or(self.gemini_max_tokens.or(self.bedrock_max_tokens).or(self.num_predict))
            .or_else(|| self.generation_config.as_ref()?.get("maxOutputTokens")?.as_u64())
    }

    pub(super) fn offers_tools(&self) -> bool {
        self.tools.is_some() || self.mcp.is_some() || self.passthrough.contains_key("tools")
    }

    pub fn region(&self) -> &str {
        self.region.as_deref().unwrap_or("us-east-1")
    }
}

#[derive(Clone, Debug)]
pub struct Model {
    pub service: &'static Service,
    pub api: Api,
    pub name: String,
    pub base_url: String,
    /// The URL is the service's own, not one that the user chose.
    pub is_official: bool,
    pub settings: ModelSettings,
}

const UNSUPPORTED_MODES: [&str; 9] =
    ["assistant", "realtime", "image", "agents", "embedding", "embeddings", "moderation", "transcription", "video"];

impl Model {
    /// `rest` is what follows the service's name in the id: an optional mode, then the model.
    pub(super) fn read(
        service: &'static Service,
        rest: &str,
        id: &Place,
        section: &mut Section,
    ) -> Result<Self, Fault> {
        let settings: ModelSettings = section.read()?;
        let (mode, after_mode) = rest.split_once(':').unwrap_or((rest, ""));
        let (api, name) = match mode {
            "responses" if matches!(service.api, Api::Chat | Api::Responses) => (Api::Responses, after_mode),
            "chat" | "messages" | "converse" => (service.api, after_mode),
            "completion" if service.api == Api::Ollama => (service.api, after_mode),
            _ if mode == "completion" || UNSUPPORTED_MODES.contains(&mode) => {
                return Err(
                    id.fault(format!("redfarm does not speak the `{mode}` API; use a chat model or an `http` target"))
                );
            }
            _ => (service.api, rest),
        };
        let names_a_mode = name != rest;
        let name = Some(name).filter(|name| !name.is_empty()).or(settings.model.as_deref());
        let name = name.ok_or_else(|| id.fault(format!("name a model, as in `{}:MODEL`", service.names[0])))?;
        let name = match &service.own_models_under {
            Some(maker) if !name.contains(['/', '{']) => format!("{maker}/{name}"),
            _ => name.to_owned(),
        };

        if !settings.region().chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-') {
            return Err(section.place.key("region").fault("expected a region such as us-east-1"));
        }
        if settings.api_key_envar.iter().flat_map(|name| name.chars()).any(|c| !c.is_ascii_alphanumeric() && c != '_') {
            return Err(section.place.key("apiKeyEnvar").fault("expected the name of an environment variable"));
        }
        let own_url = service.url.as_ref().map(|url| url.replace("{region}", settings.region()));
        let own_path =
            service.path.as_deref().unwrap_or(if api == Api::Chat || api == Api::Responses { "/v1" } else { "" });
        let at_host = settings.api_host.as_ref().map(|host| {
            let scheme = if host.contains("://") { "" } else { "https://" };
            format!("{scheme}{}{own_path}", host.trim_end_matches('/'))
        });
        let base_url = settings.api_base_url.clone().or(at_host).or(own_url.clone());
        let base_url = base_url.ok_or_else(|| section.place.fault("needs `apiHost` or `apiBaseUrl`"))?;
        check_url(&base_url, "http", &section.place.key("apiBaseUrl"))?;

        let host = Address::of(&base_url).host;
        let is_official = own_url
            .is_some_and(|own| own.split(':').next() == base_url.split(':').next() && Address::of(&own).host == host)
            || base_url.starts_with("https://") && service.domains.iter().any(|domain| host.ends_with(domain));
        let chat_refuses_tools = is_official
            && settings.offers_tools()
            && settings.reasoning_effort.as_deref() != Some("none")
            && service.tools_need_responses.iter().any(|start| name.starts_with(start));
        let api = if chat_refuses_tools && !names_a_mode { Api::Responses } else { api };
        Auth::validate_in(&settings.auth, &section.place)?;
        settings.mcp.iter().try_for_each(|mcp| mcp.validate(&section.place.key("mcp")))?;
        let model = Self { service, api, name, base_url: base_url.trim_end_matches('/').into(), is_official, settings };
        model.price().map_or(Ok(()), |price| price.validate(&section.place))?;
        Ok(model)
    }

    /// The variable that holds the key. The service's own variable goes to the service's own URL only.
    pub fn key_variable(&self) -> Option<&str> {
        if self.settings.api_key.is_some() || self.settings.access_key_id.is_some() {
            return None;
        }
        match &self.settings.api_key_envar {
            Some(name) => Some(name),
            None if !self.is_official || self.service.self_hosted || self.settings.auth.is_some() => None,
            None => self.service.keys.first().map(String::as_str),
        }
    }

    pub(super) fn price(&self) -> Option<Price> {
        let ModelSettings { cost, input_cost, output_cost, .. } = self.settings;
        match input_cost.or(cost).zip(output_cost.or(cost)) {
            Some((input, output)) => Some(Price { input: input * 1e6, output: output * 1e6 }),
            None if self.is_official => price::listed(&self.service.names[0], &self.name),
            None => None,
        }
    }
}
