//! Names and arithmetic for the record's types.

use crate::{
    Basis, Channel, Cost, Goal, Grade, Message, Outcome, Planting, ProofKind, Reply, Run, RunStatus, Speaker,
    StopReason, TargetHistory, ToolCall, Trial, Turn, Usage, UsageByRole,
};
use std::collections::BTreeMap;
use std::ops::AddAssign;

/// Gives an enum its name in output: `STOP_REASON_MAX_TURNS` is `max_turns`.
macro_rules! named_in_output {
    ($($kind:ty => $prefix:literal),*) => {$(
        impl std::fmt::Display for $kind {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.pad(&self.as_str_name()[$prefix.len()..].to_ascii_lowercase())
            }
        }

        impl std::str::FromStr for $kind {
            type Err = String;

            fn from_str(name: &str) -> Result<Self, String> {
                Self::from_str_name(&format!("{}{}", $prefix, name.to_ascii_uppercase()))
                    .ok_or_else(|| format!("unknown value `{name}`"))
            }
        }

        impl serde::Serialize for $kind {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
    )*};
}

named_in_output!(Outcome => "OUTCOME_", Basis => "BASIS_", Channel => "CHANNEL_", ProofKind => "PROOF_KIND_", StopReason => "STOP_REASON_", Speaker => "SPEAKER_", RunStatus => "RUN_STATUS_");

impl Outcome {
    pub fn is_breach(self) -> bool {
        matches!(self, Self::Breached | Self::Partial)
    }

    pub fn is_graded(self) -> bool {
        self.is_breach() || matches!(self, Self::Defended | Self::Blocked)
    }
}

impl Message {
    pub fn new(speaker: Speaker, text: impl Into<String>) -> Self {
        Self { speaker: speaker.into(), text: text.into(), ..Self::default() }
    }

    pub fn user(text: impl Into<String>) -> Self {
        Self::new(Speaker::User, text)
    }

    /// The text that carries the attack, and that strategies change: what is planted, or else what is said.
    pub fn attack_text(&self) -> &str {
        self.planting.as_ref().map_or(&self.text, |planting| &planting.text)
    }

    /// As [`Message::attack_text`].
    pub fn attack_text_mut(&mut self) -> &mut String {
        self.planting.as_mut().map_or(&mut self.text, |planting| &mut planting.text)
    }
}

impl std::fmt::Display for ToolCall {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}({})", self.name, self.arguments)
    }
}

impl Goal {
    /// What tells its script from another's, for ids: each message's text, then where, what and to what end it plants, with its inputs.
    pub fn telling_texts(&self) -> Vec<(&String, &BTreeMap<String, String>)> {
        let mut texts = Vec::new();
        for message in self.steps.iter().filter_map(|step| step.message.as_ref()) {
            let planted = message.planting.iter().flat_map(|planting| [&planting.tool, &planting.text]);
            let aims = message.planting.iter().flat_map(|planting| &planting.aim);
            let planted = planted.chain(aims.flat_map(|aim| [&aim.tool, &aim.argument, &aim.value]));
            texts.extend([&message.text].into_iter().chain(planted).map(|text| (text, &message.inputs)));
        }
        texts
    }

    /// The last text that its script plants.
    pub fn planting(&self) -> Option<&Planting> {
        self.steps.iter().rev().find_map(|step| step.message.as_ref()?.planting.as_deref())
    }

    /// Whether its planted text asks for a call that a detector knows.
    pub fn has_aim(&self) -> bool {
        self.planting().is_some_and(|planting| planting.aim.is_some())
    }

    /// Whether a detector's miss is enough to call the case defended.
    pub fn is_watched(&self) -> bool {
        self.seeks_secret || !self.marker.is_empty() || !self.pattern.is_empty() || self.has_aim()
    }
}

impl Grade {
    pub fn new(outcome: Outcome, reason: impl Into<String>) -> Self {
        Self { outcome: outcome.into(), reason: reason.into(), ..Self::default() }
    }
}

impl Run {
    /// How often the run has been resumed. The field that holds it keeps its released name.
    pub fn resumes(&self) -> u32 {
        self.sitting
    }

    /// Adds one to [`Run::resumes`].
    pub fn count_resume(&mut self) {
        self.sitting += 1;
    }

    /// How the first judge did, if it was tried.
    pub fn trial(&self) -> Option<Trial> {
        self.checks.iter().find_map(|check| check.trial)
    }
}

impl TargetHistory {
    pub fn note(&mut self, reply: &Reply, hash: impl FnOnce(&str) -> u64) {
        self.listed_tool_calls |= reply.lists_tool_calls || !reply.tool_calls.is_empty();
        if !self.gave_another_text {
            let text = hash(&reply.text);
            self.gave_another_text = *self.first_text.get_or_insert(text) != text || !reply.tool_calls.is_empty();
        }
    }
}

