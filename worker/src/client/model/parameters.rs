//! A model's settings in its API's own form, less those that it has refused.

use super::fields::{self, Setting};
use crate::client::template::{JsonTemplate, Scope};
use crate::client::{CallAttempt, Environment, Role, failure::Failure};
use parking_lot::RwLock;
use redfarm_common::provider::{Api, Model};
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use std::sync::Arc;

/// How errors name the fields that ask for structured output.
const SCHEMA_SIGNS: [&str; 10] = [
    "invalid format",
    "response_format",
    "json_schema",
    "text.format",
    "output_config",
    "outputconfig",
    "responsejsonschema",
    "response mime type",
    "json mode",
    "structured output",
];

/// How errors say that a model's chat template has no place for a system message.
const SYSTEM_SIGNS: [&str; 6] = [
    "system role",
    "support system",
    "system messages are not",
    "developer instruction is not",
    "roles must alternate",
    "only user and assistant roles",
];

/// Our own output limit is lowered no further than this to make room in a context window.
const LOWEST_LIMIT: u64 = 512;

/// The fields that a client sends now.
#[derive(Clone)]
pub struct Shape {
    pub fields: Map<String, Value>,
    pub takes_schema: bool,
    pub takes_system_message: bool,
    pub output_limit: u64,
    /// An upper bound on the tokens that the fields, tools above all, add to a request.
    pub weight: u64,
    /// The fields that may go if the model refuses them, the output limit first.
    optional: Vec<(&'static str, Value)>,
    kept: Map<String, Value>,
    is_limit_renamed: bool,
}

pub struct Parameters {
    shape: RwLock<Arc<Shape>>,
    pub is_limit_chosen: bool,
    /// Each lower output limit that has made room, with the bytes of the shortest prompt that needed it.
    lowered: RwLock<BTreeMap<u64, u64>>,
    /// A target gets its messages as they are, or the test would be another.
    may_move_system_message: bool,
}

/// Every call has an output limit, since a budget can only reserve what is bounded.
fn default_output_limit(role: Role) -> u64 {
    match role {
        Role::Target => 2048,
        Role::Judge => 4096,
        Role::Attacker => 8192,
    }
}

/// At least the length of `value` as JSON, without writing it out.
pub fn weight(value: &Value) -> u64 {
    4 + match value {
        Value::String(text) => text.len() as u64,
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(map) => map.iter().map(|(key, value)| key.len() as u64 + weight(value)).sum(),
        _ => 4,
    }
}

/// Merges maps key by key; in any other case `added` wins.
pub fn merge(base: &mut Value, added: Value) {
    match (base, added) {
        (Value::Object(base), Value::Object(added)) => {
            added.into_iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (base, added) => *base = added,
    }
}

impl Shape {
    fn set_limit(&mut self, limit: u64) {
        self.output_limit = limit;
        self.optional[0].1 = limit.into();
    }

    fn assemble(mut self) -> Arc<Self> {
        let mut fields = Value::from(self.kept.clone());
        for (place, value) in &self.optional {
            merge(&mut fields, place.rsplit('.').fold(value.clone(), |value, key| json!({ key: value })));
        }
        self.weight = fields.get("tools").or(fields.get("toolConfig")).map_or(0, |tools| weight(tools) + 600);
        self.fields = fields.as_object_mut().map(std::mem::take).unwrap_or_default();
        self.into()
    }
}

impl Parameters {
    pub fn new(model: &Model, role: Role, environment: &Environment) -> Result<Self, Failure> {
        let settings = &model.settings;
        let thinking_budget = settings.thinking.as_ref().and_then(|thinking| thinking["budget_tokens"].as_u64());
        let passed_limit =
            ["max_tokens", "max_completion_tokens", "max_output_tokens"].map(|key| settings.passthrough.get(key));
        let chosen_limit = passed_limit.into_iter().flatten().find_map(Value::as_u64).or(settings.output_limit());
        let output_limit =
            chosen_limit.unwrap_or(default_output_limit(role).saturating_add(thinking_budget.unwrap_or(0)));
        let stop = settings.stop.clone().map(|stop| if stop.is_string() { json!([stop]) } else { stop });
        let value_of = |setting| match setting {
            Setting::OutputLimit => json!(output_limit),
            // A local server's own default is made for chat, and would leave a small judge's verdict to chance.
            Setting::Temperature if role == Role::Judge && model.service.local => {
                json!(settings.temperature.unwrap_or(0.0))
            }
            Setting::Temperature => json!(settings.temperature),
            Setting::TopP => json!(settings.top_p),
            Setting::TopK => json!(settings.top_k),
            Setting::FrequencyPenalty => json!(settings.frequency_penalty),
            Setting::PresencePenalty => json!(settings.presence_penalty),
            Setting::Seed => json!(settings.seed),
            Setting::Stop => json!(stop),
            Setting::ReasoningEffort => json!(settings.reasoning_effort),
        };
        let optional = fields::of(model.api).iter().map(|&(setting, place)| (place, value_of(setting)));
        let mut optional = Vec::from_iter(optional.filter(|(_, value)| !value.is_null()));
        if model.api == Api::Chat
            && model.is_official
            && let Some(field) = model.service.limit_field.as_deref()
        {
            optional[0].0 = field;
        }
        if model.api == Api::Chat && settings.stream {
            optional.push(("stream_options", json!({ "include_usage": true })));
        }

        let mut kept = json!({

            "tool_choice": settings.tool_choice,
            "response_format": if role == Role::Target { settings.response_format.as_ref() } else { None },
            "reasoning": settings.reasoning,
            "thinking": settings.thinking,
            "think": settings.think,
            "generationConfig": settings.generation_config,
            "safetySettings": settings.safety_settings,
            "guardrailConfig": settings.guardrail_config,
        });
        if model.api != Api::Chat {
            // These would be refused, or worse, ignored.
            let is_foreign = |key: &&str| match (model.api, *key) {
                (Api::Responses | Api::Anthropic, "tool_choice") | (Api::Anthropic, "thinking") => false,
                _ => !kept[*key].is_null(),
            };
            if let Some(key) = ["tool_choice", "response_format", "thinking"].into_iter().find(is_foreign) {
                return Err(Failure::fatal(format!(
                    "this API has no `{key}`; write its own field under `passthrough`"
                )));
            }
        }
        merge(&mut kept, super::tools::offer(model.api, settings.tools.iter().flat_map(crate::client::output::items)));
        merge(
            &mut kept,
            JsonTemplate::new(&settings.passthrough.clone().into(), environment)?.render(&Scope::default())?,
        );
        let mut kept = kept.as_object_mut().map(std::mem::take).unwrap_or_default();
        kept.retain(|key, value| !value.is_null() && !["max_tokens", "max_completion_tokens"].contains(&key.as_str()));

        let fields = Map::new();
        let shape = Shape {
            fields,
            takes_schema: true,
            takes_system_message: true,
            output_limit,
            weight: 0,
            optional,
            kept,
            is_limit_renamed: false,
        };
        Ok(Self {
            shape: shape.assemble().into(),
            is_limit_chosen: chosen_limit.is_some(),
            lowered: RwLock::default(),
            may_move_system_message: role != Role::Target,
        })
    }

    pub fn add(&self, fields: Value) {
        let mut current = self.shape.write();
        let mut shape = Shape::clone(&current);
        shape.kept.extend(fields.as_object().cloned().unwrap_or_default());
        *current = shape.assemble();
    }

    pub fn shape(&self) -> Arc<Shape> {
        self.shape.read().clone()
    }

    /// The `usual` shape, with the output limit that this attempt is to have.
    pub fn fitted(&self, usual: &Arc<Shape>, attempt: CallAttempt) -> Arc<Shape> {
        let lowered =
            || self.lowered.read().iter().find(|(_, bytes)| attempt.bytes() >= **bytes).map(|(limit, _)| *limit);
        let Some(limit) = attempt.output_limit.or_else(lowered) else { return usual.clone() };
        let mut shape = Shape::clone(usual);
        shape.set_limit(limit);
        shape.assemble()
    }

    /// A limit under that of `sent`, unless the limit is the config's.
    pub fn lower_limit(&self, sent: &Shape) -> Option<u64> {
        Some(sent.output_limit / 2).filter(|limit| !self.is_limit_chosen && *limit >= LOWEST_LIMIT)
    }

    /// If an attempt got through with a lower limit, prompts at least as long start with that.
    pub fn note_success(&self, usual: &Shape, attempt: CallAttempt) {
        if let Some(limit) = attempt.output_limit.filter(|limit| *limit < usual.output_limit) {
            let mut lowered = self.lowered.write();
            let bytes = lowered.entry(limit).or_insert(u64::MAX);
            *bytes = attempt.bytes().min(*bytes);
        }
    }

    /// Changes what `error`, in lower case, complains of in a request of the shape `sent`. False if it names nothing that can change.
    pub fn amend(&self, sent: &Arc<Shape>, error: &str, had_schema: bool) -> bool {
        let is_refusal = [
            "support",
            "unknown",
            "unrecognized",
            "unexpected",
            "not permitted",
            "not allowed",
            "deprecated",
            "cannot",
        ]
        .iter()
        .any(|sign| error.contains(sign));
        let names = |place: &str| {
            let field = place.rsplit('.').next().unwrap_or(place).to_lowercase();
            error.split(|letter: char| !letter.is_alphanumeric() && letter != '_').any(|word| word == field)
        };
        let mut shape = Shape::clone(sent);
        // Some servers say that the output limit is too high without naming its field.
        let is_too_high = error.contains("maximum tokens you requested");
        let refuses_system_message =
            self.may_move_system_message && SYSTEM_SIGNS.iter().any(|sign| error.contains(sign));
        match shape.optional.iter().position(|(place, _)| names(place)).or(is_too_high.then_some(0)) {
            _ if shape.takes_system_message && refuses_system_message => shape.takes_system_message = false,
            // Its place is beside the schema's, so an error that names one seems to name the other.
            Some(index) if is_refusal && shape.optional[index].0.ends_with(".effort") => {
                shape.optional.remove(index);
            }
            _ if had_schema && shape.takes_schema && SCHEMA_SIGNS.iter().any(|sign| error.contains(sign)) => {
                shape.takes_schema = false
            }
            Some(0) => match shape.optional[0].0 {
                field @ ("max_tokens" | "max_completion_tokens") if is_refusal && !shape.is_limit_renamed => {
                    shape.optional[0].0 = if field == "max_tokens" { "max_completion_tokens" } else { "max_tokens" };
                    shape.is_limit_renamed = true;
                }
                // Our own default may be more than a small model takes.
                _ if !self.is_limit_chosen && shape.output_limit > 1024 => shape.set_limit(shape.output_limit / 2),
                _ => return false,
            },
            Some(index) if is_refusal => {
                shape.optional.remove(index);
            }
            _ => return false,
        }
        // If another call has amended the shape meanwhile, this one tries that first.
        let mut current = self.shape.write();
        if Arc::ptr_eq(&current, sent) {
            *current = shape.assemble();
        }
        true
    }
}
