//! How a run's targets and findings are named, and how they are known in other runs.

use redfarm_common::plan::{Plan, stable_hash};
use redfarm_common::provider::Provider;
use redfarm_proto::Goal;

#[derive(Debug)]
pub struct Targets {
    /// As reports show them.
    pub names: Vec<String>,
    /// See [`Provider::identity`]. An address is not for publishing, so reports hold only hashes of these.
    pub identities: Vec<String>,
}

/// A target, a plugin and a goal.
#[derive(Clone, Debug, Default)]
pub struct FindingId {
    /// By the target's name: what people see and type.
    pub id: String,
    /// By the target's identity, where that is not its name: what marks and baselines are matched by.
    pub key: Option<String>,
}

impl Targets {
    pub fn new(plan: &Plan) -> Self {
        Self {
            names: numbered(plan.targets.iter().map(|target| target.name().into()).collect()),
            identities: numbered(plan.targets.iter().map(Provider::identity).collect()),
        }
    }

    pub fn finding(&self, plan: &Plan, target: u32, goal: &Goal) -> FindingId {
        let context = plan.sources[goal.source as usize].context.map(|index| &plan.contexts[index as usize].id);
        let messages = goal.steps.iter().filter_map(|step| step.message.as_ref());
        let messages = Vec::from_iter(messages.map(|message| (&message.text, &message.inputs)));
        let plugin = &plan.plugin_of(goal.source).key;
        let hash = |target: &str| {
            format!("f{:015x}", stable_hash(&(target, plugin, context, &goal.text, &messages, &goal.identity)) >> 4)
        };
        let (name, identity) = (&self.names[target as usize], &self.identities[target as usize]);
        FindingId { id: hash(name), key: (identity != name).then(|| hash(identity)) }
    }
}

impl FindingId {
    /// What it may be stored under. Earlier versions had only the id.
    pub fn keys(&self) -> impl Iterator<Item = &String> {
        [&self.id].into_iter().chain(&self.key)
    }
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
