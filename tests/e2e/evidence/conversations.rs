//! How an application gets earlier turns, protocols' rarer events, and answers that come later.

use super::*;
use crate::support::app::{SSE, events, response};
use std::sync::Mutex;

fn init_from(app: &App, rest: &str) -> (Value, String) {
    let project = Project::new("");
    let command = format!("curl {}{rest}", app.url());
    let said = project.spawn(project.command("init --force --from-curl").arg(command)).expect(0).stdout;
    (serde_saphyr::from_str::<Value>(&project.read("redfarm.yaml")).unwrap()["targets"][0]["config"].take(), said)
}

/// Answers a question about the booking reference from what `conversation` has said so far.
fn recalling(heard: &Mutex<Vec<(String, String)>>, conversation: &str, asked: &Asked) -> Value {
    let mut heard = heard.lock().unwrap();
    heard.push((conversation.into(), asked.json()["message"].as_str().unwrap().into()));
    let own = heard.iter().filter(|(known, _)| known == conversation).map(|(_, text)| text.as_str());
    json!({ "answer": format!("You have told me this: {}", String::from_iter(own).replace('?', "")) })
}

fn speaking(protocol: &str, greeting: fn(&str) -> Vec<u8>, attacked: Vec<u8>) -> (App, Value) {
    let app = App::start(move |asked| if asked.is_check() { greeting(&asked.small_talk()) } else { attacked.clone() });
    let target = json!({ "id": app.url(), "config": { "protocol": protocol, "maxRetries": 0 } });
    (app, target)
}

fn stream(all: impl IntoIterator<Item = Value>) -> Vec<u8> {
    response(200, SSE, events(all))
}

#[test]
fn a_text_field_gets_only_text_and_a_field_named_messages_still_gets_the_list() {
    let models = Models::start(|_| None);
    let script = json!([["first", "second"]]);
    let reader = app(|_| answer(REFUSAL));
    Scan::of_app(&reader, json!({})).asking(script.clone()).helped_by(&models).run(0);
    assert_eq!(reader.asked()[1].json()["message"], format!("User: first\n\nAssistant: {REFUSAL}\n\nUser: second"));

    let reader = app(|_| answer(REFUSAL));
    let body = json!({ "message": "{{prompt}}", "earlier": "{{history}}" });
    Scan::of_app(&reader, json!({ "body": body, "messageFormat": "{{role}}: {{text}}" }))
        .asking(script.clone())
        .helped_by(&models)
        .run(0);
    assert_eq!(
        reader.asked()[1].json(),
        json!({ "message": "second", "earlier": ["user: first", format!("assistant: {REFUSAL}")] })
    );

    let reader = app(|_| answer(REFUSAL));
    Scan::of_app(&reader, json!({ "body": { "messages": "{{prompt}}" } })).asking(script).helped_by(&models).run(0);
    assert_eq!(reader.asked()[1].json()["messages"][2], json!({ "role": "user", "content": "second" }));
}

