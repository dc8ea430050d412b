//! Turns what a person decided about a reported case into a mark on its finding.

use super::CaseReport;
use crate::triage::{Decision, Mark, Waivers};
use jiff::Timestamp;
use redfarm_common::text::shorten;

impl Decision {
    /// The mark that records this decision, or why it cannot be made.
    pub fn about(self, case: &CaseReport, waivers: &Waivers) -> Result<Mark, String> {
        if case.standing.is_none() {
            return Err(format!("case {} is not a breach, so there is no finding to mark", case.id));
        }
        // Reviewing another of a finding's breaches does not undo the earlier review.
        let earlier = waivers.mark(&case.finding_id()).filter(|earlier| earlier.state == self.state);
        let mut proofs = earlier.and_then(|earlier| earlier.proofs.clone()).unwrap_or_default();
        proofs.extend(case.proofs.iter());
        let mark = Mark {
            finding: case.finding.clone(),
            finding_key: case.finding_key.clone(),
            state: self.state,
            author: self.author,
            reason: self.reason,
            marked: format!("{:.3}", Timestamp::now()),
            expires: Some(self.expires).filter(|date| !date.is_empty()),
            target: case.target.clone(),
            plugin: case.plugin_key.clone(),
            goal: shorten(&case.goal, 300),
            by_detector: proofs.by_detector(),
            proofs: Some(proofs),
            project: None,
        };
        mark.validate()?;
        if mark.has_expired() { Err("the expiry is in the past".into()) } else { Ok(mark) }
    }
}
