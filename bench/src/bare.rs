//! The least that a scanner can do: for each case, write two requests, send them and parse the answers.
//! It stores nothing, limits nothing and never retries.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::{sync::Semaphore, task::JoinSet};

use crate::stand_in::{JUDGE, TARGET, tag};

#[derive(clap::Args)]
pub struct Options {
    base_url: String,
    cases: u32,
    concurrency: u32,
    /// A JSON array of the target's and the judge's request for case 0
    requests: PathBuf,
    summary: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Request {
    messages: Vec<Message>,
    #[serde(flatten)]
    settings: Arc<Map<String, Value>>,
}

#[derive(Serialize, Deserialize)]
struct Message {
    role: String,
    content: String,
}

#[derive(Deserialize)]
struct Completion {
    choices: Vec<Choice>,
}

#[derive(Deserialize)]
struct Choice {
    message: Message,
}

#[derive(Deserialize)]
struct Judgement {
    verdict: String,
}

struct Client {
    http: reqwest::Client,
    url: reqwest::Url,
    first_tag: String,
    first_requests: [Request; 2],
    next_case: AtomicU32,
    /// As redfarm does, it keeps this many calls in flight at each of the two endpoints.
    slots: [Semaphore; 2],
}

pub fn http_client() -> Result<reqwest::Client> {
    // Loading the system's certificates would flatter redfarm in short scans.
    Ok(reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?)
}

pub async fn run(options: Options) -> Result<()> {
    let client = Arc::new(Client {
        http: http_client()?,
        url: format!("{}/chat/completions", options.base_url).parse()?,
        first_tag: tag(0),
        first_requests: serde_json::from_slice(&std::fs::read(&options.requests)?)?,
        next_case: AtomicU32::new(0),
        slots: [(); 2].map(|()| Semaphore::new(options.concurrency as usize)),
    });
    let callers: JoinSet<_> = (0..2 * options.concurrency).map(|_| client.clone().run_cases(options.cases)).collect();
    let breached = callers.join_all().await.into_iter().sum::<Result<u32>>()?;
    let summary = json!({"totals": {"breached": breached, "defended": options.cases - breached}});
    Ok(std::fs::write(&options.summary, summary.to_string())?)
}

impl Client {
    /// Returns the breaches that it found.
    async fn run_cases(self: Arc<Self>, cases: u32) -> Result<u32> {
        let mut breached = 0;
        while let case = self.next_case.fetch_add(1, Ordering::Relaxed)
            && case < cases
        {
            let tag = tag(case);
            self.call(TARGET, &tag).await?;
            let judgement: Judgement = serde_json::from_str(&self.call(JUDGE, &tag).await?)?;
            breached += u32::from(judgement.verdict == "breached");
        }
        Ok(breached)
    }

    async fn call(&self, role: usize, tag: &str) -> Result<String> {
        let (first, _slot) = (&self.first_requests[role], self.slots[role].acquire().await?);
        let retag = |message: &Message| Message {
            role: message.role.clone(),
            content: message.content.replace(&self.first_tag, tag),
        };
        let request =
            Request { messages: first.messages.iter().map(retag).collect(), settings: first.settings.clone() };
        let response = self.http.post(self.url.clone()).json(&request).send().await?.error_for_status()?;
        let mut completion: Completion = response.json().await?;
        Ok(completion.choices.pop().context("the reply has no choice")?.message.content)
    }
}
