//! The commands. Each one's arguments stand beside its code, in `commands/`.

use crate::commands::{
    agents, diff, farm, init, judge_eval, list, plan, replay, report, revisit, runs, scan, schema, show, triage, view,
};
use crate::connect::Address;
use crate::exit::Exit;
use clap::{CommandFactory, Parser, Subcommand};

/// Tests your LLM application for weaknesses before it ships. Use it only on systems that you may test.
#[derive(Parser)]
#[command(version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Write logs as JSON lines
    #[arg(long, global = true, env = "REDFARM_JSON_LOGS")]
    pub json_logs: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Scan a built-in, scripted practice application; needs no key, model or server
    Demo(scan::Demo),
    /// Write a first config; asks a few questions on a terminal
    Init(init::Arguments),
    /// Validate a config, make one call to each model and target, and try the judge on a few hard cases
    Check(scan::Input),
    /// Show the expanded plan and its budget; makes no call
    Plan(plan::Arguments),
    /// Write the cases, to review or to run later with `run --cases`
    Generate(scan::Generate),
    /// Scan the config's targets
    Run(scan::Run),
    /// Start a run on a farm and print its id
    Submit(scan::Submit),
    /// List the stored runs
    Runs(Address),
    /// Show how a run stands
    Status(runs::Which),
    /// Follow a run until it ends
    Watch(runs::Watch),
    /// Stop a run; `resume` goes on with it
    Cancel(runs::Which),
    /// Go on with a run that was stopped
    Resume(runs::Resume),
    /// Print a run's summary, and write its reports
    Report(report::Arguments),
    /// Print a case's conversation
    Show(show::Arguments),
    /// Compare the findings of two runs; exits 100 if any is new
    Diff(diff::Arguments),
    /// Mark a finding as a false positive, accepted or fixed
    Triage(triage::Arguments),
    /// Browse the runs in a web browser
    View(view::Arguments),
    /// Delete a run and free its space
    Delete(runs::Delete),
    /// Send a case's recorded turns again, or find their shortest version that still breaches
    Replay(replay::Replay),
    /// Replay every breach of a run, as it was and paraphrased
    Retest(replay::Retest),
    /// Grade a run's stored replies again, as a new run; calls no target
    Regrade(revisit::Regrade),
    /// Measure the judge against labelled replies
    JudgeEval(judge_eval::Arguments),
    /// List the catalogue
    List(list::Arguments),
    /// Print the config's JSON Schema, for editors
    Schema,
    /// Print a shell's completion script
    Completions(schema::Completions),
    /// Stand between an application and its model, so that scans can see and hold its tool calls
    Tap(agents::Tap),
    /// Receive an application's OpenTelemetry spans for a farm
    Receiver(agents::Receiver),
    /// Serve a farm's coordinator
    Coordinator(farm::Coordinator),
    /// Work for a farm
    Worker(farm::Worker),
}

impl Command {
    /// The name of this process in traces.
    pub fn service_name(&self) -> &'static str {
        match self {
            Self::Coordinator(_) => "redfarm-coordinator",
            Self::Worker(_) => "redfarm-worker",
            _ => "redfarm",
        }
    }
}

pub async fn perform(command: Command) -> anyhow::Result<Exit> {
    match command {
        Command::Demo(arguments) => scan::demo(arguments).await,
        Command::Init(arguments) => init::write(arguments).await,
        Command::Check(arguments) => scan::check(arguments).await,
        Command::Plan(arguments) => plan::print(&arguments),
        Command::Generate(arguments) => scan::generate(arguments).await,
        Command::Run(arguments) => scan::run(arguments).await,
        Command::Submit(arguments) => scan::submit(arguments).await,
        Command::Runs(address) => runs::list(&address).await,
        Command::Status(which) => runs::status(which).await,
        Command::Watch(arguments) => runs::watch(arguments).await,
        Command::Cancel(which) => runs::cancel(which).await,
        Command::Resume(arguments) => runs::resume(arguments).await,
        Command::Report(arguments) => report::write(arguments).await,
        Command::Show(arguments) => show::print(arguments).await,
        Command::Diff(arguments) => diff::print(arguments).await,
        Command::Triage(arguments) => triage::perform(arguments).await,
        Command::View(arguments) => view::serve(arguments).await,
        Command::Delete(arguments) => runs::delete(arguments).await,
        Command::Replay(arguments) => replay::replay(arguments).await,
        Command::Retest(arguments) => replay::retest(arguments).await,
        Command::Regrade(arguments) => revisit::regrade(arguments).await,
        Command::JudgeEval(arguments) => judge_eval::evaluate(arguments).await,
        Command::List(arguments) => list::print(&arguments),
        Command::Schema => schema::print(),
        Command::Completions(arguments) => schema::print_completions(&arguments, Cli::command()),
        Command::Tap(arguments) => agents::tap(arguments).await,
        Command::Receiver(arguments) => agents::receive(arguments).await,
        Command::Coordinator(arguments) => farm::coordinate(arguments).await,
        Command::Worker(arguments) => farm::work(arguments).await,
    }
}
