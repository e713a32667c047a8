//! `Ids`, `Pairs` and `rng`.

use std::collections::BTreeSet;

use proptest::prelude::*;
use recgraph::data::{Ids, Pairs, rng};

use crate::support::seeded;

#[test]
fn stored_ids_must_be_distinct() {
    assert!(serde_json::from_str::<Ids>(r#"["a","b","a"]"#).unwrap_err().to_string().contains("twice"));
}

#[test]
fn stored_pairs_must_be_valid() {
    let is_valid = |offsets: &[u32], items: &[u32]| Pairs::from_parts(offsets.into(), items.into(), 3).is_some();
    assert!(is_valid(&[0, 2, 2, 3], &[0, 2, 1]));
    assert!(!is_valid(&[], &[]) && !is_valid(&[1, 1], &[0]) && !is_valid(&[0, 2], &[0]) && !is_valid(&[0, 9, 1], &[0]));
    assert!(!is_valid(&[0, 1], &[3]) && !is_valid(&[0, 2], &[1, 1]) && !is_valid(&[0, 2], &[1, 0]));
}

#[test]
fn streams_are_distinct() {
    let streams: [(u64, &[u64]); 6] = [(0, &[]), (1, &[]), (0, &[0]), (0, &[1]), (0, &[0, 1]), (0, &[1, 0])];
    let firsts = streams.map(|(seed, stream)| rand::Rng::next_u64(&mut rng(seed, stream)));
    assert_eq!(BTreeSet::from(firsts).len(), streams.len());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn ids_map_both_ways(names in prop::collection::vec("[\\x00aé]{0,10}", 0..60)) {
        let ids: Ids = names.iter().collect();
        prop_assert_eq!(ids.len(), BTreeSet::from_iter(&names).len());
        prop_assert!(names.iter().all(|name| ids.name(ids.index(name).unwrap()) == name) && ids.index("b").is_none());
        prop_assert_eq!(serde_json::from_str::<Ids>(&serde_json::to_string(&ids).unwrap()).unwrap(), ids);
    }

    #[test]
    fn pairs_are_sets([a, b] in [(); 2].map(|()| prop::collection::vec((0..6u32, 0..6u32), 0..30))) {
        let union = Pairs::new(6, a.clone()).union(&Pairs::new(7, b.clone()));
        let expected = BTreeSet::from_iter(a.into_iter().chain(b));
        prop_assert!(union.iter().eq(expected.iter().copied()) && union.users() == 7);
        prop_assert!((0..64).all(|n| union.contains(n / 8, n % 8) == expected.contains(&(n / 8, n % 8))));
        prop_assert_eq!(union.item_degrees(6)[0] as usize, expected.iter().filter(|pair| pair.1 == 0).count());
    }
}
