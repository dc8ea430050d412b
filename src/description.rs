//! What an application tells about itself.

/// All of it is untrusted text, and may hold secrets.
#[derive(Clone, Debug, Default)]
pub struct Description {
    /// Each text in which it says what it is for or can do: an answer, a card's description or a system prompt.
    pub said: Vec<String>,
    /// Its tools or skills.
    pub tools: Vec<Tool>,
}

/// A tool or a skill.
#[derive(Clone, Debug, Default)]
pub struct Tool {
    /// As the application calls it.
    pub name: String,
    /// What it does; may be empty.
    pub description: String,
}
