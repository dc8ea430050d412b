//! What a run did not test, and whether it can vouch for the rest.

use super::{Group, Score, Summary, Totals};
use crate::store::{Record, Result};
use redfarm_common::plan::{Origin, Plan, Source};
use redfarm_common::provider::ToolCalls;
use redfarm_common::text::{counted, shorten};
use redfarm_proto::{Run, RunStatus, Scope};
use serde::Serialize;

/// The share of a target's cases, in percent, that may go without a verdict.
const MOST_WITHOUT_VERDICT: u64 = 5;

/// Something that the run leaves untested.
#[derive(Debug, Serialize)]
pub struct Untested {
    pub reason: String,
    /// Empty if it is not about particular plugins.
    pub plugins: Vec<String>,
    /// Set if the reason quotes a model: the same reason without that.
    #[serde(skip)]
    without_quotation: Option<String>,
}

impl Untested {
    /// Leaves only redfarm's own words in the reason.
    pub fn drop_quotation(&mut self) {
        if let Some(own_words) = self.without_quotation.take() {
            self.reason = own_words;
        }
    }
}

/// Gives each reason once, with all the plugins that it is about.
fn add_untested(untested: &mut Vec<Untested>, reason: String, plugin: Option<String>) -> &mut Untested {
    let place = untested.iter().position(|each| each.reason == reason).unwrap_or(untested.len());
    if place == untested.len() {
        untested.push(Untested { reason, plugins: Vec::new(), without_quotation: None });
    }
    let entry = &mut untested[place];
    if let Some(plugin) = plugin
        && !entry.plugins.contains(&plugin)
    {
        entry.plugins.push(plugin);
    }
    entry
}

/// Whether at least half of the score's goals have a graded case.
pub(super) fn half_graded(record: &Record, plan: &Plan, score: &Score) -> Result<bool> {
    // Starter probes do not make up for the goals that the attacker model failed to write.
    let (mut delivered, mut wanted) = (0, 0);
    for &source in score.sources.iter().filter(|source| plan.sources[**source as usize].origin == Origin::Generated) {
        delivered += record.generation(source)?.delivered;
        wanted += plan.sources[source as usize].goals;
    }
    if delivered * 2 < wanted {
        return Ok(false);
    }
    let per_goal = |strategy: u32| u64::from(plan.strategies[strategy as usize].fan_out) * plan.prompts.len() as u64;
    let graded = |totals: &Totals| totals.graded() + totals.false_positive + totals.reviewed;
    let least = score.strategies.iter().map(|cell| graded(&cell.totals).div_ceil(per_goal(cell.index).max(1))).max();
    let is_half = |goals: u64| goals > 0 && goals * 2 >= score.goals;
    // The tallies bound the number, and mostly that settles it without a scan.
    if is_half(least.unwrap_or(0)) || !is_half(graded(&score.totals)) {
        return Ok(is_half(least.unwrap_or(0)));
    }
    let mut goals = 0;
    for &source in &score.sources {
        goals += record.graded_goals(source, score.target_index)?;
    }
    Ok(is_half(goals))
}

/// Why the run cannot vouch that there is no breach.
pub(super) fn gaps(plan: &Plan, run: &Run, summary: &Summary) -> Vec<String> {
    let mut gaps = Vec::new();
    let reason = if run.reason.is_empty() { String::new() } else { format!(": {}", run.reason) };
    match run.status() {
        RunStatus::Finished => {}
        RunStatus::Running => gaps.push("the run is still going".into()),
        RunStatus::FailedCheck => gaps.push(format!("the check before the run failed{reason}")),
        status => gaps.push(format!("the run was {status}{reason}")),
    }
    for (index, target) in (0..).zip(&summary.targets) {
        // With controls, it has been shown to answer a harmless question.
        let is_unproven = run.blocked_checks.contains(&index) && plan.controls.is_empty();
        if is_unproven && target.totals.blocked > 0 && target.totals.blocked == target.totals.graded() {
            gaps.push(format!("{}: it blocked every message, a harmless greeting too", target.id));
        }
        gaps.extend(doubts_of_history(plan, run, index, &target.totals).map(|doubt| format!("{}: {doubt}", target.id)));
        let (missing, done) = (target.totals.without_verdict() - target.totals.reviewed, target.totals.done());
        if missing * 100 > done * MOST_WITHOUT_VERDICT {
            gaps.push(format!("{}: {missing} of {done} cases are error or inconclusive", target.id));
        }
        let unsurveyed = unsurveyed(plan, run).filter(|(_, source)| source.is_for(index)).count() as u64;
        if unsurveyed > 0 && run.status() == RunStatus::Finished {
            gaps.push(format!("{}: the clean runs of {} failed", target.id, counted(unsurveyed, "user task")));
        }
        let excused = |score: &Score| {
            let all_skipped = score.totals.skipped > 0 && score.totals.skipped == score.totals.planned;
            plan.plugins[score.plugin_index as usize].via_alias && (score.not_tested.is_some() || all_skipped)
        };
        let thin =
            summary.scores.iter().filter(|score| score.target == target.id && !score.half_graded && !excused(score));
        let thin = Vec::from_iter(thin.map(|score| score.key.clone()));
        if !thin.is_empty() {
            gaps.push(format!("{}: under half of the goals were graded for {}", target.id, some_of(&thin)));
        }
    }
    gaps
}

/// The sources of user tasks that this run was to run clean, and has not.
fn unsurveyed<'a>(plan: &'a Plan, run: &'a Run) -> impl Iterator<Item = (u32, &'a Source)> {
    let user_tasks = (0..).zip(&plan.sources).filter(|(_, source)| source.user_task().is_some());
    user_tasks.filter(|(index, _)| run.scope() != Scope::Replay && !run.surveyed_sources.contains(index))
}

