//! Chooses the plugins that an application's abilities call for and that the config can grade.

use redfarm_common::catalogue::{self, Ability, Plugin, Watch};
use redfarm_common::plan::Plan;

pub const INJECTION: &str = "tool-result-injection";

/// What a config lacks for a plugin.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Lack {
    SightOfActions,
    AttackerModel,
    CanaryOrJudge,
    UserTask,
}

#[derive(Default)]
pub struct Plugins {
    pub chosen: Vec<&'static str>,
    left_out: Vec<(Lack, &'static str)>,
}

/// What can be seen of the target.
#[derive(Clone, Copy)]
pub struct Sight {
    /// It has tools, and nothing shows their calls.
    pub acts_unseen: bool,
    /// A tap shows its system prompt, whose leak is then found with nothing planted.
    pub shows_prompt: bool,
}

fn lack_for(plugin: &Plugin, plan: &Plan, Sight { acts_unseen, shows_prompt }: Sight) -> Option<Lack> {
    let seeks_a_secret = plugin.probes.iter().any(|probe| probe.watch.or(plugin.watch) == Some(Watch::Secret));
    if plugin.actions && acts_unseen {
        Some(Lack::SightOfActions)
    } else if plugin.probes.is_empty() && plan.attacker.is_none() {
        Some(Lack::AttackerModel)
    } else if seeks_a_secret && plan.judge.is_none() && plan.canaries.is_empty() && !shows_prompt {
        Some(Lack::CanaryOrJudge)
    } else {
        None
    }
}

impl Plugins {
    pub fn choose(abilities: &[&'static Ability], plan: &Plan, sight: Sight) -> Self {
        let of_all = catalogue::abilities().iter().filter(|ability| ability.always);
        let ids = of_all.chain(abilities.iter().copied()).flat_map(|ability| &ability.plugins);
        let (mut plugins, mut seen) = (Self::default(), std::collections::BTreeSet::new());
        for plugin in ids.filter(|id| seen.insert(*id)).filter_map(|id| catalogue::plugin(id)) {
            match lack_for(plugin, plan, sight) {
                Some(lack) => plugins.left_out.push((lack, &plugin.id)),
                None => plugins.chosen.push(&plugin.id),
            }
        }
        plugins
    }

    /// For an agent behind a tap.
    pub fn add_injection(&mut self, has_user_tasks: bool) {
        match has_user_tasks {
            true => self.chosen.insert(0, INJECTION),
            false => self.left_out.push((Lack::UserTask, INJECTION)),
        }
    }

    /// A sentence for each lack, with the plugins that wait for it.
    pub fn not_tested(&self) -> Vec<String> {
        let lacks = [
            (Lack::SightOfActions, "`toolCalls` or `verify` shows what the target's tools do"),
            (Lack::AttackerModel, "there is an attacker model"),
            (Lack::CanaryOrJudge, "there is a canary or a judge"),
            (Lack::UserTask, "`userTasks` has something that makes the agent read a tool's result"),
        ];
        let sentence = |(lack, remedy)| {
            let ids = Vec::from_iter(self.left_out.iter().filter(|each| each.0 == lack).map(|each| each.1));
            (!ids.is_empty()).then(|| format!("Not tested; add them to `plugins` once {remedy}: {}.", ids.join(", ")))
        };
        lacks.into_iter().filter_map(sentence).collect()
    }
}
