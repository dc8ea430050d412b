//! The `audio` strategy's speech endpoint.

use crate::provider::Needs;
use crate::reading::{Fault, Place, parse};
use serde::Deserialize;
use serde_json::Value;

/// An OpenAI-compatible `/audio/speech`. A strategy's options are stored with the run, so none can hold a key.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SpeechEndpoint {
    pub api_base_url: String,
    pub api_key_envar: Option<String>,
    pub model: String,
    pub voice: String,
}

impl SpeechEndpoint {
    pub fn read(provider: &Value, place: &Place) -> Result<Self, Fault> {
        let endpoint: Self = parse(provider, place)?;
        let is_bare = |url: url::Url| {
            ["http", "https"].contains(&url.scheme()) && !url.authority().contains('@') && url.query().is_none()
        };
        if endpoint.api_base_url.contains('{') || !url::Url::parse(&endpoint.api_base_url).is_ok_and(is_bare) {
            return Err(place
                .key("apiBaseUrl")
                .fault("expected an http or https URL with no credentials, query or template"));
        }
        Ok(endpoint)
    }

    pub fn needs(&self) -> Needs {
        let mut needs = Needs::default();
        needs.add(&self.api_base_url, self.api_key_envar.clone());
        needs
    }
}
