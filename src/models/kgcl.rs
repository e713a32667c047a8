//! KGCL (Yang, Huang, Xia and Li, SIGIR 2022): contrast between views that the knowledge graph guides.
//!
//! Relation-aware aggregation and TransE are in `knowledge.rs`.

use super::Accepts::{Flag, Real};
use super::knowledge::KNOWLEDGE;
use super::sgl::contrast_views;
use super::{CL, DataShape, L2, Model, NEGATIVES, Net, Readout, Setting, TAU};
use crate::Result;
use crate::gpu::Buffer;
use crate::ops::{FactView, MOST_KEPT, Propagation, bpr, keep_chances, l2, propagate, thin, uniform_chances};

const SETTINGS: &[Setting] = &[
    L2.paper(0.0),
    TAU,
    CL,
    NEGATIVES,
    Setting::new("kg_keep", Real(0.0, 1.0), 0.5, "Chance that a knowledge-graph view keeps a triple"),
    Setting::new("p_a", Real(0.0, 1.0), 0.95, "Mean chance that a view keeps an interaction"),
    Setting::new("p_tau", Real(0.0, 1.0), 0.3, "Floor on an item's relative consistency"),
    Setting::new("edge_keep", Real(0.01, 1.0), 0.8, "Chance that the full graph keeps an edge in a step"),
    Setting::new("kg_augment", Flag, 1.0, "Aggregate each view over its own triples; if false, over all"),
    Setting::new("guided", Flag, 1.0, "Keep consistent items' interactions more often; if false, all alike"),
];

pub static KGCL: Model = Model { name: "kgcl", settings: &[SETTINGS, KNOWLEDGE], defaults, declare };

fn defaults(data: &DataShape) -> Vec<(&'static str, f64)> {
    match (data.is_large(), data.is_dense()) {
        (true, _) => vec![("lr", 0.002), ("l2", 0.0)],
        (false, true) => vec![("neighbors", 0.0), ("cl", 0.02)],
        (false, false) => vec![("neighbors", 0.0), ("cl", 0.04), ("l2", 3e-3), ("negatives", data.few_negatives())],
    }
}

fn declare(net: &mut Net) -> Result<Readout> {
    let (settings, mean) = (net.settings, net.mean_of_layers());
    l2(&mut net.step, &net.nodes, settings.real("l2"));

    // BPR on the full graphs.
    let (start, edge_keep) = (net.start(FactView::ALL), settings.real("edge_keep"));
    let full = propagate(&mut net.step, &net.graph, start, Propagation { edge_keep, ..mean.clone() });
    bpr(&mut net.step, &full.total);

    // Each epoch: two views of the knowledge graph, and from their consistency two views of the interactions.
    if settings.real("cl") > 0.0 {
        let fact_views = [(); 2].map(|()| FactView::new(&net.epoch.context, settings.real("kg_keep")));
        let chances = chances(net, fact_views);
        let views = fact_views.map(|view| {
            let facts = if settings.is_on("kg_augment") { view } else { FactView::ALL };
            (thin(&mut net.epoch, &net.graph, &chances), net.start(facts))
        });
        contrast_views(net, views);
    }
    Ok(Readout { weights: mean.weights })
}

/// For each item, the chance that a view keeps an interaction with it.
fn chances(net: &mut Net, views: [FactView; 2]) -> Buffer {
    let (p_a, p_tau) = (net.settings.real("p_a"), net.settings.real("p_tau"));
    match net.knowledge.as_ref().filter(|_| net.settings.is_on("guided")) {
        Some(knowledge) => {
            let consistency = knowledge.consistency(&mut net.epoch, views);
            keep_chances(&mut net.epoch, &consistency, p_a, p_tau)
        }
        None => uniform_chances(&net.epoch.context, p_a.min(MOST_KEPT)),
    }
}
