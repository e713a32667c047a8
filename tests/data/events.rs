//! Kinds of event, and returns.

use recgraph::data::{Dataset, SplitBy, SplitOptions, Stage};

use crate::support::*;

fn evidence(data: &Dataset) -> Vec<String> {
    data.evidence.iter().map(|it| format!("{} {}", it.kind, named(data, &it.events.pairs))).collect()
}

const EVENTS: &str = "user,item,event_type,quantity,time
a,x,View,0,1\na,x,cart,1,2\na,x,purchase,1,3\na,y,view,0,4\nb,z,view,,5\nc,x,purchase,1,6\nc,x,refund,,7\n";

#[test]
fn purchases_are_the_goal_and_other_kinds_evidence() {
    let data = load(EVENTS, "").unwrap();
    assert_eq!((&*named(&data, &data.train), &*named(&data, &data.disliked)), ("a:x", "c:x"));
    assert_eq!(evidence(&data), ["cart a:x", "view a:x a:y b:z"]);
    assert_eq!(data.evidence[1].events.times, Some(vec![1.0, 4.0, 5.0]));
    assert_ne!(data.fingerprint(), load(EVENTS.replace("a,y,view", "a,y,cart"), "").unwrap().fingerprint());
}

#[test]
fn the_goal_can_be_chosen() {
    let data = load(EVENTS, "--goal view,Cart").unwrap();
    assert_eq!(named(&data, &data.train), "a:x a:y b:z");
    assert_eq!(evidence(&data), ["purchase a:x c:x", "refund c:x"]);
    refused(load(EVENTS, "--goal veiw"), &["veiw", "view"]);
    refused(load("user,item\na,x\n", "--goal view"), &["--event-column"]);

    let coded = "user,item,behavior_type\na,x,1\na,y,4\n";
    refused(load(coded, ""), &["\"1\", \"4\"", "--goal", "--event-column none"]);
    assert_eq!(train(load(coded, "--goal 4")), "a:y");
    assert_eq!(train(load(coded, "--event-column none")), "a:x a:y");
    assert_eq!(train(load("user,item,type\na,x,ring\na,y,watch\n", "")), "a:x a:y");
    assert_eq!(train(load("a,x,buy,1700000000\na,y,pv,1700000001\n", "")), "a:x");
}

#[test]
fn a_return_takes_back_only_what_was_bought_before_it() {
    let text = "user,item,qty,time
a,all,2,1\na,all,-2,2\na,part,5,1\na,part,-1,2\na,again,1,1\na,again,-1,2\na,again,1,3\na,old,-9,1\na,old,1,2\n";
    let data = load(text, "").unwrap();
    assert_eq!((&*named(&data, &data.train), &*named(&data, &data.disliked)), ("a:again a:old a:part", "a:all"));
    assert_eq!(load(text, "--no-returns").unwrap().train.len(), 4);
    assert_eq!(train(load("user,item,qty\na,x,-1\na,x,1\na,y,1\n", "")), "a:y");
    for minus_two in ["(2)", "2-", "−2"] {
        assert_eq!(train(load(format!("user,item,qty\na,x,2\na,x,{minus_two}\na,y,1\n"), "")), "a:y");
    }
    assert_eq!(train(load("user,item,status\na,x,paid\na,x,Refunded\na,y,wc-cancelled\na,z,paid\n", "")), "a:z");
    assert_eq!(train(load("order_id,user,item,returned\n1,a,x,\n1,a,y,yes\n2,a,x,1\n2,a,z,0\n", "")), "a:x a:z");
}

#[test]
fn only_a_real_mark_is_a_return() {
    let marks = "user,item,returned\na,w,Not returned\na,x,0000-00-00\na,y,2024-01-05\na,z,Returned\n";
    assert_eq!(train(load(marks, "")), "a:w a:x");
    let loans: String = (0..20).map(|book| format!("a,{book},returned\n")).collect();
    refused(load(format!("reader,book,status\n{loans}"), ""), &["20 of the 20", "--no-returns"]);
    assert_eq!(load(format!("reader,book,status\n{loans}"), "--no-returns").unwrap().train.len(), 20);
}

/// Ten purchases by `a`, at the times 10 to 100, and a view of each just before.
fn viewed_then_bought(more: &str) -> Dataset {
    let rows: String = (1..=10).map(|n| format!("a,{n},view,{}\na,{n},buy,{}\n", 10 * n - 1, 10 * n)).collect();
    load(format!("user,item,event,time\n{rows}{more}"), "").unwrap()
}

#[test]
fn evidence_gives_away_nothing_that_is_held_out() {
    let data = viewed_then_bought("a,1,view,95\na,20,view,91\nb,1,view,101\n");
    let seen = |by, stage| {
        let split = data.split(&SplitOptions { by: Some(by), ..SplitOptions::default() }).unwrap();
        (data.log(&split, stage).evidence.remove(0).pairs, split)
    };
    let later = |by, stage| named(&data, &seen(by, stage).0).split_once("a:8 ").unwrap().1.to_owned();
    assert_eq!(later(SplitBy::Moment, Stage::Train), "a:9");
    assert_eq!(later(SplitBy::Moment, Stage::TrainAndValidation), "a:9 a:10 a:20");
    assert_eq!(later(SplitBy::Moment, Stage::All), "a:9 a:10 a:20 b:1");
    assert_eq!(later(SplitBy::Time, Stage::Train), "a:9 b:1");
    let (views, split) = seen(SplitBy::Random, Stage::Train);
    assert_eq!(views.len(), 10);
    assert!(split.test.iter().chain(split.validation.iter()).all(|(user, item)| !views.contains(user, item)));
}

#[test]
fn a_return_after_the_moment_is_unknown_before_it() {
    let data = viewed_then_bought("b,1,buy,5\nb,1,return,95\n");
    let split = data.split(&SplitOptions::default()).unwrap();
    let likes = |stage| data.log(&split, stage).likes.pairs.of(1).len();
    assert_eq!([Stage::Train, Stage::TrainAndValidation, Stage::All].map(likes), [1, 0, 0]);
}
