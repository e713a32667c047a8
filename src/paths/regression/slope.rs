//! One pass over the samples: the loss, its gradient, and its Gauss-Newton curvature.

use faer::linalg::matmul::matmul;
use faer::{Accum, Col, Mat, MatRef, Par};
use rayon::prelude::*;

use super::{Regression, exp};
use crate::score::vectorised;

/// Samples in one task. Sums are made task by task, so that they do not depend on the number of threads.
const TASK: usize = 64;

/// The loss, and what a step needs.
pub(super) struct Slope {
    pub loss: f64,
    pub gradient: Col<f64>,
    pub curvature: Mat<f64>,
}

impl Regression<'_> {
    pub(super) fn slope(&self, point: &[f64]) -> Slope {
        let size = self.unknowns();
        // The unknowns that bear on old candidates, and those that bear on new ones.
        let active = [false, true].map(|new| {
            let blocks = self.groups.iter().filter(|block| block.group.scores(new));
            blocks.flat_map(|block| block.terms.clone().chain(block.exponents.clone())).chain([size - 1]).collect()
        });
        let task = |first: usize| {
            let mut sums = Sums::new(&active, size);
            vectorised(
                #[inline(always)]
                || {
                    for sample in first..self.samples.len().min(first + TASK) {
                        self.add_sample(sample, point, &mut sums);
                    }
                },
            );
            sums.finished()
        };
        let parts: Vec<_> = (0..self.samples.len()).into_par_iter().step_by(TASK).map(task).collect();
        let add = |a: Slope, b: Slope| Slope {
            loss: a.loss + b.loss,
            gradient: a.gradient + b.gradient,
            curvature: a.curvature + b.curvature,
        };
        parts.into_iter().reduce(add).expect("there are samples")
    }

    /// With p the softmax, Y the sum of `wanted`, and J the logits' derivatives, the gradient is `J (Y p − wanted)`
    /// and the curvature is `Y J (diag p − p pᵀ) Jᵀ`. Both come from the rows `J √(Y p)`.
    #[inline(always)]
    fn add_sample(&self, at: usize, point: &[f64], sums: &mut Sums) {
        let sample = &self.samples[at];
        let (scores, parts) = self.parts(at, point);
        let sharpness = point[point.len() - 1].exp() as f32;
        let roots: Vec<f32> = scores.iter().map(|score| (1.0 + score * score).sqrt()).collect();
        let logit = |(score, root): (&f32, &f32)| sharpness * (score.abs() + root).ln().copysign(*score);
        let logits: Vec<f32> = scores.iter().zip(&roots).map(logit).collect();
        let most = logits.iter().copied().fold(f32::MIN, f32::max);
        let mut shares: Vec<f32> = logits.iter().map(|logit| exp(logit - most)).collect();
        let (partition, total) = (shares.iter().sum::<f32>(), sample.wanted.iter().sum::<f32>());
        shares.iter_mut().for_each(|share| *share = (*share * total / partition).sqrt());
        let fit: f32 = sample.wanted.iter().zip(&logits).map(|(wanted, logit)| wanted * (logit - most)).sum();
        sums.loss += f64::from(total * partition.ln() - fit);

        let slopes: Vec<f32> = shares.iter().zip(&roots).map(|(share, root)| share * sharpness / root).collect();
        let mut mean = vec![0.0; sums.gradient.len()];
        for (side, range) in [0..sample.old, sample.old..scores.len()].into_iter().enumerate() {
            let mut rows = std::mem::take(&mut sums.rows);
            rows.clear();
            for (block, part) in self.groups.iter().zip(&parts).filter(|(b, _)| b.group.scores(side == 1)) {
                let skipped = sample.range(block.group).start;
                let own = range.start - skipped..range.end - skipped;
                let times = |values: &[f32]| -> Vec<f32> {
                    values[own.clone()].iter().zip(&slopes[range.clone()]).map(|(a, b)| a * b).collect()
                };
                let (by_weight, by_exponent) = (times(&part.gains), times(&part.scores));
                for term in block.terms.clone() {
                    rows.extend(self.column(at, term)[own.clone()].iter().zip(&by_weight).map(|(a, b)| a * b));
                }
                for (values, mean) in sample.traits.iter().zip(&block.centre) {
                    rows.extend(values[range.clone()].iter().zip(&by_exponent).map(|(a, b)| (a - mean) * b));
                }
            }
            rows.extend(logits[range.clone()].iter().zip(&shares[range.clone()]).map(|(a, b)| a * b));
            // Two more rows make the same product yield `J Y p` and `J wanted`.
            rows.extend(&shares[range.clone()]);
            rows.extend(sample.wanted[range.clone()].iter().zip(&shares[range.clone()]).map(|(a, b)| a / b));
            sums.add_rows(side, &rows, &mut mean);
            sums.rows = rows;
        }
        sums.means.extend(mean.iter().map(|mean| mean / total.sqrt()));
    }
}

/// One task's sums.
struct Sums<'a> {
    active: &'a [Vec<usize>; 2],
    loss: f64,
    gradient: Vec<f64>,
    /// `J diag(Y p) Jᵀ` over the active unknowns, for old and for new candidates.
    squares: [Mat<f32>; 2],
    /// `J p √Y` for each sample.
    means: Vec<f32>,
    rows: Vec<f32>,
}

impl<'a> Sums<'a> {
    fn new(active: &'a [Vec<usize>; 2], size: usize) -> Sums<'a> {
        let squares = active.each_ref().map(|active| Mat::zeros(active.len(), active.len()));
        Sums { active, loss: 0.0, gradient: vec![0.0; size], squares, means: Vec::new(), rows: Vec::new() }
    }

    fn add_rows(&mut self, side: usize, rows: &[f32], mean: &mut [f32]) {
        let active = &self.active[side];
        let all = MatRef::from_row_major_slice(rows, active.len() + 2, rows.len() / (active.len() + 2));
        let (rows, extra) = all.split_at_row(active.len());
        matmul(&mut self.squares[side], Accum::Add, rows, rows.transpose(), 1.0, Par::Seq);
        let products = rows * extra.transpose();
        for (at, &unknown) in active.iter().enumerate() {
            mean[unknown] += products[(at, 0)];
            self.gradient[unknown] += f64::from(products[(at, 0)] - products[(at, 1)]);
        }
    }

    fn finished(self) -> Slope {
        let size = self.gradient.len();
        let means = Mat::from_fn(size, self.means.len() / size, |row, at| f64::from(self.means[at * size + row]));
        let mut curvature = -(&means * means.transpose());
        for (active, squares) in self.active.iter().zip(&self.squares) {
            for (column, &b) in active.iter().enumerate() {
                active
                    .iter()
                    .zip(squares.col(column).iter())
                    .for_each(|(&a, &sum)| curvature[(a, b)] += f64::from(sum));
            }
        }
        Slope { loss: self.loss, gradient: Col::from_fn(size, |at| self.gradient[at]), curvature }
    }
}
