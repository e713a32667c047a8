//! Matrices in f64, and comparisons that a NaN fails.

use std::ops::{Index, IndexMut};

use rand::RngExt;
use recgraph::data::rng;

/// A row-major matrix, indexed by row.
#[derive(Clone, Debug)]
pub struct Dense {
    pub width: usize,
    pub values: Vec<f64>,
}

impl Dense {
    pub fn zeros(rows: usize, width: usize) -> Dense {
        Dense { width, values: vec![0.0; rows * width] }
    }

    /// Multiples of 1/1024 within ±1/2, which f32 holds exactly.
    pub fn random(rows: usize, width: usize, seed: u64) -> Dense {
        let mut rng = rng(seed, &[rows as u64, width as u64]);
        Dense { width, values: (0..rows * width).map(|_| f64::from(rng.random_range(-512..=512)) / 1024.0).collect() }
    }

    pub fn from_f32(width: usize, values: &[f32]) -> Dense {
        Dense { width, values: values.iter().copied().map(f64::from).collect() }
    }

    pub fn to_f32(&self) -> Vec<f32> {
        self.values.iter().map(|&value| value as f32).collect()
    }

    pub fn rows(&self) -> usize {
        self.values.len() / self.width
    }

    pub fn map(mut self, change: impl Fn(f64) -> f64) -> Dense {
        self.values.iter_mut().for_each(|value| *value = change(*value));
        self
    }

    /// These rows, in this order.
    pub fn pick(&self, rows: impl IntoIterator<Item = usize>) -> Dense {
        let mut values = Vec::new();
        rows.into_iter().for_each(|row| values.extend_from_slice(&self[row]));
        Dense { width: self.width, values }
    }

    /// Every row at length 1, so that dot products are cosines. A zero vector, even one that a finite difference has
    /// nudged, has cosine 0 with everything.
    pub fn units(&self) -> Dense {
        let mut units = Dense::zeros(self.rows(), self.width);
        for row in (0..self.rows()).filter(|&row| length(&self[row]) > 1e-4) {
            add(&mut units[row], length(&self[row]).recip(), &self[row]);
        }
        units
    }

    /// The root mean square of the rows' lengths.
    pub fn typical_length(&self) -> f64 {
        length(&self.values) / (self.rows() as f64).sqrt()
    }
}

impl Index<usize> for Dense {
    type Output = [f64];

    fn index(&self, row: usize) -> &[f64] {
        &self.values[row * self.width..][..self.width]
    }
}

impl IndexMut<usize> for Dense {
    fn index_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.values[row * self.width..][..self.width]
    }
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

pub fn length(vector: &[f64]) -> f64 {
    dot(vector, vector).sqrt()
}

/// `sum += factor · term`
pub fn add(sum: &mut [f64], factor: f64, term: &[f64]) {
    assert_eq!(sum.len(), term.len());
    sum.iter_mut().zip(term).for_each(|(sum, term)| *sum += factor * term);
}

pub fn softplus(x: f64) -> f64 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

pub fn mean(terms: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = terms.len() as f64;
    terms.sum::<f64>() / count
}

/// Asserts that both are finite, and at most `allowed` apart.
#[track_caller]
pub fn assert_near(what: &str, found: f64, expected: f64, allowed: f64) {
    let gap = (found - expected).abs();
    assert!(gap.is_finite() && gap <= allowed, "{what}: found {found:e}, expected {expected:e} ± {allowed:.1e}");
}

/// Asserts that every value is within `tolerance` of its expected row's size, plus the typical row's.
#[track_caller]
pub fn assert_close(what: &str, found: &Dense, expected: &Dense, tolerance: f64) {
    assert_eq!((found.width, found.rows()), (expected.width, expected.rows()), "{what}");
    let typical = expected.typical_length();
    for row in 0..expected.rows() {
        let allowed = tolerance * (length(&expected[row]) + typical) / (expected.width as f64).sqrt();
        let mut values = found[row].iter().zip(&expected[row]).enumerate();
        if let Some((column, (&found, &expected))) =
            values.find(|&(_, (a, b))| !(0.0..=allowed).contains(&(a - b).abs()))
        {
            assert_near(&format!("{what} at [{row}, {column}]"), found, expected, allowed);
        }
    }
}

#[test]
#[should_panic(expected = "found NaN")]
fn a_nan_is_close_to_nothing() {
    assert_close("values", &Dense::from_f32(2, &[1.0, f32::NAN]), &Dense::from_f32(2, &[1.0, 1.0]), 1e9);
}
