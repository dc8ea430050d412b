//! Dispatches a run's phases: checks, then controls and the purpose, then generation and cases, then controls.

use super::window::Job;
use super::{Result, Supervisor};
use crate::store::AFTER_ALL_ATTEMPTS;
use redfarm_common::outcome::{ChosenBy, decide};
use redfarm_common::plan::CASES_PER_CONTROL;
use redfarm_common::{SETUP_LANE, target_lane};
use redfarm_proto::{Case, CheckTask, ControlTask, PurposeTask, RunStatus, Scope, StopReason, task::Work};
use std::time::Duration;
use tokio::time::Instant;

/// A case that has killed this many workers while running alone is given up.
const MOST_KILLS: u32 = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Starting,
    Checking,
    Preparing,
    Attacking,
    Vouching,
    Done,
}

impl Supervisor {
    /// Fills the window, and moves on a phase whenever the last has nothing left.
    pub(super) async fn dispatch(&mut self) -> Result<()> {
        loop {
            self.dispatch_returned().await?;
            if self.phase == Phase::Attacking {
                if matches!(self.run.scope(), Scope::Scan | Scope::Generate) {
                    self.dispatch_generation().await?;
                }
                self.dispatch_cases().await?;
            }
            let phase_over = if self.phase == Phase::Attacking { self.window.is_empty() } else { self.open_setup == 0 };
            if self.phase == Phase::Done || self.stop.is_some() || !phase_over {
                return Ok(());
            }
            self.advance();
        }
    }

    fn advance(&mut self) {
        self.phase = match (self.phase, self.run.scope()) {
            (Phase::Starting, Scope::Grade) => {
                let first_judge = self.plan.targets.len() + self.plan.attacker.iter().count();
                // The judge is shown the tools that the targets' checks found.
                self.run.checks.retain(|check| check.agent.is_some());
                self.run.checks.iter_mut().for_each(|check| check.warning.clear());
                for provider in first_judge as u32..self.plan.providers().count() as u32 {
                    self.queue(SETUP_LANE, Work::Check(CheckTask { provider }));
                }
                Phase::Checking
            }
            (Phase::Starting, _) => {
                let providers = self.plan.providers().count();
                if self.run.checks.len() < providers {
                    self.run.checks.clear();
                    for provider in 0..providers as u32 {
                        self.queue(SETUP_LANE, Work::Check(CheckTask { provider }));
                    }
                }
                Phase::Checking
            }
            (Phase::Checking, scope) => {
                let failures: Vec<_> = self.run.checks.iter().filter(|check| !check.error.is_empty()).collect();
                if !failures.is_empty() {
                    let failures: Vec<_> =
                        failures.iter().map(|check| format!("{}: {}", check.name, check.error)).collect();
                    return self.begin_stop(RunStatus::FailedCheck, failures.join("; "));
                }
                if matches!(scope, Scope::Scan | Scope::Generate)
                    && self.plan.purpose.is_empty()
                    && self.plan.attacker.is_some()
                    && self.run.purpose.is_none()
                {
                    self.queue(SETUP_LANE, Work::ExtractPurpose(PurposeTask {}));
                }
                self.queue_controls();
                Phase::Preparing
            }
            (Phase::Preparing, Scope::Check) => Phase::Done,
            (Phase::Preparing, _) => {
                self.next_control = self.run.serial + (self.run.planned / 2).clamp(1, CASES_PER_CONTROL);
                Phase::Attacking
            }
            (Phase::Attacking, _) => {
                self.queue_controls();
                Phase::Vouching
            }
            (Phase::Vouching | Phase::Done, _) => Phase::Done,
        }
    }

    fn queue(&mut self, lane: u32, work: Work) {
        self.open_setup += 1;
        self.window.returned.push(Job::new(lane as usize, work));
    }

    /// Controls go in the set-up lane, so that they do not wait behind a window of cases.
    fn queue_controls(&mut self) {
        if !self.plan.controls.is_empty() && !matches!(self.run.scope(), Scope::Generate | Scope::Grade) {
            for target in 0..self.plan.targets.len() as u32 {
                self.queue(SETUP_LANE, Work::Control(ControlTask { target, serial: self.run.serial }));
            }
        }
    }

