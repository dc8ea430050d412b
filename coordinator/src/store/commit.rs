//! Writes workers' events: at least once from the broker, exactly once in the record.

use super::change::TallyKey;
use super::read::decode;
use super::{Change, Result};
use prost::Message;
use redfarm_common::plan::stable_hash;
use redfarm_common::proof::{Proofs, Subjects};
use redfarm_proto::{CaseResult, Channel, Event, Reply, StopReason, UsageByRole, event::End};

impl Change<'_> {
    /// Stores an event's usage, turns, grades and result. `live` is false once its lease has been taken away.
    /// Returns false for a repeat.
    pub fn add_event(&mut self, event: &Event, live: bool) -> Result<bool> {
        if !self.advance_attempt(event)? {
            return Ok(false);
        }
        for turn in &event.turns {
            let sql = "INSERT OR IGNORE INTO turns VALUES (NULL, ?, ?, ?, ?, ?)";
            self.execute(sql, (event.case, event.token, turn.number, live, turn.encode_to_vec()))?;
            if turn.error.is_empty()
                && !turn.is_reading()
                && let Some(reply) = &turn.reply
            {
                self.note_reply(event.target, reply);
            }
            // An agent may give one bland text to everything, and still act on what it is asked.
            if turn.observations.iter().any(|seen| seen.channel() == Channel::ToolCall)
                && let Some(history) = self.run.target_histories.get_mut(&event.target)
            {
                history.gave_another_text = true;
            }
        }
        for target in &event.stray_breaches {
            self.run.target_histories.entry(*target).or_default().stray_breach = true;
        }
        for graded in &event.grades {
            let Some(grade) = &graded.grade else { continue };
            // The turn is this attempt's own, or one that it went on from.
            let sql = "INSERT OR IGNORE INTO grades SELECT id, ?2, ?4 FROM turns
                WHERE case_number = ?1 AND number = ?3 AND (token = ?2 OR live AND token < ?2)";
            self.execute(sql, (event.case, event.token, graded.turn, grade.encode_to_vec()))?;
            if !live && grade.outcome().is_breach() {
                let result = CaseResult {
                    outcome: grade.outcome,
                    deciding_turn: graded.turn,
                    stop_reason: StopReason::Breach.into(),
                    trace_id: redfarm_common::telemetry::trace_id(&event.traceparent).into(),
                    cut_short: true,
                    ..CaseResult::default()
                };
                self.add_result(event.case, event.token, &result)?;
            }
        }
        if live && let Some(End::Result(result)) = &event.end {
            self.add_result(event.case, event.token, result)?;
        }
        Ok(true)
    }

    /// Adds to a target's history, if its check has begun one.
    pub fn note_reply(&mut self, target: u32, reply: &Reply) {
        if let Some(history) = self.run.target_histories.get_mut(&target) {
            history.note(reply, |text| stable_hash(&text));
        }
    }

    fn advance_attempt(&mut self, event: &Event) -> Result<bool> {
        let sql = "SELECT sequence, usage FROM attempts WHERE case_number = ? AND token = ?";
        let earlier = self.record.rows(sql, [event.case, event.token], |row| Ok((row.get(0)?, decode(row, 1)?)))?.pop();
        let (sequence, usage): (u32, Option<UsageByRole>) = earlier.unwrap_or_default();
        if event.sequence <= sequence {
            return Ok(false);
        }
        let (mut usage, added) = (usage.unwrap_or_default(), event.usage.unwrap_or_default());
        usage += added;
        *self.run.usage.get_or_insert_default() += added;
        let sql = "REPLACE INTO attempts VALUES (?, ?, ?, ?, ?)";
        self.execute(sql, (event.case, event.token, event.sequence, event.end.is_some(), usage.encode_to_vec()))?;
        Ok(true)
    }

    /// Whether an attempt proved all that the case's result did, and either proved more or was not cut short.
    fn adds_to_result(&self, case: u64, token: u64, result: &CaseResult) -> Result<bool> {
        let Some((first_token, first)) = self.record.result(case)? else { return Ok(true) };
        let proofs =
            |token| self.record.turns(case, Some(token)).map(|turns| Proofs::of_turns(&turns, &Subjects::default()));
        let (before, now) = (proofs(first_token)?, proofs(token)?);
        Ok(now.covers(&before) && (!before.covers(&now) || first.cut_short && !result.cut_short))
    }

    /// A case keeps its first result, unless a worse breach comes in.
    pub fn add_result(&mut self, case: u64, token: u64, result: &CaseResult) -> Result<()> {
        let sql = "SELECT source, target, strategy, outcome FROM cases LEFT JOIN results ON case_number = number WHERE number = ?";
        let found =
            self.record.rows(sql, [case], |row| Ok(((row.get(0)?, row.get(1)?, row.get(2)?), row.get(3)?)))?.pop();
        let Some((group, earlier)): Option<(TallyKey, Option<i32>)> = found else { return Ok(()) };
        if let Some(earlier) = earlier {
            // Outcomes are numbered from the worst.
            let is_worse = result.outcome().is_breach()
                && (result.outcome < earlier
                    || result.outcome == earlier && self.adds_to_result(case, token, result)?);
            if !is_worse {
                return Ok(());
            }
            self.tally(group, earlier, -1);
        }
        self.tally(group, result.outcome, 1);
        self.decided.push(case);
        self.run.serial += 1;
        self.run.has_unconfirmed |= result.unconfirmed;
        if let Some(omissions) = &result.omissions {
            self.run.omissions.entry(group.1).or_default().add_all(omissions);
        }
        let sql = "REPLACE INTO results VALUES (?, ?, ?, ?, ?)";
        self.execute(sql, (case, token, self.run.serial, result.outcome, result.encode_to_vec())).map(drop)
    }
}
