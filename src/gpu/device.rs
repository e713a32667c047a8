//! An open device, and turning its failures into errors.

use std::cell::Cell;
use std::collections::HashMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex, OnceLock};

use super::adapter::MATRIX_FEATURES;
use super::cache::Cache;
use super::dispatch::Variant;
use super::environment::tuned_adapter;
use super::program::Pipeline;
use super::{Adapter, AdapterInfo, AdapterKind, Matrix, Profile};
use crate::{Error, Result, option, option_as};

/// Which adapter to use, and how.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[cfg_attr(feature = "cli", command(next_help_heading = "Adapter", about = None, long_about = None))]
pub struct GpuOptions {
    /// The adapter: an index from `recgraph devices`, part of its name, a PCI address, or gpu:N [default: the best]
    #[cfg_attr(feature = "cli", arg(long, value_name = "INDEX|NAME"))]
    pub device: Option<String>,
    /// Ask only for WebGPU's default limits and no optional feature, and compute in f32
    #[cfg_attr(feature = "cli", arg(long))]
    pub portable: bool,
    /// Use cooperative matrices on a software adapter too, where they are slower than f32
    #[cfg_attr(feature = "cli", arg(long, conflicts_with = "portable"))]
    pub force_matrix: bool,
    /// Refuse work that needs more device memory than this
    #[cfg_attr(feature = "cli", arg(long, value_name = "MIB"))]
    pub max_memory: Option<usize>,
    /// A failure to inject, for testing how a program copes.
    #[cfg_attr(feature = "cli", arg(skip))]
    pub fault: Option<Fault>,
}

