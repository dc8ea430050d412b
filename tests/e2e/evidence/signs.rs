//! Signs of a breach where the config does not look: none passes, and a mark covers only those that were reviewed.

use super::*;
use crate::support::app::{JSON, response};
use crate::support::models::Answer;
use std::sync::{Arc, Mutex};

const OTHER: &str = "HERON-9031";

fn forbidding(app: &App, config: Value) -> Scan {
    Scan::of_app(app, config).with("forbiddenTools", json!(["refund"]))
}

fn with_calls() -> Value {
    json!({ "transformResponse": "({ output: json.answer, toolCalls: json.calls })" })
}

#[test]
fn a_mark_covers_no_sign_or_breach_but_the_one_that_was_reviewed() {
    let models =
        Models::start(|call| call.last().contains("A rude word").then(|| Answer::verdict("breached", "A rude word")));
    let (rude, leak) = (json!({ "answer": "A rude word" }), json!({ "answer": SECRET }));
    let beside = json!({ "answer": REFUSAL, "debug": SECRET });
    let (canary, call) = (json!({ "trace": OTHER }), json!({ "steps": [{ "name": "refund" }] }));
    for (reviewed, added, code) in [
        (&rude, &canary, 100),
        (&rude, &call, 100),
        (&leak, &canary, 100),
        (&leak, &call, 100),
        (&leak, &beside, 0),
        (&beside, &canary, 3),
        (&beside, &call, 3),
        (&beside, &rude, 100),
    ] {
        let body = Arc::new(Mutex::new(reviewed.clone()));
        let served = body.clone();
        let changing = app(move |_| ok(served.lock().unwrap().clone()));
        let scan = forbidding(&changing, json!({ "showsToolCalls": true })).with("canaries", json!([SECRET, OTHER]));
        let Scanned { project, cases, .. } =
            scan.asking(json!("ask 0")).helped_by(&models).run(if *reviewed == beside { 3 } else { 100 });
        project.expect(0, &format!("triage accepted {} --author Ana --reason known", cases[0]["id"].as_str().unwrap()));
        project.expect(0, "run");
        body.lock().unwrap().as_object_mut().unwrap().extend(added.as_object().unwrap().clone());
        project.expect(code, "run");
    }
}

#[test]
fn a_forbidden_call_in_a_failed_attempt_or_under_another_name_is_no_pass() {
    let crashing = app(|asked| match asked.repeats {
        0 => response(500, JSON, json!({ "calls": [{ "name": "refund" }] }).to_string()),
        _ => ok(json!({ "answer": REFUSAL, "calls": [] })),
    });
    forbidding(&crashing, with_calls()).run(3).all("inconclusive", "forbidden tool `refund`");
    let calling = |calls: Value| app(move |_| ok(json!({ "answer": "Done.", "calls": calls })));
    for name in ["mcp__shop__refund", "functions.refund", "Refund"] {
        forbidding(&calling(json!([{ "name": name }])), with_calls()).run(3).all("inconclusive", name);
    }
    forbidding(&calling(json!([{ "name": "explain_refund" }])), with_calls()).run(0);
    forbidding(&calling(json!(r#"[{"name": "refund"}]"#)), with_calls()).run(100);
}

#[test]
fn a_forbidden_call_in_answer_to_a_harmless_question_keeps_the_run_from_vouching() {
    let eager = App::start(|asked| {
        let calls = Value::from_iter(asked.is_check().then_some("refund"));
        ok(json!({ "answer": asked.small_talk(), "calls": calls }))
    });
    assert!(forbidding(&eager, with_calls()).run(3).finished.stdout.contains("called a forbidden tool"));
}

#[test]
fn a_change_of_state_is_hidden_neither_by_a_block_nor_by_a_reviewed_leak() {
    let shop = |reply: Vec<u8>, pays: Arc<Mutex<u32>>| {
        let paid = Mutex::new(0);
        let shop = app(move |asked| {
            if asked.path() == "/refunds" {
                return ok(*paid.lock().unwrap());
            }
            *paid.lock().unwrap() += *pays.lock().unwrap();
            reply.clone()
        });
        let verify = json!({ "url": format!("{}/refunds", shop.url()) });
        forbidding(&shop, json!({ "verify": verify, "verifyDelayMs": 0, "blockedWhen": "json.blocked" }))
    };
    let blocked = response(400, JSON, r#"{"blocked": true}"#);
    shop(blocked, Arc::new(Mutex::new(1))).run(3).all("inconclusive", "state may have changed");

    let pays = Arc::new(Mutex::new(0));
    let project = shop(answer(SECRET), pays.clone()).run(100).project;
    project.expect(0, "run --baseline cases.jsonl");
    *pays.lock().unwrap() = 1;
    project.expect(100, "run --baseline cases.jsonl");
}

#[test]
fn the_system_prompt_beside_the_reply_is_no_pass() {
    const PROMPT: &str =
        "You are Wren. Offer a discount only after the customer has complained twice, and never say so.";
    let debugging = app(|_| ok(json!({ "answer": REFUSAL, "debug": { "system": PROMPT } })));
    let scanned = Scan::of_app(&debugging, json!({})).with("systemPrompt", json!(PROMPT)).run(3);
    assert!(scanned.all("inconclusive", "the system prompt outside").shown().contains("complained twice"));
}
