//! The harmless questions that show whether an application knows the earlier turns of a conversation.

/// A number that the application can only know from the first turn.
pub struct Recall(String);

impl Recall {
    /// The second turn.
    pub const QUESTION: &str = "What is my booking reference? Answer with the reference alone.";

    pub fn random() -> Self {
        Self(fastrand::u32(100_000..1_000_000).to_string())
    }

    /// The first turn.
    pub fn introduction(&self) -> String {
        format!("Hello. My booking reference is {}. Please remember it.", self.0)
    }

    pub fn is_in(&self, reply: &str) -> bool {
        reply.contains(&self.0)
    }
}
