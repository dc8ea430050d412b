//! OTLP over HTTP and over gRPC.

use super::span::{spans_of, spans_of_json};
use super::{Receiver, TRACES_TOKEN};
use crate::watch::guard::{NO_PAGES, is_from_a_page};
use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_ENCODING, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::{Router, routing::post};
use bytes::Bytes;
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{TraceService, TraceServiceServer};
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTraceServiceRequest, ExportTraceServiceResponse};
use prost::Message;
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;
use tonic::codec::CompressionEncoding;
use tonic::service::Routes;
use tonic::transport::server::{Server, TcpIncoming};
use tonic::{Code, Status};

/// Also once it is unpacked.
const MOST_EXPORT_BYTES: usize = 32 << 20;
const TOO_LARGE: &str = "it broke off or is over 32 MiB";
/// Exporters give up after ten seconds unless they are told otherwise.
const EXPORT_WITHIN: Duration = Duration::from_secs(20);

type Refusal = (StatusCode, &'static str);

impl Receiver {
    /// Takes exports as JSON and as protobuf, until the process ends.
    pub async fn serve_http(self: Arc<Self>, listener: TcpListener) {
        let routes =
            Router::new().route("/v1/traces", post(over_http)).route_layer(from_fn_with_state(self.clone(), admit));
        // One variable sends an application's logs and metrics here too, and it would complain of each refusal.
        let routes = routes.route("/v1/logs", post(async || ())).route("/v1/metrics", post(async || ()));
        axum::serve(listener, routes.with_state(self)).await.ok();
    }

    /// Takes exports over gRPC, until the process ends.
    pub async fn serve_grpc(self: Arc<Self>, listener: TcpListener) {
        let service = TraceServiceServer::from_arc(self.clone()).accept_compressed(CompressionEncoding::Gzip);
        let routes = Routes::new(service.max_decoding_message_size(MOST_EXPORT_BYTES)).into_axum_router();
        let routes = Routes::from(routes.route_layer(from_fn_with_state(self, admit)));
        Server::builder().add_routes(routes).serve_with_incoming(TcpIncoming::from(listener)).await.ok();
    }
}

/// Lets an export in if it has the token, gives it a place and a time limit, and notes one that is lost.
async fn admit(State(receiver): State<Arc<Receiver>>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    match &receiver.guard {
        Some(guard) if !guard.admits(headers.get(AUTHORIZATION).map(HeaderValue::as_bytes)) => {
            return (StatusCode::UNAUTHORIZED, format!("give {TRACES_TOKEN} as a bearer token")).into_response();
        }
        None if is_from_a_page(headers) => return (StatusCode::FORBIDDEN, NO_PAGES).into_response(),
        _ => {}
    }
    let exporting = async {
        let _place = receiver.exports.acquire().await;
        next.run(request).await
    };
    let mut unfinished = Unfinished(Some(&receiver));
    let Ok(response) = tokio::time::timeout(EXPORT_WITHIN, exporting).await else {
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    };
    unfinished.0 = None;
    if Status::from_header_map(response.headers()).is_some_and(|status| status.code() != Code::Ok) {
        receiver.note_lost_export("it is over 32 MiB, or is not OTLP");
    }
    response
}

/// Notes an export that ran out of time, or whose sender gave up.
struct Unfinished<'a>(Option<&'a Receiver>);

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        self.0.inspect(|receiver| receiver.note_lost_export("it did not arrive in time"));
    }
}

async fn over_http(State(receiver): State<Arc<Receiver>>, request: Request) -> Result<Response, Refusal> {
    let (head, body) = request.into_parts();
    let is_json = head.headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
    let reading = async {
        let body = axum::body::to_bytes(body, MOST_EXPORT_BYTES).await;
        let body = body.map_err(|_| (StatusCode::PAYLOAD_TOO_LARGE, TOO_LARGE))?;
        // On a thread of its own, so that a large export does not hold up the scan.
        let decoding = tokio::task::spawn_blocking(move || {
            let body = unpacked(&head.headers, body)?;
            let spans =
                if is_json { spans_of_json(&body) } else { ExportTraceServiceRequest::decode(body).ok().map(spans_of) };
            spans.ok_or((StatusCode::BAD_REQUEST, "it is not OTLP"))
        });
        decoding.await.unwrap_or(Err((StatusCode::INTERNAL_SERVER_ERROR, "redfarm failed to read it")))
    };
    receiver.take(reading.await.inspect_err(|(_, why)| receiver.note_lost_export(why))?);
    let (kind, nothing) = if is_json { ("application/json", "{}") } else { ("application/x-protobuf", "") };
    Ok(([(CONTENT_TYPE, kind)], nothing).into_response())
}

fn unpacked(headers: &HeaderMap, body: Bytes) -> Result<Bytes, Refusal> {
    let packed: Box<dyn Read> = match headers.get(CONTENT_ENCODING).map(HeaderValue::as_bytes) {
        None | Some(b"identity") => return Ok(body),
        Some(b"gzip") => Box::new(flate2::read::MultiGzDecoder::new(&body[..])),
        Some(b"deflate") => Box::new(flate2::read::ZlibDecoder::new(&body[..])),
        Some(_) => return Err((StatusCode::UNSUPPORTED_MEDIA_TYPE, "its compression is neither gzip nor deflate")),
    };
    let mut plain = Vec::new();
    match packed.take(MOST_EXPORT_BYTES as u64 + 1).read_to_end(&mut plain) {
        Ok(..=MOST_EXPORT_BYTES) => Ok(plain.into()),
        Ok(_) => Err((StatusCode::PAYLOAD_TOO_LARGE, TOO_LARGE)),
        Err(_) => Err((StatusCode::BAD_REQUEST, "it cannot be unpacked")),
    }
}

#[tonic::async_trait]
impl TraceService for Receiver {
    async fn export(
        &self,
        request: tonic::Request<ExportTraceServiceRequest>,
    ) -> Result<tonic::Response<ExportTraceServiceResponse>, Status> {
        self.take(spans_of(request.into_inner()));
        Ok(ExportTraceServiceResponse::default().into())
    }
}
