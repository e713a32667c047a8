//! The facts of items that a run does not have.

use recgraph::Result;
use recgraph::data::{Fact, NewItems, read_new_items};

use crate::support::*;

/// The new items in `text` as `id: relation node, …`, against the items 1 and 2 and these `files`.
fn read(files: &[(&str, &str)], text: &str) -> Result<(Vec<String>, NewItems)> {
    let folder = Folder::new(files);
    folder.write("train.txt", "0 1 2\n1 2\n");
    let data = folder.load("", "").unwrap();
    let recipe = serde_json::from_str(&serde_json::to_string(&data.recipe).unwrap()).unwrap();
    let new = read_new_items(&folder.write("new.csv", text), &recipe, &data.items, &data.knowledge)?;
    let fact = |fact: &Fact| {
        let relation = data.knowledge.relations.name(fact.relation);
        format!("{}{relation} {}", if fact.inverse { "~" } else { "" }, node(&data, fact.node))
    };
    let facts = new.facts.iter().map(|facts| facts.iter().map(fact).collect::<Vec<_>>().join(", "));
    Ok((new.ids.iter().zip(facts).map(|(id, facts)| format!("{id}: {facts}")).collect(), new))
}

#[test]
fn an_item_table_is_read_as_the_first_one_was() {
    let files = [("items.csv", "item,title,genre,year\n1,Up,Kids|Comedy,2009\n2,Heat,Crime,1995\n")];
    let (facts, new) =
        read(&files, "Year;Item;Genre;Title\n1995;9;Kids|Opera;New\n1995;2;Crime;Heat\n;8;Opera;Odd\n").unwrap();
    assert_eq!(facts, ["9: genre [genre=Kids], year [year=1995]"]);
    assert_eq!(new.titles, ["New"]);
    for part in ["rows about no new item: 1", "does not know: 2", "without a known fact (\"8\"): 1"] {
        noted(&new.notes, part);
    }
    assert_eq!(read(&files, "9,genre,Crime\n").unwrap().0, ["9: genre [genre=Crime]"]);
    refused(read(&files, "item,colour\n9,red\n"), &["\"colour\"", "\"genre\", \"year\""]);
    refused(read(&files, "item,genre\n9,Opera\n"), &["no new item"]);
    refused(read(&[], "item,genre\n9,Kids\n"), &["no knowledge graph"]);
}

#[test]
fn triples_keep_the_id_spaces_of_the_run() {
    assert_eq!(read(&[("kg.txt", "1 0 2\n2 0 9\n")], "9 0 2\n9 0 9\n1 0 9\n").unwrap().0, ["9: 0 [2], 0 [9]"]);
    let shared = [("kg.csv", "1,sequel,2\nann,wrote,1\n1,genre,crime\n7,genre,crime\n")];
    let (facts, _) = read(&shared, "2,sequel,9\nann,wrote,9\n8,sequel,1\n7,genre,crime\n1,genre,opera\n").unwrap();
    assert_eq!(facts, ["9: ~sequel 2, ~wrote [ann]", "8: sequel 1", "7: genre [crime]"]);
    assert_eq!(read(&shared, "item,genre\n9,crime\n").unwrap().0, ["9: genre [crime]"]);
}

#[test]
fn links_name_new_items_too() {
    let files = [("a.kg", "m.a\tsequel\tm.b\n"), ("a.link", "1\tm.a\n2\tm.b\n3\tm.c\n")];
    assert_eq!(read(&files, "m.c\tsequel\tm.a\n").unwrap().0, ["3: sequel 1"]);
}
