//! JSON, with the text of each number kept where that is wanted.

use super::scalars;
use redfarm_common::config::{Place, Segment};
use serde_json::{Result, Value, value::RawValue};
use std::collections::HashMap;

/// `place` is where the value will stand.
pub fn parse(source: &str, place: &Place) -> Result<Value> {
    let mut value = serde_json::from_str(source)?;
    respell(&mut value, source, place)?;
    Ok(value)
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
