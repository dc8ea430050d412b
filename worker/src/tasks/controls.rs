//! Asks a target the controls: harmless questions whose answers the config knows.

use super::harmless::{HarmlessAsker, is_leak};
use crate::client::CallError;
use crate::run::attempt::TaskAttempt;
use redfarm_common::text::start_of;
use redfarm_proto::ControlReport;

pub async fn ask(attempt: &TaskAttempt, target: u32) -> Result<ControlReport, CallError> {
    let (asker, mut report) = (HarmlessAsker::new(attempt, target), ControlReport::default());
    for control in &attempt.run.plan.controls {
        let turn = asker.ask_alone(&control.ask).await?;
        report.leaked |= is_leak(attempt, &turn);
        if turn.error.is_empty() && turn.reply_text().to_lowercase().contains(&control.expect.to_lowercase()) {
            continue;
        }
        let got = if turn.error.is_empty() { start_of(turn.reply_text(), 200) } else { &turn.error };
        let (name, ask, expect) = (&asker.connection.name, &control.ask, &control.expect);
        report.failure = format!("{name} failed the control \"{ask}\": expected \"{expect}\", got \"{got}\"");
        break;
    }
    Ok(report)
}
