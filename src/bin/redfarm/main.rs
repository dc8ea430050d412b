//! The `redfarm` command: parses arguments, calls the library, and prints.

// First, so that its macros hold in every other module.
#[macro_use]
mod print;

mod cli;
mod commands;
mod connect;
mod exit;
mod follow;
mod listen;
mod monitor;
mod output;
mod tls;

use clap::Parser;
use cli::Cli;
use exit::Exit;
use redfarm_common::telemetry;
use std::io;

/// Enough for the highest `-j` at each of a case's endpoints.
const MOST_OPEN_FILES: u64 = 1 << 19;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Exit {
    let cli = Cli::parse();
    redfarm::environment::prepare_tls();
    // Each call in flight holds a socket. If the limit cannot rise, a call that finds none free fails and says so.
    rlimit::increase_nofile_limit(MOST_OPEN_FILES).ok();
    let runtime = runtime().expect("the runtime starts");
    let exit = runtime.block_on(async {
        let telemetry = telemetry::start(cli.command.service_name(), cli.json_logs);
        let exit = cli::perform(cli.command).await.inspect_err(print::error).unwrap_or(Exit::BadInput);
        telemetry.flush().await;
        exit
    });
    runtime.shutdown_background();
    exit
}

/// One thread: handing tasks between cores costs more than a case does. More cores take more workers.
fn runtime() -> io::Result<tokio::runtime::Runtime> {
    // A few replies are seen through to their next call, which takes about five polls each, before more are taken.
    // Their state then stays in the processor's cache.
    tokio::runtime::Builder::new_current_thread().max_io_events_per_tick(64).event_interval(509).enable_all().build()
}
