//! Layouts, columns and filters.

use std::collections::BTreeSet;

use proptest::prelude::*;
use recgraph::data::{Column, DataOptions, Dataset, Table};

use crate::support::*;

#[test]
fn lists_and_pairs_are_told_apart() {
    let expected = "0:7 0:8 1:7";
    for text in
        ["0 7 8\n1 7\n2\n", "0\t7 8 7\n1\t7\n", "0 7 1\n0 8 1\n1 7 1\n1 9 0\n", "0 7\n0 8\n1 7\n2\n", "0,7,8\n1,7\n"]
    {
        assert_eq!(train(load(text, "")), expected, "{text:?}");
    }
    let data = load("0 17 18\n1 19 20\n", "").unwrap();
    assert_eq!(named(&data, &data.train), "0:17 0:18 1:19 1:20");
    noted(&data.notes, "--layout pairs");
}

#[test]
fn an_unclear_layout_needs_the_flag() {
    for text in ["0 7 1\n1 8 1\n", "0 7 1\n0 8 1 2\n", "0 7 1 2\n1 8\n0 9\n", "0,7,9\n1,8,11\n", "a b c\na d e\n"] {
        refused(load(text, ""), &["data.csv", "--layout"]);
    }
    assert_eq!(train(load("0 7 1\n1 8 1\n", "--layout pairs")), "0:7 1:8");
    assert_eq!(train(load("0 7 1\n1 8 1\n", "--layout lists")), "0:1 0:7 1:1 1:8");
    refused(load("Export 2024\n0 1 2\n1 2\n2 3\n3 4\n4 5\n", ""), &["\"Export\""]);
}

#[test]
fn ids_are_text_in_a_fixed_order() {
    let data = load("user,item\nb,4000000000\n10,7\n9,007\nNa,7\n", "").unwrap();
    assert_eq!(Vec::from_iter(data.users.iter()), ["9", "10", "Na", "b"]);
    assert_eq!(Vec::from_iter(data.items.iter()), ["007", "7", "4000000000"]);
    assert!(data.notes.is_empty());
}

#[test]
fn ids_that_were_probably_meant_otherwise_are_pointed_out() {
    let data = load("user,item\nAnn,12\nANN,12.0\nBo,x\n", "").unwrap();
    for part in ["\"ANN\" and \"Ann\"", "\"12\" and \"12.0\""] {
        noted(&data.notes, part);
    }
}

#[test]
fn columns_are_found_by_name_or_named_by_flag() {
    assert_eq!(train(load(",order_id,product_name,SKU,user,userId\n0,5,Tea,t1,Ann,u1\n", "")), "u1:t1");
    let unusual = "wer,was\nu1,t1\n";
    refused(load(unusual, ""), &["\"wer\", \"was\"", "--user-column"]);
    assert_eq!(train(load(unusual, "--user-column WER --item-column was")), "u1:t1");
    assert_eq!(train(load(unusual, "--user-column 2 --item-column 1")), "t1:u1");
    assert_eq!(train(load("ann,book\nann,tea\n", "--header false")), "ann:book ann:tea");
    assert_eq!(train(load("t1,u1\nt2,u1\n", "--item-column 1")), "u1:t1 u1:t2");
    refused(load("user,item\nu1,t1\n", "--item-column thing"), &["--item-column", "\"user\", \"item\""]);
    refused(load("user_id,customer_id,item\n1,2,3\n", ""), &["\"user_id\", \"customer_id\"", "--user-column"]);
    noted(&load("1,2,5,881250949\n1,3,4,881250950\n", "").unwrap().notes, "user, item, rating, time");
    noted(&load("user,item,ship_date\n1,2,2024-01-01\n", "").unwrap().notes, "--time-column");
}

