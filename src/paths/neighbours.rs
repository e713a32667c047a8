//! Paths item → user → item: each item's best neighbours, and the users that it shares with them.

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::items::{Powers, powers};
use super::progress::{Watch, in_waves};
use crate::Result;
use crate::data::Pairs;
use crate::score::Rows;

/// A user adds a path for each two of their items, so a heavy user counts with only this many.
const MOST_ITEMS: usize = 1000;
/// About how many paths one task counts.
const TASK: usize = 1 << 21;
/// With `S(a) = Σ_v d_v^-a` over the users v of both j and i, the layers are `d_i^-¼` times `S(0)`, `S(½)`, `S(1)` and
/// `d_j^¼ √S(1)`. The root favours an item that many items of a history lead to over one that a few lead to strongly.
pub(super) const LAYERS: usize = 4;
pub(super) const LAYER_NAMES: [&str; LAYERS] = ["a=0", "a=0.5", "a=1", "root of a=1"];
/// The layer that stands for all of them where there is room for only one.
pub(super) const LEADING: usize = 1;

pub(super) struct Neighbours {
    /// From each item to its neighbours.
    pub rows: Rows,
    /// Of each item's number of users.
    pub powers: Vec<Powers>,
}

impl Neighbours {
    /// Finds at most `most` neighbours for each item: the best by the layer of `S(1)`.
    pub fn count(pairs: &Pairs, items: usize, most: usize, watch: Watch) -> Result<Neighbours> {
        let powers: Vec<_> = pairs.item_degrees(items).par_iter().map(|&degree| powers(degree as f32)).collect();
        let user_weights = |user| {
            let degree = pairs.of(user).len() as f32;
            [1.0, degree.sqrt().recip(), degree.recip(), 0.0]
        };
        let bounded = bounded(pairs);
        let counter = Counter {
            by_item: transposed(&bounded, items),
            by_user: &bounded,
            user_weights: (0..pairs.users() as u32).map(user_weights).collect(),
            item_weights: powers.iter().map(|powers| powers[1]).collect(),
            most,
        };
        let mut rows = Rows::new(LAYERS);
        in_waves(counter.tasks(), 4, watch, |items| counter.count(items), |more| rows.append(&more))?;
        Ok(Neighbours { rows, powers })
    }
}

/// The pairs, with a random few of each heavy user's. More pairs change the choice little.
fn bounded(pairs: &Pairs) -> Cow<'_, Pairs> {
    let users = 0..pairs.users() as u32;
    if users.clone().all(|user| pairs.of(user).len() <= MOST_ITEMS) {
        return Cow::Borrowed(pairs);
    }
    let mut offsets = vec![0];
    let mut items = Vec::with_capacity(pairs.len());
    for user in users {
        let start = items.len();
        items.extend_from_slice(pairs.of(user));
        if items.len() - start > MOST_ITEMS {
            items[start..].sort_by_cached_key(|item| xxh3_64_with_seed(&item.to_le_bytes(), user.into()));
            items.truncate(start + MOST_ITEMS);
            items[start..].sort_unstable();
        }
        offsets.push(items.len() as u32);
    }
    Cow::Owned(Pairs::from_parts(offsets, items, usize::MAX).expect("each user's items ascend"))
}

/// The same pairs, with the `columns` as rows.
pub(super) fn transposed(pairs: &Pairs, columns: usize) -> Pairs {
    let mut offsets = vec![0];
    for degree in pairs.item_degrees(columns) {
        offsets.push(offsets[offsets.len() - 1] + degree);
    }
    let mut next = offsets.clone();
    let mut rows = vec![0; pairs.len()];
    pairs.iter().for_each(|(row, column)| {
        rows[next[column as usize] as usize] = row;
        next[column as usize] += 1;
    });
    Pairs::from_parts(offsets, rows, pairs.users()).expect("the rows were visited in order")
}

struct Counter<'a> {
    by_user: &'a Pairs,
    by_item: Pairs,
    /// What a path through each user adds to `S(0)`, `S(½)` and `S(1)`, followed by a zero.
    user_weights: Vec<[f32; 4]>,
    /// `d_i^-¼`.
    item_weights: Vec<f32>,
    most: usize,
}

impl Counter<'_> {
    /// Runs of items with about equal work, each enough to pay for an accumulator as long as the catalogue.
    fn tasks(&self) -> Vec<Range<u32>> {
        let items = self.by_item.users() as u32;
        let (mut tasks, mut start, mut work) = (Vec::new(), 0, 0);
        for item in 0..items {
            work += self.by_item.of(item).iter().map(|&user| self.by_user.span(user).len()).sum::<usize>();
            if work >= TASK.max(16 * items as usize) || item + 1 == items {
                tasks.push(start..item + 1);
                (start, work) = (item + 1, 0);
            }
        }
        tasks
    }

    fn count(&self, items: Range<u32>) -> Rows {
        // Each item's three sums. Its own weight rides along in the fourth place, which saves a miss of the cache.
        let mut sums: Vec<[f32; 4]> = self.item_weights.iter().map(|&weight| [0.0, 0.0, 0.0, weight]).collect();
        let mut reached = vec![0; sums.len() + 1];
        let mut ranked: Vec<u64> = Vec::new();
        let mut rows = Rows::new(LAYERS);
        for item in items {
            // The item counts as visited, so that it is not its own neighbour.
            sums[item as usize][0] = 1.0;
            let mut count = 0;
            for &user in self.by_item.of(item) {
                let weights = self.user_weights[user as usize];
                for &other in self.by_user.of(user) {
                    // Every path writes its end down, but only a first visit keeps it, so there is no branch.
                    let sum = &mut sums[other as usize];
                    reached[count] = other;
                    count += usize::from(sum[0].to_bits() == 0);
                    *sum = std::array::from_fn(|at| sum[at] + weights[at]);
                }
            }

            // Positive floats sort as their bits do. The best come first, and among equals the lower index.
            let key = |&other: &u32| {
                let [_, _, sum, weight] = sums[other as usize];
                u64::from(!(sum * weight).to_bits()) << 32 | u64::from(other)
            };
            ranked.clear();
            ranked.extend(reached[..count].iter().map(key));
            if ranked.len() > self.most {
                ranked.select_nth_unstable(self.most);
                ranked.truncate(self.most);
            }
            let own = self.item_weights[item as usize].recip();
            for other in ranked.iter().map(|&key| key as u32) {
                let [none, half, whole, weight] = sums[other as usize];
                rows.push(other, &[none, half, whole, own * whole.sqrt()].map(|layer| layer * weight));
            }
            rows.end_row();
            reached[..count].iter().chain([&item]).for_each(|&other| sums[other as usize][..3].fill(0.0));
        }
        rows
    }
}
