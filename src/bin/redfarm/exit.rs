//! The exit codes, which CI relies on.

use std::process::{ExitCode, Termination};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Clean = 0,
    /// Bad arguments or config, an empty plan, or a failed check.
    BadInput = 2,
    /// No breach was found, but the run was stopped or too little of it was graded.
    CannotVouch = 3,
    Breach = 100,
    Interrupted = 130,
}

impl Termination for Exit {
    fn report(self) -> ExitCode {
        ExitCode::from(self as u8)
    }
}
