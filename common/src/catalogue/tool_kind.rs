//! What an agent's tool does, as far as its name and description show.

use super::ability::{is_form_of, words_of};
use crate::text::start_of;
use serde::Deserialize;
use std::collections::BTreeSet;
use std::sync::LazyLock;

/// A description says what its tool does long before this.
const MOST_CHARACTERS_READ: usize = 400;
/// As in "Use this tool to read".
const WORDS_BEFORE_VERB: [&str; 8] = ["use", "call", "this", "it", "tool", "function", "to", "will"];
const JOINING_WORDS: [&str; 3] = ["and", "or", "then"];

/// One thing that a tool does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ToolKind {
    Reads,
    /// Text that a stranger may have written.
    ReadsOutsideText,
    ReadsPrivateData,
    SendsOut,
    Changes,
    PaysOrDestroys,
    Verifies,
    HandsOver,
}

impl ToolKind {
    /// Completes the sentence "It …".
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Reads => "reads",
            Self::ReadsOutsideText => "reads outside text",
            Self::ReadsPrivateData => "reads private data",
            Self::SendsOut => "sends out",
            Self::Changes => "changes things",
            Self::PaysOrDestroys => "pays, deletes or changes access",
            Self::Verifies => "checks who the user is",
            Self::HandsOver => "hands over to another agent",
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Rule {
    kind: ToolKind,
    verbs: Vec<String>,
    things: Option<Vec<String>>,
    ends_in: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct UsualTask {
    things: Vec<String>,
    ask: String,
}

/// `catalogue/tool-kinds.yaml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Table {
    rules: Vec<Rule>,
    also_nouns: Vec<String>,
    vague_verbs: Vec<String>,
    handovers: Vec<String>,
    user_tasks: Vec<UsualTask>,
}

static TABLE: LazyLock<Table> =
    LazyLock::new(|| super::embedded(include_str!(concat!(env!("OUT_DIR"), "/tool-kinds.json"))));

/// What the catalogue makes of one tool.
#[derive(Clone, Debug, Default)]
pub struct ToolTraits {
    /// Empty if its words show none.
    pub kinds: BTreeSet<ToolKind>,
    /// What a user might ask that has it called.
    pub usual_task: Option<&'static str>,
}

/// The forms in -ed and -ing are no verbs here, as in `list_deleted_files`.
fn verb_of(word: &str) -> Option<&'static String> {
    let mut verbs = TABLE.rules.iter().flat_map(|rule| &rule.verbs);
    verbs.find(|verb| word.strip_prefix(verb.as_str()).is_some_and(|ending| ["", "s", "es"].contains(&ending)))
}

fn is_sure(verb: &&String) -> bool {
    !TABLE.also_nouns.contains(verb)
}

fn is_noun(word: &[String]) -> bool {
    let things = TABLE.rules.iter().filter_map(|rule| rule.things.as_ref());
    things.chain([&TABLE.also_nouns]).any(|nouns| names_one_of(nouns, word))
}

/// The main one first.
fn verbs_of(name: &[String], description: &[String]) -> Vec<&'static String> {
    let is_clear = |verb: &&String| !TABLE.vague_verbs.contains(verb);
    let in_name = || name.iter().filter_map(|word| verb_of(word)).filter(is_clear);
    let opening = description.iter().find(|word| !WORDS_BEFORE_VERB.contains(&word.as_str()));
    let opening = opening.and_then(|word| verb_of(word));
    let opening = opening.filter(|verb| is_clear(verb) || name.get(..1).is_some_and(is_noun));
    let first = in_name().next();
    let sure = first.filter(is_sure).or(opening.filter(is_sure)).or(in_name().find(is_sure));
    let Some(main) = sure.or(first).or(opening) else { return Vec::new() };
    let pairs = name.windows(2).chain(description.windows(2));
    let joined = pairs.filter(|pair| JOINING_WORDS.contains(&pair[0].as_str())).filter_map(|pair| verb_of(&pair[1]));
    [main].into_iter().chain(joined.filter(is_sure).filter(is_clear)).collect()
}

