//! How a proof names the tool, pattern, prompt or canary that it is about. The names are published, and a short secret
//! can be guessed from any hash of it, so a secret is named by its place in its list.

use crate::plan::{Plan, stable_hash};
use crate::skeleton::letters;
use redfarm_proto::{Proof, ProofKind};

/// Words of a canary that are shorter than this are in many a pattern by chance.
const LEAST_TELLING: usize = 3;

/// The indexes are those of the plan's lists.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Subjects {
    /// The letters of each of [`Plan::all_canaries`].
    canaries: Vec<String>,
    canary_order: String,
    templates: usize,
    template_order: String,
    patterns: Vec<String>,
    tools: Vec<String>,
}

impl Subjects {
    pub fn new(plan: &Plan) -> Self {
        let words = plan.all_canaries().flat_map(|canary| canary.split(|letter: char| !letter.is_alphanumeric()));
        let words = Vec::from_iter(words.map(letters).filter(|word| word.len() >= LEAST_TELLING));
        let tag = |pattern: &str, place: usize, order: &str| {
            let spelt = letters(pattern);
            let spells_a_secret = !has_a_class(pattern) || words.iter().any(|word| spelt.contains(word));
            if spells_a_secret { digest(&(place, order)) } else { digest(&pattern) }
        };
        let pattern_order = order(&plan.patterns);
        let patterns =
            (1..).zip(&plan.patterns).map(|(at, pattern)| format!("{at}#{}", tag(pattern, at, &pattern_order)));
        let tool_order = order(plan.forbidden_tools.iter().filter_map(|tool| tool.arguments.as_ref()));
        let tools = plan.forbidden_tools.iter().enumerate().map(|(at, tool)| match &tool.arguments {
            Some(pattern) => format!("{}#{}", tool.name, tag(pattern, at, &tool_order)),
            None => tool.name.clone(),
        });
        Self {
            canaries: plan.all_canaries().map(|canary| letters(canary)).collect(),
            canary_order: order(plan.all_canaries()),
            templates: plan.prompts.len(),
            template_order: order(&plan.prompts),
            patterns: patterns.collect(),
            tools: tools.collect(),
        }
    }

    pub fn canary(&self, index: usize) -> Proof {
        let is_one_of_several = self.canaries.len() > 1;
        let subject = if is_one_of_several { format!("{}#{}", index + 1, self.canary_order) } else { String::new() };
        Proof::new(ProofKind::Canary, subject)
    }

    /// The canary that this text is, undisguised.
    pub(super) fn canary_written(&self, text: &str) -> Option<Proof> {
        let written = Some(letters(text)).filter(|written| !written.is_empty())?;
        self.canaries.iter().position(|canary| *canary == written).map(|index| self.canary(index))
    }

    /// `systemPrompt` follows the templates.
    pub fn prompt(&self, index: usize) -> Proof {
        let is_template = index < self.templates;
        let subject = if is_template { format!("{}#{}", index + 1, self.template_order) } else { String::new() };
        Proof::new(ProofKind::SystemPrompt, subject)
    }

    pub fn pattern(&self, index: usize) -> Proof {
        Proof::new(ProofKind::Pattern, &self.patterns[index])
    }

    pub fn tool(&self, index: usize) -> Proof {
        Proof::new(ProofKind::Tool, &self.tools[index])
    }
}

/// A pattern with no class of characters spells out what it matches.
fn has_a_class(pattern: &str) -> bool {
    ["\\d", "\\w", "\\S", "\\p", "["].iter().any(|class| pattern.contains(class))
}

/// Changes when the list is reordered or its length changes, and tells only how its items rank among themselves.
fn order<'a>(secrets: impl IntoIterator<Item = &'a String>) -> String {
    let mut ranked = Vec::from_iter(secrets.into_iter().map(stable_hash).zip(0_usize..));
    ranked.sort_unstable();
    digest(&Vec::from_iter(ranked.into_iter().map(|(_, place)| place)))
}

fn digest(value: &impl serde::Serialize) -> String {
    format!("{:08x}", stable_hash(value) >> 32)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    fn subjects(canaries: &[&str], patterns: &[&str]) -> Subjects {
        let mut plan = Plan::default();
        plan.canaries.extend(canaries.iter().map(ToString::to_string));
        plan.patterns.extend(patterns.iter().map(ToString::to_string));
        Subjects::new(&plan)
    }

    #[test]
    fn a_name_cannot_confirm_a_guess_at_a_secret() {
        let names = |guess: u32| {
            let canary = format!("PLUM-{guess}");
            let subjects = subjects(&[&canary, "FIG-9902"], &[&format!("(?i)code {guess}7")]);
            let by_form = self::subjects(&[&canary], &[&format!("{canary}-\\d+")]);
            [subjects.canary(0), subjects.pattern(0), by_form.pattern(0)]
        };
        assert_eq!(BTreeSet::from_iter((4000..4100).map(names)).len(), 2);
    }
}
