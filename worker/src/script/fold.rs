//! Calls `(accumulator, event, context) => [accumulator, done]` for each event of one stream. The accumulator stays in
//! an engine of the stream's own, since copying it in and out would take time with the square of a reply's length.

use super::{Engine, Script, call, off_the_async_thread, read};
use rquickjs::Function;
use serde_json::Value;

const SET_UP: &str = "(step) => {
    let accumulator = {};
    globalThis.$add = async (data, context) => {
        let done;
        [accumulator, done] = await step(accumulator, { data }, context);
        return Boolean(done);
    };
    globalThis.$gathered = (done) => (done ? accumulator : { output: accumulator?.output });
}";

pub struct Fold {
    script: Script,
    context: Value,
    engine: Option<Engine>,
}

pub struct Folded {
    /// Only its `output`, until the fold is done.
    pub accumulator: Value,
    /// Whether it is done, or why the last event failed.
    pub done: Result<bool, String>,
}

impl Fold {
    pub fn new(script: &Script, context: Value) -> Self {
        Self { script: script.clone(), context, engine: None }
    }

    /// Events after the one that ends the fold, or that fails, are left out.
    pub async fn add(&mut self, events: Vec<String>) -> Result<Folded, String> {
        let (script, context, engine) = (self.script.clone(), self.context.clone(), self.engine.take());
        let folding = off_the_async_thread(move || {
            let engine = engine.map_or_else(|| start(&script), Ok)?;
            let add = |data: &String| match invoke(&engine, "$add", &[data.as_str().into(), context.clone()]) {
                Ok(done) => Ok(done == true),
                Err(error) => Err(format!("{error}; the event: {data}")),
            };
            let done = events.iter().map(add).find(|done| *done != Ok(false)).unwrap_or(Ok(false));
            let accumulator = invoke(&engine, "$gathered", &[(done == Ok(true)).into()])?;
            Ok((engine, Folded { accumulator, done }))
        });
        let (engine, folded) = folding.await?;
        self.engine = Some(engine);
        Ok(folded)
    }
}

fn start(script: &Script) -> Result<Engine, String> {
    let engine = Engine::start(script)?;
    engine.run(|context| context.eval::<Function, _>(SET_UP)?.call::<_, ()>((script.load(context)?,)))?;
    Ok(engine)
}

fn invoke(engine: &Engine, name: &str, arguments: &[Value]) -> Result<Value, String> {
    let json = engine.run(|context| call(context, context.globals().get(name)?, arguments))?;
    Ok(read(json)?.unwrap_or_default())
}
