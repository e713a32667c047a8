//! Holding pairs out.

use proptest::prelude::*;
use recgraph::data::{Dataset, SplitBy, SplitOptions, generate};

use crate::support::*;

fn validating(share: f64) -> SplitOptions {
    SplitOptions { validation: Some(share), ..SplitOptions::default() }
}

#[test]
fn light_users_are_represented() {
    let pairs = (0..3000).flat_map(|user| ["x", "y", "z"].map(|item| (user.to_string(), item)));
    let split = Dataset::from_pairs(pairs).unwrap().split(&SplitOptions::default()).unwrap();
    assert!([split.validation.len(), split.test.len()].iter().all(|held| (820..980).contains(held)));
    assert!(split.test.item_degrees(3).iter().all(|held| (240..360).contains(held)));
}

#[test]
fn times_hold_out_the_latest_pairs() {
    let rows: String = (0..10).map(|item| format!("a,{item},{}\n", 100 - item)).collect();
    let data = load(format!("user,item,timestamp\n{rows}"), "").unwrap();
    let split = data.split(&SplitOptions { by: Some(SplitBy::Time), ..SplitOptions::default() }).unwrap();
    assert_eq!((split.test.of(0), split.validation.of(0)), (&[0][..], &[1][..]));
    let at_random = |seed| data.split(&SplitOptions { by: Some(SplitBy::Random), seed, ..SplitOptions::default() });
    assert!((0..5).any(|seed| at_random(seed).unwrap().test != split.test));
}

#[test]
fn a_supplied_split_is_used_as_given() {
    let files = [("train.txt", "0 0 1 2 3 4 5 6\n"), ("valid.txt", "0 7\n"), ("test.txt", "0 8 9\n")];
    let data = Folder::new(&files).load("", "--layout lists").unwrap();
    let sizes = |options| {
        let split = data.split(&options).unwrap();
        assert_eq!(split.supplied_test, split.test.of(0) == [8, 9]);
        [split.train.len(), split.validation.len(), split.test.len()]
    };
    assert_eq!(data.split(&SplitOptions::default()).unwrap().validation.of(0), [7]);
    assert_eq!(sizes(validating(0.0)), [8, 0, 2]);
    assert_eq!(sizes(validating(0.5)), [4, 4, 2]);
    assert_eq!(sizes(SplitOptions { resplit: true, ..SplitOptions::default() }), [8, 1, 1]);
}

#[test]
fn impossible_splits_are_refused() {
    let data = generate(5, 5, 5, 0, 0);
    refused(data.split(&SplitOptions::default()), &["no user has two items"]);
    refused(data.split(&SplitOptions { by: Some(SplitBy::Time), ..SplitOptions::default() }), &["--time-column"]);
    [1.0, -0.1, f64::NAN].into_iter().for_each(|share| refused(data.split(&validating(share)), &["--validation"]));
    let same = Folder::new(&[("train.txt", "0 1\n"), ("test.txt", "0 1\n")]).load("", "").unwrap();
    refused(same.split(&SplitOptions::default()), &["--resplit"]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_split_is_a_repeatable_partition(users in 1..30usize, more in 1..200usize, share in 0.0..0.99, seed: u64) {
        let data = generate(users, 12, users + more, 0, seed);
        let options = SplitOptions { seed, ..validating(share) };
        let split = data.split(&options).unwrap();
        prop_assert_eq!(&split.train.union(&split.validation).union(&split.test), &data.train);
        prop_assert_eq!(split.train.len() + split.validation.len() + split.test.len(), data.train.len());
        prop_assert!((0..users as u32).all(|user| !split.train.of(user).is_empty()) && !split.test.is_empty());
        prop_assert_eq!(&data.split(&SplitOptions { seed, ..validating(0.0) }).unwrap().test, &split.test);
        prop_assert_eq!(data.split(&options).unwrap(), split);
    }
}
