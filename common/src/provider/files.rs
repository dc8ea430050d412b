//! The files that a provider names, which only the machine that holds the config may read.

use super::{Kind, Provider, inferred::EXPORT_LINE, process::split_name};
use crate::reading::{Fault, Place};
use serde_json::Value;
use std::path::{Path, PathBuf};

pub(super) const SCRIPT_KEYS: [&str; 7] = [
    "transformRequest",
    "transformResponse",
    "responseParser",
    "sessionParser",
    "validateStatus",
    "blockedWhen",
    "streamResponse",
];

fn read(path: &Path, place: &Place) -> Result<String, Fault> {
    let text = std::fs::read_to_string(path).map(|text| text.trim_start_matches('\u{feff}').into());
    text.map_err(|error| place.fault(format!("cannot read {}: {error}", path.display())))
}

/// Replaces `file://x.js:name` by the module's text, under a first line that names the export to call.
fn inline_module(source: &mut String, folder: &Path, place: &Place, faults: &mut Vec<Fault>) {
    let Some((path, name)) = source.strip_prefix("file://").map(split_name) else { return };
    let module = match path.rsplit('.').next() {
        Some("py" | "ts" | "cts" | "mts") => Err(place.fault(
            "this must be JavaScript: an expression, or a `.js` file. To use Python or TypeScript, make the whole \
             target a script, as in `id: file://app.py`",
        )),
        _ => read(&folder.join(path), place),
    };
    let module = module.unwrap_or_else(|fault| {
        faults.push(fault);
        String::new()
    });
    *source = format!("{EXPORT_LINE}{}\n{module}", name.unwrap_or("default"));
}

/// A command's word as an absolute path, if it names a file beside the config.
fn anchor(word: &str, folder: &Path) -> String {
    let path = folder.join(word);
    if word.contains(['.', '/']) && path.is_file() { path.display().to_string() } else { word.into() }
}

impl Provider {
    /// Makes script paths absolute, and inlines JavaScript transforms and TLS files. Gives a fault for each missing file.
    pub fn resolve_files(&mut self, folder: &Path, place: &Place) -> Vec<Fault> {
        let folder = &std::path::absolute(folder.join(".")).unwrap_or_else(|_| folder.into());
        let mut faults = Vec::new();
        match self.kind().cloned() {
            Some(Kind::Script(script)) => {
                let path: PathBuf = folder.join(script.path).components().collect();
                if let Err(fault) = read(&path, &place.key("id")) {
                    faults.push(fault);
                }
                let name = script.name.map(|name| format!(":{name}")).unwrap_or_default();
                self.relabel(format!("file://{}{name}", path.display()));
            }
            Some(Kind::Exec(words)) => {
                let anchored: Vec<_> = words.iter().map(|word| anchor(word, folder)).collect();
                if let Ok(command) =
                    shlex::try_join(anchored.iter().map(String::as_str)).map(|line| format!("exec:{line}"))
                    && anchored != words
                {
                    self.relabel(command);
                }
            }
            _ => {}
        }
        if let Some(source) = &mut self.transform {
            inline_module(source, folder, &place.key("transform"), &mut faults);
        }
        self.visit_strings(place, |text, place| {
            let mut keys = place.keys().rev();
            match (keys.next().unwrap_or_default(), keys.next().unwrap_or_default()) {
                (key, parent) if SCRIPT_KEYS.contains(&key) || parent == "extract" => {
                    inline_module(text, folder, place, &mut faults)
                }
                ("command" | "args" | "path", "server" | "servers") | ("pythonExecutable", _) => {
                    *text = anchor(text, folder)
                }
                _ => {}
            }
        });
        if let Some(Value::Object(tls)) = self.config.get_mut("tls") {
            for key in ["ca", "cert", "key"] {
                let path_key = format!("{key}Path");
                let Some(path) = tls.get(&path_key).and_then(Value::as_str).filter(|path| !path.trim().is_empty())
                else {
                    continue;
                };
                match read(&folder.join(path), &place.key("config.tls").key(&path_key)) {
                    Ok(pem) => {
                        tls.shift_remove(&path_key);
                        tls.insert(key.into(), pem.into());
                    }
                    Err(fault) => faults.push(fault),
                }
            }
        }
        faults
    }

    /// Changes the id but not the name, which must not depend on where the config is checked out.
    fn relabel(&mut self, id: String) {
        if self.label.is_none() {
            let mut shown = Self::of_id(&self.id);
            shown.lift_credentials(&Place::default(), &mut Vec::new());
            self.label = Some(shown.written.id);
        }
        self.id = id;
    }

    /// The files that a child process will load.
    pub fn scripts(&self) -> Vec<PathBuf> {
        match self.kind() {
            Some(Kind::Script(script)) => vec![script.path.clone()],
            Some(Kind::Mcp(mcp)) => {
                mcp.servers.all().filter_map(|server| server.path.as_ref()).map(Into::into).collect()
            }
            _ => Vec::new(),
        }
    }
}
