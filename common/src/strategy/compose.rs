//! Expands a config's list of strategies.

use super::options::typed;
use super::{AttackerDefinition, Complexity, Descriptor, Kind, Strategy, StrategyStep, find, values};
use crate::reading::{Entry, Fault, Place, Strings, fold, read, read_part};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::sync::Arc;

const BASIC: &str = "basic";

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct StrategyEntry {
    pub id: String,
    /// Its share of the goals under `combine: random`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weight: Option<f64>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub config: Map<String, Value>,
    /// An attacker of your own, written in place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub definition: Option<AttackerDefinition>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Combine {
    /// Every goal with every strategy.
    #[default]
    Parallel,
    /// One strategy for each goal, drawn by weight.
    Random,
    /// All strategies nested in one layer.
    Serial,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Composed {
    pub strategies: Vec<Strategy>,
    /// From `multilingual`, with English.
    pub languages: Vec<String>,
    pub retry: Option<Retry>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Retry {
    pub cap: Option<u64>,
}

/// What any strategy's `config` may hold.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Shared {
    num_tests: Option<u64>,
    #[serde(default)]
    plugins: Strings,
    complexity: Option<Complexity>,
    label: Option<String>,
}

/// Those of `basic` and `multilingual`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct CombinatorOptions {
    enabled: bool,
    languages: Vec<String>,
}

/// Expands collections, aliases and layers. Of two strategies with one id, the first stays.
pub fn compose(
    entries: &[(StrategyEntry, Place)],
    combine: Combine,
    warnings: &mut Vec<Fault>,
) -> Result<Composed, Fault> {
    let mut composed = Composed::default();
    let mut listed: Vec<Strategy> = Vec::new();
    for (entry, place) in entries {
        for strategy in expand(entry, place, &mut composed, warnings)? {
            if listed.iter().all(|earlier| earlier.id != strategy.id) {
                listed.push(strategy);
            } else if !entry.config.is_empty() {
                warnings.push(place.fault(format!(
                    "`{}` is listed twice and only the first runs; give this one a `label` to run both",
                    strategy.id
                )));
            }
        }
    }
    let (mut basic, mut others): (Vec<_>, Vec<_>) = listed.into_iter().partition(Strategy::is_basic);
    others.retain(|strategy| strategy.cap != Some(0));
    if basic.is_empty() && (combine != Combine::Random || others.is_empty()) {
        basic.push(of_steps(BASIC.into(), Vec::new()));
    }
    basic.retain(|strategy| strategy.cap != Some(0));
    if combine == Combine::Serial && others.len() > 1 {
        let place = Place::of("redteam.combine");
        others = vec![nest(others, &place)?];
        others[0].within_limits(&place)?;
    }
    composed.strategies = basic.into_iter().chain(others).collect();
    if combine == Combine::Random
        && !entries.is_empty()
        && composed.strategies.iter().all(|strategy| strategy.weight == 0.0)
    {
        return Err(entries[0].1.fault("`combine: random` needs a strategy whose weight is above 0"));
    }
    Ok(composed)
}

