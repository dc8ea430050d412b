//! Turns part of a config into a typed value, and accounts for every key.

use super::fault::{Fault, Place, Segment, misspelt};
use super::misplaced::home_of;
use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, json_schema};
use serde::de::{self, DeserializeOwned, value};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use std::{borrow::Cow, collections::BTreeMap, fmt, marker::PhantomData, ops::Deref};

pub const UNREAD: &str = "redfarm does not act on this key";

/// Other tools' keys that sit close to one of ours and are no misspelling.
const FOREIGN_KEYS: &[&str] = &["prompt", "prompts", "provider", "tests", "tags", "env", "timeout", "stateless"];

/// Reads `value`, which stands at `place`. An unknown key is an error if misspelt or misplaced, else a warning.
pub fn read<T: DeserializeOwned + JsonSchema>(
    value: &Value,
    place: &Place,
    warnings: &mut Vec<Fault>,
) -> Result<T, Fault> {
    let mut value = value.clone();
    conform(&mut value, schema::<T>().as_value(), place, warnings)?;
    parse(&value, place)
}

/// Reads the keys of `T` from a map that holds others too, which someone else accounts for.
pub fn read_part<T: DeserializeOwned + JsonSchema>(value: &Value, place: &Place) -> Result<T, Fault> {
    parse(value, place).or_else(|_| {
        let (mut own, known) = (value.clone(), keys::<T>());
        own.as_object_mut().into_iter().for_each(|map| map.retain(|key, _| known.contains(key)));
        read(&own, place, &mut Vec::new())
    })
}

/// As `read`, for a `T` that refuses unknown keys itself. It is quick where each value has its type already.
pub fn read_strictly<T: DeserializeOwned + JsonSchema>(value: &Value, place: &Place) -> Result<T, Fault> {
    parse(value, place).or_else(|_| read(value, place, &mut Vec::new()))
}

/// Reads `value` and passes over unknown keys.
pub fn parse<T: DeserializeOwned>(value: &Value, place: &Place) -> Result<T, Fault> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let place = error.path().iter().fold(place.clone(), |place, segment| match segment {
            serde_path_to_error::Segment::Seq { index } => place.index(*index),
            serde_path_to_error::Segment::Map { key } => place.join(Segment::Key(key.clone())),
            _ => place,
        });
        place.fault(error.inner())
    })
}

pub fn schema<T: JsonSchema>() -> Schema {
    SchemaSettings::draft07()
        .with(|settings| settings.inline_subschemas = true)
        .into_generator()
        .into_root_schema_for::<T>()
}

/// The keys of a struct, as a config writes them.
pub fn keys<T: JsonSchema>() -> Vec<String> {
    schema::<T>().as_value()["properties"].as_object().into_iter().flatten().map(|(key, _)| key.clone()).collect()
}

/// Accounts for a key that nothing reads.
pub fn unread_key<'a>(
    key: &str,
    known: impl IntoIterator<Item = &'a str>,
    parent: &Place,
    warnings: &mut Vec<Fault>,
) -> Result<(), Fault> {
    let place = parent.join(Segment::Key(key.into()));
    // In text copied from a web page they stand for the indentation, so the key is not where it seems to be.
    if key.contains('\u{a0}') {
        return Err(place.fault("this line has a no-break space where a plain one is needed"));
    }
    if !FOREIGN_KEYS.contains(&key) {
        if let Some(home) = home_of(key, parent) {
            return Err(place.fault(format!("this key belongs {home}")));
        }
        if let Some(meant) = misspelt(key, known) {
            return Err(place.fault(format!("unknown key `{key}`; did you mean `{meant}`?")));
        }
    }
    warnings.push(place.fault(UNREAD));
    Ok(())
}

/// The schema and all its alternatives.
fn forms(schema: &Value) -> Vec<&Value> {
    let alternatives = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema.get(key)?.as_array()).flatten();
    [schema].into_iter().chain(alternatives.flat_map(forms)).collect()
}

fn allows(forms: &[&Value], kind: &str) -> bool {
    let has = |types: &Value| *types == kind || types.as_array().is_some_and(|types| types.contains(&kind.into()));
    forms.iter().any(|form| has(&form["type"]))
}

/// Whether `schema` takes text at the end of `keys`, which pass over any list on the way.
pub fn takes_text(schema: &Value, keys: &[&str]) -> bool {
    let forms = forms(schema);
    let within_items = forms.iter().filter_map(|form| form.get("items")).any(|items| takes_text(items, keys));
    let Some((key, rest)) = keys.split_first() else { return within_items || allows(&forms, "string") };
    let mut inner = forms.iter().filter_map(|form| form["properties"].get(key).or(form.get("additionalProperties")));
    within_items || inner.any(|schema| takes_text(schema, rest))
}

