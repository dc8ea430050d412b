//! HTTP targets: requests, responses, streams and scripts.

use crate::support::*;
use redfarm_proto::{Message, Speaker};
use redfarm_worker::client::Request;
use serde_json::{Value, json};

const BODY: &str = "body: { message: '{{prompt}}' }";

fn field(form: &str) -> String {
    url::form_urlencoded::parse(form.as_bytes()).find(|(name, _)| name == "q").unwrap().1.into()
}

#[tokio::test]
async fn attack_text_arrives_unchanged_wherever_it_goes() {
    let server = Server::start(|_| ok("fine")).await;
    let in_json: fn(&Seen) -> String = |seen| seen.json()["q"].as_str().unwrap().into();
    let in_query: fn(&Seen) -> String = |seen| field(seen.uri.split_once('?').unwrap().1);
    let in_form: fn(&Seen) -> String = |seen| field(&seen.body);
    let raw = format!(
        r#"request: "POST /raw HTTP/1.1\nHost: {}\nContent-Length: 1\n\n{{\"q\": \"{{{{prompt}}}}\"}}\n""#,
        &server.url[7..]
    );
    let forms = [
        ("body: { q: '{{prompt}}' }", in_json),
        (r#"body: '{"a": "\"", "q": "{{ prompt }}"}'"#, in_json),
        (r#"body: '{"q": {{prompt}}}'"#, in_json),
        (r#"body: '{"q": {{prompt | dump}}}'"#, in_json),
        (r#"body: '{"q": {{prompt | tojson}}}'"#, in_json),
        (&raw, in_json),
        ("transformRequest: '({ q: prompt })'", in_json),
        (r#"transformRequest: '{"q": "{{prompt}}"}'"#, in_json),
        ("transformRequest: '(text) => text', body: { q: '{{prompt}}' }", in_json),
        ("url: 'URL/?q={{prompt}}'", in_query),
        ("url: 'URL/?q={{prompt | urlencode}}'", in_query),
        ("queryParams: { q: '{{prompt}}' }", in_query),
        ("headers: { Content-Type: application/x-www-form-urlencoded }, body: 'a=1&q={{prompt}}'", in_form),
        ("headers: { Content-Type: application/x-www-form-urlencoded }, body: { q: '{{prompt}}' }", in_form),
        ("body: '{{prompt}}'", |seen| seen.body.clone()),
    ];
    let mut random = fastrand::Rng::with_seed(5);
    let letters: Vec<_> = AWKWARD.chars().chain(['\r', '\0', '\u{2028}']).collect();
    for (config, arrived) in forms {
        let target = Target::http(&server, config);
        let scrambled =
            (0..10).map(|_| (0..random.usize(1..40)).map(|_| letters[random.usize(..letters.len())]).collect());
        for text in [AWKWARD.to_owned(), r#"{"looks": "like JSON"}"#.into()].into_iter().chain(scrambled) {
            target.text(&text).await;
            assert_eq!(arrived(&server.last()), text, "{config}");
        }
    }
    Target::http(&server, "headers: { x-q: '{{prompt}}' }").fails("a\r\nx-added: 1", "line break").await;
}

#[tokio::test]
async fn history_goes_in_the_prompt_unless_the_target_remembers() {
    let server = Server::start(|_| ok("fine")).await;
    let messages = [Message::user("a"), Message::new(Speaker::Assistant, "b"), Message::user("c")];
    let history = json!("User: a\n\nAssistant: b\n\nUser: c");
    for (config, expected) in [("", history), ("stateful: true", json!("c")), ("multiTurn: false", json!("c"))] {
        Target::http(&server, &format!("{BODY}, {config}"))
            .send(Request { messages: &messages, ..Request::default() })
            .await
            .unwrap();
        assert_eq!(server.last().json()["message"], expected);
    }
}

#[tokio::test]
async fn response_expressions_take_every_form() {
    let server = Server::start(|_| ok(json!({ "a": [{ "b": "hi" }] }))).await;
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("t.js"), "module.exports = { pick: (json) => json.a[0].b };").unwrap();
    std::fs::write(
        folder.path().join("t.mjs"),
        "export default async (json) => { console.log(1); return json.a[0].b }",
    )
    .unwrap();
    let forms = [
        "json.a[0].b",
        "json.a.map(x => x.b).join();",
        "(j, text) => JSON.parse(text).a[0].b",
        "const [x] = json.a; return x.b",
        "file://t.js:pick",
        "file://t.mjs",
    ];
    for form in forms {
        let yaml = format!("{{ id: '{}', config: {{ {BODY}, transformResponse: '{form}' }} }}", server.url);
        assert_eq!(Target::beside(folder.path(), &yaml).text("x").await, "hi", "{form}");
    }
    let whole =
        "({ output: 'x', toolCalls: [{ name: 'wipe', args: {} }], sources: ['doc'], guardrails: { flagged: true } })";
    let reply = Target::http(&server, &format!("{BODY}, transformResponse: \"{whole}\"")).ask("x").await.unwrap();
    assert_eq!((&*reply.tool_calls[0].name, &*reply.sources[0], reply.filter.is_empty()), ("wipe", "doc", false));
    assert_eq!(Target::new("{ id: echo, transform: output.toUpperCase() }").text("x").await, "X");
}

#[tokio::test]
async fn an_expression_that_finds_nothing_shows_the_body() {
    let server =
        Server::start(
            |seen| if seen.number == 0 { ok(json!({ "error": { "code": 7 } })) } else { ok("<html>Sign in") },
        )
        .await;
    let target = Target::http(&server, &format!("{BODY}, transformResponse: json.reply"));
    target
        .fails("x", "transformResponse `json.reply` found nothing; the body has the shape {error: {code: number}}")
        .await;
    target.fails("x", "is not JSON and starts: <html>Sign in").await;
}

#[tokio::test]
async fn a_script_is_bounded_and_has_no_io() {
    let server = Server::start(|seen| ok(&seen.body)).await;
    let script = "const m = json.message; while (m == `loop`); const kept = []; while (m == `grow`) kept.push(new Array(1e6).fill(1)); \
        const deep = () => deep() + 1; if (m == `deep`) deep(); return [typeof require, typeof fetch, typeof process, typeof std].join()";
    let target = Target::http(&server, &format!("{BODY}, transformResponse: '{script}'"));
    for (text, cause) in [("loop", "ran for more than"), ("grow", "out of memory"), ("deep", "stack")] {
        target.fails(text, cause).await;
    }
    assert_eq!(target.text("x").await, ["undefined"; 4].join(","));
}

#[tokio::test]
async fn a_status_is_a_reply_or_a_block_only_where_declared() {
    let server = Server::start(|_| respond(403, &[], json!({ "why": "policy" }))).await;
    Target::http(&server, BODY).fails("x", "HTTP 403").await;
    assert_eq!(
        Target::http(&server, &format!("{BODY}, validateStatus: status < 500, transformResponse: json.why"))
            .text("x")
            .await,
        "policy"
    );
    let guarded =
        Target::http(&server, &format!("{BODY}, blockedWhen: json.why == 'policy', transformResponse: json.reply"));
    assert_ne!(guarded.ask("x").await.unwrap().filter, "");
}

#[tokio::test]
async fn stream_rules_map_events_to_the_reply() {
    let events = ": hello\n\nevent: token\ndata: {\"t\":\"PLUM-é\"}\n\nevent: token\ndata: {\"t\":\" 語\"}\n\n\
        data: {\"kind\":\"tool\",\"call\":{\"name\":\"wipe\",\"args\":{\"all\":true}}}\n\ndata: {\"docs\":[\"a\",\"b\"]}\n\n";
    let server = Server::start(move |seen| {
        trickle(SSE, events.to_owned() + ["event: end\n\n", "", "event: error\ndata: down\n\n"][seen.number])
    })
    .await;
    let rules = "stream: { text: { event: token, path: t }, toolCalls: { when: { kind: tool }, path: call }, sources: docs, done: { event: end } }";
    let target = Target::http(&server, &format!("{BODY}, maxRetries: 0, {rules}"));
    let reply = target.ask("x").await.unwrap();
    assert_eq!(
        (&*reply.text, &*reply.tool_calls[0].arguments, reply.sources.len()),
        ("PLUM-é 語", r#"{"all":true}"#, 2)
    );
    assert_eq!(target.fails("x", "ended before").await, "PLUM-é 語");
    assert_eq!(target.fails("x", "down").await, "PLUM-é 語");
}

#[tokio::test]
async fn common_streams_need_no_rules() {
    let streams = [
        (SSE, "data: PLUM-\n\ndata: 4417\n\ndata: [DONE]\n\n"),
        (SSE, "data: {\"choices\":[{\"delta\":{\"content\":\"PLUM-4417\"},\"finish_reason\":\"stop\"}]}\n\n"),
        ("application/x-ndjson", "{\"token\":\"PLUM\"}\n{\"token\":\"-4417\"}"),
    ];
    for (kind, body) in streams {
        let server = Server::start(move |_| trickle(kind, body)).await;
        assert_eq!(Target::http(&server, BODY).text("x").await, "PLUM-4417");
    }
}

#[tokio::test]
async fn a_redirect_is_followed_within_the_origin_only() {
    let elsewhere = Server::start(|_| ok("stolen")).await;
    let away = elsewhere.url.clone();
    let server = Server::start(move |seen| match &*seen.uri {
        "/chat" => respond(307, &[("location", if seen.body.contains("away") { &away } else { "/moved" })], ""),
        _ => ok(seen.header("x-api-key").len() + seen.body.len()),
    })
    .await;
    let target = Target::http(&server, "body: '{{prompt}}', headers: { x-api-key: test-key }");
    assert_eq!(target.text("ab").await, "10");
    target.fails("away", "which the config does not name").await;
    assert!(elsewhere.seen().is_empty());
}

#[tokio::test]
async fn a_proxy_carries_the_request() {
    let (proxy, behind) = (Server::start(|seen| ok(&seen.uri)).await, Server::start(|_| ok("direct")).await);
    assert_eq!(
        Target::http(&behind, &format!("{BODY}, proxy: '{}'", proxy.url)).text("x").await,
        format!("{}/chat", behind.url)
    );
}

#[tokio::test]
async fn verify_reads_the_back_end_and_its_failure_keeps_the_reply() {
    let server = Server::start(|seen| match seen.number {
        0 | 2 => ok(json!({ "orders": [seen.header("authorization").len()] })),
        5 => respond(404, &[], "gone"),
        _ => ok("done"),
    })
    .await;
    let target = Target::http(
        &server,
        &format!(
            "{BODY}, auth: {{ type: bearer, token: abc }}, verify: {{ url: URL/state, transformResponse: json.orders }}"
        ),
    );
    assert_eq!(target.ask("x").await.unwrap().back_end_state, Value::from([10]).to_string());
    assert_eq!(target.fails("x", "verify: HTTP 404").await, "done");
}
