//! What both transports need of rmcp: opening a connection, and telling it what a server has said.

use crate::client::{failure::Cause, failure::Failure, json::well_formed};
use rmcp::model::{
    ClientCapabilities, ClientConfig, ClientRequest, CustomRequest, ErrorCode, Implementation, ProtocolVersion,
};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RoleClient, RunningService};
use rmcp::transport::Transport;
use serde_json::{Value, json};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub const DISCOVER: &str = "server/discover";

/// It answers a server's `ping`, and declines to sample, to ask the user, or to name any root.
pub type Service = RunningService<RoleClient, ClientConfig>;

pub async fn serve(
    transport: impl Transport<RoleClient> + 'static,
    lifecycle: ClientLifecycleMode,
) -> Result<Service, Failure> {
    let client = Implementation::new("redfarm", env!("CARGO_PKG_VERSION"));
    let mut config = ClientConfig::new(ClientCapabilities::default(), client);
    config.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
    config.serve_with_lifecycle(transport, lifecycle).await.map_err(|error| {
        let error = match error {
            ClientInitializeError::LegacyFallbackFailed { fallback, .. } => *fallback,
            error => error,
        };
        Failure::permanent(format!("no MCP connection could be opened: {error}"))
    })
}

/// Finds out which revisions a server speaks.
#[derive(Default)]
pub struct Negotiation {
    needs_initialize: AtomicBool,
}

impl Negotiation {
    /// Tries the newest revision first. An older server may turn that away in any manner, or die of it, so it gets a
    /// second connection.
    pub async fn open<T, F>(&self, open: impl Fn(ClientLifecycleMode) -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        if self.needs_initialize.load(Relaxed) {
            return open(ClientLifecycleMode::Initialize).await;
        }
        let newest =
            ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::LATEST], legacy_version: None };
        let first = match open(newest).await {
            Err(failure) if matches!(failure.cause, Cause::Permanent | Cause::Transient) => failure,
            settled => return settled,
        };
        let opened = open(ClientLifecycleMode::Initialize).await;
        opened.map_err(|second| if first.cause == Cause::Transient { first } else { second })
    }

    /// Spares an older server's later connections the try of the newest revision.
    pub fn note(&self, service: Service) -> Service {
        let is_older = service.peer_info().is_some_and(|server| server.protocol_version.has_initialize());
        self.needs_initialize.store(is_older, Relaxed);
        service
    }
}

pub fn request(method: &str, params: Value) -> ClientRequest {
    ClientRequest::CustomRequest(CustomRequest::new(method, Some(params)))
}

/// What a server says of itself as a connection opens.
pub fn introduction(service: &Service) -> Value {
    let Some(server) = service.peer_info() else { return Value::Null };
    json!({ "serverInfo": server.server_info, "instructions": server.instructions, "capabilities": server.capabilities })
}

/// `Null` for what is not JSON.
pub fn parse(message: &str) -> Value {
    serde_json::from_str(&well_formed(message)).unwrap_or_default()
}

/// A request that has gone out.
#[derive(Clone, Default)]
pub struct Pending {
    pub id: Value,
    pub method: String,
}

impl Pending {
    /// `None` for a notification or a response.
    pub fn of(message: &Value) -> Option<Self> {
        Some(Self { id: message.get("id")?.clone(), method: message["method"].as_str()?.into() })
    }

    pub fn is_answered_by(&self, message: &Value) -> bool {
        message["id"] == self.id && message.get("method").is_none()
    }

    /// As much of a response as rmcp needs, with whatever a lax server left out.
    pub fn for_rmcp(&self, response: &Value) -> Value {
        let given = &response["result"];
        let result = match self.method.as_str() {
            DISCOVER if given["supportedVersions"].is_array() => {
                let usual =
                    json!({ "resultType": "complete", "capabilities": {}, "ttlMs": 0, "cacheScope": "private" });
                over(usual, given)
            }
            "initialize" if given.is_object() => {
                let (version, unnamed) = (ProtocolVersion::V_2025_06_18, json!({ "name": "", "version": "" }));
                let mut result = over(json!({ "protocolVersion": version, "capabilities": {} }), given);
                result["serverInfo"] = over(unnamed, &given["serverInfo"]);
                result
            }
            DISCOVER | "initialize" => {
                let usual = json!({ "code": ErrorCode::METHOD_NOT_FOUND, "message": "the response is not MCP" });
                return json!({ "jsonrpc": "2.0", "id": self.id, "error": over(usual, &response["error"]) });
            }
            // rmcp learns from the schemas which arguments it must repeat in headers.
            "tools/list" => json!({ "tools": given["tools"] }),
            _ => json!({}),
        };
        json!({ "jsonrpc": "2.0", "id": self.id, "result": result })
    }
}

/// Whether a server waits for our answer to this message.
pub fn is_request(message: &Value) -> bool {
    message.get("id").is_some() && message["method"].is_string()
}

/// The map `usual`, with each value that `given` has in place of its own.
fn over(mut usual: Value, given: &Value) -> Value {
    for (key, value) in given.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        usual[key] = value.clone();
    }
    usual
}
