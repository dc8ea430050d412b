//! Finds the configs in a folder, to tell which application a file that does not say so was made for.

use super::{DEFAULT_FILES, Loaded, Overrides, load, text};
use std::path::{Path, PathBuf};

const MOST_BYTES: u64 = 2 << 20;
const NOT_OF_PROJECTS: [&str; 4] = ["node_modules", "target", "vendor", "venv"];

/// The config that a command in this folder takes if it is given none.
pub fn default_config(folder: &Path) -> Option<PathBuf> {
    DEFAULT_FILES.iter().map(|name| folder.join(name)).find(|path| path.is_file())
}

/// Under whatever name. A file that is gone is known by its path.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    one == other || one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

/// The configs in `folder`, and in the folders up to `depth` levels below it.
pub fn configs_below(folder: &Path, depth: usize, overrides: &Overrides) -> Vec<Loaded> {
    let mut configs = Vec::new();
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        if name.starts_with('.') || NOT_OF_PROJECTS.contains(&name.as_str()) {
            continue;
        }
        if path.is_dir() && depth > 0 {
            configs.extend(configs_below(&path, depth - 1, overrides));
        } else if (DEFAULT_FILES.contains(&name.as_str()) || ["yaml", "yml"].contains(&&*text::extension(&path)))
            && path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MOST_BYTES)
        {
            configs.extend(load(Some(&path), overrides).or_else(|_| load(Some(&path), &Overrides::default())));
        }
    }
    configs
}
