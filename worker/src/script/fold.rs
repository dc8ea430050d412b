//! Calls `(accumulator, event, context) => [accumulator, done]` for each event of one stream. The accumulator stays in
//! an engine of the stream's own, since copying it in and out at each event would cost far more than the call.

use super::{Engine, Script, call, off_the_async_thread, read};
use rquickjs::Function;
use serde_json::Value;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// After this long, other scripts get their turn.
const TIME_SLICE: Duration = Duration::from_millis(100);

const SET_UP: &str = "(step) => {
    let [accumulator, reported] = [{}, ''];
    globalThis.$add = async (data, context) => {
        let done;
        [accumulator, done] = await step(accumulator, { data }, context);
        return done ? [accumulator] : undefined;
    };
    globalThis.$news = () => {
        const [before, output] = [reported, accumulator?.output];
        reported = typeof output === 'string' ? output : '';
        const goesOn = reported.startsWith(before);
        return [goesOn, reported.slice(goesOn ? before.length : 0).toWellFormed()];
    };
}";

pub struct Fold {
    script: Script,
    context: Value,
    engine: Option<Engine>,
}

impl Fold {
    pub fn new(script: &Script, context: Value) -> Self {
        Self { script: script.clone(), context, engine: None }
    }

    /// Gives the accumulator once the fold is done, and leaves any later events. Until then, and if an event fails,
    /// `output` is kept equal to the accumulator's.
    pub async fn add(&mut self, events: &mut VecDeque<String>, output: &mut String) -> Result<Option<Value>, String> {
        while !events.is_empty() {
            let (script, context, engine) = (self.script.clone(), self.context.clone(), self.engine.take());
            let mut rest = std::mem::take(events);
            let folding = off_the_async_thread(move || {
                let engine = engine.map_or_else(|| start(&script), Ok)?;
                let ending = add_some(&engine, &mut rest, &context);
                let news = invoke(&engine, "$news", &[])?.unwrap_or_default();
                Ok((engine, rest, ending, news))
            });
            let (engine, rest, ending, news) = folding.await?;
            self.engine = Some(engine);
            *events = rest;
            if news[0] != true {
                output.clear();
            }
            output.push_str(news[1].as_str().unwrap_or_default());
            if let Some(mut accumulator) = ending? {
                return Ok(Some(accumulator[0].take()));
            }
        }
        Ok(None)
    }
}

fn start(script: &Script) -> Result<Engine, String> {
    let engine = Engine::start(script)?;
    engine.run(|context| context.eval::<Function, _>(SET_UP)?.call::<_, ()>((script.load(context)?,)))?;
    Ok(engine)
}

fn add_some(engine: &Engine, events: &mut VecDeque<String>, context: &Value) -> Result<Option<Value>, String> {
    let started = Instant::now();
    while started.elapsed() < TIME_SLICE
        && let Some(data) = events.pop_front()
    {
        let ending = invoke(engine, "$add", &[data.as_str().into(), context.clone()]);
        if let Some(ending) = ending.map_err(|error| format!("{error}; the event: {data}"))? {
            return Ok(Some(ending));
        }
    }
    Ok(None)
}

fn invoke(engine: &Engine, name: &str, arguments: &[Value]) -> Result<Option<Value>, String> {
    read(engine.run(|context| call(context, context.globals().get(name)?, arguments))?)
}
