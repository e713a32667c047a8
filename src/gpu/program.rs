//! Compiling dispatches into pipelines and prebuilt bind groups.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use rayon::prelude::*;

use super::shader::Slot;
use super::{Dispatch, Fault, Gpu, Scalar, vulkan};
use crate::{Error, Result};

/// Bytes set aside for each uniform struct of arguments: WebGPU's default offset alignment.
const ARGS_BYTES: usize = 256;

pub(super) struct Pipeline {
    handle: wgpu::ComputePipeline,
    slots: Vec<Slot>,
}

pub(super) struct Launch {
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
    grid: [u32; 3],
    /// See [`super::Profile::load`].
    pub load: f64,
}

impl Launch {
    pub fn record(&self, pass: &mut wgpu::ComputePass) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bindings, &[]);
        pass.dispatch_workgroups(self.grid[0], self.grid[1], self.grid[2]);
    }
}

/// A fixed list of dispatches, ready to be replayed by a [`super::Stream`].
pub struct Program(pub(super) Vec<Launch>);

impl Gpu {
    /// Builds the pipelines that these dispatches need and this device lacks, in parallel.
    pub fn prepare<'a>(&self, dispatches: impl IntoIterator<Item = &'a Dispatch>) -> Result<()> {
        let mut missing: HashMap<_, _> =
            dispatches.into_iter().map(|d| ((d.variant.clone(), self.checked), d)).collect();
        missing.retain(|key, _| !self.pipelines.lock().expect("never held across a panic").contains_key(key));
        let built = missing.into_par_iter().map(|(key, dispatch)| Ok((key, Arc::new(self.pipeline(dispatch)?))));
        let built: Vec<_> = built.collect::<Result<_>>()?;
        if let Some(cache) = self.cache.as_ref().filter(|_| !built.is_empty()) {
            self.guard(|| Ok(cache.save().ok()))?;
        }
        self.pipelines.lock().expect("never held across a panic").extend(built);
        Ok(())
    }

    /// Allocates the buffers of these dispatches. [`Gpu::ran_out`] tells whether a failure was for lack of memory.
    pub fn reserve<'a>(&self, dispatches: impl IntoIterator<Item = &'a Dispatch>) -> Result<()> {
        for buffer in dispatches.into_iter().flat_map(|dispatch| dispatch.buffers.values()) {
            if buffer.size() > self.profile.binding {
                let (label, size, most) = (buffer.label(), buffer.size().div_ceil(1 << 10), self.profile.binding >> 10);
                let name = &self.info.name;
                return Err(Error::device(format!(
                    "the {label} need {size} KiB in one buffer, and {name} allows {most} KiB"
                )));
            }
            self.guard(|| Ok(buffer.on(self)))?;
        }
        Ok(())
    }

    /// Builds pipelines, allocates buffers and binds them.
    pub fn compile(&self, dispatches: &[Dispatch]) -> Result<Program> {
        self.reserve(dispatches)?;
        self.prepare(dispatches)?;
        let pipelines: Vec<_> = {
            let known = self.pipelines.lock().expect("never held across a panic");
            dispatches.iter().map(|d| known[&(d.variant.clone(), self.checked)].clone()).collect()
        };
        let unbound = dispatches.iter().zip(&pipelines).flat_map(|(dispatch, pipeline)| {
            let slots = pipeline.slots.iter().filter(|slot| !dispatch.buffers.contains_key(slot.name.as_str()));
            slots.flat_map(|slot| arguments(dispatch, slot))
        });
        let words: Vec<u32> = unbound.collect();

        self.guard(|| {
            let usage = wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST;
            let args = self.allocate("arguments", size_of_val(&words[..]), usage);
            self.queue.write_buffer(&args, 0, bytemuck::cast_slice(&words));
            let mut offsets = (0..).step_by(ARGS_BYTES);
            let launches = dispatches.iter().zip(&pipelines).map(|(dispatch, pipeline)| {
                let entries = pipeline.slots.iter().map(|slot| {
                    let resource = match dispatch.buffers.get(slot.name.as_str()) {
                        Some(buffer) => buffer.on(self).as_entire_binding(),
                        None => wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                            buffer: &args,
                            offset: offsets.next().unwrap_or_default(),
                            size: wgpu::BufferSize::new(ARGS_BYTES as u64),
                        }),
                    };
                    wgpu::BindGroupEntry { binding: slot.binding, resource }
                });
                let bindings = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
                    label: Some(&dispatch.label()),
                    layout: &pipeline.handle.get_bind_group_layout(0),
                    entries: &entries.collect::<Vec<_>>(),
                });
                let load = self.profile.load(dispatch.bytes, dispatch.flops);
                let mut grid = dispatch.grid;
                if self.suffers(Fault::MiscompileKernels, dispatch) {
                    grid[0] /= 2;
                }
                Launch { pipeline: pipeline.handle.clone(), bindings, grid, load }
            });
            Ok(Program(launches.collect()))
        })
    }

    /// Builds one pipeline. A kernel that the driver rejects is an error, and no failure of the device.
    fn pipeline(&self, dispatch: &Dispatch) -> Result<Pipeline> {
        let mut assembled = dispatch.assemble();
        let (slots, label) = (assembled.slots(), dispatch.label());
        if self.adapter.handle.get_info().backend == wgpu::Backend::Vulkan {
            vulkan::mend_subgroup_barriers(&mut assembled.module);
        }
        let source = wgpu::ShaderSource::Naga(Cow::Owned(assembled.module));
        let checked = self.checked || !dispatch.is_trusted();
        let checks =
            if checked { wgpu::ShaderRuntimeChecks::checked() } else { wgpu::ShaderRuntimeChecks::unchecked() };
        self.guard(|| {
            if self.suffers(Fault::CrashOnKernels, dispatch) {
                self.device.destroy();
            }
            // A scope belongs to its thread, so pipelines that are built in parallel each get their own errors.
            let outer = self.device.push_error_scope(wgpu::ErrorFilter::Validation);
            let inner = self.device.push_error_scope(wgpu::ErrorFilter::Internal);
            let descriptor = wgpu::ShaderModuleDescriptor { label: Some(&label), source };
            // SAFETY: only built-in operations go unchecked. They size every buffer for the indices that they build,
            // and bound every loop.
            let module = unsafe { self.device.create_shader_module_trusted(descriptor, checks) };
            let handle = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(&label),
                layout: None,
                module: &module,
                entry_point: Some(if self.suffers(Fault::RejectKernels, dispatch) { "absent" } else { "main" }),
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &[],
                    zero_initialize_workgroup_memory: false,
                },
                cache: self.cache.as_ref().map(|cache| &cache.handle),
            });
            match pollster::block_on(inner.pop()).or(pollster::block_on(outer.pop())) {
                Some(error) => Err(Error::device(format!("{} rejected the kernel {label}: {error}", self.info.name))),
                None => Ok(Pipeline { handle, slots }),
            }
        })
    }

    /// Whether this fault is injected into this dispatch's kernel.
    fn suffers(&self, fault: fn(&'static str) -> Fault, dispatch: &Dispatch) -> bool {
        let mut set = dispatch.variant.constants.iter().filter(|(_, value)| **value != Scalar::Flag(false));
        set.any(|(name, _)| self.options.fault == Some(fault(name)))
    }
}

/// Lays a dispatch's arguments out as the shader declares them.
fn arguments(dispatch: &Dispatch, slot: &Slot) -> [u32; ARGS_BYTES / 4] {
    assert!(!slot.members.is_empty(), "{}: nothing is bound to {}", dispatch.label(), slot.name);
    let mut words = [0; ARGS_BYTES / 4];
    for (name, offset, real) in &slot.members {
        words[offset / 4] = match (dispatch.args.get(name.as_str()), real) {
            (Some(&Scalar::Real(word)), true) | (Some(&Scalar::Whole(word)), false) => word,
            (Some(&Scalar::Flag(flag)), false) => flag.into(),
            _ => panic!("{}: the argument {name} is missing or of the wrong type", dispatch.label()),
        };
    }
    words
}
