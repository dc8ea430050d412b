//! Both ends of a gRPC call's credentials: the token and the version.

use sha2::{Digest, Sha256};
use tonic::metadata::{AsciiMetadataValue, errors::InvalidMetadataValue};
use tonic::service::{Interceptor, interceptor::InterceptedService};
use tonic::transport::Channel;
use tonic::{Request, Status};

/// Above any config or plan that the config's own limits let through.
pub const MOST_MESSAGE_BYTES: usize = 64 << 20;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const VERSION_HEADER: &str = "redfarm-version";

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
