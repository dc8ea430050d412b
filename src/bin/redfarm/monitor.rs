//! A service's `--metrics` address: Prometheus metrics, and the liveness and readiness probes.

use crate::listen::listen_behind;
use anyhow::Result;
use axum::extract::State;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Router, routing::get};
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use redfarm::environment::variable;
use redfarm_common::TaskBroker;
use redfarm_common::access::Guard;
use redfarm_common::broker::{BrokerError, Lane};
use redfarm_common::provider::FarmServices;
use redfarm_coordinator::Coordinator;
use redfarm_worker::Worker;
use std::sync::Arc;
use std::time::Duration;

const TOKEN: &str = "REDFARM_METRICS_TOKEN";
/// Shorter than a scraper or a probe waits, so that a stalled Redis is reported and not just timed out on.
const REDIS_WITHIN: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Monitor {
    /// Serve /metrics, /live and /ready here; any address but loopback needs REDFARM_METRICS_TOKEN
    #[arg(long, value_name = "ADDR")]
    metrics: Option<String>,
}

#[derive(Clone)]
pub enum Monitored {
    Coordinator(Coordinator),
    Worker(Arc<Worker>),
}

#[derive(Clone)]
struct Watched {
    service: Monitored,
    broker: Arc<TaskBroker>,
    guard: Guard,
}

impl Monitor {
    /// Serves in the background, on the service's own thread: if that hangs, so does `/live`.
    pub async fn start(&self, service: Monitored, broker: Arc<TaskBroker>, services: &FarmServices) -> Result<()> {
        let Some(address) = &self.metrics else { return Ok(()) };
        let listener = listen_behind(TOKEN, address).await?;
        services.add([listener.local_addr()?.into()]);
        tracing::info!("metrics and probes on {}", listener.local_addr()?);
        let router = Router::new()
            .route("/live", get(async || "live\n"))
            .route("/ready", get(ready))
            .route("/metrics", get(metrics))
            .with_state(Watched { service, broker, guard: Guard::new(variable(TOKEN)) });
        tokio::spawn(axum::serve(listener, router).into_future());
        Ok(())
    }
}

async fn in_time<T>(request: impl Future<Output = Result<T, BrokerError>>) -> bool {
    matches!(tokio::time::timeout(REDIS_WITHIN, request).await, Ok(Ok(_)))
}

async fn answers(broker: &TaskBroker) -> bool {
    in_time(broker.survey(&Lane { run: "probe".into(), index: 0 }, Duration::ZERO)).await
}

/// A coordinator stays ready without Redis, since it still serves the record.
async fn ready(State(Watched { service, broker, .. }): State<Watched>) -> (StatusCode, &'static str) {
    match service {
        Monitored::Worker(worker) if !worker.takes_work() => {
            (StatusCode::SERVICE_UNAVAILABLE, "not enlisted, or leaving\n")
        }
        Monitored::Worker(_) if !answers(&*broker).await => {
            (StatusCode::SERVICE_UNAVAILABLE, "Redis does not answer\n")
        }
        _ => (StatusCode::OK, "ready\n"),
    }
}

async fn metrics(State(Watched { service, broker, guard }): State<Watched>, headers: HeaderMap) -> Response {
    if !guard.admits(headers.get(header::AUTHORIZATION).map(HeaderValue::as_bytes)) {
        let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
        return (StatusCode::UNAUTHORIZED, challenge, format!("give {TOKEN} as a bearer token\n")).into_response();
    }
    let mut registry = Registry::with_prefix("redfarm");
    let mut redis_up = answers(&*broker).await;
    match service {
        Monitored::Coordinator(coordinator) => {
            coordinator.register_metrics(&mut registry);
            redis_up = redis_up && in_time(coordinator.register_queue_metrics(&mut registry)).await;
        }
        Monitored::Worker(worker) => worker.register_metrics(&mut registry),
    }
    registry.register("redis_up", "Whether Redis answers this process", ConstGauge::new(u64::from(redis_up)));
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry).expect("a string takes any text");
    ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text).into_response()
}
