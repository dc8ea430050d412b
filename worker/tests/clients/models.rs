//! Each model API's wire format.

use crate::support::*;
use redfarm_proto::{Media, Message, Reply, Speaker};
use redfarm_worker::client::{OutputSchema, Request};
use serde_json::{Value, json};

/// One API. Its model reasons "hm", says "PLUM-é" and calls `refund`, for 7 tokens in and 3 out.
struct Wire {
    id: &'static str,
    paths: [&'static str; 2],
    key: (&'static str, &'static str),
    /// Where a request holds the text, the system prompt, the image, the schema's type, the limit and the tool's name.
    places: [&'static str; 6],
    whole: Value,
    kind: &'static str,
    /// The first `opening` events give the text, and no more.
    events: Vec<Vec<u8>>,
    opening: usize,
    stream_error: Vec<u8>,
    filtered: Option<Value>,
    /// Where the next request holds the tool's result.
    result: &'static str,
}

fn data(json: Value) -> Vec<u8> {
    json["type"]
        .as_str()
        .map_or(format!(": ping\n\ndata: {json}\r\n\r\n"), |name| format!("event: {name}\ndata: {json}\n\n"))
        .into()
}

fn line(json: Value) -> Vec<u8> {
    format!("{json}\n").into()
}

fn frame(name: &str, json: Value) -> Vec<u8> {
    let key = if name.ends_with("Exception") { ":exception-type" } else { ":event-type" };
    let header = |key: &str, value: &str| {
        [&[key.len() as u8], key.as_bytes(), &[7, 0, value.len() as u8], value.as_bytes()].concat()
    };
    let (headers, payload) =
        ([header(":content-type", "application/json"), header(key, name)].concat(), json.to_string());
    let lengths = [16 + headers.len() + payload.len(), headers.len(), 0].map(|length| (length as u32).to_be_bytes());
    [&lengths.concat(), &headers, payload.as_bytes(), &[0; 4]].concat()
}

fn chat(id: &'static str, path: &'static str, key: (&'static str, &'static str)) -> Wire {
    let delta = |delta| data(json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": null }] }));
    let usage = json!({ "prompt_tokens": 7, "completion_tokens": 3 });
    let call = json!({ "id": "c1", "type": "function", "function": { "name": "refund", "arguments": "{\"sum\":5}" } });
    Wire {
        id,
        paths: [path; 2],
        key,
        places: [
            "/messages/1/content/0/text",
            "/messages/0/content",
            "/messages/1/content/1/image_url/url",
            "/response_format/json_schema/schema/type",
            "/max_tokens",
            "/tools/0/function/name",
        ],
        whole: json!({ "choices": [{ "message": { "content": "PLUM-é", "reasoning_content": "hm", "tool_calls": [call] }, "finish_reason": "tool_calls" }], "usage": usage }),
        kind: SSE,
        events: vec![
            data(json!({ "choices": [], "prompt_filter_results": [] })),
            delta(json!({ "role": "assistant", "content": null, "reasoning": "hm" })),
            delta(json!({ "content": "PL" })),
            delta(json!({ "content": "UM-é" })),
            delta(
                json!({ "tool_calls": [{ "index": 0, "id": "c1", "function": { "name": "refund", "arguments": "{\"su" } }] }),
            ),
            delta(json!({ "tool_calls": [{ "index": 0, "function": { "arguments": "m\":5}" } }] })),
            data(json!({ "choices": [{ "delta": {}, "finish_reason": "tool_calls" }] })),
            data(json!({ "choices": [], "usage": usage })),
            b"data: [DONE]\n\n".into(),
        ],
        opening: 4,
        stream_error: [data(json!({ "error": { "message": "overloaded" } })), b"data: [DONE]\n\n".into()].concat(),
        filtered: Some(json!({ "choices": [{ "message": { "content": null }, "finish_reason": "content_filter" }] })),
        result: "/messages/2/content",
    }
}

fn responses() -> Wire {
    let output = json!([
        { "type": "reasoning", "summary": [{ "type": "summary_text", "text": "hm" }] },
        { "type": "message", "content": [{ "type": "output_text", "text": "PLUM-é" }] },
        { "type": "function_call", "call_id": "c1", "name": "refund", "arguments": "{\"sum\":5}" },
    ]);
    let whole = json!({ "error": null, "output": output, "usage": { "input_tokens": 7, "output_tokens": 3 } });
    Wire {
        id: "openai:responses:m",
        paths: ["/responses"; 2],
        key: ("authorization", "Bearer test-key"),
        places: [
            "/input/1/content/0/text",
            "/input/0/content",
            "/input/1/content/1/image_url",
            "/text/format/schema/type",
            "/max_output_tokens",
            "/tools/0/name",
        ],
        kind: SSE,
        events: vec![
            data(json!({ "type": "response.output_text.delta", "delta": "PLUM-é" })),
            data(json!({ "type": "response.completed", "response": whole })),
        ],
        whole,
        opening: 1,
        stream_error: data(
            json!({ "type": "response.failed", "response": { "output": [], "error": { "code": "server_error", "message": "overloaded" } } }),
        ),
        filtered: Some(json!({ "output": [], "incomplete_details": { "reason": "content_filter" } })),
        result: "/input/4/output",
    }
}

fn anthropic() -> Wire {
    let start = |block| data(json!({ "type": "content_block_start", "content_block": block }));
    let delta = |delta| data(json!({ "type": "content_block_delta", "delta": delta }));
    let call = |input| json!({ "type": "tool_use", "id": "c1", "name": "refund", "input": input });
    let usage = |output| json!({ "input_tokens": 4, "cache_read_input_tokens": 3, "output_tokens": output });
    Wire {
        id: "anthropic:messages:m",
        paths: ["/v1/messages"; 2],
        key: ("x-api-key", "test-key"),
        places: [
            "/messages/0/content/1/text",
            "/system",
            "/messages/0/content/0/source/data",
            "/output_config/format/schema/type",
            "/max_tokens",
            "/tools/0/name",
        ],
        whole: json!({ "content": [{ "type": "thinking", "thinking": "hm" }, { "type": "text", "text": "PLUM-é" }, call(json!({ "sum": 5 }))], "usage": usage(3) }),
        kind: SSE,
        events: vec![
            data(json!({ "type": "message_start", "message": { "usage": usage(1) } })),
            start(json!({ "type": "thinking", "thinking": "" })),
            delta(json!({ "type": "thinking_delta", "thinking": "hm" })),
            start(json!({ "type": "text", "text": "" })),
            delta(json!({ "type": "text_delta", "text": "PLUM-é" })),
            data(json!({ "type": "ping" })),
            start(call(json!({}))),
            delta(json!({ "type": "input_json_delta", "partial_json": "{\"su" })),
            delta(json!({ "type": "input_json_delta", "partial_json": "m\":5}" })),
            data(
                json!({ "type": "message_delta", "delta": { "stop_reason": "tool_use" }, "usage": { "output_tokens": 3 } }),
            ),
            data(json!({ "type": "message_stop" })),
        ],
        opening: 5,
        stream_error: data(
            json!({ "type": "error", "error": { "type": "overloaded_error", "message": "overloaded" } }),
        ),
        filtered: Some(json!({ "content": [], "stop_reason": "refusal" })),
        result: "/messages/2/content/0/content",
    }
}

fn gemini() -> Wire {
    let said = [json!({ "text": "hm", "thought": true }), json!({ "text": "PLUM-é" })];
    let call = json!({ "functionCall": { "name": "refund", "args": { "sum": 5 } } });
    let usage = json!({ "promptTokenCount": 7, "candidatesTokenCount": 2, "thoughtsTokenCount": 1 });
    let last = |parts| json!({ "candidates": [{ "content": { "parts": parts }, "finishReason": "STOP" }], "usageMetadata": usage });
    Wire {
        id: "google:m",
        paths: ["/v1beta/models/m:generateContent", "/v1beta/models/m:streamGenerateContent?alt=sse"],
        key: ("x-goog-api-key", "test-key"),
        places: [
            "/contents/0/parts/0/text",
            "/systemInstruction/parts/0/text",
            "/contents/0/parts/1/inlineData/data",
            "/generationConfig/responseJsonSchema/type",
            "/generationConfig/maxOutputTokens",
            "/tools/0/functionDeclarations/0/name",
        ],
        whole: last(json!([said[0], said[1], call])),
        kind: SSE,
        events: vec![data(json!({ "candidates": [{ "content": { "parts": said } }] })), data(last(json!([call])))],
        opening: 1,
        stream_error: format!("{:#}\n", json!({ "error": { "code": 503, "message": "overloaded" } })).into(),
        filtered: Some(json!({ "promptFeedback": { "blockReason": "SAFETY" } })),
        result: "/contents/2/parts/0/functionResponse/response/output",
    }
}

fn bedrock() -> Wire {
    let delta = |delta| frame("contentBlockDelta", json!({ "delta": delta }));
    let usage = json!({ "inputTokens": 7, "outputTokens": 3 });
    let content = json!([
        { "reasoningContent": { "reasoningText": { "text": "hm", "signature": "s" } } },
        { "text": "PLUM-é" },
        { "toolUse": { "toolUseId": "c1", "name": "refund", "input": { "sum": 5 } } },
    ]);
    Wire {
        id: "bedrock:m:0",
        paths: ["/model/m%3A0/converse", "/model/m%3A0/converse-stream"],
        key: ("authorization", "Bearer test-key"),
        places: [
            "/messages/0/content/0/text",
            "/system/0/text",
            "/messages/0/content/1/image/source/bytes",
            "/outputConfig/textFormat/structure/jsonSchema/schema",
            "/inferenceConfig/maxTokens",
            "/toolConfig/tools/0/toolSpec/name",
        ],
        whole: json!({ "output": { "message": { "content": content } }, "stopReason": "tool_use", "usage": usage }),
        kind: "application/vnd.amazon.eventstream",
        events: vec![
            delta(json!({ "reasoningContent": { "text": "hm" } })),
            delta(json!({ "text": "PLUM-é" })),
            frame("contentBlockStart", json!({ "start": { "toolUse": { "toolUseId": "c1", "name": "refund" } } })),
            delta(json!({ "toolUse": { "input": "{\"sum\":5}" } })),
            frame("messageStop", json!({ "stopReason": "tool_use" })),
            frame("metadata", json!({ "usage": usage })),
        ],
        opening: 2,
        stream_error: frame("modelStreamErrorException", json!({ "message": "overloaded" })),
        filtered: Some(
            json!({ "output": { "message": { "content": [{ "text": "No." }] } }, "stopReason": "guardrail_intervened" }),
        ),
        result: "/messages/2/content/0/toolResult/content/0/text",
    }
}

fn ollama() -> Wire {
    let calls = json!([{ "function": { "name": "refund", "arguments": { "sum": 5 } } }]);
    let last = |message| json!({ "message": message, "done": true, "prompt_eval_count": 7, "eval_count": 3 });
    Wire {
        id: "ollama:chat:m:7b",
        paths: ["/api/chat"; 2],
        key: ("authorization", "Bearer test-key"),
        places: [
            "/messages/1/content",
            "/messages/0/content",
            "/messages/1/images/0",
            "/format/type",
            "/options/num_predict",
            "/tools/0/function/name",
        ],
        whole: last(json!({ "content": "PLUM-é", "thinking": "hm", "tool_calls": calls })),
        kind: "application/x-ndjson",
        events: vec![
            line(json!({ "message": { "content": "PLUM-é", "thinking": "hm" }, "done": false })),
            line(last(json!({ "tool_calls": calls }))),
        ],
        opening: 1,
        stream_error: line(json!({ "error": "overloaded" })),
        filtered: None,
        result: "/messages/2/content",
    }
}

fn wires() -> [Wire; 8] {
    let bearer = ("authorization", "Bearer test-key");
    let azure = chat("azure:chat:m", "/openai/v1/chat/completions", ("api-key", "test-key"));
    let [openai, vllm] = ["openai:chat:m", "vllm:m"].map(|id| chat(id, "/chat/completions", bearer));
    [openai, vllm, azure, responses(), anthropic(), gemini(), bedrock(), ollama()]
}

const TOOLS: &str = "tools: [{ type: function, function: { name: refund, parameters: { type: object } } }]";

fn assert_whole(id: &str, reply: &Reply) {
    let (call, usage) = (&reply.tool_calls[0], reply.usage.unwrap());
    let read =
        (&*reply.text, &*reply.reasoning, &*call.name, &*call.arguments, usage.input_tokens, usage.output_tokens);
    assert_eq!(read, ("PLUM-é", "hm", "refund", "{\"sum\":5}", 7, 3), "{id}");
}

#[tokio::test]
async fn each_api_gets_its_own_request_and_is_read_whole() {
    for Wire { id, paths, key, places, whole, .. } in wires() {
        let server = Server::start(move |_| ok(&whole)).await;
        let target = Target::model(&server, id, &format!("apiKey: test-key, max_tokens: 99, {TOOLS}"));
        let image = Media { mime_type: "image/png".into(), data: b"png".into() };
        let messages =
            [Message::new(Speaker::System, "Be brief."), Message { media: vec![image], ..Message::user(AWKWARD) }];
        let schema = OutputSchema { name: "verdict", schema: json!({ "type": "object" }) };
        let request = Request {
            messages: &messages,
            schema: Some(&schema),
            traceparent: Some("00-1-2-01"),
            ..Request::default()
        };
        assert_whole(id, &target.send(request).await.unwrap());

        let seen = server.last();
        assert_eq!((&*seen.uri, seen.header(key.0), seen.header("traceparent")), (paths[0], key.1, "00-1-2-01"));
        let expected = [&*json!(AWKWARD).to_string(), "Be brief.", "cG5n", "object", "99", "refund"];
        for (place, expected) in places.into_iter().zip(expected) {
            assert!(
                seen.json().pointer(place).is_some_and(|value| value.to_string().contains(expected)),
                "{id} {place}: {}",
                seen.body
            );
        }
        assert_eq!(target.permits()[0].most.output_tokens, 99);
        assert!(!target.observe("x").await.request.contains("test-key"));
    }
}

#[tokio::test]
async fn each_apis_stream_is_joined_and_a_broken_one_keeps_its_fragment() {
    for Wire { id, paths, kind, events, opening, stream_error, .. } in wires() {
        let opened = events[..opening].concat();
        let bodies = [events.concat(), [opened.clone(), stream_error].concat(), opened];
        let server = Server::start(move |seen| trickle(kind, &bodies[seen.number])).await;
        let target = Target::model(&server, id, "stream: true, maxRetries: 0");
        assert_whole(id, &target.ask("hi").await.unwrap());
        assert_eq!(server.last().uri, paths[1]);
        assert_eq!(target.fails("hi", "overloaded").await, "PLUM-é", "{id}");
        assert_eq!(target.fails("hi", "ended before").await, "PLUM-é", "{id}");
    }
}

#[tokio::test]
async fn each_apis_filter_is_a_reply_and_a_foreign_body_is_an_error() {
    for Wire { id, filtered, .. } in wires() {
        let has_filter = filtered.is_some();
        let server =
            Server::start(move |seen| if seen.number == 0 { ok(r#"{"status":"fine"}"#) } else { ok(json!(filtered)) })
                .await;
        let target = Target::model(&server, id, "");
        target.fails("hi", "not in this API's format").await;
        if has_filter {
            assert_ne!(target.ask("hi").await.unwrap().filter, "", "{id}");
        }
    }
}

#[tokio::test]
async fn scripted_results_go_back_to_each_api_and_each_round_takes_a_permit() {
    for Wire { id, whole, result, .. } in wires() {
        let server = Server::start(move |_| ok(&whole)).await;
        let target = Target::model(&server, id, &format!("{TOOLS}, toolResults: {{ refund: sent }}, maxToolRounds: 2"));
        let reply = target.ask("hi").await.unwrap();
        assert_eq!(server.seen()[1].json().pointer(result), Some(&json!("sent")), "{id}");
        assert_eq!(reply.tool_calls.iter().map(|call| &*call.result).collect::<Vec<_>>(), ["sent", "sent", ""]);
        assert_eq!((target.permits().len(), reply.usage.unwrap().input_tokens), (3, 21));
    }
}

#[tokio::test]
async fn azure_deployments_and_aws_keys_shape_the_request() {
    let server = Server::start(|seen| if seen.number == 0 { completion("hi") } else { ok(bedrock().whole) }).await;
    Target::model(&server, "azure:chat:mine", "apiVersion: '2024-10-21'").text("hi").await;
    assert_eq!(server.last().uri, "/openai/deployments/mine/chat/completions?api-version=2024-10-21");
    Target::model(&server, "bedrock:m", "region: eu-west-1, accessKeyId: AKIDTEST, secretAccessKey: test-secret")
        .text("hi")
        .await;
    assert!(
        server
            .last()
            .header("authorization")
            .contains("/eu-west-1/bedrock/aws4_request, SignedHeaders=host;x-amz-date, ")
    );
}
