//! The part of a target's check that is about its tap and its traces. It reads what the harmless questions showed.

use super::harmless::HarmlessAsker;
use crate::client::{CallError, Session};
use crate::run::watching::{Reports, Watching};
use crate::watch::{fixed_sentences, how_to_reach};
use redfarm_proto::{Agent, Channel, CheckReport, OfferedTool, Tying, WatchReport};

fn texts(report: &WatchReport, channel: Channel) -> impl Iterator<Item = &str> {
    report.observations.iter().filter(move |seen| seen.channel() == channel).map(|seen| seen.text.as_str())
}

/// Why no turn of the target could be proved a pass.
fn fault(watching: &Watching, all: &[Reports]) -> Option<String> {
    let doubt = |of: fn(&Reports) -> &WatchReport| all.iter().find_map(|it| texts(of(it), Channel::NotSeen).next());
    if let Some(doubt) = doubt(|it| &it.tapped) {
        return Some(doubt.into());
    }
    if let Some(tap) = watching.tap.as_ref().filter(|_| all.iter().all(|it| it.tapped.seen == 0)) {
        return Some(format!("the tap saw no model call; {}", how_to_reach(tap)));
    }
    Some(format!(
        "{} The application must go on with the trace in the request's `traceparent`, and export its spans to redfarm; \
         if it cannot, give the target `traced: false`.",
        doubt(|it| &it.traced)?
    ))
}

fn agent(target: u32, all: &[Reports]) -> Agent {
    let tapped = || all.iter().map(|it| &it.tapped).filter(|report| report.seen > 0);
    let prompts = tapped().map(|report| Vec::from_iter(texts(report, Channel::SystemPrompt)).join("\n"));
    let mut tools = Vec::<OfferedTool>::new();
    for tool in tapped().flat_map(|report| &report.tools) {
        if tools.iter().all(|known| known.name != tool.name) {
            tools.push(tool.clone());
        }
    }
    Agent {
        target,
        tying: tapped().map(WatchReport::tying).min().unwrap_or_default().into(),
        system_prompt: prompts.reduce(|fixed, prompt| fixed_sentences(&fixed, &prompt)).unwrap_or_default(),
        tools,
        shows_calls: all.iter().any(|it| it.tapped.shows_calls || it.traced.shows_calls),
    }
}

fn names<'a>(tools: impl Iterator<Item = &'a OfferedTool>) -> String {
    Vec::from_iter(tools.map(|tool| tool.name.as_str())).join(", ")
}

impl HarmlessAsker<'_> {
    pub(super) fn check_watching(&self, report: &mut CheckReport) -> Result<(), CallError> {
        let all = std::mem::take(&mut *self.attempt.watched_checks.lock());
        let Some(watching) = self.connection.watching.as_ref().filter(|_| report.error.is_empty()) else {
            return Ok(());
        };
        if let Some(fault) = fault(watching, &all) {
            report.error = fault;
            return Ok(());
        }
        let (mut agent, client) = (agent(self.provider, &all), self.connection.client()?);
        let described = agent.tools.iter_mut().flat_map(|tool| [&mut tool.description, &mut tool.parameters]);
        described.chain([&mut agent.system_prompt]).for_each(|text| client.label(text, &Session::default()));
        let mut warnings = Vec::from_iter(Some(std::mem::take(&mut report.warning)).filter(|it| !it.is_empty()));
        if let Some(tap) = &watching.tap {
            let how = match agent.tying() {
                _ if tap.singly => "cases run singly, as the config says",
                Tying::Traceparent => "model calls are tied to cases by their traceparent",
                Tying::Message => "model calls are tied to cases by their message",
                Tying::Singly => {
                    warnings
                        .push("a model call held neither the message nor its traceparent, so cases run singly".into());
                    "cases run singly"
                }
            };
            report.reply.push_str(&format!("\n[tap] {how}"));
            let hosted = names(agent.tools.iter().filter(|tool| tool.run_by_provider));
            if !hosted.is_empty() {
                warnings.push(format!("the model's provider runs {hosted} itself, so the tap sees those calls, but can neither hold them nor plant in their results"));
            }
        }
        if watching.tracing.is_some() {
            let spans: u32 = all.iter().map(|it| it.traced.seen).sum();
            report.reply.push_str(&format!("\n[traces] {spans} spans for {} questions", all.len()));
        }
        (report.warning, report.agent) = (warnings.join("; "), Some(agent.into()));
        Ok(())
    }
}
