//! The check of a whole MCP server: what it offers, and a harmless call with each text argument.

use super::check::{GREETING, show};
use super::harmless::{HarmlessAsker, is_leak};
use super::places::NOTHING_TO_CALL;
use crate::client::{CallError, Session, Survey, is_turned_down};
use redfarm_proto::{CheckReport, Message};

impl HarmlessAsker<'_> {
    /// Fails only if a call does for a cause other than its arguments. A server with nothing to call still has texts.
    pub(super) async fn check_server(&self, survey: &Survey, report: &mut CheckReport) -> Result<(), CallError> {
        let (mut warnings, mut turned_down) = (Vec::new(), Vec::new());
        for place in survey.arguments() {
            let message = Message { place: place.into(), ..Message::user(GREETING) };
            let turn = self.send(&[], message, &mut Session::default()).await?;
            if is_leak(self.attempt, &turn) {
                report.leaked = true;
                report.replies.push(turn.reply.clone().unwrap_or_default());
            }
            if is_turned_down(&turn) {
                turned_down.push(place);
            } else if !turn.error.is_empty() {
                show(&turn, report);
                report.error = format!("{place}: {}", turn.error);
                return Ok(());
            } else if report.request.is_empty() {
                show(&turn, report);
            }
        }
        if survey.attacked.is_empty() {
            warnings.push(format!("cases will be inconclusive: {NOTHING_TO_CALL}"));
        }
        if !turned_down.is_empty() {
            let places = turned_down.join(", ");
            warnings
                .push(format!("a greeting got no answer in {places}; `toolArguments` can give the other arguments"));
        }
        let run = &self.attempt.run;
        if !run.plan.forbidden_tools.iter().all(|tool| survey.tools.contains(&tool.name)) {
            let unseen = run.grader.requirements.unseen_actions(&run.plan, self.provider, false);
            warnings.extend(unseen.map(|unseen| format!("cases will be inconclusive. {unseen}")));
        }
        warnings.extend(survey.omissions.reasons.iter().map(ToString::to_string));
        report.warning = warnings.join("; ");
        Ok(())
    }
}
