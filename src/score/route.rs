//! The sparse part of a score: one or two steps from the items of a history to other items.

use std::ops::Range;

use super::Reading;
use crate::Tensor;

/// A sparse matrix in compressed rows. Each entry has one value for each layer.
#[derive(Clone, Debug)]
pub(crate) struct Rows {
    pub offsets: Vec<u32>,
    pub columns: Vec<u32>,
    /// A row for each entry, and a column for each layer.
    pub values: Tensor,
}

impl Rows {
    /// A matrix with no rows yet.
    pub fn new(layers: usize) -> Rows {
        Rows { offsets: vec![0], columns: Vec::new(), values: Tensor { width: layers, values: Vec::new() } }
    }

    /// Adds an entry to the unfinished row.
    #[inline]
    pub fn push(&mut self, column: u32, values: &[f32]) {
        self.columns.push(column);
        self.values.values.extend_from_slice(values);
    }

    pub fn end_row(&mut self) {
        self.offsets.push(self.columns.len() as u32);
    }

    /// Adds the rows of `more` below its own.
    pub fn append(&mut self, more: &Rows) {
        let start = self.columns.len() as u32;
        self.offsets.extend(more.offsets[1..].iter().map(|offset| start + offset));
        self.columns.extend_from_slice(&more.columns);
        self.values.values.extend_from_slice(&more.values.values);
    }

    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn span(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    /// The column and the values of each entry in a row.
    pub fn row(&self, row: usize) -> impl Iterator<Item = (u32, &[f32])> {
        let (columns, values) = self.slices(row);
        columns.iter().copied().zip(values.chunks_exact(self.values.width))
    }

    #[inline(always)]
    fn slices(&self, row: usize) -> (&[u32], &[f32]) {
        let (span, layers) = (self.span(row), self.values.width);
        (&self.columns[span.clone()], &self.values.values[span.start * layers..span.end * layers])
    }

    /// Calls `take` with each column of a row, and with its one or two layers combined by `amounts`.
    #[inline(always)]
    fn each(&self, row: usize, amounts: [f32; 2], mut take: impl FnMut(u32, f32)) {
        let (columns, values) = self.slices(row);
        if self.values.width == 1 {
            columns.iter().zip(values).for_each(|(&column, value)| take(column, amounts[0] * value));
        } else {
            for (&column, [first, second]) in columns.iter().zip(values.as_chunks().0) {
                take(column, amounts[0] * first + amounts[1] * second);
            }
        }
    }
}

/// What a route passes through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Way {
    /// The users who like both items.
    Likes,
    /// The users who have events of any kind with both.
    Events,
    /// Nothing: evidence about an item counts for that item.
    Repeat,
    /// The facts of both, to items that have events.
    Facts,
    /// The facts of both, to items that have none.
    New,
}

impl Way {
    pub const ALL: [Way; 5] = [Way::Likes, Way::Events, Way::Repeat, Way::Facts, Way::New];

    /// Its name in stored arrays and in explanations.
    pub fn name(self) -> &'static str {
        ["likes", "events", "repeat", "facts", "new"][self as usize]
    }

    pub fn through_facts(self) -> bool {
        matches!(self, Way::Facts | Way::New)
    }
}

/// Scores `Σ_layers (history · mix)[layer] · out[layer] · back`.
#[derive(Clone, Debug)]
pub(crate) struct Route {
    pub way: Way,
    /// How much of each lens, by row, goes into each layer of `out`, by column.
    pub mix: Tensor,
    /// From items to items or, if there is a way back, to facts. It has one or two layers.
    pub out: Rows,
    /// From facts to items, in one layer.
    pub back: Option<Rows>,
}

impl Route {
    /// The first step, from an item with these weights under the lenses.
    #[inline(always)]
    pub fn step(&self, item: usize, weights: &[f32], take: impl FnMut(u32, f32)) {
        let mut amounts = [0.0; 2];
        for (weight, shares) in weights.iter().zip(self.mix.values.chunks_exact(self.mix.width)) {
            amounts.iter_mut().zip(shares).for_each(|(amount, share)| *amount += weight * share);
        }
        self.out.each(item, amounts, take);
    }

    pub fn add_scores(&self, reading: &Reading, sums: &mut [f32]) {
        let mut add = |item: u32, value: f32| sums[item as usize] += value;
        let Some(back) = &self.back else {
            return reading.iter().for_each(|(item, weights)| self.step(item, weights, &mut add));
        };
        // A fact that many items of the history share is followed once.
        let mut reached = Vec::new();
        reading.iter().for_each(|(item, weights)| self.step(item, weights, |fact, value| reached.push((fact, value))));
        reached.sort_by_key(|&(fact, _)| fact);
        for same in reached.chunk_by(|a, b| a.0 == b.0) {
            back.each(same[0].0 as usize, [same.iter().map(|(_, value)| value).sum(), 0.0], &mut add);
        }
    }
}
