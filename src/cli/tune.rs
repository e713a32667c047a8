//! `tune`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use recgraph::gpu::GpuOptions;
use recgraph::job::{BEST_CONFIG, Search, Space, Trial, TuneEvent};
use recgraph::run::{Control, Existing};
use recgraph::{Error, Result};

use super::options::{ConfigFlags, DATA_HELP, OutFlags, load};
use super::progress::Display;
use super::{interrupts, output};

const USUAL_TRIALS: usize = 20;

#[derive(Args)]
pub struct Tune {
    #[arg(help = DATA_HELP)]
    data: PathBuf,
    #[command(flatten)]
    out: OutFlags,
    /// The most trials [default: 20, or no limit with --minutes]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    trials: Option<u32>,
    /// Stop after this long
    #[arg(long)]
    minutes: Option<f64>,
    /// What to search, as TOML: `dim = [64, 128]`, `lr = { min = 0.001, max = 0.03, log = true }`
    #[arg(long, value_name = "FILE")]
    space: Option<PathBuf>,
    #[command(flatten)]
    config: ConfigFlags,
    #[command(flatten)]
    gpu: GpuOptions,
}

fn cells(trial: &Trial) -> Vec<String> {
    let ending = serde_json::json!(trial.ending).as_str().unwrap_or_default().replace('_', " ");
    let settings: Vec<_> = trial.settings.iter().map(|(key, value)| format!("{key}={value}")).collect();
    vec![
        trial.trial.to_string(),
        format!("{:.4}", trial.score),
        trial.best_epoch.to_string(),
        ending,
        settings.join(" "),
        trial.error.clone().unwrap_or_default(),
    ]
}

impl Tune {
    pub fn run(self) -> Result<()> {
        let mut config = self.config.config()?;
        let time = self.minutes.map(|minutes| Duration::try_from_secs_f64(60.0 * minutes)).transpose();
        let time = time.map_err(|_| Error::setting("--minutes must be a positive number"))?;
        let trials =
            self.trials.map_or(if time.is_some() { usize::MAX } else { USUAL_TRIALS }, |trials| trials as usize);
        interrupts::catch();
        if self.out.existing() == Existing::Resume {
            config = config.resuming(&self.out.out)?;
        }
        let data = load(&self.data, &config.data)?;
        let space = self.space.as_deref().map(Space::read).transpose()?;
        let search =
            Search { data: &data, plan: config.plan(&data)?, space, fixed: self.config.flags_alone()?, trials, time };
        let gpu = config.open_gpu(&self.gpu)?;

        let mut display = Display::new(false);
        let trials = search.run(gpu.as_ref(), &self.out.out, self.out.existing(), |event| {
            // If the output fails, the search goes on and is saved; printing its result then reports the failure.
            match event {
                TuneEvent::Training(event) => drop(display.show(event)),
                TuneEvent::Trial(trial) if self.out.json => drop(display.above(|| output::event("trial", trial))),
                TuneEvent::Trial(trial) => display.above(|| output::note(format!("trial {}", cells(trial).join("  ")))),
            }
            if interrupts::is_raised() { Control::Abort } else { Control::Continue }
        })?;
        drop(display);

        let best = self.out.out.join(BEST_CONFIG);
        if self.out.json {
            output::event("result", &serde_json::json!({ "best": trials[0], "config": best.to_string_lossy() }))?;
        } else {
            let score = format!("validation recall@{}", config.cutoffs[0]);
            output::table(&["trial", &score, "epoch", "ending", "settings"], trials.iter().map(cells))?;
        }
        output::note(format!(
            "train the best with: recgraph train {} --config {} --out RUN",
            self.data.display(),
            best.display()
        ));
        Ok(())
    }
}
