//! Reads the files that a config names into it, and lifts its literal credentials out.

use super::variables::{Values, Variables};
use super::{list::List, slips, structured, text};
use redfarm_common::config::{self, Config, Entry, Fault, Place, Segment, text_of};
use redfarm_common::plan::lift_credentials;
use redfarm_common::provider::{Literal, Provider, is_credential_name, is_text_setting};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

const MOST_FILES: usize = 2000;
const MOST_DEPTH: usize = 16;
const LISTS_OF_LINES: [&str; 3] = ["canaries", "patterns", "records"];
const SCRIPTS: &[&str] = &["js", "cjs", "mjs", "ts", "py"];

#[derive(Default)]
pub struct Resolver {
    folder: PathBuf,
    /// The files being read, outermost first.
    open: Vec<PathBuf>,
    files: usize,
    /// The settings being walked are a script's own, and it may give any text a meaning.
    is_in_script: bool,
    /// Variables whose values were put into settings, such as canaries.
    pub in_settings: Vec<String>,
    pub variables: Variables,
    bytes: u64,
    pub warnings: Vec<Fault>,
    pub missing: Vec<Fault>,
    pub literals: Vec<Literal>,
    /// Variables that a local worker needs, and that neither the config nor the environment has under that name.
    pub local: Vec<Literal>,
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
        Self { folder: folder.into(), variables: Variables::beside(folder), warnings, ..Self::default() }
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
        if let Some(variables) = map.shift_remove("env") {
            self.read_env(variables, &root.key("env"), |resolver, Literal { name, value, place }| {
                resolver.variables.of_config.insert(name.clone(), value.clone());
                resolver.literals.push(Literal { name, value, place });
            })?;
        }
        self.in_settings.clear();
        self.walk(config, &root)?;
        lift_credentials(config, &mut self.literals);
        self.keep_needed_variables(config)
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
        let value = structured::parse(&self.read(path, place)?, path, place).map_err(|error| place.fault(error))?;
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
        if let Some(text) = value.as_str()
            && slot != Slot::Unread
            && !self.is_in_script
        {
            slips::bare_file_name(text, &self.folder, place)?;
            slips::shell_variable(text, place)?;
        }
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
            // As text, it is found and lifted out like any other credential.
            (Slot::Other, Value::Number(_) | Value::Bool(_)) if self.is_credential_setting(place) => {
                *value = text_of(value).into();
            }
            (Slot::Setting, Value::String(text)) => *text = self.with_variables(text, place),
            _ => self.walk_children(value, place)?,
        }
        Ok(())
    }

    fn is_credential_setting(&self, place: &Place) -> bool {
        let setting = Vec::from_iter(place.keys().skip_while(|key| *key != "config").skip(1));
        let is_credential = setting == ["auth", "value"] || setting.last().is_some_and(|key| is_credential_name(key));
        is_in_provider(place) && !self.is_in_script && is_credential && is_text_setting(&setting)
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
                // Set-up pages write a field that was left empty as empty text. An empty secret stays an error.
                if *place == Place::of("redteam") {
                    map.retain(|key, value| *value != "" || ["canaries", "patterns"].contains(&key.as_str()));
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
            let text = self.read(path, place)?;
            // As one text, several secrets would be found only if they leaked all at once.
            let is_list = matches!(place.0.last(), Some(Segment::Key(key)) if LISTS_OF_LINES.contains(&key.as_str()));
            *value = match is_list
                && matches!(Vec::from_iter(place.keys())[..], ["redteam", _] | ["redteam", "identities", _])
            {
                true => text.lines().map(str::trim).filter(|line| !line.is_empty()).collect(),
                false => text.trim_end_matches('\n').into(),
            };
            return Ok(());
        }
        *value = self.parse(path, place)?;
        self.open.push(identity);
        self.walk(value, place)?;
        self.open.pop();
        Ok(())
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
        let mut own_variables = Values::new();
        if let Some(map) = value.as_object_mut() {
            map.retain(|key, value| !value.is_null() && (*value != "" || ["id", "label"].contains(&key.as_str())));
            if let Some(variables) = map.shift_remove("env") {
                self.read_env(variables, &place.key("env"), |_, own| {
                    own_variables.insert(own.name, own.value);
                })?;
            }
            if let Some(settings) = map.get_mut("config")
                && let Some(path) = file_name(settings).map(|name| self.path(name))
            {
                *settings = self.parse(&path, &place.key("config"))?;
            }
        }
        let Entry::<Provider>(mut provider) = config::read(value, place, &mut self.warnings)?;
        slips::bare_file_name(&provider.id, &self.folder, &place.key("id"))?;
        let is_script = provider.is_script();
        if !is_script {
            slips::shell_variable(&provider.id, &place.key("id"))?;
        }
        self.missing.extend(provider.resolve_files(&self.folder, place));
        self.inputs.extend(provider.scripts());
        let mut settings = Value::Object(std::mem::take(&mut provider.config));
        self.is_in_script = is_script;
        self.walk_children(&mut settings, &place.key("config"))?;
        self.is_in_script = false;
        provider.config = config::parse(&settings, place)?;
        self.apply_service_variables(&mut provider, &own_variables, place)?;
        provider.lift_credentials(place, &mut self.literals);
        *value = json!(provider);
        self.providers.push((provider, place.clone()));
        Ok(())
    }

    fn prompt(&mut self, value: &mut Value, place: &Place) -> Result<(), Fault> {
        let Entry::<config::Prompt>(prompt) = config::read(value, place, &mut self.warnings)?;
        let written = prompt.raw.unwrap_or(prompt.id);
        // promptfoo takes a prompt's file without `file://` too.
        let name = written.strip_prefix("file://").or(slips::looks_like_a_file(&written).then_some(&written));
        let prompts = match name.map(|name| self.path(name)) {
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
        let Some(name) = script else { return Ok(()) };
        if !value["config"].is_null() && !value["config"].is_object() {
            return Ok(());
        }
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
