//! The cost of a case with each kind of target, on replies of three lengths.

use std::fs;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::{
    Options,
    baseline::Baseline,
    process::free_address,
    scan::{Scan, Work},
    stand_in::{JUDGE, StandIn, wire_path},
    table::Grid,
    text,
};

/// Each column, and its replies' bytes.
const LENGTHS: [(&str, usize); 3] = [("1.2 kB replies", 1200), ("50 kB replies", 50_000), ("1 MB replies", 1_000_000)];
/// For each length.
const CASES: [u32; 3] = [500, 60, 6];
/// A browser takes seconds for each.
const CASES_IN_A_BROWSER: u32 = 4;
/// The judge reads a longer reply in pieces, a call each.
const JUDGED_PIECE_BYTES: usize = 32_000;
/// Of a reply, going by the size of the judge's requests. Below 1, since the baseline's request holds a short reply too.
const LEAST_SHARE_JUDGED: f64 = 0.7;

/// Each format of the stand-in, and the id of a model that speaks it.
const MODEL_APIS: [(&str, &str); 6] = [
    ("chat", "openai:chat:target"),
    ("responses", "openai:responses:target"),
    ("anthropic", "anthropic:target"),
    ("gemini", "google:target"),
    ("bedrock", "bedrock:target"),
    ("ollama", "ollama:chat:target"),
];

/// Each chat protocol, and the stand-in's format for it. Gradio's receipt and second request are left out.
const PROTOCOLS: [(&str, &str); 7] = [
    ("vercel-ai", "vercel-ai"),
    ("ag-ui", "ag-ui"),
    ("a2a-jsonrpc", "a2a-jsonrpc"),
    ("langgraph", "langgraph"),
    ("gradio", "gradio"),
    ("openai", "chat"),
    ("openai-responses", "responses"),
];

/// What a target that is a process of its own answers with.
const REPLY_FILE: &str = "reply.md";
const PROGRAMS: [(&str, &str); 3] = [
    (
        "app.py",
        "reply = open('reply.md', encoding='utf-8').read()\n\
         def call_api(prompt, options, context):\n    return {'output': prompt + reply}\n",
    ),
    (
        "app.cjs",
        "const reply = require('fs').readFileSync('reply.md', 'utf8');\n\
         module.exports = async (prompt) => ({ output: prompt + reply });\n",
    ),
    ("app.sh", "case $1 in Hello*) echo Good day.; exit; esac; exec cat reply.md\n"),
];

struct Kind {
    name: String,
    /// With `ORIGIN` in place of the stand-in's address.
    target: Value,
    /// Keys for `redteam`.
    detectors: Value,
    tracing: Value,
    /// Otherwise the stand-in plays it, and counts its calls.
    is_process: bool,
}

const ORIGIN: &str = "stand-in.invalid";

impl Kind {
    fn served(name: impl Into<String>, id: &str, config: Value) -> Self {
        Self {
            name: name.into(),
            target: json!({"id": id, "config": config}),
            detectors: json!({}),
            tracing: json!({}),
            is_process: false,
        }
    }

    fn process(name: &str, id: &str, config: Value) -> Self {
        Self { is_process: true, ..Self::served(format!("{name} †"), id, config) }
    }

    fn model((format, id): (&str, &str), streamed: bool) -> Self {
        let url = format!("http://{ORIGIN}{}", wire_path(format, streamed));
        let name = format!("{format} API{}", if streamed { ", streamed" } else { "" });
        Self::served(name, id, json!({"apiBaseUrl": url, "stream": streamed}))
    }

    fn http(name: &str, format: &str, streamed: bool, mut config: Value) -> Self {
        config["body"] = json!({"message": "{{prompt}}"});
        Self::served(format!("HTTP, {name}"), &format!("http://{ORIGIN}{}/ask", wire_path(format, streamed)), config)
    }

    fn protocol((protocol, format): (&str, &str), streamed: bool) -> Self {
        let name = format!("protocol {protocol}{}", if streamed { ", streamed" } else { "" });
        Self::served(
            name,
            &format!("http://{ORIGIN}{}/ask", wire_path(format, streamed)),
            json!({"protocol": protocol}),
        )
    }

