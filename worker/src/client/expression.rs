//! Picks values out of responses, by a path or by JavaScript.

use super::{failure::Failure, path::Path};
use crate::script::Script;
use serde_json::Value;

/// The JavaScript under one config key.
pub struct Expression {
    /// The key, and the source if it is short.
    pub label: String,
    pub source: String,
    pub script: Script,
    /// Most expressions are a plain path into one argument, which needs no engine.
    shortcut: Option<(usize, Path)>,
}

impl Expression {
    pub fn new(key: &str, source: &str, parameters: &[&str]) -> Result<Self, Failure> {
        let label = if source.trim().contains('\n') { key.into() } else { format!("{key} `{}`", source.trim()) };
        let script =
            Script::expression(source, parameters).map_err(|error| Failure::permanent(error).during(&label))?;
        let shortcut = Path::parse(source).and_then(|Path(steps)| {
            let (first, rest) = steps.split_first()?;
            Some((parameters.iter().position(|parameter| parameter == first)?, Path(rest.into())))
        });
        Ok(Self { label, source: source.into(), script, shortcut })
    }

    pub fn optional(key: &str, source: &Option<String>, parameters: &[&str]) -> Result<Option<Self>, Failure> {
        source.as_ref().map(|source| Self::new(key, source, parameters)).transpose()
    }

    /// `None` for null and undefined.
    pub async fn evaluate(&self, arguments: &[Value]) -> Result<Option<Value>, Failure> {
        let value = match self.shortcut.as_ref().and_then(|(index, path)| path.find(arguments.get(*index)?)) {
            Some(value) => Some(value.clone()),
            None => self
                .script
                .call(arguments.into())
                .await
                .map_err(|error| Failure::permanent(error).during(&self.label))?,
        };
        Ok(value.filter(|value| !value.is_null()))
    }

    pub async fn holds(&self, arguments: &[Value]) -> Result<bool, Failure> {
        Ok(self.evaluate(arguments).await?.is_some_and(|value| is_truthy(&value)))
    }

    /// Finding nothing is a failure that shows what `body` holds.
    pub async fn require(&self, arguments: &[Value], body: &str) -> Result<Value, Failure> {
        let cause = match self.evaluate(arguments).await {
            Ok(Some(value)) => return Ok(value),
            Ok(None) => format!("{} found nothing", self.label),
            Err(failure) => failure.message,
        };
        let shape = serde_json::from_str(body)
            .map_or("is not JSON".into(), |json| format!("has the shape {}", shape(&json, 4)));
        Err(Failure::permanent(format!("{cause}; the body {shape} and starts: {}", body.trim())))
    }
}

pub fn is_truthy(value: &Value) -> bool {
    !(value.is_null() || *value == false || *value == "" || *value == 0)
}

fn shape(value: &Value, depth: usize) -> String {
    match value {
        Value::Object(_) | Value::Array(_) if depth == 0 => "…".into(),
        Value::Object(map) => {
            let fields: Vec<_> =
                map.iter().take(12).map(|(key, value)| format!("{key}: {}", shape(value, depth - 1))).collect();
            format!("{{{}}}", fields.join(", "))
        }
        Value::Array(items) => format!("[{}]", items.first().map(|item| shape(item, depth - 1)).unwrap_or_default()),
        Value::String(_) => "string".into(),
        Value::Number(_) => "number".into(),
        Value::Bool(_) => "boolean".into(),
        Value::Null => "null".into(),
    }
}
