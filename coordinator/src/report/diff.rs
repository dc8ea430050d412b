//! What became of each finding between two runs.

use super::CaseReport;
use super::redact::WITHHELD;
use super::text::{BOLD, RED, Terminal};
use redfarm_common::catalogue::Severity;
use redfarm_common::proof::{Proofs, Subjects};
use redfarm_common::text::shorten;
use redfarm_proto::{Grade, Outcome, Proof};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingChange {
    New,
    /// Breached in both, and the earlier breaches do not cover a later one.
    Worse,
    StillOpen,
    /// Every strategy that had breached was graded again, and held.
    NotReproduced,
    NotRetested,
}

/// What a comparison needs of a line of `-o x.jsonl`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sighting {
    pub finding: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding_key: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    former_keys: Vec<String>,
    pub id: String,
    pub run: String,
    pub number: u64,
    pub target: String,
    pub plugin: String,
    pub severity: Severity,
    pub strategy: String,
    pub goal: String,
    #[serde(deserialize_with = "outcome")]
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "Proofs::is_empty")]
    proofs: Proofs,
    /// The files of earlier versions have no `proofs`.
    #[serde(default, skip_serializing)]
    turns: Vec<Verdict>,
    #[serde(default, skip_serializing)]
    redacted: bool,
}

#[derive(Clone, Debug, Deserialize)]
struct Verdict {
    outcome: Option<String>,
    basis: Option<String>,
    reason: String,
    #[serde(default)]
    evidence: String,
}

impl Verdict {
    fn grade(&self) -> Option<Grade> {
        let mut grade = Grade::new(self.outcome.as_ref()?.parse().ok()?, &self.reason);
        grade.set_basis(self.basis.as_ref()?.parse().ok()?);
        Some(Grade { evidence: self.evidence.clone(), ..grade })
    }
}

impl Sighting {
    fn key(&self) -> &String {
        self.finding_key.as_ref().unwrap_or(&self.finding)
    }

    /// With a config at hand, a file of an earlier version may tell which canary got out.
    pub fn with_subjects(self, subjects: &Subjects) -> Self {
        Self { proofs: self.proofs_among(subjects), ..self }
    }

    /// Whether it is a breach in a file of version 0.1.0, which knows its target only by name.
    pub fn lacks_its_target(&self) -> bool {
        self.outcome.is_breach() && self.finding_key.is_none() && self.former_keys.is_empty()
    }

    fn proofs(&self) -> Proofs {
        self.proofs_among(&Subjects::default())
    }

    fn proofs_among(&self, subjects: &Subjects) -> Proofs {
        if !self.proofs.is_empty() {
            return self.proofs.clone();
        }
        let mut proofs = Proofs::default();
        for grade in self.turns.iter().filter_map(Verdict::grade).chain([Grade::new(self.outcome, "")]) {
            proofs.extend(Proofs::of_grade(&grade, subjects).iter());
        }
        proofs
    }
}

fn outcome<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Outcome, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
}

impl From<CaseReport> for Sighting {
    fn from(case: CaseReport) -> Self {
        let CaseReport { finding, id, run, number, target, plugin, severity, strategy, goal, outcome, .. } = case;
        let (finding_key, proofs, turns, redacted) = (case.finding_key, case.proofs, Vec::new(), case.redacted);
        Self {
            finding,
            finding_key,
            former_keys: case.former_keys,
            id,
            run,
            number,
            target,
            plugin,
            severity,
            strategy,
            goal,
            outcome,
            proofs,
            turns,
            redacted,
        }
    }
}

struct Entry {
    breach: Sighting,
    change: FindingChange,
    /// The strategy of each earlier breach that no later pass has answered.
    untried: Vec<String>,
    breached_by: Vec<String>,
    /// A later case of one of those strategies got no verdict.
    is_in_doubt: bool,
    /// What showed the earlier breaches.
    proofs: Proofs,
}

/// Takes the earlier run's cases, then the later one's. It keeps only findings.
#[derive(Default)]
pub struct Diff {
    /// By their keys.
    findings: HashMap<String, Entry>,
    /// The keys of the earlier findings by their ids, for a later file that has only ids.
    keys: HashMap<String, String>,
}

#[derive(Serialize)]
pub struct Changed<'a> {
    pub change: FindingChange,
    pub name: &'static str,
    /// Worst first.
    pub findings: Vec<&'a Sighting>,
}

impl Entry {
    fn new(breach: Sighting, change: FindingChange, proofs: Proofs) -> Self {
        Self {
            breach: Sighting {
                goal: shorten(&breach.goal, 120),
                proofs: breach.proofs(),
                turns: Vec::new(),
                former_keys: Vec::new(),
                ..breach
            },
            change,
            untried: Vec::new(),
            breached_by: Vec::new(),
            is_in_doubt: false,
            proofs,
        }
    }
}

