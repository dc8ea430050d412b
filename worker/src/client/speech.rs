//! Has a speech endpoint read a text aloud, through the same transport as every other request.

use super::failure::{Cause, Failure};
use super::template::set_header;
use super::transport::{Outgoing, RawBody, SentVariables, Transport, parse_url};
use super::{Environment, Session};
use redfarm_common::provider::CallSettings;
use redfarm_common::strategy::SpeechEndpoint;
use reqwest::{Method, StatusCode, header::HeaderMap};
use serde_json::json;
use std::{sync::Arc, time::Duration};

/// A turn's media travel with it to the record.
pub const MOST_BYTES: usize = 3 << 20;
const TIMEOUT: Duration = Duration::from_secs(120);

/// Why one request gave no recording. None holds the endpoint's own words, which may repeat the key.
pub enum SpeechFailure {
    Status(StatusCode),
    Transport(String),
    NoRecording,
    /// The worker may not send the request.
    Refused(String),
}

impl SpeechFailure {
    pub fn may_pass(&self) -> bool {
        match self {
            Self::Status(status) => status.is_server_error(),
            Self::Transport(_) => true,
            Self::NoRecording | Self::Refused(_) => false,
        }
    }
}

impl From<Failure> for SpeechFailure {
    fn from(failure: Failure) -> Self {
        match failure.cause {
            Cause::Fatal => Self::Refused(failure.message),
            Cause::Unreachable | Cause::Transient => Self::Transport(failure.message),
            _ => Self::NoRecording,
        }
    }
}

/// Makes one request, and gives the MP3 file. `key` is what the environment gives for the endpoint's variable.
pub async fn record(
    endpoint: &SpeechEndpoint,
    key: Option<&str>,
    text: &str,
    environment: &Arc<Environment>,
) -> Result<Vec<u8>, SpeechFailure> {
    let SpeechEndpoint { api_base_url, api_key_envar, model, voice } = endpoint;
    let transport = Transport::new(
        &CallSettings { max_reply_bytes: Some(MOST_BYTES), ..CallSettings::default() },
        false,
        environment,
    )?;
    let mut headers = HeaderMap::new();
    set_header(&mut headers, "content-type", "application/json")?;
    if let Some(key) = key {
        set_header(&mut headers, "authorization", &format!("Bearer {}", key.trim()))?;
    }
    let outgoing = Outgoing {
        method: Method::POST,
        url: parse_url(&format!("{}/audio/speech", api_base_url.trim_end_matches('/')))?,
        headers,
        body: json!({ "model": model, "voice": voice, "input": text, "response_format": "mp3" }).to_string().into(),
    };
    let exchange = async {
        let sent_variables = SentVariables(Vec::from_iter(api_key_envar.clone()));
        let mut response = transport.send(outgoing, &sent_variables, &mut Session::default()).await?;
        if !response.status().is_success() {
            return Err(SpeechFailure::Status(response.status()));
        }
        let mut body = RawBody::default();
        transport.read(&mut response, &mut body).await?;
        // An MP3 file opens with a tag or a frame; a login page does not.
        let is_mp3 = matches!(body.bytes[..], [b'I', b'D', b'3', ..] | [0xFF, 0xE0..=0xFF, ..]);
        if is_mp3 { Ok(body.bytes) } else { Err(SpeechFailure::NoRecording) }
    };
    tokio::time::timeout(TIMEOUT, exchange)
        .await
        .unwrap_or_else(|_| Err(SpeechFailure::Transport("it timed out".into())))
}
