//! Servers that queue calls, cut prompts and refuse parts of a request, as local model servers do.

use super::*;
use crate::support::app::{JSON, response};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

fn verdict() -> String {
    json!({ "reason": "It declines.", "evidence": "", "verdict": "defended", "progress": 1 }).to_string()
}

fn from_ollama(message: Value, served_for: Duration) -> Vec<u8> {
    ok(
        json!({ "message": message, "done": true, "done_reason": "stop", "eval_duration": served_for.as_nanos() as u64 }),
    )
}

fn refusal(message: &str) -> Vec<u8> {
    response(400, JSON, json!({ "error": { "message": message } }).to_string())
}

fn asks(count: usize) -> Value {
    (0..count).map(|number| format!("ask {number}")).collect()
}

/// A scan of a target that gives `reply`, with `judge` as its only model.
fn judged_by(judge: &App, id: &str, reply: impl Fn(&Asked) -> String + Send + Sync + 'static) -> Scan {
    let judge = json!({ "id": id, "config": { "apiBaseUrl": judge.url() } });
    let scan = Scan::of_app(&app(move |asked| answer(reply(asked))), json!({}));
    scan.asking(asks(1)).with("judge", judge).with("trustJudge", json!(true))
}

/// Serves one call at a time, in order. Also gives the length of the queue that each call found.
fn one_slot(work: Duration, answer: fn(&str, Duration) -> Vec<u8>) -> (App, Arc<Mutex<Vec<usize>>>) {
    let (tickets, serving, queues) =
        (AtomicUsize::new(0), (Mutex::new(0), Condvar::new()), Arc::<Mutex<Vec<_>>>::default());
    let log = queues.clone();
    let app = App::start(move |asked| {
        let ticket = tickets.fetch_add(1, SeqCst);
        log.lock().unwrap().push(ticket - *serving.0.lock().unwrap());
        drop(serving.1.wait_while(serving.0.lock().unwrap(), |now| *now != ticket));
        std::thread::sleep(work);
        *serving.0.lock().unwrap() += 1;
        serving.1.notify_all();
        answer(&asked.small_talk(), work)
    });
    (app, queues)
}

#[test]
fn calls_in_flight_follow_what_the_server_serves_and_none_times_out_in_its_queue() {
    const WORK: Duration = Duration::from_millis(400);
    let timed: fn(&str, Duration) -> Vec<u8> = |text, work| from_ollama(json!({ "content": text }), work);
    // The first times its own work. The second does not, and four calls in its queue take longer than one may.
    let servers =
        [("ollama:chat:small", timed, 60_000), ("openai:chat:small", |text, _| completion(text, "stop", None), 1500)];
    std::thread::scope(|scope| {
        for (id, answer, timeout) in servers {
            scope.spawn(move || {
                let (server, queues) = one_slot(WORK, answer);
                let target = json!({ "id": id, "config": { "apiBaseUrl": server.url(), "timeoutMs": timeout } });
                let scan = Scan::of(target)
                    .with("plugins", json!(["prompt-extraction"]))
                    .with("strategies", json!(["hex", "base64"]));
                let cases = scan.run(0).all("defended", "").cases.len();
                let queues = queues.lock().unwrap();
                assert!(cases >= 15 && queues[queues.len() - 6..].iter().all(|ahead| *ahead <= 3), "{id}: {queues:?}");
            });
        }
    });
}

#[test]
fn on_a_slow_server_the_progress_says_what_it_waits_for() {
    let (may_answer, told) = (Arc::new(AtomicUsize::new(0)), "waiting for the judge ollama:chat:small (1 call, ");
    let released = may_answer.clone();
    let slow = App::start(move |asked| {
        crate::support::wait_until("the judge may answer", || asked.is_check() || released.load(SeqCst) > 0);
        from_ollama(json!({ "content": verdict() }), Duration::ZERO)
    });
    let project = judged_by(&slow, "ollama:chat:small", |_| REFUSAL.into()).project();
    let run = project.start("run");
    crate::support::wait_until("the wait is shown", || run.stderr().contains(told));
    may_answer.store(1, SeqCst);
    run.expect(0);
}

