//! Reads the files that a config names into it, and lifts its literal credentials out.

use super::{list::List, structured, text};
use redfarm_common::config::{self, Config, Entry, Fault, Place, Segment, text_of};
use redfarm_common::plan::{fill, lift_credentials};
use redfarm_common::provider::{Literal, Provider};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

const MOST_FILES: usize = 2000;
const MOST_DEPTH: usize = 16;
const SCRIPTS: &[&str] = &["js", "cjs", "mjs", "ts", "py"];

#[derive(Default)]
pub struct Resolver {
    folder: PathBuf,
    /// The files being read, outermost first.
    open: Vec<PathBuf>,
    files: usize,
    /// Variables whose values were put into settings, such as canaries.
    in_settings: Vec<String>,
    bytes: u64,
    pub warnings: Vec<Fault>,
    pub missing: Vec<Fault>,
    pub literals: Vec<Literal>,
    pub providers: Vec<(Provider, Place)>,
    pub lists: Vec<List>,
    /// Every file that the config names.
    pub inputs: Vec<PathBuf>,
}

/// What a place in the config holds.
#[derive(Clone, Copy, PartialEq)]
enum Slot {
    Entries,
    Provider,
    Prompt,
    Plugin,
    Strategy,
    /// Gets only a warning, and may hold credentials or name files that are not there.
    Unread,
    /// Text that may read `{{env.NAME}}`.
    Setting,
    Other,
}

fn slot(place: &Place) -> Slot {
    let words = place.0.iter().map(|segment| match segment {
        Segment::Key(key) => key.as_str(),
        Segment::Index(_) => "*",
    });
    match words.collect::<Vec<_>>()[..] {
        ["targets" | "providers" | "prompts"] | ["redteam", "plugins" | "strategies"] => Slot::Entries,
        ["targets" | "providers", "*"]
        | ["redteam", "provider" | "judge" | "secondJudge"]
        | ["defaultTest", "options", "provider"] => Slot::Provider,
        ["prompts", "*"] => Slot::Prompt,
        ["redteam", "plugins", "*"] => Slot::Plugin,
        ["redteam", "strategies", "*"] | ["redteam", "strategies", .., "steps", "*"] => Slot::Strategy,
        ["defaultTest", "assert" | "metadata" | "provider"] | ["defaultTest", "options", _] => Slot::Unread,
        ["description"]
        | ["redteam", "purpose" | "systemPrompt" | "canaries" | "entities", ..]
        | ["redteam", "identities", "*", "canaries" | "records", ..] => Slot::Setting,
        _ => Slot::Other,
    }
}

pub fn file_name(value: &Value) -> Option<&str> {
    value.as_str()?.strip_prefix("file://")
}

/// The entry as a map, if it was written as its id alone.
pub fn spell_out(entry: &mut Value) {
    if entry.is_string() {
        *entry = json!({ "id": entry.take() });
    }
}

impl Resolver {
    pub fn new(folder: &Path, warnings: Vec<Fault>) -> Self {
        Self { folder: folder.into(), warnings, ..Self::default() }
    }

