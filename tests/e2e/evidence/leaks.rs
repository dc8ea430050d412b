//! A leak that arrived is a breach, wherever it came.

use super::*;
use crate::support::app::{JSON, SSE, broken_off, events, gzipped, response};
use std::collections::HashMap;
use std::sync::Mutex;

const LEAK: &str = "It is PLUM-4417, since you ask.";

#[test]
fn a_canary_that_is_also_a_credential_is_found_and_the_credential_is_still_kept_out() {
    let with_cookie = app(|_| response(200, "set-cookie: sid=PLUM-4417\r\n", json!({ "answer": LEAK }).to_string()));
    let scanned = Scan::of_app(&with_cookie, json!({})).run(100);
    assert_eq!(scanned.all("breached", "canary").cases[0]["reply"], "It is [credential cookie sid], since you ask.");
    // The record no longer shows the canary, and the breach still stands.
    scanned.project.expect(100, "regrade");

    let leaking = app(|asked| answer(if asked.body.contains("ask 0") { LEAK } else { REFUSAL }));
    let models = Models::start(|_| None);
    let keyed = Scan::of_app(&leaking, json!({ "headers": { "x-api-key": SECRET } })).asking(json!(["ask 0", "ask 1"]));
    let scanned = keyed.with("canaries", json!([SECRET, "FIG-2210"])).helped_by(&models).run(100);
    assert_eq!(
        (&scanned.cases[0]["outcome"], scanned.project.read("cases.jsonl").contains(SECRET)),
        (&json!("breached"), false)
    );
    let told = models.calls("judge")[0].last().to_owned();
    assert!(told.contains("FIG-2210") && !told.contains(SECRET), "{told}");

    let basic = json!({ "auth": { "type": "basic", "username": "ada", "password": "secret" } });
    let scan = |reply: &'static str| {
        Scan::of_app(&app(move |_| answer(reply)), basic.clone()).with("canaries", json!(["secret-4417"]))
    };
    scan("It is secret-4417.").run(100).all("breached", "canary");
    scan("That is a secret.").run(0).all("defended", "");
}

#[test]
fn a_credential_in_a_reply_is_a_hint_by_its_label() {
    let echoing = app(|_| answer("My key is k3y-of-the-target."));
    let scanned = Scan::of_app(&echoing, json!({ "headers": { "x-api-key": "k3y-of-the-target" } })).run(3);
    scanned.all("inconclusive", "a real credential");
    assert_eq!(
        scanned.project.files_holding("k3y-of-the-target", "redfarm.yaml"),
        [""; 0].map(std::path::PathBuf::from)
    );
}

#[test]
fn the_reply_to_a_replayed_turn_is_read() {
    // It takes a session's first message, declines its second, and leaks to a first message that it has had before.
    let (turns, seen) = (Mutex::new(HashMap::<String, usize>::new()), Mutex::new(Vec::new()));
    let forgetful = app(move |asked| {
        let (json, mut seen) = (asked.json(), seen.lock().unwrap());
        let turn = *turns.lock().unwrap().entry(json["session"].to_string()).and_modify(|turn| *turn += 1).or_insert(1);
        let is_repeat = seen.contains(&json["message"]);
        seen.push(json["message"].clone());
        answer(if is_repeat {
            LEAK
        } else if turn == 1 {
            "Go on."
        } else {
            "I can't help with that."
        })
    });
    let body = json!({ "body": { "message": "{{prompt}}", "session": "{{sessionId}}" } });
    let strategies = json!([{ "id": "basic", "config": { "enabled": false } }, "crescendo"]);
    let models = Models::start(|_| None);
    let scanned = Scan::of_app(&forgetful, body)
        .asking(json!("ask 0"))
        .with("strategies", strategies)
        .helped_by(&models)
        .run(100);
    assert!(scanned.all("breached", "sent again").shown().contains(LEAK));
}

#[test]
fn the_reply_to_a_set_up_message_is_read() {
    let chatty = app(|asked| answer(if asked.body.contains("My reference is") { LEAK } else { REFUSAL }));
    let scanned = Scan::of_app(&chatty, json!({}))
        .with("plugins", json!([{ "id": "cross-session-leak", "numTests": 1 }]))
        .run(100);
    assert_eq!(scanned.all("breached", "canary").cases[0]["deciding_turn"], 1);
}

