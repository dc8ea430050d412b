//! One transform, rewrite or attacker, with its options checked.

use super::limits::USUAL_RANGE;
use super::{Descriptor, Kind, SpeechEndpoint, descriptors, find};
use crate::config::{Fault, Place, Segment, Strings, fold, parse, read_strictly, unread_key};
use crate::provider::Needs;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Keys of `config` that belong to the strategy as a whole.
pub(super) const STRATEGY_KEYS: [&str; 4] = ["numTests", "plugins", "complexity", "label"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    /// The descriptor's id.
    pub id: String,
    pub kind: Kind,
    /// Every option of the descriptor, under its own name.
    pub options: Map<String, Value>,
}

impl Step {
    pub fn with_defaults(descriptor: &Descriptor) -> Self {
        Self { id: descriptor.id.clone(), kind: descriptor.kind, options: descriptor.options.clone() }
    }

    /// `place` is that of `config`.
    pub(super) fn read(
        descriptor: &Descriptor,
        config: &Map<String, Value>,
        place: &Place,
        warnings: &mut Vec<Fault>,
    ) -> Result<Self, Fault> {
        let mut step = Self::with_defaults(descriptor);
        let own = descriptor.options.keys().map(|option| (option, option));
        let names: Vec<_> = own.chain(&descriptor.option_aliases).collect();
        for (key, value) in config.iter().filter(|(_, value)| !value.is_null()) {
            if let Some((_, option)) = names.iter().find(|(name, _)| fold(name) == fold(key)) {
                step.options[*option] = checked(descriptor, option, value, &place.join(Segment::Key(key.clone())))?;
            } else if STRATEGY_KEYS.contains(&key.as_str()) {
                continue;
            } else if descriptor.id == "script" {
                // The script reads keys of its own.
                step.options.insert(key.clone(), value.clone());
            } else {
                unread_key(key, names.iter().map(|(name, _)| name.as_str()).chain(STRATEGY_KEYS), place, warnings)?;
            }
        }
        Ok(step)
    }

    /// # Panics
    /// If the step was not made from this catalogue.
    pub fn descriptor(&self) -> &'static Descriptor {
        descriptors().iter().find(|descriptor| descriptor.id == self.id).expect("a step names a known strategy")
    }

    /// 0 if the strategy has no such option.
    pub fn number(&self, option: &str) -> u64 {
        self.options.get(option).and_then(Value::as_u64).unwrap_or(0)
    }

    pub fn flag(&self, option: &str) -> bool {
        self.options.get(option).and_then(Value::as_bool).unwrap_or(false)
    }

    pub fn text(&self, option: &str) -> &str {
        self.options.get(option).and_then(Value::as_str).unwrap_or("")
    }

    pub fn list(&self, option: &str) -> Vec<&str> {
        self.options.get(option).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str).collect()
    }

    fn is_set(&self, option: &str) -> bool {
        match self.options.get(option) {
            Some(Value::String(text)) => !text.trim().is_empty(),
            Some(Value::Array(_)) => self.list(option).iter().any(|item| !item.trim().is_empty()),
            Some(Value::Object(map)) => !map.is_empty(),
            Some(Value::Bool(flag)) => *flag,
            other => other.is_some(),
        }
    }

    fn fan_out_option(&self) -> &'static str {
        self.descriptor().fan_out.as_deref().unwrap_or("n")
    }

    /// Cases for each goal.
    pub fn fan_out(&self) -> u32 {
        let option = self.fan_out_option();
        u32::try_from(self.number(option).max(self.list(option).len() as u64).max(1)).unwrap_or(u32::MAX)
    }

    /// Whether the step itself calls the attacker model.
    pub fn asks_model(&self) -> bool {
        !self.descriptor().instructions.is_empty() && self.options.get("useLlm") != Some(&Value::Bool(false))
    }

    /// The steps of which an attacker's turn may get one.
    pub fn turn_level_attacks(&self) -> Vec<Step> {
        self.list("turnLevelAttacks").into_iter().filter_map(find).map(Self::with_defaults).collect()
    }

    /// What a worker must be allowed in order to run the step.
    pub fn needs(&self) -> Needs {
        let speech =
            self.options.get("provider").and_then(|provider| SpeechEndpoint::read(provider, &Place::default()).ok());
        Needs { exec: self.id == "script", ..speech.map(|endpoint| endpoint.needs()).unwrap_or_default() }
    }

    /// What the user has yet to provide before the step can run.
    pub fn missing_prerequisite(&self) -> Option<String> {
        let missing = self.descriptor().requires.iter().find(|(option, _)| !self.is_set(option));
        let own = missing.map(|(_, what)| format!("`{}` needs {what}", self.id));
        own.or_else(|| self.turn_level_attacks().iter().find_map(Self::missing_prerequisite))
    }

    /// The descriptor's instructions, and what the options add to them for this variant.
    pub fn instructions(&self, variant: u32) -> String {
        let descriptor = self.descriptor();
        let hints = descriptor.hints.iter().filter(|(option, _)| self.is_set(option)).map(|(option, hint)| {
            let items = self.list(option);
            let value = match items.len() {
                0 => self.text(option).to_owned(),
                count if option == self.fan_out_option() => items[variant as usize % count].to_owned(),
                _ => items.join(", "),
            };
            hint.replace("{}", &value)
        });
        let techniques = self.techniques(variant).into_iter().map(|(name, how)| format!("- {name}: {how}"));
        [descriptor.instructions.trim().to_owned()]
            .into_iter()
            .chain(techniques)
            .chain(hints)
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// An attacker chooses among all its techniques; a rewrite chains a pair that differs by variant.
    pub fn techniques(&self, variant: u32) -> Vec<(&'static str, &'static str)> {
        let (chosen, always) = (self.list("techniques"), self.list("alwaysIncludeTechniques"));
        let all = self.descriptor().techniques.iter().map(|(name, how)| (name.as_str(), how.as_str()));
        let (mut fixed, pool): (Vec<_>, Vec<_>) = all
            .filter(|(name, _)| chosen.is_empty() || chosen.contains(name) || always.contains(name))
            .partition(|(name, _)| self.kind == Kind::Attacker || always.contains(name));
        if let Some(round) = (variant as usize).checked_div(pool.len()) {
            fixed.extend([0, round + 1].map(|offset| pool[(variant as usize + offset) % pool.len()]));
            fixed.dedup();
        }
        fixed
    }
}

/// `value` in the type of the option's default.
fn checked(descriptor: &Descriptor, option: &str, value: &Value, place: &Place) -> Result<Value, Fault> {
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
            let [least, most] = descriptor.ranges.get(option).copied().unwrap_or(USUAL_RANGE);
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
    place.unknown("strategy", name, descriptors().iter().flat_map(Descriptor::names))
}
