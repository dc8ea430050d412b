//! What `plan` says that a config will do, as the check on scans whose calls vary from case to case.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    scan::{MOST_OTHER_CALLS, SUMMARY, Scan},
    stand_in::{JUDGE, MODELS, TARGET, Traffic},
};

#[derive(Deserialize)]
pub struct Plan {
    pub cases: u32,
    pub calls: Calls,
}

#[derive(Debug, Deserialize)]
pub struct Calls {
    pub min: u64,
    pub max: u64,
}

impl Plan {
    pub fn of(scan: &Scan) -> Result<Self> {
        scan.printed_json(&["plan", "--json"])
    }

    /// Every case was graded, every reply was judged, and the calls were as many as planned.
    pub fn check(&self, scan: &Scan, traffic: &Traffic) -> Result<()> {
        let totals = scan.totals()?;
        let all_graded = totals.breached + totals.defended == self.cases;
        ensure!(
            all_graded,
            "of {} cases, the scan reported {}",
            self.cases,
            scan.read_json::<Value>(SUMMARY)?["totals"]
        );
        let made = traffic.roles.map(|role| role.calls());
        let planned = self.calls.min..=self.calls.max + MOST_OTHER_CALLS * MODELS.len() as u64;
        ensure!(planned.contains(&traffic.calls()), "{MODELS:?} got {made:?} calls, and the plan has {:?}", self.calls);
        ensure!(
            made[TARGET] >= self.cases.into() && made[JUDGE] + MOST_OTHER_CALLS >= made[TARGET],
            "{MODELS:?} got {made:?} calls for {} cases",
            self.cases
        );
        Ok(())
    }
}
