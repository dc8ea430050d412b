//! The gRPC services, over a socket or within the process.

mod project;
mod resume;
mod revisit;
mod runs;
mod submit;
mod workers;

use crate::Coordinator;
use crate::report::ReportsService;
use crate::store::StoreError;
use futures::{Stream, StreamExt};
use redfarm_common::access::Guard;
use redfarm_proto::{
    DESCRIPTORS, reports_server::ReportsServer, runs_server::RunsServer, workers_server::WorkersServer,
};
use std::pin::Pin;
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite};
use tonic::Status;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::server::Connected;
use tonic::transport::{Identity, Server, ServerTlsConfig};

pub type Replies<T> = Pin<Box<dyn Stream<Item = Result<T, Status>> + Send>>;

/// Who may call.
#[derive(Default)]
pub struct Access {
    pub client_token: Option<String>,
    pub worker_token: Option<String>,
    pub tls: Option<Identity>,
}

#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error("cannot serve gRPC")]
    Transport(#[from] tonic::transport::Error),
    #[error("cannot serve reflection")]
    Reflection(#[from] tonic_reflection::server::Error),
}

impl From<StoreError> for Status {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::NoSuchRun(_) | StoreError::NoRuns => Self::not_found(error.to_string()),
            StoreError::Owned(_) | StoreError::Newer(_) | StoreError::Marks { .. } => {
                Self::failed_precondition(error.to_string())
            }
            _ => Self::internal(error.to_string()),
        }
    }
}

impl Coordinator {
    /// Serves connections for as long as the process lives.
    pub async fn serve<Io>(
        self,
        incoming: impl Stream<Item = std::io::Result<Io>>,
        access: Access,
    ) -> Result<(), ServeError>
    where
        Io: AsyncRead + AsyncWrite + Connected + Unpin + Send + 'static,
    {
        let (clients, workers) = (Guard::new(access.client_token), Guard::new(access.worker_token));
        let mut server = Server::builder();
        if self.settings.on_farm {
            server = server.http2_keepalive_interval(Some(Duration::from_secs(10)));
        }
        if let Some(identity) = access.tls {
            server = server.tls_config(ServerTlsConfig::new().identity(identity))?;
        }
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let reflection =
            if self.settings.on_farm { Some((reflection().build_v1()?, reflection().build_v1alpha()?)) } else { None };
        let (reflection, older_reflection) = reflection.unzip();
        let most = redfarm_common::access::MOST_MESSAGE_BYTES;
        let reports = ReportsServer::new(ReportsService::new(self.store.clone())).max_decoding_message_size(most);
        let router = server
            .add_service(tonic_health::server::health_reporter().1)
            .add_optional_service(reflection.map(|service| InterceptedService::new(service, clients.clone())))
            .add_optional_service(older_reflection.map(|service| InterceptedService::new(service, clients.clone())))
            .add_service(InterceptedService::new(
                RunsServer::new(self.clone()).max_decoding_message_size(most),
                clients.clone(),
            ))
            .add_service(InterceptedService::new(reports, clients.clone()))
            .add_service(WorkersServer::with_interceptor(self, workers));
        Ok(router.serve_with_incoming(incoming.chain(futures::stream::pending())).await?)
    }
}
