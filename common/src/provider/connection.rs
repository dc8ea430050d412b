//! Reads a provider's id and config into the kind of connection that they describe.

use super::{
    A2aSettings, Auth, BrowserSettings, Capabilities, Declaration, Declared, HttpSettings, McpServer, McpServers,
    McpSettings, Model, ModelSettings, Protocol, Provider, ScriptFile, Service, SideRequest, Tls, WebSocketSettings,
};
use crate::reading::{self, Fault, Place, Reader};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};
use std::sync::LazyLock;
use url::Url;

/// The config keys that every kind takes.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CallSettings {
    pub timeout_ms: Option<u64>,
    /// Another name for `timeoutMs`.
    pub timeout: Option<u64>,
    pub max_retries: Option<u32>,
    pub max_reply_bytes: Option<usize>,
    pub stateful: Option<bool>,
    pub multi_turn: Option<bool>,
    pub media: Option<bool>,
    pub shows_tool_calls: Option<bool>,
    /// The application acts through tools, so its text alone does not show what it did.
    pub has_tools: Option<bool>,
    pub verify: Option<SideRequest>,
    /// How long after a reply `verify` is read.
    pub verify_delay_ms: Option<u64>,
    pub tls: Option<Tls>,
    pub proxy: Option<String>,
}

/// A kind of provider, with its own settings.
#[derive(Clone, Debug)]
pub enum Kind {
    Model(Box<Model>),
    Http(Box<HttpSettings>),
    WebSocket(Box<WebSocketSettings>),
    A2a(Box<A2aSettings>),
    Mcp(Box<McpSettings>),
    Browser(Box<BrowserSettings>),
    /// A program and its first arguments.
    Exec(Vec<String>),
    Script(ScriptFile),
    /// Any kind of `catalogue/kinds.yaml`.
    Declared(Box<Declared>),
}

/// A provider's typed settings.
#[derive(Clone, Debug)]
pub struct Connection {
    pub kind: Kind,
    pub call: CallSettings,
    pub capabilities: Capabilities,
}

/// A provider's `config`, with the place that it stands at.
pub(super) struct Section<'a> {
    pub value: Value,
    pub place: Place,
    pub warnings: &'a mut Vec<Fault>,
}

impl Section<'_> {
    /// Reads the keys of one kind, and accounts for those that neither it nor `CallSettings` takes.
    pub fn read<T: DeserializeOwned + JsonSchema>(&mut self) -> Result<T, Fault> {
        #[derive(Deserialize, JsonSchema)]
        struct Keys<T> {
            #[serde(flatten)]
            _call: CallSettings,
            #[serde(flatten)]
            _kind: T,
        }
        // Parsed alone first, because flattening loses the place of an error.
        let settings = reading::read_part(&self.value, &self.place)?;
        reading::read::<Keys<T>>(&self.value, &self.place, self.warnings)?;
        Ok(settings)
    }

    /// Accounts for each key by a schema, and gives the config with each scalar in the type that is wanted of it.
    pub fn conformed(&mut self, schema: &Value) -> Result<Value, Fault> {
        let mut value = self.value.clone();
        Reader::OF_A_SECTION.conform(&mut value, schema, &self.place, self.warnings)?;
        Ok(value)
    }
}

const OTHER_KINDS: &[&str] = &["http", "https", "websocket", "a2a", "mcp", "browser", "exec"];

impl Connection {
    pub(super) fn read(provider: &Provider, place: &Place, warnings: &mut Vec<Fault>) -> Result<Self, Fault> {
        let value = without_blanks(provider.config.clone()).into();
        let mut section = Section { value, place: place.key("config"), warnings };
        if section.value["verify"].is_boolean() {
            return Err(section.place.key("verify").fault(
                "this is a request that reads the back end's state; to accept any certificate, write \
                 `tls: { rejectUnauthorized: false }`",
            ));
        }
        let id_place = place.key("id");
        let id = provider.id.trim();
        let (prefix, rest) = id.split_once(':').unwrap_or((id, ""));
        if matches!(prefix, "http" | "https") {
            Protocol::apply(&mut section.value, &section.place)?;
        }
        let call: CallSettings = reading::read_part(&section.value, &section.place)?;
        call.validate(&section.place)?;

        let url = rest.starts_with("//").then_some(id);
        let kind = match prefix {
            "http" | "https" => Kind::Http(HttpSettings::read(url, prefix == "https", &mut section)?.into()),
            "ws" | "wss" | "websocket" => Kind::WebSocket(WebSocketSettings::read(url, &mut section)?.into()),
            "a2a" => Kind::A2a(A2aSettings::read(rest, &mut section)?.into()),
            "mcp" => Kind::Mcp(McpSettings::read(&mut section)?.into()),
            "browser" => Kind::Browser(BrowserSettings::read(provider, &mut section)?.into()),
            "exec" => Kind::Exec(
                shlex::split(rest)
                    .filter(|words| !words.is_empty())
                    .ok_or_else(|| id_place.fault("`exec:` needs a command, with its quotes closed"))?,
            ),
            "file" | "python" => {
                Kind::Script(ScriptFile::read(rest, reading::read_part(&section.value, &section.place)?, &id_place)?)
            }
            _ => match (Declaration::named(prefix), Service::named(prefix)) {
                (Some(declaration), _) => Kind::Declared(declaration.read(rest, &mut section)?.into()),
                (None, Some(service)) => Kind::Model(Model::read(service, rest, &id_place, &mut section)?.into()),
                (None, None) => {
                    let declared = Declaration::all().iter().map(|declaration| declaration.name.as_str());
                    return Err(id_place.unknown(
                        "provider",
                        prefix,
                        Service::names().chain(OTHER_KINDS.iter().copied()).chain(declared),
                    ));
                }
            },
        };
        Ok(Self { capabilities: Capabilities::of(&kind, &call, &section.value, provider), kind, call })
    }
}

