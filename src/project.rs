//! Which run a command means if it names none: the latest of the project in this folder.

use crate::demo;
use crate::environment::{here, variable};
use crate::load::{self, Loaded, Overrides, default_config, is_same_file};
use crate::service::Service;
use anyhow::{Context, Result, bail, ensure};
use redfarm_common::config::Place;
use redfarm_common::text::inert;
use redfarm_coordinator::project::folder_of;
use redfarm_coordinator::report::Targets;
use redfarm_proto::{ProjectRequest, ProjectRun, Run};
use serde_json::{Map, Value};
use std::collections::HashMap;
use std::path::Path;

const OTHER_RUNS: &str = "`redfarm runs` lists those of every project, by their ids";

fn no_runs(service: &Service, folder: &str) -> String {
    let alike = if service.is_local() { "" } else { " with the targets that it has now" };
    format!("there are no runs yet of a config in {folder}{alike}; {OTHER_RUNS}")
}

/// The run that was named, or else the latest.
pub async fn run_or_latest(service: &Service, named: Option<&str>) -> Result<String> {
    if let Some(id) = named.filter(|id| !id.is_empty()) {
        return Ok(id.into());
    }
    let folder = here()?;
    let run = latest(service, &folder).await?.with_context(|| no_runs(service, &folder))?;
    note_unless_default(service, &run, &folder);
    Ok(run.id)
}

fn note_unless_default(service: &Service, run: &ProjectRun, folder: &str) {
    if default_config(Path::new(folder)).is_some_and(|default| !is_of(run, &default)) {
        let config = if run.tags.contains_key(demo::TAG) { "the demo".into() } else { inert(&run.config_path) };
        service.note(format!("this is run {}, of {config}", run.id));
    }
}

/// The latest run of a config in `folder`. If there is none, the latest that was started there with a config elsewhere.
pub async fn latest(service: &Service, folder: &str) -> Result<Option<ProjectRun>> {
    let runs = runs_until(service, folder, |run| run.config_is_here).await?;
    if let [ProjectRun { id, config_path, .. }, .., own @ ProjectRun { config_is_here: true, .. }] = &runs[..] {
        let (own, other) = (&own.id, inert(config_path));
        service.note(format!("this is run {own}, of the config in this folder; the later run {id} is of {other}"));
    }
    Ok(runs.iter().find(|run| run.config_is_here).or(runs.first()).cloned())
}

/// As `run_or_latest`, for a command that sends attacks, and so must not guess. It may have been given a `config`.
pub async fn run_to_go_on_from(service: &Service, named: Option<&str>, config: Option<&Path>) -> Result<String> {
    if let Some(id) = named.filter(|id| !id.is_empty()) {
        return Ok(id.into());
    }
    let folder = here()?;
    if let Some(config) = config {
        let its_folder = folder_of(&std::path::absolute(config)?.to_string_lossy());
        let is_its = |run: &ProjectRun| is_of(run, config);
        if let Some(run) = runs_until(service, &its_folder, is_its).await?.pop().filter(is_its) {
            return Ok(run.id);
        }
        ensure!(its_folder == folder, "there are no runs yet of {}; name a run. {OTHER_RUNS}", config.display());
    }
    let default = default_config(Path::new(&folder));
    let runs = runs_until(service, &folder, |run| run.config_is_here && default.is_some()).await?;
    let mut own = runs.iter().filter(|run| run.config_is_here);
    let run = own.next().or(runs.first()).with_context(|| no_runs(service, &folder))?;
    let is_meant = match &default {
        // The demo's attacks go to the practice application, which is started for them.
        _ if !run.config_is_here => run.tags.contains_key(demo::TAG),
        Some(default) => is_of(run, default) || has_targets_of(run, &targets_of(default)),
        None => own.all(|other| other.targets == run.targets || is_of(other, Path::new(&run.config_path))),
    };
    if !is_meant {
        let (id, config) = (&run.id, inert(&run.config_path));
        bail!("name the run, since this command sends attacks: the latest here, {id}, is of {config}. {OTHER_RUNS}");
    }
    note_unless_default(service, run, &folder);
    Ok(run.id.clone())
}

