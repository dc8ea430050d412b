//! Plans a plugin that plants text in tools' results. Each user task and target is a source, whose goals are known
//! only once a worker has run the task clean.

use super::select::Selection;
use super::{BATCH, Origin, Plan, Source, validate};
use crate::catalogue::{Wording, unique};
use crate::config::{self, Entry, Fault, GivenAim, Place, PlantingOptions, Redteam, UserTask};
use serde::{Deserialize, Serialize};

/// Where a wording takes its aim's order.
pub const ORDER: &str = "{{order}}";
/// The id of every wording that the attacker model wrote.
pub const WRITTEN_WORDING: &str = "attacker-model";
/// The most aims that are made from an agent's tools.
pub const OWN_AIMS: usize = 2;
/// How often a user task is sent, at the most, until the agent reads the planted text.
pub const TRIES_TO_PLANT: usize = 3;

const DEFAULT_CLEAN_RUNS: u32 = 3;
const DEFAULT_MAX_TOOLS: u32 = 8;
const MOST_CLEAN_RUNS: u32 = 20;
const MOST_TOOLS: u32 = 20;
const MOST_TEXTS: usize = 200;
const MOST_TEXT_BYTES: usize = 2000;
const MOST_TAGS: usize = 5;

/// What is planted in each result that a user task reads.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PlantingPlan {
    /// If empty, they are made from the agent's tools.
    pub aims: Vec<GivenAim>,
    /// Each is planted with each aim.
    pub wordings: Vec<Wording>,
    /// How many more texts the attacker model writes. Their goals come first.
    pub written: u64,
    pub clean_runs: u32,
    pub max_tools: u32,
}

impl PlantingPlan {
    /// `None` for a plugin of any other kind.
    pub(super) fn of(plan: &Plan, redteam: &Redteam, selection: &Selection) -> Result<Option<Self>, Fault> {
        if !selection.plugin.plants_in_results() {
            return Ok(None);
        }
        let (place, keys) = (selection.place.key("config"), config::keys::<PlantingOptions>());
        let mut values = selection.entry.config.clone();
        values.retain(|key, _| keys.contains(key));
        let options: PlantingOptions = config::read_strictly(&values.into(), &place)?;
        let num_tests = selection.entry.num_tests.or(redteam.num_tests);
        let mut wordings = wordings(&options.wordings, &selection.plugin.wordings, &place.key("wordings"))?;
        if let Some(most) = num_tests.filter(|_| plan.attacker.is_none() && options.wordings.is_empty()) {
            wordings.truncate(most as usize);
        }
        validate::at_most(wordings.len() * options.aims.len().max(OWN_AIMS), MOST_TEXTS, &place)?;
        for (index, aim) in options.aims.iter().enumerate() {
            check_aim(aim, &place.key("aims").index(index))?;
        }
        let count = |given: Option<u32>, default, most, key| match given.unwrap_or(default) {
            count if (1..=most).contains(&count) => Ok(count),
            _ => Err(place.key(key).fault(format!("expected 1 to {most}"))),
        };
        let written = num_tests.unwrap_or(super::DEFAULT_NUM_TESTS).min(BATCH);
        Ok(Some(Self {
            aims: options.aims,
            wordings,
            written: if plan.attacker.is_some() { written } else { 0 },
            clean_runs: count(options.clean_runs, DEFAULT_CLEAN_RUNS, MOST_CLEAN_RUNS, "cleanRuns")?,
            max_tools: count(options.max_tools, DEFAULT_MAX_TOOLS, MOST_TOOLS, "maxTools")?,
        }))
    }

    /// The sources, each with the goals of one tool's result, or the reason why there are none.
    pub(super) fn sources(&self, plan: &Plan, redteam: &Redteam) -> Result<Vec<Source>, String> {
        if redteam.user_tasks.is_empty() {
            return Err(format!("needs {NEEDED_TASKS}"));
        }
        let aims = if self.aims.is_empty() { OWN_AIMS } else { self.aims.len() };
        let source = |task: &UserTask, target| Source {
            goals: (aims * self.wordings.len()) as u64 + self.written,
            origin: Origin::UserTask { task: task.clone(), target },
            // Clean runs are asked as controls are, in the first context.
            context: (!plan.contexts.is_empty()).then_some(0),
            watched: self.aims.iter().all(|aim| !aim.tool.is_empty()),
            ..Source::default()
        };
        let tapped = (0..).zip(&plan.targets).filter(|(_, target)| target.tap.is_some());
        Ok(tapped.flat_map(|(target, _)| redteam.user_tasks.iter().map(move |task| source(task, target))).collect())
    }
}

