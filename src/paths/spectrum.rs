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
use crate::score::vectorised;
use crate::{Result, Tensor};

/// Keeps this file's generators apart from others.
const STREAM: u64 = 301;
/// Columns in a strip: one cache line, so that the strips that a thread works on stay in its cache.
const STRIP: usize = 16;
/// Rows of the basis in one task of dense algebra.
const ROWS: usize = 2048;
/// The most that a round may stretch one direction against another before floats lose the weaker.
const STRETCH: f32 = 3e4;
/// The highest degree of a filter.
const DEGREE: usize = 3;
/// Rounds from a random start, and from an earlier spectrum.
const ROUNDS: usize = 2;
const WARM_ROUNDS: usize = 1;
/// A random start has one column to spare for this many that are wanted.
const SPARE: usize = 4;
/// Is added to every degree. Without it, each handful of items that only a user or two connect would take a column.
const SMOOTHING: f32 = 10.0;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Line([f32; STRIP]);

/// Some columns of the basis, with a line for each item.
type Strip = Vec<Line>;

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
    let earlier = earlier.filter(|table| table.width == width);
    let start = |strip: usize| -> Strip {
        let mut rng = rng(seed, &[STREAM, strip as u64]);
        let spread = (12.0 / items as f32).sqrt();
        let mut line = |item: usize| {
            let mut line: [f32; STRIP] = std::array::from_fn(|_| spread * (rng.random::<f32>() - 0.5));
            if let Some(table) = earlier.filter(|table| item < table.rows()) {
                let known = table.row(item)[..count].iter().skip(strip * STRIP);
                // A trace of noise lets a column that was all zeros find a direction.
                line.iter_mut()
                    .zip(known)
                    .for_each(|(value, known)| *value = known * matrix.scales[item] + 1e-3 * *value);
            }
            if degrees[item] == 0 { Line::default() } else { Line(line) }
        };
        (0..items).map(&mut line).collect()
    };
    // A cold start converges faster with some columns to spare.
    let columns = if earlier.is_some() { count } else { count + count / SPARE };
    let mut basis: Vec<Strip> = (0..columns.div_ceil(STRIP)).into_par_iter().map(start).collect();

    let rounds = if earlier.is_some() { WARM_ROUNDS } else { ROUNDS };
    for round in 0..rounds {
        let share = |part: f64| (round as f64 + part) / rounds as f64;
        let cut = matrix.mean_eigenvalue(&basis[basis.len() - 1]);
        matrix.filter(&mut basis, cut, &mut stage(watch, share(0.0)..share(0.7)))?;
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

    fn scaled(&self, strip: &[Line]) -> Strip {
        strip.iter().zip(&self.scales).map(|(line, scale)| Line(line.0.map(|value| value * scale))).collect()
    }

    /// `factor · M strip`.
    fn times(&self, factor: f32, strip: &[Line]) -> Strip {
        let mut product = vec![Line::default(); strip.len()];
        self.spread(factor, &self.scaled(strip), &mut product);
        product.iter_mut().zip(&self.scales).for_each(|(line, scale)| line.0 = line.0.map(|value| value * scale));
        product
    }

    /// The Rayleigh quotient of a strip. For the last strip, that is about where the unwanted eigenvalues end.
    fn mean_eigenvalue(&self, strip: &[Line]) -> f32 {
        let inner = |other: &[Line]| -> f64 {
            let products = strip.iter().zip(other).map(|(a, b)| a.0.iter().zip(b.0).map(|(a, b)| a * b).sum::<f32>());
            products.map(f64::from).sum()
        };
        ((inner(&self.times(1.0, strip)) / inner(strip).max(f64::MIN_POSITIVE)) as f32).clamp(1e-3, 0.8)
    }

    /// Multiplies the basis by a Chebyshev polynomial of `2M/cut − 1`, which stays within ±1 below `cut`, and then by
    /// M, which puts the directions in the order of their eigenvalues even below `cut`.
    fn filter(&self, basis: &mut [Strip], cut: f32, watch: Watch) -> Result<()> {
        let growth = |degree: usize| (degree as f32 * (2.0 / cut - 1.0).acosh()).cosh() / cut;
        let degree = (1..=DEGREE).take_while(|&degree| growth(degree) <= STRETCH).count();
        let waves = basis.len().div_ceil(rayon::current_num_threads());
        let steps = (waves * (degree + 1)) as f64;
        for (wave, strips) in basis.chunks_mut(rayon::current_num_threads()).enumerate() {
            let mut before = vec![Strip::new(); strips.len()];
            for step in 0..=degree {
                strips.par_iter_mut().zip(&mut before).for_each(|(strip, before)| {
                    if step == degree {
                        return *strip = self.times(1.0, strip);
                    }
                    // T₁ = x T₀, and from then on Tₙ₊₁ = 2x Tₙ − Tₙ₋₁.
                    let twice = if step == 0 { 1.0 } else { 2.0 };
                    let mut next = self.times(twice * 2.0 / cut, strip);
                    for (factor, earlier) in [(twice, &*strip), (1.0, &*before)] {
                        for (next, earlier) in next.iter_mut().zip(earlier) {
                            (0..STRIP).for_each(|lane| next.0[lane] -= factor * earlier.0[lane]);
                        }
                    }
                    *before = std::mem::replace(strip, next);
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
