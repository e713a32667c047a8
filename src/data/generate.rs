//! Generated data of any size, for benchmarks and tests.

use rand::RngExt;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::knowledge::scoped;
use super::random::purpose;
use super::{Dataset, Ids, Knowledge, Pairs, Rng, Triple, rng};

/// How often a user's item, or an item's fact, comes from its own cluster.
const LOYALTY: f64 = 0.85;
/// The most relations in a generated graph.
const RELATIONS: usize = 8;

/// Data with power-law degrees, planted clusters of users and items, and a graph that follows the clusters.
///
/// There are exactly `pairs` pairs (at most `users · items`), all in `train`, and `facts_per_item` triples on each
/// item. Ids are the indices as text. With few pairs, some items have none.
pub fn generate(users: usize, items: usize, pairs: usize, facts_per_item: usize, seed: u64) -> Dataset {
    let catalogue = Catalogue::new(items, seed);
    let numbered = |count: usize| (0..count).map(|index| index.to_string()).collect();
    Dataset {
        users: numbered(users),
        items: numbered(items),
        train: catalogue.pairs(&degrees(users, items, pairs, seed), seed),
        disliked: Pairs::empty(users),
        knowledge: catalogue.knowledge(facts_per_item, seed),
        ..Dataset::default()
    }
}

/// Pareto-distributed degrees that add up to `pairs`, each at most `items` and, if there are enough pairs, at least 1.
fn degrees(users: usize, items: usize, pairs: usize, seed: u64) -> Vec<usize> {
    let mut rng = rng(seed, &[purpose("generated degrees")]);
    let pairs = pairs.min(users.saturating_mul(items));
    let weights: Vec<f64> = (0..users).map(|_| 1.0 / (1.0 - rng.random::<f64>()).sqrt()).collect();
    let least = usize::from(pairs >= users);
    let scale = (pairs - least * users) as f64 / weights.iter().sum::<f64>();
    let mut degrees: Vec<usize> = weights.iter().map(|weight| (least + (weight * scale) as usize).min(items)).collect();
    let mut missing = pairs.saturating_sub(degrees.iter().sum());
    while missing > 0 {
        for degree in degrees.iter_mut().filter(|degree| **degree < items).take(missing) {
            *degree += 1;
            missing -= 1;
        }
    }
    degrees
}

/// A number below `count`, small ones most often: the chance of `n` falls as `1/√n`.
fn skewed(count: usize, rng: &mut Rng) -> usize {
    let uniform: f64 = rng.random();
    (uniform * uniform * count as f64) as usize
}

/// The items, from most to least popular. The item of rank `r` is in cluster `r % clusters`.
struct Catalogue {
    /// Shuffled, so that popular items are no closer in memory than in real data.
    by_rank: Vec<u32>,
    clusters: usize,
}

impl Catalogue {
    fn new(items: usize, seed: u64) -> Catalogue {
        let mut by_rank: Vec<u32> = (0..items as u32).collect();
        by_rank.shuffle(&mut rng(seed, &[purpose("generated ranks")]));
        Catalogue { by_rank, clusters: (items.isqrt() / 2).max(1) }
    }

    fn pairs(&self, degrees: &[usize], seed: u64) -> Pairs {
        let mut items = vec![0; degrees.iter().sum()];
        let (mut offsets, mut rows, mut rest) = (vec![0], Vec::new(), &mut items[..]);
        for (user, &degree) in degrees.iter().enumerate() {
            offsets.push(offsets[user] + degree as u32);
            rows.extend(rest.split_off_mut(..degree));
        }
        let stream = purpose("generated pairs");
        rows.into_par_iter().enumerate().for_each_init(
            || vec![false; self.by_rank.len()],
            |taken, (user, row)| self.choose(row, taken, &mut rng(seed, &[stream, user as u64])),
        );
        Pairs::from_parts(offsets, items, self.by_rank.len()).expect("each row is distinct and sorted")
    }

    /// Fills one user's `row`. `taken` is all false before and after.
    fn choose(&self, row: &mut [u32], taken: &mut [bool], rng: &mut Rng) {
        let (items, clusters) = (self.by_rank.len(), self.clusters);
        let cluster = rng.random_range(0..clusters);
        for slot in row.iter_mut() {
            let mut draw = || match rng.random_bool(LOYALTY) {
                true => cluster + clusters * skewed((items - cluster).div_ceil(clusters), rng),
                false => skewed(items, rng),
            };
            // Redrawing alone would take ever longer for a user who has nearly every item.
            let rank = (0..16).map(|_| draw()).find(|&rank| !taken[rank]).unwrap_or_else(|| {
                let start = rng.random_range(0..items);
                (start..items).chain(0..start).find(|&rank| !taken[rank]).expect("a degree is at most the item count")
            });
            taken[rank] = true;
            *slot = rank as u32;
        }
        for slot in row.iter_mut() {
            taken[*slot as usize] = false;
            *slot = self.by_rank[*slot as usize];
        }
        row.sort_unstable();
    }

    /// An item's `n`th fact has its own block of entities, in which each cluster has a few.
    fn knowledge(&self, facts_per_item: usize, seed: u64) -> Knowledge {
        let (items, clusters) = (self.by_rank.len(), self.clusters);
        let mut rng = rng(seed, &[purpose("generated facts")]);
        let values = (items / clusters / facts_per_item.max(4)).max(1);
        let relations: Ids = (0..facts_per_item.min(RELATIONS)).map(|relation| format!("r{relation}")).collect();
        let block = clusters * values;
        let entities = (0..facts_per_item * block)
            .map(|entity| scoped(relations.name((entity / block % RELATIONS) as u32), &entity.to_string()))
            .collect();
        let mut triples = Vec::with_capacity(items * facts_per_item);
        for (rank, &head) in self.by_rank.iter().enumerate() {
            for fact in 0..facts_per_item {
                let cluster = if rng.random_bool(LOYALTY) { rank % clusters } else { rng.random_range(0..clusters) };
                let tail = items + fact * block + cluster * values + skewed(values, &mut rng);
                triples.push(Triple { head, relation: (fact % RELATIONS) as u32, tail: tail as u32 });
            }
        }
        triples.par_sort_unstable();
        Knowledge { entities, relations, triples }
    }
}
