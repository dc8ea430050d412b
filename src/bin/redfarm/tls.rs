//! The certificate with which a process serves gRPC and the web view.

use anyhow::{Context, Result};
use axum::serve::Listener;
use redfarm::files::read;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::{TlsAcceptor, server::TlsStream};

const HANDSHAKE_WITHIN: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Tls {
    /// Serve TLS with this certificate chain
    #[arg(long, value_name = "PEM", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key
    #[arg(long, value_name = "PEM", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

pub struct Identity {
    pub grpc: tonic::transport::Identity,
    acceptor: TlsAcceptor,
}

impl Tls {
    pub fn load(&self) -> Result<Option<Identity>> {
        let (Some(chain_path), Some(key_path)) = (&self.tls_cert, &self.tls_key) else { return Ok(None) };
        let (chain, key) = (read(chain_path)?, read(key_path)?);
        let configure = || -> Result<_> {
            let chain = CertificateDer::pem_slice_iter(&chain).collect::<Result<_, _>>()?;
            let provider = CryptoProvider::get_default().expect("`main` installs a provider");
            let builder = rustls::ServerConfig::builder_with_provider(provider.clone())
                .with_safe_default_protocol_versions()?
                .with_no_client_auth();
            Ok(builder.with_single_cert(chain, PrivateKeyDer::from_pem_slice(&key)?)?)
        };
        let config = configure().with_context(|| {
            format!("{} and {} are not a certificate and its key in PEM", chain_path.display(), key_path.display())
        })?;
        Ok(Some(Identity { grpc: tonic::transport::Identity::from_pem(chain, key), acceptor: Arc::new(config).into() }))
    }
}

impl Identity {
    pub fn secure(&self, plain: TcpListener) -> Secured {
        Secured { plain, acceptor: self.acceptor.clone(), handshakes: JoinSet::new() }
    }
}

/// Shakes hands in the background, so that a silent peer holds up no other.
pub struct Secured {
    plain: TcpListener,
    acceptor: TlsAcceptor,
    handshakes: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl Listener for Secured {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, peer) = Listener::accept(&mut self.plain) => {
                    let handshake = tokio::time::timeout(HANDSHAKE_WITHIN, self.acceptor.accept(stream));
                    self.handshakes.spawn(async move { Some((handshake.await.ok()?.ok()?, peer)) });
                }
                Some(shaken) = self.handshakes.join_next() => {
                    if let Ok(Some(connection)) = shaken {
                        return connection;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.plain.local_addr()
    }
}
