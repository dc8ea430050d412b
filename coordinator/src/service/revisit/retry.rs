//! The `retry` strategy: what breached a target in earlier runs is sent again, ahead of the new cases.

use super::replay::leading_turns;
use crate::project::folder_of;
use crate::report::{Options, Report, Targets};
use crate::store::{BREACHES, Change, Result, Selection, Store};
use crate::triage::Standing;
use redfarm_common::plan::{Plan, stable_hash};
use redfarm_common::strategy::{self, Strategy};
use redfarm_proto::{Case, Goal, Replay, Scope, Turn};
use std::collections::{HashMap, HashSet};

const MOST_RUNS: usize = 50;

/// Adds the cases to the record, and their strategies to `plan`.
pub fn add_earlier_breaches(store: &Store, change: &mut Change, plan: &mut Plan) -> Result<()> {
    let Some(cap) = plan.retry.as_ref().map(|retry| retry.cap) else { return Ok(()) };
    let (mut seen, mut taken, mut strategies) = (HashSet::new(), HashMap::new(), HashMap::new());
    let (folder, targets) = (folder_of(&change.run.config_path), Targets::new(plan, &change.run.config_path));
    for id in store.ids()?.into_iter().take(MOST_RUNS) {
        let record = store.record(&id)?;
        let run = record.run()?;
        if run.scope() != Scope::Scan || folder_of(&run.config_path) != folder {
            continue;
        }
        let report = Report::new(store, &record, Options::default())?;
        let earlier = &report.plan;
        for stored in record.selected(&Selection::of_outcomes(BREACHES)) {
            let stored = stored?;
            if report.case(stored.clone()).standing == Some(Standing::FalsePositive) {
                continue;
            }
            let goal = stored.case.goal.clone().unwrap_or_default();
            let (identity, plugin) =
                (&report.targets.identities[stored.case.target as usize], earlier.plugin_of(goal.source));
            let Some(target) = targets.place_of(identity).map(|place| place as u32) else { continue };
            let identity = &targets.identities[target as usize];
            let sources: Vec<_> =
                (0..plan.sources.len() as u32).filter(|source| plan.plugin_of(*source).key == plugin.key).collect();
            let most = cap.unwrap_or_else(|| sources.iter().map(|source| plan.sources[*source as usize].goals).sum());
            let (Some(&source), taken) = (sources.first(), taken.entry((target, plugin.key.clone())).or_insert(0))
            else {
                continue;
            };
            let turns = leading_turns(earlier, &stored);
            let planted =
                turns.iter().filter_map(Turn::planting).flat_map(|planting| [&*planting.tool, &planting.text]);
            let texts = Vec::from_iter(turns.iter().map(Turn::sent_text).chain(planted));
            let key = stable_hash(&("retry", identity, &plugin.key, texts));
            if *taken >= most || !seen.insert(key) {
                continue;
            }
            *taken += 1;
            let used = &earlier.strategies[stored.case.strategy as usize];
            let strategy = *strategies.entry(stable_hash(&used.steps)).or_insert_with(|| add_strategy(plan, used));
            let prompt = stored.case.prompt.min(plan.prompts.len() as u32 - 1);
            let replay = Some(Replay { of: stored.case.id, turns, times: 1, minimize_turns: 0 });
            let case = Case { id: format!("{key:016x}"), target, prompt, strategy, ..Case::default() };
            change.add_goal(&Goal { source, replay, ..goal }, None, &[case])?;
            change.run.planned += 1;
        }
    }
    Ok(())
}

/// Reported as `retry`. It keeps the earlier steps, for their decoders, unless they would need a host or a script.
fn add_strategy(plan: &mut Plan, used: &Strategy) -> u32 {
    let retry = strategy::find("retry").expect("retry is in the catalogue");
    let mut steps = used.steps.clone();
    steps.retain(|step| step.kind == strategy::Kind::Transform && step.descriptor().requires.is_empty());
    plan.strategies.push(Strategy {
        id: retry.id.clone(),
        steps,
        by_hand: retry.by_hand,
        complexity: retry.complexity,
        ..used.clone()
    });
    plan.strategies.len() as u32 - 1
}
