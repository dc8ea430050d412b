//! How to reach a target or a model, as a config states it.

mod a2a;
mod address;
mod allowance;
mod auth;
mod browser;
mod capabilities;
mod connection;
mod credentials;
mod declared;
mod files;
mod http;
mod identity;
mod inferred;
mod model;
mod placement;
mod price;
mod process;
mod protocol;
mod recognition;
mod stream;
mod tap;
mod variables;

pub use a2a::{A2aBinding, A2aInterface, A2aMode, A2aSettings};
pub use address::{Address, FarmServices, is_loopback};
pub use allowance::{Allowance, Needs};
pub use auth::{Auth, AuthType, GrantType, Placement};
pub use browser::{BrowserAction, BrowserSettings, BrowserStep, PRESSED_KEY, StepArguments};
pub use capabilities::{Actions, Capabilities, HISTORY_VARIABLES, Memory, ToolCalls};
pub use connection::{CallSettings, Connection, Kind, is_text_setting};
pub use credentials::{AS_NUMBER, LITERAL_PREFIX, Literal, SUSPECTED_PREFIX};
pub use declared::{Declaration, Declared};
pub use http::{HttpSettings, LaterSettings, SessionSource, SideRequest, SideRequestKind, Tls, WebSocketSettings};
pub use identity::{Fingerprint, LITERAL_REFERENCE, Values};
pub use inferred::{RequestTransform, exported_name};
pub use model::{Api, Model, ModelSettings, Service};
pub(crate) use placement::{PLACES, marked};
pub use placement::{is_credential_field, stands_apart};
pub use price::{Price, prices_date};
pub use process::{Contract, Language, McpServer, McpServers, McpSettings, ScriptFile};
pub use protocol::{Copied, Protocol};
pub use recognition::{
    Certainty, is_credential_name, is_credential_parameter, is_placeholder, is_standard_header, looks_like_a_key,
};
pub use stream::{StreamFormat, StreamRule, StreamRules, StreamSettings};
pub use tap::TapSettings;
pub use variables::{Reference, bare_variable, references, uses_variable, visit_strings};

use crate::reading::{Fault, Place, unread_key};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, OnceLock};

/// A target or a model: what the config says, and the typed settings that this is read into.
///
/// Only what the config says is serialised, so a stored plan opens even if this version cannot call one of its
/// providers. The settings are read once, and again only after a change to a field.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Provider {
    written: WrittenProvider,
    #[serde(skip)]
    connection: OnceLock<Arc<Result<Connection, Fault>>>,
}

impl From<WrittenProvider> for Provider {
    fn from(written: WrittenProvider) -> Self {
        Self { written, connection: OnceLock::new() }
    }
}

impl Deref for Provider {
    type Target = WrittenProvider;

    fn deref(&self) -> &WrittenProvider {
        &self.written
    }
}

impl DerefMut for Provider {
    fn deref_mut(&mut self) -> &mut WrittenProvider {
        self.connection.take();
        &mut self.written
    }
}

impl JsonSchema for Provider {
    fn schema_name() -> Cow<'static, str> {
        "Provider".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        WrittenProvider::json_schema(generator)
    }
}

/// A target or a model.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WrittenProvider {
    /// What kind of target or model this is, such as `http`, `openai:responses:gpt-6-luna` or `file://app.py`.
    pub id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub config: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Limits::is_unset")]
    pub limits: Limits,
    /// The target's named inputs, each with its description.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub inputs: BTreeMap<String, Value>,
    /// A message that may have arrived is never sent again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub side_effects: bool,
    /// Whether the application's users see the model's reasoning.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<Reasoning>,
    /// Dollars for a million tokens.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub price: Option<Price>,
    /// JavaScript of `output` that gives the text to grade.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transform: Option<String>,
    /// Shows the application's model calls to redfarm.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tap: Option<TapSettings>,
    /// `false` says that this target sends no spans, though `tracing` is enabled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traced: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Reasoning {
    Shown,
    Hidden,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rps: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens_per_minute: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concurrency: Option<u32>,
}

impl Limits {
    pub fn is_unset(&self) -> bool {
        *self == Self::default()
    }

    fn validate(&self, place: &Place) -> Result<(), Fault> {
        let limits = [
            ("rps", self.rps),
            ("tokensPerMinute", self.tokens_per_minute.map(|tokens| tokens as f64)),
            ("concurrency", self.concurrency.map(f64::from)),
        ];
        match limits.iter().find(|(_, limit)| limit.is_some_and(|limit| !(limit.is_finite() && limit > 0.0))) {
            Some((key, _)) => Err(place.key(key).fault("must be a number above 0")),
            None => Ok(()),
        }
    }
}

impl Provider {
    /// A provider with no settings.
    pub fn of_id(id: impl Into<String>) -> Self {
        WrittenProvider { id: id.into(), ..WrittenProvider::default() }.into()
    }

