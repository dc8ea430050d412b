//! Prometheus metrics of a worker's calls.

use crate::client::Role;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::{Family, MetricConstructor};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use redfarm_proto::Usage;
use std::sync::LazyLock;
use std::time::Duration;

type ByRole<Metric, Constructor = fn() -> Metric> = Family<[(&'static str, &'static str); 1], Metric, Constructor>;

/// From 10 ms to nearly three minutes.
#[derive(Clone)]
struct Seconds;

impl MetricConstructor<Histogram> for Seconds {
    fn new_metric(&self) -> Histogram {
        Histogram::new(exponential_buckets(0.01, 2.0, 15))
    }
}

static CALL_SECONDS: LazyLock<ByRole<Histogram, Seconds>> = LazyLock::new(|| Family::new_with_constructor(Seconds));
static WAIT_SECONDS: LazyLock<ByRole<Histogram, Seconds>> = LazyLock::new(|| Family::new_with_constructor(Seconds));
static THROTTLED: LazyLock<ByRole<Counter>> = LazyLock::new(Family::default);
static TOKENS: LazyLock<ByRole<Counter>> = LazyLock::new(Family::default);

pub(crate) fn role_name(role: Role) -> &'static str {
    match role {
        Role::Target => "target",
        Role::Attacker => "attacker",
        Role::Judge => "judge",
    }
}

pub(crate) fn count_call(role: Role, waited: Duration, took: Duration, used: Usage, throttled: bool) {
    let role = [("role", role_name(role))];
    WAIT_SECONDS.get_or_create(&role).observe(waited.as_secs_f64());
    CALL_SECONDS.get_or_create(&role).observe(took.as_secs_f64());
    THROTTLED.get_or_create(&role).inc_by(throttled.into());
    TOKENS.get_or_create(&role).inc_by(used.tokens());
}

pub fn register(registry: &mut Registry) {
    registry.register("call_seconds", "Time in each call, retries counted apart", CALL_SECONDS.clone());
    registry.register("wait_seconds", "Time that each call waited for limits and budget", WAIT_SECONDS.clone());
    registry.register("throttled_calls", "Calls that an endpoint refused as too many", THROTTLED.clone());
    registry.register("tokens", "Tokens used, in and out", TOKENS.clone());
}
