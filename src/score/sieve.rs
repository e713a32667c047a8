//! Finds the few items that can be in a list, from vectors rounded to bytes.
//!
//! With û and v̂ the rounded vectors, `|u·v − û·v̂| ≤ |u| |v − v̂| + |u − û| |v̂|`. That brackets every score. An item
//! whose upper bound is below `k` lower bounds cannot be listed, and only the rest need their exact scores.

use std::f32::consts::FRAC_1_SQRT_2;

use super::kernels::{Job, Kernel, PANEL, Quad, dispatch, vectorised};
use super::{length, lengthened};

/// Users who share each load of a panel. Their sums fill the registers of AVX-512.
pub(super) const TILE: usize = 6;
/// About the relative error of a user's rounded vector. Any value is correct; a near one makes the bounds tight.
const USER_ERROR: f32 = 0.008;
/// More than the relative error of the float arithmetic, here and in an exact score.
const ROUNDING: f32 = 1e-4;
/// Added to an item's signed bytes, because the instructions multiply unsigned bytes by signed ones.
const ZERO: u8 = 128;

/// Every item's vector, in bytes.
#[derive(Clone, Debug)]
pub(super) struct Sieve {
    /// Items' columns are multiplied by these before rounding, and users' columns divided.
    balance: Vec<f32>,
    /// Panel after panel, each with all its columns.
    quads: Vec<Quad>,
    /// What one step of each item's bytes is worth.
    steps: Vec<[f32; PANEL]>,
    /// Each item's factor of the error bound.
    slacks: Vec<[f32; PANEL]>,
}

/// The search for one list.
pub(super) struct Search<'a> {
    vector: &'a [f32],
    /// The rest of each item's score, in whole panels; −∞ for one that may not be listed.
    rest: &'a [[f32; PANEL]],
    k: usize,
    /// No item with a score below this can be listed.
    floor: f32,
    /// The best lower bounds so far.
    lower: Vec<f32>,
    /// The items that reached the floor of their time, with their upper bounds.
    passed: Vec<(u32, f32)>,
}

impl<'a> Search<'a> {
    /// A search for the best `k` items, where `k` is at least 1.
    pub fn new(vector: &'a [f32], rest: &'a [f32], k: usize) -> Search<'a> {
        Search { vector, rest: rest.as_chunks().0, k, floor: f32::MIN, lower: Vec::new(), passed: Vec::new() }
    }

    fn raise_floor(&mut self) {
        if self.lower.len() >= self.k {
            let least = *self.lower.select_nth_unstable_by(self.k - 1, |a, b| b.total_cmp(a)).1;
            self.lower.truncate(self.k);
            self.floor = self.floor.max(least - ROUNDING * least.abs());
        }
    }

    /// After sifting, the items that may be among the best.
    pub fn survivors(mut self) -> impl Iterator<Item = u32> {
        self.raise_floor();
        let floor = self.floor;
        self.passed.into_iter().filter(move |&(_, upper)| upper >= floor).map(|(item, _)| item)
    }
}

/// Turns a vector so that no few values hold most of its length, which would make the steps coarse for all the others.
/// These are the butterflies of a Hadamard transform, on eight values at a time. They keep every dot product.
#[inline(always)]
fn flatten(vector: &mut [f32]) {
    let eights = vector.as_chunks_mut::<8>().0;
    for level in 0..eights.len().next_power_of_two().ilog2() {
        for block in eights.chunks_mut(2 << level) {
            let (low, high) = block.split_at_mut(block.len().min(1 << level));
            for (low, high) in low.iter_mut().zip(high) {
                let (a, b) = (*low, *high);
                for lane in 0..8 {
                    low[lane] = (a[lane] + b[lane]) * FRAC_1_SQRT_2;
                    high[lane] = (a[lane] - b[lane]) * FRAC_1_SQRT_2;
                }
            }
        }
    }
}

/// How a vector was rounded.
struct Rounded {
    /// What one step of its bytes is worth.
    step: f32,
    length: f32,
    /// The length of what rounding changed.
    error: f32,
}

/// Flattens `vector` and rounds it to whole steps within ±`range`. Lengths are measured in steps, so that no square
/// overflows.
#[inline(always)]
fn round(vector: &mut [f32], range: f32, bytes: &mut [i8]) -> Rounded {
    // Adding this leaves a float's nearest whole number in its lowest bits.
    const SHIFT: f32 = (3 << 22) as f32;
    flatten(vector);
    let largest = f32::from_bits(vector.iter().fold(0, |largest, value| largest.max(value.abs().to_bits())));
    let (step, steps_in_one) = (largest / range, lengthened(range, largest));
    vector.iter_mut().for_each(|value| *value *= steps_in_one);
    let whole = length(vector);
    for (value, byte) in vector.iter_mut().zip(bytes) {
        *byte = (*value + SHIFT).to_bits() as i8;
        *value -= f32::from(*byte);
    }
    Rounded { step, length: whole * step, error: length(vector) * step }
}

