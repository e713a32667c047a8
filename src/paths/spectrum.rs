//! All long paths at once: the leading eigenvectors of `M = D^-½ Rᵀ U^-1 R D^-½`, where R holds the pairs, D the
//! items' degrees and U the users', both smoothed. M's eigenvalues lie between 0 and 1.
//!
//! This is subspace iteration with Chebyshev filters. Each round multiplies a basis by a polynomial in M that stays
//! small on the unwanted eigenvalues, and then makes the basis orthonormal, with its most amplified directions first.

use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, Mat, MatMut, MatRef, Par, Side};
use rand::RngExt;
use rayon::prelude::*;

use super::progress::{Watch, in_waves, stage};
use crate::data::{Pairs, rng};
use crate::score::{add_scaled, vectorised};
use crate::{Result, Tensor};

/// Keeps this file's generators apart from others.
const STREAM: u64 = 301;
/// Columns in a strip: one cache line, so that the strips that a thread works on stay in its cache.
const STRIP: usize = 16;
/// Rows of the basis in one task of dense algebra.
const ROWS: usize = 2048;
/// The most that a round may stretch one direction against another before floats lose the weaker.
const STRETCH: f32 = 3e4;
/// The rounds from a random start, and the highest degree of their Chebyshev polynomials.
const ROUNDS: usize = 2;
const DEGREE: usize = 3;
/// That degree in the one round from an earlier spectrum. A gentle round follows new pairs and changes little else.
const WARM_DEGREE: usize = 1;
/// A random start has one column to spare for this many that are wanted.
const SPARE: usize = 4;
/// Is added to every degree. Without it, each handful of items that only a user or two connect would take a column.
const SMOOTHING: f32 = 10.0;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Line([f32; STRIP]);

/// Some columns of the basis, with a line for each item.
type Strip = Vec<Line>;

impl Line {
    fn times(self, factor: f32) -> Line {
        Line(self.0.map(|value| value * factor))
    }
}

fn subtract(from: &mut [Line], factor: f32, strip: &[Line]) {
    from.iter_mut().zip(strip).for_each(|(from, line)| add_scaled(&mut from.0, -factor, &line.0));
}

/// One thread's working strips.
#[derive(Clone, Default)]
struct Space {
    scaled: Strip,
    product: Strip,
    /// The strip as it was one step earlier.
    before: Strip,
}

/// The `count` leading eigenvectors, each item's row times the root of its smoothed degree, padded with zeros to a
/// multiple of 8 columns. `earlier` is such a table for most of the same pairs.
pub(super) fn leading(
    pairs: &Pairs,
    items: usize,
    count: usize,
    seed: u64,
    earlier: Option<&Tensor>,
    watch: Watch,
) -> Result<Tensor> {
    let width = count.max(1).next_multiple_of(8);
    if count == 0 {
        return Ok(Tensor { width, values: vec![0.0; items * width] });
    }
    let degrees = pairs.item_degrees(items);
    let matrix =
        Matrix { pairs, scales: degrees.iter().map(|&degree| (degree as f32 + SMOOTHING).sqrt().recip()).collect() };
    let is_full = |table: &&Tensor| table.width == width && table.values.chunks(width).any(|row| row[count - 1] != 0.0);
    // A warm start never reaches items that share no user with those it knows, so many such pairs need a cold one.
    let covers = |table: &&Tensor| {
        let is_unseen = |&item: &usize| item >= table.rows() || table.row(item).iter().all(|&value| value == 0.0);
        20 * (0..items).filter(is_unseen).map(|item| degrees[item] as usize).sum::<usize>() <= pairs.len()
    };
    let earlier = earlier.filter(is_full).filter(covers);
    let start = |strip: usize| -> Strip {
        let mut rng = rng(seed, &[STREAM, strip as u64]);
        let line = |item: usize| match earlier {
            _ if degrees[item] == 0 => Line::default(),
            None => Line(std::array::from_fn(|_| rng.random::<f32>() - 0.5)),
            Some(table) => {
                let mut line = Line::default();
                if item < table.rows() {
                    add_scaled(&mut line.0, matrix.scales[item], &table.row(item)[strip * STRIP..count]);
                }
                line
            }
        };
        (0..items).map(line).collect()
    };
    let (columns, rounds, degree) = match earlier {
        Some(_) => (count, 1, WARM_DEGREE),
        None => (count + count / SPARE, ROUNDS, DEGREE),
    };
    let mut basis: Vec<Strip> = (0..columns.div_ceil(STRIP)).into_par_iter().map(start).collect();
    for round in 0..rounds {
        let share = |part: f64| (round as f64 + part) / rounds as f64;
        matrix.filter(&mut basis, degree, &mut stage(watch, share(0.0)..share(0.7)))?;
        orthonormalise(&mut basis, &mut stage(watch, share(0.7)..share(1.0)))?;
    }

    basis.truncate(count.div_ceil(STRIP));
    let mut values = vec![0.0; items * width];
    values.par_chunks_mut(width).enumerate().for_each(|(item, row)| {
        for (values, strip) in row[..count].chunks_mut(STRIP).zip(&basis) {
            values.iter_mut().zip(strip[item].0).for_each(|(value, own)| *value = own / matrix.scales[item]);
        }
    });
    Ok(Tensor { width, values })
}

