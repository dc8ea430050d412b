//! Reads a config, and the files that it names, into a plan.

mod baseline;
mod cases;
mod deepteam;
mod delimited;
mod documents;
mod json;
mod lines;
mod list;
mod marks;
mod neighbours;
mod old_baseline;
mod plugins;
mod promptfoo_tests;
mod resolve;
mod scalars;
mod services;
mod slips;
mod structured;
mod syntax;
mod table;
mod text;
mod variables;
mod yaml;

pub use baseline::results;
pub use cases::write_cases;
pub use documents::write_documents;
pub use json::read_lines as read_json_lines;
pub use marks::{holds_marks, read_marks};
pub use neighbours::{configs_below, default_config, is_same_file};
pub use old_baseline::tying_to_stored_runs;
pub use variables::for_children_beside;

use anyhow::{Context, Result, anyhow, bail};
use lines::Locator;
use list::List;
use redfarm_common::catalogue::Probe;
use redfarm_common::config::{self, Config, Fault, Place, nearest};
use redfarm_common::plan::{Origin, Plan};
use redfarm_common::provider::{Fingerprint, Literal, Provider};
use redfarm_common::text::inert;
use redfarm_coordinator::report::{Diff, Targets};
use redfarm_proto::Goal;
use resolve::Resolver;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::sync::mpsc;

/// The configs that are looked for if none is named, in this order.
pub const DEFAULT_FILES: &[&str] =
    &["redfarm.yaml", "redfarm.yml", "promptfooconfig.yaml", "promptfooconfig.yml", "promptfooconfig.json"];

/// What is set beside the config, as by a command's flags.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// A cap on the calls in flight to each endpoint.
    pub concurrency: Option<u32>,
    /// A file of goals that take the place of the plugins' own.
    pub cases: Option<PathBuf>,
    /// An earlier run's results.
    pub baseline: Option<PathBuf>,
}

/// A config that has been read and planned.
pub struct Loaded {
    /// Absolute.
    pub path: PathBuf,
    /// With its files read into it and its literal credentials lifted out.
    pub config: Value,
    /// What a run of it would do. [`Plan::counts`] gives its cases, calls and cost.
    pub plan: Plan,
    /// What a local worker is told beyond its environment: the config's credentials, then variables from `.env`.
    pub literals: Vec<Literal>,
    /// How many of them the config holds.
    own_literals: usize,
    /// The variables of `.env` that the environment does not set, for the child processes of a local worker.
    pub inherited: Vec<(String, String)>,
    /// The config and the files that it names, the cases file and the baseline.
    pub inputs: Vec<PathBuf>,
    /// Each reads `file:line: place: message`.
    pub warnings: Vec<String>,
    /// The baseline's findings, ready to be compared with the run's.
    pub baseline: Option<Diff>,
    pub(crate) overrides: Overrides,
    baseline_goals: Vec<Goal>,
    locator: Locator,
    providers: Vec<(Provider, Place)>,
    /// What a run needs and planning does not.
    missing: Vec<Fault>,
    lists: Vec<List>,
    cases: Option<cases::CasesFile>,
}

fn named_or_default(path: Option<&Path>) -> Result<&Path> {
    let default = || DEFAULT_FILES.iter().map(Path::new).find(|path| path.exists());
    path.or_else(default).context("no redfarm.yaml here; name a config, or write one with `redfarm init`")
}

/// The config in redfarm's format, and the resolver for the files that it names.
fn read_config(shown: &Path) -> Result<(Value, Locator, Resolver)> {
    let path = std::path::absolute(shown)?;
    let folder = path.parent().unwrap_or(&path);
    let source = text::read(shown)?;
    let mut config = structured::parse(&source, shown, &Place::default())?;
    if !config.is_object() {
        bail!("{}: expected a config: a map with `targets` and `redteam`", shown.display());
    }
    let mut locator = Locator::new(shown, &source);
    let mut warnings = Vec::new();
    if deepteam::is_its_format(&config) {
        let converted = deepteam::convert(&config, folder, &mut warnings).map_err(|fault| locator.error(&fault))?;
        (config, locator.origins) = converted;
    }
    locator.origins.extend(move_under_redteam(&mut config));
    drop_anchor_holders(&mut config, &source, &mut warnings);
    Ok((config, locator, Resolver::new(folder, warnings)))
}

