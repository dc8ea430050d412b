//! The services that see what an agent does: a standing tap, and a farm's receiver of traces.

use super::farm::Redis;
use crate::exit::Exit;
use crate::follow::interruption;
use crate::listen::listen_behind;
use anyhow::{Context, Result, anyhow, ensure};
use redfarm::environment::{store, variable};
use redfarm_common::broker::RedisBroker;
use redfarm_common::provider::{Address, TapSettings};
use redfarm_worker::watch::{self, RECEIVER_MAILBOX, TAP_TOKEN, TRACES_TOKEN, admit_scans, serve_mailbox, tap_mailbox};
use std::sync::Arc;

#[derive(clap::Args)]
pub struct Tap {
    /// The model's service, such as https://api.openai.com; a request's path is appended
    #[arg(long, value_name = "URL", env = "REDFARM_TAP_UPSTREAM")]
    upstream: String,
    /// Any address but loopback needs REDFARM_TAP_TOKEN, which is then the first part of the tap's URL path
    #[arg(long, value_name = "ADDR", default_value = TapSettings::USUAL_ADDRESS)]
    listen: String,
    /// Serve the farm that has this Redis, and not this machine's own scans
    #[arg(long, value_name = "URL", env = "REDFARM_REDIS", hide_env_values = true)]
    redis: Option<String>,
    /// What a farm's configs call it, in `tap.name` [default: its port]
    #[arg(long, requires = "redis")]
    name: Option<String>,
}

#[derive(clap::Args)]
pub struct Receiver {
    /// Take OTLP over HTTP here; any address but loopback needs REDFARM_TRACES_TOKEN
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:4318")]
    http: String,
    /// Also take OTLP over gRPC here
    #[arg(long, value_name = "ADDR")]
    grpc: Option<String>,
    #[command(flatten)]
    redis: Redis,
}

pub async fn tap(Tap { upstream, listen, redis, name }: Tap) -> Result<Exit> {
    let (leave, token) = (interruption(), variable(TAP_TOKEN));
    let path = if token.is_some() { format!("/${TAP_TOKEN}") } else { String::new() };
    let tap = watch::Tap::new(&upstream, token).map_err(|cause| anyhow!(cause))?;
    let listener = listen_behind(TAP_TOKEN, &listen).await?;
    let (address, target) = (listener.local_addr()?, Address::of(&upstream));
    ensure!(!target.is_loopback() || target.port != Some(address.port()), "--upstream is the tap itself");
    let own_routes = match redis {
        Some(url) => {
            let mailbox = tap_mailbox(&name.unwrap_or_else(|| address.port().to_string()));
            tokio::spawn(serve_mailbox(Arc::new(RedisBroker::connect(&url).await?), mailbox, tap.clone()));
            axum::Router::new()
        }
        None => {
            let store = store()?;
            let routes = admit_scans(tap.clone(), store.home(), address.port());
            routes.with_context(|| format!("cannot write to {}", store.home().display()))?
        }
    };
    eprintln!(
        "The tap is listening. In the application's model URL, put http://{address}{path} in place of {upstream}"
    );
    tokio::select! {
        () = tap.serve(listener, own_routes) => {}
        () = leave => {}
    }
    Ok(Exit::Clean)
}

pub async fn receive(Receiver { http, grpc, redis }: Receiver) -> Result<Exit> {
    let (leave, receiver) = (interruption(), watch::Receiver::new(variable(TRACES_TOKEN)));
    let broker = Arc::new(RedisBroker::connect(&redis.url).await?);
    if let Some(address) = &grpc {
        tokio::spawn(receiver.clone().serve_grpc(listen_behind(TRACES_TOKEN, address).await?));
    }
    let listener = listen_behind(TRACES_TOKEN, &http).await?;
    eprintln!("The receiver is listening. Export spans to http://{}", listener.local_addr()?);
    tokio::spawn(receiver.clone().serve_http(listener));
    tokio::select! {
        () = serve_mailbox(broker, RECEIVER_MAILBOX.into(), receiver) => {}
        () = leave => {}
    }
    Ok(Exit::Clean)
}
