//! JSON, with the text of each number kept where that is wanted.

use super::{scalars, syntax, text};
use anyhow::Context;
use redfarm_common::config::{Place, Segment};
use serde_json::{Result, Value, value::RawValue};
use std::{collections::HashMap, path::Path};

/// `place` is where the value will stand.
pub fn parse(source: &str, place: &Place) -> Result<Value> {
    let mut value = serde_json::from_str(source)?;
    respell(&mut value, source, place)?;
    Ok(value)
}

/// One line of a JSONL file.
pub fn parse_line(line: &str) -> anyhow::Result<Value> {
    parse(line, &Place::default()).map_err(|error| syntax::json_line_fault(line, &error))
}

/// The text of a JSONL file, once each of its lines is known to be JSON or blank.
pub fn read_lines(path: &Path) -> anyhow::Result<String> {
    let text = text::read_whole(path)?;
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        parse_line(line).with_context(|| format!("{}:{number}", path.display()))?;
    }
    Ok(text)
}

/// JSON has one spelling only for a number that is read as a whole one.
fn has_float(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_float),
        Value::Object(map) => map.values().any(has_float),
        scalar => scalar.is_f64(),
    }
}

fn respell(value: &mut Value, source: &str, place: &Place) -> Result<()> {
    match value {
        _ if !has_float(value) => {}
        Value::Array(items) => {
            let sources: Vec<&RawValue> = serde_json::from_str(source)?;
            for (index, (item, source)) in items.iter_mut().zip(sources).enumerate() {
                respell(item, source.get(), &place.index(index))?;
            }
        }
        Value::Object(map) => {
            let sources: HashMap<String, &RawValue> = serde_json::from_str(source)?;
            for (key, value) in map {
                respell(value, sources[key].get(), &place.join(Segment::Key(key.clone())))?;
            }
        }
        number => *number = scalars::settle(place, number.take(), source.trim()),
    }
    Ok(())
}
