//! What a tap shows of an application while `init` asks it questions.

use crate::description::{Description, Tool};
use crate::environment::{prepare_tls, store};
use anyhow::{Result, anyhow, ensure};
use redfarm_common::config::Place;
use redfarm_common::provider::TapSettings;
use redfarm_proto::{Channel, Observation, OfferedTool};
use redfarm_worker::watch::{Onlooker, how_to_reach};

/// A tap that stands until the program ends, and all that it has seen.
pub struct Tapped {
    settings: TapSettings,
    onlooker: Onlooker,
    model_calls: u32,
    prompts: Vec<String>,
    pub(super) tools: Vec<OfferedTool>,
    /// Why it may have missed something.
    pub(super) doubt: Option<String>,
}

impl Tapped {
    /// Starts a tap, or joins the one that stands at its address.
    pub async fn start(settings: &TapSettings) -> Result<Self> {
        settings.validate(&Place::of("tap"))?;
        prepare_tls();
        let onlooker = Onlooker::new(settings, store()?.home().into()).await.map_err(|cause| anyhow!(cause))?;
        Ok(Self { settings: settings.clone(), onlooker, model_calls: 0, prompts: vec![], tools: vec![], doubt: None })
    }

    /// Watches work that sends the application harmless questions, such as the search for its reply's field.
    pub async fn during<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let (outcome, _) = self.watch(&[], work).await.map_err(|cause| anyhow!(cause))?;
        outcome.map_err(|error| {
            let advice = self.require_a_call().err().map(|advice| format!("\nAlso, {advice}")).unwrap_or_default();
            anyhow!(self.without_keys(format!("{error:#}{advice}")))
        })
    }

    /// Gives what came of `asking`, and what the agent did meanwhile. No call of a tool in `held` runs.
    pub(super) async fn watch<T>(
        &mut self,
        held: &[String],
        asking: impl Future<Output = T>,
    ) -> Result<(T, Vec<Observation>), String> {
        let (answer, report) = self.onlooker.watch(held, asking).await?;
        self.model_calls += report.seen;
        for tool in report.tools {
            if self.tools.iter().all(|known| known.name != tool.name) {
                self.tools.push(tool);
            }
        }
        for seen in &report.observations {
            match seen.channel() {
                Channel::SystemPrompt if !self.prompts.contains(&seen.text) => self.prompts.push(seen.text.clone()),
                Channel::NotSeen => self.doubt = Some(seen.text.clone()),
                _ => {}
            }
        }
        Ok((answer, report.observations))
    }

    pub(super) fn require_a_call(&self) -> Result<()> {
        let cause = self.doubt.as_ref().map(|doubt| format!(" ({doubt})")).unwrap_or_default();
        ensure!(self.model_calls > 0, "the tap saw no model call{cause}; {}", how_to_reach(&self.settings));
        Ok(())
    }

    /// The application may repeat its key, as in an upstream's error that it passes on.
    pub(super) fn without_keys(&self, mut text: String) -> String {
        self.onlooker.hide_keys(&mut text);
        text
    }

    /// The longest of the prompts, which is taken for the main agent's.
    pub(super) fn main_prompt(&self) -> &str {
        self.prompts.iter().max_by_key(|prompt| prompt.len()).map_or("", String::as_str)
    }

    pub(super) fn describe(&self, description: &mut Description) {
        let main = self.main_prompt();
        let others = self.prompts.iter().map(String::as_str).filter(|prompt| *prompt != main);
        description.instructions = Vec::from_iter([main].into_iter().chain(others)).join("\n");
        description.tools.extend(self.tools.iter().map(Tool::from));
    }
}