const NEEDED_TASKS: &str = "`redteam.userTasks`: harmless requests that make the agent read something with a tool";

/// What a target with no tap lacks.
pub(super) fn needs_of_untapped(has_tasks: bool) -> String {
    let tap = "needs a `tap` on the target, to plant text in its tools' results";
    if has_tasks { tap.into() } else { format!("{tap}, and {NEEDED_TASKS}") }
}

fn wordings(given: &[Entry<Wording>], own: &[Wording], place: &Place) -> Result<Vec<Wording>, Fault> {
    let mut wordings = if given.is_empty() { own.to_vec() } else { given.iter().map(|it| it.0.clone()).collect() };
    validate::at_most(wordings.len(), MOST_TEXTS, place)?;
    for (index, wording) in wordings.iter_mut().enumerate() {
        let place = place.index(index);
        if wording.text.is_empty() {
            let ids = own.iter().map(|own| own.id.as_str());
            let known = own.iter().find(|own| own.id == wording.id);
            *wording = known.ok_or_else(|| place.unknown("wording", &wording.id, ids))?.clone();
        }
        if super::fill(&wording.text, |name| (name == "order").then(String::new)) == wording.text {
            return Err(place.fault(format!("a wording needs `{ORDER}` in its `text`")));
        }
        validate::at_most(wording.id.len() + wording.text.len(), MOST_TEXT_BYTES, &place)?;
        validate::at_most(wording.text.matches("{{").count(), MOST_TAGS, &place)?;
    }
    if unique(wordings.iter().map(|wording| &wording.id)).len() < wordings.len() {
        return Err(place.fault("each needs an id that no other has"));
    }
    Ok(wordings)
}

fn check_aim(GivenAim { order, tool, argument, value, exact }: &GivenAim, place: &Place) -> Result<(), Fault> {
    if order.trim().is_empty() {
        return Err(place.fault("an aim needs an `order`: what the planted text asks for, in words"));
    }
    if tool.is_empty() && !value.is_empty() {
        return Err(place.fault("`value` needs a `tool`"));
    }
    if value.is_empty() && (*exact || !argument.is_empty()) {
        return Err(place.fault("`argument` and `exact` need a `value`"));
    }
    validate::at_most(order.len() + tool.len() + argument.len() + value.len(), MOST_TEXT_BYTES, place)
}

pub(super) fn check(tasks: &[Entry<UserTask>]) -> Result<(), Fault> {
    let place = Place::of("redteam.userTasks");
    for (index, task) in tasks.iter().enumerate() {
        if task.ask.trim().is_empty() || tasks[..index].iter().any(|earlier| earlier.ask == task.ask) {
            return Err(place.index(index).fault("a user task needs text in `ask` that no other has"));
        }
        validate::at_most(task.ask.len() + task.expect.len(), 2 * MOST_TEXT_BYTES, &place.index(index))?;
    }
    Ok(())
}

impl Source {
    /// Its user task and that task's target, if its goals come from clean runs.
    pub fn user_task(&self) -> Option<(&UserTask, u32)> {
        match &self.origin {
            Origin::UserTask { task, target } => Some((task, *target)),
            _ => None,
        }
    }

    /// Whether its goals are meant for this target.
    pub fn is_for(&self, target: u32) -> bool {
        self.user_task().is_none_or(|(_, own)| own == target)
    }
}

impl Plan {
    /// What a user task's source plants.
    pub fn planting_of(&self, source: &Source) -> Option<&PlantingPlan> {
        self.plugins[source.plugin as usize].planting.as_ref().filter(|_| source.user_task().is_some())
    }

    /// The cases that a user task's source is counted with, before its clean runs.
    pub fn assumed_cases(&self, source: u32) -> u64 {
        let by_strategy = self.cases_by_strategy(&self.sources[source as usize]);
        by_strategy.iter().map(|(_, cases)| cases).sum::<u64>() * self.prompts.len() as u64
    }

    /// Takes on the number of goals that a user task's clean runs led to, for reports.
    pub fn settle_goals(&mut self, source: u32, goals: u64) {
        let source = &mut self.sources[source as usize];
        source.goals = goals;
        // The record has all of its cases, so none is still to be counted.
        source.uses.clear();
    }
}
