//! A worker's side of the budget: every call is paid for at the coordinator before it is made.

use crate::run::RETRY_PAUSE;
use parking_lot::Mutex;
use redfarm_common::access::Link;
use redfarm_proto::{Cost, GrantRequest, workers_client::WorkersClient};
use std::sync::Arc;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

const MOST_CALLS_PER_GRANT: usize = 1024;

type WaitingCall = (Cost, oneshot::Sender<Result<GrantedCost, String>>);

#[derive(Default)]
struct Account {
    /// What settled calls cost beyond their grants, which the coordinator has yet to hear.
    settled: Cost,
    open_grants: usize,
}

#[derive(Default)]
struct Shared {
    account: Mutex<Account>,
    settlement: Notify,
}

pub struct BudgetClient {
    calls: mpsc::Sender<WaitingCall>,
    _actor: AbortOnDropHandle<()>,
}

/// The most that one call may cost. Unless it is settled, all of it counts as spent.
pub struct GrantedCost {
    most: Cost,
    shared: Arc<Shared>,
}

impl GrantedCost {
    pub fn settle(self, used: Cost) {
        self.shared.account.lock().settled += used.zip(self.most, i64::saturating_sub);
    }
}

impl Drop for GrantedCost {
    fn drop(&mut self) {
        self.shared.account.lock().open_grants -= 1;
        self.shared.settlement.notify_one();
    }
}

impl BudgetClient {
    pub fn open(coordinator: WorkersClient<Link>, run: String) -> Self {
        let (calls, received) = mpsc::channel(MOST_CALLS_PER_GRANT);
        Self { calls, _actor: AbortOnDropHandle::new(tokio::spawn(serve(coordinator, run, received))) }
    }

    /// The error names the budget that is spent.
    pub async fn grant(&self, most: Cost) -> Result<GrantedCost, String> {
        let (answer, answered) = oneshot::channel();
        self.calls.send((most, answer)).await.ok();
        answered.await.unwrap_or_else(|_| Err("the budget cannot be reached".into()))
    }
}

/// Asks for exactly the calls that are waiting, so no worker sits on budget that another needs.
async fn serve(mut coordinator: WorkersClient<Link>, run: String, mut calls: mpsc::Receiver<WaitingCall>) {
    let (shared, mut waiting) = (Arc::new(Shared::default()), Vec::new());
    while !waiting.is_empty() || calls.recv_many(&mut waiting, MOST_CALLS_PER_GRANT).await > 0 {
        waiting.retain(|(_, answer)| !answer.is_closed());
        let (settled, open_grants) = {
            let mut account = shared.account.lock();
            (std::mem::take(&mut account.settled), account.open_grants)
        };
        let wanted = waiting.iter().map(|(most, _)| *most).collect();
        let Ok(reply) = coordinator.grant(GrantRequest { run: run.clone(), wanted, settled: Some(settled) }).await
        else {
            // The request may have arrived, so a refund is never sent twice.
            shared.account.lock().settled += settled.zip(Cost::default(), i64::max);
            tokio::time::sleep(RETRY_PAUSE).await;
            continue;
        };
        let reply = reply.into_inner();
        for (most, answer) in waiting.drain(..reply.granted as usize) {
            shared.account.lock().open_grants += 1;
            if let Err(Ok(unwanted)) = answer.send(Ok(GrantedCost { most, shared: shared.clone() })) {
                unwanted.settle(Cost::default());
            }
        }
        if waiting.is_empty() {
            continue;
        }
        if open_grants + reply.granted as usize > 0 {
            // Calls mostly cost less than their grants, so the open ones may yet leave enough.
            shared.settlement.notified().await;
        } else {
            for (_, answer) in waiting.drain(..) {
                answer.send(Err(reply.refusal.clone())).ok();
            }
        }
    }
}
