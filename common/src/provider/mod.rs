//! How to reach a target or a model, as a config states it.

mod actions;
mod address;
mod allowance;
mod connection;
mod credentials;
mod files;
mod http;
mod identity;
mod model;
mod placement;
mod price;
mod process;
mod recognition;
mod variables;

pub use actions::{Actions, ToolCalls};
pub use address::{Address, FarmServices, is_loopback};
pub use allowance::{Allowance, Needs};
pub use connection::{CallSettings, Connection, Kind, is_text_setting};
pub use credentials::{AS_NUMBER, LITERAL_PREFIX, Literal, SUSPECTED_PREFIX};
pub use http::{
    Auth, AuthType, GrantType, HttpSettings, Placement, SessionSource, SideRequest, StreamFormat, StreamRule,
    StreamSettings, Tls, WebSocketSettings,
};
pub use identity::{Fingerprint, LITERAL_REFERENCE, Values};
pub use model::{Api, Model, ModelSettings, Service};
pub(crate) use placement::{PLACES, marked};
pub use placement::{is_credential_field, stands_apart};
pub use price::{Price, prices_date};
pub use process::{Contract, Language, McpServer, McpServers, McpSettings, ScriptFile};
pub use recognition::{
    Certainty, is_credential_name, is_credential_parameter, is_placeholder, is_standard_header, looks_like_a_key,
};
pub use variables::{Reference, bare_variable, references};

use crate::config::{Fault, Place, unread_key};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::BTreeMap;

/// The methods that describe a provider parse its config each time: call them once per run.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Provider {
    /// What kind of target or model this is, such as `http`, `openai:chat:gpt-5-mini` or `file://app.py`.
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

/// How a target comes to know the earlier turns of a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// It takes the whole list of messages.
    History,
    /// It remembers, and takes the new message only.
    Session,
    /// It is single-turn.
    None,
}

impl Provider {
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
        // A script's config may hold any key of its own, but this one is meant for redfarm.
        if self.config.get("sideEffects").is_some_and(|value| *value != false) {
            unread_key("sideEffects", [], &place.key("config"), warnings)?;
        }
        Connection::read(self, place, warnings).map(drop)
    }

    pub fn connection(&self) -> Result<Connection, Fault> {
        Connection::read(self, &Place::default(), &mut Vec::new())
    }

    /// What limits are shared by: the base URL and the model, without credentials.
    pub fn endpoint(&self) -> String {
        let Ok(Connection { kind, .. }) = self.connection() else { return self.id.clone() };
        match (&kind, kind.url().map(connection::normalise)) {
            (Kind::Model(model), Some(url)) => format!("{url} {}", model.name),
            (_, Some(url)) => url,
            (Kind::Mcp(mcp), None) => mcp.servers.all().flat_map(McpServer::command_line).collect::<Vec<_>>().join(" "),
            (_, None) => self.id.clone(),
        }
    }

    pub fn memory(&self) -> Memory {
        self.connection().map_or(Memory::None, |connection| connection.memory)
    }

    pub fn takes_media(&self) -> bool {
        self.connection().is_ok_and(|connection| match connection.kind {
            Kind::Model(_) => true,
            _ => connection.call.media.unwrap_or_else(|| self.mentions("media")),
        })
    }

    /// From the config, else from the built-in table.
    pub fn price(&self) -> Option<Price> {
        self.price.or_else(|| match self.connection().ok()?.kind {
            Kind::Model(model) => model.price(),
            Kind::Echo => Some(Price::default()),
            _ => None,
        })
    }
}
