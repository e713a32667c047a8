//! Adapters, buffers, shader assembly, recorded programs and timing: the only module that names wgpu.
//!
//! GPU work is plain data. A [`Dispatch`] names a kernel and its [`Buffer`]s without touching a device, so a whole
//! training step can be sized, and its shaders validated, before anything is allocated. [`Gpu::compile`] turns
//! dispatches into a [`Program`], and a [`Stream`] replays programs.

mod adapter;
mod buffer;
mod cache;
mod device;
mod dispatch;
mod environment;
mod pace;
mod profile;
mod program;
mod shader;
mod stream;
mod timing;
mod vulkan;

pub use adapter::{Adapter, AdapterInfo, AdapterKind, adapters};
pub use buffer::{Buffer, footprint};
pub use device::{Fault, Gpu, GpuOptions, panic_is_caught};
pub use dispatch::{Dispatch, Scalar};
pub use environment::manage_environment;
pub use profile::{Matrix, Profile};
pub use program::Program;
pub use shader::{Assembled, Shader};
pub use stream::Stream;
#[doc(hidden)]
pub use vulkan::mend_subgroup_barriers;
