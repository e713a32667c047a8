//! Adds a model: LightGCN with layers that count for less the deeper they are, and with edge dropout.
//!
//! A model records its forward pass once. The backward pass, Adam, validation, checkpoints and queries come with it.

use recgraph::gpu::{Gpu, GpuOptions};
use recgraph::models::{Accepts, Model, Net, Readout, Setting};
use recgraph::ops::{Propagation, bpr, l2, propagate};
use recgraph::run::{Control, Event, Trainer};
use recgraph::train::Config;

static FADING: Model = Model {
    name: "fading",
    settings: &[&[Setting::new(
        "fade",
        Accepts::Real(0.0, 1.0),
        0.7,
        "Each layer's weight, relative to the one before",
    )]],
    defaults: |_| vec![],
    declare,
};

fn declare(net: &mut Net) -> recgraph::Result<Readout> {
    let (fade, layers) = (net.settings.real("fade"), net.settings.whole("layers") as i32);
    let weights: Vec<f32> = (0..=layers).map(|layer| fade.powi(layer)).collect();
    let how = Propagation { weights: weights.clone(), edge_keep: 0.9, ..net.mean_of_layers() };

    l2(&mut net.step, &net.nodes, net.settings.real("l2"));
    let out = propagate(&mut net.step, &net.graph, &net.nodes, how);
    bpr(&mut net.step, &out.total);
    Ok(Readout { weights })
}

fn main() -> recgraph::Result<()> {
    let data = recgraph::data::example();
    let plan = Config::default().set("fade", 0.9).set("epochs", 30).plan_for(&FADING, &data)?;
    Trainer::new(&data, plan).run(&Gpu::open(&GpuOptions::default())?, |event| {
        if let Event::Result(outcome) = event {
            println!("best epoch {}: {:?}", outcome.best_epoch, outcome.test);
        }
        Control::Continue
    })?;
    Ok(())
}
