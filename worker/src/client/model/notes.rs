//! What a model's response says besides its reply.

use serde_json::Value;

#[derive(Default)]
pub struct Notes {
    /// Kept only if it is set beforehand, as it is for a call that is traced.
    pub for_trace: Option<Box<ForTrace>>,
    pub(super) ending: Ending,
    /// The chat API's field in which the reasoning came, and in which it goes back with the tools' results.
    pub(super) reasoning_field: Option<&'static str>,
    /// The `extra_content` of tool calls, by their places in the reply. It goes back too.
    pub(super) call_extras: Vec<(usize, Value)>,
}

/// The values of OpenTelemetry's `gen_ai.response.*`; empty where the response has none.
#[derive(Default)]
pub struct ForTrace {
    pub id: String,
    pub model: String,
    pub finish_reason: String,
}

#[derive(Default)]
pub(super) enum Ending {
    #[default]
    Normal,
    /// The service wants the reply so far sent back, and then goes on with it.
    Paused,
    /// The service gave the reply up, for this reason. Its tool calls must not be run.
    Abandoned(String),
}

impl Notes {
    /// A stream gives these in different events, so an empty one leaves what is known.
    pub(super) fn name_response(&mut self, id: &str, model: &str) {
        if let Some(known) = &mut self.for_trace {
            replace_unless_empty(&mut known.id, id);
            replace_unless_empty(&mut known.model, model);
        }
    }

    /// `failures` are the API's reasons for a reply that it gave up.
    pub(super) fn finish(&mut self, reason: &str, failures: &[&str]) {
        if let Some(known) = &mut self.for_trace {
            replace_unless_empty(&mut known.finish_reason, reason);
        }
        if failures.contains(&reason) {
            self.ending = Ending::Abandoned(reason.into());
        }
    }
}

fn replace_unless_empty(known: &mut String, text: &str) {
    if !text.is_empty() {
        text.clone_into(known);
    }
}
