//! The learned models: one file each, with its settings, parameters, encoder and losses.
//!
//! No model spells out a backward pass. To add one, implement [`Declaration`] for its [`settings!`](crate::settings!)
//! and, to give it a name on the command line, add it to [`MODELS`].

mod bpr;
mod cgcl;
mod declaration;
mod defaults;
mod kgcl;
mod knowledge;
mod learner;
mod lightgcn;
mod net;
mod network;
mod sgl;
mod xsimgcl;

pub use declaration::{Declaration, Model, Needs};
pub use defaults::DataShape;
pub use knowledge::Survey;
pub use learner::Learner;
pub use net::{Auxiliary, Batches, Net, Pass, Sampler, Upload};
#[doc(hidden)]
pub use network::{Network, Part, Weight, Work};

pub(crate) use sgl::ViewContrast;

use crate::Result;
pub(crate) use crate::settings::unknown;
pub use crate::settings::{Accepts, Search, Setting, Settings, Value};

/// Every built-in model.
pub static MODELS: &[&Model] =
    &[&kgcl::KGCL, &cgcl::CGCL, &lightgcn::LIGHTGCN, &sgl::SGL, &xsimgcl::XSIMGCL, &bpr::BPR];

/// The range of a loss's weight.
const WEIGHT: Accepts = Accepts::Real(0.0, 1e3);
/// The range of InfoNCE's temperature.
const TEMPERATURE: Accepts = Accepts::Real(0.025, 100.0);
/// The range of the number of sampled negatives.
const NEGATIVES: Accepts = Accepts::Whole(0, 4_000_000);
/// The search for a value of which only the order of magnitude is known.
const WIDELY: Search = Search::Times(&[0.25, 0.5, 1.0, 2.0, 4.0]);
/// The search for a temperature.
const WARMER_OR_COLDER: Search = Search::Times(&[0.75, 1.0, 1.5, 2.0]);

crate::settings! {
    /// The settings that all learned models have.
    pub struct Common {
        /// Width of every vector
        dim: usize = 64, Multiples(8, 512), Times(&[0.5, 1.0, 2.0]);
        /// Layers of propagation
        layers: usize = 3, Whole(0, 16), Among(&[2.0, 3.0, 4.0]);
        /// Pairs in a step
        batch: usize = 2048, Whole(1, 1 << 21);
        /// Adam's learning rate
        lr: f64 = 1e-3, Real(0.0, 1e38), WIDELY;
        /// Weight of the L2 penalty on the batch's rows
        l2: f32 = 1e-4, WEIGHT, Among(&[0.0, 1e-5, 1e-4, 1e-3, 3e-3, 1e-2]);
        /// Spread of the normal start; 0 for Xavier-uniform
        init_std: f32 = 0.1, Real(0.0, 10.0);
        /// The most epochs; without validation, exactly these
        epochs: usize = 200, Whole(1, 1_000_000);
        /// Epochs without a better validation recall before stopping
        patience: usize = 30, Whole(1, 1_000_000);
    }
}

impl Settings {
    /// The settings that all learned models have, typed.
    pub fn common(&self) -> Common {
        self.read()
    }
}

impl Model {
    /// The built-in model with this name, in any case.
    pub fn named(name: &str) -> Result<&'static Model> {
        let found = MODELS.iter().copied().find(|model| model.name.eq_ignore_ascii_case(name));
        found.ok_or_else(|| unknown("model", name, &MODELS.iter().map(|model| model.name).collect::<Vec<_>>()))
    }
}
