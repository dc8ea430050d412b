//! A file that `triage export` wrote.

use super::{syntax, text};
use anyhow::{Result, anyhow};
use redfarm_coordinator::triage::Mark;
use std::path::Path;

pub fn read_marks(path: &Path) -> Result<Vec<Mark>> {
    let text = text::read_whole(path)?;
    serde_json::from_str(&text)
        .map_err(|error| anyhow!("{}: {error}{}", path.display(), syntax::json_advice(text.lines(), error.line())))
}
