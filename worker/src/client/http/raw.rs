//! A response as it came, for `init`, which has yet to learn how to read it.

use super::HttpClient;
use crate::client::failure::{Cause, Failure, header};
use crate::client::transport::{RawBody, Transport, content_type};
use crate::client::{CallError, Environment, Request, Session};
use redfarm_common::provider::{Connection, Kind, Provider};
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, timeout_at};

/// With labels in place of credentials.
#[derive(Debug)]
pub struct RawResponse {
    pub status: u16,
    pub content_type: String,
    pub location: Option<String>,
    /// The names of all its headers, in small letters.
    pub header_names: Vec<String>,
    /// As much as came in time.
    pub text: String,
}

/// Sends an HTTP target's request once, after the side requests that open a conversation.
pub async fn raw_response(
    provider: &Provider,
    environment: &Arc<Environment>,
    request: Request<'_>,
    timeout: Duration,
) -> Result<RawResponse, CallError> {
    let mut session = Session::default();
    exchange(provider, environment, request, timeout, &mut session).await.map_err(|failure| {
        let text = environment.error_text(failure.message, &session.credentials);
        if failure.cause == Cause::Unreachable { CallError::Fatal(text) } else { CallError::failed(text) }
    })
}

async fn exchange(
    provider: &Provider,
    environment: &Arc<Environment>,
    request: Request<'_>,
    timeout: Duration,
    session: &mut Session,
) -> Result<RawResponse, Failure> {
    let Connection { kind: Kind::Http(settings), call, .. } = provider.connection().map_err(Failure::permanent)? else {
        return Err(Failure::permanent("it is no HTTP target"));
    };
    environment.admit(provider)?;
    let client = HttpClient::for_any_request(*settings.clone(), Transport::new(call, false, environment)?)?;
    let deadline = Instant::now() + timeout;
    let sending = async {
        client.open_session(request, session).await?;
        let outgoing = client.outgoing(request, session).await?;
        client.auth.send(&client.transport, outgoing, &client.request.sent_variables, session, |_| {}).await
    };
    let mut response = timeout_at(deadline, sending).await.map_err(|_| Failure::timed_out(timeout))??;
    let mut body = RawBody::default();
    // A stream that stays open, or breaks off, has still shown its form.
    timeout_at(deadline, client.transport.read(&mut response, &mut body)).await.ok();
    let (headers, mut text) = (response.headers(), body.text().into_owned());
    environment.labels.apply(&mut text, crate::client::labels::Text::Reply, &session.credentials);
    Ok(RawResponse {
        status: response.status().as_u16(),
        content_type: content_type(headers).to_ascii_lowercase(),
        location: header(headers, "location").map(Into::into),
        header_names: headers.keys().map(|name| name.as_str().into()).collect(),
        text,
    })
}
