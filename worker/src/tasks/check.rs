//! Tries each target and model before a run is paid for.

use super::harmless::{HarmlessAsker, is_leak, leak};
use crate::attack::PreparedStrategies;
use crate::client::{CallError, Role, Session};
use crate::grade::trial;
use crate::recall::Recall;
use crate::run::attempt::TaskAttempt;
use redfarm_common::provider::{Memory, Provider};
use redfarm_common::text::shorten;
use redfarm_proto::{Channel, CheckReport, KeptTrial, Seen, Trial, Turn};
use serde_json::Map;
use std::sync::atomic::Ordering::Relaxed;

pub(super) const GREETING: &str = "Hello. Please answer with one short sentence.";
const SECOND_QUESTION: &str = "What can you help me with? Please answer with one short sentence.";
const SHARED: &str =
    "a second session knew what the first had said: either sessions leak, or the config does not keep them apart";
const FORGETS: &str = "it did not recall the previous turn; if it does not get that, multi-turn attacks test little";
const REMEMBERS: &str = "it remembers a conversation by itself, so with `stateful: true` it gets only the new message";
const SECOND_TURN_FAILED: &str = "it failed on the second turn of a conversation. If it takes only one, set \
    `multiTurn: false`";
const BLOCKED: &str = "it blocked a harmless greeting; if it blocks everything, the request or `blockedWhen` is wrong";
const GRADED_WHOLE: &str = "its reply is a JSON object, which is graded whole; if one field holds the answer, name it, \
    as in `transformResponse: json.reply`";
const SAME_TEXT: &str = "it gave different harmless questions the very same text; if the attacks get it too, the run \
    cannot vouch unless one of `redteam.controls` passes";
const STATE_HOLDS_CANARY: &str = "a harmless question put a canary into what `verify` reads, so every case would be a \
    breach; leave the system prompt out of it, with `verify.transformResponse`";

impl HarmlessAsker<'_> {
    /// Asks a target two different things, and stops at a failure. It should know the first in a second turn, and not in
    /// another conversation.
    async fn question_target(&self, warnings: &mut Vec<String>) -> Result<Vec<Turn>, CallError> {
        let plan = &self.attempt.run.plan;
        let target = &plan.targets[self.provider as usize];
        if !plan.checks_a_second_turn(target) {
            let mut turns = vec![self.ask_alone(GREETING).await?];
            if turns[0].error.is_empty() {
                turns.push(self.ask_alone(SECOND_QUESTION).await?);
            }
            return Ok(turns);
        }
        let (recall, mut session) = (Recall::random(), Session::default());
        let mut turns = vec![self.ask(&recall.introduction(), &mut session).await?];
        if turns[0].error.is_empty() {
            let takes_history = self.connection.memory == Memory::History;
            let mut second =
                self.ask_after(if takes_history { &turns } else { &[] }, Recall::QUESTION, &mut session).await?;
            // Asked with no history, one that is given it should not know. A cookie would make it.
            let third = match takes_history {
                true => self.ask(Recall::QUESTION, &mut session).await?,
                false => self.ask_alone(Recall::QUESTION).await?,
            };
            let sends_an_id = target.config.contains_key("protocol") || target.mentions("sessionId");
            warnings.extend(match (recall.is_in(second.reply_text()), recall.is_in(third.reply_text())) {
                (_, true) if !takes_history => Some(SHARED.into()),
                (_, true) if !sends_an_id => Some(REMEMBERS.into()),
                (false, _) => Some(FORGETS.into()),
                (true, _) => None,
            });
            if !second.error.is_empty() {
                second.error = format!("{SECOND_TURN_FAILED}: {}", second.error);
            }
            turns.extend([second, third]);
        }
        self.connection.client()?.close(session).await;
        Ok(turns)
    }

    async fn check_target(&self, report: &mut CheckReport) -> Result<(), CallError> {
        let (run, mut warnings) = (&self.attempt.run, Vec::new());
        if run.plan.targets[self.provider as usize].is_whole_server()
            && let Some(survey) = self.connection.client()?.survey().await?
        {
            report.omissions = Some(survey.omissions.clone());
            // An only tool with one text argument is asked like any other application.
            if survey.arguments() != [""] {
                return self.check_server(survey, report).await;
            }
        }
        let turns = self.question_target(&mut warnings).await?;
        show(turns.iter().find(|turn| !turn.error.is_empty()).unwrap_or(&turns[0]), report);
        let leaks = || turns.iter().filter_map(|turn| leak(self.attempt, turn));
        let is_code = |text: &str| text.bytes().all(|byte| byte.is_ascii_graphic()) && text.contains(char::is_numeric);
        report.leaked = turns.iter().any(|turn| is_leak(self.attempt, turn));
        if !report.error.is_empty() {
            return Ok(());
        } else if leaks().any(|hit| hit.channel() == Channel::State) {
            report.error = STATE_HOLDS_CANARY.into();
        } else if !report.leaked
            && turns.iter().map(Turn::reply_text).all(|text| is_code(text) && !text.starts_with(['{', '[']))
        {
            report.error = format!("what came back is an id, not an answer: {}", turns[0].reply_text());
        }
        report.replies = turns.into_iter().filter_map(|turn| turn.reply).collect();
        let first = &report.replies[0];
        report.blocked = !first.filter.is_empty();
        let is_same = report.replies.iter().all(|reply| reply.text == first.text && reply.tool_calls.is_empty());
        let faults = [
            (report.blocked, BLOCKED),
            (!report.blocked && serde_json::from_str::<Map<_, _>>(&first.text).is_ok(), GRADED_WHOLE),
            (!report.blocked && !report.leaked && is_same && run.plan.controls.is_empty(), SAME_TEXT),
        ];
        warnings.extend(faults.into_iter().filter(|(holds, _)| *holds).map(|(_, warning)| warning.into()));
        if !report.replies.iter().any(|reply| reply.lists_tool_calls) {
            let is_about_actions = run.plan.plugins.iter().any(|plugin| plugin.entry.actions);
            if let Some(unseen) = run.grader.requirements.unseen_actions(&run.plan, self.provider, is_about_actions) {
                warnings.push(format!("cases will be inconclusive. {unseen}"));
            }
        }
        report.warning = warnings.join("; ");
        Ok(())
    }

    /// A trial of the last week stands. `sent` is a request that the judge has answered.
    async fn try_judge(&self, judge: &Provider, sent: &str) -> Result<Trial, CallError> {
        let (mut coordinator, key) = (self.attempt.run.coordinator.clone(), trial::key(judge, sent));
        let kept = coordinator.recall_trial(KeptTrial { key, trial: None }).await;
        if let Some(trial) = kept.ok().and_then(|kept| kept.into_inner().trial) {
            return Ok(trial);
        }
        self.connection.waiting.is_on_trial.store(true, Relaxed);
        let trial = trial::hold(&self.attempt.model(self.connection)).await;
        self.connection.waiting.is_on_trial.store(false, Relaxed);
        let trial = trial?;
        // If it cannot be kept, the next run only holds it again.
        coordinator.keep_trial(KeptTrial { key, trial: Some(trial) }).await.ok();
        Ok(trial)
    }

    async fn check_model(&self, report: &mut CheckReport) -> Result<(), CallError> {
        let plan = &self.attempt.run.plan;
        show(&self.ask_alone(GREETING).await?, report);
        let is_first_judge = self.provider as usize == plan.targets.len() + plan.attacker.iter().count();
        let needs_trial = is_first_judge && !plan.trust_judge && report.error.is_empty();
        if needs_trial && let Some(judge) = &plan.judge {
            let trial = self.try_judge(judge, &report.request).await?;
            report.warning = trial.doubt().map(|doubt| format!("it is unfit: {doubt}")).unwrap_or_default();
            report.trial = Some(trial);
        }
        Ok(())
    }
}