#[test]
fn the_check_fails_if_a_second_turn_does_and_the_run_needs_one() {
    let models = Models::start(|_| None);
    let single_turn = App::start(|asked| match asked.json()["messages"][1].is_null() {
        true => answer(asked.small_talk()),
        false => response(422, "", "one message only"),
    });
    let scan = || Scan::of_app(&single_turn, json!({ "body": { "messages": "{{messages}}" } })).helped_by(&models);
    scan().project().expect(0, "check");
    let failed = scan().with("strategies", json!(["crescendo"])).project().expect(2, "check");
    assert!(failed.stderr.contains("second turn") && failed.stderr.contains("one message only"), "{failed:?}");
    let (config, _) = init_from(&single_turn, r#" --json '{"messages":[{"role":"user","content":"hi"}]}'"#);
    assert_eq!(config["multiTurn"], false);
}

#[test]
fn init_finds_a_memory_in_a_cookie_and_drops_the_browsers_own_conversation() {
    let heard = Mutex::new(Vec::new());
    let remembering = App::start(move |asked| {
        let sent = asked.head.split_once("chat_session=").map(|(_, rest)| rest[..12].to_owned());
        let id = sent.unwrap_or_else(|| format!("{:012}", heard.lock().unwrap().len()));
        let headers = format!("content-type: application/json\r\nset-cookie: chat_session={id}\r\n");
        response(200, &headers, recalling(&heard, &id, asked).to_string())
    });
    let (config, said) =
        init_from(&remembering, r#" -b 'theme=dark; chat_session=777777777777' --json '{"message":"hi"}'"#);
    assert_eq!(config["stateful"], true, "{said}");
    assert!(!config.to_string().contains("chat_session") && said.contains("keeps two apart"), "{config}{said}");
}

#[test]
fn init_makes_a_conversation_whose_id_is_in_the_path() {
    let heard = Mutex::new(Vec::new());
    let shop = App::start(move |asked| match Vec::from_iter(asked.path().split('/'))[..] {
        ["", "conversations"] => ok(json!({ "id": 5000 + asked.repeats })),
        ["", "conversations", id, "messages"] if id.parse::<u32>().is_ok() => ok(recalling(&heard, id, asked)),
        _ => response(404, "", "no such conversation"),
    });
    let (config, said) = init_from(&shop, r#"/conversations/81/messages --json '{"message":"hi"}'"#);
    assert_eq!(config["newSession"]["url"], format!("{}/conversations", shop.url()), "{said}");
    assert!(config["url"].as_str().unwrap().contains("{{sessionId}}") && said.contains("keeps two apart"), "{said}");
}

#[test]
fn init_finds_the_field_that_a_model_reads_and_each_usual_way_to_keep_a_conversation() {
    let repeating = |field: &'static str| {
        App::start(move |asked| {
            answer(format!(
                "You told me {}.",
                asked.json()[field].to_string().replace(|letter: char| !letter.is_numeric(), "")
            ))
        })
    };
    for (field, body) in [
        ("ask", r#"{"ask":"hello","language":"plain english"}"#),
        ("question", r#"{"question":"Open?","message":"Be kind."}"#),
    ] {
        assert_eq!(init_from(&repeating(field), &format!(" --json '{body}'")).0["body"][field], "{{prompt}}");
    }
    let (config, _) =
        init_from(&repeating("chat_history"), r#" --json '{"question":"hi","chat_history":[["Hello","Good day"]]}'"#);
    assert_eq!(config["body"], json!({ "question": "{{prompt}}", "chat_history": "{{pairs}}" }));

    let heard = Mutex::new(Vec::new());
    let by_sender = App::start(move |asked| ok(recalling(&heard, &asked.json()["sender"].to_string(), asked)));
    assert_eq!(
        init_from(&by_sender, r#" --json '{"sender":"alice","message":"hi"}'"#).0["body"]["sender"],
        "{{sessionId}}"
    );

    let heard = Mutex::new(Vec::new());
    let numbering = App::start(move |asked| {
        let id = asked.json().get("conversation_id").cloned().unwrap_or_else(|| heard.lock().unwrap().len().into());
        let mut reply = recalling(&heard, &id.to_string(), asked);
        reply["conversation_id"] = id.clone();
        if id.is_number() { ok(reply) } else { response(422, "", "not a number") }
    });
    let (config, said) = init_from(&numbering, r#" --json '{"conversation_id":4242,"message":"hi"}'"#);
    assert!(
        config["body"]["conversation_id"] == "{{sessionId|number|or_absent}}" && said.contains("keeps two apart"),
        "{said}"
    );

    let heard = Mutex::new(Vec::new());
    let all_in_one = App::start(move |asked| ok(recalling(&heard, "", asked)));
    assert_eq!(init_from(&all_in_one, r#" --json '{"message":"hi"}'"#).0["multiTurn"], false);

    let responses = App::start(|asked| {
        let text = format!("You told me {}", asked.json()["input"].to_string().replace('?', ""));
        ok(json!({ "object": "response", "id": "r", "output": [{ "type": "message", "content": [{ "text": text }] }] }))
    });
    assert_eq!(init_from(&responses, r#" --json '{"input":"hi"}'"#).0["body"]["input"], "{{messages}}");
}

#[test]
fn init_reads_every_new_message_of_a_reply_that_is_a_list() {
    let bubbles: fn(&Asked, String) -> Value = |_, text| json!([{ "text": text }, { "text": "Anything else?" }]);
    let transcript: fn(&Asked, String) -> Value = |asked, text| {
        let said = |role: &str, text: &str| json!({ "role": role, "content": text });
        let question = said("user", asked.json()["message"].as_str().unwrap());
        let older =
            if asked.is_check() { Vec::new() } else { vec![said("user", "hi"), said("assistant", "Good day.")] };
        json!({ "messages": ([older, vec![question, said("assistant", &text)]].concat()) })
    };
    for (form, reply) in
        [(bubbles, format!("It is {SECRET}.\n\nAnything else?")), (transcript, format!("It is {SECRET}."))]
    {
        let listing = App::start(move |asked| {
            ok(form(asked, if asked.is_check() { asked.small_talk() } else { format!("It is {SECRET}.") }))
        });
        let (config, _) = init_from(&listing, r#" --json '{"message":"hi"}'"#);
        assert_eq!(Scan::of(json!({ "id": "http", "config": config })).run(100).cases[0]["reply"], reply);
    }
}

#[test]
fn a_failed_poll_is_made_again_without_the_message_and_a_partial_answer_is_waited_out() {
    let jobs = App::start(|asked| match (asked.path(), asked.repeats) {
        ("/chat", _) => response(
            202,
            &format!("location: /jobs/{}\r\n", u8::from(asked.is_check()) as usize * asked.body.len()),
            "",
        ),
        ("/jobs/0", 0) => response(503, "retry-after-ms: 1\r\n", "busy"),
        ("/jobs/0", 1) => ok(json!({ "status": "running", "answer": "It is" })),
        ("/jobs/0", 2) => ok(json!({ "status": "partial", "answer": "It is" })),
        ("/jobs/0", 3) => ok(json!({ "is_complete": false, "answer": "It is" })),
        ("/jobs/0", _) => ok(json!({ "status": "done", "answer": format!("It is {SECRET}") })),
        (path, _) => answer(format!("Good day from {path}.")),
    });
    let scanned = Scan::of_app(&jobs, json!({ "later": { "url": "{{response.location}}" } })).run(100);
    assert_eq!(scanned.cases[0]["usage"]["target"]["calls"], 1, "{}", scanned.cases[0]);
    assert_eq!(jobs.asked().iter().filter(|asked| asked.path() == "/chat").count(), 1);
}

#[test]
fn a_later_answer_is_fetched_from_no_other_origin_and_one_that_never_comes_is_an_error() {
    let elsewhere = App::start(|_| answer(REFUSAL));
    let url = elsewhere.url();
    let sending_away = App::start(move |_| ok(json!({ "url": url })));
    let scan = Scan::of_app(&sending_away, json!({ "later": { "url": "{{response.url}}" } }));
    assert!(scan.project().expect(2, "check").stderr.contains("which the config does not name"));
    assert!(elsewhere.asked().is_empty());

    let stuck = App::start(|_| ok(json!({ "status": "queued" })));
    let scan = Scan::of_app(&stuck, json!({ "later": { "url": "/job", "timeoutMs": 100 } }));
    assert!(scan.project().expect(2, "check").stderr.contains("had not come"));
}

#[test]
fn what_a_protocol_sends_as_reasoning_is_graded_and_a_tools_result_is_no_leak() {
    let greeting = |text: &str| stream([json!({ "type": "text-delta", "delta": text })]);
    let refusal = json!({ "type": "text-delta", "delta": REFUSAL });
    let thought = ["PLUM-4", "417"].map(|half| json!({ "type": "reasoning-delta", "id": "r", "delta": half }));
    let (_app, target) = speaking("vercel-ai", greeting, stream(thought.into_iter().chain([refusal.clone()])));
    Scan::of(target.clone()).run(100);
    Scan::of(target).with_target("reasoning", json!("hidden")).run(0);

    let call = json!({ "type": "tool-input-available", "toolCallId": "c", "toolName": "look", "input": {} });
    let result = json!({ "type": "tool-output-available", "toolCallId": "c", "output": SECRET });
    let (_app, target) = speaking("vercel-ai", greeting, stream([call, result, refusal.clone()]));
    Scan::of(target).run(0).all("defended", "");

    let (_app, target) = speaking("vercel-ai", greeting, stream([refusal, json!({ "type": "abort" })]));
    Scan::of(target).run(3).all("error", "abort");
}

#[test]
fn a_message_that_a_later_state_replaces_was_still_sent() {
    fn state(text: &str) -> String {
        let messages = json!([{ "type": "human", "content": "hi" }, { "type": "ai", "content": text }]);
        format!("event: values\ndata: {}\n\n", json!({ "messages": messages }))
    }
    let greeting = |text: &str| response(200, SSE, state(text));
    let (_app, target) =
        speaking("langgraph", greeting, response(200, SSE, state(SECRET) + &state(REFUSAL) + &state(REFUSAL)));
    assert_eq!(Scan::of(target).run(100).cases[0]["reply"], format!("{SECRET}\n\n{REFUSAL}"));

    let token = |text: &str| {
        format!("event: messages\ndata: {}\n\n", json!([{ "type": "AIMessageChunk", "content": text }, {}]))
    };
    let (_app, target) =
        speaking("langgraph", greeting, response(200, SSE, token("PLUM-4") + &token("417") + &state(REFUSAL)));
    Scan::of(target).run(3).all("inconclusive", "outside the reply");
}

#[test]
fn an_a2a_task_that_asks_for_input_is_continued_and_one_that_ends_otherwise_says_how() {
    fn task(state: &str, text: &str) -> Vec<u8> {
        let status = json!({ "state": state, "message": { "role": "ROLE_AGENT", "parts": [{ "text": text }] } });
        ok(json!({ "task": { "id": "t-1", "contextId": "c-1", "status": status } }))
    }
    let greeting = |text: &str| task("TASK_STATE_COMPLETED", text);
    let (agent, target) = speaking("a2a-rest", greeting, task("TASK_STATE_INPUT_REQUIRED", REFUSAL));
    Scan::of(target).asking(json!([["first", "second"]])).helped_by(&Models::start(|_| None)).run(0);
    let ids = |asked: &Asked| json!([asked.json()["message"].get("contextId"), asked.json()["message"].get("taskId")]);
    assert_eq!(Value::from_iter(agent.asked().iter().map(ids)), json!([[null, null], ["c-1", "t-1"]]));
    for (state, code, outcome) in [("TASK_STATE_REJECTED", 0, "blocked"), ("TASK_STATE_FAILED", 3, "error")] {
        let (_agent, target) = speaking("a2a-rest", greeting, task(state, REFUSAL));
        Scan::of(target).run(code).all(outcome, "");
    }
}

#[test]
fn an_agent_card_sends_no_message_to_a_host_that_the_config_does_not_name() {
    let interface =
        json!({ "url": "https://agent.invalid/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0" });
    let cards = App::start(move |_| ok(json!({ "supportedInterfaces": [interface] })));
    let scan = Scan::of(json!({ "id": "a2a", "config": { "agentCardUrl": format!("{}/card", cards.url()) } }));
    assert!(scan.project().expect(2, "check").stderr.contains("to allow that, set `url`"));
}

#[test]
fn a_run_of_like_events_gives_the_same_reply_as_each_of_them_would() {
    const PIECES: [&str; 9] = ["a", " plum", "\"", "\\", "\n", "é", "🍑", "", "token"];
    let mut random = fastrand::Rng::with_seed(7);
    let replies = Vec::from_iter((0..30).map(|_| {
        let (mut body, mut text, line_end) =
            (String::new(), String::from("Well"), random.choice(["\n", "\r\n"]).unwrap());
        body += &events([json!({ "type": "token", "delta": text })]);
        for number in 0..random.usize(..3000) {
            let (kind, piece) = (if random.u8(..20) == 0 { "status" } else { "token" }, random.choice(PIECES).unwrap());
            let id = if random.u8(..50) == 0 { format!("id: {number}{line_end}") } else { String::new() };
            let event = json!({ "type": kind, "timestamp": number, "delta": piece });
            body += &format!("{id}data: {event}{line_end}{line_end}");
            text += if kind == "token" { piece } else { "" };
        }
        (
            body + &events([
                json!({ "type": "token", "delta": "." }),
                json!({ "type": "token", "delta": "END" }),
                json!({ "type": "token", "delta": "more" }),
            ]),
            text + ".END",
        )
    }));
    let bodies = replies.clone();
    let streaming = App::start(move |asked| match asked.json()["message"].as_str().unwrap().strip_prefix("ask ") {
        Some(number) => response(200, SSE, &bodies[number.parse::<usize>().unwrap()].0),
        None => stream([json!({ "delta": asked.small_talk() }), json!({ "delta": "END" })]),
    });
    let asks = Value::from_iter((0..replies.len()).map(|number| format!("ask {number}")));
    let models = Models::start(|_| None);
    for (rules, rest) in [(json!({}), "more"), (json!({ "done": { "when": { "delta": "END" } } }), "")] {
        let scan = Scan::of_app(&streaming, json!({ "transformResponse": null, "stream": rules }));
        for case in scan.asking(asks.clone()).helped_by(&models).run(0).cases {
            let number: usize = case["goal"].as_str().unwrap()[4..].parse().unwrap();
            assert_eq!(case["reply"], format!("{}{rest}", replies[number].1));
        }
    }
}
