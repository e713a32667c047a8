//! Arguments and printing. Nothing outside this module prints.

mod bench;
mod devices;
mod inspect;
mod options;
mod output;
mod query;
mod train;
mod tune;

use std::io::ErrorKind;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::{CommandFactory, Parser, Subcommand};
use recgraph::{Error, Result, Spelling};

/// Trains graph recommenders on any GPU, and answers in your own ids.
#[derive(Parser)]
#[command(version, after_help = "Try it:\n  recgraph train example --out run\n  recgraph recommend run --all -k 3")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Train, choose the best epoch, test, and save a run
    Train(train::Train),
    /// Print a saved run's metrics
    Evaluate(train::Evaluate),
    /// Show what was read, how it was understood, and what was left out
    Inspect(inspect::Inspect),
    /// List the best items for users, or for a history
    Recommend(query::Recommend),
    /// List the items most like one
    Similar(query::Similar),
    /// Show what a user's score for an item is made of
    Explain(query::Explain),
    /// Write vectors and ids for NumPy, faiss or a vector store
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

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// From now on, Ctrl-C only raises [`interrupted`]; a second one exits at once, which is safe but prints nothing.
fn catch_interrupts() {
    // Without a handler, Ctrl-C still ends the process safely.
    let _ = ctrlc::set_handler(|| {
        if INTERRUPTED.swap(true, Ordering::Relaxed) {
            std::process::exit(130);
        }
    });
}

fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Train(command) => command.run(),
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
            output::note("interrupted; to continue, repeat the command with --resume");
            ExitCode::from(130)
        }
        Err(error) => {
            output::note(format!("error: {}", error.message().spell(Spelling::Flags)));
            ExitCode::FAILURE
        }
    }
}
