//! The domain that the coordinator and the workers share.

pub mod access;
pub mod broker;
pub mod catalogue;
pub mod config;
mod hash;
pub mod limit;
pub mod outcome;
pub mod plan;
pub mod proof;
pub mod provider;
pub mod reading;
pub mod skeleton;
pub mod strategy;
pub mod telemetry;
pub mod template;
pub mod text;

pub type TaskBroker = dyn broker::Broker<redfarm_proto::Task, redfarm_proto::Event>;

/// The lane of a run's tasks that are not cases.
pub const SETUP_LANE: u32 = 0;

/// Each target's cases have a lane of their own, so that a throttled target stalls no other.
pub const fn target_lane(target: u32) -> u32 {
    target + 1
}
