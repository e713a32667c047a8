//! What all of one model's tapes share.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ops::Deref;
use std::rc::Rc;

use super::batch::BatchBuffers;
use super::{BatchShape, Layout, Step, Table};
use crate::gpu::{Buffer, Dispatch, Profile, Shader};

/// The sizes, the batch's buffers and the working memory behind a set of tapes that run one at a time.
pub struct Context {
    sizes: Sizes,
    pub(super) step: Buffer,
    pub(super) batch: BatchBuffers,
    pool: RefCell<HashMap<(String, usize), Buffer>>,
    salts: Cell<usize>,
}

/// What a [`Context`] was made for. Its buffers are sized by these, so they can be read but not changed.
pub struct Sizes {
    /// How kernels are shaped.
    pub profile: Profile,
    /// The counts of users, items and pairs.
    pub shape: BatchShape,
    /// How tables of nodes are cut.
    pub layout: Layout,
}

impl Deref for Context {
    type Target = Sizes;

    fn deref(&self) -> &Sizes {
        &self.sizes
    }
}

/// Gives a kernel what `common.wgsl` needs.
pub(super) fn with_common(kernel: Dispatch, profile: &Profile) -> Dispatch {
    kernel.constant("LONG_WORDS", profile.long_words).arg("first_oct", 0).arg("row_octs", 0)
}

/// A kernel of a built-in operation, which must keep every index in bounds.
pub(super) fn kernel(profile: &Profile, shader: Shader, name: &'static str) -> Dispatch {
    with_common(Dispatch::new(shader, name), profile).trusted()
}

impl Context {
    /// A context for tables of `dim` columns whose rows are the users, the items and `entities` more.
    pub fn new(profile: Profile, shape: BatchShape, entities: usize, dim: usize) -> Rc<Context> {
        assert!(shape.pairs == 0 || shape.users.min(shape.items) > 0, "a batch needs a user and an item");
        // A propagation carries one row more than there are nodes.
        let layout = Layout::fitting(shape.nodes() + entities.max(1), dim, profile.binding);
        let (step, batch) = (Buffer::zeros("step", size_of::<Step>()), BatchBuffers::new(&shape));
        Rc::new(Context {
            sizes: Sizes { profile, shape, layout },
            step,
            batch,
            pool: RefCell::default(),
            salts: Cell::new(0),
        })
    }

    /// A built-in kernel with access to the step and its selection.
    pub(super) fn kernel(&self, shader: Shader, name: &'static str) -> Dispatch {
        self.with_step(kernel(&self.profile, shader, name))
    }

    pub(super) fn with_step(&self, kernel: Dispatch) -> Dispatch {
        kernel.bind("step", &self.step).bind("marks", &self.batch.marks).bind("selected", &self.batch.selected)
    }

    /// Panics unless `table` is laid out as nodes are, and has a row for every user and item. It may have more.
    #[track_caller]
    pub(super) fn expect_nodes(&self, operation: &str, table: &Table) {
        table.expect(operation, table.rows.max(self.shape.nodes()), self.layout);
    }

    /// Working memory, shared with every other request of the same label and size.
    pub(super) fn scratch(&self, label: &str, bytes: usize) -> Buffer {
        self.pool.borrow_mut().entry((label.into(), bytes)).or_insert_with(|| Buffer::zeros(label, bytes)).clone()
    }

    /// The first of `count` consecutive numbers that no other use of randomness has.
    pub(super) fn salts(&self, count: usize) -> usize {
        self.salts.replace(self.salts.get() + count)
    }
}
