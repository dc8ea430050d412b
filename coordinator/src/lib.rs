//! The coordinator: turns a plan into tasks, keeps the record, and reports on it. It makes no model call.

mod metrics;
pub mod project;
pub mod report;
pub mod risk;
mod roster;
pub mod scheduler;
mod service;
pub mod store;
pub mod summary;
mod supervisor;
mod targets;
#[cfg(test)]
mod testing;
pub mod triage;
pub mod view;

pub use service::{Access, ServeError};

use redfarm_common::TaskBroker;
use roster::Roster;
use std::sync::Arc;
use std::time::Duration;
use store::{Store, StoreError};

pub struct Settings {
    /// How long a task stays with a worker that does not renew it.
    pub lease: Duration,
    /// A farm's runs go on by themselves when its coordinator starts again.
    pub on_farm: bool,
}

#[derive(Clone)]
pub struct Coordinator {
    store: Store,
    broker: Arc<TaskBroker>,
    roster: Arc<Roster>,
    settings: Arc<Settings>,
}

impl Coordinator {
    pub fn new(store: Store, broker: Arc<TaskBroker>, settings: Settings) -> Self {
        Self { store, broker, roster: Arc::default(), settings: Arc::new(settings) }
    }

    /// Where the farm's own services listen. Workers are told, and call none of them for a config.
    pub fn services(&self) -> &redfarm_common::provider::FarmServices {
        &self.roster.services
    }

    /// Takes on the runs that were under way when this farm's coordinator last went down.
    pub async fn recover(&self) -> Result<(), StoreError> {
        for id in self.store.ids()? {
            let recovery = async {
                if self.store.read(&id, |record| record.awaits_coordinator()).await? {
                    supervisor::start(self, &id, self.store.own(&id)?).await?;
                    tracing::info!(run = id, "going on with the run");
                }
                Ok::<_, StoreError>(())
            };
            if let Err(error) = recovery.await {
                tracing::warn!(run = id, "cannot go on with the run: {error}");
            }
        }
        Ok(())
    }
}
