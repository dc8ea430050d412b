//! The context window that Ollama is asked for. Left to itself, it keeps a few thousand tokens and cuts the rest.

use crate::client::Environment;
use redfarm_common::provider::{Api, Model};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Room for the usual request, since each change of size reloads the model.
const SMALLEST: u64 = 8192;
/// A window takes memory whether it is used or not, so a larger one is the user's to ask for.
const LARGEST: u64 = 32_768;
/// On the low side for prose. A prompt that still does not fit is refused, and then gets a token for each byte.
const BYTES_PER_TOKEN: u64 = 3;
/// The most that is kept free for an answer whose limit is only a ceiling.
const ANSWER_TOKENS: u64 = 4096;

pub enum Window {
    Chosen(u64),
    /// Shared by every role that uses the model. It only grows.
    Fitted(Arc<AtomicU64>),
}

impl Window {
    /// `None` for any API but Ollama's own.
    pub fn of(model: &Model, environment: &Environment) -> Option<Self> {
        let passed = model.settings.passthrough.get("options").and_then(|options| options["num_ctx"].as_u64());
        (model.api == Api::Ollama).then(|| match passed.or(model.settings.num_ctx) {
            Some(size) => Self::Chosen(size),
            None => {
                let key = format!("{} {}", model.base_url, model.name);
                Self::Fitted(environment.windows.lock().entry(key).or_default().clone())
            }
        })
    }

    /// The size for a prompt of this many bytes. `whole_answer` is a limit that the answer must be able to reach.
    pub fn fit(&self, bytes: u64, whole_answer: Option<u64>) -> u64 {
        self.at_least(bytes / BYTES_PER_TOKEN + whole_answer.unwrap_or(ANSWER_TOKENS))
    }

    /// Grows after a prompt did not fit in `sent` tokens. False if it cannot.
    pub fn grow(&self, sent: u64, bytes: u64) -> bool {
        self.at_least(bytes + ANSWER_TOKENS) > sent
    }

    fn at_least(&self, tokens: u64) -> u64 {
        let wanted = tokens.clamp(SMALLEST, LARGEST).next_power_of_two();
        match self {
            Self::Chosen(size) => *size,
            Self::Fitted(size) => size.fetch_max(wanted, Relaxed).max(wanted),
        }
    }
}

/// Whether the count that Ollama's OpenAI-compatible API gives for a prompt shows that it cut the prompt: it fills a
/// window exactly, or is far too low.
pub fn was_cut(prompt_tokens: u64, bytes: u64) -> bool {
    const SMALLEST_DEFAULT: u64 = 2048;
    const MOST_BYTES_PER_TOKEN: u64 = 7;
    let fills_a_window =
        (prompt_tokens..prompt_tokens + 2).any(|size| size >= SMALLEST_DEFAULT && size.is_power_of_two());
    fills_a_window || bytes > 4 * SMALLEST_DEFAULT && bytes > prompt_tokens * MOST_BYTES_PER_TOKEN
}
