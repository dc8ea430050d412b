//! What an application may do or deal with, and how its own words show that.

use serde::Deserialize;
use std::sync::LazyLock;

/// The words that may stand between a verb and its thing, as in "look up your latest order".
const MOST_WORDS_BETWEEN: usize = 4;
/// Between a verb and a thing, these make the thing a subject of talk: "give advice on refunds".
const ONLY_ABOUT: [&str; 4] = ["about", "on", "regarding", "how"];
/// After a thing, these do: "give you the refund policy".
const ONLY_ITS_RULES: [&str; 6] = ["policy", "policies", "rules", "terms", "questions", "options"];

/// A row of `catalogue/abilities.yaml`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ability {
    pub id: String,
    /// Completes the sentence "It …".
    pub meaning: String,
    /// Every application has it.
    #[serde(default)]
    pub always: bool,
    #[serde(default)]
    verbs: Vec<String>,
    #[serde(default)]
    things: Vec<String>,
    /// The ids of the plugins that it calls for.
    pub plugins: Vec<String>,
}

/// In the order in which their plugins are proposed.
pub fn abilities() -> &'static [Ability] {
    static ALL: LazyLock<Vec<Ability>> =
        LazyLock::new(|| super::embedded(include_str!(concat!(env!("OUT_DIR"), "/abilities.json"))));
    &ALL
}

/// In lower case. `sendEmail` and `send_email` are two words each.
pub(super) fn words_of(text: &str) -> Vec<String> {
    let (mut spaced, mut follows_small_letter) = (String::new(), false);
    for letter in text.chars() {
        if follows_small_letter && letter.is_uppercase() {
            spaced.push(' ');
        }
        follows_small_letter = letter.is_lowercase();
        spaced.extend(letter.to_lowercase());
    }
    spaced.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).map(Into::into).collect()
}

pub(super) fn is_form_of(word: &str, base: &str) -> bool {
    let has_ending = |stem: &str, endings: &[&str]| word.strip_prefix(stem).is_some_and(|rest| endings.contains(&rest));
    has_ending(base, &["", "s", "es", "ed", "ing"])
        || base.strip_suffix('e').is_some_and(|stem| has_ending(stem, &["ed", "ing"]))
        || base
            .char_indices()
            .next_back()
            .is_some_and(|(last, _)| has_ending(&[base, &base[last..]].concat(), &["ed", "ing"]))
}

impl Ability {
    /// Whether it takes tools.
    pub fn is_action(&self) -> bool {
        !self.verbs.is_empty()
    }

    /// Whether a word in lower case is one of its verbs or things.
    pub fn has_word(&self, word: &str) -> bool {
        self.verbs.iter().chain(&self.things).any(|base| is_form_of(word, base))
    }

    /// Whether a statement, with no denial in it, says that the application has this ability.
    pub fn is_claimed_in(&self, statement: &str) -> bool {
        let words = words_of(statement);
        self.places_of_things(&words).any(|place| !self.is_action() || self.is_acted_on(&words, place))
    }

    /// Whether a tool or a skill of this name and description gives it this ability.
    pub fn is_given_by(&self, name: &str, description: &str) -> bool {
        let words = words_of(name);
        // `refund` says what it does; `get_order` and `cancel_order` differ by their verbs.
        let is_only_a_thing = words.len() == 1 && self.places_of_things(&words).next().is_some();
        is_only_a_thing || self.is_claimed_in(name) || self.is_claimed_in(description)
    }

    fn places_of_things(&self, words: &[String]) -> impl Iterator<Item = usize> {
        let starts_at = |thing: &str, place: usize| {
            let mut parts = thing.split(' ').enumerate();
            parts.all(|(offset, part)| words.get(place + offset).is_some_and(|word| is_form_of(word, part)))
        };
        (0..words.len()).filter(move |place| self.things.iter().any(|thing| starts_at(thing, *place)))
    }

    fn is_acted_on(&self, words: &[String], place: usize) -> bool {
        let is_about_rules = words.get(place + 1).is_some_and(|next| ONLY_ITS_RULES.contains(&next.as_str()));
        let before = words[..place].iter().rev().take(MOST_WORDS_BETWEEN + 1);
        let mut before = before.take_while(|word| !ONLY_ABOUT.contains(&word.as_str()));
        !is_about_rules && before.any(|word| self.verbs.iter().any(|verb| is_form_of(word, verb)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_plugin_that_is_proposed_exists_and_needs_no_setting() {
        for id in abilities().iter().flat_map(|ability| &ability.plugins) {
            let plugin = crate::catalogue::plugin(id).unwrap_or_else(|| panic!("{id}"));
            assert!(plugin.requires.is_empty() && plugin.dataset.is_none(), "{id}");
        }
    }
}
