//! The farm's two services.

use super::scan::pair;
use crate::exit::Exit;
use crate::follow::interruption;
use crate::listen::listen;
use crate::monitor::{Monitor, Monitored};
use crate::tls::Tls;
use anyhow::{Result, ensure};
use redfarm::environment::{store, variable};
use redfarm::service;
use redfarm_common::access::Link;
use redfarm_common::broker::RedisBroker;
use redfarm_common::limit::Limiters;
use redfarm_common::provider::{Address, Allowance, FarmServices};
use redfarm_coordinator::Access;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tonic::transport::server::TcpIncoming;

const USUAL_REDIS_PORT: u16 = 6379;

#[derive(clap::Args)]
pub struct Redis {
    /// redis://[:PASSWORD@]HOST[:PORT], or rediss:// for TLS
    #[arg(long = "redis", value_name = "URL", env = "REDFARM_REDIS", hide_env_values = true)]
    pub url: String,
}

#[derive(clap::Args)]
pub struct Coordinator {
    /// Any address but loopback needs REDFARM_TOKEN; workers may have their own, REDFARM_WORKER_TOKEN
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7411")]
    listen: String,
    #[command(flatten)]
    redis: Redis,
    /// Also serve the web view here, behind the same token and certificate
    #[arg(long, value_name = "ADDR")]
    view: Option<String>,
    /// How long a task stays with a worker that has gone silent
    #[arg(long, value_name = "SECONDS", default_value = "20", value_parser = seconds)]
    lease: Duration,
    #[command(flatten)]
    tls: Tls,
    #[command(flatten)]
    monitor: Monitor,
}

#[derive(clap::Args)]
pub struct Worker {
    /// The token is REDFARM_WORKER_TOKEN, or else REDFARM_TOKEN
    #[arg(long, value_name = "URL", env = "REDFARM_COORDINATOR")]
    coordinator: String,
    /// Trust this certificate authority for the coordinator's TLS
    #[arg(long, value_name = "PEM", env = "REDFARM_CA")]
    ca: Option<PathBuf>,
    #[command(flatten)]
    redis: Redis,
    /// Cap this worker's cases in flight
    #[arg(long, value_name = "N", default_value_t = 256, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    slots: u32,
    /// How long to go on with open cases after SIGTERM
    #[arg(long, value_name = "SECONDS", default_value = "25", value_parser = seconds)]
    grace: Duration,
    /// Let submitted configs run commands and script files here
    #[arg(long)]
    allow_exec: bool,
    /// Let submitted configs reach this host; loopback needs this only on a farm with a token
    #[arg(long, value_name = "HOST[:PORT]")]
    allow_host: Vec<Address>,
    /// Let submitted configs send this variable as a credential to this host, and no other; loopback needs its port
    #[arg(long, value_name = "NAME=HOST[:PORT]", value_parser = variable_and_host)]
    allow_env: Vec<(String, Address)>,
    #[command(flatten)]
    monitor: Monitor,
}

fn seconds(text: &str) -> Result<Duration> {
    let seconds: f64 = text.parse()?;
    ensure!((0.1..=86_400.0).contains(&seconds), "expected from 0.1 to 86400 seconds");
    Ok(Duration::from_secs_f64(seconds))
}

fn variable_and_host(text: &str) -> Result<(String, Address), String> {
    let (name, host) = pair(text)?;
    let address: Address = host.parse()?;
    if address.is_loopback() && address.port.is_none() {
        return Err(format!("any program can listen on loopback, so name the port: {name}={address}:PORT"));
    }
    Ok((name, address))
}

impl Redis {
    fn address(&self) -> Address {
        let address = Address::of(&self.url);
        Address { port: address.port.or(Some(USUAL_REDIS_PORT)), ..address }
    }
}

fn worker_token() -> Option<String> {
    variable("REDFARM_WORKER_TOKEN").or_else(|| variable("REDFARM_TOKEN"))
}

pub async fn coordinate(arguments: Coordinator) -> Result<Exit> {
    let (leave, listener) = (interruption(), listen(&arguments.listen).await?);
    let tls = arguments.tls.load()?;
    let broker = Arc::new(RedisBroker::connect(&arguments.redis.url).await?);
    let settings = redfarm_coordinator::Settings { lease: arguments.lease, on_farm: true };
    let coordinator = redfarm_coordinator::Coordinator::new(store()?, broker.clone(), settings);
    coordinator.recover().await?;
    tracing::info!("listening on {}", listener.local_addr()?);
    let services = coordinator.services();
    services.add([listener.local_addr()?.into(), arguments.redis.address()]);
    if let Some(address) = &arguments.view {
        services.add([super::view::start(address, tls.as_ref()).await?.into()]);
    }
    arguments.monitor.start(Monitored::Coordinator(coordinator.clone()), broker, services).await?;
    let access =
        Access { client_token: variable("REDFARM_TOKEN"), worker_token: worker_token(), tls: tls.map(|tls| tls.grpc) };
    // The record is always whole, so there is nothing to wind down: the next coordinator goes on from it.
    tokio::select! {
        served = coordinator.serve(TcpIncoming::from(listener).with_nodelay(Some(true)), access) => served?,
        () = leave => {}
    }
    Ok(Exit::Clean)
}

pub async fn work(arguments: Worker) -> Result<Exit> {
    let leave = interruption();
    let endpoint = service::endpoint(&arguments.coordinator, arguments.ca.as_deref())?;
    let (services, coordinator) = (FarmServices::default(), Address::of(&endpoint.uri().to_string()));
    // Otherwise only this machine's users can submit, and they reach its loopback without a worker's help.
    let guards_loopback = worker_token().is_some() || !coordinator.is_loopback();
    services.add([coordinator, arguments.redis.address()]);
    let link = Link::new(endpoint.connect_lazy(), service::credentials(worker_token())?);
    let broker = Arc::new(RedisBroker::connect(&arguments.redis.url).await?);
    let allowance = Allowance {
        everything: false,
        exec: arguments.allow_exec,
        hosts: arguments.allow_host,
        variables: arguments.allow_env,
        guards_loopback,
        services: services.clone(),
    };
    let settings = redfarm_worker::Settings {
        slots: arguments.slots,
        allowance,
        literals: Vec::new(),
        inherited: Vec::new(),
        grace: arguments.grace,
        home: None,
    };
    let worker = redfarm_worker::Worker::new(link, broker.clone(), Limiters::new(broker.clone()), settings);
    arguments.monitor.start(Monitored::Worker(worker.clone()), broker, &services).await?;
    worker.work(leave).await?;
    Ok(Exit::Clean)
}
