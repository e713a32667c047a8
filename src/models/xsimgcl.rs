//! XSimGCL (Yu et al., TKDE 2023): one noisy propagation, whose final vectors are contrasted with its first layer.

use super::{Accepts, CL, DataShape, INIT_STD, LAYERS, Model, Net, Readout, Setting, TAU};
use crate::Result;
use crate::ops::{Anchors, Contrast, Negatives, Propagation, bpr, info_nce, l2, propagate};

const SETTINGS: &[Setting] = &[
    Setting { accepts: Accepts::Whole(1, 16), ..LAYERS.paper(2.0) },
    INIT_STD.paper(0.0),
    TAU.paper(0.15),
    CL.paper(0.2),
    Setting::new("noise", Accepts::Real(0.0, 10.0), 0.2, "Length of the noise added to each row after each layer"),
];

pub static XSIMGCL: Model = Model { name: "xsimgcl", settings: &[SETTINGS], defaults, declare };

/// At the published weight, contrast swamps the ranking loss on small data.
fn defaults(data: &DataShape) -> Vec<(&'static str, f64)> {
    let patience = if data.has_short_epochs() { 80.0 } else { 25.0 };
    match (data.is_large(), data.is_dense()) {
        (true, _) => vec![],
        (false, true) => vec![("cl", 0.05), ("lr", 0.01), ("l2", 1e-4), ("patience", patience)],
        (false, false) => vec![("cl", 0.02)],
    }
}

fn declare(net: &mut Net) -> Result<Readout> {
    let (settings, layers) = (net.settings, net.settings.whole("layers"));
    l2(&mut net.step, &net.nodes, settings.real("l2"));

    let mut weights = vec![1.0 / layers as f32; layers + 1];
    weights[0] = 0.0;
    let noisy = Propagation {
        weights: weights.clone(),
        layers: vec![1],
        noise: settings.real("noise"),
        ..net.mean_of_layers()
    };
    let out = propagate(&mut net.step, &net.graph, &net.nodes, noisy);
    bpr(&mut net.step, &out.total);

    let anchors = vec![Anchors { rows: out.total, crossed: false, weights: [settings.real("cl"); 2] }];
    let (table, tau) = (out.layers[0].clone(), settings.real("tau"));
    info_nce(&mut net.step, Contrast { anchors, table, tau, negatives: Negatives::Batch });
    Ok(Readout { weights })
}
