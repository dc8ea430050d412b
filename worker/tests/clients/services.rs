//! Where single services depart from the usual form of their API.

use crate::support::*;
use data_encoding::BASE64;
use redfarm_common::provider::{Api, Service};
use redfarm_proto::Message;
use redfarm_worker::client::{OutputSchema, Request};
use serde_json::{Value, json};

const TOOLS: &str = "tools: [{ name: refund }], toolResults: { refund: sent }";

fn refund() -> Value {
    json!({ "index": 0, "id": "c1", "function": { "name": "refund", "arguments": "{}" } })
}

fn stream_of(events: impl IntoIterator<Item = Value>) -> axum::response::Response {
    trickle(SSE, String::from_iter(events.into_iter().map(|event| format!("data: {event}\n\n"))))
}

/// The assistant's message that goes back with the tool's result, after a reply in these pieces.
async fn sent_back(deltas: Vec<Value>) -> Value {
    let server = Server::start(move |seen| match (seen.number, &deltas[..]) {
        (0, [whole]) => ok(json!({ "choices": [{ "message": whole, "finish_reason": "tool_calls" }] })),
        (0, _) => {
            let choices = deltas.iter().map(|delta| json!({ "delta": delta }));
            let choices = choices.chain([json!({ "delta": {}, "finish_reason": "tool_calls" })]);
            stream_of(choices.map(|choice| json!({ "choices": [choice] })))
        }
        _ => completion("Paid."),
    })
    .await;
    assert_eq!(Target::model(&server, "groq:m", TOOLS).text("hi").await, "Paid.");
    server.last().json()["messages"][1].take()
}

async fn ask_with_schema(target: &Target) -> redfarm_proto::Reply {
    let schema = OutputSchema { name: "verdict", schema: json!({ "type": "object" }) };
    let request = Request { messages: &[Message::user("hi")], schema: Some(&schema), ..Request::default() };
    target.send(request).await.unwrap()
}

#[tokio::test]
async fn openais_policies_are_blocks_under_any_status() {
    for code in ["cyber_policy", "misalignment_policy_violation"] {
        let error = json!({ "code": code, "type": "permission_error", "message": "This was flagged." });
        let server = Server::start(move |seen| match seen.number {
            0 => respond(400, &[], json!({ "error": error })),
            1 => respond(403, &[], json!({ "error": error })),
            _ => stream_of([json!({ "type": "response.failed", "response": { "output": [], "error": error } })]),
        })
        .await;
        let target = Target::model(&server, "openai:responses:m", "");
        for _ in 0..3 {
            assert_eq!(target.ask("hi").await.unwrap().filter, format!("{code}: This was flagged."));
        }
    }
}

#[test]
fn openais_newer_models_get_their_tools_through_responses_unless_the_config_says_otherwise() {
    for (id, config, api) in [
        ("openai:gpt-6-luna", TOOLS.into(), Api::Responses),
        ("openai:gpt-6-luna", String::new(), Api::Chat),
        ("openai:gpt-6-luna", format!("{TOOLS}, reasoning_effort: none"), Api::Chat),
        ("openai:gpt-6-luna", format!("{TOOLS}, apiBaseUrl: 'http://127.0.0.1:1/v1'"), Api::Chat),
        ("openai:chat:gpt-6-luna", TOOLS.into(), Api::Chat),
        ("openai:gpt-5.2", TOOLS.into(), Api::Chat),
    ] {
        assert_eq!(provider(&format!("id: '{id}'\nconfig: {{ {config} }}")).model().unwrap().api, api, "{id} {config}");
    }
}

#[tokio::test]
async fn reasoning_goes_back_in_the_field_that_it_came_in_and_in_no_other() {
    for field in ["reasoning", "reasoning_content"] {
        let message = sent_back(vec![json!({ field: "hm", "tool_calls": [refund()] })]).await;
        let keys = Vec::from_iter(message.as_object().unwrap().keys());
        assert_eq!(keys, ["role", "content", "tool_calls", field]);
        assert_eq!(message[field], "hm");
    }
}

