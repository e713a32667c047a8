//! The TransE loss, with the L1 distance.

use super::segments::{CHUNK, Quad, Segments, group};
use super::{Context, Layout, Step, Table, Tape};
use crate::Result;
use crate::gpu::{Buffer, Stream};

/// Device memory for batches of triples.
#[derive(Clone)]
pub struct TripleBuffers {
    capacity: usize,
    nodes: usize,
    relations: usize,
    samples: Buffer,
    by_node: Segments,
    by_relation: Segments,
}

impl TripleBuffers {
    /// The most triples in a batch.
    pub fn capacity(&self) -> usize {
        self.capacity
    }
}

/// One TransE step's batch, ready to upload.
pub struct TripleBatch {
    /// Its size. The caller fills in Adam's clock.
    pub step: Step,
    samples: Vec<Quad>,
    by_node: Vec<Quad>,
    by_relation: Vec<Quad>,
}

impl TripleBatch {
    /// Sorts `samples` (the rows of head, tail and false tail, then the relation) by node and by relation.
    pub fn new(samples: Vec<[u32; 4]>) -> TripleBatch {
        let (mut by_node, mut by_relation) = (Vec::new(), Vec::new());
        for (at, &[head, tail, other, relation]) in (0..).zip(&samples) {
            by_node.extend([head, tail, other].map(|row| (row, [head, tail, other, at])));
            by_relation.push((relation, [head, tail, other, at]));
        }
        let [by_node, by_relation] = [by_node, by_relation].map(|mut keyed| {
            keyed.sort_unstable();
            keyed.dedup();
            group(&keyed)
        });
        let step = Step { pairs: samples.len() as u32, share: 1.0 / samples.len() as f32, ..Step::default() };
        TripleBatch { step, samples, by_node, by_relation }
    }

    /// Queues this batch's upload.
    ///
    /// # Panics
    /// If it does not fit the tables that `buffers` came with: shaders do not check.
    pub fn write(&self, stream: &mut Stream, context: &Context, buffers: &TripleBuffers) -> Result<()> {
        let fits = |&[h, t, other, r]: &Quad| {
            (h.max(t).max(other) as usize) < buffers.nodes && (r as usize) < buffers.relations
        };
        assert!(self.samples.len() <= buffers.capacity && self.samples.iter().all(fits));
        self.step.write(stream, context)?;
        stream.write(&buffers.samples, &self.samples)?;
        stream.write(&buffers.by_node.list, &self.by_node)?;
        stream.write(&buffers.by_relation.list, &self.by_relation)
    }
}

/// Adds `mean softplus(‖x_h + r − x_t‖₁ − ‖x_h + r − x_t′‖₁)` over batches of up to `capacity` triples to the loss.
/// `relations` has one slab.
pub fn transe(tape: &mut Tape, x: &Table, relations: &Table, capacity: usize) -> TripleBuffers {
    // Before the first upload, every sample names row 0 of both tables.
    x.expect("transe", x.rows.max(1), x.layout);
    relations.expect("transe", relations.rows.max(1), Layout::whole(x.layout.dim));
    let buffers = TripleBuffers {
        capacity,
        nodes: x.rows,
        relations: relations.rows,
        samples: Buffer::zeros("sampled triples", 16 * capacity),
        by_node: Segments::changing("triples by node", x.rows.min(3 * capacity), 3 * capacity, capacity, CHUNK),
        by_relation: Segments::changing("triples by relation", relations.rows.min(capacity), capacity, capacity, CHUNK),
    };
    let (context, x, relations, batch) = (tape.context.clone(), x.clone(), relations.clone(), buffers.clone());
    let (slopes, loss) = (tape.buffer(4 * capacity), tape.loss("transe", capacity));
    let kernel = |name| {
        let kernel = context.kernel(shader!("transe"), name).bind("samples", &batch.samples);
        kernel.bind("relations", relations.slab(0)).bind("slopes", &slopes)
    };
    let (forward, backward) = (kernel("forward").bind("loss", &loss), kernel("backward"));
    for slab in &x.slabs {
        tape.push(context.dots(forward.clone().bind("x", &slab.buffer), slab, capacity, 4));
    }
    tape.later(move |tape| {
        let (d_x, d_relations) = (tape.gradient(&x, 0..x.rows), tape.gradient(&relations, 0..relations.rows));
        for (s, slab) in x.slabs.iter().enumerate() {
            for (whole, gradient, list) in
                [(false, d_x.slab(s), &batch.by_node), (true, d_relations.slab(0), &batch.by_relation)]
            {
                let backward = backward.clone().constant("RELATIONS", whole).bind("x", &slab.buffer);
                tape.sum_rows(backward.bind("gradient", gradient), slab, list, 4);
            }
        }
    });
    buffers
}
