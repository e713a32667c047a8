//! What a model declares itself on.

use std::sync::Arc;

use super::{Common, Part};
use crate::Result;
use crate::data::Knowledge;
use crate::gpu::Stream;
use crate::ops::{Context, Graph, Layout, Parameter, Propagated, Propagation, Rows, Start, Table, Tape, propagate};

/// A model's inputs, and the tapes on which it records training.
pub struct Net<'a> {
    /// The settings that all models have.
    pub common: Common,
    /// Seeds whatever the model draws on the host.
    pub seed: u64,
    /// The training pairs.
    pub graph: Graph,
    /// The knowledge graph, if there is one and the model [needs](super::Needs) it.
    pub knowledge: Option<&'a Knowledge>,
    /// The learned vectors of users, then items, then the entities of `knowledge`.
    pub nodes: Table,
    /// Runs before each epoch's steps, without gradients.
    pub epoch: Tape,
    /// Runs for each batch.
    pub step: Tape,
    pub(super) parameters: Vec<(Parameter, Vec<Part>)>,
    pub(super) auxiliary: Option<Auxiliary>,
}

impl Net<'_> {
    /// Declares a learned table, which runs store under this name. It starts from a normal distribution with this
    /// spread, or with a spread of 0 from Xavier's uniform one.
    pub fn parameter(&mut self, name: &'static str, rows: usize, layout: Layout, spread: f32) -> Table {
        let parameter = Parameter::new(name, rows, layout);
        self.parameters.push((parameter.clone(), vec![Part { name, rows, spread }]));
        parameter.values
    }

    /// Declares the pass that alternates with the main steps.
    pub fn alternate(&mut self, auxiliary: Auxiliary) {
        self.auxiliary = Some(auxiliary);
    }
}

/// A second objective, which makes one pass over batches of its own before each epoch.
pub struct Auxiliary {
    /// One step's forward pass, to its loss.
    pub tape: Tape,
    /// The parameters that it updates, each from the row with this index to its last.
    pub moves: Vec<(Table, usize)>,
    /// Where its batches come from.
    pub sampler: Arc<dyn Sampler>,
}

/// Queues one batch's upload, with its [`crate::ops::Step`].
pub type Upload = Box<dyn FnOnce(&mut Stream, &Context) -> Result<()> + Send>;

/// Makes the batch with an index, given the value for its [`crate::ops::Step::second_adam`].
pub type Batches<'a> = Box<dyn Fn(usize, [f32; 2]) -> Upload + Sync + 'a>;

/// Draws an [`Auxiliary`] pass's batches, on other threads and ahead of the device.
pub trait Sampler: Send + Sync {
    /// Batches in a pass.
    fn steps(&self) -> usize;

    /// The batches of the pass before this epoch, counting from 1. They must be the same whenever it is asked.
    fn epoch(&self, epoch: usize) -> Batches<'_>;
}

/// Why an encoder is being recorded.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Training,
    Vectors,
    /// What each item passes to a user, before both ends' scales.
    Messages,
}

/// One use of a model's encoder: in a training step, or for inference.
pub struct Pass<'a> {
    /// The settings that all models have.
    pub common: Common,
    /// Where it records.
    pub tape: &'a mut Tape,
    /// See [`Net::nodes`].
    pub nodes: &'a Table,
    pub(super) graph: &'a Graph,
    pub(super) purpose: Purpose,
    /// The result of the last propagation.
    pub(super) propagated: Option<Table>,
}

impl Pass<'_> {
    /// Whether this is a training step, in which dropout and noise apply.
    pub fn is_training(&self) -> bool {
        self.purpose == Purpose::Training
    }

    /// Propagates `start` over the training pairs. Inference computes every row, in f32, without edge dropout or noise.
    pub fn propagate(&mut self, start: impl Into<Start>, mut how: Propagation) -> Propagated {
        if !self.is_training() {
            how = Propagation { rows: Rows::All, edge_keep: 1.0, noise: 0.0, exact: true, ..how };
        }
        if self.purpose == Purpose::Messages {
            // An item's layer reaches its users one layer later, so it counts with the next layer's weight.
            how.weights = if how.weights.len() > 1 { how.weights[1..].to_vec() } else { vec![0.0] };
            how.layers.clear();
        }
        let out = propagate(self.tape, self.graph, start, how);
        self.propagated = Some(out.total.clone());
        out
    }
}
