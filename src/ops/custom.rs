//! Operations that another crate writes, with its own WGSL. `examples/new_operation.rs` shows one.

use super::context::with_common;
use super::table::Slab;
use super::{Table, Tape};
use crate::gpu::{Buffer, Dispatch, Scalar, Shader};

/// The buffers that hold indices, which the built-in kernels follow without checking them.
const READ_ONLY: [&str; 5] = ["step", "marks", "selected", "samples", "list"];

/// A kernel of your own, with what it reads and writes. It always runs with bounds checks.
///
/// A wide table is cut by columns into slabs, and a kernel runs once for each. It sees a slab of every table as
/// `array<Oct>` with `OCTS` octs in a row, where an oct is eight values. `shaders/common.wgsl` has the rest of what
/// `#import common` gives it.
#[derive(Clone)]
#[must_use]
pub struct Kernel {
    dispatch: Dispatch,
    tables: Vec<(&'static str, Table)>,
}

impl Kernel {
    /// The section `#kernel NAME` of `shader`.
    pub fn new(shader: Shader, name: &'static str) -> Kernel {
        Kernel { dispatch: Dispatch::new(shader, name), tables: Vec::new() }
    }

    /// Sets a compile-time constant, such as the switch of an `#if`.
    pub fn constant(self, name: &'static str, value: impl Into<Scalar>) -> Kernel {
        Kernel { dispatch: self.dispatch.constant(name, value), ..self }
    }

    /// Sets one of its `#arg`s.
    pub fn arg(self, name: &'static str, value: impl Into<Scalar>) -> Kernel {
        Kernel { dispatch: self.dispatch.arg(name, value), ..self }
    }

    /// Binds a buffer, which every slab's launch sees whole.
    pub fn buffer(self, name: &'static str, buffer: &Buffer) -> Kernel {
        Kernel { dispatch: self.dispatch.bind(name, buffer), ..self }
    }

    /// Binds a table. A kernel needs at least one, and all must have the same layout.
    pub fn table(mut self, name: &'static str, table: &Table) -> Kernel {
        self.tables.push((name, table.clone()));
        self
    }
}

/// Launches of a [`Kernel`].
///
/// # Panics
/// Each panics if the shader is invalid, if its tables differ in layout, or if it writes to the step or the batch.
impl Tape {
    /// Appends a kernel that has `#import each`. Its `visit(index)` is called for each oct of the first `rows` rows.
    pub fn for_each_oct(&mut self, kernel: Kernel, rows: usize) {
        let tables = kernel.tables.len();
        self.launch(kernel, |tape, dispatch, slab| tape.push(tape.context.each_oct(dispatch, slab, rows, tables)));
    }

    /// Appends a kernel that has `#import dots`. It sums products along whole rows, for each of `count` indices.
    pub fn for_each_index(&mut self, kernel: Kernel, count: usize) {
        let tables = kernel.tables.len();
        self.launch(kernel, |tape, dispatch, slab| tape.push(tape.context.dots(dispatch, slab, count, tables + 2)));
    }

    /// Appends a kernel that has `#import segments`. For each row in the batch, it sums a term over that row's samples,
    /// in a fixed order. This is how a loss on samples gathers its gradient.
    pub fn for_each_batch_row(&mut self, kernel: Kernel) {
        let (context, tables) = (self.context.clone(), kernel.tables.len());
        self.launch(kernel, |tape, dispatch, slab| tape.sum_rows(dispatch, slab, &context.batch.by_row, tables));
    }

    fn launch(&mut self, Kernel { dispatch, tables }: Kernel, frame: impl Fn(&mut Tape, Dispatch, &Slab)) {
        let label = dispatch.label();
        let (_, first) = tables.first().unwrap_or_else(|| panic!("{label} has no table"));
        assert!(tables.iter().all(|(_, table)| table.layout == first.layout), "{label}'s tables differ in layout");
        let dispatch = self.context.with_step(with_common(dispatch, &self.context.profile));
        let dispatch = dispatch.bind("samples", &self.context.batch.samples);

        let before = self.dispatches().len();
        for (index, slab) in first.slabs.iter().enumerate() {
            let bound =
                tables.iter().fold(dispatch.clone(), |bound, (name, table)| bound.bind(name, table.slab(index)));
            frame(self, bound, slab);
        }
        for launch in &self.dispatches()[before..] {
            let assembled = launch.assemble();
            let overwritten = assembled.writable().find(|name| READ_ONLY.contains(name));
            assert!(overwritten.is_none(), "{label} must declare `{}` as read-only", overwritten.unwrap_or_default());
        }
    }
}
