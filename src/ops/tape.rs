//! The static tape: orders the operations' backward dispatches, and decides which overwrite and which add.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::{Context, Layout, Table};
use crate::Result;
use crate::gpu::{Buffer, Dispatch, Stream};

/// Which rows of a table of nodes hold meaningful values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rows {
    /// Only those that the step's batch selects; the others hold leftovers.
    Selected,
    /// All.
    All,
}

/// A table's gradient, and which of its rows have been written so far.
struct Gradient {
    table: Table,
    selected: bool,
    ranges: Vec<Range<usize>>,
}

impl Gradient {
    /// The parts of `rows` that no dense write has covered.
    fn gaps(&self, rows: Range<usize>) -> Vec<Range<usize>> {
        let mut gaps = Vec::from_iter((!rows.is_empty()).then_some(rows));
        for done in &self.ranges {
            let around = |gap: &Range<usize>| [gap.start..gap.end.min(done.start), gap.start.max(done.end)..gap.end];
            gaps = gaps.iter().flat_map(around).filter(|gap| !gap.is_empty()).collect();
        }
        gaps
    }
}

type Backward = Box<dyn FnOnce(&mut Tape)>;

/// Losses read back from the device.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Losses {
    /// The sum of the terms.
    pub total: f64,
    /// Each term by name, with its weight applied.
    pub terms: Vec<(&'static str, f64)>,
}

impl Losses {
    /// The means, if these are the sums of this many steps.
    pub(crate) fn per_step(self, steps: usize) -> Losses {
        let mean = |sum: f64| sum / steps.max(1) as f64;
        Losses { total: mean(self.total), terms: self.terms.into_iter().map(|(name, sum)| (name, mean(sum))).collect() }
    }
}

/// A list of dispatches under construction. Tables that a tape hands out are valid until another tape of the same
/// context runs.
pub struct Tape {
    /// What it shares with its model's other tapes.
    pub context: Rc<Context>,
    /// The context that it was made with, for which all of its operations were checked.
    home: Rc<Context>,
    dispatches: Vec<Dispatch>,
    losses: Vec<(&'static str, Buffer)>,
    /// Results that later operations share, by the ids of the tables that they were made from.
    pub(super) shared: HashMap<[usize; 2], Table>,
    recipes: Vec<Backward>,
    gradients: HashMap<usize, Gradient>,
    borrowed: HashMap<usize, usize>,
}

impl Tape {
    /// An empty tape.
    pub fn new(context: &Rc<Context>) -> Tape {
        Tape {
            context: context.clone(),
            home: context.clone(),
            dispatches: Vec::new(),
            losses: Vec::new(),
            shared: HashMap::new(),
            recipes: Vec::new(),
            gradients: HashMap::new(),
            borrowed: HashMap::new(),
        }
    }

    /// The dispatches so far, in order.
    pub fn dispatches(&self) -> &[Dispatch] {
        &self.dispatches
    }

    /// The sums of the losses of all its runs since the last call. They are complete only after [`Tape::backward`].
    pub fn take_losses(&self, stream: &mut Stream) -> Result<Losses> {
        let mut losses = Losses::default();
        for (name, slots) in &self.losses {
            let sum = stream.read::<f32>(slots, 0..slots.size() / 4)?.into_iter().map(f64::from).sum::<f64>();
            stream.clear(slots)?;
            losses.total += sum;
            match losses.terms.iter_mut().find(|(own, _)| own == name) {
                Some((_, term)) => *term += sum,
                None => losses.terms.push((name, sum)),
            }
        }
        Ok(losses)
    }

    /// Appends the backward pass of everything so far.
    pub fn backward(&mut self) {
        // An update follows, after which results made from parameters are stale.
        self.shared.clear();
        while let Some(recipe) = self.recipes.pop() {
            recipe(self);
        }
    }

    /// The gradient of `table`, after zeroing those of `rows` that nothing has written. A backward pass reads its
    /// output's gradient from here, and adds to its inputs'.
    pub fn gradient(&mut self, table: &Table, rows: Range<usize>) -> Table {
        assert!(rows.end <= table.rows, "a table of {} rows has no rows {rows:?}", table.rows);
        let nodes = self.context.shape.nodes();
        let state = self.state(table);
        let (gradient, gaps, selected) = (state.table.clone(), state.gaps(rows.clone()), state.selected);
        state.ranges.push(rows);
        let context = self.context.clone();
        for gap in gaps {
            // Only nodes have marks.
            let parts = [(gap.start..gap.end.min(nodes), selected), (gap.start.max(nodes)..gap.end, false)];
            for (part, spare) in parts.into_iter().filter(|(part, _)| !part.is_empty()) {
                let zero = context.kernel(shader!("tape"), "zero_rows").constant("SPARE_SELECTED", spare);
                for slab in &gradient.slabs {
                    let zero = zero.clone().arg("first_row", part.start).bind("gradient", &slab.buffer);
                    self.push(context.each_oct(zero, slab, part.len(), 1));
                }
            }
        }
        gradient
    }