struct Matrix<'a> {
    pairs: &'a Pairs,
    /// `D^-½`.
    scales: Vec<f32>,
}

impl Matrix<'_> {
    /// Adds `factor · Rᵀ U^-1 R from` to `to`, user by user, so that the users need no table.
    fn spread(&self, factor: f32, from: &[Line], to: &mut [Line]) {
        vectorised(
            #[inline(always)]
            || {
                for ends in self.pairs.offsets().windows(2) {
                    let items = &self.pairs.items()[ends[0] as usize..ends[1] as usize];
                    let mut sum = [0.0; STRIP];
                    for &item in items {
                        let line = from[item as usize].0;
                        (0..STRIP).for_each(|lane| sum[lane] += line[lane]);
                    }
                    let scale = factor / (items.len() as f32 + SMOOTHING);
                    (0..STRIP).for_each(|lane| sum[lane] *= scale);
                    for &item in items {
                        let line = &mut to[item as usize].0;
                        (0..STRIP).for_each(|lane| line[lane] += sum[lane]);
                    }
                }
            },
        )
    }

    /// Leaves `factor · M strip` in `space.product`.
    fn multiply(&self, factor: f32, strip: &[Line], space: &mut Space) {
        let Space { scaled, product, .. } = space;
        scaled.clear();
        scaled.extend(strip.iter().zip(&self.scales).map(|(line, &scale)| line.times(scale)));
        product.clear();
        product.resize(strip.len(), Line::default());
        self.spread(factor, scaled, product);
        product.iter_mut().zip(&self.scales).for_each(|(line, &scale)| *line = line.times(scale));
    }

    /// The least Rayleigh quotient of a strip's columns. For the last strip, that is about where the unwanted
    /// eigenvalues end.
    fn least_eigenvalue(&self, strip: &[Line]) -> f32 {
        let mut space = Space::default();
        self.multiply(1.0, strip, &mut space);
        let inner = |other: &[Line]| {
            let mut sums = [0.0; STRIP];
            for (a, b) in strip.iter().zip(other) {
                (0..STRIP).for_each(|lane| sums[lane] += f64::from(a.0[lane] * b.0[lane]));
            }
            sums
        };
        let columns = inner(&space.product).into_iter().zip(inner(strip)).filter(|&(_, square)| square > 0.0);
        let least = columns.map(|(product, square)| product / square).reduce(f64::min);
        (least.unwrap_or(0.0) as f32).clamp(1e-3, 0.8)
    }

    /// Multiplies the basis by a Chebyshev polynomial of `2M/cut − 1`, which stays within ±1 below `cut`, and then by
    /// M, which puts the directions in the order of their eigenvalues even below `cut`.
    fn filter(&self, basis: &mut [Strip], most_degree: usize, watch: Watch) -> Result<()> {
        let cut = 0.9 * self.least_eigenvalue(&basis[basis.len() - 1]);
        let growth = |degree: usize| (degree as f32 * (2.0 / cut - 1.0).acosh()).cosh() / cut;
        let degree = (1..=most_degree).take_while(|&degree| growth(degree) <= STRETCH).count();
        let waves = basis.len().div_ceil(rayon::current_num_threads());
        let steps = (waves * (degree + 1)) as f64;
        let mut spaces = vec![Space::default(); rayon::current_num_threads()];
        for (wave, strips) in basis.chunks_mut(spaces.len()).enumerate() {
            for step in 0..=degree {
                strips.par_iter_mut().zip(&mut spaces).for_each(|(strip, space)| {
                    if step == degree {
                        self.multiply(1.0, strip, space);
                    } else if step == 0 {
                        // T₁ = x T₀.
                        self.multiply(2.0 / cut, strip, space);
                        subtract(&mut space.product, 1.0, strip);
                    } else {
                        // Tₙ₊₁ = 2x Tₙ − Tₙ₋₁.
                        self.multiply(4.0 / cut, strip, space);
                        subtract(&mut space.product, 2.0, strip);
                        subtract(&mut space.product, 1.0, &space.before);
                    }
                    std::mem::swap(&mut space.before, strip);
                    std::mem::swap(strip, &mut space.product);
                });
                watch((wave * (degree + 1) + step + 1) as f64 / steps)?;
            }
        }
        Ok(())
    }
}

