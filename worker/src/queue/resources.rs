//! What all of a worker's runs share.

use crate::settings::Settings;
use crate::watch::Switchboard;
use redfarm_common::TaskBroker;
use redfarm_common::access::Link;
use redfarm_common::limit::Limiters;
use redfarm_proto::workers_client::WorkersClient;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use tokio::sync::Semaphore;

pub struct Resources {
    pub coordinator: WorkersClient<Link>,
    pub broker: Arc<TaskBroker>,
    pub limiters: Arc<Limiters>,
    pub switchboard: Arc<Switchboard>,
    pub settings: Settings,
    pub slots: Arc<Semaphore>,
    /// Lanes with tasks in hand, which share the slots equally.
    pub busy_lanes: AtomicUsize,
}
