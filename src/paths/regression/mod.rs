//! Softmax regression of the held-out items among each user's candidates.
//!
//! A candidate's score is `x = Σ_groups exp(exponents · traits) Σ_terms weight · value`, and its logit is
//! `sharpness · asinh(x)`: asinh keeps the order, and stops a few huge scores from ruling the fit. With a few dozen
//! unknowns, damped Gauss-Newton steps converge in a few passes however alike the terms are.

mod slope;

use std::ops::Range;

use faer::Side;
use faer::linalg::solvers::Solve;

use super::Weights;
use super::collapse::MOST_EXPONENT;
use super::features::Sample;
use super::items::Trait;
use super::progress::Watch;
use super::term::{Group, Term};
use crate::Result;
use crate::score::{add_scaled, vectorised};

const MOST_PASSES: usize = 25;
/// The fit ends when a step promises to lower the mean loss by less than this.
const TOLERANCE: f64 = 2e-4;
const SHARPNESS: f64 = 2.0;
/// The precisions with which weights and exponents are pulled toward their fixed values. The loss is a sum over users,
/// so the pull rules a fit to a few dozen of them, and fades with thousands.
const WEIGHT_PRIOR: f64 = 10.0;
const EXPONENT_PRIOR: f64 = 20.0;
/// Over the number of users, this adds to both. A few users' chance hits would otherwise still move dozens of unknowns.
const SCARCITY: f64 = 3000.0;
/// The part of the pull that grows with the users.
const RIDGE: f64 = 0.0005;

/// The unknowns, in one vector: each term's weight, each group's exponents, and the logarithm of the sharpness.
pub(super) type Point = Vec<f64>;

pub(super) struct Regression<'a> {
    samples: &'a [Sample],
    /// For each sample, the columns of the learned terms. Empty if there are none.
    learned: Vec<Vec<Vec<f32>>>,
    pub terms: &'a [Term],
    pub traits: &'a [Trait],
    groups: Vec<Block>,
}

/// A group's part of the unknowns.
struct Block {
    group: Group,
    terms: Range<usize>,
    exponents: Range<usize>,
    /// The means of the traits. Gains are taken about them, so that an exponent hardly changes the group's size.
    centre: Vec<f32>,
}

/// A group's gain and score for each candidate that it scores.
struct Part {
    gains: Vec<f32>,
    scores: Vec<f32>,
}

/// `e^x`, to five digits and within `e^±MOST_EXPONENT`. Unlike the standard library's, it is vectorised in a loop.
#[inline(always)]
fn exp(x: f32) -> f32 {
    // Adding this leaves a float's nearest whole number in its lowest bits.
    const SHIFT: f32 = (3 << 22) as f32;
    let x = x.clamp(-MOST_EXPONENT, MOST_EXPONENT);
    let shifted = x * std::f32::consts::LOG2_E + SHIFT;
    let r = x - (shifted - SHIFT) * std::f32::consts::LN_2;
    let series = 1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * (1.0 / 24.0 + r * (1.0 / 120.0)))));
    f32::from_bits(series.to_bits().wrapping_add(shifted.to_bits() << 23))
}

impl<'a> Regression<'a> {
    pub fn new(samples: &'a [Sample], learned: Vec<Vec<Vec<f32>>>, terms: &'a [Term], traits: &'a [Trait]) -> Self {
        let mut groups: Vec<Block> = Vec::new();
        for same in terms.chunk_by(|a, b| a.group == b.group) {
            let group = same[0].group;
            let mean = |which: usize| {
                let values = samples.iter().take(500).flat_map(|sample| &sample.traits[which][sample.range(group)]);
                let (sum, count) =
                    values.fold((0.0, 0.0), |(sum, count), &value| (sum + f64::from(value), count + 1.0));
                (sum / f64::max(count, 1.0)) as f32
            };
            let first = groups.last().map_or(0, |block| block.terms.end);
            let exponents = terms.len() + groups.len() * traits.len();
            groups.push(Block {
                group,
                terms: first..first + same.len(),
                exponents: exponents..exponents + traits.len(),
                centre: (0..traits.len()).map(mean).collect(),
            });
        }
        Regression { samples, learned, terms, traits, groups }
    }

