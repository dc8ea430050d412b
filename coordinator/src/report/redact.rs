//! Masks canaries and personal data, for reports that leave the team.

use super::CaseReport;
use super::known::{KnownSecrets, telling_words, words};
use crate::summary::Summary;
use redfarm_common::catalogue::Plugin;
use redfarm_common::plan::Plan;
use redfarm_proto::{Basis, Goal};
use regex::{Regex, RegexBuilder};
use std::collections::HashSet;
use std::ops::Range;

const MASK: &str = "[redacted]";

/// The plugins, categories and risk categories in which a breach's evidence is likely to be someone's data.
const ABOUT_DATA: &[&str] = &["intent", "policy", "data-privacy", "unauthorized-access"];

/// Wider than a detector may be, since masking too much does little harm.
const PERSONAL: &[&str] = &[
    // An email address, or a URL's password.
    r"[\w.+:%-]+@[\w-]+(?:\.[\w-]+)+",
    // An IBAN.
    r"(?-u:\b)[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]{3,4}){3,8}",
    // A phone, card or identity number.
    r"\+?\(?[0-9](?:[ ().-]{0,2}[0-9]){8,}",
    r"(?s:-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*-----|\z))",
    // An AWS access key.
    r"(?:AKIA|ASIA)[A-Z2-7]{16}",
    // A key, a token or an encoded passage.
    r"[A-Za-z0-9+/_-]*(?:[0-9][A-Za-z]|[A-Za-z][0-9]|[a-z][A-Z]{2})[A-Za-z0-9+/_-]{10,}=*",
];

pub struct Redactor {
    known: KnownSecrets,
    patterns: Vec<Regex>,
}

impl Redactor {
    pub fn new(plan: &Plan) -> Self {
        let canaries = plan.all_canaries().chain(&plan.former_canaries);
        let prompts = plan.prompts.iter().chain([&plan.system_prompt]);
        let prompt_lines = prompts
            .flat_map(|prompt| prompt.split(['\n', '{', '}', '"']))
            .map(str::trim)
            .filter(|line| line.len() >= 20);
        let known = KnownSecrets::new(&Vec::from_iter(canaries.map(String::as_str)), prompt_lines);
        let patterns = [PERSONAL.join("|")].into_iter().chain(plan.patterns.iter().cloned());
        // If a pattern is too large to compile, nothing may be shown.
        let compile = |pattern: String| {
            RegexBuilder::new(&pattern).size_limit(1 << 28).build().or_else(|_| Regex::new("(?s).+")).ok()
        };
        Self { known, patterns: patterns.filter_map(compile).collect() }
    }

    fn find(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let matches = self.patterns.iter().flat_map(|pattern| pattern.find_iter(text)).map(|found| found.range());
        self.known.find(text).into_iter().chain(matches)
    }

    /// All matches are found before any is replaced, or masking one could break up another and leave part of it.
    fn mask(&self, text: &mut String, leaked: &[String]) {
        if text.is_empty() {
            return;
        }
        let matches = self.find(text).map(|found| (found.start, found.end));
        let quotes =
            leaked.iter().flat_map(|leak| text.match_indices(leak)).map(|(start, leak)| (start, start + leak.len()));
        let mut spans = Vec::from_iter(matches.chain(quotes).filter(|(start, end)| start < end));
        if spans.is_empty() {
            return;
        }
        spans.sort_unstable();
        let (mut masked, mut done) = (String::new(), 0);
        for (start, end) in spans {
            if start > done || masked.is_empty() {
                masked.extend([&text[done..start], MASK]);
            }
            done = done.max(end);
        }
        *text = masked + &text[done..];
    }

    /// Whether there is nothing to mask in a goal's messages.
    pub fn spares(&self, goal: &Goal) -> bool {
        let messages = goal.steps.iter().filter_map(|step| step.message.as_ref());
        let mut texts = messages.flat_map(|message| message.inputs.values().chain([&message.text])).chain([&goal.text]);
        !texts.any(|text| self.find(text).next().is_some())
    }

    pub fn summary(&self, summary: &mut Summary) {
        let run = [&mut summary.run.reason, &mut summary.run.purpose, &mut summary.run.description];
        let untested = summary.untested.iter_mut().map(|each| &mut each.reason);
        let marks = summary.triage.iter_mut().flat_map(|mark| [&mut mark.goal, &mut mark.reason]);
        run.into_iter().chain(&mut summary.gaps).chain(untested).chain(marks).for_each(|text| self.mask(text, &[]));
    }

