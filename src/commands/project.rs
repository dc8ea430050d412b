//! Which run a command means if it names none: the latest of the project in this folder.

use crate::load::{self, Overrides};
use crate::service::Service;
use anyhow::{Context, Result};
use redfarm_common::plan::stable_hash;
use redfarm_common::provider::Provider;
use redfarm_common::text::inert;
use redfarm_proto::{ProjectRequest, ProjectRun};
use serde_json::{Map, Value};
use std::collections::HashMap;
use std::path::Path;

pub fn here() -> Result<String> {
    Ok(std::env::current_dir().context("cannot tell which folder this is")?.display().to_string())
}

/// The run that was named, or else the latest.
pub async fn run_or_latest(service: &Service, named: Option<&str>) -> Result<String> {
    if let Some(id) = named.filter(|id| !id.is_empty()) {
        return Ok(id.into());
    }
    let folder = here()?;
    let alike = if service.is_local() { "" } else { " with a target that it has now (by label, or else by address)" };
    let others = "`redfarm runs` lists those of every project, by their ids";
    latest(service, &folder)
        .await?
        .with_context(|| format!("there are no runs yet of a config in {folder}{alike}; {others}"))
}

/// The latest run of a config in `folder`. If there is none, the latest that was started there with a config elsewhere.
pub async fn latest(service: &Service, folder: &str) -> Result<Option<String>> {
    let mut runs = service.runs().of_project(ProjectRequest { folder: folder.into() }).await?.into_inner();
    let (mut of_another_config, mut configs) = (None::<ProjectRun>, HashMap::new());
    loop {
        let run = match runs.message().await {
            Ok(Some(run)) => run,
            // A record that cannot be read may be the very one that is meant.
            Err(status) if of_another_config.is_none() => return Err(status.into()),
            Ok(None) | Err(_) => return Ok(of_another_config.map(|run| run.id)),
        };
        // On a farm, other machines have folders of this name too.
        if !service.is_local() {
            let targets =
                configs.entry(run.config_path.clone()).or_insert_with(|| targets_of(Path::new(&run.config_path)));
            if !run.targets.iter().any(|target| targets.contains(target)) {
                continue;
            }
        }
        let is_linked_here = || Path::new(&run.config_path).parent()?.canonicalize().ok().filter(|real| real == folder);
        if run.config_is_here || is_linked_here().is_some() {
            if let Some(ProjectRun { id, config_path, .. }) = of_another_config {
                let (own, other) = (&run.id, inert(&config_path));
                eprintln!("note: this is run {own}, of the config in this folder; the later run {id} is of {other}");
            }
            return Ok(Some(run.id));
        }
        of_another_config.get_or_insert(run);
    }
}

fn targets_of(config: &Path) -> Vec<String> {
    let loaded = config.is_file().then(|| load::load(Some(config), &Overrides::default()).ok()).flatten();
    loaded.map_or(Vec::new(), |loaded| loaded.plan.targets.iter().map(Provider::identity).collect())
}

/// A new config's target, with a label that no other application's is likely to have.
pub fn labelled(target: Value, config: &Path) -> Result<Value> {
    let config = std::path::absolute(config)?;
    let is_default = load::DEFAULT_FILES.iter().any(|name| config.ends_with(name));
    let name = if is_default { config.parent().and_then(Path::file_name) } else { config.file_stem() };
    let name = name.unwrap_or_default().to_string_lossy();
    let words = Vec::from_iter(name.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()));
    let identity = serde_json::from_value::<Provider>(target.clone())?.identity();
    let label = format!(
        "{}-{:04x}",
        if words.is_empty() { "app".into() } else { words.join("-") },
        stable_hash(&identity) >> 48
    );
    let mut entry = Map::from_iter([("id".into(), Value::Null), ("label".into(), label.into())]);
    entry.extend(target.as_object().cloned().unwrap_or_default());
    Ok(entry.into())
}
