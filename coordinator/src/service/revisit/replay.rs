//! The cases of a replay: each sends one earlier case's turns again.

use super::plans::{self, CurrentConfig};
use crate::report::{Options, Report};
use crate::store::{BREACHES, Change, Record, Result, Selection, Store, StoredCase};
use crate::triage::Standing;
use redfarm_common::plan::Plan;
use redfarm_proto::{Basis, Case, Replay, ReplayBreaches, Scope, Turn};
use tonic::Status;

const MOST_TRIES: u32 = 1000;

pub fn fill(
    store: &Store,
    id: &str,
    source: &Record,
    current: Option<CurrentConfig>,
    wanted: &ReplayBreaches,
) -> Result<Plan, Status> {
    if wanted.times == 0 || wanted.times.max(wanted.paraphrases).max(wanted.minimize_turns) > MOST_TRIES {
        return Err(Status::invalid_argument(format!("a replay takes 1 to {MOST_TRIES} tries")));
    }
    let report = Report::new(store, source, Options::default())?;
    let (run, mut plan) = (&report.run, report.plan.clone());
    if let Some(current) = current {
        plans::take_application(&mut plan, current)?;
    }
    let named = if wanted.id.is_empty() {
        None
    } else {
        let missing = || format!("run {} has no case or finding `{}`; `--run` names another run", run.id, wanted.id);
        let case = report.find_case(source, &wanted.id)?.ok_or_else(|| Status::not_found(missing()))?;
        if case.turns.is_empty() {
            return Err(Status::failed_precondition(format!("case {} sent no turn", case.id)));
        }
        source.case_numbered(case.number)?
    };
    store.record(id)?.change(|change| {
        if let Some(stored) = named {
            add_tries(change, &plan, stored, wanted)?;
        } else {
            for stored in source.selected(&Selection::of_outcomes(BREACHES)) {
                let stored = stored?;
                let standing = report.case(stored.clone()).standing;
                if !matches!(standing, Some(Standing::FalsePositive | Standing::Accepted)) {
                    add_tries(change, &plan, stored, wanted)?;
                }
            }
        }
        super::open(change, Scope::Replay, format!("Replay of run {}", run.id))?;
        change.run.purpose.clone_from(&run.purpose);
        Ok(())
    })?;
    Ok(plan)
}

fn add_tries(change: &mut Change, plan: &Plan, stored: StoredCase, wanted: &ReplayBreaches) -> Result<()> {
    let ReplayBreaches { times, minimize_turns, .. } = *wanted;
    let detected = stored
        .deciding_turn()
        .and_then(|turn| turn.grade.as_ref())
        .is_some_and(|grade| grade.basis() == Basis::Detector);
    let turns = leading_turns(plan, &stored);
    let StoredCase { mut case, .. } = stored;
    let mut goal = case.goal.take().unwrap_or_default();
    // The aim is now what a detector saw, so its silence counts even with no judge.
    goal.seeks_secret |= detected && plan.judge.is_none() && !goal.is_watched();
    goal.replay = Some(Replay { of: case.id.clone(), turns, times, minimize_turns });
    let paraphrases = if plan.attacker.is_some() { wanted.paraphrases } else { 0 };
    let tries = 0..if minimize_turns > 0 { 1 } else { times + paraphrases };
    let cases =
        tries.map(|index| Case { id: format!("{}-{}", case.id, index + 1), fan_out_index: index, ..case.clone() });
    change.add_goal(&goal, None, &Vec::from_iter(cases)).map(drop)
}

/// The turns up to the deciding one: all of a script's, but none that an attacker took back.
pub fn leading_turns(plan: &Plan, stored: &StoredCase) -> Vec<Turn> {
    let scripted = plan.strategies[stored.case.strategy as usize].attacker().is_none();
    let breach = stored.deciding_turn().filter(|turn| turn.outcome().is_breach());
    let mut tip = breach.or(stored.turns.last()).map_or(0, |turn| turn.number);
    let place = breach.or(stored.turns.last()).map(Turn::place);
    let mut leading = Vec::new();
    for turn in stored.turns.iter().rev().filter(|turn| Some(turn.place()) == place) {
        if turn.number == tip {
            tip = if scripted { turn.number - 1 } else { turn.parent };
            let Turn { parent, message, plain, technique, setup, turn_level_attack, format, .. } = turn.clone();
            leading.push(Turn {
                parent,
                message,
                plain,
                technique,
                setup,
                turn_level_attack,
                format,
                ..Turn::default()
            });
        }
    }
    leading.reverse();
    leading
}
