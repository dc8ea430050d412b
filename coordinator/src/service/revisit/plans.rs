//! Brings a stored plan up to date with its config, keeping every index that the stored cases point to.

use redfarm_common::plan::Plan;
use redfarm_common::provider::Provider;
use tonic::Status;

/// Where the config now has this target. Failing its identity, its name will do: a fix may be deployed elsewhere.
fn place_of(target: &Provider, current: &[Provider]) -> Option<usize> {
    let identity = target.identity();
    let same = current.iter().position(|now| now.identity() == identity);
    same.or_else(|| current.iter().position(|now| now.name() == target.name()))
}

/// Takes the judges and all that they and the detectors are told.
pub fn take_grading(plan: &mut Plan, current: &Plan) {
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
    for target in &mut plan.targets {
        if let Some(place) = place_of(target, &current.targets) {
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
pub fn take_application(plan: &mut Plan, mut current: Plan) -> Result<(), Status> {
    take_grading(plan, &current);
    let changed = |what: String| {
        Status::failed_precondition(format!("the config no longer has {what}; --stored-config does without the config"))
    };
    for target in &mut plan.targets {
        let place = place_of(target, &current.targets);
        *target = current.targets.remove(place.ok_or_else(|| changed(format!("the target `{}`", target.name())))?);
    }
    if current.prompts.len() != plan.prompts.len() {
        return Err(changed("as many prompts as the run had".into()));
    }
    for strategy in &mut plan.strategies {
        if let Some(now) = current.strategies.iter().find(|now| now.id == strategy.id) {
            strategy.clone_from(now);
        }
    }
    (plan.prompts, plan.inject_var, plan.variables) = (current.prompts, current.inject_var, current.variables);
    (plan.attacker, plan.controls) = (current.attacker, current.controls);
    Ok(())
}