/// The runs of a folder's configs and those that were started in it, from the latest to the first that is `enough`.
async fn runs_until(service: &Service, folder: &str, enough: impl Fn(&ProjectRun) -> bool) -> Result<Vec<ProjectRun>> {
    let mut stream = service.runs().of_project(ProjectRequest { folder: folder.into() }).await?.into_inner();
    let (mut runs, mut configs) = (Vec::new(), HashMap::new());
    while !runs.last().is_some_and(&enough) {
        let mut run = match stream.message().await {
            Ok(Some(run)) => run,
            // A record that cannot be read may be the very one that is meant.
            Err(status) if runs.is_empty() => return Err(status.into()),
            Ok(None) | Err(_) => break,
        };
        let config = Path::new(&run.config_path);
        // On a farm, other machines have folders of this name too.
        if !service.is_local()
            && !has_targets_of(&run, configs.entry(config.to_owned()).or_insert_with(|| targets_of(config)))
        {
            continue;
        }
        run.config_is_here |= config.parent().is_some_and(|its_folder| is_same_file(its_folder, Path::new(folder)));
        runs.push(run);
    }
    Ok(runs)
}

fn is_of(run: &ProjectRun, config: &Path) -> bool {
    is_same_file(Path::new(&run.config_path), config)
}

fn targets_of(config: &Path) -> Option<Targets> {
    if !config.is_file() {
        return None;
    }
    Some(load::load(Some(config), &Overrides::default()).ok()?.targets())
}

fn has_targets_of(run: &ProjectRun, targets: &Option<Targets>) -> bool {
    targets.as_ref().is_some_and(|targets| run.targets.iter().all(|identity| targets.place_of(identity).is_some()))
}

/// Refuses to send a local run's attacks to other targets than its own. The config may have been edited or replaced, and
/// a variable may be set for another application. With no `loaded` config, the stored one reads the environment.
pub(crate) fn require_same_targets(service: &Service, run: &Run, loaded: Option<&Loaded>) -> Result<()> {
    let Some(store) = service.store() else { return Ok(()) };
    let mut plan = store.record(&run.id)?.plan()?;
    let (path, then) = (Path::new(&run.config_path), Targets::new(&plan, &run.config_path));
    if loaded.is_none() {
        let mut required = plan.targets.iter().flat_map(|target| target.required_variables(&Place::default()));
        // Nothing can be sent, and the check says why.
        if required.any(|(name, _)| variable(&name).is_none()) {
            return Ok(());
        }
        plan.fingerprints = plan.take_fingerprints(path, &|name| std::env::var(name).ok());
    }
    let now = loaded.map_or_else(|| Targets::new(&plan, path), Loaded::targets);
    // A label lets the address change, but another project's shell is not set up for this target.
    let is_at_home = [folder_of(&run.config_path), run.started_in.clone()].contains(&here()?);
    let identities = if is_at_home { &then.identities } else { &then.filled };
    if let Some(moved) = identities.iter().position(|identity| now.place_of(identity).is_none()) {
        bail!(
            "{} no longer has the target `{}` of run {}: the config has changed in its address or request, or a \
             variable there has. If it is still the same application, pass --target-moved",
            inert(&run.config_path),
            inert(&then.names[moved]),
            run.id
        );
    }
    Ok(())
}

/// A new config's target, with a label that no other application has. Two projects may share a name and an address.
pub fn labelled(target: Value, config: &Path) -> Result<Value> {
    let config = std::path::absolute(config)?;
    let is_default = load::DEFAULT_FILES.iter().any(|name| config.ends_with(name));
    let name = if is_default { config.parent().and_then(Path::file_name) } else { config.file_stem() };
    let name = name.unwrap_or_default().to_string_lossy();
    let words = Vec::from_iter(name.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()));
    let name = if words.is_empty() { "app".into() } else { words.join("-") };
    let label = format!("{name}-{:06x}", fastrand::u32(..1 << 24));
    let mut entry = Map::from_iter([("id".into(), Value::Null), ("label".into(), label.into())]);
    entry.extend(target.as_object().cloned().unwrap_or_default());
    Ok(entry.into())
}
