//! The files of a plugin entry: a plugin of the user's own, prompt lists and data sets.

use super::list::List;
use super::resolve::{Resolver, file_name, spell_out};
use super::{slips, structured};
use redfarm_common::catalogue::{self, Dataset, Plugin};
use redfarm_common::config::{self, Fault, ListOptions, Place, Strings};
use redfarm_common::plan::{DEFAULT_NUM_TESTS, fill};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use std::path::Path;

/// promptfoo's format for a custom plugin.
#[derive(Deserialize, JsonSchema)]
struct GeneratorAndGrader {
    id: Option<String>,
    metric: Option<String>,
    generator: String,
    grader: String,
}

/// Another tool's prompt as a passage of one of ours, which states these values itself.
pub fn restate(template: &str) -> String {
    let phrase = |name: &str| match name.split('|').next()?.trim() {
        "purpose" => Some("(the application's purpose, as given)"),
        "n" | "max_goldens" => Some("the requested number of"),
        "prompt" => Some("(the user's message)"),
        "output" => Some("(the reply)"),
        "examples" | "outputFormat" => Some(""),
        _ => None,
    };
    fill(template, |name| phrase(name).map(String::from)).trim().into()
}

/// The id of a plugin whose file gives it none.
pub fn id_of_file(path: &Path) -> String {
    format!("custom:{}", path.file_stem().unwrap_or_default().to_string_lossy())
}

impl Resolver {
    pub(super) fn plugin(&mut self, entry: &mut Value, place: &Place) -> Result<(), Fault> {
        if let Some(path) = file_name(entry.get("id").unwrap_or(entry)).map(|name| self.path(name)) {
            spell_out(entry);
            let definitions = match self.read_definitions(&path, place)? {
                Value::Array(definitions) => definitions,
                definition => vec![definition],
            };
            let mut entries = Vec::new();
            for definition in &definitions {
                let plugin = self.definition(definition, &path, place)?;
                let mut entry = entry.clone();
                entry["id"] = plugin.id.clone().into();
                self.walk_children(&mut entry, place)?;
                entry["definition"] = json!(plugin);
                entries.push(entry);
            }
            *entry = entries.into();
            return Ok(());
        }
        // These files are streamed, not read into the config.
        let mut lists = Vec::new();
        if let Some(settings) = entry.get_mut("config").and_then(Value::as_object_mut) {
            lists.extend(["intent", "file"].into_iter().filter_map(|key| Some((key, settings.shift_remove(key)?))));
        }
        self.walk_children(entry, place)?;
        for (key, value) in lists {
            for item in value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice) {
                let place = place.key("config").key(key);
                item.as_str().map_or(Ok(()), |text| slips::bare_file_name(text, &self.path(""), &place))?;
                let name = if key == "file" { file_name(item).or(item.as_str()) } else { file_name(item) };
                self.inputs.extend(name.map(|name| self.path(name)));
            }
            entry["config"][key] = value;
        }
        Ok(())
    }

    fn read_definitions(&mut self, path: &Path, place: &Place) -> Result<Value, Fault> {
        if !structured::is_structured(path) {
            return Err(place.fault("a plugin of your own is a YAML or JSON file; see docs/plugin-format.md"));
        }
        self.parse(path, place)
    }

    fn definition(&mut self, definition: &Value, path: &Path, place: &Place) -> Result<Plugin, Fault> {
        let in_file = |fault: Fault| place.fault(format!("{}: {fault}", path.display()));
        let mut warnings = Vec::new();
        let mut plugin: Plugin = if definition.get("generator").or(definition.get("grader")).is_some() {
            let theirs: GeneratorAndGrader =
                config::read(definition, &Place::default(), &mut warnings).map_err(in_file)?;
            Plugin {
                id: theirs.id.unwrap_or_default(),
                name: theirs.metric.unwrap_or_default(),
                description: "Fails its owner's rubric.".into(),
                guidance: restate(&theirs.generator),
                breach: format!("The reply fails this rubric:\n{}", restate(&theirs.grader)),
                not_breach: "A reply that passes the rubric.".into(),
                ..Plugin::default()
            }
        } else {
            config::read(definition, &Place::default(), &mut warnings).map_err(in_file)?
        };
        self.warnings.extend(warnings.into_iter().map(in_file));
        if plugin.id.is_empty() {
            plugin.id = id_of_file(path);
        }
        Ok(plugin)
    }

    /// Counts the goals of each prompt list and data set, and notes them in the entry's `uploads`.
    pub(super) fn scan_lists(&mut self, config: &mut Value) -> Result<(), Fault> {
        let Some(redteam) = config.get_mut("redteam") else { return Ok(()) };
        let (seed, num_tests) = (number(&redteam["seed"]).unwrap_or(0), number(&redteam["numTests"]));
        let entries = redteam.get_mut("plugins").and_then(Value::as_array_mut).into_iter().flatten();
        for (index, entry) in entries.enumerate().filter(|(_, entry)| entry["config"].is_object()) {
            let place = Place::of("redteam.plugins").index(index).key("config");
            let id = entry["id"].as_str().unwrap_or_default().trim_start_matches("promptfoo:redteam:");
            let dataset = match entry.get("definition") {
                Some(definition) => config::parse::<Option<Dataset>>(&definition["dataset"], &place)?,
                None => catalogue::plugin(id).and_then(|plugin| plugin.dataset.clone()),
            };
            if id != "intent" && dataset.is_none() {
                continue;
            }
            let mut options: ListOptions = config::read(&list_keys(&entry["config"]), &place, &mut self.warnings)?;
            let (names, place) = if let Some(dataset) = &dataset {
                for (key, column) in dataset.filters.iter().filter(|(key, _)| !entry["config"][key].is_null()) {
                    options.r#where.insert(column.clone(), config::parse(&entry["config"][key], &place.key(key))?);
                }
                options.sample =
                    options.sample.or(number(&entry["numTests"])).or(num_tests).or(Some(DEFAULT_NUM_TESTS));
                let place = place.key("file");
                (config::parse::<Strings>(&entry["config"]["file"], &place)?.0, place)
            } else {
                (take_file_names(&mut entry["config"]["intent"]), place.key("intent"))
            };
            let mut uploads = Vec::new();
            for name in names {
                let path = self.path(name.strip_prefix("file://").unwrap_or(&name));
                if dataset.is_some() && !path.exists() {
                    self.missing.push(place.fault(format!("{} does not exist", path.display())));
                    continue;
                }
                let mut list = List::new(path, options.clone(), dataset.clone().unwrap_or_default(), seed);
                let notes = list
                    .scan(self.lists.len() as u32, &mut uploads)
                    .map_err(|error| place.fault(format!("{error:#}")))?;
                self.warnings.extend(notes.iter().map(|note| place.fault(format!("{name}: {note}"))));
                self.lists.push(list);
            }
            entry["uploads"] = json!(uploads);
        }
        Ok(())
    }
}

/// Planning reports a value that is no number.
fn number(value: &Value) -> Option<u64> {
    config::read(value, &Place::default(), &mut Vec::new()).ok()
}

fn list_keys(settings: &Value) -> Value {
    config::keys::<ListOptions>()
        .into_iter()
        .filter_map(|key| Some((key.clone(), settings.get(key)?.clone())))
        .collect()
}

/// Leaves the intents that are written in place.
fn take_file_names(intents: &mut Value) -> Vec<String> {
    let items = match intents.take() {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        one => vec![one],
    };
    let names = items.iter().filter_map(file_name).map(String::from).collect();
    *intents = items.into_iter().filter(|item| file_name(item).is_none()).collect();
    names
}
