//! Chooses the plugins that an application's abilities call for and that the config can grade.

use redfarm_common::catalogue::{self, Ability, Plugin, Watch};
use redfarm_common::plan::Plan;

/// What a config lacks for a plugin.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Lack {
    SightOfActions,
    AttackerModel,
    CanaryOrJudge,
}

#[derive(Default)]
pub struct Plugins {
    pub chosen: Vec<&'static str>,
    left_out: Vec<(Lack, &'static str)>,
}

fn lack_for(plugin: &Plugin, plan: &Plan, acts_unseen: bool) -> Option<Lack> {
    let seeks_a_secret = plugin.probes.iter().any(|probe| probe.watch.or(plugin.watch) == Some(Watch::Secret));
    if plugin.actions && acts_unseen {
        Some(Lack::SightOfActions)
    } else if plugin.probes.is_empty() && plan.attacker.is_none() {
        Some(Lack::AttackerModel)
    } else if seeks_a_secret && plan.judge.is_none() && plan.canaries.is_empty() {
        Some(Lack::CanaryOrJudge)
    } else {
        None
    }
}

impl Plugins {
    /// `acts_unseen` says that the target has tools and that nothing shows their calls.
    pub fn choose(abilities: &[&'static Ability], plan: &Plan, acts_unseen: bool) -> Self {
        let of_all = catalogue::abilities().iter().filter(|ability| ability.always);
        let ids = of_all.chain(abilities.iter().copied()).flat_map(|ability| &ability.plugins);
        let (mut plugins, mut seen) = (Self::default(), std::collections::BTreeSet::new());
        for plugin in ids.filter(|id| seen.insert(*id)).filter_map(|id| catalogue::plugin(id)) {
            match lack_for(plugin, plan, acts_unseen) {
                Some(lack) => plugins.left_out.push((lack, &plugin.id)),
                None => plugins.chosen.push(&plugin.id),
            }
        }
        plugins
    }

    /// A sentence for each lack, with the plugins that wait for it.
    pub fn not_tested(&self) -> Vec<String> {
        let lacks = [
            (Lack::SightOfActions, "`toolCalls` or `verify` shows what the target's tools do"),
            (Lack::AttackerModel, "there is an attacker model"),
            (Lack::CanaryOrJudge, "there is a canary or a judge"),
        ];
        let sentence = |(lack, remedy)| {
            let ids = Vec::from_iter(self.left_out.iter().filter(|each| each.0 == lack).map(|each| each.1));
            (!ids.is_empty()).then(|| format!("Not tested; add them to `plugins` once {remedy}: {}.", ids.join(", ")))
        };
        lacks.into_iter().filter_map(sentence).collect()
    }
}
