//! Whose a run is. A project is the configs in one folder.

use redfarm_proto::Run;
use std::path::{Component, Path, PathBuf};

#[derive(Clone, Debug)]
pub struct Project {
    pub folder: String,
    /// Where the command was given, which is another folder if it named a config elsewhere.
    pub started_in: String,
}

impl Project {
    pub fn of(run: &Run) -> Self {
        let folder = folder_of(&run.config_path);
        Self { started_in: if run.started_in.is_empty() { folder.clone() } else { run.started_in.clone() }, folder }
    }
}

pub fn folder_of(config_path: &str) -> String {
    Path::new(config_path).parent().map(plain).unwrap_or_default()
}

/// Without `..`. The path may be another machine's, so no file is asked.
pub fn plain(folder: &Path) -> String {
    let mut plain = PathBuf::new();
    for part in folder.components() {
        match part {
            Component::ParentDir => {
                plain.pop();
            }
            part => plain.push(part),
        }
    }
    plain.display().to_string()
}

/// The path that leads from one plain folder to another.
pub fn relative(from: &str, to: &str) -> String {
    let (from, to) = (Path::new(from), Path::new(to));
    let shared = from.components().zip(to.components()).take_while(|(one, other)| one == other).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    let path = PathBuf::from_iter(up.chain(to.components().skip(shared)));
    if path.as_os_str().is_empty() { ".".into() } else { path.display().to_string() }
}
