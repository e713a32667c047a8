//! LightGCN's propagation: several layers and their weighted sum.

use super::perturb::perturb;
use super::segments::Summed;
use super::table::{OCT_BYTES, Slab};
use super::{Context, Graph, Rows, Table, Tape};
use crate::gpu::Dispatch;

/// Layer 0.
#[derive(Clone)]
pub struct Start {
    /// Users over items. Any further rows are ignored.
    pub nodes: Table,
    /// Rows that stand in for the items'.
    pub items: Option<Table>,
}

impl From<&Table> for Start {
    fn from(nodes: &Table) -> Start {
        Start { nodes: nodes.clone(), items: None }
    }
}

/// What to compute.
#[derive(Clone)]
pub struct Propagation {
    /// Each layer's share of the total, from layer 0.
    pub weights: Vec<f32>,
    /// Where the total is needed. [`Rows::Selected`] saves most of the last layer.
    pub rows: Rows,
    /// Layers to return as well as the total.
    pub layers: Vec<usize>,
    /// The chance that an edge is kept in a step; kept edges are rescaled.
    pub edge_keep: f32,
    /// The length of the noise added to each row after each layer.
    pub noise: f32,
    /// Compute in f32 whatever the adapter offers.
    pub exact: bool,
}

impl Propagation {
    /// The mean of layers 0 to `layers`, at the batch's rows.
    pub fn mean(layers: usize) -> Propagation {
        let weights = vec![1.0 / (layers + 1) as f32; layers + 1];
        Propagation { weights, rows: Rows::Selected, layers: Vec::new(), edge_keep: 1.0, noise: 0.0, exact: false }
    }
}

/// The result of a propagation.
#[derive(Clone)]
pub struct Propagated {
    /// The weighted sum of the layers.
    pub total: Table,
    /// The layers asked for, in that order.
    pub layers: Vec<Table>,
}

impl From<Table> for Propagated {
    fn from(total: Table) -> Propagated {
        Propagated { total, layers: Vec::new() }
    }
}

/// What the forward and backward passes of one propagation share.
struct Chain {
    graph: Graph,
    start: Start,
    how: Propagation,
    salt: usize,
    half: bool,
}

/// Propagates `start` over `graph`.
pub fn propagate(tape: &mut Tape, graph: &Graph, start: impl Into<Start>, how: Propagation) -> Propagated {
    let (context, start) = (tape.context.clone(), start.into());
    graph.expect(&context);
    context.expect_nodes("propagate", &start.nodes);
    if let Some(items) = &start.items {
        items.expect("propagate", context.shape.items, context.layout);
    }
    assert!(!how.weights.is_empty(), "propagate needs a weight for layer 0");
    let is_input = |layer: usize| layer == 0 && start.items.is_none();
    let mut table = || tape.table(context.shape.nodes(), context.layout);
    let total = table();
    let mut stored: Vec<Option<Table>> = vec![None; how.weights.len()];
    let layers = how.layers.iter().map(|&layer| match is_input(layer) {
        true => start.nodes.clone(),
        false => stored[layer].get_or_insert_with(&mut table).clone(),
    });
    let out = Propagated { total: total.clone(), layers: layers.collect() };
    let half = context.profile.half && !how.exact;
    let chain = Chain { graph: graph.clone(), start, how, salt: context.salts(1), half };
    chain.forward(tape, &total, &stored);
    tape.later(move |tape| chain.backward(tape, &total, &stored));
    out
}

/// One dispatch's place in a pass.
#[derive(Clone, Copy)]
struct Turn {
    layer: usize,
    /// The dispatches of this pass that come before it.
    before: usize,
    /// Whether it computes only the selected rows.
    to_selected: bool,
}

impl Chain {
    fn forward(&self, tape: &mut Tape, total: &Table, stored: &[Option<Table>]) {
        let (context, last, sparse) = (tape.context.clone(), stored.len() - 1, self.how.rows == Rows::Selected);
        let kernel = |layer| {
            let noise = if layer == 0 { 0.0 } else { self.how.noise };
            perturb(&context, context.kernel(shader!("propagate"), "forward"), noise)
        };
        // On a CPU, finding the selected rows' tasks pays only where they are few.
        let ends_sparsely = sparse && (selects_few(&context) || !context.profile.software);
        let kernels: Vec<_> = (0..=last).map(kernel).collect();
        for (s, slab) in total.slabs.iter().enumerate() {
            for (layer, own) in stored.iter().enumerate() {
                let items = self.start.items.as_ref().filter(|_| layer == 0);
                let kernel = kernels[layer]
                    .clone()
                    .constant("FROM_SELECTED", false)
                    .constant("TOTAL_SELECTED", sparse)
                    .bind("nodes", self.start.nodes.slab(s))
                    .bind_if("OWN_ITEMS", "items", items.map(|items| items.slab(s)))
                    .bind_if("LAYER", "layer", own.as_ref().map(|own| own.slab(s)))
                    .bind("total", &slab.buffer);
                let to_selected = ends_sparsely && layer == last && own.is_none();
                self.launch(tape, kernel, slab, Turn { layer, before: layer, to_selected });
            }
        }
    }

