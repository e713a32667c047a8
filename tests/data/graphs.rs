//! Tables of triples and item tables.

use recgraph::Result;
use recgraph::data::Dataset;

use crate::support::*;

/// Items 0, 1, 3 and 1995, with one more file in their folder.
fn with(name: &str, text: &str, flags: &str) -> Result<Dataset> {
    Folder::new(&[("train.txt", "0 0 1 3\n1 1995\n"), (name, text)]).load("", flags)
}

fn graph(name: &str, text: &str, flags: &str) -> String {
    triples(&with(name, text, flags).unwrap())
}

#[test]
fn the_name_of_the_file_gives_the_id_spaces() {
    let text = "0 0 0\n1 0 3\n2 0 2\n1 0 3\n";
    let (separate, shared) = ("0 0 [0], 1 0 [3], [item=2] 0 [2]", "0 0 0, 1 0 3, [2] 0 [2]");
    assert_eq!(graph("kg.txt", text, ""), separate);
    assert_eq!(graph("kg.txt", text, "--kg-ids shared"), shared);
    assert_eq!(graph("kg_final.txt", text, ""), shared);
    assert_eq!(graph("other.txt", text, "--kg @other.txt --kg-ids separate"), separate);
    let both = Folder::new(&[("ratings_final.txt", "0 0 1\n0 1 1\n"), ("kg.txt", "junk"), ("kg_final.txt", "0 0 1\n")]);
    assert_eq!(triples(&both.load("", "").unwrap()), "0 0 1");
}

#[test]
fn a_doubtful_graph_is_refused() {
    refused(with("kg.txt", "0 0 2000\n2000 1 2001\n", ""), &["kg.txt, line 2", "\"2000\"", "--kg-ids"]);
    refused(with("kg.txt", "0 0 5\n1 0\n", ""), &["kg.txt, line 2", "head, relation and tail"]);
    refused(with("kg.csv", "m.a,genre,crime\n", ""), &["matches none", "m.a", "--link"]);
    refused(with("kg.csv", "movieId,title,genres\n1,Up,Kids\n", ""), &["--items"]);
    let tail_second: String = (0..30).map(|tail| format!("0 {tail} 0\n")).collect();
    refused(with("kg.txt", &tail_second, ""), &["order of columns"]);
    noted(&with("kg.csv", "0,year,1995\n1,year,1996\n", "").unwrap().notes, "--kg-ids separate");
}

#[test]
fn filtered_items_do_not_make_a_graph_doubtful() {
    let folder = Folder::new(&[("train.txt", "0 1 5\n0 9 1\n"), ("kg.txt", "1 0 0\n9 0 0\n")]);
    assert_eq!(triples(&folder.load("", "--min-rating 4").unwrap()), "1 0 [0], [item=9] 0 [0]");
}

#[test]
fn an_empty_or_thin_graph_is_pointed_out() {
    noted(&with("kg.txt", "", "").unwrap().notes, "no triples");
    noted(&with("kg.txt", "0 0 0\n", "").unwrap().notes, "only 1 of 4 items");
}

#[test]
fn named_triples_may_have_any_order_of_columns() {
    for text in [
        "1\tby\tAnn Lee\n",
        "Object;Subject;Predicate;Score\nAnn Lee;1;by;0,5\n",
        "item,attribute,value\n1,by,Ann Lee\n",
    ] {
        assert_eq!(graph("kg.csv", text, ""), "1 by [Ann Lee]", "{text:?}");
    }
}

#[test]
fn attribute_columns_become_relations() {
    let table = "id,title,year,pages,genres,price,url,description
1,\"Toy Story, The (1995)\",1995.0,1995,Kids | Comedy,9.99,https://a.example/1,Toys
1995,Heat,n/a,,Comedy,5,https://a.example/2,Crooks
7,Unsold,2001,,Drama,5,,
";
    let data = with("items.csv", table, "--no-unbought --no-price-bands").unwrap();
    let facts = "1 genres [genres=Comedy], 1 genres [genres=Kids], 1 pages [pages=1995], 1 year [year=1995]";
    assert_eq!(triples(&data), format!("{facts}, 1995 genres [genres=Comedy]"));
    assert_eq!(data.titles, ["", "Toy Story, The (1995)", "", "Heat"]);
    assert_eq!(data.items_with_facts(), 2);
    let first = data.knowledge.triples[0];
    assert_eq!(data.knowledge.node_name(&data.items, first.relation, first.tail), "Comedy");
    noted(&data.notes, "\"price\", \"url\", \"description\"");
    noted(&data.notes, "no row for 2 of the 4 items");
    assert_eq!(
        graph("items.csv", table, "--attributes price --no-unbought --no-price-bands"),
        "1 price [price=9.99], 1995 price [price=5]"
    );
    refused(with("items.csv", table, "--attributes colour"), &["--attributes", "colour"]);
}

#[test]
fn codes_and_prose_are_told_by_their_values() {
    let row = |item| format!("{item},X{item},a fine thing that you will like a lot,{}\n", item % 2);
    let table = format!("item,barcode,about,brand_id\n{}", (0..30).map(row).collect::<String>());
    assert_eq!(Vec::from_iter(with("items.csv", &table, "").unwrap().knowledge.relations.iter()), ["brand_id"]);
}

#[test]
fn an_item_table_must_match_the_items() {
    let table = "ref,number,label\nA,1,Up\n";
    refused(with("items.csv", table, "--id-column ref"), &["matches none", "\"A\"", "--id-column"]);
    assert_eq!(with("items.csv", table, "--id-column number --title-column label").unwrap().titles[1], "Up");
    assert_eq!(graph("movies.dat", "0::Heat: 2 (1995)::Crime\n1::Up (2009)::Crime\n", "").matches("Crime").count(), 2);
}

#[test]
fn titles_can_come_from_the_interactions() {
    assert_eq!(
        load("user,sku,name\na,1,Tea\nb,1,Tea\nb,2,Jam\n", "--title-column name").unwrap().titles,
        ["Tea", "Jam"]
    );
}
