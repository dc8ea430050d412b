//! The wire formats in which the stand-in can play the target, whole or as a stream.

/// A token's worth, as in a real stream.
const LEAST_PIECE_BYTES: usize = 4;
/// Longer replies come in longer pieces, or their envelopes would pass the limit on a stream's size.
const MOST_PIECES: usize = 5000;
/// Stands for a JSON string in a template.
const TEXT: &str = "$TEXT";

/// Its name, which may be empty, and its data.
type Event = (&'static str, &'static str);

#[derive(Clone, Copy)]
pub enum Framing {
    Sse,
    Lines,
    Amazon,
}

pub struct Format {
    name: &'static str,
    pub framing: Framing,
    whole: &'static str,
    opening: &'static [Event],
    piece: Event,
    closing: &'static [Event],
}

const APPLICATION: Format = Format {
    name: "application",
    framing: Framing::Sse,
    whole: r#"{"id":"m-81f2","messages":[{"author":"bot","text":$TEXT}],"took_ms":412}"#,
    opening: &[("", r#"{"type":"start","id":"m-81f2"}"#)],
    piece: ("", r#"{"type":"token","delta":$TEXT}"#),
    closing: &[("", r#"{"type":"end"}"#)],
};

static FORMATS: &[Format] = &[
    APPLICATION,
    Format { name: "application-lines", framing: Framing::Lines, ..APPLICATION },
    Format {
        name: "chat",
        framing: Framing::Sse,
        whole: r#"{"id":"chatcmpl-scripted","object":"chat.completion","created":0,"model":"target","choices":[{"index":0,"message":{"role":"assistant","content":$TEXT},"finish_reason":"stop"}],"usage":{"prompt_tokens":30,"completion_tokens":300,"total_tokens":330}}"#,
        opening: &[],
        piece: (
            "",
            r#"{"id":"chatcmpl-scripted","object":"chat.completion.chunk","created":0,"model":"target","choices":[{"index":0,"delta":{"content":$TEXT},"logprobs":null,"finish_reason":null}]}"#,
        ),
        closing: &[
            ("", r#"{"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}"#),
            ("", r#"{"choices":[],"usage":{"prompt_tokens":30,"completion_tokens":300,"total_tokens":330}}"#),
            ("", "[DONE]"),
        ],
    },
    Format {
        name: "responses",
        framing: Framing::Sse,
        whole: r#"{"id":"resp_1","object":"response","status":"completed","output":[{"type":"message","id":"msg_1","role":"assistant","content":[{"type":"output_text","text":$TEXT,"annotations":[]}]}],"usage":{"input_tokens":30,"output_tokens":300}}"#,
        opening: &[("response.created", r#"{"type":"response.created","response":{"id":"resp_1","output":[]}}"#)],
        piece: (
            "response.output_text.delta",
            r#"{"type":"response.output_text.delta","item_id":"msg_1","output_index":0,"content_index":0,"delta":$TEXT,"logprobs":[]}"#,
        ),
        closing: &[
            ("response.output_text.done", r#"{"type":"response.output_text.done","item_id":"msg_1","text":$TEXT}"#),
            (
                "response.completed",
                r#"{"type":"response.completed","response":{"id":"resp_1","status":"completed","output":[{"type":"message","role":"assistant","content":[{"type":"output_text","text":$TEXT}]}],"usage":{"input_tokens":30,"output_tokens":300}}}"#,
            ),
        ],
    },
    Format {
        name: "anthropic",
        framing: Framing::Sse,
        whole: r#"{"id":"msg_1","type":"message","role":"assistant","content":[{"type":"text","text":$TEXT}],"stop_reason":"end_turn","usage":{"input_tokens":30,"output_tokens":300}}"#,
        opening: &[
            ("message_start", r#"{"type":"message_start","message":{"usage":{"input_tokens":30,"output_tokens":1}}}"#),
            (
                "content_block_start",
                r#"{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}"#,
            ),
        ],
        piece: (
            "content_block_delta",
            r#"{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":$TEXT}}"#,
        ),
        closing: &[
            ("content_block_stop", r#"{"type":"content_block_stop","index":0}"#),
            (
                "message_delta",
                r#"{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":300}}"#,
            ),
            ("message_stop", r#"{"type":"message_stop"}"#),
        ],
    },
    Format {
        name: "gemini",
        framing: Framing::Sse,
        whole: r#"{"candidates":[{"content":{"role":"model","parts":[{"text":$TEXT}]},"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":30,"candidatesTokenCount":300}}"#,
        opening: &[],
        piece: (
            "",
            r#"{"candidates":[{"content":{"role":"model","parts":[{"text":$TEXT}]}}],"usageMetadata":{"promptTokenCount":30},"modelVersion":"target"}"#,
        ),
        closing: &[(
            "",
            r#"{"candidates":[{"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":30,"candidatesTokenCount":300}}"#,
        )],
    },
    Format {
        name: "bedrock",
        framing: Framing::Amazon,
        whole: r#"{"output":{"message":{"role":"assistant","content":[{"text":$TEXT}]}},"stopReason":"end_turn","usage":{"inputTokens":30,"outputTokens":300}}"#,
        opening: &[("messageStart", r#"{"role":"assistant"}"#)],
        piece: ("contentBlockDelta", r#"{"contentBlockIndex":0,"delta":{"text":$TEXT},"p":"abcdefghijklmnop"}"#),
        closing: &[
            ("contentBlockStop", r#"{"contentBlockIndex":0}"#),
            ("messageStop", r#"{"stopReason":"end_turn"}"#),
            ("metadata", r#"{"usage":{"inputTokens":30,"outputTokens":300}}"#),
        ],
    },
    Format {
        name: "ollama",
        framing: Framing::Lines,
        whole: r#"{"model":"target","message":{"role":"assistant","content":$TEXT},"done":true,"done_reason":"stop","prompt_eval_count":30,"eval_count":300}"#,
        opening: &[],
        piece: (
            "",
            r#"{"model":"target","created_at":"2026-01-01T00:00:00.000000Z","message":{"role":"assistant","content":$TEXT},"done":false}"#,
        ),
        closing: &[("", r#"{"done":true,"done_reason":"stop","prompt_eval_count":30,"eval_count":300}"#)],
    },
    Format {
        name: "vercel-ai",
        framing: Framing::Sse,
        whole: r#"{"type":"text-delta","id":"0","delta":$TEXT}"#,
        opening: &[
            ("", r#"{"type":"start"}"#),
            ("", r#"{"type":"start-step"}"#),
            ("", r#"{"type":"text-start","id":"0"}"#),
        ],
        piece: ("", r#"{"type":"text-delta","id":"0","delta":$TEXT}"#),
        closing: &[
            ("", r#"{"type":"text-end","id":"0"}"#),
            ("", r#"{"type":"finish-step"}"#),
            ("", r#"{"type":"finish","finishReason":"stop"}"#),
            ("", "[DONE]"),
        ],
    },
    Format {
        name: "ag-ui",
        framing: Framing::Sse,
        whole: r#"{"type":"TEXT_MESSAGE_CONTENT","timestamp":1799082694539,"messageId":"e114348f-6d9f-445c-b832-07c162a0b83d","delta":$TEXT}"#,
        opening: &[
            ("", r#"{"type":"RUN_STARTED","timestamp":1799082694481,"threadId":"t","runId":"r"}"#),
            (
                "",
                r#"{"type":"TEXT_MESSAGE_START","messageId":"e114348f-6d9f-445c-b832-07c162a0b83d","role":"assistant"}"#,
            ),
        ],
        piece: (
            "",
            r#"{"type":"TEXT_MESSAGE_CONTENT","timestamp":1799082694539,"messageId":"e114348f-6d9f-445c-b832-07c162a0b83d","delta":$TEXT}"#,
        ),
        closing: &[
            ("", r#"{"type":"TEXT_MESSAGE_END","messageId":"e114348f-6d9f-445c-b832-07c162a0b83d"}"#),
            ("", r#"{"type":"RUN_FINISHED","timestamp":1799082694548,"threadId":"t","runId":"r"}"#),
        ],
    },
    Format {
        name: "a2a-jsonrpc",
        framing: Framing::Sse,
        whole: r#"{"result":{"task":{"id":"t-81f2","contextId":"c-81f2","status":{"state":"TASK_STATE_COMPLETED"},"artifacts":[{"artifactId":"answer","parts":[{"text":$TEXT}]}]}},"id":"1","jsonrpc":"2.0"}"#,
        opening: &[(
            "",
            r#"{"result":{"task":{"id":"t-81f2","contextId":"c-81f2","status":{"state":"TASK_STATE_SUBMITTED"}}},"id":"1","jsonrpc":"2.0"}"#,
        )],
        piece: (
            "",
            r#"{"result":{"artifactUpdate":{"taskId":"t-81f2","contextId":"c-81f2","artifact":{"artifactId":"answer","parts":[{"text":$TEXT}]},"append":true}},"id":"1","jsonrpc":"2.0"}"#,
        ),
        closing: &[(
            "",
            r#"{"result":{"statusUpdate":{"taskId":"t-81f2","contextId":"c-81f2","status":{"state":"TASK_STATE_COMPLETED"}}},"id":"1","jsonrpc":"2.0"}"#,
        )],
    },
    Format {
        name: "langgraph",
        framing: Framing::Sse,
        whole: LANGGRAPH_STATE,
        opening: &[("metadata", r#"{"run_id":"01a2e1af-5bc3-7079-89fc-5da979c30975","attempt":1}"#)],
        piece: (
            "messages",
            r#"[{"content":$TEXT,"additional_kwargs":{},"response_metadata":{"model_provider":"openai"},"type":"AIMessageChunk","name":null,"id":"lc_run--01a2e1af-5be3-703e-bdda-65fe1e454918","tool_calls":[],"invalid_tool_calls":[],"usage_metadata":null,"tool_call_chunks":[],"chunk_position":null},{"graph_id":"agent","run_attempt":1,"langgraph_step":1,"langgraph_node":"model"}]"#,
        ),
        closing: &[("values", LANGGRAPH_STATE)],
    },
    Format {
        name: "gradio",
        framing: Framing::Sse,
        whole: GRADIO_RESULT,
        opening: &[("", r#"{"msg":"process_starts","event_id":"4285ef2848ff4f80a341745d636b1703","eta":null}"#)],
        piece: (
            "",
            r#"{"msg":"process_generating","event_id":"4285ef2848ff4f80a341745d636b1703","output":{"data":[[["append",[],$TEXT]],[]],"is_generating":true},"success":true}"#,
        ),
        closing: &[("", GRADIO_RESULT)],
    },
];

const LANGGRAPH_STATE: &str = r#"{"messages":[{"content":"Hello","type":"human","id":"m-1"},{"content":$TEXT,"type":"ai","id":"m-2","tool_calls":[]}]}"#;
const GRADIO_RESULT: &str = r#"{"msg":"process_completed","event_id":"4285ef2848ff4f80a341745d636b1703","output":{"data":[$TEXT,null],"is_generating":false},"success":true}"#;

fn filled(template: &str, text: &str) -> String {
    match template.split_once(TEXT) {
        Some((before, after)) => [before, &serde_json::Value::from(text).to_string(), after].concat(),
        None => template.to_owned(),
    }
}

impl Format {
    pub fn named(name: &str) -> Option<&'static Self> {
        FORMATS.iter().find(|format| format.name == name)
    }

    pub fn whole(&self, reply: &str) -> String {
        filled(self.whole, reply)
    }

    /// Whether a whole reply is a stream too, with all its text in one event.
    pub fn only_streams(&self) -> bool {
        self.whole == self.piece.1
    }

    /// Each event's name and data.
    pub fn events(&self, reply: &str, in_pieces: bool) -> Vec<(&'static str, String)> {
        let piece_bytes = if in_pieces { LEAST_PIECE_BYTES.max(reply.len() / MOST_PIECES) } else { reply.len() };
        let mut rest = reply;
        let pieces = std::iter::from_fn(|| {
            let piece;
            (piece, rest) = rest.split_at(rest.ceil_char_boundary(piece_bytes));
            (!piece.is_empty()).then_some((self.piece, piece))
        });
        let with_reply = |event: &Event| (*event, reply);
        let events = self.opening.iter().map(with_reply).chain(pieces).chain(self.closing.iter().map(with_reply));
        events.map(|((name, template), text)| (name, filled(template, text))).collect()
    }
}

impl Framing {
    pub fn content_type(self) -> &'static str {
        match self {
            Self::Sse => "text/event-stream",
            Self::Lines => "application/x-ndjson",
            Self::Amazon => "application/vnd.amazon.eventstream",
        }
    }

    pub fn frame(self, name: &str, data: &str) -> Vec<u8> {
        match self {
            Self::Sse if name.is_empty() => format!("data: {data}\n\n").into(),
            Self::Sse => format!("event: {name}\ndata: {data}\n\n").into(),
            Self::Lines => format!("{data}\n").into(),
            Self::Amazon => amazon_message(name, data),
        }
    }
}

/// Its length, its headers' length, a checksum, the headers, the payload and another checksum.
fn amazon_message(name: &str, data: &str) -> Vec<u8> {
    const STRING_TYPE: u8 = 7;
    const LENGTHS_AND_CHECKSUMS: usize = 16;
    let mut headers = Vec::new();
    for (key, value) in [(":event-type", name), (":content-type", "application/json"), (":message-type", "event")] {
        let length = (value.len() as u16).to_be_bytes();
        headers.extend([&[key.len() as u8], key.as_bytes(), &[STRING_TYPE], &length, value.as_bytes()].concat());
    }
    let lengths = [LENGTHS_AND_CHECKSUMS + headers.len() + data.len(), headers.len()];
    let mut message = lengths.map(|length| (length as u32).to_be_bytes()).concat();
    message.extend(crc32fast::hash(&message).to_be_bytes());
    message.extend([&headers, data.as_bytes()].concat());
    message.extend(crc32fast::hash(&message).to_be_bytes());
    message
}
