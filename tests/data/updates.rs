//! Adding rows to a data set.

use std::collections::BTreeSet;

use proptest::prelude::*;
use recgraph::Result;
use recgraph::data::{Added, DataOptions, Dataset, Events, Pairs, Source};

use crate::support::*;

fn text(text: &str) -> Source {
    Source::Text { name: "more.csv".into(), text: text.to_owned().into() }
}

/// Extends `data`, and checks that doing so again changes nothing.
fn extend(data: &Dataset, more: &str, items: Option<&str>) -> Result<(Dataset, Added)> {
    let extend = |data: &Dataset| data.extended(text(more), items.map(text), &DataOptions::default());
    let (new, added) = extend(data)?;
    assert_eq!(extend(&new)?, (new.clone(), Added::default()));
    Ok((new, added))
}

const HEADER: &str = "user,item,event,qty,date\n";

fn shop() -> Dataset {
    let orders =
        format!("{HEADER}m,p,buy,5,13/01/2024\nm,q,buy,1,14/01/2024\nn,p,buy,1,14/01/2024\nn,q,view,,15/01/2024\n");
    let items = "item,title,tags,price\np,Red mug,\"home, sale\",5\nq,Tin cup,home,20\n";
    Folder::new(&[("orders.csv", &orders), ("items.csv", items)]).load("", "").unwrap()
}

#[test]
fn new_ids_are_appended_and_described_as_the_first_were() {
    let more =
        format!("{HEADER}a,b,buy,1,01/02/2024\nm,p,buy,1,01/02/2024\na,p,cart,,02/02/2024\nNA,p,buy,1,02/02/2024\n");
    let items = "item,title,tags,price\nb,Tin mug,\"gift, home\",7\nq,Tin cup,home,6\n";
    let (data, added) = extend(&shop(), &more, Some(items)).unwrap();
    assert_eq!(added, Added { pairs: 1, users: 1, items: 1, evidence: 1, cancelled: 0, facts: 7 });
    assert_eq!(named(&data, &data.train), "m:p m:q n:p a:b");
    assert_eq!(data.describe_time(data.times.as_ref().unwrap().train[3]), "2024-02-01");
    assert_eq!(Vec::from_iter(data.evidence.iter().map(|it| &it.kind)), ["view", "cart"]);
    assert_eq!(data.titles, ["Red mug", "Tin cup", "Tin mug"]);
    assert_eq!(facts(&data, "b"), "price=under 20, tags=gift, tags=home, word=mug, word=tin");
    assert_eq!(facts(&data, "q"), "price=20 or more, tags=home, word=tin");
    assert!(data.knowledge.entities.iter().zip(shop().knowledge.entities.iter()).all(|(new, old)| new == old));
    assert_eq!(matching(&data, "price<10"), "p q b");
}

#[test]
fn a_file_may_hold_only_returns_or_nothing() {
    let returns = format!("{HEADER}m,p,return,1,14/01/2024\nm,q,return,1,20/01/2024\nz,z,return,1,20/01/2024\n");
    let (data, added) = extend(&shop(), &returns, None).unwrap();
    assert_eq!(added, Added { cancelled: 1, ..Added::default() });
    assert_eq!((&*named(&data, &data.train), &*named(&data, &data.disliked)), ("m:p n:p", "m:q"));
    let (data, _) = extend(&data, &format!("{HEADER}m,p,return,4,21/01/2024\nm,q,buy,1,14/01/2024\n"), None).unwrap();
    assert_eq!(named(&data, &data.train), "n:p");
    for empty in ["", HEADER] {
        let (same, added) = extend(&data, empty, None).unwrap();
        assert_eq!((same.fingerprint(), added), (data.fingerprint(), Added::default()));
    }
}

#[test]
fn an_order_that_is_exported_again_as_refunded_is_cancelled() {
    let paid = "order_id,user,item,status,time\n1,a,x,paid,1\n2,a,y,paid,2\n";
    let (data, added) = extend(&load(paid, "").unwrap(), &paid.replace("y,paid", "y,refunded"), None).unwrap();
    assert_eq!((&*named(&data, &data.train), added.cancelled), ("a:x", 1));
    assert_eq!(extend(&data, paid, None).unwrap().1, Added::default());
}

#[test]
fn a_small_file_is_read_as_the_first_was() {
    let first = load("customer_id,sku,ts\n0,x,1700000000000\n0,y,1700000000000\n7.0,x,1700000000000\n", "").unwrap();
    let (data, _) = extend(&first, "sku,customer_id,ts\ny,0,2024-01-01\ny,7.0,2024-01-01\n", None).unwrap();
    assert_eq!((&*named(&data, &data.train), data.times.unwrap().train[1]), ("7:x 7:y", 1_704_067_200_000.0));
    let (data, _) = extend(&load("1 5 1\n1 6 1\n", "").unwrap(), "2 5 1\n", None).unwrap();
    assert_eq!(named(&data, &data.train), "1:5 1:6 2:5");
    let steps = load("user,item,time\na,x,1\n", "").unwrap();
    refused(extend(&steps, "user,item,time\na,y,2024-01-01\n", None), &["as the first files did"]);
}

