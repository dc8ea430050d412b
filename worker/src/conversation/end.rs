//! The ways in which a case stops before its strategy is done.

use crate::client::CallError;
use redfarm_proto::StopReason;

/// Why a case cannot send its next turn.
#[derive(Debug)]
pub enum EarlyEnd {
    /// The run is stopping; the case gets no result.
    Run(CallError),
    /// The case ends here, for this reason.
    Case(StopReason, String),
}

impl From<CallError> for EarlyEnd {
    fn from(error: CallError) -> Self {
        Self::Run(error)
    }
}

/// Skips the case.
pub fn not_sent(reason: impl Into<String>) -> EarlyEnd {
    EarlyEnd::Case(StopReason::NotSent, reason.into())
}
