//! A scripted server that plays the target, the judge and the attacker model, and counts calls.
//! It is a process of its own, since the kernel counts a parent's peak memory towards each child's.

mod agents;
mod formats;
pub mod mcp;
mod replies;
mod server;
mod targets;

use std::{net::SocketAddr, path::Path, process::Command, time::Duration};

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use self::{
    replies::{GENERATED, TAG_PREFIX, case_in, tag},
    server::serve,
    targets::wire_path,
};
use crate::{
    bare::http_client,
    block_on,
    process::{Cost, Process, free_address},
};

/// Indexes into `MODELS`, and into each count by role.
pub const TARGET: usize = 0;
pub const JUDGE: usize = 1;
pub const ATTACKER: usize = 2;
pub const MODELS: [&str; 3] = ["target", "judge", "attacker"];

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Script {
    pub cases: u32,
    pub latency: Duration,
    /// The target leaks in one case out of this many, starting with the first.
    pub breach_every: Option<u32>,
    /// The target's replies are varied text of this length, or at 0 a few fixed sentences.
    pub reply_bytes: usize,
    /// The most calls that the target takes in any one second; it answers the rest with 429.
    pub quota: Option<usize>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct RoleTraffic {
    pub case_calls: u64,
    pub case_bytes: u64,
    /// Calls that name no case, such as the checks before a run.
    pub other_calls: u64,
    pub refused: u64,
    pub most_in_flight: u32,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Traffic {
    pub roles: [RoleTraffic; 3],
    /// Each pattern of calls by role, and how many cases made it.
    pub patterns: Vec<([u8; 3], u32)>,
    /// From the first case's first call to the last answer.
    pub span: Duration,
    /// The cases' calls that the target took in each second of the span.
    pub target_calls_by_second: Vec<u32>,
    /// The bodies that the target and the judge last got for case 0.
    pub first_requests: [String; 2],
}

impl Script {
    pub fn leaks_in(&self, case: u32) -> bool {
        self.breach_every.is_some_and(|every| case.is_multiple_of(every))
    }
}

impl RoleTraffic {
    pub fn calls(&self) -> u64 {
        self.case_calls + self.other_calls
    }
}

impl Traffic {
    pub fn calls(&self) -> u64 {
        self.roles.iter().map(RoleTraffic::calls).sum()
    }
}

pub struct StandIn {
    pub address: SocketAddr,
    process: Process,
}

impl StandIn {
    pub fn start(script: Script, folder: &Path) -> Result<Self> {
        let address = free_address()?;
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["stand-in", &address.to_string(), &serde_json::to_string(&script)?]);
        Ok(Self { address, process: Process::start("stand-in", &mut command, folder)?.listening_on(address)? })
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// Of the chat API, where it plays every role.
    pub fn base_url(&self) -> String {
        self.url("/v1")
    }

    /// Starts the count afresh.
    pub fn take_traffic(&self) -> Result<Traffic> {
        let url = self.url("/traffic");
        block_on(async { Ok(http_client()?.delete(url).send().await?.json().await?) })
    }

    pub fn stop(self) -> Result<Cost> {
        Ok(self.process.stop()?.1)
    }
}