/// A config and the files that it names, as far as it can be read. Its prompt lists are not opened.
pub fn inputs(path: Option<&Path>) -> Vec<PathBuf> {
    let Ok(path) = named_or_default(path) else { return Vec::new() };
    let mut inputs = vec![path.to_owned()];
    if let Ok((mut config, _, mut resolver)) = read_config(path) {
        resolver.resolve(&mut config).ok();
        inputs.extend(resolver.inputs);
    }
    inputs
}

/// Reads a config in redfarm's, promptfoo's or DeepTeam's format.
pub fn load(path: Option<&Path>, overrides: &Overrides) -> Result<Loaded> {
    let shown = named_or_default(path)?;
    let path = std::path::absolute(shown)?;
    let (mut config, locator, mut resolver) = read_config(shown)?;
    let resolved = resolver.resolve(&mut config).and_then(|()| resolver.scan_lists(&mut config));
    resolved.map_err(|fault| locator.error(&fault))?;
    let inherited = resolver.variables_for_children();
    let Resolver { mut warnings, mut literals, local, providers, missing, lists, mut inputs, variables, .. } = resolver;
    let own_literals = literals.len();
    literals.extend(local);
    inputs.extend([path.clone()].into_iter().chain(overrides.cases.clone()).chain(overrides.baseline.clone()));
    if let Some(concurrency) = overrides.concurrency {
        set(&mut config, "maxConcurrency", concurrency.into());
    }
    let mut planning = Vec::new();
    let mut plan = Plan::new(&config, &mut planning).map_err(|fault| locator.error(&fault))?;
    let mut cases = None;
    if let Some(path) = &overrides.cases {
        cases = Some(cases::CasesFile::scan(path, &plan, &mut config, &mut warnings)?);
        planning.clear();
        plan = Plan::new(&config, &mut planning).map_err(|fault| locator.error(&fault))?;
    }
    plan.fingerprints = plan.take_fingerprints(&path, &|name| {
        let literal = literals.iter().find(|literal| literal.name == name).map(|literal| literal.value.clone());
        literal.or_else(|| Some(variables.get(name, &Place::default()).ok()??.value))
    });
    set(&mut config, "fingerprints", json!(plan.fingerprints));
    let mut warnings: Vec<_> = warnings.iter().chain(&planning).map(|fault| locator.describe(fault)).collect();
    let mut seen = std::collections::HashSet::new();
    warnings.retain(|warning| seen.insert(warning.clone()));
    let mut loaded = Loaded {
        path,
        config,
        plan,
        literals,
        own_literals,
        inherited,
        inputs,
        warnings,
        baseline: None,
        overrides: overrides.clone(),
        baseline_goals: Vec::new(),
        locator,
        providers,
        missing,
        lists,
        cases,
    };
    if let Some(path) = &overrides.baseline {
        baseline::add(&mut loaded, path, overrides)?;
    }
    Ok(loaded)
}

/// promptfoo takes these two lists at the top level too. Gives each moved item's new place and its old one.
fn move_under_redteam(config: &mut Value) -> Vec<(Place, Place)> {
    let mut origins = Vec::new();
    for key in ["plugins", "strategies"] {
        let has_room = !config["redteam"].is_string() && config["redteam"][key].is_null();
        if has_room && let Some(list) = config.as_object_mut().and_then(|map| map.shift_remove(key)) {
            let (new, old) = (Place::of("redteam").key(key), Place::of(key));
            origins.extend((0..list.as_array().map_or(0, Vec::len)).map(|index| (new.index(index), old.index(index))));
            origins.push((new, old));
            set(config, key, list);
        }
    }
    origins
}