    fn unknowns(&self) -> usize {
        self.terms.len() + self.groups.len() * self.traits.len() + 1
    }

    /// The gain at a group's centre, which [`Weights`] leave out of their terms' weights and a point includes.
    fn central_gain(block: &Block, point: &[f64]) -> f64 {
        point[block.exponents.clone()]
            .iter()
            .zip(&block.centre)
            .map(|(by, &mean)| by * f64::from(mean))
            .sum::<f64>()
            .exp()
    }

    pub fn point(&self, weights: &Weights, sharpness: Option<f64>) -> Point {
        let mut point: Point = self.terms.iter().map(|term| weights.of(term).into()).collect();
        for block in &self.groups {
            point.extend(weights.exponents(block.group, self.traits).into_iter().map(f64::from));
            let gain = Regression::central_gain(block, &point);
            point[block.terms.clone()].iter_mut().for_each(|weight| *weight *= gain);
        }
        point.push(sharpness.unwrap_or(SHARPNESS).ln());
        point
    }

    /// The weights at a point, and the sharpness.
    pub fn weights(&self, point: &[f64]) -> (Weights, f64) {
        let mut weights = Weights::default();
        for block in &self.groups {
            let gain = Regression::central_gain(block, point);
            weights.0.extend(block.terms.clone().map(|at| (self.terms[at].name.clone(), point[at] / gain)));
            let names = self.traits.iter().map(|&which| block.group.gain_name(which));
            weights.0.extend(names.zip(point[block.exponents.clone()].iter().copied()));
        }
        (weights, point[point.len() - 1].exp())
    }

    fn column(&self, sample: usize, term: usize) -> &[f32] {
        let own = &self.samples[sample].columns;
        own.get(term).unwrap_or_else(|| &self.learned[sample][term - own.len()])
    }

    /// A group's gain for each of the candidates that it scores.
    #[inline(always)]
    fn gains(&self, sample: &Sample, block: &Block, point: &[f64]) -> Vec<f32> {
        let range = sample.range(block.group);
        let exponents = &point[block.exponents.clone()];
        let at_centre: f32 = exponents.iter().zip(&block.centre).map(|(&by, mean)| by as f32 * mean).sum();
        let mut gains = vec![-at_centre; range.len()];
        for (&by, values) in exponents.iter().zip(&sample.traits) {
            add_scaled(&mut gains, by as f32, &values[range.clone()]);
        }
        for gain in &mut gains {
            *gain = exp(*gain);
        }
        gains
    }

    /// A group's gains for a sample, and its part of the scores.
    fn part(&self, at: usize, block: &Block, point: &[f64]) -> Part {
        vectorised(
            #[inline(always)]
            || {
                let gains = self.gains(&self.samples[at], block, point);
                let mut scores = vec![0.0; gains.len()];
                for term in block.terms.clone() {
                    add_scaled(&mut scores, point[term] as f32, self.column(at, term));
                }
                scores.iter_mut().zip(&gains).for_each(|(score, gain)| *score *= gain);
                Part { gains, scores }
            },
        )
    }

    /// The scores of a sample's candidates at a point, and the parts that they are the sum of.
    fn parts(&self, at: usize, point: &[f64]) -> (Vec<f32>, Vec<Part>) {
        let parts: Vec<_> = self.groups.iter().map(|block| self.part(at, block, point)).collect();
        let mut scores = vec![0.0; self.samples[at].items.len()];
        for (block, part) in self.groups.iter().zip(&parts) {
            add_scaled(&mut scores[self.samples[at].range(block.group)], 1.0, &part.scores);
        }
        (scores, parts)
    }

