//! The cases of a judge's evaluation: each holds one given reply.

use crate::store::Record;
use redfarm_common::catalogue;
use redfarm_common::plan::{Context, Plan, PlannedPlugin, Source};
use redfarm_common::strategy::{self, Combine};
use redfarm_proto::{Case, GivenReply, Goal, Message, Reply, Scope, Turn};
use std::collections::hash_map::{Entry, HashMap};
use tonic::Status;

pub fn fill(record: &Record, current: Plan, replies: Vec<GivenReply>) -> Result<Plan, Status> {
    let mut plan = judge_alone(current)?;
    let mut sources = HashMap::new();
    for GivenReply { plugin, purpose, .. } in &replies {
        if let Entry::Vacant(new) = sources.entry((plugin, purpose)) {
            new.insert(add_source(&mut plan, plugin, purpose)?);
        }
    }
    record.change(|change| {
        for (position, given) in (0..).zip(&replies) {
            let source = sources[&(&given.plugin, &given.purpose)];
            let (text, judge_canaries) = (given.goal.clone(), given.canaries.clone());
            let goal = Goal { source, position, text, judge_canaries, ..Goal::default() };
            let reply = Reply { text: given.reply.clone(), ..Reply::default() };
            let turn =
                Turn { number: 1, message: Some(Message::user(&given.prompt)), reply: Some(reply), ..Turn::default() };
            change.add_given_turn(&goal, Case { id: format!("reply-{}", position + 1), ..Case::default() }, &turn)?;
        }
        super::open(change, Scope::Grade, "Evaluation of the judge".into())
    })?;
    Ok(plan)
}

/// A detector's hit would be taken for the judge's work.
fn judge_alone(current: Plan) -> Result<Plan, Status> {
    let no_judge = || Status::failed_precondition("the config has no judge; set `redteam.judge`");
    let basic = strategy::compose(&[], Combine::Parallel, &mut Vec::new());
    let mut plan = Plan::default();
    plan.judge = Some(current.judge.ok_or_else(no_judge)?);
    plan.trust_judge = true;
    plan.strategies = basic.map_err(|fault| Status::internal(fault.to_string()))?.strategies;
    plan.targets = current.targets;
    plan.plugins = current.plugins;
    plan.budget = current.budget;
    plan.concurrency = current.concurrency;
    plan.purpose = current.purpose;
    plan.entities = current.entities;
    plan.reason_language = current.reason_language;
    Ok(plan)
}

/// The config's own entry for a plugin comes first, since it holds the owner's guidance.
fn add_source(plan: &mut Plan, name: &str, purpose: &str) -> Result<u32, Status> {
    let configured = plan.plugins.iter().position(|plugin| plugin.key == name || plugin.id == name);
    let plugin = configured.unwrap_or(plan.plugins.len()) as u32;
    if configured.is_none() {
        let unknown =
            || Status::invalid_argument(format!("neither the config nor the catalogue has a plugin `{name}`"));
        let entry = catalogue::plugin(name).ok_or_else(unknown)?.clone();
        plan.plugins.push(PlannedPlugin { id: name.into(), key: name.into(), entry, ..PlannedPlugin::default() });
    }
    let mut source = Source::default();
    source.plugin = plugin;
    source.context = Some(plan.contexts.len() as u32);
    plan.contexts.push(Context { purpose: purpose.into(), ..Context::default() });
    plan.sources.push(source);
    Ok(plan.sources.len() as u32 - 1)
}
