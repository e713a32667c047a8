//! Drawing training samples. Every draw is a function of the seed, the epoch and the step alone, so batches can be
//! made in parallel, ahead of time, and again after a restart.

use std::ops::Range;

use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom, index};

use super::{Fact, Knowledge, Pairs, Rng, Triple, rng};

/// Keeps the generators of this file apart from each other, and from those of splits.
const ORDER: u64 = 101;
const NEGATIVES: u64 = 102;
const TABLE_ROWS: u64 = 103;
const TRIPLES: u64 = 104;
const NEIGHBOURS: u64 = 105;

/// A random order of `0..count` that takes no memory: a Feistel network, applied until it lands in range.
struct Shuffle {
    count: u64,
    half_bits: u32,
    keys: [u64; 6],
}

impl Shuffle {
    fn new(count: usize, rng: &mut Rng) -> Shuffle {
        Shuffle {
            count: count as u64,
            half_bits: count.next_power_of_two().ilog2().div_ceil(2).max(1),
            keys: rng.random(),
        }
    }

    fn at(&self, place: usize) -> u32 {
        let mut value = place as u64;
        loop {
            let (mut left, mut right) = (value >> self.half_bits, value & ((1 << self.half_bits) - 1));
            for key in self.keys {
                let mixed = (right ^ key).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                let mixed = (mixed ^ (mixed >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
                (left, right) = (right, left ^ (mixed >> (64 - self.half_bits)));
            }
            value = left << self.half_bits | right;
            if value < self.count {
                return value as u32;
            }
        }
    }
}

/// The pairs at `places` in the epoch's order, each as (user, item, an item that the user lacks). A user who has every
/// item gets the pair's own item again, for which BPR has no gradient.
pub fn triplets(pairs: &Pairs, items: usize, seed: u64, epoch: usize, places: Range<usize>) -> Vec<[u32; 3]> {
    let order = Shuffle::new(pairs.len(), &mut rng(seed, &[ORDER, epoch as u64]));
    let mut rng = rng(seed, &[NEGATIVES, epoch as u64, places.start as u64]);
    let mut chosen: Vec<u32> = places.map(|place| order.at(place)).collect();
    chosen.sort_unstable();
    let triplet = |pair: u32| {
        let user = pairs.offsets().partition_point(|&offset| offset <= pair) as u32 - 1;
        let (item, seen) = (pairs.items()[pair as usize], pairs.of(user));
        let lacking = (items - seen.len()) as u32;
        [user, item, if lacking == 0 { item } else { nth_missing(seen, rng.random_range(0..lacking)) }]
    };
    chosen.into_iter().map(triplet).collect()
}

/// The `n`-th whole number, from 0, that the sorted `seen` lacks.
fn nth_missing(seen: &[u32], n: u32) -> u32 {
    let (mut low, mut high) = (0, seen.len());
    while low < high {
        let middle = (low + high) / 2;
        (low, high) = if seen[middle] - middle as u32 <= n { (middle + 1, high) } else { (low, middle) };
    }
    n + low as u32
}

/// For one step's InfoNCE: `counts[side]` distinct indices below `sizes[side]`, in order.
pub fn table_rows(sizes: [usize; 2], counts: [usize; 2], seed: u64, epoch: usize, step: usize) -> [Vec<u32>; 2] {
    let mut rng = rng(seed, &[TABLE_ROWS, epoch as u64, step as u64]);
    [0, 1].map(|side| {
        let mut rows: Vec<_> =
            index::sample(&mut rng, sizes[side], counts[side]).iter().map(|row| row as u32).collect();
        rows.sort_unstable();
        rows
    })
}

/// An epoch's TransE samples, shuffled: one triple for each head, with the tail of another triple.
pub fn triples_by_head(triples: &[Triple], seed: u64, epoch: usize) -> Vec<(Triple, u32)> {
    let mut rng = rng(seed, &[TRIPLES, epoch as u64]);
    let heads = triples.chunk_by(|a, b| a.head == b.head);
    let mut samples: Vec<_> =
        heads.filter_map(|own| Some((*own.choose(&mut rng)?, triples.choose(&mut rng)?.tail))).collect();
    samples.shuffle(&mut rng);
    samples
}

/// Each item's facts, at most `most` of them, drawn at random. A triple that has an item only as its tail is that
/// item's fact under the inverse relation.
pub fn neighbourhoods(knowledge: &Knowledge, items: usize, most: usize, seed: u64) -> Vec<Vec<Fact>> {
    let mut by_item = vec![Vec::new(); items];
    for &Triple { head, relation, tail } in &knowledge.triples {
        if let Some(facts) = by_item.get_mut(head as usize) {
            facts.push(Fact { relation, inverse: false, node: tail });
        } else if let Some(facts) = by_item.get_mut(tail as usize) {
            facts.push(Fact { relation, inverse: true, node: head });
        }
    }
    limit_facts(&mut by_item, most, seed);
    by_item
}

/// Leaves each item at most `most` of its facts, drawn at random.
pub fn limit_facts(by_item: &mut [Vec<Fact>], most: usize, seed: u64) {
    let mut rng = rng(seed, &[NEIGHBOURS]);
    for facts in by_item.iter_mut().filter(|facts| facts.len() > most) {
        *facts = facts.sample(&mut rng, most).copied().collect();
    }
}
