//! One list on the host, so that a single query needs no adapter.

use super::Scored;

/// The dot product of two rows whose width is a multiple of 8, summed in an order that every platform shares.
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    let mut sums = [0.0; 8];
    for (a, b) in a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.iter().sum()
}

/// The best `k` of the allowed items, given every item's score in order.
pub fn best_on_host(scores: impl Iterator<Item = f32>, allowed: &[bool], k: usize) -> Vec<Scored> {
    let candidates = (0..).zip(scores).zip(allowed).filter(|(_, allowed)| **allowed);
    let mut list: Vec<_> = candidates.map(|((item, score), _)| Scored { item, score }).collect();
    if k < list.len() {
        list.select_nth_unstable_by(k, Scored::best_first);
        list = list[..k].to_vec();
    }
    list.sort_unstable_by(Scored::best_first);
    list
}
