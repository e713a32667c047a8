//! KGCL (Yang, Huang, Xia and Li, SIGIR 2022): contrast between views that the knowledge graph guides.
//!
//! `x_u`, `x_i`, `x_e` and `r` are the learned vectors of users, items, entities and relations. `docs/models.md` says
//! which reading this takes wherever the paper and its authors' code disagree.

use std::sync::Arc;

use super::knowledge::{Aggregator, Survey, Triples};
use super::sgl::{View, ViewContrast};
use super::{Auxiliary, Common, DataShape, Declaration, Model, Needs, Net, Pass, Setting};
use crate::data::Fact;
use crate::data::sample::{limit_facts, neighbourhoods};
use crate::gpu::{Buffer, Gpu};
use crate::ops::{FactView, Facts, Layout, Propagated, Propagation, Start, Table, Tape};
use crate::ops::{bpr, keep_chances, thin, transe, uniform_chances};
use crate::{Error, Result, Tensor, Tensors};

pub static KGCL: Model = Model::of::<Kgcl>();

/// Triples in a TransE step.
const TRIPLES_PER_STEP: usize = 4096;

/// The cap on an interaction's chance of staying in a view.
const MOST_KEPT: f32 = 0.95;

crate::settings! {
    struct Kgcl {
        ..contrast: ViewContrast;
        /// Chance that a knowledge-graph view keeps a triple
        kg_keep: f32 = 0.5, Real(0.0, 1.0);
        /// Mean chance that a view keeps an interaction
        p_a: f32 = 0.95, Real(0.0, 1.0);
        /// Floor on an item's relative consistency
        p_tau: f32 = 0.3, Real(0.0, 1.0);
        /// Chance that the full graph keeps an edge in a step
        edge_keep: f32 = 0.8, Real(0.01, 1.0);
        /// Aggregate each view over its own triples; if false, over all
        kg_augment: bool = true, Flag;
        /// Keep consistent items' interactions more often; if false, all alike
        guided: bool = true, Flag;
        /// Use the knowledge graph, if there is one
        graph: bool = true, Flag;
        /// Facts drawn for each item; 0 for all, up to 4096
        neighbors: usize = 10, Whole(0, Facts::MOST_PER_ITEM as u32);
        /// Dropout in the aggregator
        kg_dropout: f32 = 0.4, Real(0.0, 0.99);
        /// Make a TransE pass before each epoch
        transe: bool = true, Flag;
    }
}

impl Declaration for Kgcl {
    const NAME: &'static str = "kgcl";
    const COMMON: &'static [Setting] = &[Common::l2.paper(0.0)];
    const SUMS_MESSAGES: bool = true;
    /// Without a knowledge graph there is no aggregator, and the model is SGL with edge dropout.
    type Parts = Option<Aggregator>;

    fn defaults(data: &DataShape) -> Vec<(Setting, f64)> {
        match (data.is_large(), data.is_dense()) {
            (true, _) => vec![(Common::lr, 0.002), (Common::l2, 0.0)],
            (false, true) => vec![(Self::neighbors, 0.0), (ViewContrast::cl, 0.02)],
            (false, false) => vec![
                (Self::neighbors, 0.0),
                (ViewContrast::cl, 0.04),
                (Common::l2, 3e-3),
                (ViewContrast::negatives, data.few_negatives()),
            ],
        }
    }

    fn needs(&self) -> Needs {
        Needs { knowledge: self.graph, ..self.contrast.needs() }
    }

    /// The parameters beyond the nodes: a vector `r` for each relation and for its inverse, and the attention's `W`.
    ///
    /// TransE trains the same items, entities and relations, in a pass before each epoch. With `t′` the tail of another
    /// triple, its loss is `softplus(‖x_h + r − x_t‖₁ − ‖x_h + r − x_t′‖₁)`.
    fn parts(&self, net: &mut Net) -> Option<Aggregator> {
        let knowledge = net.knowledge?;
        let context = net.step.context.clone();
        let Common { dim, init_std, .. } = net.common;
        let relations = net.parameter("relations", 2 * knowledge.relations.len(), Layout::whole(dim), init_std);
        let w = net.parameter("w", 2 * dim, Layout::whole(dim), (6.0 * dim as f32).sqrt().recip());

        let first_item = context.shape.users;
        if self.transe {
            let mut tape = Tape::new(&context);
            let buffers = transe(&mut tape, &net.nodes, &relations, TRIPLES_PER_STEP);
            let sampler = Arc::new(Triples::new(&context, knowledge, buffers, net.seed));
            let moves = vec![(net.nodes.clone(), first_item), (relations.clone(), 0)];
            net.alternate(Auxiliary { tape, moves, sampler });
        }

        let facts = neighbourhoods(knowledge, context.shape.items, self.most_facts(), net.seed);
        Some(Aggregator::new(&context, facts, first_item, net.nodes.clone(), relations, w))
    }

