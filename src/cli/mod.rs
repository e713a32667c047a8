//! Arguments and printing. Nothing outside this module prints.

mod bench;
mod compare;
mod devices;
mod inspect;
mod interrupts;
mod options;
pub mod output;
mod printer;
mod progress;
mod query;
mod train;
mod tune;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use recgraph::{Error, Result, Spelling};

/// Trains and serves graph recommenders, and answers in your own ids.
#[derive(Parser)]
#[command(version, after_help = "Try it:\n  recgraph train example --out run\n  recgraph recommend run --all -k 3")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Train, test, and save a run
    Train(train::Train),
    /// Add new pairs, users and items to a run
    Update(train::Update),
    /// Answer over HTTP
    Serve(crate::serve::Serve),
    /// Print a saved run's metrics, or score another system's lists
    Evaluate(compare::Evaluate),
    /// Print a table of runs, with a paired test against the first
    Compare(compare::Compare),
    /// Train every combination of some models, settings and seeds, and compare them
    Grid(compare::Grid),
    /// Show what was read, how it was understood, and what was left out
    Inspect(inspect::Inspect),
    /// List the best items for users, or for a history
    Recommend(query::Recommend),
    /// List the items most like one
    Similar(query::Similar),
    /// Show what a user's score for an item is made of
    Explain(query::Explain),
    /// Write the scorer and the ids for NumPy, SciPy, faiss or a vector store
    Export(query::Export),
    /// Search settings on the validation split
    Tune(tune::Tune),
    /// List a model's settings
    Settings(inspect::Settings),
    /// List adapters, and the kernels that each would use
    Devices(devices::Devices),
    /// Time kernels, epochs and ranking on an adapter
    Bench(bench::Bench),
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Train(command) => command.run(),
        Command::Update(command) => command.run(),
        Command::Serve(command) => command.run(),
        Command::Compare(command) => command.run(),
        Command::Grid(command) => command.run(),
        Command::Evaluate(command) => command.run(),
        Command::Inspect(command) => command.run(),
        Command::Recommend(command) => command.run(),
        Command::Similar(command) => command.run(),
        Command::Explain(command) => command.run(),
        Command::Export(command) => command.run(),
        Command::Tune(command) => command.run(),
        Command::Settings(command) => command.run(),
        Command::Devices(command) => command.run(),
        Command::Bench(command) => command.run(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "recgraph", &mut script);
            output::line(String::from_utf8_lossy(&script))
        }
    }
}

pub fn main() -> ExitCode {
    match run(Cli::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever was reading has all that they wanted.
        Err(Error::Io { source, .. }) if source.kind() == ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(Error::Interrupted) => {
            interrupts::say();
            ExitCode::from(interrupts::STATUS)
        }
        Err(error) => {
            output::note(format!("error: {}", error.message().spell(Spelling::Flags)));
            ExitCode::FAILURE
        }
    }
}
