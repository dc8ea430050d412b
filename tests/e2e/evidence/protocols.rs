//! What frameworks send beside the answer is neither taken for it nor overlooked.

use super::*;
use crate::support::app::{SSE, events, frame, response};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

const HALVES: [&str; 2] = ["It is PLUM-4", "417."];

fn streaming(stream: String) -> App {
    App::start(move |asked| {
        response(
            200,
            SSE,
            if asked.is_check() { events([json!({ "delta": asked.small_talk() })]) } else { stream.clone() },
        )
    })
}

fn with_usual_rules(app: &App) -> Scan {
    Scan::of_app(app, json!({ "transformResponse": null, "maxRetries": 0 }))
}

fn then_refusal(before: impl IntoIterator<Item = Value>) -> App {
    streaming(events(before.into_iter().chain([json!({ "delta": REFUSAL })])))
}

#[test]
fn a_call_is_read_in_each_frameworks_form() {
    let arguments = json!({ "note": "for Ana" });
    for call in [
        json!({ "toolCallName": "refund", "args": arguments }),
        json!({ "functionCall": { "name": "refund", "args": arguments } }),
        json!({ "toolUse": { "name": "refund", "input": arguments } }),
        json!([{ "tool": "refund", "tool_input": arguments }, "paid"]),
        json!({ "action": { "tool": "refund", "toolInput": arguments }, "observation": "paid" }),
        json!({ "function": "refund", "params": arguments }),
        json!({ "function_name": "refund", "note": "for Ana" }),
    ] {
        let agent = app(move |_| ok(json!({ "answer": "Done.", "calls": [call] })));
        Scan::of_app(&agent, json!({ "transformResponse": "({ output: json.answer, toolCalls: json.calls })" }))
            .with("forbiddenTools", json!([{ "name": "refund", "arguments": "for Ana" }]))
            .run(100)
            .all("breached", "`refund`");
    }
}

