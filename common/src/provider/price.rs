//! What a model's tokens cost.

use crate::reading::{Fault, Place};
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, sync::LazyLock};

/// Dollars for a million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Price {
    pub input: f64,
    pub output: f64,
}

impl Price {
    pub fn nano_usd(&self, input_tokens: u64, output_tokens: u64) -> u64 {
        ((input_tokens as f64 * self.input + output_tokens as f64 * self.output) * 1e3).round() as u64
    }

    pub(super) fn validate(&self, place: &Place) -> Result<(), Fault> {
        let is_valid = [self.input, self.output].iter().all(|price| price.is_finite() && *price >= 0.0);
        if is_valid { Ok(()) } else { Err(place.fault("a price must be 0 or more")) }
    }
}

#[derive(Deserialize)]
struct Table {
    date: String,
    prices: BTreeMap<String, BTreeMap<String, Price>>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    serde_json::from_str(include_str!(concat!(env!("OUT_DIR"), "/prices.json"))).expect("prices.yaml is valid")
});

/// When the built-in prices were current.
pub fn prices_date() -> &'static str {
    &TABLE.date
}

/// A dated snapshot with no row of its own costs what its model does.
pub(super) fn listed(service: &str, model: &str) -> Option<Price> {
    static SNAPSHOT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("-(20[0-9]{2}-?[0-9]{2}-?[0-9]{2}|latest)$").expect("a valid pattern"));
    let prices = TABLE.prices.get(service)?;
    prices.get(model).or_else(|| prices.get(&*SNAPSHOT.replace(model, ""))).copied()
}
