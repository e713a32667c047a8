//! Recall, NDCG, precision, hit rate and MRR, averaged over the users who have held-out items.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Lists, Scored};
use crate::data::Pairs;

/// Metrics by name, such as `recall@20`, in a fixed order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "serde_json::Map<String, serde_json::Value>", try_from = "serde_json::Map<String, serde_json::Value>")]
pub struct Metrics(pub Vec<(String, f64)>);

impl Metrics {
    /// The metric with this name.
    pub fn get(&self, name: &str) -> Option<f64> {
        self.0.iter().find(|(own, _)| own == name).map(|&(_, value)| value)
    }
}

impl From<Metrics> for serde_json::Map<String, serde_json::Value> {
    fn from(metrics: Metrics) -> Self {
        metrics.0.into_iter().map(|(name, value)| (name, value.into())).collect()
    }
}

impl TryFrom<serde_json::Map<String, serde_json::Value>> for Metrics {
    type Error = &'static str;

    fn try_from(map: serde_json::Map<String, serde_json::Value>) -> Result<Self, Self::Error> {
        let entries = map.into_iter().map(|(name, value)| Some((name, value.as_f64()?)));
        entries.collect::<Option<_>>().map(Metrics).ok_or("a metric is not a number")
    }
}

/// One user's metrics at one cut-off, in the order of [`UserScore::NAMES`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct UserScore(pub [f64; 5]);

impl UserScore {
    /// The metrics' names.
    pub const NAMES: [&str; 5] = ["recall", "ndcg", "precision", "hit", "mrr"];

    /// Scores the first `k` of `list` against a user's sorted held-out items, of which there is at least one.
    pub fn new(list: &[Scored], held_out: &[u32], k: usize) -> UserScore {
        let gain = |rank: usize| (rank as f64 + 2.0).log2().recip();
        let (mut hits, mut gained, mut reciprocal) = (0.0, 0.0, 0.0);
        for (rank, entry) in list.iter().take(k).enumerate() {
            if held_out.binary_search(&entry.item).is_ok() {
                (hits, gained) = (hits + 1.0, gained + gain(rank));
                reciprocal = f64::max(reciprocal, (rank as f64 + 1.0).recip());
            }
        }
        if hits == 0.0 {
            return UserScore::default();
        }
        let ideal: f64 = (0..k.min(held_out.len())).map(gain).sum();
        UserScore([hits / held_out.len() as f64, gained / ideal, hits / k as f64, 1.0, reciprocal])
    }

    fn plus(self, other: UserScore) -> UserScore {
        UserScore(std::array::from_fn(|metric| self.0[metric] + other.0[metric]))
    }
}

/// The list length that metrics at these cut-offs need, if they are valid.
pub(crate) fn longest_cutoff(cutoffs: &[usize]) -> crate::Result<usize> {
    let longest = cutoffs.iter().copied().max().filter(|_| !cutoffs.contains(&0));
    longest.ok_or_else(|| crate::Error::setting("cutoffs must be one or more list lengths, each at least 1"))
}

/// Adds lists up into metrics.
pub struct Tally<'a> {
    held_out: &'a Pairs,
    sums: Vec<(usize, UserScore)>,
}

impl<'a> Tally<'a> {
    /// An empty tally at these cut-offs.
    pub fn new(held_out: &'a Pairs, cutoffs: &[usize]) -> Tally<'a> {
        Tally { held_out, sums: cutoffs.iter().map(|&k| (k, UserScore::default())).collect() }
    }

    /// Counts one user's list.
    pub fn add_user(&mut self, user: usize, list: &[Scored]) {
        let held_out = self.held_out.of(user as u32);
        if !held_out.is_empty() {
            self.sums.iter_mut().for_each(|(k, sum)| *sum = sum.plus(UserScore::new(list, held_out, *k)));
        }
    }

    /// Counts a run of users. Sums are made in a fixed order, whatever the number of threads.
    pub fn add(&mut self, lists: &Lists) {
        let cutoffs: Vec<_> = self.sums.iter().map(|&(k, _)| k).collect();
        let blocks = lists.users.clone().into_par_iter().fold_chunks(
            1024,
            || Tally::new(self.held_out, &cutoffs),
            |mut block, user| {
                block.add_user(user, lists.of(user));
                block
            },
        );
        for block in blocks.collect::<Vec<_>>() {
            self.sums.iter_mut().zip(block.sums).for_each(|((_, sum), (_, more))| *sum = sum.plus(more));
        }
    }

    /// The means; none if nothing is held out.
    pub fn metrics(&self) -> Metrics {
        let users = self.held_out.offsets().windows(2).filter(|ends| ends[0] < ends[1]).count();
        let means = self.sums.iter().filter(|_| users > 0).flat_map(|(k, sum)| {
            UserScore::NAMES.iter().zip(sum.0).map(move |(name, sum)| (format!("{name}@{k}"), sum / users as f64))
        });
        Metrics(means.collect())
    }
}
