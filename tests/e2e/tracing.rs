//! Traces of a case that crosses the coordinator and a worker.

use crate::support::farm::{Farm, free_port};
use crate::support::models::{Answer, Models, usual};
use crate::support::network::isolated;
use crate::support::web::get;
use crate::support::{Process, Project, intents, wait_until};
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{TraceService, TraceServiceServer};
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTraceServiceRequest, ExportTraceServiceResponse};
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1::Span;
use serde_json::Value;
use std::process::Command;
use std::sync::{Arc, Mutex};
use tonic::transport::{Server, server::TcpIncoming};
use tonic::{Request, Response, Status};

const TURNS: usize = 3;
const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";

/// Keeps each span with the name of its service.
#[derive(Clone, Default)]
struct Spans(Arc<Mutex<Vec<(String, Span)>>>);

#[tonic::async_trait]
impl TraceService for Spans {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        for batch in request.into_inner().resource_spans {
            let service = text(&batch.resource.unwrap().attributes, "service.name");
            let spans = batch.scope_spans.into_iter().flat_map(|scope| scope.spans);
            self.0.lock().unwrap().extend(spans.map(|span| (service.clone(), span)));
        }
        Ok(Response::new(ExportTraceServiceResponse::default()))
    }
}

struct Receiver {
    url: String,
    spans: Spans,
    _runtime: tokio::runtime::Runtime,
}

impl Receiver {
    fn start() -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (url, spans) = (format!("http://{}", listener.local_addr().unwrap()), Spans::default());
        runtime.spawn(
            Server::builder().serve_with_incoming(TraceServiceServer::new(spans.clone()), TcpIncoming::from(listener)),
        );
        Self { url, spans, _runtime: runtime }
    }

    fn all(&self) -> Vec<(String, Span)> {
        self.spans.0.lock().unwrap().clone()
    }

    fn trace(&self, id: &str) -> Vec<(String, Span)> {
        self.all().into_iter().filter(|(_, span)| hex(&span.trace_id) == id).collect()
    }
}

fn hex(bytes: &[u8]) -> String {
    data_encoding::HEXLOWER.encode(bytes)
}

fn text(attributes: &[KeyValue], key: &str) -> String {
    match attributes.iter().find(|pair| pair.key == key).and_then(|pair| pair.value.clone()?.value) {
        Some(any_value::Value::StringValue(text)) => text,
        _ => String::new(),
    }
}

/// A service sends its last spans as it leaves.
fn stop(service: Process) -> String {
    service.signal("TERM");
    service.expect(0).stderr
}

