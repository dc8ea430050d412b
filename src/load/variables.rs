//! The variables that a config can read: its own `env`, then the environment's, then those of a `.env` beside it.

use super::text;
use redfarm_common::config::{Fault, Place};
use regex::Regex;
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
                    Some(value) if value.is_empty() => drop(unset.insert(name)),
                    Some(value) => return Ok(Some(Found { name: name.clone(), value, source })),
                    None => {}
                }
            }
        }
        Ok(None)
    }

    pub fn get(&self, name: &str, place: &Place) -> Result<Option<Found>, Fault> {
        self.first(&[name.into()], &Values::new(), place)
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
