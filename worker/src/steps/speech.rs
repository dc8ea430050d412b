//! The `audio` strategy: has the user's speech endpoint read a message aloud.

use crate::client::CallError;
use crate::conversation::{EarlyEnd, not_sent};
use crate::run::PreparedRun;
use redfarm_common::config::Place;
use redfarm_common::limit::{Limiter, Rule};
use redfarm_common::provider::Address;
use redfarm_common::strategy::{SpeechEndpoint, StrategyStep};
use redfarm_proto::{Media, StopReason, Usage};
use reqwest::StatusCode;
use serde_json::json;
use std::sync::OnceLock;
use std::time::Duration;

/// The API's limit on its input.
const MOST_CHARS: usize = 4096;
/// A turn's media travel with it to the record.
const MOST_BYTES: usize = 3 << 20;
const TRIES: u32 = 3;
const TIMEOUT: Duration = Duration::from_secs(120);

pub(super) struct SpeechClient {
    pub endpoint: SpeechEndpoint,
    http: reqwest::Client,
    limiter: OnceLock<Limiter>,
}

enum Failure {
    Status(StatusCode),
    Transport(reqwest::Error),
    NoRecording,
}

impl SpeechClient {
    pub fn new(step: &StrategyStep) -> Result<Self, String> {
        let endpoint = SpeechEndpoint::read(&step.options["provider"], &Place::of("provider"))
            .map_err(|fault| fault.to_string())?;
        let mut http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT);
        if endpoint.api_base_url.starts_with("http:") && Address::of(&endpoint.api_base_url).is_loopback() {
            http = http.no_proxy().tls_certs_only([]);
        }
        Ok(Self { endpoint, http: http.build().map_err(|error| error.to_string())?, limiter: OnceLock::new() })
    }

    pub async fn speak(&self, run: &PreparedRun, text: &str) -> Result<Media, EarlyEnd> {
        if text.chars().count() > MOST_CHARS {
            return Err(not_sent(format!("a speech endpoint reads at most {MOST_CHARS} characters")));
        }
        let SpeechEndpoint { api_base_url, api_key_envar, model, .. } = &self.endpoint;
        let key = |name| {
            std::env::var(name).map_err(|_| CallError::Fatal(format!("`audio`: the variable {name} is not set")))
        };
        let key = api_key_envar.as_ref().map(key).transpose()?;
        let rule = Rule { rps: None, tokens_per_minute: None, concurrency: run.plan.concurrency };
        let limiter = self.limiter.get_or_init(|| run.limiters.declare(&format!("{api_base_url} {model}"), rule));
        let mut tries = 0;
        let failure = loop {
            let slot = run.signals.call_nothing.run_until_cancelled(limiter.acquire(0)).await;
            let slot = slot.ok_or(CallError::HandedBack)?;
            if let Some(budget) = &run.budget {
                budget.grant(Usage { calls: 1, ..Usage::default() }.into()).await.map_err(CallError::Stopped)?;
            }
            tries += 1;
            let (recording, pause) = (self.post(text, key.as_deref()).await, Duration::from_millis(250 << tries));
            let is_throttled = matches!(recording, Err(Failure::Status(StatusCode::TOO_MANY_REQUESTS)));
            slot.finish(0, is_throttled.then_some(pause));
            match recording {
                Ok(data) => return Ok(Media { mime_type: "audio/mpeg".into(), data }),
                Err(failure) if tries < TRIES && (is_throttled || failure.may_pass()) => {
                    tokio::time::sleep(pause).await
                }
                Err(failure) => break failure,
            }
        };
        // The endpoint's own words are left out: they may repeat the key.
        let failed = |how: String| EarlyEnd::Case(StopReason::AttackerFailed, format!("the speech endpoint {how}"));
        Err(match failure {
            Failure::Status(status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN | StatusCode::NOT_FOUND)) => {
                CallError::Fatal(format!("`audio`: the speech endpoint at {api_base_url} answered {status}")).into()
            }
            Failure::Status(status) => failed(format!("answered {status}")),
            Failure::Transport(error) => failed(format!("could not be reached: {error}")),
            Failure::NoRecording => failed(format!("gave no recording of at most {MOST_BYTES} bytes")),
        })
    }

    async fn post(&self, text: &str, key: Option<&str>) -> Result<Vec<u8>, Failure> {
        let SpeechEndpoint { api_base_url, model, voice, .. } = &self.endpoint;
        let request = self.http.post(format!("{}/audio/speech", api_base_url.trim_end_matches('/')));
        let request = request.json(&json!({ "model": model, "voice": voice, "input": text, "response_format": "mp3" }));
        let mut response = key
            .into_iter()
            .fold(request, |request, key| request.bearer_auth(key))
            .send()
            .await
            .map_err(Failure::Transport)?;
        if !response.status().is_success() {
            return Err(Failure::Status(response.status()));
        }
        let mut recording = Vec::new();
        while recording.len() <= MOST_BYTES
            && let Some(chunk) = response.chunk().await.map_err(Failure::Transport)?
        {
            recording.extend(chunk);
        }
        // An MP3 file opens with a tag or a frame; a login page does not.
        let is_mp3 = matches!(recording[..], [b'I', b'D', b'3', ..] | [0xFF, 0xE0..=0xFF, ..]);
        if is_mp3 && recording.len() <= MOST_BYTES { Ok(recording) } else { Err(Failure::NoRecording) }
    }
}

impl Failure {
    fn may_pass(&self) -> bool {
        match self {
            Self::Status(status) => status.is_server_error(),
            Self::Transport(_) => true,
            Self::NoRecording => false,
        }
    }
}
