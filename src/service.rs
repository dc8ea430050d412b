//! Reaches a coordinator: a farm's, or one started within this process. Either way commands speak gRPC to it.

use crate::load::{Loaded, for_children_beside};
use anyhow::{Context, Result};
use hyper_util::rt::TokioIo;
use redfarm_common::access::{Credentials, Link, MOST_MESSAGE_BYTES};
use redfarm_common::broker::MemoryBroker;
use redfarm_common::limit::Limiters;
use redfarm_common::provider::Allowance;
use redfarm_coordinator::store::Store;
use redfarm_coordinator::{Access, Coordinator};
use redfarm_proto::{Event, Run, Task, reports_client::ReportsClient, runs_client::RunsClient};
use redfarm_worker::Worker;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};

/// The endpoints' limits, not this, bound a laptop's cases in flight.
const LOCAL_SLOTS: u32 = 1 << 20;

#[derive(clap::Args, Clone, Default)]
pub struct Address {
    /// Use this farm, with the token in REDFARM_TOKEN
    #[arg(long, global = true, value_name = "URL", env = "REDFARM_COORDINATOR")]
    pub coordinator: Option<String>,
    /// Trust this certificate authority for the coordinator's TLS
    #[arg(long, global = true, value_name = "PEM", env = "REDFARM_CA")]
    pub ca: Option<PathBuf>,
}

pub struct Service {
    link: Link,
    /// Set if the coordinator is within this process.
    broker: Option<Arc<MemoryBroker<Task, Event>>>,
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub fn store() -> Result<Store> {
    let home = variable("REDFARM_HOME").map(PathBuf::from).or_else(|| Some(dirs::data_dir()?.join("redfarm")));
    let home = home.context("there is no data directory; set REDFARM_HOME")?;
    Store::open(&home).with_context(|| home.display().to_string())
}

/// Refuses a store that could not record a new run, before anything is paid for.
pub fn require_writable_store() -> Result<()> {
    let store = store()?;
    let probe = tempfile::tempfile_in(store.home()).map_err(|error| std::io::Error::from(error.kind()));
    probe
        .map(drop)
        .with_context(|| format!("cannot write to {}; REDFARM_HOME names another folder", store.home().display()))
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

pub fn endpoint(url: &str, ca: Option<&Path>) -> Result<Endpoint> {
    let url = if url.contains("://") { url.to_owned() } else { format!("http://{url}") };
    let endpoint = Endpoint::from_shared(url.clone()).with_context(|| format!("`{url}` is not a coordinator's URL"))?;
    let endpoint = endpoint.connect_timeout(Duration::from_secs(5)).http2_keep_alive_interval(Duration::from_secs(10));
    Ok(match ca {
        _ if !url.starts_with("https:") => endpoint,
        Some(ca) => endpoint.tls_config(ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read(ca)?)))?,
        None => endpoint.tls_config(ClientTlsConfig::new().with_native_roots())?,
    })
}

pub fn credentials(token: Option<String>) -> Result<Credentials> {
    Credentials::new(token.as_deref()).context("the token must be printable ASCII")
}

impl Service {
    pub async fn connect(address: &Address) -> Result<Self> {
        let Some(url) = &address.coordinator else { return Self::local(store()?).await };
        let channel = endpoint(url, address.ca.as_deref())?.connect().await;
        let channel = channel.with_context(|| format!("cannot reach the coordinator at {url}"))?;
        Ok(Self { link: Link::new(channel, credentials(variable("REDFARM_TOKEN"))?), broker: None })
    }

    async fn local(store: Store) -> Result<Self> {
        let broker = Arc::new(MemoryBroker::new());
        // The worker lives and dies with the coordinator, so a lease need never expire.
        let settings = redfarm_coordinator::Settings { lease: Duration::from_secs(3600), on_farm: false };
        let (near, far) = tokio::io::duplex(1 << 16);
        tokio::spawn(
            Coordinator::new(store, broker.clone(), settings).serve(tokio_stream::once(Ok(far)), Access::default()),
        );
        let mut near = Some(near);
        let connector = tower::service_fn(move |_| {
            std::future::ready(near.take().map(TokioIo::new).ok_or("the coordinator has stopped"))
        });
        let channel = Endpoint::from_static("http://in-process").connect_with_connector(connector).await?;
        Ok(Self { link: Link::new(channel, Credentials::default()), broker: Some(broker) })
    }

    pub fn is_local(&self) -> bool {
        self.broker.is_some()
    }

    /// Starts the worker of a local coordinator. A farm has its own.
    pub fn start_worker(&self, loaded: &Loaded) {
        let literals = loaded.literals.iter().map(|literal| (literal.name.clone(), literal.value.clone()));
        self.start_worker_with(literals.collect(), loaded.inherited.clone());
    }

    /// The same for a stored run, whose config may not have been `loaded` again.
    pub fn start_worker_for(&self, run: &Run, loaded: Option<&Loaded>) -> Result<()> {
        match loaded {
            Some(loaded) => self.start_worker(loaded),
            None if self.is_local() && !run.on_farm && store()?.record(&run.id)?.plan()?.runs_code() => {
                self.start_worker_with(Vec::new(), for_children_beside(Path::new(&run.config_path)))
            }
            None => self.start_worker_with(Vec::new(), Vec::new()),
        }
        Ok(())
    }

    fn start_worker_with(&self, literals: Vec<(String, String)>, inherited: Vec<(String, String)>) {
        let Some(broker) = &self.broker else { return };
        let settings = redfarm_worker::Settings {
            slots: LOCAL_SLOTS,
            allowance: Allowance { everything: true, ..Allowance::default() },
            literals,
            inherited,
            grace: Duration::ZERO,
        };
        tokio::spawn(
            Worker::new(self.link.clone(), broker.clone(), Limiters::new(broker.clone()), settings)
                .work(std::future::pending()),
        );
    }

    pub fn runs(&self) -> RunsClient<Link> {
        RunsClient::new(self.link.clone()).max_decoding_message_size(MOST_MESSAGE_BYTES)
    }

    pub fn reports(&self) -> ReportsClient<Link> {
        ReportsClient::new(self.link.clone()).max_decoding_message_size(MOST_MESSAGE_BYTES)
    }
}
