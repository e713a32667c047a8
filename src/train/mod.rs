//! The one training loop: epochs, validation and stopping.

mod check;
mod config;
mod engine;
mod feed;
mod fit;

pub use check::{KernelCheck, check_adapter, check_kernels, trust, trust_kernels};
pub use config::{Config, Plan, Preset};
pub(crate) use engine::Engine;
pub use engine::Fitted;
pub use fit::{Epoch, Fit, HostJudge, Judge, Progress};

pub use crate::tensor::{Tensor, Tensors};
