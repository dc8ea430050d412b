//! Which cases go out next. A scheduler is a pure policy: it has no store, broker or clock. The supervisor asks it
//! whenever a target's lane has room, and does the reading, leasing and committing.
//!
//! A scheduler stores nothing. Each time that a run is taken on, a new one is told what the record holds. It never sees
//! a list of the run's cases, so its memory need not grow with them: it names the cases that it wants by a [`Pick`].

mod in_order;

pub use in_order::InOrder;

use redfarm_common::plan::Plan;
use redfarm_proto::Outcome;

/// A request for one target's cases that have no result, lowest number first.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pick {
    /// An index into the plan's targets.
    pub target: u32,
    /// Only cases with a higher number than this.
    pub after: u64,
    /// Only the cases of this one of the plan's sources.
    pub source: Option<u32>,
    /// Only the cases of this one of the plan's strategies.
    pub strategy: Option<u32>,
    /// At most this many. Fewer go out if they are large.
    pub most: usize,
}

/// A committed result, as much as a policy can learn from. The indexes point into the plan.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CaseOutcome {
    /// The case's number.
    pub case: u64,
    /// The goal's number in the record.
    pub goal: u64,
    pub source: u32,
    pub target: u32,
    pub strategy: u32,
    pub outcome: Outcome,
    /// To any model or target, over all attempts.
    pub calls: u64,
}

/// A policy for the order of a run's cases.
///
/// It must not pick a case twice. The supervisor itself dispatches again whatever is lost or handed back.
pub trait Scheduler: Send + Sync {
    /// The record now holds the cases numbered up to `last_case`. Generation adds more while the run goes on.
    fn cases_stored(&mut self, last_case: u64);

    /// Whether it wants results. Reading them costs time, which a fixed order is spared.
    fn learns(&self) -> bool {
        false
    }

    /// Takes a result: first each that the record already has, then each as it is committed. A case comes again if a
    /// worse breach replaces its result.
    fn observe(&mut self, _result: &CaseOutcome) {}

    /// The cases to dispatch to a target whose lane has `room` for that many. `None` waits for the next result, and
    /// ends the attack if no task is open.
    fn next(&mut self, target: u32, room: usize) -> Option<Pick>;

    /// Answers each pick with the numbers of the cases that went out, in order. If there are none, no such case is left.
    fn dispatched(&mut self, pick: &Pick, cases: &[u64]);
}

/// The policy that a plan asks for.
pub fn for_plan(plan: &Plan) -> Box<dyn Scheduler> {
    Box::new(InOrder::new(plan.targets.len()))
}