#[test]
fn low_ratings_are_no_likes_but_stay_hidden() {
    let text = "user,item,rating\na,x,5\na,y,2\na,z,1\nb,y,4\nb,x,0\nc,x,\nc,y,1\nc,y,5\n";
    let all = load(text, "").unwrap();
    assert_eq!(named(&all, &all.train), "a:x a:y a:z b:y c:x c:y");
    assert_eq!(named(&all, &all.disliked), "b:x");
    noted(&all.notes, "(1 to 5) count as likes");
    let high = load(text, "--min-rating 4").unwrap();
    assert_eq!(named(&high, &high.train), "a:x b:y c:y");
    assert_eq!(named(&high, &high.disliked), "a:y b:x c:x");
    assert!(high.files[0].to_string().contains("left out rows rated below 4: 3"));
    assert_eq!(load(text, "--rating-column none").unwrap().train.len(), 7);
    refused(load(text, "--min-rating 6"), &["no pairs", "below 6"]);
    refused(load(text, "--min-rating NaN"), &["--min-rating"]);
    refused(load("user,item\na,x\n", "--min-rating 4"), &["--rating-column"]);
}

#[test]
fn returns_and_sampled_negatives_are_no_likes() {
    assert_eq!(train(load("user,item,rating,qty\na,x,5,1\na,y,5,-1\n", "")), "a:x");
    for text in ["0 1 1\n0 2 0\n1 2 1\n", "user,item,label\n0,1,true\n0,2,false\n1,2,true\n"] {
        let data = load(text, "").unwrap();
        assert_eq!((&*named(&data, &data.train), data.disliked.len()), ("0:1 1:2", 0));
    }
}

#[test]
fn a_repeated_pair_counts_once_at_its_first_time() {
    let data = load("user,item,time\na,x,5\na,x,\na,x,3\na,x,9\n", "").unwrap();
    assert_eq!(data.times.unwrap().train, [3.0]);
}

#[test]
fn tables_in_memory_are_read_as_files_are() {
    let text = |values: &[&str]| values.iter().map(|&value| value.to_owned()).collect();
    let mut table = Table::new(
        "frame",
        [
            ("userId", Column::Float(vec![1.0, 1.0, f64::NAN, 2.0, 2.0])),
            ("item", Column::Coded { codes: vec![0, 1, 0, -1, 0], values: text(&["x", "y"]) }),
            ("rating", Column::Int(vec![5, 4, 5, 5, Column::MISSING])),
            ("date", Column::Text(text(&["2024-02-01", "2024-01-01", "", "", ""]))),
        ],
    );
    let options = DataOptions { min_rating: Some(4.0), ..DataOptions::default() };
    let read = |table: &Table| Dataset::from_tables(table.clone().into(), None, None, None, None, &options);
    assert_eq!(read(&table).unwrap().fingerprint(), load("user,item,time\n1,x,2\n1,y,1\n", "").unwrap().fingerprint());
    table.columns[2].1 = Column::Text(text(&["5", "five", "", "", ""]));
    refused(read(&table), &["frame, row 2", "five"]);
    table.columns[2].1 = Column::Int(vec![5]);
    refused(read(&table), &["frame", "\"rating\" is not as long"]);
}

#[test]
fn the_fingerprint_follows_what_affects_training() {
    let texts = ["a,x,1\na,y,2", "a,x,2\na,y,1", "a,x,1\na,y,1", "a,x,\na,y,", "a,x,1\na,z,2", "a,x,1\nb,y,2"];
    let print = |rows: &str| load(format!("user,item,time\n{rows}"), "").unwrap().fingerprint();
    assert_eq!(BTreeSet::from(texts.map(print)).len(), texts.len());
    assert_eq!(print("a,y,70\na,x,10"), print(texts[0]));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_core_is_what_repeated_filtering_leaves(
        mut pairs in prop::collection::btree_set((0..10, 0..10), 1..60),
        least in 1..5usize,
    ) {
        let rows: String = pairs.iter().map(|(user, item)| format!("{user},{item}\n").repeat(2)).collect();
        for _ in 0..pairs.len() {
            let all = pairs.clone();
            pairs.retain(|a| all.iter().filter(|b| a.0 == b.0).count() >= least);
            pairs.retain(|a| all.iter().filter(|b| a.1 == b.1).count() >= least);
        }
        let outcome = load(format!("user,item\n{rows}"), &format!("--min-count {least}"));
        if pairs.is_empty() {
            refused(outcome, &["--min-count"]);
        } else {
            let expected = Vec::from_iter(pairs.iter().map(|(user, item)| format!("{user}:{item}")));
            prop_assert_eq!(train(outcome), expected.join(" "));
        }
    }
}