#[test]
fn a_supplied_split_stays_and_triples_follow_their_items() {
    let files = [("train.txt", "0 1 2\n1 2\n"), ("test.txt", "1 1\n"), ("kg.txt", "1 0 7\n0 0 7\n")];
    let (data, added) = extend(&Folder::new(&files).load("", "").unwrap(), "1 1 0 9\n", Some("9 0 8\n")).unwrap();
    assert_eq!(added, Added { pairs: 2, items: 2, facts: 1, ..Added::default() });
    assert_eq!(named(&data, data.test.as_ref().unwrap()), "1:1");
    assert_eq!(triples(&data), "1 0 [7], 0 0 [7], 9 0 [8]");
    assert_eq!(matching(&data, "0=7"), "1 0");
}

#[test]
fn units_stay_with_their_pairs_when_only_some_pairs_are_extended() {
    let orders =
        format!("{HEADER}a,x,buy,1,2024-01-01\na,y,buy,5,2024-01-02\nb,x,buy,3,2024-01-03\nb,x,return,1,2024-01-04\n");
    let mut data = load(&orders, "").unwrap();
    data.train = Pairs::new(2, [(0, 1)]);
    data.times.as_mut().unwrap().train.drain(..1);
    data.times.as_mut().unwrap().train.truncate(1);
    let (data, added) = extend(&data, &format!("{HEADER}a,y,return,4,2024-01-05\n"), None).unwrap();
    assert_eq!((&*named(&data, &data.train), added.cancelled), ("a:y", 0));
    let (data, _) = extend(&data, &orders, None).unwrap();
    assert_eq!(named(&data, &data.train), "a:x a:y b:x");
    let (data, _) =
        extend(&data, &format!("{HEADER}a,y,return,1,2024-01-06\nb,x,return,2,2024-01-06\n"), None).unwrap();
    assert_eq!(named(&data, &data.train), "a:x");
}

#[test]
fn a_supplied_test_pair_keeps_its_units() {
    let files = [("train.csv", "user,item,qty\na,x,1\n"), ("test.csv", "user,item,qty\na,y,3\n")];
    let (data, _) = extend(&Folder::new(&files).load("", "").unwrap(), "user,item,qty\na,y,-1\n", None).unwrap();
    assert_eq!(named(&data, data.test.as_ref().unwrap()), "a:y");
}

#[test]
fn rows_without_a_header_take_the_first_one() {
    let first = load("sku,customer,qty\nx,a,1\n", "").unwrap();
    let (data, _) = extend(&first, "y,a,1\nx,b,2\n", None).unwrap();
    assert_eq!(named(&data, &data.train), "a:x a:y b:x");
    refused(extend(&first, "y,a\nx,b\n", None), &["no header", "\"sku\", \"customer\""]);
}

#[test]
fn the_column_that_tells_the_likes_must_stay() {
    refused(extend(&shop(), "user,item,qty\nm,r,1\n", None), &["\"event\""]);
    refused(extend(&load("user,item,label\na,x,1\na,y,0\n", "").unwrap(), "user,item\nb,y\n", None), &["\"label\""]);
}

/// Every like and event with its time, by name.
fn contents(data: &Dataset) -> BTreeSet<String> {
    let likes = Events { pairs: data.train.clone(), times: data.times.clone().map(|times| times.train) };
    let kinds = data.evidence.iter().map(|it| (&*it.kind, &it.events)).chain([("like", &likes)]);
    let each = |(kind, events): (&str, &Events)| {
        let pairs = named(data, &events.pairs);
        pairs
            .split(' ')
            .zip(events.times.iter().flatten())
            .map(|(pair, time)| format!("{kind} {pair} {time}"))
            .collect::<Vec<_>>()
    };
    kinds.flat_map(each).collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn day_by_day_gives_what_reading_afresh_does(
        days in prop::collection::vec(prop::collection::vec((0..3u8, 0..3u8, 0..4usize, 1..4u8), 0..12), 1..6),
    ) {
        let row = |day: usize, &(user, item, kind, quantity): &(u8, u8, usize, u8)| {
            format!("u{user},i{item},{},{quantity},2024-01-0{}\n", ["buy", "buy", "return", "view"][kind], day + 2)
        };
        let days: Vec<String> = days.iter().enumerate().map(|(day, rows)| rows.iter().map(|it| row(day, it)).collect()).collect();
        let first = format!("{HEADER}s,t,buy,1,2024-01-01\n");
        let mut data = load(&first, "").unwrap();
        for day in days.iter().chain(&days) {
            data = extend(&data, &format!("{HEADER}{day}"), None).unwrap().0;
        }
        prop_assert_eq!(contents(&data), contents(&load(first + &days.concat(), "").unwrap()));
    }
}
