//! Trains graph recommenders on any GPU.

pub mod data;
mod error;
pub mod gpu;
pub mod models;
pub mod ops;
pub mod rank;
pub mod train;

pub use error::{Error, Result};
