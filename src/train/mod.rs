//! The one training loop: epochs, validation and stopping.

mod check;
mod config;
mod engine;
mod feed;
mod fit;

pub use check::{KernelCheck, check_adapter, check_kernels, trust};
pub use config::{Config, Plan, Preset};
pub use engine::{Engine, Fitted};
pub use fit::{Epoch, Fit, Progress};

pub use crate::tensor::{Tensor, Tensors};
