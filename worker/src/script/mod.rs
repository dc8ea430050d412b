//! Runs a config's JavaScript in an embedded engine: no I/O, bounded time and memory, no variable kept between calls.

mod engine;
mod fold;

pub use fold::Fold;

use engine::Engine;
use regex::Regex;
use rquickjs::{Ctx, Exception, Function, Module, context::EvalOptions, function::Rest, promise::MaybePromise};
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
        let named = redfarm_common::provider::exported_name(source);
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
        Engine::start(&script)?.run(|context| script.load(context).map(drop))?;
        Ok(script)
    }

    /// `None` if the function gives `undefined`. A promise is awaited.
    pub async fn call(&self, arguments: Vec<Value>) -> Result<Option<Value>, String> {
        let script = self.clone();
        off_the_async_thread(move || {
            let engine = Engine::spare_or_new(&script)?;
            let json = engine.run(|context| call(context, script.load(context)?, &arguments))?;
            engine.put_back();
            read(json)
        })
        .await
    }

    /// Evaluates the source afresh, and gives its function.
    fn load<'js>(&self, context: &Ctx<'js>) -> rquickjs::Result<Function<'js>> {
        let exported: rquickjs::Value = match &*self.0 {
            Source::Function(source) => {
                let mut options = EvalOptions::default();
                options.strict = false;
                context.eval_with_options(source.as_str(), options)?
            }
            Source::Module(source, export) => {
                let (module, loaded) = Module::declare(context.clone(), "script", source.as_str())?.eval()?;
                loaded.finish::<()>()?;
                module.namespace()?.get(export)?
            }
        };
        exported.into_function().ok_or_else(|| Exception::throw_message(context, "the script exports no such function"))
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

/// Gives the result as JSON.
fn call<'js>(context: &Ctx<'js>, function: Function<'js>, arguments: &[Value]) -> rquickjs::Result<Option<String>> {
    let parse = |value| context.json_parse(serde_json::to_vec(value).expect("a value is JSON"));
    let arguments = arguments.iter().map(parse).collect::<Result<Vec<_>, _>>()?;
    let result: rquickjs::Value = function.call::<_, MaybePromise>((Rest(arguments),))?.finish()?;
    context.json_stringify(result)?.map(|json| json.to_string()).transpose()
}

fn read(json: Option<String>) -> Result<Option<Value>, String> {
    let value = json.map(|json| serde_json::from_str(&json)).transpose();
    value.map_err(|error| format!("the script's result cannot be read: {error}"))
}
