//! SGL (Wu et al., SIGIR 2021): LightGCN, plus contrast between two random views of the interaction graph.

use super::{Accepts, CL, DataShape, Model, NEGATIVES, Net, Readout, Setting, TAU, lightgcn};
use crate::Result;
use crate::ops::{Anchors, Contrast, Graph, Negatives, Propagation, Start, info_nce, propagate, thin, uniform_chances};

const VIEW_KEEP: Setting =
    Setting::new("view_keep", Accepts::Real(0.0, 1.0), 0.9, "Chance that a view keeps an interaction");

pub static SGL: Model = Model { name: "sgl", settings: &[&[TAU, CL, NEGATIVES, VIEW_KEEP]], defaults, declare };

fn defaults(data: &DataShape) -> Vec<(&'static str, f64)> {
    match (data.is_large(), data.is_dense()) {
        (true, _) => vec![],
        (false, true) => vec![("cl", 0.02)],
        (false, false) => vec![("cl", 0.02), ("l2", 3e-3), ("negatives", data.few_negatives())],
    }
}

fn declare(net: &mut Net) -> Result<Readout> {
    let readout = (lightgcn::LIGHTGCN.declare)(net)?;
    if net.settings.real("cl") > 0.0 {
        let chances = uniform_chances(&net.epoch.context, net.settings.real("view_keep"));
        let views = [(); 2].map(|()| (thin(&mut net.epoch, &net.graph, &chances), Start::from(&net.nodes)));
        contrast_views(net, views);
    }
    Ok(readout)
}

/// Adds `cl · [NCE(u¹, users², u) + NCE(i¹, items², i)]`, where ¹ and ² are the views' final vectors.
pub fn contrast_views(net: &mut Net, [first, second]: [(Graph, Start); 2]) {
    let mean = net.mean_of_layers();
    let rows = propagate(&mut net.step, &first.0, first.1, mean.clone()).total;
    let everywhere = Propagation { rows: Contrast::rows_needed(&net.step), ..mean };
    let table = propagate(&mut net.step, &second.0, second.1, everywhere).total;
    let anchors = vec![Anchors { rows, crossed: false, weights: [net.settings.real("cl"); 2] }];
    info_nce(&mut net.step, Contrast { anchors, table, tau: net.settings.real("tau"), negatives: Negatives::Table });
}
