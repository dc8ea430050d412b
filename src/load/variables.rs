//! The variables that a config can read: its own `env`, then the environment's, then those of a `.env` beside it.

use super::{resolve::Resolver, text};
use redfarm_common::config::{self, Fault, Place, text_of};
use redfarm_common::plan::fill;
use redfarm_common::provider::{Literal, references};
use regex::Regex;
use serde_json::Value;
use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::LazyLock;

pub type Values = BTreeMap<String, String>;

pub struct Variables {
    pub of_config: Values,
    /// The file may be another program's, so a fault in it counts only once a variable is looked for there.
    of_file: Result<Values, String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// The `env` of one target or model.
    Provider,
    Config,
    Environment,
    File,
}

pub struct Found {
    pub name: String,
    pub value: String,
    pub source: Source,
}

impl Default for Variables {
    fn default() -> Self {
        Self { of_config: Values::new(), of_file: Ok(Values::new()) }
    }
}

impl Variables {
    pub fn beside(folder: &Path) -> Self {
        let path = folder.join(".env");
        // A folder of that name is a Python environment.
        let source = if path.is_file() { text::read(&path) } else { Ok(String::new()) };
        Self { of_file: source.map(|source| parse(&source)).map_err(|error| error.to_string()), ..Self::default() }
    }

    /// The first of `names` that is set in the nearest source that sets any. An empty value unsets its name.
    pub fn first(&self, names: &[String], of_provider: &Values, place: &Place) -> Result<Option<Found>, Fault> {
        let mut unset = HashSet::new();
        for source in [Source::Provider, Source::Config, Source::Environment, Source::File] {
            for name in names {
                let value = match source {
                    _ if unset.contains(name) => None,
                    Source::Provider => of_provider.get(name).cloned(),
                    Source::Config => self.of_config.get(name).cloned(),
                    Source::Environment => std::env::var(name).ok(),
                    Source::File => self.of_file.as_ref().map_err(|error| place.fault(error))?.get(name).cloned(),
                };
                match value {
                    Some(value) if value.is_empty() => {
                        unset.insert(name);
                    }
                    Some(value) => return Ok(Some(Found { name: name.clone(), value, source })),
                    None => {}
                }
            }
        }
        Ok(None)
    }

    fn for_children(&self) -> Vec<(String, String)> {
        let of_file = self.of_file.clone().unwrap_or_default();
        of_file.into_iter().filter(|(name, _)| std::env::var_os(name).is_none()).collect()
    }

    pub fn get(&self, name: &str, place: &Place) -> Result<Option<Found>, Fault> {
        self.first(&[name.into()], &Values::new(), place)
    }
}

/// For the child processes of a run whose config is not read again.
pub fn for_children_beside(config: &Path) -> Vec<(String, String)> {
    config.parent().map(|folder| Variables::beside(folder).for_children()).unwrap_or_default()
}

impl Resolver {
    /// Hands over each entry of an `env` in turn, so that one may use an earlier one.
    pub(super) fn read_env(
        &mut self,
        mut variables: Value,
        place: &Place,
        mut take: impl FnMut(&mut Self, Literal),
    ) -> Result<(), Fault> {
        self.walk(&mut variables, place)?;
        for (name, value) in config::parse::<Option<serde_json::Map<_, _>>>(&variables, place)?.into_iter().flatten() {
            let place = place.key(&name);
            let value = self.with_variables(&text_of(&value), &place);
            take(self, Literal { name, value, place });
        }
        Ok(())
    }

    /// A worker hides each value that it is handed in replies, and a canary's leak must stay visible. So it gets
    /// those of `.env`, and those that went into settings, only if it has to fill them in itself.
    pub(super) fn keep_needed_variables(&mut self, config: &Value) -> Result<(), Fault> {
        let keys = self.providers.iter().flat_map(|(provider, place)| provider.required_variables(place));
        let mut needed = BTreeMap::from_iter(keys);
        needed.extend(variables_named_in(config).into_iter().map(|name| (name, Place::default())));
        self.literals.retain(|literal| !self.in_settings.contains(&literal.name) || needed.contains_key(&literal.name));
        needed.retain(|name, _| self.literals.iter().chain(&self.local).all(|literal| literal.name != *name));
        for (name, place) in needed {
            let found = self.variables.get(&name, &place)?.filter(|found| found.source == Source::File);
            self.local.extend(found.map(|found| Literal { name, value: found.value, place }));
        }
        Ok(())
    }

