//! `bench`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use recgraph::bench::{KernelWork, Length, ModelWork, Timing, count_model, time_model};
use recgraph::data::{SplitOptions, generate, limits};
use recgraph::gpu::{Gpu, GpuOptions, Profile};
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
    /// End each epoch after this many steps
    #[arg(long, value_name = "N")]
    steps: Option<NonZeroUsize>,
    /// Run nothing, and count the work that a recent NVIDIA GPU would get
    #[arg(long, conflicts_with_all = ["steps", "GpuOptions"])]
    counts: bool,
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
        let gpu = (!self.counts).then(|| Gpu::open(&self.gpu)).transpose()?;
        let (profile, start) = (gpu.as_ref().map_or(Profile::NVIDIA, |gpu| gpu.profile), Instant::now());
        let usual = if profile.software { [2000, 1500, 20_000] } else { [70_000, 25_000, 800_000] };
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
        let adapter = gpu.as_ref().map(|gpu| &gpu.info);
        if self.json {
            let mut fields = json!(counts);
            (fields["load_s"], fields["adapter"]) = (json!(load_s), json!(adapter));
            output::event("data", &fields)?;
        } else {
            let adapter = adapter.map_or("counts for a recent NVIDIA GPU".into(), ToString::to_string);
            output::line(format!("{adapter}\n{}; loaded in {load_s:.2} s", describe(&counts)))?;
        }

        let epochs = config.settings.get("epochs").map_or(USUAL_EPOCHS, |epochs| epochs.number() as usize);
        let length = Length { epochs, most_steps: self.steps.map_or(usize::MAX, usize::from) };
        for model in config.model.as_deref().map_or(USUAL_MODELS.to_vec(), |model| vec![model]) {
            let plan = Config { model: Some(model.into()), ..config.clone() }.plan(&data)?;
            let learner = plan.learner().ok_or_else(|| Error::setting("bench times learned models, and not paths"))?;
            let work = match &gpu {
                Some(gpu) => time_model(gpu, learner, &data, &split, length)?,
                None => count_model(profile, learner, &data, &split)?,
            };
            if self.json { output::event("bench", &work) } else { print(&work) }?;
        }
        Ok(())
    }
}

fn print(ModelWork { model, kernels, steps, device_mib, by_kernel, timing }: &ModelWork) -> Result<()> {
    output::line(format!("\n{model} ({kernels}): {steps} steps in an epoch, {device_mib} MiB"))?;
    let mut head = vec!["kernel", "dispatches", "workgroups", "        MB", "    MFLOP", "longest loop"];
    if let Some(Timing { setup_s, epoch_s, idle_s, rank_s, test, .. }) = timing {
        let idle = idle_s.map_or_default(|idle_s| format!(" (nothing queued for {idle_s:.3} s)"));
        output::line(format!(
            "set-up {setup_s:.2} s, epoch {epoch_s:.3} s{idle}, ranking {:.1} ms, test recall@20 {:.4}",
            1e3 * rank_s,
            test.get("recall@20").unwrap_or(0.0)
        ))?;
        head.extend(["        µs", "     GB/s", "  GFLOP/s"]);
    }
    output::table(&head, by_kernel.iter().map(row))
}

fn row(KernelWork { kernel, dispatches, workgroups, bytes, flops, longest_loop, time }: &KernelWork) -> Vec<String> {
    let mut cells = vec![
        kernel.clone(),
        format!("{dispatches:10}"),
        format!("{workgroups:10}"),
        format!("{:10.1}", bytes / 1e6),
        format!("{:9.0}", flops / 1e6),
        format!("{longest_loop:12}"),
    ];
    if let Some(time) = time {
        cells.push(format!("{:10.0}", 1e6 * time.seconds));
        cells.extend([time.bytes_per_s, time.flops_per_s].map(|rate| format!("{:9.1}", rate / 1e9)));
    }
    cells
}
