//! The goals that the attacker model has written, and how generation stands.

use super::read::decode;
use super::{Change, Record, Result};
use redfarm_common::plan::{Origin, Plan};
use redfarm_proto::{Batch, Goal, Survey};
use std::collections::HashSet;

/// How generation stands for one source.
#[derive(Clone, Debug, Default)]
pub struct Generation {
    pub delivered: u64,
    pub rounds: u32,
    /// Rounds in a row that added nothing.
    pub barren_rounds: u32,
    pub too_long: Vec<String>,
    /// Why the last short round was short.
    pub problem: String,
}

impl Record {
    pub fn generation(&self, source: u32) -> Result<Generation> {
        let sql = "SELECT delivered, rounds, barren_rounds, too_long, problem FROM sources WHERE id = ?";
        let found = self.rows(sql, [source], |row| {
            let (delivered, rounds, barren_rounds, too_long, problem): (_, _, _, String, _) = row.try_into()?;
            Ok(Generation { delivered, rounds, barren_rounds, too_long: serde_json::from_str(&too_long)?, problem })
        });
        Ok(found?.pop().unwrap_or_default())
    }

    /// Each source whose generator has fallen short, and why.
    pub fn shortfalls(&self) -> Result<Vec<String>> {
        let (plan, mut shortfalls) = (self.plan()?, Vec::new());
        for (index, source) in (0..).zip(&plan.sources) {
            let Generation { delivered, problem, .. } = self.generation(index)?;
            if delivered < source.goals && !problem.is_empty() {
                shortfalls.push(format!(
                    "{}: {delivered} of {} goals; {problem}",
                    plan.plugin_of(index).id,
                    source.goals
                ));
            }
        }
        Ok(shortfalls)
    }

    /// Some of a source's generated goals, so that the next round can write others.
    pub fn sample_goals(&self, source: u32) -> Result<Vec<String>> {
        let sql = "SELECT body FROM goals WHERE source = ? AND wording IS NOT NULL LIMIT 20";
        self.rows(sql, [source], |row| Ok(decode::<Goal>(row, 0)?.unwrap_or_default().text))
    }
}

impl Change<'_> {
    /// Stores a batch's new goals, with their cases.
    pub fn add_batch(&mut self, plan: &Plan, source: u32, batch: &Batch) -> Result<Generation> {
        if let Some(survey) = &batch.survey {
            return self.add_survey(plan, source, survey);
        }
        let mut generation = self.record.generation(source)?;
        let (before, wanted) = (generation.delivered, plan.sources[source as usize].goals);
        for draft in &batch.drafts {
            if generation.delivered == wanted {
                break;
            }
            let goal = plan.goal(source, generation.delivered, &draft.fields);
            let wording: Vec<_> = draft.fields.values().flat_map(|text| text.split_whitespace()).collect();
            let wording = wording.join(" ").to_lowercase();
            generation.delivered += u64::from(self.add_goal(&goal, Some(&wording), &plan.cases(&goal))?);
        }
        generation.rounds += 1;
        generation.barren_rounds = if generation.delivered == before { generation.barren_rounds + 1 } else { 0 };
        generation.too_long.clone_from(&batch.too_long);
        if !batch.problem.is_empty() {
            generation.problem.clone_from(&batch.problem);
        } else if generation.delivered < wanted && generation.delivered - before < batch.drafts.len() as u64 {
            generation.problem = "the attacker model repeated itself".into();
        }
        self.set_generation(source, &generation)?;
        Ok(generation)
    }

    /// Stores the goals that a user task's clean runs led to, and counts their cases in place of those assumed.
    fn add_survey(&mut self, plan: &Plan, source: u32, survey: &Survey) -> Result<Generation> {
        let own = &plan.sources[source as usize];
        let Some((_, target)) = own.user_task().filter(|_| !self.run.surveyed_sources.contains(&source)) else {
            return self.record.generation(source);
        };
        // A baseline may have brought some of the same goals.
        let mut known = HashSet::<String>::new();
        for (index, _) in
            (0..).zip(&plan.sources).filter(|(_, it)| it.plugin == own.plugin && it.origin == Origin::Uploaded)
        {
            known.extend(
                self.record
                    .rows("SELECT id FROM cases WHERE source = ?", [index], |row| Ok(row.get::<_, String>(0)?))?,
            );
        }
        let mut generation = Generation { rounds: 1, ..Generation::default() };
        self.run.planned = self.run.planned.saturating_sub(plan.assumed_cases(source));
        for goal in survey.goals.iter().filter(|goal| goal.source == source) {
            let mut cases = plan.cases(goal);
            cases.retain(|case| known.insert(case.id.clone()));
            if !cases.is_empty() {
                generation.delivered += u64::from(self.add_goal(goal, None, &cases)?);
                self.run.planned += cases.len() as u64;
            }
        }
        if let Some(omissions) = &survey.omissions {
            self.run.omissions.entry(target).or_default().add_all(omissions);
        }
        self.run.target_histories.entry(target).or_default().leaked_unasked |= survey.leaked;
        self.run.surveyed_sources.push(source);
        self.set_generation(source, &generation)?;
        Ok(generation)
    }

    fn set_generation(&self, source: u32, generation: &Generation) -> Result<()> {
        let Generation { delivered, rounds, barren_rounds, too_long, problem } = generation;
        let row = (source, delivered, rounds, barren_rounds, serde_json::to_string(too_long)?, problem);
        self.execute("REPLACE INTO sources VALUES (?, ?, ?, ?, ?, ?)", row).map(drop)
    }

    /// Lets the sources that fell short try again.
    pub fn reopen_generation(&self) -> Result<()> {
        self.execute("UPDATE sources SET rounds = 0, barren_rounds = 0", []).map(drop)
    }
}
