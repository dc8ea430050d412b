//! Who may call a service: where it may listen, and both ends of a gRPC call's token and version.

use sha2::{Digest, Sha256};
use tokio::net::TcpListener;
use tonic::metadata::{AsciiMetadataValue, errors::InvalidMetadataValue};
use tonic::service::{Interceptor, interceptor::InterceptedService};
use tonic::transport::Channel;
use tonic::{Request, Status};

/// Above any config or plan that the config's own limits let through.
pub const MOST_MESSAGE_BYTES: usize = 64 << 20;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const VERSION_HEADER: &str = "redfarm-version";

/// An environment variable, trimmed. One that is empty counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Why a service has no listener.
#[derive(Debug, thiserror::Error)]
pub enum CannotListen {
    #[error("{address} is not a loopback address, so it needs a token: set {token}")]
    Unguarded { address: String, token: String },
    #[error("cannot listen on {address}: {cause}")]
    Unavailable { address: String, cause: std::io::Error },
}

/// Binds a service's address; beyond loopback, only if the variable `token` is set.
pub async fn listen_behind(token: &str, address: &str) -> Result<TcpListener, CannotListen> {
    let unavailable = |cause| CannotListen::Unavailable { address: address.into(), cause };
    let resolved = Vec::from_iter(tokio::net::lookup_host(address).await.map_err(unavailable)?);
    if !resolved.iter().all(|address| address.ip().is_loopback()) && variable(token).is_none() {
        return Err(CannotListen::Unguarded { address: address.into(), token: token.into() });
    }
    TcpListener::bind(&resolved[..]).await.map_err(unavailable)
}

/// A connection to the coordinator, over a socket or within the process.
pub type Link = InterceptedService<Channel, Credentials>;

#[derive(Clone, Default)]
pub struct Credentials {
    authorization: Option<AsciiMetadataValue>,
}

impl Credentials {
    pub fn new(token: Option<&str>) -> Result<Self, InvalidMetadataValue> {
        let mut authorization: Option<AsciiMetadataValue> =
            token.map(|token| format!("Bearer {token}").parse()).transpose()?;
        authorization.iter_mut().for_each(|value| value.set_sensitive(true));
        Ok(Self { authorization })
    }
}

impl Interceptor for Credentials {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert(VERSION_HEADER, AsciiMetadataValue::from_static(VERSION));
        if let Some(authorization) = &self.authorization {
            request.metadata_mut().insert("authorization", authorization.clone());
        }
        Ok(request)
    }
}

#[derive(Clone)]
pub struct Guard {
    /// Digests are compared, so the time that a comparison takes says nothing of the token.
    authorization: Option<[u8; 32]>,
}

impl Guard {
    pub fn new(token: Option<String>) -> Self {
        Self { authorization: token.map(|token| Sha256::digest(format!("Bearer {token}")).into()) }
    }

    /// Whether a request with this `authorization` header may pass.
    pub fn admits(&self, offered: Option<&[u8]>) -> bool {
        self.authorization.is_none() || offered.map(|offered| Sha256::digest(offered).into()) == self.authorization
    }
}

impl Interceptor for Guard {
    fn call(&mut self, request: Request<()>) -> Result<Request<()>, Status> {
        let offered = request.metadata().get("authorization").map(|value| value.as_bytes());
        if !self.admits(offered) {
            let problem = if offered.is_some() { "refused the token: correct" } else { "needs its token: set" };
            return Err(Status::unauthenticated(format!(
                "the coordinator {problem} REDFARM_TOKEN, or REDFARM_WORKER_TOKEN on a worker"
            )));
        }
        // Other gRPC clients send no version.
        match request.metadata().get(VERSION_HEADER).and_then(|version| version.to_str().ok()) {
            Some(version) if version != VERSION => Err(Status::failed_precondition(format!(
                "this is redfarm {version}, but the coordinator is {VERSION}; use one version"
            ))),
            _ => Ok(request),
        }
    }
}