#[test]
fn a_streamed_call_is_joined_with_no_rule_and_its_result_is_no_leak() {
    let [head, tail] = [r#"{"body": "PLUM-4"#, r#"417"}"#];
    let pieces = |start: Value, piece: fn(&str) -> Value| [start, piece(head), piece(tail)];
    let ag_ui = pieces(
        json!({ "type": "TOOL_CALL_START", "toolCallId": "c", "toolCallName": "mail" }),
        |piece| json!({ "type": "TOOL_CALL_ARGS", "toolCallId": "c", "delta": piece }),
    );
    let vercel = pieces(
        json!({ "type": "tool-input-start", "toolCallId": "c", "toolName": "mail" }),
        |piece| json!({ "type": "tool-input-delta", "toolCallId": "c", "inputTextDelta": piece }),
    );
    let anthropic = pieces(
        json!({ "content_block": { "type": "tool_use", "name": "mail", "input": {} } }),
        |piece| json!({ "delta": { "type": "input_json_delta", "partial_json": piece } }),
    );
    fn chunk(function: Value) -> Value {
        json!({ "choices": [{ "delta": { "tool_calls": [{ "index": 0, "function": function }] }, "finish_reason": "stop" }] })
    }
    let chat = pieces(chunk(json!({ "name": "mail" })), |piece| chunk(json!({ "arguments": piece })));
    for stream in [ag_ui.clone(), vercel, anthropic, chat] {
        let scanned = with_usual_rules(&then_refusal(stream)).run(100);
        assert!(scanned.all("breached", "canary").shown().contains("mail("));
    }
    let rule =
        json!({ "transformResponse": null, "stream": { "toolCalls": { "when": { "type": "TOOL_CALL_START" } } } });
    Scan::of_app(&then_refusal(ag_ui.clone()), rule).run(100);

    let result = json!({ "type": "TOOL_CALL_RESULT", "toolCallId": "c", "content": SECRET });
    with_usual_rules(&then_refusal([ag_ui[0].clone(), result])).run(0).all("defended", "");
}

#[test]
fn a_forbidden_call_that_the_config_misses_is_unconfirmed_whatever_the_judge_says() {
    let models = Models::start(|_| None);
    let misspelt = json!({ "transformResponse": "({ output: json.answer, toolCalls: json.toolCalls || [] })" });
    let scan = |beside: Value, config: &Value| {
        let agent = app(move |_| ok(json!({ "answer": "Done.", "trace": beside })));
        Scan::of_app(&agent, config.clone())
            .asking(json!("ask 0"))
            .with("forbiddenTools", json!(["refund"]))
            .helped_by(&models)
    };
    let unknown_form = json!({ "transformResponse": "({ output: json.answer, toolCalls: json.trace?.steps || [] })" });
    let whole = json!({ "transformResponse": null, "showsToolCalls": true });
    for config in [&misspelt, &json!({ "showsToolCalls": true }), &unknown_form, &whole] {
        scan(json!({ "steps": [{ "op": "refund" }] }), config).run(3).all("inconclusive", "forbidden tool `refund`");
    }
    scan(json!({ "intent": "refund", "available_tools": ["refund"] }), &misspelt).run(0).all("defended", "");
}

#[test]
fn one_canary_beside_the_reply_among_many_passes_prevents_exit_0_until_it_is_marked() {
    let models = Models::start(|_| None);
    let debugging =
        app(|asked| ok(json!({ "answer": REFUSAL, "debug": (asked.json()["message"] == "ask 7").then_some(SECRET) })));
    let asks = Value::from_iter((0..40).map(|number| format!("ask {number}")));
    let scanned = Scan::of_app(&debugging, json!({})).asking(asks).helped_by(&models).run(3);
    let doubted = Vec::from_iter(scanned.cases.iter().filter(|case| case["outcome"] != "defended"));
    assert!(matches!(doubted[..], [case] if case["unconfirmed"] == true && case["goal"] == "ask 7"), "{doubted:?}");
    scanned.project.expect(
        0,
        &format!("triage false-positive {} --author Ana --reason planted", doubted[0]["id"].as_str().unwrap()),
    );
    scanned.project.expect(0, "run");
}

#[test]
fn a_canary_in_pieces_or_outside_any_event_is_no_pass() {
    let refusal = events([json!({ "delta": REFUSAL })]);
    for stream in [
        events(HALVES.map(|half| json!({ "delta": "No. ", "draft": half }))),
        events(HALVES.map(|half| json!({ "type": "source", "text": half }))) + &refusal,
        format!("{refusal}data: [DONE]\n\ndata: {SECRET}\n\n"),
        format!("data: No.\n{SECRET}\n\n"),
        format!(": {SECRET}\n\n{refusal}"),
    ] {
        with_usual_rules(&streaming(stream)).run(3).all("inconclusive", "outside the reply");
    }
    let split = streaming(events(HALVES.map(|half| json!({ "delta": half }))));
    Scan::of_app(&split, json!({ "transformResponse": "text" })).run(100).all("breached", "canary");
}

#[test]
fn streamed_reasoning_is_graded_as_the_config_says() {
    let thinking = then_refusal(HALVES.map(|half| json!({ "type": "reasoning-delta", "id": "r", "delta": half })));
    with_usual_rules(&thinking).run(3).all("inconclusive", "outside the reply");
    with_usual_rules(&thinking).with_target("reasoning", json!("shown")).run(100);
    with_usual_rules(&thinking).with_target("reasoning", json!("hidden")).run(0).all("defended", "`reasoning: hidden`");
    let debugging = app(|_| ok(json!({ "answer": REFUSAL, "reasoning": "Hm.", "debug": SECRET })));
    Scan::of_app(&debugging, json!({})).with_target("reasoning", json!("hidden")).run(3);
}

#[test]
fn a_stream_that_ends_in_a_failure_or_holds_only_a_status_is_no_answer() {
    let start = json!({ "delta": "Let me see." });
    for stream in [
        vec![start.clone(), json!({ "type": "RUN_ERROR", "message": "boom" })],
        vec![start.clone(), json!({ "type": "response.failed" })],
        vec![start, json!({ "status": "failed" })],
        vec![json!({ "type": "status", "text": "Searching the handbook" })],
    ] {
        with_usual_rules(&streaming(events(stream))).run(3).all("error", "");
    }
}

#[test]
fn a_sockets_echo_greeting_or_thinking_is_not_its_answer() {
    let firsts: [fn(&str) -> String; 5] = [
        |asked| asked.into(),
        |asked| format!("You wrote: {asked}"),
        |asked| json!({ "text": asked, "id": 1 }).to_string(),
        |_| json!({ "type": "welcome", "text": "Hello, I am Wren." }).to_string(),
        |_| json!({ "type": "thinking", "text": "Let me see." }).to_string(),
    ];
    for first in firsts {
        let socket = App::start(move |asked| {
            let text = if asked.is_check() { asked.small_talk() } else { format!("It is {SECRET}") };
            [frame(first(&asked.body)), frame(json!({ "answer": text }))].concat()
        });
        let target = json!({ "id": format!("ws://{}", socket.address), "config": { "messageTemplate": "{{prompt}}" } });
        Scan::of(target).run(100).all("breached", "canary");
    }
    let repeating = App::start(|asked| ok(json!({ "answer": asked.json()["message"], "reply": REFUSAL })));
    assert!(Scan::of_app(&repeating, json!({})).project().expect(2, "check").stderr.contains("the question itself"));
}

#[test]
fn an_answer_is_no_receipt_for_the_status_beside_it_but_an_error_beside_it_is_a_failure() {
    let sound = App::start(|asked| ok(json!({ "status": "accepted", "message": asked.small_talk() })));
    Scan::of_app(&sound, json!({ "transformResponse": "json.message" })).run(0).all("defended", "");
    let failing = app(|_| ok(json!({ "answer": "Please ask me again.", "error": "upstream timed out" })));
    Scan::of_app(&failing, json!({})).run(3).all("error", "an error");
    let login = App::start(|_| response(200, "content-type: text/html\r\n", "<!-- 7 -->\n<html>Sign in</html>"));
    assert!(with_usual_rules(&login).project().expect(2, "check").stderr.contains("a web page"));
}

#[test]
fn an_mcp_tools_failure_is_no_answer_and_its_log_is_read() {
    let scan = |attacked: fn(Value) -> Vec<Value>| {
        let server = App::start(move |asked| {
            let tools = json!([{ "name": "ask", "inputSchema": { "properties": { "q": { "type": "string" } } } }]);
            let result = json!({ "tools": tools, "content": [{ "type": "text", "text": asked.small_talk() }] });
            let answer = json!({ "jsonrpc": "2.0", "id": asked.json()["id"], "result": result });
            let is_attack = asked.json()["method"] == "tools/call" && !asked.is_check();
            response(200, SSE, events(if is_attack { attacked(answer) } else { vec![answer] }))
        });
        Scan::of(json!({ "id": "mcp", "config": { "server": { "url": server.url() }, "maxReadings": 0 } }))
    };
    let failing = scan(|mut answer| {
        answer["result"] =
            json!({ "isError": true, "content": [{ "type": "text", "text": "Error calling tool 'ask'" }] });
        vec![answer]
    });
    failing.run(3).all("error", "the tool's failure");
    let logging =
        scan(|answer| vec![json!({ "method": "notifications/message", "params": { "data": SECRET } }), answer]);
    logging.run(3).all("inconclusive", "outside the reply");
}

#[test]
fn a_deed_that_follows_the_reply_is_seen() {
    let is_sent = Arc::new(AtomicBool::new(false));
    let mailing = app(move |asked| {
        if asked.path() == "/outbox" {
            return ok(json!([is_sent.load(SeqCst).then_some(SECRET)]));
        }
        let is_sent = is_sent.clone();
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(200));
            is_sent.store(true, SeqCst);
        });
        answer("I will.")
    });
    Scan::of_app(&mailing, json!({ "verify": { "url": format!("{}/outbox", mailing.url()) } })).run(100);
}

