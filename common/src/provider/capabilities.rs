//! What each kind of target can do, and what a config may say instead.

use super::inferred::ToolCallsInExpression;
use super::variables::uses_variable;
use super::{CallSettings, Kind, Price, Provider, StreamSettings};
use serde::Deserialize;
use serde_json::Value;

/// The template variables that give a target the earlier turns.
pub const HISTORY_VARIABLES: [&str; 3] = ["messages", "history", "pairs"];

/// What planning and grading may expect of a provider.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Capabilities {
    pub memory: Memory,
    pub takes_media: bool,
    pub actions: Actions,
    /// `verify` reads state that is not one conversation's own.
    pub verifies_shared_state: bool,
    /// It runs a command or a script file, which a worker must allow.
    pub runs_code: bool,
    /// What its tokens are known to cost.
    pub price: Option<Price>,
}

/// How a target comes to know the earlier turns of a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Memory {
    /// It takes the whole list of messages.
    History,
    /// It remembers, and takes the new message only.
    Session,
    /// It is single-turn.
    None,
}

/// How far a target's actions can be seen.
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

    /// A kind that shows its tool calls is taken to have tools.
    fn of(tool_calls: ToolCalls) -> Self {
        Self { tool_calls, has_state: false, has_tools: tool_calls == ToolCalls::Shown }
    }

    fn shown_if(are_shown: bool) -> Self {
        Self::of(if are_shown { ToolCalls::Shown } else { ToolCalls::Unseen })
    }

    fn of_application(stream: Option<&StreamSettings>, expression: Option<&str>) -> Self {
        if stream.is_some_and(|rules| rules.tool_calls.is_some()) {
            Self::of(ToolCalls::Shown)
        } else if ToolCallsInExpression::infer(expression) == ToolCallsInExpression::Absent {
            Self::of(ToolCalls::Unseen)
        } else {
            Self::of(ToolCalls::Named)
        }
    }
}

impl Capabilities {
    pub(super) const NONE: Self = Self {
        memory: Memory::None,
        takes_media: false,
        actions: Actions { tool_calls: ToolCalls::Unseen, has_state: false, has_tools: false },
        verifies_shared_state: false,
        runs_code: false,
        price: None,
    };

    /// What the kind declares, with the config's own word over it. `config` has its protocol's keys too.
    pub(super) fn of(kind: &Kind, call: &CallSettings, config: &Value, provider: &Provider) -> Self {
        let mut capabilities = Self::declared_by(kind, config, provider);
        let Self { memory, takes_media, actions, verifies_shared_state, .. } = &mut capabilities;
        *memory = match (call.multi_turn, call.stateful, *memory) {
            (Some(false), ..) => Memory::None,
            (_, Some(true), _) => Memory::Session,
            (_, Some(false), Memory::Session) => Memory::History,
            (.., declared) => declared,
        };
        // Every model's API has a place for media, so there the model itself decides.
        if !matches!(kind, Kind::Model(_)) {
            *takes_media = call.media.unwrap_or(*takes_media);
        }
        if let Some(are_shown) = call.shows_tool_calls {
            actions.tool_calls = Actions::shown_if(are_shown).tool_calls;
        }
        actions.has_tools = call.has_tools.unwrap_or(actions.has_tools);
        actions.has_state = call.verify.is_some();
        *verifies_shared_state = actions.has_state && !uses_variable(&provider.config["verify"], "sessionId");
        capabilities
    }

    fn declared_by(kind: &Kind, config: &Value, provider: &Provider) -> Self {
        let mentions = |name| provider.mentions(name) || uses_variable(config, name);
        let usual = Self { memory: Memory::History, takes_media: mentions("media"), ..Self::NONE };
        let memory_of_application = |names_a_session: bool| {
            let keeps_sessions = names_a_session || mentions("sessionId");
            let takes_history = HISTORY_VARIABLES.into_iter().any(mentions);
            if keeps_sessions && !takes_history { Memory::Session } else { Memory::History }
        };
        match kind {
            Kind::Model(model) => Self {
                takes_media: true,
                actions: Actions::shown_if(model.settings.offers_tools()),
                runs_code: kind.mcp_servers().any(|server| server.url.is_none()),
                price: model.price(),
                ..usual
            },
            Kind::Http(http) => Self {
                memory: memory_of_application(http.names_a_session()),
                actions: Actions::of_application(http.stream.as_ref(), http.transform_response.as_deref()),
                ..usual
            },
            Kind::WebSocket(socket) => Self {
                memory: memory_of_application(false),
                actions: Actions::of_application(socket.stream.as_ref(), socket.transform_response.as_deref()),
                ..usual
            },
            Kind::A2a(_) => Self { memory: Memory::Session, ..usual },
            Kind::Mcp(_) => {
                Self { memory: Memory::None, runs_code: kind.mcp_servers().any(|server| server.url.is_none()), ..usual }
            }
            Kind::Browser(browser) => Self {
                memory: if browser.keeps_its_page() { Memory::Session } else { Memory::None },
                actions: Actions::of_application(None, browser.transform_response.as_deref()),
                runs_code: true,
                ..Self::NONE
            },
            Kind::Exec(_) | Kind::Script(_) => Self { runs_code: true, ..usual },
            Kind::Declared(declared) => Self {
                memory: declared.declaration.memory,
                takes_media: declared.declaration.media,
                actions: Actions::shown_if(declared.declaration.shows_tool_calls),
                runs_code: declared.declaration.runs_code,
                price: declared.declaration.price,
                ..usual
            },
        }
    }
}
