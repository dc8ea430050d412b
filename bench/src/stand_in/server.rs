//! The stand-in's process: it answers, keeps its quota, and counts.

use std::{
    collections::{BTreeMap, VecDeque},
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use axum::{
    Json,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::{delete, post},
    serve::ListenerExt,
};
use serde::Deserialize;
use serde_json::{json, value::RawValue};
use tokio::net::TcpSocket;

use super::{
    MODELS, Script, TARGET, Traffic,
    replies::{Call, case_in},
    targets,
};

/// A connection that finds the queue full waits a second before it tries again.
const BACKLOG: u32 = 65_535;

#[derive(Default)]
struct Counts {
    traffic: Traffic,
    calls: u64,
    calls_by_case: Vec<[u8; 3]>,
    in_flight: [u32; 3],
    first_case_call: Option<Instant>,
    /// When the target took each call of the last second.
    taken: VecDeque<Instant>,
}

pub struct Server {
    script: Script,
    counts: Mutex<Counts>,
}

pub async fn serve(address: SocketAddr, script: Script) -> Result<()> {
    let server = Arc::new(Server { script, counts: Mutex::new(Counts::new(&script)) });
    let socket = TcpSocket::new_v4()?;
    socket.bind(address)?;
    let listener = socket.listen(BACKLOG)?.tap_io(|connection| {
        connection.set_nodelay(true).ok();
    });
    let routes = targets::routes()?.route("/v1/chat/completions", post(answer)).route("/traffic", delete(take_traffic));
    Ok(axum::serve(listener, routes.with_state(server)).await?)
}

async fn take_traffic(State(server): State<Arc<Server>>) -> Json<Traffic> {
    let counts = std::mem::replace(&mut *server.counts.lock().unwrap(), Counts::new(&server.script));
    let mut patterns = BTreeMap::new();
    counts.calls_by_case.into_iter().for_each(|calls| *patterns.entry(calls).or_default() += 1);
    Json(Traffic { patterns: patterns.into_iter().collect(), ..counts.traffic })
}

async fn answer(State(server): State<Arc<Server>>, body: String) -> Response {
    server.answer(&body).await.unwrap_or_else(|error| (StatusCode::BAD_REQUEST, error.to_string()).into_response())
}

impl Server {
    /// A cipher can turn a tag into that of a case which the scan does not have.
    fn case_of(&self, body: &str) -> Option<u32> {
        case_in(body).filter(|case| *case < self.script.cases)
    }

    /// At once, and with no quota.
    pub fn reply_as_target(&self, body: &str) -> Result<String> {
        let (case, mut counts) = (self.case_of(body), self.counts.lock().unwrap());
        let number = counts.begin(TARGET, case, body);
        counts.end(TARGET, case);
        Call { role: TARGET, case, number, body, response_format: None }.reply(&self.script)
    }

    async fn answer(&self, body: &str) -> Result<Response> {
        #[derive(Deserialize)]
        struct Request<'a> {
            model: &'a str,
            #[serde(borrow)]
            response_format: Option<&'a RawValue>,
        }
        let Request { model, response_format } = serde_json::from_str(body)?;
        let role = MODELS.iter().position(|known| *known == model).context("no such model")?;
        let case = self.case_of(body);
        if role == TARGET && self.script.quota.is_some_and(|quota| !self.counts.lock().unwrap().admits(quota)) {
            let error = json!({"error": {"message": "Too many requests", "code": "rate_limit_exceeded"}});
            return Ok((StatusCode::TOO_MANY_REQUESTS, Json(error)).into_response());
        }
        let number = self.counts.lock().unwrap().begin(role, case, body);
        let call = Call { role, case, number, body, response_format: response_format.map(RawValue::get) };
        let reply = call.reply(&self.script);
        if !self.script.latency.is_zero() {
            tokio::time::sleep(self.script.latency).await;
        }
        self.counts.lock().unwrap().end(role, case);
        Ok(([(header::CONTENT_TYPE, "application/json")], completion(model, body.len(), &reply?)?).into_response())
    }
}

/// Written as text, since the stand-in competes for a core with what it measures.
fn completion(model: &str, request_bytes: usize, reply: &str) -> Result<String> {
    let (read, written, content) = (request_bytes / 4, reply.len() / 4, serde_json::to_string(reply)?);
    Ok(format!(
        r#"{{"id":"chatcmpl-scripted","object":"chat.completion","created":0,"model":"{model}","choices":[{{"index":0,"message":{{"role":"assistant","content":{content}}},"finish_reason":"stop"}}],"usage":{{"prompt_tokens":{read},"completion_tokens":{written},"total_tokens":{}}}}}"#,
        read + written
    ))
}

impl Counts {
    fn new(script: &Script) -> Self {
        Self { calls_by_case: vec![[0; 3]; script.cases as usize], ..Self::default() }
    }

    fn admits(&mut self, quota: usize) -> bool {
        while self.taken.pop_front_if(|taken| taken.elapsed() >= Duration::from_secs(1)).is_some() {}
        let admitted = self.taken.len() < quota;
        if admitted {
            self.taken.push_back(Instant::now());
        } else {
            self.traffic.roles[TARGET].refused += 1;
        }
        admitted
    }

    /// Returns the call's number.
    fn begin(&mut self, role: usize, case: Option<u32>, body: &str) -> u64 {
        let counted = &mut self.traffic.roles[role];
        if let Some(case) = case {
            let calls = &mut self.calls_by_case[case as usize][role];
            *calls = calls.saturating_add(1);
            counted.case_calls += 1;
            counted.case_bytes += body.len() as u64;
            let second = self.first_case_call.get_or_insert_with(Instant::now).elapsed().as_secs() as usize;
            self.traffic.target_calls_by_second.resize(second + 1, 0);
            self.traffic.target_calls_by_second[second] += u32::from(role == TARGET);
            if let Some(first) = self.traffic.first_requests.get_mut(role)
                && case == 0
            {
                *first = body.to_owned();
            }
        } else {
            counted.other_calls += 1;
        }
        self.in_flight[role] += 1;
        counted.most_in_flight = counted.most_in_flight.max(self.in_flight[role]);
        self.calls += 1;
        self.calls
    }

    fn end(&mut self, role: usize, case: Option<u32>) {
        self.in_flight[role] -= 1;
        if let Some(first) = case.and(self.first_case_call) {
            self.traffic.span = first.elapsed();
        }
    }
}
