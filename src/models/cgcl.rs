//! CGCL (He, Sun, Lu and Fang, SIGIR 2023): contrast between the layers of one propagation.

use super::Accepts::Real;
use super::{DataShape, INIT_STD, L2, Model, NEGATIVES, Net, Readout, Setting, TAU};
use crate::ops::{Anchors, Contrast, Negatives, Propagation, Table, bpr, info_nce, l2, propagate};
use crate::{Error, Result};

// The authors sum these losses over a batch of 2,048 with weights 1e-5, 1e-5 and 1e-6; ours are means.
const SETTINGS: &[Setting] = &[
    L2.paper(0.0),
    INIT_STD.paper(0.0),
    TAU.paper(0.1),
    NEGATIVES,
    Setting::new("alpha", Real(0.0, 1.0), 0.5, "The user side's share of each contrastive loss"),
    Setting::new("structure", Real(0.0, 1e3), 0.02048, "Weight of the structural-neighbour loss"),
    Setting::new("candidate", Real(0.0, 1e3), 0.02048, "Weight of the candidate loss"),
    Setting::new("candidate_structure", Real(0.0, 1e3), 0.002048, "Weight of the candidate structural-neighbour loss"),
];

pub static CGCL: Model = Model { name: "cgcl", settings: &[SETTINGS], defaults, declare };

fn defaults(data: &DataShape) -> Vec<(&'static str, f64)> {
    match (data.is_large(), data.is_dense()) {
        (true, _) => vec![("init_std", 0.006)],
        (false, true) => vec![("l2", 1e-4)],
        (false, false) => vec![],
    }
}

fn declare(net: &mut Net) -> Result<Readout> {
    let (settings, mean) = (net.settings, net.mean_of_layers());
    if settings.whole("layers") < 2 {
        return Err(Error::setting("cgcl contrasts layers 0 to 2, so layers must be at least 2"));
    }
    l2(&mut net.step, &net.nodes, settings.real("l2"));
    let out = propagate(&mut net.step, &net.graph, &net.nodes, Propagation { layers: vec![0, 1, 2], ..mean.clone() });
    bpr(&mut net.step, &out.total);

    let (first, odd, even) = (&out.layers[0], &out.layers[1], &out.layers[2]);
    let anchors = |rows: &Table, crossed, key| {
        let (weight, alpha) = (settings.real(key), settings.real("alpha"));
        Anchors { rows: rows.clone(), crossed, weights: [weight * alpha, weight * (1.0 - alpha)] }
    };
    let mut contrast = |table: &Table, anchors| {
        let (table, tau) = (table.clone(), settings.real("tau"));
        info_nce(&mut net.step, Contrast { anchors, table, tau, negatives: Negatives::Table });
    };
    contrast(first, vec![anchors(even, false, "structure"), anchors(odd, true, "candidate")]);
    contrast(odd, vec![anchors(even, true, "candidate_structure")]);
    Ok(Readout { weights: mean.weights })
}
