//! Trains the same model on every adapter, with its fast and its portable kernels, and compares the results.

use recgraph::gpu::{Gpu, GpuOptions, adapters};
use recgraph::run::{Control, Trainer};
use recgraph::train::Config;

fn main() -> recgraph::Result<()> {
    let data = recgraph::data::example();
    let plan =
        Config { validation: Some(0.0), refit: Some(false), ..Config::model("kgcl").set("epochs", 10) }.plan(&data)?;
    let mut first: Option<Vec<f32>> = None;
    for adapter in adapters() {
        for portable in [true, false] {
            let gpu = Gpu::on(&adapter, &GpuOptions { portable, ..GpuOptions::default() })?;
            let run = Trainer::new(&data, plan.clone()).run(&gpu, |_| Control::Continue)?;
            let reference = first.get_or_insert_with(|| run.item_vectors().to_vec());
            let gap = run.item_vectors().iter().zip(reference).map(|(a, b)| (a - *b).abs()).fold(0.0, f32::max);
            let recall = run.summary.outcome.test.get("recall@20").unwrap_or_default();
            println!("{}, {}: recall@20 {recall:.4}, within {gap:.1e} of the first", adapter.info, run.summary.kernels);
        }
    }
    Ok(())
}
