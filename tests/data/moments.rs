//! The split at one moment.

use proptest::prelude::*;
use recgraph::data::{Dataset, Pairs, SplitBy, SplitOptions, Stage};

use crate::support::*;

/// Forty users, who each buy one new item on each of twenty days.
fn twenty_days() -> Dataset {
    let row = |user, day| format!("u{user},i{day},2024-03-{day:02}\n");
    let rows: String = (0..40).flat_map(|user| (1..=20).map(move |day| row(user, day))).collect();
    load(format!("user,item,date\n{rows}"), "").unwrap()
}

fn at(moment: &str) -> SplitOptions {
    SplitOptions { at: Some(moment.into()), ..SplitOptions::default() }
}

#[test]
fn times_are_cut_at_one_moment_by_default() {
    let data = twenty_days();
    let split = data.split(&SplitOptions::default()).unwrap();
    assert_eq!((split.by, split.train.len(), split.validation.len(), split.test.len()), (SplitBy::Moment, 640, 80, 80));
    assert_eq!(split.moments.unwrap().map(|time| data.describe_time(time)), ["2024-03-17", "2024-03-19"]);
    assert!(split.notes.is_empty());
}

#[test]
fn the_moment_can_be_given() {
    let data = twenty_days();
    let split = data.split(&at("2024-03-10 12:00")).unwrap();
    assert_eq!((split.train.len(), split.validation.len(), split.test.len()), (320, 80, 400));
    refused(data.split(&at("2025-01-01")), &["--split-at 2025-01-01", "from 2024-03-01 to 2024-03-20"]);
    refused(data.split(&at("soon")), &["2024-01-31"]);
    refused(data.split(&SplitOptions { by: Some(SplitBy::Time), ..at("2024-03-10") }), &["--split-by moment"]);

    let milliseconds = load("user,item,ts\na,x,1700000000000\na,y,1700100000000\n", "").unwrap();
    assert_eq!(named(&milliseconds, &milliseconds.split(&at("2023-11-15")).unwrap().test), "a:y");
    let steps = load("user,item,time\na,x,1\na,y,2\na,z,3\n", "").unwrap();
    assert_eq!(named(&steps, &steps.split(&at("3")).unwrap().test), "a:z");
    refused(steps.split(&at("2023-11-15")), &["a number"]);
}

#[test]
fn a_split_that_cannot_judge_says_so() {
    let rows: String = (0..100).map(|row| format!("u{},i{},{row}\n", row / 5, row % 5)).collect();
    let passers_by = load(format!("user,item,time\n{rows}"), "").unwrap();
    noted(&passers_by.split(&SplitOptions::default()).unwrap().notes, "only 0 of the 2 test users");

    let one_time = load("user,item,time\na,x,5\na,y,5\n", "").unwrap();
    let split = one_time.split(&SplitOptions::default()).unwrap();
    assert_eq!((split.by, split.moments, split.test.len()), (SplitBy::Time, None, 1));
    noted(&split.notes, "too few times differ");
    refused(one_time.split(&SplitOptions { by: Some(SplitBy::Moment), ..SplitOptions::default() }), &["random"]);
}

#[test]
fn a_supplied_test_split_gets_its_validation_by_moment() {
    let rows: String = (0..20).map(|time| format!("u{},i{time},{time}\n", time / 10)).collect();
    let train = format!("user,item,time\n{rows}");
    let data = Folder::new(&[("train.csv", &train), ("test.csv", "user,item,time\nu0,z,30\n")]).load("", "").unwrap();
    let split = data.split(&SplitOptions::default()).unwrap();
    assert_eq!((&*named(&data, &split.validation), split.moments), ("u1:i18 u1:i19", Some([18.0, 30.0])));
    refused(data.split(&at("5")), &["--resplit"]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn nothing_from_after_a_moment_is_learned_before_it(
        rows in prop::collection::vec((0..8u8, 0..30u8, 0..40u8), 20..200),
        share in 0.0..0.9,
    ) {
        let rows: String = rows.iter().map(|(user, item, time)| format!("u{user},i{item},{time}\n")).collect();
        let data = load(format!("user,item,time\n{rows}"), "").unwrap();
        let split = data.split(&SplitOptions { validation: Some(share), ..SplitOptions::default() }).unwrap();
        prop_assert_eq!(&Stage::All.pairs(&split), &data.train);
        prop_assert_eq!(Stage::All.parts(&split).map(Pairs::len).sum::<usize>(), data.train.len());
        prop_assert_eq!(&data.split(&SplitOptions::default()).unwrap().test, &split.test);
        let all = &data.times.as_ref().unwrap().train;
        for (stage, moment) in [Stage::Train, Stage::TrainAndValidation].into_iter().zip(split.moments.unwrap()) {
            let before: Vec<f64> = all.iter().copied().filter(|&time| time < moment).collect();
            prop_assert!(!before.is_empty());
            prop_assert_eq!(data.log(&split, stage).likes.times, Some(before));
        }
    }
}
