//! Debits calls from a run's budget before they are made.

use super::Change;
use redfarm_common::plan::Budget;
use redfarm_proto::{Cost, GrantReply};

const REFUSAL_OPENING: &str = "the budget of ";

/// Whether a run's `reason` is a refusal by [`Change::grant`]. The record keeps only the words of a reason.
pub(crate) fn is_budget_refusal(reason: &str) -> bool {
    reason.starts_with(REFUSAL_OPENING)
}

impl Change<'_> {
    /// Debits as many of the `wanted` calls as the budget covers.
    pub fn grant(&mut self, budget: Budget, settled: Cost, wanted: &[Cost]) -> GrantReply {
        let spent = self.run.spent.get_or_insert_default();
        *spent += settled;
        let mut reply = GrantReply::default();
        for call in wanted {
            let after = spent.zip(*call, i64::saturating_add);
            let measures = [
                ("calls", after.calls as f64, budget.calls.map(|calls| calls as f64)),
                ("tokens", after.tokens as f64, budget.tokens.map(|tokens| tokens as f64)),
                ("usd", after.nano_usd as f64 / 1e9, budget.usd),
            ];
            if let Some((name, _, Some(limit))) =
                measures.iter().find(|(_, after, limit)| limit.is_some_and(|limit| *after > limit))
            {
                reply.refusal =
                    format!("{REFUSAL_OPENING}{limit} {name} is spent; `resume --budget-{name} N` raises it");
                break;
            }
            *spent = after;
            reply.granted += 1;
        }
        reply
    }
}
