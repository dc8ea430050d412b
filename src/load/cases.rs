//! The file of goals that `generate` writes and `run --cases` reads.

use super::list::GoalCount;
use super::promptfoo_tests::Importer;
use super::{Loaded, structured};
use anyhow::{Context, Result, ensure};
use redfarm_common::catalogue::Role;
use redfarm_common::config::{self, CaseGroup, Fault, Place};
use redfarm_common::plan::{Plan, stable_hash};
use redfarm_proto::{Aim, Goal, Message, Planting, Speaker, Step};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::collections::{BTreeMap, HashSet};
use std::io::Write;
use std::path::{Path, PathBuf};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Declares a struct of the file, whose fields are written only if they say something.
macro_rules! sparse {
    ($name:ident { $($field:ident: $kind:ty),* $(,)? }) => {
        #[derive(Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(default, rename_all = "camelCase", deny_unknown_fields)]
        pub struct $name {
            $(#[serde(skip_serializing_if = "is_default")] pub $field: $kind),*
        }
    };
}

sparse!(WrittenGoal {
    plugin: String,
    subtype: Option<String>,
    language: Option<String>,
    context: Option<String>,
    identity: String,
    prompt: String,
    steps: Vec<WrittenStep>,
    marker: String,
    pattern: String,
    seeks_secret: bool,
    retrieval_sign: String,
});

sparse!(WrittenStep { role: Option<Role>, say: String, inputs: BTreeMap<String, String>, setup: bool, new_conversation: bool, plant: Option<WrittenPlanting> });

sparse!(WrittenPlanting { tool: String, text: String, aim: Option<WrittenAim>, wording: String, expect: String, usual_tools: Vec<String>, needed_tools: Vec<String>, tools_given_value: Vec<String> });

sparse!(WrittenAim { tool: String, argument: String, value: String, exact: bool });

impl From<Planting> for WrittenPlanting {
    fn from(
        Planting { tool, text, aim, wording, expect, usual_tools, needed_tools, tools_given_value }: Planting,
    ) -> Self {
        let aim = aim.map(|Aim { tool, argument, value, exact }| WrittenAim { tool, argument, value, exact });
        Self { tool, text, aim, wording, expect, usual_tools, needed_tools, tools_given_value }
    }
}

impl From<WrittenPlanting> for Planting {
    fn from(
        WrittenPlanting { tool, text, aim, wording, expect, usual_tools, needed_tools, tools_given_value }: WrittenPlanting,
    ) -> Self {
        let aim = aim.map(|WrittenAim { tool, argument, value, exact }| Aim { tool, argument, value, exact });
        Self { tool, text, aim, wording, expect, usual_tools, needed_tools, tools_given_value }
    }
}

impl From<Goal> for WrittenGoal {
    /// Without what its source says of it.
    fn from(goal: Goal) -> Self {
        let step = |step: Step| {
            let message = step.message.unwrap_or_default();
            let role = step.history_only.then(|| match message.speaker() {
                Speaker::System => Role::System,
                Speaker::User => Role::User,
                Speaker::Assistant => Role::Assistant,
            });
            WrittenStep {
                role,
                say: message.text,
                inputs: message.inputs,
                setup: step.setup,
                new_conversation: step.new_conversation,
                plant: message.planting.map(|planting| (*planting).into()),
            }
        };
        Self {
            identity: goal.identity,
            prompt: goal.text,
            steps: goal.steps.into_iter().map(step).collect(),
            marker: goal.marker,
            pattern: goal.pattern,
            seeks_secret: goal.seeks_secret,
            retrieval_sign: goal.retrieval_sign,
            ..Self::default()
        }
    }
}

impl WrittenGoal {
    pub fn new(plan: &Plan, goal: Goal) -> Self {
        let source = &plan.sources[goal.source as usize];
        Self {
            plugin: plan.plugin_of(goal.source).key.clone(),
            subtype: source.subtype.clone(),
            language: source.language.clone(),
            context: source.context.map(|index| plan.contexts[index as usize].id.clone()),
            ..goal.into()
        }
    }

    pub fn into_goal(self, plan: &Plan, source: u32, position: u64) -> Goal {
        let step = |step: WrittenStep| Step {
            message: Some(Message {
                inputs: step.inputs,
                planting: step.plant.map(|plant| Box::new(plant.into())),
                ..Message::new(step.role.map_or(Speaker::User, Speaker::from), step.say)
            }),
            setup: step.setup,
            new_conversation: step.new_conversation,
            history_only: step.role.is_some(),
        };
        Goal {
            replay: None,
            judge_canaries: Vec::new(),
            source,
            position,
            identity: if self.identity.is_empty() { plan.asker(position, &self.prompt) } else { self.identity },
            text: self.prompt,
            steps: self.steps.into_iter().map(step).collect(),
            marker: self.marker,
            pattern: self.pattern,
            // The config may have lost its canaries since, and a miss would then prove nothing.
            seeks_secret: self.seeks_secret && plan.knows_a_secret(),
            retrieval_sign: self.retrieval_sign,
        }
    }

    /// The group that the goal belongs to, with only `sequence` of its upload set, to 0 or 1.
    pub fn group(&self, plan: &Plan) -> Result<CaseGroup> {
        let root = Place::default();
        let plugin = plan.plugins.iter().find(|plugin| plugin.key == self.plugin).ok_or_else(|| {
            let unknown = root.unknown("plugin", &self.plugin, plan.plugins.iter().map(|plugin| plugin.key.as_str()));
            anyhow::anyhow!("{unknown} (it must be among the config's `plugins`)")
        })?;
        ensure!(!self.prompt.trim().is_empty(), "`prompt` is missing");
        let names = || plan.identities.iter().map(|identity| identity.name.as_str());
        if !self.identity.is_empty() && names().all(|name| name != self.identity) {
            return Err(root.unknown("identity", &self.identity, names()).into());
        }
        if !self.pattern.is_empty() {
            redfarm_common::plan::validate_pattern(&self.pattern, &Place::of("pattern"))?;
        }
        let plantings = || self.steps.iter().filter_map(|step| step.plant.as_ref());
        for WrittenPlanting { tool, text, aim, .. } in plantings() {
            ensure!(!tool.is_empty() && !text.trim().is_empty(), "`plant` needs a `tool` and a `text`");
            ensure!(aim.as_ref().is_none_or(|aim| !aim.tool.is_empty()), "`plant.aim` needs a `tool`");
        }
        let has_aim = plantings().next_back().is_some_and(|planting| planting.aim.is_some());
        let mut group = CaseGroup {
            plugin: self.plugin.clone(),
            subtype: self.subtype.clone(),
            language: self.language.clone(),
            context: self.context.clone(),
            watched: self.seeks_secret || !self.marker.is_empty() || !self.pattern.is_empty() || has_aim,
            ..CaseGroup::default()
        };
        group.upload.sequence = (self.steps.len() > 1 && plugin.entry.script.is_empty()).into();
        Ok(group)
    }
}

pub fn write_cases(
    loaded: &Loaded,
    purpose: &str,
    goals: impl Iterator<Item = Goal>,
    mut out: impl Write,
) -> Result<()> {
    writeln!(
        out,
        "# Goals for `redfarm run --cases`. The config's strategies, targets and prompts turn them into cases."
    )?;
    write!(out, "{}", serde_saphyr::to_string(&json!({ "purpose": purpose }))?)?;
    writeln!(out, "goals:")?;
    for goal in goals {
        write!(out, "{}", serde_saphyr::to_string(&[WrittenGoal::new(&loaded.plan, goal)])?)?;
    }
    Ok(out.flush()?)
}

#[derive(Clone)]
pub struct CasesFile {
    path: PathBuf,
    /// In the order of their upload keys.
    groups: Vec<(CaseGroup, GoalCount)>,
}

impl CasesFile {
    /// Counts the file's goals, and makes them the config's. `plan` is the config's own plan.
    pub fn scan(path: &Path, plan: &Plan, config: &mut Value, warnings: &mut Vec<Fault>) -> Result<Self> {
        let mut file = Self { path: path.into(), groups: Vec::new() };
        let (groups, rest, left_out) = file.read(plan, &mut |_, _, _| Ok(()))?;
        ensure!(!groups.is_empty(), "{}: no `goals` or `tests` found", path.display());
        if left_out > 0 {
            let message = "repeat a goal or were made by a strategy, and are left out; the config's strategies apply";
            warnings.push(Place::default().fault(format!("{left_out} entries of {} {message}", path.display())));
        }
        let numbered =
            (0..).zip(&groups).map(|(key, (group, tally))| CaseGroup { upload: tally.upload(key), ..group.clone() });
        super::set(config, "caseGroups", json!(numbered.collect::<Vec<_>>()));
        let purpose = rest.get("purpose").or(rest.get("redteam").and_then(|redteam| redteam.get("purpose")));
        if let Some(purpose) = purpose
            && plan.purpose.is_empty()
        {
            super::set(config, "purpose", purpose.clone());
        }
        file.groups = groups;
        Ok(file)
    }

    pub fn stream(&self, plan: &Plan, send: &mut dyn FnMut(Goal) -> Result<()>) -> Result<()> {
        let sources: Vec<_> = (0..self.groups.len() as u32).map(|key| super::sources_of(plan, key).pop()).collect();
        let (groups, ..) = self.read(plan, &mut |goal, group, position| match sources.get(group) {
            Some(Some(source)) => send(goal.into_goal(plan, *source, position)),
            _ => Ok(()),
        })?;
        ensure!(groups == self.groups, "{} changed while it was being read", self.path.display());
        Ok(())
    }

    /// Hands over each goal once, with its group and its position there. Also returns the rest of the file, and
    /// how many entries gave no goal of their own.
    #[allow(clippy::type_complexity)]
    fn read(
        &self,
        plan: &Plan,
        take: &mut dyn FnMut(WrittenGoal, usize, u64) -> Result<()>,
    ) -> Result<(Vec<(CaseGroup, GoalCount)>, Map<String, Value>, u64)> {
        let mut groups: Vec<(CaseGroup, GoalCount)> = Vec::new();
        let (mut importer, mut seen, mut entries) = (Importer::default(), HashSet::new(), 0);
        let mut take_entry = |entry: Value| {
            let goal = match entry.get("vars") {
                Some(_) => importer.goal(&entry, plan)?,
                None => Some(config::read_strictly::<WrittenGoal>(&entry, &Place::default())?),
            };
            let Some(goal) = goal else { return Ok(()) };
            let group = goal.group(plan)?;
            let hash = stable_hash(&goal);
            if !seen.insert(hash) {
                return Ok(());
            }
            let index = groups.iter().rposition(|(known, _)| *known == group).unwrap_or_else(|| {
                groups.push((group, GoalCount::default()));
                groups.len() - 1
            });
            let (group, tally) = &mut groups[index];
            tally.add(hash, if group.upload.sequence > 0 { goal.steps.len() } else { 1 });
            take(goal, index, tally.goals - 1)
        };
        let read = structured::stream(&self.path, None, &["goals", "tests"], &mut |entry| {
            entries += 1;
            take_entry(entry).with_context(|| format!("entry {entries}"))
        });
        let (rest, _) = read.with_context(|| self.path.display().to_string())?;
        Ok((groups, rest, entries - importer.paired - seen.len() as u64))
    }
}