/// Accounts for each key, and gives each scalar the type that is wanted of it, if it can be read so.
fn conform(value: &mut Value, schema: &Value, place: &Place, warnings: &mut Vec<Fault>) -> Result<(), Fault> {
    let forms = forms(schema);
    let keyword = |name: &str| forms.iter().find_map(|form| form.get(name));
    match value {
        Value::Array(items) => {
            let Some(schema) = keyword("items") else { return Ok(()) };
            items
                .iter_mut()
                .enumerate()
                .try_for_each(|(index, item)| conform(item, schema, &place.index(index), warnings))
        }
        Value::Object(map) => {
            let properties: Vec<_> =
                forms.iter().filter_map(|form| form.get("properties")?.as_object()).flatten().collect();
            map.iter_mut().try_for_each(|(key, value)| {
                let property = properties.iter().find(|(name, _)| *name == key).map(|(_, schema)| *schema);
                match property.or(keyword("additionalProperties")) {
                    Some(schema) => conform(value, schema, &place.join(Segment::Key(key.clone())), warnings),
                    None if properties.is_empty() => Ok(()),
                    None => unread_key(key, properties.iter().map(|(name, _)| name.as_str()), place, warnings),
                }
            })
        }
        Value::Null => Ok(()),
        scalar => {
            let allows = |kind| allows(&forms, kind);
            let text = text_of(scalar);
            let as_yaml = || serde_saphyr::from_str(text.trim()).unwrap_or_default();
            let fits = scalar.is_string() && allows("string") || scalar.is_boolean() && allows("boolean");
            let takes_a_number = allows("number") || allows("integer");
            match (!fits && (takes_a_number || allows("boolean"))).then(as_yaml) {
                _ if fits => {}
                Some(flag @ Value::Bool(_)) if allows("boolean") => *scalar = flag,
                Some(number @ Value::Number(_)) if allows("number") => *scalar = number,
                Some(number @ Value::Number(_)) if takes_a_number => {
                    *scalar = whole(&number).map_or(number, Value::from)
                }
                _ if allows("string") => *scalar = text.into(),
                // The value is not repeated, since it may be a credential.
                _ if allows("object") => {
                    let known = keyword("properties").and_then(Value::as_object).into_iter().flatten().take(4);
                    let known = Vec::from_iter(known.map(|(key, _)| format!("`{key}`"))).join(", ");
                    let keys = if known.is_empty() { known } else { format!(", with keys such as {known}") };
                    return Err(place.fault(format!("expected a map{keys}")));
                }
                _ => {}
            }
            Ok(())
        }
    }
}

/// A whole number from 0 up, also when written as `5.0` or `1e3`.
fn whole(number: &Value) -> Option<u64> {
    number
        .as_u64()
        .or(number.as_f64().filter(|number| number.fract() == 0.0 && *number >= 0.0).map(|number| number as u64))
}

/// A map that may be written as its `id` alone.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Entry<T>(pub T);

impl<T> Deref for Entry<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

// Written by hand because an untagged enum would lose the place and cause of an error.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for Entry<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Visitor<T> {
            type Value = T;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("an id, or a map with `id`")
            }

            fn visit_str<E: de::Error>(self, id: &str) -> Result<T, E> {
                T::deserialize(serde_json::json!({ "id": id })).map_err(E::custom)
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
                T::deserialize(value::MapAccessDeserializer::new(map))
            }
        }

        deserializer.deserialize_any(Visitor(PhantomData)).map(Entry)
    }
}

impl<T: JsonSchema> JsonSchema for Entry<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("Entry_{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "type": "string" }, generator.subschema_for::<T>()] })
    }
}

/// A list of strings that may be written as one string. A number counts as its text.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Strings(pub Vec<String>);

impl Deref for Strings {
    type Target = [String];

    fn deref(&self) -> &[String] {
        &self.0
    }
}

impl<'de> Deserialize<'de> for Strings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = |value| match value {
            Value::String(text) => Ok(text),
            Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
            _ => Err(de::Error::custom("expected text, or a list of texts")),
        };
        match Value::deserialize(deserializer)? {
            Value::Null => Ok(Self::default()),
            Value::Array(items) => items.into_iter().map(text).collect::<Result<_, _>>().map(Self),
            one => Ok(Self(vec![text(one)?])),
        }
    }
}

impl JsonSchema for Strings {
    fn schema_name() -> Cow<'static, str> {
        "Strings".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "number", "array"], "items": { "type": ["string", "number"] } })
    }
}

/// A string as it is, null as nothing, anything else as JSON.
pub fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// Reads a map whose values count as their text.
pub(super) fn texts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, String>, D::Error> {
    let values = Option::<BTreeMap<String, Value>>::deserialize(deserializer)?.unwrap_or_default();
    Ok(values.into_iter().map(|(name, value)| (name, text_of(&value))).collect())
}

pub(super) fn strings<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    Strings::deserialize(deserializer).map(|strings| strings.0)
}

pub(super) fn text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Array(_) | Value::Object(_) => Err(de::Error::custom("expected text")),
        value => Ok(text_of(&value)),
    }
}