/// The basis cut into runs of rows, each with a piece of every strip.
fn runs(basis: &mut [Strip]) -> Vec<Vec<&mut [Line]>> {
    let mut runs: Vec<_> = basis[0].chunks(ROWS).map(|_| Vec::new()).collect();
    for strip in basis {
        runs.iter_mut().zip(strip.chunks_mut(ROWS)).for_each(|(run, piece)| run.push(piece));
    }
    runs
}

/// A run's values, row by row.
fn gathered<T: From<f32>>(run: &[&mut [Line]]) -> Vec<T> {
    let mut values = Vec::with_capacity(run.len() * run[0].len() * STRIP);
    for row in 0..run[0].len() {
        run.iter().for_each(|piece| values.extend(piece[row].0.map(T::from)));
    }
    values
}

/// Replaces the basis by its left singular vectors. Directions that rounding has lost become zeros.
fn orthonormalise(basis: &mut [Strip], watch: Watch) -> Result<()> {
    let width = basis.len() * STRIP;
    let gram_of = |run: Vec<&mut [Line]>| {
        let values = gathered::<f64>(&run);
        let columns = MatRef::from_column_major_slice(&values, width, run[0].len());
        let (mut gram, full) = (Mat::zeros(width, width), BlockStructure::Rectangular);
        let lower = BlockStructure::TriangularLower;
        triangular::matmul(&mut gram, lower, Accum::Replace, columns, full, columns.transpose(), full, 1.0, Par::Seq);
        gram
    };
    let mut gram = Mat::<f64>::zeros(width, width);
    in_waves(runs(basis), 8, &mut stage(watch, 0.0..0.5), gram_of, |part| gram += part)?;

    let eigen = gram.self_adjoint_eigen(Side::Lower).expect("a finite symmetric matrix has eigenvalues");
    let turn = Mat::from_fn(width, width, |new, old| {
        let (value, largest) = (eigen.S()[width - 1 - new], eigen.S()[width - 1]);
        if value > 1e-12 * largest { (eigen.U()[(old, width - 1 - new)] / value.sqrt()) as f32 } else { 0.0 }
    });
    let rotate = |mut run: Vec<&mut [Line]>| {
        let (values, rows) = (gathered::<f32>(&run), run[0].len());
        let mut turned = vec![0.0; values.len()];
        let product = MatMut::from_column_major_slice_mut(&mut turned, width, rows);
        let columns = MatRef::from_column_major_slice(&values, width, rows);
        faer::linalg::matmul::matmul(product, Accum::Replace, &turn, columns, 1.0, Par::Seq);
        for (row, values) in turned.chunks(width).enumerate() {
            run.iter_mut().zip(values.as_chunks().0).for_each(|(piece, &line)| piece[row] = Line(line));
        }
    };
    in_waves(runs(basis), 8, &mut stage(watch, 0.5..1.0), rotate, drop)
}
