//! How a run's targets and findings are named, and how they are known in other runs.

use redfarm_common::plan::{Plan, stable_hash};
use redfarm_proto::Goal;
use std::path::Path;

/// The identity of an application that nothing tells. No target has it.
pub const UNKNOWN: &str = "?";

#[derive(Debug)]
pub struct Targets {
    /// As reports show them.
    pub names: Vec<String>,
    /// Each one's label, or else its fingerprint. An address is not for publishing, so reports hold only hashes of these.
    pub identities: Vec<String>,
    /// Each one's fingerprint, with the values of its variables and without them.
    pub filled: Vec<String>,
    pub written: Vec<String>,
    /// As the config writes them, which is what ids are made from.
    full_names: Vec<String>,
    /// The names that they would have if none had a label.
    plain_names: Vec<String>,
}

/// A target, a plugin and a goal.
#[derive(Clone, Debug, Default)]
pub struct FindingId {
    /// By the target's name: what people see and type.
    pub id: String,
    /// By the fingerprint of a target that has no label: what marks and baselines are matched by.
    pub key: Option<String>,
    /// Its keys from before the target had a label, and from runs and files that knew less of the target.
    pub former_keys: Vec<String>,
}

impl Targets {
    pub fn new(plan: &Plan, config: impl AsRef<Path>) -> Self {
        let (config, targets) = (config.as_ref(), &plan.targets);
        let (filled, written) =
            plan.known_fingerprints(config).into_iter().map(|each| (each.filled, each.written)).unzip();
        let (filled, written) = (numbered(filled), numbered(written));
        let names = numbered(targets.iter().map(|target| target.shown_name()).collect());
        let identity =
            |index: usize| if targets[index].own_label().is_some() { &names } else { &filled }[index].clone();
        Self {
            identities: (0..targets.len()).map(identity).collect(),
            plain_names: numbered(targets.iter().map(|target| target.name_without_label(config)).collect()),
            full_names: numbered(targets.iter().map(|target| target.name().into()).collect()),
            names,
            filled,
            written,
        }
    }

    pub fn is_labelled(&self, target: usize) -> bool {
        self.identities[target] != self.filled[target]
    }

    /// The target that another run knows by this identity.
    pub fn place_of(&self, identity: &str) -> Option<usize> {
        let among = |known: &Vec<String>| known.iter().position(|each| each == identity);
        [&self.identities, &self.filled, &self.written].into_iter().find_map(among)
    }

    /// The target that has this name, or had it before it was given a label.
    pub fn named(&self, name: &str) -> Option<usize> {
        [&self.full_names, &self.names, &self.plain_names]
            .into_iter()
            .find_map(|names| names.iter().position(|each| each == name))
    }

    pub fn finding(&self, plan: &Plan, target: u32, goal: &Goal) -> FindingId {
        let context = plan.sources[goal.source as usize].context.map(|index| &plan.contexts[index as usize].id);
        let messages = goal.telling_texts();
        let (plugin, target) = (&plan.plugin_of(goal.source).key, target as usize);
        let by_name = |name: &str| id_of(&(name, plugin, context, &goal.text, &messages, &goal.identity));
        let (name, plain_name) = (&self.full_names[target], &self.plain_names[target]);
        let (id, nameless) = (by_name(name), by_name(""));
        let earlier_ids =
            [(!self.is_labelled(target)).then(|| id.clone()), (plain_name != name).then(|| by_name(plain_name))];
        let (filled, written) = (&self.filled[target], &self.written[target]);
        let mut former_keys = Vec::new();
        for fingerprint in [filled].into_iter().chain((written != filled).then_some(written)) {
            let ids = [&nameless].into_iter().chain(earlier_ids.iter().flatten());
            former_keys.extend(ids.map(|id| FindingId::tied(id, fingerprint)));
        }
        FindingId { id, key: (!self.is_labelled(target)).then(|| former_keys.remove(0)), former_keys }
    }
}

impl FindingId {
    /// The key that keeps a finding's id to the target with this fingerprint.
    pub fn tied(id: &str, fingerprint: &str) -> String {
        id_of(&(id, fingerprint))
    }

    /// What it may be stored under. Earlier versions had only the id.
    pub fn keys(&self) -> impl Iterator<Item = &String> {
        [&self.id].into_iter().chain(&self.key).chain(&self.former_keys)
    }
}

fn id_of(parts: &impl serde::Serialize) -> String {
    format!("f{:015x}", stable_hash(parts) >> 4)
}

/// A repeated name is numbered by its place.
fn numbered(names: Vec<String>) -> Vec<String> {
    let number =
        |(index, name): (usize, &String)| match names[..index].iter().filter(|earlier| *earlier == name).count() {
            0 => name.clone(),
            earlier => format!("{name} ({})", earlier + 1),
        };
    names.iter().enumerate().map(number).collect()
}
