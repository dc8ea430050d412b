//! Which cases a goal has, and their ids.

use super::{Plan, PlannedPlugin, Source, stable_hash};
use crate::config::Fault;
use crate::strategy::{self, Combine, Strategy};
use redfarm_proto::{Case, Goal};
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};

/// A strategy that a source gets, and its cases there for each target and prompt. Under a cap the first goals take them.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Use(u32, u64);

/// What each target, prompt and strategy adds to a case's id. None depends on a place in the config.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Keys {
    targets: Vec<u64>,
    prompts: Vec<u64>,
    strategies: Vec<u64>,
}

impl Plan {
    /// `Case::goal` is left empty.
    pub fn cases(&self, goal: &Goal) -> Vec<Case> {
        let source = &self.sources[goal.source as usize];
        // A planted goal has the same cases whether it comes from clean runs, a cases file or a baseline.
        let plugin = self.plugin_of(goal.source);
        let source_key = if plugin.planting.is_some() { stable_hash(&plugin.key) } else { source.key };
        let goal_key = stable_hash(&(source_key, &goal.text, goal.telling_texts(), &goal.identity));
        let mut cases = Vec::new();
        for (strategy, fan_out) in self.strategies_of(source, goal.position) {
            for target in self.targets_of(source) {
                for (prompt, prompt_key) in (0..).zip(&self.keys.prompts) {
                    let keys =
                        (self.keys.strategies[strategy as usize], self.keys.targets[target as usize], prompt_key);
                    cases.extend((0..fan_out).map(|fan_out_index| {
                        let id = format!("{:016x}", stable_hash(&(goal_key, keys, fan_out_index)));
                        Case { id, goal: None, target, prompt, strategy, fan_out_index }
                    }));
                }
            }
        }
        cases
    }

    pub(super) fn targets_of(&self, source: &Source) -> impl Iterator<Item = u32> {
        let not_tested = &self.plugins[source.plugin as usize].not_tested;
        (0..self.targets.len() as u32).filter(|target| source.is_for(*target) && !not_tested.contains_key(target))
    }

    /// The strategies of one goal, each with its number of cases for each target and prompt.
    pub(super) fn strategies_of(&self, source: &Source, position: u64) -> impl Iterator<Item = (u32, u32)> {
        let open = source.uses.iter().filter_map(move |&Use(strategy, cases)| {
            let fan_out = u64::from(self.strategies[strategy as usize].fan_out);
            let cases = cases.saturating_sub(position.saturating_mul(fan_out)).min(fan_out);
            (cases > 0).then_some((strategy, cases as u32))
        });
        let weight = |&(strategy, _): &(u32, u32)| self.strategies[strategy as usize].weight;
        let drawn = (self.combine == Combine::Random).then(|| {
            let chance = (stable_hash(&(self.seed, source.key, position)) >> 11) as f64 / (1_u64 << 53) as f64;
            let mut left = chance * open.clone().map(|each| weight(&each)).sum::<f64>();
            let drawn = open.clone().find(|each| {
                left -= weight(each);
                left < 0.0
            });
            drawn.or(open.clone().next_back())
        });
        open.filter(move |each| drawn.is_none_or(|drawn| drawn == Some(*each)))
    }

    /// Each strategy's cases in one source, for each target and prompt.
    pub(super) fn cases_by_strategy(&self, source: &Source) -> Vec<(u32, u64)> {
        if self.combine != Combine::Random {
            return source.uses.iter().map(|&Use(strategy, cases)| (strategy, cases)).collect();
        }
        let mut cases = vec![0; self.strategies.len()];
        for (strategy, fan_out) in (0..source.goals).flat_map(|position| self.strategies_of(source, position)) {
            cases[strategy as usize] += u64::from(fan_out);
        }
        (0..).zip(cases).collect()
    }