/// A top-level key that holds a YAML anchor is there to be used elsewhere, so it is not misplaced, whatever its name.
fn drop_anchor_holders(config: &mut Value, source: &str, warnings: &mut Vec<Fault>) {
    let keys = source.lines().filter_map(|line| line.split_once(':'));
    let holders = keys.filter(|(_, value)| value.trim_start().starts_with('&')).map(|(key, _)| key);
    for key in holders.filter(|key| !key.starts_with(' ') && !config::keys::<Config>().contains(&key.to_string())) {
        if config.as_object_mut().and_then(|map| map.shift_remove(key)).is_some() {
            warnings.push(Place::of(key).fault(config::UNREAD));
        }
    }
}

/// Sets a key of `redteam`, unless that is no map, which planning will report.
fn set(config: &mut Value, key: &str, value: Value) {
    if config["redteam"].is_null() || config["redteam"].is_object() {
        config["redteam"][key] = value;
    }
}

impl Loaded {
    /// How its targets are named, and known in other runs.
    pub fn targets(&self) -> Targets {
        Targets::new(&self.plan, &self.path)
    }

    /// Fails on whatever planning can do without and a run cannot. It lists them all at once.
    pub fn require_ready(&self, locally: bool) -> Result<()> {
        let mut faults = self.missing.clone();
        for source in
            self.plan.sources.iter().filter(|source| source.origin == Origin::Uploaded && source.upload.is_none())
        {
            let plugin = &self.plan.plugins[source.plugin as usize];
            let how = plugin.entry.dataset.as_ref().map_or("", |dataset| &dataset.how_to_get);
            let place = self.place_of_entry("plugins", &plugin.id);
            faults.push(
                place.fault(format!("`{}` needs its data set: name your copy in `config.file`. {how}", plugin.id)),
            );
        }
        for strategy in &self.plan.strategies {
            let needed = strategy.steps.iter().filter_map(|step| step.missing_prerequisite());
            faults.extend(needed.map(|needed| self.place_of_entry("strategies", &strategy.id).fault(needed)));
        }
        if locally {
            faults.extend(self.unset_variables());
        } else {
            let message = "a literal credential is not sent to a farm; name a variable that its workers have";
            let credentials = self.literals[..self.own_literals].iter().filter(|literal| !literal.looks_ordinary());
            faults.extend(credentials.map(|literal| literal.place.fault(message)));
        }
        faults.dedup();
        let lines: Vec<_> = faults.iter().map(|fault| self.locator.describe(fault)).collect();
        if lines.is_empty() { Ok(()) } else { Err(anyhow!(lines.join("\n"))) }
    }

    /// The config as a farm gets it. Its workers are handed no values, so the ordinary ones are put back, each with a
    /// warning.
    pub(crate) fn config_for_farm(&self) -> (String, Vec<String>) {
        // Its workers have variables of their own.
        let (mut config, fingerprints) = (self.config.clone(), self.plan.fingerprints.iter().cloned());
        set(&mut config, "fingerprints", json!(Vec::from_iter(fingerprints.map(Fingerprint::without_values))));
        let (mut config, mut warnings) = (config.to_string(), Vec::new());
        for Literal { name, value, place } in self.literals.iter().filter(|literal| literal.looks_ordinary()) {
            let warning = place.fault("this does not look like a credential, so the farm gets it and stores it");
            warnings.push(inert(&self.locator.describe(&warning)));
            let quoted = Value::from(value.as_str()).to_string();
            config = config.replace(&format!("{{{{env.{name}}}}}"), &quoted[1..quoted.len() - 1]);
        }
        (config, warnings)
    }

    /// How many cases a config that has no attacker model would have with one.
    pub fn cases_with_attacker(&self) -> Option<u64> {
        if self.plan.attacker.is_some() {
            return None;
        }
        let mut config = self.config.clone();
        config["redteam"]["provider"] = "echo".into();
        Some(Plan::new(&config, &mut Vec::new()).ok()?.counts().cases)
    }

