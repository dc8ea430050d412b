//! An A2A agent, under promptfoo's keys. With its agent card, they come to an HTTP target that names a protocol.

use super::connection::{Section, check_url};
use super::{Auth, HttpSettings, Kind, Protocol, Provider};
use crate::reading::Fault;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct A2aSettings {
    pub url: Option<String>,
    pub agent_card_url: Option<String>,
    pub auth: Option<Auth>,
    pub headers: Map<String, Value>,
    pub mode: A2aMode,
    /// In place of the agent card's.
    pub binding: Option<A2aBinding>,
    pub tenant: Option<String>,
    pub protocol_version: Option<String>,
    polling: Polling,
    /// Fields that go over those of each message.
    message: Map<String, Value>,
    configuration: Option<Value>,
    metadata: Option<Value>,
    /// JavaScript of `json`, which has `task`, `message` and `raw`, and of `text`, the reply.
    pub transform_response: Option<String>,
    /// The config as it was written.
    #[serde(skip)]
    written: Value,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum A2aMode {
    /// Streams if the agent card offers it.
    #[default]
    Auto,
    Send,
    Stream,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum A2aBinding {
    Jsonrpc,
    Rest,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
struct Polling {
    enabled: Option<bool>,
    interval_ms: Option<u64>,
    timeout_ms: Option<u64>,
}

/// One way in which an agent is reached.
#[derive(Clone, Debug, PartialEq)]
pub struct A2aInterface {
    pub url: String,
    pub binding: A2aBinding,
    pub version: String,
    pub tenant: Option<String>,
    pub streams: bool,
}

impl A2aSettings {
    pub(super) fn read(id_url: &str, section: &mut Section) -> Result<Self, Fault> {
        let mut settings: Self = section.read()?;
        let place = &section.place;
        if settings.url.is_none() && !id_url.is_empty() {
            settings.url = Some(id_url.into());
        }
        for (key, url) in [("url", &settings.url), ("agentCardUrl", &settings.agent_card_url)] {
            url.iter().try_for_each(|url| check_url(url, "http", &place.key(key)))?;
        }
        if settings.first_url().is_none() {
            return Err(place.fault("needs `url` or `agentCardUrl`"));
        }
        Auth::validate_in(&settings.auth, place)?;
        settings.written = section.value.clone();
        Ok(settings)
    }

    pub fn first_url(&self) -> Option<&str> {
        self.url.as_deref().or(self.agent_card_url.as_deref())
    }

    /// The HTTP target that sends messages through this interface.
    pub fn over_http(&self, interface: &A2aInterface) -> Result<HttpSettings, Fault> {
        let (name, send, stream) = match (interface.binding, interface.version.starts_with("0.")) {
            (A2aBinding::Jsonrpc, false) => ("a2a-jsonrpc", "SendMessage", "SendStreamingMessage"),
            (A2aBinding::Jsonrpc, true) => ("a2a-0.3-jsonrpc", "message/send", "message/stream"),
            (A2aBinding::Rest, false) => ("a2a-rest", "message:send", "message:stream"),
            (A2aBinding::Rest, true) => ("a2a-0.3-rest", "v1/message:send", "v1/message:stream"),
        };
        let operation = if interface.streams { stream } else { send };
        let usual = &Protocol::named(name).expect("it is in the catalogue").config;
        let (mut url, mut body, mut later) = (interface.url.clone(), usual["body"].clone(), usual["later"].clone());
        let parameters = if interface.binding == A2aBinding::Jsonrpc {
            body["method"] = operation.into();
            interface.tenant.iter().for_each(|tenant| later["body"]["params"]["tenant"] = json!(tenant));
            &mut body["params"]
        } else {
            let (address, query) = url.split_at(url.find('?').unwrap_or(url.len()));
            let steps = [address.trim_end_matches('/')].into_iter().chain(interface.tenant.as_deref());
            url = Vec::from_iter(steps.chain([operation])).join("/") + query;
            &mut body
        };
        self.message.iter().for_each(|(key, value)| parameters["message"][key] = value.clone());
        let tenant = interface.tenant.as_deref().map(Value::from);
        for (key, value) in [("configuration", &self.configuration), ("metadata", &self.metadata), ("tenant", &tenant)]
        {
            value.iter().for_each(|value| parameters[key] = value.clone());
        }
        later["intervalMs"] = json!(self.polling.interval_ms);
        later["timeoutMs"] = json!(if self.polling.enabled == Some(false) { Some(0) } else { self.polling.timeout_ms });
        let mut headers = Map::from_iter([("a2a-version".into(), json!(interface.version))]);
        headers.extend(self.headers.clone());
        let auth = &self.written["auth"];
        let config =
            json!({ "protocol": name, "url": url, "headers": headers, "auth": auth, "body": body, "later": later });
        let provider: Provider =
            crate::reading::parse(&json!({ "id": "http", "config": config }), &Default::default())?;
        match &provider.connection().map_err(Fault::clone)?.kind {
            Kind::Http(settings) => Ok(*settings.clone()),
            _ => unreachable!("its id is `http`"),
        }
    }
}
