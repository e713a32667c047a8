//! Columns, kinds and files whose names are not the most usual ones.

use crate::support::*;

#[test]
fn kinds_are_found_by_their_values_and_their_verbs() {
    assert_eq!(train(load("user,item,step\na,x,view\na,y,purchase\n", "")), "a:y");
    let returns = "user,item,event\na,x,item_purchased\na,y,buy_product\na,y,item_returned\na,x,checkout_cancelled\n";
    assert_eq!(train(load(returns, "")), "a:x");
    refused(load("user,item,action\na,x,detail\na,y,basket\n", ""), &["--goal"]);
    assert_eq!(train(load("user,item,interaction\na,x,1\na,y,0\n", "--rating-column interaction")), "a:x");
}

#[test]
fn a_no_is_no_like() {
    assert_eq!(train(load("user,item,relevant\na,x,1\na,y,0\n", "")), "a:x");
    assert_eq!(train(load("user,item,feedback\na,x,Like\na,y,Dislike\n", "")), "a:x");
}

#[test]
fn what_came_back_is_no_like() {
    assert_eq!(train(load("user,item,state\na,x,complete\na,y,canceled\n", "")), "a:x");
    assert_eq!(train(load("user,item,qty_ordered,qty_refunded\na,x,2,1\na,y,2,2\na,z,1,0\n", "")), "a:x a:z");
    let orders =
        "Name,Email,Financial Status,Lineitem sku,Cancelled at\n#1,a,pending,x,2024-01-02\n#1,a,,y,\n#2,b,paid,y,\n";
    assert_eq!(train(load(orders, "")), "b:y");
}

#[test]
fn times_are_found_by_their_values() {
    let times = |name: &str, [one, other]: [&str; 2]| {
        load(format!("user,item,{name}\na,x,{one}\na,y,{other}\n"), "").unwrap().times.map(|times| times.train)
    };
    assert_eq!(times("watch_date", ["20240131", "20240201"]), Some(vec![20_240_131.0, 20_240_201.0]));
    assert_eq!(times("last_seen", ["1700000000000", "1600000000"]), Some(vec![1.7e12, 1.6e12]));
    assert_eq!(times("date", ["1970-01-02", "0000-00-00 00:00:00"]), Some(vec![86_400.0, f64::NEG_INFINITY]));
    assert_eq!(times("barcode", ["1700000000000", "1600000000000"]), None);
    refused(load("user,item\na,2024-01-01\nb,2024-01-02\n", ""), &["--item-column"]);
}

#[test]
fn a_zero_that_starts_no_count_is_a_guest() {
    assert_eq!(train(load("customer_id,sku\n0,x\n0,y\n5,x\n5,y\nanon,x\nnil,y\n", "")), "5:x 5:y");
    assert_eq!(train(load("customer_id,sku\n0,x\n0,y\n1,x\n1,y\n", "")), "0:x 0:y 1:x 1:y");
}

#[test]
fn no_part_of_a_folder_is_passed_over_in_silence() {
    let parts = [
        ("sales_1.csv", "user,item\na,x\n"),
        ("sales_2.csv", "Item,User\nx,b\n"),
        ("sales_3.jsonl", "{\"user\":\"c\",\"item\":\"x\"}\n"),
    ];
    assert_eq!(train(Folder::new(&parts).load("", "")), "a:x b:x c:x");
    let akin = ["orders.csv", "orders_feb.csv", "returns.csv"].map(|name| (name, "user,item\na,x\n"));
    noted(&Folder::new(&akin).load("", "").unwrap().notes, "not read: \"orders_feb.csv\", \"returns.csv\"");
}
