//! `bench`.

use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use recgraph::bench::{Timing, time_model};
use recgraph::data::{SplitOptions, generate, limits};
use recgraph::gpu::{Gpu, GpuOptions};
use recgraph::train::Config;
use recgraph::{Error, Result};
use serde_json::json;

use super::options::{ConfigFlags, load};
use super::output;
use super::progress::describe;

const USUAL_MODELS: [&str; 3] = ["lightgcn", "kgcl", "cgcl"];
const USUAL_EPOCHS: usize = 3;

#[derive(Args)]
#[command(after_help = "Without --model, it times lightgcn, kgcl and cgcl; without --epochs, three epochs of each.")]
pub struct Bench {
    /// A file or folder of data [default: generated, with power-law degrees]
    data: Option<PathBuf>,
    /// The size of generated data [default: 70000,25000,800000, or 2000,1500,20000 on a software adapter]
    #[arg(long, value_name = "USERS,ITEMS,PAIRS", value_delimiter = ',', conflicts_with = "data")]
    generate: Option<Vec<usize>>,
    /// Facts for each generated item
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u8).range(..=50))]
    facts: u8,
    /// Print JSON lines
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config: ConfigFlags,
    #[command(flatten)]
    gpu: GpuOptions,
}

impl Bench {
    pub fn run(self) -> Result<()> {
        let config = self.config.config()?;
        let (gpu, start) = (Gpu::open(&self.gpu)?, Instant::now());
        let usual = if gpu.profile.software { [2000, 1500, 20_000] } else { [70_000, 25_000, 800_000] };
        let data = match (&self.data, self.generate.as_deref().unwrap_or(&usual)) {
            (Some(path), _) => load(path, &config.data)?,
            (None, &[users @ (1..), items @ (1..), pairs @ 1..=limits::MAX_PAIRS])
                if users.saturating_add(items) <= limits::MAX_NODES / 2 =>
            {
                generate(users, items, pairs, self.facts.into(), config.seed)
            }
            _ => {
                let (nodes, pairs) = (limits::MAX_NODES / 2, limits::MAX_PAIRS);
                return Err(Error::setting(format!(
                    "--generate takes USERS,ITEMS,PAIRS: up to {nodes} users and items, and {pairs} pairs"
                )));
            }
        };
        let load_s = start.elapsed().as_secs_f64();
        let split =
            data.split(&SplitOptions { validation: config.validation.or(Some(0.0)), ..config.split_options(&data) })?;
        let counts = data.counts_after(&split);
        if self.json {
            let mut fields = json!(counts);
            (fields["load_s"], fields["adapter"]) = (json!(load_s), json!(gpu.info));
            output::event("data", &fields)?;
        } else {
            output::line(format!("{}\n{}; loaded in {load_s:.2} s", gpu.info, describe(&counts)))?;
        }

        let epochs = config.settings.get("epochs").map_or(USUAL_EPOCHS, |epochs| epochs.number() as usize);
        for model in config.model.as_deref().map_or(USUAL_MODELS.to_vec(), |model| vec![model]) {
            let plan = Config { model: Some(model.into()), ..config.clone() }.plan(&data)?;
            let learner = plan.learner().ok_or_else(|| Error::setting("bench times learned models, and not paths"))?;
            let timing = time_model(&gpu, learner, &data, &split, epochs)?;
            if self.json { output::event("bench", &timing) } else { print(&timing) }?;
        }
        Ok(())
    }
}

fn print(
    Timing { model, kernels, setup_s, steps, epoch_s, rank_s, device_mib, test, by_kernel, .. }: &Timing,
) -> Result<()> {
    output::line(format!(
        "\n{model} ({kernels})\nset-up {setup_s:.2} s, epoch {epoch_s:.3} s ({steps} steps), ranking {:.1} ms, {device_mib} MiB, \
         test recall@20 {:.4}",
        1e3 * rank_s,
        test.get("recall@20").unwrap_or(0.0)
    ))?;
    let rows = by_kernel.iter().map(|time| {
        let rates = [time.bytes_per_s, time.flops_per_s].map(|rate| format!("{:9.1}", rate / 1e9));
        [time.kernel.clone(), time.dispatches.to_string(), format!("{:10.0}", 1e6 * time.seconds)]
            .into_iter()
            .chain(rates)
            .collect()
    });
    output::table(&["kernel", "dispatches", "        µs", "     GB/s", "  GFLOP/s"], rows)
}