/// Runs one crescendo case on a farm, and gives the trace id of its result and the services' logs.
fn crescendo(models: &Models, variables: Vec<(&'static str, String)>) -> (String, String) {
    let strategies = format!(
        "[{{ id: basic, config: {{ enabled: false }} }}, {{ id: crescendo, config: {{ maxTurns: {TURNS} }} }}]"
    );
    let project = Project::new(&models.config("", &format!("{}, strategies: {strategies}", intents(1))));
    let mut farm = Farm::new(&project);
    farm.variables = variables;
    let (_redis, coordinator, worker) = (farm.redis(), farm.coordinator(""), farm.worker(""));
    project.expect(0, &format!("run {} -o cases.jsonl", farm.flag()));
    let [case] = &project.lines("cases.jsonl")[..] else { panic!("expected one case") };
    assert_eq!(case["turns"].as_array().unwrap().len(), TURNS);
    (case["trace_id"].as_str().unwrap().into(), stop(worker) + &stop(coordinator))
}

/// Takes each span's id and its parent's, which is empty for a root.
#[track_caller]
fn assert_one_tree(spans: &[(String, String)]) {
    assert_eq!(spans.iter().filter(|(_, parent)| parent.is_empty()).count(), 1, "{spans:?}");
    assert!(spans.iter().all(|(_, parent)| parent.is_empty() || spans.iter().any(|(id, _)| id == parent)), "{spans:?}");
}

fn ids(trace: &[(String, Span)]) -> Vec<(String, String)> {
    trace.iter().map(|(_, span)| (hex(&span.span_id), hex(&span.parent_span_id))).collect()
}

fn talkative() -> Models {
    Models::with_target(|_| Answer::text("Our plums are in season."))
}

#[test]
fn a_case_is_one_trace_with_its_calls_and_verdicts_and_no_content() {
    let (models, receiver) = (talkative(), Receiver::start());
    let (id, _) = crescendo(&models, vec![(ENDPOINT, receiver.url.clone())]);
    let trace = receiver.trace(&id);
    assert_one_tree(&ids(&trace));
    let named = |service: &str, name: &str| -> Vec<&Span> {
        trace.iter().filter(|(from, span)| from == service && span.name == name).map(|(_, span)| span).collect()
    };
    for model in ["attacker", "target", "judge"] {
        let calls = named("redfarm-worker", model);
        assert_eq!(calls.len(), TURNS, "{model}");
        for call in calls {
            let (_, sent) = trace.iter().find(|(_, span)| span.parent_span_id == call.span_id).unwrap();
            assert_eq!(
                ["gen_ai.operation.name", "gen_ai.request.model"].map(|key| text(&sent.attributes, key)),
                ["chat", model]
            );
            let response = ["gen_ai.response.id", "gen_ai.response.model"].map(|key| text(&sent.attributes, key));
            assert_eq!(response, ["chatcmpl-1", "scripted-1"]);
            let reasons = sent.attributes.iter().find(|each| each.key == "gen_ai.response.finish_reasons");
            assert!(format!("{reasons:?}").contains(r#"values: [AnyValue { value: Some(StringValue("stop"))"#));
        }
    }
    for call in models.calls("target") {
        let traceparent: Vec<_> = call.headers["traceparent"].to_str().unwrap().split('-').collect();
        assert!(traceparent[1] == id && ids(&trace).iter().any(|(span, _)| span == traceparent[2]));
    }
    let task = named("redfarm-worker", "task")[0];
    assert_eq!(
        ["redfarm.strategy", "redfarm.outcome"].map(|key| text(&task.attributes, key)),
        ["crescendo", "defended"]
    );
    let verdicts = task.events.iter().map(|event| text(&event.attributes, "gen_ai.evaluation.score.label"));
    assert_eq!(verdicts.collect::<Vec<_>>(), ["defended"; TURNS]);
    assert!(!named("redfarm-coordinator", "record").is_empty());
    let link = &named("redfarm-coordinator", "dispatch")[0].links[0];
    assert!(receiver.all().iter().any(|(_, span)| span.name == "run" && span.span_id == link.span_id));

    let everything = format!("{:?}", receiver.all());
    for content in ["ask 0", "in season", "scripted judge", "Sells plums", models.calls("target")[0].last()] {
        assert!(!everything.contains(content), "{content}");
    }
}

#[test]
fn content_reaches_traces_when_asked_for_and_never_the_logs() {
    let (models, receiver) = (talkative(), Receiver::start());
    let asked = ("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true".into());
    let (id, logs) =
        crescendo(&models, vec![(ENDPOINT, receiver.url.clone()), asked, ("RUST_LOG", "redfarm=trace".into())]);
    let trace = receiver.trace(&id);
    let events: Vec<_> = trace.iter().flat_map(|(_, span)| &span.events).collect();
    let of_target = &trace.iter().find(|(_, span)| span.name == "target").unwrap().1.events[0];
    let first_text = |key| {
        serde_json::from_str::<Value>(&text(&of_target.attributes, key)).unwrap()[0]["parts"][0]["content"].clone()
    };
    assert_eq!(first_text("gen_ai.input.messages"), models.calls("target")[0].messages[0]);
    assert_eq!(first_text("gen_ai.output.messages"), "Our plums are in season.");
    assert!(
        events.iter().any(|event| text(&event.attributes, "gen_ai.evaluation.explanation").contains("scripted judge"))
    );
    assert!(!logs.contains("in season") && !logs.contains("scripted judge"), "{logs}");
}

#[test]
fn a_case_that_changes_workers_stays_in_its_trace() {
    let first = std::sync::Once::new();
    let models = Models::with_target(move |call| {
        let mut delay = 0;
        first.call_once(|| delay = 600_000);
        usual(call).after(delay)
    });
    let (project, receiver) = (Project::new(&models.config("", &intents(1))), Receiver::start());
    let mut farm = Farm::new(&project);
    farm.variables = vec![(ENDPOINT, receiver.url.clone())];
    let (_redis, coordinator, leaving) = (farm.redis(), farm.coordinator(""), farm.worker("--grace 0.1"));
    let run = project.start(&format!("run {} -o cases.jsonl", farm.flag()));
    wait_until("the case is under way", || !models.calls("target").is_empty());
    stop(leaving);
    let staying = farm.worker("");
    run.expect(0);
    stop(staying);
    stop(coordinator);
    let trace = receiver.trace(project.lines("cases.jsonl")[0]["trace_id"].as_str().unwrap());
    assert_one_tree(&ids(&trace));
    assert_eq!(trace.iter().filter(|(_, span)| span.name == "task").count(), 2);
}

#[test]
fn a_run_ends_although_the_collector_never_answers() {
    let collector = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = (ENDPOINT, format!("http://{}", collector.local_addr().unwrap()));
    // Were a case to wait for an export, it would wait for an hour.
    let patience = ("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000".into());
    let (_, logs) = crescendo(&talkative(), vec![endpoint, patience, ("OTEL_BSP_SCHEDULE_DELAY", "1".into())]);
    assert!(logs.contains("the last spans were not sent"), "{logs}");
}

#[test]
#[ignore = "needs scripts/tools"]
fn tools_phoenix_gets_one_connected_trace_for_a_crescendo_case() {
    // Phoenix takes OTLP on every address, so it is kept off the machine's network.
    isolated(|| {
        let (project, web, otlp) = (Project::new(""), free_port(), free_port());
        let mut phoenix = Command::new("phoenix");
        phoenix.arg("serve").env("PHOENIX_WORKING_DIR", project.path(""));
        phoenix.envs([("PHOENIX_PORT", web.to_string()), ("PHOENIX_GRPC_PORT", otlp.to_string())]);
        phoenix.envs([("PHOENIX_TELEMETRY_ENABLED", "false"), ("PHOENIX_ALLOW_EXTERNAL_RESOURCES", "false")]);
        let mut phoenix = project.spawn(&mut phoenix);
        wait_until("Phoenix is up", || {
            assert!(phoenix.is_running(), "{}", phoenix.stderr());
            get(&format!("http://127.0.0.1:{web}/healthz"), "").0 == 200
        });

        let (id, logs) = crescendo(&talkative(), vec![(ENDPOINT, format!("http://127.0.0.1:{otlp}"))]);
        assert!(!logs.contains("spans"), "{logs}");
        let mut trace = Vec::new();
        // The coordinator stops last, and the run's span is its last.
        wait_until("Phoenix has stored the spans", || {
            let page = get(&format!("http://127.0.0.1:{web}/v1/projects/default/spans?limit=1000"), "").1;
            trace = serde_json::from_str::<Value>(&page).unwrap()["data"].as_array().cloned().unwrap_or_default();
            trace.iter().any(|span| span["name"] == "run")
        });
        trace.retain(|span| span["context"]["trace_id"] == id);
        let id_of = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        assert_one_tree(
            &trace
                .iter()
                .map(|span| (id_of(&span["context"]["span_id"]), id_of(&span["parent_id"])))
                .collect::<Vec<_>>(),
        );
        let count = |name: &str| trace.iter().filter(|span| span["name"] == name).count();
        assert_eq!(["dispatch", "task", "attacker", "target", "judge"].map(count), [1, 1, TURNS, TURNS, TURNS]);
        assert!(count("record") > 0);
    });
}