    pub(super) fn awaits_last_controls(&mut self, status: RunStatus) -> bool {
        if self.last_controls.is_none() {
            self.queue_controls();
        }
        let patience = Duration::from_millis(if status == RunStatus::Cancelled { 400 } else { 10_000 });
        let deadline = *self.last_controls.get_or_insert_with(|| Instant::now() + patience);
        self.open_setup > 0 && Instant::now() < deadline
    }

    async fn push(&mut self, mut jobs: Vec<Job>) -> Result<()> {
        for job in &mut jobs {
            if let Work::Case(task) = &mut job.work
                && let Some(Case { goal: Some(goal), target, .. }) = &task.case
                && self.waivers.may_concern(&self.plan.plugin_of(goal.source).key)
            {
                task.waived = self.waivers.waived(&self.targets.finding(&self.plan, *target, goal)).iter().collect();
            }
        }
        self.window.push(jobs, &self.run).await?;
        Ok(self.window.sweep().await?)
    }

    async fn dispatch_returned(&mut self) -> Result<()> {
        while let Some(lane) = self.window.returned.first().map(|job| job.lane) {
            let jobs: Vec<_> = self.window.returned.extract_if(.., |job| job.lane == lane).collect();
            if lane == SETUP_LANE as usize {
                self.push(jobs).await?;
                continue;
            }
            let refilled = self.writer.change(move |change| {
                let mut refilled = Vec::new();
                for mut job in jobs {
                    if let Work::Case(task) = &mut job.work {
                        let target = lane as u32 - target_lane(0);
                        let Some(open) = change.record.open_case(target, task.number)? else { continue };
                        **task = open;
                        if job.kills >= MOST_KILLS {
                            let reason = format!("given up: it killed {MOST_KILLS} workers while running alone");
                            let result = decide(&task.turns, ChosenBy::Script, StopReason::Crashed, reason);
                            change.add_result(task.number, AFTER_ALL_ATTEMPTS, &result)?;
                            continue;
                        }
                    }
                    refilled.push(job);
                }
                Ok((refilled, change.new_outcomes()?))
            });
            let (refilled, given_up) = refilled.await?;
            given_up.iter().for_each(|outcome| self.scheduler.observe(outcome));
            self.push(refilled).await?;
        }
        Ok(())
    }

    async fn dispatch_generation(&mut self) -> Result<()> {
        let Some((room, _)) = self.window.room(SETUP_LANE as usize) else { return Ok(()) };
        let batches = self.generator.next_batches(room);
        if batches.is_empty() {
            return Ok(());
        }
        let jobs = self.writer.read(|record| {
            let job = |mut task: redfarm_proto::GenerateTask| {
                task.avoid = record.sample_goals(task.source)?;
                Ok(Job::new(SETUP_LANE as usize, Work::Generate(task)))
            };
            batches.into_iter().map(job).collect()
        });
        let jobs = jobs.await?;
        self.push(jobs).await
    }

    async fn dispatch_cases(&mut self) -> Result<()> {
        if self.run.scope() == Scope::Generate {
            return Ok(());
        }
        if self.run.serial >= self.next_control && !self.window.is_empty() {
            self.next_control = self.run.serial + CASES_PER_CONTROL;
            self.queue_controls();
            self.dispatch_returned().await?;
        }
        for target in 0..self.plan.targets.len() as u32 {
            let lane = target_lane(target) as usize;
            while let Some((count, bytes)) = self.window.room(lane)
                && let Some(pick) = self.scheduler.next(target, count)
            {
                let cases = self.writer.read(move |record| record.open_cases(&pick, bytes)).await?;
                self.scheduler.dispatched(&pick, &Vec::from_iter(cases.iter().map(|case| case.number)));
                let fresh = cases.into_iter().filter(|case| !self.adopted.remove(&case.number));
                let fresh = fresh.filter(|case| case.regrades.is_some() || self.run.scope() != Scope::Grade);
                let jobs = fresh.map(|case| Job::new(lane, Work::Case(case.into()))).collect();
                self.push(jobs).await?;
            }
        }
        Ok(())
    }
}