    /// Appends overwriting one table with another of the same shape.
    pub(crate) fn copy(&mut self, from: &Table, to: &Table) {
        to.expect("copy", from.rows, from.layout);
        let context = self.context.clone();
        for (s, slab) in from.slabs.iter().enumerate() {
            let copy = context.kernel(shader!("tape"), "copy").bind("source", &slab.buffer).bind("copy", to.slab(s));
            self.push(context.each_oct(copy, slab, from.rows, 2));
        }
    }

    pub(super) fn push(&mut self, dispatch: Dispatch) {
        self.expect_home();
        self.dispatches.push(dispatch.sealed());
    }

    /// Leaves the recipe for an operation's backward dispatches. Recipes run in reverse order.
    pub fn later(&mut self, recipe: impl FnOnce(&mut Tape) + 'static) {
        self.expect_home();
        self.recipes.push(Box::new(recipe));
    }

    fn expect_home(&self) {
        assert!(Rc::ptr_eq(&self.context, &self.home), "a tape cannot move to another context");
    }

    /// A new buffer of f32 slots, to which each run adds the loss of this name. The host sums them.
    pub fn loss(&mut self, name: &'static str, slots: usize) -> Buffer {
        let buffer = Buffer::zeros("loss terms", 4 * slots);
        self.losses.push((name, buffer.clone()));
        buffer
    }

    /// Memory for an intermediate result: distinct within this tape, and reused by the others.
    pub fn buffer(&mut self, bytes: usize) -> Buffer {
        let count = self.borrowed.entry(bytes).or_default();
        *count += 1;
        self.context.scratch(&format!("intermediate results ({count})"), bytes)
    }

    /// [`Tape::buffer`] for a table. It holds leftovers until a kernel overwrites it.
    pub fn table(&mut self, rows: usize, layout: Layout) -> Table {
        Table::from_buffers(rows, layout, |bytes| self.buffer(bytes))
    }

    /// For an operation that writes all of `rows`: the gradient, and whether it must add rather than overwrite.
    pub(super) fn write_rows(&mut self, table: &Table, rows: Range<usize>) -> (Table, bool) {
        let state = self.state(table);
        if !state.selected && state.gaps(rows.clone()) == [rows.clone()] {
            state.ranges.push(rows);
            return (state.table.clone(), false);
        }
        (self.gradient(table, rows), true)
    }

    /// For an operation that adds to some of the selected rows: the gradient, with all of those initialised.
    pub(super) fn add_to_selected(&mut self, table: &Table) -> Table {
        let context = self.context.clone();
        let state = self.state(table);
        if !state.ranges.is_empty() {
            return self.gradient(table, 0..context.shape.nodes());
        }
        let gradient = state.table.clone();
        if !std::mem::replace(&mut state.selected, true) {
            for slab in &gradient.slabs {
                let zero = context.kernel(shader!("tape"), "zero_selected").bind("gradient", &slab.buffer);
                self.push(context.each_oct(zero, slab, context.shape.selected(), 1));
            }
        }
        gradient
    }

    /// The gradient of an operation's output and the rows at which it exists, if anything used the output.
    pub(super) fn received(&mut self, table: &Table) -> Option<(Table, Rows)> {
        let state = self.gradients.get(&table.id())?;
        if state.ranges.is_empty() {
            return Some((state.table.clone(), Rows::Selected));
        }
        Some((self.gradient(table, 0..table.rows), Rows::All))
    }

    fn state(&mut self, table: &Table) -> &mut Gradient {
        if !self.gradients.contains_key(&table.id()) {
            let gradient = Gradient { table: self.table(table.rows, table.layout), selected: false, ranges: vec![] };
            self.gradients.insert(table.id(), gradient);
        }
        let gradient = self.gradients.get_mut(&table.id()).expect("just inserted");
        // Tables of two tapes can share their memory while they differ in shape.
        table.expect("a gradient", gradient.table.rows, gradient.table.layout);
        gradient
    }
}