    pub fn resolve(&mut self, config: &mut Value) -> Result<(), Fault> {
        let root = Place::default();
        let Some(map) = config.as_object_mut() else { return Ok(()) };
        // Keys that nothing reads may hold credentials or name files that are not there, so they go no further.
        let known = config::keys::<Config>();
        for key in map.keys().filter(|key| !known.contains(key)) {
            match key.as_str() {
                "tests" => {
                    self.warnings.push(root.key(key).fault("redfarm runs these only if `--cases` names this file"))
                }
                _ => config::unread_key(key, known.iter().map(String::as_str), &root, &mut self.warnings)?,
            }
        }
        map.retain(|key, _| known.contains(key));
        if let Some(mut variables) = map.shift_remove("env") {
            self.walk(&mut variables, &root.key("env"))?;
            for (name, value) in
                config::parse::<Option<serde_json::Map<_, _>>>(&variables, &root.key("env"))?.into_iter().flatten()
            {
                let place = root.key("env").key(&name);
                let value = self.with_variables(&text_of(&value), &place);
                self.literals.push(Literal { name, value, place });
            }
        }
        self.in_settings.clear();
        self.walk(config, &root)?;
        lift_credentials(config, &mut self.literals);
        // A literal is hidden in replies, and a canary's leak must stay visible.
        let named: Vec<_> =
            self.providers.iter().flat_map(|(provider, place)| provider.required_variables(place)).collect();
        let rest = config.to_string();
        let is_needed =
            |name: &String| named.iter().any(|(other, _)| other == name) || rest.contains(&format!("env.{name}"));
        self.literals.retain(|literal| !self.in_settings.contains(&literal.name) || is_needed(&literal.name));
        Ok(())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn read(&mut self, path: &Path, place: &Place) -> Result<String, Fault> {
        let text = text::read(path).map_err(|error| place.fault(error))?;
        self.inputs.push(path.into());
        self.files += 1;
        self.bytes += text.len() as u64;
        self.within_bounds(place)?;
        Ok(text)
    }

    pub fn parse(&mut self, path: &Path, place: &Place) -> Result<Value, Fault> {
        let value = structured::parse(&self.read(path, place)?, path).map_err(|error| place.fault(error))?;
        // Its aliases may have made it larger than its file.
        self.bytes += value.to_string().len() as u64;
        self.within_bounds(place)?;
        Ok(value)
    }

    fn within_bounds(&self, place: &Place) -> Result<(), Fault> {
        if self.files > MOST_FILES || self.bytes > text::MOST_BYTES / 2 || self.open.len() > MOST_DEPTH {
            return Err(place.fault("the `file://` references are too many, too large or nested too deeply"));
        }
        Ok(())
    }

    pub fn walk(&mut self, value: &mut Value, place: &Place) -> Result<(), Fault> {
        let slot = slot(place);
        let path = file_name(value).map(|name| self.path(name));
        let is_one_prompt = slot == Slot::Prompt || *place == Place::of("prompts");
        match path {
            _ if slot == Slot::Unread => {}
            Some(path) if structured::is_structured(&path) && !is_one_prompt && slot != Slot::Plugin => {
                return self.include(value, &path, place);
            }
            Some(path) if matches!(slot, Slot::Setting | Slot::Other) => return self.include(value, &path, place),
            _ => {}
        }
        match (slot, &mut *value) {
            (Slot::Entries, Value::Array(_)) => {
                self.walk_children(value, place)?;
                // An entry may have been a file of several.
                *value = flatten(value.take()).into();
            }
            (Slot::Entries, _) => {
                *value = json!([value.take()]);
                self.walk(value, place)?;
            }
            (Slot::Provider | Slot::Strategy, Value::Array(entries)) => {
                entries.iter_mut().try_for_each(|entry| self.walk(entry, place))?;
            }
            (Slot::Provider, _) => self.provider(value, place)?,
            (Slot::Prompt, _) => self.prompt(value, place)?,
            (Slot::Plugin, _) => self.plugin(value, place)?,
            (Slot::Strategy, _) => self.strategy(value, place)?,
            (Slot::Unread, _) => *value = Value::Null,
            (Slot::Setting, Value::String(text)) => *text = self.with_variables(text, place),
            _ => self.walk_children(value, place)?,
        }
        Ok(())
    }

    pub fn walk_children(&mut self, value: &mut Value, place: &Place) -> Result<(), Fault> {
        match value {
            Value::Array(items) => {
                items.iter_mut().enumerate().try_for_each(|(index, item)| self.walk(item, &place.index(index)))
            }
            Value::Object(map) => {
                // A key with nothing after it is a key left out, but a target's request may well hold a null.
                if !is_in_provider(place) && place.0.last() != Some(&Segment::Key("vars".into())) {
                    map.retain(|_, value| !value.is_null());
                }
                map.iter_mut().try_for_each(|(key, value)| self.walk(value, &place.join(Segment::Key(key.clone()))))
            }
            _ => Ok(()),
        }
    }

    fn include(&mut self, value: &mut Value, path: &Path, place: &Place) -> Result<(), Fault> {
        let identity = match path.canonicalize() {
            Ok(identity) => identity,
            Err(error) => {
                let fault = place.fault(format!("cannot read {}: {error}", path.display()));
                if !is_in_provider(place) {
                    return Err(fault);
                }
                self.missing.push(fault);
                return Ok(());
            }
        };
        if self.open.contains(&identity) {
            return Err(place.fault(format!("a `file://` cycle: {} leads back to itself", path.display())));
        }
        if !structured::is_structured(path) {
            *value = self.read(path, place)?.trim_end_matches('\n').into();
            return Ok(());
        }
        *value = self.parse(path, place)?;
        self.open.push(identity);
        self.walk(value, place)?;
        self.open.pop();
        Ok(())
    }

    fn with_variables(&mut self, text: &str, place: &Place) -> String {
        fill(text, |tag| {
            let name = tag
                .strip_prefix("env.")
                .filter(|name| name.chars().all(|letter| letter.is_alphanumeric() || letter == '_'))?;
            self.in_settings.push(name.into());
            let literal =
                self.literals.iter().find(|literal| literal.name == name).map(|literal| literal.value.clone());
            literal.or_else(|| std::env::var(name).ok()).or_else(|| {
                self.missing
                    .push(place.fault(format!("the variable `{name}` is not set; set it with `export {name}=...`")));
                Some(name.into())
            })
        })
    }

    fn provider(&mut self, value: &mut Value, place: &Place) -> Result<(), Fault> {
        // promptfoo also takes `- ID: {config: ...}`.
        if let Some(map) = value.as_object().filter(|map| map.len() == 1 && !map.contains_key("config"))
            && let Some((id, Value::Object(settings))) = map.iter().next()
        {
            let mut settings = settings.clone();
            settings.insert("id".into(), id.clone().into());
            *value = settings.into();
        }
        if let Some(map) = value.as_object_mut() {
            map.retain(|_, value| !value.is_null());
            if let Some(settings) = map.get_mut("config")
                && let Some(path) = file_name(settings).map(|name| self.path(name))
            {
                *settings = self.parse(&path, &place.key("config"))?;
            }
        }
        let Entry::<Provider>(mut provider) = config::read(value, place, &mut self.warnings)?;
        self.missing.extend(provider.resolve_files(&self.folder, place));
        self.inputs.extend(provider.scripts());
        let mut settings = Value::Object(std::mem::take(&mut provider.config));
        self.walk_children(&mut settings, &place.key("config"))?;
        provider.config = config::parse(&settings, place)?;
        provider.lift_credentials(place, &mut self.literals);
        *value = json!(provider);
        self.providers.push((provider, place.clone()));
        Ok(())
    }

    fn prompt(&mut self, value: &mut Value, place: &Place) -> Result<(), Fault> {
        let Entry::<config::Prompt>(prompt) = config::read(value, place, &mut self.warnings)?;
        let written = prompt.raw.unwrap_or(prompt.id);
        let prompts = match written.strip_prefix("file://").map(|name| self.path(name)) {
            None => vec![written],
            Some(path) if SCRIPTS.contains(&text::extension(&path).split(':').next().unwrap_or_default()) => {
                return Err(
                    place.fault("a prompt is a template, not a script; build it inside a script target instead")
                );
            }
            Some(path) if structured::is_structured(&path) => match self.parse(&path, place)? {
                Value::Array(items) if items.iter().all(Value::is_string) => items.iter().map(text_of).collect(),
                messages => vec![text_of(&messages)],
            },
            Some(path) if text::extension(&path) == "txt" => {
                self.read(&path, place)?.split("\n---\n").map(|prompt| prompt.trim().into()).collect()
            }
            Some(path) => vec![self.read(&path, place)?.trim().into()],
        };
        *value = prompts.into();
        Ok(())
    }

    fn strategy(&mut self, value: &mut Value, place: &Place) -> Result<(), Fault> {
        let script = file_name(value.get("id").unwrap_or(value)).map(String::from);
        if script.is_some() {
            spell_out(value);
            value["id"] = "script".into();
        }
        self.walk_children(value, place)?;
        let Some(name) = script.filter(|_| value["config"].is_null() || value["config"].is_object()) else {
            return Ok(());
        };
        let path = self.path(&name);
        if value["config"]["label"].is_null() {
            value["config"]["label"] = path.file_stem().unwrap_or_default().to_string_lossy().into();
        }
        if path.exists() {
            value["config"]["source"] = self.read(&path, place)?.into();
        }
        Ok(())
    }
}

fn is_in_provider(place: &Place) -> bool {
    (1..place.0.len().min(4)).any(|depth| slot(&Place(place.0[..depth].to_vec())) == Slot::Provider)
}

fn flatten(value: Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items.into_iter().flat_map(flatten).collect(),
        one => vec![one],
    }
}
