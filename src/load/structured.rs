//! YAML and JSON: whole, or a list's items one by one.

use super::{json, syntax, text, yaml};
use anyhow::{Result, anyhow};
use redfarm_common::config::Place;
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value, value::RawValue};
use std::cell::LazyCell;
use std::io::{BufRead, BufReader};
use std::{fmt, path::Path};

pub fn is_structured(path: &Path) -> bool {
    matches!(&*text::extension(path), "yaml" | "yml" | "json")
}

/// `place` is where the value will stand in the config.
pub fn parse(source: &str, path: &Path, place: &Place) -> Result<Value> {
    if text::extension(path) == "json" {
        return json::parse(source, place).map_err(|error| {
            anyhow!("{}:{}: {error}{}", path.display(), error.line(), syntax::json_advice(source.lines(), error.line()))
        });
    }
    let node: yaml::Node = serde_saphyr::from_str_with_options(source, yaml::options()).map_err(|error| {
        let line = line_of(&error);
        anyhow!("{}:{line}: {error}{}", path.display(), syntax::yaml_advice(source.lines(), line))
    })?;
    let spellings = yaml::spellings(source.chars());
    Ok(node.into_value(&mut place.clone(), &|offset| spellings.get(&offset).cloned()))
}

fn line_of(error: &serde_saphyr::Error) -> usize {
    error.location().map_or(1, |location| location.line().max(1) as usize)
}

/// Hands over each item of the file's list, which is the whole file or stands under one of `keys`.
/// Returns the rest of the file, and whether there was such a list.
pub fn stream(
    path: &Path,
    encoding: Option<&str>,
    keys: &[&str],
    take: &mut dyn FnMut(Value) -> Result<()>,
) -> Result<(Map<String, Value>, bool)> {
    let reader = BufReader::new(text::open(path, encoding)?);
    // Each with its end, as far as the file can be read.
    let lines = || {
        let file = text::open(path, encoding).map(BufReader::new);
        let lines = file.into_iter().flat_map(|file| file.split(b'\n').map_while(Result::ok));
        lines.map(|line| String::from_utf8_lossy(&line).into_owned() + "\n")
    };
    let spellings = LazyCell::new(|| yaml::spellings(lines().flat_map(|line| Vec::from_iter(line.chars()))));
    let spelling = |offset| spellings.get(&offset).cloned();
    let format = if text::extension(path) == "json" { Format::Json } else { Format::Yaml(&spelling) };
    let mut items = Items { format, keys, take, rest: Map::new(), found: false, failure: None };
    let read = if let Format::Json = format {
        let mut deserializer = serde_json::Deserializer::from_reader(reader);
        let read = (&mut items).deserialize(&mut deserializer).and_then(|()| deserializer.end());
        read.map_err(|error| anyhow!("{error}{}", syntax::json_advice(lines(), error.line())))
    } else {
        // The bounds grow with the file, so that they stop aliases and not a long list.
        let bytes = usize::try_from(path.metadata()?.len())?.saturating_mul(2);
        let mut options = yaml::options();
        if let Some(budget) = &mut options.budget {
            budget.max_reader_input_bytes = None;
            for bound in [
                &mut budget.max_events,
                &mut budget.max_nodes,
                &mut budget.max_aliases,
                &mut budget.max_total_scalar_bytes,
            ] {
                *bound = bound.saturating_add(bytes);
            }
        }
        options.alias_limits.max_total_replayed_events += bytes / 8;
        serde_saphyr::with_deserializer_from_reader_with_options(reader, options, |yaml| (&mut items).deserialize(yaml))
            .map_err(|error| anyhow!("{error}{}", syntax::yaml_advice(lines(), line_of(&error))))
    };
    items.failure.map_or(read, Err)?;
    Ok((items.rest, items.found))
}

#[derive(Clone, Copy)]
enum Format<'a> {
    Json,
    Yaml(&'a dyn Fn(u64) -> Option<String>),
}

/// Reads one value, which stands at this place in its file.
struct Item<'a>(Format<'a>, Place);

impl<'de> DeserializeSeed<'de> for Item<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        let Item(format, mut place) = self;
        match format {
            Format::Json => {
                json::parse(Box::<RawValue>::deserialize(deserializer)?.get(), &place).map_err(de::Error::custom)
            }
            Format::Yaml(spelling) => Ok(yaml::Node::deserialize(deserializer)?.into_value(&mut place, spelling)),
        }
    }
}

struct Items<'a> {
    format: Format<'a>,
    keys: &'a [&'a str],
    take: &'a mut dyn FnMut(Value) -> Result<()>,
    rest: Map<String, Value>,
    found: bool,
    /// Kept here because serde's errors carry only text.
    failure: Option<anyhow::Error>,
}

impl<'de> DeserializeSeed<'de> for &mut Items<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Items<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.found = true;
        while let Some(item) = items.next_element_seed(Item(self.format, Place::default().index(0)))? {
            if let Err(error) = (self.take)(item) {
                self.failure = Some(error);
                return Err(de::Error::custom("stopped"));
            }
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            if self.keys.contains(&key.as_str()) {
                map.next_value_seed(&mut *self)?;
            } else {
                self.rest.insert(key, map.next_value_seed(Item(self.format, Place::default()))?);
            }
        }
        Ok(())
    }
}
