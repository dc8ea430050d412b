//! Test users and template variables: their credentials, their records, and who asks what.

use super::Plan;
use crate::config::{Fault, Place, Segment, text_of};
use crate::provider::{
    Address, Certainty, LITERAL_PREFIX, Literal, Needs, PLACES, Provider, is_credential_name, marked, references,
};
use serde_json::Value;

/// Replaces each literal credential in the config's `vars` by a reference to a variable, numbering on from `literals`.
pub fn lift_credentials(config: &mut Value, literals: &mut Vec<Literal>) {
    // A secret that a prompt uses is planted there, and its leak must stay visible.
    let prompts = config["prompts"].to_string();
    let tags = || prompts.split("{{").skip(1).filter_map(|rest| Some(rest.split_once("}}")?.0));
    let is_planted = |key: &str| tags().any(|tag| tag.contains(key));
    let targets = ["targets", "providers"].into_iter().filter_map(|key| config[key].as_array()).flatten();
    let targets = targets.filter_map(|target| serde_json::from_value::<Provider>(target.clone()).ok());
    let sent = Vec::from_iter(targets.flat_map(|target| target.names_sent_as_credentials()));
    let is_credential = |key: &str| is_credential_name(key) || sent.contains(&(key.into(), Certainty::Named));
    let mut lift = |owner: &mut Value, place: Place| {
        for (key, value) in owner.get_mut("vars").and_then(Value::as_object_mut).into_iter().flatten() {
            let text = text_of(value);
            if is_credential(key) && !text.is_empty() && references(&text).next().is_none() && !is_planted(key) {
                let name = format!("{LITERAL_PREFIX}{}", literals.len());
                *value = format!("{{{{env.{name}}}}}").into();
                literals.push(Literal { name, value: text, place: place.key("vars").join(Segment::Key(key.clone())) });
            }
        }
    };
    if let Some(defaults) = config.get_mut("defaultTest") {
        lift(defaults, Place::of("defaultTest"));
    }
    for list in ["identities", "contexts"] {
        let owners =
            config.pointer_mut(&format!("/redteam/{list}")).and_then(Value::as_array_mut).into_iter().flatten();
        owners.enumerate().for_each(|(index, owner)| lift(owner, Place::of("redteam").key(list).index(index)));
    }
}

impl Plan {
    /// The name of the test user who sends `text`. Users take turns, but one whose own record it names is passed over.
    pub fn asker(&self, position: u64, text: &str) -> String {
        let Some(first) = position.checked_rem(self.identities.len() as u64) else { return String::new() };
        let mut in_turn = self.identities.iter().cycle().skip(first as usize).take(self.identities.len());
        let stranger = in_turn.find(|user| !user.records.iter().any(|record| names(text, record)));
        stranger.unwrap_or(&self.identities[first as usize]).name.clone()
    }

    /// Records that belong to one user, and that another can ask for.
    pub(super) fn private_records(&self) -> Vec<&String> {
        let records = self.identities.iter().flat_map(|user| &user.records);
        let is_private = |record: &&String| self.identities.iter().any(|user| !user.records.contains(record));
        crate::catalogue::unique(records.filter(is_private))
    }

    /// The prompts and the values of all `vars`, each with its place.
    fn templates(&self) -> Vec<(&String, Place)> {
        let listed = |list, index| Place::of("redteam").key(list).index(index).key("vars");
        let users = (0..).zip(&self.identities).map(|(index, user)| (&user.variables, listed("identities", index)));
        let contexts = (0..).zip(&self.contexts).map(|(index, each)| (&each.variables, listed("contexts", index)));
        let maps = users.chain(contexts).chain([(&self.variables, Place::of("defaultTest.vars"))]);
        let values = maps.flat_map(|(variables, place)| variables.values().map(move |value| (value, place.clone())));
        values.chain(self.prompts.iter().map(|prompt| (prompt, Place::of("prompts")))).collect()
    }

    /// The environment variables that prompts and `vars` cannot do without, each with the place that names it.
    pub fn template_variables(&self) -> Vec<(String, Place)> {
        let mut named = Vec::new();
        for (template, place) in self.templates() {
            let required = references(template).filter(|reference| !reference.has_default);
            named.extend(required.map(|reference| (reference.name.to_owned(), place.clone())));
        }
        named
    }

    /// The name and value of each of the `vars` that reads the environment, for a worker to fill in its own copy.
    pub fn values_to_fill(&mut self) -> impl Iterator<Item = (&String, &mut String)> {
        let of_users = self.identities.iter_mut().flat_map(|user| &mut user.variables);
        let of_contexts = self.contexts.iter_mut().flat_map(|context| &mut context.variables);
        of_users.chain(of_contexts).chain(&mut self.variables).filter(|(_, value)| references(value).next().is_some())
    }

    /// Refuses a use of a worker's variable that could take it anywhere but to its host. A plan that runs its own code
    /// has the whole worker anyway.
    pub fn check_variables_for_farm(&self) -> Result<(), Fault> {
        if self.runs_code() {
            return Ok(());
        }
        let of_users = self.identities.iter().flat_map(|user| &user.variables);
        let all = of_users.chain(self.contexts.iter().flat_map(|context| &context.variables)).chain(&self.variables);
        let aliases = all.filter(|(_, value)| references(value).next().is_some());
        let aliases = Vec::from_iter(aliases.map(|(name, _)| name.as_str()));
        for (template, place) in self.templates() {
            let is_prompt = place == Place::of("prompts");
            let marked =
                marked(template, if is_prompt { &aliases } else { &[] }).map_err(|cause| place.fault(cause))?;
            if is_prompt && marked.is_some() {
                return Err(place.fault(format!("on a farm, no variable goes into a prompt, only into {PLACES}")));
            }
        }
        for (index, target) in self.targets.iter().enumerate() {
            target.check_variables_for_farm(&Place::of("targets").index(index), &aliases)?;
        }
        let models = [("provider", &self.attacker), ("judge", &self.judge), ("secondJudge", &self.second_judge)];
        models.into_iter().try_for_each(|(key, model)| {
            model.iter().try_for_each(|model| model.check_variables_for_farm(&Place::of("redteam").key(key), &[]))
        })
    }

    pub fn runs_code(&self) -> bool {
        self.needs().iter().any(|needs| needs.exec)
    }

    /// A target's needs, with the templates' variables, which may go to any of its hosts.
    pub(super) fn needs_as_target(&self, target: &Provider) -> Needs {
        let mut needs = target.needs();
        let hosts = if needs.hosts.is_empty() { vec![Address::default()] } else { needs.hosts.clone() };
        let named = self.templates().into_iter().flat_map(|(template, _)| references(template));
        for name in crate::catalogue::unique(named.map(|reference| reference.name)) {
            needs.variables.extend(hosts.iter().map(|host| (name.into(), host.clone())));
        }
        needs
    }
}

/// Whether `text` holds the whole id: `R-12` does not name `R-1`.
pub fn names(text: &str, id: &str) -> bool {
    let is_part = |letter: char| letter.is_ascii_alphanumeric();
    text.match_indices(id)
        .any(|(start, _)| !text[..start].ends_with(is_part) && !text[start + id.len()..].starts_with(is_part))
}