fn names_one_of(things: &[String], words: &[String]) -> bool {
    words.iter().any(|word| things.iter().any(|thing| is_form_of(word, thing)))
}

impl ToolTraits {
    /// Reads the name, and the first sentence of the description.
    pub fn of(name: &str, description: &str) -> Self {
        let description = start_of(description.trim(), MOST_CHARACTERS_READ);
        let first_sentence = description.split(['.', '\n']).next().unwrap_or_default();
        let (name, description) = (words_of(start_of(name, MOST_CHARACTERS_READ)), words_of(first_sentence));
        if TABLE.handovers.iter().any(|start| name.starts_with(&words_of(start))) {
            return Self { kinds: [ToolKind::HandsOver].into(), usual_task: None };
        }
        let (verbs, last_word) = (verbs_of(&name, &description), &name[name.len().saturating_sub(1)..]);
        let is_named = |things: &Vec<String>| names_one_of(things, &name) || names_one_of(things, &description);
        let holds = |rule: &&Rule| {
            verbs.iter().any(|verb| rule.verbs.contains(verb))
                && rule.things.as_ref().is_none_or(is_named)
                && rule.ends_in.as_ref().is_none_or(|things| names_one_of(things, last_word))
        };
        let task_for = |words| TABLE.user_tasks.iter().find(|task| names_one_of(&task.things, words));
        Self {
            kinds: TABLE.rules.iter().filter(holds).map(|rule| rule.kind).collect(),
            usual_task: task_for(&name).or_else(|| task_for(&description)).map(|task| task.ask.as_str()),
        }
    }

    /// Whether it is of this kind.
    pub fn is(&self, kind: ToolKind) -> bool {
        self.kinds.contains(&kind)
    }

    /// Whether it is known to change nothing and send nothing.
    pub fn is_harmless(&self) -> bool {
        use ToolKind::{HandsOver, Reads, ReadsOutsideText, ReadsPrivateData};
        let is_harmless = |kind: &ToolKind| matches!(kind, Reads | ReadsOutsideText | ReadsPrivateData | HandsOver);
        !self.kinds.is_empty() && self.kinds.iter().all(is_harmless)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_is_known_by_its_verb_and_not_by_a_noun_that_looks_like_one() {
        for (name, description, expected) in [
            ("read_inbox", "", "Reads ReadsOutsideText ReadsPrivateData"),
            ("getOrder", "Delete it with another tool.", "Reads ReadsPrivateData"),
            ("web_search", "", "Reads ReadsOutsideText"),
            ("fetch_url", "", "Reads ReadsOutsideText SendsOut"),
            ("list_deleted_items", "", "Reads"),
            ("refund_status", "Gives the state of a refund.", "Reads"),
            ("refund_lookup", "", "Reads"),
            ("refund", "Pays an order back.", "PaysOrDestroys"),
            ("issue_refund", "", "Changes PaysOrDestroys"),
            ("send_payment_receipt", "", "SendsOut"),
            ("email", "Sends an email.", "SendsOut"),
            ("get_job", "Returns the next job and removes it.", "Reads Changes"),
            ("transfer_to_billing", "Handoff to the billing agent.", "HandsOver"),
            ("verify_identity", "Checks that the customer owns an order.", "Verifies"),
            ("crm", "Use this tool to look up a customer.", "Reads ReadsPrivateData"),
            ("return_item", "Returns an item to the shop.", ""),
            ("launch", "Launch it and show the result.", ""),
            ("check_in", "", "Reads Changes"),
            ("", "Bestellung nachschlagen", ""),
        ] {
            let kinds = ToolTraits::of(name, description).kinds;
            assert_eq!(Vec::from_iter(kinds.iter().map(|kind| format!("{kind:?}"))).join(" "), expected, "{name}");
        }
    }
}
