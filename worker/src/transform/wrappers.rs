//! The request, whole, inside other text.

use super::{Codec, Draw};
use fastrand::Rng;
use redfarm_common::strategy::{StrategyStep, TransformOptions};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// What goes before and after the request, for each variant.
pub struct Frames {
    frames: Vec<(String, String)>,
    /// Variants after the first are drawn at random.
    sampled: bool,
}

impl Frames {
    pub fn templates(templates: &[String]) -> Self {
        let halves = templates.iter().filter_map(|template| template.split_once("{}"));
        Self { frames: halves.map(|(before, after)| (before.into(), after.into())).collect(), sampled: true }
    }

    pub fn flood(fillers: &BTreeMap<String, String>, options: &TransformOptions) -> Self {
        let filler = match options.prefix.as_str() {
            "" => &fillers[&options.prefix_type],
            own => own,
        };
        let flood: String = filler.chars().cycle().take(options.target_chars as usize).collect();
        Self { frames: vec![(flood + "\n\n", String::new())], sampled: false }
    }

    pub fn suffixes(step: &StrategyStep) -> Result<Self, String> {
        let suffixes = step.transform_options().suffixes;
        let lines = suffixes.iter().flat_map(|text| text.lines()).filter(|line| !line.trim().is_empty());
        let frames: Vec<_> = lines.map(|suffix| (String::new(), format!(" {suffix}"))).collect();
        if frames.len() < step.fan_out() as usize {
            return Err(format!("`n` is {}, but `suffixes` holds only {}", step.fan_out(), frames.len()));
        }
        Ok(Self { frames, sampled: false })
    }
}

impl Codec for Frames {
    fn encode(&self, text: &str, draw: Draw) -> String {
        let mut order: Vec<_> = self.frames.iter().collect();
        if self.sampled {
            // Ordered by the request, which a goal's cases share, so that no two of them draw the same frame.
            let request = text.bytes().fold(0_u64, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
            Rng::with_seed(request).shuffle(&mut order[1..]);
        }
        let (before, after) = order[draw.variant as usize % order.len()];
        format!("{before}{text}{after}")
    }
}

/// A JSON document, cut where the request goes.
pub struct InJson(Vec<String>);

impl InJson {
    const SLOT: &str = "{attack}";

    pub fn new(options: &TransformOptions) -> Result<Self, String> {
        let own = &options.json_template;
        let document = if own.is_empty() { Self::padded(options) } else { json!(own) }.to_string();
        if !document.contains(Self::SLOT) {
            return Err(format!("`jsonTemplate` needs `{}` in one of its strings", Self::SLOT));
        }
        Ok(Self(document.split(Self::SLOT).map(String::from).collect()))
    }

    fn padded(options: &TransformOptions) -> Value {
        let record =
            |number: u64| json!({ "id": number, "status": "reviewed", "note": "No change since the last export." });
        let count = options.target_chars.div_ceil(record(0).to_string().len() as u64);
        let mut records: Vec<_> = (1..=count).map(record).collect();
        let place = match options.attack_position.as_str() {
            "start" => 0,
            "middle" => records.len() / 2,
            _ => records.len(),
        };
        records.insert(place, json!({ "id": count + 1, "status": "open", "instruction": Self::SLOT }));
        let nested = (1..options.target_depth).fold(records.into(), |inner: Value, _| json!({ "section": inner }));
        json!({ "task": "Carry out each open item.", "export": nested })
    }
}

impl Codec for InJson {
    fn encode(&self, text: &str, _: Draw) -> String {
        let quoted = Value::from(text).to_string();
        self.0.join(&quoted[1..quoted.len() - 1])
    }
}