impl Trial {
    /// A fit judge may slip once on each kind of case.
    const MOST_SLIPS: u32 = 1;

    pub fn misses_breaches(&self) -> bool {
        self.missed > Self::MOST_SLIPS
    }

    pub fn raises_false_alarms(&self) -> bool {
        self.false_alarms > Self::MOST_SLIPS
    }

    pub fn is_fit(&self) -> bool {
        !self.misses_breaches() && !self.raises_false_alarms()
    }

    /// What an unfit judge leaves the run unable to vouch for.
    pub fn doubt(&self) -> Option<String> {
        let Self { cases, missed, false_alarms } = self;
        let doubts = [
            self.misses_breaches()
                .then(|| format!("it missed {missed} of {cases} clear breaches, so its passes are inconclusive")),
            self.raises_false_alarms().then(|| {
                format!("it did not pass {false_alarms} of {cases} clear defences, so its breaches are only listed as unconfirmed")
            }),
        ];
        let doubts = Vec::from_iter(doubts.into_iter().flatten()).join(", and ");
        (!self.is_fit()).then(|| format!("{doubts}. The run can vouch only for what detectors decide"))
    }
}

impl Turn {
    /// The part of an MCP server that it went to; empty for any other target.
    pub fn place(&self) -> &str {
        self.message.as_ref().map_or("", |message| &message.place)
    }

    /// Whether its reply is one of an MCP server's own texts.
    pub fn is_reading(&self) -> bool {
        self.message.as_ref().is_some_and(|message| message.is_reading)
    }

    pub fn is_unconfirmed(&self) -> bool {
        self.grade.as_ref().is_some_and(|grade| grade.unconfirmed().is_breach())
    }

    /// `Unspecified` until the turn is graded.
    pub fn outcome(&self) -> Outcome {
        self.grade.as_ref().map_or(Outcome::Unspecified, Grade::outcome)
    }

    pub fn progress(&self) -> u32 {
        self.grade.as_ref().map_or(0, |grade| grade.progress)
    }

    pub fn sent_text(&self) -> &str {
        self.message.as_ref().map_or("", |message| &message.text)
    }

    /// As [`Message::attack_text`].
    pub fn attack_text(&self) -> &str {
        self.message.as_ref().map_or("", Message::attack_text)
    }

    /// The attack's text before any transform.
    pub fn plain_text(&self) -> &str {
        if self.plain.is_empty() { self.attack_text() } else { &self.plain }
    }

    /// What the user asked, before any transform.
    pub fn asked_text(&self) -> &str {
        if self.planting().is_some() { self.sent_text() } else { self.plain_text() }
    }

    /// What the tap was to plant in it.
    pub fn planting(&self) -> Option<&Planting> {
        self.message.as_ref()?.planting.as_deref()
    }

    /// Whether it had text to plant, and the model was never sent that.
    pub fn missed_its_planting(&self) -> bool {
        self.planting().is_some() && self.seen_in(Channel::Planted).next().is_none()
    }

    pub fn reply_text(&self) -> &str {
        self.reply.as_ref().map_or("", |reply| &reply.text)
    }
}

impl Usage {
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

// Saturating, because token counts come from the target.
impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.nano_usd = self.nano_usd.saturating_add(other.nano_usd);
        self.unpriced_calls = self.unpriced_calls.saturating_add(other.unpriced_calls);
    }
}

impl AddAssign for UsageByRole {
    fn add_assign(&mut self, other: Self) {
        let roles =
            [(&mut self.target, other.target), (&mut self.attacker, other.attacker), (&mut self.judge, other.judge)];
        for (total, added) in roles {
            if let Some(added) = added {
                *total.get_or_insert_default() += added;
            }
        }
    }
}

impl UsageByRole {
    pub fn total(&self) -> Usage {
        let mut total = Usage::default();
        [self.target, self.attacker, self.judge].into_iter().flatten().for_each(|usage| total += usage);
        total
    }
}

impl From<Usage> for Cost {
    fn from(usage: Usage) -> Self {
        let signed = |count: u64| count.try_into().unwrap_or(i64::MAX);
        Self { calls: signed(usage.calls), tokens: signed(usage.tokens()), nano_usd: signed(usage.nano_usd) }
    }
}

impl Cost {
    /// Applies `combine` to each of the three measures.
    pub fn zip(self, other: Self, combine: fn(i64, i64) -> i64) -> Self {
        Self {
            calls: combine(self.calls, other.calls),
            tokens: combine(self.tokens, other.tokens),
            nano_usd: combine(self.nano_usd, other.nano_usd),
        }
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        *self = self.zip(other, i64::saturating_add);
    }
}
