//! Ranking metrics. `top_k` holds the tally of each of its cases to the same reference.

use recgraph::data::Pairs;
use recgraph::rank::{Metrics, Scored, Tally};

use crate::support::dense::{assert_near, mean};

/// Asserts that `found` holds these lists' metrics, as means over the users who have held-out items.
pub fn assert_metrics(found: &Metrics, lists: &[Vec<Scored>], held_out: &Pairs, cutoffs: &[usize]) {
    let users: Vec<_> = (0..).zip(lists).filter(|&(user, _)| !held_out.of(user).is_empty()).collect();
    if users.is_empty() {
        return assert_eq!(*found, Metrics::default());
    }
    for (&k, name) in cutoffs.iter().flat_map(|k| ["recall", "ndcg", "precision", "hit", "mrr"].map(|name| (k, name))) {
        let expected = mean(users.iter().map(|&(user, list)| {
            let hits: Vec<_> = (1..=k).zip(list).filter(|(_, entry)| held_out.contains(user, entry.item)).collect();
            let (relevant, gain) = (held_out.of(user).len(), |rank: usize| 1.0 / (rank as f64 + 1.0).log2());
            match name {
                "recall" => hits.len() as f64 / relevant as f64,
                "ndcg" => {
                    hits.iter().map(|hit| gain(hit.0)).sum::<f64>() / (1..=k.min(relevant)).map(gain).sum::<f64>()
                }
                "precision" => hits.len() as f64 / k as f64,
                "hit" => f64::from(!hits.is_empty()),
                _ => hits.first().map_or(0.0, |hit| 1.0 / hit.0 as f64),
            }
        }));
        let name = format!("{name}@{k}");
        assert_near(&name, found.get(&name).unwrap(), expected, 1e-12);
    }
}

#[test]
fn a_worked_example() {
    // User 0 has hits at ranks 2 and 3 out of four items, user 1 holds nothing out, and user 2 has a short list.
    let held_out = Pairs::new(3, [(0, 1), (0, 2), (0, 8), (0, 9), (2, 4)]);
    let lists = [&[5, 2, 1, 9][..], &[1, 2, 3, 4], &[3]];
    let lists = lists.map(|items| items.iter().map(|&item| Scored { item, score: 0.0 }).collect::<Vec<_>>());
    let mut tally = Tally::new(&held_out, &[3]);
    lists.iter().enumerate().for_each(|(user, list)| tally.add_user(user, list));
    let metrics = tally.metrics();
    assert_metrics(&metrics, &lists, &held_out, &[3]);
    for (name, sum) in [("recall@3", 0.5), ("ndcg@3", 1.13093 / 2.13093), ("precision@3", 2.0 / 3.0), ("mrr@3", 0.5)] {
        assert_near(name, metrics.get(name).unwrap(), sum / 2.0, 1e-6);
    }
}
