//! The operations that models are made of: one file each, forward beside backward, with a same-named shader.
//!
//! An operation appends its forward dispatches to a [`Tape`] and leaves it the recipe for its backward ones. Nothing
//! here runs anything: the result is a fixed list of dispatches, replayed every step.

/// The WGSL file of this name in `shaders/`.
macro_rules! shader {
    ($name:literal) => {
        $crate::gpu::Shader {
            name: $name,
            source: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/", $name, ".wgsl")),
        }
    };
}
pub(crate) use shader;

mod adam;
mod aggregate;
mod align;
mod batch;
mod bpr;
pub(crate) mod context;
pub(crate) mod frames;
mod graph;
mod info_nce;
mod l2;
mod perturb;
mod project;
mod propagate;
mod segments;
mod softmax_pass;
mod table;
mod tape;
mod transe;
mod views;

pub use adam::{Parameter, adam, adam_clock};
pub use aggregate::{Aggregated, FactView, Facts, aggregate};
pub use batch::{Batch, BatchShape, Step};
pub use bpr::bpr;
pub use context::Context;
pub use graph::Graph;
pub use info_nce::{Anchors, Contrast, Negatives, info_nce};
pub use l2::l2;
pub use project::project;
pub use propagate::{Propagated, Propagation, Start, propagate};
pub use softmax_pass::runs_on_matrices;
pub use table::{Layout, Table};
pub use tape::{Losses, Rows, Tape};
pub use transe::{TripleBatch, TripleBuffers, transe};
pub use views::{MOST_KEPT, consistency, keep_chances, thin, uniform_chances};
