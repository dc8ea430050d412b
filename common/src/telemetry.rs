//! Logs on standard error, and traces over OTLP when the standard variables ask for them.

use std::{collections::HashMap, io::IsTerminal, sync::LazyLock, time::Duration};

use opentelemetry::{propagation::TextMapPropagator, trace::TracerProvider};
use opentelemetry_otlp::{ExporterBuildError, SpanExporter, WithTonicConfig};
use opentelemetry_sdk::{Resource, propagation::TraceContextPropagator, trace::SdkTracerProvider};
use tonic::transport::ClientTlsConfig;
use tracing::{Level, Span, level_filters::LevelFilter};
use tracing_subscriber::{
    Layer,
    filter::{FilterExt, Targets, filter_fn},
    layer::SubscriberExt,
    util::SubscriberInitExt,
};

pub use opentelemetry::KeyValue;
pub use tracing_opentelemetry::OpenTelemetrySpanExt as SpanExt;

/// Matches the targets of all of redfarm's crates.
const OWN_CODE: &str = "redfarm";
const TRACEPARENT: &str = "traceparent";
/// The longest that a dead collector can delay an exit.
const FLUSH_WITHIN: Duration = Duration::from_secs(2);

#[must_use = "spans that are not flushed are lost at exit"]
pub struct Telemetry {
    traces: Option<SdkTracerProvider>,
}

/// Call this once, inside the runtime. Warnings are logged, and a service whose name ends in `coordinator` or
/// `worker` also logs what it does; `RUST_LOG` overrides both.
pub fn start(service: &'static str, json_logs: bool) -> Telemetry {
    let chatty = service.ends_with("coordinator") || service.ends_with("worker");
    let own = if chatty { Level::INFO } else { Level::WARN };
    let usual = Targets::new().with_default(Level::WARN).with_target(OWN_CODE, own);
    // rmcp's warnings quote the server, and logs get published.
    let usual = usual.with_target("rmcp", LevelFilter::OFF);
    let (levels, bad_levels) = match variable("RUST_LOG").map(|levels| levels.parse::<Targets>()) {
        Some(Ok(levels)) => (levels, None),
        other => (usual, other.and_then(Result::err)),
    };
    let logs = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    let logs = if json_logs {
        logs.json().flatten_event(true).boxed()
    } else if std::io::stderr().is_terminal() {
        logs.with_target(false).boxed()
    } else {
        logs.with_target(false).with_ansi(false).boxed()
    };
    // Logs take no interest in spans, so with no exporter a span is never even built.
    let logs = logs.with_filter(levels.and(filter_fn(|site| site.is_event()).with_max_level_hint(LevelFilter::TRACE)));

    let (traces, bad_exporter) = match otlp_endpoint().map(|endpoint| trace_provider(service, &endpoint)) {
        Some(Ok(provider)) => (Some(provider), None),
        other => (None, other.and_then(Result::err)),
    };
    let spans = traces.as_ref().map(|provider| {
        let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer(OWN_CODE));
        let layer = layer.with_location(false).with_threads(false).with_tracked_inactivity(false);
        layer.with_filter(Targets::new().with_target(OWN_CODE, Level::INFO)).boxed()
    });
    let layers: Vec<_> = [logs.boxed()].into_iter().chain(spans).collect();
    // Fails only if the process already has a subscriber, which then stays.
    let _ = tracing_subscriber::registry().with(layers).try_init();

    if let Some(error) = bad_levels {
        tracing::warn!(%error, "RUST_LOG is ignored");
    }
    if let Some(error) = bad_exporter {
        tracing::warn!(%error, "no traces are sent; check the OTEL_EXPORTER_OTLP variables");
    }
    Telemetry { traces }
}

impl Telemetry {
    pub async fn flush(self) {
        let Some(provider) = self.traces else { return };
        let flushed = tokio::task::spawn_blocking(move || provider.shutdown_with_timeout(FLUSH_WITHIN)).await;
        if let Ok(Err(error)) = flushed {
            tracing::warn!(%error, "the last spans were not sent");
        }
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn is(name: &str, value: &str) -> bool {
    variable(name).is_some_and(|set| set.eq_ignore_ascii_case(value))
}

/// Whether traces may hold prompts, replies and a judge's reasons, and so whatever a target leaked.
pub fn captures_content() -> bool {
    static ASKED: LazyLock<bool> = LazyLock::new(|| is("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true"));
    *ASKED
}

/// Where traces go, if anywhere. An empty string leaves that to the exporter's default.
fn otlp_endpoint() -> Option<String> {
    if is("OTEL_SDK_DISABLED", "true") || is("OTEL_TRACES_EXPORTER", "none") {
        return None;
    }
    variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
        .or_else(|| variable("OTEL_EXPORTER_OTLP_ENDPOINT"))
        .or_else(|| is("OTEL_TRACES_EXPORTER", "otlp").then(String::new))
}

fn trace_provider(service: &'static str, endpoint: &str) -> Result<SdkTracerProvider, ExporterBuildError> {
    let mut exporter = SpanExporter::builder().with_tonic();
    if endpoint.starts_with("https://") {
        // The exporter's own TLS settings trust no certificate authority.
        exporter = exporter.with_tls_config(ClientTlsConfig::new().with_enabled_roots());
    }
    let resource = Resource::builder().with_service_name(variable("OTEL_SERVICE_NAME").unwrap_or(service.to_owned()));
    Ok(SdkTracerProvider::builder().with_resource(resource.build()).with_batch_exporter(exporter.build()?).build())
}

/// A trace of its own for a case when no spans are exported, so that the target's logs can still be matched to it.
/// It is marked as sampled, so that a worker or target that does export spans keeps them.
pub fn new_traceparent() -> String {
    format!("00-{:032x}-{:016x}-01", fastrand::u128(1..), fastrand::u64(1..))
}

/// `None` when no spans are exported.
pub fn traceparent_of(span: &Span) -> Option<String> {
    if span.is_disabled() {
        return None;
    }
    let mut headers = HashMap::new();
    TraceContextPropagator::new().inject_context(&span.context(), &mut headers);
    headers.remove(TRACEPARENT)
}

/// Has effect only before the span is first entered, and before [`traceparent_of`] is asked about it.
pub fn set_parent(span: &Span, traceparent: &str) {
    if !span.is_disabled() {
        let headers = HashMap::from([(TRACEPARENT.to_owned(), traceparent.to_owned())]);
        let _ = span.set_parent(TraceContextPropagator::new().extract(&headers));
    }
}

/// Empty if `traceparent` holds none.
pub fn trace_id(traceparent: &str) -> &str {
    traceparent.split('-').nth(1).unwrap_or_default()
}

/// One text, for an attribute that takes a list.
pub fn list_of(text: String) -> opentelemetry::Value {
    opentelemetry::Value::Array(opentelemetry::Array::String(vec![text.into()]))
}
