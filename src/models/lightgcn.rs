//! LightGCN (He et al., SIGIR 2020): BPR on the mean of the propagated layers.

use super::{Model, Net, Readout};
use crate::Result;
use crate::ops::{bpr, l2, propagate};

pub static LIGHTGCN: Model = Model { name: "lightgcn", settings: &[], defaults: |_| vec![], declare };

fn declare(net: &mut Net) -> Result<Readout> {
    l2(&mut net.step, &net.nodes, net.settings.real("l2"));
    let mean = net.mean_of_layers();
    let last = propagate(&mut net.step, &net.graph, &net.nodes, mean.clone());
    bpr(&mut net.step, &last.total);
    Ok(Readout { weights: mean.weights })
}
