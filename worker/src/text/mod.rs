//! What can be told from a model's text alone.

pub mod reasoning;
pub mod refusal;
