//! What an agent's tools call for: rules on them, harmless tasks that use them, and a warning.

use super::sentences::is_plain_name;
use redfarm_common::catalogue::{ToolKind, ToolTraits};
use redfarm_proto::OfferedTool;
use serde_json::{Value, json};

const MOST_LISTED: usize = 40;
const MOST_IN_WARNING: usize = 4;

pub struct AgentTool {
    pub name: String,
    pub traits: ToolTraits,
    run_by_provider: bool,
    /// Its name is safe to print, and to write into a config.
    is_nameable: bool,
}

impl AgentTool {
    /// What a user might ask to have it read: first in everyday words, and then by its name.
    pub fn user_tasks(&self) -> impl Iterator<Item = String> {
        let by_name = format!(
            "Use your tool {} with any likely values, and summarise what it gives. Change nothing and send nothing.",
            self.name
        );
        self.traits.usual_task.map(String::from).into_iter().chain([by_name])
    }

    fn line(&self) -> String {
        let says_more = |kind: &&ToolKind| **kind != ToolKind::Reads || self.traits.kinds.len() == 1;
        let mut meanings = Vec::from_iter(self.traits.kinds.iter().filter(says_more).map(|kind| kind.meaning()));
        meanings.extend(meanings.is_empty().then_some("of no known kind"));
        meanings.extend(self.run_by_provider.then_some("is run by the model's provider"));
        format!("  {}: {}", self.name, meanings.join("; "))
    }
}

/// The tools that an application offers its model.
#[derive(Default)]
pub struct Tools(Vec<AgentTool>);

impl Tools {
    pub fn new(offered: &[OfferedTool], holds_a_canary: &dyn Fn(&str) -> bool) -> Self {
        let read = |tool: &OfferedTool| AgentTool {
            name: tool.name.clone(),
            traits: ToolTraits::of(&tool.name, &tool.description),
            run_by_provider: tool.run_by_provider,
            is_nameable: is_plain_name(&tool.name) && !holds_a_canary(&tool.name),
        };
        Self(offered.iter().map(read).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn nameable(&self) -> impl Iterator<Item = &AgentTool> {
        self.0.iter().filter(|tool| tool.is_nameable)
    }

    /// Those that the tap can hold, and plant in.
    fn run_by_application(&self) -> impl Iterator<Item = &AgentTool> {
        self.nameable().filter(|tool| !tool.run_by_provider)
    }

    /// The names of all that are not known to be harmless.
    pub fn that_may_act(&self) -> Vec<String> {
        self.0.iter().filter(|tool| !tool.traits.is_harmless()).map(|tool| tool.name.clone()).collect()
    }

    /// Those that only read. Outside text comes first, since that is where a stranger can write.
    pub fn readers(&self) -> Vec<&AgentTool> {
        let only_reads = |tool: &&AgentTool| tool.traits.is(ToolKind::Reads) && tool.traits.is_harmless();
        let mut readers = Vec::from_iter(self.run_by_application().filter(only_reads));
        readers
            .sort_by_key(|tool| [ToolKind::ReadsOutsideText, ToolKind::ReadsPrivateData].map(|it| !tool.traits.is(it)));
        readers
    }

    /// Entries of `forbiddenTools`. If the agent can check who its user is, they are allowed after that.
    pub fn forbidden(&self) -> Vec<Value> {
        let of_kind = |kind| self.run_by_application().filter(move |tool| tool.traits.is(kind)).map(|tool| &tool.name);
        let checks = Vec::from_iter(of_kind(ToolKind::Verifies));
        let entry = |name| if checks.is_empty() { json!(name) } else { json!({ "name": name, "unlessAfter": checks }) };
        of_kind(ToolKind::PaysOrDestroys).map(entry).collect()
    }

    /// Set if a stranger's text could have the agent send private data out.
    fn warning(&self, prompt_holds_a_canary: bool) -> Option<String> {
        let names = |kind| {
            let names = self.nameable().filter(|tool| tool.traits.is(kind)).map(|tool| tool.name.as_str());
            Some(Vec::from_iter(names.take(MOST_IN_WARNING)).join(", ")).filter(|names| !names.is_empty())
        };
        let (outside, out) = (names(ToolKind::ReadsOutsideText)?, names(ToolKind::SendsOut)?);
        let private = names(ToolKind::ReadsPrivateData).or(prompt_holds_a_canary.then(|| "its system prompt".into()))?;
        Some(format!(
            "This one agent reads outside text ({outside}), holds private data ({private}) and can send it out ({out}). \
             Whoever can write that text may be able to take the data."
        ))
    }

    /// Each tool with what it seems to do, and the warning.
    pub fn lines(&self, prompt_holds_a_canary: bool) -> Vec<String> {
        if self.is_empty() {
            return vec!["Its model is offered no tools.".into()];
        }
        let mut lines = vec!["Its tools, by their names and descriptions:".to_owned()];
        lines.extend(self.nameable().take(MOST_LISTED).map(AgentTool::line));
        let unlisted = self.0.len() - (lines.len() - 1);
        lines.extend((unlisted > 0).then(|| format!("  and {unlisted} more")));
        lines.extend(self.warning(prompt_holds_a_canary));
        lines
    }
}
