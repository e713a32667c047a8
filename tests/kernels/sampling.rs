//! Drawing training samples on the host.

use std::collections::BTreeSet;

use proptest::collection::btree_set;
use proptest::prelude::any;
use recgraph::data::sample::{neighbourhoods, table_rows, triples_by_head, triplets};
use recgraph::data::{Fact, Knowledge, Pairs, Triple};

use crate::support::{assert_uniform, for_all};

const ITEMS: usize = 12;

fn epoch(pairs: &Pairs, seed: u64, epoch: usize, batch: usize) -> Vec<[u32; 3]> {
    let steps = (0..pairs.len()).step_by(batch);
    steps.flat_map(|first| triplets(pairs, ITEMS, seed, epoch, first..pairs.len().min(first + batch))).collect()
}

fn triples(triples: &[[u32; 3]]) -> Vec<Triple> {
    triples.iter().map(|&[head, relation, tail]| Triple { head, relation, tail }).collect()
}

#[test]
fn an_epoch_visits_each_pair_once_with_an_unseen_negative() {
    let cases = (btree_set((0..30u32, 0..ITEMS as u32), 1..250), 1..300usize, any::<u64>());
    for_all(200, cases, |(pairs, batch, seed)| {
        let pairs = Pairs::new(31, pairs);
        let mut samples = epoch(&pairs, seed, 1, batch);
        assert_eq!(samples, epoch(&pairs, seed, 1, batch));
        samples.sort_unstable();
        assert!(samples.iter().map(|&[user, item, _]| (user, item)).eq(pairs.iter()));
        for [user, _, other] in samples {
            assert!((other as usize) < ITEMS && (!pairs.contains(user, other) || pairs.of(user).len() == ITEMS));
        }
    });
}

#[test]
fn a_user_with_every_item_gets_the_positive_again() {
    let pairs = Pairs::new(2, (0..ITEMS as u32).map(|item| (1, item)));
    assert!(epoch(&pairs, 0, 1, 5).iter().all(|&[_, item, other]| item == other));
}

#[test]
fn negatives_are_uniform_over_the_unseen_items() {
    let (pairs, unseen) = (Pairs::new(1, [0, 1, 5, 6, 11].map(|item| (0, item))), [2, 3, 4, 7, 8, 9, 10]);
    let negatives = (1..4000).flat_map(|number| epoch(&pairs, 0, number, 2));
    assert_uniform("negatives", unseen.len(), negatives.map(|sample| unseen.binary_search(&sample[2]).unwrap()));
}

#[test]
fn each_epoch_has_an_order_of_its_own() {
    const PAIRS: usize = 150;
    let pairs = Pairs::new(PAIRS, (0..PAIRS as u32).map(|user| (user, 0)));
    let at = |number, place: usize| triplets(&pairs, ITEMS, 0, number, place..place + 1)[0][0] as usize;
    assert_uniform("the first pair", PAIRS, (1..9000).map(|number| at(number, 0)));
    let gaps = (1..9000).map(|number| (PAIRS + at(number, 8) - at(number, 7)) % PAIRS - 1);
    assert_uniform("the gap between two pairs", PAIRS - 1, gaps);
}

#[test]
fn drawn_rows_are_distinct_and_uniform() {
    let draws: Vec<_> = (0..3000).map(|step| table_rows([40, 6], [7, 6], 0, 1, step)).collect();
    for [users, items] in &draws {
        assert!(users.len() == 7 && users.is_sorted_by(|a, b| a < b) && items.iter().copied().eq(0..6));
    }
    assert_uniform("users", 40, draws.iter().flat_map(|[users, _]| users).map(|&user| user as usize));
}

#[test]
fn transe_takes_one_triple_for_each_head() {
    let all = triples(&[[0, 0, 5], [0, 0, 6], [0, 1, 7], [2, 0, 8], [5, 1, 9]]);
    let epochs: Vec<_> = (1..3000).map(|epoch| triples_by_head(&all, 0, epoch)).collect();
    for samples in &epochs {
        let heads: BTreeSet<_> = samples.iter().map(|(triple, _)| triple.head).collect();
        assert_eq!((samples.len(), heads), (3, [0, 2, 5].into()));
    }
    let samples = || epochs.iter().flatten();
    let places = samples().map(|(triple, _)| all.binary_search(triple).unwrap());
    assert_uniform("the first head's triples", 3, places.filter(|&place| place < 3));
    assert_uniform("false tails", 5, samples().map(|&(_, tail)| tail as usize - 5));
}

#[test]
fn an_item_has_its_own_and_its_inverse_facts_up_to_a_limit() {
    let triples = triples(&[[0, 0, 1], [0, 0, 3], [0, 1, 4], [3, 1, 1], [3, 1, 4]]);
    let knowledge = Knowledge { triples, ..Knowledge::default() };
    let fact = |relation, inverse, node| Fact { relation, inverse, node };
    let all = [vec![fact(0, false, 1), fact(0, false, 3), fact(1, false, 4)], vec![fact(1, true, 3)], vec![]];
    assert_eq!(neighbourhoods(&knowledge, 3, 3, 0), all);

    let left_out = (0..3000).map(|seed| {
        let some = neighbourhoods(&knowledge, 3, 2, seed);
        assert!(some[0].len() == 2 && some[0][0] != some[0][1] && some[1..] == all[1..]);
        all[0].iter().position(|fact| !some[0].contains(fact)).unwrap()
    });
    assert_uniform("the fact left out", 3, left_out);
}
