//! Trains graph recommenders on any GPU.

pub mod data;
mod error;

pub use error::{Error, Result};
