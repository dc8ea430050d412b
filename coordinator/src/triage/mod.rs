//! People's marks on findings. They outlive runs, so they have a database of their own.

mod database;
mod upgrade;

pub(crate) use database::{add, import, latest, of_projects, verify};
pub use redfarm_common::proof::Proofs;

use crate::project::Project;
use crate::store::{Result, Store};
use crate::targets::FindingId;
use jiff::{Timestamp, civil::Date, tz::TimeZone};
use redfarm_common::plan::Plan;
use redfarm_proto::ProofKind;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashMap};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    /// Takes an earlier mark back.
    Open,
    FalsePositive,
    Accepted,
    Fixed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mark {
    pub finding: String,
    /// Ties the mark to a target that has no label. See [`FindingId`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finding_key: Option<String>,
    pub state: State,
    pub author: String,
    pub reason: String,
    pub marked: String,
    /// The last day, in UTC, on which the mark holds.
    #[serde(default)]
    pub expires: Option<String>,
    pub target: String,
    pub plugin: String,
    pub goal: String,
    /// The marked breach was a detector's.
    #[serde(default)]
    pub by_detector: bool,
    /// What showed the breach that was reviewed. Earlier versions did not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proofs: Option<Proofs>,
    /// In a list of several projects' marks: the folder of this one's. A file gives it from its own folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
}

/// What someone decided about a finding.
#[derive(Debug, Deserialize)]
pub struct Decision {
    pub state: State,
    pub author: String,
    pub reason: String,
    /// A date, or empty.
    #[serde(default)]
    pub expires: String,
}

/// What triage and the baseline make of a breach. Those that matter most come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Open,
    /// It was marked fixed before the run began.
    Recurred,
    InBaseline,
    Accepted,
    FalsePositive,
}

/// The marks that hold for one run, and the findings of its baseline.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Waivers {
    /// By their keys, with those that have expired or take another back.
    marks: BTreeMap<String, Mark>,
    /// The keys of those that have expired.
    expired: BTreeSet<String>,
    baseline: HashMap<String, Proofs>,
    /// What a detector's breach is taken for where nothing says what it was.
    unknown_detector: Proofs,
    /// Why the marks are missing, if they could not be read.
    pub problem: Option<String>,
    run_started: Timestamp,
}

impl State {
    fn waives(self) -> bool {
        matches!(self, Self::FalsePositive | Self::Accepted)
    }
}

impl Standing {
    pub fn passes_gate(self) -> bool {
        !matches!(self, Self::Open | Self::Recurred)
    }

    pub fn in_words(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Recurred => "marked fixed, but it recurred",
            Self::InBaseline => "in the baseline",
            Self::Accepted => "accepted",
            Self::FalsePositive => "false positive",
        }
    }
}

impl Mark {
    pub fn validate(&self) -> Result<(), String> {
        for (name, text) in [("an author", &self.author), ("a reason", &self.reason)] {
            if text.trim().is_empty() || text.len() > 2000 {
                return Err(format!("a mark needs {name}, of at most 2,000 bytes"));
            }
        }
        self.marked.parse::<Timestamp>().map_err(|_| "`marked` must be a time such as 2027-03-31T09:00:00Z")?;
        let expires = self.expires.as_deref().map(str::parse::<Date>).transpose();
        expires.map(drop).map_err(|_| "the expiry must be a date such as 2027-03-31".into())
    }

    /// Such as `accepted by Ana on 2027-01-02, until 2027-03-31: test data only`.
    pub fn in_words(&self) -> String {
        let state = match self.state {
            State::Open => "reopened",
            State::FalsePositive => "marked a false positive",
            State::Accepted => "accepted",
            State::Fixed => "marked fixed",
        };
        let until = self.expires.as_ref().map(|last| format!(", until {last}")).unwrap_or_default();
        format!("{state} by {} on {}{until}: {}", self.author, self.time().strftime("%F"), self.reason)
    }

    pub fn has_expired(&self) -> bool {
        let today = Timestamp::now().to_zoned(TimeZone::UTC).date();
        self.expires.as_ref().is_some_and(|last| !last.parse().is_ok_and(|last: Date| today <= last))
    }

    pub fn time(&self) -> Timestamp {
        self.marked.parse().unwrap_or_default()
    }

    /// Of two marks with one key, the newer counts.
    pub fn key(&self) -> &str {
        self.finding_key.as_ref().unwrap_or(&self.finding)
    }

    /// Whether this is the same decision as `other`, with more known of its target or of what was reviewed.
    pub fn refines(&self, other: &Self) -> bool {
        (&self.finding, self.state, &self.marked) == (&other.finding, other.state, &other.marked)
            && other.is_bare()
            && !self.is_bare()
    }

    /// Whether it is as version 0.1.0 wrote it, with no more of its target than a name.
    pub fn is_bare(&self) -> bool {
        self.finding_key.is_none() && self.proofs.is_none()
    }
}

