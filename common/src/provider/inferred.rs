//! All that is read from the text of a config's JavaScript. The docs promise each of these, and no more is inferred.

use schemars::JsonSchema;
use serde::Deserialize;

/// Starts the first line of a module that was read from a file, and is followed by the export to call.
pub(super) const EXPORT_LINE: &str = "// export: ";

/// The export to call, if the source is a module that was read from a file.
pub fn exported_name(source: &str) -> Option<&str> {
    source.strip_prefix(EXPORT_LINE)?.lines().next()
}

/// Whether a `transformResponse` looks for tool calls, for a config that does not set `showsToolCalls`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum ToolCallsInExpression {
    #[default]
    Absent,
    Named,
    /// It reads those of a chat completion's message.
    OfChatMessage,
}

impl ToolCallsInExpression {
    pub fn infer(expression: Option<&str>) -> Self {
        match expression {
            Some(source) if source.contains("message.tool_calls") => Self::OfChatMessage,
            Some(source) if source.contains("toolCalls") || source.contains("tool_calls") => Self::Named,
            _ => Self::Absent,
        }
    }
}

/// A `transformRequest`, which promptfoo's configs write in either form under the one key.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(from = "String")]
pub enum RequestTransform {
    Template(String),
    Script(String),
}

impl From<String> for RequestTransform {
    fn from(source: String) -> Self {
        let is_template = source.contains("{{") && exported_name(&source).is_none();
        if is_template { Self::Template(source) } else { Self::Script(source) }
    }
}
