//! Trains graph recommenders and answers in your own ids: closed-form paths on the CPU, and learned models such as KGCL,
//! CGCL and LightGCN on any GPU.
//!
//! ```
//! use recgraph::run::Query;
//! use recgraph::train::Config;
//!
//! let data = recgraph::data::example(); // or `Dataset::load`, or `Dataset::from_pairs`
//! let run = recgraph::run::train(&data, &Config::model("lightgcn").set("epochs", 5))?;
//! println!("{:?}", run.summary.outcome.test.get("recall@20"));
//! for entry in run.recommend("ada", &Query::top(3))? {
//!     println!("{} {}", entry.item, entry.title);
//! }
//! # Ok::<(), recgraph::Error>(())
//! ```
//!
//! Most programs need three types: [`data::Dataset`], [`train::Config`] and [`run::Run`]. [`run::Trainer`] adds progress,
//! checkpoints and the choice of adapter. [`job`] updates and tunes runs, and [`report`] compares them. A new model
//! is a [`models::Declaration`] written in [`ops`].

#[doc(hidden)]
pub mod bench;
pub mod data;
mod error;
pub mod gpu;
pub mod job;
mod message;
pub mod models;
pub mod ops;
#[doc(hidden)]
pub mod paths;
#[cfg(feature = "python")]
mod python;
pub mod query;
pub mod rank;
pub mod report;
pub mod run;
#[doc(hidden)]
pub mod score;
#[macro_use]
pub mod settings;
mod tensor;
pub mod train;

pub use error::{Error, Result};
pub use message::{Message, Spelling, option, option_as};
pub use tensor::{Tensor, Tensors};
