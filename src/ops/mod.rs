//! The operations that models are made of: one file each, forward beside backward, with a same-named shader.
//!
//! An operation appends its forward dispatches to a [`Tape`] and leaves it the recipe for its backward ones. Nothing
//! here runs anything: the result is a fixed list of dispatches, replayed every step.
//!
//! The built-in shaders run without bounds checks, so every operation checks its inputs' shapes as it is recorded, and
//! panics if they do not fit. Another crate adds an operation with a [`Kernel`], and tests it with [`gradient_error`].

/// The WGSL file of this name in `shaders/`.
macro_rules! shader {
    ($name:literal) => {
        $crate::gpu::Shader {
            name: $name,
            source: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/", $name, ".wgsl")),
        }
    };
}

mod adam;
mod aggregate;
mod align;
mod batch;
mod bpr;
mod context;
mod custom;
mod differences;
mod frames;
mod graph;
mod info_nce;
mod kept_scores;
mod l2;
mod perturb;
mod project;
mod propagate;
mod segments;
mod softmax_pass;
mod table;
mod tape;
pub(crate) mod top_k;
mod transe;
mod views;

pub use aggregate::{Aggregated, FactView, Facts, aggregate};
pub use batch::{BatchShape, Step};
pub use bpr::bpr;
pub use context::{Context, Sizes};
pub use custom::Kernel;
pub use differences::gradient_error;
pub use graph::Graph;
pub use info_nce::{Anchors, Contrast, Negatives, info_nce};
pub use project::project;
pub use propagate::{Propagated, Propagation, Start, propagate};
pub use table::{Layout, Table, TableShape};
pub use tape::{Losses, Rows, Tape};
pub use transe::{TripleBatch, TripleBuffers, transe};
pub use views::{consistency, keep_chances, thin, uniform_chances};
// The training loop calls these for every model, so only tests need them.
#[doc(hidden)]
pub use {
    adam::{Parameter, adam, adam_clock},
    batch::Batch,
    l2::l2,
    softmax_pass::runs_on_matrices,
};
