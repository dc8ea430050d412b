//! Checks the values that a config gives to a strategy's options.

use super::limits::USUAL_RANGE;
use super::{Descriptor, Kind, SpeechEndpoint, descriptors, find};
use crate::reading::{Fault, Place, Segment, Strings, fold, parse, read_strictly, unread_key};
use serde_json::{Map, Value};

/// Keys of `config` that belong to the strategy as a whole.
const STRATEGY_KEYS: [&str; 4] = ["numTests", "plugins", "complexity", "label"];

/// Every option of the descriptor, under its own name. `place` is that of `config`.
pub(super) fn read(
    descriptor: &Descriptor,
    config: &Map<String, Value>,
    place: &Place,
    warnings: &mut Vec<Fault>,
) -> Result<Map<String, Value>, Fault> {
    let mut options = descriptor.options.clone();
    let own = descriptor.options.keys().map(|option| (option, option));
    let names: Vec<_> = own.chain(&descriptor.option_aliases).collect();
    for (key, value) in config.iter().filter(|(_, value)| !value.is_null()) {
        if let Some((_, option)) = names.iter().find(|(name, _)| fold(name) == fold(key)) {
            options[*option] = checked(descriptor, option, value, &place.join(Segment::Key(key.clone())))?;
        } else if STRATEGY_KEYS.contains(&key.as_str()) {
            continue;
        } else if descriptor.id == "script" {
            // The script reads keys of its own.
            options.insert(key.clone(), value.clone());
        } else {
            unread_key(key, names.iter().map(|(name, _)| name.as_str()).chain(STRATEGY_KEYS), place, warnings)?;
        }
    }
    Ok(options)
}

/// `value` in the type of the option's default.
pub(super) fn checked(descriptor: &Descriptor, option: &str, value: &Value, place: &Place) -> Result<Value, Fault> {
    let choice = |text: &String| match descriptor.choices.get(option) {
        _ if option == "turnLevelAttacks" => single_turn_id(text, place),
        Some(choices) => choices
            .iter()
            .find(|choice| fold(choice) == fold(text))
            .cloned()
            .ok_or_else(|| place.fault(format!("`{text}` is not one of {}", choices.join(", ")))),
        None => Ok(text.clone()),
    };
    Ok(match (&descriptor.options[option], value) {
        (Value::Bool(_), _) => read_strictly::<bool>(value, place)?.into(),
        (Value::Number(_), _) => {
            let [least, most] = range(descriptor, option);
            let number = read_strictly::<u64>(value, place).ok().filter(|number| (least..=most).contains(number));
            number
                .ok_or_else(|| place.fault(format!("expected a whole number from {least} to {most}, not {value}")))?
                .into()
        }
        (Value::Array(_), _) => parse::<Strings>(value, place)?.iter().map(choice).collect::<Result<Value, _>>()?,
        (Value::Object(_), _) if option == "provider" => SpeechEndpoint::read(value, place).map(|_| value.clone())?,
        (Value::Object(_), _) => parse::<Map<String, Value>>(value, place)?.into(),
        _ => choice(&read_strictly(value, place)?)?.into(),
    })
}

fn range(descriptor: &Descriptor, option: &str) -> [u64; 2] {
    let of_search = || descriptor.search_kind()?.range(option);
    descriptor.ranges.get(option).copied().or_else(of_search).unwrap_or(USUAL_RANGE)
}

fn single_turn_id(name: &str, place: &Place) -> Result<String, Fault> {
    // On its own `multilingual` sets the run's languages; for one turn it can only mean translating.
    match find(if name == "multilingual" { "translation" } else { name }) {
        Some(found) if matches!(found.kind, Kind::Transform | Kind::Rewrite) => Ok(found.id.clone()),
        Some(_) => Err(place.fault(format!("`{name}` is no transform or rewrite, so it cannot apply to one turn"))),
        None => Err(unknown(name, place)),
    }
}

pub(super) fn unknown(name: &str, place: &Place) -> Fault {
    if fold(name) == "video" {
        return place.fault("the `video` strategy is not supported; `image` and `audio` are");
    }
    place.unknown("strategy", name, descriptors().iter().flat_map(|descriptor| descriptor.names()))
}
