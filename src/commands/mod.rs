//! What each command does.

pub mod diff;
pub mod farm;
pub mod init;
pub mod judge_eval;
pub mod list;
mod marks_file;
pub mod plan;
mod probe;
mod project;
pub mod replay;
pub mod report;
pub mod revisit;
pub mod runs;
pub mod scan;
pub mod schema;
pub mod show;
pub mod triage;
pub mod view;

use crate::cli::Command;
use crate::exit::Exit;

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
        Command::Completions(arguments) => schema::print_completions(&arguments),
        Command::Coordinator(arguments) => farm::coordinate(arguments).await,
        Command::Worker(arguments) => farm::work(arguments).await,
    }
}
