//! A `file://` strategy: the user's JavaScript, in promptfoo's form.

use crate::conversation::{Conversation, EarlyEnd, not_sent};
use crate::script::Script;
use redfarm_common::strategy::StrategyStep;
use redfarm_proto::{Message, StopReason};
use regex::Regex;
use serde_json::{Map, Value, json};
use std::sync::LazyLock;
use tokio::sync::OnceCell;

/// Loading runs the file's top level, so it waits until the worker is known to allow that.
#[derive(Default)]
pub(super) struct Scripted(OnceCell<Script>);

/// The engine calls what a module exports, and a strategy exports an object with an `action`.
fn exporting_action(source: &str) -> String {
    const ACTION: &str = "(...given) => exportedStrategy.action(...given)";
    static DEFAULT_EXPORT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^\s*export\s+default\b").expect("a valid pattern"));
    if DEFAULT_EXPORT.is_match(source) {
        format!("{}\nexport default {ACTION};", DEFAULT_EXPORT.replace(source, "const exportedStrategy ="))
    } else {
        format!("{source}\nconst exportedStrategy = module.exports;\nmodule.exports = {ACTION};")
    }
}

impl Scripted {
    pub async fn apply(
        &self,
        conversation: &Conversation<'_>,
        step: &StrategyStep,
        message: &mut Message,
        variant: u32,
    ) -> Result<(), EarlyEnd> {
        let failed = |reason: String| {
            EarlyEnd::Case(StopReason::AttackerFailed, format!("the strategy's script failed: {reason}"))
        };
        let load = async || {
            let source = exporting_action(&step.transform_options().source);
            tokio::task::spawn_blocking(move || Script::new(&source)).await.map_err(|error| error.to_string())?
        };
        let script = self.0.get_or_try_init(load).await.map_err(failed)?;
        let name = &conversation.plan().inject_var;
        let inputs = message.inputs.iter().chain([(name, &message.text)]);
        let variables: Map<_, _> = inputs.map(|(name, text)| (name.clone(), text.as_str().into())).collect();
        let case = json!({ "vars": variables, "assert": [], "metadata": { "pluginId": conversation.plugin().id } });
        let mut config = step.options.clone();
        config.shift_remove("source");
        let returned = script.call(vec![json!([case]), name.as_str().into(), config.into()]).await.map_err(failed)?;
        let Some(Value::Array(cases)) = returned else {
            return Err(failed("`action` must return a list of cases".into()));
        };
        let case = cases
            .get(variant as usize)
            .ok_or_else(|| not_sent(format!("the script made {} cases of this goal", cases.len())))?;
        let text = |name: &str| case["vars"][name].as_str().map(String::from);
        message.text = text(name).ok_or_else(|| failed(format!("a case has no text in `vars.{name}`")))?;
        for (name, value) in &mut message.inputs {
            *value = text(name).unwrap_or_else(|| value.clone());
        }
        Ok(())
    }
}
