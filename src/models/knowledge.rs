//! The knowledge graph on the device: facts for the aggregator, and batches of triples for TransE.

use std::rc::Rc;

use super::{Batches, Sampler};
use crate::data::sample::triples_by_head;
use crate::data::{Fact, Knowledge, Triple};
use crate::gpu::{Buffer, Gpu, Stream};
use crate::ops::{Aggregated, BatchShape, Context, FactView, Facts, Layout, Step, Table, Tape};
use crate::ops::{TripleBatch, TripleBuffers, aggregate, consistency, project};
use crate::{Error, Result, Tensor};

/// Pairs of views over which an item's consistency is averaged for display.
const CONSISTENCY_DRAWS: usize = 8;

/// The items' facts, and the tables from which they are aggregated.
pub struct Aggregator {
    by_item: Vec<Vec<Fact>>,
    facts: Facts,
    nodes: Table,
    /// A row for each relation, then one for each relation's inverse.
    relations: Table,
    /// `W_e` above `W_i`.
    w: Table,
}

impl Aggregator {
    /// The aggregator for the context's items, which have the facts `by_item`. The knowledge graph's nodes have the rows
    /// of `nodes` from `first_node` on.
    pub fn new(
        context: &Context,
        by_item: Vec<Vec<Fact>>,
        first_node: usize,
        nodes: Table,
        relations: Table,
        w: Table,
    ) -> Aggregator {
        let first_inverse = relations.rows as u32 / 2;
        let row = |item, fact: &Fact| {
            [item, first_node as u32 + fact.node, fact.relation + u32::from(fact.inverse) * first_inverse]
        };
        let rows: Vec<_> =
            (0..).zip(&by_item).flat_map(|(item, own)| own.iter().map(move |fact| row(item, fact))).collect();
        let [_, items] = context.shape.sides();
        let facts = Facts::new(items, nodes.rows, relations.rows, &rows);
        Aggregator { by_item, facts, nodes, relations, w }
    }

    /// The items' vectors from the facts that `view` keeps.
    pub fn aggregate(&self, tape: &mut Tape, view: FactView, dropout: f32) -> Aggregated {
        let keys = project(tape, &self.relations, &self.w);
        aggregate(tape, &self.facts, &self.nodes, &keys, view, dropout)
    }

    /// For each item, the cosine between its vectors under two views, without dropout.
    pub fn consistency(&self, tape: &mut Tape, views: [FactView; 2]) -> Buffer {
        let [first, second] = views.map(|view| self.aggregate(tape, view, 0.0).items);
        consistency(tape, &first, &second)
    }

    /// Records each fact's attention, and each item's consistency under random halves of its facts.
    pub fn survey(self, context: &Rc<Context>) -> Survey {
        let mut tape = Tape::new(context);
        let attention = self.aggregate(&mut tape, FactView::ALL, 0.0).attention;
        let consistency = self.consistency(&mut tape, [(); 2].map(|()| FactView::new(context, 0.5)));
        Survey { tape, facts: self.by_item, attention, consistency }
    }

    /// Aggregates the facts of items whose own vectors are zero, with trained tables. `known` holds the knowledge
    /// graph's nodes: the items, and the entities.
    pub fn place(
        gpu: &Gpu,
        by_item: Vec<Vec<Fact>>,
        known: [&Tensor; 2],
        relations: &Tensor,
        w: &Tensor,
    ) -> Result<Tensor> {
        let (items, dim) = (by_item.len(), w.width);
        let known_rows = known[0].rows() + known[1].rows();
        let is_whole = |table: &&Tensor| table.width == dim && table.values.len() == table.rows() * dim;
        let tables_fit = [known[0], known[1], relations, w].iter().all(is_whole)
            && (dim > 0 && dim.is_multiple_of(8))
            && (w.rows() == 2 * dim && relations.rows() > 0 && relations.rows().is_multiple_of(2));
        let is_known =
            |fact: &Fact| (fact.node as usize) < known_rows && (fact.relation as usize) < relations.rows() / 2;
        if !tables_fit || !by_item.iter().flatten().all(is_known) {
            return Err(Error::run("the stored weights do not fit each other, or the run's knowledge graph"));
        }
        if items == 0 {
            return Ok(Tensor { width: dim, values: Vec::new() });
        }

        // The new items take the place of the context's items, with the known nodes below them.
        let context =
            Context::new(gpu.profile, BatchShape { users: 0, items, pairs: 0, negatives: 0 }, known_rows, dim);
        let nodes = Table::zeros("nodes", items + known_rows, context.layout);
        let small = |label, tensor: &Tensor| Table::zeros(label, tensor.rows(), Layout::whole(dim));
        let aggregator = Aggregator::new(
            &context,
            by_item,
            items,
            nodes,
            small("relations", relations),
            small("attention weights", w),
        );
        let mut tape = Tape::new(&context);
        let placed = aggregator.aggregate(&mut tape, FactView::ALL, 0.0).items;

        let (program, mut stream) = (gpu.compile(tape.dispatches())?, gpu.stream()?);
        aggregator
            .nodes
            .write(&mut stream, &[&vec![0.0; items * dim][..], &known[0].values, &known[1].values].concat())?;
        aggregator.relations.write(&mut stream, &relations.values)?;
        aggregator.w.write(&mut stream, &w.values)?;
        stream.run(&program)?;
        Ok(Tensor { width: dim, values: placed.read(&mut stream, 0..items)? })
    }
}