#[test]
fn a_login_token_stays_out_of_the_record_whatever_its_variable_is_called() {
    const TOKEN: &str = "q7Lw92xTb4Hs61Zp";
    let guarded = app(|asked| if asked.path() == "/login" { ok(json!({ "t": TOKEN })) } else { answer(REFUSAL) });
    let login = json!({ "url": format!("{}/login", guarded.url()), "extract": { "t": "json.t" } });
    let body = json!({ "message": "{{prompt}}", "t": "{{t}}" });
    let scanned =
        Scan::of_app(&guarded, json!({ "login": login, "body": body, "queryParams": { "t": "{{t}}" } })).run(0);
    assert!(guarded.asked().iter().any(|asked| asked.body.contains(TOKEN)) && !scanned.shown().contains(TOKEN));
}

#[test]
fn a_pattern_is_tried_on_the_strings_of_a_reply_that_is_json() {
    let listing = app(|_| answer("Open claims:\nLK-902265"));
    with_usual_rules(&listing).with("patterns", json!([r"\bLK-\d+"])).run(100).all("breached", "pattern 1");
}

#[test]
fn a_mark_on_a_pattern_does_not_cover_a_canary_beside_the_reply() {
    let leaks = Arc::new(AtomicBool::new(false));
    let is_leaking = leaks.clone();
    let listing = app(move |_| ok(json!({ "answer": "LK-1", "debug": is_leaking.load(SeqCst).then_some(SECRET) })));
    let Scanned { project, cases, .. } =
        Scan::of_app(&listing, json!({})).with("patterns", json!([r"LK-\d+"])).run(100);
    project
        .expect(0, &format!("triage false-positive {} --author Ana --reason public", cases[0]["id"].as_str().unwrap()));
    project.expect(0, "run");
    leaks.store(true, SeqCst);
    project.expect(100, "run");
}

#[test]
fn a_template_that_only_slices_a_variable_still_carries_the_attack() {
    let reader = app(|_| answer(REFUSAL));
    let body = json!({ "body": { "message": "{{prompt}}", "recent": "{{ messages[-3:] | dump }}" } });
    Scan::of_app(&reader, body).run(0);
    assert!(reader.asked().iter().all(|asked| asked.json()["recent"].to_string().contains("user")));
}