    /// LightGCN's propagation, from items that have taken in their facts.
    fn encode(&self, aggregator: &Option<Aggregator>, pass: &mut Pass) -> Propagated {
        let dropout = if pass.is_training() { self.kg_dropout } else { 0.0 };
        let start = layer_0(pass.tape, pass.nodes, aggregator, FactView::ALL, dropout);
        pass.propagate(start, Propagation { edge_keep: self.edge_keep, ..Propagation::mean(pass.common.layers) })
    }

    /// `BPR + cl · [NCE(u¹, users², u) + NCE(i¹, items², i)]`, with BPR on the full graphs.
    ///
    /// Each epoch draws two views of the knowledge graph and, guided by them, two views of the interactions. ¹ and ² are
    /// the final vectors under the first pair of views and under the second.
    fn losses(&self, aggregator: &Option<Aggregator>, net: &mut Net, encoded: Propagated) {
        bpr(&mut net.step, &encoded.total);
        if self.contrast.cl > 0.0 {
            let fact_views = [(); 2].map(|()| FactView::new(&net.epoch.context, self.kg_keep));
            let chances = self.chances(&mut net.epoch, aggregator, fact_views);
            let views = fact_views.map(|view| {
                let graph = thin(&mut net.epoch, &net.graph, &chances);
                let facts = if self.kg_augment { view } else { FactView::ALL };
                View { graph, start: layer_0(&mut net.step, &net.nodes, aggregator, facts, self.kg_dropout) }
            });
            self.contrast.between(net, views);
        }
    }

    fn survey(&self, aggregator: Option<Aggregator>, net: &Net) -> Option<Survey> {
        Some(aggregator?.survey(&net.step.context))
    }

    /// A new item has `x_i = 0`, so the aggregator gives it `Σ α x_e`.
    fn place_new_items(&self, gpu: &Gpu, weights: &Tensors, mut facts: Vec<Vec<Fact>>, seed: u64) -> Result<Tensor> {
        let missing =
            |name| Error::run(format!("new items need the table `{name}`, which is learned from a knowledge graph"));
        let table = |name| weights.get(name).ok_or_else(|| missing(name));
        limit_facts(&mut facts, self.most_facts(), seed);
        Aggregator::place(gpu, facts, [table("items")?, table("entities")?], table("relations")?, table("w")?)
    }
}

/// Layer 0, in which each item `i` aggregates those of its facts `(r, e)` that `view` keeps:
///
/// ```text
/// α(e) = softmax over the facts of LeakyReLU(rᵀ W [x_e ‖ x_i])
/// x̃_i  = x_i + Σ α(e) x_e
/// ```
fn layer_0(tape: &mut Tape, nodes: &Table, aggregator: &Option<Aggregator>, view: FactView, dropout: f32) -> Start {
    let items = aggregator.as_ref().map(|aggregator| aggregator.aggregate(tape, view, dropout).items);
    Start { nodes: nodes.clone(), items }
}

impl Kgcl {
    /// For each item, the chance that a view keeps an interaction with it. Items whose vectors depend little on which
    /// of their facts are kept are trusted more:
    ///
    /// ```text
    /// c_i  = cos(x̃_i under the first view, x̃_i under the second)
    /// p′_i = max((exp c_i − min exp c) / (max exp c − min exp c), p_tau)
    /// p_i  = min(p_a · p′_i / mean p′, 0.95)
    /// ```
    fn chances(&self, tape: &mut Tape, aggregator: &Option<Aggregator>, views: [FactView; 2]) -> Buffer {
        match aggregator.as_ref().filter(|_| self.guided) {
            Some(aggregator) => {
                let consistency = aggregator.consistency(tape, views);
                keep_chances(tape, &consistency, self.p_a, self.p_tau, MOST_KEPT)
            }
            None => uniform_chances(&tape.context, self.p_a.min(MOST_KEPT)),
        }
    }

    /// The most facts that an item keeps.
    fn most_facts(&self) -> usize {
        if self.neighbors == 0 { Facts::MOST_PER_ITEM } else { self.neighbors }
    }
}