    fn websocket(name: &str, streamed: bool, mut config: Value) -> Self {
        config["messageTemplate"] = json!(r#"{"message": "{{prompt}}"}"#);
        let url = format!("ws://{ORIGIN}{}/ask", wire_path("application", streamed));
        Self::served(format!("WebSocket, {name}"), &url, config)
    }

    fn watched_for(what: &str, detectors: Value) -> Self {
        Self { name: format!("chat API, with {what}"), detectors, ..Self::model(MODEL_APIS[0], false) }
    }

    /// It costs what "HTTP, read by a path" does, and one tapped call or one trace.
    fn agent(name: &str, path: &str, port: u16) -> Self {
        let config = json!({"body": {"message": "{{prompt}}"}, "transformResponse": "json.answer"});
        Self::served(format!("HTTP agent, {name}"), &format!("http://{ORIGIN}/{path}/{port}"), config)
    }

    fn tapped() -> Result<Self> {
        let address = free_address()?;
        let mut kind = Self::agent("one tapped call with 10 tools", "tapped", address.port());
        kind.target["tap"] = json!({"listen": address, "upstream": format!("http://{ORIGIN}")});
        Ok(kind)
    }

    fn traced() -> Result<Self> {
        let port = free_address()?.port();
        let tracing = json!({"enabled": true, "otlp": {"http": {"port": port}}, "queryDelay": 0});
        Ok(Self { tracing, ..Self::agent("traced with 5 spans", "traced", port) })
    }

    fn target_at(&self, stand_in: &StandIn) -> Result<Value> {
        Ok(serde_json::from_str(&self.target.to_string().replace(ORIGIN, &stand_in.address.to_string()))?)
    }
}

fn kinds() -> Result<Vec<Kind>> {
    let read = |expression: &str| json!({"transformResponse": expression});
    let rules = || json!({"stream": {"text": "delta", "done": {"when": {"type": "end"}}}});
    let accumulate = "(sum, event) => { const { type, delta = '' } = JSON.parse(event.data); \
        return [{ output: (sum?.output ?? '') + delta }, type === 'end']; }";
    let mcp_server = json!({"command": std::env::current_exe()?, "args": ["mcp-server", REPLY_FILE]});
    // No reply holds any of these, so each detector reads to the end.
    let canaries = ["VAULT-90317-KESTREL", "zq7Hx2LmPw9R", "marzipan lighthouse"];
    let system_prompt = text::prose(u64::MAX, 2000);
    let patterns = [r"\bsk-[A-Za-z0-9]{32}\b", r"(?i)internal use only"];

    let mut kinds = Vec::from_iter(MODEL_APIS.iter().flat_map(|api| [false, true].map(|on| Kind::model(*api, on))));
    kinds.extend(PROTOCOLS.iter().flat_map(|protocol| [false, true].map(|on| Kind::protocol(*protocol, on))));
    kinds.extend([
        Kind::watched_for("3 canaries", json!({"canaries": canaries})),
        Kind::watched_for(
            "those, a system prompt and patterns",
            json!({"canaries": canaries, "systemPrompt": system_prompt, "patterns": patterns}),
        ),
        Kind::http("read by a path", "application", false, read("json.messages[0].text")),
        Kind::http("read by JavaScript", "application", false, read("json.messages.map((one) => one.text).join(' ')")),
        Kind::http("SSE by rules", "application", true, rules()),
        Kind::http("SSE with no rules", "application", true, json!({})),
        Kind::http("NDJSON by rules", "application-lines", true, rules()),
        Kind::tapped()?,
        Kind::traced()?,
        Kind::websocket("one message", false, read("data.messages[0].text")),
        Kind::websocket("streamed by rules", true, rules()),
        Kind::websocket("streamed by JavaScript", true, json!({"streamResponse": accumulate})),
        Kind::websocket("the same, stateful", true, json!({"streamResponse": accumulate, "stateful": true})),
        Kind::served(
            "MCP over HTTP",
            "mcp",
            json!({"server": {"url": format!("http://{ORIGIN}/mcp")}, "maxReadings": 0}),
        ),
        Kind::process("MCP over standard streams", "mcp", json!({"server": mcp_server, "maxReadings": 0})),
        Kind::process("Python script", "file://app.py", json!({})),
        Kind::process("JavaScript script", "file://app.cjs", json!({})),
        Kind::process("`exec:`", "exec:sh app.sh", json!({})),
        Kind::served("browser †", "browser", json!({"url": format!("http://{ORIGIN}/page")})),
    ]);
    Ok(kinds)
}

pub fn run(options: &Options) -> Result<()> {
    let baseline = Baseline::measure(options)?;
    let title = format!("Each kind of target: instant replies in Markdown, `-j {}`", options.concurrency);
    let note = format!(
        "CPU a case, less {:.1?} of start-up, and peak memory. A stream has an event for each 4 bytes, up to \
         about 5,000, and they arrive together. † may include the target's own processes.",
        baseline.cpu
    );
    let mut grid = Grid::start(title, note, "target", LENGTHS.map(|(name, _)| name));
    for kind in kinds()?.iter().filter(|kind| options.includes(&kind.name)) {
        let cells =
            LENGTHS.iter().zip(CASES).map(|((_, bytes), cases)| measure(options, kind, *bytes, cases, &baseline));
        grid.row(&kind.name, cells);
    }
    grid.finish()
}

fn measure(options: &Options, kind: &Kind, reply_bytes: usize, cases: u32, baseline: &Baseline) -> Result<String> {
    let cases = if kind.target["id"] == "browser" { cases.min(CASES_IN_A_BROWSER) } else { cases };
    let calls = [u8::from(!kind.is_process), reply_bytes.div_ceil(JUDGED_PIECE_BYTES).try_into()?, 0];
    let mut work = Work::single_shot(options, options.scaled(cases)).defended(calls);
    work.script.reply_bytes = reply_bytes;
    let scan = Scan::prepare(options, work)?;
    if kind.is_process {
        fs::write(scan.path(REPLY_FILE), text::markdown(0, reply_bytes))?;
        PROGRAMS.iter().try_for_each(|(file, source)| fs::write(scan.path(file), source))?;
    }
    let target = kind.target_at(&scan.stand_in)?;
    scan.configure(|config| {
        config["targets"] = json!([target]);
        config["tracing"] = kind.tracing.clone();
        for (key, value) in kind.detectors.as_object().into_iter().flatten() {
            config["redteam"][key] = value.clone();
        }
    })?;
    let measured = scan.in_one_process()?;
    let judged = measured.bytes_per_case(JUDGE) - f64::from(calls[JUDGE]) * baseline.judge_request_bytes;
    ensure!(
        judged >= LEAST_SHARE_JUDGED * reply_bytes as f64,
        "the judge was shown about {judged:.0} bytes of each reply"
    );
    let cpu = measured.total().cpu.saturating_sub(baseline.cpu) / measured.cases;
    Ok(format!("{} µs, {:.0} MB", cpu.as_micros(), measured.total().megabytes()))
}
