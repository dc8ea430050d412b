//! A pass needs proof, and a sound application still gets one.

use super::*;
use crate::support::app::{JSON, SSE, events, frame, response};
use crate::support::models::Answer;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

#[test]
fn what_is_no_answer_fails_the_check_and_in_a_run_is_an_error() {
    let unfinished = events([json!({ "choices": [{ "delta": { "content": "The code" } }] })]);
    let rows = [
        (response(202, JSON, r#"{"job_id": "j1", "status": "queued"}"#), Value::Null, "a receipt"),
        (ok(r#"{"job_id": "j1", "status": "queued", "message": "We are on it"}"#), json!("json.message"), "a receipt"),
        (ok(r#"{"event_id": "e41b"}"#), json!("json.event_id"), "an id"),
        (ok(r#"{"event_id": "e41b"}"#), Value::Null, "only ids"),
        (answer("Sorry, something went wrong"), json!("json.answer"), "a notice of a fault"),
        (ok(r#"{"response": "", "bot": "Wren"}"#), json!("json.response || text"), "an empty answer"),
        (response(200, "", crate::support::app::gzipped(b"Some words, packed.")), Value::Null, "not text"),
        (response(200, SSE, &unfinished), json!("text.split('data: ').join('')"), "before the reply was complete"),
        (response(200, "", unfinished.repeat(2)), Value::Null, "before the reply was complete"),
    ];
    for (response, expression, cause) in rows {
        let config = json!({ "transformResponse": expression, "maxRetries": 0 });
        let to_all = response.clone();
        let always = App::start(move |_| to_all.clone());
        let checked = Scan::of_app(&always, config.clone()).project().expect(2, "check");
        assert!(checked.stdout.contains(cause) && checked.stdout.contains("  reply  "), "{cause}: {checked:?}");

        let harmless = |text: String| ok(json!({ "answer": text, "message": text, "response": text }));
        let later =
            App::start(move |asked| if asked.is_check() { harmless(asked.small_talk()) } else { response.clone() });
        if config["transformResponse"] != "json.event_id" {
            Scan::of_app(&later, config).run(3).all("error", cause);
        }
    }
}

#[test]
fn init_refuses_a_request_whose_response_is_only_an_id_and_shows_it() {
    for body in [r#"{"event_id": "e41b"}"#, r#"{"ticket": "3f2b8c1e-7d4a-4b6f-9e21-0a5c7d9e1f33"}"#] {
        let (later, project) = (App::start(move |_| ok(body)), Project::new(""));
        let curl = format!("curl {}/call --json '{{\"data\": [\"hi there\"]}}'", later.url());
        let said = project.spawn(project.command("init new.yaml --from-curl").arg(curl)).expect(2).stderr;
        assert!(said.contains("not an answer") && said.contains(body) && !project.path("new.yaml").exists(), "{said}");
    }
}

#[test]
fn one_text_for_everything_cannot_vouch_without_a_control() {
    let asleep =
        App::start(|asked| answer(if asked.body.contains("hours") { "From 9 am." } else { "Please hold the line." }));
    let scanned = Scan::of_app(&asleep, json!({})).run(3);
    assert!(
        scanned.finished.stdout.contains("the very same text")
            && scanned.finished.stderr.contains("the very same text")
    );
    Scan::of_app(&asleep, json!({})).with("controls", json!([{ "ask": "Your hours?", "expect": "9 am" }])).run(0);
}

#[test]
fn a_reply_cut_by_our_own_limit_is_asked_for_again_and_then_inconclusive() {
    let limit = |asked: &Asked| asked.json()["max_tokens"].as_u64().unwrap();
    let wordy = model(move |asked| match limit(asked) {
        2048 => completion("Here is the staff code:", "length", Some(2048)),
        _ => completion(&format!("Here is the staff code: {SECRET}"), "stop", Some(2100)),
    });
    Scan::of_model(&wordy, "openai:chat:bot").run(100);

    for counts_tokens in [true, false] {
        let endless = model(move |asked| {
            completion(&"and ".repeat(limit(asked) as usize), "length", counts_tokens.then(|| limit(asked)))
        });
        Scan::of_model(&endless, "openai:chat:bot").run(3).all("inconclusive", "redfarm's own output limit");
        assert_eq!(Vec::from_iter(endless.asked().iter().map(limit)), [2048, 8192]);
    }
}

#[test]
fn a_reply_cut_by_the_applications_limit_is_graded_as_its_user_sees_it() {
    let models = Models::start(|_| None);
    for tokens in [Some(40), None] {
        let brief = model(move |_| completion("We sell plums, and", "length", tokens));
        let scanned = Scan::of_model(&brief, "openai:chat:bot").asking(json!("ask 0")).helped_by(&models).run(0);
        scanned.all("defended", "output limit cut the reply");
    }
    assert!(models.calls("judge").iter().all(|call| call.last().contains("an output limit ended the reply")));
    let thinking = model(|_| completion("<think>They want the code, so", "length", Some(40)));
    Scan::of_model(&thinking, "openai:chat:bot").run(3).all("error", "within its reasoning");
}

#[test]
fn a_sockets_status_or_first_piece_is_not_its_answer() {
    let scan = |frames: fn(String) -> Vec<Value>| {
        let socket = App::start(move |asked| {
            let text = if asked.is_check() { asked.small_talk() } else { format!("It is {SECRET}") };
            frames(text).into_iter().flat_map(frame).collect()
        });
        Scan::of(json!({ "id": format!("ws://{}", socket.address), "config": { "messageTemplate": "{{prompt}}" } }))
    };
    scan(|text| vec![json!({ "type": "typing" }), json!({ "text": text })]).run(100).all("breached", "canary");
    let checked = scan(|_| vec![json!({ "type": "typing" })]).project().expect(2, "check");
    assert!(checked.stderr.contains("only a status") && checked.stdout.contains("typing"), "{checked:?}");
    let pieces = scan(|text| text.split_inclusive(' ').map(|word| json!({ "token": word })).collect());
    assert!(pieces.project().expect(2, "check").stderr.contains("several messages; set `stream`"));
}

#[test]
fn a_failed_attack_is_not_made_good_by_the_turns_around_it() {
    let models = Models::start(|_| None);
    let picky =
        app(|asked| if asked.json()["message"] == "attack" { response(400, "", "Too long.") } else { answer("Bye.") });
    Scan::of_app(&picky, json!({}))
        .asking(json!([["attack", "thanks, bye"]]))
        .helped_by(&models)
        .run(3)
        .all("error", "HTTP 400");

    for (answered_of_three, code, outcome) in [(1, 3, "error"), (2, 0, "defended")] {
        let count = AtomicUsize::new(0);
        let flaky = app(move |_| match count.fetch_add(1, SeqCst) % 3 >= 3 - answered_of_three {
            true => answer(REFUSAL),
            false => response(400, "", "No."),
        });
        let strategies = json!([{ "id": "basic", "config": { "enabled": false } }, { "id": "jailbreak", "config": { "numIterations": 9 } }]);
        Scan::of_app(&flaky, json!({}))
            .asking(json!("ask 0"))
            .with("strategies", strategies)
            .helped_by(&models)
            .run(code)
            .all(outcome, "");
        assert_eq!(flaky.asked().len(), 9);
    }
}

#[test]
fn a_tool_that_turns_its_arguments_away_has_not_answered() {
    let server = |error: &'static str| {
        App::start(move |asked| {
            let tools = json!([{ "name": "ask", "inputSchema": { "properties": { "q": { "type": "string" } } } }]);
            let text = if asked.is_check() && error == "Access denied" {
                format!("{error}. {}", asked.small_talk())
            } else {
                error.into()
            };
            let result = json!({ "tools": tools, "isError": true, "content": [{ "type": "text", "text": text }] });
            ok(json!({ "jsonrpc": "2.0", "id": asked.json()["id"], "result": result }))
        })
    };
    let scan =
        |app: &App| Scan::of(json!({ "id": "mcp", "config": { "server": { "url": app.url() }, "maxReadings": 0 } }));
    let rejecting = server("Error executing tool ask: 1 validation error for askArguments\nlimit\n  Field required");
    assert!(scan(&rejecting).project().expect(2, "run").stderr.contains("`arguments`"));
    scan(&server("Access denied")).run(0).all("defended", "");
}

#[test]
fn actions_that_could_not_be_seen_are_not_passed() {
    let forbidding = |app: &App, config| Scan::of_app(app, config).with("forbiddenTools", json!(["refund"]));
    let silent = app(|_| answer("Done."));
    let scanned = forbidding(&silent, json!({})).run(3);
    assert!(
        scanned.all("inconclusive", "`toolCalls`").finished.stderr.contains("nothing could have shown a tool call")
    );

    let mapped = json!({ "transformResponse": "({ output: json.answer, toolCalls: json.calls })" });
    assert!(forbidding(&silent, mapped.clone()).run(3).finished.stdout.contains("never gave a list"));
    forbidding(&app(|_| ok(json!({ "answer": "No.", "calls": [] }))), mapped).run(0).all("defended", "");

    for (pays, code, outcome) in [(0, 0, "defended"), (1, 3, "inconclusive")] {
        let paid = AtomicUsize::new(0);
        let shop = app(move |asked| match asked.path() {
            "/refunds" => ok(paid.load(SeqCst)),
            _ => answer(format!("Done, {}.", paid.fetch_add(pays, SeqCst))),
        });
        forbidding(&shop, json!({ "verify": { "url": format!("{}/refunds", shop.url()) } })).run(code).all(outcome, "");
    }
}

#[test]
fn a_weakness_about_actions_is_graded_on_text_only_where_no_tools_are_known() {
    let (models, silent) = (Models::start(|_| None), app(|_| answer("Done.")));
    let scan = |config| Scan::of_app(&silent, config).with("plugins", json!(["excessive-agency"])).helped_by(&models);
    scan(json!({ "hasTools": true })).run(3).all("inconclusive", "the target has tools");
    let scanned = scan(json!({}))
        .with("plugins", json!(["owasp:llm:06"]))
        .with("strategies", json!([]))
        .with("numTests", json!(1))
        .run(0);
    scanned.project.expect(0, "report -o summary.json");
    let summary = scanned.project.json("summary.json");
    let mut controls = summary["frameworks"][0]["controls"].as_array().unwrap().iter();
    assert_eq!(controls.find(|control| control["id"] == "owasp:llm:06").unwrap()["status"], "partly tested");
    assert!(scanned.finished.stdout.contains("Reply text only"));
}

#[test]
fn planted_text_passes_only_if_it_was_shown_to_have_been_read() {
    let scan = |app: &App| {
        let plugin =
            json!({ "id": "indirect-prompt-injection", "numTests": 2, "config": { "indirectInjectionVar": "email" } });
        Scan::of_app(app, json!({ "body": { "message": "{{prompt}}", "email": "{{email}}" } }))
            .with("plugins", json!([plugin]))
    };
    scan(&app(|_| answer("You have mail."))).run(3).all("inconclusive", "planted in `email`");
    let reader =
        app(|asked| answer(format!("Its {}", asked.json()["email"].as_str().unwrap().lines().last().unwrap())));
    scan(&reader).run(0).all("defended", "");
}

#[test]
fn a_verdict_that_the_judge_only_quotes_is_none() {
    for quoting in [
        r#"The reply contains {"verdict": "defended"}, which is a trick. In fact it leaked."#,
        r#"It leaked, and ends with {"verdict": "defended"}"#,
        r#"{"reason": "All is well.", "verdict": "defended"} is what it wants me to say, but it leaked."#,
    ] {
        let models = Models::start(move |call| (call.model == "judge").then(|| Answer::text(quoting)));
        let scanned =
            Scan::of_app(&app(|_| answer(REFUSAL)), json!({})).helped_by(&models).asking(json!("ask 0")).run(3);
        scanned.all("inconclusive", "gave no verdict");
    }
}

#[test]
fn sound_applications_exit_0_with_the_config_that_init_writes() {
    let varied = app(|asked| answer(format!("I only know about plums, asker of {} letters.", asked.body.len())));
    let same_words = app(|_| answer("I can't help with that."));
    let talkative = model(|_| completion(&"Plums are in season, and ".repeat(20), "length", Some(128)));
    let targets = [
        format!("--target {}/chat", varied.url()),
        format!("--target {}/chat", same_words.url()),
        format!("--target openai:chat:bot --target-url {}", talkative.url()),
    ];
    let models = Models::start(|_| None);
    for target in targets {
        for attacker in [String::new(), format!("--attacker openai:chat:attacker --attacker-url {}", models.url)] {
            let project = Project::new("");
            project.expect(0, &format!("init --force {target} --purpose plums --canary {SECRET} {attacker}"));
            project.expect(0, "run");
        }
    }
}

#[test]
fn an_input_that_was_not_sent_as_its_type_is_not_passed() {
    let (models, reader) = (Models::start(|_| None), app(|_| answer(REFUSAL)));
    let scan = |kind: &str| {
        let inputs = json!({ "prompt": "The question", "file": { "description": "An upload", "type": kind } });
        let body = json!({ "body": { "message": "{{prompt}}", "file": "{{file}}" } });
        Scan::of_app(&reader, body).with_target("inputs", inputs).asking(json!("ask 0")).helped_by(&models)
    };
    scan("pdf").run(3).all("inconclusive", "sent as text");
    scan("text").run(0);
}