impl Sieve {
    /// Rounds the vectors that `write` adds to zeros. They are as wide as `balance`, a multiple of 8.
    pub fn new(items: usize, balance: Vec<f32>, write: impl Fn(usize, &mut [f32])) -> Sieve {
        let (width, panels) = (balance.len(), items.div_ceil(PANEL));
        let mut quads = vec![Quad([[ZERO; 4]; PANEL]); panels * width / 4];
        let mut steps = vec![[0.0; PANEL]; panels];
        let mut slacks = steps.clone();
        let mut vector = vec![0.0; width];
        let mut bytes = vec![0; width];
        vectorised(
            #[inline(always)]
            || {
                for item in 0..items {
                    let (panel, lane) = (item / PANEL, item % PANEL);
                    vector.fill(0.0);
                    write(item, &mut vector);
                    vector.iter_mut().zip(&balance).for_each(|(value, factor)| *value *= factor);
                    let Rounded { step, length, error } = round(&mut vector, 127.0, &mut bytes);
                    steps[panel][lane] = step;
                    slacks[panel][lane] = error + (USER_ERROR + ROUNDING) * (length + error);
                    for (quad, four) in quads[panel * width / 4..].iter_mut().zip(bytes.as_chunks::<4>().0) {
                        quad.0[lane] = four.map(|byte| byte as u8 ^ ZERO);
                    }
                }
            },
        );
        Sieve { balance, quads, steps, slacks }
    }

    /// Carries out the searches, in one pass over the items.
    pub fn sift(&self, searches: &mut [Search]) {
        dispatch(Sifting { sieve: self, searches });
    }
}

/// `N` users' vectors, in bytes.
struct Tile<const N: usize> {
    quads: Vec<[[i8; 4]; N]>,
    steps: [f32; N],
    slacks: [f32; N],
    /// What [`ZERO`] adds to each of their dot products.
    excess: [i32; N],
}

impl<const N: usize> Tile<N> {
    #[inline(always)]
    fn new(searches: &[Search; N], balance: &[f32], range: f32) -> Tile<N> {
        let quads = vec![[[0; 4]; N]; balance.len() / 4];
        let mut tile = Tile { quads, steps: [0.0; N], slacks: [0.0; N], excess: [0; N] };
        let mut bytes = vec![0; balance.len()];
        for (at, search) in searches.iter().enumerate() {
            let mut vector: Vec<f32> = search.vector.iter().zip(balance).map(|(value, by)| value / by).collect();
            let Rounded { step, length, error } = round(&mut vector, range, &mut bytes);
            tile.steps[at] = step;
            tile.slacks[at] = length.max(error / USER_ERROR);
            tile.excess[at] = i32::from(ZERO) * bytes.iter().map(|&byte| i32::from(byte)).sum::<i32>();
            tile.quads.iter_mut().zip(bytes.as_chunks().0).for_each(|(quad, &four)| quad[at] = four);
        }
        tile
    }

    #[inline(always)]
    fn sift(&self, kernel: impl Kernel, sieve: &Sieve, panel: usize, searches: &mut [Search; N]) {
        let dots = kernel.dots(&sieve.quads[panel * self.quads.len()..][..self.quads.len()], &self.quads);
        let (steps, slacks) = (&sieve.steps[panel], &sieve.slacks[panel]);
        for (at, search) in searches.iter_mut().enumerate() {
            let mut upper = search.rest[panel];
            for lane in 0..PANEL {
                let dot = (dots[at][lane] - self.excess[at]) as f32;
                upper[lane] += dot * steps[lane] * self.steps[at] + slacks[lane] * self.slacks[at];
            }
            let mut reaching = kernel.reaching(&upper, search.floor);
            while reaching != 0 {
                let lane = reaching.trailing_zeros() as usize % PANEL;
                reaching &= reaching - 1;
                search.passed.push(((panel * PANEL + lane) as u32, upper[lane]));
                search.lower.push(upper[lane] - 2.0 * slacks[lane] * self.slacks[at]);
            }
            if search.lower.len() >= 2 * search.k {
                search.raise_floor();
            }
        }
    }
}

struct Sifting<'a, 'b> {
    sieve: &'a Sieve,
    searches: &'a mut [Search<'b>],
}

impl Job for Sifting<'_, '_> {
    #[inline(always)]
    fn run<K: Kernel>(self, kernel: K) {
        let Sifting { sieve, searches } = self;
        let (together, alone) = searches.as_chunks_mut::<TILE>();
        let alone = alone.as_chunks_mut::<1>().0;
        let wide: Vec<_> = together.iter().map(|searches| Tile::new(searches, &sieve.balance, K::RANGE)).collect();
        let narrow: Vec<_> = alone.iter().map(|search| Tile::new(search, &sieve.balance, K::RANGE)).collect();
        for panel in 0..sieve.steps.len() {
            for (tile, searches) in wide.iter().zip(&mut *together) {
                tile.sift(kernel, sieve, panel, searches);
            }
            for (tile, search) in narrow.iter().zip(&mut *alone) {
                tile.sift(kernel, sieve, panel, search);
            }
        }
    }
}
