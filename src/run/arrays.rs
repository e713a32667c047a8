//! Named arrays in safetensors files.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use bytemuck::Pod;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};

use super::folder::{Folder, damaged, read_checked, verify};
use crate::Result;
use crate::train::{Tensor, Tensors};

/// An array to write: its name, type, width and bytes.
pub struct Array<'a>(String, Dtype, usize, &'a [u8]);

impl<'a> Array<'a> {
    pub fn real(name: &str, width: usize, values: &'a [f32]) -> Array<'a> {
        Array(name.into(), Dtype::F32, width, bytemuck::cast_slice(values))
    }

    pub fn whole(name: &str, width: usize, values: &'a [u32]) -> Array<'a> {
        Array(name.into(), Dtype::U32, width, bytemuck::cast_slice(values))
    }

    /// One for each tensor, with `prefix` before its name.
    pub fn all(prefix: &str, tensors: &'a Tensors) -> Vec<Array<'a>> {
        tensors
            .iter()
            .map(|(name, tensor)| Array::real(&format!("{prefix}{name}"), tensor.width, &tensor.values))
            .collect()
    }
}

impl Folder {
    /// Writes arrays as matrices, and returns the file's checksum.
    pub fn write_arrays(&self, name: &str, arrays: &[Array]) -> Result<String> {
        self.make(name, |path| {
            let views = arrays.iter().map(|&Array(ref name, dtype, width, bytes)| {
                Ok((name, TensorView::new(dtype, vec![bytes.len() / 4 / width, width], bytes)?))
            });
            let views: Result<Vec<_>, SafeTensorError> = views.collect();
            views.and_then(|views| safetensors::serialize_to_file(views, None, path)).map_err(|error| match error {
                SafeTensorError::IoError(error) => error,
                other => io::Error::other(other),
            })
        })
    }
}

/// A file of arrays, read whole and checked.
pub struct Arrays {
    path: PathBuf,
    bytes: Vec<u8>,
}

impl Arrays {
    pub fn read(path: &Path, checksum: &str) -> Result<Arrays> {
        Ok(Arrays { path: path.into(), bytes: read_checked(path, checksum)? })
    }

    /// The error for contents that make no sense.
    pub fn invalid(&self, what: &str) -> crate::Error {
        damaged(&self.path, format!("`{what}` is missing or invalid"))
    }

    fn parsed(&self) -> Result<SafeTensors<'_>> {
        SafeTensors::deserialize(&self.bytes).map_err(|error| damaged(&self.path, error))
    }

    fn get<T: Pod>(&self, name: &str, dtype: Dtype) -> Result<(Vec<T>, usize)> {
        let view = self.parsed()?.tensor(name).map_err(|_| self.invalid(name))?;
        match *view.shape() {
            [_, width] if view.dtype() == dtype && width > 0 => Ok((bytemuck::pod_collect_to_vec(view.data()), width)),
            _ => Err(self.invalid(name)),
        }
    }

    pub fn whole(&self, name: &str) -> Result<Vec<u32>> {
        Ok(self.get(name, Dtype::U32)?.0)
    }

    pub fn real(&self, name: &str) -> Result<Tensor> {
        let (values, width) = self.get(name, Dtype::F32)?;
        Some(Tensor { width, values }).filter(Tensor::is_finite).ok_or_else(|| self.invalid(name))
    }

    /// Every array whose name starts with `prefix`, by the rest of its name.
    pub fn all(&self, prefix: &str) -> Result<Tensors> {
        let parsed = self.parsed()?;
        let names = parsed.names().into_iter().filter_map(|name| Some((name.strip_prefix(prefix)?, name)));
        names.map(|(short, name)| Ok((short.to_owned(), self.real(name)?))).collect()
    }
}

/// Tensors that most queries do not need: a saved run checks their file when it opens, and reads it on first use.
pub struct Deferred {
    source: (PathBuf, String),
    loaded: OnceLock<Tensors>,
}

impl Deferred {
    pub fn holding(tensors: Tensors) -> Deferred {
        Deferred { source: Default::default(), loaded: tensors.into() }
    }

    pub fn open(path: &Path, checksum: &str) -> Result<Deferred> {
        verify(path, checksum)?;
        Ok(Deferred {
            source: (std::path::absolute(path).map_err(crate::Error::io(path))?, checksum.into()),
            loaded: OnceLock::new(),
        })
    }

    pub fn all(&self) -> Result<&Tensors> {
        if let Some(tensors) = self.loaded.get() {
            return Ok(tensors);
        }
        let tensors = Arrays::read(&self.source.0, &self.source.1)?.all("")?;
        Ok(self.loaded.get_or_init(|| tensors))
    }

    /// The tensor with this name, which must have this shape.
    pub fn get(&self, name: &str, rows: usize, width: usize) -> Result<&Tensor> {
        let fitting = self.all()?.get(name).filter(|tensor| (tensor.rows(), tensor.width) == (rows, width));
        fitting.ok_or_else(|| damaged(&self.source.0, format!("`{name}` is missing or invalid")))
    }
}
