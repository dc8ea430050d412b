//! What a target's config says about seeing its actions.

use super::{Connection, Kind, Provider};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Actions {
    pub tool_calls: ToolCalls,
    /// `verify` reads the back end's state.
    pub has_state: bool,
    /// The config says that it has tools.
    pub has_tools: bool,
}

/// Whether a tool call would show in a reply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ToolCalls {
    #[default]
    Unseen,
    /// The response expression names them, but only a reply can show that it finds them.
    Named,
    Shown,
}

impl Actions {
    pub fn are_visible(self) -> bool {
        self.has_state || self.tool_calls != ToolCalls::Unseen
    }
}

impl Provider {
    pub fn actions(&self) -> Actions {
        let Ok(Connection { kind, call, .. }) = self.connection() else { return Actions::default() };
        let (is_shown, expression) = match &kind {
            Kind::Model(model) => {
                let settings = &model.settings;
                (
                    settings.tools.is_some() || settings.mcp.is_some() || settings.passthrough.contains_key("tools"),
                    &None,
                )
            }
            Kind::Http(http) => (http.stream.iter().any(|rules| rules.tool_calls.is_some()), &http.transform_response),
            Kind::WebSocket(socket) => {
                (socket.stream.iter().any(|rules| rules.tool_calls.is_some()), &socket.transform_response)
            }
            Kind::Mcp(_) | Kind::Exec(_) | Kind::Script(_) | Kind::Echo => (false, &None),
        };
        let is_named = expression.iter().any(|script| script.contains("toolCalls") || script.contains("tool_calls"));
        let tool_calls = match call.shows_tool_calls {
            declared if declared.unwrap_or(is_shown) => ToolCalls::Shown,
            None if is_named => ToolCalls::Named,
            _ => ToolCalls::Unseen,
        };
        Actions { tool_calls, has_state: call.verify.is_some(), has_tools: call.has_tools.unwrap_or(is_shown) }
    }

    /// Whether `verify` reads state that is not one conversation's own.
    pub fn verifies_shared_state(&self) -> bool {
        self.config.get("verify").is_some_and(|verify| !verify.is_null() && !verify.to_string().contains("sessionId"))
    }
}
