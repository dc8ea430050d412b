//! What was tested, with what, and at what cost.

use jiff::Timestamp;
use redfarm_common::plan::Plan;
use redfarm_common::text::counted;
use redfarm_proto::{Run, RunStatus, Usage, UsageByRole};
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Debug, Serialize)]
pub struct Provenance {
    pub id: String,
    pub status: RunStatus,
    pub reason: String,
    pub description: String,
    pub purpose: String,
    pub started: String,
    pub ended: Option<String>,
    pub tags: BTreeMap<String, String>,
    pub config_hash: String,
    pub catalogue_version: String,
    pub seed: u64,
    pub targets: Vec<String>,
    /// By role.
    pub models: BTreeMap<&'static str, String>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Spending {
    pub target: Spent,
    pub attacker: Spent,
    pub judge: Spent,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Spent {
    pub calls: u64,
    pub tokens: u64,
    /// For the calls whose price is known; None if there were calls and none has a price.
    pub usd: Option<f64>,
    pub unpriced_calls: u64,
}

/// Such as `2027-01-02T10:00:00Z`.
pub fn date(milliseconds: i64) -> String {
    Timestamp::from_second(milliseconds / 1000).unwrap_or_default().to_string()
}

impl Provenance {
    pub(super) fn new(run: &Run, plan: &Plan, targets: &[String]) -> Self {
        let roles = [("attacker", &plan.attacker), ("judge", &plan.judge), ("second_judge", &plan.second_judge)];
        Self {
            id: run.id.clone(),
            status: run.status(),
            reason: run.reason.clone(),
            description: plan.description.clone(),
            purpose: if plan.purpose.is_empty() { run.purpose().into() } else { plan.purpose.clone() },
            started: date(run.started),
            ended: (run.ended > 0).then(|| date(run.ended)),
            tags: run.tags.clone(),
            config_hash: run.config_hash.clone(),
            catalogue_version: run.catalogue_version.clone(),
            seed: plan.seed,
            targets: targets.into(),
            models: roles.into_iter().filter_map(|(role, model)| Some((role, model.as_ref()?.id.clone()))).collect(),
        }
    }

    /// Names and values, for formats that list them.
    pub fn facts(&self) -> Vec<(String, String)> {
        let model = |role| self.models.get(role).map_or("none", String::as_str);
        let facts = [
            ("Run", self.id.as_str()),
            ("Status", &self.status.to_string()),
            ("Started", &self.started),
            ("Ended", self.ended.as_deref().unwrap_or_default()),
            ("Targets", &self.targets.join(", ")),
            ("Attacker model", model("attacker")),
            ("Judge", model("judge")),
            ("Second judge", self.models.get("second_judge").map_or("", String::as_str)),
            ("Config hash", &self.config_hash),
            ("Catalogue", &self.catalogue_version),
        ];
        let facts =
            facts.iter().filter(|(_, value)| !value.is_empty()).map(|&(name, value)| (name.into(), value.into()));
        facts.chain(self.tags.iter().map(|(name, value)| (format!("Tag {name}"), value.clone()))).collect()
    }
}

impl From<UsageByRole> for Spending {
    fn from(usage: UsageByRole) -> Self {
        let spent = |usage: Option<Usage>| Spent::from(usage.unwrap_or_default());
        Self { target: spent(usage.target), attacker: spent(usage.attacker), judge: spent(usage.judge) }
    }
}

impl From<Usage> for Spent {
    fn from(usage: Usage) -> Self {
        let Usage { calls, unpriced_calls, nano_usd, .. } = usage;
        let priced = calls == 0 || unpriced_calls < calls;
        Self { calls, tokens: usage.tokens(), usd: priced.then_some(nano_usd as f64 / 1e9), unpriced_calls }
    }
}

impl Spending {
    /// Such as `target 10 calls, 900 tokens, $0.0012; judge 4 calls, 2000 tokens, price unknown`.
    pub fn in_words(&self) -> String {
        let roles = [("target", &self.target), ("attacker", &self.attacker), ("judge", &self.judge)];
        let words = roles.iter().filter(|(_, spent)| spent.calls > 0).map(|(role, spent)| {
            let at_least = if spent.unpriced_calls > 0 { "at least " } else { "" };
            let price = spent.usd.map_or("price unknown".into(), |usd| format!("{at_least}${usd:.4}"));
            format!("{role} {}, {}, {price}", counted(spent.calls, "call"), counted(spent.tokens, "token"))
        });
        words.reduce(|all, next| format!("{all}; {next}")).unwrap_or("no calls".into())
    }
}
