//! The dense part of a score: the spectrum, and learned vectors.

use std::sync::Arc;

use super::{Reading, Subject, vectorised};
use crate::Tensor;
use crate::rank::dot;

/// A learned model's final vectors. Their width is a multiple of 8.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Vectors {
    /// A row for each user. A user past the last is placed by their items' messages.
    pub users: Tensor,
    /// A row for each item. An item past the last has a vector of zeros.
    pub items: Tensor,
    /// What each item sends to its users: one with n items gets the sum of their messages over √n.
    pub messages: Tensor,
}

impl Vectors {
    /// The subject's vector: a known user's own with the messages of their newest likes, or else messages alone.
    pub(crate) fn of(&self, subject: &Subject) -> Vec<f32> {
        let known = subject.user.map(|user| user as usize).filter(|&user| user < self.users.rows());
        let mut vector = known.map_or_else(|| vec![0.0; self.items.width], |user| self.users.row(user).to_vec());
        let likes = &subject.history.likes;
        for like in likes.iter().filter(|like| known.is_none() || like.time == f64::INFINITY) {
            self.add_message(&mut vector, like.item, likes.len());
        }
        vector
    }

    /// Adds what `item` sends to a user who has `likes` items.
    pub(super) fn add_message(&self, vector: &mut [f32], item: u32, likes: usize) {
        if (item as usize) < self.messages.rows() {
            add_scaled(vector, (likes as f32).sqrt().recip(), self.messages.row(item as usize));
        }
    }
}

/// Puts learned vectors on the scale of paths, which grows with the history.
#[derive(Clone, Debug)]
pub(crate) struct Blend {
    /// What each item's learned vector is multiplied by.
    pub gains: Vec<f32>,
    /// How strongly each item of a history speaks in the terms of paths.
    pub strengths: Vec<f32>,
    /// A weight for each of the [`sizes`](Self::sizes).
    pub weights: [f32; 3],
}

impl Blend {
    /// Three measures of a history: the sum of its items' strengths, the root of the sum of their squares, and 1.
    pub fn sizes(strengths: &[f32], reading: &Reading) -> [f32; 3] {
        let own = || reading.items.iter().map(|&item| strengths[item as usize]);
        [own().sum(), own().map(|strength| strength * strength).sum::<f32>().sqrt(), 1.0]
    }

    /// What the subject's learned `vector` is multiplied by. The vector's own length cancels.
    pub fn scale(&self, reading: &Reading, vector: &[f32]) -> f32 {
        let sizes = Blend::sizes(&self.strengths, reading);
        lengthened(sizes.iter().zip(self.weights).map(|(size, weight)| size * weight).sum(), length(vector))
    }
}

/// Scores by the leading singular vectors of the pairs. One table serves both ends of a path.
#[derive(Clone, Debug)]
pub(crate) struct Spectrum {
    /// A row for each item. Its width is a multiple of 8.
    pub table: Arc<Tensor>,
    /// What an item's row is multiplied by when the item is scored.
    pub gains: Vec<f32>,
    /// For each item, a few factors for its row when the item is in a history.
    pub sources: Tensor,
    /// For each lens and then each of those factors, a row with a weight for each column of the table.
    pub filters: Tensor,
}

impl Spectrum {
    pub fn vector(&self, reading: &Reading) -> Vec<f32> {
        let mut vector = vec![0.0; self.table.width];
        let mut sum = vector.clone();
        let filters = self.filters.values.chunks_exact(self.filters.width).enumerate();
        for (at, filter) in filters.filter(|(_, filter)| filter.iter().any(|&weight| weight != 0.0)) {
            let (lens, source) = (at / self.sources.width, at % self.sources.width);
            sum.fill(0.0);
            add_rows(
                &mut sum,
                &self.table,
                reading.iter().map(|(item, weights)| (item, weights[lens] * self.sources.row(item)[source])),
            );
            vector.iter_mut().zip(&sum).zip(filter).for_each(|((value, sum), weight)| *value += weight * sum);
        }
        vector
    }
}

#[inline(always)]
pub(crate) fn add_scaled(sums: &mut [f32], scale: f32, values: &[f32]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += scale * value);
}

/// Adds some rows of a table to `sums`, each times its weight.
pub(crate) fn add_rows(sums: &mut [f32], table: &Tensor, rows: impl Iterator<Item = (usize, f32)>) {
    vectorised(
        #[inline(always)]
        || {
            for (row, weight) in rows {
                add_scaled(sums, weight, table.row(row));
            }
        },
    )
}

/// The length of a vector whose width is a multiple of 8.
pub(crate) fn length(vector: &[f32]) -> f32 {
    dot(vector, vector).sqrt()
}

/// The factor that takes a length of `now` to `wanted`, or 0 if there is none.
pub(crate) fn lengthened(wanted: f32, now: f32) -> f32 {
    Some(wanted / now).filter(|factor| factor.is_finite()).unwrap_or(0.0)
}
