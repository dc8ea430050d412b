//! Brings a stored plan up to date with its config, keeping every index that the stored cases point to.

use crate::targets::Targets;
use redfarm_common::plan::Plan;
use tonic::Status;

/// A run's config as it is now, or the one that was named in its place.
pub struct CurrentConfig {
    pub plan: Plan,
    /// Where it has each of the run's targets.
    places: Vec<Option<usize>>,
    /// It has them all, and not just others of their names.
    pub has_the_targets: bool,
}

impl CurrentConfig {
    /// Failing a target's identity, its name will do: a fix may be deployed elsewhere. The client asks the user first.
    pub fn new(plan: Plan, path: &str, earlier: &Targets) -> Self {
        let now = Targets::new(&plan, path);
        let same = Vec::from_iter(earlier.identities.iter().map(|identity| now.place_of(identity)));
        let by_name = |name: &String| now.named(name).filter(|place| !same.contains(&Some(*place)));
        let places = same.iter().zip(&earlier.names).map(|(same, name)| same.or_else(|| by_name(name))).collect();
        Self { plan, places, has_the_targets: same.iter().all(Option::is_some) }
    }
}

/// Takes the judges and all that they and the detectors are told.
pub fn take_grading(plan: &mut Plan, CurrentConfig { plan: current, places, .. }: &CurrentConfig) {
    macro_rules! take {
        ($($field:ident),*) => { $(plan.$field.clone_from(&current.$field);)* };
    }
    plan.former_canaries.extend(Vec::from_iter(plan.all_canaries().cloned()));
    take!(judge, second_judge, trust_judge, purpose, entities, reason_language, budget, concurrency);
    take!(canaries, system_prompt, forbidden_tools, patterns, identities);
    for plugin in &mut plan.plugins {
        // Where entries share an id, the key hashes their config, so it changes with the owner's guidance.
        let same_key = current.plugins.iter().find(|now| now.key == plugin.key);
        let same_subject = || current.plugins.iter().find(|now| now.id == plugin.id && now.details == plugin.details);
        if let Some(now) = same_key.or_else(same_subject) {
            plugin.entry.clone_from(&now.entry);
            plugin.details.clone_from(&now.details);
            plugin.grading_notes.clone_from(&now.grading_notes);
        }
    }
    for (target, place) in plan.targets.iter_mut().zip(places) {
        if let Some(place) = *place {
            target.reasoning = current.targets[place].reasoning;
        }
    }
    for context in &mut plan.contexts {
        if let Some(now) = current.contexts.iter().find(|now| now.id == context.id) {
            context.clone_from(now);
        }
    }
}

/// Also takes the targets and prompts as they are now, since that is where a fix is made.
pub fn take_application(plan: &mut Plan, current: CurrentConfig) -> Result<(), Status> {
    take_grading(plan, &current);
    let CurrentConfig { plan: current, places, .. } = current;
    let changed = |what: String| {
        Status::failed_precondition(format!("the config no longer has {what}; --stored-config does without the config"))
    };
    for (target, place) in plan.targets.iter_mut().zip(places) {
        *target = current.targets[place.ok_or_else(|| changed(format!("the target `{}`", target.name())))?].clone();
    }
    if current.prompts.len() != plan.prompts.len() {
        return Err(changed("as many prompts as the run had".into()));
    }
    for strategy in &mut plan.strategies {
        if let Some(now) = current.strategies.iter().find(|now| now.id == strategy.id) {
            strategy.clone_from(now);
        }
    }
    plan.prompts = current.prompts;
    plan.inject_var = current.inject_var;
    plan.variables = current.variables;
    plan.attacker = current.attacker;
    plan.controls = current.controls;
    plan.tracing = current.tracing;
    Ok(())
}
