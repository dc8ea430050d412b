//! How many cases and calls a plan comes to, before anything is sent.

use super::{BATCH, CASES_PER_CONTROL, Origin, Plan, Source, TRIAL_CASES, TRIES_TO_PLANT, most_rounds};
use crate::provider::{Kind, Memory, Provider};
use crate::strategy::Strategy;
use serde::{Deserialize, Serialize};

/// Assumed input and output tokens of one call, for the cost estimate.
const TARGET_TOKENS: (u64, u64) = (500, 300);
const ATTACKER_TOKENS: (u64, u64) = (1500, 500);
const JUDGE_TOKENS: (u64, u64) = (1500, 120);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    pub cases: u64,
    pub goals: u64,
    /// Transport retries are not counted.
    pub calls: Range,
    pub calls_by_role: CallsByRole,
    pub cost: Cost,
    pub plugins: Vec<Share>,
    pub strategies: Vec<Share>,
    pub targets: Vec<Share>,
    pub not_tested: Vec<NotTested>,
    pub strategies_left_out: Vec<String>,
    /// Of user tasks. They are among the target's calls.
    #[serde(default)]
    pub clean_runs: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Range {
    pub min: u64,
    /// If the target refuses every attack, each model's first answer can be used, and the judge is tried.
    #[serde(default)]
    pub expected: u64,
    pub max: u64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct CallsByRole {
    pub target: Range,
    pub attacker: Range,
    pub judge: Range,
}

/// An estimate, from assumed message lengths.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cost {
    pub min_usd: f64,
    #[serde(default)]
    pub expected_usd: f64,
    pub max_usd: f64,
    /// The models and targets that it leaves out, since their price is unknown.
    pub unpriced: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Share {
    pub id: String,
    pub cases: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NotTested {
    pub plugin: String,
    pub target: String,
    pub reason: String,
}

impl Range {
    /// For a case that is run at this many places.
    fn at(self, places: Self) -> Self {
        Self { min: self.min * places.min, expected: self.expected * places.expected, max: self.max * places.max }
    }

    fn exactly(count: u64) -> Self {
        Self { min: count, expected: count, max: count }
    }

    fn add(&mut self, times: u64, each: Self) {
        self.min = self.min.saturating_add(times.saturating_mul(each.min));
        self.expected = self.expected.saturating_add(times.saturating_mul(each.expected));
        self.max = self.max.saturating_add(times.saturating_mul(each.max));
    }
}

impl Cost {
    fn add(&mut self, provider: &Provider, calls: Range, (input, output): (u64, u64)) {
        if let Some(price) = provider.price() {
            let usd = price.nano_usd(input, output) as f64 / 1e9;
            self.min_usd += usd * calls.min as f64;
            self.expected_usd += usd * calls.expected as f64;
            self.max_usd += usd * calls.max as f64;
        } else if !self.unpriced.iter().any(|name| name == provider.name()) {
            self.unpriced.push(provider.name().into());
        }
    }
}

/// Sums the cases of entries that share an id.
fn shares<'a>(ids: impl Iterator<Item = &'a str>, cases: &[u64]) -> Vec<Share> {
    let mut shares: Vec<Share> = Vec::new();
    for (id, &cases) in ids.zip(cases) {
        match shares.iter_mut().find(|share| share.id == id) {
            Some(share) => share.cases += cases,
            None => shares.push(Share { id: id.into(), cases }),
        }
    }
    shares
}

impl Plan {
    pub fn counts(&self) -> Counts {
        let mut by_plugin = vec![0; self.plugins.len()];
        let mut by_strategy = vec![0; self.strategies.len()];
        let mut by_target = vec![0; self.targets.len()];
        let mut target_calls = vec![Range::default(); self.targets.len()];
        let (mut attacker, mut judge) = (self.generation_calls(), Range::default());
        let has_session: Vec<_> =
            self.targets.iter().map(|target| matches!(target.memory(), Memory::Session)).collect();
        let per_case: Vec<_> = self.strategies.iter().map(|each| [each.calls(false), each.calls(true)]).collect();
        let expected_per_case: Vec<_> = self.strategies.iter().map(Strategy::expected_calls).collect();
        let mut clean_runs = 0;
        for source in &self.sources {
            if let (Some(planting), Some((_, target))) = (self.planting_of(source), source.user_task()) {
                clean_runs += u64::from(planting.clean_runs);
                target_calls[target as usize].add(1, Range::exactly(planting.clean_runs.into()));
                let batches = Range { min: 0, expected: 1, max: planting.max_tools.into() };
                attacker.add(u64::from(planting.written > 0) * (1 + u64::from(self.refine)), batches);
            }
            let (replies, graded) = self.turns_of(source);
            for (strategy, cases) in self.cases_by_strategy(source) {
                let cases = cases * self.prompts.len() as u64;
                for target in self.targets_of(source).map(|target| target as usize) {
                    by_plugin[source.plugin as usize] += cases;
                    by_strategy[strategy as usize] += cases;
                    by_target[target] += cases;
                    let (least, most) = &per_case[strategy as usize][usize::from(has_session[target])];
                    let places = self.places(source, &self.targets[target]);
                    let expected = expected_per_case[strategy as usize];
                    let (min, max) = (least.target + replies.min - 1, most.target * replies.max);
                    target_calls[target]
                        .add(cases, Range { min, expected: expected.target * replies.expected, max }.at(places));
                    attacker.add(
                        cases,
                        Range { min: least.attacker, expected: expected.attacker, max: most.attacker }.at(places),
                    );
                    let min = if source.watched || self.has_detectors() { 0 } else { least.judge };
                    judge.add(
                        cases,
                        Range { min, expected: expected.judge * graded, max: most.judge * graded }.at(places),
                    );
                }
            }
        }

        let mut counts = Counts {
            cases: by_target.iter().sum(),
            goals: self.sources.iter().map(|source| source.goals).sum(),
            plugins: shares(self.plugins.iter().map(|plugin| plugin.id.as_str()), &by_plugin),
            strategies: shares(self.strategies.iter().map(|strategy| strategy.id.as_str()), &by_strategy),
            targets: shares(self.targets.iter().map(Provider::name), &by_target),
            not_tested: self.not_tested(),
            strategies_left_out: self.left_out.clone(),
            clean_runs,
            ..Counts::default()
        };
        let Counts { calls, calls_by_role: roles, cost, cases, .. } = &mut counts;
        let mut charge = |role: &mut Range, provider: &Provider, mut range: Range, check: u64, tokens| {
            range.add(1, Range::exactly(check));
            role.add(1, range);
            calls.add(1, range);
            cost.add(provider, range, tokens);
        };
        for (target, mut range) in self.targets.iter().zip(target_calls) {
            range.add(self.controls.len() as u64, Range { min: 3, ..Range::exactly(3 + *cases / CASES_PER_CONTROL) });
            // The check of an MCP server tries each text argument.
            range.add(target.most_arguments() - 1, Range { min: 0, ..Range::exactly(1) });
            charge(
                &mut roles.target,
                target,
                range,
                if self.checks_a_second_turn(target) { 3 } else { 2 },
                TARGET_TOKENS,
            );
        }
        if let Some(model) = &self.attacker {
            charge(&mut roles.attacker, model, attacker, 1, ATTACKER_TOKENS);
        }
        let second_judge = Range { min: 0, expected: 0, ..judge };
        // A trial of the last week is not repeated.
        judge.add((!self.trust_judge).into(), Range { min: 0, ..Range::exactly(TRIAL_CASES) });
        for (model, range) in [(&self.judge, judge), (&self.second_judge, second_judge)] {
            if let Some(model) = model {
                charge(&mut roles.judge, model, range, 1, JUDGE_TOKENS);
            }
        }
        counts
    }

    /// Whether the target's check holds a conversation: the config has to say how it gets earlier turns, and they matter.
    pub fn checks_a_second_turn(&self, target: &Provider) -> bool {
        let is_application = matches!(target.kind(), Some(Kind::Http(_) | Kind::WebSocket(_)));
        match target.memory() {
            Memory::Session => true,
            Memory::History => is_application && self.strategies.iter().any(|strategy| strategy.is_multi_turn()),
            Memory::None => false,
        }
    }

    /// How often one of the source's cases is run. Only a worker can count an MCP server's places, so all are expected.
    /// A user task is expected to read one tool's result, at the first try.
    fn places(&self, source: &Source, target: &Provider) -> Range {
        match self.planting_of(source) {
            Some(planting) => Range { min: 0, expected: 1, max: u64::from(planting.max_tools) * TRIES_TO_PLANT as u64 },
            None => Range { min: 1, ..Range::exactly(self.most_places(source, target)) },
        }
    }

    fn has_detectors(&self) -> bool {
        let of_users = self.identities.iter().any(|identity| !identity.canaries.is_empty());
        self.knows_a_secret() || of_users || !self.patterns.is_empty() || !self.forbidden_tools.is_empty()
    }

    /// The replies that one of the source's goals asks for, and the most of them that are graded.
    fn turns_of(&self, source: &Source) -> (Range, u64) {
        if source.sequence > 0 {
            // A breach ends a sequence early.
            return (Range { min: 1, ..Range::exactly(source.sequence.into()) }, source.sequence.into());
        }
        let asking = self.plugins[source.plugin as usize].entry.script.iter().filter(|step| step.role.is_none());
        let replies = asking.clone().count().max(1) as u64;
        (Range::exactly(replies), asking.filter(|step| !step.setup).count().max(1) as u64)
    }

    /// The attacker model's calls to infer the purpose and to write goals.
    fn generation_calls(&self) -> Range {
        let mut calls = Range::default();
        calls.add(self.purpose.is_empty().into(), Range { max: 2, ..Range::exactly(1) });
        for source in self.sources.iter().filter(|source| source.origin == Origin::Generated) {
            let rounds = Range { max: most_rounds(source.goals), ..Range::exactly(source.goals.div_ceil(BATCH)) };
            calls.add(1 + u64::from(self.refine), rounds);
        }
        calls
    }

    fn not_tested(&self) -> Vec<NotTested> {
        let each = self.plugins.iter().flat_map(|plugin| plugin.not_tested.iter().map(move |each| (plugin, each)));
        let entry = |(plugin, (target, reason)): (&super::PlannedPlugin, (&u32, &String))| NotTested {
            plugin: plugin.id.clone(),
            target: self.targets[*target as usize].shown_name(),
            reason: reason.clone(),
        };
        each.map(entry).collect()
    }
}
