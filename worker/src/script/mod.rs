//! Runs a config's JavaScript in an embedded engine: no I/O, bounded time and memory, nothing kept between calls.

mod engine;

use engine::Engine;
use regex::Regex;
use rquickjs::{Ctx, Function, function::Rest, promise::MaybePromise};
use serde::Deserialize;
use serde_json::Value;
use std::sync::{Arc, LazyLock};
use tokio::sync::Semaphore;

/// Bounds the threads and the memory of the scripts that are running.
static RUNNING: Semaphore = Semaphore::const_new(4);

#[derive(Clone)]
pub struct Script(Arc<Source>);

enum Source {
    /// An expression whose value is the function.
    Function(String),
    /// An ES module, and the export to call.
    Module(String, String),
}

impl Script {
    /// `source` is a function, or a module. A module's default export is called, unless its first line is
    /// `// export: NAME`.
    pub fn new(source: &str) -> Result<Self, String> {
        Self::expression(source, &[])
    }

    /// As `new`, but `source` may also be an expression of `parameters`, or a function's body.
    pub fn expression(source: &str, parameters: &[&str]) -> Result<Self, String> {
        static EXPORTS: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?m)^\s*(?:(export\s)|module\.exports|exports\.)").expect("a valid pattern"));
        let named = source.strip_prefix("// export: ").and_then(|rest| rest.lines().next());
        let export = named.unwrap_or("default");
        let exports = EXPORTS.captures(source);
        if exports.as_ref().is_some_and(|exports| exports.get(1).is_some()) {
            return Self::checked(Source::Module(source.into(), export.into()));
        }
        if exports.is_some() || named.is_some() {
            let key = Value::from(export);
            let pick = format!("module.exports[{key}] ?? ({key} === 'default' ? module.exports : undefined)");
            let module = format!(
                "(module => {{ ((module, exports) => {{ {source}\n}})(module, module.exports); return {pick} }})({{ exports: {{}} }})"
            );
            return Self::checked(Source::Function(module));
        }
        let (parameters, expression) = (parameters.join(", "), source.trim().trim_end_matches(';'));
        let call = "return typeof $value === 'function' ? $value(...arguments) : $value";
        Self::checked(Source::Function(format!(
            "(function ({parameters}) {{ const $value = ({expression}\n); {call} }})"
        )))
        .or_else(|error| {
            Self::checked(Source::Function(format!("(function ({parameters}) {{ {source}\n}})"))).map_err(|_| error)
        })
    }

    fn checked(source: Source) -> Result<Self, String> {
        let script = Self(source.into());
        Engine::start(&script)?.run(|_, _| Ok(None))?;
        Ok(script)
    }

    /// `None` if the function gives `undefined`. A promise is awaited.
    pub async fn call(&self, arguments: Vec<Value>) -> Result<Option<Value>, String> {
        let script = self.clone();
        off_the_async_thread(move || {
            let mut engine = Engine::spare_or_new(&script)?;
            let result = engine.run(|context, function| call(context, function, parsed(context, &arguments)?))?;
            engine.put_back();
            Ok(result)
        })
        .await
    }

    pub fn fold(&self) -> Fold {
        Fold { script: self.clone(), engine: None }
    }
}

/// Calls `(accumulator, event, context) => [accumulator, done]` for each event of one stream. The accumulator stays in
/// the engine, since copying it in and out would take time with the square of a reply's length.
pub struct Fold {
    script: Script,
    engine: Option<Engine>,
}

#[derive(Deserialize)]
pub struct Folded {
    /// Only its `output`, until the fold is done.
    #[serde(default)]
    pub accumulator: Value,
    pub done: bool,
    /// What the function threw.
    pub error: Option<String>,
}

const FOLD: &str = "async (step, events, context) => {
    let error;
    for (const data of events) {
        try {
            const [accumulator, done] = await step(globalThis.$accumulator ?? {}, { data }, context);
            if (done) return { accumulator, done: true };
            globalThis.$accumulator = accumulator;
        } catch (thrown) {
            error = `${thrown}; the event: ${data}`;
            break;
        }
    }
    return { accumulator: { output: globalThis.$accumulator?.output }, done: false, error };
}";

impl Fold {
    pub async fn add(&mut self, events: Vec<String>, context: Value) -> Result<Folded, String> {
        let (script, engine, arguments) = (self.script.clone(), self.engine.take(), [events.into(), context]);
        let folding = off_the_async_thread(move || {
            let mut engine = engine.map_or_else(|| Engine::start(&script), Ok)?;
            let folded = engine.run(|context, step| {
                let arguments = [vec![step.into_value()], parsed(context, &arguments)?].concat();
                call(context, context.eval(FOLD)?, arguments)
            })?;
            Ok((engine, folded))
        });
        let (engine, folded) = folding.await?;
        self.engine = Some(engine);
        serde_json::from_value(folded.unwrap_or_default()).map_err(|error| error.to_string())
    }
}

async fn off_the_async_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    let permit = RUNNING.acquire().await.map_err(|error| error.to_string())?;
    let held_work = move || {
        let _held = permit;
        work()
    };
    tokio::task::spawn_blocking(held_work).await.map_err(|error| error.to_string())?
}

fn parsed<'js>(context: &Ctx<'js>, values: &[Value]) -> rquickjs::Result<Vec<rquickjs::Value<'js>>> {
    values.iter().map(|value| context.json_parse(serde_json::to_vec(value).expect("a value is JSON"))).collect()
}

fn call<'js>(
    context: &Ctx<'js>,
    function: Function<'js>,
    arguments: Vec<rquickjs::Value<'js>>,
) -> rquickjs::Result<Option<String>> {
    let result: rquickjs::Value = function.call::<_, MaybePromise>((Rest(arguments),))?.finish()?;
    context.json_stringify(result)?.map(|json| json.to_string()).transpose()
}
