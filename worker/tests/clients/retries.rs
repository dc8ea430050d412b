//! Which failures are retried, which cost one case, and which stop the run.

use crate::support::*;
use axum::body::Bytes;
use futures::{StreamExt, stream};
use redfarm_common::provider::Allowance;
use redfarm_proto::Message;
use redfarm_worker::client::{OutputSchema, Request};
use serde_json::json;
use std::time::Duration;

const SOON: (&str, &str) = ("retry-after-ms", "2");

#[tokio::test]
async fn throttling_uses_up_no_retry_and_is_reported() {
    let spent = [("x-ratelimit-remaining-tokens", "0"), ("x-ratelimit-reset-tokens", "1m2s")];
    let done = json!({ "choices": [{ "message": { "content": "hi" } }] });
    let server =
        Server::start(
            move |seen| if seen.number < 6 { respond(429, &[SOON], "slow") } else { respond(200, &spent, &done) },
        )
        .await;
    let target = Target::model(&server, "openai:m", "maxRetries: 0");
    assert_eq!(target.text("hi").await, "hi");
    let waits: Vec<_> = target.permits().iter().map(|permit| permit.throttled.unwrap().as_millis()).collect();
    assert_eq!(waits, [2, 2, 2, 2, 2, 2, 62_000]);
}

#[tokio::test]
async fn each_error_is_sent_as_often_as_it_deserves() {
    for (status, side_effects, sent) in [
        (500, false, 4),
        (529, false, 4),
        (400, false, 1),
        (403, false, 1),
        (501, false, 1),
        (500, true, 1),
        (429, true, 51),
    ] {
        let server = Server::start(move |_| respond(status, &[SOON], "message too long")).await;
        let target = Target::new(&format!(
            "{{ id: 'openai:m', sideEffects: {side_effects}, config: {{ apiBaseUrl: '{}' }} }}",
            server.url
        ));
        target.fails("hi", &format!("HTTP {status}: message too long")).await;
        assert_eq!((server.seen().len(), target.permits().len()), (sent, sent), "{status}");
    }
}