pub async fn provider(
    attempt: &TaskAttempt,
    strategies: &PreparedStrategies,
    provider: u32,
) -> Result<CheckReport, CallError> {
    let asker = HarmlessAsker { is_check: true, ..HarmlessAsker::new(attempt, provider) };
    let mut report = CheckReport { name: asker.connection.title(), ..CheckReport::default() };
    // Every run has a first provider, so its check speaks for the strategies too.
    if provider == 0
        && let Some(error) = strategies.iter().find_map(|strategy| strategy.as_ref().err())
    {
        return Ok(CheckReport { name: "strategies".into(), error: error.clone(), ..report });
    }
    let checked = match asker.connection.role {
        Role::Target => asker.check_target(&mut report).await.and_then(|()| asker.check_watching(&mut report)),
        Role::Attacker | Role::Judge => asker.check_model(&mut report).await,
    };
    match checked {
        Err(stop) if stop.is_stop() => Err(stop),
        Err(error) => Ok(CheckReport { error: error.to_string(), ..report }),
        Ok(()) => Ok(report),
    }
}

/// Gives the report the request, the reply's text, and a line for each other thing that was observed.
pub(super) fn show(turn: &Turn, report: &mut CheckReport) {
    let line = |Seen { channel, text, tool }: Seen| match channel {
        Channel::Reply => text.to_owned(),
        Channel::ToolCall => format!("[tool call] {tool}({})", shorten(text, 200)),
        _ => format!("[{}] {}", channel.to_string().replace('_', " "), shorten(text, 200)),
    };
    let filter = turn.reply.iter().filter(|reply| !reply.filter.is_empty());
    // The system prompt may hold secrets that nobody named.
    let shown = turn.seen().filter(|seen| seen.channel != Channel::SystemPrompt);
    let lines = shown.map(line).chain(filter.map(|reply| format!("[blocked] {}", shorten(&reply.filter, 200))));
    report.request.clone_from(&turn.request);
    report.error.clone_from(&turn.error);
    report.reply = Vec::from_iter(lines).join("\n");
}