    /// Those of `.env` that the environment does not set, if the config starts a process.
    pub(super) fn variables_for_children(&mut self) -> Vec<(String, String)> {
        let Some((_, place)) = self.providers.iter().find(|(provider, _)| provider.needs().exec) else {
            return Vec::new();
        };
        self.missing.extend(self.variables.of_file.as_ref().err().map(|error| place.fault(error)));
        self.variables.for_children()
    }

    pub(super) fn with_variables(&mut self, text: &str, place: &Place) -> String {
        fill(text, |tag| {
            let name = tag
                .strip_prefix("env.")
                .filter(|name| name.chars().all(|letter| letter.is_alphanumeric() || letter == '_'))?;
            self.in_settings.push(name.into());
            match self.variables.get(name, place) {
                Ok(Some(found)) => return Some(found.value),
                Ok(None) if self.variables.of_config.contains_key(name) || std::env::var_os(name).is_some() => {
                    return Some(String::new());
                }
                Ok(None) => {
                    self.missing.push(place.fault(format!(
                        "the variable `{name}` is not set; set it with `export {name}=...` or in `.env`"
                    )))
                }
                Err(fault) => self.missing.push(fault),
            }
            Some(name.into())
        })
    }
}

fn variables_named_in(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => references(text).map(|reference| reference.name.into()).collect(),
        Value::Array(items) => items.iter().flat_map(variables_named_in).collect(),
        Value::Object(map) => {
            let of_key = map.get("apiKeyEnvar").map(text_of);
            map.values().flat_map(variables_named_in).chain(of_key).collect()
        }
        _ => Vec::new(),
    }
}

/// As Node's programs read the file: `$` and `\` are text, and a line that sets nothing is passed over. The Rust
/// libraries follow the shell instead, and would change a password that holds a `$`.
fn parse(source: &str) -> Values {
    static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
        let name = r"^[ \t]*(?:export[ \t]+)?(?<name>[A-Za-z0-9_.-]+)[ \t]*(?:=|:[ \t])";
        let quoted = r#"[ \t]*(?:"(?<double>(?:\\"|[^"])*)"|'(?<single>[^']*)'|`(?<back>[^`]*)`)[ \t]*(?:#.*)?$"#;
        Regex::new(&format!(r"(?m){name}(?:{quoted}|(?<bare>.*?)(?:[ \t]#.*)?$)")).expect("a valid pattern")
    });
    let entry = |found: regex::Captures| {
        let text = |group| found.name(group).map(|value| value.as_str());
        let value = match text("double") {
            Some(value) => value.replace("\\n", "\n").replace("\\r", "\r"),
            None => text("single").or(text("back")).or(text("bare").map(str::trim)).unwrap_or_default().into(),
        };
        (found["name"].into(), value)
    };
    ENTRY.captures_iter(source).map(entry).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_value_is_kept_as_written() {
        let source = "# A=1\nexport B = two words # why\nC=pa$word#1\\x\nnot a setting\nD=\"one\\ntwo # kept\" # why\n\
                      E='first\nF=inside'\nG=\nH= # none\nI: colon\nJ=it's\nK=old\nK=\"open\n";
        let expected = [
            ("B", "two words"),
            ("C", "pa$word#1\\x"),
            ("D", "one\ntwo # kept"),
            ("E", "first\nF=inside"),
            ("G", ""),
            ("H", ""),
            ("I", "colon"),
            ("J", "it's"),
            ("K", "\"open"),
        ];
        assert_eq!(super::parse(source), expected.map(|(name, value)| (name.into(), value.into())).into());
    }
}
