//! The closed-form scorer: its terms, and the fit of their weights. Knows no GPU.
//!
//! [`Terms`] counts paths through the pairs and the facts. [`Fitter`] finds [`Weights`] for them on held-out pairs, and
//! [`Terms::scorer`] collapses the weighted terms into a scorer. docs/paths.md has the method.

mod collapse;
mod contributions;
mod count;
mod facts;
mod features;
mod fit;
mod items;
mod neighbours;
mod panel;
mod progress;
mod regression;
mod spectrum;
mod term;
mod weights;

pub use contributions::Contribution;
pub use count::{Size, Terms};
pub use fit::{Fitted, Fitter};
pub use progress::Watch;
pub use weights::Weights;