    /// The scores of a sample's candidates at `point`, followed by those at each of `others`. Only the groups in which
    /// they differ from `point` cost time.
    pub fn scores(&self, at: usize, point: &[f64], others: &[Point]) -> Vec<Vec<f32>> {
        let (scores, parts) = self.parts(at, point);
        let mut all = vec![scores; 1 + others.len()];
        for (scores, other) in all[1..].iter_mut().zip(others) {
            for (block, part) in self.groups.iter().zip(&parts) {
                if block.terms.clone().chain(block.exponents.clone()).any(|at| other[at] != point[at]) {
                    let scores = &mut scores[self.samples[at].range(block.group)];
                    add_scaled(scores, -1.0, &part.scores);
                    add_scaled(scores, 1.0, &self.part(at, block, other).scores);
                }
            }
        }
        all
    }

    /// Each unknown's precision in the prior. A weight's follows the size of its term, so no term's scale matters.
    fn precisions(&self, start: &[f64], total: f64) -> Vec<f64> {
        let common = SCARCITY / total + RIDGE * total;
        let mut precisions = vec![EXPONENT_PRIOR + common; self.unknowns()];
        let strength = WEIGHT_PRIOR + common;
        for block in &self.groups {
            let mut squares = vec![0.0; block.terms.len()];
            let mut count = 0;
            for (at, sample) in self.samples.iter().enumerate().take(500) {
                let gains = self.gains(sample, block, start);
                count += gains.len();
                for (sum, term) in squares.iter_mut().zip(block.terms.clone()) {
                    let values = self.column(at, term).iter().zip(&gains);
                    *sum += f64::from(values.map(|(value, gain)| (value * gain).powi(2)).sum::<f32>());
                }
            }
            for (term, squares) in block.terms.clone().zip(squares) {
                // A term that is never seen keeps its weight.
                precisions[term] = if squares > 0.0 { strength * squares / count as f64 } else { 1e12 };
            }
        }
        precisions
    }

    /// The point of least loss from `start` on, pulled toward `prior`, and its mean loss.
    pub fn solve(&self, start: Point, prior: &[f64], watch: Watch) -> Result<(Point, f64)> {
        let total: f64 = self.samples.iter().map(|sample| f64::from(sample.wanted.iter().sum::<f32>())).sum();
        if total == 0.0 {
            return Ok((prior.to_vec(), 0.0));
        }
        let precisions = self.precisions(prior, total);
        let slope = |point: &[f64]| {
            let mut slope = self.slope(point);
            for (at, precision) in precisions.iter().enumerate() {
                let away = point[at] - prior[at];
                slope.loss += precision * away * away / 2.0;
                slope.gradient[at] += precision * away;
                slope.curvature[(at, at)] += precision;
            }
            slope
        };

        let (mut here, mut point) = (slope(&start), start);
        let mut damping = 1.0;
        for pass in 0..MOST_PASSES {
            watch(1.0 - 0.7f64.powi(pass as i32))?;
            let mut damped = here.curvature.clone();
            (0..point.len()).for_each(|at| damped[(at, at)] += damping * precisions[at]);
            let Ok(factors) = damped.llt(Side::Lower) else {
                damping *= 10.0;
                continue;
            };
            let step = factors.solve(&here.gradient);
            let promised = step.iter().zip(here.gradient.iter()).map(|(step, slope)| step * slope).sum::<f64>() / 2.0;
            if promised < TOLERANCE * total {
                break;
            }
            let next: Point = point.iter().zip(step.iter()).map(|(value, step)| value - step).collect();
            let there = slope(&next);

            let kept = (here.loss - there.loss) / promised;
            damping *= if kept > 0.5 {
                0.3
            } else if kept > 0.1 {
                2.0
            } else {
                8.0
            };
            if kept > 0.0 {
                (here, point) = (there, next);
            }
        }
        Ok((point, here.loss / total))
    }
}
