//! Reads files, and writes them whole or not at all.

use crate::load;
use anyhow::{Context, Result, bail, ensure};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// The umask then decides who may read the file.
const USUAL_MODE: u32 = 0o666;
/// For a file that holds what a target leaked.
const OWNER_ONLY: u32 = 0o600;

/// A file that takes the place of `path` once it is whole.
pub fn draft_of(path: &Path) -> Result<NamedTempFile> {
    draft_with_mode(path, USUAL_MODE)
}

/// As [`draft_of`], for a file that only its owner may read.
pub fn private_draft_of(path: &Path) -> Result<NamedTempFile> {
    draft_with_mode(path, OWNER_ONLY)
}

fn draft_with_mode(path: &Path, mode: u32) -> Result<NamedTempFile> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let draft = || {
        ensure!(folder.is_dir(), "there is no folder {}", folder.display());
        match path.metadata() {
            Ok(file) if file.is_dir() => bail!("it is a folder"),
            Ok(file) if file.permissions().readonly() => bail!("it is read-only"),
            Err(error) if error.kind() != io::ErrorKind::NotFound => bail!(error),
            _ => {}
        }
        let draft = tempfile::Builder::new().permissions(PermissionsExt::from_mode(mode)).tempfile_in(folder);
        // The error itself names the draft, which means nothing to the user.
        Ok(draft.map_err(|error| io::Error::from(error.kind()))?)
    };
    draft().with_context(|| format!("cannot write {}", path.display()))
}

/// Refuses an output that is one of `inputs`, under whatever name, or that holds marks.
pub fn spare(inputs: &[PathBuf], output: &Path) -> Result<()> {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    let is_input = identity(output).is_some_and(|own| inputs.iter().any(|input| identity(input) == Some(own)));
    ensure!(!is_input, "cannot write {}: the scan reads that file; give `-o` another name", output.display());
    ensure!(!load::holds_marks(output), "cannot write {}: it holds marks; give `-o` another name", output.display());
    Ok(())
}

/// A file's bytes, or an error that names it.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}
