//! A shop's exports as they come, and what must not be misread in them.

use recgraph::data::Dataset;

use crate::support::*;

fn role_of(data: &Dataset, role: &str) -> String {
    data.files[0].columns.iter().find(|column| column.used_as == role).map_or("none", |column| &column.name).into()
}

#[test]
fn a_stray_quote_swallows_no_rows() {
    let filler: String = (0..300).map(|user| format!("f{user}\tx\t\"plain\"\n")).collect();
    for rows in [
        "a\tx\t\"odd\nb\ty\tplain\nc\tz\t7\" single\n",
        "a\tx\t\"odd\nb\ty\tplain\nc\tz\t7\"\n",
        "a\tx\t\"odd\nb\ty\t\nc\tz\t\n",
    ] {
        assert_eq!(train(load(format!("user\titem\tmemo\n{rows}"), "")), "a:x b:y c:z");
        let late = format!("user\titem\tmemo\n{filler}{rows}");
        assert_eq!(load(&late, "").unwrap().train.len(), 303);
        refused(load(late.replace('\t', ","), ""), &["line 302", "a quote opens here"]);
    }
    assert_eq!(train(load("user,item,memo\na,x,\"one, two\nthree, four, five\"\nb,y,\n", "")), "a:x b:y");
}

#[test]
fn quotes_may_be_escaped_by_backslashes() {
    let items = r#""isbn";"title";"author"
"x";"The \"Best\"; Again";"Ann"
"y";"Plain";"Ann"
"#;
    let data = Folder::new(&[("orders.csv", "user,isbn\na,x\na,y\n"), ("books.csv", items)]).load("", "").unwrap();
    assert_eq!(data.titles, [r#"The "Best"; Again"#, "Plain"]);
}

#[test]
fn placeholders_and_guests_are_nobody() {
    let text = "user,item\nNan,x\nNA,x\nNULL,y\nGuest,y\n\\N,y\nNan,None\n";
    let data = load(text, "").unwrap();
    assert_eq!(named(&data, &data.train), "Nan:x");
    noted(&data.notes, "\"NULL\", \"None\", \"\\\\N\"): 5; --exact-ids");
    assert_eq!(load(text, "--exact-ids").unwrap().train.len(), 6);

    let rows = "0,a\n0,b\n0,c\n0,d\n1,a\n1,b\n2,a\n-1,c\n";
    assert_eq!(train(load(format!("customer_id,sku\n{rows}"), "")), "1:a 1:b 2:a");
    assert_eq!(load(format!("user_id,sku\n{rows}"), "").unwrap().users.len(), 3);
    assert_eq!(train(load("customer_id,sku\n0,a\n0,b\n1,a\n1,c\n", "")), "0:a 0:b 1:a 1:c");
}

#[test]
fn whole_numbers_lose_the_fraction_that_data_frames_give_them() {
    let files = [("orders.csv", "user,item\n7.0,1.0\n7,2.0\nnan,2.0\n"), ("items.csv", "item,title\n1,Tea\n2.0,Jam\n")];
    let data = Folder::new(&files).load("", "").unwrap();
    assert_eq!((&*named(&data, &data.train), data.titles), ("7:1 7:2", vec!["Tea".into(), "Jam".into()]));
    assert_eq!(train(load("user,item\na,1.0\na,1.1\n", "")), "a:1.0 a:1.1");
}

#[test]
fn a_no_is_no_like() {
    for (name, yes, no) in [("target", "1", "0"), ("is_recommended", "true", "false"), ("purchased", "Y", "N")] {
        assert_eq!(train(load(format!("user,item,plays,{name}\na,x,3,{yes}\na,y,3,{no}\n"), "")), "a:x", "{name}");
    }
    assert_eq!(train(load("a,x,true\na,y,false\n", "")), "a:x");
    noted(&load("user,item,finished\na,x,true\na,y,false\n", "").unwrap().notes, "\"finished\" is not used");
}

#[test]
fn many_ratings_of_zero_need_a_flag() {
    let text = "user,item,rating\na,x,0\na,y,0\na,z,7\nb,x,9\n";
    refused(load(text, ""), &["2 of the 4", "--rating-column none", "--min-rating 7"]);
    assert_eq!(load(text, "--rating-column none").unwrap().train.len(), 4);
    assert_eq!(train(load(text, "--min-rating 7")), "a:z b:x");
}

#[test]
fn times_are_no_items() {
    for time in ["2020-05-0_T10:00:00Z", "_/5/2020", "159000000_"] {
        let row = |day: &str, item| format!("1\t{}\t{item}\n", time.replace('_', day));
        let text = row("1", 501) + &row("2", 502);
        refused(load(&text, ""), &["holds times", "--item-column"]);
        assert_eq!(train(load(&text, "--item-column 3 --date-order day-first")), "1:501 1:502");
    }
    let ragged = "2,71,4\n1,70,5,990000001\n3,70,3,990000002\n";
    refused(load(ragged, ""), &["--layout"]);
    assert_eq!(train(load(ragged, "--layout pairs")), "1:70 2:71 3:70");
}

#[test]
fn a_column_of_dates_is_the_time() {
    let with = |names: &str, cells: &str| load(format!("user,item,{names}\na,x,{cells}\n"), "");
    assert_eq!(role_of(&with("last_seen", "2024-01-02").unwrap(), "time"), "last_seen");
    assert_eq!(role_of(&with("phone,played_dt", "1700000000,1700000000").unwrap(), "time"), "played_dt");
    assert_eq!(role_of(&with("birthday,seen", "1990-01-02,2024-01-02").unwrap(), "time"), "seen");
    refused(with("first,last", "2024-01-01,2024-01-02"), &["\"first\", \"last\"", "--time-column"]);
}

#[test]
fn a_list_of_items_is_several_pairs() {
    for text in ["user,item_id\na,\"['x', 'y']\"\nb,['x']\nc,[]\n", "user,items\na,x|y\nb,x\n"] {
        assert_eq!(train(load(text, "")), "a:x a:y b:x", "{text}");
    }
    noted(&load("user,item\na,x|y\n", "").unwrap().notes, "if it is a list");
}

#[test]
fn a_mostly_empty_column_of_users_gives_way() {
    let text = "event_timestamp,event_name,user_id,user_pseudo_id,item_id\n\
        1700000000000000,purchase,,p,x\n1700000001000000,view_item,,p,y\n1700000002000000,purchase,5,q,x\n";
    let data = load(text, "").unwrap();
    assert_eq!(named(&data, &data.train), "p:x q:x");
    noted(&data.notes, "\"user_id\" is mostly empty");
    assert_eq!(data.describe_time(data.times.as_ref().unwrap().train[0]), "2023-11-14 22:13:20");
}

#[test]
fn shopify_needs_no_flag() {
    let orders = "Name,Email,Financial Status,Created at,Lineitem quantity,Lineitem name,Lineitem sku
#2,a@example.com,,2024-02-01 10:00:00 -0500,1,Mug,MUG
#1,a@example.com,paid,2024-01-01 10:00:00 -0500,1,Shirt - S,S-S
#2,a@example.com,refunded,2024-02-01 10:00:00 -0500,1,Shirt - S,S-S
#3,b@example.com,partially_refunded,2024-03-01 10:00:00 -0500,2,Mug,MUG
";
    let products = "Handle,Title,Vendor,Tags,Variant SKU,Variant Inventory Qty,Image Position,Status
shirt,Shirt,\"Acme, Inc.\",\"cotton, sale\",S-S,4,1,active
shirt,,,,S-L,0,2,
shirt,,,,,,3,
mug,Mug,Potts,sale,MUG,9,1,draft
";
    let data = Folder::new(&[("orders_export_1.csv", orders), ("products_export.csv", products)]).load("", "").unwrap();
    assert_eq!(named(&data, &data.train), "a@example.com:S-S b@example.com:MUG");
    assert_eq!(data.titles, ["Mug", "Shirt", "Shirt"]);
    assert_eq!(facts(&data, "S-L"), "Tags=cotton, Tags=sale, Vendor=Acme, Inc., word=shirt");
    assert_eq!(matching(&data, "variant inventory qty>0"), "MUG S-S");
    assert_eq!(matching(&data, "status=active"), "S-L S-S");
}

#[test]
fn woocommerce_needs_no_flag() {
    let orders = "order_item_id,order_id,product_id,customer_id,date_created,product_qty
1,1,11,3,2024-01-01 10:00:00,1\n2,1,12,3,2024-01-01 10:00:00,1\n3,2,12,3,2024-01-05 10:00:00,-1\n";
    let products = "ID,SKU,Name,Categories,Parent\n10,cap,Cap,\"Clothes > Hats, Sale\",\n11,cap-r,Red,,cap\n12,cap-b,Blue,,id:10\n";
    let data = Folder::new(&[("orders.csv", orders), ("products.csv", products)]).load("", "").unwrap();
    assert_eq!((&*named(&data, &data.train), &*role_of(&data, "time")), ("3:11", "date_created"));
    for item in ["11", "12"] {
        assert_eq!(facts(&data, item), "Categories=Clothes, Categories=Clothes > Hats, Categories=Sale");
    }
}

#[test]
fn descriptions_on_order_lines_are_titles_and_their_words_facts() {
    let text = "CustomerID,StockCode,Description\n1,A,RED MUG\n2,A,RED MUG\n3,A,RED MUG\n4,A,damaged\n1,B,MUG OF TIN\n2,B,MUG OF TIN\n";
    let data = load(text, "").unwrap();
    assert_eq!(data.titles, ["RED MUG", "MUG OF TIN"]);
    assert_eq!(triples(&data), "A word [word=mug], B word [word=mug]");
    assert_eq!(load(text, "--no-title-words").unwrap().counts().triples, 0);
    assert!(load(text, "--title-column none").unwrap().titles.is_empty());
    assert!(load("user,asin,title\na,x,Great\nb,x,Awful\n", "").unwrap().titles.is_empty());
}
