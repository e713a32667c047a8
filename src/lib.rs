//! Trains graph recommenders on any GPU.

pub mod bench;
pub mod data;
mod error;
pub mod gpu;
pub mod models;
pub mod ops;
pub mod rank;
pub mod run;
pub mod train;
pub mod tune;

pub use error::{Error, Result};
