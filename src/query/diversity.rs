//! Lists whose items are unlike each other, by maximal marginal relevance (Carbonell and Goldstein, 1998).

use rayon::prelude::*;

use crate::rank::Scored;
use crate::score::Scorer;

/// The longest list that can be diversified. The work grows with its square.
pub const MOST_DIVERSIFIED: usize = 1000;

/// How many of the best items a diverse list of `k` is chosen from.
pub fn candidates(k: usize) -> usize {
    k + (4 * k).clamp(40, 200)
}

/// Cuts each list of candidates to `k`. With a `diversity` of 0 they are returned as they are.
pub fn rerank_each(scorer: &Scorer, lists: Vec<Vec<Scored>>, k: usize, diversity: f32) -> Vec<Vec<Scored>> {
    if diversity == 0.0 {
        return lists;
    }
    lists.into_par_iter().map(|list| rerank(scorer, &list, k, diversity)).collect()
}

/// Picks one item at a time: the one with the highest score, scaled to run from 0 to 1 over the candidates, less its
/// likeness to the nearest item already picked.
fn rerank(scorer: &Scorer, candidates: &[Scored], k: usize, diversity: f32) -> Vec<Scored> {
    let (Some(best), Some(worst)) = (candidates.first(), candidates.last()) else { return Vec::new() };
    let range = (best.score - worst.score).max(f32::MIN_POSITIVE);
    let likeness = scorer.likeness(&candidates.iter().map(|entry| entry.item).collect::<Vec<_>>());
    let mut nearest = vec![0.0f32; candidates.len()];
    let mut left: Vec<usize> = (0..candidates.len()).collect();
    let mut list = Vec::new();
    while list.len() < k && !left.is_empty() {
        let worth =
            |at: usize| (1.0 - diversity) * (candidates[at].score - worst.score) / range - diversity * nearest[at];
        // Among equals the first wins, which is the one with the higher score.
        let place = (0..left.len()).min_by(|&a, &b| worth(left[b]).total_cmp(&worth(left[a]))).unwrap_or(0);
        let picked = left.remove(place);
        list.push(candidates[picked]);
        let row = &likeness[picked * candidates.len()..][..candidates.len()];
        nearest.iter_mut().zip(row).for_each(|(nearest, &like)| *nearest = nearest.max(like));
    }
    list
}
