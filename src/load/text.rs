//! Bytes to text.

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::{fs::File, io::Read, path::Path};

/// For a file that is read whole.
pub const MOST_BYTES: u64 = 16 << 20;

/// UTF-8, unless a byte order mark or `encoding` says otherwise.
pub fn open(path: &Path, encoding: Option<&str>) -> Result<impl Read + use<>> {
    let named = |label: &str| {
        encoding_rs::Encoding::for_label(label.as_bytes()).with_context(|| format!("unknown encoding `{label}`"))
    };
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(encoding.map(named).transpose()?).bom_override(true).utf8_passthru(true).strip_bom(true);
    Ok(decoder.build(File::open(path)?))
}

/// A config, or a file that is read into one.
pub fn read(path: &Path) -> Result<String> {
    read_at_most(path, MOST_BYTES)
}

/// A file of data, such as a run's results, which may be of any size.
pub fn read_whole(path: &Path) -> Result<String> {
    read_at_most(path, u64::MAX)
}

/// Every line of the result ends in `\n` alone.
fn read_at_most(path: &Path, most_bytes: u64) -> Result<String> {
    let read = || {
        let mut bytes = Vec::new();
        open(path, None)?.take(most_bytes.saturating_add(1)).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= most_bytes, "it is over {} MiB", most_bytes >> 20);
        if let Some((line, flaw)) = flaw(&bytes) {
            bail!("line {line}: {flaw}; save the file as UTF-8 text");
        }
        Ok(String::from_utf8(bytes)?.replace("\r\n", "\n").replace('\r', "\n"))
    };
    read().map_err(|error: anyhow::Error| anyhow!("cannot read {}: {error}", path.display()))
}

/// What is wrong with `bytes` as text, and on which of their lines.
fn flaw(bytes: &[u8]) -> Option<(usize, &'static str)> {
    let sound = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let (before, flaw) = match sound.split_once('\0') {
        Some((before, _)) => (before, "a NUL character, as in UTF-16 with no byte order mark"),
        None if sound.len() < bytes.len() => (sound, "not UTF-8"),
        None => return None,
    };
    Some((before.matches('\n').count() + 1, flaw))
}

/// For part of a prompt list, whose reader knows the line.
pub fn decoded(bytes: &[u8]) -> Result<&str> {
    if let Some((_, flaw)) = flaw(bytes) {
        bail!("{flaw}; save the file as UTF-8 text, or set `encoding`, such as `windows-1252`");
    }
    Ok(str::from_utf8(bytes)?)
}

/// In lower case.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