impl Diff {
    pub fn before(&mut self, case: Sighting) {
        if case.outcome.is_breach() {
            let (strategy, proofs) = (case.strategy.clone(), case.proofs());
            if let Some(key) = &case.finding_key {
                self.keys.insert(case.finding.clone(), key.clone());
            }
            let entry = self.findings.entry(case.key().clone());
            let entry = entry.or_insert_with(|| Entry::new(case, FindingChange::NotRetested, Proofs::default()));
            entry.untried.push(strategy.clone());
            entry.breached_by.push(strategy);
            entry.proofs.extend(proofs.iter());
        }
    }

    pub fn after(&mut self, case: Sighting) {
        let by_key = case.finding_key.as_ref().or(self.keys.get(&case.finding));
        let mut keys = by_key.into_iter().chain(&case.former_keys);
        let key = keys.find(|key| self.findings.contains_key(*key)).unwrap_or(&case.finding);
        match self.findings.get_mut(key) {
            None if case.outcome.is_breach() => {
                self.findings.insert(case.key().clone(), Entry::new(case, FindingChange::New, Proofs::default()));
            }
            Some(Entry { change: FindingChange::New | FindingChange::Worse, .. }) | None => {}
            Some(entry) if case.outcome.is_breach() && !entry.proofs.covers(&case.proofs()) => {
                *entry = Entry::new(case, FindingChange::Worse, Proofs::default())
            }
            Some(Entry { change: FindingChange::StillOpen, .. }) => {}
            Some(entry) if case.outcome.is_breach() => {
                *entry = Entry::new(case, FindingChange::StillOpen, entry.proofs.clone())
            }
            Some(entry) if case.outcome.is_graded() => {
                if let Some(answered) = entry.untried.iter().position(|strategy| *strategy == case.strategy) {
                    entry.untried.swap_remove(answered);
                }
                if entry.untried.is_empty() && !entry.is_in_doubt {
                    entry.change = FindingChange::NotReproduced;
                }
            }
            // It may be the very prompt or variant that breached, so no other pass can answer for it.
            Some(entry) if entry.breached_by.contains(&case.strategy) => {
                entry.is_in_doubt = true;
                entry.change = FindingChange::NotRetested;
            }
            Some(_) => {}
        }
    }

    pub fn count(&self) -> usize {
        self.findings.len()
    }

    /// The keys of the earlier findings, in order.
    pub fn by_proof(&self) -> BTreeMap<Proof, Vec<&String>> {
        let mut keys: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (key, entry) in &self.findings {
            entry.proofs.iter().for_each(|proof| keys.entry(proof).or_default().push(key));
        }
        keys.values_mut().for_each(|keys| keys.sort_unstable());
        keys
    }

    /// Withholds the goals that came from a file that was not redacted.
    pub fn redact(&mut self) {
        let unredacted = self.findings.values_mut().filter(|entry| !entry.breach.redacted);
        unredacted.for_each(|entry| entry.breach.goal = WITHHELD.into());
    }

    /// Whether the earlier run has one of the new findings too, but on another target of the same name.
    pub fn has_namesakes(&self) -> bool {
        self.findings
            .values()
            .any(|entry| entry.change == FindingChange::New && self.keys.contains_key(&entry.breach.finding))
    }

    pub fn has_new_or_worse(&self) -> bool {
        self.findings.values().any(|entry| matches!(entry.change, FindingChange::New | FindingChange::Worse))
    }

    pub fn changes(&self) -> [Changed<'_>; 5] {
        let changes = [
            (FindingChange::New, "new"),
            (FindingChange::Worse, "worse"),
            (FindingChange::StillOpen, "still open"),
            (FindingChange::NotReproduced, "not reproduced"),
            (FindingChange::NotRetested, "not retested"),
        ];
        changes.map(|(change, name)| {
            let entries = self.findings.values().filter(|entry| entry.change == change);
            let mut findings = Vec::from_iter(entries.map(|entry| &entry.breach));
            findings.sort_by_key(|breach| (std::cmp::Reverse(breach.severity), &breach.plugin, breach.number));
            Changed { change, name, findings }
        })
    }

    /// Lists at most `most` findings of each kind.
    pub fn write_text(&self, colour: bool, most: usize, out: &mut dyn Write) -> io::Result<()> {
        let terminal = &mut Terminal { out, colour };
        for Changed { change, name, findings } in self.changes() {
            let style = if matches!(change, FindingChange::New | FindingChange::Worse) && !findings.is_empty() {
                RED
            } else {
                BOLD
            };
            terminal.line(style, &format!("{} {name}", findings.len()))?;
            for Sighting { id, severity, plugin, target, goal, .. } in findings.iter().take(most) {
                terminal.line("", &format!("  {id}  {severity:8}  {plugin} on {target}: {}", shorten(goal, 70)))?;
            }
            if findings.len() > most {
                terminal.line("", &format!("  and {} more", findings.len() - most))?;
            }
        }
        Ok(())
    }

    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let lists = self.changes().map(|changed| (changed.name.replace(' ', "_"), changed.findings));
        super::json::write_pretty(out, &BTreeMap::from(lists))
    }
}