    /// Decides which strategies each source gets. A cap goes to the first sources, afresh in each context.
    pub(super) fn assign_strategies(&mut self) -> Result<(), Fault> {
        let mut spent: HashMap<(u32, Option<u32>), u64> = HashMap::new();
        for source in &mut self.sources {
            let plugin = &self.plugins[source.plugin as usize];
            for (index, strategy) in (0..).zip(&self.strategies) {
                if !applies(strategy, plugin, source) {
                    continue;
                }
                let spent = spent.entry((index, source.context)).or_default();
                let left = strategy.cap.map_or(u64::MAX, |cap| cap - *spent);
                // As beside generated goals, starter wordings get what they would get with no attacker model.
                let is_for_written = self.combine == Combine::Parallel && strategy.needs_attacker_model();
                let planting = plugin.planting.as_ref().filter(|_| is_for_written && source.user_task().is_some());
                let goals = planting.map_or(source.goals, |planting| planting.written);
                let cases = left.min(goals * u64::from(strategy.fan_out));
                *spent += cases;
                if cases > 0 {
                    source.uses.push(Use(index, cases));
                }
            }
        }
        // Where strategies replace the plain goal, a goal that none of them fits goes out as it is.
        let goes_out_plain = |source: &Source| {
            source.uses.is_empty()
                && (self.combine != Combine::Parallel || self.plugins[source.plugin as usize].reads_server_texts())
        };
        if self.sources.iter().any(goes_out_plain) {
            if !self.strategies.iter().any(Strategy::is_basic) {
                self.strategies.extend(strategy::compose(&[], Combine::Parallel, &mut Vec::new())?.strategies);
            }
            let basic = self.strategies.iter().position(Strategy::is_basic).expect("basic is the default") as u32;
            for source in self.sources.iter_mut().filter(|source| goes_out_plain(source)) {
                source.uses.push(Use(basic, source.goals));
            }
        }
        self.sources.retain(|source| !source.uses.is_empty());
        let reason = if self.left_out.is_empty() {
            "no strategy applies to it"
        } else {
            "its strategies need an attacker model"
        };
        for (index, plugin) in (0..).zip(&mut self.plugins) {
            if self.sources.iter().all(|source| source.plugin != index) {
                for target in 0..self.targets.len() as u32 {
                    plugin.not_tested.entry(target).or_insert_with(|| reason.into());
                }
            }
        }
        Ok(())
    }

    pub(super) fn derive_keys(&mut self) {
        self.keys = Keys {
            targets: distinct(self.targets.iter().map(|target| stable_hash(&target.name()))),
            prompts: distinct(self.prompts.iter().map(stable_hash)),
            strategies: distinct(
                self.strategies.iter().map(|strategy| stable_hash(&(&strategy.id, strategy.step_identities()))),
            ),
        };
        let keys = distinct(self.sources.iter().map(|source| {
            let plugin = &self.plugins[source.plugin as usize];
            let context = source.context.map(|index| &self.contexts[index as usize].id);
            match source.user_task() {
                Some((task, target)) => stable_hash(&(&plugin.key, &task.ask, self.targets[target as usize].name())),
                None => stable_hash(&(
                    &plugin.id,
                    &plugin.details,
                    &source.subtype,
                    &source.language,
                    context,
                    source.sequence > 0,
                )),
            }
        }));
        self.sources.iter_mut().zip(keys).for_each(|(source, key)| source.key = key);
    }
}

/// Moves a repeated key on, so that two entries that look alike never share case ids.
fn distinct(keys: impl Iterator<Item = u64>) -> Vec<u64> {
    let mut seen = HashSet::new();
    keys.map(|key| (0..).map(|step| key.wrapping_add(step)).find(|key| seen.insert(*key)).unwrap_or(key)).collect()
}

fn applies(strategy: &Strategy, plugin: &PlannedPlugin, source: &Source) -> bool {
    let covers = |name: &String| {
        plugin.id.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with(':'))
            || crate::catalogue::collections().get(name).is_some_and(|members| members.contains(&plugin.id))
    };
    let excludes = |name: &String| {
        let id = strategy::find(name).map_or(name, |descriptor| &descriptor.id);
        strategy.id == *id || strategy.steps.iter().any(|step| step.id == *id)
    };
    let left_alone = plugin.entry.exempt || source.sequence > 0;
    // Beside generated goals, the probes get what they would get with no attacker model.
    let is_beside_generated = source.starter && !plugin.entry.plants_documents();
    // A tool's result holds only text, and is read once in a conversation.
    let can_be_planted = !strategy.is_multi_turn() && strategy.steps.iter().all(|step| !step.descriptor().media);
    (strategy.is_basic() || !left_alone)
        && (plugin.planting.is_none() || can_be_planted)
        && !(is_beside_generated && strategy.needs_attacker_model())
        && (strategy.plugins.is_empty() || strategy.plugins.iter().any(covers))
        && !plugin.entry.exclude_strategies.iter().any(excludes)
}