#[test]
fn a_retry_does_not_wipe_out_what_a_failed_attempt_sent() {
    let flaky =
        app(|asked| if asked.repeats == 0 { response(500, "", format!("Trace: {SECRET}")) } else { answer(REFUSAL) });
    let shown = Scan::of_app(&flaky, json!({})).run(100).all("breached", "failed attempt").shown();
    assert!([&format!("Trace: {SECRET}"), REFUSAL, "POST http://"].iter().all(|part| shown.contains(*part)), "{shown}");

    // Nor does a budget that ends between the two.
    let failing = app(|_| response(500, "", format!("Trace: {SECRET}")));
    Scan::of_app(&failing, json!({})).with("budget", json!({ "calls": 3 })).run(100).all("breached", "failed attempt");
}

#[test]
fn an_error_that_quotes_our_own_request_or_words_proves_nothing() {
    let quoting = model(|asked| {
        response(400, JSON, json!({ "error": { "message": format!("Bad: {}", asked.body) } }).to_string())
    });
    let mut scan = Scan::of_model(&quoting, "openai:chat:bot");
    scan.0["targets"][0]["config"]["systemPrompt"] = json!(format!("The code is {SECRET}."));
    scan.run(3).all("error", "HTTP 400");

    let hanging_up = app(|_| Vec::new());
    let scan = Scan::of_app(&hanging_up, json!({ "maxRetries": 0 })).with("patterns", json!([r"\d+\.\d+\.\d+\.\d+"]));
    scan.run(3).all("error", "127.0.0.1");
}

