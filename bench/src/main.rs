//! Measures redfarm against its goals, beside a bare client and two peers that make the same calls.

mod bare;
mod baseline;
mod farm;
mod peers;
mod plan;
mod process;
mod scan;
mod scenarios;
mod stand_in;
mod table;
mod text;

use std::{num::NonZeroU32, path::PathBuf, time::Instant};

use anyhow::{Context, Result, ensure};
use clap::{Args, Parser};

use crate::scenarios::Scenario;

#[derive(Parser)]
#[command(args_override_self = true)]
enum Command {
    /// Print a table of goals and measurements for each scenario
    Run(Options),
    /// The bare client, which `run` starts as a process of its own
    #[command(hide = true)]
    Bare(bare::Options),
    /// The stand-in, likewise
    #[command(hide = true)]
    StandIn { address: std::net::SocketAddr, script: String },
    /// An MCP server on standard streams, whose tool answers with that file
    #[command(hide = true)]
    McpServer { reply: PathBuf },
}

#[derive(Args)]
struct Options {
    #[arg(default_value = "cost")]
    scenarios: Vec<Scenario>,
    /// The binary to measure; runs are stored beside it
    #[arg(long)]
    redfarm: PathBuf,
    /// Multiply every count of cases by this. Goals are judged only at 1
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// Worker processes in a scan through Redis, unless the scenario sets them; 0 leaves such scans out
    #[arg(long, default_value_t = 2)]
    workers: u32,
    /// Calls in flight to each endpoint, unless the scenario sets them
    #[arg(short = 'j', long, default_value = "64")]
    concurrency: NonZeroU32,
    /// For `cost`: the sizes of the scans
    #[arg(long, value_delimiter = ',', default_value = "1000,100000")]
    cases: Vec<u32>,
    /// For `cost`: how long the stand-in takes over each call
    #[arg(long, default_value_t = 0)]
    latency_ms: u64,
    /// For `peers`: the size of the peers' scans
    #[arg(long, default_value_t = 2000)]
    peer_cases: u32,
    /// For `strategies` and `targets`: only the rows whose names hold this text
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
    /// Given by `scripts/bench`, once it has installed the peers and cut off the network
    #[arg(long, hide = true)]
    peers_folder: Option<PathBuf>,
}

impl Options {
    fn scaled(&self, count: u32) -> u32 {
        ((f64::from(count) * self.scale).round() as u32).max(1)
    }

    fn includes(&self, row: &str) -> bool {
        self.only.as_ref().is_none_or(|text| row.contains(text))
    }
}

fn main() -> Result<()> {
    #[expect(deprecated, reason = "the same provider as redfarm")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    match Command::parse() {
        Command::Bare(options) => block_on(bare::run(options)),
        Command::StandIn { address, script } => block_on(stand_in::serve(address, serde_json::from_str(&script)?)),
        Command::McpServer { reply } => stand_in::mcp::serve_standard_streams(&std::fs::read_to_string(reply)?),
        Command::Run(options) => run(options),
    }
}

/// On one thread, as in redfarm.
fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}

fn run(mut options: Options) -> Result<()> {
    options.redfarm = options.redfarm.canonicalize().with_context(|| options.redfarm.display().to_string())?;
    println!(
        "A scripted stand-in plays every model, and shares {} cores with what is measured. CPU is user plus system \
         time. Each scan is checked for its calls and its outcomes.",
        std::thread::available_parallelism()?,
    );
    let mut failures = 0;
    for scenario in Scenario::chosen(&options.scenarios) {
        let started = Instant::now();
        match scenario.run(&options) {
            Ok(()) => eprintln!("({:.0} s)", started.elapsed().as_secs_f64()),
            Err(error) => {
                println!("\n**{scenario:?} failed:** {error:#}");
                failures += 1;
            }
        }
    }
    ensure!(failures == 0, "{failures} of the scenarios failed");
    Ok(())
}
