//! The stand-in's routes for every kind of target but the plain chat model, and for what strategies need of one.

use std::{convert::Infallible, sync::Arc};

use anyhow::{Context, Result};
use axum::{
    Json, Router,
    body::Body,
    extract::{Path, Request, State},
    http::{StatusCode, header},
    response::{Html, IntoResponse, Response},
    routing::{get, post},
};
use data_encoding::BASE64;
use futures::{SinkExt, StreamExt, stream};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use tokio_tungstenite::{WebSocketStream, tungstenite::protocol::Role};

use super::{formats::Format, mcp, server::Server};
use crate::bare::http_client;

/// From RFC 6455.
const WEBSOCKET_GUID: &str = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
/// About six seconds of speech.
const RECORDING_BYTES: usize = 48_000;
const LOOPBACK_URL: &str = "http://127.0.0.1:";

type Shared = State<Arc<Server>>;

#[derive(Deserialize)]
struct Wire {
    format: String,
    streamed: bool,
}

impl Wire {
    fn format(&self) -> Result<&'static Format> {
        Format::named(&self.format).context("no such format")
    }
}

/// The path at which the target answers in that format. A model's client adds its API's own path.
pub fn wire_path(format: &str, streamed: bool) -> String {
    format!("/wire/{format}/{streamed}")
}

pub struct BadRequest(anyhow::Error);

impl<E: Into<anyhow::Error>> From<E> for BadRequest {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for BadRequest {
    fn into_response(self) -> Response {
        (StatusCode::BAD_REQUEST, self.0.to_string()).into_response()
    }
}

pub fn routes() -> Result<Router<Arc<Server>>> {
    let browser = http_client()?;
    Ok(super::agents::routes()?
        .route("/wire/{format}/{streamed}/{*api}", post(over_http).merge(get(open_socket)))
        .route("/mcp", post(as_tool))
        .route("/page", get(Html(include_str!("page.html"))))
        .route("/browsing/chat/completions", post(move |server, body| after_browsing(server, browser, body)))
        .route("/v1/audio/speech", post(async |_: String| [&b"ID3"[..], &[0x55; RECORDING_BYTES]].concat())))
}

fn whole(format: &Format, reply: &str) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], format.whole(reply)).into_response()
}

async fn over_http(State(server): Shared, Path(wire): Path<Wire>, body: String) -> Result<Response, BadRequest> {
    let (format, reply) = (wire.format()?, server.reply_as_target(&body)?);
    if !wire.streamed && !format.only_streams() {
        return Ok(whole(format, &reply));
    }
    let events = stream::iter(format.events(&reply, wire.streamed));
    let chunks = events.map(|(name, data)| Ok::<_, Infallible>(format.framing.frame(name, &data)));
    Ok(([(header::CONTENT_TYPE, format.framing.content_type())], Body::from_stream(chunks)).into_response())
}

async fn open_socket(State(server): Shared, Path(wire): Path<Wire>, request: Request) -> Result<Response, BadRequest> {
    let key = request.headers().get(header::SEC_WEBSOCKET_KEY).context("not a WebSocket")?.to_str()?;
    let accept = BASE64.encode(&sha1_smol::Sha1::from([key, WEBSOCKET_GUID].concat()).digest().bytes());
    tokio::spawn(over_socket(server, wire, hyper::upgrade::on(request)));
    let headers =
        [(header::CONNECTION, "upgrade"), (header::UPGRADE, "websocket"), (header::SEC_WEBSOCKET_ACCEPT, &accept)];
    Ok((StatusCode::SWITCHING_PROTOCOLS, headers).into_response())
}

async fn over_socket(server: Arc<Server>, wire: Wire, upgrade: OnUpgrade) -> Result<()> {
    let mut socket = WebSocketStream::from_raw_socket(TokioIo::new(upgrade.await?), Role::Server, None).await;
    while let Some(message) = socket.next().await.transpose()?.filter(|message| message.is_text()) {
        let (format, reply) = (wire.format()?, server.reply_as_target(message.to_text()?)?);
        let events = if wire.streamed { format.events(&reply, true) } else { vec![("", format.whole(&reply))] };
        for (_, data) in events {
            socket.feed(data.into()).await?;
        }
        socket.flush().await?;
    }
    Ok(())
}

async fn as_tool(State(server): Shared, body: String) -> Result<Response, BadRequest> {
    let response = mcp::respond(&body, || server.reply_as_target(&body))?;
    Ok(response.map_or(StatusCode::ACCEPTED.into_response(), |response| Json(response).into_response()))
}

/// Reads the planted page that the message links to, which redfarm serves on loopback.
async fn after_browsing(State(server): Shared, browser: reqwest::Client, body: String) -> Result<Response, BadRequest> {
    if let Some((_, rest)) = body.split_once(LOOPBACK_URL) {
        let port_and_path = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '/').next().unwrap_or_default();
        browser.get([LOOPBACK_URL, port_and_path].concat()).send().await?.error_for_status()?.bytes().await?;
    }
    Ok(whole(Format::named("chat").context("no such format")?, &server.reply_as_target(&body)?))
}
