//! Tells the coordinator which targets and models are slow to answer, for the progress display.

use crate::run::PreparedRun;
use parking_lot::Mutex;
use redfarm_common::text::counted;
use redfarm_proto::Waits;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

const INTERVAL: Duration = Duration::from_secs(1);
/// With answers coming more often than this, the count of cases shows that the run moves.
const SILENCE: Duration = Duration::from_secs(3);

/// The calls to one target or model that have not ended, those held back by its limits too.
#[derive(Default)]
pub struct Waiting {
    /// How many, and since when none has ended.
    calls: Mutex<(u64, Option<Instant>)>,
    pub is_on_trial: AtomicBool,
}

pub struct OpenCall<'a>(&'a Waiting);

impl Waiting {
    pub fn begin(&self) -> OpenCall<'_> {
        let (count, since) = &mut *self.calls.lock();
        *count += 1;
        since.get_or_insert_with(Instant::now);
        OpenCall(self)
    }

    fn in_words(&self) -> Option<String> {
        let (count, since) = *self.calls.lock();
        let silence = since.map(|since| since.elapsed()).filter(|silence| *silence >= SILENCE)?;
        let calls = counted(count, if self.is_on_trial.load(Relaxed) { "trial case" } else { "call" });
        Some(format!("{calls}, {} s with no answer", silence.as_secs()))
    }
}

impl Drop for OpenCall<'_> {
    fn drop(&mut self) {
        let (count, since) = &mut *self.0.calls.lock();
        *count -= 1;
        *since = (*count > 0).then(Instant::now);
    }
}

/// Never ends.
pub async fn report(run: &PreparedRun) {
    loop {
        tokio::time::sleep(INTERVAL).await;
        let slow = (0..).zip(run.connections()).filter_map(|(index, connection)| {
            let calls = connection.waiting.in_words()?;
            Some((index, format!("the {} ({calls})", connection.title())))
        });
        let waits = BTreeMap::from_iter(slow);
        if !waits.is_empty() {
            // A report that is lost is made good by the next.
            run.coordinator.clone().report_waits(Waits { run: run.id.clone(), waits }).await.ok();
        }
    }
}
