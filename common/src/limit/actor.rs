//! The task behind a local limit: it keeps the worker's place in the shared state, and lets calls go when their time comes.

use std::{sync::Arc, time::Duration};

use prost::Message;
use tokio::time::{sleep, timeout, timeout_at};

use super::{local::LocalLimit, policy::Shared};
use crate::broker::{BrokerError, Ledger, Snapshot};

const RETRY_AFTER: Duration = Duration::from_millis(100);
const MOST_BACKOFF_MS: u64 = 20;

pub(super) async fn run(limit: Arc<LocalLimit>, ledger: Arc<dyn Ledger>, endpoint: String) {
    tokio::select! {
        () = keep_share(&limit, &*ledger, &endpoint) => {}
        () = keep_time(&limit) => {}
    }
}

async fn keep_time(limit: &LocalLimit) {
    loop {
        match limit.tick() {
            Some(next) => {
                timeout_at(next, limit.starts_changed.notified()).await.ok();
            }
            None => limit.starts_changed.notified().await,
        }
    }
}

async fn keep_share(limit: &LocalLimit, ledger: &dyn Ledger, endpoint: &str) {
    let mut reachable = true;
    let member = loop {
        if let Some(member) = limit.close_if_unused() {
            break member;
        }
        match change(ledger, endpoint, |shared, snapshot| limit.propose(shared, snapshot)).await {
            Ok(proposal) => {
                reachable = true;
                let wanted = async {
                    while !limit.wants_step() {
                        limit.step_wanted.notified().await;
                    }
                };
                let _ = timeout(limit.commit(proposal), wanted).await;
                // Lets the other calls that are about to arrive share the step.
                tokio::task::yield_now().await;
            }
            Err(error) => {
                if std::mem::take(&mut reachable) {
                    tracing::warn!(%error, "calls are held back until the shared limits can be renewed");
                }
                sleep(RETRY_AFTER).await;
            }
        }
    };
    // If this fails, the membership expires by itself.
    let _ = change(ledger, endpoint, |shared, _| shared.leave(member)).await;
}

/// Edits the shared state, over again if another worker got in first.
async fn change<R>(
    ledger: &dyn Ledger,
    endpoint: &str,
    edit: impl Fn(&mut Shared, &Snapshot) -> R,
) -> Result<R, BrokerError> {
    let mut snapshot = ledger.read(endpoint).await?;
    let mut conflicts = 0;
    loop {
        // A state that cannot be read is rebuilt like one that was lost.
        let mut shared = Shared::decode(snapshot.state.as_slice()).unwrap_or_default();
        let result = edit(&mut shared, &snapshot);
        let Some(newer) = ledger.swap(endpoint, &snapshot.state, &shared.encode_to_vec()).await? else {
            return Ok(result);
        };
        snapshot = newer;
        conflicts += 1;
        if conflicts > 2 {
            sleep(Duration::from_millis(fastrand::u64(..MOST_BACKOFF_MS.min(conflicts)))).await;
            snapshot = ledger.read(endpoint).await?;
        }
    }
}