    pub fn name(&self) -> &str {
        self.label.as_deref().unwrap_or(&self.id)
    }

    /// Its name for reports and messages. A random part of a URL's path may be a webhook's key, so it is left out.
    pub fn shown_name(&self) -> String {
        const SHORTEST_KEY: usize = 16;
        let is_url = self.label.is_none() && ["http", "ws"].iter().any(|scheme| self.id.starts_with(scheme));
        let path_end = self.name().find('?').unwrap_or(self.name().len());
        let (address, query) = self.name().split_at(path_end);
        let parts = address.split('/').enumerate().map(|(index, part)| {
            let is_key =
                is_url && index > 2 && part.len() >= SHORTEST_KEY && !part.contains("{{") && looks_like_a_key(part);
            if is_key { "…" } else { part }
        });
        Vec::from_iter(parts).join("/") + query
    }

    /// The inputs that are declared as anything but text, with that type. redfarm renders none of them.
    pub fn document_inputs(&self) -> impl Iterator<Item = (&String, &Value)> {
        let types = self.inputs.iter().map(|(name, input)| (name, &input["type"]));
        types.filter(|(_, kind)| kind.as_str().is_some_and(|kind| kind != "text"))
    }

    /// Touches no network, variable or file.
    pub fn validate(&self, place: &Place, warnings: &mut Vec<Fault>) -> Result<(), Fault> {
        self.limits.validate(&place.key("limits"))?;
        self.price.map_or(Ok(()), |price| price.validate(&place.key("price")))?;
        self.tap.as_ref().map_or(Ok(()), |tap| tap.validate(&place.key("tap")))?;
        // A script's config may hold any key of its own, but this one is meant for redfarm.
        if self.config.get("sideEffects").is_some_and(|value| *value != false) {
            unread_key("sideEffects", [], &place.key("config"), warnings)?;
        }
        let connection = Connection::read(self, place, warnings)?;
        self.connection.get_or_init(|| Arc::new(Ok(connection)));
        Ok(())
    }

    /// Its typed settings. Planning refuses a provider that has none, but a stored plan may still hold one.
    pub fn connection(&self) -> Result<&Connection, &Fault> {
        let read = || Arc::new(Connection::read(self, &Place::default(), &mut Vec::new()));
        Result::as_ref(self.connection.get_or_init(read))
    }

    /// `None` if its settings cannot be read.
    pub fn kind(&self) -> Option<&Kind> {
        self.connection().ok().map(|connection| &connection.kind)
    }

    /// `None` for any other kind.
    pub fn model(&self) -> Option<&Model> {
        match self.kind()? {
            Kind::Model(model) => Some(model),
            _ => None,
        }
    }

    /// What it can do. One whose settings cannot be read is never called, and so can do nothing.
    pub fn capabilities(&self) -> Capabilities {
        self.connection().map_or(Capabilities::NONE, |connection| connection.capabilities)
    }

    /// What limits are shared by: the base URL and the model, without credentials.
    pub fn endpoint(&self) -> String {
        let Some(kind) = self.kind() else { return self.id.clone() };
        match (kind, kind.url().map(connection::normalise)) {
            (Kind::Model(model), Some(url)) => format!("{url} {}", model.name),
            (_, Some(url)) => url,
            (Kind::Mcp(mcp), None) => mcp.servers.all().flat_map(McpServer::command_line).collect::<Vec<_>>().join(" "),
            (_, None) => self.id.clone(),
        }
    }

    pub fn memory(&self) -> Memory {
        self.capabilities().memory
    }

    /// A chat protocol that carries reasoning hands it to whoever calls, so it is graded unless the config says otherwise.
    pub(crate) fn with_usual_reasoning(mut self) -> Self {
        if self.config.get("protocol").is_some_and(Value::is_string) && matches!(self.kind(), Some(Kind::Http(_))) {
            self.written.reasoning.get_or_insert(Reasoning::Shown);
        }
        self
    }

    pub fn takes_media(&self) -> bool {
        self.capabilities().takes_media
    }

    pub fn actions(&self) -> Actions {
        self.capabilities().actions
    }

    /// Whether `verify` reads state that is not one conversation's own.
    pub fn verifies_shared_state(&self) -> bool {
        self.capabilities().verifies_shared_state
    }

    /// From the config, else what its kind is known to cost.
    pub fn price(&self) -> Option<Price> {
        self.price.or(self.capabilities().price)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn the_settings_follow_a_change_and_are_not_serialised() {
        let written = json!({ "id": "http://127.0.0.1:8080/chat", "config": { "body": "{{prompt}}" } });
        let mut provider: Provider = serde_json::from_value(written.clone()).unwrap();
        assert_eq!(provider.memory(), Memory::History);
        assert!(std::ptr::eq(provider.connection().unwrap(), provider.clone().connection().unwrap()));
        assert_eq!(json!(provider), written);
        provider.config.insert("stateful".into(), true.into());
        assert_eq!(provider.memory(), Memory::Session);
    }
}
