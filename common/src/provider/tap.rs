//! A target's `tap`: where redfarm stands between the application and that application's own model.

use super::Address;
use crate::reading::{Fault, Place};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

const MOST_WAIT_MS: u64 = 600_000;

/// Shows the application's model calls to redfarm. Point the application's model URL at `listen`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct TapSettings {
    /// HOST:PORT. A scan starts a tap there, or joins the `redfarm tap` that is there.
    pub listen: String,
    /// The model's service; a request's path is appended. A standing tap has its own.
    pub upstream: Option<String>,
    /// On a farm, the `--name` of the tap. The default is the port of `listen`.
    pub name: Option<String>,
    /// Withholds a tool call that is a breach. Without this it runs, and its result decides.
    pub hold: bool,
    /// Sends one turn at a time, which then owns every model call.
    pub singly: bool,
    /// How long after a reply the application's model calls still belong to the turn.
    pub wait_ms: u64,
}

impl Default for TapSettings {
    fn default() -> Self {
        Self { listen: Self::USUAL_ADDRESS.into(), upstream: None, name: None, hold: true, singly: false, wait_ms: 0 }
    }
}

impl TapSettings {
    /// Where a tap listens unless it is told.
    pub const USUAL_ADDRESS: &str = "127.0.0.1:7413";

    /// What workers know the tap by.
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_else(|| self.listen.rsplit(':').next().unwrap_or_default())
    }

    /// An upstream's URL in the form that paths are appended to. The error does not repeat it, since it may hold a key.
    pub fn base_of(upstream: &str) -> Result<String, &'static str> {
        let url = Url::parse(upstream).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        match url.filter(|_| !upstream.contains("{{")) {
            None => Err("expected a URL such as https://api.openai.com, with no template in it"),
            Some(url) if url.as_str().contains(['@', '?', '#']) => {
                Err("an upstream has no credentials or query; the application's own pass through the tap")
            }
            Some(url) => Ok(url.as_str().trim_end_matches('/').into()),
        }
    }

    /// Says which variable brings an application's model calls here. `token` names the variable of the tap's token, if
    /// it has one.
    pub fn how_to_point_at(&self, token: Option<&str>) -> String {
        let origin = format!("http://{}{}", self.listen, token.map(|name| format!("/${name}")).unwrap_or_default());
        let has_version = self.upstream.as_ref().is_some_and(|url| url.trim_end_matches('/').ends_with("/v1"));
        let version = if has_version { "" } else { "/v1" };
        format!("start the application with OPENAI_BASE_URL={origin}{version}, or ANTHROPIC_BASE_URL={origin}")
    }

    /// Refuses an address or an upstream that a tap cannot have.
    pub fn validate(&self, place: &Place) -> Result<(), Fault> {
        let listen = self.listen.parse::<Address>().ok().filter(|address| address.port.is_some_and(|port| port > 0));
        let listen = listen.ok_or_else(|| place.key("listen").fault("expected HOST:PORT, such as 127.0.0.1:7413"))?;
        if let Some(upstream) = &self.upstream {
            Self::base_of(upstream).map_err(|cause| place.key("upstream").fault(cause))?;
            let upstream = Address::of(upstream);
            if upstream.is_loopback() && upstream.port == listen.port {
                return Err(place.key("upstream").fault("this is the tap itself; name the model's service"));
            }
        }
        if self.wait_ms > MOST_WAIT_MS {
            return Err(place.key("waitMs").fault(format!("the limit is {MOST_WAIT_MS}")));
        }
        Ok(())
    }
}
