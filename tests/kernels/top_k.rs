//! Top-k lists against a full sort.

use proptest::prelude::any;
use proptest::sample::select;
use rand::RngExt;
use recgraph::data::{Pairs, rng};
use recgraph::gpu::Profile;
use recgraph::ops::{BatchShape, Layout, Table};
use recgraph::rank::{Ranking, Scored, Tally};

use crate::metrics::assert_metrics;
use crate::support::dense::{Dense, dot};
use crate::support::device::Variant;
use crate::support::for_all;
use crate::support::rig::Rig;

/// What is ranked. Scores are exact in f32, so lists must be equal to the last bit.
struct Case {
    vectors: Dense,
    hidden: Pairs,
    allowed: Option<Vec<bool>>,
    k: usize,
}

/// User 1 has every item, and user 2 none.
fn random_pairs(users: usize, items: usize, share: f64, seed: u64) -> Pairs {
    let mut rng = rng(seed, &[]);
    let all = (0..users as u32).flat_map(|user| (0..items as u32).map(move |item| (user, item)));
    Pairs::new(users, all.filter(|&(user, _)| user == 1 || (user != 2 && rng.random_bool(share))))
}

impl Case {
    fn sorted(&self, user: usize) -> Vec<Scored> {
        let users = self.hidden.users();
        let is_allowed = |&item: &usize| self.allowed.as_ref().is_none_or(|allowed| allowed[item]);
        let items = (0..self.vectors.rows() - users).filter(is_allowed).map(|item| item as u32);
        let scored =
            |item| Scored { item, score: dot(&self.vectors[user], &self.vectors[users + item as usize]) as f32 };
        let mut list: Vec<_> = items.filter(|&item| !self.hidden.contains(user as u32, item)).map(scored).collect();
        // The sort is stable, so ties stay in the items' order.
        list.sort_by(|a, b| b.score.partial_cmp(&a.score).unwrap());
        list.truncate(self.k);
        list
    }

    /// Ranks twice, so that the second run finds the first one's heaps, and tallies the lists. Returns the number of
    /// runs of users, and of dispatches that select.
    fn check(&self, variant: Variant) -> (usize, usize) {
        let (users, rows) = (self.hidden.users(), self.vectors.rows());
        // A binding must hold one run of items, however few the rows.
        let mut rig = Rig::new(
            variant,
            BatchShape { users, items: rows - users, pairs: 1, negatives: 0 },
            48usize.saturating_sub(rows),
        );
        let vectors = rig.input(self.vectors.clone(), rig.context.layout);
        let ranking = Ranking { vectors: &vectors, hidden: &self.hidden, allowed: self.allowed.as_deref(), k: self.k };
        let plan = ranking.plan(&rig.context.profile);
        let selections = plan.dispatches().filter(|dispatch| dispatch.label() == "top_k.select").count();
        let ranker = plan.compile(rig.stream.gpu()).unwrap();
        ranker.run(&mut rig.stream, |_| Ok(())).unwrap();

        let (held_out, cutoffs) = (random_pairs(users, rows - users, 0.1, 1), [1, self.k]);
        let (mut tally, mut found, mut runs) = (Tally::new(&held_out, &cutoffs), Vec::new(), 0);
        let outcome = ranker.run(&mut rig.stream, |lists| {
            assert_eq!(lists.users.start, found.len());
            found.extend(lists.users.clone().map(|user| lists.of(user).to_vec()));
            tally.add(lists);
            runs += 1;
            Ok(())
        });
        outcome.unwrap();
        assert_eq!(found.len(), users);
        (0..users).for_each(|user| assert_eq!(found[user], self.sorted(user), "user {user}, {variant:?}"));
        assert_metrics(&tally.metrics(), &found, &held_out, &cutoffs);
        (runs, selections)
    }
}

/// Whole numbers up to `most`: the fewer there are, the more scores tie. User 0 is a zero vector.
fn whole_vectors(rows: usize, dim: usize, most: f64, seed: u64) -> Dense {
    let mut vectors = Dense::random(rows, dim, seed).map(|value| (2.0 * most * value).round());
    vectors[0].fill(0.0);
    vectors
}

#[test]
fn lists_equal_a_full_sort() {
    let variants = select([&Variant::F32[..], &[Variant::HARDWARE.wide(8), Variant::HARDWARE.wide(256)]].concat());
    let sizes = (1..140usize, 1..140usize, select(vec![1, 2, 7, 20, 33, 64, 1000]));
    let shares = (select(vec![0.0, 0.2, 0.9]), select(vec![None, None, Some(0.0), Some(0.5), Some(0.9)]));
    let cases = (variants, sizes, shares, select(vec![0.55, 1.0, 50.0]), any::<u64>());
    for_all(96, cases, |(variant, (users, items, k), (hidden, allowed), most, seed)| {
        let mut rng = rng(seed, &[1]);
        let allowed = allowed.map(|share| (0..items).map(|_| rng.random_bool(share)).collect());
        let vectors = whole_vectors(users + items, variant.dim, most, seed);
        Case { vectors, hidden: random_pairs(users, items, hidden, seed), allowed, k }.check(variant);
    });
}

#[test]
fn users_and_items_in_several_pieces() {
    let vectors = whole_vectors(1100 + 2500, Variant::CUT.dim, 3.0, 0);
    let (runs, selections) =
        Case { vectors, hidden: random_pairs(1100, 2500, 0.05, 0), allowed: None, k: 20 }.check(Variant::CUT);
    assert!(runs > 1 && selections > runs);
}

/// Scores tie across the splits, so the merge must keep the items' order.
#[test]
fn few_users_split_the_items() {
    let (users, items) = (9, 3000);
    for (variant, k) in [(Variant::SOFTWARE, 1), (Variant::HARDWARE, 20), (Variant::HARDWARE, 40)] {
        let vectors = whole_vectors(users + items, variant.dim, 0.55, 0);
        Case { vectors, hidden: random_pairs(users, items, 0.2, 0), allowed: None, k }.check(variant);
    }
}

#[test]
fn a_ranking_fills_the_device_and_costs_more_for_longer_lists() {
    let (vectors, hidden) = (Table::zeros("vectors", 1000 + 100_000, Layout::whole(64)), Pairs::empty(1000));
    let selections = |k| {
        let plan = Ranking { vectors: &vectors, hidden: &hidden, allowed: None, k }.plan(&Profile::NVIDIA);
        Vec::from_iter(plan.dispatches().filter(|dispatch| dispatch.label() == "top_k.select").cloned())
    };
    assert!(selections(20).iter().all(|dispatch| dispatch.workgroups() >= 512));
    let bytes = |k| selections(k).iter().map(|dispatch| dispatch.bytes).sum::<f64>();
    assert!(bytes(1000) > 10.0 * bytes(1));
}

/// Every item displaces the root of the heap, which takes the most loop iterations that a window can.
#[test]
fn ever_better_items_in_several_windows() {
    let (users, items) = (4, 20_001);
    for (variant, k) in [(Variant::SOFTWARE, 1025), (Variant::HARDWARE, 1023)] {
        let mut vectors = Dense::zeros(users + items, variant.dim);
        (0..users + items).for_each(|row| vectors[row][variant.dim - 1] = row as f64 + 1.0);
        let (_, selections) =
            Case { vectors, hidden: random_pairs(users, items, 0.01, 0), allowed: None, k }.check(variant);
        assert!(selections > 1);
    }
}
