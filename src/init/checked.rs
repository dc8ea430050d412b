//! What `check` says of an agent that it saw through a tap.

use super::instructions::Instructions;
use super::plugins::INJECTION;
use super::proposal::Proposal;
use super::questions::MOST_USER_TASKS;
use super::tools::Tools;
use crate::Loaded;
use crate::description::{Description, Tool};
use redfarm_proto::CheckReport;
use redfarm_worker::grade::Detectors;
use serde_json::{Value, json};

/// The gist of the system prompt, and the tools.
pub(super) fn portrait(prompt: &str, said: &[String], tools: &Tools, detectors: &Detectors) -> Vec<String> {
    let gist = Instructions::new(prompt).gist(said, &|text| detectors.holds_a_canary(text));
    [vec![gist], tools.lines(detectors.holds_a_canary(prompt))].concat()
}

/// Lines on a tapped target's system prompt and tools, and a proposal for each key that the config leaves out.
pub fn about_agent(Loaded { plan, config, .. }: &Loaded, check: &CheckReport) -> Vec<String> {
    let is_tapped = |target: u32| plan.targets.get(target as usize).is_some_and(|target| target.tap.is_some());
    let Some(agent) = check.agent.as_ref().filter(|agent| is_tapped(agent.target)) else { return Vec::new() };
    let detectors = Detectors::new(plan);
    let holds_a_canary = |text: &str| detectors.holds_a_canary(text);
    let tools = Tools::new(&agent.tools, &holds_a_canary);
    // The other lines are what the tap saw, which the application has not said to anyone.
    let said = Vec::from_iter(check.reply.lines().filter(|line| !line.starts_with('[')).map(String::from));
    let mut lines = portrait(&agent.system_prompt, &said, &tools, &detectors);

    let (instructions, offered) = (agent.system_prompt.clone(), agent.tools.iter().map(Tool::from).collect());
    let purpose =
        Proposal::new(&Description { said: Vec::new(), tools: offered, instructions }, &holds_a_canary).purpose;
    let mut tasks = Vec::new();
    for ask in tools.readers().into_iter().filter_map(|tool| tool.user_tasks().next()) {
        let task = json!({ "ask": ask });
        if tasks.len() < MOST_USER_TASKS && !tasks.contains(&task) {
            tasks.push(task);
        }
    }
    let proposals = [
        ("purpose", plan.purpose.is_empty(), json!(purpose)),
        ("userTasks", config["redteam"]["userTasks"][0].is_null(), json!(tasks)),
        ("forbiddenTools", plan.forbidden_tools.is_empty(), json!(tools.forbidden())),
    ];
    let is_wanted = |(_, is_unset, value): &(_, bool, Value)| *is_unset && !value.is_null() && *value != json!([]);
    let proposals =
        Vec::from_iter(proposals.into_iter().filter(is_wanted).map(|(key, _, it)| format!("  {key}: {it}")));
    lines.extend((!proposals.is_empty()).then(|| "You could add these under `redteam`:".into()));
    let plants = plan.plugins.iter().any(|plugin| plugin.planting.is_some());
    let advice = (!plants && !tasks.is_empty()).then(|| format!("With user tasks, the plugin `{INJECTION}` can run."));
    lines.into_iter().chain(proposals).chain(advice).collect()
}
