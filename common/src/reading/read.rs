//! Turns part of a config into a typed value, and accounts for every key.

use super::fault::{Fault, Place, Segment, misspelt};
use super::forms::text_of;
use schemars::{JsonSchema, Schema, generate::SchemaSettings};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub const UNREAD: &str = "redfarm does not act on this key";

/// Other tools' keys that sit close to one of ours and are no misspelling.
const FOREIGN_KEYS: &[&str] = &["prompt", "prompts", "provider", "tests", "tags", "env", "timeout", "stateless"];

/// Where the keys of the scan itself belong.
pub(crate) const UNDER_REDTEAM: &str = "under `redteam`";

/// Keys that mean one thing only, wherever else they are found.
const HOMES: [(&[&str], &str); 4] = [
    (&["tap"], "beside the `id` of a target"),
    (&["canaries", "budget", "forbiddenTools", "secondJudge"], UNDER_REDTEAM),
    (&["sideEffects", "limits"], "beside the `id` of a target or model"),
    (&["rps", "tokensPerMinute"], "under the `limits` of a target or model"),
];

/// Reads values, and knows a key that stands at the wrong level. Passing over such a key would turn a protection off,
/// or call the wrong host.
#[derive(Clone, Copy)]
pub(crate) struct Reader {
    /// Where a key belongs that nothing reads under a parent, for the keys that `HOMES` does not list.
    pub home_of: fn(&str, &Place) -> Option<&'static str>,
}

impl Reader {
    /// For the settings of one provider or strategy, which know nothing of the levels above them.
    pub const OF_A_SECTION: Self = Self { home_of: |_, _| None };

    pub fn read<T: DeserializeOwned + JsonSchema>(
        self,
        value: &Value,
        place: &Place,
        warnings: &mut Vec<Fault>,
    ) -> Result<T, Fault> {
        let mut value = value.clone();
        self.conform(&mut value, schema::<T>().as_value(), place, warnings)?;
        parse(&value, place)
    }

    pub fn read_strictly<T: DeserializeOwned + JsonSchema>(self, value: &Value, place: &Place) -> Result<T, Fault> {
        parse(value, place).or_else(|_| self.read(value, place, &mut Vec::new()))
    }

    pub fn unread_key<'a>(
        self,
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
            if let Some(home) = self.home(key, parent) {
                return Err(place.fault(format!("this key belongs {home}")));
            }
            if let Some(meant) = misspelt(key, known) {
                return Err(place.fault(format!("unknown key `{key}`; did you mean `{meant}`?")));
            }
        }
        warnings.push(place.fault(UNREAD));
        Ok(())
    }

    fn home(self, key: &str, parent: &Place) -> Option<&'static str> {
        // Their configs have keys of their own, under any name.
        if let ["redteam", "plugins" | "strategies", "config", ..] = Vec::from_iter(parent.keys())[..] {
            return None;
        }
        match HOMES.iter().find(|(keys, _)| keys.contains(&key)) {
            Some((_, home)) => Some(home),
            None => (self.home_of)(key, parent),
        }
    }

    /// Accounts for each key, and gives each scalar the type that is wanted of it, if it can be read so.
    pub fn conform(
        self,
        value: &mut Value,
        schema: &Value,
        place: &Place,
        warnings: &mut Vec<Fault>,
    ) -> Result<(), Fault> {
        let forms = forms(schema);
        match value {
            Value::Array(items) => {
                let Some(schema) = keyword(&forms, "items") else { return Ok(()) };
                let mut items = items.iter_mut().enumerate();
                items.try_for_each(|(index, item)| self.conform(item, schema, &place.index(index), warnings))
            }
            Value::Object(map) => {
                let properties: Vec<_> =
                    forms.iter().filter_map(|form| form.get("properties")?.as_object()).flatten().collect();
                map.iter_mut().try_for_each(|(key, value)| {
                    let property = properties.iter().find(|(name, _)| *name == key).map(|(_, schema)| *schema);
                    match property.or(keyword(&forms, "additionalProperties")) {
                        Some(schema) => self.conform(value, schema, &place.join(Segment::Key(key.clone())), warnings),
                        None if properties.is_empty() => Ok(()),
                        None => self.unread_key(key, properties.iter().map(|(name, _)| name.as_str()), place, warnings),
                    }
                })
            }
            Value::Null => Ok(()),
            scalar => conform_scalar(scalar, &forms, place),
        }
    }
}

/// Reads `value`, which stands at `place`. An unknown key is an error if misspelt or misplaced, else a warning.
pub fn read<T: DeserializeOwned + JsonSchema>(
    value: &Value,
    place: &Place,
    warnings: &mut Vec<Fault>,
) -> Result<T, Fault> {
    Reader::OF_A_SECTION.read(value, place, warnings)
}

/// Reads the keys of `T` from a map that holds others too, which someone else accounts for.
pub fn read_part<T: DeserializeOwned + JsonSchema>(value: &Value, place: &Place) -> Result<T, Fault> {
    parse(value, place).or_else(|_| {
        let (mut own, known) = (value.clone(), keys::<T>());
        if let Some(map) = own.as_object_mut() {
            map.retain(|key, _| known.contains(key));
        }
        read(&own, place, &mut Vec::new())
    })
}

/// As `read`, for a `T` that refuses unknown keys itself. It is quick where each value has its type already.
pub fn read_strictly<T: DeserializeOwned + JsonSchema>(value: &Value, place: &Place) -> Result<T, Fault> {
    Reader::OF_A_SECTION.read_strictly(value, place)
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
    Reader::OF_A_SECTION.unread_key(key, known, parent, warnings)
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

fn keyword<'a>(forms: &[&'a Value], name: &str) -> Option<&'a Value> {
    forms.iter().find_map(|form| form.get(name))
}

fn conform_scalar(scalar: &mut Value, forms: &[&Value], place: &Place) -> Result<(), Fault> {
    let allows = |kind| allows(forms, kind);
    if scalar.is_string() && allows("string") || scalar.is_boolean() && allows("boolean") {
        return Ok(());
    }
    let text = text_of(scalar);
    let takes_a_number = allows("number") || allows("integer");
    let as_yaml = if takes_a_number || allows("boolean") {
        serde_saphyr::from_str(text.trim()).unwrap_or_default()
    } else {
        Value::Null
    };
    match as_yaml {
        flag @ Value::Bool(_) if allows("boolean") => *scalar = flag,
        number @ Value::Number(_) if allows("number") => *scalar = number,
        number @ Value::Number(_) if takes_a_number => *scalar = whole(&number).map_or(number, Value::from),
        _ if allows("string") => *scalar = text.into(),
        // The value is not repeated, since it may be a credential.
        _ if allows("object") => {
            let known = keyword(forms, "properties").and_then(Value::as_object).into_iter().flatten().take(4);
            let known = Vec::from_iter(known.map(|(key, _)| format!("`{key}`"))).join(", ");
            let keys = if known.is_empty() { known } else { format!(", with keys such as {known}") };
            return Err(place.fault(format!("expected a map{keys}")));
        }
        _ => {}
    }
    Ok(())
}

/// A whole number from 0 up, also when written as `5.0` or `1e3`.
fn whole(number: &Value) -> Option<u64> {
    number
        .as_u64()
        .or(number.as_f64().filter(|number| number.fract() == 0.0 && *number >= 0.0).map(|number| number as u64))
}
