//! Compiled pipelines, kept from one process to the next. wgpu can do that only on Vulkan.
//!
//! The file is only ever a saving, so one that cannot be read or written is no error.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use xxhash_rust::xxh3::xxh3_64;

/// A driver never drops anything from a cache, so one that has outgrown this starts afresh.
const MOST_BYTES: usize = 64 << 20;

/// An adapter's cache, and the file that holds it: a checksum, and then the driver's data.
pub(super) struct Cache {
    pub handle: wgpu::PipelineCache,
    path: PathBuf,
    /// The checksum in that file.
    saved: AtomicU64,
}

impl Cache {
    /// `None` if the device has no such caches, or the user has no folder for them.
    pub fn open(device: &wgpu::Device, adapter: &wgpu::AdapterInfo) -> Option<Cache> {
        device.features().contains(wgpu::Features::PIPELINE_CACHE).then_some(())?;
        let path = dirs::cache_dir()?.join("recgraph").join(wgpu::util::pipeline_cache_key(adapter)?);
        let file = std::fs::read(&path).unwrap_or_default();
        let is_whole = |(checksum, data): &(&[u8; 8], &[u8])| u64::from_le_bytes(**checksum) == xxh3_64(data);
        let data = file.split_first_chunk().filter(is_whole).map(|(_, data)| data).filter(|it| it.len() <= MOST_BYTES);
        // SAFETY: by its checksum, this is what `get_data` returned. wgpu refuses what another driver wrote.
        let handle = unsafe {
            device.create_pipeline_cache(&wgpu::PipelineCacheDescriptor { label: None, data, fallback: true })
        };
        Some(Cache { handle, path, saved: AtomicU64::new(data.map_or(0, xxh3_64)) })
    }

    /// Replaces the file in one step, if the cache has changed.
    pub fn save(&self) -> io::Result<()> {
        let Some(data) = self.handle.get_data() else { return Ok(()) };
        let checksum = xxh3_64(&data);
        if self.saved.swap(checksum, Ordering::Relaxed) != checksum {
            let folder = self.path.parent().expect("the path was joined to a folder");
            std::fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&checksum.to_le_bytes())?;
            file.write_all(&data)?;
            file.persist(&self.path)?;
        }
        Ok(())
    }
}
