//! The models: one file each, with its settings and its forward pass to the loss.
//!
//! No model spells out a backward pass. To add one, write a [`Model`] and, to give it a name on the command line, add
//! it to [`MODELS`].

mod cgcl;
mod defaults;
mod kgcl;
pub(crate) mod knowledge;
mod lightgcn;
mod net;
mod sgl;
mod xsimgcl;

pub use defaults::DataShape;
pub(crate) use net::TRIPLES_PER_STEP;
pub use net::{Net, Network, Readout, Weight};

use crate::Result;
pub(crate) use crate::settings::unknown;
pub use crate::settings::{Accepts, Setting, Settings, Value};

/// Every built-in model.
pub static MODELS: &[&Model] = &[&kgcl::KGCL, &cgcl::CGCL, &lightgcn::LIGHTGCN, &sgl::SGL, &xsimgcl::XSIMGCL];

/// A model's definition.
pub struct Model {
    /// Its name, in lower case.
    pub name: &'static str,
    /// Its settings beyond those that all models have. Redefining one of those changes its `paper` value.
    pub settings: &'static [&'static [Setting]],
    /// Where its defaults for some data differ from the `paper` preset and the rules that all models share.
    pub defaults: fn(&DataShape) -> Vec<(&'static str, f64)>,
    /// Records its forward passes, once, and says how final vectors are made.
    pub declare: fn(&mut Net) -> Result<Readout>,
}

const L2: Setting = Setting::new("l2", Accepts::Real(0.0, 1e3), 1e-4, "Weight of the L2 penalty on the batch's rows");
const LAYERS: Setting = Setting::new("layers", Accepts::Whole(0, 16), 3.0, "Layers of propagation");
const INIT_STD: Setting =
    Setting::new("init_std", Accepts::Real(0.0, 10.0), 0.1, "Spread of the normal start; 0 for Xavier-uniform");
const TAU: Setting = Setting::new("tau", Accepts::Real(0.025, 100.0), 0.2, "InfoNCE's temperature");
const CL: Setting = Setting::new("cl", Accepts::Real(0.0, 1e3), 0.1, "Weight of the contrastive loss");
const NEGATIVES: Setting = Setting::new(
    "negatives",
    Accepts::Whole(0, 4_000_000),
    0.0,
    "Users and items drawn for InfoNCE each step; 0 for all",
);

const COMMON: &[Setting] = &[
    Setting::new("dim", Accepts::Multiples(8, 512), 64.0, "Width of every vector"),
    LAYERS,
    Setting::new("batch", Accepts::Whole(1, 1 << 21), 2048.0, "Pairs in a step"),
    Setting::new("lr", Accepts::Real(0.0, 1e38), 1e-3, "Adam's learning rate"),
    L2,
    INIT_STD,
    Setting::new("epochs", Accepts::Whole(1, 1_000_000), 200.0, "The most epochs; without validation, exactly these"),
    Setting::new(
        "patience",
        Accepts::Whole(1, 1_000_000),
        30.0,
        "Epochs without a better validation recall before stopping",
    ),
];

impl Model {
    /// The built-in model with this name, in any case.
    pub fn named(name: &str) -> Result<&'static Model> {
        let found = MODELS.iter().copied().find(|model| model.name.eq_ignore_ascii_case(name));
        found.ok_or_else(|| unknown("model", name, &MODELS.iter().map(|model| model.name).collect::<Vec<_>>()))
    }

    /// The settings of the `paper` preset.
    pub fn paper(&self) -> Settings {
        Settings::new(COMMON.iter().chain(self.settings.iter().copied().flatten()))
    }
}
