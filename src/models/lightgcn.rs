//! LightGCN (He et al., SIGIR 2020): BPR on the mean of the propagated layers.

use super::{DataShape, Model, Net, Readout};
use crate::Result;
use crate::ops::{bpr, l2, propagate};

pub static LIGHTGCN: Model = Model { name: "lightgcn", settings: &[], defaults, declare };

fn defaults(data: &DataShape) -> Vec<(&'static str, f64)> {
    let rules = [
        (data.is_dense(), ("l2", 1e-3)),
        (!data.is_dense() && !data.is_large(), ("layers", 4.0)),
        // It climbs slowly and its epochs are cheap, so on small data it waits longer for a better one.
        (data.pairs < 250_000, ("patience", 50.0)),
    ];
    rules.into_iter().filter_map(|(applies, setting)| applies.then_some(setting)).collect()
}

fn declare(net: &mut Net) -> Result<Readout> {
    l2(&mut net.step, &net.nodes, net.settings.real("l2"));
    let mean = net.mean_of_layers();
    let last = propagate(&mut net.step, &net.graph, &net.nodes, mean.clone());
    bpr(&mut net.step, &last.total);
    Ok(Readout { weights: mean.weights })
}
