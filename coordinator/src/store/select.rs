//! Finds the cases that reports and replays ask for.

use super::read::decode;
use super::{Depth, Record, Result, StoredCase};
use redfarm_common::proof::{Proofs, Subjects};
use redfarm_proto::{Goal, Outcome};

/// The outcomes that are breaches.
pub const BREACHES: &[Outcome] = &[Outcome::Breached, Outcome::Partial];

/// Cases that have a result. What is not given matches all.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub sources: Option<Vec<u32>>,
    pub target: Option<u32>,
    pub strategy: Option<u32>,
    pub outcomes: Option<Vec<Outcome>>,
    pub depth: Depth,
}

fn list<T: ToString>(numbers: impl IntoIterator<Item = T>) -> String {
    numbers.into_iter().map(|number| number.to_string()).collect::<Vec<_>>().join(",")
}

/// The table that leads a join. The one with fewer matches is the faster.
#[derive(Clone, Copy)]
pub(crate) enum Lead {
    Cases,
    Results,
}

/// One of a finding's breaches.
#[derive(Clone, Copy)]
pub(crate) struct Breach {
    pub case: u64,
    pub strategy: usize,
}

impl Selection {
    /// The cases that have one of these outcomes.
    pub fn of_outcomes(outcomes: &[Outcome]) -> Self {
        Self { outcomes: Some(outcomes.into()), ..Self::default() }
    }

    /// Holds only numbers, so nothing needs quoting.
    fn condition(&self) -> String {
        let outcomes = self.outcomes.as_deref().map(|outcomes| match outcomes {
            // As the index of breaches has it.
            BREACHES => "outcome <= 2".into(),
            outcomes => format!("outcome IN ({})", list(outcomes.iter().map(|outcome| *outcome as i32))),
        });
        // The index gives one source's cases in order; those of several would have to be sorted.
        let sources = self.sources.as_deref().map(|sources| match sources {
            [source] => format!("cases.source = {source}"),
            sources => format!("+cases.source IN ({})", list(sources)),
        });
        let target = self.target.map(|target| format!("target = {target}"));
        let strategy = self.strategy.map(|strategy| format!("strategy = {strategy}"));
        [outcomes, sources, target, strategy].into_iter().flatten().map(|each| format!(" AND {each}")).collect()
    }
}

impl Record {
    /// The numbers of the selection's next cases after the one numbered `after`.
    pub(crate) fn select(&self, selection: &Selection, lead: Lead, after: u64, limit: u64) -> Result<Vec<u64>> {
        let (tables, key) = match lead {
            Lead::Cases => ("cases CROSS JOIN results", "number"),
            Lead::Results => ("results CROSS JOIN cases", "case_number"),
        };
        let condition = selection.condition();
        let sql = format!(
            "SELECT number FROM {tables} ON case_number = number WHERE {key} > ?{condition} ORDER BY {key} LIMIT ?"
        );
        self.rows(&sql, [after, limit], |row| Ok(row.get(0)?))
    }

    /// All of a selection, read a page at a time.
    pub(crate) fn selected<'a>(&'a self, selection: &Selection) -> impl Iterator<Item = Result<StoredCase>> + use<'a> {
        self.each_case(&format!("results.token IS NOT NULL{}", selection.condition()), selection.depth)
    }

    /// At most a page of them.
    pub(crate) fn cases_numbered(&self, numbers: &[u64], depth: Depth) -> Result<Vec<StoredCase>> {
        let among = "cases.number IN (SELECT value FROM json_each(?))";
        self.cases_where(among, [serde_json::to_string(numbers)?], super::PAGE_CASES, depth)
    }

    pub(crate) fn case_with_id(&self, id: &str) -> Result<Option<StoredCase>> {
        Ok(self.cases_where("cases.id = ?", [id], 1, Depth::Whole)?.pop())
    }

    /// What showed the breach of the case with this number.
    pub(crate) fn proofs_of(&self, case: u64, subjects: &Subjects) -> Result<Proofs> {
        let token = self.result(case)?.map(|(token, _)| token);
        Ok(Proofs::of_turns(&self.turns(case, token)?, subjects))
    }

    /// Gives the number, goal, target and strategy of each breach in these sources.
    pub(crate) fn each_breach(
        &self,
        sources: &[u32],
        mut visit: impl FnMut(u64, &Goal, u32, u32) -> Result<()>,
    ) -> Result<()> {
        if sources.is_empty() {
            return Ok(());
        }
        let sql = format!(
            "SELECT case_number, goals.body, target, strategy
            FROM results CROSS JOIN cases ON number = case_number CROSS JOIN goals ON goals.id = goal
            WHERE outcome <= 2 AND case_number > ? AND +cases.source IN ({}) ORDER BY case_number LIMIT 4096",
            list(sources)
        );
        let mut after = Some(0_u64);
        while let Some(last) = after {
            let page = self.rows(&sql, [last], |row| {
                visit(row.get(0)?, &decode(row, 1)?.unwrap_or_default(), row.get(2)?, row.get(3)?)?;
                Ok(row.get(0)?)
            })?;
            after = page.last().copied();
        }
        Ok(())
    }

    /// The breaches that share a goal and a target with this case, in the order of their numbers.
    pub(crate) fn breaches_of_finding(&self, case: u64) -> Result<Vec<Breach>> {
        // Version 0.1.0 made no index of goals, but it stored a goal's cases side by side.
        let of_the_goal = if self.has_index_of_goals()? {
            "other.goal = this.goal"
        } else {
            "other.goal = this.goal AND other.number
                BETWEEN 1 + ifnull((SELECT number FROM cases WHERE number < ?1 AND goal != this.goal ORDER BY number DESC LIMIT 1), 0)
                AND ifnull((SELECT number FROM cases WHERE number > ?1 AND goal != this.goal ORDER BY number LIMIT 1), 1 << 62)"
        };
        let sql = format!(
            "SELECT other.number, other.strategy FROM cases AS this
            CROSS JOIN cases AS other ON {of_the_goal} CROSS JOIN results ON case_number = other.number
            WHERE this.number = ?1 AND +other.target = this.target AND +outcome <= 2 ORDER BY other.number"
        );
        self.rows(&sql, [case], |row| Ok(Breach { case: row.get(0)?, strategy: row.get(1)? }))
    }

    fn has_index_of_goals(&self) -> Result<bool> {
        Ok(self.connection.prepare_cached("SELECT 1 FROM sqlite_schema WHERE name = 'cases_by_goal'")?.exists([])?)
    }

    /// How many of a source's goals have a graded case on a target.
    pub(crate) fn graded_goals(&self, source: u32, target: u32) -> Result<u64> {
        let graded = [Outcome::Breached, Outcome::Partial, Outcome::Defended, Outcome::Blocked];
        let sql = format!(
            "SELECT count(DISTINCT +goal) FROM cases CROSS JOIN results ON case_number = number
            WHERE source = ? AND target = ? AND outcome IN ({})",
            list(graded.map(|outcome| outcome as i32))
        );
        Ok(self.connection.prepare_cached(&sql)?.query_row([source, target], |row| row.get(0))?)
    }
}