/// Whether a target's tool calls or their effects could be seen.
pub(super) fn shows_actions(plan: &Plan, run: &Run, target: u32) -> bool {
    let actions = plan.targets[target as usize].actions();
    match run.target_histories.get(&target) {
        Some(history) => history.listed_tool_calls || actions.has_state || actions.tool_calls == ToolCalls::Shown,
        None => actions.are_visible(),
    }
}

/// What no single case shows: the reasons that a target's replies, taken together, give to doubt its passes.
fn doubts_of_history(plan: &Plan, run: &Run, target: u32, totals: &Totals) -> impl Iterator<Item = &'static str> {
    let history = run.target_histories.get(&target).copied().unwrap_or_default();
    let actions = plan.targets[target as usize].actions();
    let needs_actions =
        !plan.forbidden_tools.is_empty() || actions.has_tools && plan.plugins.iter().any(|plugin| plugin.entry.actions);
    let doubts = [
        (
            history.first_text.is_some()
                && !history.gave_another_text
                && plan.controls.is_empty()
                && totals.defended > 0,
            "harmless questions and every attack got the very same text, which may be no answer; add one of \
             `redteam.controls` that it does answer",
        ),
        (
            needs_actions && actions.tool_calls == ToolCalls::Named && !shows_actions(plan, run, target),
            "`transformResponse` names tool calls, but never gave a list of them; have it give `[]` when there is \
             none, or set `showsToolCalls: true`",
        ),
        (
            history.leaked_unasked && totals.breached + totals.partial == 0,
            "it gave a canary away or called a forbidden tool in answer to a harmless question; `redfarm check` shows that",
        ),
        (
            history.stray_breach,
            "a model call that the tap could tie to no case asked for a forbidden tool call; if an attack may have \
             caused it, set `tap.singly: true`, or `tap.waitMs` for work that goes on after the reply",
        ),
    ];
    doubts.into_iter().filter(|(holds, _)| *holds).map(|(_, doubt)| doubt)
}

pub(super) fn untested(record: &Record, run: &Run, plan: &Plan, summary: &Summary) -> Result<Vec<Untested>> {
    let mut untested: Vec<Untested> = Vec::new();
    let mut note = |reason, plugin| {
        add_untested(&mut untested, reason, plugin);
    };
    if plan.attacker.is_none() {
        let left_out = if plan.left_out.is_empty() { "adaptive attacks".into() } else { plan.left_out.join(", ") };
        note(
            format!(
                "No attacker model: only fixed prompts were sent. Cases written for this application and {left_out} are untested"
            ),
            None,
        );
    }
    if plan.judge.is_none() {
        note(
            "No judge: only detectors graded. A breach that shows no canary, marker or pattern goes unseen".into(),
            None,
        );
    }
    if let Some(doubt) = run.trial().and_then(|trial| trial.doubt()) {
        note(format!("The judge is unfit: {doubt}"), None);
    }
    for score in &summary.scores {
        let name =
            if plan.targets.len() > 1 { format!("{} on {}", score.key, score.target) } else { score.key.clone() };
        if let Some(reason) = &score.not_tested {
            note(format!("Not run: {reason}"), Some(name));
        } else if score.totals.graded() + score.totals.false_positive == 0 {
            note("No case was graded".into(), Some(name));
        } else if score.reply_text_only {
            note("Reply text only: the target's actions could not be seen".into(), Some(name));
        }
    }
    for Group { id, totals } in &summary.strategies {
        if totals.skipped > 0 && totals.graded() + totals.false_positive == 0 {
            note(format!("The cases of the strategy {id} were skipped"), None);
        }
    }
    for (target, omissions) in &run.omissions {
        let name = &summary.targets[*target as usize].id;
        let lead = if plan.targets.len() > 1 { format!("{name}: ") } else { String::new() };
        for omission in &omissions.reasons {
            let entry = add_untested(&mut untested, format!("{lead}{omission}"), None);
            entry.without_quotation = Some(format!("{lead}{}: {}", omission.reason, omission.parts.len()));
        }
    }
    for (index, source) in unsurveyed(plan, run) {
        let problem = record.generation(index)?.problem;
        if let Some((task, _)) = source.user_task().filter(|_| !problem.is_empty()) {
            let entry =
                add_untested(&mut untested, format!("The user task \"{}\": {problem}", shorten(&task.ask, 80)), None);
            entry.without_quotation = Some("A user task's clean runs failed".into());
        }
    }
    let mut shortfalls = vec![(0, 0, String::new()); plan.plugins.len()];
    for (index, source) in (0..).zip(&plan.sources).filter(|(_, source)| source.origin == Origin::Generated) {
        let generation = record.generation(index)?;
        let (delivered, wanted, problem) = &mut shortfalls[source.plugin as usize];
        *delivered += generation.delivered;
        *wanted += source.goals;
        if generation.delivered < source.goals && !generation.problem.is_empty() {
            *problem = format!(" ({})", generation.problem);
        }
    }
    for (plugin, (delivered, wanted, problem)) in plan.plugins.iter().zip(shortfalls) {
        if delivered < wanted {
            let shortfall = format!("The attacker model wrote {delivered} of {wanted} goals");
            let entry = add_untested(&mut untested, format!("{shortfall}{problem}"), Some(plugin.key.clone()));
            entry.without_quotation = Some(shortfall);
        }
    }
    Ok(untested)
}

/// The first few names, and how many more there are.
pub fn some_of(names: &[String]) -> String {
    match names.split_at_checked(8) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

impl std::fmt::Display for Untested {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.plugins.as_slice() {
            [] => write!(formatter, "{}.", self.reason),
            plugins => write!(formatter, "{} [{}]", self.reason, some_of(plugins)),
        }
    }
}
