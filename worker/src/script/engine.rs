//! One JavaScript engine. Starting it costs more than a case does, so a script may use it again.

use super::{Script, Source};
use parking_lot::Mutex;
use rquickjs::{Atom, CatchResultExt, Context, Ctx, Function, Module, Object, Runtime, context::EvalOptions};
use serde_json::Value;
use std::sync::Arc;
use std::time::{Duration, Instant};

const TIME_LIMIT: Duration = Duration::from_secs(2);
const MEMORY_LIMIT: usize = 32 << 20;
const STACK_LIMIT: usize = 512 << 10;
const SILENT_CONSOLE: &str = "globalThis.console = new Proxy({}, { get: () => () => {} })";
const MOST_SPARE: usize = 16;
/// A module that has been loaded is freed only with its engine.
const MOST_USES: u32 = 50;

/// The oldest first.
static SPARE: Mutex<Vec<Engine>> = Mutex::new(Vec::new());

pub struct Engine {
    /// No other script may use the engine, since this one could have changed its built-ins.
    script: Script,
    context: Context,
    own_globals: usize,
    uses: u32,
}

fn count_globals(context: &Context) -> usize {
    context.with(|context| context.globals().keys::<Atom>().count())
}

impl Engine {
    pub fn start(script: &Script) -> Result<Self, String> {
        let starting = || {
            let runtime = Runtime::new()?;
            runtime.set_memory_limit(MEMORY_LIMIT);
            runtime.set_max_stack_size(STACK_LIMIT);
            let context = Context::full(&runtime)?;
            context.with(|context| context.eval::<(), _>(SILENT_CONSOLE))?;
            Ok(Self { script: script.clone(), own_globals: count_globals(&context), context, uses: 0 })
        };
        starting().map_err(|error: rquickjs::Error| error.to_string())
    }

    pub fn spare_or_new(script: &Script) -> Result<Self, String> {
        let spare = SPARE.lock().extract_if(.., |engine| Arc::ptr_eq(&engine.script.0, &script.0)).next();
        spare.map_or_else(|| Self::start(script), Ok)
    }

    /// Keeps it for the script's next call, unless this one has left a variable or a promise behind.
    pub fn put_back(self) {
        let is_clean = count_globals(&self.context) == self.own_globals && !self.context.runtime().is_job_pending();
        if is_clean && self.uses < MOST_USES {
            let mut spare = SPARE.lock();
            spare.push(self);
            if spare.len() > MOST_SPARE {
                spare.remove(0);
            }
        }
    }

    /// Loads the script's function afresh, and reads the JSON that `work` makes with it.
    pub fn run(
        &mut self,
        work: impl for<'js> FnOnce(&Ctx<'js>, Function<'js>) -> rquickjs::Result<Option<String>>,
    ) -> Result<Option<Value>, String> {
        self.uses += 1;
        let deadline = Instant::now() + TIME_LIMIT;
        self.context.runtime().set_interrupt_handler(Some(Box::new(move || Instant::now() > deadline)));
        let json = self.context.with(|context| {
            let explain = |error: rquickjs::CaughtError| match Instant::now() > deadline {
                true => format!("the script ran for more than {TIME_LIMIT:?}"),
                false => error.to_string().lines().next().unwrap_or_default().to_owned(),
            };
            let function = self.load(&context).catch(&context).map_err(explain)?.into_function();
            work(&context, function.ok_or("the script exports no such function")?).catch(&context).map_err(explain)
        })?;
        let read = json.map(|json| serde_json::from_str(&json)).transpose();
        read.map_err(|error| format!("the script's result cannot be read: {error}"))
    }

    fn load<'js>(&self, context: &Ctx<'js>) -> rquickjs::Result<rquickjs::Value<'js>> {
        match &*self.script.0 {
            Source::Function(source) => {
                let mut options = EvalOptions::default();
                options.strict = false;
                context.eval_with_options(source.as_str(), options)
            }
            Source::Module(source, export) => {
                let (module, loaded) = Module::declare(context.clone(), "script", source.as_str())?.eval()?;
                loaded.finish::<()>()?;
                Object::get(&module.namespace()?, export)
            }
        }
    }
}
