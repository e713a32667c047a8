//! Named matrices on the host, and their random start.

use std::collections::BTreeMap;

use rand::RngExt;
use rayon::prelude::*;

use crate::data::rng;

/// Keeps the start's generators apart from the samplers'.
const START: u64 = 201;

/// A row-major matrix of f32.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tensor {
    /// Values in a row.
    pub width: usize,
    /// The rows, one after another.
    pub values: Vec<f32>,
}

/// Tensors by name.
pub type Tensors = BTreeMap<String, Tensor>;

impl Tensor {
    /// Its height.
    pub fn rows(&self) -> usize {
        self.values.len() / self.width.max(1)
    }

    /// One row.
    pub fn row(&self, index: usize) -> &[f32] {
        &self.values[index * self.width..][..self.width]
    }

    /// Whether no value is NaN or infinite.
    pub fn is_finite(&self) -> bool {
        self.values.chunks(1024).all(|run| run.iter().fold(true, |finite, value| finite & value.is_finite()))
    }

    /// Normal values with this spread; with a spread of 0, Xavier-uniform ones. `which` tells tables apart.
    pub(crate) fn random(rows: usize, width: usize, spread: f32, seed: u64, which: usize) -> Tensor {
        let (mut values, bound) = (vec![0.0; rows * width], (6.0 / (rows + width) as f32).sqrt());
        values.par_chunks_mut(1 << 14).enumerate().for_each(|(run, values)| {
            let mut rng = rng(seed, &[START, which as u64, run as u64]);
            for two in values.as_chunks_mut().0 {
                let (a, b): (f32, f32) = rng.random();
                *two = if spread == 0.0 {
                    [a, b].map(|uniform| bound * (2.0 * uniform - 1.0))
                } else {
                    // Box and Muller's transform.
                    let (length, angle) = (spread * (-2.0 * (1.0 - a).ln()).sqrt(), std::f32::consts::TAU * b);
                    [length * angle.cos(), length * angle.sin()]
                };
            }
        });
        Tensor { width, values }
    }
}
