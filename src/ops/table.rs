//! Tables of vectors on the device.
//!
//! A table larger than one storage binding is cut by columns into slabs, each holding every row. Propagation, weighted
//! sums and Adam treat columns independently, so they simply run once per slab; dot products add up across slabs.

use std::ops::{Deref, Range};

use crate::Result;
use crate::gpu::{Buffer, Stream};

/// Values in an oct, the unit in which kernels handle a row.
pub const OCT: usize = 8;
/// Bytes in an oct of f32.
pub const OCT_BYTES: usize = 4 * OCT;

/// How rows of some width are cut into slabs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layout {
    /// Values in a row.
    pub dim: usize,
    /// Octs in every slab but perhaps the last.
    pub slab_octs: usize,
}

impl Layout {
    /// The widest slabs for which `rows` rows fit `binding` bytes.
    pub fn fitting(rows: usize, dim: usize, binding: usize) -> Layout {
        let fits = (binding / (OCT_BYTES * rows.max(1))).max(1);
        let slab_octs = if fits >= dim / OCT { dim / OCT } else { fits.isolate_highest_one() };
        Layout { dim, slab_octs }
    }

    /// One slab, for small tables that kernels read whole.
    pub fn whole(dim: usize) -> Layout {
        Layout { dim, slab_octs: dim / OCT }
    }
}

/// Some columns of every row of a table.
#[derive(Clone)]
pub struct Slab {
    pub buffer: Buffer,
    pub first_oct: usize,
    pub octs: usize,
    pub row_octs: usize,
}

impl Slab {
    fn columns(&self) -> Range<usize> {
        self.first_oct * OCT..(self.first_oct + self.octs) * OCT
    }
}

/// A [`Table`]'s shape. Its memory is sized by this, so it can be read but not changed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TableShape {
    /// Its height.
    pub rows: usize,
    /// Its width, and how that is cut.
    pub layout: Layout,
}

/// A matrix of f32 on the device. Clones name the same memory.
#[derive(Clone)]
pub struct Table {
    shape: TableShape,
    pub(super) slabs: Vec<Slab>,
}

impl Deref for Table {
    type Target = TableShape;

    fn deref(&self) -> &TableShape {
        &self.shape
    }
}

impl Table {
    /// A table of zeros.
    pub fn zeros(label: &str, rows: usize, layout: Layout) -> Table {
        Table::from_buffers(rows, layout, |bytes| Buffer::zeros(label, bytes))
    }

    pub(super) fn from_buffers(rows: usize, layout: Layout, mut buffer: impl FnMut(usize) -> Buffer) -> Table {
        let row_octs = layout.dim / OCT;
        let is_in_octs = layout.dim.is_multiple_of(OCT) && (1..=row_octs).contains(&layout.slab_octs);
        assert!(is_in_octs, "a table and its slabs must be a multiple of 8 values wide, unlike {layout:?}");
        let slabs = (0..row_octs).step_by(layout.slab_octs).map(|first_oct| {
            let octs = layout.slab_octs.min(row_octs - first_oct);
            Slab { buffer: buffer(rows * octs * OCT_BYTES), first_oct, octs, row_octs }
        });
        Table { shape: TableShape { rows, layout }, slabs: slabs.collect() }
    }

    /// Panics unless it has this shape, which a shader of `operation` takes for granted.
    #[track_caller]
    pub(super) fn expect(&self, operation: &str, rows: usize, layout: Layout) {
        let needed = TableShape { rows, layout };
        assert!(self.shape == needed, "{operation} needs {needed:?}, but was given {:?}", self.shape);
    }

    pub(crate) fn id(&self) -> usize {
        self.slabs[0].buffer.id()
    }

    /// The buffer of the slab with this index.
    pub(super) fn slab(&self, index: usize) -> &Buffer {
        &self.slabs[index].buffer
    }

    /// Queues an upload of every row, in row-major order.
    pub fn write(&self, stream: &mut Stream, values: &[f32]) -> Result<()> {
        assert_eq!(values.len(), self.rows * self.layout.dim);
        if let [only] = &self.slabs[..] {
            return stream.write(&only.buffer, values);
        }
        self.slabs.iter().try_for_each(|slab| {
            let rows = values.chunks_exact(self.layout.dim);
            stream.write(&slab.buffer, &rows.flat_map(|row| &row[slab.columns()]).copied().collect::<Vec<_>>())
        })
    }

    /// Downloads these rows, in row-major order.
    pub fn read(&self, stream: &mut Stream, rows: Range<usize>) -> Result<Vec<f32>> {
        let mut read = |slab: &Slab| {
            let width = slab.octs * OCT;
            stream.read::<f32>(&slab.buffer, rows.start * width..rows.end * width)
        };
        if let [only] = &self.slabs[..] {
            return read(only);
        }
        let mut values = vec![0.0; rows.len() * self.layout.dim];
        for slab in &self.slabs {
            for (row, part) in values.chunks_exact_mut(self.layout.dim).zip(read(slab)?.chunks_exact(slab.octs * OCT)) {
                row[slab.columns()].copy_from_slice(part);
            }
        }
        Ok(values)
    }
}