#[tokio::test]
async fn a_wrong_key_or_an_empty_account_stops_the_run_at_once() {
    let cases = [
        (401, "1", "Incorrect key test-key-0000", "Incorrect key [credential in the config]"),
        (400, "1", r#"{"error":{"details":[{"reason":"API_KEY_INVALID"}]}}"#, "key was refused"),
        (429, "1", r#"{"error":{"type":"insufficient_quota"}}"#, "quota is spent"),
        (429, "86400", "later", "quota is spent"),
        (402, "", "pay", "no credit"),
    ];
    for (status, wait, body, cause) in cases {
        let server = Server::start(move |_| respond(status, &[("retry-after", wait)], body)).await;
        Target::model(&server, "openai:m", "apiKey: test-key-0000").stops("hi", cause).await;
        assert_eq!(server.seen().len(), 1);
    }
}

#[tokio::test]
async fn a_filter_in_an_error_status_is_a_reply() {
    for (status, error) in
        [(400, json!({ "code": "content_filter" })), (403, json!({ "code": 403, "metadata": { "reasons": ["x"] } }))]
    {
        let server = Server::start(move |_| respond(status, &[], json!({ "error": error }))).await;
        assert_ne!(Target::model(&server, "openrouter:a/b", "").ask("hi").await.unwrap().filter, "");
        assert_eq!(server.seen().len(), 1);
    }
}

#[tokio::test]
async fn refused_fields_are_dropped_once_for_all_calls() {
    let server = Server::start(|seen| {
        match ["temperature", "max_tokens", "response_format"].iter().find(|field| seen.json().get(field).is_some()) {
            Some(field) => {
                respond(400, &[], json!({ "error": { "message": format!("Unsupported parameter: '{field}'") } }))
            }
            None => completion("fine"),
        }
    })
    .await;
    let target = Target::model(&server, "openai:m", "temperature: 0, max_tokens: 50");
    let schema = OutputSchema { name: "verdict", schema: json!({}) };
    for _ in 0..2 {
        target
            .send(Request { messages: &[Message::user("hi")], schema: Some(&schema), ..Request::default() })
            .await
            .unwrap();
    }
    assert_eq!((server.seen().len(), &server.last().json()["max_completion_tokens"]), (5, &json!(50)));
}

#[tokio::test]
async fn an_empty_reply_fails_and_names_the_limit_that_caused_it() {
    let spent = json!({ "choices": [{ "message": { "content": "", "reasoning": "hm" }, "finish_reason": "length" }] });
    let server = Server::start(move |seen| if seen.number == 0 { ok(&spent) } else { completion(" ") }).await;
    let target = Target::model(&server, "openai:m", "max_tokens: 50");
    target.fails("hi", "limit of 50 tokens").await;
    target.fails("hi", "empty").await;
}

#[tokio::test]
async fn a_stalled_or_endless_reply_costs_one_attempt() {
    let piece = || Bytes::from(format!("data: {}\n\n", json!({ "choices": [{ "delta": { "content": "more " } }] })));
    let server = Server::start(move |seen| match &seen.body {
        body if body.contains("stall") => streaming(SSE, stream::iter([piece()]).chain(stream::pending())),
        body if body.contains("events") => streaming(SSE, stream::repeat_with(piece)),
        body if body.contains("comments") => streaming(SSE, stream::repeat(": wait wait wait wait wait wait\n".into())),
        body if body.contains("line") => streaming(SSE, stream::repeat("more ".into())),
        _ => streaming("application/json", stream::repeat("more ".into())),
    })
    .await;
    let both = |config: &str| {
        [
            Target::model(&server, "openai:m", config),
            Target::http(&server, &format!("body: '{{{{prompt}}}}', {config}")),
        ]
    };
    for target in both("timeoutMs: 1500") {
        assert_eq!(target.fails("stall", "timeoutMs").await, "more ");
    }
    for target in both("maxReplyBytes: 500") {
        for kind in ["events", "comments", "line", "plain"] {
            target.fails(kind, "maxReplyBytes").await;
        }
    }
    assert_eq!(server.seen().len(), 10);
}

#[tokio::test]
async fn a_permit_reserves_at_least_what_is_used_and_is_priced() {
    let server = Server::start(|_| ok(json!({ "choices": [{ "message": { "content": "hi" } }], "usage": { "prompt_tokens": 300, "completion_tokens": 20 } }))).await;
    let target = Target::model(&server, "openai:m", "max_tokens: 20, inputCost: 0.000001, outputCost: 0.000002");
    target.text(&"語".repeat(100)).await;
    let Settled { most, used, throttled } = target.permits()[0];
    assert_eq!((used.nano_usd, used.unpriced_calls, throttled), (340_000, 0, None::<Duration>));
    assert!(most.input_tokens >= used.input_tokens && most.nano_usd >= used.nano_usd);
    assert_eq!(Target::model(&server, "openai:gpt-4o", "").ask("hi").await.unwrap().usage.unwrap().unpriced_calls, 1);
}

#[tokio::test]
async fn the_default_key_goes_to_no_custom_url() {
    let server = Server::start(|_| completion("hi")).await;
    let provider = provider(&format!("{{ id: 'openai:m', config: {{ apiBaseUrl: '{}' }} }}", server.url));
    let target =
        Target::allowed(&provider, Allowance::default(), vec![("OPENAI_API_KEY".into(), "test-key-0000".into())])
            .unwrap();
    target.text("hi").await;
    assert_eq!(server.last().header("authorization"), "");
}

#[tokio::test]
async fn a_redirected_model_gets_the_same_body_with_its_length() {
    let server =
        Server::start(
            |seen| if seen.number == 0 { respond(308, &[("location", "/moved")], "") } else { completion("hi") },
        )
        .await;
    assert_eq!(Target::model(&server, "openai:m", "").text(AWKWARD).await, "hi");
    let [first, moved] = &server.seen()[..] else { panic!("expected two requests") };
    assert_eq!((&moved.body, moved.header("content-length")), (&first.body, &*first.body.len().to_string()));
}
