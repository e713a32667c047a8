//! `tune`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use recgraph::gpu::{Gpu, GpuOptions};
use recgraph::tune::{BEST_CONFIG, Search, Space, Trial, TuneEvent};
use recgraph::{Error, Result};

use super::options::{ConfigFlags, DATA_HELP, OutFlags, load};
use super::{catch_interrupts, interrupted, output};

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
    ]
}

impl Tune {
    pub fn run(self) -> Result<()> {
        let config = self.config.config()?;
        let time = self.minutes.map(|minutes| Duration::try_from_secs_f64(60.0 * minutes)).transpose();
        let time = time.map_err(|_| Error::setting("--minutes must be a positive number"))?;
        let trials =
            self.trials.map_or(if time.is_some() { usize::MAX } else { USUAL_TRIALS }, |trials| trials as usize);
        let data = load(&self.data, &config.data)?;
        let plan = config.plan(&data)?;
        let space =
            self.space.as_deref().map_or_else(|| Ok(Space::around(&plan, &self.config.flags_alone()?)), Space::read)?;
        let gpu = Gpu::open(&self.gpu)?;
        data.notes.iter().for_each(|note| output::note(note.spell(recgraph::Spelling::Flags)));
        output::note(format!("tuning {} on {}", plan.model.name, gpu.info));

        catch_interrupts();
        let bar = output::bar();
        bar.set_length(plan.settings.whole("epochs") as u64);
        let search = Search { data: &data, plan, space, trials, time };
        let trials = search.run(&gpu, &self.out.out, self.out.existing(), |event| {
            match event {
                TuneEvent::Step { trial, epoch } => {
                    bar.set_prefix(format!("trial {trial}, epoch {epoch}"));
                    bar.set_position(epoch as u64);
                }
                TuneEvent::Trial(trial) if self.out.json => drop(bar.suspend(|| output::event("trial", trial))),
                TuneEvent::Trial(trial) => bar.suspend(|| output::note(format!("trial {}", cells(trial).join("  ")))),
            }
            if interrupted() { Err(Error::Interrupted) } else { Ok(()) }
        })?;
        bar.finish_and_clear();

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
