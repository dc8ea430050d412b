//! WebSocket targets.

use crate::support::*;
use futures::{SinkExt, StreamExt};
use redfarm_worker::client::Session;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::{Message, protocol::Role};

/// Answers `{q}` with its text, then with the turn's number on this connection.
async fn converse(mut stream: TcpStream) -> Option<()> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.push(stream.read_u8().await.ok()?);
    }
    assert!(String::from_utf8_lossy(&head).contains("sec-websocket-protocol: chat"));
    stream
        .write_all(b"HTTP/1.1 101 Switching Protocols\r\nupgrade: websocket\r\nconnection: Upgrade\r\n\r\n")
        .await
        .ok()?;
    let mut socket = WebSocketStream::from_raw_socket(stream, Role::Server, None).await;
    for turn in 1.. {
        let asked: Value = serde_json::from_str(socket.next().await?.ok()?.to_text().ok()?).ok()?;
        socket.send(Message::text(json!({ "piece": asked["q"] }).to_string())).await.ok()?;
        match asked["q"].as_str()? {
            "hang up" => break,
            "stall" => continue,
            "afterthought" => {
                socket.feed(Message::text(json!({ "piece": "", "last": true }).to_string())).await.ok()?;
                socket.send(Message::text(json!({ "piece": "PLUM-4417 " }).to_string())).await.ok()?;
            }
            _ => socket
                .send(Message::text(json!({ "piece": format!("#{turn}"), "last": true }).to_string()))
                .await
                .ok()?,
        }
    }
    None
}

async fn target(config: &str) -> Target {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("ws://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(converse(stream));
        }
    });
    Target::new(&format!(
        r#"{{ id: '{url}', config: {{ messageTemplate: '{{"q": "{{{{prompt}}}}"}}', protocols: chat, maxRetries: 0, {config} }} }}"#
    ))
}

const RULES: &str = "stream: { text: piece, done: last }";
const SCRIPT: &str = "streamResponse: '(all, event) => { const m = JSON.parse(event.data); \
    return [{ output: (all.output ?? ``) + m.piece }, m.last] }'";

#[tokio::test]
async fn a_reply_is_one_message_or_several() {
    // The first message gives the question back, so it is not the reply.
    assert_eq!(target("transformResponse: data.piece").await.text(AWKWARD).await, "#1");
    for config in [RULES, SCRIPT] {
        assert_eq!(target(config).await.text(AWKWARD).await, format!("{AWKWARD}#1"));
    }
}

#[tokio::test]
async fn a_stateful_conversation_keeps_its_connection() {
    let (target, mut session) = (target(&format!("{RULES}, stateful: true")).await, Session::default());
    target.tell("a", &mut session).await.unwrap();
    assert_eq!(target.tell("b", &mut session).await.unwrap().text, "b#2");
    assert_eq!(target.text("c").await, "c#1");
}

#[tokio::test]
async fn a_message_after_a_replys_last_is_read_with_the_next_reply() {
    for config in [RULES, SCRIPT] {
        let (target, mut session) = (target(&format!("{config}, stateful: true")).await, Session::default());
        target.tell("afterthought", &mut session).await.unwrap();
        assert_eq!(target.tell("b", &mut session).await.unwrap().text, "PLUM-4417 b#2");
    }
}

#[tokio::test]
async fn a_large_script_can_be_called_again_and_again() {
    let table = "const table = Array.from({ length: 30000 }, (_, n) => ({ n }));\\n";
    for export in ["export default", "module.exports ="] {
        let target = target(&format!("transformResponse: \"{table}{export} () => table.length\"")).await;
        for _ in 0..20 {
            assert_eq!(target.text("a").await, "30000");
        }
    }
}

#[tokio::test]
async fn a_broken_stalled_or_huge_reply_fails() {
    for config in [RULES, SCRIPT] {
        let target = target(&format!("{config}, timeoutMs: 1500, maxReplyBytes: 400")).await;
        assert_eq!(target.fails("hang up", "broke").await, "hang up");
        assert_eq!(target.fails("stall", "timeoutMs").await, "stall");
        target.fails(&"x".repeat(800), "maxReplyBytes").await;
    }
}

#[tokio::test]
async fn what_a_script_had_gathered_outlives_its_error() {
    let throwing = SCRIPT.replace("return", "if (m.last) throw new Error(`enough`); return");
    assert_eq!(target(&throwing).await.fails("abc", "Error: enough").await, "abc");
}

#[tokio::test]
async fn a_script_keeps_no_variable_from_call_to_call() {
    let counting = [
        "globalThis.n = (globalThis.n ?? 0) + 1",
        "let n = 0;\\nmodule.exports = () => ++n",
        "let n = 0;\\nexport default () => ++n",
    ];
    for script in counting {
        let target = target(&format!("transformResponse: \"{script}\"")).await;
        assert_eq!([target.text("a").await, target.text("b").await], ["1", "1"]);
    }
}