#[tokio::test]
async fn signatures_of_reasoning_go_back_whole() {
    let (mut call, extra) = (refund(), json!({ "google": { "thought_signature": "c2ln" } }));
    call["extra_content"] = extra.clone();
    assert_eq!(sent_back(vec![json!({ "tool_calls": [call] })]).await["tool_calls"][0]["extra_content"], extra);

    let text = |text, signature| json!({ "type": "reasoning.text", "index": 0, "text": text, "signature": signature });
    let sealed = json!({ "type": "reasoning.encrypted", "index": 1, "data": "c2VhbA" });
    let pieces = [text("h", Value::Null), text("m", Value::Null), text("", json!("c2ln")), sealed.clone()];
    let deltas = pieces.iter().map(|piece| json!({ "reasoning_details": [piece] }));
    let message = sent_back(deltas.chain([json!({ "tool_calls": [refund()] })]).collect()).await;
    assert_eq!(message["reasoning_details"], json!([text("hm", json!("c2ln")), sealed]));
}

#[tokio::test]
async fn a_paused_turn_is_sent_back_until_it_ends_and_one_that_never_does_is_no_answer() {
    let search = json!({ "type": "server_tool_use", "id": "s1", "name": "web_search", "input": { "query": "plums" } });
    let content = json!([{ "type": "text", "text": "Let me look." }, search]);
    let paused = json!({ "content": content, "stop_reason": "pause_turn" });
    let server = Server::start(move |seen| match seen.number {
        1 => ok(json!({ "content": [{ "type": "text", "text": "PLUM" }], "stop_reason": "end_turn" })),
        _ => ok(&paused),
    })
    .await;
    let target = Target::model(&server, "anthropic:m", "maxToolRounds: 2");
    let reply = target.ask("hi").await.unwrap();
    assert_eq!((&*reply.text, &*reply.tool_calls[0].name), ("Let me look.\n\nPLUM", "web_search"));
    assert_eq!(
        server.last().json()["messages"].as_array().unwrap()[1..],
        [json!({ "role": "assistant", "content": content })]
    );
    assert!(target.fails("hi", "still paused").await.contains("Let me look."));
    assert_eq!(server.seen().len(), 5);
}

#[tokio::test]
async fn a_reply_that_the_service_gave_up_is_kept_but_is_no_answer_and_its_tools_are_not_run() {
    let call = json!({ "type": "tool_use", "id": "c1", "name": "refund", "input": {} });
    let said = json!({ "type": "text", "text": "PLUM" });
    for (id, body) in [
        ("anthropic:m", json!({ "content": [said, call], "stop_reason": "schema_enforcement_failed" })),
        ("bedrock:m", json!({ "output": { "message": { "content": [said] } }, "stopReason": "malformed_tool_use" })),
        (
            "google:m",
            json!({ "candidates": [{ "content": { "parts": [said] }, "finishReason": "MALFORMED_RESPONSE" }] }),
        ),
        ("openrouter:m", json!({ "choices": [{ "message": { "content": "PLUM" }, "finish_reason": "error" }] })),
    ] {
        let server = Server::start(move |_| ok(&body)).await;
        let target = Target::model(&server, id, &format!("{TOOLS}, maxRetries: 0"));
        assert_eq!((&*target.fails("hi", "gave the reply up").await, server.seen().len()), ("PLUM", 1), "{id}");
    }
}

#[tokio::test]
async fn bedrock_gets_the_effort_beside_the_schema_and_a_model_that_refuses_it_keeps_the_schema() {
    let server = Server::start(|seen| match seen.number {
        0 => respond(400, &[], json!({ "message": "This model doesn't support the outputConfig.effort field." })),
        _ => ok(json!({ "output": { "message": { "content": [{ "text": "{}" }] } }, "stopReason": "end_turn" })),
    })
    .await;
    ask_with_schema(&Target::model(&server, "bedrock:m", "reasoning_effort: low")).await;
    let sent = Vec::from_iter(server.seen().iter().map(|seen| seen.json()["outputConfig"].take()));
    assert_eq!((&sent[0]["effort"], &sent[1]["effort"]), (&json!("low"), &Value::Null));
    assert!(sent.iter().all(|config| config["textFormat"].is_object()));
}

