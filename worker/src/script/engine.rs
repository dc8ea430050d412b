//! One JavaScript engine. Starting it costs more than a case does, so a script may use it again.

use super::{Script, Source};
use parking_lot::Mutex;
use rquickjs::{Atom, CatchResultExt, CaughtError, Context, Ctx, Runtime};
use std::sync::Arc;
use std::time::{Duration, Instant};

const TIME_LIMIT: Duration = Duration::from_secs(2);
const MEMORY_LIMIT: usize = 32 << 20;
const STACK_LIMIT: usize = 512 << 10;
const SILENT_CONSOLE: &str = "globalThis.console = new Proxy({}, { get: () => () => {} })";
const MOST_SPARE: usize = 16;

/// The oldest first.
static SPARE: Mutex<Vec<Engine>> = Mutex::new(Vec::new());

pub struct Engine {
    /// No other script may use the engine, since this one could have changed its built-ins.
    script: Script,
    context: Context,
    own_globals: usize,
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
            Ok(Self { script: script.clone(), own_globals: count_globals(&context), context })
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
        // A module that has been loaded is freed only with its engine.
        if is_clean && matches!(*self.script.0, Source::Function(_)) {
            let mut spare = SPARE.lock();
            spare.push(self);
            if spare.len() > MOST_SPARE {
                spare.remove(0);
            }
        }
    }

    pub fn run<T>(&self, work: impl FnOnce(&Ctx) -> rquickjs::Result<T>) -> Result<T, String> {
        let deadline = Instant::now() + TIME_LIMIT;
        self.context.runtime().set_interrupt_handler(Some(Box::new(move || Instant::now() > deadline)));
        let explain = |error: CaughtError| match &error {
            _ if Instant::now() > deadline => format!("the script ran for more than {TIME_LIMIT:?}"),
            // With no memory left, the engine cannot even word an error.
            CaughtError::Value(thrown) if thrown.is_null() => out_of_memory(),
            CaughtError::Exception(thrown) if thrown.message().is_none_or(|text| text.is_empty()) => out_of_memory(),
            _ => error.to_string().lines().next().unwrap_or_default().to_owned(),
        };
        self.context.with(|context| work(&context).catch(&context).map_err(explain))
    }
}

fn out_of_memory() -> String {
    format!("the script failed with no message, as it does when it needs over {} MiB", MEMORY_LIMIT >> 20)
}