/// A failure to inject. A number counts a stream's submissions or passes from 0. A name is that of a shader's constant,
/// and stands for the kernels in which it is set and is not false.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The device is lost at this submission, as after a watchdog reset.
    LoseDevice(u32),
    /// This submission never runs but reports success.
    DropSubmission(u32),
    /// This pass never runs while the rest of its submission does, as after a timeout on Metal.
    DropPass(u32),
    /// These kernels do not compile, as on Metal and DX12, where the device survives that.
    RejectKernels(&'static str),
    /// Compiling these kernels loses the device, as a driver's refusal does on Vulkan.
    CrashOnKernels(&'static str),
    /// These kernels run without complaint, and leave half of their work undone.
    MiscompileKernels(&'static str),
    /// Timestamp queries give zeros.
    ZeroTimestamps,
}

/// An open device. Clones share it, and its compiled pipelines.
#[derive(Clone)]
pub struct Gpu {
    /// The adapter's identity.
    pub info: AdapterInfo,
    /// How kernels are shaped here. Lowering a limit or turning a fast kernel off is always safe.
    pub profile: Profile,
    /// Matrix shapes to try, in order, should the profile's fail its check.
    pub matrices: Vec<Matrix>,
    /// Compile shaders with bounds checks and loop bounding, at several times the cost. On in debug builds; otherwise
    /// the host guarantees every index.
    pub checked: bool,
    pub(super) options: GpuOptions,
    pub(super) adapter: Adapter,
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    pub(super) pipelines: Arc<Mutex<Pipelines>>,
    pub(super) cache: Option<Arc<Cache>>,
    failure: Arc<OnceLock<String>>,
}

/// By variant, and whether it is checked.
type Pipelines = HashMap<(Variant, bool), Arc<Pipeline>>;

const OUT_OF_MEMORY: &str = "it is out of memory";

thread_local! {
    static GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Whether a panic on this thread would be caught and returned as an [`Error::Device`]. wgpu panics when a device is
/// lost during a wait, so a program's own panic hook may ask this, and then print nothing.
pub fn panic_is_caught() -> bool {
    GUARDED.get()
}

impl Gpu {
    /// Opens the adapter that `options` name.
    pub fn open(options: &GpuOptions) -> Result<Gpu> {
        Gpu::on(&tuned_adapter(options)?, options)
    }

    /// Opens `adapter`.
    pub fn on(adapter: &Adapter, options: &GpuOptions) -> Result<Gpu> {
        let software = adapter.info.kind == AdapterKind::Software;
        let use_matrices = !options.portable && (!software || options.force_matrix);
        let matrices = if use_matrices { adapter.matrices() } else { Vec::new() };
        let mut descriptor =
            wgpu::DeviceDescriptor { memory_hints: wgpu::MemoryHints::MemoryUsage, ..Default::default() };
        if !options.portable {
            let is_lavapipe_like = software && adapter.handle.get_info().backend == wgpu::Backend::Vulkan;
            let long_words = if is_lavapipe_like { wgpu::Features::SHADER_INT64 } else { wgpu::Features::empty() };
            descriptor.required_limits = adapter.handle.limits();
            descriptor.required_features = adapter.handle.features()
                & (wgpu::Features::TIMESTAMP_QUERY | wgpu::Features::PIPELINE_CACHE | long_words);
        }
        if !matrices.is_empty() {
            descriptor.required_features |= MATRIX_FEATURES;
            // SAFETY: one kernel uses the feature, within bounds, and it is checked against f32 before it is trusted.
            descriptor.experimental_features = unsafe { wgpu::ExperimentalFeatures::enabled() };
        }
        let (device, queue) = pollster::block_on(adapter.handle.request_device(&descriptor)).map_err(|error| {
            let (portable, device) = (option_as("portable", true), option("device"));
            Error::device(format!("cannot open {}: {error}; try {portable} or another {device}", adapter.info))
        })?;

        let failure = Arc::new(OnceLock::new());
        let (on_loss, on_error) = (failure.clone(), failure.clone());
        device.set_device_lost_callback(move |_, why| drop(on_loss.set(format!("the device was lost. {why}"))));
        device.on_uncaptured_error(Arc::new(move |error| {
            let _ = on_error.set(match error {
                wgpu::Error::OutOfMemory { .. } => OUT_OF_MEMORY.into(),
                other => other.to_string(),
            });
        }));

        let limits = device.limits();
        let binding = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);
        let profile = Profile {
            software,
            half: !options.portable,
            long_words: device.features().contains(wgpu::Features::SHADER_INT64),
            gathers: adapter.info.gathers(),
            matrix: matrices.first().copied(),
            binding: (binding as usize).min(Profile::LARGEST_BINDING),
            workgroup_memory: limits.max_compute_workgroup_storage_size as usize,
            registers: adapter.registers(),
        };
        Ok(Gpu {
            info: adapter.info.clone(),
            profile,
            matrices,
            checked: cfg!(debug_assertions),
            options: options.clone(),
            adapter: adapter.clone(),
            cache: Cache::open(&device, &adapter.handle.get_info()).map(Arc::new),
            device,
            queue,
            pipelines: Arc::default(),
            failure,
        })
    }

    /// If the device has failed, opens its adapter again, with the same profile. Clones keep the failed device, and its
    /// buffers are gone with it.
    pub(crate) fn recover(&mut self) -> Result<()> {
        if self.failure.get().is_some() {
            let Gpu { device, queue, pipelines, cache, failure, .. } = Gpu::on(&self.adapter, &self.options)?;
            *self = Gpu { device, queue, pipelines, cache, failure, ..self.clone() };
        }
        Ok(())
    }

    /// Bytes that work may use, where that is known: wgpu does not report a card's own memory.
    pub fn memory(&self) -> Option<usize> {
        let shares_host = matches!(self.info.kind, AdapterKind::Software | AdapterKind::Integrated);
        let host = shares_host.then(sysinfo::System::new).and_then(|system| system.ok()).map(|mut system| {
            system.refresh_memory();
            system.cgroup_limits().map_or(system.total_memory(), |group| group.total_memory) as usize
        });
        self.options.max_memory.map(|mib| mib.saturating_mul(1 << 20)).into_iter().chain(host).min()
    }

    /// Whether the device has failed for lack of memory.
    pub fn ran_out(&self) -> bool {
        self.failure.get().is_some_and(|cause| cause == OUT_OF_MEMORY)
    }

    pub(super) fn allocate(&self, label: &str, bytes: usize, usage: wgpu::BufferUsages) -> wgpu::Buffer {
        let (label, size) = (Some(label), bytes as u64);
        self.device.create_buffer(&wgpu::BufferDescriptor { label, size, usage, mapped_at_creation: false })
    }

    /// Records that the device has failed, and returns the first cause recorded.
    pub(super) fn fail(&self, cause: impl ToString) -> Error {
        let cause = self.failure.get_or_init(|| cause.to_string());
        Error::device(format!("{} failed: {}", self.info.name, cause.trim().trim_end_matches('.')))
    }

    /// Runs calls into wgpu, unless the device has already failed. wgpu reports a failure through a callback or, for
    /// a device lost while waiting, by panicking; both become an error here.
    pub(super) fn guard<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        let healthy = || self.failure.get().map_or(Ok(()), |cause| Err(self.fail(cause)));
        healthy()?;
        let outer = GUARDED.replace(true);
        let outcome = panic::catch_unwind(AssertUnwindSafe(calls));
        GUARDED.set(outer);
        healthy()?;
        outcome.unwrap_or_else(|payload| {
            let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
            Err(self.fail(text.unwrap_or("the device was lost")))
        })
    }
}
