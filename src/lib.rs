//! Trains graph recommenders on any GPU.

mod error;

pub use error::{Error, Result};