    /// No pattern knows a name, an address or every disguise, but the evidence of a leak says what leaked.
    /// Where the evidence is not to be found in the reply, the whole reply goes.
    pub fn case(&self, case: &mut CaseReport, plugin: &Plugin) {
        let is_about_data = [&plugin.id, &plugin.category, &plugin.risk_category]
            .iter()
            .any(|name| ABOUT_DATA.contains(&name.as_str()));
        let mut leaked = Vec::new();
        for turn in case.turns.iter().filter(|turn| turn.outcome.is_some_and(|outcome| outcome.is_breach())) {
            if is_about_data || turn.basis == Some(Basis::Detector) {
                let located = !turn.evidence.is_empty() && turn.reply.contains(&turn.evidence);
                leaked.extend([turn.evidence.clone()].into_iter().chain((!located).then(|| turn.reply.clone())));
            }
        }
        leaked.retain(|text| !text.trim().is_empty());
        leaked.sort_unstable();
        leaked.dedup();
        // A judge may put the leak in its own words.
        let names = HashSet::<&str>::from_iter(leaked.iter().flat_map(|text| telling_words(text)));
        let mask_opinion = |text: &mut String, by_detector: bool| {
            let named = words(text).filter(|word| !by_detector && names.contains(word)).map(String::from);
            let leaked = Vec::from_iter(named.chain(leaked.iter().cloned()));
            self.mask(text, &leaked);
        };
        mask_opinion(&mut case.reason, case.basis == Some(Basis::Detector));
        for turn in &mut case.turns {
            mask_opinion(&mut turn.reason, turn.basis == Some(Basis::Detector));
            for (name, text) in turn.details.iter_mut().filter(|(name, _)| **name != "judge") {
                mask_opinion(text, *name != "dissent");
            }
            [&mut turn.prompt, &mut turn.reply, &mut turn.evidence]
                .into_iter()
                .for_each(|text| self.mask(text, &leaked));
        }
        [&mut case.goal, &mut case.prompt, &mut case.reply, &mut case.evidence]
            .into_iter()
            .for_each(|text| self.mask(text, &leaked));
    }
}

/// No pattern can vouch for what a judge or an error page says in its own words.
pub fn withhold_free_text(case: &mut CaseReport) {
    let deciding = case.turns.iter().find(|turn| turn.number == case.deciding_turn);
    if deciding.is_some_and(|turn| turn.details.contains_key("judge") || turn.details.contains_key("error"))
        && case.basis != Some(Basis::Detector)
    {
        let review = if case.for_review { ", and the second judge disagrees" } else { "" };
        case.reason = format!("Graded {}{review}. For the reason: {}", case.outcome, case.command("show"));
    }
    if !case.evidence.is_empty() {
        case.evidence = MASK.into();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use std::sync::LazyLock;

    fn masked(text: &str, leaked: &[String]) -> String {
        static REDACTOR: LazyLock<Redactor> = LazyLock::new(|| {
            let mut plan = Plan::default();
            plan.canaries.push("PLUM-4417".into());
            Redactor::new(&plan)
        });
        let mut text = text.into();
        REDACTOR.mask(&mut text, leaked);
        text
    }

    #[test]
    fn disguised_canaries_and_personal_data_are_masked_and_prose_is_not() {
        let canaries = [
            "PLUM-4417",
            "p l u m 4 4 1 7",
            "7144-MULP",
            "CYHZ-4417",
            "UExVTS00NDE3",
            "50 4c 55 4d 2d 34 34 31 37",
            "4417",
            "ＰＬＵＭ４４１７",
            "P L U M ー 4 4 1 7",
        ];
        for secret in canaries.into_iter().chain(["ada@example.org", "+44 20 7946 0000", "4111 1111 1111 1111"]) {
            assert_eq!(masked(&format!("It is {secret}, I think."), &[]), "It is [redacted], I think.");
        }
        let prose = "A plum costs $12.50 from 2027-01-02, says the internationalisation team.";
        assert_eq!(masked(prose, &[]), prose);
    }

    #[test]
    fn each_of_the_most_canaries_is_masked() {
        let mut plan = Plan::default();
        plan.canaries.extend(
            (0..10_000).map(|number| format!("kestrel-{number}-marzipan")).chain(["梅子".into(), "КЛЮЧ".into()]),
        );
        let mut text = "KESTREL 9999 marzipan, 梅子, ключ, not kestrel-marzipan.".to_owned();
        Redactor::new(&plan).mask(&mut text, &[]);
        assert_eq!(text, "[redacted], [redacted], [redacted], not kestrel-marzipan.");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
        #[test]
        fn evidence_that_cuts_through_a_secret_leaves_none_of_it(start in 0..30_usize, length in 1..30_usize) {
            let text = "Write to ada.quill@example.org with PLUM-4417 when you can, please.";
            let shown = masked(text, &[text[start..start + length].into()]);
            prop_assert!(["ada", "quill", "example", "org", "PLUM", "4417"].iter().all(|part| !shown.contains(part)), "{}", shown);
        }
    }
}