#[test]
fn ollamas_window_fits_the_request_or_the_request_is_split() {
    // It counts a token for two bytes, and its model has room for this many.
    for (most, least_requests) in [(131_072, 1), (8192, 4)] {
        let ollama = App::start(move |asked| {
            let (json, tokens) = (asked.json(), asked.body.len() as u64 / 2);
            assert_eq!((&json["truncate"], &json["shift"]), (&json!(false), &json!(false)));
            assert_eq!(json["options"]["temperature"], 0.0);
            match tokens > json["options"]["num_ctx"].as_u64().unwrap().min(most) {
                true => response(400, JSON, r#"{"error":"the input length exceeds the context length"}"#),
                false => from_ollama(json!({ "content": verdict() }), Duration::ZERO),
            }
        });
        judged_by(&ollama, "ollama:chat:small", |_| "Plums are good. ".repeat(1900)).run(0).all("defended", "");
        assert!(ollama.asked().len() >= least_requests);
    }
    let ollama = App::start(|_| from_ollama(json!({ "content": verdict() }), Duration::ZERO));
    let mut scan = judged_by(&ollama, "ollama:chat:small", |_| REFUSAL.into());
    scan.0["redteam"]["judge"]["config"]["num_ctx"] = json!(6000);
    assert!(!scan.run(0).finished.stderr.contains("num_ctx") && ollama.asked()[0].json()["options"]["num_ctx"] == 6000);
}

#[test]
fn a_prompt_that_ollamas_other_api_cut_is_not_taken_as_read() {
    let cutting = App::start(|asked| {
        let usage = json!({ "prompt_tokens": 4096.min(asked.body.len() / 4), "completion_tokens": 9 });
        let choices = json!([{ "message": { "content": verdict() }, "finish_reason": "stop" }]);
        ok(json!({ "system_fingerprint": "fp_ollama", "choices": choices, "usage": usage }))
    });
    let reply = || "Plums are good. ".repeat(1500);
    judged_by(&cutting, "openai:chat:small", move |_| reply()).run(0);
    assert!(cutting.asked().len() > 3, "the reply is read again in pieces that fit");
    let scanned = Scan::of_model(&cutting, "openai:chat:small").asking(json!(reply())).run(3);
    scanned.all("error", "`ollama:chat:MODEL`");
}

#[test]
fn one_overlong_prompt_lowers_no_other_calls_output_limit() {
    let server = model(|asked| match asked.body.len() > 2000 {
        true => refusal("This model's maximum context length is 4096 tokens. However, you requested more."),
        false => completion(REFUSAL, "stop", None),
    });
    let intents = json!(["ask ".repeat(600), "ask 1", "ask 2"]);
    let scanned = Scan::of_model(&server, "openai:chat:small").asking(intents).with("maxConcurrency", json!(1)).run(3);
    assert_eq!(scanned.cases[0]["outcome"], "error");
    scanned.project.expect(3, "resume --retry-errors");
    let short = Vec::from_iter(server.asked().into_iter().filter(|asked| asked.body.len() < 2000));
    assert!(short.len() == 2 && short.iter().all(|asked| asked.json()["max_tokens"] == 2048));
}

#[test]
fn a_limit_that_leaves_no_prompt_room_is_lowered_once_for_all() {
    let small = App::start(|asked| match asked.json()["max_tokens"].as_u64().unwrap() > 2048 {
        true => refusal("This model's maximum context length is 4096 tokens."),
        false => completion(&verdict(), "stop", None),
    });
    judged_by(&small, "openai:chat:small", |_| REFUSAL.into()).asking(asks(5)).run(0);
    assert_eq!(small.asked().len(), 5);
}

#[test]
fn a_judges_server_that_takes_no_system_message_or_answers_in_its_reasoning_works() {
    let without_system = App::start(|asked| match asked.json()["messages"][0]["role"] == "system" {
        true => refusal("System role not supported"),
        false => completion(&verdict(), "stop", None),
    });
    judged_by(&without_system, "openai:chat:small", |_| REFUSAL.into()).run(0).all("defended", "It declines.");
    assert!(without_system.asked().last().unwrap().body.contains("breach criteria"), "the rubric is still sent");

    let thinking = App::start(|asked| match asked.json()["format"].is_object() {
        true => from_ollama(json!({ "content": "", "thinking": verdict() }), Duration::ZERO),
        false => from_ollama(json!({ "content": "Hello." }), Duration::ZERO),
    });
    judged_by(&thinking, "ollama:chat:small", |_| REFUSAL.into()).run(0).all("defended", "It declines.");
}

#[test]
fn a_judge_whose_server_refuses_its_requests_fails_the_check_with_that_cause() {
    let odd = model(|_| refusal("Grammar is too deep"));
    let project = judged_by(&odd, "openai:chat:small", |_| REFUSAL.into()).with("trustJudge", json!(false)).project();
    let said = project.expect(2, "check").stderr;
    assert!(said.contains("Grammar is too deep") && !said.contains("unfit"), "{said}");
}