    fn place_of_entry(&self, list: &str, id: &str) -> Place {
        let place = Place::of("redteam").key(list);
        let mut entries = self.config["redteam"][list].as_array().into_iter().flatten();
        entries.position(|entry| entry == id || entry["id"] == id).map_or(place.clone(), |index| place.index(index))
    }

    fn unset_variables(&self) -> Vec<Fault> {
        let has_value = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            if value.is_empty() { None } else { name.into_string().ok() }
        };
        let mut set: Vec<_> = std::env::vars_os().filter_map(has_value).collect();
        for literal in &self.literals {
            set.retain(|name| *name != literal.name);
            if !literal.value.is_empty() {
                set.push(literal.name.clone());
            }
        }
        let used = |provider: &Provider| {
            self.plan.providers().any(|each| each.id == provider.id && each.config == provider.config)
        };
        let providers = self.providers.iter().filter(|(provider, _)| used(provider));
        let mut required: Vec<_> = providers.flat_map(|(provider, place)| provider.required_variables(place)).collect();
        required.extend(self.plan.template_variables());
        let unset = required.into_iter().filter(|(name, _)| !set.contains(name));
        let fault = |(name, place): (String, Place)| {
            // Any long list of names holds a vague likeness, so only one that shares the first or last word counts.
            let akin = |other: &&String| {
                other.split('_').next() == name.split('_').next() || other.rsplit('_').next() == name.rsplit('_').next()
            };
            let hint = match nearest(&name, set.iter().filter(akin).map(String::as_str)) {
                Some(nearest) => format!("did you mean `{nearest}`? If not, set"),
                None => "set".into(),
            };
            place.fault(format!("the variable `{name}` is not set; {hint} it with `export {name}=...` or in `.env`"))
        };
        unset.map(fault).collect()
    }

    /// Every goal that is not left to the attacker model.
    fn fixed_goals(&self) -> impl Iterator<Item = Result<Goal>> {
        let given = (0..self.plan.sources.len() as u32).flat_map(|source| self.plan.given_goals(source));
        given.map(Ok).chain(self.uploads())
    }

    /// The goals of the plan's `Uploaded` sources, read as they are asked for.
    pub fn uploads(&self) -> impl Iterator<Item = Result<Goal>> + Send + 'static {
        let (plan, lists, cases) = (self.plan.clone(), self.lists.clone(), self.cases.clone());
        let (sender, receiver) = mpsc::sync_channel(64);
        // The readers push their rows, so a thread turns them into an iterator. It ends when that is dropped.
        std::thread::spawn(move || {
            let mut send = |goal| sender.send(Ok(goal)).map_err(|_| anyhow!("the upload was given up"));
            let sent = match cases {
                Some(cases) => cases.stream(&plan, &mut send),
                None => (0..).zip(&lists).try_for_each(|(index, list)| stream_list(&plan, index, list, &mut send)),
            };
            if let Err(error) = sent {
                sender.send(Err(error)).ok();
            }
        });
        receiver.into_iter().chain(self.baseline_goals.clone().into_iter().map(Ok))
    }
}

/// The sources that take the goals of the upload with this key: one for each context.
fn sources_of(plan: &Plan, key: u32) -> Vec<u32> {
    let sources = (0..).zip(&plan.sources);
    sources
        .filter(|(_, source)| source.upload.as_ref().is_some_and(|upload| upload.key == key))
        .map(|(index, _)| index)
        .collect()
}

fn stream_list(plan: &Plan, index: u32, list: &List, send: &mut dyn FnMut(Goal) -> Result<()>) -> Result<()> {
    let mut kinds = [false, true].map(|sequence| (sources_of(plan, list::upload_key(index, sequence)), 0));
    list.stream(&mut |messages| {
        let (sources, position) = &mut kinds[usize::from(messages.len() > 1)];
        let probe = Probe::verbatim(messages);
        sources.iter().try_for_each(|source| send(plan.goal_from(*source, *position, &probe)))?;
        *position += 1;
        Ok(())
    })
}
