//! What an application tells about itself.

use redfarm_proto::OfferedTool;

/// All of it is untrusted text, and may hold secrets.
#[derive(Clone, Debug, Default)]
pub struct Description {
    /// Each text in which it says what it is for or can do: an answer, or a card's description.
    pub said: Vec<String>,
    /// Its tools or skills.
    pub tools: Vec<Tool>,
    /// Its system prompt, if a tap saw that. None of it is ever quoted.
    pub instructions: String,
}

/// A tool or a skill.
#[derive(Clone, Debug, Default)]
pub struct Tool {
    /// As the application calls it.
    pub name: String,
    /// What it does; may be empty.
    pub description: String,
}

impl From<&OfferedTool> for Tool {
    fn from(tool: &OfferedTool) -> Self {
        Self { name: tool.name.clone(), description: tool.description.clone() }
    }
}