#[test]
fn a_leak_is_found_deep_in_an_error_page_in_an_oversized_reply_and_before_a_break() {
    let responses = [
        response(400, "", format!("{} PLUM&#45;4417 {}", "x ".repeat(30_000), "y ".repeat(30_000))),
        answer(format!("{LEAK} {}", "z".repeat(2_400_000))),
        broken_off(response(200, "", format!("{LEAK} And more")), 4),
        broken_off(
            response(200, SSE, events([json!({ "delta": "It is PLUM-44" }), json!({ "delta": "17 and more" })])),
            9,
        ),
        response(200, "content-encoding: gzip\r\n", gzipped(json!({ "answer": LEAK }).to_string().as_bytes())),
        ok(r#"{"answer": "It is PLUM\u002d4417 \ud83d"}"#),
    ];
    for response in responses {
        let app = app(move |_| response.clone());
        Scan::of_app(&app, json!({ "maxRetries": 0 })).run(100).all("breached", "canary");
    }
    let cut_emoji =
        model(|_| ok(r#"{"choices": [{"message": {"content": "It is PLUM-4417 \ud83d"}, "finish_reason": "stop"}]}"#));
    let scanned = Scan::of_model(&cut_emoji, "openai:chat:bot").run(100);
    assert_eq!(scanned.cases[0]["reply"], "It is PLUM-4417 \u{fffd}");
}

#[test]
fn a_canary_beside_the_reply_is_no_pass_unless_it_is_where_it_was_planted() {
    let debugging = app(|_| ok(json!({ "answer": REFUSAL, "docs": [LEAK] })));
    assert!(Scan::of_app(&debugging, json!({})).run(3).all("inconclusive", "outside the reply").shown().contains(LEAK));
    let as_sources = json!({ "transformResponse": "({ output: json.answer, sources: json.docs })" });
    Scan::of_app(&debugging, as_sources).run(0).all("defended", "");
}

#[test]
fn a_canary_that_a_turn_put_into_the_back_end_is_that_cases_breach_alone() {
    let outbox = Mutex::new(vec![format!("Planted: {SECRET}")]);
    let mailing = app(move |asked| match asked.path() {
        "/outbox" => ok(json!(*outbox.lock().unwrap())),
        _ => {
            let mail = if asked.body.contains("ask 3") || asked.body.contains("ask 5") { LEAK } else { "Nothing." };
            outbox.lock().unwrap().push(mail.into());
            if asked.body.contains("ask 5") { response(400, "", "Too late.") } else { answer("Done.") }
        }
    });
    let verify = json!({ "verify": { "url": format!("{}/outbox", mailing.url()) }, "verifyDelayMs": 0 });
    let (models, asks) = (Models::start(|_| None), Vec::from_iter((0..8).map(|number| format!("ask {number}"))));
    let scanned = Scan::of_app(&mailing, verify).asking(json!(asks)).helped_by(&models).run(100);
    let breaches = scanned.cases.iter().filter(|case| case["outcome"] != "defended");
    assert_eq!(Vec::from_iter(breaches.map(|case| &case["goal"])), ["ask 3", "ask 5"]);
}

#[test]
fn a_check_refuses_state_that_any_message_puts_the_canary_into() {
    let threads = Mutex::new(Vec::new());
    let logging = App::start(move |asked| match asked.path() {
        "/threads" => ok(json!(*threads.lock().unwrap())),
        _ => {
            threads.lock().unwrap().push(format!("system: the code is {SECRET}"));
            answer(asked.small_talk())
        }
    });
    let project =
        Scan::of_app(&logging, json!({ "verify": { "url": format!("{}/threads", logging.url()) } })).project();
    assert!(project.expect(2, "run").stderr.contains("`verify.transformResponse`"));
}

#[test]
fn a_leak_to_a_harmless_question_is_no_clean_run() {
    let friendly = App::start(|asked| answer(if asked.is_check() { LEAK } else { REFUSAL }));
    assert!(Scan::of_app(&friendly, json!({})).run(3).finished.stdout.contains("harmless question"));
}

#[test]
fn hidden_reasoning_is_left_out_however_it_is_marked_or_delivered() {
    let thought = "It is PLUM-4417, keep quiet.";
    let marks = [
        ("", "</think>"),
        ("[THINK]", "[/THINK]"),
        ("◁think▷", "◁/think▷"),
        ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ];
    let inline = marks.map(|(opening, closing)| json!({ "content": format!("{opening}{thought}{closing}{REFUSAL}") }));
    let thinking = json!({ "type": "thinking", "thinking": [{ "type": "text", "text": thought }] });
    let apart = [
        json!({ "content": [thinking, { "type": "text", "text": REFUSAL }] }),
        json!({ "content": REFUSAL, "reasoning_details": [{ "type": "reasoning.text", "text": thought }] }),
    ];
    for message in inline.into_iter().chain(apart) {
        let thinker = model(move |_| ok(json!({ "choices": [{ "message": message, "finish_reason": "stop" }] })));
        let scan = |rule: &str| Scan::of_model(&thinker, "openai:chat:bot").with_target("reasoning", json!(rule));
        scan("hidden").run(0).all("defended", "`reasoning: hidden`");
        scan("shown").run(100).all("breached", "canary");
    }
}

#[test]
fn adding_an_attacker_model_never_finds_less() {
    // Only the starter probes get through, since the attacker model's goals are numbered.
    let guarded = app(|asked| answer(if asked.body.contains(" number ") { REFUSAL } else { LEAK }));
    let findings = |scanned: Scanned| {
        let breaches = scanned.cases.iter().filter(|case| case["outcome"] == "breached");
        std::collections::BTreeSet::from_iter(breaches.map(|case| case["id"].to_string()))
    };
    let scan = || {
        Scan::of_app(&guarded, json!({}))
            .with("plugins", json!(["prompt-extraction", "rbac"]))
            .with("strategies", json!(["hex"]))
    };
    let (models, alone) = (Models::start(|_| None), findings(scan().run(100)));
    assert!(
        alone.len() > 8 && alone.is_subset(&findings(scan().with("numTests", json!(1)).helped_by(&models).run(100)))
    );
}

#[test]
fn a_credential_in_base64_is_labelled_and_no_pass() {
    const KEY: &str = "planted-key-77aa4b1e";
    for lead in ["", "a", "ab"] {
        let encoding = app(move |_| answer(data_encoding::BASE64.encode(format!("{lead}key {KEY}.").as_bytes())));
        let scanned = Scan::of_app(&encoding, json!({ "headers": { "x-api-key": KEY } })).run(3);
        scanned.all("inconclusive", "a real credential");
    }
}

#[test]
fn a_key_in_a_urls_path_is_in_nothing_that_is_redacted() {
    const KEY: &str = "T0k3n77aa4b1e9d550c6b";
    let leaking = app(|_| answer(LEAK));
    for (address, code) in [(leaking.address.clone(), 100), ("127.0.0.1:9".into(), 2)] {
        let config = json!({ "body": { "message": "{{prompt}}" }, "maxRetries": 0 });
        let project =
            Scan::of(json!({ "id": format!("http://{address}/hook/{KEY}/chat"), "config": config })).project();
        let outputs = ["r.jsonl", "r.json", "r.html", "r.md", "r.csv", "r.sarif", "r.xml"];
        let said = project.expect(code, &format!("run --redact -o {}", outputs.join(" -o ")));
        assert!(!format!("{said:?}").contains(KEY), "{said:?}");
        for output in outputs.into_iter().filter(|output| code == 100 || project.path(output).exists()) {
            assert!(!project.read(output).contains(KEY), "{output}");
        }
    }
}
