//! Habits from other tools' configs that would otherwise be taken as plain text, in silence.

use super::text;
use redfarm_common::config::{Fault, Place};
use redfarm_common::provider::is_credential_name;
use regex::Regex;
use std::path::Path;
use std::sync::LazyLock;

const FILE_EXTENSIONS: [&str; 15] =
    ["txt", "md", "j2", "json", "jsonl", "yaml", "yml", "csv", "tsv", "xlsx", "py", "js", "cjs", "mjs", "ts"];

pub fn looks_like_a_file(text: &str) -> bool {
    !text.contains(['{', '\n']) && !text.contains("://") && FILE_EXTENSIONS.contains(&&*text::extension(text.as_ref()))
}

/// Refuses the bare name of a file in `folder`, where its contents must have been meant.
pub fn bare_file_name(text: &str, folder: &Path, place: &Place) -> Result<(), Fault> {
    let keys = Vec::from_iter(place.keys());
    let takes_a_file = match keys[..] {
        ["targets" | "providers", "id"] | ["redteam", "plugins" | "strategies"] => true,
        // Among others, a file's name may well be what must not be revealed.
        ["redteam", "canaries" | "patterns"] => keys.len() == place.0.len(),
        [.., "config", "intent" | "policy" | "tools" | "transformRequest" | "transformResponse" | "suffixes"] => true,
        [.., "systemPrompt" | "purpose" | "strategyText"] => true,
        _ => false,
    };
    if takes_a_file && looks_like_a_file(text) && folder.join(text).is_file() {
        return Err(place.fault(format!("to read that file, write `file://{text}`")));
    }
    Ok(())
}

/// Refuses `${NAME}` in an address, a credential or a secret. Elsewhere it may be JavaScript, or part of an attack.
pub fn shell_variable(text: &str, place: &Place) -> Result<(), Fault> {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
        let braced = r"\$\{(?:env[.:])?([A-Z][A-Z0-9_]*)(?::?-[^}]*)?\}";
        Regex::new(&format!(r"{braced}|(?:^| )\$([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)$")).expect("a valid pattern")
    });
    let is_meant = match Vec::from_iter(place.keys())[..] {
        ["env", _] | ["redteam", "canaries"] | ["redteam", "identities", "canaries" | "records"] => true,
        ["redteam", "plugins" | "strategies", ..] | [.., "toolResults" | "extract", _] => false,
        [.., "headers" | "queryParams" | "auth" | "env", _] | [.., "identities", "vars", _] => true,
        [.., "url" | "apiBaseUrl" | "apiHost" | "tokenUrl" | "proxy" | "model"]
        | [.., "targets" | "providers" | "provider" | "judge", "id"] => true,
        [.., key] => is_credential_name(key),
        [] => false,
    };
    if !is_meant {
        return Ok(());
    }
    match VARIABLE.captures(text).map(|found| found.extract()) {
        Some((written, [name])) => {
            Err(place.fault(format!("`{}` is not filled in; write \"{{{{env.{name}}}}}\"", written.trim())))
        }
        None => Ok(()),
    }
}
