//! How a run's tasks are told to stop.

use tokio_util::sync::CancellationToken;

/// The stages of winding down, in order.
#[derive(Clone, Default)]
pub struct Signals {
    pub claim_nothing: CancellationToken,
    pub call_nothing: CancellationToken,
    pub drop_calls: CancellationToken,
}

impl Signals {
    pub fn child(&self) -> Self {
        Self {
            claim_nothing: self.claim_nothing.child_token(),
            call_nothing: self.call_nothing.child_token(),
            drop_calls: self.drop_calls.child_token(),
        }
    }
}