    fn backward(&self, tape: &mut Tape, total: &Table, stored: &[Option<Table>]) {
        let context = tape.context.clone();
        let d_total = tape.received(total);
        let d_layers: Vec<_> = stored.iter().map(|own| tape.received(own.as_ref()?)).collect();
        if d_total.is_none() && d_layers.iter().all(Option::is_none) {
            return;
        }
        let [users, items] = context.shape.sides();
        let own_items = self.start.items.as_ref().map(|own| tape.write_rows(own, 0..own.rows));
        let (d_nodes, add_nodes) =
            tape.write_rows(&self.start.nodes, 0..own_items.as_ref().map_or(items.end, |_| users.end));

        // A gradient that starts at a small share of the rows need only be read from those.
        let is_sparse = |gradient: &Option<(Table, Rows)>| matches!(gradient, Some((_, Rows::Selected)));
        let last = stored.len() - 1;
        let few = last > 0 && selects_few(&context);
        let few = few && [&d_total, &d_layers[last]].iter().all(|gradient| gradient.is_none() || is_sparse(gradient));

        for (s, slab) in total.slabs.iter().enumerate() {
            for (layer, d_layer) in d_layers.iter().enumerate().rev() {
                let d_items = own_items.as_ref().filter(|_| layer == 0);
                let kernel = context
                    .kernel(shader!("propagate"), "backward")
                    .constant("FROM_SELECTED", few && layer + 1 == last)
                    .constant("TOTAL_SELECTED", is_sparse(&d_total))
                    .constant("LAYER_SELECTED", is_sparse(d_layer))
                    .bind_if("TOTAL", "d_total", d_total.as_ref().map(|(table, _)| table.slab(s)))
                    .bind_if("LAYER", "d_layer", d_layer.as_ref().map(|(table, _)| table.slab(s)))
                    .bind_if("OWN_ITEMS", "d_items", d_items.map(|(table, _)| table.slab(s)))
                    .bind("d_nodes", d_nodes.slab(s))
                    .arg("add_nodes", add_nodes)
                    .arg("add_items", d_items.is_some_and(|&(_, add)| add));
                self.launch(
                    tape,
                    kernel,
                    slab,
                    Turn { layer, before: last - layer, to_selected: few && layer == last },
                );
            }
        }
    }

    /// Appends one dispatch of a pass, for each part of the graph.
    fn launch(&self, tape: &mut Tape, kernel: Dispatch, slab: &Slab, Turn { layer, before, to_selected }: Turn) {
        let (context, how, nodes) = (tape.context.clone(), &self.how, tape.context.shape.nodes());
        let carried = if self.half { OCT_BYTES / 2 } else { OCT_BYTES };
        // Nothing ever writes the last row of these, so it stays zero.
        let carry =
            |turn: usize| context.scratch(&format!("carried layers ({})", turn % 2), (nodes + 1) * slab.octs * carried);
        let kernel = kernel
            .constant("HALF", self.half)
            .constant("ENTRY", 4)
            .constant("START", before == 0)
            .constant("NEXT", before + 1 < how.weights.len())
            .constant("DROPOUT", before > 0 && how.edge_keep < 1.0)
            .arg("users", context.shape.users)
            .arg("nodes", nodes)
            .arg("weight", how.weights[layer])
            .arg("keep", how.edge_keep)
            .arg("salt", self.salt)
            .bind("previous", &carry(before + 1))
            .bind("next", &carry(before));
        for part in &self.graph.parts {
            if before > 0 {
                let summed = if to_selected { Summed::Selected } else { Summed::Layer };
                tape.sum(kernel.clone(), slab, part, (4 * part.entries + part.tasks) * carried, summed);
            } else {
                let rows = if to_selected { context.shape.selected() } else { part.rows.len() };
                let start = kernel.clone().over(part).constant("TO_SELECTED", to_selected);
                let bytes = rows * slab.octs * (OCT_BYTES + carried);
                let start = context.each_oct(start, slab, rows, 1).cost(bytes, bytes / 2);
                // Only a forward pass starts from every row of a table.
                tape.push(if layer == 0 && !to_selected && how.weights.len() > 1 {
                    start.touching(&context.profile)
                } else {
                    start
                });
            }
        }
    }
}

/// Whether a batch selects at most half of the nodes.
fn selects_few(context: &Context) -> bool {
    2 * context.shape.selected() <= context.shape.nodes()
}