/// Set-up pages write a field that was left empty as empty text, and a section that was left alone as an empty map.
fn without_blanks(settings: Map<String, Value>) -> Map<String, Value> {
    const SECTIONS: [&str; 9] =
        ["auth", "tls", "signatureAuth", "multipart", "session", "login", "newSession", "cleanup", "verify"];
    let kept = |(key, value): (String, Value)| match value {
        Value::Null => None,
        Value::String(text) if text.trim().is_empty() && !["password", "body"].contains(&key.as_str()) => None,
        Value::Object(section) if SECTIONS.contains(&key.as_str()) => {
            let section = without_blanks(section);
            let is_unused = section.values().all(|value| *value == "") || section.get("enabled") == Some(&false.into());
            (!is_unused || key == "tls").then(|| (key, section.into()))
        }
        value => Some((key, value)),
    };
    settings.into_iter().filter_map(kept).collect()
}

/// Whether the setting at `keys`, within a provider's `config`, is text for any kind of provider.
pub fn is_text_setting(keys: &[&str]) -> bool {
    static SCHEMAS: LazyLock<Vec<Value>> = LazyLock::new(|| {
        let built_in = [
            reading::schema::<CallSettings>(),
            reading::schema::<ModelSettings>(),
            reading::schema::<HttpSettings>(),
            reading::schema::<WebSocketSettings>(),
            reading::schema::<A2aSettings>(),
            reading::schema::<McpSettings>(),
            reading::schema::<BrowserSettings>(),
        ];
        let declared = Declaration::all().iter().filter_map(Declaration::schema);
        built_in.into_iter().map(Value::from).chain(declared).collect()
    });
    SCHEMAS.iter().any(|schema| reading::takes_text(schema, keys))
}

impl Provider {
    /// Whether it is the user's own code, whose `config` may hold anything.
    pub fn is_script(&self) -> bool {
        ["file:", "python:", "exec:"].iter().any(|prefix| self.id.trim().starts_with(prefix))
    }
}

impl CallSettings {
    fn validate(&self, place: &Place) -> Result<(), Fault> {
        let bytes = self.max_reply_bytes.map(|bytes| bytes as u64);
        let amounts = [("timeoutMs", self.timeout_ms), ("timeout", self.timeout), ("maxReplyBytes", bytes)];
        if let Some((key, _)) = amounts.iter().find(|(_, amount)| *amount == Some(0)) {
            return Err(place.key(key).fault("must be above 0"));
        }
        self.proxy.iter().try_for_each(|proxy| check_url(proxy, "http", &place.key("proxy")))?;
        self.tls.iter().try_for_each(|tls| tls.validate(&place.key("tls")))?;
        self.verify.iter().try_for_each(|verify| verify.validate(&place.key("verify")))
    }
}

impl Kind {
    /// Where messages go, which may still be a template.
    pub fn url(&self) -> Option<&str> {
        match self {
            Self::Model(model) => Some(&model.base_url),
            Self::Http(http) => Some(&http.url),
            Self::WebSocket(socket) => Some(&socket.url),
            Self::A2a(agent) => agent.first_url(),
            Self::Mcp(mcp) => mcp.servers.all().find_map(|server| server.url.as_deref()),
            Self::Browser(browser) => browser.urls().next(),
            Self::Declared(declared) => declared.url(),
            Self::Exec(_) | Self::Script(_) => None,
        }
    }

    /// The `auth` at the top of its config. An MCP server has its own.
    pub fn auth(&self) -> Option<&Auth> {
        match self {
            Self::Model(model) => model.settings.auth.as_ref(),
            Self::Http(http) => http.auth.as_ref(),
            Self::WebSocket(socket) => socket.auth.as_ref(),
            Self::A2a(agent) => agent.auth.as_ref(),
            Self::Declared(declared) => declared.auth.as_ref(),
            Self::Mcp(_) | Self::Browser(_) | Self::Exec(_) | Self::Script(_) => None,
        }
    }

    pub(super) fn mcp(&self) -> Option<&McpServers> {
        match self {
            Self::Model(model) => model.settings.mcp.as_ref(),
            Self::Mcp(mcp) => Some(&mcp.servers),
            _ => None,
        }
    }

    pub(super) fn mcp_servers(&self) -> impl Iterator<Item = &McpServer> {
        self.mcp().into_iter().flat_map(McpServers::all)
    }
}

/// Checks a URL whose scheme is `scheme` or its secure form. A template is checked once it is filled in.
pub(super) fn check_url(url: &str, scheme: &str, place: &Place) -> Result<(), Fault> {
    let has_scheme = [format!("{scheme}://"), format!("{scheme}s://")].iter().any(|start| url.starts_with(start));
    match Url::parse(url) {
        _ if url.starts_with("{{") => Ok(()),
        _ if !has_scheme => Err(place.fault(format!("expected a URL that starts with {scheme}:// or {scheme}s://"))),
        Err(error) if !url.contains("{{") => Err(place.fault(format!("not a URL: {error}"))),
        _ => Ok(()),
    }
}

/// A URL's origin and path.
pub(super) fn normalise(url: &str) -> String {
    let plain = match Url::parse(url) {
        Ok(url) => format!("{}{}", url.origin().ascii_serialization(), url.path()),
        Err(_) => url.split('?').next().unwrap_or_default().into(),
    };
    plain.trim_end_matches('/').replacen("://localhost:", "://127.0.0.1:", 1)
}
