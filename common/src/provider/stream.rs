//! The rules by which the events of a stream make up a reply.

use crate::reading::Strings;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use std::collections::BTreeMap;

/// How the events of a stream make up a reply.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct StreamSettings {
    pub format: Option<StreamFormat>,
    pub text: Option<StreamRules>,
    /// Text that shows while the application works. It is the reply only if no other comes.
    pub interim: Option<StreamRules>,
    /// The event after which text starts a new paragraph.
    pub new_message: Option<StreamRules>,
    pub reasoning: Option<StreamRules>,
    pub tool_calls: Option<StreamRules>,
    pub tool_results: Option<StreamRules>,
    pub sources: Option<StreamRules>,
    pub session_id: Option<StreamRules>,
    /// Template variables for the next message.
    pub extract: BTreeMap<String, StreamRules>,
    pub blocked: Option<StreamRules>,
    pub error: Option<StreamRules>,
    pub done: Option<StreamRules>,
    /// A response that is no stream is read by these rules too, as one event.
    pub whole: bool,
    /// Keys that may wrap an event, the outermost first. The rules apply to what is inside.
    pub within: Strings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum StreamFormat {
    Sse,
    Ndjson,
    /// Each line is an event's name, a colon and JSON.
    Prefixed,
}

/// A rule, or a list of rules that all apply.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "expected a path, a map with `event`, `when`, `data`, `each` or `path`, or a list of them"
)]
pub enum StreamRules {
    Several(Vec<StreamRule>),
    One(StreamRule),
}

impl StreamRules {
    pub fn all(&self) -> &[StreamRule] {
        match self {
            Self::Several(rules) => rules,
            Self::One(rule) => std::slice::from_ref(rule),
        }
    }
}

/// Picks values from some of a stream's events.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum StreamRule {
    Path(String),
    Full {
        /// The SSE event's name. One that ends in `*` stands for all that start so.
        #[serde(default)]
        event: Strings,
        /// Paths, and the value that each must hold, or a list of the values that it may.
        #[serde(default)]
        when: Map<String, Value>,
        /// The event's whole text.
        data: Option<String>,
        /// Paths to whole messages, which a later event may repeat. `path` then starts at each of them.
        #[serde(default)]
        each: Strings,
        #[serde(default)]
        path: Strings,
    },
}
