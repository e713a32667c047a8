//! `train` and `update`.

use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Args;
use recgraph::Result;
use recgraph::data::{Added, DataOptions, Dataset, DateOrder};
use recgraph::gpu::{Gpu, GpuOptions};
use recgraph::report::TensorBoard;
use recgraph::run::{Control, Existing, Outcome, Spread, Trainer};
use recgraph::train::Config;

use super::options::{ConfigFlags, DATA_HELP, OutFlags, load};
use super::progress::{Display, print_outcome};
use super::{interrupts, output};

/// The flags of every command that trains runs.
#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct TrainFlags {
    #[arg(help = DATA_HELP)]
    data: PathBuf,
    #[command(flatten)]
    pub out: OutFlags,
    /// Train afresh with the validation pairs before testing [default: a brief refit, only with a split by moment]
    #[arg(long)]
    refit: bool,
    /// Test and serve the model that was fitted to the training pairs alone
    #[arg(long, conflicts_with = "refit")]
    no_refit: bool,
    /// Take at most this long in all, and use the time for the best learned model that fits
    #[arg(long, value_name = "N")]
    minutes: Option<f64>,
    /// Train this many seeds in turn, into FOLDER/seed-N, and report their mean and spread
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub seeds: Option<u32>,
    /// Write each loss and metric into this folder, for TensorBoard
    #[arg(long, value_name = "FOLDER")]
    tensorboard: Option<PathBuf>,
    #[command(flatten)]
    config: ConfigFlags,
    #[command(flatten)]
    gpu: GpuOptions,
}

/// The data and the adapter, for any number of runs.
pub struct Workshop<'a> {
    flags: &'a TrainFlags,
    data: Dataset,
    gpu: Option<Gpu>,
    /// How many runs share any budget of time.
    runs: usize,
    /// When the time for the next run began.
    started: Instant,
}

impl TrainFlags {
    /// The config file's keys, overridden by the flags.
    pub fn table(&self) -> Result<toml::Table> {
        let mut table = self.config.table()?;
        table.extend((self.refit || self.no_refit).then(|| ("refit".into(), self.refit.into())));
        table.extend(self.minutes.map(|minutes| ("minutes".into(), minutes.into())));
        Ok(table)
    }

    /// Reads the data and opens the adapter that `config` needs. `first` is the folder of the first of `runs`.
    pub fn open(&self, config: &mut Config, first: &Path, runs: usize) -> Result<Workshop<'_>> {
        let started = Instant::now();
        interrupts::catch();
        if self.out.existing() == Existing::Resume {
            *config = config.clone().resuming(first)?;
        }
        let (data, gpu) = rayon::join(|| load(&self.data, &config.data), || config.open_gpu(&self.gpu));
        Ok(Workshop { flags: self, data: data?, gpu: gpu?, runs, started })
    }
}

/// The folder of one of several seeds.
pub fn seed_folder(parent: &Path, seed: u64) -> PathBuf {
    parent.join(format!("seed-{seed}"))
}

impl Workshop<'_> {
    /// Trains one run into `folder`.
    pub fn train(&mut self, config: &Config, folder: &Path) -> Result<Outcome> {
        let TrainFlags { out, tensorboard, .. } = self.flags;
        let within = folder.strip_prefix(&out.out).unwrap_or(Path::new(""));
        let mut board = tensorboard.as_ref().map(|parent| TensorBoard::new(parent.join(within)));
        let config = Config { minutes: config.minutes.map(|minutes| minutes / self.runs as f64), ..config.clone() };
        let trainer = Trainer::new(&self.data, config.plan(&self.data)?).save_to(folder, out.existing());
        let mut display = Display::new(out.json);
        let mut shown = Ok(());
        let run = trainer.started_at(self.started).run(self.gpu.as_ref(), |event| {
            // If the output fails, training goes on and the run is saved; the failure is reported afterwards.
            let now = display.show(event).and(board.as_mut().map_or(Ok(()), |board| board.add(event)));
            shown = std::mem::replace(&mut shown, Ok(())).and(now);
            if interrupts::is_raised() { Control::Abort } else { Control::Continue }
        })?;
        drop(display);
        self.started = Instant::now();
        output::note(format!("saved in {}; see {}", folder.display(), folder.join("report.html").display()));
        shown.map(|()| run.summary.outcome)
    }
}

#[derive(Args)]
pub struct Train {
    #[command(flatten)]
    flags: TrainFlags,
}

impl Train {
    pub fn run(self) -> Result<()> {
        let mut config = Config::from_table(self.flags.table()?)?;
        let OutFlags { out, json, .. } = &self.flags.out;
        let folder = |seed| if self.flags.seeds.is_some() { seed_folder(out, seed) } else { out.clone() };
        let first = folder(config.seed);
        let seeds = self.flags.seeds.unwrap_or(1) as usize;
        let mut workshop = self.flags.open(&mut config, &first, seeds)?;
        let mut tests = Vec::new();
        for seed in (config.seed..).take(seeds) {
            let outcome = workshop.train(&Config { seed, ..config.clone() }, &folder(seed))?;
            print_outcome(&outcome, *json)?;
            tests.push(outcome.test);
        }
        if self.flags.seeds.is_none() {
            return Ok(());
        }
        let spread = Spread::of(&tests);
        if *json {
            return output::event("summary", &spread);
        }
        let rows = spread.mean.0.iter().zip(&spread.std.0);
        let rows = rows.map(|((name, mean), (_, std))| vec![name.clone(), format!("{mean:.4} ± {std:.4}")]);
        output::line("")?;
        output::table(&["", &format!("test, mean ± standard deviation of {} seeds", spread.seeds)], rows)
    }
}

#[derive(Args)]
pub struct Update {
    /// A run's folder
    run: PathBuf,
    /// More interactions, with the columns of the first: a file, a folder of parts, or - for standard input
    data: PathBuf,
    /// An item table with new or changed items
    #[arg(long, value_name = "FILE")]
    items: Option<PathBuf>,
    /// The encoding of these files, if it is not that of the first
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// How to read a date such as 01/02/2024, if the first files did not show it
    #[arg(long)]
    date_order: Option<DateOrder>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Update {
    pub fn run(self) -> Result<()> {
        let options = DataOptions { encoding: self.encoding, date_order: self.date_order, ..DataOptions::default() };
        let updated =
            recgraph::job::update(&self.run, self.data.as_path(), self.items.as_deref().map(Into::into), &options)?;
        updated.notes.iter().for_each(output::message);
        if self.json {
            return output::event("update", &updated.added);
        }
        let Added { pairs, users, items, evidence, cancelled, facts } = updated.added;
        let others = [(evidence, "other events"), (facts, "facts"), (cancelled, "returns of earlier purchases")];
        let others: String =
            others.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!(", {count} {what}")).collect();
        output::line(format!("added {pairs} pairs, {users} users, {items} items{others}"))
    }
}
