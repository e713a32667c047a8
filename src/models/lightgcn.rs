//! LightGCN (He et al., SIGIR 2020): BPR on the mean of the propagated layers.

use super::{DataShape, Model, Net, Readout};
use crate::Result;
use crate::ops::{bpr, l2, propagate};

pub static LIGHTGCN: Model = Model { name: "lightgcn", settings: &[], defaults, declare };

/// It climbs slowly and its epochs are cheap, so on small data it takes longer steps and waits longer for a better epoch.
fn defaults(data: &DataShape) -> Vec<(&'static str, f64)> {
    match (data.is_large(), data.is_dense()) {
        (true, true) => vec![("l2", 1e-3)],
        (true, false) => vec![],
        (false, _) if data.has_short_epochs() => vec![("lr", 0.02), ("patience", 50.0)],
        (false, _) => vec![("lr", 0.02)],
    }
}

fn declare(net: &mut Net) -> Result<Readout> {
    l2(&mut net.step, &net.nodes, net.settings.real("l2"));
    let mean = net.mean_of_layers();
    let last = propagate(&mut net.step, &net.graph, &net.nodes, mean.clone());
    bpr(&mut net.step, &last.total);
    Ok(Readout { weights: mean.weights })
}