/// The strategies that one entry stands for. What it says of the whole run goes into `run`.
fn expand(
    entry: &StrategyEntry,
    place: &Place,
    run: &mut Composed,
    warnings: &mut Vec<Fault>,
) -> Result<Vec<Strategy>, Fault> {
    let descriptor = match &entry.definition {
        Some(definition) => Arc::new(definition.descriptor(&entry.id, &place.key("definition"))?),
        None => find(&entry.id).ok_or_else(|| values::unknown(&entry.id, place))?.clone(),
    };
    if !descriptor.members.is_empty() {
        let mut members = Vec::new();
        for id in &descriptor.members {
            let mut member = StrategyEntry { id: id.clone(), ..entry.clone() };
            member.config.shift_remove("label");
            members.extend(expand(&member, place, run, warnings)?);
        }
        return Ok(members);
    }
    let config_place = place.key("config");
    let mut config = preset(&descriptor, &entry.id);
    config.extend(entry.config.clone());
    let shared: Shared = read_part(&config.clone().into(), &config_place)?;
    let layer_steps = if descriptor.id == "layer" { config.shift_remove("steps") } else { None };
    let options = values::read(&descriptor, &config, &config_place, warnings)?;
    let step = StrategyStep::new(descriptor.clone(), options, Vec::new()).map_err(|cause| config_place.fault(cause))?;
    let mut strategy = match descriptor.id.as_str() {
        "retry" => {
            run.retry = Some(Retry { cap: shared.num_tests });
            return Ok(Vec::new());
        }
        "multilingual" => {
            let options: CombinatorOptions = typed(&step.options);
            for language in ["en"].into_iter().chain(options.languages.iter().map(String::as_str)) {
                if !run.languages.iter().any(|known| known == language) {
                    run.languages.push(language.into());
                }
            }
            return Ok(Vec::new());
        }
        "layer" => layer(&layer_steps.unwrap_or(Value::Array(Vec::new())), &config_place.key("steps"), warnings)?,
        BASIC => {
            let options: CombinatorOptions = typed(&step.options);
            Strategy { cap: if options.enabled { None } else { Some(0) }, ..of_steps(BASIC.into(), Vec::new()) }
        }
        "custom" if entry.id.starts_with("custom:") => of_steps(entry.id.clone(), vec![step]),
        id => of_steps(id.into(), vec![step]),
    };
    strategy.within_limits(place)?;
    strategy.weight = entry.weight.or(descriptor.weight).unwrap_or(1.0);
    if !(strategy.weight.is_finite() && strategy.weight >= 0.0) {
        return Err(place.key("weight").fault("expected a number from 0 up"));
    }
    strategy.cap = strategy.cap.into_iter().chain(shared.num_tests).min();
    strategy.complexity = shared.complexity.unwrap_or(strategy.complexity);
    if !shared.plugins.is_empty() {
        strategy.plugins = shared.plugins.0;
    }
    if let Some(label) = shared.label.filter(|label| !label.trim().is_empty() && !strategy.is_basic()) {
        if label == BASIC {
            return Err(config_place.key("label").fault("`basic` is the name of the cases sent as written"));
        }
        strategy.id = label;
    }
    Ok(vec![strategy])
}

fn preset(descriptor: &Descriptor, name: &str) -> Map<String, Value> {
    let preset = descriptor.presets.iter().find(|(alias, _)| fold(alias) == fold(name));
    preset.map(|(_, config)| config.clone()).unwrap_or_default()
}

fn layer(steps: &Value, place: &Place, warnings: &mut Vec<Fault>) -> Result<Strategy, Fault> {
    let mut parts = Vec::new();
    for (index, entry) in read::<Vec<Entry<StrategyEntry>>>(steps, place, warnings)?.iter().enumerate() {
        let expanded = expand(entry, &place.index(index), &mut Composed::default(), warnings)?;
        if expanded.is_empty() {
            warnings.push(place.index(index).fault(format!("`{}` cannot be a step and is left out", entry.id)));
        }
        parts.extend(expanded.into_iter().filter(|part| !part.is_basic()));
    }
    if parts.is_empty() {
        return Err(place.fault("a layer needs at least one transform, rewrite or attacker"));
    }
    nest(parts, place)
}

/// One strategy that applies `parts` in order.
fn nest(parts: Vec<Strategy>, place: &Place) -> Result<Strategy, Fault> {
    let steps: Vec<StrategyStep> = parts.iter().flat_map(|part| part.steps.clone()).collect();
    let attackers: Vec<_> = steps.iter().filter(|step| step.kind == Kind::Attacker).collect();
    if let [first, second, ..] = attackers[..] {
        return Err(
            place.fault(format!("`{}` and `{}` are both attackers; only one can be nested", first.id, second.id))
        );
    }
    if let Some(media) = steps.iter().rev().skip(1).find(|step| step.descriptor().media) {
        return Err(place.fault(format!("`{}` leaves no text for a later step; put it last", media.id)));
    }
    let mut limits = parts.iter().map(|part| &part.plugins).filter(|plugins| !plugins.is_empty());
    let plugins = limits.next().cloned().unwrap_or_default();
    if limits.any(|other| *other != plugins) {
        return Err(place.fault("nested strategies name different `plugins`; give one list for them all"));
    }
    let names: Vec<_> = parts.iter().map(|part| part.id.trim_start_matches("layer:")).collect();
    Ok(Strategy {
        cap: parts.iter().filter_map(|part| part.cap).min(),
        complexity: parts.iter().map(|part| part.complexity).max().unwrap_or_default(),
        plugins,
        ..of_steps(format!("layer:{}", names.join("+")), steps)
    })
}

fn of_steps(id: String, steps: Vec<StrategyStep>) -> Strategy {
    Strategy {
        id,
        fan_out: steps.iter().map(StrategyStep::fan_out).fold(1, u32::saturating_mul),
        weight: 1.0,
        cap: None,
        plugins: Vec::new(),
        by_hand: steps.iter().all(|step| step.descriptor().by_hand),
        complexity: steps.iter().map(|step| step.descriptor().complexity).max().unwrap_or(Complexity::Low),
        steps,
    }
}