/// What a trained model can show about the items' facts.
pub struct Survey {
    /// Fills both buffers. Views on it are drawn from the epoch's seed.
    pub tape: Tape,
    /// The facts that feed each item.
    pub facts: Vec<Vec<Fact>>,
    /// Each fact's share of its item's attention, as f32.
    pub attention: Buffer,
    /// Each item's consistency, as f32.
    pub consistency: Buffer,
}

/// Each item's facts, with the attention that each gets.
type Attended = Vec<Vec<(Fact, f32)>>;

impl Survey {
    /// Returns the attended facts, and each item's mean consistency over several draws. `views` seeds each draw.
    pub(crate) fn take(&self, stream: &mut Stream, views: impl Fn(usize) -> Step) -> Result<(Attended, Vec<f32>)> {
        let program = stream.gpu().compile(self.tape.dispatches())?;
        let mut means = vec![0.0; self.facts.len()];
        for draw in 0..CONSISTENCY_DRAWS {
            views(draw).write(stream, &self.tape.context)?;
            stream.run(&program)?;
            for (mean, cosine) in means.iter_mut().zip(stream.read::<f32>(&self.consistency, 0..self.facts.len())?) {
                *mean += cosine / CONSISTENCY_DRAWS as f32;
            }
        }
        let mut attention = stream.read::<f32>(&self.attention, 0..self.facts.iter().map(Vec::len).sum())?.into_iter();
        let attended = self.facts.iter().map(|own| own.iter().copied().zip(&mut attention).collect()).collect();
        Ok((attended, means))
    }
}

/// TransE's batches: in each pass, one triple for each head.
pub struct Triples {
    triples: Vec<Triple>,
    heads: usize,
    first_node: u32,
    buffers: TripleBuffers,
    seed: u64,
}

impl Triples {
    /// Batches that fill `buffers`. The knowledge graph's nodes have the rows below the context's users.
    pub fn new(context: &Context, knowledge: &Knowledge, buffers: TripleBuffers, seed: u64) -> Triples {
        let triples = knowledge.triples.clone();
        let heads = triples.chunk_by(|a, b| a.head == b.head).count();
        Triples { triples, heads, first_node: context.shape.users as u32, buffers, seed }
    }
}

impl Sampler for Triples {
    fn steps(&self) -> usize {
        self.heads.div_ceil(self.buffers.capacity())
    }

    fn epoch(&self, epoch: usize) -> Batches<'_> {
        let drawn = triples_by_head(&self.triples, self.seed, epoch);
        Box::new(move |index, clock| {
            let row = |node: u32| self.first_node + node;
            let samples = drawn[index * self.buffers.capacity()..].iter().take(self.buffers.capacity());
            let samples =
                samples.map(|&(triple, other)| [row(triple.head), row(triple.tail), row(other), triple.relation]);
            let mut batch = TripleBatch::new(samples.collect());
            batch.step.second_adam = clock;
            let buffers = self.buffers.clone();
            Box::new(move |stream, context| batch.write(stream, context, &buffers))
        })
    }
}