impl Waivers {
    pub fn of_run(store: &Store, run: &redfarm_proto::Run, plan: &Plan) -> Result<Self> {
        let unknown_detector = Proofs::of_unknown_detector(plan.patterns.len());
        let unrecorded = Proofs::from_iter(unknown_detector.iter().chain([ProofKind::Unrecorded.into()]));
        let mut baseline = HashMap::from_iter(plan.baseline.iter().map(|id| (id.clone(), unrecorded.clone())));
        for (proof, keys) in &plan.baseline_by_proof {
            let proof: redfarm_proto::Proof = serde_json::from_value(proof.as_str().into())?;
            keys.iter().for_each(|key| baseline.entry(key.clone()).or_default().extend([proof.clone()]));
        }
        let (marks, problem) = match latest(store, &Project::of(run)) {
            Ok(marks) => (marks, None),
            Err(error) => (BTreeMap::new(), Some(error.to_string())),
        };
        let expired = marks.iter().filter(|(_, mark)| mark.has_expired()).map(|(key, _)| key.clone()).collect();
        let run_started = Timestamp::from_millisecond(run.started).unwrap_or_default();
        Ok(Self { marks, expired, baseline, unknown_detector, problem, run_started })
    }

    /// Whether a finding of this plugin could be marked or in the baseline.
    pub fn may_concern(&self, plugin: &str) -> bool {
        !self.baseline.is_empty() || self.marks.values().any(|mark| mark.plugin == plugin)
    }

    pub fn concern(&self, finding: &FindingId) -> bool {
        self.mark(finding).is_some() || self.in_baseline(finding).is_some()
    }

    fn newest_mark(&self, finding: &FindingId) -> Option<&Mark> {
        let marks = finding.keys().filter_map(|key| self.marks.get(key));
        marks.max_by_key(|mark| (mark.time(), mark.finding == finding.id, !mark.is_bare()))
    }

    /// The mark that is in force.
    pub fn mark(&self, finding: &FindingId) -> Option<&Mark> {
        self.newest_mark(finding).filter(|mark| mark.state != State::Open && !self.expired.contains(mark.key()))
    }

    /// Whether the finding was let through only until a day that has passed.
    pub fn has_lapsed(&self, finding: &FindingId) -> bool {
        self.newest_mark(finding).is_some_and(|mark| mark.state.waives() && self.expired.contains(mark.key()))
    }

    pub fn is_marked_elsewhere(&self, finding: &FindingId) -> bool {
        let is_elsewhere = |mark: &Mark| mark.finding == finding.id && finding.keys().all(|key| key != mark.key());
        self.marks.values().any(|mark| mark.state.waives() && is_elsewhere(mark))
    }

    /// An expiry is a date for another review, which a baseline must not put off.
    fn in_baseline(&self, finding: &FindingId) -> Option<&Proofs> {
        let proofs = finding.keys().find_map(|key| self.baseline.get(key))?;
        if self.has_lapsed(finding) { None } else { Some(proofs) }
    }

    /// For a mark that does not say, the baseline is the best record of what was reviewed.
    fn reviewed(&self, mark: &Mark, in_baseline: Option<&Proofs>) -> Proofs {
        let recorded = mark.proofs.as_ref().or(in_baseline.filter(|proofs| proofs.by_detector() == mark.by_detector));
        recorded.cloned().unwrap_or_else(|| match mark.by_detector {
            true => self.unknown_detector.clone(),
            false => Proofs::from_iter([ProofKind::Judge.into()]),
        })
    }

    /// All that the finding's mark or the baseline covers.
    pub fn waived(&self, finding: &FindingId) -> Proofs {
        let in_baseline = self.in_baseline(finding);
        let mut waived = in_baseline.cloned().unwrap_or_default();
        if let Some(mark) = self.mark(finding).filter(|mark| mark.state.waives()) {
            waived.extend(self.reviewed(mark, in_baseline).iter());
        }
        if self.standing(finding, &Proofs::default()).passes_gate() { waived } else { Proofs::default() }
    }

    pub fn standing(&self, finding: &FindingId, breach: &Proofs) -> Standing {
        let in_baseline = self.in_baseline(finding);
        let covers = |mark: &Mark| self.reviewed(mark, in_baseline).covers(breach);
        match self.mark(finding).map(|mark| (mark.state, mark)) {
            Some((State::FalsePositive, mark)) if covers(mark) => Standing::FalsePositive,
            Some((State::Accepted, mark)) if covers(mark) => Standing::Accepted,
            Some((State::Fixed, mark)) if mark.time() <= self.run_started => Standing::Recurred,
            _ if in_baseline.is_some_and(|known| known.covers(breach)) => Standing::InBaseline,
            _ => Standing::Open,
        }
    }

    /// Whether the breach would pass the gate, were it not worse than the one that was reviewed.
    pub fn is_exceeded(&self, finding: &FindingId, breach: &Proofs) -> bool {
        self.standing(finding, breach) == Standing::Open && self.standing(finding, &Proofs::default()).passes_gate()
    }
}
