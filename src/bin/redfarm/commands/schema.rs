//! What editors and shells read in order to complete configs and commands.

use crate::exit::Exit;
use crate::print;
use anyhow::Result;
use redfarm_common::config::{self, Config, PluginConfig};
use redfarm_common::{catalogue, strategy};
use serde_json::{Value, json};
use std::io::Write;

#[derive(clap::Args)]
pub struct Completions {
    shell: clap_complete::Shell,
}

pub fn print_completions(arguments: &Completions, mut command: clap::Command) -> Result<Exit> {
    // The generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut command, "redfarm", &mut script);
    print::stdout().write_all(&script)?;
    Ok(Exit::Clean)
}

pub fn print() -> Result<Exit> {
    let mut schema = config::schema::<Config>().to_value();
    schema["title"] = "redfarm config".into();
    let redteam = &mut schema["properties"]["redteam"]["properties"];
    let strategies = strategy::descriptors().iter().map(|descriptor| descriptor.id.as_str()).collect();
    for (list, names) in [("plugins", catalogue::names()), ("strategies", strategies)] {
        // Examples are offered, but other names are allowed: files, and plugins of the user's own.
        let forms = &mut redteam[list]["items"]["anyOf"];
        forms[0]["examples"] = json!(names);
        forms[1]["properties"]["id"]["examples"] = json!(names);
    }
    redteam["plugins"]["items"]["anyOf"][1]["properties"]["config"] = config::schema::<PluginConfig>().to_value();
    allow_files(&mut schema);
    writeln!(print::stdout(), "{schema:#}")?;
    Ok(Exit::Clean)
}

/// Lets a `file://` path stand for any list or map, and hides the keys that only redfarm writes.
fn allow_files(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(properties)) => {
                properties.retain(|key, _| !["uploads", "caseGroups", "fingerprints"].contains(&key.as_str()));
                for property in properties.values_mut() {
                    allow_files(property);
                    let kinds = property["type"].as_array().cloned().unwrap_or_else(|| vec![property["type"].clone()]);
                    if !kinds.contains(&"string".into()) && kinds.iter().any(|kind| kind == "array" || kind == "object")
                    {
                        property["type"] = kinds.into_iter().chain(["string".into()]).collect();
                        property["pattern"] = "^file://".into();
                    }
                }
            }
            ("anyOf", Value::Array(forms)) => forms.iter_mut().for_each(allow_files),
            ("items", items) => allow_files(items),
            _ => {}
        }
    }
}
