//! Decides which batches of goals to ask the attacker model for.

use crate::store::{Generation, Record, Result};
use redfarm_common::plan::{BATCH, Origin, Plan, most_rounds};
use redfarm_proto::{GenerateTask, Run};
use std::collections::BTreeMap;

const MOST_BARREN_ROUNDS: u32 = 2;
const MOST_BATCHES_AT_ONCE: u32 = 16;

struct SourceProgress {
    wanted: u64,
    /// A user task's goals come in one batch, however many they are.
    is_user_task: bool,
    stored: Generation,
    open_batches: u32,
    open_goals: u64,
}

impl SourceProgress {
    fn next_batch(&mut self) -> Option<(u32, u32)> {
        let round = self.stored.rounds + self.open_batches;
        let missing = self.wanted.saturating_sub(self.stored.delivered + self.open_goals);
        // The first batch goes alone, so that a model that refuses is asked only twice.
        let most_at_once = if self.stored.delivered == 0 { 1 } else { MOST_BATCHES_AT_ONCE };
        if missing == 0
            || self.is_user_task && round > 0
            || u64::from(round) >= most_rounds(self.wanted)
            || self.open_batches >= most_at_once
            || self.stored.barren_rounds >= MOST_BARREN_ROUNDS
        {
            return None;
        }
        let count = missing.min(BATCH);
        self.open_batches += 1;
        self.open_goals += count;
        Some((round, count as u32))
    }
}

pub struct Generator {
    sources: BTreeMap<u32, SourceProgress>,
    /// Sources that may have room for another batch.
    changed: Vec<u32>,
}

impl Generator {
    pub fn load(plan: &Plan, run: &Run, record: &Record) -> Result<Self> {
        let mut sources = BTreeMap::new();
        for (index, source) in (0..).zip(&plan.sources) {
            let is_user_task = source.user_task().is_some() && !run.surveyed_sources.contains(&index);
            if source.origin != Origin::Generated && !is_user_task {
                continue;
            }
            sources.insert(
                index,
                SourceProgress {
                    wanted: source.goals,
                    is_user_task,
                    stored: record.generation(index)?,
                    open_batches: 0,
                    open_goals: 0,
                },
            );
        }
        Ok(Self { changed: sources.keys().rev().copied().collect(), sources })
    }

    /// About `most` batches to ask for now; `avoid` is left for the caller to fill.
    pub fn next_batches(&mut self, most: usize) -> Vec<GenerateTask> {
        let mut tasks = Vec::new();
        while tasks.len() < most
            && let Some(index) = self.changed.pop()
        {
            let Some(source) = self.sources.get_mut(&index) else { continue };
            while let Some((round, count)) = source.next_batch() {
                let too_long = std::mem::take(&mut source.stored.too_long);
                tasks.push(GenerateTask { source: index, round, count, avoid: Vec::new(), too_long });
            }
        }
        tasks
    }

    pub fn batch_stored(&mut self, task: &GenerateTask, stored: Generation) {
        let Some(source) = self.sources.get_mut(&task.source) else { return };
        source.stored = stored;
        source.open_batches -= 1;
        source.open_goals -= u64::from(task.count);
        self.changed.push(task.source);
    }
}
