//! A file that `triage export` wrote.

use super::{syntax, text};
use anyhow::{Result, anyhow};
use redfarm_coordinator::triage::Mark;
use std::io::Read;
use std::path::Path;

pub fn read_marks(path: &Path) -> Result<Vec<Mark>> {
    let text = text::read_whole(path)?;
    serde_json::from_str(&text)
        .map_err(|error| anyhow!("{}: {error}{}", path.display(), syntax::json_advice(text.lines(), error.line())))
}

/// Whether the file starts as a list of marks does, even one that is empty or damaged further on.
pub fn holds_marks(path: &Path) -> bool {
    let mut start = Vec::new();
    let is_read =
        path.is_file() && text::open(path, None).is_ok_and(|file| file.take(4096).read_to_end(&mut start).is_ok());
    let start = String::from_iter(String::from_utf8_lossy(&start).split_whitespace());
    is_read
        && (start == "[]" || !start.starts_with('{') && start.contains("\"finding\":") && start.contains("\"state\":"))
}
