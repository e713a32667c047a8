//! `train` and `evaluate`.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use clap::Args;
use recgraph::Result;
use recgraph::data::Counts;
use recgraph::gpu::{Gpu, GpuOptions};
use recgraph::run::{Control, Event, Outcome, Phase, Run, Spread, Trainer};
use recgraph::train::{Config, Epoch};

use super::options::{ConfigFlags, DATA_HELP, OutFlags, load};
use super::{catch_interrupts, interrupted, output};

#[derive(Args)]
pub struct Train {
    #[arg(help = DATA_HELP)]
    data: PathBuf,
    #[command(flatten)]
    out: OutFlags,
    /// Retrain on training and validation pairs, for the chosen number of epochs, before testing
    #[arg(long)]
    refit: bool,
    /// Serve the tested model, without retraining it on every pair
    #[arg(long, conflicts_with = "refit")]
    no_refit: bool,
    /// Train this many seeds in turn, into FOLDER/seed-N, and report their mean and spread
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    seeds: Option<u32>,
    #[command(flatten)]
    config: ConfigFlags,
    #[command(flatten)]
    gpu: GpuOptions,
}

impl Train {
    pub fn run(self) -> Result<()> {
        let mut config = self.config.config()?;
        config.refit = (self.refit || self.no_refit).then_some(self.refit).or(config.refit);
        let (data, gpu) = rayon::join(|| load(&self.data, &config.data), || Gpu::open(&self.gpu));
        let (data, gpu) = (data?, gpu?);
        catch_interrupts();
        let train = |config: &Config, folder: &Path| {
            let trainer = Trainer::new(&data, config.plan(&data)?).save_to(folder, self.out.existing());
            let mut display = Display { json: self.out.json, bar: output::bar() };
            let mut shown = Ok(());
            let run = trainer.run(&gpu, |event| {
                // If the output fails, training goes on and the run is saved; the failure is reported afterwards.
                shown = std::mem::replace(&mut shown, Ok(())).and(display.show(event));
                if interrupted() { Control::Abort } else { Control::Continue }
            })?;
            output::note(format!("saved in {}; see {}", folder.display(), folder.join("report.html").display()));
            shown.map(|()| run.summary.outcome.test)
        };

        let Some(seeds) = self.seeds else { return train(&config, &self.out.out).map(drop) };
        let runs = (config.seed..)
            .take(seeds as usize)
            .map(|seed| train(&Config { seed, ..config.clone() }, &self.out.out.join(format!("seed-{seed}"))));
        let spread = Spread::of(&runs.collect::<Result<Vec<_>>>()?);
        if self.out.json {
            return output::event("summary", &spread);
        }
        let rows = spread
            .mean
            .0
            .iter()
            .zip(&spread.std.0)
            .map(|((name, mean), (_, std))| vec![name.clone(), format!("{mean:.4} ± {std:.4}")]);
        output::table(&["", &format!("test, mean ± standard deviation of {seeds} seeds")], rows)
    }
}

/// Shows a training's events.
struct Display {
    json: bool,
    bar: indicatif::ProgressBar,
}

impl Display {
    fn show(&mut self, event: &Event) -> Result<()> {
        match event {
            &Event::Step { phase, epoch, epochs, step, steps } => {
                if step == 1 {
                    self.bar.set_prefix(format!("{} {epoch}/{epochs}", phase_name(phase)));
                    self.bar.set_length(steps as u64);
                }
                self.bar.set_position(step as u64);
            }
            Event::Note { message } => self.bar.suspend(|| output::note(message)),
            Event::Result(outcome) => {
                self.bar.finish_and_clear();
                print_outcome(outcome, self.json)?;
            }
            _ if self.json => self.bar.suspend(|| output::json(event))?,
            Event::Data(counts) => self.bar.suspend(|| output::note(describe(counts))),
            Event::Epoch(epoch) => self.epoch(Phase::Select, epoch),
            Event::Refit { phase, epoch } => self.epoch(*phase, epoch),
        }
        Ok(())
    }

    /// On a terminal, an epoch's figures go beside the bar; in a log, on a line of their own.
    fn epoch(&self, phase: Phase, Epoch { epoch, loss, train_s, validation, .. }: &Epoch) {
        let score = validation.as_ref().and_then(|metrics| metrics.0.first());
        let score = score.map_or(String::new(), |(name, value)| format!(", validation {name} {value:.4}"));
        let figures = format!("loss {loss:.4}{score}, {train_s:.2} s");
        if std::io::stderr().is_terminal() {
            self.bar.set_message(figures);
        } else {
            output::note(format!("{} {epoch}: {figures}", phase_name(phase)));
        }
    }
}

fn phase_name(phase: Phase) -> &'static str {
    match phase {
        Phase::Select => "epoch",
        Phase::Refit => "refit with validation pairs, epoch",
        Phase::Serve => "refit on all pairs, epoch",
    }
}

/// The data's size, in words.
pub fn describe(&Counts { users, items, train, validation, test, triples }: &Counts) -> String {
    format!(
        "{users} users, {items} items, {triples} triples; pairs: {train} train, {validation} validation, {test} test"
    )
}

fn print_outcome(outcome: &Outcome, json: bool) -> Result<()> {
    if json {
        return output::json(&Event::Result(outcome.clone()));
    }
    if outcome.test.0.is_empty() {
        return output::line(format!("best epoch {}; there are no test pairs", outcome.best_epoch));
    }
    let rows = outcome.test.0.iter().zip(&outcome.popularity.0);
    let rows = rows.map(|((name, ours), (_, base))| vec![name.clone(), format!("{ours:.4}"), format!("{base:.4}")]);
    output::table(&[&format!("best epoch {}", outcome.best_epoch), "test", "popularity"], rows)
}

#[derive(Args)]
pub struct Evaluate {
    /// A run's folder
    run: PathBuf,
    /// Rank afresh, and take the metrics at these list lengths
    #[arg(short = 'k', long, value_name = "K,…", value_delimiter = ',')]
    cutoffs: Option<Vec<usize>>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    gpu: GpuOptions,
}

impl Evaluate {
    pub fn run(self) -> Result<()> {
        let run = Run::open(&self.run)?;
        match &self.cutoffs {
            Some(cutoffs) => print_outcome(&run.evaluate(&Gpu::open(&self.gpu)?, cutoffs)?, self.json),
            None => print_outcome(&run.summary.outcome, self.json),
        }
    }
}
