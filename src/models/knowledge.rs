//! What a model that uses the knowledge graph has: KGCL's aggregator, with its parameters.

use super::Accepts::{Flag, Real, Whole};
use super::Setting;
use crate::Result;
use crate::data::Fact;
use crate::gpu::{Buffer, Gpu};
use crate::ops::{
    Aggregated, BatchShape, Context, FactView, Facts, Layout, Table, Tape, aggregate, consistency, project,
};

pub const KNOWLEDGE: &[Setting] = &[
    Setting::new("graph", Flag, 1.0, "Use the knowledge graph, if there is one"),
    Setting::new(
        "neighbors",
        Whole(0, Facts::MOST_PER_ITEM as u32),
        10.0,
        "Facts drawn for each item; 0 for all, up to 4096",
    ),
    Setting::new("kg_dropout", Real(0.0, 0.99), 0.4, "Dropout in the aggregator"),
    Setting::new("transe", Flag, 1.0, "Make a TransE pass before each epoch"),
];

/// The aggregator's inputs.
pub struct Knowledge {
    pub facts: Facts,
    /// Rows for users, items and entities.
    pub nodes: Table,
    /// A row for each relation, then one for each relation's inverse.
    pub relations: Table,
    /// `W_e` above `W_i`.
    pub w: Table,
}

/// The most facts that an item keeps under this value of `neighbors`.
pub fn most_facts(neighbors: usize) -> usize {
    if neighbors == 0 { Facts::MOST_PER_ITEM } else { neighbors.min(Facts::MOST_PER_ITEM) }
}

/// Each item's facts as [`Facts::new`] takes them. The graph's node 0 has the row `first_node`.
pub fn fact_rows(by_item: &[Vec<Fact>], first_node: usize, relations: usize) -> Vec<[u32; 3]> {
    let row = |item, fact: &Fact| {
        [item, first_node as u32 + fact.node, fact.relation + u32::from(fact.inverse) * relations as u32]
    };
    (0..).zip(by_item).flat_map(|(item, facts)| facts.iter().map(move |fact| row(item, fact))).collect()
}

impl Knowledge {
    /// The items' vectors under each view, without dropout.
    pub fn aggregate<const VIEWS: usize>(&self, tape: &mut Tape, views: [FactView; VIEWS]) -> [Aggregated; VIEWS] {
        let keys = project(tape, &self.relations, &self.w);
        views.map(|view| aggregate(tape, &self.facts, &self.nodes, &keys, view, 0.0))
    }

    /// For each item, the cosine between its vectors under two views.
    pub fn consistency(&self, tape: &mut Tape, views: [FactView; 2]) -> Buffer {
        let [first, second] = self.aggregate(tape, views);
        consistency(tape, &first.items, &second.items)
    }
}

/// Vectors for items that training never saw: with `x_i = 0`, the aggregator gives `Σ α x_e`. The slices are trained
/// tables of width `dim`; `nodes` holds the known items and the entities.
pub fn embed_new_items(
    gpu: &Gpu,
    dim: usize,
    [nodes, relations, w]: [&[f32]; 3],
    by_item: &[Vec<Fact>],
) -> Result<Vec<f32>> {
    let (items, known, relation_rows) = (by_item.len(), nodes.len() / dim, relations.len() / dim);
    let context = Context::new(gpu.profile, BatchShape { users: 0, items, pairs: 0, negatives: 0 }, known, dim);
    let knowledge = Knowledge {
        facts: Facts::new(
            &context,
            0..items,
            items + known,
            relation_rows,
            &fact_rows(by_item, items, relation_rows / 2),
        ),
        nodes: Table::zeros("nodes", items + known, context.layout),
        relations: Table::zeros("relations", relation_rows, Layout::whole(dim)),
        w: Table::zeros("attention weights", 2 * dim, Layout::whole(dim)),
    };
    let (mut tape, mut stream) = (Tape::new(&context), gpu.stream()?);
    let [out] = knowledge.aggregate(&mut tape, [FactView::ALL]);
    let program = gpu.compile(tape.dispatches())?;
    knowledge.nodes.write(&mut stream, &[&vec![0.0; items * dim], nodes].concat())?;
    knowledge.relations.write(&mut stream, relations)?;
    knowledge.w.write(&mut stream, w)?;
    stream.run(&program)?;
    out.items.read(&mut stream, 0..items)
}
