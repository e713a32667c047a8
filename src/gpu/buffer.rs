//! Buffers that are described first and allocated on first use.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, OnceLock};

use bytemuck::Pod;

use super::{Dispatch, Gpu};

/// A handle to device memory. It belongs to the first [`Gpu`] that uses it; clones name the same memory.
#[derive(Clone)]
pub struct Buffer(Arc<Inner>);

struct Inner {
    label: String,
    size: usize,
    contents: Mutex<Vec<u32>>,
    allocated: OnceLock<wgpu::Buffer>,
}

impl Buffer {
    /// At least `bytes` bytes of zeros.
    pub fn zeros(label: &str, bytes: usize) -> Buffer {
        Buffer::new(label, bytes, Vec::new())
    }

    /// A buffer that starts as `values`, whose type is made of 32-bit words.
    pub fn holding<T: Pod>(label: &str, values: &[T]) -> Buffer {
        Buffer::new(label, size_of_val(values), bytemuck::cast_slice(values).to_vec())
    }

    fn new(label: &str, bytes: usize, contents: Vec<u32>) -> Buffer {
        // A binding must hold one element, and the widest that a shader declares has 32 bytes.
        let size = bytes.max(1).next_multiple_of(32);
        Buffer(Arc::new(Inner { label: label.into(), size, contents: contents.into(), allocated: OnceLock::new() }))
    }

    /// What it holds, for messages.
    pub fn label(&self) -> &str {
        &self.0.label
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.0.size
    }

    /// Equal for handles to the same memory, while they live.
    pub fn id(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }

    pub(super) fn on(&self, gpu: &Gpu) -> &wgpu::Buffer {
        use wgpu::BufferUsages as Usage;
        self.0.allocated.get_or_init(|| {
            let uniform = if self.size() <= 256 { Usage::UNIFORM } else { Usage::empty() };
            let usage = Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST | uniform;
            let buffer = gpu.allocate(self.label(), self.size(), usage);
            let contents = std::mem::take(&mut *self.0.contents.lock().expect("only this line locks it"));
            if !contents.is_empty() {
                gpu.queue.write_buffer(&buffer, 0, bytemuck::cast_slice(&contents));
            }
            buffer
        })
    }
}

/// Bytes in all the distinct buffers that these dispatches use.
pub fn footprint<'a>(dispatches: impl IntoIterator<Item = &'a Dispatch>) -> usize {
    let mut counted = HashSet::new();
    let buffers = dispatches.into_iter().flat_map(|dispatch| dispatch.buffers.values());
    buffers.filter(|buffer| counted.insert(buffer.id())).map(Buffer::size).sum()
}
