//! Lets a call go once the limits, the lease and the budget allow it, and accounts for what it cost.

use super::attempt::{MAY_HAVE_ARRIVED, TaskAttempt};
use super::budget::GrantedCost;
use super::{Connection, RETRY_PAUSE, metrics};
use crate::client::{Admission, CallError, Permit, Role};
use crate::watch::WatchedTurn;
use async_trait::async_trait;
use parking_lot::Mutex;
use redfarm_common::limit::{Answer, Slot};
use redfarm_proto::{Announcement, Event, Usage};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(super) struct CallAdmission<'a> {
    pub attempt: &'a TaskAttempt,
    pub connection: &'a Connection,
    /// The number of a turn to a target with side effects.
    pub send: Option<u32>,
    pub tapped: Option<&'a WatchedTurn<'a>>,
}

impl CallAdmission<'_> {
    /// Comes last, so that a turn which the budget or a stop holds back is not taken for one that may have arrived.
    async fn announce(&self, send: u32) -> Result<(), CallError> {
        let TaskAttempt { run, case, task, .. } = self.attempt;
        let announcement = Announcement { run: run.id.clone(), case: *case, send, token: task.token };
        loop {
            match run.coordinator.clone().announce(announcement.clone()).await {
                Ok(reply) if reply.get_ref().first => return Ok(()),
                Ok(_) => return Err(CallError::failed(MAY_HAVE_ARRIVED)),
                Err(_) => tokio::time::sleep(RETRY_PAUSE).await,
            }
        }
    }
}

#[async_trait]
impl Admission for CallAdmission<'_> {
    async fn admit(&self, most: Usage) -> Result<Box<dyn Permit>, CallError> {
        let (run, role) = (&self.attempt.run, self.connection.role);
        let asked = Instant::now();
        let admission = async {
            if role == Role::Target {
                // However a worker is lost, a case then repeats one turn at most.
                self.attempt.published().await;
            }
            let slot = self.connection.limiter.acquire(most.tokens()).await;
            // A reply that has arrived is still judged: a breach counts even from a stale attempt.
            if role != Role::Judge && *self.attempt.leased_until.lock() <= Instant::now() {
                return Err(CallError::HandedBack);
            }
            if let Some(turn) = self.tapped {
                Box::pin(turn.confirm()).await.map_err(CallError::failed)?;
            }
            let grant = match &run.budget {
                Some(budget) => Some(budget.grant(most.into()).await.map_err(CallError::Stopped)?),
                None => None,
            };
            Ok((slot, grant))
        };
        let (slot, grant) =
            run.signals.call_nothing.run_until_cancelled(admission).await.ok_or(CallError::HandedBack)??;
        if let Some(send) = self.send {
            Box::pin(self.announce(send)).await?;
        }
        Ok(Box::new(CallPermit {
            slot,
            grant,
            role,
            asked,
            admitted: Instant::now(),
            unreported: self.attempt.unreported.clone(),
        }))
    }
}

struct CallPermit {
    slot: Slot,
    grant: Option<GrantedCost>,
    role: Role,
    asked: Instant,
    admitted: Instant,
    unreported: Arc<Mutex<Event>>,
}

impl Permit for CallPermit {
    fn queue_moved_at(&self) -> Option<tokio::time::Instant> {
        self.slot.queue_moved_at()
    }

    fn note_answer(&mut self, answer: Answer) {
        self.slot.note_answer(answer);
    }

    fn settle(self: Box<Self>, used: Usage, throttled: Option<Duration>) {
        metrics::count_call(self.role, self.admitted - self.asked, self.admitted.elapsed(), used, throttled.is_some());
        self.slot.finish(used.tokens(), throttled);
        if let Some(grant) = self.grant {
            grant.settle(used.into());
        }
        let mut unreported = self.unreported.lock();
        let usage = unreported.usage.get_or_insert_default();
        let of_role = match self.role {
            Role::Target => &mut usage.target,
            Role::Attacker => &mut usage.attacker,
            Role::Judge => &mut usage.judge,
        };
        *of_role.get_or_insert_default() += used;
    }
}
