//! Named arrays in safetensors files.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use safetensors::tensor::{Metadata, TensorView};
use safetensors::{Dtype, SafeTensorError};
use xxhash_rust::xxh3::Xxh3;

use super::folder::Change;
use super::sealed::{Stored, damaged, hex};
use crate::data::{Events, Pairs};
use crate::score::{Array, NamedArray};
use crate::{Error, Result, Tensor, Tensors};

/// Bytes that are read and hashed at a time, so that the hash finds them in the cache.
const PIECE: usize = 1 << 18;

/// An array to write.
pub struct View<'a> {
    name: String,
    dtype: Dtype,
    width: usize,
    bytes: &'a [u8],
}

impl<'a> View<'a> {
    pub fn real(name: &str, width: usize, values: &'a [f32]) -> View<'a> {
        View { name: name.into(), dtype: Dtype::F32, width, bytes: bytemuck::cast_slice(values) }
    }

    pub fn whole(name: &str, width: usize, values: &'a [u32]) -> View<'a> {
        View { name: name.into(), dtype: Dtype::U32, width, bytes: bytemuck::cast_slice(values) }
    }

    /// One for each tensor, with `prefix` before its name.
    pub fn tensors(prefix: &str, tensors: &'a Tensors) -> Vec<View<'a>> {
        tensors.iter().map(|(name, it)| View::real(&format!("{prefix}{name}"), it.width, &it.values)).collect()
    }

    /// One for each of a scorer's arrays, with `prefix` before its name.
    pub fn arrays(prefix: &str, arrays: &'a [NamedArray]) -> Vec<View<'a>> {
        let view = |(name, array): &'a NamedArray| match array {
            Array::Real { width, values } => View::real(&format!("{prefix}{name}"), *width, values),
            Array::Whole { width, values } => View::whole(&format!("{prefix}{name}"), *width, values),
        };
        arrays.iter().map(view).collect()
    }

    pub fn pairs(name: &str, pairs: &'a Pairs) -> Vec<View<'a>> {
        vec![
            View::whole(&format!("{name}.offsets"), 1, pairs.offsets()),
            View::whole(&format!("{name}.items"), 1, pairs.items()),
        ]
    }

    pub fn events(name: &str, events: &'a Events) -> Vec<View<'a>> {
        let times = events.times.as_deref().map(bytemuck::cast_slice);
        let times = times.map(|bytes| View { name: format!("{name}.times"), dtype: Dtype::F64, width: 1, bytes });
        View::pairs(name, &events.pairs).into_iter().chain(times).collect()
    }
}

impl Change<'_> {
    /// Writes arrays as matrices, and returns the file's checksum.
    pub fn write_arrays(&self, name: &str, arrays: &[View]) -> Result<String> {
        self.make(name, |path| {
            let views = arrays.iter().map(|&View { ref name, dtype, width, bytes }| {
                let rows = bytes.len() * 8 / dtype.bitsize() / width.max(1);
                Ok((name, TensorView::new(dtype, vec![rows, width], bytes)?))
            });
            let views: Result<Vec<_>, SafeTensorError> = views.collect();
            views.and_then(|views| safetensors::serialize_to_file(views, None, path)).map_err(|error| match error {
                SafeTensorError::IoError(error) => error,
                other => io::Error::other(other),
            })
        })
    }
}

struct Loaded {
    dtype: Dtype,
    width: usize,
    words: Vec<u32>,
}

/// A file of arrays, read whole and checked. Each array can be taken out once.
pub struct Arrays {
    path: PathBuf,
    arrays: BTreeMap<String, Loaded>,
}

/// Reads each array straight into memory of its own, which spares a large run a second copy. Also returns the checksum.
fn load(mut file: &File) -> io::Result<(BTreeMap<String, Loaded>, String)> {
    let size = file.metadata()?.len();
    let mut hasher = Xxh3::new();
    let mut fill = |bytes: &mut [u8]| {
        bytes.chunks_mut(PIECE).try_for_each(|piece| file.read_exact(piece).map(|()| hasher.update(piece)))
    };
    let mut length = [0; 8];
    fill(&mut length)?;
    let mut header = vec![0; u64::from_le_bytes(length).min(size) as usize];
    fill(&mut header)?;
    let metadata: Metadata = serde_json::from_slice(&header)?;
    if (8 + header.len() as u64).checked_add(metadata.data_len() as u64) != Some(size) {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut arrays = BTreeMap::new();
    for name in metadata.offset_keys() {
        let info = metadata.info(&name).ok_or(io::ErrorKind::InvalidData)?;
        let &[_, width] = &info.shape[..] else { return Err(io::ErrorKind::InvalidData.into()) };
        let mut words = vec![0u32; (info.data_offsets.1 - info.data_offsets.0) / 4];
        fill(bytemuck::cast_slice_mut(&mut words))?;
        arrays.insert(name, Loaded { dtype: info.dtype, width, words });
    }
    Ok((arrays, hex(hasher.digest())))
}

impl Arrays {
    pub fn read(stored: &Stored) -> Result<Arrays> {
        let (arrays, checksum) = stored.read(load)?;
        stored.expect(&checksum).map(|()| Arrays { path: stored.path.clone(), arrays })
    }

    /// The error for contents that make no sense.
    pub fn invalid(&self, what: &str) -> Error {
        damaged(&self.path, format!("`{what}` is missing or invalid"))
    }

    pub fn has(&self, name: &str) -> bool {
        self.arrays.contains_key(name)
    }

    fn take(&mut self, name: &str, dtype: Dtype) -> Result<Loaded> {
        self.arrays.remove(name).filter(|array| array.dtype == dtype).ok_or_else(|| self.invalid(name))
    }

    pub fn whole(&mut self, name: &str) -> Result<Vec<u32>> {
        Ok(self.take(name, Dtype::U32)?.words)
    }

    pub fn real(&mut self, name: &str) -> Result<Tensor> {
        let Loaded { width, words, .. } = self.take(name, Dtype::F32)?;
        let tensor = Tensor { width, values: bytemuck::cast_vec(words) };
        Some(tensor).filter(|tensor| width > 0 && tensor.is_finite()).ok_or_else(|| self.invalid(name))
    }

    /// Pairs whose items are below `items`.
    pub fn pairs(&mut self, name: &str, items: usize) -> Result<Pairs> {
        let offsets = self.whole(&format!("{name}.offsets"))?;
        Pairs::from_parts(offsets, self.whole(&format!("{name}.items"))?, items).ok_or_else(|| self.invalid(name))
    }

    pub fn events(&mut self, name: &str, items: usize) -> Result<Events> {
        let pairs = self.pairs(name, items)?;
        let name = format!("{name}.times");
        let times = self.has(&name).then(|| self.take(&name, Dtype::F64)).transpose()?;
        let times: Option<Vec<f64>> = times.map(|times| bytemuck::pod_collect_to_vec(&times.words));
        let fits = times.as_ref().is_none_or(|times| times.len() == pairs.len());
        if fits { Ok(Events { pairs, times }) } else { Err(self.invalid(&name)) }
    }

    fn names(&self, prefix: &str) -> Vec<(String, String)> {
        self.arrays.keys().filter_map(|name| Some((name.strip_prefix(prefix)?.into(), name.clone()))).collect()
    }

    /// Every array whose name starts with `prefix`, by the rest of its name.
    pub fn tensors(&mut self, prefix: &str) -> Result<Tensors> {
        self.names(prefix).into_iter().map(|(short, name)| Ok((short, self.real(&name)?))).collect()
    }

    /// The same, as a scorer takes them.
    pub fn arrays(&mut self, prefix: &str) -> BTreeMap<String, Array<'static>> {
        let array = |Loaded { dtype, width, words }| match dtype {
            Dtype::F32 => Array::Real { width, values: bytemuck::cast_vec(words).into() },
            _ => Array::Whole { width, values: words.into() },
        };
        let names = self.names(prefix).into_iter();
        names.filter_map(|(short, name)| Some((short, array(self.arrays.remove(&name)?)))).collect()
    }
}
