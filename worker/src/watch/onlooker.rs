//! Watches harmless questions through a tap outside any run, as `init` must before there is a config.

use super::keys::hide_keys;
use super::{Line, Switchboard, terms};
use parking_lot::Mutex;
use redfarm_common::broker::MemoryBroker;
use redfarm_common::config::ForbiddenTool;
use redfarm_common::plan::{Plan, stable_hash};
use redfarm_common::provider::TapSettings;
use redfarm_common::telemetry::new_traceparent;
use redfarm_proto::{Event, Task, Tying, WatchOpen, WatchReport};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

/// Asks one thing at a time, and takes every model call meanwhile for that thing's.
pub struct Onlooker {
    settings: TapSettings,
    line: Line,
    key_hashes: Mutex<Vec<u64>>,
}

impl Onlooker {
    /// Starts the tap, or joins the one that stands there. `home` is the folder of the user's store.
    pub async fn new(settings: &TapSettings, home: PathBuf) -> Result<Self, String> {
        let switchboard = Switchboard::new(Arc::new(MemoryBroker::<Task, Event>::new()), Some(home));
        Ok(Self { settings: settings.clone(), line: switchboard.to_tap(settings).await?, key_hashes: Mutex::default() })
    }

    /// Gives what came of `asking`, and what the tap saw meanwhile. No call of a tool in `held` runs.
    pub async fn watch<T>(&self, held: &[String], asking: impl Future<Output = T>) -> Result<(T, WatchReport), String> {
        let forbid = |name: &String| ForbiddenTool { name: name.clone(), ..ForbiddenTool::default() };
        let mut plan = Plan::default();
        plan.forbidden_tools.extend(held.iter().map(forbid));
        let terms = terms(&plan, &self.settings, "");
        let open = WatchOpen {
            traceparent: new_traceparent(),
            terms_hash: stable_hash(&terms.rules),
            tying: Tying::Singly.into(),
            lists_tools: true,
            ..WatchOpen::default()
        };
        let turn = self.line.open(open, Some(&terms)).await?;
        let answer = asking.await;
        let report = turn.close(false, Duration::ZERO).await?;
        self.key_hashes.lock().extend(&report.key_hashes);
        Ok((answer, report))
    }

    /// Puts a label in place of each key that the application has sent to its model.
    pub fn hide_keys(&self, text: &mut String) {
        hide_keys(text, &self.key_hashes.lock());
    }
}
