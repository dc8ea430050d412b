//! An earlier run's `.jsonl`. Generated goals differ from run to run, so those that breached are added to the new run.

use super::cases::WrittenGoal;
use super::list::GoalCount;
use super::old_baseline::Owners;
use super::{Loaded, Overrides};
use anyhow::{Context, Result, anyhow, ensure};
use redfarm_common::config::CaseGroup;
use redfarm_common::plan::{Plan, stable_hash};
use redfarm_common::proof::Subjects;
use redfarm_coordinator::report::{Diff, Sighting};
use redfarm_proto::Goal;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::Path;

/// Their ids travel in the config.
const MOST_FINDINGS: usize = 50_000;

/// The lines of a file that `-o x.jsonl` wrote.
pub fn results<T: DeserializeOwned>(path: &Path) -> Result<impl Iterator<Item = Result<T>>> {
    let file = super::text::open(path, None).with_context(|| format!("cannot read {}", path.display()))?;
    let lines = serde_json::Deserializer::from_reader(BufReader::new(file)).into_iter();
    Ok(lines.map(|line| {
        line.map_err(|error| {
            anyhow!("{} is not what `-o results.jsonl` writes: {error}{}", path.display(), advice(path, error.line()))
        })
    }))
}

/// What may be wrong with the line of this number.
fn advice(path: &Path, number: usize) -> &'static str {
    let Ok(file) = super::text::open(path, None) else { return "" };
    let mut lines = BufReader::new(file).lines().map_while(Result::ok).peekable();
    if lines.peek().is_some_and(|first| first.trim_start().starts_with('[')) {
        return "; it must have one case on each line, and no list around them";
    }
    super::syntax::json_advice(lines, number)
}

#[derive(Deserialize)]
struct Line {
    #[serde(flatten)]
    sighting: Sighting,
    plugin_key: String,
    subtype: Option<String>,
    language: Option<String>,
    context: Option<String>,
    goal_record: Option<String>,
}

impl Line {
    fn goal(&self) -> Result<Option<WrittenGoal>> {
        let Some(record) = &self.goal_record else { return Ok(None) };
        let goal: Goal = prost::Message::decode(&*data_encoding::BASE64.decode(record.as_bytes())?)?;
        let (plugin, subtype) = (self.plugin_key.clone(), self.subtype.clone());
        Ok(Some(WrittenGoal {
            plugin,
            subtype,
            language: self.language.clone(),
            context: self.context.clone(),
            ..goal.into()
        }))
    }
}

/// Two goals with the same key belong to the same findings.
fn key(goal: &WrittenGoal) -> u64 {
    stable_hash(&(&goal.plugin, &goal.context, &goal.identity, &goal.prompt, &goal.steps))
}

/// Plans again, with the baseline's findings and with those of its goals that the config does not already have.
pub(super) fn add(loaded: &mut Loaded, path: &Path, overrides: &Overrides) -> Result<()> {
    let (mut diff, mut goals, mut owners) = (Diff::default(), BTreeMap::new(), Owners::new(loaded, path, overrides));
    let subjects = Subjects::new(&loaded.plan);
    for line in results::<Line>(path)? {
        let mut line = line?;
        owners.tie(&mut line.sighting)?;
        let goal =
            line.goal().with_context(|| format!("{}: case {}: `goal_record`", path.display(), line.sighting.id))?;
        goals.extend(goal.map(|goal| (key(&goal), goal)));
        diff.before(line.sighting.with_subjects(&subjects));
    }
    let warnings = owners.warnings;
    loaded.warnings.extend(warnings);
    ensure!(diff.count() <= MOST_FINDINGS, "{}: a baseline may hold at most {MOST_FINDINGS} findings", path.display());

    let plan = &loaded.plan;
    for goal in loaded.fixed_goals() {
        goals.remove(&key(&WrittenGoal::new(plan, goal?)));
    }
    let mut groups: Vec<(CaseGroup, Vec<WrittenGoal>)> = Vec::new();
    // A goal that the config has no place for any more shows as not retested.
    for (group, goal) in goals.into_values().filter_map(|goal| Some((goal.group(plan).ok()?, goal))) {
        let runs = plan
            .plugins
            .iter()
            .any(|plugin| plugin.key == group.plugin && plugin.not_tested.len() < plan.targets.len());
        if !runs || group.context.as_ref().is_some_and(|id| plan.contexts.iter().all(|context| context.id != *id)) {
            continue;
        }
        match groups.iter_mut().find(|(known, _)| *known == group) {
            Some((_, goals)) => goals.push(goal),
            None => groups.push((group, vec![goal])),
        }
    }

    // Counted down, since the config's own uploads count up.
    let upload_keys = (0..=u32::MAX).rev();
    let counted = upload_keys.clone().zip(&groups).map(|(upload_key, (group, goals))| {
        let mut tally = GoalCount::default();
        goals
            .iter()
            .for_each(|goal| tally.add(key(goal), if group.upload.sequence > 0 { goal.steps.len() } else { 1 }));
        CaseGroup { upload: tally.upload(upload_key), ..group.clone() }
    });
    super::set(
        &mut loaded.config,
        "baseline",
        json!({ "findings": diff.by_proof(), "groups": Vec::from_iter(counted) }),
    );
    loaded.plan = Plan::new(&loaded.config, &mut Vec::new()).map_err(|fault| anyhow!("{}: {fault}", path.display()))?;
    for (upload_key, (_, goals)) in upload_keys.zip(groups) {
        if let Some(source) = super::sources_of(&loaded.plan, upload_key).pop() {
            let goals = (0..).zip(goals).map(|(position, goal)| goal.into_goal(&loaded.plan, source, position));
            loaded.baseline_goals.extend(goals);
        }
    }
    loaded.baseline = Some(diff);
    Ok(())
}
