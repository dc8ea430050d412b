//! A baseline of version 0.1.0 names its targets, but `http` could be any application. Its run, its place and its goals
//! tell whose it is.

use super::{Loaded, Overrides, configs_below, default_config, is_same_file, results};
use anyhow::Result;
use redfarm_common::plan::stable_hash;
use redfarm_coordinator::project::folder_of;
use redfarm_coordinator::report::{FindingId, Sighting, Targets, UNKNOWN};
use serde::Deserialize;
use std::collections::{HashMap, HashSet};
use std::path::Path;

/// The least part of a baseline's goals, in percent, that the config it was made with would still have.
const LEAST_FIT: usize = 50;

pub(super) struct Owners<'a> {
    loaded: &'a Loaded,
    targets: Targets,
    path: &'a Path,
    overrides: Overrides,
    /// By run and name: which of the config's targets is meant, if any.
    known: HashMap<(String, String), Option<usize>>,
    pub warnings: Vec<String>,
}

impl<'a> Owners<'a> {
    pub fn new(loaded: &'a Loaded, path: &'a Path, overrides: &Overrides) -> Self {
        let overrides = Overrides { baseline: None, ..overrides.clone() };
        Self { loaded, targets: loaded.targets(), path, overrides, known: HashMap::new(), warnings: Vec::new() }
    }

    /// Keeps a breach to the target that it was found on.
    pub fn tie(&mut self, breach: &mut Sighting) -> Result<()> {
        let (name, shown) = (&breach.target, self.path.display());
        if !breach.lacks_its_target() {
            return Ok(());
        }
        let Some(named) = self.targets.named(name) else { return Ok(()) };
        let key = (breach.run.clone(), name.clone());
        if !self.known.contains_key(&key) {
            let is_its_label = self.targets.identities[named] == *name;
            let doubt = if is_its_label { None } else { self.doubt(&breach.run, name, named)? };
            self.known.insert(key.clone(), doubt.is_none().then_some(named));
            self.warnings.extend(doubt.map(|doubt| {
                format!("{shown} covers nothing on `{name}`: {doubt}. If it is this application's, write it anew")
            }));
        }
        breach.finding_key = match self.known[&key] {
            Some(target) if self.targets.names[target] == *name => None,
            Some(target) => Some(FindingId::tied(&breach.finding, &self.targets.written[target])),
            None => Some(FindingId::tied(&breach.finding, UNKNOWN)),
        };
        Ok(())
    }

    /// Why the baseline's target of this name is not the config's.
    fn doubt(&self, run: &str, name: &str, target: usize) -> Result<Option<String>> {
        if let Some((config, identity)) = stored_target(run, name) {
            if self.targets.place_of(&identity) != Some(target) {
                return Ok(Some(format!("it was made with {config}, for a target with another address or request")));
            }
            if is_same_file(Path::new(&config), &self.loaded.path) {
                return Ok(None);
            }
        }
        if fit(self.loaded, self.path)? < LEAST_FIT {
            return Ok(Some("it was made with a config that had other plugins or goals".into()));
        }
        let (path, own_folder) = (std::path::absolute(self.path)?, folder_of(&self.loaded.path.to_string_lossy()));
        let is_rival = |other: &Loaded| {
            let targets = other.targets();
            targets.named(name).is_some_and(|place| targets.filled[place] != self.targets.filled[target])
        };
        let holder = folder_of(&path.to_string_lossy());
        for folder in Path::new(&holder).ancestors() {
            let rivals = Vec::from_iter(configs_below(folder, 0, &self.overrides).into_iter().filter(is_rival));
            let within = Path::new(&holder).strip_prefix(folder)?.join(path.file_stem().unwrap_or_default());
            for rival in &rivals {
                if self.claim(rival, folder, &within)? > self.claim(self.loaded, folder, &within)? {
                    return Ok(Some(format!("it belongs with {}, whose target is another", rival.path.display())));
                }
            }
            if !rivals.is_empty() || folder == Path::new(&own_folder) {
                break;
            }
        }
        Ok(None)
    }

    /// How well a config's claim stands to a baseline that is `within` a folder. What counts most comes first.
    fn claim(&self, config: &Loaded, folder: &Path, within: &Path) -> Result<(bool, bool, usize, bool)> {
        let own_folder = folder_of(&config.path.to_string_lossy());
        let own_folder = Path::new(&own_folder);
        let is_default = default_config(own_folder).is_some_and(|default| is_same_file(&default, &config.path));
        let is_beside = is_same_file(own_folder, folder);
        let name = match (is_default, is_beside) {
            (true, true) => None,
            (true, false) => own_folder.file_name(),
            (false, _) => config.path.file_stem(),
        };
        let is_named = name.is_some_and(|name| {
            let words = |text: &str| format!("-{}-", text.replace(|letter: char| !letter.is_alphanumeric(), "-"));
            words(&within.to_string_lossy()).contains(&words(&name.to_string_lossy()))
        });
        Ok((is_named, is_beside, fit(config, self.path)?, is_default))
    }
}

/// With no config at hand, only its run tells whose a breach is. Gives what keeps each to its target, if that is stored.
pub fn tying_to_stored_runs() -> impl FnMut(Sighting) -> Sighting {
    let mut known = HashMap::new();
    move |mut case| {
        if case.lacks_its_target() {
            let stored = known.entry((case.run.clone(), case.target.clone()));
            let stored = stored.or_insert_with(|| stored_target(&case.run, &case.target)).as_ref();
            let unlabelled = stored.filter(|(_, identity)| *identity != case.target);
            case.finding_key = unlabelled.map(|(_, identity)| FindingId::tied(&case.finding, identity));
        }
        case
    }
}

/// The config and the identity of a target in a run that this machine has.
fn stored_target(run: &str, name: &str) -> Option<(String, String)> {
    // An empty id would name the latest run.
    if run.is_empty() {
        return None;
    }
    let record = crate::environment::store().ok()?.record(run).ok()?;
    let config = record.run().ok()?.config_path;
    let targets = Targets::new(&record.plan().ok()?, &config);
    Some((config, targets.identities[targets.named(name)?].clone()))
}

/// The part of the baseline's goals that the config has, in percent. Only the user's own prompts are compared by text.
fn fit(loaded: &Loaded, path: &Path) -> Result<usize> {
    #[derive(Deserialize)]
    struct Line {
        plugin: String,
        goal: String,
    }
    let prompts: HashSet<u64> = loaded.fixed_goals().map(|goal| Ok(stable_hash(&goal?.text))).collect::<Result<_>>()?;
    let mut goals = HashMap::new();
    for line in results::<Line>(path)? {
        let Line { plugin, goal } = line?;
        let last_message = goal.split(" (after: ").next().unwrap_or_default();
        let has_text = plugin != "intent" || prompts.contains(&stable_hash(&last_message));
        goals
            .insert(stable_hash(&(&plugin, &goal)), has_text && loaded.plan.plugins.iter().any(|own| own.id == plugin));
    }
    Ok(100 * goals.values().filter(|is_had| **is_had).count() / goals.len().max(1))
}
