//! Reaches a coordinator: a farm's, or one started within this process. Either way the library speaks gRPC to it.

use crate::environment::prepare_tls;
use crate::files::read;
use crate::load::{Loaded, for_children_beside};
use anyhow::{Context, Result, ensure};
use hyper_util::rt::TokioIo;
use redfarm_common::access::{Credentials, Link, MOST_MESSAGE_BYTES};
use redfarm_common::broker::MemoryBroker;
use redfarm_common::limit::Limiters;
use redfarm_common::provider::Allowance;
use redfarm_coordinator::store::Store;
use redfarm_coordinator::{Access, Coordinator};
use redfarm_proto::{Event, Run, Task, reports_client::ReportsClient, runs_client::RunsClient};
use redfarm_worker::Worker;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};

/// The endpoints' limits, not this, bound a laptop's cases in flight.
const LOCAL_SLOTS: u32 = 1 << 20;

/// A coordinator, through which runs are started, followed and read.
pub struct Service {
    link: Link,
    /// Set if the coordinator is within this process.
    local: Option<Local>,
    on_notice: Box<dyn Fn(Notice) + Send + Sync>,
}

struct Local {
    store: Store,
    broker: Arc<MemoryBroker<Task, Event>>,
    has_worker: AtomicBool,
}

/// Something that a user should be told, though the call goes on. The text is safe to print on a terminal.
#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    /// A choice that was made for the user, such as which run is meant.
    Note(String),
    /// Something that may be wrong.
    Warning(String),
}

/// Where a farm's coordinator is. `ca` is a certificate authority to trust in place of the system's.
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

/// What shows a token to a coordinator.
pub fn credentials(token: Option<String>) -> Result<Credentials> {
    Credentials::new(token.as_deref()).context("the token must be printable ASCII")
}

impl Service {
    /// Connects to a farm. `ca` is as for [`endpoint`].
    pub async fn farm(url: &str, ca: Option<&Path>, token: Option<String>) -> Result<Self> {
        prepare_tls();
        let channel = endpoint(url, ca)?.connect().await;
        let channel = channel.with_context(|| format!("cannot reach the coordinator at {url}"))?;
        Ok(Self { link: Link::new(channel, credentials(token)?), local: None, on_notice: Box::new(|_| {}) })
    }

    /// Starts a coordinator in this process, which lives as long as the runtime. It can read any of the store's runs,
    /// but start only one, since its worker holds that config's credentials.
    pub async fn local(store: Store) -> Result<Self> {
        prepare_tls();
        let broker = Arc::new(MemoryBroker::new());
        // The worker lives and dies with the coordinator, so a lease need never expire.
        let settings = redfarm_coordinator::Settings { lease: Duration::from_secs(3600), on_farm: false };
        let (near, far) = tokio::io::duplex(1 << 16);
        tokio::spawn(
            Coordinator::new(store.clone(), broker.clone(), settings)
                .serve(tokio_stream::once(Ok(far)), Access::default()),
        );
        let mut near = Some(near);
        let connector = tower::service_fn(move |_| {
            std::future::ready(near.take().map(TokioIo::new).ok_or("the coordinator has stopped"))
        });
        let channel = Endpoint::from_static("http://in-process").connect_with_connector(connector).await?;
        let local = Some(Local { store, broker, has_worker: AtomicBool::new(false) });
        Ok(Self { link: Link::new(channel, Credentials::default()), local, on_notice: Box::new(|_| {}) })
    }

    /// Hands each [`Notice`] to `take`. Without this they are dropped.
    pub fn on_notice(self, take: impl Fn(Notice) + Send + Sync + 'static) -> Self {
        Self { on_notice: Box::new(take), ..self }
    }

    pub(crate) fn note(&self, text: String) {
        (self.on_notice)(Notice::Note(text));
    }

    pub(crate) fn warn(&self, text: String) {
        (self.on_notice)(Notice::Warning(text));
    }

    /// Whether the coordinator is within this process.
    pub fn is_local(&self) -> bool {
        self.local.is_some()
    }

    /// The store of a local coordinator.
    pub(crate) fn store(&self) -> Option<&Store> {
        self.local.as_ref().map(|local| &local.store)
    }

    /// The config as this coordinator gets it, with a warning for each value that a farm will then store.
    pub(crate) fn config_to_submit(&self, loaded: &Loaded) -> String {
        if self.is_local() {
            return loaded.config.to_string();
        }
        let (config, warnings) = loaded.config_for_farm();
        warnings.into_iter().for_each(|warning| self.warn(warning));
        config
    }

    /// Starts the worker of a local coordinator. A farm has its own.
    pub(crate) fn start_worker(&self, loaded: &Loaded) -> Result<()> {
        let literals = loaded.literals.iter().map(|literal| (literal.name.clone(), literal.value.clone()));
        self.start_worker_with(literals.collect(), loaded.inherited.clone())
    }

    /// The same for a stored run, whose config may not have been `loaded` again.
    pub(crate) fn start_worker_for(&self, run: &Run, loaded: Option<&Loaded>) -> Result<()> {
        match (loaded, self.store()) {
            (Some(loaded), _) => self.start_worker(loaded),
            (None, Some(store)) if !run.on_farm && store.record(&run.id)?.plan()?.runs_code() => {
                self.start_worker_with(Vec::new(), for_children_beside(Path::new(&run.config_path)))
            }
            (None, _) => self.start_worker_with(Vec::new(), Vec::new()),
        }
    }

    fn start_worker_with(&self, literals: Vec<(String, String)>, inherited: Vec<(String, String)>) -> Result<()> {
        let Some(Local { broker, has_worker, store }) = &self.local else { return Ok(()) };
        // Any worker takes any run's tasks, so a second config would be sent with the first one's credentials.
        ensure!(!has_worker.swap(true, Ordering::Relaxed), "a local service starts one run; open another for the next");
        let settings = redfarm_worker::Settings {
            slots: LOCAL_SLOTS,
            allowance: Allowance { everything: true, ..Allowance::default() },
            literals,
            inherited,
            grace: Duration::ZERO,
            home: Some(store.home().into()),
        };
        tokio::spawn(
            Worker::new(self.link.clone(), broker.clone(), Limiters::new(broker.clone()), settings)
                .work(std::future::pending()),
        );
        Ok(())
    }

    /// The gRPC client for runs, for the calls that have no method here.
    pub fn runs(&self) -> RunsClient<Link> {
        RunsClient::new(self.link.clone()).max_decoding_message_size(MOST_MESSAGE_BYTES)
    }

    /// The gRPC client for reports and triage.
    pub fn reports(&self) -> ReportsClient<Link> {
        ReportsClient::new(self.link.clone()).max_decoding_message_size(MOST_MESSAGE_BYTES)
    }
}
