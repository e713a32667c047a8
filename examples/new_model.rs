//! Adds a model: LightGCN with layers that count for less the deeper they are, and with edge dropout.
//!
//! A model declares its settings, its encoder and its losses. The backward pass, Adam, validation, checkpoints and
//! queries come with it.

use recgraph::gpu::{Gpu, GpuOptions};
use recgraph::models::{Declaration, Model, Net, Pass};
use recgraph::ops::{Propagated, Propagation, bpr};
use recgraph::run::{Control, Event, Trainer};
use recgraph::train::Config;

static FADING: Model = Model::of::<Fading>();

recgraph::settings! {
    struct Fading {
        /// Each layer's weight, relative to the one before
        fade: f32 = 0.7, Real(0.0, 1.0), Among(&[0.5, 0.7, 0.9]);
    }
}

impl Declaration for Fading {
    const NAME: &'static str = "fading";
    const SUMS_MESSAGES: bool = true;
    type Parts = ();

    /// It learns nothing but the users' and the items' vectors, which every model has.
    fn parts(&self, _: &mut Net) {}

    fn encode(&self, (): &(), pass: &mut Pass) -> Propagated {
        let layers = pass.common.layers;
        let weights = (0..=layers).map(|layer| self.fade.powi(layer as i32)).collect();
        pass.propagate(pass.nodes, Propagation { weights, edge_keep: 0.9, ..Propagation::mean(layers) })
    }

    fn losses(&self, (): &(), net: &mut Net, encoded: Propagated) {
        bpr(&mut net.step, &encoded.total);
    }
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
