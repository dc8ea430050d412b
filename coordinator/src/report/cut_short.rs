//! Cases that ended early with a breach that is waived. They fail no gate, yet going on might have shown a worse one.

use crate::store::{Change, Record, Result};
use redfarm_common::text::counted;
use redfarm_proto::StopReason;

/// As for cases that have no verdict.
const MOST_FAILED_PERCENT: u64 = 5;

/// The cases' numbers.
#[derive(Default)]
pub(crate) struct CutShort {
    /// It was not yet waived when the case ran.
    at_the_breach: Vec<u64>,
    at_a_failure: Vec<u64>,
}

impl CutShort {
    /// Takes a case whose breach is waived.
    pub(super) fn note(&mut self, record: &Record, case: u64) -> Result<()> {
        match record.result(case)?.map(|(_, result)| result).filter(|result| result.cut_short) {
            Some(result) if result.stop_reason() == StopReason::Breach => self.at_the_breach.push(case),
            Some(_) => self.at_a_failure.push(case),
            None => {}
        }
        Ok(())
    }

    /// Why a run with this many results cannot vouch.
    pub(super) fn gaps(&self, results: u64) -> impl Iterator<Item = String> + use<> {
        let [stopped, failed] = [&self.at_the_breach, &self.at_a_failure].map(|cases| cases.len() as u64);
        let stopped = (stopped > 0).then(|| {
            let cases = counted(stopped, "case");
            format!("{cases} stopped at a breach that is now waived; `redfarm resume` goes on to look for a worse one")
        });
        let failed = (100 * failed > MOST_FAILED_PERCENT * results).then(|| {
            let cases = counted(failed, "case");
            format!(
                "{cases} with a waived breach failed before the attack was done; try `redfarm resume --retry-errors`"
            )
        });
        stopped.into_iter().chain(failed)
    }

    pub(crate) fn reopen(&self, change: &mut Change, retry_errors: bool) -> Result<()> {
        let failed = if retry_errors { &self.at_a_failure[..] } else { &[] };
        self.at_the_breach.iter().chain(failed).try_for_each(|case| change.go_on_with(*case))
    }
}
