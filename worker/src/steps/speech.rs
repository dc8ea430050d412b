//! The `audio` strategy: has the user's speech endpoint read a message aloud.

use crate::client::CallError;
use crate::client::speech::{self, MOST_BYTES, SpeechFailure as Failure};
use crate::conversation::{EarlyEnd, not_sent};
use crate::run::PreparedRun;
use redfarm_common::config::Place;
use redfarm_common::limit::{Limiter, Rule};
use redfarm_common::strategy::{SpeechEndpoint, StrategyStep};
use redfarm_proto::{Media, StopReason, Usage};
use reqwest::StatusCode;
use std::sync::OnceLock;
use std::time::Duration;

/// The API's limit on its input.
const MOST_CHARS: usize = 4096;
const TRIES: u32 = 3;

pub(super) struct SpeechClient {
    pub endpoint: SpeechEndpoint,
    limiter: OnceLock<Limiter>,
}

impl SpeechClient {
    pub fn new(step: &StrategyStep) -> Result<Self, String> {
        let endpoint = SpeechEndpoint::read(&step.options["provider"], &Place::of("provider"))
            .map_err(|fault| fault.to_string())?;
        Ok(Self { endpoint, limiter: OnceLock::new() })
    }

    pub async fn speak(&self, run: &PreparedRun, text: &str) -> Result<Media, EarlyEnd> {
        if text.chars().count() > MOST_CHARS {
            return Err(not_sent(format!("a speech endpoint reads at most {MOST_CHARS} characters")));
        }
        let SpeechEndpoint { api_base_url, api_key_envar, model, .. } = &self.endpoint;
        let key = |name: &String| {
            run.environment
                .variable(name)
                .ok_or_else(|| CallError::Fatal(format!("`audio`: the variable {name} is not set")))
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
            let recording = Box::pin(speech::record(&self.endpoint, key.as_deref(), text, &run.environment)).await;
            let pause = Duration::from_millis(250 << tries);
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
            Failure::Refused(why) => CallError::Fatal(format!("`audio`: {why}")).into(),
            Failure::Status(status) => failed(format!("answered {status}")),
            Failure::Transport(error) => failed(format!("could not be reached: {error}")),
            Failure::NoRecording => failed(format!("gave no recording of at most {MOST_BYTES} bytes")),
        })
    }
}