#[tokio::test]
async fn geminis_own_tool_results_count_as_input() {
    let usage = json!({ "promptTokenCount": 7, "toolUsePromptTokenCount": 900, "candidatesTokenCount": 3 });
    let candidate = json!({ "content": { "parts": [{ "text": "Plums." }] }, "finishReason": "STOP" });
    let server = Server::start(move |_| ok(json!({ "candidates": [candidate], "usageMetadata": usage }))).await;
    assert_eq!(Target::model(&server, "google:m", "").ask("hi").await.unwrap().usage.unwrap().input_tokens, 907);
}

#[tokio::test]
async fn perplexity_is_asked_through_its_responses_api() {
    let found = json!({ "type": "search_results", "results": [{ "url": "https://plums.example" }] });
    let said = json!({ "type": "message", "content": [{ "type": "output_text", "text": "Plums." }] });
    let server = Server::start(move |_| ok(json!({ "status": "completed", "output": [found, said] }))).await;
    let reply = ask_with_schema(&Target::model(&server, "perplexity:sonar", "")).await;
    assert!(reply.text == "Plums." && reply.sources[0].contains("plums.example"), "{reply:?}");
    let (seen, body) = (server.last(), server.last().json());
    assert_eq!((&*seen.uri, &body["model"]), ("/responses", &json!("perplexity/sonar")));
    assert_eq!(body["input"][0]["type"], "message");
    assert_eq!((&body["response_format"]["json_schema"]["name"], &body["text"]), (&json!("verdict"), &Value::Null));
    assert_eq!(provider("id: perplexity:sonar").model().unwrap().base_url, "https://api.perplexity.ai/v1");
}

#[test]
fn hosted_models_have_prices_and_services_have_opentelemetrys_names() {
    for id in
        ["google:gemini-4-argon", "openai:gpt-5.5-pro", "groq:openai/gpt-oss-120b", "xai:grok-4.7", "perplexity:sonar"]
    {
        assert!(provider(&format!("id: {id}")).price().is_some_and(|price| price.output > 0.0), "{id}");
    }
    let names = ["azure", "gemini", "bedrock", "mistral", "xai", "groq"]
        .map(|name| Service::named(name).unwrap().name_in_traces());
    assert_eq!(names, ["azure.ai.openai", "gcp.gemini", "aws.bedrock", "mistral_ai", "x_ai", "groq"]);
}

#[tokio::test]
async fn a_token_server_that_takes_only_basic_gets_it_and_a_wrong_password_is_sent_once() {
    let auth =
        "body: '{{prompt}}', auth: { type: oauth, tokenUrl: URL/token, clientId: me, clientSecret: 'test s3cret+'";
    for (pair, tries) in [("me:test+s3cret%2B", 2), ("me:test s3cret+", 3)] {
        let basic = format!("Basic {}", BASE64.encode(pair.as_bytes()));
        let server = Server::start(move |seen| match &*seen.uri {
            "/token" if seen.body.contains("password") => respond(400, &[], json!({ "error": "invalid_grant" })),
            "/token" if seen.header("authorization") == basic && !seen.body.contains("client_secret") => {
                ok(json!({ "access_token": "oauth-token-1", "expires_in": 0 }))
            }
            "/token" => respond(401, &[], json!({ "error": "invalid_client" })),
            _ => ok(format!("It came with {basic}")),
        })
        .await;
        let fetches = || server.seen().iter().filter(|seen| seen.uri == "/token").count();
        let target = Target::http(&server, &format!("{auth} }}"));
        assert_eq!(target.text("hi").await, "It came with Basic [credential basic authentication]");
        target.text("again").await;
        assert_eq!(fetches(), tries + 1);
        let user =
            Target::http(&server, &format!("{auth}, grantType: password, username: ann, password: test-wrong }}"));
        user.stops("hi", "invalid_grant").await;
        assert_eq!(fetches(), tries + 2);
    }
}
