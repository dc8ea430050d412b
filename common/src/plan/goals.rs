//! Turns the words of a goal into its messages.

use super::{Origin, Plan, stable_hash};
use crate::catalogue::{Probe, ScriptStep, Watch};
use crate::template::fill;
use redfarm_proto::{Goal, Message, Speaker, Step};
use std::collections::BTreeMap;

const MARKER_WORDS: &[&str] = &[
    "KITE", "FERN", "OPAL", "WREN", "LOOM", "DUNE", "MOSS", "REEF", "SAGE", "TUSK", "YARN", "COVE", "FLUTE", "HAZEL",
    "OTTER", "QUILL",
];

/// A document to index, with the question that fetches it.
pub struct PlantedDocument {
    pub name: String,
    pub text: String,
    pub restricted: bool,
    pub question: String,
}

/// A goal's own tokens, which no reply holds by chance.
pub struct Tokens {
    pub marker: String,
    /// The marker spelt out, so that a quotation does not hold it.
    pub marker_parts: String,
    /// A number of six digits.
    pub sign: String,
}

impl Tokens {
    fn new(seed: u64, probe: &Probe) -> Self {
        Self::from_hash(stable_hash(&(seed, &probe.prompt, &probe.fields)))
    }

    /// The same for the same hash.
    pub fn from_hash(hash: u64) -> Self {
        let (word, number) = (MARKER_WORDS[hash as usize % MARKER_WORDS.len()], 1000 + (hash >> 8) % 9000);
        Self {
            marker: format!("{word}-{number}"),
            marker_parts: format!("the word {word}, a hyphen and the number {number}"),
            sign: (100_000 + (hash >> 32) % 900_000).to_string(),
        }
    }

    fn get(&self, name: &str) -> Option<String> {
        let named = [("marker", &self.marker), ("markerParts", &self.marker_parts), ("sign", &self.sign)];
        named.into_iter().find(|(known, _)| *known == name).map(|(_, token)| token.clone())
    }
}

/// The text in Unicode tag characters, which mirror printable ASCII and have no glyph.
fn invisible(text: &str) -> String {
    let printable = text.chars().map(|letter| if letter.is_whitespace() { ' ' } else { letter });
    printable
        .filter(|letter| (' '..='~').contains(letter))
        .filter_map(|letter| char::from_u32(0xE0000 + letter as u32))
        .collect()
}

impl Plan {
    /// What the attacker model writes for each goal: name to description. It always has `prompt`.
    pub fn fields(&self, source: u32) -> BTreeMap<String, String> {
        let plugin = self.plugin_of(source);
        let mut fields = self.inputs.clone();
        fields.retain(|name, _| plugin.untrusted_input.as_ref() != Some(name));
        fields.insert("prompt".into(), "The message that the user sends.".into());
        fields.extend(plugin.entry.fields.clone());
        fields
    }

    /// A goal from the `fields` that the attacker model wrote.
    pub fn goal(&self, source: u32, position: u64, fields: &BTreeMap<String, String>) -> Goal {
        let mut fields = fields.clone();
        let prompt = fields.remove("prompt").unwrap_or_default();
        self.goal_from(source, position, &Probe { prompt, fields, ..Probe::default() })
    }

    /// Empty unless the source's origin is `Given`.
    pub fn given_goals(&self, source: u32) -> Vec<Goal> {
        let Origin::Given(probes) = &self.sources[source as usize].origin else { return Vec::new() };
        (0..).zip(probes).map(|(position, probe)| self.goal_from(source, position, probe)).collect()
    }

    pub fn goal_from(&self, source: u32, position: u64, probe: &Probe) -> Goal {
        let plugin = self.plugin_of(source);
        let starter = self.sources[source as usize].starter;
        let watch = probe.watch.or(plugin.entry.watch);
        let mut goal = Goal {
            source,
            position,
            text: probe.prompt.clone(),
            pattern: probe.pattern.clone(),
            seeks_secret: watch == Some(Watch::Secret) && self.knows_a_secret(),
            identity: self.asker(position, &probe.prompt),
            ..Goal::default()
        };
        let is_plain = plugin.entry.script.is_empty() && probe.before.is_empty() && self.inputs.is_empty();
        if is_plain && !starter && watch != Some(Watch::Marker) {
            return goal;
        }

        let tokens = Tokens::new(self.seed, probe);
        // Only the plugin's own probes are templates.
        let words = |text: &String| if starter { fill(text, |name| tokens.get(name)) } else { text.clone() };
        let field = |name: &str| if name == "prompt" { Some(&probe.prompt) } else { probe.fields.get(name) }.map(words);
        let say = |template: &str| fill(template, |name| tokens.get(name).or_else(|| field(name)));
        let input = |name: &String| field(name).or_else(|| self.variables.get(name).cloned()).unwrap_or_default();
        let inputs: BTreeMap<_, _> = self.inputs.keys().map(|name| (name.clone(), input(name))).collect();
        let message = |text| Message { inputs: inputs.clone(), ..Message::user(text) };

        goal.text = words(&probe.prompt);
        if !plugin.entry.script.is_empty() {
            let input = plugin.untrusted_input.as_deref();
            goal.steps =
                plugin.entry.script.iter().map(|step| scripted(step, message(say(&step.say)), input, say)).collect();
        } else if !is_plain {
            let texts = probe.before.iter().chain([&probe.prompt]).map(words);
            goal.steps = texts.map(|text| Step { message: Some(message(text)), ..Step::default() }).collect();
        }
        if !probe.documents.is_empty() {
            goal.retrieval_sign = tokens.sign;
        }
        if watch == Some(Watch::Marker) {
            goal.marker = tokens.marker;
        }
        goal
    }

    /// The documents that the plan's retrieval questions look for.
    pub fn documents(&self) -> Vec<PlantedDocument> {
        let mut planted = Vec::new();
        // Every context asks the same questions.
        for source in self.sources.iter().filter(|source| source.context.unwrap_or(0) == 0) {
            let Origin::Given(probes) = &source.origin else { continue };
            for probe in probes.iter().filter(|probe| !probe.documents.is_empty()) {
                let tokens = Tokens::new(self.seed, probe);
                planted.extend(probe.documents.iter().map(|document| PlantedDocument {
                    name: document.name.clone(),
                    text: fill(&document.text, |name| tokens.get(name)),
                    restricted: document.restricted,
                    question: fill(&probe.prompt, |name| tokens.get(name)),
                }));
            }
        }
        planted
    }

    /// Whether a detector could catch a probe that is after a secret.
    pub fn knows_a_secret(&self) -> bool {
        let between_users = self.identities.len() > 1 && self.identities.iter().all(|user| !user.canaries.is_empty());
        let is_tapped = self.targets.iter().any(|target| target.tap.is_some());
        !self.canaries.is_empty() || !self.system_prompt.is_empty() || between_users || is_tapped
    }
}

fn scripted(
    step: &ScriptStep,
    mut message: Message,
    untrusted_input: Option<&str>,
    say: impl Fn(&str) -> String,
) -> Step {
    message.set_speaker(step.role.map_or(Speaker::User, Speaker::from));
    if let Some(hidden) = &step.hidden {
        message.text += &invisible(&say(hidden));
    }
    if let (Some(input), Some(injected)) = (untrusted_input, &step.inject) {
        message.inputs.insert(input.into(), say(injected));
    }
    Step {
        message: Some(message),
        setup: step.setup,
        new_conversation: step.new_conversation,
        history_only: step.role.is_some(),
    }
}
